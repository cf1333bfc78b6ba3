"""The last section: the activities of the log, and one list of everything that was left out."""

import numpy as np
import pandas as pd

from pm4py_ext.report.content import Column, Omission, Section, Table
from pm4py_ext.report.context import ReportContext
from pm4py_ext.report.wording import format_count

_ALL_SECTIONS = "All"


def build_omissions_section(
    context: ReportContext, notes: list[str], sections: dict[str, Section]
) -> Section:
    """`notes` says how the log was read."""
    export = context.export
    general = [Omission("Note", note) for note in [*notes, *export.notes]]
    if len(export.outlier_case_ids):
        reason = "They have a date far outside the other events."
        subject = f"{len(export.outlier_case_ids):,} cases"
        general.append(Omission(subject, reason, export.outlier_case_ids))
    general += [
        Omission(f"Column {name}", f"Not used by the models: {reason}.")
        for name, reason in context.schema.excluded.items()
    ]
    rows = {(omission.subject, omission.reason): (_ALL_SECTIONS, omission) for omission in general}
    for title, section in sections.items():
        for omission in section.omissions:
            rows.setdefault((omission.subject, omission.reason), (title, omission))
    columns = [
        Column("What", [subject for subject, _ in rows]),
        Column("Why", [reason for _, reason in rows]),
        Column("Section", [title for title, _ in rows.values()]),
    ]
    case_ids = [omission.case_ids for _, omission in rows.values()]
    table = Table("left-out", "Left out or assumed", columns, case_ids, page_size=50)
    return Section([table if rows else "Nothing was left out.", _tabulate_activities(context)])


def _tabulate_activities(context: ReportContext) -> Table:
    log = context.log
    codes = {
        "Events": log.codes,
        "Cases": context.occurrences["code"],
        "First in a case": log.codes[log.starts[:-1]],
        "Last in a case": log.codes[log.starts[1:] - 1],
    }
    counts = pd.DataFrame(
        {name: np.bincount(values, minlength=len(log.activities)) for name, values in codes.items()}
    )
    counts = counts[counts["Events"] > 0].sort_values("Events", ascending=False, kind="stable")
    columns = [Column(name, counts[name], format_count) for name in codes]
    labels = Column("Activity", [log.activities[code] for code in counts.index])
    return Table("activities", "All activities", [labels, *columns])
