"""The data behind a page's tables and case lists, compressed for embedding."""

import base64
import json
import zlib
from typing import Any

import numpy as np
import pandas as pd

from pm4py_ext._display import format_duration
from pm4py_ext.report.content import CaseIds, Column, Report, Table
from pm4py_ext.report.wording import format_date

# Table rows get no link to their cases beyond this many compressed bytes. Findings always do.
_MAX_CASE_SET_BYTES = 1_000_000


class Payload:
    """Collects what the page's script needs while the template is rendered."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._case_ids = report.cases.index
        self._case_sets: dict[bytes, int] = {}
        self._tables: dict[str, Any] = {}
        self._optional_bytes = 0

    def add_case_set(self, case_ids: CaseIds | None, *, is_optional: bool = False) -> int | None:
        """The index of this set of cases in the payload, or None if it is empty or over budget."""
        if case_ids is None or not len(case_ids):
            return None
        if is_optional and self._optional_bytes > _MAX_CASE_SET_BYTES:
            return None
        labels = case_ids if isinstance(case_ids, pd.Index) else pd.Index(list(case_ids))
        is_member = np.zeros(len(self._case_ids), dtype=np.bool_)
        is_member[self._case_ids.get_indexer(labels)] = True
        bitmap = np.packbits(is_member, bitorder="little").tobytes()
        if is_optional and bitmap not in self._case_sets:
            self._optional_bytes += len(zlib.compress(bitmap, 1))
        return self._case_sets.setdefault(bitmap, len(self._case_sets))

    def add_table(self, table: Table) -> dict[str, Any]:
        """Register a table, and return its encoded `columns` and its `sets` by row."""
        encoded: dict[str, Any] = {
            "columns": list(map(_encode_column, table.columns)),
            "sets": None,
        }
        if table.case_ids is not None:
            encoded["sets"] = [self.add_case_set(ids, is_optional=True) for ids in table.case_ids]
            encoded["sizes"] = [0 if ids is None else len(ids) for ids in table.case_ids]
        if table.lists_cases:
            encoded["cases"] = self._case_ids.get_indexer(table.columns[0].values).tolist()
            # The script takes these texts from the list of all cases.
            self._tables[table.name] = encoded | {"columns": [None, *encoded["columns"][1:]]}
        else:
            self._tables[table.name] = encoded
        return encoded

    def compress_content(self) -> str:
        report, cases = self._report, self._report.cases
        columns = [
            Column("Started", pd.to_datetime(cases["start"]).dt.floor("D"), format_date),
            Column("Duration", cases["duration"], format_duration),
            Column("Status", cases["is_open"].map({True: "open", False: "finished"})),
        ]
        content = {
            "caseIds": list(map(str, self._case_ids.tolist())),
            "caseColumns": list(map(_encode_column, columns)),
            "casePaths": cases["path"].tolist(),
            "paths": report.paths,
            "activities": list(map(str, report.activities)),
            "tables": self._tables,
        }
        text = json.dumps(content, separators=(",", ":")).encode()
        # One JSON line, then the bitmaps of the case sets.
        return base64.b64encode(zlib.compress(b"".join([text, b"\n", *self._case_sets]))).decode()


def _encode_column(column: Column) -> dict[str, list[Any]]:
    """The distinct `texts`, in ascending order for numbers, and each row's index into them."""
    values = pd.Index(column.values, tupleize_cols=False)
    if column.format_value is format_duration:
        # Formatting every distinct wait of a large log would take seconds.
        mantissas, exponents = np.frexp(values.to_numpy(dtype=np.float64))
        values = pd.Index(np.ldexp(mantissas.round(5), exponents))
    codes, distinct = values.factorize(sort=column.is_numeric)
    texts = np.array(["", *map(column.format_value, distinct.tolist())], dtype=object)
    text_codes, distinct_texts = pd.factorize(texts)
    return {"texts": distinct_texts.tolist(), "codes": text_codes[codes + 1].tolist()}
