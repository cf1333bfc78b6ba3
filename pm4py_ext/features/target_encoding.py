"""Target encoding: a category as the shrunken mean of its rows' centered targets."""

import numpy as np
from numpy.typing import NDArray

# Each level is shrunk as if it had this many more rows with the overall mean.
PRIOR_ROW_COUNT = 10


def encode_levels(values: NDArray[np.float64], category_count: int) -> NDArray[np.intp]:
    """A categorical feature as indices below `category_count + 2`: unseen, then missing, last."""
    return np.nan_to_num(values, nan=category_count + 1).astype(np.intp)


def fit_target_encoding(
    levels: NDArray[np.integer],
    level_count: int,
    targets: NDArray[np.floating | np.bool_],
    weights: NDArray[np.floating] | None = None,
) -> NDArray[np.float64]:
    """A table with a row for each level and a column for each column of `targets`.

    `targets` is two-dimensional; classes are passed as indicators. A level without rows gets 0.
    """
    return _shrink_means(_sum_targets(levels, level_count, targets, weights))


def encode_out_of_fold(
    levels: NDArray[np.integer],
    level_count: int,
    targets: NDArray[np.floating | np.bool_],
    folds: NDArray[np.integer],
    weights: NDArray[np.floating] | None = None,
) -> NDArray[np.float64]:
    """Each training row's encoding, fitted on the other folds so that its target cannot leak.

    `folds` holds small non-negative integers, and all rows of a case must share one.
    """
    fold_count = int(folds.max(initial=0)) + 1
    cells = folds.astype(np.intp) * level_count + levels
    sums = _sum_targets(cells, fold_count * level_count, targets, weights)
    sums = sums.reshape(fold_count, level_count, -1)
    return _shrink_means(sums.sum(axis=0) - sums)[folds, levels]


def _sum_targets(
    cells: NDArray[np.integer],
    cell_count: int,
    targets: NDArray[np.floating | np.bool_],
    weights: NDArray[np.floating] | None,
) -> NDArray[np.float64]:
    """For each cell its total weight, followed by the weighted sum of each target."""
    weighted = targets.T if weights is None else targets.T * weights
    sums = [np.bincount(cells, column, cell_count) for column in (weights, *weighted)]
    return np.column_stack(sums).astype(np.float64)


def _shrink_means(sums: NDArray[np.float64]) -> NDArray[np.float64]:
    counts, totals = sums[..., :1], sums[..., 1:]
    total_count = counts.sum(axis=-2, keepdims=True)
    mean = totals.sum(axis=-2, keepdims=True) / np.where(total_count > 0, total_count, 1)
    return (totals - counts * mean) / (counts + PRIOR_ROW_COUNT)
