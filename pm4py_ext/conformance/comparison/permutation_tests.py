"""Permutation tests of many pairs at once, with their noise and their sampling error."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pm4py_ext._progress import create_progress_bar
from pm4py_ext.conformance.comparison.calculator import DistanceCalculator
from pm4py_ext.conformance.comparison.reading import Sites
from pm4py_ext.conformance.comparison.samples import Sample, SamplePair
from pm4py_ext.stats.multiplicity import SIGNIFICANCE_LEVEL, TIE_TOLERANCE, adjust_max_statistic

# Student's t for a 95% interval, with one degree of freedom for each random split.
_T_QUANTILE = 2.086
_PAIR_BATCH_SIZE = 256
_PERMUTATION_COUNTS = (999, 499, 199, 99)
# The budget in blocks read, which takes a few seconds, and the overhead per pair and per word.
_MAX_OPERATION_COUNT, _PAIR_COST, _WORD_COST = 2_000_000_000, 1000, 20


@dataclass(frozen=True, eq=False)
class PairStatistics:
    """Arrays with an entry for each pair. What could not be measured is NaN."""

    distances: NDArray[np.float64]
    noise: NDArray[np.float64]
    #: Half the width of the 95% interval of the excess.
    margins: NDArray[np.float64]
    p_values: NDArray[np.float64]
    #: P-values adjusted for the number of pairs.
    adjusted_p_values: NDArray[np.float64]
    #: With a column for each random half: how far its distance is from the mean of all halves.
    half_errors: NDArray[np.floating]

    @property
    def excess(self) -> NDArray[np.float64]:
        return np.maximum(self.distances - self.noise, 0)

    @property
    def excess_bounds(self) -> NDArray[np.float64]:
        """The lower and the upper end of each interval."""
        return np.maximum(self.distances - self.noise + np.outer([-1, 1], self.margins), 0)

    @property
    def is_significant(self) -> NDArray[np.bool_]:
        return self.adjusted_p_values <= SIGNIFICANCE_LEVEL


def choose_permutation_count(sites: Sites) -> int:
    """The largest count within the budget. Each pair reads the words of both its sites."""
    cells = sites.cells[sites.cells["window"] == sites.plan.window_indices[sites.cells["site"]]]
    words = cells.drop_duplicates(["word", "stratum"])["word"].to_numpy()
    block_count, site_count = (sites.words.lengths[words] + _WORD_COST).sum(), len(sites.names)
    cost = (site_count - 1) * (block_count + _PAIR_COST * site_count // 2)
    feasible = (count for count in _PERMUTATION_COUNTS if count * cost <= _MAX_OPERATION_COUNT)
    return next(feasible, _PERMUTATION_COUNTS[-1])


def run_permutation_tests(
    pairs: Sequence[tuple[Sample, Sample]],
    calculator: DistanceCalculator,
    permutations: int,
    rng: np.random.Generator,
    show_progress_bar: bool | None,
) -> PairStatistics:
    """Compute the distance of each pair as observed, in its halves, and under permutations."""
    observed = np.empty((len(pairs), 1 + len(pairs[0][0].halves)))
    sizes, noise, deviations, p_values, scores = np.empty((5, len(pairs)))
    maxima = np.full(1 + permutations, -np.inf)
    bar = create_progress_bar(
        total=len(pairs), description="Comparing sites", show=show_progress_bar
    )
    with bar:
        for start in range(0, len(pairs), _PAIR_BATCH_SIZE):
            batch = slice(start, start + _PAIR_BATCH_SIZE)
            values = np.empty((len(pairs[batch]), 1 + permutations))
            for row, samples in enumerate(pairs[batch]):
                pair = SamplePair(*samples)
                sizes[start + row] = pair.compute_effective_size()
                observed[start + row] = calculator.compute_distances(
                    pair.words, pair.get_observed_weights()
                )
                values[row, 1:] = _compute_null_distances(calculator, pair, permutations, rng)
                bar.update()
            values[:, 0] = observed[batch, 0]
            noise[batch], deviations[batch] = _compute_moments(values[:, 1:])
            p_values[batch] = (values >= values[:, :1] - TIE_TOLERANCE).mean(axis=1)
            standardized = _standardize_distances(values, sizes[batch])
            scores[batch] = standardized[:, 0]
            maxima = np.fmax(maxima, np.fmax.reduce(standardized))

    untested = np.isnan(noise)
    adjusted = np.maximum(adjust_max_statistic(scores, maxima), p_values)
    p_values[untested] = adjusted[untested] = np.nan
    noise[[not (first.is_log and second.is_log) for first, second in pairs]] = 0.0
    # A half differs from its whole sample by as much as the sample does from its process.
    half_means, half_deviations = _compute_moments(observed[:, 1:])
    half_errors = (observed[:, 1:] - half_means[:, None]).astype(np.float32)
    margins = _T_QUANTILE * np.fmax(half_deviations, deviations)
    margins[[not (first.is_log or second.is_log) for first, second in pairs]] = 0.0
    return PairStatistics(observed[:, 0].copy(), noise, margins, p_values, adjusted, half_errors)


def _compute_null_distances(
    calculator: DistanceCalculator, pair: SamplePair, count: int, rng: np.random.Generator
) -> NDArray[np.float64]:
    if not (count and pair.is_testable):
        return np.full(count, np.nan)
    batches = pair.permute_weights(count, rng)
    return np.concatenate([calculator.compute_distances(pair.words, x) for x in batches])


def _standardize_distances(
    values: NDArray[np.float64], sizes: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Each pair's distances on a scale that all pairs share, for the maximum statistic.

    The observed distance is treated like the permuted ones, so it stays exchangeable with them.
    Quartiles keep it from widening its own scale. The floor, which follows the sampling error of
    an angle, keeps the outliers of tiny sites from dominating the maximum.
    """
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75], axis=1, keepdims=True)
    variances = 1 / np.maximum(sizes, 0.5)[:, None]
    return (values - median) / np.maximum(high - low, np.sqrt(variances) / 2 + variances)


def _compute_moments(
    values: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean and standard deviation of each row without NaN, with no warning if all are NaN."""
    counts = np.isfinite(values).sum(axis=1)
    with np.errstate(invalid="ignore"):
        means = np.nansum(values, axis=1) / counts
        return means, np.sqrt(np.nansum((values - means[:, None]) ** 2, axis=1) / counts)
