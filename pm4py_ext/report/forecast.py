"""Training on an export and predicting its open cases, for the report and for its backtest."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pm4py_ext.features.censoring_options import build_censoring_options
from pm4py_ext.features.export import observe_export
from pm4py_ext.logs.encoding import EncodedLog
from pm4py_ext.prediction.time.deadlines import resolve_deadlines
from pm4py_ext.prediction.time.predictor import TimePredictor
from pm4py_ext.prediction.time.training import train_time_predictor
from pm4py_ext.prediction.training import train_suffix_predictor
from pm4py_ext.report.outcome_selection import ReportedOutcome

_MAX_TRAINING_EVENTS = 20_000


@dataclass(frozen=True, eq=False)
class Forecast:
    """The predictions for the open cases in `log`, each indexed by case id in that order."""

    log: EncodedLog
    as_of: pd.Timestamp
    time_predictor: TimePredictor
    times: pd.DataFrame
    next_steps: pd.DataFrame
    overdue: pd.Series | None
    #: NaN for a case that already has the outcome.
    outcome_risk: pd.Series | None


def forecast_open_cases(
    source: EncodedLog,
    arguments: dict[str, Any],
    random_state: int,
    deadline: Any,
    outcome: ReportedOutcome | None,
    max_case_count: int | None = None,
) -> Forecast:
    """`arguments` holds the censoring and feature options of the training calls."""
    export = observe_export(
        source, build_censoring_options(arguments["as_of"], arguments["completed"])
    )
    cases = np.flatnonzero(export.is_running)
    cases = np.sort(np.random.default_rng(random_state).permutation(cases)[:max_case_count])
    log = export.log.select_cases(cases)
    probabilities = export.unfinished_probability[cases]
    as_of = pd.to_datetime(export.as_of, unit="ns", utc=True).tz_convert(log.timezone)
    time_predictor = train_time_predictor(source, random_state=random_state, **arguments)
    suffix_predictor = train_suffix_predictor(
        source,
        guidance=0,
        max_events=_MAX_TRAINING_EVENTS,
        random_state=random_state,
        show_progress_bar=False,
        **arguments,
    )
    overdue = outcome_risk = None
    if deadline is not None:
        # The prediction assumes that the case goes on. If it does not, its last event was its end.
        last_times = log.require_times("A forecast")[log.starts[1:] - 1]
        is_late = last_times > resolve_deadlines(log, deadline)
        overdue = time_predictor.predict_overdue(log, deadline, as_of=as_of) * probabilities
        overdue += (1 - probabilities) * is_late
    if outcome is not None:
        outcome_risk = suffix_predictor.predict_outcome(
            log, list(outcome.activities), as_of=as_of, show_progress_bar=False
        ).mask(flag_occurrence(log, outcome))
    return Forecast(
        log,
        as_of,
        time_predictor,
        time_predictor.predict(log, as_of=as_of),
        suffix_predictor.predict_next_activity(log, as_of=as_of, show_progress_bar=False),
        overdue,
        outcome_risk,
    )


def flag_occurrence(log: EncodedLog, outcome: ReportedOutcome) -> np.ndarray:
    """By case of any log: whether it has one of the outcome's activities."""
    is_outcome = np.array([label in outcome.activities for label in log.activities])[log.codes]
    return np.bincount(log.case_of_event[is_outcome], minlength=log.case_count) > 0
