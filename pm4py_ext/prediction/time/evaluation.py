"""The error of a time predictor on cases whose end is known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext._display import DisplayMixin, format_duration
from pm4py_ext._options import check_count
from pm4py_ext.errors import InputError, LogError
from pm4py_ext.features.export import Export, apply_censoring
from pm4py_ext.features.state import read_history
from pm4py_ext.logs.encoding import SECOND, encode_log
from pm4py_ext.logs.keys import Log
from pm4py_ext.logs.timestamps import Moment, as_instant
from pm4py_ext.prediction.time.predictor import TimePredictor, check_coverage, round_durations
from pm4py_ext.prediction.time.samples import (
    Indices,
    Prefixes,
    estimate_pending_probability,
    find_target_events,
)

# Features are computed for this many prefixes at a time, to bound the memory.
_BATCH_SIZE = 200_000


@dataclass(frozen=True, eq=False, repr=False)
class TimeEvaluation(DisplayMixin):
    """The result of `evaluate_time_prediction`.

    Attributes
    ----------
    mae, baseline_mae : Timedelta
        The mean absolute error of the predicted median, and of the median by last activity.
    coverage : float
        The share of the actual times that lie within their interval.
    prefixes : DataFrame
        A row for each prefix: the case id, `prefix_length`, `last_activity`, `actual`,
        `remaining_time`, `lower`, `upper` and `baseline`.
    nominal_coverage : float
        The coverage that the intervals were asked for.
    censored_case_count : int
        The cases that are not scored because their end is not in the log yet.
    """

    mae: pd.Timedelta
    baseline_mae: pd.Timedelta
    coverage: float
    prefixes: pd.DataFrame
    nominal_coverage: float
    censored_case_count: int

    def _get_display_parts(self) -> list[str | pd.DataFrame]:
        errors = [format_duration(error.total_seconds()) for error in (self.mae, self.baseline_mae)]
        parts: list[str | pd.DataFrame] = [
            f"Mean absolute error on {len(self.prefixes):,} prefixes: {errors[0]}, against "
            f"{errors[1]} for the median by last activity.",
            f"The {self.nominal_coverage:.0%} intervals cover {self.coverage:.0%} of them.",
        ]
        if self.censored_case_count:
            parts.append(
                f"{self.censored_case_count:,} running case(s) are not scored, so long cases are "
                "under-represented."
            )
        return parts


def evaluate_time_prediction(
    predictor: TimePredictor,
    log: Log,
    *,
    at: Moment | None = None,
    coverage: float = 0.8,
    min_prefix_length: int = 1,
    case_id_key: str | None = None,
    activity_key: str | None = None,
    timestamp_key: str | None = None,
) -> TimeEvaluation:
    """Compare predicted with actual remaining times, on the cases that ended or reached `until`.

    Parameters
    ----------
    predictor : TimePredictor
        From `train_time_predictor`. Its `completed` rule decides which cases have ended.
    log : DataFrame or EventLog
        Cases that were not used in training, or with `at`, a later export of the same log.
    at : str or datetime, optional
        Backtest: predict each case that was open at this time once, from this time. The baseline
        is then reduced by the idle time. By default every prefix is predicted at its last event.
    coverage : float
        The nominal coverage of the intervals.
    min_prefix_length : int
        Shorter prefixes are not scored.
    case_id_key, activity_key, timestamp_key : str, optional
        The log's columns, by default those of the training log.

    Returns
    -------
    TimeEvaluation

    Examples
    --------
    >>> import pm4py_ext as px
    >>> train, test = px.split_log(px.simulate_procurement_log(200), (0.7, 0.3), by="time")
    >>> evaluation = px.evaluate_time_prediction(px.train_time_predictor(train), test)
    >>> 0.6 < evaluation.coverage < 0.95
    True
    """
    if not isinstance(predictor, TimePredictor):
        raise InputError(
            f"predictor must be the result of train_time_predictor; got {type(predictor).__name__}."
        )
    coverage = check_coverage(coverage)
    min_length = check_count("min_prefix_length", min_prefix_length)
    encoded = encode_log(log, predictor.resolve_keys(case_id_key, activity_key, timestamp_key))
    encoded.require_times("evaluate_time_prediction")
    instant = None if at is None else as_instant(at, "at", encoded.timezone)
    export = apply_censoring(predictor.censoring, encoded)
    targets, is_censored = _find_known_targets(predictor, export)
    prefixes = _list_prefixes(export, instant, min_length)
    cases = export.log.case_of_event[prefixes.events]
    is_scored = prefixes.events < targets[cases]
    if not is_scored.any():
        raise LogError(
            "The log has no prefix to score: no case "
            f"{'' if at is None else f'that was open at={at} '}has "
            f"{'ended' if predictor.until is None else f'reached until={list(predictor.until)}'} "
            f"after at least min_prefix_length={min_length} event(s)."
        )
    scored = Prefixes(export.log, prefixes.events[is_scored], prefixes.idle_seconds[is_scored])
    table = _tabulate_prefixes(predictor, scored, targets, coverage)
    mae, baseline_mae = (
        pd.Timedelta(seconds=(table[name] - table["actual"]).dt.total_seconds().abs().mean())
        for name in ("remaining_time", "baseline")
    )
    covered_share = float(table["actual"].between(table["lower"], table["upper"]).mean())
    censored_count = int(is_censored[np.unique(cases)].sum())
    return TimeEvaluation(mae, baseline_mae, covered_share, table, coverage, censored_count)


def _find_known_targets(
    predictor: TimePredictor, export: Export
) -> tuple[Indices, NDArray[np.bool_]]:
    """By case: its target event or -1, and whether the target is probably still to come."""
    targets = find_target_events(export.log, predictor.until)
    if predictor.until is None:
        return np.where(export.is_running, -1, targets), export.is_running
    return targets, estimate_pending_probability(export, predictor.until) > 0.5


def _list_prefixes(export: Export, instant: int | None, min_length: int) -> Prefixes:
    """All prefixes, or for each case the one that was current at `instant`."""
    log, times = export.log, export.log.require_times("evaluate_time_prediction")
    if instant is None:
        events, idle = np.arange(len(times)), np.zeros(len(times))
    else:
        lengths = np.bincount(log.case_of_event[times <= instant], minlength=log.case_count)
        events = (log.starts[:-1] + lengths - 1)[lengths > 0]
        idle = (instant - times[events]) / SECOND
    is_long = events - log.starts[log.case_of_event[events]] + 1 >= min_length
    return Prefixes(log, events[is_long], idle[is_long])


def _tabulate_prefixes(
    predictor: TimePredictor, prefixes: Prefixes, targets: Indices, coverage: float
) -> pd.DataFrame:
    log, events, idle = prefixes.log, prefixes.events, prefixes.idle_seconds
    cases, times = log.case_of_event[events], log.require_times("evaluate_time_prediction")
    batches = [slice(start, start + _BATCH_SIZE) for start in range(0, len(events), _BATCH_SIZE)]
    quantiles = [
        predictor.model.predict_quantiles(Prefixes(log, events[batch], idle[batch]), coverage)
        for batch in batches
    ]
    median, lower, upper = round_durations(np.hstack(quantiles))
    activities = read_history(predictor.model.encoder.schema, log).activities[events]
    return pd.DataFrame(
        {
            log.case_id_key: log.case_ids.take(cases),
            "prefix_length": events - log.starts[cases] + 1,
            "last_activity": pd.Index(log.activities, tupleize_cols=False).take(log.codes[events]),
            "actual": round_durations((times[targets[cases]] - times[events]) / SECOND - idle),
            "remaining_time": median,
            "lower": lower,
            "upper": upper,
            "baseline": round_durations(
                np.maximum(predictor.baseline_seconds[activities] - idle, 0)
            ),
        }
    )
