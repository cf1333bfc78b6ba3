"""Each kind of log that users pass, seen as one table of events."""

import sys
from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pm4py_ext.errors import LogError
from pm4py_ext.logs.keys import CASE_ID_KEY, CASE_PREFIX, Label, Log


class EventTable:
    """A pandas frame, and the base of the kinds that convert only the columns asked for."""

    def __init__(self, log: Log) -> None:
        self.log = log

    @property
    def columns(self) -> list[Any]:
        return list(self.log.columns)

    def has_column(self, name: Hashable) -> bool:
        return name in self.log.columns

    def get_column(self, name: Hashable) -> pd.Series:
        column = self.log[name]
        if column.ndim > 1:
            raise LogError(f"The log has several columns named {name!r}; keep one of them.")
        return column

    @cached_property
    def frame(self) -> pd.DataFrame:
        """Every column. It may be the user's own frame, so it is never written to."""
        return self.log


class PolarsTable(EventTable):
    def get_column(self, name: Hashable) -> pd.Series:
        return self.log.get_column(name).to_pandas()

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.log.to_pandas()


class TraceTable(EventTable):
    """A pm4py EventLog, with trace attributes as `case:` columns."""

    def __init__(self, log: Log, case_id_key: str) -> None:
        super().__init__(log)
        self.case_id_key = case_id_key
        self.lengths = np.array([len(trace) for trace in log], dtype=np.int64)
        # pm4py's Event wraps a dict in Python methods, which are several times slower.
        self.events = [getattr(event, "_dict", event) for trace in log for event in trace]

    @cached_property
    def trace_ids(self) -> pd.Series:
        ids = pd.Series([self._get_trace_id(trace) for trace in self.log])
        if ids.isna().all() and self.case_id_key == CASE_ID_KEY:
            return pd.Series(range(len(ids)))
        if ids.isna().any():
            raise LogError(
                f"{ids.isna().sum()} of {len(ids)} traces have no {self.case_id_key!r}, the first "
                f"at position {ids.isna().argmax()}. Give each an id, or pass case_id_key."
            )
        return ids

    def _get_trace_id(self, trace: Any) -> Label:
        name = self.case_id_key.removeprefix(CASE_PREFIX)
        if name in trace.attributes:
            return trace.attributes[name]
        return trace[0].get(self.case_id_key) if len(trace) else None

    @cached_property
    def _trace_attributes(self) -> dict[str, str]:
        return {CASE_PREFIX + name: name for trace in self.log for name in trace.attributes}

    @cached_property
    def columns(self) -> list[Any]:
        names = sorted(set().union(*self.events), key=str)
        return list(dict.fromkeys([self.case_id_key, *names, *self._trace_attributes]))

    def has_column(self, name: Hashable) -> bool:
        return (
            name == self.case_id_key
            or any(name in event for event in self.events)
            or name in self._trace_attributes
        )

    def get_column(self, name: Hashable) -> pd.Series:
        if name == self.case_id_key:
            per_trace = self.trace_ids
        elif str(name).startswith(CASE_PREFIX) and name in self._trace_attributes:
            attribute = self._trace_attributes[str(name)]
            per_trace = pd.Series([trace.attributes.get(attribute) for trace in self.log])
        else:
            return pd.Series([event.get(name) for event in self.events])
        return per_trace.repeat(self.lengths).reset_index(drop=True)

    @cached_property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame({name: self.get_column(name) for name in self.columns})


def as_table(log: Log, case_id_key: str) -> EventTable:
    """Wrap a log of any supported kind."""
    if isinstance(log, pd.DataFrame):
        return EventTable(log)
    if is_instance(log, "polars", "DataFrame"):
        return PolarsTable(log)
    if is_instance(log, "polars", "LazyFrame"):
        return PolarsTable(log.collect())
    if is_instance(log, "pm4py.objects.log.obj", "EventLog"):
        return TraceTable(log, case_id_key)
    if is_partitioned(log):
        raise LogError(
            "This call needs its log in memory, and got a Dask DataFrame. Pass log.compute(), or "
            "if that is too large, a part of the cases such as sample_log(log).log.compute()."
        )
    if is_instance(log, "pm4py.objects.ocel.obj", "OCEL"):
        raise LogError(
            "This call needs a log with cases, and got an OCEL. Pass "
            "pm4py.ocel_flattening(ocel, object_type)."
        )
    kind = type(log)
    raise LogError(
        "A log must be a pandas DataFrame, a pm4py EventLog, or a Polars DataFrame or LazyFrame; "
        f"got {kind.__module__.partition('.')[0]}.{kind.__name__}. Open a file with read_log."
    )


def is_partitioned(log: Log) -> bool:
    """Whether this is a Dask DataFrame."""
    return is_instance(log, "dask.dataframe", "DataFrame")


def is_instance(value: object, module: str, name: str) -> bool:
    """`isinstance` without an import: a class that was never loaded has no instances."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))
