"""Logs that record the start and the completion of an activity as two events."""

import warnings
from collections import defaultdict, deque

import numpy as np
import pandas as pd

from pm4py_ext.errors import LogError
from pm4py_ext.logs import keys
from pm4py_ext.logs.keys import LIFECYCLE_KEY, START_TIMESTAMP_KEY, TIMESTAMP_KEY

_INSTANCE_KEYS = (keys.CASE_ID_KEY, keys.ACTIVITY_KEY, "concept:instance", "activity_instance_id")
# The transitions of XES and bupaR that close an activity instance.
_CLOSING = {"complete", "ate_abort", "pi_abort", "abort_activity", "abort_case", "abort"}


def _get_transitions(frame: pd.DataFrame) -> pd.Series:
    """Each event's lifecycle transition in lower case. A missing one is a completion."""
    if LIFECYCLE_KEY not in frame:
        return pd.Series("complete", index=frame.index)
    return frame[LIFECYCLE_KEY].astype("string").str.strip().str.lower().fillna("complete")


def has_lifecycle_pairs(frame: pd.DataFrame) -> bool:
    """Whether the log holds both starts and completions."""
    return {"start", "complete"} <= set(_get_transitions(frame).unique())


def keep_completions(frame: pd.DataFrame) -> pd.DataFrame:
    transitions = _get_transitions(frame)
    if not (transitions == "complete").any():
        raise LogError(
            f"No event is a completion: {LIFECYCLE_KEY!r} holds {sorted(transitions.unique())}. "
            "Omit lifecycle. If these are sub-statuses, pass both columns as activity_key."
        )
    return frame[transitions == "complete"]


def pair_intervals(frame: pd.DataFrame) -> pd.DataFrame:
    """The completions, each with the time of the oldest open start of its activity and case.

    An abort closes a start too. A completion without an open start has zero duration.
    """
    completions, transitions = keep_completions(frame), _get_transitions(frame)
    if START_TIMESTAMP_KEY in frame and not (transitions == "start").any():
        return completions
    if TIMESTAMP_KEY not in frame:
        raise LogError('lifecycle="intervals" needs times, and the log has none.')
    instance_keys = [key for key in _INSTANCE_KEYS if key in frame]
    queues = frame.groupby(instance_keys, dropna=False, sort=False).ngroup().tolist()
    kinds, open_starts = transitions.tolist(), defaultdict[int, deque[int]](deque)
    start_rows, times = np.arange(len(frame)), frame[TIMESTAMP_KEY].array.asi8
    for row in np.lexsort((np.equal(kinds, "complete"), times)).tolist():
        if kinds[row] == "start":
            open_starts[queues[row]].append(row)
        elif kinds[row] in _CLOSING and open_starts[queues[row]]:
            start_rows[row] = open_starts[queues[row]].popleft()
    rows = frame.index.get_indexer(completions.index)
    if unpaired_count := kinds.count("start") - np.count_nonzero(start_rows[rows] != rows):
        warnings.warn(f"{unpaired_count} start(s) have no completion and no row.", stacklevel=3)
    starts = frame.take(start_rows[rows]).set_axis(completions.index)
    # Attributes that only the start recorded belong to the interval too.
    filled = {name: x.where(x.notna(), starts[name]) for name, x in completions.items()}
    return completions.assign(**filled | {START_TIMESTAMP_KEY: starts[TIMESTAMP_KEY]})
