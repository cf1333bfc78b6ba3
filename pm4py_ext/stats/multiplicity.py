"""P-values adjusted for multiple testing, which control the family-wise error rate."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

SIGNIFICANCE_LEVEL = 0.05
#: Test statistics that differ by less than this are tied.
TIE_TOLERANCE = 1e-9


def adjust_holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Holm's step-down adjustment, in the shape of `p_values`. NaN is no test, and stays NaN."""
    adjusted = np.array(p_values, dtype=np.float64, order="C")
    flat = adjusted.reshape(-1)
    order = np.argsort(flat)[: np.count_nonzero(~np.isnan(flat))]
    flat[order] = np.minimum(np.maximum.accumulate(flat[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


def adjust_max_statistic(
    scores: NDArray[np.float64], maxima: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Westfall and Young's single-step p-values: the share of `maxima` that reach each score.

    `maxima` holds the largest score over all tests in each permutation, the identity included.
    """
    return (len(maxima) - np.searchsorted(np.sort(maxima), scores - TIE_TOLERANCE)) / len(maxima)
