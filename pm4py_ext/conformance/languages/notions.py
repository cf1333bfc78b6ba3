"""Candidate answers to "what is one execution?", scored by estimability."""

from collections.abc import Hashable, Iterable
from typing import Any

import pandas as pd

from pm4py_ext._options import check_choice, check_count
from pm4py_ext.conformance.languages.estimability import MAX_PAIRS, compute_shape_scores
from pm4py_ext.conformance.posets.clock import Tick
from pm4py_ext.conformance.posets.discovery import PosetOptions
from pm4py_ext.conformance.posets.executions import MAX_EVENTS, count_executions
from pm4py_ext.conformance.posets.model import PosetModel
from pm4py_ext.conformance.posets.object_graph import ObjectGraph, is_ocel
from pm4py_ext.errors import LimitError, OptionError
from pm4py_ext.logs.keys import (
    ACTIVITY_KEY,
    CASE_ID_KEY,
    START_TIMESTAMP_KEY,
    TIMESTAMP_KEY,
    Label,
)

_COMPONENTS = "(connected components)"
_COLUMNS = ["estimability", "executions", "variants", "concurrent_share", "shared_event_share"]
# Lower than in `estimability`, since several candidates may each use all of it.
_MAX_STATES = 30_000


def score_execution_notions(
    log_or_ocel: Any,
    candidates: Iterable[Hashable] | None = None,
    *,
    object_types: Iterable[Label] | None = None,
    refine_labels: bool = False,
    max_events: int = MAX_EVENTS,
    max_pairs: int = MAX_PAIRS,
    max_states: int = _MAX_STATES,
    concurrency: str = "timestamp",
    tick: Tick = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
    start_timestamp_key: str = START_TIMESTAMP_KEY,
) -> pd.DataFrame:
    """Score ways of grouping events into executions by the `estimability` of their variants.

    A score cannot see whether a grouping means anything: one in which no execution resembles
    another scores 1. Read it beside the numbers of executions and variants.

    Parameters
    ----------
    log_or_ocel : log or pm4py OCEL
    candidates : list, optional
        For a log, columns to try as the case id; by default `case_id_key` alone. For an OCEL,
        leading object types, with None for connected components; by default all but resources.
    object_types, refine_labels, max_events, concurrency, tick
        As in `discover_poset_model`.
    max_pairs, max_states
        As in `estimability`. A candidate past a limit gets no score, and the reason as its `note`.
    case_id_key, activity_key, timestamp_key, start_timestamp_key : str
        The log's columns.

    Returns
    -------
    pandas.DataFrame
        By notion, the best first: `estimability`, `executions`, `variants`, `concurrent_share`
        (of executions), `shared_event_share` (events in several executions), `upper_bound` (the
        score of the variants that were compared before any limit) and `note`.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> fleet = px.simulate_clinic_fleet(1, 20)
    >>> px.score_execution_notions(fleet, ["case:concept:name", "case:site"]).executions.to_dict()
    {'case:site': 4, 'case:concept:name': 80}
    """
    for name, limit in ("max_events", max_events), ("max_pairs", max_pairs):
        check_count(name, limit)
    graph = None
    if is_ocel(log_or_ocel):
        check_choice("For an OCEL, concurrency", concurrency, ["timestamp"])
        graph = ObjectGraph(log_or_ocel, tick, object_types)
    elif object_types is not None or refine_labels or isinstance(log_or_ocel, PosetModel):
        raise OptionError("Pass a log with columns as candidates, or an OCEL with object_types.")
    if candidates is None:
        candidates = (
            [None, *(graph.types[i] for i in graph.select_types(None))] if graph else [case_id_key]
        )

    def count_variants(candidate: Any) -> tuple[PosetModel, int, float]:
        if graph:
            executions = count_executions(
                graph, candidate, refine_labels=refine_labels, max_events=max_events
            )
            return (
                executions.build_model(),
                executions.counts.total(),
                executions.shared_event_share,
            )
        keys = candidate, activity_key, timestamp_key, start_timestamp_key
        words = PosetOptions(concurrency, tick, *keys).compute_block_words(log_or_ocel)
        return words.build_model(), len(words.variants.of_case), 0.0

    rows: dict[Hashable, dict[str, Any]] = {}
    for candidate in [candidates] if isinstance(candidates, str) else candidates:
        row = rows[_COMPONENTS if candidate is None else candidate] = {
            "note": "",
            "upper_bound": 1.0,
        }
        try:
            model, row["executions"], row["shared_event_share"] = count_variants(candidate)
            row.update(variants=len(model.variants), concurrent_share=model.concurrent_share)
            for score in compute_shape_scores(model.variants, max_pairs, max_states):
                row["upper_bound"] = min(row["upper_bound"], score)
            row["estimability"] = row["upper_bound"]
        except LimitError as error:
            row["note"] = str(error)
        else:
            if row["variants"] == row["executions"]:
                row["note"] = "No two executions are alike, so the score says little."
    table = pd.DataFrame(
        rows.values(), pd.Index(rows, name="notion"), [*_COLUMNS, "upper_bound", "note"]
    )
    table = table.astype({"executions": "Int64", "variants": "Int64"})
    return table.sort_values("estimability", ascending=False, kind="stable")
