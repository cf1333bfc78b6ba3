"""Confidence intervals for proportions, of independent or clustered observations."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri, stdtrit

from pm4py_ext.stats.standard_errors import compute_clustered_error


def compute_wilson_interval(
    success_counts: ArrayLike, trial_counts: ArrayLike, confidence: float = 0.95
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The lower and upper Wilson score bounds. Counts may be fractional; 0 trials give (0, 1)."""
    successes = np.asarray(success_counts, dtype=np.float64)
    trials = np.asarray(trial_counts, dtype=np.float64)
    z = ndtri((1 + confidence) / 2)
    rates = successes / np.where(trials > 0, trials, 1)
    centers = successes + z**2 / 2
    margins = z * np.sqrt(successes * (1 - rates) + z**2 / 4)
    lower, upper = (centers - margins) / (trials + z**2), (centers + margins) / (trials + z**2)
    # Rounding must not move a bound past a rate of 0 or 1.
    return np.clip(lower, 0, rates), np.clip(upper, rates, 1)


def compute_clustered_wilson_interval(
    outcomes: NDArray[np.bool_], clusters: NDArray[np.integer], confidence: float = 0.95
) -> tuple[float, float]:
    """The Wilson interval of the mean of `outcomes` at their effective sample size.

    `clusters` holds a non-negative index for each outcome, such as `find_time_blocks` returns.
    With one outcome in each cluster this equals `compute_wilson_interval`.
    """
    sample_size = estimate_effective_size(outcomes, clusters, confidence)
    rate = outcomes.mean() if len(outcomes) else 0.0
    lower, upper = compute_wilson_interval(rate * sample_size, sample_size, confidence)
    return float(lower), float(upper)


def estimate_effective_size(
    values: NDArray[np.number | np.bool_], clusters: NDArray[np.integer], confidence: float = 0.95
) -> float:
    """The number of independent values whose mean is as precise as that of `values`.

    It is the count divided by the design effect, with Korn and Graubard's correction for few
    clusters at `confidence`. It lies between the number of clusters and the number of values.
    """
    cluster_count = int(np.count_nonzero(np.bincount(clusters)))
    values = values.astype(np.float64)
    # One cluster or constant values say nothing about the correlation, so assume the worst.
    if cluster_count in (1, len(values)) or not np.ptp(values):
        return float(cluster_count)
    variance = compute_clustered_error(values, clusters) ** 2 * cluster_count / (cluster_count - 1)
    level = (1 + confidence) / 2
    variance *= (stdtrit(cluster_count - 1, level) / ndtri(level)) ** 2
    return float(max(values.var() / max(variance, values.var() / len(values)), cluster_count))
