"""The log likelihood of a reference under the smoothed model, and how counts change it."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pm4py_ext.valuation.transitions import Floats, replace_entries


@dataclass(frozen=True, eq=False)
class Objective:
    """Equation 3.3, written as `sum(weights * log(smoothed))` over the counters."""

    #: The reference's mass on each cell, and minus its mass on each row.
    weights: Floats
    #: The archive's counters with their pseudo-counts.
    smoothed: Floats

    @property
    def loss(self) -> float:
        return float(-self.weights @ np.log(self.smoothed))

    @property
    def entropy(self) -> float:
        """The part of the loss that no data can remove."""
        weights = self.weights[self.weights != 0]
        return max(0.0, float(-weights @ np.log(np.abs(weights))))

    @property
    def ceiling(self) -> float:
        """The part that data could remove (corollary 4.2)."""
        return max(0.0, self.loss - self.entropy)

    def compute_efficiency(self, gain: float) -> float:
        return gain / self.ceiling if self.ceiling else math.nan

    def compute_log_ratios(self, counts: sparse.csr_array) -> sparse.csr_array:
        """For each row of counts, how far it raises the logarithm of each counter."""
        return replace_entries(counts, np.log1p(counts.data / self.smoothed[counts.indices]))

    def compute_increments(self, counts: sparse.csr_array) -> Floats:
        """The gain from adding each row of counts alone (equation 4.3)."""
        return self.compute_log_ratios(counts) @ self.weights

    def compute_gain(self, total: Floats) -> float:
        """The gain from adding these counters (equation 7.1)."""
        return float(np.log1p(total / self.smoothed) @ self.weights)

    def compute_sequential_increments(self, counts: sparse.csr_array) -> Floats:
        """The gain from adding each row of counts after all the rows above it."""
        columns = counts.tocsc()
        sizes = np.diff(columns.indptr)
        running = np.concatenate([[0], np.cumsum(columns.data)])
        earlier = running[:-1] - np.repeat(running[columns.indptr[:-1]], sizes)
        ratios = np.log1p(columns.data / (earlier + np.repeat(self.smoothed, sizes)))
        gains = ratios * np.repeat(self.weights, sizes)
        return np.bincount(columns.indices, gains, minlength=counts.shape[0]).astype(float)
