"""The first screen: what the log is, its key figures and the findings that matter most."""

import numpy as np
import pandas as pd

from pm4py_ext._display import format_duration
from pm4py_ext.report.content import Finding, KeyFigure, Section
from pm4py_ext.report.context import ReportContext
from pm4py_ext.report.wording import format_date

_MAX_HEADLINE_COUNT = 5
_MIN_HEADLINE_IMPACT = 0.02
# Beyond this ratio, the finished cases' median alone would mislead.
_MAX_MEDIAN_RATIO = 1.1


def describe_log(context: ReportContext) -> str:
    log = context.log
    activity_count = np.count_nonzero(np.bincount(log.codes))
    sizes = (
        f"{len(log.codes):,} events in {log.case_count:,} cases, with {activity_count:,} activities"
    )
    if log.times is None:
        return f"{sizes}. There are no times, so events are taken in the order of their rows."
    first, last = map(format_date, context.convert_times([log.times.min(), log.times.max()]))
    return f"{sizes}, from {first} to {last}."


def list_key_figures(context: ReportContext) -> list[KeyFigure]:
    log, is_open = context.log, context.export.is_running
    figures = [
        KeyFigure(f"{log.case_count:,}", "cases", log.case_ids),
        KeyFigure(f"{is_open.sum():,}", "open cases", log.case_ids[is_open]),
    ]
    if log.times is not None and not is_open.all():
        median = float(np.median(context.durations[~is_open]))
        label = "median duration of finished cases"
        if (eventual := context.duration_curve.find_quantile(0.5)) > _MAX_MEDIAN_RATIO * median:
            label += f" (about {format_duration(eventual)} with the open ones)"
        figures.append(KeyFigure(format_duration(median), label))
    return figures


def select_headlines(sections: dict[str, Section]) -> list[Finding]:
    """The findings with the highest impact. Each section's best comes before any second one."""
    candidates = [
        (rank, finding)
        for section in sections.values()
        for rank, finding in enumerate(sorted(section.findings, key=lambda f: -f.impact)[:2])
        if finding.impact >= _MIN_HEADLINE_IMPACT
    ]
    candidates.sort(key=lambda candidate: (candidate[0], -candidate[1].impact))
    selected = [finding for _, finding in candidates[:_MAX_HEADLINE_COUNT]]
    return sorted(selected, key=lambda finding: -finding.impact)


def tabulate_cases(context: ReportContext) -> pd.DataFrame:
    """`Report.cases`."""
    log = context.log
    cases = pd.DataFrame(
        {"start": None, "duration": np.nan, "is_open": context.export.is_running}, log.case_ids
    )
    if log.times is not None:
        cases["start"] = context.convert_times(log.times[log.starts[:-1]]).tz_localize(None)
        cases["duration"] = context.durations
    cases["path"] = log.variants.of_case
    # The page lists the outlier cases by id alone.
    cases = cases.reindex(log.case_ids.append(context.export.outlier_case_ids))
    return cases.assign(path=cases["path"].fillna(-1).astype(np.int64))
