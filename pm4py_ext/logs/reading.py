"""Opening a log file as a frame with pm4py's column names."""

import codecs
import gzip
import os
import zlib
from collections.abc import Sequence
from datetime import UTC, date, tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from pm4py_ext._options import check_choice
from pm4py_ext.errors import LogError, OptionError
from pm4py_ext.logs import keys
from pm4py_ext.logs.encoding import encode_log, sort_events, to_instants
from pm4py_ext.logs.files import columns
from pm4py_ext.logs.files.columns import ROLE_OPTIONS, TIME_ROLES, Roles
from pm4py_ext.logs.files.values import as_text, convert_arrow_column, infer_types
from pm4py_ext.logs.files.xes import read_xes
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, LIFECYCLE_KEY, TIMESTAMP_KEY
from pm4py_ext.logs.lifecycle import keep_completions, pair_intervals
from pm4py_ext.logs.timestamps import as_datetimes

_SHEET_EXTENSIONS = (".csv", ".tsv", ".txt", ".xlsx")
_EXTENSIONS = (".xes", ".parquet", *_SHEET_EXTENSIONS)
# The columns by which Celonis and bupaR order the events of one instant.
_TIE_BREAKERS = ("_sorting", ".order")


def read_log(
    path: str | os.PathLike[str],
    *,
    case_id_key: str | None = None,
    activity_key: str | Sequence[str] | None = None,
    timestamp_key: str | Sequence[str] | bool | None = None,
    start_timestamp_key: str | Sequence[str] | None = None,
    lifecycle_key: str | None = None,
    timestamp_format: str | None = None,
    timezone: str | tzinfo | None = None,
    encoding: str | None = None,
    lifecycle: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read an XES, CSV, TSV, Parquet or xlsx file; XES and CSV may be gzipped.

    Where the file can be read in two ways, the error names the option that settles it.

    Parameters
    ----------
    path : str or path
        The file.
    case_id_key, activity_key, timestamp_key, start_timestamp_key, lifecycle_key : str, optional
        The columns that hold these. Several activity columns are joined with "+", and a date
        column may be followed by a clock column. `timestamp_key=False` reads a log without times.
    timestamp_format : str, optional
        A `strptime` pattern, or "excel", "unix" or "unix_ms" for times written as numbers.
    timezone, encoding : str, optional
        The zone of the result and of times without an offset (UTC by default); the text encoding.
    lifecycle : {None, "complete", "intervals"}
        "complete" keeps only completions. "intervals" also gives each its `start_timestamp`.
    decimal : {None, ".", ","}
        The decimal mark, for numbers such as 1.234 that fit both.
    sheet : str, optional
        The sheet of a workbook that holds several logs.

    Returns
    -------
    DataFrame
        The events with pm4py's column names, case by case and in order of time.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import pm4py_ext as px
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "export.csv")
    ...     _ = path.write_text("Case ID;Task;Time\\n007;Pay;13.01.2024\\n007;Order;05.01.2024\\n")
    ...     px.read_log(path)
      case:concept:name concept:name            time:timestamp
    0               007        Order 2024-01-05 00:00:00+00:00
    1               007          Pay 2024-01-13 00:00:00+00:00
    """
    check_choice("lifecycle", lifecycle, (None, "complete", "intervals"))
    check_choice("decimal", decimal, (None, ".", ","))
    try:
        codecs.lookup(encoding or "utf-8")
        zone = (timezone or UTC) if isinstance(timezone, tzinfo | None) else ZoneInfo(timezone)
    except (LookupError, ValueError, TypeError, OSError) as error:
        raise OptionError(
            f"encoding and timezone must be names such as 'cp1252' and 'Europe/Berlin': {error}"
        ) from None
    if not isinstance(path, str | os.PathLike):
        raise LogError(f"read_log takes the path of a file; got {type(path).__name__}.")
    options = (case_id_key, activity_key, timestamp_key, start_timestamp_key, lifecycle_key)
    listed: Any = [list(key) if isinstance(key, list | tuple) else [key] for key in options]
    chosen: Roles = {x: names for x, names in zip(ROLE_OPTIONS, listed, strict=True) if any(names)}
    file_path = Path(path).expanduser()
    extension = Path(file_path.name.lower().removesuffix(".gz")).suffix
    table, default_decimal = _read_table(file_path, extension, chosen, zone, encoding, sheet)
    if table.empty:
        raise LogError(f"{path} holds no events.")
    roles = columns.find_label_roles(list(table), chosen, guess := extension != ".xes")
    cases = pd.factorize(_join_columns(table, roles, CASE_ID_KEY))[0]
    roles = roles if timestamp_key is False else columns.find_time_roles(table, cases, roles, guess)
    result = _build_key_columns(table, roles, timestamp_format, zone)
    others = table.drop(columns=[names[0] for names in roles.values() if len(names) == 1])
    if extension in _SHEET_EXTENSIONS:
        others = infer_types(others, decimal, default_decimal, zone)
    result |= {f"original:{name}" if name in result else name: x for name, x in others.items()}
    frame = _sort_frame(pd.DataFrame(result, copy=False), cases)
    if lifecycle is not None:
        has_intervals = lifecycle == "intervals" and keys.START_TIMESTAMP_KEY in frame
        if LIFECYCLE_KEY not in frame and not has_intervals:
            raise columns.build_role_error(LIFECYCLE_KEY, list(others))
        frame = keep_completions(frame) if lifecycle == "complete" else pair_intervals(frame)
    return frame.reset_index(drop=True)


def _read_table(
    path: Path, extension: str, chosen: Roles, zone: tzinfo, encoding: str | None, sheet: str | None
) -> tuple[pd.DataFrame, str | None]:
    """The file's rows, and the decimal mark that its format implies."""
    if extension not in _EXTENSIONS:
        raise LogError(
            f"Cannot read {path}: its name must end in one of {', '.join(_EXTENSIONS)}. Open an "
            "OCEL with pm4py.read_ocel2 or pm4py.read_ocel. discover_poset_model takes it as it "
            "is, and other calls take pm4py.ocel_flattening(ocel, object_type)."
        )
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        if extension == ".parquet":
            return _read_parquet(path), None
        with opener(path, "rb") as file:
            if extension == ".xes":
                return read_xes(file, zone, encoding), None
            from pm4py_ext.logs.files import sheets

            if extension == ".xlsx":
                return sheets.read_excel(file, chosen, sheet), None
            table, delimiter = sheets.read_csv(file, chosen, encoding)
            return table, "." if delimiter == "," else None
    except (OSError, EOFError, zlib.error, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise LogError(f"Cannot read {path}: {cause}.") from None


def _read_parquet(path: Path) -> pd.DataFrame:
    stored = pyarrow.parquet.read_table(path.resolve(strict=True))
    table = stored.to_pandas()
    table = table.reset_index(drop=not any(table.index.names)).rename(columns=str)
    integers = [x for x in table.select_dtypes(float) if pa.types.is_integer(stored[x].type)]
    return table.assign(**{name: convert_arrow_column(stored[name]) for name in integers})


def _build_key_columns(
    table: pd.DataFrame, roles: Roles, pattern: str | None, zone: tzinfo
) -> dict[str, pd.Series]:
    order = [role for role in (CASE_ID_KEY, ACTIVITY_KEY, TIMESTAMP_KEY, *roles) if role in roles]
    result = {role: _join_columns(table, roles, role) for role in dict.fromkeys(order)}
    if time_roles := [role for role in TIME_ROLES if role in roles]:
        names = [name for role in time_roles for name in roles[role]]
        if isinstance(table[names[0]].iloc[0], date) and len(names) > len(time_roles):
            pattern = None  # It describes text, not a workbook's date cells.
        # Starts and ends are parsed together, since a date in one may settle the other's format.
        times = pd.concat([result[role] for role in time_roles], ignore_index=True)
        times = as_datetimes(times, " and ".join(names), pattern=pattern, timezone=zone)
        for offset, role in zip((0, len(table)), time_roles, strict=False):
            result[role] = times.iloc[offset : offset + len(table)].set_axis(table.index)
    return result


def _join_columns(table: pd.DataFrame, roles: Roles, role: str) -> pd.Series:
    """The role's column. Ids and activities are text, since pm4py refuses other types."""
    if len(names := roles[role]) == 1:
        return table[names[0]] if role in TIME_ROLES else as_text(table[names[0]])
    first, *others = (as_text(table[name]) for name in names)
    if role in TIME_ROLES:
        return first.str.replace(r"[T ]0?0:00[:.0]*$", "", regex=True).str.cat(others, sep=" ")
    joined = first.str.cat(others, sep="+")
    if joined.nunique() < len(pd.concat([first, *others], axis=1).dropna().drop_duplicates()):
        raise LogError(f"Joining {names} with '+' merges different values. Join them yourself.")
    return joined


def _sort_frame(frame: pd.DataFrame, cases: np.ndarray) -> pd.DataFrame:
    """Validate the events and sort them as pm4py's functions expect, with cases in file order."""
    rows, times = np.arange(len(frame)), np.zeros(len(frame), dtype=np.int64)
    if frame.filter([CASE_ID_KEY, ACTIVITY_KEY, TIMESTAMP_KEY]).isna().any(axis=None):
        rows = np.sort(encode_log(frame, role="file").rows)
    if TIMESTAMP_KEY in frame:
        times = to_instants(frame[TIMESTAMP_KEY], TIMESTAMP_KEY)[0]
    for name in [x for x in frame if x.lower() in _TIE_BREAKERS and frame[x].dtype.kind in "iuf"]:
        rows = rows[np.argsort(frame[name].to_numpy(float, na_value=np.nan)[rows], kind="stable")]
    rows = rows[sort_events(cases[rows], times[rows])]
    return frame if np.array_equal(rows, np.arange(len(frame))) else frame.take(rows)
