"""Change points in many binomial time series, by seeded binary segmentation and pruning.

The statistic is the largest likelihood ratio over the series. Each is divided by its series'
dispersion, so that batches and short-term fluctuation count as noise.
"""

from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.special import ndtr, stdtr

#: The smallest change of a rate that is reported, as a difference and as Cohen's h.
MIN_RATE_DIFFERENCE, MIN_COHENS_H = 0.05, 0.15
#: The share of the compared cases that a change must affect.
MIN_AFFECTED_SHARE = 0.02
MIN_POPULATION_SIZE = 10
# A chi-square statistic below this cannot be significant after the Bonferroni correction.
_MIN_CANDIDATE_STATISTIC = 15.0
_MAX_CANDIDATE_COUNT = 30
# Dispersion is estimated in moving blocks of these many bins, if the log has enough such blocks.
_DISPERSION_SCALES, _MIN_BLOCK_COUNT = (1, 2, 4, 8), 6
_MIN_EXCESS_SCORE, _DEGREES_PER_CHANGE = 1.4, 3
# The factor by which an estimated standard deviation is assumed to be too small at most.
_MAX_SCALE_ERROR = 1.6
_TRANSITION_BIN_COUNT, _SMOOTHING_BIN_COUNTS = 2, (25, 11)

Counts: TypeAlias = NDArray[Any]
#: The indices in `Segmentation.boundaries` of the first and the last step of one change.
Run: TypeAlias = tuple[int, int]


@dataclass(frozen=True, eq=False)
class BinnedSeries:
    """Cumulative counts, with a row for each bin edge and a column for each series."""

    positives: NDArray[np.float64]
    totals: NDArray[np.float64]
    #: The number of cases before each edge.
    edges: NDArray[np.int64]
    #: For each edge, the first edge at which a segment that starts there may end.
    earliest_ends: NDArray[np.int64]

    @property
    def bin_count(self) -> int:
        return len(self.edges) - 1

    @cached_property
    def rate_variances(self) -> NDArray[np.float64]:
        rates = self.positives[-1] / np.maximum(self.totals[-1], 1)
        return rates * (1 - rates)

    def count_between(self, start: Any, stop: Any) -> tuple[NDArray[np.float64], ...]:
        """The positives and the totals between edges, given as indices or arrays of them."""
        return tuple(sums[stop] - sums[start] for sums in (self.positives, self.totals))

    def score_splits(self, start: int, splits: NDArray[np.int64], stop: int) -> NDArray[np.float64]:
        """The likelihood ratio by split and series, or 0 where the change is too small."""
        before, after = self.count_between(start, splits), self.count_between(splits, stop)
        coverage = (before[1] + after[1]) / (self.edges[stop] - self.edges[start])
        is_material = is_material_change(before, after, coverage)
        scores = np.zeros(is_material.shape)
        scores[is_material] = compute_likelihood_ratio(*(x[is_material] for x in before + after))
        return scores

    def list_splits(self, start: int, stop: int) -> NDArray[np.int64]:
        """The edges that divide a segment into two of sufficient length."""
        splits = np.arange(self.earliest_ends[start], stop)
        return splits[self.earliest_ends[splits] <= stop]


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Significant change points, and the dispersion that they leave in each series."""

    series: BinnedSeries
    #: Edge indices: 0, each change point, and the last edge.
    boundaries: list[int]
    dispersions: NDArray[np.float64]
    degrees_of_freedom: NDArray[np.float64]

    def test_split(self, start: int, split: int, stop: int) -> tuple[NDArray[np.float64], ...]:
        """Each series' likelihood ratio, and its p-value corrected for all series and edges."""
        statistics = self.series.score_splits(start, np.array([split]), stop)[0]
        # Of the series that move together here, one may look underdispersed by chance.
        is_leading = statistics >= statistics.max() / 3
        dispersions = np.maximum(self.dispersions, np.median(self.dispersions[is_leading]))
        degrees = np.minimum(
            self.degrees_of_freedom, np.median(self.degrees_of_freedom[is_leading])
        )
        scores = np.sqrt(statistics / dispersions)
        # With few degrees of freedom, the t tail would discount even an overwhelming change.
        p_values = 2 * np.minimum(stdtr(degrees, -scores), ndtr(-scores / _MAX_SCALE_ERROR))
        return statistics, np.minimum(p_values * len(statistics) * 2 * self.series.bin_count, 1)

    def test_run(self, run: Run) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """`test_split` between the boundaries around a run, at each series' best step of it."""
        start, *steps, stop = self.boundaries[run[0] - 1 : run[1] + 2]
        tests = np.array([self.test_split(start, step, stop) for step in steps])
        return tests[:, 0].max(axis=0), tests[:, 1].min(axis=0)

    @cached_property
    def runs(self) -> list[Run]:
        """The change points, with the steps that approximate a gradual change grouped."""
        runs: list[Run] = []
        for index in range(1, len(self.boundaries) - 1):
            first = runs.pop()[0] if runs and _is_one_ramp(self, index - 2) else index
            runs.append((first, index))
        return runs


def is_material_change(
    before: tuple[NDArray[np.float64], ...],
    after: tuple[NDArray[np.float64], ...],
    coverage: NDArray[np.float64] | float,
) -> NDArray[np.bool_]:
    """Whether (positives, totals) differ enough to report; `coverage` is totals per case."""
    first, second = (positives / np.maximum(totals, 1) for positives, totals in (before, after))
    differences, means = np.abs(first - second), (first + second) / 2
    smaller_totals = np.maximum(np.minimum(before[1], after[1]), 1)
    errors = np.sqrt(means * (1 - means) / smaller_totals)
    return (
        (smaller_totals >= MIN_POPULATION_SIZE)
        & (differences - errors >= MIN_RATE_DIFFERENCE)
        # Cohen's h to first order, which avoids the arcsines.
        & (differences**2 >= MIN_COHENS_H**2 * means * (1 - means))
        & (differences * coverage >= MIN_AFFECTED_SHARE)
    )


def compute_likelihood_ratio(
    first_positives: Counts, first_totals: Counts, second_positives: Counts, second_totals: Counts
) -> NDArray[np.float64]:
    """The G statistic of two binomial samples."""
    separate = _compute_log_likelihood(first_positives, first_totals) + _compute_log_likelihood(
        second_positives, second_totals
    )
    pooled = _compute_log_likelihood(
        first_positives + second_positives, first_totals + second_totals
    )
    return 2 * np.maximum(separate - pooled, 0)


def segment_series(series: BinnedSeries, significance: float) -> Segmentation:
    """Find candidate change points, then drop the weakest until all are significant."""
    boundaries = _find_candidates(series)
    while True:
        dispersions, degrees = _estimate_dispersions(series, boundaries)
        for index in range(1, len(boundaries) - 1):
            start, stop = boundaries[index - 1], boundaries[index + 1]
            statistic, split = _find_best_split(series, dispersions, start, stop)
            boundaries[index] = split if statistic else boundaries[index]
        fit = Segmentation(series, boundaries, dispersions, degrees)
        tests = {run: fit.test_run(run) for run in fit.runs}
        weaknesses = {run: (p.min(), -ratios.max()) for run, (ratios, p) in tests.items()}
        if not tests or max(weaknesses.values())[0] <= significance:
            return fit
        first, last = max(weaknesses, key=weaknesses.__getitem__)
        del boundaries[first : last + 1]


def _is_one_ramp(fit: Segmentation, index: int) -> bool:
    """Whether change points `index` and `index + 1` are parts of one gradual change.

    They are if the leading series of each moves one way at both, and a linear ramp fits those
    series about as well as two steps do.
    """
    series, boundaries = fit.series, np.array(fit.boundaries[index : index + 4])
    leading = [
        series.score_splits(boundaries[i], boundaries[i + 1 : i + 2], boundaries[i + 2]).argmax()
        for i in range(2)
    ]
    positives, totals = (
        x[:, leading] for x in series.count_between(boundaries[:-1], boundaries[1:])
    )
    levels = positives / np.maximum(totals, 1)
    if (np.diff(levels, axis=0).prod(axis=0) <= 0).any():
        return False
    # The bin that contains a sudden change has a level in between, so a short segment does too.
    if series.earliest_ends[boundaries[1] + 1] >= boundaries[2]:
        return True
    bins = np.arange(boundaries[0], boundaries[-1])
    positives, totals = (x[:, leading] for x in series.count_between(bins, bins + 1))
    rates = positives / np.maximum(totals, 1)
    weights = totals / (series.rate_variances * fit.dispersions)[leading]
    step_error = (weights * (rates - levels.repeat(np.diff(boundaries), axis=0)) ** 2).sum()
    starts, stops = np.meshgrid(
        np.arange(boundaries[0], boundaries[1] + 1), np.arange(boundaries[2], boundaries[3] + 1)
    )
    ramps = np.clip((bins + 0.5 - starts.reshape(-1, 1)) / (stops - starts).reshape(-1, 1), 0, 1)
    # Weighted least squares of each series on each ramp, with an intercept.
    weight_sums = weights.sum(axis=0)
    centered = rates - (weights * rates).sum(axis=0) / weight_sums
    ramp_variances = ramps**2 @ weights - (ramps @ weights) ** 2 / weight_sums
    explained = (ramps @ (weights * centered)) ** 2 / np.maximum(ramp_variances, 1e-9)
    ramp_error = (weights * centered**2).sum() - explained.sum(axis=1).max()
    # The steps were placed to fit the noise too, so they must win by a margin.
    return bool(ramp_error <= step_error + _MIN_CANDIDATE_STATISTIC)


def _compute_log_likelihood(positives: Counts, totals: Counts) -> NDArray[np.float64]:
    terms = [x * np.log(np.maximum(x, 1)) for x in (positives, totals - positives, totals)]
    return terms[0] + terms[1] - terms[2]


def _find_best_split(
    series: BinnedSeries, dispersions: NDArray[np.float64] | float, start: int, stop: int
) -> tuple[float, int]:
    splits = series.list_splits(start, stop)
    if not len(splits):
        return 0.0, start
    scores = (series.score_splits(start, splits, stop) / dispersions).max(axis=1)
    return float(scores.max()), int(splits[scores.argmax()])


def _find_candidates(series: BinnedSeries) -> list[int]:
    """Greedily split at the best point of any segment, or of any seeded interval inside one."""
    seeded, length = [], series.bin_count // 2
    while length >= 4:
        seeded += [(x, x + length) for x in range(0, series.bin_count - length + 1, length // 2)]
        length //= 2
    find_split = cache(partial(_find_best_split, series, 1.0))
    boundaries = [0, series.bin_count]
    while len(boundaries) < _MAX_CANDIDATE_COUNT + 2:
        statistic, split = max(find_split(*ends) for ends in [*pairwise(boundaries), *seeded])
        if statistic < _MIN_CANDIDATE_STATISTIC:
            break
        boundaries = sorted([*boundaries, split])
        seeded = [(start, stop) for start, stop in seeded if not start < split < stop]
    return boundaries


def _estimate_dispersions(
    series: BinnedSeries, boundaries: list[int]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each series' largest significant overdispersion at any scale, and its degrees of freedom."""
    residuals, variances = _compute_residuals(series, np.array(boundaries))
    dispersions, degrees = np.ones(residuals.shape[1]), np.full(residuals.shape[1], np.inf)
    is_overdispersed, segment_count = np.zeros(len(degrees), dtype=bool), len(boundaries) - 1
    min_length = np.median(series.earliest_ends - np.arange(series.bin_count + 1))
    for scale in sorted({*_DISPERSION_SCALES, max(int(min_length), 1)}):
        block_count = series.bin_count / scale
        if scale > 1 and block_count < max(_MIN_BLOCK_COUNT, 2 * segment_count):
            break
        squares = ((residuals[scale:] - residuals[:-scale]) ** 2).sum(axis=0)
        expected = np.maximum((variances[scale:] - variances[:-scale]).sum(axis=0), scale)
        free_count = max(block_count - segment_count, 1)
        excess = squares / expected * block_count / free_count - 1
        is_overdispersed |= excess > _MIN_EXCESS_SCORE * np.sqrt(2 / free_count)
        # A change point that was fitted to noise absorbs several degrees of freedom.
        charged_count = max(free_count - _DEGREES_PER_CHANGE * (segment_count - 1), free_count / 3)
        estimates = 1 + excess * free_count / charged_count
        is_larger = is_overdispersed & (estimates > dispersions)
        larger = dispersions[is_larger] = estimates[is_larger]
        # Satterthwaite's approximation: only the excess over the binomial variance is estimated.
        degrees[is_larger] = free_count * (larger / (larger - 1)) ** 2
    # Batches affect all series, also those that are too rare to show it.
    return np.maximum(dispersions, np.quantile(dispersions, 0.25)), degrees


def _compute_residuals(
    series: BinnedSeries, boundaries: NDArray[np.int64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The cumulative residuals of the segments' rates, and their cumulative binomial variances."""
    # A change spreads over the bins beside it, which is not noise.
    distances = np.abs(np.arange(series.bin_count)[:, None] + 0.5 - boundaries[1:-1])
    lengths = np.diff(boundaries)
    margins = np.minimum(lengths // 5, _TRANSITION_BIN_COUNT).repeat(lengths)
    is_settled = (distances > margins[:, None]).all(axis=1, keepdims=True)
    positives, totals = (np.diff(x, axis=0) * is_settled for x in (series.positives, series.totals))
    sums = [np.add.reduceat(counts, boundaries[:-1]) for counts in (positives, totals)]
    levels = (sums[0] / np.maximum(sums[1], 1)).repeat(lengths, axis=0)
    residuals = positives - totals * levels
    # Nor is the slope of a gradual change, so regress on the steps' deviation from a smooth curve.
    for width in _SMOOTHING_BIN_COUNTS:
        slopes = totals * (uniform_filter1d(levels, width, axis=0, mode="nearest") - levels)
        weights = (slopes * residuals).sum(axis=0) / np.maximum((slopes**2).sum(axis=0), 1e-9)
        residuals -= np.maximum(weights, 0) * slopes
    return _accumulate_rows(residuals), _accumulate_rows(totals * levels * (1 - levels))


def _accumulate_rows(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.vstack([np.zeros(values.shape[1]), values.cumsum(axis=0)])
