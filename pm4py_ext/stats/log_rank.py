"""Pairwise weighted log-rank tests that allow for strata and for autocorrelated cases.

The weight is the pooled survival curve (Peto and Prentice), so the test is Wilcoxon's without
censoring, and depends little on the uncertain tail. Time is cut into bins, and a case enters only
the bins that its follow-up covers completely, so unequal follow-up does not bias the test.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, stdtr

from pm4py_ext.stats.blocks import cut_blocks, estimate_block_size
from pm4py_ext.stats.multiplicity import SIGNIFICANCE_LEVEL, adjust_holm
from pm4py_ext.stats.survival import Floats, SurvivalCurve, estimate_kaplan_meier

_Indices = NDArray[np.int64]
#: Smaller groups are not tested, since they would only raise the adjusted p-values of the others.
MIN_GROUP_SIZE = 3
_MIN_BIN_COUNT, _MAX_BIN_COUNT, _MAX_TABLE_SIZE = 8, 128, 50_000
_MIN_BLOCK_COUNT, _RUN_COUNT = 10, 200
_MIN_RELATIVE_GAP = 0.2
_TENTATIVE_LEVEL = 0.25
# The kinds of a life table entry: leaving the risk set without and with an event, and the end of
# the follow-up.
_CENSORED, _EVENT, _FOLLOW_UP = range(3)


@dataclass(frozen=True, eq=False)
class CensoredDurations:
    """One entry for each case. `durations` and `follow_ups` are in seconds from its start.

    With its running probability a case is censored at its follow-up, and otherwise it ended
    after its duration. `groups` and `strata` hold indices from 0, and no group is empty.
    """

    durations: Floats
    follow_ups: Floats
    running_probabilities: Floats
    start_times: _Indices
    groups: _Indices
    strata: _Indices

    def select_pair(self, first: int, second: int, period_count: int) -> "CensoredDurations":
        """Two groups, as 0 and 1, with periods of equally many case starts as the strata."""
        cases = np.flatnonzero(np.isin(self.groups, (first, second)))
        times = self.start_times[cases]
        edges = np.quantile(times, np.arange(1, period_count) / period_count, method="lower")
        return CensoredDurations(
            self.durations[cases],
            self.follow_ups[cases],
            self.running_probabilities[cases],
            times,
            (self.groups[cases] == second).astype(np.int64),
            np.searchsorted(edges, times),
        )

    def estimate_survival(self, cases: _Indices, weights: Floats | float = 1.0) -> SurvivalCurve:
        """The Kaplan-Meier curve of these cases."""
        running = self.running_probabilities[cases]
        masses = np.concatenate([weights * (1 - running), weights * running])
        times = np.concatenate([self.durations[cases], self.follow_ups[cases]])
        rows = np.flatnonzero(masses)
        return estimate_kaplan_meier(times[rows], rows < len(cases), masses[rows])


@dataclass(frozen=True, eq=False)
class LogRankTests:
    """Results by pair of groups. They are NaN for a pair that cannot be tested."""

    p_values: Floats
    #: Standardized statistics, positive where the row's group takes longer than the column's.
    scores: Floats
    #: The p-values if cases were independent.
    independent_p_values: Floats
    #: By case: its block of correlated cases within its group. None if cases are independent.
    blocks: _Indices | None

    @cached_property
    def adjusted_p_values(self) -> Floats:
        return _adjust_pairs(self.p_values)

    def list_significant_pairs(self) -> list[tuple[int, int]]:
        """The slower and the faster group of each pair that differs, strongest first."""
        return self._sort_pairs(self.adjusted_p_values <= SIGNIFICANCE_LEVEL)

    def list_tentative_pairs(self) -> list[tuple[int, int]]:
        """The pairs that would be significant but for both the correlation and the adjustment."""
        p_values = np.maximum(self.p_values, _adjust_pairs(self.independent_p_values))
        adjusted = self.adjusted_p_values
        is_close = (adjusted > SIGNIFICANCE_LEVEL) & (adjusted <= _TENTATIVE_LEVEL)
        return self._sort_pairs(is_close & (p_values <= SIGNIFICANCE_LEVEL))

    def _sort_pairs(self, is_selected: NDArray[np.bool_]) -> list[tuple[int, int]]:
        pairs = np.argwhere(is_selected & (self.scores > 0)).tolist()
        return sorted(((row, column) for row, column in pairs), key=lambda pair: -self.scores[pair])


@dataclass(frozen=True, eq=False)
class _Entries:
    """Weighted entries of a life table, whose shape is kinds × strata × (bins + 1)."""

    cells: _Indices
    weights: Floats
    #: The case or the run of each entry.
    owners: _Indices

    def tabulate_counts(self, shape: tuple[int, int, int]) -> Floats:
        """By stratum and bin: the cases at risk, the events, and the cases under follow-up."""
        table = np.bincount(self.cells, self.weights, np.prod(shape)).reshape(shape)
        remaining = np.cumsum(table[:, :, :0:-1], axis=2)[:, :, ::-1]
        at_risk = remaining[_CENSORED] + remaining[_EVENT]
        return np.stack([at_risk, table[_EVENT, :, 1:], remaining[_FOLLOW_UP]])

    def sum_residuals(self, hazards: Floats, weights: Floats) -> Floats:
        """By owner: its weighted observed events minus the expected ones."""
        residuals = np.zeros((3, hazards.shape[0], hazards.shape[1] + 1))
        residuals[:_FOLLOW_UP, :, 1:] = -np.cumsum(weights * hazards, axis=1)
        residuals[_EVENT, :, 1:] += weights
        return _sum_by_index(self.owners, self.weights * residuals.ravel()[self.cells])


@dataclass(frozen=True, eq=False)
class _Group:
    """A group's entries, whose owners are runs of consecutive cases."""

    entries: _Entries
    # By run: the number of cases, and the start time of the middle one.
    counts: _Indices
    times: _Indices


def compute_log_rank_tests(data: CensoredDurations) -> LogRankTests:
    """Test each pair of groups for equal distributions of duration within the strata."""
    entries, shape = _build_entries(data)
    at_risk, events, _ = entries.tabulate_counts(shape)
    hazards, survival = _estimate_hazards(at_risk, events)
    residuals = entries.sum_residuals(hazards, survival)
    sizes = np.bincount(data.groups)
    # Ties in start time are ordered by a hash, which neither the row order nor the rank of the
    # duration determines.
    tie_breaks = pd.util.hash_array(data.durations) + _number_duplicates(data)
    order = np.lexsort((pd.util.hash_array(tie_breaks), data.start_times, data.groups))
    residuals = _remove_trend(residuals, np.ones(len(order)), data.start_times, data.groups)
    block_size = estimate_block_size(residuals[order])
    blocks = np.zeros(len(order), dtype=np.int64)
    groups = []
    for cases in np.split(order, np.cumsum(sizes)[:-1]):
        times = data.start_times[cases]
        blocks[cases] = cut_blocks(times, min(block_size, len(cases) // _MIN_BLOCK_COUNT))
        runs = cut_blocks(times, len(cases) // (_RUN_COUNT if block_size > 1 else 1))
        groups.append(_merge_entries(entries, shape, cases, runs, times))
    p_values = np.where(np.eye(len(sizes)), 1.0, np.nan)
    results = np.stack([p_values, p_values - 1, p_values], axis=2)
    for first, second in combinations(np.flatnonzero(sizes >= MIN_GROUP_SIZE), 2):
        results[first, second] = _test_pair((groups[first], groups[second]), shape, block_size)
        results[second, first] = results[first, second] * [1, -1, 1]
    p_values, scores, independent_p_values = np.moveaxis(results, 2, 0)
    return LogRankTests(p_values, scores, independent_p_values, blocks if block_size > 1 else None)


def _adjust_pairs(p_values: Floats) -> Floats:
    adjusted, pairs = np.ones(p_values.shape), np.triu_indices(len(p_values), 1)
    adjusted[pairs] = adjusted.T[pairs] = adjust_holm(p_values[pairs])
    return adjusted


def _number_duplicates(data: CensoredDurations) -> NDArray[np.uint64]:
    """By case: how many earlier cases have its group, start time and duration."""
    keys = pd.Series(pd.util.hash_array(data.durations) + pd.util.hash_array(data.start_times))
    keys += data.groups.astype(np.uint64)
    return keys.groupby(keys.to_numpy(), sort=False).cumcount().to_numpy(np.uint64)


def _build_entries(data: CensoredDurations) -> tuple[_Entries, tuple[int, int, int]]:
    """Three entries for each case, in three runs: ended, running, and its follow-up."""
    stratum_count = int(data.strata.max()) + 1
    bin_count = np.clip(_MAX_TABLE_SIZE // stratum_count, _MIN_BIN_COUNT, _MAX_BIN_COUNT)
    levels = np.arange(1, bin_count + 1) / bin_count
    edges = np.unique(np.quantile(data.durations, levels, method="higher"))
    covered = np.searchsorted(edges, data.follow_ups, side="right")
    exits = np.searchsorted(edges, data.durations) + 1
    shape = (3, stratum_count, len(edges) + 1)
    kinds: list[Any] = [np.where(exits <= covered, _EVENT, _CENSORED), _CENSORED, _FOLLOW_UP]
    cells = [
        (kind * stratum_count + data.strata) * shape[2] + bins
        for kind, bins in zip(kinds, [np.minimum(exits, covered), covered, covered], strict=True)
    ]
    running = data.running_probabilities
    weights = np.concatenate([1 - running, running, np.ones(len(running))])
    return _Entries(np.concatenate(cells), weights, np.tile(np.arange(len(running)), 3)), shape


def _merge_entries(
    entries: _Entries,
    shape: tuple[int, int, int],
    cases: _Indices,
    runs: _Indices,
    times: _Indices,
) -> _Group:
    """The entries of `cases`, summed by run and cell so that a pair's cost is bounded."""
    rows = cases + np.arange(3)[:, None] * (len(entries.cells) // 3)
    indices, keys = pd.factorize((runs * np.prod(shape) + entries.cells[rows]).ravel())
    owners, cells = np.divmod(keys, np.prod(shape))
    counts = np.bincount(runs)
    merged = _Entries(cells, _sum_by_index(indices, entries.weights[rows].ravel()), owners)
    return _Group(merged, counts, times[np.cumsum(counts) - (counts + 1) // 2])


def _estimate_hazards(at_risk: Floats, events: Floats) -> tuple[Floats, Floats]:
    """By stratum and bin: the hazard, and the survival at the start of the bin."""
    hazards = np.minimum(_divide_or_zero(events, at_risk), 1)
    survival = np.ones_like(hazards)
    np.cumprod(1 - hazards[:, :-1], axis=1, out=survival[:, 1:])
    return hazards, survival


def _test_pair(
    pair: tuple[_Group, _Group], shape: tuple[int, int, int], block_size: int
) -> tuple[float, float, float]:
    """The two-sided p-value, the standardized statistic, and the p-value for independent cases."""
    at_risk, events, followed = np.stack(
        [group.entries.tabulate_counts(shape) for group in pair], axis=1
    )
    hazards, survival = _estimate_hazards(at_risk.sum(axis=0), events.sum(axis=0))
    weights = survival * _divide_or_zero(at_risk[::-1], at_risk.sum(axis=0))
    statistic = -(weights[0] * events[0] - weights[1] * events[1]).sum()
    # The risk sets expected under the null hypothesis replace the observed ones, which understate
    # the variance when a small group ends early.
    total = followed.sum(axis=0)
    information = _divide_or_zero(followed.prod(axis=0), np.maximum(total - 1, 1))
    variance = (survival**3 * hazards * (1 - hazards) * information).sum()
    if variance < 1e-12:
        return (1.0, 0.0, 1.0) if (information * hazards).any() else (np.nan, np.nan, np.nan)
    score = statistic / np.sqrt(variance)
    p_value = 2 * ndtr(-abs(score))
    if block_size == 1:
        return p_value, score, p_value
    sums = [
        group.entries.sum_residuals(hazards, sign * group_weights)
        for group, group_weights, sign in zip(pair, weights, (1, -1), strict=True)
    ]
    robust_variance, degrees = _compute_robust_variance(pair, sums, block_size)
    robust_score = abs(statistic) / np.sqrt(max(robust_variance, 1e-12))
    robust_p_value = max(p_value, 2 * stdtr(degrees, -robust_score))
    return robust_p_value, np.sign(score) * min(abs(score), robust_score), p_value


def _compute_robust_variance(
    pair: tuple[_Group, _Group], sums: list[Floats], block_size: int
) -> tuple[float, float]:
    """The cluster-robust variance of the total of `sums`, and Satterthwaite's degrees of freedom.

    The clusters are periods that the two groups share, so a common trend cancels within them.
    """
    sizes = np.array([group.counts.sum() for group in pair])
    times = np.concatenate([group.times for group in pair])
    # Runs with one start time are interleaved.
    positions = np.concatenate([np.linspace(0, 1, len(group.times)) for group in pair])
    order = np.lexsort((positions, times))
    clusters = np.empty_like(order)
    clusters[order] = _cut_periods(times[order], int(sizes.sum()), block_size)
    members = np.repeat([0, 1], list(map(len, sums)))
    counts = np.concatenate([group.counts for group in pair])
    variance_shares = sizes[::-1] / sizes.sum()
    # A case's residual enters the statistic with about the other group's share as its factor.
    factors = (variance_shares * [1, -1])[members]
    residuals = factors * _remove_trend(np.concatenate(sums) / factors, counts, times, members)
    totals, inverse_degrees = np.zeros(clusters.max() + 1), 0.0
    for index, variance_share in enumerate(variance_shares):
        shares, centered = (
            _sum_by_index(clusters, values * (members == index)) for values in (counts, residuals)
        )
        shares /= sizes[index]
        totals += _divide_or_zero(centered, np.sqrt(np.maximum(1 - shares, 0)))
        inverse_degrees += variance_share**2 / max(1 / (shares @ shares) - 1, 1)
    return float(totals @ totals), min(1 / inverse_degrees, max(len(totals) - 1, 1))


def _remove_trend(sums: Floats, counts: NDArray[Any], times: _Indices, groups: _Indices) -> Floats:
    """Sums of `counts` cases each, without the groups' means and a linear trend that they share.

    A steady drift is a property of the log, and not sampling noise.
    """

    def center_values(values: Floats) -> Floats:
        return values - (np.bincount(groups, counts * values) / np.bincount(groups, counts))[groups]

    means, offsets = (
        center_values(sums / counts),
        center_values((times - times.min()).astype(np.float64)),
    )
    slope = _divide_or_zero((counts * offsets) @ means, (counts * offsets) @ offsets)
    return counts * (means - slope * offsets)


def _cut_periods(times: _Indices, case_count: int, block_size: int) -> _Indices:
    """The cluster of each run, from their sorted `times`. No burst of arrivals is divided."""
    cluster_count = max(case_count // (2 * block_size), _MIN_BLOCK_COUNT)
    is_boundary = np.diff(cut_blocks(times, len(times) // cluster_count)) > 0
    gaps = np.diff(times)
    is_boundary &= gaps >= _MIN_RELATIVE_GAP * gaps.mean()
    return np.append(0, np.cumsum(is_boundary))


def _sum_by_index(indices: _Indices, values: NDArray[Any]) -> Floats:
    return np.bincount(indices, values).astype(np.float64, copy=False)


def _divide_or_zero(numerators: Floats, denominators: Floats) -> Floats:
    return numerators / np.where(denominators > 1e-12, denominators, np.inf)
