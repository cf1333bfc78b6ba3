"""A table of examples for each decision point."""

import warnings
from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pm4py_ext.alignments.search import MAX_STATES
from pm4py_ext.discovery.descent import Replay, get_codes
from pm4py_ext.discovery.options import DecisionOptions
from pm4py_ext.discovery.partitioned import build_partitioned_datasets
from pm4py_ext.discovery.tracking import MarkingTracker
from pm4py_ext.errors import LogError
from pm4py_ext.features.attributes import widen_categories
from pm4py_ext.features.censoring_options import build_censoring_options
from pm4py_ext.features.export import observe_export
from pm4py_ext.features.options import FeatureOptions, build_feature_options
from pm4py_ext.features.state import StateSchema, compute_features, learn_schema, read_history
from pm4py_ext.logs.encoding import EncodedLog, encode_log
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, EOS, TIMESTAMP_KEY, ColumnKeys, Log
from pm4py_ext.logs.partitioned import PartitionedLog
from pm4py_ext.logs.tables import is_partitioned
from pm4py_ext.petri.conversion import encode_model


def discover_decision_datasets(
    log: Log,
    net: Any,
    im: Any = None,
    fm: Any = None,
    *,
    state: str = "opened",
    attributes: Iterable[Hashable] | None = None,
    exclude: Iterable[Hashable] = (),
    categorical: Iterable[Hashable] = (),
    include: Iterable[Hashable] = (),
    max_states: int = MAX_STATES,
    n_jobs: int | None = None,
    show_progress_bar: bool | None = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
) -> dict[str, pd.DataFrame]:
    """List what was known at each decision of each case, and which activity followed.

    A decision is a firing that takes a token from a place with several outgoing arcs. Its outcome
    is the first event that this firing or a token descended from it explains. Every case is taken
    as finished.

    Parameters
    ----------
    log : DataFrame or EventLog
        The events. A Dask frame gives Dask frames.
    net, im, fm : PetriNet, Marking, Marking
        The net with its markings, or as `net` alone a process tree, POWL or BPMN model.
    state : {"opened", "fired"}
        Where the case is cut: at the latest event that the token descends from, or at the latest
        one before the firing. Under concurrency "fired" gives the outcome away.
    attributes : list of column names, optional
        Use only these. By default all but identifiers, dates and what reveals the future.
    exclude : list of column names
        Leave these out.
    categorical : list of column names
        Numbers that are codes.
    include : list of column names
        Use these despite a leakage check.
    max_states : int
        The most search states for one alignment.
    n_jobs : int, optional
        The number of threads. It does not affect the result.

    Returns
    -------
    dict of DataFrame
        By place name, a row for each decision: the case id; each attribute's latest known value;
        as `NAME:past` its mean or mode over the earlier events that fit the net; `last_activity`;
        `time_since_start` and `time_since_previous` in seconds; `events_so_far`; as
        `ACTIVITY:count` the occurrences of the 40 commonest activities; and `next_activity`,
        which is `EOS` where no event follows.

    Examples
    --------
    >>> import pm4py
    >>> import pm4py_ext as px
    >>> log = px.simulate_procurement_log(100)
    >>> tables = px.discover_decision_datasets(log, *pm4py.discover_petri_net_inductive(log))
    >>> tenders = next(t for t in tables.values() if "Run Tender" in set(t["next_activity"]))
    >>> bool(((tenders["amount"] > 5000) == (tenders["next_activity"] == "Run Tender")).all())
    True
    """
    options = DecisionOptions(
        state, max_states=max_states, n_jobs=n_jobs, show_progress_bar=show_progress_bar
    )
    feature_options = build_feature_options(attributes, exclude, categorical, include)
    tracker = MarkingTracker(encode_model(net, im, fm), max_states)
    keys = ColumnKeys(case_id_key, activity_key, timestamp_key)
    if is_partitioned(log):
        build = partial(_build_tables, tracker, replace(options, show_progress_bar=False))
        partitioned = PartitionedLog(log, keys)
        return build_partitioned_datasets(partitioned, _learn_schema, build, feature_options)
    encoded = encode_log(log, keys)
    return _build_tables(tracker, options, _learn_schema(encoded, feature_options), encoded)


def _learn_schema(log: EncodedLog, options: FeatureOptions) -> StateSchema:
    """The leakage checks need an export, but the tables keep the cases that it leaves out."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        export = observe_export(log, build_censoring_options())
    schema = learn_schema(export, options)
    if export.log is log:
        return schema
    return replace(schema, attributes=widen_categories(schema.attributes, log))


def _build_tables(
    tracker: MarkingTracker, options: DecisionOptions, schema: StateSchema, log: EncodedLog
) -> dict[str, pd.DataFrame]:
    # A table's columns must not depend on whether later events change a value.
    attributes = tuple(
        replace(attribute, varies_within_case=not attribute.is_case_attribute)
        for attribute in schema.attributes
        if not attribute.period_days
    )
    schema = replace(schema, attributes=attributes)
    if "next_activity" in schema.names:
        raise LogError("The column 'next_activity' clashes with the outcome. Rename or exclude it.")

    replay = Replay(tracker, log, options)
    by_point = [replay.list_decisions(point) for point in range(len(tracker.places))]
    by_point = [decisions[~decisions.is_pending] for decisions in by_point]
    # Negative cuts, the starts of cases, wrap around to the end of this array.
    is_cut = np.zeros(len(log.codes) + log.case_count, dtype=np.bool_)
    for decisions in by_point:
        is_cut[decisions.cuts] = True
    cuts = np.flatnonzero(is_cut)
    cuts[cuts >= len(log.codes)] -= len(is_cut)
    history, is_synchronous = read_history(schema, log), replay.flag_synchronous_events()
    states = compute_features(schema, history, cuts, averaged=is_synchronous)
    columns = {f.name: f.decode_values(c) for f, c in zip(schema.features, states.T, strict=True)}
    cut_table = pd.DataFrame(columns)
    del states, columns

    row_of_cut = np.cumsum(is_cut) - 1
    labels = pd.Index((*log.activities, EOS), dtype=object)
    tables = {}
    for place, decisions in zip(tracker.places, by_point, strict=True):
        table = cut_table.take(row_of_cut[decisions.cuts]).reset_index(drop=True)
        table.insert(0, log.case_id_key, log.case_ids.take(decisions.cases))
        table["next_activity"] = labels.take(get_codes(log, decisions.outcomes))
        tables[tracker.net.places[place].name] = table
    return tables
