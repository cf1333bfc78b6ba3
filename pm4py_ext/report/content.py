"""The parts of a report, independent of how they are rendered."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import pandas as pd
from matplotlib.figure import Figure

from pm4py_ext.logs.keys import Label
from pm4py_ext.report.wording import format_text

CaseIds: TypeAlias = Collection[Label]


@dataclass(frozen=True, eq=False)
class Finding:
    """One sentence. If it counts cases, `case_ids` holds them and `total` is their denominator."""

    text: str
    case_ids: CaseIds | None = None
    total: int | None = None
    #: The share of the cases plus the share of the case time that it concerns. At 0 the finding
    #: is no candidate for the first screen.
    impact: float = 0.0
    #: How the cases were counted, where the sentence does not say.
    method: str = ""


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    values: Any
    format_value: Callable[[Any], str] = format_text
    is_predicted: bool = False
    #: A value `v` links to the element whose id is this prefix followed by `v`.
    link_prefix: str = ""

    @property
    def is_numeric(self) -> bool:
        return self.format_value is not format_text


@dataclass(frozen=True, eq=False)
class Table:
    #: The element id in the page, and the stem of the CSV file.
    name: str
    caption: str
    columns: list[Column]
    #: By row: the cases behind it, or None.
    case_ids: Sequence[CaseIds | None] | None = None
    #: Whether the first column holds case ids, which then open their case.
    lists_cases: bool = False
    #: The rows shown until the reader asks for more.
    page_size: int = 8

    @property
    def row_count(self) -> int:
        return len(self.columns[0].values)


@dataclass(frozen=True, eq=False)
class Drawing:
    caption: str
    figure: Figure


@dataclass(frozen=True, eq=False)
class DetailLevels:
    """Versions of one drawing by the label of their control. The first is shown."""

    drawings: dict[str, Drawing]


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True, eq=False)
class Omission:
    """Columns, cases or activities that an analysis left out, or an assumption that it made."""

    subject: str
    reason: str
    case_ids: CaseIds | None = None


@dataclass(frozen=True, eq=False)
class KeyFigure:
    value: str
    label: str
    case_ids: CaseIds | None = None


Block: TypeAlias = str | Finding | Table | Drawing | DetailLevels | Heading


@dataclass(frozen=True, eq=False)
class Section:
    blocks: list[Block] = field(default_factory=list)
    omissions: list[Omission] = field(default_factory=list)
    key_figures: list[KeyFigure] = field(default_factory=list)
    #: Why the analysis could not run.
    failure: str | None = None

    @property
    def findings(self) -> list[Finding]:
        return [block for block in self.blocks if isinstance(block, Finding)]


@dataclass(frozen=True, eq=False)
class Report:
    title: str
    description: str
    key_figures: list[KeyFigure]
    headlines: list[Finding]
    #: By title.
    sections: dict[str, Section]
    #: By case id: `start`, `duration` in seconds, `is_open` and `path`, an index into `paths`.
    cases: pd.DataFrame
    #: The distinct sequences of indices into `activities`.
    paths: list[tuple[int, ...]]
    activities: tuple[Label, ...]

    def iterate_blocks(self, block_type: type) -> Iterator[Any]:
        for section in self.sections.values():
            yield from (block for block in section.blocks if isinstance(block, block_type))

    def tabulate_findings(self) -> pd.DataFrame:
        """The result of `write_report`."""
        rows = [
            (title, finding) for title, part in self.sections.items() for finding in part.findings
        ]
        case_ids = [None if row.case_ids is None else tuple(row.case_ids) for _, row in rows]
        ranks = {finding: rank for rank, finding in enumerate(self.headlines, 1)}
        return pd.DataFrame(
            {
                "section": pd.Series([title for title, _ in rows], dtype=str),
                "text": pd.Series([finding.text for _, finding in rows], dtype=str),
                "count": pd.Series(
                    [ids if ids is None else len(ids) for ids in case_ids], dtype="Int64"
                ),
                "total": pd.Series([finding.total for _, finding in rows], dtype="Int64"),
                "case_ids": pd.Series([ids or () for ids in case_ids], dtype=object),
                "rank": pd.Series([ranks.get(finding) for _, finding in rows], dtype="Int64"),
                "method": pd.Series([finding.method for _, finding in rows], dtype=str),
            }
        )
