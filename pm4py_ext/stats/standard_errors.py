"""Standard errors that allow for correlated observations."""

import numpy as np
from numpy.typing import NDArray


def compute_clustered_error(
    values: NDArray[np.floating],
    clusters: NDArray[np.integer],
    weights: NDArray[np.floating] | None = None,
) -> float:
    """The cluster-robust standard error of the weighted mean of `values`.

    `clusters` holds a non-negative index for each value. Clusters are taken as independent.
    """
    weights = np.ones(len(values)) if weights is None else weights
    residuals = weights * (values - np.average(values, weights=weights))
    return float(np.linalg.norm(np.bincount(clusters, residuals)) / weights.sum())
