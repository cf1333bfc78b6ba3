"""Kaplan-Meier estimates and inverse-probability weights for right-censored durations."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

_NORMAL_QUANTILE = 1.959964
_TOLERANCE = 1e-9
# No observation stands for more than this many, or a few old items would decide an estimate.
_MAX_CENSORING_WEIGHT = 20.0


@dataclass(frozen=True, eq=False)
class SurvivalCurve:
    """A step function: `survival[i]` is the share of durations longer than `times[i]`."""

    times: Floats
    survival: Floats
    #: Greenwood's variance of the logarithm of `survival`.
    log_variances: Floats
    #: The longest duration, observed or censored. The curve says nothing beyond it.
    max_follow_up: float

    def evaluate(self, times: ArrayLike) -> Floats:
        return np.append(1.0, self.survival)[np.searchsorted(self.times, times, side="right")]

    def find_quantile(self, share: float) -> float:
        """The time by which `share` of the items have ended, or NaN if the curve stops short."""
        return _find_crossing(self.times, self.survival, 1 - share)

    def find_quantile_interval(
        self, share: float, design_effect: float = 1.0
    ) -> tuple[float, float]:
        """Brookmeyer and Crowley's 95% confidence interval. A bound that is not reached is NaN.

        `design_effect` multiplies the variance, for correlated items.
        """
        margins = _NORMAL_QUANTILE * self.survival * np.sqrt(design_effect * self.log_variances)
        return (
            _find_crossing(self.times, self.survival - margins, 1 - share),
            _find_crossing(self.times, self.survival + margins, 1 - share),
        )

    def compute_restricted_mean(self, horizon: float) -> float:
        """The mean of the durations, each capped at `horizon`."""
        edges = np.minimum(np.concatenate([[0.0], self.times, [horizon]]), horizon)
        return float(np.diff(edges) @ np.append(1.0, self.survival))


def estimate_kaplan_meier(
    durations: ArrayLike, event_weights: ArrayLike, weights: ArrayLike | None = None
) -> SurvivalCurve:
    """The survival curve. `event_weights` is 1 for an observed duration, 0 for a censored one."""
    times, indices = np.unique(np.asarray(durations, dtype=np.float64), return_inverse=True)
    item_weights = np.ones(len(indices)) if weights is None else np.asarray(weights, np.float64)
    event_counts = np.bincount(indices, item_weights * np.asarray(event_weights), len(times))
    at_risk = np.cumsum(np.bincount(indices, item_weights, len(times))[::-1])[::-1]
    has_event = event_counts > 0
    event_counts, at_risk = event_counts[has_event], at_risk[has_event]
    survivors = np.maximum(at_risk - event_counts, 0)
    return SurvivalCurve(
        times[has_event],
        np.cumprod(survivors / at_risk),
        np.cumsum(event_counts / (at_risk * np.where(survivors > 0, survivors, np.inf))),
        float(times.max(initial=0)),
    )


def compute_censoring_weights(waits: Floats, follow_ups: Floats) -> Floats:
    """For each observed wait, one over the share of `follow_ups` long enough to show it."""
    counts = len(follow_ups) - np.searchsorted(np.sort(follow_ups), waits)
    return np.minimum(len(follow_ups) / np.maximum(counts, 1), _MAX_CENSORING_WEIGHT)


def find_follow_up_horizon(follow_ups: Floats, waits: Floats, late_share: float = 0.005) -> float:
    """The time after which at most `late_share` of the items still get their outcome.

    An item's wait is NaN if no outcome was observed.
    """
    observed = np.sort(waits[~np.isnan(waits)])[::-1]
    late_counts = np.cumsum(compute_censoring_weights(observed, follow_ups))
    within = observed[late_counts > late_share * len(follow_ups)]
    return float(within[0]) if len(within) else 0.0


def _find_crossing(times: Floats, values: Floats, level: float) -> float:
    """The first time at which `values` reaches `level`; the middle of a step exactly at it."""
    reached, passed = values <= level + _TOLERANCE, values < level - _TOLERANCE
    if not reached.any():
        return np.nan
    first_time = times[reached.argmax()]
    return float((first_time + times[passed.argmax()]) / 2 if passed.any() else first_time)
