"""Poset models from logs."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from pm4py_ext._options import check_choice, check_count
from pm4py_ext.conformance.posets.block_words import BlockWords, compute_block_words
from pm4py_ext.conformance.posets.clock import Tick
from pm4py_ext.conformance.posets.executions import MAX_EVENTS, count_executions
from pm4py_ext.conformance.posets.model import PosetModel
from pm4py_ext.conformance.posets.object_graph import ObjectGraph, is_ocel
from pm4py_ext.errors import OptionError
from pm4py_ext.logs.keys import (
    ACTIVITY_KEY,
    CASE_ID_KEY,
    START_TIMESTAMP_KEY,
    TIMESTAMP_KEY,
    Label,
    Log,
)

_UNOBSERVABLE = {
    "timestamp": "concurrency between events with different times, or order within one time",
    "interval": "concurrency between events that happened not to overlap",
    "none": "any concurrency",
}


class PosetOptions(NamedTuple):
    """The options that say how a log becomes posets. A model needs none of them."""

    concurrency: str
    tick: Tick
    case_id_key: str
    activity_key: str
    timestamp_key: str
    start_timestamp_key: str

    def compute_block_words(self, source: Log | PosetModel, role: str = "log") -> BlockWords:
        return compute_block_words(source, role=role, **self._asdict())

    def build_model(self, source: Log | PosetModel, role: str = "log") -> PosetModel:
        words = self.compute_block_words(source, role)
        if isinstance(source, PosetModel):
            return source
        note = ""
        if words.log is not None:
            rule = self.concurrency if words.log.times is not None else "none"
            note = (
                f"It counts {words.log.case_count:,} cases, and cannot see {_UNOBSERVABLE[rule]}."
            )
        return words.build_model(note)


def discover_poset_model(
    log_or_ocel: Any,
    *,
    concurrency: str = "timestamp",
    tick: Tick = None,
    leading_object: Label | None = None,
    object_types: Iterable[Label] | None = None,
    refine_labels: bool = False,
    max_events: int = MAX_EVENTS,
    show_progress_bar: bool | None = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
    start_timestamp_key: str = START_TIMESTAMP_KEY,
) -> PosetModel:
    """Read each execution of a log as a partial order, and count the variants.

    Parameters
    ----------
    log_or_ocel : log or pm4py OCEL
        In an OCEL, one event precedes another if it is earlier and they share an object.
    concurrency : {"timestamp", "interval", "none"}
        Which events of a case are unordered: those with the same time, those whose intervals
        overlap, or none.
    tick : str or timedelta, optional
        Round times down to this, such as "1min" or "1D", on the log's own clock.
    leading_object : str, optional
        An object type. Each such object, with the nearest objects of every other type, is one
        execution; object-to-object relations say which those are, or else shared events.
        By default an execution is a connected component.
    object_types : list of str, optional
        Use only these types. By default all but resources, such as employees, which link
        all executions.
    refine_labels : bool
        Add to each activity the types of the objects that it touches.
    max_events : int
        The largest execution of an OCEL.
    show_progress_bar : bool, optional
        By default, shown on a terminal or in a notebook.
    case_id_key, activity_key, timestamp_key, start_timestamp_key : str
        The log's columns.

    Returns
    -------
    PosetModel

    Examples
    --------
    >>> import pm4py_ext as px
    >>> import pandas as pd
    >>> log = pd.DataFrame({"case:concept:name": 1, "concept:name": ["a", "c", "b"]})
    >>> log["time:timestamp"] = pd.to_datetime(["2024-05-01", "2024-05-02", "2024-05-02"])
    >>> px.discover_poset_model(log).to_dict()
    {'a;(b*c)': 1.0}
    """
    max_events = check_count("max_events", max_events)
    if is_ocel(log_or_ocel):
        check_choice("For an OCEL, concurrency", concurrency, ["timestamp"])
        return count_executions(
            ObjectGraph(log_or_ocel, tick, object_types),
            leading_object,
            refine_labels=refine_labels,
            max_events=max_events,
            show_progress_bar=show_progress_bar,
        ).build_model()
    if leading_object is not None or object_types is not None or refine_labels:
        raise OptionError("leading_object, object_types and refine_labels need a pm4py OCEL.")
    keys = case_id_key, activity_key, timestamp_key, start_timestamp_key
    return PosetOptions(concurrency, tick, *keys).build_model(log_or_ocel)
