"""The section on where time is lost."""

from typing import Any

import numpy as np
import pandas as pd

from pm4py_ext._display import format_duration
from pm4py_ext.discovery.summaries import format_share
from pm4py_ext.features.censoring_options import build_censoring_options
from pm4py_ext.logs.keys import DEFAULT_KEYS, START_TIMESTAMP_KEY
from pm4py_ext.performance.bottlenecks import select_long_cases
from pm4py_ext.performance.observation import ReadingOptions, observe_cases
from pm4py_ext.performance.steps import format_block
from pm4py_ext.report.content import Block, Column, Finding, Section, Table
from pm4py_ext.report.context import ReportContext
from pm4py_ext.report.wording import format_count, format_fraction, quote_label

_MAX_STEP_FINDINGS, _MIN_STEP_SHARE = 2, 0.1
_MAX_LISTED_STEPS = 100
# Beyond this ratio a few long waits make the total, and the median alone would mislead.
_MAX_MEAN_RATIO = 3
_MIN_LONG_CASE_COUNT = 5
_MAX_NAMED_ACTIVITIES = 20


def build_delays_section(context: ReportContext) -> Section:
    steps, total = context.bottlenecks, context.log.case_count
    if not steps["share"].any():
        return Section(["No time passes between the events of any case."])
    blocks: list[Block] = [
        Finding(
            f"{format_share(step.share)} of all case time passes {_format_step(step)}, "
            f"{_format_wait(step)}, in {format_fraction(step.case_count, total)}.",
            step.case_ids,
            total,
            impact=0 if rank else step.share,
        )
        for rank, step in enumerate(steps.head(_MAX_STEP_FINDINGS).itertuples())
        if not rank or step.share >= _MIN_STEP_SHARE
    ]
    blocks += [*_describe_long_cases(context), *_describe_rework(context)]
    return Section([*blocks, _tabulate_steps(steps.head(_MAX_LISTED_STEPS))])


def _format_step(step: Any) -> str:
    if step.source == step.target:
        return f"between one {quote_label(step.source)} and the next"
    return f"between {quote_label(step.source)} and {quote_label(step.target)}"


def _format_wait(step: Any) -> str:
    median, mean = step.median_wait.total_seconds(), step.total_wait.total_seconds() / step.count
    if mean > _MAX_MEAN_RATIO * median:
        return (
            f"{format_duration(mean)} on average although the median is {format_duration(median)}"
        )
    return f"a median of {format_duration(median)} each time"


def _describe_long_cases(context: ReportContext) -> list[Finding]:
    steps, is_finished = context.bottlenecks, ~context.export.is_running
    options = ReadingOptions(
        DEFAULT_KEYS, START_TIMESTAMP_KEY, build_censoring_options(**context.censoring_arguments)
    )
    is_long = observe_cases(context.source, options, select_long_cases)
    extra_seconds = steps["long_case_extra"].dt.total_seconds()
    if is_long.sum() < _MIN_LONG_CASE_COUNT or not extra_seconds.sum() > 0:
        return []
    step, total = steps.loc[extra_seconds.idxmax()], int(is_finished.sum())
    text = (
        f"The slowest {format_fraction(is_long.sum(), total, 'finished cases')} take "
        f"{format_duration(extra_seconds.sum())} longer than the rest on average, and lose most "
        f"{_format_step(step)}: {format_duration(extra_seconds.max())} each."
    )
    excess_share = extra_seconds.max() * is_long.sum() / _sum_seconds(steps["total_wait"])
    # The main bottleneck is on the first screen already.
    return [Finding(text, context.log.case_ids[is_long], total, excess_share * (step.name != 0))]


def _describe_rework(context: ReportContext) -> list[Finding]:
    log, steps = context.log, context.bottlenecks
    repeats = context.occurrences[context.occurrences["count"] > 1]
    if repeats.empty:
        return []
    case_ids, counts = log.case_ids[np.unique(repeats["case"])], np.bincount(repeats["code"])
    share = _sum_seconds(steps["rework_wait"]) / _sum_seconds(steps["total_wait"])
    text = (
        f"{format_fraction(len(case_ids), log.case_count)} repeat a step, most often "
        f"{quote_label(log.activities[counts.argmax()])}, and {format_share(share)} of all case "
        "time leads up to such repeats."
    )
    return [Finding(text, case_ids, log.case_count, share)]


def _sum_seconds(durations: pd.Series) -> float:
    return float(durations.dt.total_seconds().sum())


def _tabulate_steps(steps: pd.DataFrame) -> Table:
    def build_duration_column(name: str, column: str) -> Column:
        return Column(name, steps[column].dt.total_seconds(), format_duration)

    columns = [
        Column("From", [format_block(block, _MAX_NAMED_ACTIVITIES) for block in steps["source"]]),
        Column("To", [format_block(block, _MAX_NAMED_ACTIVITIES) for block in steps["target"]]),
        Column("Share of all time", steps["share"], format_share),
        Column("Times taken", steps["count"], format_count),
        build_duration_column("Median wait", "median_wait"),
        build_duration_column("Total wait", "total_wait"),
    ]
    if "total_processing" in steps:
        columns.append(build_duration_column("Of which work", "total_processing"))
    return Table("waits", "The steps that take most time", columns, steps["case_ids"].tolist())
