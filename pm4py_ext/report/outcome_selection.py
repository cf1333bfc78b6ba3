"""Finding the outcomes that a report should explain: setbacks, rework and lateness."""

import re
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext._display import format_duration
from pm4py_ext.logs.keys import Label
from pm4py_ext.logs.timestamps import parse_timedelta
from pm4py_ext.report.context import ReportContext
from pm4py_ext.report.wording import quote_label, round_duration

# A log does not say which steps are setbacks, so their names are the only evidence.
_SETBACK_WORD = re.compile(
    r"(?<![^\W_])(reject|declin|refus|den(y|ied|ial)|cancel|abort|withdraw|delet|storn|re-?open"
    r"|return|escalat|appeal|complain|disput|fail|remind|(credit|debt) collection"
    r"|ablehn|abgelehnt|afwijz|afgewezen|annul|rechaz|rejet|rifiut)[^\W_]*",
    re.IGNORECASE,
)
_MAX_ACTIVITY_OUTCOMES = 2
_MIN_CASE_SHARE, _MAX_CASE_SHARE, _MIN_CASE_COUNT = 0.02, 0.7, 10
_MAX_OVERLAP = 0.6
_LATE_QUANTILE = 0.8
# The step that an outcome answers precedes this share of it, and leaves it undecided.
_MIN_PRECEDING_SHARE, _MAX_DECIDED_RATE = 0.95, 0.9


@dataclass(frozen=True, eq=False)
class ReportedOutcome:
    #: The arguments of `explain_outcome`.
    outcome: Any
    after: Label | None
    #: A noun phrase, and what the cases that have it do.
    name: str
    predicate: str
    #: By case: whether it has had the outcome so far.
    is_affected: NDArray[np.bool_]
    #: The activities whose first occurrence is the outcome.
    activities: tuple[Label, ...] = ()
    #: Whether the report chose a limit so that a fixed share of the cases has the outcome.
    is_quantile: bool = False


def select_outcomes(context: ReportContext) -> list[ReportedOutcome]:
    """The given outcome, or those found in the log. Lateness comes last."""
    given = context.options.outcome
    if given is not None:
        return [_read_outcome(context, given)]
    selected: list[ReportedOutcome] = []
    for candidates in (_list_setbacks(context), _list_repeats(context), _list_endings(context)):
        for candidate in sorted(candidates, key=lambda c: -context.compute_impact(c.is_affected)):
            if len(selected) < _MAX_ACTIVITY_OUTCOMES and _is_informative(candidate, selected):
                selected.append(candidate)
    if limit := find_duration_limit(context):
        is_quantile = not isinstance(context.options.deadline, timedelta)
        selected.append(replace(_build_late_outcome(context, limit), is_quantile=is_quantile))
    return selected


def find_duration_limit(context: ReportContext) -> float | None:
    """In seconds: the deadline if it is a duration, else what four in five cases meet."""
    if isinstance(context.options.deadline, timedelta):
        return context.options.deadline.total_seconds()
    if context.log.times is None or context.export.is_running.all():
        return None
    curve = context.duration_curve
    seconds = np.fmin(curve.find_quantile(_LATE_QUANTILE), curve.times[-1])
    return round_duration(seconds) if seconds else None


def _read_outcome(context: ReportContext, outcome: Any) -> ReportedOutcome:
    log = context.log
    if isinstance(outcome, pd.Series):
        is_affected = log.case_ids.isin(outcome.index[outcome.fillna(False).astype(bool)])
        return ReportedOutcome(outcome, None, "The given outcome", "have the outcome", is_affected)
    labels = list(outcome) if pd.api.types.is_list_like(outcome) else [outcome]
    if not set(labels) <= set(log.activities):
        return _build_late_outcome(context, parse_timedelta(outcome).total_seconds())
    return _build_activity_outcome(context, labels, " or ".join(map(quote_label, labels)))


def _list_setbacks(context: ReportContext) -> list[ReportedOutcome]:
    """Activities whose names agree up to the setback word, as in "Rejected by …", are one."""
    groups: dict[str, list[Label]] = {}
    for activity in context.log.activities:
        if match := _SETBACK_WORD.search(str(activity)):
            groups.setdefault(str(activity)[: match.end()], []).append(activity)
    return [
        _build_activity_outcome(
            context, labels, quote_label(labels[0] if len(labels) == 1 else f"{prefix} …")
        )
        for prefix, labels in groups.items()
    ]


def _list_repeats(context: ReportContext) -> list[ReportedOutcome]:
    table = context.occurrences
    counts = table.loc[table["count"] > 1, "code"].value_counts()
    # A step that most of its cases repeat is routine, not rework.
    is_rework = counts < table["code"].value_counts()[counts.index] / 2
    return [
        ReportedOutcome(
            [label],
            label,
            f"Repeats of {quote_label(label)}",
            f"repeat {quote_label(label)}",
            context.flag_cases([label], min_count=2),
        )
        for label in (context.log.activities[code] for code in counts.index[is_rework][:1])
    ]


def _list_endings(context: ReportContext) -> list[ReportedOutcome]:
    """The second most common last activity, if it nearly always ends its case."""
    log = context.log
    counts = pd.Series(log.codes[log.starts[1:] - 1][~context.export.is_running]).value_counts()
    labels = [log.activities[code] for code in counts.index[1:2]]
    outcomes = [_build_activity_outcome(context, [label], quote_label(label)) for label in labels]
    return [x for x in outcomes if counts.iloc[1] >= _MAX_DECIDED_RATE * x.is_affected.sum()]


def _is_informative(candidate: ReportedOutcome, selected: list[ReportedOutcome]) -> bool:
    flags = candidate.is_affected
    return (
        flags.sum() >= _MIN_CASE_COUNT
        and _MIN_CASE_SHARE <= flags.mean() <= _MAX_CASE_SHARE
        and all((flags & x.is_affected).sum() <= _MAX_OVERLAP * flags.sum() for x in selected)
    )


def _build_late_outcome(context: ReportContext, seconds: float) -> ReportedOutcome:
    limit = format_duration(seconds)
    return ReportedOutcome(
        pd.Timedelta(seconds=seconds),
        None,
        f"Durations over {limit}",
        f"take more than {limit}",
        context.durations > seconds,
    )


def _build_activity_outcome(
    context: ReportContext, activities: list[Label], name: str
) -> ReportedOutcome:
    return ReportedOutcome(
        activities,
        _find_answered_step(context, activities),
        name,
        f"have {name}",
        context.flag_cases(activities),
        tuple(activities),
    )


def _find_answered_step(context: ReportContext, activities: list[Label]) -> Label | None:
    """The latest activity that precedes nearly every first occurrence of the outcome."""
    table, labels = context.occurrences, context.log.activities
    is_outcome = table["code"].isin(list(map(labels.index, activities)))
    outcome_positions = table[is_outcome].groupby("case")["first"].min()
    earlier = table[table["first"] < table["case"].map(outcome_positions)]
    steps = earlier.groupby("code")["first"].agg(["size", "mean"])
    steps = steps[
        (steps["size"] >= _MIN_PRECEDING_SHARE * len(outcome_positions))
        & (steps["size"] <= _MAX_DECIDED_RATE * np.bincount(table["code"])[steps.index])
        & (steps["mean"] > 0)
    ]
    return labels[steps["mean"].idxmax()] if len(steps) else None
