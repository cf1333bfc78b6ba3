"""A report's tables as CSV files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from pm4py_ext._display import format_duration
from pm4py_ext._files import write_atomically
from pm4py_ext.logs.keys import EOS
from pm4py_ext.report.content import CaseIds, Column, Report, Table
from pm4py_ext.report.wording import format_text

_FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")


def write_tables(report: Report, directory: Path) -> None:
    """Write NAME.csv for the findings and each table, and NAME-cases.csv for their case ids."""
    findings = report.tabulate_findings()
    _write_table(directory, "findings", findings, findings.pop("case_ids").tolist())
    for table in report.iterate_blocks(Table):
        frame = pd.concat(map(_convert_column, table.columns), axis="columns")
        _write_table(directory, table.name, frame, table.case_ids)


def _convert_column(column: Column) -> pd.Series:
    name = f"{column.name} (predicted)" if column.is_predicted else column.name
    values = pd.Series(list(column.values), name=name)
    if column.format_value is format_duration:
        return (values / 86_400).rename(f"{name} (days)")
    return values


def _write_table(
    directory: Path, name: str, frame: pd.DataFrame, case_ids: Sequence[CaseIds | None] | None
) -> None:
    if case_ids is not None:
        frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row")).reset_index()
        rows = [
            (row, case_id)
            for row, members in enumerate(case_ids, 1)
            for case_id in (() if members is None else members)
        ]
        _write_csv(directory / f"{name}-cases.csv", pd.DataFrame(rows, columns=["row", "case id"]))
    _write_csv(directory / f"{name}.csv", frame)


def _write_csv(path: Path, frame: pd.DataFrame) -> None:
    columns = [
        values if values.dtype.kind in "biufM" else values.map(_escape_formula)
        for _, values in frame.items()
    ]
    escaped = pd.concat(columns, axis="columns").rename(columns=_escape_formula)
    with write_atomically(path) as file:
        # Spreadsheets need the byte order mark to read UTF-8.
        escaped.to_csv(
            file, index=False, encoding="utf-8-sig", errors="replace", lineterminator="\r\n"
        )


def _escape_formula(value: Any) -> Any:
    """Prefix the text that a spreadsheet would run as a formula with an apostrophe."""
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_SIGNS):
        return f"'{value}"
    return format_text(value) if value is EOS else value
