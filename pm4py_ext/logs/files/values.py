"""Column types: typed values keep theirs, and text is converted if the whole column is clear."""

import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import tzinfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.extensions import take

from pm4py_ext.errors import LogError
from pm4py_ext.logs import timestamps
from pm4py_ext.logs.timestamps import MISSING_PATTERN, match_pattern, sample_values

_BOOLEANS = {"true": True, "false": False, "wahr": True, "falsch": False}
_GROUPING = {".": "[, \u202f']", ",": "[. \u202f']"}
_UNIT = "[$€£¥%]|EUR|USD"
_MAX_MISFIT_SHARE_TO_WARN = 0.1
_INTEGER = r"(0|[1-9]\d{0,14})"


def _build_number_pattern(mark: str) -> str:
    """Codes do not match: 007, very long digit strings, and 12E3 without a sign or a fraction."""
    whole, power = rf"({_INTEGER}|[1-9]\d?\d?({_GROUPING[mark]}\d{{3}})+)", r"[012]?\d\d?"
    return rf"(?i)[+-]?({whole}(e[+-]{power})?|{whole}?[{mark}]\d+(e[+-]?{power})?|inf(inity)?)"


class _NumberParser:
    """A column's distinct values, and the decimal marks under which all of them are numbers."""

    def __init__(self, column: pd.Series, decimal: str | None) -> None:
        self.column, self.index, (self.codes, values) = column, column.index, pd.factorize(column)
        self.strings = pa.array(values.astype(str), pa.string())
        self.is_typed = np.zeros(len(values), dtype=bool)
        if values.dtype == object:
            self.is_typed[:] = [isinstance(value, int | float) for value in values]
        self.is_text = ~self.is_typed & ~match_pattern(self.strings, MISSING_PATTERN)
        self.text = self.strings.filter(self.is_text)
        units = [re.escape(x) for x in re.findall(_UNIT, str(self.text[:1].to_pylist()))]
        self.has_unit = any(units) and match_pattern(self.text, f".*{units[0]}.*").all()
        if self.has_unit:
            self.text = pc.replace_substring_regex(self.text, f" ?{units[0]} ?", "")
        self.fits = {x: match_pattern(self.text, _build_number_pattern(x)) for x in decimal or ".,"}
        self.marks = [mark for mark, fit in self.fits.items() if fit.all()]
        is_proven = len(self.marks) == 1 and (decimal or self.find_text(f"[{self.marks[0]}]"))
        #: The decimal mark that the option states or the column's own values prove.
        self.proven_mark = self.marks[0] if is_proven else None

    def find_text(self, pattern: str) -> list[str]:
        return self.text.filter(match_pattern(self.text, f".*{pattern}.*"))[:1].to_pylist()

    def parse_numbers(self, file_mark: str | None, file_has_grouping: bool) -> pd.Series:
        """The column as numbers if it clearly is, else as text."""
        name, mark = self.column.name, self.proven_mark or file_mark or "."
        if len(self.marks) == 2 and file_mark is None and (ambiguous := self.find_text("[.,]")):
            raise LogError(
                f"In column {name!r}, {ambiguous[0]!r} may have a decimal mark or a thousands "
                "separator. Pass decimal='.' or decimal=','."
            )
        cause, misfits = "is not a number", self.text.filter(~max(self.fits.values(), key=np.sum))
        if self.marks and not self.proven_mark:
            # 101,102 may be a list, unless a unit or another column shows digit grouping.
            is_clear = mark in self.marks and (mark == "," or self.has_unit or file_has_grouping)
            separator = _GROUPING[mark] if mark in self.marks else ""
            cause, misfits = "needs decimal=", [] if is_clear else self.find_text(separator)
        if len(misfits):
            is_rare = len(misfits) < _MAX_MISFIT_SHARE_TO_WARN * len(self.strings)
            if (self.marks or is_rare) and not (misfit := str(misfits[0])).isdigit():
                warnings.warn(f"Column {name!r} is kept as text: {misfit!r} {cause}.", stacklevel=2)
            return as_text(self.column)
        plain = pc.replace_substring_regex(self.text, _GROUPING[mark], "")
        numbers = np.full(len(self.strings), np.nan)
        numbers[self.is_text] = pc.replace_substring(plain, ",", ".").cast(pa.float64())
        numbers[self.is_typed] = self.strings.filter(self.is_typed).cast(pa.float64())
        is_whole = (numbers == numbers.round().clip(-(2**53), 2**53)).all()
        numbers = numbers.astype(int if is_whole and not self.find_text(f"[{mark}eE]") else float)
        return pd.Series(take(numbers, self.codes, allow_fill=True), self.index, copy=False)


def infer_types(
    table: pd.DataFrame, decimal: str | None, default_decimal: str | None, timezone: tzinfo
) -> dict[str, pd.Series]:
    """The columns of a CSV or xlsx file as numbers, booleans, datetimes or text."""
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        results = threads.map(lambda x: _convert_column(x[1], decimal, timezone), table.items())
    columns = dict(zip(table, results, strict=True))
    parsers = {name: x for name, x in columns.items() if isinstance(x, _NumberParser)}
    marks = set(filter(None, [default_decimal, *(x.proven_mark for x in parsers.values())]))
    is_grouped = any(x.proven_mark == "." and x.find_text(_GROUPING["."]) for x in parsers.values())
    mark = marks.pop() if len(marks) == 1 else None  # 1.234 takes the mark that all agree on.
    return columns | {name: x.parse_numbers(mark, is_grouped) for name, x in parsers.items()}


def _convert_column(column: pd.Series, decimal: str | None, zone: tzinfo) -> object:
    """The typed column, or a `_NumberParser` if it depends on the file's decimal mark."""
    text, sample = as_text(column), sample_values(column)
    if (datetimes := timestamps.parse_clear_datetimes(text, zone)) is not None:
        return datetimes
    if len(sample) and set(map(str.lower, sample.to_pylist())) <= _BOOLEANS.keys():
        codes, words = pd.factorize(text)
        flags = words.str.lower().map(_BOOLEANS).to_numpy()
        if flags.dtype == bool:
            return pd.Series(take(flags, codes, allow_fill=True), text.index, copy=False)
    if len(sample) and all(match_pattern(x, f"-?{_INTEGER}").all() for x in (sample, text)):
        return pa.array(text).cast(pa.int64()).to_pandas().set_axis(text.index)
    if (durations := column.infer_objects()).dtype.kind == "m":
        return durations
    is_numeric = match_pattern(sample, rf"([-+.,'\d\pZeE]|{_UNIT})*\d([.,\deE\pZ]|{_UNIT})*").any()
    return _NumberParser(column, decimal) if is_numeric else text


def as_text(column: pd.Series) -> pd.Series:
    """Any column as text, with its missing values still missing. Whole floats lose their ".0"."""
    if isinstance(column.dtype, pd.StringDtype):
        return column
    values = column.convert_dtypes() if column.dtype.kind == "f" else column
    return values.astype(str).mask(column.isna())


def convert_arrow_column(values: pa.ChunkedArray) -> pd.Series:
    """A pandas column. Integers with gaps become floats only if that rounds none of them."""
    column = values.to_pandas()
    if values.type == pa.int64() and values.null_count and column.abs().max() >= 2**53:
        return values.to_pandas(types_mapper=lambda _: pd.Int64Dtype())
    return column
