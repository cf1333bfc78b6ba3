"""The one place where a user's log is checked and turned into integer arrays."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext.errors import LogError
from pm4py_ext.logs.keys import (
    CASE_PREFIX,
    DEFAULT_KEYS,
    TIMESTAMP_KEY,
    ColumnKeys,
    Label,
    Log,
    get_label_sort_key,
)
from pm4py_ext.logs.sequences import (
    Variants,
    compute_starts,
    find_variants,
    invert_permutation,
    take_sequences,
)
from pm4py_ext.logs.tables import EventTable, TraceTable, as_table
from pm4py_ext.logs.timestamps import as_datetimes

#: The instant that stands for a missing time.
NO_TIME = np.iinfo(np.int64).min
SECOND = 10**9
#: About 146 years. The difference of two instants this close to a third fits in int64.
_MAX_TIME_OFFSET = 2**62 - 2**50
_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False, repr=False)
class EncodedLog:
    """Events grouped by case and ordered by time, with ties in row order.

    Cases and activities are numbered in sorted order, so nothing here depends on the order of
    the user's rows or on the kind of log. Case `c` owns the events `starts[c]:starts[c + 1]`.
    """

    case_ids: pd.Index
    activities: tuple[Label, ...]
    starts: NDArray[np.int64]
    #: Each event's position in `activities`.
    codes: NDArray[np.int32]
    #: Nanoseconds since 1970 in UTC, or None for a log without times.
    times: NDArray[np.int64] | None
    timezone: tzinfo | None
    #: Each event's row in `table`.
    rows: NDArray[np.int64]
    #: For each case, a number that grows with its first appearance in the input.
    first_seen: NDArray[np.int64]
    table: EventTable
    case_id_key: str
    activity_key: str
    timestamp_key: str

    @property
    def case_count(self) -> int:
        return len(self.case_ids)

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.starts)

    @cached_property
    def case_of_event(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(self.case_count), self.lengths)

    @cached_property
    def variants(self) -> Variants:
        return find_variants(self.starts, self.codes)

    @cached_property
    def _results(self) -> dict[Hashable, Any]:
        return {}

    def compute_once(self, function: Callable[..., _Result], *arguments: Hashable) -> _Result:
        """`function(self, *arguments)`, memoized so that the stages of a report share it."""
        key = (function, arguments)
        if key not in self._results:
            self._results[key] = function(self, *arguments)
        return self._results[key]

    def get_column(self, name: Hashable, *, option: str | None = None) -> pd.Series:
        """A column in event order. If it is absent, the error names the `option` that chose it."""
        column = require_column(self.table, name, option)
        return column.take(self.rows).reset_index(drop=True)

    def get_instants(self, name: Hashable, *, option: str | None = None) -> NDArray[np.int64]:
        """Another column of times, like `times`, with `NO_TIME` where a value is missing."""
        return to_instants(self.get_column(name, option=option), name)[0]

    def require_times(self, purpose: str) -> NDArray[np.int64]:
        """`times`, or an error that says what needed them."""
        if self.times is None:
            raise LogError(
                f"{purpose} needs times, but the log has no column {self.timestamp_key!r}. "
                "Pass timestamp_key if they are in another column."
            )
        return self.times

    def select_cases(self, cases: NDArray[np.integer]) -> "EncodedLog":
        """These cases, in the order given. Activities keep their numbers."""
        starts, events = take_sequences(self.starts, cases)
        return self._take_subset(cases, starts, events)

    def select_events(self, keep: NDArray[np.bool_]) -> "EncodedLog":
        """The events where `keep` is true, without the cases that this leaves empty."""
        lengths = np.bincount(self.case_of_event[keep], minlength=self.case_count)
        cases = np.flatnonzero(lengths)
        return self._take_subset(cases, compute_starts(lengths[cases]), np.flatnonzero(keep))

    def _take_subset(
        self, cases: NDArray[np.integer], starts: NDArray[np.int64], events: NDArray[np.int64]
    ) -> "EncodedLog":
        return replace(
            self,
            case_ids=self.case_ids.take(cases),
            starts=starts,
            codes=self.codes[events],
            times=None if self.times is None else self.times[events],
            rows=self.rows[events],
            first_seen=self.first_seen[cases],
        )

    def to_frame(self) -> pd.DataFrame:
        """A new frame of these events with all their columns, in the user's row order."""
        return self.table.frame.take(np.sort(self.rows))


def encode_log(
    log: Log,
    keys: ColumnKeys = DEFAULT_KEYS,
    *,
    role: str = "log",
    allow_empty: bool = False,
    allow_empty_traces: bool = False,
    allow_duplicate_ids: bool = False,
) -> EncodedLog:
    """Check a log and encode it. One that is encoded already is passed through.

    `role` is what errors call the log. `allow_empty` admits a log without cases, and
    `allow_empty_traces` the cases without events that an EventLog can hold. With
    `allow_duplicate_ids`, traces of an EventLog that share an id stay separate cases, and
    `case_ids` repeats the id.
    """
    if not isinstance(log, EncodedLog):
        log = _encode_table(as_table(log, keys[0]), keys, role)
    if not allow_empty and log.case_count == 0:
        raise build_no_cases_error(role)
    if isinstance(log.table, TraceTable) and not (allow_duplicate_ids or log.case_ids.is_unique):
        duplicate = log.case_ids[log.case_ids.duplicated()].tolist()[0]
        raise LogError(f"Several traces have the case id {duplicate!r}. Give each its own id.")
    if not allow_empty_traces and not log.lengths.all():
        empty = log.case_ids[log.lengths == 0].tolist()
        raise LogError(
            f"{len(empty)} traces of the {role} have no events, the first being {empty[0]!r}. "
            "Remove them."
        )
    return log


def build_no_cases_error(role: str) -> LogError:
    return LogError(f"The {role} has no cases. Check the filters that were applied to it.")


def build_incomplete_rows_error(
    role: str, count: int, lacking: list[str], first: pd.DataFrame
) -> LogError:
    """The error for `count` rows that lack key values. `first` holds the keys of the first."""
    return LogError(
        f"The {role} has {count} row(s) without {' or '.join(map(repr, lacking))}. The first is "
        f"row {first.index.tolist()[0]!r}: {first.to_dict('records')[0]}. "
        "Fill in or remove these rows."
    )


def _encode_table(table: EventTable, keys: ColumnKeys, role: str) -> EncodedLog:
    case_id_key, activity_key, timestamp_key = keys
    if isinstance(table, TraceTable):
        id_codes, distinct_ids, _ = encode_labels(table.trace_ids)
        first_seen = np.argsort(id_codes, kind="stable")
        case_ids = distinct_ids.take(id_codes[first_seen])
        cases = np.repeat(invert_permutation(first_seen).astype(np.int32), table.lengths)
    elif len(table.log) == 0 and not table.has_column(case_id_key):
        cases, case_ids, first_seen = encode_labels(pd.Series([], dtype=object))
    else:
        column = require_column(table, case_id_key, "case_id_key", role)
        cases, case_ids, first_seen = encode_labels(column)

    if len(cases):
        column = require_column(table, activity_key, "activity_key", role)
        codes, activities, _ = encode_labels(column)
        time_column = find_time_column(table, timestamp_key, role, cases)
        times, timezone = (
            (None, None) if time_column is None else to_instants(time_column, timestamp_key)
        )
    else:
        codes, activities, times, timezone = cases, pd.Index([]), cases.astype(np.int64), None

    missing = {case_id_key: cases < 0, activity_key: codes < 0}
    if times is not None:
        missing[timestamp_key] = times == NO_TIME
    rows = sort_events(cases, times)
    blank = _count_blank_rows(table, missing, role)
    # Blank rows have case -1, so they sort first.
    rows = rows[blank:]
    return EncodedLog(
        case_ids=case_ids.rename(case_id_key),
        activities=tuple(activities.tolist()),
        starts=compute_starts(np.bincount(cases + 1, minlength=len(case_ids) + 1)[1:]),
        codes=codes[rows],
        times=None if times is None else times[rows],
        timezone=timezone,
        rows=rows,
        first_seen=first_seen,
        table=table,
        case_id_key=case_id_key,
        activity_key=activity_key,
        timestamp_key=timestamp_key,
    )


def require_column(
    table: EventTable, name: Hashable, option: str | None, role: str = "log"
) -> pd.Series:
    """A column, or an error that lists the columns there are."""
    if not isinstance(name, Hashable) or not table.has_column(name):
        advice = f"Pass one of its columns as {option}" if option else "Its columns are"
        listed = ", ".join(sorted(map(repr, table.columns)))
        raise LogError(f"The {role} has no column {name!r}. {advice}: {listed}.")
    return table.get_column(name)


def encode_labels(column: pd.Series) -> tuple[NDArray[np.int32], pd.Index, NDArray[np.int64]]:
    """Number a column's values in sorted order, with -1 for a missing one.

    Also returns the distinct values, and for each its rank by first appearance.
    """
    try:
        codes, distinct = column.array.factorize()
    except TypeError as error:
        raise LogError(f"Column {column.name!r} must hold text or integers: {error}.") from None
    labels = pd.Index(distinct, dtype=column.dtype, tupleize_cols=False, copy=False)
    values: Any = labels
    if isinstance(labels, pd.CategoricalIndex):
        values = labels.categories.take(labels.codes)
    try:
        order = values.argsort()
    except TypeError:
        keys = [get_label_sort_key(value) for value in values.tolist()]
        order = np.array(sorted(range(len(keys)), key=keys.__getitem__))
    ranks = np.append(invert_permutation(order), -1).astype(np.int32)
    return ranks[codes], labels.take(order), order.astype(np.int64, copy=False)


def to_instants(column: pd.Series, name: Hashable) -> tuple[NDArray[np.int64], tzinfo | None]:
    """Nanoseconds since 1970 in UTC, with `NO_TIME` for a missing value, and the column's zone.

    Placeholder dates such as 9999-12-31 saturate `_MAX_TIME_OFFSET` from the median and keep
    their order, so that no difference of two instants overflows.
    """
    datetimes = as_datetimes(column, name).array
    ticks, is_missing = datetimes.asi8, datetimes.isna()
    tick_length = int(np.timedelta64(1, datetimes.unit) / np.timedelta64(1, "ns"))
    max_offset = _MAX_TIME_OFFSET // tick_length
    instants = ticks * tick_length
    instants[is_missing] = NO_TIME
    present = ticks[~is_missing] if is_missing.any() else ticks
    if max(present.max(initial=0), -present.min(initial=0)) > max_offset:
        center = int(np.clip(np.median(present), -max_offset, max_offset))
        is_far = ~is_missing & ((ticks < center - max_offset) | (ticks > center + max_offset))
        far_ticks, ranks = np.unique(ticks[is_far], return_inverse=True)
        if len(far_ticks) > 2 and is_far.sum() == len(present):
            raise LogError(
                f"All times in column {name!r}, such as {datetimes[is_far.argmax()]}, are outside "
                "the years 1678 to 2261. Shift them into that range."
            )
        bounds = np.clip(ticks[is_far], center - max_offset, center + max_offset)
        instants[is_far] = bounds * tick_length + ranks - len(far_ticks) * (bounds < center)
    return instants, datetimes.tz


def find_time_column(
    table: EventTable, timestamp_key: str, role: str, cases: NDArray[np.integer] | None = None
) -> pd.Series | None:
    """The column that orders the events, or None if their rows do.

    With each row's case in `cases`, a date that is constant within each case is an attribute.
    """
    if timestamp_key == TIMESTAMP_KEY and not table.has_column(timestamp_key):
        # Falling back on row order beside a column of event times would be a silent misreading.
        dated = [
            name
            for name, dtype in table.frame.dtypes.items()
            if dtype.kind == "M"
            and not str(name).startswith(CASE_PREFIX)
            and (cases is None or varies_within_cases(cases, table.frame[name]))
        ]
        if not dated:
            return None
        raise LogError(
            f"The {role} has no column {timestamp_key!r}, but has times in {dated}. "
            "Pass one as timestamp_key, or drop them to order the events by row."
        )
    return require_column(table, timestamp_key, "timestamp_key", role)


def varies_within_cases(
    cases: NDArray[np.integer], column: pd.Series, *, dropna: bool = True
) -> bool:
    """Whether a case has two different values. Also true if no case has two events."""
    # The first rows nearly always settle it.
    counts = (column.iloc[:stop].groupby(cases[:stop]).nunique(dropna) for stop in (1000, None))
    return any(count.max() > 1 for count in counts) or pd.Index(cases).is_unique


def sort_events(cases: NDArray[np.integer], times: NDArray[np.int64] | None) -> NDArray[np.int64]:
    """The rows in order of case and time, with ties in row order."""
    rows = np.argsort(cases, kind="stable")
    if times is None:
        return rows
    sorted_cases, sorted_times = cases[rows], times[rows]
    backwards = (sorted_times[1:] < sorted_times[:-1]) & (sorted_cases[1:] == sorted_cases[:-1])
    return np.lexsort((times, cases)) if backwards.any() else rows


def _count_blank_rows(table: EventTable, missing: dict[str, NDArray[np.bool_]], role: str) -> int:
    """Count the wholly empty rows, and refuse any other row that lacks a key value."""
    if not any(mask.any() for mask in missing.values()):
        return 0
    candidates = np.flatnonzero(np.logical_or.reduce(list(missing.values())))
    events = table.frame.take(candidates)
    is_incomplete = events.notna().any(axis="columns").to_numpy()
    if is_incomplete.any():
        lacking = [key for key, mask in missing.items() if mask[candidates[is_incomplete]].any()]
        first = events[is_incomplete].head(1)[[key for key in missing if key in events]]
        raise build_incomplete_rows_error(role, is_incomplete.sum(), lacking, first)
    return len(candidates)
