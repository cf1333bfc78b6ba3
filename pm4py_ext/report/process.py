"""The section on the process: its map and its common paths."""

from itertools import groupby

import numpy as np

from pm4py_ext._display import format_duration
from pm4py_ext.discovery.summaries import format_share
from pm4py_ext.logs.keys import Label
from pm4py_ext.report.content import (
    Column,
    DetailLevels,
    Drawing,
    Finding,
    Omission,
    Section,
    Table,
)
from pm4py_ext.report.context import ReportContext
from pm4py_ext.report.wording import format_count, format_fraction, list_labels
from pm4py_ext.vis.bottlenecks import draw_bottlenecks, list_omitted_activities

_MAX_STEPS_BY_LEVEL = {"Main steps": 14, "More": 25, "Most": 45}
_MAX_PATH_COUNT, _MAX_PATH_LENGTH = 5, 40


def build_process_section(context: ReportContext) -> Section:
    section = Section()
    if context.log.times is not None and len(context.bottlenecks):
        _add_map(context, section)
    if not context.export.is_running.all():
        _add_paths(context, section)
    return section


def _add_map(context: ReportContext, section: Section) -> None:
    drawings, omitted = {}, []
    for level, max_steps in _MAX_STEPS_BY_LEVEL.items():
        omitted = list_omitted_activities(context.bottlenecks, max_steps)
        caption = f"Not drawn: {list_labels(omitted)}." if omitted else "Every activity is drawn."
        drawings[level] = Drawing(
            caption, draw_bottlenecks(context.bottlenecks, max_steps=max_steps)
        )
        if max_steps >= len(context.bottlenecks):
            break
    section.blocks.append(DetailLevels(drawings))
    if omitted:
        reason = "Too rare for the most detailed map: " + "; ".join(map(str, omitted))
        section.omissions.append(Omission(f"{len(omitted):,} activities", reason))


def _add_paths(context: ReportContext, section: Section) -> None:
    log, is_finished = context.log, ~context.export.is_running
    variants, total = log.variants, int(is_finished.sum())
    counts = np.bincount(variants.of_case[is_finished])
    path_count = np.count_nonzero(counts)
    common = np.argsort(-counts, kind="stable")[: min(_MAX_PATH_COUNT, path_count)]
    members = [is_finished & (variants.of_case == variant) for variant in common]
    text = (
        f"{format_fraction(counts[common[0]], total, 'finished cases')} take the most common of "
        f"{path_count:,} different paths."
        if path_count > 1
        else f"All {total:,} finished cases take the same path."
    )
    section.blocks.insert(0, Finding(text, log.case_ids[members[0]], total))
    is_listed = variants.lengths[common] <= _MAX_PATH_LENGTH
    common, members = common[is_listed], [members[index] for index in np.flatnonzero(is_listed)]
    paths = [variants.codes[variants.starts[v] : variants.starts[v + 1]] for v in common]
    columns = [
        Column("Path", [_format_path([log.activities[code] for code in path]) for path in paths]),
        Column("Finished cases", counts[common], format_count),
        Column("Share", counts[common] / total, format_share),
    ]
    if log.times is not None:
        medians = [np.median(context.durations[is_member]) for is_member in members]
        columns.append(Column("Median duration", medians, format_duration))
    case_ids = [log.case_ids[is_member] for is_member in members]
    section.blocks.append(Table("paths", "Common paths", columns, case_ids))


def _format_path(activities: list[Label]) -> str:
    runs = [(activity, len(list(run))) for activity, run in groupby(activities)]
    return " → ".join(f"{name} ({count} times)" if count > 1 else str(name) for name, count in runs)
