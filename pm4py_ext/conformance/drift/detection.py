"""Concept drift detection: when did the process change, and what changed?"""

from collections.abc import Hashable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from pm4py_ext._options import check_count
from pm4py_ext.conformance.drift.changes import Change, count_changes, to_timestamps
from pm4py_ext.conformance.drift.cohort import Cohort, build_cohort
from pm4py_ext.conformance.drift.indicators import Indicator, IndicatorBuilder
from pm4py_ext.conformance.drift.partitioned import collect_sample
from pm4py_ext.conformance.drift.search import ChangePoint, find_change_points, is_same_change
from pm4py_ext.features.attributes import Attribute
from pm4py_ext.features.censoring_options import Completed, build_censoring_options
from pm4py_ext.features.export import Export, observe_export
from pm4py_ext.features.options import FeatureOptions, build_feature_options
from pm4py_ext.features.state import learn_schema
from pm4py_ext.logs.encoding import encode_log
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY, ColumnKeys, Log
from pm4py_ext.logs.tables import is_partitioned
from pm4py_ext.stats.multiplicity import SIGNIFICANCE_LEVEL

CONTROL_FLOW, DURATION, CASE_MIX = PERSPECTIVES = "control flow", "duration", "case mix"
_COLUMN_TYPES = {
    "perspective": str,
    "p_value": float,
    "effect_size": float,
    "description": str,
    "changes": object,
}
_MAX_CHANGE_COUNT = 10
_SCHEMA_CASE_COUNT = 20_000
_MIN_SEPARATE_WAIT_SHARE = 0.25


def discover_change_points(
    log: Log,
    *,
    max_count: int = 12,
    as_of: Any = None,
    completed: Completed = "auto",
    attributes: Iterable[Hashable] | None = None,
    exclude: Iterable[Hashable] = (),
    categorical: Iterable[Hashable] = (),
    include: Iterable[Hashable] = (),
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
) -> pd.DataFrame:
    """Detect concept drift: the times at which control flow, durations or the case mix changed.

    A stable log gives no row in at least 95% of trials, also with batches, weekly cycles, running
    cases and outlier dates. A gradual change is one row, dated within its transition.

    Parameters
    ----------
    log : log or Dask DataFrame
        With times and at least 40 cases. Of a Dask frame with over 5 million events, a random
        sample of whole cases of that size is analysed and counted.
    max_count : int
        Of more change points than this, those with the largest likelihood ratios are returned.
    as_of, completed
        The export time and the finished cases, as in `estimate_case_status`.
    attributes, exclude, categorical, include : list of str
        The columns of the case mix, as in `discover_decision_net`. Each is read at a case's first
        event. One that changes within cases counts only if `attributes` names it.
    case_id_key, activity_key, timestamp_key : str
        The log's columns.

    Returns
    -------
    DataFrame
        A row for each change point, in time order. `time` is when the changed step began to happen
        differently, or for the case mix when the cases started. `perspective` is "control flow",
        "duration" or "case mix". `p_value` is corrected for the whole search. `effect_size` is the
        largest absolute change of a rate, from 0 to 1. `description` is in everyday words.
        `changes` is a tuple of up to 10 `Change`, with counts and case ids before and after.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> log = px.simulate_procurement_log(cases=500)
    >>> len(px.discover_change_points(log))
    0
    """
    max_count = check_count("max_count", max_count)
    censoring = build_censoring_options(as_of, completed)
    features = build_feature_options(attributes, exclude, categorical, include)
    keys = ColumnKeys(case_id_key, activity_key, timestamp_key)
    encoded = encode_log(collect_sample(log, keys, features) if is_partitioned(log) else log, keys)
    encoded.require_times("discover_change_points")
    return _detect_drift(observe_export(encoded, censoring), features, max_count)


def _detect_drift(export: Export, features: FeatureOptions, max_count: int) -> pd.DataFrame:
    cohort = build_cohort(export)
    builder = IndicatorBuilder(cohort)
    generators = (
        builder.build_control_flow(),
        builder.build_durations(),
        builder.build_case_mix(_select_case_attributes(export, features)),
    )
    points = {
        perspective: find_change_points(cohort, list(indicators), SIGNIFICANCE_LEVEL / 3)
        for perspective, indicators in zip(PERSPECTIVES, generators, strict=True)
    }
    rows = [row for name in PERSPECTIVES for row in _build_rows(cohort, name, points)]
    table = pd.DataFrame(rows, columns=["statistic", "time", *_COLUMN_TYPES]).astype(_COLUMN_TYPES)
    table = table.sort_values("statistic", ascending=False, kind="stable").iloc[:max_count, 1:]
    table["time"] = to_timestamps(cohort, table["time"])
    return table.sort_values("time", kind="stable", ignore_index=True)


def _select_case_attributes(export: Export, options: FeatureOptions) -> list[Attribute]:
    # A sample decides types and leakage as well as all cases do, in a fraction of the time.
    if (case_count := export.log.case_count) > 2 * _SCHEMA_CASE_COUNT:
        cases = np.random.default_rng(0).choice(case_count, _SCHEMA_CASE_COUNT, replace=False)
        export = export.select_cases(np.sort(cases))
    return [
        attribute
        for attribute in learn_schema(export, options).attributes
        if not attribute.period_days
        and (not attribute.varies_within_case or options.attributes is not None)
    ]


def _build_rows(
    cohort: Cohort, perspective: str, points: dict[str, list[ChangePoint]]
) -> Iterator[tuple[Any, ...]]:
    own = points[perspective]
    first_cases = np.searchsorted(cohort.start_times, [point.cohort_time for point in own])
    limits = [0, *first_cases.tolist(), cohort.log.case_count]
    for index, point in enumerate(own):
        indicators = point.indicators
        if perspective == DURATION:
            indicators = _drop_routing_effects(cohort, point, points[CONTROL_FLOW])
        counted = count_changes(cohort, point, indicators, (limits[index], limits[index + 2]))
        if changes := tuple(islice(counted, _MAX_CHANGE_COUNT)):
            p_value = min(point.p_value * len(PERSPECTIVES), 1.0)
            effect_size = max(abs(change.rate_difference) for change in changes)
            description = _summarize_changes(changes)
            yield (
                point.statistic,
                point.time,
                perspective,
                p_value,
                effect_size,
                description,
                changes,
            )


def _drop_routing_effects(
    cohort: Cohort, point: ChangePoint, control_flow: list[ChangePoint]
) -> list[Indicator]:
    """The changed durations that no simultaneous change of control flow accounts for."""
    rerouted = {
        activity
        for other in control_flow
        if is_same_change(cohort, point, other)
        or max(point.edges[0], other.edges[0]) <= min(point.edges[1], other.edges[1]) + 3
        for indicator in other.indicators
        for activity in indicator.subject
    }
    if not rerouted:
        return point.indicators
    # Rerouting also shifts the waits of minor steps nearby.
    min_count = _MIN_SEPARATE_WAIT_SHARE * cohort.log.case_count
    return [
        wait
        for wait in point.indicators
        if wait.subject and rerouted.isdisjoint(wait.subject) and len(wait.cases) >= min_count
    ]


def _summarize_changes(changes: tuple[Change, ...]) -> str:
    """The strongest change, and the strongest in the other direction."""
    is_increase = changes[0].rate_difference > 0
    opposite = [change for change in changes if (change.rate_difference > 0) != is_increase]
    return " ".join(change.description for change in [changes[0], *opposite[:1]])
