"""The report's predictions, made at an earlier date and compared with what followed."""

from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from pm4py_ext._display import format_duration
from pm4py_ext.discovery.summaries import format_share
from pm4py_ext.errors import InputError
from pm4py_ext.logs.encoding import SECOND
from pm4py_ext.logs.keys import EOS
from pm4py_ext.report.content import Block, Finding
from pm4py_ext.report.context import ReportContext
from pm4py_ext.report.forecast import Forecast, forecast_open_cases
from pm4py_ext.report.outcome_selection import ReportedOutcome
from pm4py_ext.report.wording import format_date, format_fraction

_MAX_CASE_COUNT, _MIN_CASE_COUNT = 1000, 10
# The cut leaves time for this share of the cases to end, but trains on at least half the events.
_FOLLOW_UP_QUANTILE = 0.95


def run_backtest(
    context: ReportContext, deadline: Any, outcome: ReportedOutcome | None
) -> list[Block]:
    times = context.log.require_times("A backtest")
    follow_up = int(np.quantile(context.durations, _FOLLOW_UP_QUANTILE) * SECOND)
    cut = max(int(times.max()) - follow_up, int(np.quantile(times, 0.5, method="lower")))
    arguments = context.learning_arguments | {"as_of": context.convert_times(cut)}
    # The earlier export keeps the final values of post-hoc columns, which it may not detect.
    leaks = tuple(filter(context.log.table.has_column, context.schema.excluded))
    arguments["exclude"] = tuple(dict.fromkeys(arguments["exclude"] + leaks))
    if context.export.model.rule.case_ids is not None:
        arguments["completed"] = "auto"
    try:
        forecast = forecast_open_cases(
            context.log.select_events(times <= cut),
            arguments,
            context.options.random_state,
            deadline if isinstance(deadline, timedelta) else None,
            outcome,
            _MAX_CASE_COUNT,
        )
    except InputError as error:
        return [f"They could not be tested on an earlier date. {error}"]
    cases = context.log.case_ids.get_indexer(forecast.log.case_ids)
    blocks = [
        *_score_end_times(context, forecast, cases),
        *_score_next_steps(context, forecast, cases),
        *_score_deadline(context, forecast, cases, deadline),
        *_score_outcome(forecast, cases, outcome),
    ]
    if not blocks:
        return ["Too few cases were open at an earlier date to test the predictions."]
    return [
        "The same predictions were made from the log as it stood on "
        f"{format_date(forecast.as_of)}, for {len(cases):,} cases that were open then, and "
        "compared with what followed.",
        *blocks,
    ]


def _score_end_times(context: ReportContext, forecast: Forecast, cases: np.ndarray) -> list[Block]:
    log, export, cut = context.log, context.export, forecast.as_of.value
    end_times = log.require_times("A backtest")[log.starts[cases + 1] - 1]
    actual = np.where(export.is_running[cases], np.inf, (end_times - cut) / SECOND)
    median, upper = (
        forecast.times[name].dt.total_seconds().to_numpy() for name in ("remaining_time", "upper")
    )
    # Selected by the prediction, since selecting the cases that ended would favour quick ones.
    is_judged = upper <= ((export.as_of or cut) - cut) / SECOND
    if (total := int(is_judged.sum())) < _MIN_CASE_COUNT:
        return []
    case_ids = forecast.log.case_ids[is_judged & (actual <= upper)]
    text = (
        f"{format_fraction(len(case_ids), total)} ended by the date that was predicted for 9 in 10."
    )
    if np.isfinite(error := np.quantile(np.abs(actual - median)[is_judged], 0.5, method="lower")):
        text = f"{text[:-1]}, and half ended within {format_duration(error)} of their expected end."
    return [
        Finding(text, case_ids, total, method="Among the cases for which that date has passed.")
    ]


def _score_next_steps(context: ReportContext, forecast: Forecast, cases: np.ndarray) -> list[Block]:
    log = context.log
    next_events = log.starts[cases] + forecast.log.lengths
    has_next = next_events < log.starts[cases + 1]
    is_judged = has_next | ~context.export.is_running[cases]
    if (total := int(is_judged.sum())) < _MIN_CASE_COUNT:
        return []
    labels = np.fromiter([*log.activities, EOS], dtype=object)
    actual = labels[np.where(has_next, log.codes[next_events * has_next], -1)]
    is_correct = forecast.next_steps.idxmax(axis="columns").to_numpy(dtype=object) == actual
    case_ids = forecast.log.case_ids[is_judged & is_correct]
    text = f"The most likely next step was right for {format_fraction(len(case_ids), total)}."
    return [
        Finding(text, case_ids, total, method="Among the cases that have since moved or ended.")
    ]


def _score_deadline(
    context: ReportContext, forecast: Forecast, cases: np.ndarray, deadline: Any
) -> list[Block]:
    if forecast.overdue is None:
        return []
    limit, follow_ups = (
        deadline.total_seconds(),
        np.asarray(context.export.follow_up_seconds)[cases],
    )
    elapsed = ((context.export.as_of or 0) - forecast.as_of.value) / SECOND
    is_judged = (follow_ups > limit) & (follow_ups - elapsed <= limit)
    is_late = context.export.is_running[cases] | (context.durations[cases] > limit)
    predicate = f"took more than {format_duration(limit)}"
    method = "Among the cases whose limit fell between that date and the export."
    return _compare_risks(forecast.overdue[is_judged], is_late[is_judged], predicate, method)


def _score_outcome(
    forecast: Forecast, cases: np.ndarray, outcome: ReportedOutcome | None
) -> list[Block]:
    if forecast.outcome_risk is None or outcome is None:
        return []
    is_judged = forecast.outcome_risk.notna().to_numpy()
    return _compare_risks(
        forecast.outcome_risk[is_judged],
        outcome.is_affected[cases[is_judged]],
        f"have since had {outcome.name}",
        "Among the cases that had not had it by that date.",
    )


def _compare_risks(
    risks: pd.Series, is_hit: np.ndarray, predicate: str, method: str
) -> list[Block]:
    if len(risks) < _MIN_CASE_COUNT:
        return []
    text = (
        f"{format_fraction(is_hit.sum(), len(risks))} {predicate}, where "
        f"{format_share(risks.mean())} was predicted"
    )
    if is_hit.any() and not is_hit.all():
        text += (
            f"; their predicted risk was {format_share(risks[is_hit].mean())} on average, against "
            f"{format_share(risks[~is_hit].mean())} for the others"
        )
    return [Finding(f"{text}.", risks.index[is_hit], len(risks), method=method)]
