"""Blocks of cases that start close together, for resampling autocorrelated cases.

Permutation tests, hold-out sets and clustered standard errors treat whole blocks as independent.
Without evidence of autocorrelation each case is its own block, so no power is lost.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, ndtri

MIN_BLOCK_COUNT = 20
# One-sided level of the autocorrelation test at one scale.
_SCALE_SIGNIFICANCE = 0.01
_MIN_TESTED_SUM_COUNT = 8
# Blocks of this many correlation lengths retain about 90% of the variance of a mean.
_CORRELATION_LENGTHS_PER_BLOCK = 4


def find_time_blocks(
    start_times: NDArray[np.number] | None,
    values: ArrayLike,
    *,
    groups: NDArray[np.integer] | None = None,
    min_block_count: int = MIN_BLOCK_COUNT,
) -> NDArray[np.int64]:
    """The block index of each case, from 0 without gaps, in order of group and start time.

    `values` has a row for each case and one or more columns, such as an outcome, a residual or
    the rank of a duration. NaN is ignored. `start_times=None` takes the rows in their order.
    With `groups`, values are centered in each group and no block spans two groups. Each group
    has at least `min_block_count` blocks, or one for each case.
    """
    values = np.asarray(values, dtype=np.float64)
    times = np.arange(len(values)) if start_times is None else start_times
    blocks = np.empty(len(values), dtype=np.int64)
    if not len(values):
        return blocks
    groups = np.zeros(len(values), dtype=np.int64) if groups is None else groups
    order = np.lexsort((times, groups))
    members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    block_size = estimate_block_size(
        np.concatenate([_center_columns(values[cases]) for cases in members])
    )
    block_count = 0
    for cases in members:
        capped_size = min(block_size, len(cases) // min_block_count)
        blocks[cases] = block_count + cut_blocks(times[cases], capped_size)
        block_count = blocks[cases[-1]] + 1
    return blocks


def estimate_block_size(ordered_values: ArrayLike) -> int:
    """The block size, in rows, at which adjacent blocks are nearly uncorrelated; 1 for i.i.d. rows.

    Sums of 1, 2, 4, ... consecutive rows are tested for lag-1 autocorrelation, which also detects
    a weak correlation that extends over many rows. A trend gives a size near the row count.
    """
    sums = _center_columns(np.asarray(ordered_values, dtype=np.float64))
    norms = np.linalg.norm(sums, axis=0)
    sums = sums[:, norms > 1e-9] / norms[norms > 1e-9]
    scores = []
    while len(sums) >= _MIN_TESTED_SUM_COUNT and sums.size:
        scores.append(_score_autocorrelation(sums))
        sums = sums[:-1:2] + sums[1::2]
    significant = np.flatnonzero(np.array(scores) > -ndtri(_SCALE_SIGNIFICANCE))
    if not len(significant):
        return 1
    scale = significant[-1]
    # Coarser scales have fewer sums, so the test loses power before the correlation ends.
    while scale + 1 < len(scores) and scores[scale + 1] > 1:
        scale += 1
    return _CORRELATION_LENGTHS_PER_BLOCK * 2 ** int(scale)


def cut_blocks(sorted_times: NDArray[np.number], block_size: int) -> NDArray[np.int64]:
    """The block index of each of `sorted_times`, for blocks of about `block_size` cases.

    Each boundary moves to the longest nearby gap in time, so that batches stay whole.
    """
    case_count = len(sorted_times)
    if block_size <= 1:
        return np.arange(case_count)
    block_count = max(case_count // block_size, 1)
    radius = (block_size - 1) // 2
    offsets = np.arange(-radius, radius + 1)
    # Among equal gaps, argmax then selects the smallest offset.
    offsets = offsets[np.argsort(np.abs(offsets), kind="stable")]
    candidates = (np.arange(1, block_count) * case_count // block_count)[:, None] + offsets
    gaps = sorted_times[candidates] - sorted_times[candidates - 1]
    # The taper keeps block sizes similar where no gap stands out.
    selected = (gaps * (1 - np.abs(offsets) / (radius + 1))).argmax(axis=1)
    boundaries = candidates[np.arange(len(candidates)), selected]
    return np.cumsum(np.bincount(boundaries, minlength=case_count))


def assign_folds(
    blocks: NDArray[np.integer], fold_count: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    """A random fold index for each case, equal within a block.

    Each run of `fold_count` consecutive blocks has one block in every fold, so all folds cover the
    whole period. `assign_folds(blocks, 4, rng) == 0` holds out a quarter.
    """
    run_count = int(blocks.max(initial=0)) // fold_count + 1
    return rng.permuted(np.tile(np.arange(fold_count), (run_count, 1)), axis=1).ravel()[blocks]


def _center_columns(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Subtract the column means, replace NaN by 0, and return two dimensions."""
    columns = values[:, None] if values.ndim == 1 else values
    is_known = np.isfinite(columns)
    columns = np.where(is_known, columns, 0.0)
    return (columns - columns.sum(axis=0) / np.maximum(is_known.sum(axis=0), 1)) * is_known


def _score_autocorrelation(sums: NDArray[np.float64]) -> float:
    """The z-score of lag-1 autocorrelation, in all columns together or in the strongest one."""
    # Centering biases each product by minus the variance of the mean.
    products = sums[1:] * sums[:-1] + np.einsum("ij,ij->j", sums, sums) / len(sums) ** 2
    products = np.column_stack([products.sum(axis=1), products])
    # Self-normalization keeps the score valid for rare indicators and heavy tails.
    scores = products.sum(axis=0) / np.maximum(np.linalg.norm(products, axis=0), 1e-300)
    bonferroni_p_value = min(ndtr(-scores[1:].max()) * sums.shape[1], 0.5)
    return float(max(scores[0], -ndtri(bonferroni_p_value)))
