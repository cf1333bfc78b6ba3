"""Training a time predictor."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from pm4py_ext._options import check_count
from pm4py_ext.errors import LogError, OptionError
from pm4py_ext.features.censoring_options import Completed, build_censoring_options
from pm4py_ext.features.export import Export, observe_export
from pm4py_ext.features.options import FeatureOptions, build_feature_options
from pm4py_ext.features.state import learn_schema
from pm4py_ext.logs.encoding import SECOND, encode_log
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY, ColumnKeys, Label, Log
from pm4py_ext.logs.timestamps import Moment
from pm4py_ext.prediction.time.distribution import choose_edges
from pm4py_ext.prediction.time.features import FeatureEncoder, select_timed_activities
from pm4py_ext.prediction.time.model import TrainingData, fit_model
from pm4py_ext.prediction.time.predictor import TimePredictor
from pm4py_ext.prediction.time.samples import Prefixes, Samples, draw_samples, find_target_events
from pm4py_ext.prediction.time.validation import select_settings
from pm4py_ext.stats.survival import Floats, estimate_kaplan_meier

_MAX_EVENT_COUNT = 300_000
_TREE_COUNT = 48
# A log with fewer running cases than this share of its earlier open cases lacks the running ones.
_MIN_RUNNING_SHARE = 0.25
_RECENT_SHARE = 0.25
_MAX_LISTED_ACTIVITIES = 30


def train_time_predictor(
    log: Log,
    *,
    until: Label | Iterable[Label] | None = None,
    as_of: Moment | None = None,
    completed: Completed = "auto",
    attributes: Iterable[Hashable] | None = None,
    exclude: Iterable[Hashable] = (),
    categorical: Iterable[Hashable] = (),
    include: Iterable[Hashable] = (),
    random_state: int = 0,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
) -> TimePredictor:
    """Learn the distribution of the time that remains after any prefix of a case.

    Pass the whole export. Its running cases are used as censored observations, and without them
    the recent cases would all be short ones.

    Parameters
    ----------
    log : DataFrame or EventLog
        The events.
    until : activity or list of activities, optional
        Predict the time to the first occurrence of any of these. By default, to the case's end.
    as_of, completed
        The export time and the finished cases, as in `estimate_case_status`.
    attributes, exclude, categorical, include : list of str
        Use only these columns; all but these; read these numbers as codes; use these despite a
        leakage check.
    random_state : int
    case_id_key, activity_key, timestamp_key : str
        The log's columns. The predictor expects the same ones by default.

    Returns
    -------
    TimePredictor

    Examples
    --------
    >>> import pm4py_ext as px
    >>> export, _ = px.split_log_at(px.simulate_procurement_log(200), "2024-09-01")
    >>> predictor = px.train_time_predictor(export)
    >>> list(predictor.predict(export, as_of="2024-09-01"))
    ['remaining_time', 'lower', 'upper', 'end_time', 'pending_probability']
    """
    features = build_feature_options(attributes, exclude, categorical, include)
    censoring = build_censoring_options(as_of, completed)
    rng = np.random.default_rng(check_count("random_state", random_state, minimum=0))
    encoded = encode_log(log, ColumnKeys(case_id_key, activity_key, timestamp_key))
    encoded.require_times("train_time_predictor")
    export = observe_export(encoded, censoring)
    return _fit_predictor(export, _check_until(export, until), features, rng)


def _check_until(export: Export, until: Label | Iterable[Label] | None) -> tuple[Label, ...] | None:
    if until is None:
        return None
    log = export.log
    labels = list(until) if pd.api.types.is_list_like(until) else [until]
    present = [log.activities[code] for code in np.flatnonzero(np.bincount(log.codes))]
    unknown = [label for label in labels if label not in present]
    if unknown or not labels:
        raise OptionError(
            f"until must name activities of the log, but {unknown} never occur(s). "
            f"The log has {present[:_MAX_LISTED_ACTIVITIES]}."
        )
    return tuple(label for label in present if label in labels)


def _fit_predictor(
    export: Export,
    until: tuple[Label, ...] | None,
    features: FeatureOptions,
    rng: np.random.Generator,
) -> TimePredictor:
    schema = learn_schema(export, features)
    late_time, late_date = _find_date_limit(export)
    export = _limit_cases(export, until, rng)
    samples = draw_samples(export, until, rng)
    _check_samples(export, samples, until)
    prefixes = Prefixes(export.log, samples.events, samples.idle_seconds)
    timed_activities = select_timed_activities(schema, prefixes)
    dates = export.log.require_times("Time prediction")[samples.events] / SECOND
    recent_date = float(np.quantile(dates + samples.idle_seconds, 1 - _RECENT_SHARE))
    encoder = FeatureEncoder(schema, {}, timed_activities, np.inf, late_date, recent_date)
    states, edges = encoder.compute_states(prefixes), choose_edges(samples)
    log = export.log
    start_times = log.require_times("Time prediction")[log.starts[samples.cases]]
    settings = select_settings(
        TrainingData(encoder, states, samples, edges),
        start_times,
        rng,
        is_date_biased=late_time < np.inf,
    )
    data = TrainingData(replace(encoder, late_time=late_time), states, samples, edges)
    model = fit_model(data if settings.uses_date else data.remove_dates(), _TREE_COUNT, rng)
    return TimePredictor(
        replace(model, prior_weight=settings.prior_weight, sharpness=settings.sharpness),
        export.model,
        until,
        _estimate_baseline(encoder, states, samples),
        ColumnKeys(log.case_id_key, log.activity_key, log.timestamp_key),
    )


def _limit_cases(
    export: Export, until: tuple[Label, ...] | None, rng: np.random.Generator
) -> Export:
    """A random sample of the cases, so that at most about `_MAX_EVENT_COUNT` events are read."""
    log = export.log
    is_relevant = (find_target_events(log, until) > log.starts[:-1]) | (
        export.running_probability > 0
    )
    event_count = log.lengths[is_relevant].sum()
    if len(log.codes) <= _MAX_EVENT_COUNT or not event_count:
        return export
    is_sampled = rng.random(log.case_count) < _MAX_EVENT_COUNT / event_count
    return export.select_cases(np.flatnonzero(is_relevant & is_sampled))


def _check_samples(export: Export, samples: Samples, until: tuple[Label, ...] | None) -> None:
    if until is None and export.is_running.all():
        raise LogError(
            "No case of the log has ended, so the time to the end cannot be learned. Pass until= "
            "with an activity that some cases have reached, or completed= with the finished cases."
        )
    if not samples.event_weights.any():
        target = "its end" if until is None else f"until={list(until)}"
        raise LogError(f"No case has an event before {target}, so there is no time to learn.")


def _find_date_limit(export: Export) -> tuple[float, float]:
    """`FeatureEncoder.late_time` and `late_date`.

    In a log of finished cases only, the latest dates have short remaining times by selection.
    Later prefixes are then read at the latest date that had enough follow-up. With
    `completed="all"` that selection is taken to hold for all prefixes before the export time.
    """
    log, as_of = export.log, (export.as_of or 0) / SECOND
    times = log.require_times("Time prediction")
    starts, ends = times[log.starts[:-1]] / SECOND, times[log.starts[1:] - 1] / SECOND
    date = max(as_of - np.quantile(ends - starts, 0.9), np.median(starts))
    open_count = np.count_nonzero((starts <= date) & (date < ends))
    if export.model.rule.is_all:
        return as_of, float(date)
    if export.running_probability.sum() < _MIN_RUNNING_SHARE * open_count:
        return float(date), float(date)
    return np.inf, as_of


def _estimate_baseline(encoder: FeatureEncoder, states: Floats, samples: Samples) -> Floats:
    """The Kaplan-Meier median by last activity, and last the median of all prefixes."""

    def estimate_median(rows: np.ndarray) -> float:
        times = np.concatenate([samples.remaining_seconds[rows], samples.follow_up_seconds[rows]])
        weights = np.concatenate([samples.event_weights[rows], samples.censored_weights[rows]])
        is_used, is_event = weights > 0, np.arange(len(times)) < len(rows)
        curve = estimate_kaplan_meier(times[is_used], is_event[is_used], weights[is_used])
        return float(np.fmin(curve.find_quantile(0.5), curve.max_follow_up))

    fresh = np.flatnonzero(samples.idle_seconds == 0)
    medians = np.full(len(encoder.schema.activities) + 1, estimate_median(fresh))
    codes = states[fresh, encoder.activity_column].astype(np.intp)
    for code, indices in pd.Series(codes).groupby(codes).indices.items():
        medians[code] = estimate_median(fresh[indices])
    return medians
