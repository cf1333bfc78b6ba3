"""A stratified sample whose counts match the log's, and weights that calibrate it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

from pm4py_ext._compiling import compile_kernel
from pm4py_ext.valuation.transitions import Floats, Integers

#: A stratum supplies at most this many cases. More let it cover more, but shift the durations.
_MAX_STRATUM_QUOTA = 6
#: Sweeps stop at this count, or sooner once they have read this many entries. Two always run.
_MAX_SWEEP_COUNT, _MAX_ENTRY_COUNT = 8, 20_000_000
#: The loss is quadratic within this many standard errors of a random sample, and linear beyond.
_HUBER_WIDTH = 0.3
#: How strongly calibration keeps the weights equal.
_WEIGHT_REGULARIZATION = 0.05
_MAX_CALIBRATION_ITERATIONS = 50


class FeatureGroup(NamedTuple):
    """Counts with a row for each case.

    The weights are those of the error in the totals and of the columns that a sample lacks, each
    relative to what a random sample would have.
    """

    counts: sparse.csr_array
    error_weight: float
    coverage_weight: float = 0.0


class _Columns(NamedTuple):
    targets: Floats
    squared_widths: Floats
    error_weights: Floats
    coverage_weights: Floats


def select_balanced_cases(
    groups: list[FeatureGroup], ranking: Integers, size: int, rng: np.random.Generator
) -> Integers:
    """`size` cases in the order of `ranking`, along which they are spread evenly.

    Each stratum of the ranking has a quota. Coordinate descent replaces each chosen case by the
    one of its stratum that lowers the loss most.
    """
    case_count = len(ranking)
    if not 0 < size < case_count:
        return ranking[:size]
    parts = [_describe_columns(group, size) for group in groups]
    columns = _Columns(*map(np.concatenate, zip(*parts, strict=True)))
    counts = sparse.hstack([group.counts for group in groups], "csr")[ranking]
    edges = np.arange(size + 1) * case_count // size
    quota = int(np.clip(round(np.sqrt(size) / 2), 1, _MAX_STRATUM_QUOTA))
    first_slots = np.arange(size) // quota * quota
    bounds = np.column_stack([edges[first_slots], edges[np.minimum(first_slots + quota, size)]])
    chosen = rng.integers(edges[:-1], edges[1:])
    is_chosen = np.zeros(case_count, dtype=np.bool_)
    is_chosen[chosen] = True
    totals = is_chosen @ counts
    matrix = counts.indptr.astype(np.uint64), counts.indices.astype(np.uint32), counts.data
    for _ in range(np.clip(_MAX_ENTRY_COUNT // (quota * counts.nnz), 2, _MAX_SWEEP_COUNT)):
        slots = rng.permutation(size)
        if not _swap_cases(*matrix, columns, bounds, slots, chosen, is_chosen, totals):
            break
    return ranking[np.sort(chosen)]


def _describe_columns(group: FeatureGroup, size: int) -> _Columns:
    counts = group.counts
    case_count, width = counts.shape
    share = size / case_count
    means = np.bincount(counts.indices, counts.data, width) / case_count
    squares = np.bincount(counts.indices, counts.data**2, width) / case_count
    variances = size * (1 - share) * np.maximum(squares - means**2, 0)
    # The mean absolute error of a normal total, or of a rare one that is mostly absent.
    random_error = np.minimum(np.sqrt(variances * 2 / np.pi), 2 * size * means).sum()
    frequencies = np.bincount(counts.indices, minlength=width)
    random_missing = np.sum((1 - share) ** frequencies[frequencies > 0])
    return _Columns(
        targets=size * means,
        squared_widths=_HUBER_WIDTH**2 * variances,
        error_weights=np.full(width, group.error_weight / max(random_error, 1)),
        coverage_weights=np.full(width, group.coverage_weight / max(random_missing, 1)),
    )


@compile_kernel(nogil=True, error_model="numpy")
def _swap_cases(
    starts: Integers,
    indices: Integers,
    counts: Floats,
    columns: _Columns,
    bounds: Integers,
    slots: Integers,
    chosen: Integers,
    is_chosen: NDArray[np.bool_],
    totals: Floats,
) -> int:
    """One sweep over `slots`. Returns the number of cases replaced."""
    swap_count = 0
    for slot in slots:
        best = previous = chosen[slot]
        is_chosen[previous] = False
        for entry in range(starts[previous], starts[previous + 1]):
            totals[indices[entry]] -= counts[entry]
        least = np.inf
        for case in range(bounds[slot, 0], bounds[slot, 1]):
            if is_chosen[case]:
                continue
            change = -1e-12 if case == previous else 0.0
            for entry in range(starts[case], starts[case + 1]):
                column = indices[entry]
                before = totals[column] - columns.targets[column]
                after, width = before + counts[entry], columns.squared_widths[column]
                change += columns.error_weights[column] * (
                    np.sqrt(after * after + width) - np.sqrt(before * before + width)
                )
                if totals[column] == 0:
                    change -= columns.coverage_weights[column]
            if change < least:
                least, best = change, case
        chosen[slot], is_chosen[best] = best, True
        for entry in range(starts[best], starts[best + 1]):
            totals[indices[entry]] += counts[entry]
        swap_count += best != previous
    return swap_count


def calibrate_weights(groups: list[FeatureGroup], cases: Integers) -> Floats:
    """Weights of at least about 1 that sum to the log's cases and reproduce its counts.

    They minimize the Poisson deviance of the weighted totals plus the entropy of the weights.
    """
    case_count = groups[0].counts.shape[0]
    if not 0 < len(cases) < case_count:
        return np.ones(len(cases))
    size = len(cases)
    uniform = case_count / size
    sample = sparse.hstack([group.counts[cases] for group in groups], "csr")
    totals = np.concatenate([group.counts.sum(axis=0) for group in groups])
    importance = np.concatenate([np.full(g.counts.shape[1], g.error_weight) for g in groups])
    present = np.flatnonzero(sample.sum(axis=0))
    sample, totals, importance = sample[:, present], totals[present], importance[present]
    transposed = sample.T.tocsr()
    # Columns that the sample lacks would otherwise pull the sum of the weights down.
    count_importance = 10 * float(importance @ totals) / case_count

    def compute_loss(ratios: Floats) -> tuple[float, Floats]:
        estimates, mean = transposed @ ratios * uniform, ratios.mean()
        deviance = importance @ (estimates - totals - totals * np.log(estimates / totals)) / uniform
        deviance += count_importance * size * (mean - 1 - np.log(mean))
        logarithms = np.log(ratios)
        gradient = sample @ (importance * (1 - totals / estimates))
        gradient += count_importance * (1 - 1 / mean) + _WEIGHT_REGULARIZATION * logarithms
        return deviance + _WEIGHT_REGULARIZATION * (ratios @ logarithms - ratios.sum()), gradient

    ratios = optimize.minimize(
        compute_loss,
        np.ones(size),
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(1 / uniform, np.inf),
        options={"maxiter": _MAX_CALIBRATION_ITERATIONS},
    ).x
    return ratios * case_count / ratios.sum()
