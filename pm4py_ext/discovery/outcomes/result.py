"""The result of `explain_outcome`, and its printout."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from pm4py_ext._display import DisplayMixin
from pm4py_ext.discovery.outcomes.population import format_omissions

_MIN_COMPARED_SHARE = 0.02


@dataclass(frozen=True, eq=False, repr=False)
class OutcomeExplanation(DisplayMixin):
    """Which cases have an outcome more or less often. From `explain_outcome`.

    Attributes
    ----------
    outcome : str
        What the outcome cases do, such as 'have "Reject"' or 'take more than 30 days'.
    after : str
        The activities at which the features were read, or "" for the case's first event.
    case_ids, outcome_case_ids : Index
        The population, and its cases that have the outcome.
    factors : DataFrame
        A row for each level of each factor, the most important factor first: `attribute` and its
        `name` in everyday words; the `level` and its `rule`; `case_count`, `outcome_count`, `rate`
        and its 95% confidence interval from `lower` to `upper`; `adjusted_rate`, the modelled rate
        with the other factors held as they are; `importance`, the share of the outcome's entropy
        that only this factor explains; `may_be_post_hoc`; and `case_ids`.
    rules : DataFrame
        Segments with a high rate, then those with a low one: `description` in everyday words,
        `rule` in column names, `case_count`, `outcome_count`, `rate`, `rate_otherwise`, `lower`,
        `upper`, `coverage` (the share of all outcome cases that it holds), `may_be_post_hoc` and
        `case_ids`.
    auc : float
        The area under the ROC curve on held-out cases. Chance is 0.5.
    unexplained_share : float
        The held-out Brier score as a share of that of the constant rate, at most 1.
    period_proxies : tuple
        The attributes that go with the outcome only because both changed over time.
    omitted_case_ids : dict
        The ids of the cases outside the population, by reason.
    excluded_attributes : dict
        The reason for each column that was not used.
    notes : tuple of str
        What a reader should know about the data.
    """

    outcome: str
    after: str
    case_ids: pd.Index
    outcome_case_ids: pd.Index
    factors: pd.DataFrame
    rules: pd.DataFrame
    auc: float
    unexplained_share: float
    period_proxies: tuple[Any, ...]
    omitted_case_ids: dict[str, pd.Index]
    excluded_attributes: dict[Any, str]
    notes: tuple[str, ...]

    @property
    def rate(self) -> float:
        """The share of the population that has the outcome."""
        return len(self.outcome_case_ids) / len(self.case_ids)

    @property
    def headline(self) -> str:
        """One sentence with the outcome's count and rate."""
        population = f"cases that reach {self.after}" if self.after else "cases"
        return (
            f"{len(self.outcome_case_ids):,} of {len(self.case_ids):,} {population} "
            f"({format_rate(self.rate)}) {self.outcome}."
        )

    def _get_display_parts(self) -> list[str | pd.DataFrame]:
        parts: list[Any] = [self.headline, format_omissions(self.omitted_case_ids)]
        if self.factors.empty and self.rules.empty:
            parts.append("No factor and no rule holds on held-out cases.")
        if not self.factors.empty:
            parts.append("Factors:")
            groups = self.factors.groupby("name", sort=False)
            parts += [_describe_factor(levels, len(self.case_ids)) for _, levels in groups]
        if not self.rules.empty:
            parts.append("Rules:")
            parts += [_describe_rule(rule) for rule in self.rules.itertuples()]
        parts.append(
            f"What is known at {self.after or 'the first event'} leaves "
            f"{self.unexplained_share:.0%} of the variation unexplained "
            f"(held-out AUC {self.auc:.2f})."
        )
        parts += self.notes
        if self.excluded_attributes:
            names = ", ".join(map(str, self.excluded_attributes))
            parts.append(f"Columns not used (see excluded_attributes): {names}.")
        return [part for part in parts if part]


def format_rate(rate: float) -> str:
    """A percentage, with a decimal where rounding would hide a rate or its complement."""
    return f"{rate:.1%}" if 0 < rate < 0.095 or 0.99 < rate < 1 else f"{rate:.0%}"


def _describe_factor(levels: pd.DataFrame, case_count: int) -> str:
    # The extremes of small levels are mostly chance.
    is_large = levels["case_count"] >= _MIN_COMPARED_SHARE * case_count
    compared = (levels[is_large] if is_large.sum() > 1 else levels).sort_values("rate")
    lowest, highest = compared.iloc[0], compared.iloc[-1]
    return (
        f"- {lowest['name']}: from {format_rate(lowest['rate'])} ({lowest['level']}) to "
        f"{format_rate(highest['rate'])} ({highest['level']}){_format_mark(lowest)}"
    )


def _describe_rule(rule: Any) -> str:
    return (
        f"- {format_rate(rule.rate)} of the {rule.case_count:,} cases where {rule.description}, "
        f"against {format_rate(rule.rate_otherwise)} of the others{_format_mark(rule)}"
    )


def _format_mark(row: Any) -> str:
    return " (may be post hoc)" if row.may_be_post_hoc else ""
