"""Dask frames as logs: each case is brought into one partition, where the ordinary code runs.

Dask is imported only when a Dask frame is passed.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias
from uuid import uuid4

import numpy as np
import pandas as pd

from pm4py_ext._pickling import deserialize, serialize
from pm4py_ext.errors import LogError
from pm4py_ext.logs.encoding import (
    EncodedLog,
    build_incomplete_rows_error,
    build_no_cases_error,
    encode_log,
    find_time_column,
    require_column,
)
from pm4py_ext.logs.keys import ColumnKeys
from pm4py_ext.logs.tables import EventTable

#: A Dask DataFrame or Series, and a `dask.delayed` value.
Collection: TypeAlias = Any
Task: TypeAlias = Any

_ROW_NUMBER = "@@pm4py_ext:row"
_ROWS_PER_PARTITION = 2**36


@dataclass(frozen=True, eq=False)
class _PartitionResult:
    case_count: int
    lacks_values: bool
    value: Any


class PartitionedLog:
    """A Dask frame whose key columns exist. `keys` names the case, activity and time columns."""

    def __init__(self, frame: Collection, keys: ColumnKeys, role: str = "log") -> None:
        self.frame, self.role = frame, role
        #: The frame's columns and types, without rows.
        self.table = EventTable(frame._meta)
        case_id_key, activity_key, timestamp_key = keys
        require_column(self.table, case_id_key, "case_id_key", role)
        require_column(self.table, activity_key, "activity_key", role)
        timed = find_time_column(self.table, timestamp_key, role) is not None
        self.key_columns = list(dict.fromkeys(keys if timed else keys[:2]))
        self.encode = partial(
            encode_log,
            keys=keys,
            role=role,
            allow_empty=True,
        )

    def encode_empty(self) -> EncodedLog:
        """A log with the frame's columns, on which options can be tried without reading it."""
        return self.encode(self.table.log)

    def persist_partitions(
        self,
        work: Callable[[EncodedLog], Any],
        columns: Iterable[Hashable] = (),
        *,
        allow_empty: bool = False,
    ) -> list[Task]:
        """Run `work` on each partition that has cases, and leave the results on the workers.

        It sees the key columns and `columns`. No other is read.
        """
        import dask

        frame = self.frame[self._list_needed_columns(columns)]
        run = dask.delayed(partial(_run_on_complete_rows, work, self.encode, self.key_columns))
        results = dask.persist(
            *map(run, self._shuffle_by_case(frame, keep_index=False).to_delayed())
        )
        reports = compute_tasks([result.case_count, result.lacks_values] for result in results)
        counts, lacking = zip(*reports, strict=True)
        if any(lacking):
            self._refuse_incomplete_rows()
        if not allow_empty and not any(counts):
            raise build_no_cases_error(self.role)
        return [result.value for result, count in zip(results, counts, strict=True) if count]

    def map_partitions(
        self, work: Callable[[EncodedLog], Any], columns: Iterable[Hashable], meta: Any = None
    ) -> Collection:
        """The pandas objects that `work` makes of the partitions, as a lazy collection.

        It sees the key columns and `columns`. Unless `meta` gives the columns and types of its
        results, it is first run here on a log without cases.
        """
        if meta is None:
            meta = work(self.encode_empty())
        # Any other row has its number, so `encode_log` will not take it for an empty one.
        frame = self.frame.dropna(how="all")[self._list_needed_columns(columns)]
        frame, case_ids = self._shuffle_by_case(frame, keep_index=True), frame[self.key_columns[0]]
        if isinstance(case_ids.dtype, pd.CategoricalDtype) and not case_ids.cat.known:
            # A shuffle may have lost the type where partitions had categories of their own.
            frame = frame.astype({case_ids.name: "category"})
        return frame.map_partitions(
            partial(_run_on_copy, self.encode),
            as_task(serialize(work)),
            meta=meta,
            enforce_metadata=False,
            clear_divisions=True,
        )

    def as_case_ids(self, values: pd.Index) -> pd.Index:
        """`strip_categories` of case ids, back under the name and type of their column."""
        column = self.frame[self.key_columns[0]]
        if isinstance(column.dtype, pd.CategoricalDtype):
            values = values.astype(column.dtype if column.cat.known else "category")
        return values.rename(column.name)

    def _list_needed_columns(self, columns: Iterable[Hashable]) -> list[Hashable]:
        return list(dict.fromkeys([*self.key_columns, *filter(self.table.has_column, columns)]))

    def _shuffle_by_case(self, frame: Collection, *, keep_index: bool) -> Collection:
        meta = frame._meta.assign(**{_ROW_NUMBER: np.int64(0)})
        # Without the token, a call could collide with the shuffle that the one before is releasing.
        numbered = frame.map_partitions(_number_rows, uuid4().hex, meta=meta)
        if frame.npartitions == 1:
            return numbered
        return numbered.shuffle(on=[self.key_columns[0]], ignore_index=not keep_index)

    def _refuse_incomplete_rows(self) -> None:
        """Read every column this time, since a row that is wholly empty is no fault."""
        found = compute_tasks(
            map_tasks(partial(_count_incomplete_rows, self.key_columns), self.frame.to_delayed())
        )
        if count := sum(count for count, _, _ in found):
            lacking = [key for key in self.key_columns if any(key in keys for _, keys, _ in found)]
            first = next(row for _, _, row in found if len(row))
            raise build_incomplete_rows_error(self.role, count, lacking, first)


def as_task(value: Any) -> Task:
    """A local value as a task."""
    import dask

    return dask.delayed(value, traverse=False)


def map_tasks(work: Callable[[Any], Any], tasks: Iterable[Task]) -> list[Task]:
    """One task per task that applies `work` to its result, on the worker that holds it."""
    import dask

    return list(map(dask.delayed(work), tasks))


def reduce_tasks(work: Callable[[list[Any]], Any], tasks: Iterable[Task]) -> Task:
    """One task that gets the results of all these, on a worker."""
    return map_tasks(work, [list(tasks)])[0]


def compute_tasks(tasks: Iterable[Task]) -> list[Any]:
    """Bring the results of tasks to this process."""
    import dask

    return list(dask.compute(*tasks))


def strip_categories(labels: pd.Index) -> pd.Series:
    """Labels without their categories, which may be many and differ between partitions."""
    if isinstance(labels, pd.CategoricalIndex):
        labels = labels.categories.take(labels.codes)
    return pd.Series(labels, dtype=labels.dtype)


def _number_rows(rows: pd.DataFrame, token: str, partition_info: Any = None) -> pd.DataFrame:
    first = partition_info["number"] * _ROWS_PER_PARTITION
    return rows.assign(**{_ROW_NUMBER: np.arange(first, first + len(rows))})


def _run_in_row_order(work: Callable[[EncodedLog], Any], encode: Any, rows: pd.DataFrame) -> Any:
    # A shuffle delivers rows in any order, and ties in time go by the order of the whole frame.
    order = np.argsort(rows[_ROW_NUMBER].to_numpy(), kind="stable")
    try:
        return work(encode(rows.take(order)))
    except LogError as error:
        raise LogError(f"{error} (This describes one partition of the Dask frame.)") from None


def _run_on_copy(encode: Any, rows: pd.DataFrame, serialized: bytes) -> Any:
    # Models remember what they have computed, so threads must not share one.
    return _run_in_row_order(deserialize(serialized), encode, rows)


def _run_on_complete_rows(
    work: Callable[[EncodedLog], Any], encode: Any, keys: list[str], rows: pd.DataFrame
) -> _PartitionResult:
    complete = rows.dropna(subset=keys)

    def build_result(log: EncodedLog) -> _PartitionResult:
        value = work(log) if log.case_count else None
        return _PartitionResult(log.case_count, len(complete) < len(rows), value)

    return _run_in_row_order(build_result, encode, complete)


def _count_incomplete_rows(
    keys: list[str], rows: pd.DataFrame
) -> tuple[int, list[str], pd.DataFrame]:
    incomplete = rows[rows[keys].isna().any(axis="columns")].dropna(how="all")[keys]
    return len(incomplete), [key for key in keys if incomplete[key].hasnans], incomplete.head(1)
