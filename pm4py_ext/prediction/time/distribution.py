"""Distributions of the remaining time, as life tables and survival curves on a fixed grid.

Bin `k` holds the times in `(edges[k - 1], edges[k]]`, and bin 0 those equal to 0.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pm4py_ext.prediction.time.samples import Indices, Samples
from pm4py_ext.stats.survival import Floats

_QUANTILE_COUNT, _GEOMETRIC_COUNT = 72, 24
# The width of a bin that holds a point mass, such as a fixed term of 60 days, relative to it.
_POINT_WIDTH = 1e-9


@dataclass(frozen=True, eq=False)
class Distributions:
    """A row for each prefix: the probability of exceeding each of `edges`, linear in between."""

    edges: Floats
    survival: NDArray[np.floating]

    def scale_log_odds(self, sharpness: float) -> "Distributions":
        """Narrower distributions for a `sharpness` above 1, with the same medians."""
        above, below = self.survival**sharpness, (1 - self.survival) ** sharpness
        return Distributions(self.edges, above / (above + below))

    def limit_tail(self, max_probability: float) -> "Distributions":
        """Rescale the rows whose last bin has more than `max_probability`, to exactly that."""
        tails = self.survival[:, -2:-1]
        scales = (1 - max_probability) / np.maximum(1 - tails, 1e-30)
        is_rescaled = (tails > max_probability) & (self.edges < self.edges[-1])
        rescaled = 1 - (1 - self.survival) * scales
        return Distributions(self.edges, np.where(is_rescaled, rescaled, self.survival))

    def find_quantiles(self, level: float) -> Floats:
        bins = np.count_nonzero(self.survival > 1 - level, axis=1)
        previous, rows = np.maximum(bins - 1, 0), np.arange(len(bins))
        high, low = self.survival[rows, previous], self.survival[rows, bins]
        fractions = (high - (1 - level)) / np.maximum(high - low, 1e-30) * (bins > 0)
        return self.edges[previous] + fractions * (self.edges[bins] - self.edges[previous])

    def evaluate_survival(self, seconds: Floats) -> Floats:
        """For each row, the probability of exceeding its value in `seconds`."""
        positions = np.interp(seconds, self.edges, np.arange(len(self.edges)))
        bins, rows = (
            np.minimum(positions.astype(np.intp), len(self.edges) - 2),
            np.arange(len(seconds)),
        )
        high, low = self.survival[rows, bins], self.survival[rows, bins + 1]
        return np.where(seconds < 0, 1.0, high + (positions - bins) * (low - high))


def choose_edges(samples: Samples) -> Floats:
    """Quantiles of the observed times, refined in the tail. The last bin is beyond all of them."""
    observed = samples.remaining_seconds[samples.event_weights > 0]
    quantiles = np.quantile(observed, np.linspace(0, 1, _QUANTILE_COUNT + 1), method="lower")
    follow_ups = samples.follow_up_seconds[samples.censored_weights > 0.5]
    longest = max(observed.max(), follow_ups.max(initial=0), 1e-3)
    tail = np.geomspace(max(np.median(observed), longest / 1000), longest, _GEOMETRIC_COUNT)
    values, counts = np.unique(observed, return_counts=True)
    points = values[counts > max(len(observed) / _QUANTILE_COUNT, 1)]
    parts = [quantiles, tail, points, points * (1 - _POINT_WIDTH), np.array([0, 1.5 * longest])]
    return np.unique(np.concatenate(parts))


def find_exit_bins(edges: Floats, samples: Samples) -> tuple[Indices, Indices]:
    """By sample: the bin of its remaining time, and the first bin not covered by its follow-up."""
    return (
        np.searchsorted(edges[:-1], samples.remaining_seconds),
        np.searchsorted(edges[:-1], samples.follow_up_seconds, side="right"),
    )


def count_exits(edges: Floats, samples: Samples) -> sparse.csr_array:
    """A row for each sample: its event weight by bin, and then its censored weight by bin.

    An event in a bin that the follow-up does not cover counts as censored. Otherwise the bin
    would hold the events of recent cases without their survivors.
    """
    event_bins, censored_bins = find_exit_bins(edges, samples)
    censored_columns = censored_bins + len(edges)
    event_columns = np.where(event_bins < censored_bins, event_bins, censored_columns)
    weights = np.concatenate([samples.event_weights, samples.censored_weights])
    cells = (
        np.tile(np.arange(len(event_bins)), 2),
        np.concatenate([event_columns, censored_columns]),
    )
    exits = sparse.csr_array((weights, cells), shape=(len(event_bins), 2 * len(edges)))
    exits.eliminate_zeros()
    return exits


def estimate_distributions(edges: Floats, tables: NDArray[np.floating]) -> Distributions:
    """Kaplan-Meier curves from sums of rows of `count_exits`."""
    events, censored = tables[:, : len(edges)], tables[:, len(edges) :]
    at_risk = np.cumsum((events + censored)[:, ::-1], axis=1)[:, ::-1] - censored
    survival = np.cumprod(1 - events / np.maximum(at_risk, np.maximum(events, 1e-30)), axis=1)
    survival[:, -1] = 0
    return Distributions(edges, survival)
