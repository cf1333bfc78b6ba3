"""The `deadline` argument of `predict_overdue`."""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext.errors import LogError, OptionError
from pm4py_ext.logs.encoding import EncodedLog, to_instants
from pm4py_ext.logs.timestamps import Moment, as_datetimes, as_instant, parse_timedelta

#: A duration from the start of the case, a time, or a Series of either by case id.
Deadline: TypeAlias = Moment | timedelta | np.timedelta64 | pd.Series | Mapping[Any, Any]

# Deadlines such as 9999-12-31 saturate, so that differences fit in int64 nanoseconds.
_MAX_INSTANT, _MAX_DURATION = 2**62, pd.Timedelta(days=36_500)
_ADVICE = (
    'deadline must be a duration such as "30 days", a time such as "2024-07-01", or a Series of '
    "these by case id"
)


def parse_deadline(deadline: Deadline) -> Moment | pd.Timedelta | pd.Series:
    """A time, a Timedelta, or a Series of datetimes or timedeltas with a unique index."""
    if isinstance(deadline, Mapping | pd.Series):
        values = pd.Series(deadline).dropna().infer_objects()
        if not values.index.is_unique:
            raise OptionError("The index of deadline must hold each case id once.")
        if values.dtype.kind in "biuf" and len(values):
            raise OptionError(f"{_ADVICE}; got a Series of {values.dtype}.")
        if len(values) and isinstance(values.iloc[0], str):
            durations = values.map({text: _parse_duration(text) for text in values.unique()})
            values = pd.to_timedelta(durations) if durations.notna().all() else values
        return values if values.dtype.kind == "m" else as_datetimes(values, "deadline")
    if isinstance(deadline, date | np.datetime64):
        return deadline
    if (duration := _parse_duration(deadline)) is not None:
        return duration
    if isinstance(deadline, str):
        try:
            return as_datetimes(pd.Series([deadline]), "deadline").iloc[0]
        except LogError:
            pass
    raise OptionError(f"{_ADVICE}; got {deadline!r:.200}.")


def _parse_duration(value: object) -> pd.Timedelta | None:
    """A non-negative duration, or None for any other value."""
    # pandas reads a bare number as nanoseconds, and a date such as "20240701" likewise.
    has_unit = isinstance(value, str) and any(map(str.isalpha, value))
    if not has_unit and not isinstance(value, timedelta | np.timedelta64):
        return None
    try:
        duration = parse_timedelta(value)
    except ValueError:
        return None
    return duration if duration >= pd.Timedelta(0) else None


def resolve_deadlines(
    log: EncodedLog, deadline: Moment | pd.Timedelta | pd.Series
) -> NDArray[np.int64]:
    """By case: the result of `parse_deadline` in nanoseconds since 1970."""
    start_times = log.require_times("predict_overdue")[log.starts[:-1]]
    if isinstance(deadline, pd.Timedelta):
        return start_times + min(deadline, _MAX_DURATION).value
    if not isinstance(deadline, pd.Series):
        instant = as_instant(deadline, "deadline", log.timezone)
        return np.full(log.case_count, min(max(instant, -_MAX_INSTANT), _MAX_INSTANT))
    indices = deadline.index.get_indexer(log.case_ids)
    if (indices < 0).any():
        missing = log.case_ids[indices < 0].tolist()
        raise OptionError(
            f"deadline has no value for {len(missing):,} case(s), the first being {missing[0]!r}."
        )
    values = deadline.take(indices)
    if values.dtype.kind == "m":
        return start_times + values.clip(upper=_MAX_DURATION).dt.as_unit("ns").array.asi8
    if values.dt.tz is None:
        is_summer_time = np.ones(len(values), dtype=np.bool_)
        values = values.dt.tz_localize(log.timezone, is_summer_time, "shift_forward")
    return to_instants(values, "deadline")[0].clip(-_MAX_INSTANT, _MAX_INSTANT)
