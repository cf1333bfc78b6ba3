"""The weights of variants that make a flat log likeliest."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pm4py_ext.conformance.languages.distances import (
    ROUNDING_TOLERANCE,
    compute_overlap,
    convert_overlap_to_angle,
)
from pm4py_ext.conformance.languages.extensions import LinearExtensions, Trace
from pm4py_ext.conformance.languages.shapes import group_by_shape
from pm4py_ext.conformance.posets.poset import Poset

_MAX_ITERATIONS = 2000
_LIKELIHOOD_ROUNDING = 1e-15
# EM only approaches 0, so a variant left with less than this many cases is given none.
_NEGLIGIBLE_CASES = 1e-3


class Likelihoods:
    """P(trace | variant) as a sparse matrix, with each row scaled so that it cannot underflow."""

    def __init__(self, scaled: sparse.csr_array, scales: NDArray[np.float64]) -> None:
        self.scaled = scaled
        self.scales = scales

    @classmethod
    def from_traces(
        cls, traces: Sequence[Trace], variants: Sequence[Poset], extensions: LinearExtensions
    ) -> "Likelihoods":
        row_of = {trace: row for row, trace in enumerate(traces)}
        column_of = {variant: column for column, variant in enumerate(variants)}
        families = group_by_shape(variants)
        found = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
        for shape, group in group_by_shape(traces).items():
            if family := families.get(shape):
                rows, columns, values = extensions.score_traces(family, group)
                all_rows = np.array([row_of[trace] for trace in group])
                all_columns = np.array([column_of[variant] for variant in family])
                found.append((all_rows[rows], all_columns[columns], values))
        rows, columns, values = map(np.concatenate, zip(*found, strict=True))
        largest = np.full(len(traces), -np.inf)
        np.maximum.at(largest, rows, values)
        entries = np.exp(values - largest[rows]), (rows, columns)
        return cls(sparse.csr_array(entries, (len(traces), len(variants))), np.exp(largest))

    @property
    def variant_counts(self) -> NDArray[np.integer]:
        """For each trace, the number of variants that generate it."""
        return np.diff(self.scaled.indptr)

    def select_traces(self, rows: NDArray[np.integer]) -> "Likelihoods":
        return Likelihoods(self.scaled[rows], self.scales[rows])

    def group_variants(
        self, counts: NDArray[np.int64], weights: NDArray[np.float64]
    ) -> list[tuple[NDArray[np.int64], int]]:
        """The variants with weight, grouped where they compete for a trace, with their cases."""
        kept = np.flatnonzero(weights)
        links = (self.scaled[:, kept] > 0).astype(float)
        graph = sparse.block_array([[None, links.T], [links, None]])
        _, family = connected_components(graph, directed=False)
        cases = np.bincount(family[len(kept) :], counts)
        order = np.argsort(family[: len(kept)], kind="stable")
        numbers, starts = np.unique(family[order], return_index=True)
        groups = np.split(kept[order], starts[1:])
        return [(group, int(cases[number])) for group, number in zip(groups, numbers, strict=True)]

    def compute_residual(self, counts: NDArray[np.int64], weights: NDArray[np.float64]) -> float:
        """The angle between the traces' frequencies and the language under these weights."""
        fitted = self.scaled @ weights * self.scales
        coefficient, squared_distance = compute_overlap(counts / counts.sum(), fitted)
        unseen = 1 - fitted.sum()
        return convert_overlap_to_angle(
            coefficient, squared_distance + unseen * (unseen > ROUNDING_TOLERANCE)
        )

    def fit_weights(self, counts: NDArray[np.int64], tolerance: float) -> NDArray[np.float64]:
        """The weights for the traces that some variant generates, of which there must be one."""
        shares = counts * (self.variant_counts > 0)
        shares = shares / shares.sum()
        if self.variant_counts.max() == 1:
            return self.scaled.T @ shares
        explained = np.flatnonzero(shares)
        weights = _maximise_likelihood(self.scaled[explained], shares[explained], tolerance)
        weights[weights * counts.sum() * self.variant_counts.max() < _NEGLIGIBLE_CASES] = 0
        return weights / weights.sum()


def _maximise_likelihood(
    matrix: sparse.csr_array, shares: NDArray[np.float64], tolerance: float
) -> NDArray[np.float64]:
    """EM from equal weights, with Varadhan and Roland's squared extrapolation."""
    transposed = matrix.T

    def update_weights(
        weights: NDArray[np.float64],
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """One step of EM, and the traces' scaled probabilities before it."""
        fitted = matrix @ weights
        return weights * (transposed @ (shares / fitted)), fitted

    weights, max_step_length = np.full(matrix.shape[1], 1 / matrix.shape[1]), 4.0
    for _ in range(_MAX_ITERATIONS):
        once, _ = update_weights(weights)
        # The likelihood is concave, so this bounds how far its mean logarithm is from the best.
        if (once <= weights * (1 + tolerance)).all():
            break
        twice, baseline = update_weights(once)
        step, curvature = once - weights, twice - 2 * once + weights
        step_length = min(
            max(math.sqrt(step @ step / (curvature @ curvature or 1)), 1), max_step_length
        )
        # A weight that is set to 0 could never recover.
        extrapolated, _ = update_weights(
            np.maximum(weights + 2 * step_length * step + step_length**2 * curvature, twice / 100)
        )
        extrapolated, fitted = update_weights(extrapolated)
        if shares @ np.log(fitted / baseline) >= -_LIKELIHOOD_ROUNDING:
            weights, max_step_length = extrapolated, max(max_step_length, 4 * step_length)
        else:
            weights, max_step_length = twice, max(step_length / 4, 2)
    return once
