"""The compared logs and models, or their partitions, as tables with a row for each case."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pm4py_ext.conformance.charts.partitioned import CountedWords, open_partitioned
from pm4py_ext.conformance.comparison.follow_up import ObservationWindow
from pm4py_ext.conformance.comparison.sites import LAYOUT_ADVICE, assign_sites, assign_strata
from pm4py_ext.conformance.posets.block_words import BlockWords
from pm4py_ext.conformance.posets.clock import TimeSummary, summarize_times, to_local_times
from pm4py_ext.conformance.posets.discovery import PosetOptions
from pm4py_ext.conformance.posets.model import PosetModel
from pm4py_ext.conformance.posets.object_graph import is_ocel
from pm4py_ext.errors import OptionError
from pm4py_ext.features.censoring import CensoringModel
from pm4py_ext.features.censoring_options import CensoringOptions
from pm4py_ext.features.export import (
    Export,
    apply_censoring,
    fit_partitioned_censoring,
    observe_export,
)
from pm4py_ext.logs.encoding import NO_TIME, SECOND, EncodedLog, encode_log, require_column
from pm4py_ext.logs.keys import ColumnKeys
from pm4py_ext.logs.partitioned import Task, map_tasks, strip_categories


@dataclass(frozen=True)
class SiteOptions:
    """How the compared logs are read and divided."""

    posets: PosetOptions
    censoring: CensoringOptions
    site_key: Hashable | None = None
    site: str | None = None
    stratify: Hashable | None = None
    max_sites: int = 1000


@dataclass(frozen=True, eq=False)
class Part:
    """A log or a partition with a row of `cases` for each case, or a model with one per variant."""

    #: `site` (an index into `site_names`), `case_id`, `stratum`, `weight`, `is_running`,
    #: `running_probability`, the local `start` time, and `duration` and `follow_up` in seconds.
    cases: pd.DataFrame
    site_names: pd.Index
    log: EncodedLog | None = None
    model_words: BlockWords | None = None
    #: Whether the survival model, rather than a `completed` rule, says which cases are running.
    is_inferred: bool = True

    def tile_cases(
        self, posets: PosetOptions, window: ObservationWindow, cases: np.ndarray
    ) -> CountedWords:
        """The block words of the cases with these indices, as far as `window` shows them."""
        log, words = self.log, self.model_words
        if log is not None:
            log = log if len(cases) == log.case_count else log.select_cases(cases)
            if window.is_truncating:
                times = log.require_times("Equal follow-up")
                elapsed = times - times[log.starts[:-1]][log.case_of_event]
                log = log.select_events(elapsed <= window.follow_up * SECOND)
        words = words or posets.compute_block_words(log)
        return words.blocks, words.variants

    def summarize_clocks(self) -> Iterator[tuple[int, TimeSummary]]:
        """For each site with times, its index in `site_names` and its summarized times."""
        if self.log is not None and self.log.times is not None:
            for site, cases in self.cases.groupby("site").indices.items():
                log = self.log if len(cases) == len(self.cases) else self.log.select_cases(cases)
                if len(log.codes):
                    yield site, summarize_times(log)


def read_source(options: SiteOptions, source: Any, role: str) -> Part:
    """A log in memory, a model or an OCEL."""
    if isinstance(source, PosetModel) or is_ocel(source):
        return _describe_model(options, options.posets.compute_block_words(source, role))
    posets = options.posets
    keys = ColumnKeys(posets.case_id_key, posets.activity_key, posets.timestamp_key)
    log = encode_log(source, keys, role=role, allow_empty_traces=True)
    # An empty trace has no last event, so the survival model does not apply.
    export = observe_export(log, options.censoring) if log.lengths.all() else None
    return _describe_log(options, export.log if export else log, export)


def read_partitions(options: SiteOptions, frame: Any, role: str) -> list[Task]:
    """A task that gives a `Part` for each partition of a Dask frame."""
    log, columns = open_partitioned(options.posets, frame, role)
    # Invalid options are refused before any event is read.
    if options.site_key is not None:
        require_column(log.table, options.site_key, "site_key")
    if options.stratify is not None:
        assign_strata(log.encode_empty(), np.empty(0, dtype=np.int64), options.stratify)
    columns += [options.site_key, options.stratify]
    partitions = log.persist_partitions(partial(_check_partition, options), columns)
    model = fit_partitioned_censoring(log, options.censoring, partitions)
    return map_tasks(partial(_describe_partition, options, model), partitions)


def _check_partition(options: SiteOptions, log: EncodedLog) -> EncodedLog:
    _describe_log(options, log, None)
    return log


def _describe_partition(options: SiteOptions, model: CensoringModel, log: EncodedLog) -> Part:
    export = apply_censoring(model, log, model.as_of)
    return _describe_log(options, export.log, export)


def _describe_model(options: SiteOptions, words: BlockWords) -> Part:
    if options.site_key is not None:
        raise OptionError(LAYOUT_ADVICE)
    if options.stratify is not None:
        raise OptionError("stratify needs cases, and a model has none. Leave one of them out.")
    weights = words.weights[words.variants.of_case]
    cases = _build_case_table(pd.Series(np.arange(len(weights))), weight=weights)
    return Part(cases, pd.Index([]), model_words=words)


def _describe_log(options: SiteOptions, log: EncodedLog, export: Export | None) -> Part:
    starts, durations = np.full(log.case_count, NO_TIME), np.zeros(log.case_count)
    if log.times is not None:
        has_events = log.lengths > 0
        first_times = log.times[log.starts[:-1][has_events]]
        starts[has_events] = to_local_times(first_times, log.timezone)
        durations[has_events] = (log.times[log.starts[1:][has_events] - 1] - first_times) / SECOND
    columns, names = {"start": starts, "duration": durations}, pd.Index([])
    if options.site_key is not None:
        columns["site"], names = assign_sites(log, options.site_key, options.site)
    if options.stratify is not None:
        columns["stratum"] = assign_strata(log, starts, options.stratify)
    is_inferred = export is None or export.model.rule.is_inferred
    if export is not None:
        columns["is_running"] = export.is_running
        columns["running_probability"] = export.unfinished_probability
        if export.follow_up_seconds is not None:
            columns["follow_up"] = export.follow_up_seconds
    cases = _build_case_table(strip_categories(log.case_ids), **columns)
    return Part(cases, names, log, is_inferred=is_inferred)


def _build_case_table(case_ids: pd.Series, **columns: Any) -> pd.DataFrame:
    defaults = {
        "site": 0,
        "stratum": 0,
        "weight": 1.0,
        "is_running": False,
        "running_probability": 0.0,
        "start": NO_TIME,
        "duration": 0.0,
        "follow_up": np.inf,
    }
    return pd.DataFrame({"case_id": case_ids} | defaults | columns)
