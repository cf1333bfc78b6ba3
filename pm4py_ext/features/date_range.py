"""The range of plausible dates in a log, so that outlier dates do not move the export time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext.logs.encoding import SECOND, EncodedLog

DAY = 86_400 * SECOND
_MAX_OUTLIER_SHARE = 0.1
# The gap before k outliers is this many times the span of this many times k adjacent events.
_GAP_FACTOR = 10
_MIN_ADJACENT_SHARE = 0.01
# A small log says little about its density, so there the gap must be longer.
_SMALL_LOG_GAP_DAYS, _SMALL_LOG_EVENT_COUNT = 1800, 100
# An early date cannot move the export time, and real logs often start with a few old cases.
_MIN_EARLY_GAP_DAYS, _MIN_LATE_GAP_DAYS = 366, 30


@dataclass(frozen=True)
class DateRange:
    """Inclusive bounds in nanoseconds since 1970. None where the log has no outlier."""

    lower: int | None = None
    upper: int | None = None

    def extend_to(self, instant: int) -> "DateRange":
        return DateRange(self.lower, None if self.upper is None else max(self.upper, instant))

    def flag_outliers(self, times: NDArray[np.int64]) -> NDArray[np.bool_]:
        is_outlier = np.zeros(len(times), dtype=np.bool_)
        if self.lower is not None:
            is_outlier |= times < self.lower
        if self.upper is not None:
            is_outlier |= times > self.upper
        return is_outlier


def count_events_by_day(log: EncodedLog) -> pd.Series:
    """Event counts indexed by days since 1970. The counts of partitions can be added."""
    days = log.require_times("The export time") // DAY
    first_day = days.min()
    counts = np.bincount(days - first_day)
    offsets = np.flatnonzero(counts)
    return pd.Series(counts[offsets], index=offsets + first_day)


def find_date_range(day_counts: pd.Series) -> DateRange:
    """The range without the few dates that a long gap separates from the bulk of the events."""
    days, counts = day_counts.index.to_numpy(), day_counts.to_numpy()
    last_day = _find_last_plausible_day(days, counts, _MIN_LATE_GAP_DAYS)
    negated_first_day = _find_last_plausible_day(-days[::-1], counts[::-1], _MIN_EARLY_GAP_DAYS)
    return DateRange(
        None if negated_first_day is None else -negated_first_day * DAY,
        None if last_day is None else (last_day + 1) * DAY - 1,
    )


def _find_last_plausible_day(
    days: NDArray[np.int64], counts: NDArray[np.int64], min_gap_days: int
) -> int | None:
    total = counts.sum()
    cumulative = np.cumsum(counts)
    earlier_counts, gaps = cumulative[:-1], np.diff(days)
    later_counts = total - earlier_counts
    max_outlier_count = _MAX_OUTLIER_SHARE * total
    in_bulk = np.minimum(earlier_counts, later_counts) > max_outlier_count
    # The adjacent events stop short of the outliers at the other end.
    adjacent_counts = np.maximum(_GAP_FACTOR * later_counts, _MIN_ADJACENT_SHARE * total)
    first_adjacent = np.maximum(earlier_counts - adjacent_counts, max_outlier_count)
    spans = days[:-1] - days[np.searchsorted(cumulative, first_adjacent, side="right")]
    min_gap = max(
        min_gap_days,
        _SMALL_LOG_GAP_DAYS * min(1, _SMALL_LOG_EVENT_COUNT / total),
        2 * gaps[in_bulk].max(initial=0),
    )
    is_cut = (later_counts <= max_outlier_count) & (gaps > np.maximum(_GAP_FACTOR * spans, min_gap))
    return int(days[is_cut.argmax()]) if is_cut.any() else None
