"""Fitting the survival model from the counts of one or more partitions."""

from collections.abc import Callable
from datetime import tzinfo
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pm4py_ext.features.censoring import CensoringModel
from pm4py_ext.features.censoring_options import CensoringOptions, CompletionRule, resolve_rule
from pm4py_ext.features.censoring_states import (
    count_transitions,
    count_waits,
    grow_state_tree,
)
from pm4py_ext.features.date_range import DateRange, count_events_by_day, find_date_range
from pm4py_ext.features.export_time import (
    PartitionMap,
    compute_ages,
    determine_export_time,
    select_valid_events,
)
from pm4py_ext.logs.encoding import SECOND, EncodedLog
from pm4py_ext.logs.keys import Label, get_label_sort_key
from pm4py_ext.logs.partitioned import (
    strip_categories,
)

_MAX_MISSING_IDLE_CASES = 25


def fit_censoring_model(map_partitions: PartitionMap, options: CensoringOptions) -> CensoringModel:
    summaries = map_partitions(partial(_summarize_partition, options))
    activity_counts, day_counts, known_case_ids, timezones = zip(*summaries, strict=True)
    totals: dict[Label, int] = {}
    for counts in activity_counts:
        totals |= {label: totals.get(label, 0) + count for label, count in counts}
    activities = tuple(sorted(totals, key=lambda name: (-totals[name], get_label_sort_key(name))))
    rule = resolve_rule(options, activities, pd.Index(pd.concat(known_case_ids)))
    if day_counts[0] is not None:
        date_range = find_date_range(pd.concat(day_counts).groupby(level=0).sum())
        as_of, date_range, notes = determine_export_time(
            map_partitions, options, date_range, timezones[0]
        )
    else:
        as_of, date_range, notes = None, DateRange(), []
        if rule.is_inferred:
            notes.append("The log has no times, so all cases count as finished.")

    def map_valid_partitions(function: Callable[[EncodedLog], Any]) -> list[Any]:
        results = map_partitions(partial(_call_on_valid_events, function, date_range, as_of))
        return [result for result in results if result is not None]

    def fit_life_tables(max_age: float) -> CensoringModel:
        counter = partial(_count_partition_waits, activities, rule, as_of, max_age)
        waits = pd.concat(map_valid_partitions(counter), ignore_index=True)
        tree = grow_state_tree(activities, waits)
        transitions = count_transitions(tree, waits)
        return CensoringModel(tree, transitions, rule, as_of, date_range, tuple(notes))

    if as_of is None or rule.is_all:
        return fit_life_tables(np.inf)
    max_idle = max(map_valid_partitions(partial(_find_max_idle, as_of)))
    if rule.is_inferred and not max_idle:
        notes.append(
            "Every case ends at the export time, so running cases cannot be told from finished "
            "ones, and all count as finished. Pass completed= to say which are."
        )
        rule = CompletionRule(is_all=True)
    model = fit_life_tables(np.inf)
    # In a log of the cases that closed in some period, every earlier event has a successor only
    # because its case was selected. The sign is that cases idle since then are missing.
    missing_count = sum(map_valid_partitions(partial(_count_expected_idle, model, max_idle)))
    return fit_life_tables(max_idle) if missing_count > _MAX_MISSING_IDLE_CASES else model


def _summarize_partition(
    options: CensoringOptions, log: EncodedLog
) -> tuple[list[tuple[Label, int]], pd.Series | None, pd.Series, tzinfo | None]:
    completed = options.completed
    if options.as_of is not None:
        log.require_times("as_of")
    if isinstance(completed, CompletionRule):
        needs_times, listed = completed.idle_seconds is not None, completed.case_ids or ()
    else:
        needs_times = isinstance(completed, str) and completed not in log.activities
        listed = () if isinstance(completed, str) else completed
    if needs_times:
        log.require_times("An idle time as completed")
    counts = np.bincount(log.codes, minlength=len(log.activities)).tolist()
    return (
        list(zip(log.activities, counts, strict=True)),
        None if log.times is None else count_events_by_day(log),
        strip_categories(log.case_ids[log.case_ids.isin(listed) if listed else slice(0)]),
        log.timezone,
    )


def _call_on_valid_events(
    function: Callable[[EncodedLog], Any], date_range: DateRange, as_of: int | None, log: EncodedLog
) -> Any:
    valid = log.compute_once(select_valid_events, date_range, as_of)[0] or log
    return function(valid) if valid.case_count else None


def _find_max_idle(as_of: int, log: EncodedLog) -> float:
    return (as_of - int(log.require_times("as_of")[log.starts[1:] - 1].min())) / SECOND


def _count_expected_idle(model: CensoringModel, max_idle: float, log: EncodedLog) -> float:
    """How many cases the model expects to be idle for longer than `max_idle`."""
    ages = np.asarray(compute_ages(log, model.as_of, slice(None)))
    events = np.flatnonzero(ages > max_idle)
    return float(model.estimate_idle_probability(log, events, ages[events]).sum())


def _count_partition_waits(
    activities: tuple[Label, ...],
    rule: CompletionRule,
    as_of: int | None,
    max_age: float,
    log: EncodedLog,
) -> pd.DataFrame:
    last_events = log.starts[1:] - 1
    waits, idle = np.zeros(len(log.codes)), compute_ages(log, as_of, last_events)
    if log.times is not None:
        np.divide(np.diff(log.times), SECOND, out=waits[:-1])
    # A rule that finishes only some cases is not used here: the young among them would count as
    # endings while their running peers are censored, which overstates how often cases end.
    if idle is None or rule.is_all:
        idle = np.where(rule.flag_unfinished(log, None), 0, np.inf)
    waits[last_events] = idle
    ages = compute_ages(log, as_of, slice(None)) if max_age < np.inf else None
    return count_waits(log, activities, waits, slice(None) if ages is None else ages <= max_age)
