"""Columns whose values do not recur in later cases: identifiers and absolute dates."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext.features.column_names import split_words, suggests_identifier
from pm4py_ext.features.columns import Column
from pm4py_ext.logs.encoding import SECOND
from pm4py_ext.logs.timestamps import parse_clear_datetimes

# With fewer values than this, all of them can differ by chance.
_MIN_VALUE_COUNT = 20
_MIN_DISTINCT_SHARE = 0.8
# A serial number needs no name as evidence once it has this many values.
_MIN_UNNAMED_SERIAL_COUNT = 1000
_SERIAL_WORDS = {"index", "row", "unnamed"}
_DATE_SAMPLE_SIZE = 200
_YEAR_SECONDS = 365 * 86_400


def find_identifier_evidence(column: Column) -> str | None:
    """Why the column is an identifier, or None."""
    words = split_words(column.name)
    if str(column.name).startswith("@@") and "index" in words:
        return "pm4py's numbering of the rows or cases"
    events = column.known_events if column.varies_within_case else column.first_known_events
    if min(len(events), column.log.case_count) < _MIN_VALUE_COUNT:
        return None
    if column.categories is not None:
        distinct_count = len(column.categories)
    else:
        values = column.values[events]
        if np.any(values != np.rint(values)):
            return None
        distinct_count = len(pd.unique(values))
        # Independent draws from this range would have collided many times.
        is_serial = distinct_count == len(values) and len(values) ** 2 > 20 * np.ptp(values)
        is_confirmed = len(values) > _MIN_UNNAMED_SERIAL_COUNT or not _SERIAL_WORDS.isdisjoint(
            words
        )
        if not ((is_serial and is_confirmed) or suggests_identifier(column.name)):
            return None
    if distinct_count <= _MIN_DISTINCT_SHARE * len(events):
        return None
    unit = "events" if column.varies_within_case else "cases"
    return f"{distinct_count:,} distinct values in {len(events):,} {unit}"


def find_date_evidence(column: Column) -> str | None:
    """Why the column is an absolute date, or None."""
    if column.is_datetime:
        return "its type is datetime"
    events, times = column.sample_events(_DATE_SAMPLE_SIZE), column.log.times
    values = column.values[events]
    if column.categories is None:
        if times is None or np.median(times[events]) < 10 * _YEAR_SECONDS * SECOND:
            return None
        # Unix times in any unit, and days written as 20240131.
        readings = [values / 1000.0**power for power in range(4)]
        readings.append((values / 10_000 - 1970) * _YEAR_SECONDS)
        is_date = any(_is_near(seconds, times[events] / SECOND) for seconds in readings)
        return "its numbers encode the events' times" if is_date else None

    texts = [str(column.categories[int(code)]) for code in values]
    # Every date has four digits or more, and this test is far cheaper than the parser.
    if not any(sum(map(str.isdigit, text)) >= 4 for text in texts):
        return None
    dates = parse_clear_datetimes(pd.Series(texts, index=events))
    if dates is None or not len(dates := dates.dropna()):
        return None
    if times is None:
        return "its values are dates" if dates.dt.year.between(1970, 2100).all() else None
    seconds = pd.to_datetime(dates, utc=True).dt.as_unit("s").array.asi8.astype(np.float64)
    event_seconds = times[dates.index] / SECOND
    if _is_near(seconds, event_seconds) or compute_correlation(seconds, event_seconds) > 0.8:
        return "its values are dates that follow the events' times"
    return None


def compute_correlation(x: NDArray[np.number], y: NDArray[np.number]) -> float:
    """Pearson's correlation, or 0 for too few values to tell a copy from a cause."""
    if len(x) < _MIN_VALUE_COUNT or x.min() == x.max() or y.min() == y.max():
        return 0.0
    first, second = x / np.abs(x).max(), y.astype(np.float64)
    first, second = first - first.mean(), second - second.mean()
    correlation = float(first @ second / np.sqrt((first @ first) * (second @ second)))
    # Any two-valued cause is proportional to its effect, so several distinct values are needed.
    is_coarse = correlation > 0.5 and min(len(pd.unique(x)), len(pd.unique(y))) < 4
    return 0.0 if is_coarse else correlation


def _is_near(seconds: NDArray[np.float64], event_seconds: NDArray[np.float64]) -> bool:
    return bool(np.mean(np.abs(seconds - event_seconds) < 2 * _YEAR_SECONDS) >= 0.9)
