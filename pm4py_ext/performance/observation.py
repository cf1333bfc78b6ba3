"""The reduction of logs, in memory or partitioned, to their steps and their censoring."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import pandas as pd

from pm4py_ext.features.censoring import CensoringModel
from pm4py_ext.features.censoring_options import CensoringOptions
from pm4py_ext.features.export import (
    Export,
    apply_censoring,
    fit_partitioned_censoring,
    observe_export,
)
from pm4py_ext.logs.encoding import SECOND, EncodedLog, encode_log
from pm4py_ext.logs.keys import ColumnKeys, Log
from pm4py_ext.logs.partitioned import (
    PartitionedLog,
    compute_tasks,
    map_tasks,
    reduce_tasks,
    strip_categories,
)
from pm4py_ext.logs.tables import is_partitioned
from pm4py_ext.performance.steps import CaseSteps, concatenate_steps, extract_steps

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class ReadingOptions:
    """How a log is read."""

    keys: ColumnKeys
    start_timestamp_key: str
    censoring: CensoringOptions


@dataclass(frozen=True)
class CaseLabeler:
    """A function that gives further columns by case, and the log's columns that it reads."""

    label_cases: Callable[[EncodedLog], dict[str, Any]] | None = None
    columns: tuple[Hashable, ...] = ()


@dataclass(frozen=True, eq=False)
class ObservedCases:
    """The cases of one or more logs."""

    steps: CaseSteps
    #: By case: `case_id`, `is_running`, `running_probability`, `follow_up` in seconds, and the
    #: columns of a `CaseLabeler`.
    table: pd.DataFrame
    notes: tuple[str, ...]


def observe_cases(
    log: Log,
    options: ReadingOptions,
    summarize: Callable[[ObservedCases], _Result],
    labeler: CaseLabeler = CaseLabeler(),
    role: str = "log",
) -> _Result:
    """`summarize` of the log's cases. For a Dask frame it runs on one worker."""
    describe = partial(_describe_export, options.start_timestamp_key, labeler)
    if not is_partitioned(log):
        encoded = encode_log(log, options.keys, role=role)
        encoded.require_times("Measuring durations")
        return summarize(describe(observe_export(encoded, options.censoring)))
    partitioned = PartitionedLog(log, options.keys, role)
    columns = [options.start_timestamp_key, *labeler.columns]
    partitions = partitioned.persist_partitions(_require_times, columns)
    model = fit_partitioned_censoring(partitioned, options.censoring, partitions)
    parts = map_tasks(partial(_describe_partition, describe, model), partitions)
    return compute_tasks([reduce_tasks(partial(_summarize_parts, summarize), parts)])[0]


def concatenate_cases(parts: Sequence[ObservedCases]) -> ObservedCases:
    return ObservedCases(
        concatenate_steps([part.steps for part in parts]),
        pd.concat([part.table for part in parts], ignore_index=True),
        tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def _require_times(log: EncodedLog) -> EncodedLog:
    log.require_times("Measuring durations")
    return log


def _describe_export(
    start_timestamp_key: str, labeler: CaseLabeler, export: Export
) -> ObservedCases:
    log = export.log
    steps = log.compute_once(extract_steps, start_timestamp_key)
    columns = {
        "case_id": strip_categories(log.case_ids),
        "is_running": export.is_running,
        "running_probability": export.unfinished_probability,
        "follow_up": ((export.as_of or 0) - steps.case_starts) / SECOND,
    }
    labels = labeler.label_cases(log) if labeler.label_cases else {}
    return ObservedCases(steps, pd.DataFrame(columns | labels), export.notes)


def _describe_partition(
    describe: Callable[[Export], ObservedCases], model: CensoringModel, log: EncodedLog
) -> ObservedCases | None:
    export = apply_censoring(model, log, model.as_of)
    return describe(export) if export.log.case_count else None


def _summarize_parts(
    summarize: Callable[[ObservedCases], _Result], parts: list[ObservedCases | None]
) -> _Result:
    return summarize(concatenate_cases([part for part in parts if part is not None]))
