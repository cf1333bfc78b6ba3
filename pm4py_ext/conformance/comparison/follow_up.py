"""Equal follow-up: which cases, and how much of each, are compared under right-censoring.

Established sites are compared on whole, finished cases that are old enough for nearly any case to
have finished. A site with too few of those is compared on the first days of each case instead.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext._display import choose_time_unit
from pm4py_ext.stats.log_rank import CensoredDurations
from pm4py_ext.stats.survival import find_follow_up_horizon

_DAY_SECONDS = 86_400
# The share of cases that may still have an event after the horizon.
_LATE_SHARE = 0.02
# Smaller sites estimate that quantile too poorly to raise it for all.
_MIN_QUANTILE_CASE_COUNT = 100
# Observation windows are a power of two days, and at least 90 minutes.
_MIN_WINDOW_EXPONENT = -4


@dataclass(frozen=True)
class ObservationWindow:
    """Selects the cases with `follow_up` seconds or more: the finished ones, or a prefix of all."""

    follow_up: float
    is_truncating: bool

    def flag_cases(self, cases: pd.DataFrame) -> NDArray[np.bool_]:
        is_mature = cases["follow_up"].to_numpy() >= self.follow_up
        return is_mature if self.is_truncating else is_mature & ~cases["is_running"].to_numpy()


@dataclass(frozen=True, eq=False)
class FollowUpPlan:
    """A pair of sites is compared in the window with the larger of their two indices."""

    windows: tuple[ObservationWindow, ...]
    #: By site: the index of its longest window.
    window_indices: NDArray[np.intp]


def plan_follow_up(
    durations: CensoredDurations, is_running: NDArray[np.bool_], *, can_truncate: bool
) -> FollowUpPlan:
    """Give each site the longest window that keeps half of its cases.

    An infinite follow-up marks a case from a source without censoring. `can_truncate` is false if
    a source has no times.
    """
    sites = pd.Series(durations.groups)
    follow_ups = pd.Series(durations.follow_ups).groupby(sites)
    medians = follow_ups.quantile(0.5, interpolation="nearest").to_numpy()
    if np.isinf(durations.follow_ups).all():
        return FollowUpPlan((ObservationWindow(0, False),), np.zeros(len(medians), dtype=np.intp))
    horizon = _estimate_horizon(durations)
    if not can_truncate:
        window = ObservationWindow(min(horizon, medians.min()), False)
        return FollowUpPlan((window,), np.zeros(len(medians), dtype=np.intp))
    is_usable = pd.Series((durations.follow_ups >= horizon) & ~is_running)
    is_established = is_usable.groupby(sites).mean().to_numpy() >= 0.5
    exponents = np.floor(np.log2(np.clip(medians, 1, 1e10) / _DAY_SECONDS))
    lengths = np.where(exponents < _MIN_WINDOW_EXPONENT, 0, _DAY_SECONDS * 2**exponents)
    # An established site must have the follow-up of every window in which it is compared.
    lengths = np.where(
        is_established, np.inf, np.minimum(lengths, lengths[is_established].min(initial=np.inf))
    )
    negated, indices = np.unique(-lengths, return_inverse=True)
    windows = [
        ObservationWindow(horizon, False) if np.isinf(x) else ObservationWindow(-x, True)
        for x in negated.tolist()
    ]
    return FollowUpPlan(tuple(windows), indices)


def _estimate_horizon(durations: CensoredDurations) -> float:
    """The time within which nearly all cases finish, at the slowest large site; rounded up."""
    members = pd.Series(durations.groups).groupby(durations.groups).indices.values()
    large = [cases for cases in members if len(cases) >= _MIN_QUANTILE_CASE_COUNT]
    horizon = max(
        find_follow_up_horizon(durations.follow_ups[cases], durations.durations[cases], _LATE_SHARE)
        for cases in [slice(None), *large]
    )
    unit_seconds = choose_time_unit(horizon)[1]
    return float(np.ceil(horizon / unit_seconds) * unit_seconds)
