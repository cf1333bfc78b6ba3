"""CSV and xlsx files as tables of cells, indexed by row number."""

import csv
import io
import re
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, BinaryIO

import chardet
import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from python_calamine import CalamineError, CalamineWorkbook

from pm4py_ext.errors import LogError
from pm4py_ext.logs.files.columns import HEADER_SEARCH_ROWS, Roles, find_header, find_label_roles

_SAMPLE_BYTES = 2**16
_BLOCK_BYTES = 2**20


def read_csv(file: BinaryIO, chosen: Roles, encoding: str | None) -> tuple[pd.DataFrame, str]:
    """The table, and the file's delimiter."""
    content = _convert_to_utf8(file.read(), encoding)
    sample = io.StringIO(content[:_SAMPLE_BYTES].decode(errors="ignore"), newline="")
    lines = list(islice(sample, HEADER_SEARCH_ROWS))
    # The sniffer's regular expressions take quadratic time on long cells.
    abridged = re.sub(r'[^,;\t|"\r\n]{64,}|\0', "x", "".join(lines))
    dialect = clevercsv.Sniffer().sniff(abridged, delimiters=list(",;\t|"))
    delimiter = (dialect and dialect.delimiter) or ","

    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [(list(map(_normalize_text, row)), reader.line_num) for row in reader]
    header, names = find_header([row for row, _ in rows], chosen)
    find_label_roles(names, chosen)
    header_line = rows[header][1]
    body = memoryview(content)[len("".join(lines[:header_line]).encode()) :]
    if has_quotes := b'"' in content:
        body = _check_quotes(body, delimiter, header_line)
    table = _parse_rows(body, delimiter, names, has_quotes)
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        columns = dict(zip(names, threads.map(_normalize_cells, table.columns), strict=True))
    return _drop_non_events(pd.DataFrame(columns, copy=False), header_line), delimiter


def _convert_to_utf8(content: bytes, encoding: str | None) -> bytes:
    is_ascii = content.isascii()
    # The first accent may come on the last line, so all of a file that has any is examined.
    size = _SAMPLE_BYTES if is_ascii else len(content)
    encoding = encoding or chardet.detect(content, max_bytes=size, prefer_superset=True)["encoding"]
    if is_ascii and "a".encode(encoding or "utf-8") == b"a":
        return content
    try:
        return content.decode(encoding or "utf-8").replace("\ufeff", "").encode()
    except UnicodeError as error:
        raise LogError(f"The file is not text in this encoding ({error}). Pass encoding.") from None


def _check_quotes(body: memoryview, delimiter: str, header_line: int) -> memoryview:
    """Strip spaces around quoted cells, and refuse the stray quotes at which Arrow merges rows."""
    ends = rf"{delimiter}\r\n"
    cell = rf'("([^"]|"")*"| *([^" {ends}][^{ends}]*)?)'
    valid = f"^({cell}[{ends}])*{cell}$"
    if pc.match_substring_regex(pa.scalar(body, pa.large_binary()), valid).as_py():
        return body

    def strip_cell(match: re.Match[bytes]) -> bytes:
        if match[1] is None:
            line = header_line + len(bytes(body[: match.end()]).splitlines())
            raise LogError(f"The quote on line {line} is never closed before a delimiter. Fix it.")
        return match[1]

    quoted = rf'(?<![^{ends}]) *+(?:("(?:[^"]++|"")*+") *+(?![^{ends}])|")'
    return memoryview(re.sub(quoted.encode(), strip_cell, body))


def _parse_rows(body: memoryview, delimiter: str, names: list[str], has_quotes: bool) -> pa.Table:
    ragged: list[Any] = []

    def skip_blank_row(row: Any) -> str:
        if row.text.replace(delimiter, "").strip():
            ragged.append(row)
        return "error" if ragged else "skip"

    parsing = pyarrow.csv.ParseOptions(delimiter=delimiter, invalid_row_handler=skip_blank_row)
    parsing.newlines_in_values, parsing.ignore_empty_lines = has_quotes, False
    converting = pyarrow.csv.ConvertOptions(check_utf8=False, strings_can_be_null=True)
    converting.column_types, converting.null_values = dict.fromkeys(names, pa.large_string()), [""]
    # Arrow parses small blocks fastest, but a row must fit in a block.
    for block_size in (_BLOCK_BYTES, min(len(body) + 1, 2**31 - 1)):
        reading = pyarrow.csv.ReadOptions(column_names=names, block_size=block_size)
        try:
            return pyarrow.csv.read_csv(pa.py_buffer(body), reading, parsing, converting)
        except pa.ArrowInvalid as error:
            cause = error
        if ragged:
            raise LogError(
                f"The row {ragged[0].text[:200]!r} has {ragged[0].actual_columns} fields where the "
                f"header has {len(names)}. The file is cut short, or a value needs quotes."
            )
    raise LogError(f"The file has no readable rows below its header ({cause}).")


def _normalize_cells(cells: pa.ChunkedArray) -> pd.Series:
    # As signed bytes, NUL and non-ASCII text are below 1, and white space is below 33.
    min_byte = min(np.frombuffer(x.buffers()[2], np.int8).min(initial=33) for x in cells.chunks)
    if min_byte < 1 or (min_byte < 33 and pc.ascii_trim_whitespace(cells) != cells):
        encoded = cells.combine_chunks().dictionary_encode()
        values = [_normalize_text(value) or None for value in encoded.dictionary.to_pylist()]
        cells = pa.array(values, pa.large_string()).take(encoded.indices)
    return cells.to_pandas()


def _normalize_text(text: str) -> str:
    """Make text that looks the same be the same, or one activity would count as two."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ").replace("\0", "").strip()


def read_excel(file: BinaryIO, chosen: Roles, sheet: str | None) -> pd.DataFrame:
    """The table on the named sheet, or on the only sheet that holds a log."""
    try:
        workbook = CalamineWorkbook.from_filelike(file)
        if sheet is not None and sheet not in workbook.sheet_names:
            raise LogError(f"There is no sheet {sheet!r}. Pass one of {workbook.sheet_names}.")
        titles = workbook.sheet_names if sheet is None else [sheet]
        sheets = [workbook.get_sheet_by_name(x, load_merged_cells=False) for x in titles]
    except CalamineError as error:
        raise LogError(f"The workbook is damaged or protected ({error}). Save it again.") from None
    logs = {}
    for source in sorted(sheets, key=lambda x: x.height):
        rows = [list(map(_convert_cell, row)) for row in source.to_python(False)]
        try:
            header, names = find_header(rows, chosen)
            find_label_roles(names, chosen)
            logs[source.name] = pd.DataFrame(rows[header + 1 :], None, names, object), header + 1
        except LogError as error:
            last_error = error
    if len(logs) > 1:
        raise LogError(f"Sheets {list(logs)} each hold a log. Pass one of them as sheet.")
    if not logs:
        raise last_error
    return _drop_non_events(*logs.popitem()[1])


def _convert_cell(cell: Any) -> Any:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**63:
        return int(cell)  # Excel stores every number as a float, case ids included.
    return (_normalize_text(str(cell)) or None) if isinstance(cell, str | bool) else cell


def _drop_non_events(table: pd.DataFrame, header_line: int) -> pd.DataFrame:
    """Drop empty rows, empty unnamed columns, and the repeated headers of concatenated files."""
    table.index += header_line + 1
    unnamed = [name for name in table if name.startswith("(column ")]
    table = table.drop(columns=[name for name in unnamed if table[name].isna().all()])
    matches = [table[name] == name for name in table.columns.drop(unnamed, errors="ignore")[:2]]
    is_dropped = np.all(matches, axis=0) | np.all([x.isna() for _, x in table.items()], axis=0)
    return table[~is_dropped] if is_dropped.any() else table
