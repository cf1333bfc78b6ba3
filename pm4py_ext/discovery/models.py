"""A fitted decision model, as plain arrays that need neither CatBoost nor pickle to be used."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pm4py_ext._compiling import compile_kernel
from pm4py_ext.discovery.conditions import Terms, add_terms

#: Added to the count of every outcome.
SMOOTHING = 0.5


@dataclass(frozen=True, eq=False)
class Input:
    """A number that trees split on: a column or sum of the state, or a value for its category."""

    terms: Terms
    #: By category code, with the entry for a missing value last.
    table: NDArray[np.float32] | None = None
    #: For a number that is read as a category, the values that have a code, in order.
    levels: NDArray[np.float64] | None = None

    def read_values(self, states: NDArray[np.float64]) -> NDArray[np.floating]:
        values = add_terms(states, self.terms)
        if self.table is None:
            return values
        if self.levels is not None:
            values = find_levels(self.levels, values)
        return self.table[np.where(np.isnan(values), -1, values).astype(np.intp)]


def find_levels(levels: NDArray[np.float64], values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each value's index in `levels`, one past the last for any other, and NaN if missing."""
    indices = np.searchsorted(levels, values)
    codes = np.where(levels.take(indices, mode="clip") == values, indices, len(levels))
    return np.where(np.isnan(values), np.nan, codes)


def read_inputs(inputs: tuple[Input, ...], states: NDArray[np.float64]) -> NDArray[np.float32]:
    matrix = np.empty((len(inputs), len(states)), dtype=np.float32)
    for row, source in zip(matrix, inputs, strict=True):
        # CatBoost works in single precision, and cannot split on an infinite value.
        row[:] = np.clip(source.read_values(states), -1e38, 1e38)
    return matrix


@dataclass(frozen=True, eq=False)
class Trees:
    """CatBoost's symmetric trees: at each level, one input is compared with one border."""

    inputs: tuple[Input, ...]
    #: Trees by levels: indices into `inputs`.
    splits: NDArray[np.int64]
    borders: NDArray[np.float32]
    #: Trees by leaves by groups of outcomes.
    leaves: NDArray[np.float32]

    def compute_scores(self, states: NDArray[np.float64]) -> NDArray[np.float64]:
        return _sum_leaves(read_inputs(self.inputs, states), self.splits, self.borders, self.leaves)


@dataclass(frozen=True, eq=False)
class DecisionModel:
    """Training frequencies, shifted by boosted trees where those were found to help."""

    #: The weighted number of training decisions with each outcome.
    counts: NDArray[np.int64]
    trees: Trees | None = None
    #: Each outcome's column among the trees' scores. Rare outcomes share one.
    groups: NDArray[np.int64] | None = None
    #: The weight that the frequencies keep.
    blend: float = 1.0
    #: The share of the frequencies' log loss that the trees removed on held-out cases.
    improvement: float = 0.0

    @property
    def frequencies(self) -> NDArray[np.float64]:
        return (self.counts + SMOOTHING) / (self.counts + SMOOTHING).sum()

    def predict_probabilities(self, states: NDArray[np.float64]) -> NDArray[np.float64]:
        """A row of probabilities for each state."""
        if self.trees is None:
            return np.tile(self.frequencies, (len(states), 1))
        scores = self.trees.compute_scores(states)[:, self.groups]
        return shift_frequencies(self.frequencies, scores, self.blend)


def shift_frequencies(
    frequencies: NDArray[np.float64], scores: NDArray[np.float64], blend: float
) -> NDArray[np.float64]:
    shifted = frequencies * np.exp(scores - scores.max(axis=1, keepdims=True))
    return (1 - blend) * shifted / shifted.sum(axis=1, keepdims=True) + blend * frequencies


@compile_kernel(nogil=True)
def _sum_leaves(
    inputs: NDArray[np.float32],
    splits: NDArray[np.int64],
    borders: NDArray[np.float32],
    leaves: NDArray[np.float32],
) -> NDArray[np.float64]:
    row_count = inputs.shape[1]
    scores = np.zeros((row_count, leaves.shape[2]))
    leaf_indices = np.zeros(row_count, dtype=np.int32)
    for tree in range(len(splits)):
        for level in range(splits.shape[1]):
            # A missing value is above no border, as in CatBoost.
            values, border, bit = inputs[splits[tree, level]], borders[tree, level], 1 << level
            for row in range(row_count):
                leaf_indices[row] += bit * (values[row] > border)
        for row in range(row_count):
            for group in range(leaves.shape[2]):
                scores[row, group] += leaves[tree, leaf_indices[row], group]
            leaf_indices[row] = 0
    return scores
