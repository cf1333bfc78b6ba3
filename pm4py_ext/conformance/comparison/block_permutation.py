"""Permutations of whole blocks of consecutive cases, for sites whose cases are autocorrelated."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from pm4py_ext.conformance.charts.words import Words
from pm4py_ext.logs.encoding import SECOND
from pm4py_ext.stats.blocks import cut_blocks, estimate_block_size

_MAX_TESTED_STEP_COUNT, _MAX_TESTED_ROW_COUNT = 24, 50_000
_MIN_BLOCK_COUNT, _MAX_BLOCK_COUNT = 8, 256
# Correlation beyond this distance in start time, on either side, counts as drift and not as noise.
_MAX_CORRELATION_TIME = 14 * 86_400 * SECOND
_MIN_PERIOD_CASE_COUNT, _MAX_CHANGE_COUNT = 40, 3
_MIN_SHIFT_VARIANCE_SHARE = 0.15
# The share of a site's blocks that may lack a contemporary at the other site.
_MAX_IMBALANCE = 0.2


@dataclass(frozen=True, eq=False)
class CaseSequence:
    """A sample's cases in order of start time, each with its index among the sample's words."""

    word_indices: NDArray[np.int64]
    start_times: NDArray[np.int64]
    block_size: int


@dataclass(frozen=True, eq=False)
class BlockDesign:
    """The blocks of two samples, sorted by the group within which they are exchangeable."""

    #: The number of cases by word of both samples, and block.
    counts: csr_array
    is_first: NDArray[np.bool_]
    groups: NDArray[np.int64]

    def draw_first_weights(self, count: int, rng: np.random.Generator) -> NDArray[np.float64]:
        """The first sample's weights by permutation and word."""
        orders = np.argsort(self.groups + rng.random((count, len(self.groups))), axis=1)
        return (self.counts @ self.is_first[orders].T.astype(np.float64)).T


def estimate_site_block_size(words: Words, cases: pd.DataFrame) -> int:
    """`estimate_block_size` of the most variable steps, for cases sorted by `site` and time."""
    if cases.empty:
        return 1
    steps = pd.factorize(
        words.codes.astype(np.int64) * len(words.letters) + np.roll(words.codes, -1), sort=True
    )[0]
    has_step = csr_array((np.ones(len(steps)), steps, words.starts), copy=True)
    has_step.sum_duplicates()
    has_step.data[:] = 1
    rates = np.bincount(cases["word"], minlength=len(words.weights)) @ has_step / len(cases)
    tested = np.argsort(np.abs(rates - 0.5), kind="stable")[:_MAX_TESTED_STEP_COUNT]
    indicators = has_step[:, tested].toarray()
    # In a large log, runs of consecutive cases are summed first.
    run_length, rows = len(cases) // _MAX_TESTED_ROW_COUNT + 1, []
    for _, site_cases in cases.groupby("site"):
        values = _remove_drift(indicators[site_cases["word"]], site_cases["start"].to_numpy())
        rows.append(np.add.reduceat(values, np.arange(0, len(values), run_length)))
    size = estimate_block_size(np.concatenate(rows))
    return size * run_length if size > 1 else 1


def limit_block_size(block_size: int, start_times: NDArray[np.int64]) -> int:
    """The block size for one sample, whose `start_times` are sorted."""
    case_count = len(start_times)
    if case_count < 2 * _MIN_BLOCK_COUNT:
        return 1
    limit = _count_neighbors(start_times)
    size = max(min(block_size, limit), case_count // _MAX_BLOCK_COUNT)
    return min(size, case_count // _MIN_BLOCK_COUNT)


def build_block_design(
    first: CaseSequence, second: CaseSequence, first_word_count: int, strata: NDArray[np.int64]
) -> BlockDesign:
    """Cut both samples into blocks of one size. `strata` is by word, and -1 for an omitted one."""
    words = np.concatenate([first.word_indices, first_word_count + second.word_indices])
    times = np.concatenate([first.start_times, second.start_times])
    blocks = np.full(len(words), -1)
    is_first: list[bool] = []
    groups: list[int] = []
    for stratum, cases in pd.Series(words).groupby(strata[words]).indices.items():
        if stratum < 0:
            continue
        sides = np.split(cases, [np.searchsorted(cases, len(first.word_indices))])
        size = min(first.block_size, second.block_size, *map(len, sides))
        middles = []
        for side in sides:
            own = cut_blocks(times[side], size)
            blocks[side] = len(is_first) + own
            counts = np.bincount(own)
            middles.append(times[side[np.cumsum(counts) - (counts + 1) // 2]])
            is_first += [side is sides[0]] * len(counts)
        groups += (len(groups) + _assign_periods(*middles)).tolist()
    order, is_kept = np.argsort(groups, kind="stable"), blocks >= 0
    entries = np.ones(is_kept.sum()), (words[is_kept], np.argsort(order)[blocks[is_kept]])
    counts = csr_array(entries, shape=(len(strata), len(order)))
    return BlockDesign(counts, np.array(is_first)[order], np.array(groups)[order])


def _count_neighbors(start_times: NDArray[np.int64]) -> int:
    """The mean number of cases that start close enough to a case to be correlated with it."""
    stops, starts = (
        np.searchsorted(start_times, start_times + sign * _MAX_CORRELATION_TIME) for sign in (1, -1)
    )
    return int(np.mean(stops - starts))


def _remove_drift(
    indicators: NDArray[np.float64], start_times: NDArray[np.int64]
) -> NDArray[np.float64]:
    """Center a site's indicators in periods that are long compared with any correlation."""
    # An indicator that switches only a few times shows changes, and not recurring batches.
    is_recurring = np.count_nonzero(np.diff(indicators, axis=0), axis=0) > _MAX_CHANGE_COUNT
    period_size = max(3 * _count_neighbors(start_times), _MIN_PERIOD_CASE_COUNT)
    periods = [
        period
        for side in _split_at_shift(indicators)
        for period in np.array_split(side, max(len(side) // period_size, 1))
    ]
    return np.concatenate([values - values.mean(axis=0) for values in periods]) * is_recurring


def _split_at_shift(values: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    """The rows before and after the largest shift of the mean, if it dominates the variance."""
    centered, counts = values - values.mean(axis=0), np.arange(1, len(values))
    sums = np.cumsum(centered, axis=0)[:-1]
    explained = (sums**2).sum(axis=1) * len(values) / (counts * (len(values) - counts))
    if explained.max(initial=0) <= _MIN_SHIFT_VARIANCE_SHARE * (centered**2).sum():
        return [values]
    return np.split(values, [explained.argmax() + 1])


def _assign_periods(
    first_times: NDArray[np.int64], second_times: NDArray[np.int64]
) -> NDArray[np.int64]:
    """The period of each block: the finest division in which both sites cover the same times.

    Exchanging blocks only within a period keeps a drift that both sites share out of the noise.
    """
    sizes = np.array([len(first_times), len(second_times)])
    # Blocks with one start time are interleaved.
    positions = np.concatenate([np.linspace(0, 1, size) for size in sizes])
    ranks = np.argsort(np.lexsort((positions, np.concatenate([first_times, second_times]))))
    shares, period_count = np.repeat([1, -1] / sizes, sizes), int(sizes.min())
    # A few blocks allow too few permutations unless the periods are long.
    period_count = (
        period_count if period_count >= 2 * _MIN_BLOCK_COUNT else max(period_count // 4, 1)
    )
    while True:
        periods = ranks * period_count // len(ranks)
        if np.abs(np.bincount(periods, shares)).sum() / 2 <= _MAX_IMBALANCE:
            return periods
        period_count //= 2
