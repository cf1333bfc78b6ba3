"""Which cases of an export are still running."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pm4py_ext.features.censoring_options import Completed, build_censoring_options
from pm4py_ext.features.export import Export, classify_cases, observe_export
from pm4py_ext.logs.encoding import EncodedLog, encode_log
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY, ColumnKeys, Log
from pm4py_ext.logs.timestamps import Moment


def estimate_case_status(
    log: Log,
    *,
    as_of: Moment | None = None,
    completed: Completed = "auto",
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
) -> pd.DataFrame:
    """Estimate for each case whether it will have another event.

    A survival model learns from the log how long cases in each state wait, and how many of them
    never continue. The longer a case has been idle, the likelier it has ended.

    Parameters
    ----------
    log : DataFrame or EventLog
        The events.
    as_of : str or datetime, optional
        The time of the export. By default it is the last event that is not an outlier date.
    completed : {"auto", "all"}, list, str or Timedelta
        "auto" uses the model. Otherwise the finished cases are all, the listed ones, those whose
        last activity is listed, or those idle for this long, and the probabilities are 0 or 1.

    Returns
    -------
    DataFrame
        By case id: `last_activity`, `idle_time`, `running_probability` and `is_running`.
        `idle_time` is missing without times, and where the last event has an outlier date.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> export, later = px.split_log_at(px.simulate_procurement_log(), "2024-09-01")
    >>> status = px.estimate_case_status(export)
    >>> bool(status.index[status["is_running"]].isin(later["case:concept:name"]).all())
    True
    """
    options = build_censoring_options(as_of, completed)
    encoded = encode_log(log, ColumnKeys(case_id_key, activity_key, timestamp_key))
    export = observe_export(encoded, options)
    status = _tabulate_cases(export)
    if len(export.outlier_case_ids):
        outliers = encoded.select_cases(encoded.case_ids.get_indexer(export.outlier_case_ids))
        is_running, probabilities = _classify_outliers(export, outliers)
        outlier_export = replace(
            export, log=outliers, is_running=is_running, running_probability=probabilities
        )
        status = pd.concat([status, _tabulate_cases(outlier_export)])
        status = status.loc[encoded.case_ids[encoded.case_ids.isin(status.index)]]
    return status


def _classify_outliers(export: Export, log: EncodedLog) -> tuple[np.ndarray, np.ndarray]:
    model = export.model
    if not model.rule.is_inferred:
        return classify_cases(model, log, export.as_of)
    # An outlier date misplaces its event, so that event or the last valid one may be the end.
    is_outlier = model.date_range.flag_outliers(log.require_times("as_of"))
    events, valid = np.flatnonzero(is_outlier), log.select_events(~is_outlier)
    limits = np.ones(log.case_count)
    np.minimum.at(
        limits, log.case_of_event[events], model.estimate_running_probability(log, events, 0)
    )
    probabilities = np.zeros(log.case_count)
    if valid.case_count:
        cases = log.case_ids.get_indexer(valid.case_ids)
        probabilities[cases] = classify_cases(model, valid, export.as_of)[1]
    probabilities = np.minimum(probabilities, limits)
    return probabilities > 0.5, probabilities


def _tabulate_cases(export: Export) -> pd.DataFrame:
    log = export.log
    last_events = log.starts[1:] - 1
    idle_times = np.full(log.case_count, np.timedelta64("NaT", "ns"))
    if log.times is not None and export.as_of is not None:
        is_valid = ~export.model.date_range.flag_outliers(log.times[last_events])
        idle_times[is_valid] = (export.as_of - log.times[last_events[is_valid]]).view("m8[ns]")
    columns = {
        "last_activity": pd.Index(log.activities, tupleize_cols=False)[log.codes[last_events]],
        "idle_time": idle_times,
        "running_probability": export.unfinished_probability,
        "is_running": export.is_running,
    }
    return pd.DataFrame(columns, index=log.case_ids)
