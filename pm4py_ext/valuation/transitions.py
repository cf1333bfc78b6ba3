"""From variants to the sparse counts that a smoothed Markov model is made of.

The model's prediction is a ratio of two *counters*: how often a transition (a cell) was seen, over
how often its context (a row) was. Both kinds are columns of one matrix, cells first, and only
those that occur get a column.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from pm4py_ext.logs.keys import END, START, Label
from pm4py_ext.logs.sequences import Variants, compute_starts
from pm4py_ext.valuation.options import ValuationOptions

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class CountedTraces:
    """The transition counts of a log."""

    #: A row for each variant and a column for each counter (equation 3.1).
    counts: sparse.csr_array
    #: For each variant, its number of transitions and its number of cases.
    transitions: Integers
    frequencies: Integers
    variant_of_case: Integers

    @property
    def transition_count(self) -> int:
        return int(self.frequencies @ self.transitions)

    @property
    def informative_frequencies(self) -> Integers:
        """`frequencies` without the cases that have no transition, which a reference ignores."""
        return self.frequencies * (self.transitions > 0)

    def get_case_counts(self, cases: Integers) -> sparse.csr_array:
        """A row for each of these cases."""
        return self.counts[self.variant_of_case[cases]]

    def sum_counts(self, cases: Integers | None = None) -> Floats:
        """The counters of these cases together; by default, of all."""
        if cases is None:
            return self.frequencies @ self.counts
        chosen = np.bincount(self.variant_of_case[cases], minlength=len(self.frequencies))
        return chosen @ self.counts

    def compute_transition_weights(self, weighting: str) -> Floats:
        """What one transition of each variant weighs in a reference (equations 3.4 and 3.5)."""
        divisor = np.maximum(self.transitions, 1) if weighting == "case" else 1
        return (self.transitions > 0) / divisor


@dataclass(frozen=True, eq=False)
class Counters:
    """What the columns of the counts stand for."""

    #: The label of each symbol: the vocabulary, None for any other activity, END and START.
    labels: tuple[Label, ...]
    #: The number of possible next symbols, the paper's K.
    outcomes: int
    #: Level by level, from the nearest event of a context back to its farthest and then to the
    #: next activity: `number at the level before * len(labels) + symbol`.
    levels: list[Integers]

    @property
    def cell_count(self) -> int:
        return len(self.levels[-1])

    @property
    def row_of_cell(self) -> Integers:
        """For each cell, the column of its row."""
        return self.cell_count + self.levels[-1] // len(self.labels)

    @property
    def signs(self) -> Floats:
        """1 for cells and -1 for rows, which is how their logarithms enter a prediction's."""
        return np.repeat([1.0, -1.0], [self.cell_count, len(self.levels[-2])])

    def compute_prior(self, alpha: float) -> Floats:
        """The pseudo-counts of equation 3.2."""
        return np.where(self.signs > 0, 1.0, self.outcomes) * float(alpha)

    def decode_cell(self, cell: int) -> tuple[tuple[Label, ...], Label]:
        """A cell's context, oldest activity first, and its next activity."""
        labels = []
        for level in reversed(self.levels):
            cell, symbol = divmod(int(level[cell]), len(self.labels))
            labels.append(self.labels[symbol])
        following, *context = labels
        return tuple(label for label in context if label is not START) or (START,), following


def count_transitions(
    logs: Sequence[tuple[Sequence[Label], Variants]],
    vocabulary: Sequence[Label],
    options: ValuationOptions,
) -> tuple[Counters, list[CountedTraces]]:
    """Count several logs, each given as its activities and variants, into the same columns."""
    labels = (*vocabulary, None, END, START)
    symbols = np.concatenate([_encode_symbols(names, log.codes, vocabulary) for names, log in logs])
    lengths = np.concatenate([log.lengths for _, log in logs])
    if options.boundaries:
        symbols = np.insert(symbols, np.cumsum(lengths), len(labels) - 2)
        lengths = lengths + 1
    firsts = compute_starts(lengths)[:-1]
    predicted = np.ones(len(symbols), dtype=bool)
    predicted[firsts] = options.boundaries
    transitions = lengths if options.boundaries else lengths - 1

    levels = []
    numbers = np.zeros(transitions.sum(), dtype=np.int64)
    earlier = symbols
    for _ in range(min(options.order, lengths.max(initial=1))):
        earlier = np.roll(earlier, 1)
        earlier[firsts] = len(labels) - 1
        numbers, level = pd.factorize(numbers * len(labels) + earlier[predicted], sort=True)
        levels.append(level)
    cells, level = pd.factorize(numbers * len(labels) + symbols[predicted], sort=True)
    outcomes = len(vocabulary) + options.unknown_label + options.boundaries
    counters = Counters(labels, outcomes, [*levels, level])

    occurrences = sparse.csr_array(
        (np.ones(len(cells)), cells, compute_starts(transitions)),
        shape=(len(lengths), counters.cell_count),
    )
    counts = occurrences @ _build_counter_matrix(counters)
    edges = pairwise(np.cumsum([0, *(len(log) for _, log in logs)]))
    return counters, [
        CountedTraces(counts[first:last], transitions[first:last], log.counts, log.of_case)
        for (first, last), (_, log) in zip(edges, logs, strict=True)
    ]


def _encode_symbols(
    activities: Sequence[Label], codes: NDArray[np.int32], vocabulary: Sequence[Label]
) -> NDArray[np.int32]:
    known = {label: symbol for symbol, label in enumerate(vocabulary)}
    return np.array([known.get(label, len(known)) for label in activities], dtype=np.int32)[codes]


def _build_counter_matrix(counters: Counters) -> sparse.csr_array:
    """The matrix that credits a transition to its cell and to its row."""
    cells = np.arange(counters.cell_count)
    columns = np.column_stack([cells, counters.row_of_cell]).ravel()
    return sparse.csr_array(
        (np.ones(len(columns)), columns, 2 * np.arange(len(cells) + 1)),
        shape=(len(cells), len(counters.signs)),
    )


def replace_entries(matrix: sparse.csr_array, entries: NDArray[np.number]) -> sparse.csr_array:
    """A matrix with the same pattern and other numbers."""
    return sparse.csr_array((entries, matrix.indices.copy(), matrix.indptr), shape=matrix.shape)


@dataclass(frozen=True, eq=False)
class Terms:
    """The distinct pairs of a counter and a count, in order of counter.

    Thousands of variants share a few hundred of them, so each logarithm is taken only once.
    """

    counter: Integers
    count: Floats
    #: A row for each variant, with a 1 for each of its terms.
    of_variant: sparse.csr_array


def find_terms(counts: sparse.csr_array) -> Terms:
    """The terms that occur in these counts."""
    base = int(counts.data.max(initial=0)) + 1
    keys = counts.indices.astype(np.int64) * base + counts.data.astype(np.int64)
    numbers, distinct = pd.factorize(keys, sort=True)
    of_variant = sparse.csr_array(
        (np.ones(len(numbers)), numbers, counts.indptr), shape=(counts.shape[0], len(distinct))
    )
    return Terms(distinct // base, (distinct % base).astype(float), of_variant)
