"""Time resolution: ticks, local times, and the stages of overlapping intervals."""

from collections.abc import Sequence
from datetime import timedelta, tzinfo
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext.errors import LogError, OptionError
from pm4py_ext.logs.encoding import NO_TIME, SECOND, EncodedLog

Tick: TypeAlias = str | timedelta | np.timedelta64 | None

_HOUR = 3600 * SECOND
DAY = 24 * _HOUR
# Some zones are half an hour off.
_HALF_HOUR = _HOUR // 2
UNITS = {
    DAY: "days",
    _HOUR: "hours",
    60 * SECOND: "minutes",
    SECOND: "seconds",
    10**6: "milliseconds",
    10**3: "microseconds",
    1: "nanoseconds",
}
# A peak of timestamps at one hour counts as midnight if it holds this share of those on the hour,
# and recurs on this many dates.
_MIN_PEAK_SHARE = 0.8
_MIN_PEAK_DATE_COUNT = 20


class ClockResolution(NamedTuple):
    """The coarsest unit that fits all of a log's times, and the share of them at midnight."""

    resolution: pd.Timedelta
    midnight_share: float


class TimeSummary(NamedTuple):
    """A few local times, with counts, that say as much about a clock as all of a log's times."""

    times: NDArray[np.int64]
    counts: NDArray[np.int64]
    is_utc: bool


def find_clock_resolution(log: EncodedLog) -> ClockResolution:
    """How finely a log's times are recorded, on its own clock."""
    return infer_resolution([summarize_times(log)])


def summarize_times(log: EncodedLog) -> TimeSummary:
    """Times on the half hour stay. For all others stands the greatest step that they share."""
    local = to_local_times(log.require_times("Reading the clock"), log.timezone)
    is_round = local % _HALF_HOUR == 0
    if not is_round.all():
        local = np.where(is_round, local, np.gcd.reduce(local[~is_round] % DAY))
    codes, times = pd.factorize(local)
    is_utc = log.timezone is not None and log.timezone.utcoffset(None) == timedelta(0)
    return TimeSummary(times, np.bincount(codes), is_utc)


def infer_resolution(parts: Sequence[TimeSummary]) -> ClockResolution:
    """`find_clock_resolution` of a log that comes in parts."""
    dates, within_day = np.divmod(np.concatenate([part.times for part in parts]), DAY)
    events = np.concatenate([part.counts for part in parts])
    midnight = within_day == 0
    if any(part.is_utc for part in parts):
        midnight = max(
            midnight, _find_converted_midnights(dates, within_day, events), key=events.dot
        )
    step = 0 if midnight.all() else int(np.gcd.reduce(within_day))
    unit = next(unit for unit in UNITS if step % unit == 0)
    return ClockResolution(pd.Timedelta(unit), float(events[midnight].sum() / events.sum()))


def _find_converted_midnights(
    dates: NDArray[np.int64], within_day: NDArray[np.int64], events: NDArray[np.int64]
) -> NDArray[np.bool_]:
    """Midnights that were converted to UTC: one hour in winter, and the next to it in summer."""
    slots, rest = np.divmod(within_day, _HALF_HOUR)
    counts = np.bincount(slots[rest == 0], events[rest == 0], minlength=48)
    top = int(counts.argmax())
    beside = max((top - 2) % 48, (top + 2) % 48, key=counts.__getitem__)
    peak, other = (rest == 0) & (slots == top), (rest == 0) & (slots == beside)
    peak_dates = pd.unique(dates[peak])
    if events[other] @ np.isin(dates[other], peak_dates) <= (1 - _MIN_PEAK_SHARE) * counts[beside]:
        peak |= other
    return peak & (
        len(peak_dates) >= _MIN_PEAK_DATE_COUNT and events @ peak >= _MIN_PEAK_SHARE * counts.sum()
    )


def parse_tick(tick: Any) -> int | None:
    """A tick in nanoseconds."""
    if tick is None:
        return None
    try:
        if isinstance(tick, str) and tick.strip()[-1:].isalpha():
            length = pd.Timedelta(tick if any(map(str.isdigit, tick)) else f"1{tick}").value
        else:
            length = pd.Timedelta(tick).value if isinstance(tick, timedelta | np.timedelta64) else 0
    except (ValueError, OverflowError):
        length = 0
    if length <= 0:
        raise OptionError(
            f"tick must be a positive duration such as '1s', '15min' or '1D'; got {tick!r}."
        )
    return length


def to_local_times(times: NDArray[np.int64], timezone: tzinfo | None) -> NDArray[np.int64]:
    """Instants as a clock in this zone shows them."""
    if timezone is None:
        return times
    moments = pd.DatetimeIndex(times.view("datetime64[ns]"), tz="UTC")
    return moments.tz_convert(timezone).tz_localize(None).asi8


def floor_times(
    times: NDArray[np.int64], tick: int | None, timezone: tzinfo | None
) -> NDArray[np.int64]:
    """Numbers that are equal where times fall in one tick of the local clock."""
    if tick is None:
        return times
    local = to_local_times(times, timezone)
    # The hour that repeats when the clocks go back is two hours, but its day is one day.
    return (times if tick <= _HOUR else local) - local % tick


def get_start_times(
    log: EncodedLog, start_timestamp_key: str, *, strict: bool = True
) -> NDArray[np.int64]:
    """When each event started. A missing or late start is an error, or else means no duration."""
    ends = log.require_times("concurrency='interval'")
    starts = log.get_instants(start_timestamp_key, option="start_timestamp_key")
    if not strict:
        return np.where((starts == NO_TIME) | (starts > ends), ends, starts)
    for is_invalid, fault, advice in (
        (starts == NO_TIME, "lack a time", "Fill in the end time for events without duration"),
        (starts > ends, "start after they end", "Correct or remove them"),
    ):
        if is_invalid.any():
            case = log.case_ids.tolist()[log.case_of_event[is_invalid.argmax()]]
            raise LogError(
                f"By column {start_timestamp_key!r}, {is_invalid.sum()} event(s) {fault}, "
                f"the first in case {case!r}. {advice}."
            )
    return starts


def find_interval_stages(
    cases: NDArray[np.int64], starts: NDArray[np.int64], ends: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each event's first and last stage, a stage being a largest set of events that overlap.

    One event precedes another of its case exactly when its last stage is before the other's
    first. Stages are numbered through the whole log.
    """
    instant = starts == ends
    # At one time: intervals end, then instants start, instants end, and intervals start.
    phases = np.concatenate([np.where(instant, 1, 3), np.where(instant, 2, 0)]).astype(np.int8)
    order = np.lexsort((phases, np.concatenate([starts, ends]), np.tile(cases, 2)))
    is_start = order < len(starts)
    stages = np.zeros(len(order), dtype=np.int64)
    stages[order[1:]] = np.cumsum(is_start[1:] & ~is_start[:-1])
    return stages[: len(starts)], stages[len(starts) :]
