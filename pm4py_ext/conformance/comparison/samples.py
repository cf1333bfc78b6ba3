"""Weighted samples of block words: as observed, in random halves, and permuted between sites."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext.conformance.comparison.block_permutation import (
    CaseSequence,
    build_block_design,
    limit_block_size,
)
from pm4py_ext.logs.encoding import NO_TIME
from pm4py_ext.logs.sequences import compute_starts
from pm4py_ext.stats.blocks import assign_folds, cut_blocks

#: Each site is split at random this often, which gives twice as many halves.
SPLIT_COUNT = 20
_MAX_BATCH_WEIGHT_COUNT = 2_000_000


@dataclass(frozen=True, eq=False)
class Sample:
    """Words with their numbers of cases, or with their probabilities for a model."""

    words: NDArray[np.int64]
    weights: NDArray[np.float64]
    strata: NDArray[np.int64] | None
    is_log: bool
    #: Weights of random halves, one to a row. No rows until `draw_halves`.
    halves: NDArray[np.floating]
    #: None if the cases are resampled one by one.
    sequence: CaseSequence | None

    @cached_property
    def size(self) -> int:
        return round(self.weights.sum())

    def draw_halves(self, rng: np.random.Generator) -> "Sample":
        if not self.is_log or not self.size:
            return replace(self, halves=np.tile(self.weights, (2 * SPLIT_COUNT, 1)))
        if self.sequence is None:
            drawn = _draw_cases(self.weights, self.size // 2, SPLIT_COUNT, rng)
        else:
            blocks = cut_blocks(self.sequence.start_times, self.sequence.block_size)
            count = partial(np.bincount, self.sequence.word_indices)
            drawn = np.array([count(assign_folds(blocks, 2, rng)) for _ in range(SPLIT_COUNT)])
        return replace(self, halves=np.vstack([drawn, self.weights - drawn], dtype=np.float32))


def build_samples(
    cells: pd.DataFrame, is_log: NDArray[np.bool_], block_size: int, stratum_key: str | None = None
) -> list[Sample]:
    """One sample for each site, stratified by the column `stratum_key` if one is named."""
    grouped = cells.groupby(
        ["site", "word"] if stratum_key is None else ["site", stratum_key, "word"]
    )
    counted = grouped["weight"].sum().reset_index()
    sites = np.arange(len(is_log) + 1)
    bounds, case_bounds = (np.searchsorted(x["site"], sites) for x in (counted, cells))
    words, weights = counted["word"].to_numpy(), counted["weight"].to_numpy()
    rows = grouped.ngroup().to_numpy()
    samples = []
    for site, (start, stop) in enumerate(pairwise(bounds)):
        sequence = None
        if block_size > 1 and is_log[site] and stop > start:
            cases = slice(*case_bounds[site : site + 2])
            times = cells["start"].to_numpy()[cases]
            if times[0] != NO_TIME and (size := limit_block_size(block_size, times)) > 1:
                sequence = CaseSequence(rows[cases] - start, times, size)
        strata = None if stratum_key is None else counted[stratum_key].to_numpy()[start:stop]
        halves = np.empty((0, stop - start))
        samples.append(
            Sample(words[start:stop], weights[start:stop], strata, is_log[site], halves, sequence)
        )
    return samples


class SamplePair:
    """Two samples over their concatenated words. Weights have the axes side, replicate and word.

    Stratified samples keep only the strata that both have, in order of stratum.
    """

    def __init__(self, first: Sample, second: Sample) -> None:
        self.first, self.second = first, second
        self._kept: NDArray[np.intp] | slice = slice(None)
        self._strata_starts = np.array([0, len(first.words) + len(second.words)])
        if first.strata is not None and second.strata is not None:
            strata = np.concatenate([first.strata, second.strata])
            shared = np.flatnonzero(np.isin(strata, np.intersect1d(first.strata, second.strata)))
            self._kept = shared[np.argsort(strata[shared], kind="stable")]
            sizes = np.unique(strata[shared], return_counts=True)[1]
            self._strata_starts = compute_starts(sizes)
        self.words = np.concatenate([first.words, second.words])[self._kept]

    @property
    def is_testable(self) -> bool:
        """Whether both sides have cases to permute."""
        samples = self.first, self.second
        return len(self.words) > 0 and all(x.is_log and x.size for x in samples)

    def compute_effective_size(self) -> float:
        """mn / (m + n) for m and n cases, summed over strata. Sampling variance is its inverse."""
        if self.first.strata is not None:
            return float(self.get_observed_weights()[0, 0].sum())
        return self.first.size * self.second.size / max(self.first.size + self.second.size, 1)

    def get_observed_weights(self) -> NDArray[np.float64]:
        """The observed weights, followed by those of the halves."""
        split = len(self.first.words)
        weights = np.zeros((2, 1 + len(self.first.halves), split + len(self.second.words)))
        weights[0, 0, :split], weights[1, 0, split:] = self.first.weights, self.second.weights
        weights[0, 1:, :split], weights[1, 1:, split:] = self.first.halves, self.second.halves
        return self._standardize_strata(np.ascontiguousarray(weights[:, :, self._kept]))

    def permute_weights(
        self, count: int, rng: np.random.Generator
    ) -> Iterator[NDArray[np.float64]]:
        """Batches of weights, with cases or blocks permuted between the sides within strata."""
        pooled = np.concatenate([self.first.weights, self.second.weights])[self._kept]
        draw: Callable[..., NDArray[np.number]] = partial(self._permute_cases, pooled)
        unit_count = len(pooled)
        if self.first.sequence is not None and self.second.sequence is not None:
            strata = np.full(len(self.first.words) + len(self.second.words), -1)
            sizes = np.diff(self._strata_starts)
            strata[self._kept] = np.repeat(np.arange(len(sizes)), sizes)
            sequences = self.first.sequence, self.second.sequence
            design = build_block_design(*sequences, len(self.first.words), strata)
            draw = replace(design, counts=design.counts[self._kept]).draw_first_weights
            unit_count += len(design.groups)
        batch_size = max(_MAX_BATCH_WEIGHT_COUNT // unit_count, 16)
        for start in range(0, count, batch_size):
            weights = np.empty((2, min(batch_size, count - start), len(pooled)))
            weights[0] = draw(weights.shape[1], rng)
            np.subtract(pooled, weights[0], out=weights[1])
            yield self._standardize_strata(weights)

    def _permute_cases(
        self, pooled: NDArray[np.float64], count: int, rng: np.random.Generator
    ) -> NDArray[np.int64]:
        own = np.concatenate([self.first.weights, 0 * self.second.weights])[self._kept]
        return np.hstack(
            [
                _draw_cases(pooled[start:stop], int(own[start:stop].sum()), count, rng)
                for start, stop in pairwise(self._strata_starts.tolist())
            ]
        )

    def _standardize_strata(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        """Give both sides one mix of strata, by Mantel and Haenszel's weights mn / (m + n)."""
        if self.first.strata is not None:
            sizes = np.add.reduceat(weights, self._strata_starts[:-1], axis=2)
            scales = sizes[::-1] / np.maximum(sizes.sum(axis=0), 1)
            weights *= np.repeat(scales, np.diff(self._strata_starts), axis=2)
        return weights


def _draw_cases(
    weights: NDArray[np.float64], size: int, draw_count: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    """The count of each word among `size` cases drawn without replacement."""
    counts = weights.astype(np.int64)
    total = int(counts.sum())
    # Drawing case by case is faster, unless there are many cases per word.
    by_case = min(size, total - size) + total // draw_count < 8 * len(counts)
    return rng.multivariate_hypergeometric(
        counts, size, draw_count, method="count" if by_case else "marginals"
    )
