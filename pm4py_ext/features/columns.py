"""A log's column as numbers or as category codes."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pm4py_ext.errors import LogError
from pm4py_ext.features.column_names import suggests_code
from pm4py_ext.logs.encoding import EncodedLog
from pm4py_ext.logs.keys import Label
from pm4py_ext.logs.timestamps import MISSING_PATTERN, match_pattern

_MISSING_TEXT = re.compile(MISSING_PATTERN)
_NUMBER_TEXT = re.compile(r"[-+]?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?")
# Integers stored as text are codes if they have at most this many distinct values.
_MAX_TEXT_CODE_COUNT = 12


@dataclass(frozen=True, eq=False)
class Column:
    """A column in event order: numbers or indices into `categories`, with NaN where missing."""

    log: EncodedLog
    name: Hashable
    values: NDArray[np.float64]
    categories: tuple[Label, ...] | None
    is_datetime: bool = False

    @cached_property
    def known_events(self) -> NDArray[np.intp]:
        return np.flatnonzero(~np.isnan(self.values))

    @cached_property
    def _is_first_known(self) -> NDArray[np.bool_]:
        return np.diff(self.log.case_of_event[self.known_events], prepend=-1) > 0

    @cached_property
    def first_known_events(self) -> NDArray[np.intp]:
        """For each case that has a value, the first event with one."""
        return self.known_events[self._is_first_known]

    @cached_property
    def _change_count(self) -> int:
        values = self.values[self.known_events]
        return int(np.count_nonzero((values[1:] != values[:-1]) & ~self._is_first_known[1:]))

    @property
    def varies_within_case(self) -> bool:
        return self._change_count > 0

    @cached_property
    def case_values(self) -> NDArray[np.float64]:
        """Each case's first known value."""
        values = np.full(self.log.case_count, np.nan)
        events = self.first_known_events
        values[self.log.case_of_event[events]] = self.values[events]
        return values

    @cached_property
    def describes_case(self) -> bool:
        """Whether it is constant in nearly every case, and usually on the case's first event."""
        case_count = len(self.first_known_events)
        start_count = int(np.count_nonzero(~np.isnan(self.values[self.log.starts[:-1]])))
        return self._change_count <= 0.02 * case_count and start_count >= 0.8 * case_count

    def sample_events(self, max_count: int) -> NDArray[np.intp]:
        """At most `max_count` evenly spaced events that have a value."""
        return self.known_events[:: len(self.known_events) // max_count + 1]


def read_column(log: EncodedLog, name: Hashable, is_categorical: bool) -> Column:
    """Infer whether a column holds numbers or categories, unless `is_categorical` says so."""
    column = log.table.get_column(name)
    kind = column.dtype.kind
    if kind in "mM" or (kind in "iuf" and not is_categorical):
        values = read_numbers(column, name)[log.rows]
        if kind in "mM" or not _is_code(name, values):
            return Column(log, name, values, None, is_datetime=kind == "M")
    # The table may hold rows that are not among this log's events.
    codes, distinct = factorize_values(column.take(log.rows))
    if not is_categorical and kind not in "iuf" and _are_quantities(distinct):
        numbers = _parse_numbers(distinct)
        if not _is_code(name, numbers):
            return Column(log, name, numbers[codes], None)
    return Column(log, name, np.where(codes < 0, np.nan, codes), tuple(distinct))


def read_numbers(column: pd.Series, name: Hashable) -> NDArray[np.float64]:
    """Finite floats or NaN. Dates become seconds since 1970, and durations seconds."""
    if column.dtype.kind == "M":
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind in "biuf":
        numbers = column.to_numpy(dtype=np.float64, na_value=np.nan)
        return np.where(np.isfinite(numbers), numbers, np.nan)
    codes, distinct = factorize_values(column)
    try:
        return _parse_numbers(distinct)[codes]
    except ValueError as error:
        raise LogError(
            f"Column {name!r} held numbers in training, but not here ({error}). "
            "Correct such values or leave them empty."
        ) from None


def factorize_values(column: pd.Series) -> tuple[NDArray[np.intp], list[Label]]:
    """Codes, with -1 for a missing value, and the distinct values in types that JSON has."""
    try:
        codes, distinct = column.array.factorize()
    except TypeError:
        codes, distinct = column.map(str, na_action="ignore").array.factorize()
    values = (np.asarray(distinct) if column.dtype.kind in "iuf" else distinct).tolist()
    if not set(map(type, values)) <= {str, int, bool}:
        values = [_convert_to_label(value) for value in values]
    return codes, values


def sample_type_indices(column: pd.Series) -> NDArray[np.intp]:
    """A few row indices from which `read_column` infers the same type as from all rows."""
    if column.dtype.kind in "iufmM":
        return np.flatnonzero(column.notna())[:1]
    codes, distinct = factorize_values(column)
    known = [code for code, value in enumerate(distinct) if not is_missing_text(value)]
    non_numbers = (code for code in known if _is_non_number(distinct[code]))
    selected = [
        *(known or range(len(distinct)))[: _MAX_TEXT_CODE_COUNT + 1],
        *islice(non_numbers, 1),
    ]
    return np.array([np.argmax(codes == code) for code in selected], dtype=np.intp)


def _is_code(name: Hashable, values: NDArray[np.float64]) -> bool:
    return suggests_code(name) and not np.any(values % 1 > 0)


def is_missing_text(value: Label) -> bool:
    """Whether it is a marker such as "NA". Among other text than numbers, that is a category."""
    return isinstance(value, str) and _MISSING_TEXT.fullmatch(value.strip()) is not None


def _is_non_number(value: Label) -> bool:
    return not (_NUMBER_TEXT.fullmatch(str(value).strip()) or is_missing_text(value))


def _are_quantities(values: list[Label]) -> bool:
    # The first few values settle most columns, without the cost of compiling a pattern in Arrow.
    if any(map(_is_non_number, values[:_MAX_TEXT_CODE_COUNT])):
        return False
    texts = _trim_texts(values)
    is_number = match_pattern(texts, _NUMBER_TEXT.pattern)
    if not match_pattern(texts.filter(~is_number), MISSING_PATTERN).all():
        return False
    return is_number.sum() > _MAX_TEXT_CODE_COUNT or not all(
        isinstance(value, str) and "." not in value for value in compress(values, is_number)
    )


def _parse_numbers(values: list[Label]) -> NDArray[np.float64]:
    """The values as floats, followed by a NaN for the code -1."""
    is_known = ~match_pattern(_trim_texts(values), MISSING_PATTERN)
    numbers = np.full(len(values) + 1, np.nan)
    numbers[:-1][is_known] = np.array(values, dtype=object)[is_known]
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _trim_texts(values: list[Label]) -> pa.Array:
    return pc.utf8_trim_whitespace(pa.array(list(map(str, values)), pa.large_string()))


def _convert_to_label(value: Any) -> Label:
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, float):
        # A column of codes turns into floats as soon as one is missing.
        return int(value) if value.is_integer() else value if np.isfinite(value) else str(value)
    return value if isinstance(value, int) else str(value)
