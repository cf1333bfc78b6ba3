"""Discrete hazards on a logarithmic time grid, smoothed where few items are at risk."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

BINS_PER_OCTAVE = 8
#: Bin 0 holds waits under a second, and the last bin those of over a century.
BIN_COUNT = 32 * BINS_PER_OCTAVE
# The weight of the smoothed hazard, and of the prior within it, in items at risk.
_SMOOTHED_WEIGHT, _PRIOR_WEIGHT = 5.0, 1.0
_MAX_BIN_WEIGHT, _MAX_HAZARD = 100.0, 1 - 1e-9
# The kernel's scale, as a share of the standard deviation of the waits' bins, and its limit.
_BANDWIDTH_SHARE, _MAX_BANDWIDTH = 0.5, 0.5 * BINS_PER_OCTAVE
# Items added to those at risk, for each censored item that would still be waiting.
_EXTRAPOLATION_PENALTY, _SHRINKAGE_SHARE, _MAX_SHRINKAGE = 0.3, 0.02, 30.0


def find_bins(seconds: Floats) -> NDArray[np.int64]:
    """The bin of each non-negative duration, which may be infinite."""
    positions = np.log2(np.maximum(seconds, 0.5)) * BINS_PER_OCTAVE + 1
    return np.clip(positions, 0, BIN_COUNT - 1).astype(np.int64)


def count_at_risk(
    event_counts: Floats, censored_counts: Floats, tied_share: Floats | float
) -> Floats:
    """Items at risk by bin (the last axis), with `tied_share` of those censored in the bin."""
    exits = event_counts + censored_counts
    return np.cumsum(exits[..., ::-1], axis=-1)[..., ::-1] - (1 - tied_share) * censored_counts


def estimate_hazards(event_counts: Floats, at_risk: Floats, prior_hazards: Floats) -> Floats:
    """For each row and bin, the probability of the event given that it has not come earlier.

    Where many items are at risk this is the Kaplan-Meier hazard. In the tail it follows the
    adjacent bins and then `prior_hazards`, scaled to the row's own events. It also shrinks to zero
    where a few items at risk would decide the fate of many censored ones.
    """
    timed_counts = event_counts.copy()
    timed_counts[:, 0] = 0
    observed_totals = timed_counts.sum(axis=1, keepdims=True)
    expected_totals = (prior_hazards * at_risk)[:, 1:].sum(axis=1, keepdims=True)
    prior_hazards = prior_hazards * np.minimum((observed_totals + 1) / (expected_totals + 1), 1)

    survival = np.ones_like(at_risk)
    np.cumprod(1 - event_counts[:, :-1] / np.maximum(at_risk[:, :-1], 1), 1, out=survival[:, 1:])
    censored_survivors = np.maximum(at_risk[:, :1] * survival - at_risk, 0)

    decays = _choose_decays(timed_counts / np.maximum(observed_totals, 1))
    # Otherwise the crowded early bins would outweigh a long plateau.
    scales = _MAX_BIN_WEIGHT / np.maximum(at_risk, _MAX_BIN_WEIGHT)
    support = _smooth_rows(at_risk * scales, decays) + _PRIOR_WEIGHT
    smoothed = _PRIOR_WEIGHT * prior_hazards / support + _smooth_rows(
        timed_counts * scales, decays
    ) / (support + _EXTRAPOLATION_PENALTY * np.minimum(censored_survivors, _MAX_BIN_WEIGHT))
    shrinkage = np.minimum(_SHRINKAGE_SHARE * censored_survivors, _MAX_SHRINKAGE)
    hazards = (event_counts + _SMOOTHED_WEIGHT * smoothed) / (
        at_risk + _SMOOTHED_WEIGHT + shrinkage
    )
    hazards[:, 0] = event_counts[:, 0] / (at_risk[:, 0] + _PRIOR_WEIGHT / _SMOOTHED_WEIGHT)
    hazards[:, -1] = 0
    # Later estimates are conditional on survival, so it must not round to zero.
    return np.minimum(hazards, _MAX_HAZARD)


def _choose_decays(shares: Floats) -> Floats:
    """The kernel's decay per bin. Waits that never vary get no smoothing."""
    bins = np.arange(BIN_COUNT)
    deviations = np.sqrt(np.maximum(shares @ bins**2 - (shares @ bins) ** 2, 1e-6))
    return np.exp(-1 / np.minimum(_BANDWIDTH_SHARE * deviations, _MAX_BANDWIDTH))


def _smooth_rows(counts: Floats, decays: Floats) -> Floats:
    """Convolve each row with the kernel `decay ** |distance|`."""
    forward, backward = counts.T.copy(), counts.T.copy()
    for index in range(1, BIN_COUNT):
        forward[index] += decays * forward[index - 1]
        backward[-1 - index] += decays * backward[-index]
    return (forward + backward).T - counts
