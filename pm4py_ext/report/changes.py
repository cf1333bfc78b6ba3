"""The section on when the process changed."""

from dataclasses import replace
from typing import Any

import pandas as pd

from pm4py_ext.conformance.drift.detection import CONTROL_FLOW, discover_change_points
from pm4py_ext.discovery.summaries import format_share
from pm4py_ext.report.content import Block, Column, Drawing, Finding, Section, Table
from pm4py_ext.report.context import ReportContext
from pm4py_ext.report.wording import format_count, format_date, format_fraction, quote_label
from pm4py_ext.vis.change_points import draw_change_points

_MAX_CHANGE_POINTS = 5
_MAX_LISTED_CHANGES = 5
_CLOCKS = {
    "case start": "it started",
    "step": "it first got there",
    "next step": "it first moved on from there",
}
_ALMOST_A_SECOND = pd.Timedelta(seconds=1) - pd.Timedelta(nanoseconds=1)


def build_changes_section(context: ReportContext) -> Section:
    points = discover_change_points(
        context.source, max_count=_MAX_CHANGE_POINTS, **context.learning_arguments
    )
    if points.empty:
        return Section([Finding("The steps, the durations and the mix of cases did not change.")])
    findings = [_describe_point(point, context.log.case_count) for point in points.itertuples()]
    strongest = max(findings, key=lambda finding: finding.impact)
    blocks: list[Block] = [x if x is strongest else replace(x, impact=0) for x in findings]
    rows = [
        (point.time, change)
        for point in points.itertuples()
        for change in point.changes[:_MAX_LISTED_CHANGES]
    ]
    changes = [change for _, change in rows]
    columns = [
        Column("From", [time for time, _ in rows], format_date),
        Column("What changed", [change.statement for change in changes]),
        Column("Among", [change.population for change in changes]),
        Column("Before", [change.before.rate for change in changes], format_share),
        Column("After", [change.after.rate for change in changes], format_share),
        Column("Cases before", [change.before.total for change in changes], format_count),
        Column("Cases after", [change.after.total for change in changes], format_count),
    ]
    case_ids = [change.after.case_ids for change in changes]
    blocks.append(Drawing("Each change over the whole log", draw_change_points(points)))
    return Section([*blocks, Table("changes", "Everything that changed", columns, case_ids)])


def _select_changes(changes: tuple[Any, ...]) -> list[Any]:
    """The strongest change, unless a step that came or went says nearly as much more simply.

    A step that changed the other way follows it, since it is often the one that was replaced.
    """
    steps = [change for change in changes if change.kind == "occurrence"]
    steps.sort(key=lambda change: -abs(change.rate_difference))
    if not steps or abs(steps[0].rate_difference) < abs(changes[0].rate_difference) / 2:
        return [changes[0]]
    opposites = [x for x in steps if x.rate_difference * steps[0].rate_difference < 0]
    return [steps[0], *opposites[:1]]


def _describe_point(point: Any, case_count: int) -> Finding:
    change, *counterparts = _select_changes(point.changes)
    before, after = change.before, change.after
    statement = change.statement[0].lower() + change.statement[1:]
    noun = change.population.removeprefix("the ")
    text = (
        f"From {format_date(point.time)}, {statement} in "
        f"{format_fraction(after.count, after.total, noun)}, against "
        f"{format_share(before.rate)} before"
    )
    for other in counterparts:
        text += (
            f", while {quote_label(other.subject[0])} went from {format_share(other.before.rate)} "
            f"to {format_share(other.after.rate)}"
        )
    first, last, split = (
        f"{time:%Y-%m-%d %H:%M:%S}"
        for time in (change.first_start, change.last_start + _ALMOST_A_SECOND, change.split_time)
    )
    method = (
        f"Among the cases that started from {first} to {last}. A case counts as after the change "
        f"if {_CLOCKS[change.clock]} at {split} or later."
    )
    impact = abs(after.rate - before.rate) * after.total / case_count
    # A shift in waits or in the case mix is usually less of an event than a new procedure.
    weight = 1 if point.perspective == CONTROL_FLOW else 0.5
    return Finding(f"{text}.", after.case_ids, after.total, weight * impact, method)
