"""The result of `compare_durations`."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from pm4py_ext._display import DisplayMixin, format_duration
from pm4py_ext.errors import LogError, OptionError
from pm4py_ext.logs.encoding import encode_labels
from pm4py_ext.performance.gaps import decompose_gap, find_common_horizon, weight_cases
from pm4py_ext.performance.observation import ObservedCases
from pm4py_ext.performance.steps import convert_to_timedeltas, format_block
from pm4py_ext.stats.intervals import estimate_effective_size
from pm4py_ext.stats.log_rank import MIN_GROUP_SIZE, CensoredDurations, compute_log_rank_tests
from pm4py_ext.stats.multiplicity import SIGNIFICANCE_LEVEL
from pm4py_ext.stats.survival import Floats, SurvivalCurve

_MAX_PRINTED_PAIRS, _MAX_LISTED_SITES = 3, 20
# The range of fewer durations covers the median with a probability below 95%.
_MIN_INTERVAL_CASE_COUNT = 6
_PERIOD_COUNT = 10


class DurationComparison(DisplayMixin):
    """Case durations by site, with pairwise tests. Printing it gives the findings.

    Attributes
    ----------
    sites : DataFrame
        By site: `case_count`, the Kaplan-Meier `median` with its 95% confidence interval from
        `lower` to `upper`, and `running_count`. A value that the curve does not reach is NaT.
    p_values, adjusted_p_values : DataFrame
        Site × site: the log-rank test, and its Holm adjustment for all pairs. They are NaN for a
        site with fewer than three cases, and for a pair without a shared stratum or without a case
        that ended within their common follow-up.
    scores : DataFrame
        Site × site: the test statistic, positive where the row's site is the slower one.
    notes : tuple of str
        What was left out or assumed.
    """

    def __init__(
        self,
        cases: ObservedCases,
        data: CensoredDurations,
        names: pd.Index,
        stratify: Hashable | None,
    ) -> None:
        self._cases, self._data, self._stratify = cases, data, stratify
        self._members = list(pd.Series(data.groups).groupby(data.groups).indices.values())
        self._curves = list(map(data.estimate_survival, self._members))
        self._tests = tests = compute_log_rank_tests(data)
        self.p_values, self.adjusted_p_values, self.scores = (
            pd.DataFrame(values, names, names)
            for values in (tests.p_values, tests.adjusted_p_values, tests.scores)
        )
        self.sites = self._tabulate_sites(tests.blocks).set_axis(names)
        self.notes = cases.notes

    def differences(self, a: Hashable, b: Hashable) -> pd.DataFrame:
        """Split the gap in restricted mean duration, `a` minus `b`, into steps.

        Returns
        -------
        DataFrame
            A row for each step, largest first: `source`, `target`, and its part of the `gap`,
            which is `more_often` plus `takes_longer`. `frequency_a` and `frequency_b` are its
            occurrences per case, and `mean_wait_a` and `mean_wait_b` their mean length up to the
            horizon. `target` is None for open waits whose next activity has not been observed.
        """
        weights = self._weight_pair(a, b)
        horizon = find_common_horizon(self._data, weights)
        return decompose_gap(self._cases.steps, self._data, weights, horizon)

    def compute_restricted_means(self, a: Hashable, b: Hashable) -> pd.Series:
        """The `horizon` of `differences`, the mean durations `a` and `b` up to it, and `gap`."""
        weights = self._weight_pair(a, b)
        horizon = find_common_horizon(self._data, weights)
        means = [
            self._data.estimate_survival(np.flatnonzero(row), row[row > 0]).compute_restricted_mean(
                horizon
            )
            for row in weights
        ]
        seconds = np.array([horizon, *means, means[0] - means[1]])
        return pd.Series(convert_to_timedeltas(seconds), ["horizon", "a", "b", "gap"])

    def compare_within_periods(self, a: Hashable, b: Hashable) -> float:
        """The p-value with each tenth of the two sites' start times as a stratum, or NaN."""
        pair = self._data.select_pair(self._find_site(a), self._find_site(b), _PERIOD_COUNT)
        return float(compute_log_rank_tests(pair).p_values[0, 1])

    def get_survival_curve(self, site: Hashable) -> pd.Series:
        """The Kaplan-Meier share of the site's cases that take longer than each duration."""
        curve = self._curves[self._find_site(site)]
        times = np.unique(np.concatenate([[0], curve.times, [curve.max_follow_up]]))
        durations = pd.to_timedelta(times, unit="s").rename("duration")
        return pd.Series(curve.evaluate(times), durations, name="survival")

    def get_case_ids(self, site: Hashable) -> pd.Index:
        """The sorted ids of the cases that `sites` counts for this site."""
        case_ids = self._cases.table["case_id"].take(self._members[self._find_site(site)])
        return encode_labels(case_ids)[1]

    @property
    def significant_pairs(self) -> list[tuple[Hashable, Hashable]]:
        """The slower and the faster site of each pair that differs, strongest evidence first."""
        names = self.sites.index.tolist()
        return [(names[a], names[b]) for a, b in self._tests.list_significant_pairs()]

    def _tabulate_sites(self, blocks: np.ndarray | None) -> pd.DataFrame:
        medians = [
            self._estimate_median(curve, cases, blocks)
            for curve, cases in zip(self._curves, self._members, strict=True)
        ]
        table = pd.DataFrame(
            convert_to_timedeltas(np.round(medians, 6)), columns=["median", "lower", "upper"]
        )
        table.insert(0, "case_count", np.bincount(self._data.groups))
        running_counts = np.bincount(self._data.groups, self._cases.table["is_running"])
        return table.assign(running_count=running_counts.astype(np.int64))

    def _estimate_median(
        self, curve: SurvivalCurve, cases: np.ndarray, blocks: np.ndarray | None
    ) -> tuple[float, float, float]:
        data, median, design_effect = self._data, curve.find_quantile(0.5), 1.0
        if len(cases) < _MIN_INTERVAL_CASE_COUNT:
            return median, np.nan, np.nan
        cases = cases[data.follow_ups[cases] >= median]
        if blocks is not None and len(cases):
            is_longer = (data.durations[cases] > median) | (data.running_probabilities[cases] > 0.5)
            design_effect = len(cases) / estimate_effective_size(is_longer, blocks[cases])
        return median, *curve.find_quantile_interval(0.5, design_effect)

    def _find_site(self, site: Hashable) -> int:
        names = self.sites.index.tolist()
        if site not in names:
            raise OptionError(f"There is no site {site!r} among {names[:_MAX_LISTED_SITES]}.")
        return names.index(site)

    def _weight_pair(self, a: Hashable, b: Hashable) -> Floats:
        weights = weight_cases(self._data, self._find_site(a), self._find_site(b))
        if not weights.any():
            raise LogError(
                f"The sites {a!r} and {b!r} share no value of stratify={self._stratify!r}. "
                "Compare them with a coarser stratify, or none."
            )
        return weights

    def _get_display_parts(self) -> list[str | pd.DataFrame]:
        pairs, site_count = self._tests.list_significant_pairs(), len(self.sites)
        within = "" if self._stratify is None else f" within each {self._stratify}"
        parts: list[str | pd.DataFrame] = [
            f"Case durations differ{within} in {len(pairs):,} of "
            f"{site_count * (site_count - 1) // 2:,} pairs of sites (log-rank test, adjusted "
            f"p ≤ {SIGNIFICANCE_LEVEL})."
        ]
        printed = pairs[:_MAX_PRINTED_PAIRS] or self._tests.list_tentative_pairs()[:1]
        parts += [self._describe_pair(*pair) for pair in printed]
        if untested_count := self.p_values.isna().to_numpy().sum() // 2:
            parts.append(
                f"{untested_count:,} pair(s) cannot be tested: a site has fewer than "
                f"{MIN_GROUP_SIZE} cases, they share no stratum, or no case ended within their "
                "common follow-up."
            )
        table = self.sites.sort_values("median", ascending=False, kind="stable")
        durations = table[["median", "lower", "upper"]].map(_format_estimate)
        return [*parts, table.assign(**durations), *self.notes]

    def _describe_pair(self, first: int, second: int) -> str:
        slower, faster = self.sites.index[[first, second]].tolist()
        medians = " against ".join(
            map(_format_estimate, self.sites["median"].iloc[[first, second]])
        )
        adjusted = self._tests.adjusted_p_values[first, second]
        text = (
            f"{slower} {'is' if adjusted <= SIGNIFICANCE_LEVEL else 'may be'} slower than "
            f"{faster}: median {medians}{'' if self._stratify is None else ' over all strata'} "
            f"(p = {self._tests.p_values[first, second]:.2g}, adjusted {adjusted:.2g})."
        )
        if (
            self._stratify is None
            and self.compare_within_periods(slower, faster) > SIGNIFICANCE_LEVEL
        ):
            text += (
                " Among cases that started in the same period the difference is not significant, "
                'so the period may explain it: pass stratify="month" to allow for that.'
            )
        steps = self.differences(slower, faster).dropna(subset="target")
        if steps.empty or steps["gap"].max() <= pd.Timedelta(0):
            return text
        step = steps.loc[steps["gap"].idxmax()]
        cause = "takes longer" if step["takes_longer"] >= step["more_often"] else "is more frequent"
        return (
            f"{text} The step {format_block(step['source'])} → {format_block(step['target'])} adds "
            f"most, {_format_estimate(step['gap'])} per case, mainly because it {cause}."
        )


def _format_estimate(duration: pd.Timedelta) -> str:
    return "unknown" if pd.isna(duration) else format_duration(duration.total_seconds())
