"""Selection of a batch of cases within a budget."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pm4py_ext._display import DisplayMixin
from pm4py_ext._options import check_count
from pm4py_ext.logs.counting import select_case_events
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY, ColumnKeys, Label, Log
from pm4py_ext.valuation.budget import Budget, Costs, build_budget
from pm4py_ext.valuation.objective import Objective
from pm4py_ext.valuation.options import ValuationOptions
from pm4py_ext.valuation.problem import ARCHIVE, POOL, REFERENCE, TRAINING, Problem, build_problem
from pm4py_ext.valuation.rules import Rule, TraceSelector, check_rule
from pm4py_ext.valuation.transitions import CountedTraces, Floats, Integers

_BAND_POINT_COUNT = 60


@dataclass(frozen=True, eq=False, repr=False)
class Acquisition(DisplayMixin):
    """A batch of cases and what it gains on the reference.

    Attributes
    ----------
    cases : list
        The case ids, in the order taken.
    log : DataFrame
        Their events, with all columns. If the candidates are a Dask frame, so is this.
    gain, ceiling : float
        The fall in log loss, and the most that any batch could achieve, in nats.
    efficiency : float
        `gain / ceiling`.
    spent, budget : float
        In `unit`.
    steps : DataFrame
        A row for each case taken: its id, `cost` and `increment`, and the `spent` and `gain` so
        far.
    rule : str
        The rule that chose the cases.
    pooling : float
        The share of its target that "auto" took from cases outside the reference.
    note : str
        Why the batch is empty or left budget unspent, if so.
    """

    cases: list[Label]
    log: pd.DataFrame
    gain: float
    ceiling: float
    efficiency: float
    spent: float
    budget: float
    unit: str
    steps: pd.DataFrame
    rule: str
    pooling: float
    note: str
    _objective: Objective = field(repr=False)
    _pool: CountedTraces = field(repr=False)
    _costs: Floats = field(repr=False)

    def random_band(self, *, random_batches: int = 39, random_state: int = 0) -> pd.DataFrame:
        """What random cases gain, by amount `spent`: the `mean`, and `low` to `high` (90%)."""
        count = check_count("random_batches", random_batches)
        rng = np.random.default_rng(check_count("random_state", random_state, minimum=0))
        reach = min(max(self.budget, self.spent), self._costs.sum())
        # Gains bend most at the start, so the points are densest there.
        amounts = reach * np.linspace(0, 1, _BAND_POINT_COUNT) ** 2
        amounts = np.unique(np.floor(amounts) if self.unit == "cases" else amounts)
        gains = [
            self._compute_gains(amounts, rng.permutation(len(self._costs))) for _ in range(count)
        ]
        low, high = np.quantile(gains, [0.05, 0.95], axis=0)
        band = {"low": low, "mean": np.mean(gains, axis=0), "high": high}
        return pd.DataFrame(band, index=pd.Index(amounts, name="spent"))

    def _compute_gains(self, amounts: Floats, ranking: Integers) -> Floats:
        stages = np.searchsorted(amounts, np.cumsum(self._costs[ranking]))
        within = stages < len(amounts)
        variants = self._pool.variant_of_case[ranking[within]]
        added = sparse.csr_array(
            (np.ones(len(variants)), (stages[within], variants)),
            shape=(len(amounts), len(self._pool.frequencies)),
        )
        return np.cumsum(self._objective.compute_sequential_increments(added @ self._pool.counts))

    def _get_display_parts(self) -> list[str | pd.DataFrame]:
        parts: list[str | pd.DataFrame] = [
            f"Rule {self.rule!r} took {len(self.cases):,} of {len(self._costs):,} cases, for "
            f"{_format_amount(self.spent)} of {_format_amount(self.budget)} {self.unit}."
        ]
        if self.cases and self.ceiling:
            parts.append(
                f"They gain {self.gain:.4g} nats on the reference, {self.efficiency:.1%} of the "
                f"attainable {self.ceiling:.4g}."
            )
        if self.pooling:
            parts.append(
                f"The other cases resemble the reference enough to supply {self.pooling:.0%} of "
                "the target that the search aimed at."
            )
        return [*parts, self.note] if self.note else parts


def acquire_traces(
    candidates: Log,
    archive: Log,
    reference: Log,
    *,
    share: float = 0.2,
    budget: float | None = None,
    unit: str = "transitions",
    cost: Costs | None = None,
    rule: Rule = "auto",
    training: Log | None = None,
    fill: bool = False,
    weighting: str = "case",
    alpha: float = 0.5,
    order: int = 1,
    activities: Iterable[Label] | None = None,
    unknown_label: bool = True,
    boundaries: bool = False,
    random_state: int = 0,
    show_progress_bar: bool | None = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
) -> Acquisition:
    """Choose the candidates that improve the archive's model most, within a budget.

    Parameters
    ----------
    candidates, archive, reference : log
        As in `value_traces`, which also describes the options of the model.
    share : float
        The budget, as a part of what all candidates cost. Rounded down for cases.
    budget : float, optional
        The budget as an amount, in place of `share`.
    unit : {"transitions", "cases"}
        What the budget counts.
    cost : Series, optional
        A cost for each candidate, by case id, in place of `unit`.
    rule : str or scikit-learn regressor
        "sequential" takes the best increment per unit of cost, recomputes and repeats. "auto"
        does so against the reference pooled with the other cases, as far as cross-validation
        finds them alike. The rest rank once: "static" by exact value; "forest", "ridge" or a
        regressor by the value predicted from `trace_descriptors`; and "shortest", "longest",
        "fewest-distinct" and "random" as named.
    training : log, optional
        The cases that a regressor learns from, by default the candidates. "auto" pools them too.
    fill : bool
        By default the budget is a cap, and "auto" and "sequential" stop where their gain peaks.
        If true, cases are taken until the budget is reached, and the last may overshoot it.

    Returns
    -------
    Acquisition
        Its gain is measured on the reference that the rule saw. For the gain on unseen cases,
        use `compare_acquisition_rules`.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> log = px.simulate_procurement_log(200)
    >>> archive, candidates, reference = px.split_log(log, (0.02, 0.58, 0.4))
    >>> batch = px.acquire_traces(candidates, archive, reference, budget=10, unit="cases")
    >>> len(batch.cases), batch.gain > 0
    (10, True)
    """
    name = check_rule(rule)
    seed = check_count("random_state", random_state, minimum=0)
    logs = {POOL: candidates, ARCHIVE: archive, REFERENCE: reference}
    if training is not None:
        logs[TRAINING] = training
    options = ValuationOptions(weighting, alpha, order, activities, unknown_label, boundaries)
    problem = build_problem(logs, options, ColumnKeys(case_id_key, activity_key, timestamp_key))
    spending = build_budget(problem, share, budget, unit, cost, fill)
    taken, pooling = TraceSelector(problem, spending, seed, show_progress_bar).select_cases(rule)
    return Acquisition(**summarize_batch(problem, spending, taken), rule=name, pooling=pooling)


def summarize_batch(problem: Problem, budget: Budget, taken: Integers) -> dict[str, Any]:
    """The fields of an `Acquisition` that do not depend on the rule."""
    objective, pool, log = problem.build_objective(), problem.traces[POOL], problem.logs[POOL]
    increments = objective.compute_sequential_increments(pool.get_case_counts(taken))
    spent = np.cumsum(budget.costs[taken])
    gain = objective.compute_gain(pool.sum_counts(taken))
    case_ids = log.case_ids.take(taken)
    steps = pd.DataFrame(
        {
            "cost": budget.costs[taken],
            "increment": increments,
            "spent": spent,
            "gain": np.cumsum(increments),
        },
        index=pd.RangeIndex(1, len(taken) + 1, name="step"),
    )
    steps.insert(0, log.case_id_key, case_ids, allow_duplicates=True)
    return {
        "cases": case_ids.tolist(),
        "log": select_case_events(log, taken),
        "gain": gain,
        "ceiling": objective.ceiling,
        "efficiency": objective.compute_efficiency(gain),
        "spent": float(spent.max(initial=0)),
        "budget": budget.amount,
        "unit": budget.unit,
        "steps": steps,
        "note": _explain_shortfall(budget, taken),
        "_objective": objective,
        "_pool": pool,
        "_costs": budget.costs,
    }


def _explain_shortfall(budget: Budget, taken: Integers) -> str:
    if not len(budget.costs):
        return "The batch is empty because there are no candidates."
    left = np.delete(budget.costs, taken)
    cheapest = left[left > 0].min(initial=np.inf)
    if not len(taken):
        if budget.amount < cheapest < np.inf:
            return (
                f"The batch is empty because the budget is too small: the cheapest case costs "
                f"{_format_amount(cheapest)}. Raise share or budget."
            )
        return "The batch is empty because no affordable candidate improves the model."
    if not budget.fill and budget.costs[taken].sum() + cheapest <= budget.amount:
        return "It stopped where more cases add nothing. Pass fill=True to spend the whole budget."
    return ""


def _format_amount(number: float) -> str:
    return f"{number:,.1f}".removesuffix(".0") if number >= 100 else f"{number:.4g}"
