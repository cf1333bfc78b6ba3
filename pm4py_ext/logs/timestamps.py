"""The package's date grammar: columns of date text or date objects as exact datetimes."""

import re
from contextlib import suppress
from datetime import UTC, date, time, tzinfo
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pm4py_ext.errors import LogError, OptionError

Moment: TypeAlias = str | date | np.datetime64

#: What R, database dumps and spreadsheets write for a missing number or time.
MISSING_PATTERN = (
    r"(?i:|n/?a|<na>|na[nt]|none|nil|\(?null\)?|\\N|[-?]|0000-00-00[ 0:.]*"
    r"|#(n/a|nv|div/0!|value!|wert!|ref!|num!|name\?))"
)
_FIELDS = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>[^:]*?)(?:[T ,_]+(?P<hour>\d\d?)"
    r"[:.](?P<minute>[0-5]\d)(?:[:.](?P<second>[0-5]\d)?(?:[.,:](?P<fraction>\d{1,9}))?)?[ \pZ]*"
    r"(?P<meridiem>[AP]M)?\s*(?P<zone>(?:Z|UTC|GMT)?(?:[+-][01]\d(?::?[0-5]\d)?)?))?$"
)
_COMPACT = r"^(\d{8})[T _]?(\d\d)(\d\d)(\d\d)?(\D|$)", r"\1 \2:\3:\4\5"
# Text that is recognizably a date, whether or not `_FIELDS` can parse it. 1.13.20 is a version.
_DATE_SHAPE = (
    r"(?i)(\d{4}[-./] ?\d\d?[-./] ?\d\d?|\d\d?[-./] ?\d\d?[-./] ?\d{4}|\d\d?/\d\d?/\d\d"
    r"|\d\d[-.]\d\d[-.]\d\d|\d\d?[-./ ]+[a-zà-ž]{3,9}[-./, ]+\d{2,4}"
    r"|(19|20)\d\d[01]\d[0-3]\d(\d{4,6})?|([a-z]+, )?(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov"
    r"|dec)[a-z]*[-./ ]+\d\d?[-./, ]+\d{2,4})([T ,_].*)?|.{0,20}\d[T ]\d\d?:\d\d.{0,24}"
)
# Every separator is normalized to "-" before these apply.
_DAY_ORDERS = ("%d-%m", "%m-%d", "%d-%b", "%b-%d", "%d-%B", "%B-%d")
_DAY_FORMATS = ("%Y-%m-%d", *(f"{order}-%{year}" for year in "Yy" for order in _DAY_ORDERS))
# For times written as numbers: the milliseconds in one unit, and the epoch.
_EPOCHS = {"excel": (86_400_000, "1899-12-30"), "unix": (1000, "unix"), "unix_ms": (1, "unix")}


def match_pattern(values: pd.Series | pd.Index | pa.Array, pattern: str) -> np.ndarray:
    """Which strings match all of an RE2 pattern, which takes linear time on any input."""
    matches = pc.match_substring_regex(pa.array(values, pa.large_string()), f"^(?:{pattern})$")
    return np.array(matches.fill_null(False))


def sample_values(column: pd.Series) -> pa.Array:
    """The first values of a column that are neither missing nor marked as missing, as text."""
    head = column.array[np.append(~column.array.isna(), True).argmax() :][:100]
    sample = pa.array(map(str, head := np.asarray(head, object)[~head.isna()]), pa.string())
    sample = sample.filter(~match_pattern(sample, MISSING_PATTERN))
    return sample if len(sample) or not len(head) else sample_values(column[~column.isin(head)])


def has_dates(column: pd.Series) -> bool:
    """Whether most of a column's first values look like dates."""
    is_date = match_pattern(sample_values(column), _DATE_SHAPE)
    return bool(is_date.sum() > len(is_date) / 2)


def parse_clear_datetimes(column: pd.Series, timezone: tzinfo | None = None) -> pd.Series | None:
    """The column as datetimes if all of it is unambiguously dates. 20240106 may be an id."""
    with suppress(LogError):
        if has_dates(column) and not match_pattern(sample_values(column), r"\d+").any():
            return as_datetimes(column, column.name, timezone=timezone)
    return None


def as_datetimes(
    column: pd.Series, name: object, *, pattern: str | None = None, timezone: tzinfo | None = None
) -> pd.Series:
    """A column of datetimes or date text as pandas datetimes. `pattern` is `timestamp_format`.

    Times without an offset are read in `timezone`, and the result is given in it. With no
    `timezone` they stay naive, or count as UTC where other values have an offset.
    """
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind == "M":
        column = pa.array(column).to_pandas(date_as_object=False).set_axis(column.index)
    if pattern is None and pd.api.types.is_string_dtype(column):
        with suppress(pa.ArrowException):  # Arrow parses uniform ISO 8601 ten times faster.
            is_zoned = match_pattern(sample := sample_values(column), ".*:.*[Z+-].*").any()
            dtype = sample.cast(pa.timestamp("us", "UTC" if is_zoned else None)).type
            column = pa.array(column).cast(dtype).to_pandas().set_axis(column.index)
    if column.dtype.kind == "M":
        return _convert_timezone(column, name, timezone)
    codes, values = pd.factorize(column)
    text = pc.utf8_trim_whitespace(pa.array(values.astype(str), pa.string()))
    is_present = ~match_pattern(text, MISSING_PATTERN)
    if pattern is None:
        datetimes = _parse_text(text.filter(is_present), name, timezone)
    else:
        datetimes = _apply_format(pd.Series(values[is_present]), name, pattern)
    codes = np.append(np.where(is_present, is_present.cumsum() - 1, -1), -1)[codes]
    datetimes = _convert_timezone(datetimes, name, timezone)
    return pd.Series(datetimes.array.take(codes, allow_fill=True), column.index, copy=False)


def as_instant(moment: Moment, option: str, timezone: tzinfo | None) -> int:
    """An option's time in nanoseconds since 1970. Without an offset it is read in `timezone`."""
    try:
        parsed = as_datetimes(pd.Series([moment]), option).iloc[0]
    except LogError:
        parsed = None
    if pd.isna(parsed):
        raise OptionError(f"{option} must be a clear date, such as '2024-07-01'; got {moment!r}.")
    if parsed.tzinfo is None:
        parsed = parsed.tz_localize(timezone, ambiguous=True, nonexistent="shift_forward")
    tick_length = int(np.timedelta64(1, parsed.unit) / np.timedelta64(1, "ns"))
    return int(parsed.asm8.view(np.int64)) * tick_length


def parse_timedelta(value: object) -> pd.Timedelta:
    """An option's duration, or a ValueError. pandas abbreviates weeks only."""
    return pd.Timedelta(re.sub(r"\s*weeks?\b", "W", value) if isinstance(value, str) else value)


def _apply_format(values: pd.Series, name: object, pattern: str) -> pd.Series:
    """Parse text by `timestamp_format`. pandas passes a workbook's date cells through."""
    if pattern in _EPOCHS and not any(isinstance(x, date) for x in values.head(1)):
        unit, origin = _EPOCHS[pattern]
        counts = pd.to_numeric(values.astype(str).str.replace(",", "."), errors="coerce") * unit
        datetimes = pd.to_datetime(counts.round(), unit="ms", origin=origin, errors="coerce")
    else:
        is_zoned = "%z" in pattern.lower()
        try:
            datetimes = pd.to_datetime(values, format=pattern, utc=is_zoned, errors="coerce")
        except ValueError as error:
            raise LogError(f"timestamp_format={pattern!r} is invalid: {error}") from None
    if datetimes.hasnans:
        raise _build_date_error(name, values[datetimes.isna()].iloc[0], repr(pattern))
    return datetimes


def _parse_text(text: pa.Array, name: object, timezone: tzinfo | None) -> pd.Series:
    fields = pc.extract_regex(pc.replace_substring_regex(text, *_COMPACT), _FIELDS)
    if fields.null_count:
        raise _build_date_error(name, text.filter(fields.is_null())[0].as_py())
    day, hour, minute, second, fraction, meridiem, zone = fields.flatten()
    hours, minutes, seconds, nanoseconds = (
        pc.utf8_rpad(digits, width, "0").cast(pa.int64()).to_numpy()
        for digits, width in ((hour, 1), (minute, 1), (second, 1), (fraction, 9))
    )
    is_am, is_pm = match_pattern(meridiem, "(?i)AM"), match_pattern(meridiem, "(?i)PM")
    hours = hours + 12 * (is_pm & (hours < 12)) - 12 * (is_am & (hours == 12))
    clock = ((hours * 60 + minutes) * 60 + seconds) * 10**9 + nanoseconds
    if (is_invalid := clock > np.where(is_am, 12, 24) * 3600 * 10**9).any():
        raise _build_date_error(name, text.filter(is_invalid)[0].as_py())
    days, zones = day.dictionary_encode(), zone.dictionary_encode()
    dates = _parse_days(days.dictionary.to_pandas(), name)
    # A placeholder such as 9999-12-31 is outside the range of nanoseconds.
    unit = "ns" if (clock % 1000).any() and dates.dt.year.between(1678, 2261).all() else "us"
    clock = clock.astype("timedelta64[ns]").astype(f"timedelta64[{unit}]")
    local = pd.Series(dates.to_numpy("datetime64[D]")[days.indices] + clock)
    if not (is_zoned := match_pattern(zone, ".+")).any():
        return local
    offsets = zones.dictionary.to_pandas().str.replace("(?i)[a-z]", "", regex=True)
    shifts = [time.fromisoformat(f"00:00{offset or 'Z'}").utcoffset() for offset in offsets]
    aware = (local - np.array(shifts, "timedelta64[s]")[zones.indices]).dt.tz_localize("UTC")
    return aware.where(is_zoned, _convert_timezone(local.mask(is_zoned), name, timezone or UTC))


def _parse_days(days: pd.Series, name: object) -> pd.Series:
    """Parse all dates in the one format that fits them all."""
    dashed = days.str.replace(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", regex=True)
    dashed = dashed.str.replace(r"[-./, ]+", "-", regex=True)
    candidates = [pd.to_datetime(dashed, format=x, errors="coerce") for x in _DAY_FORMATS]
    best, *others = sorted(candidates, key=lambda dates: dates.isna().sum())
    # 31/01/24 also fits a leading two-digit year. That order is rare, and unknown with dots, so it
    # competes only if it gives the shorter period. With dashes, an equal period suffices.
    year_first = pd.to_datetime(days.str.replace("/", "-"), format="%y-%m-%d", errors="coerce")
    saving = (best.max() - best.min()) - (year_first.max() - year_first.min())
    if not year_first.hasnans and (best.hasnans or saving.days + days.str.contains("-").any() > 0):
        best, others = (year_first, []) if best.hasnans else (best, [*others, year_first])
    if best.hasnans:
        raise _build_date_error(name, days[best.isna()].iloc[0])
    for other in [x for x in others if not x.hasnans and (x != best).any()]:
        index = (other != best).argmax()
        raise LogError(
            f"In column {name!r}, {days[index]!r} could be {best[index]:%d %B %Y} or "
            f"{other[index]:%d %B %Y}. Give read_log a timestamp_format such as '%d/%m/%Y %H:%M'."
        )
    return best


def _convert_timezone(datetimes: pd.Series, name: object, timezone: tzinfo | None) -> pd.Series:
    if timezone is None or datetimes.dt.tz is not None:
        return datetimes.dt.tz_convert(timezone) if timezone else datetimes
    local = datetimes.dt.tz_localize(timezone, ambiguous="NaT", nonexistent="NaT")
    if (is_unclear := local.isna() & datetimes.notna()).any():
        raise LogError(
            f"Column {name!r} holds {datetimes[is_unclear].iloc[0]}, which a clock change in "
            f"{timezone} skips or repeats. Write the times with their offsets, or omit timezone."
        )
    return local


def _build_date_error(name: object, value: str, pattern: str = "of the column") -> LogError:
    return LogError(
        f"Column {name!r} holds {value!r}, which is not a date in the format {pattern}. Correct "
        "it, or give read_log a timestamp_format: a pattern such as '%d/%m/%Y %H:%M', or for "
        f"numbers one of {', '.join(map(repr, _EPOCHS))}."
    )
