"""How right-censored cases enter training, calibration and evaluation."""

import numpy as np
import pandas as pd

from pm4py_ext.features.export import Export
from pm4py_ext.logs.encoding import SECOND
from pm4py_ext.prediction.suffixes import Flags, Floats
from pm4py_ext.stats.survival import compute_censoring_weights, find_follow_up_horizon

# The share of cases that may still end after the follow-up that counts as sufficient.
_LATE_CASE_SHARE = 0.02
_MIN_FOLLOWED_CASE_COUNT = 10


def compute_waits(export: Export) -> Floats:
    """The seconds from each event to the next: 0 without times, and NaN after a case's last."""
    log = export.log
    waits = np.zeros(len(log.codes))
    if log.times is not None:
        waits[:-1] = np.diff(log.times) / SECOND
    waits[log.starts[1:] - 1] = np.nan
    return waits


def compute_step_weights(export: Export) -> Floats:
    """For each event, the weight of its observed next label, such that rates are unbiased.

    A next event has its inverse-probability-of-censoring weight. EOS after a case's last event
    has the probability that the case is over.
    """
    log, ages = export.log, export.event_ages
    weights = np.ones(len(log.codes))
    if ages is not None and export.running_probability.any():
        waits = compute_waits(export)
        for events in pd.Series(log.codes).groupby(log.codes).indices.values():
            weights[events] = compute_censoring_weights(waits[events], ages[events])
    weights[log.starts[1:] - 1] = 1 - export.running_probability
    return weights


def flag_followed_cases(export: Export) -> Flags:
    """The finished cases that are old enough for their slow peers to have finished too.

    If too few are that old, all finished cases.
    """
    is_finished, follow_ups = ~export.is_running, export.follow_up_seconds
    if follow_ups is None or export.idle_seconds is None or is_finished.all():
        return is_finished
    durations = np.where(is_finished, follow_ups - export.idle_seconds, np.nan)
    horizon = find_follow_up_horizon(follow_ups, durations, _LATE_CASE_SHARE)
    is_followed = is_finished & (follow_ups >= horizon)
    return is_followed if is_followed.sum() >= _MIN_FOLLOWED_CASE_COUNT else is_finished
