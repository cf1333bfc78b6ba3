"""For each of several prefixes, a probability distribution over suffixes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy.sparse import csr_array

from pm4py_ext._compiling import compile_kernel
from pm4py_ext.prediction.consensus import MAX_EDIT_COUNT, find_consensus
from pm4py_ext.prediction.suffixes import (
    Flags,
    Floats,
    Indices,
    Suffixes,
    compute_paired_dls,
    find_distinct_rows,
)

# Minimum-risk decoding returns the empty suffix only from this end probability.
_MIN_END_PROBABILITY = 0.9
_MAX_COMPARED_SUFFIXES = 64
_PREFIXES_PER_TASK = 128


@dataclass(frozen=True, eq=False)
class SuffixDistribution:
    """Entry `i` gives prefix `rows[i]` the suffix `indices[i]` with `probabilities[i]`.

    Entries are sorted by prefix and then by suffix, and every prefix has at least one.
    """

    suffixes: Suffixes
    rows: Indices
    indices: Indices
    probabilities: Floats
    #: For each prefix, the effective number of training events behind its probabilities.
    sample_sizes: Floats | float = np.inf

    @classmethod
    def from_weights(
        cls, suffixes: Suffixes, rows: Indices, indices: Indices, weights: Floats
    ) -> "SuffixDistribution":
        """Sum the weights of equal suffixes, and normalize each prefix's."""
        table = csr_array((weights, (rows, indices))).tocoo()
        return cls(suffixes, table.row, table.col, table.data).reweight_entries(1.0)

    @classmethod
    def from_samples(
        cls, padded: Indices, end_code: int, sample_count: int = 1
    ) -> "SuffixDistribution":
        """From `sample_count` consecutive rows of `padded` for each prefix."""
        suffixes, indices = find_distinct_rows(padded, end_code)
        rows = np.arange(len(indices)) // sample_count
        return cls.from_weights(suffixes, rows, indices, np.ones(len(indices)))

    def __len__(self) -> int:
        return int(self.rows[-1]) + 1

    @cached_property
    def _row_starts(self) -> NDArray[np.int64]:
        return np.searchsorted(self.rows, np.arange(len(self) + 1))

    @property
    def end_probabilities(self) -> Floats:
        return self.compute_expectation(self.suffixes.lengths[self.indices] == 0)

    def compute_expectation(self, values: Floats | Flags) -> Floats:
        """Each prefix's expectation of `values`, which has an item for each entry."""
        return np.bincount(self.rows, self.probabilities * values).astype(np.float64, copy=False)

    def predict_occurrence(self, codes: list[int]) -> Floats:
        """Each prefix's probability that its suffix contains any of `codes`."""
        return self.compute_expectation(self.suffixes.match_activities(codes)[self.indices])

    def reweight_entries(self, factors: Floats | Flags | float) -> "SuffixDistribution":
        weights = self.probabilities * factors
        weights /= np.bincount(self.rows, weights)[self.rows]
        kept = weights > 0
        return SuffixDistribution(self.suffixes, self.rows[kept], self.indices[kept], weights[kept])

    def exclude_empty_suffix(self, is_running: Flags) -> "SuffixDistribution":
        """Condition the prefixes in `is_running` on a further event, where one is possible."""
        is_empty = self.suffixes.lengths[self.indices] == 0
        is_running = is_running & (self.compute_expectation(~is_empty) > 0)
        return self.reweight_entries(~(is_empty & is_running[self.rows]))

    def rank_entries(self) -> NDArray[np.int64]:
        """The order of the entries by prefix, and then by descending probability."""
        return np.lexsort((-self.probabilities.round(12), self.rows))

    def find_modes(self) -> Indices:
        """The index of each prefix's most probable suffix."""
        return self.indices[self.rank_entries()[self._row_starts[:-1]]]

    def compute_dls(self, texts: list[str]) -> Floats:
        """For each entry, the DLS of its suffix with its prefix's item of `texts`."""
        repeated = list(map(texts.__getitem__, self.rows.tolist()))
        return compute_paired_dls(self.suffixes.to_texts(self.indices), repeated)

    def minimize_risk(self, end_code: int, n_jobs: int) -> "SuffixDistribution":
        """For each prefix, the one suffix with the highest expected DLS."""
        running = self.exclude_empty_suffix(self.end_probabilities < _MIN_END_PROBABILITY)
        thinned = running.probabilities.copy()
        _thin_weights(running._row_starts, thinned)
        running = replace(running, probabilities=thinned).reweight_entries(1.0)
        order = np.lexsort((self.suffixes.lengths[running.indices], running.rows))
        compared = self.suffixes.select_suffixes(running.indices[order])
        weights = running.probabilities[order]
        padded = np.empty((len(self), compared.lengths.max() + MAX_EDIT_COUNT), dtype=np.int32)

        def solve_task(first_row: int) -> None:
            scratch = np.empty(end_code)
            bounds = running._row_starts[first_row : first_row + _PREFIXES_PER_TASK + 1].tolist()
            for row, start, stop in zip(padded[first_row:], bounds, bounds[1:], strict=False):
                own = compared.starts[start:stop], compared.lengths[start:stop], weights[start:stop]
                row[find_consensus(compared.codes, *own, scratch, row) :] = end_code

        tasks = range(0, len(self), _PREFIXES_PER_TASK)
        parallel = Parallel(n_jobs if len(tasks) > 1 else 1, require="sharedmem")
        parallel(map(delayed(solve_task), tasks))
        return SuffixDistribution.from_samples(padded, end_code)


@compile_kernel()
def _thin_weights(row_starts: NDArray[np.int64], weights: Floats) -> None:
    """Keep each prefix's large weights and a systematic sample of the small ones, in place.

    Keeping only the largest would favor short suffixes, whose weight is spread over fewer entries.
    """
    for row in range(len(row_starts) - 1):
        own = weights[row_starts[row] : row_starts[row + 1]]
        if len(own) <= _MAX_COMPARED_SUFFIXES:
            continue
        step = 1.0
        for _ in range(_MAX_COMPARED_SUFFIXES):
            small_total, free_count = 0.0, _MAX_COMPARED_SUFFIXES
            for weight in own:
                small_total += weight if weight < step else 0.0
                free_count -= weight >= step
            if free_count <= 0 or small_total / free_count >= step:
                break
            step = small_total / free_count
        remainder = step / 2
        for entry, weight in enumerate(own):
            if weight < step:
                remainder += weight
                # The small term preserves the order of the sampled entries.
                own[entry] = step + weight * 1e-6 if remainder >= step else 0.0
                remainder %= step
