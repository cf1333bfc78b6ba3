"""The section on open cases: when each will end, what comes next, and its risks."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from pm4py_ext._display import format_duration
from pm4py_ext.discovery.summaries import format_share
from pm4py_ext.errors import InputError
from pm4py_ext.report.backtest import run_backtest
from pm4py_ext.report.content import Block, Column, Finding, Heading, Section, Table
from pm4py_ext.report.context import ReportContext
from pm4py_ext.report.forecast import Forecast, forecast_open_cases
from pm4py_ext.report.outcome_selection import find_duration_limit, select_outcomes
from pm4py_ext.report.wording import format_date, format_fraction, format_text, quote_label

_MIN_SECOND_STEP_PROBABILITY = 0.15
_REASON_COUNT = 2


def build_open_cases_section(context: ReportContext) -> Section:
    export, log = context.export, context.log
    if not export.is_running.any():
        return Section([Finding("No case is open.")])
    cases = np.flatnonzero(export.is_running)
    counts = np.bincount(log.codes[log.starts[cases + 1] - 1])
    text = (
        f"{format_fraction(len(cases), log.case_count)} are open, most often after "
        f"{quote_label(log.activities[counts.argmax()])}."
    )
    method = "A case counts as open if cases like it, idle for as long, usually had another step."
    method = method if export.model.rule.is_inferred else "By the given rule for finished cases."
    blocks: list[Block] = [Finding(text, log.case_ids[cases], log.case_count, method=method)]
    columns = [
        Column("Case", log.case_ids[cases]),
        Column(
            "Last step", [log.activities[code] for code in log.codes[log.starts[cases + 1] - 1]]
        ),
    ]
    if export.idle_seconds is None:
        return Section([*blocks, Table("open-cases", "Open cases", columns, lists_cases=True)])

    columns.append(Column("Idle for", export.idle_seconds[cases], format_duration))
    deadline = context.options.deadline
    if deadline is None and (limit := find_duration_limit(context)):
        deadline = pd.Timedelta(seconds=limit)
    outcome = next((x for x in context.compute_once(select_outcomes) if x.activities), None)
    try:
        forecast = forecast_open_cases(
            context.source,
            context.learning_arguments,
            context.options.random_state,
            deadline,
            outcome,
        )
    except InputError as error:
        table = Table("open-cases", "Open cases", columns, lists_cases=True)
        return Section([*blocks, f"They cannot be predicted. {error}", table])
    blocks += _describe_late_cases(context, forecast, deadline)
    columns += _list_predicted_columns(forecast, deadline, outcome and outcome.name)
    order = np.lexsort((-export.idle_seconds[cases], -_score_urgency(forecast)))
    columns = [
        replace(column, values=pd.Index(column.values, tupleize_cols=False)[order])
        for column in columns
    ]
    caption = "Every open case, the riskiest first. Coloured italic values are predicted."
    blocks.append(Table("open-cases", caption, columns, lists_cases=True))
    del forecast  # The backtest trains models of its own.
    blocks += [
        Heading("How far to trust the predictions"),
        *run_backtest(context, deadline, outcome),
    ]
    return Section(blocks)


def _describe_deadline(deadline: Any) -> str:
    if isinstance(deadline, timedelta):
        return f"take more than {format_duration(deadline.total_seconds())}"
    if isinstance(deadline, pd.Series):
        return "miss their deadline"
    return f"end after {format_date(pd.Timestamp(deadline))}"


def _describe_late_cases(
    context: ReportContext, forecast: Forecast, deadline: Any
) -> list[Finding]:
    if forecast.overdue is None:
        return []
    risks, total = forecast.overdue, len(forecast.overdue)
    # Counting only the cases above one half would understate how many will be late.
    case_ids = risks.nlargest(round(risks.sum())).index
    text = (
        f"About {format_fraction(len(case_ids), total, 'open cases')} are predicted to "
        f"{_describe_deadline(deadline)}, or already have."
    )
    # What is still to come can be acted on, so the open cases are the base.
    impact = len(case_ids) / np.sqrt(total * context.log.case_count)
    method = "That is the sum of their risks. The cases listed are the likeliest."
    return [Finding(text, case_ids, total, impact, method)]


def _score_urgency(forecast: Forecast) -> np.ndarray:
    scores = np.zeros(len(forecast.times))
    for risk in (forecast.overdue, forecast.outcome_risk):
        scores += 0 if risk is None else risk.fillna(0).to_numpy()
    return scores.round(2)


def _list_predicted_columns(
    forecast: Forecast, deadline: Any, outcome_name: str | None
) -> list[Column]:
    times = forecast.times
    # Dates say nothing about a process that takes hours.
    unit, format_time = "D", format_date
    if times["upper"].median() < pd.Timedelta(days=2):
        unit, format_time = "min", lambda time: f"{format_date(time)} {time:%H:%M}"
    as_of = forecast.as_of.tz_localize(None)
    columns = [
        Column(name, (as_of + times[column]).dt.floor(unit), format_time, is_predicted=True)
        for name, column in (
            ("Expected end", "remaining_time"),
            ("Ends by, 9 times in 10", "upper"),
        )
    ]
    for name, risk in (
        (
            forecast.overdue is not None and f"Risk to {_describe_deadline(deadline)}",
            forecast.overdue,
        ),
        (f"Risk of {outcome_name}", forecast.outcome_risk),
    ):
        if risk is not None:
            columns.append(Column(str(name), risk.round(2), _format_risk, is_predicted=True))
    reasons = forecast.time_predictor.explain(
        forecast.log, as_of=forecast.as_of, reason_count=_REASON_COUNT
    )
    # The date is the same for every case, so it explains nothing about one of them.
    reasons = reasons[reasons["feature"] != "date"]
    phrases = (
        np.where(reasons["effect"] > pd.Timedelta(0), "Later: ", "Sooner: ") + reasons["reason"]
    )
    by_case: dict[Any, list[str]] = {}
    for case_id, phrase in zip(reasons.iloc[:, 0], phrases, strict=True):
        by_case.setdefault(case_id, []).append(phrase)
    return [
        *columns,
        Column("Likely next step", _format_next_steps(forecast.next_steps), is_predicted=True),
        Column("Reasons for the end date", [". ".join(by_case.get(x, ())) for x in times.index]),
    ]


def _format_risk(probability: float) -> str:
    return format_share(float(np.clip(probability, 0.001, 0.999)))


def _format_next_steps(probabilities: pd.DataFrame) -> list[str]:
    values, labels = probabilities.to_numpy(), list(map(format_text, probabilities.columns))
    best = np.argsort(-values, axis=1, kind="stable")[:, :2]
    return [
        " or ".join(
            f"{labels[index]} ({_format_risk(row[index])})"
            for rank, index in enumerate(indices)
            if not rank or row[index] >= _MIN_SECOND_STEP_PROBABILITY
        )
        for row, indices in zip(values, best, strict=True)
    ]
