"""The export time of a log, and the events that are valid at that time."""

import warnings
from collections.abc import Callable
from datetime import tzinfo
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pm4py_ext.errors import LogError, OptionError
from pm4py_ext.features.censoring_options import CensoringOptions
from pm4py_ext.features.censoring_states import (
    Floats,
)
from pm4py_ext.features.date_range import DateRange
from pm4py_ext.logs.encoding import SECOND, EncodedLog
from pm4py_ext.logs.timestamps import as_instant

#: Calls a function on each partition of a log, and returns the results.
PartitionMap: TypeAlias = Callable[[Callable[[EncodedLog], Any]], list[Any]]

_MAX_LISTED_OUTLIERS = 5


def determine_export_time(
    map_partitions: PartitionMap,
    options: CensoringOptions,
    date_range: DateRange,
    timezone: tzinfo | None,
) -> tuple[int, DateRange, list[str]]:
    """The export time, the valid dates, and a note and a warning for what they leave out."""
    if options.as_of is None:
        as_of = max(map_partitions(partial(find_latest_time, date_range)))
    else:
        as_of = as_instant(options.as_of, "as_of", timezone)
    date_range = date_range.extend_to(as_of)
    found = map_partitions(partial(_list_omissions, date_range, as_of))
    examples, outlier_counts, late_counts, valid_counts = zip(*found, strict=True)
    if not sum(valid_counts):
        if options.as_of is None:
            raise LogError("Every case has a date far outside the other events. Correct them.")
        raise OptionError(f"as_of={options.as_of!r} is before every event of the log.")
    notes = []
    if outlier_count := sum(outlier_counts):
        listed = sorted(text for texts in examples for text in texts)[:_MAX_LISTED_OUTLIERS]
        notes.append(
            f"{outlier_count:,} case(s) with a date far outside the other events are left out: "
            f"{', '.join(listed)}{', ...' if outlier_count > len(listed) else '.'}"
        )
    if late_count := sum(late_counts):
        notes.append(f"{late_count:,} event(s) after as_of={options.as_of} are left out.")
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return as_of, date_range, notes


def find_latest_time(date_range: DateRange, log: EncodedLog) -> int:
    times = log.require_times("The export time")
    if date_range.upper is not None:
        times = times[times <= date_range.upper]
    return int(times.max(initial=np.iinfo(np.int64).min))


def select_valid_events(
    log: EncodedLog, date_range: DateRange, as_of: int | None
) -> tuple[EncodedLog | None, pd.Index]:
    """`Export.log`, or None if that is `log` itself, and `Export.outlier_case_ids`."""
    if log.times is None or as_of is None:
        return None, log.case_ids[:0]
    first_times, last_times = log.times[log.starts[:-1]], log.times[log.starts[1:] - 1]
    is_outlier = date_range.flag_outliers(first_times) | date_range.flag_outliers(last_times)
    if not is_outlier.any() and (last_times <= as_of).all():
        return None, log.case_ids[:0]
    is_valid = (log.times <= as_of) & ~is_outlier[log.case_of_event]
    return log.select_events(is_valid), log.case_ids[is_outlier]


def compute_ages(log: EncodedLog, as_of: int | None, events: Any) -> Floats | None:
    if log.times is None or as_of is None:
        return None
    return (as_of - log.times[events]) / SECOND


def _list_omissions(
    date_range: DateRange, as_of: int, log: EncodedLog
) -> tuple[list[str], int, int, int]:
    """Examples and the count of outlier cases, and the counts of late and of valid events."""
    valid, outlier_case_ids = log.compute_once(select_valid_events, date_range, as_of)
    if valid is None:
        return [], 0, 0, len(log.codes)
    times = log.require_times("The export time")
    events = np.flatnonzero(date_range.flag_outliers(times))
    cases, first_indices = np.unique(log.case_of_event[events], return_index=True)
    dates = log.get_column(log.timestamp_key).take(events[first_indices])
    examples = [
        f"{case_id!r} ({str(date)[:10]})"
        for case_id, date in zip(outlier_case_ids.tolist(), dates, strict=True)
    ]
    late_count = len(times) - len(valid.codes) - log.lengths[cases].sum()
    return sorted(examples)[:_MAX_LISTED_OUTLIERS], len(cases), late_count, len(valid.codes)
