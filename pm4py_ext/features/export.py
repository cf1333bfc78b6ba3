"""A log as an export: its export time, its outlier dates, and which cases are still running."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext.features.censoring import CensoringModel
from pm4py_ext.features.censoring_fitting import fit_censoring_model
from pm4py_ext.features.censoring_options import CensoringOptions
from pm4py_ext.features.censoring_states import (
    Floats,
)
from pm4py_ext.features.date_range import count_events_by_day, find_date_range
from pm4py_ext.features.export_time import compute_ages, find_latest_time, select_valid_events
from pm4py_ext.logs.encoding import EncodedLog
from pm4py_ext.logs.partitioned import (
    PartitionedLog,
    Task,
    compute_tasks,
    map_tasks,
)


@dataclass(frozen=True, eq=False, repr=False)
class Export:
    """The cases of a log at the export time `as_of`. The times are None without timestamps."""

    #: Without the cases that have an outlier date, and without the events after `as_of`.
    log: EncodedLog
    #: Nanoseconds since 1970.
    as_of: int | None
    is_running: NDArray[np.bool_]
    #: By case: the probability of a further event. It is 0 if a `completed` rule finishes the
    #: case, and can be low for a case that a rule leaves running but that was abandoned.
    running_probability: Floats
    outlier_case_ids: pd.Index
    model: CensoringModel

    @property
    def notes(self) -> tuple[str, ...]:
        return self.model.notes

    @property
    def unfinished_probability(self) -> Floats:
        """`running_probability`, but 0 or 1 under a `completed` rule, which is taken as certain."""
        if self.model.rule.is_inferred:
            return self.running_probability
        return self.is_running.astype(np.float64)

    @cached_property
    def event_ages(self) -> Floats | None:
        """By event: the seconds from it to `as_of`."""
        return compute_ages(self.log, self.as_of, slice(None))

    @cached_property
    def idle_seconds(self) -> Floats | None:
        """By case: the age of its last event."""
        return compute_ages(self.log, self.as_of, self.log.starts[1:] - 1)

    @cached_property
    def follow_up_seconds(self) -> Floats | None:
        """By case: the age of its first event."""
        return compute_ages(self.log, self.as_of, self.log.starts[:-1])

    def select_cases(self, cases: NDArray[np.integer]) -> "Export":
        return replace(
            self,
            log=self.log.select_cases(cases),
            is_running=self.is_running[cases],
            running_probability=self.running_probability[cases],
        )


def observe_export(log: EncodedLog, options: CensoringOptions) -> Export:
    """Fit the survival model to a log and apply it. Memoized for each log."""
    return log.compute_once(_build_export, options)


def fit_partitioned_censoring(
    log: PartitionedLog, options: CensoringOptions, partitions: list[Task] | None = None
) -> CensoringModel:
    """The model that `observe_export` fits, for a Dask frame.

    `partitions` is `log.persist_partitions(lambda part: part)`, if the caller has it already.
    """
    tasks = log.persist_partitions(lambda part: part) if partitions is None else partitions
    return fit_censoring_model(lambda function: compute_tasks(map_tasks(function, tasks)), options)


def apply_censoring(model: CensoringModel, log: EncodedLog, as_of: int | None = None) -> Export:
    """The export of any log under a fitted model. For a partition, pass `model.as_of`.

    By default, a log that ends before the training log is another part of the same export.
    """
    date_range = model.date_range
    if log.times is None or not len(log.codes):
        as_of = as_of if log.times is not None else None
    elif as_of is None:
        date_range = find_date_range(count_events_by_day(log))
        as_of = find_latest_time(date_range, log)
        as_of = as_of if model.as_of is None else max(as_of, model.as_of)
    if as_of is not None:
        date_range = date_range.extend_to(as_of)
    valid, outlier_case_ids = log.compute_once(select_valid_events, date_range, as_of)
    valid = valid or log
    return Export(valid, as_of, *classify_cases(model, valid, as_of), outlier_case_ids, model)


def classify_cases(
    model: CensoringModel, log: EncodedLog, as_of: int | None
) -> tuple[NDArray[np.bool_], Floats]:
    """`Export.is_running` and `Export.running_probability`."""
    rule, last_events = model.rule, log.starts[1:] - 1
    idle = compute_ages(log, as_of, last_events)
    is_running = rule.flag_unfinished(log, idle)
    if rule.case_ids is not None or idle is None or not is_running.any():
        return is_running, is_running.astype(np.float64)
    probabilities = model.estimate_running_probability(log, last_events, idle) * is_running
    return (probabilities > 0.5 if rule.is_inferred else is_running), probabilities


def _build_export(log: EncodedLog, options: CensoringOptions) -> Export:
    model = fit_censoring_model(lambda function: [function(log)], options)
    return apply_censoring(model, log, model.as_of)
