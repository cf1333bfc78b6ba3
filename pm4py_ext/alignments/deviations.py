"""The deviations of a log from a model, by activity and kind."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pm4py_ext.alignments.costs import build_custom_costs
from pm4py_ext.alignments.deviation_map import MAP_KEY, serialize_deviation_map
from pm4py_ext.alignments.extra_duration import estimate_extra_durations
from pm4py_ext.alignments.kernels import Integers
from pm4py_ext.alignments.runs import KINDS, Runs, collect_runs
from pm4py_ext.alignments.search import MAX_STATES, Alignments, align_variants
from pm4py_ext.features.censoring_options import Completed, build_censoring_options
from pm4py_ext.features.export import Export, observe_export
from pm4py_ext.logs.encoding import encode_log
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY, ColumnKeys, Label, Log
from pm4py_ext.logs.sequences import Variants, find_variants, take_sequences
from pm4py_ext.logs.timestamps import Moment
from pm4py_ext.petri.conversion import encode_model
from pm4py_ext.petri.net import EncodedNet


def summarize_deviations(
    log: Log,
    net: Any,
    im: Any = None,
    fm: Any = None,
    *,
    as_of: Moment | None = None,
    completed: Completed = "auto",
    log_move_costs: Mapping[Label, float] | None = None,
    model_move_costs: Mapping[Label, float] | None = None,
    max_states: int = MAX_STATES,
    n_jobs: int | None = None,
    show_progress_bar: bool | None = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
) -> pd.DataFrame:
    """List what cases skip, insert or do out of order, and how much longer those cases take.

    In a case's optimal alignment, a visible model move is "skipped" and a log move "inserted". A
    log move and a model move of one activity are one deviation, "out of order". A running case is
    aligned as a prefix, so the steps that it has not reached are not skipped.

    Parameters
    ----------
    log, net, im, fm, log_move_costs, model_move_costs, max_states, n_jobs, show_progress_bar
        As in `conformance_diagnostics_alignments`.
    as_of, completed
        The export time and the rule for finished cases, as in `estimate_case_status`.
    case_id_key, activity_key, timestamp_key : str
        The log's columns.

    Returns
    -------
    DataFrame
        A row for each `activity` and `kind`, by descending `case_count`, with `event_count`,
        `case_share` and `case_ids`. `extra_duration` is the mean difference in duration from
        matched cases without the deviation, and `lower` and `upper` its 95% confidence interval.
        It rests on `compared_case_count` finished cases, and is NaT if they are fewer than 5.

    Examples
    --------
    >>> import pandas as pd, pm4py, pm4py_ext as px
    >>> tree = pm4py.parse_process_tree("->('a', 'b', 'c')")
    >>> log = pd.DataFrame({"case:concept:name": [1, 1, 2, 2, 2], "concept:name": list("acabc")})
    >>> px.summarize_deviations(log, tree)[["activity", "kind", "case_ids"]]
      activity     kind case_ids
    0        b  skipped     (1,)
    """
    model, options = encode_model(net, im, fm), build_censoring_options(as_of, completed)
    encoded = encode_log(log, ColumnKeys(case_id_key, activity_key, timestamp_key))
    export = observe_export(encoded, options)
    activities = export.log.activities
    custom_costs = build_custom_costs(model, activities, log_move_costs, model_move_costs)
    align = partial(
        align_variants,
        model,
        activities=activities,
        custom_costs=custom_costs,
        max_states=max_states,
        n_jobs=n_jobs,
        show_progress_bar=show_progress_bar,
    )
    runs = collect_runs(model, activities, *_align_cases(export, align))
    return _tabulate_deviations(export, model, runs)


def _align_cases(
    export: Export, align: Callable[..., Alignments]
) -> tuple[list[tuple[Variants, Alignments]], Integers]:
    """Complete and prefix alignments, and each case's index into their concatenation.

    A running case gets its prefix alignment if that has the lower deviation cost.
    """
    log, complete = export.log, align(export.log.variants)
    run_of_case = log.variants.of_case.copy()
    costs = complete.deviation_costs[run_of_case]
    cases = np.flatnonzero(export.is_running & (costs > 0))
    starts, events = take_sequences(log.starts, cases)
    prefixes = find_variants(starts, log.codes[events])
    partial_runs = align(prefixes, complete=False)
    is_cheaper = partial_runs.deviation_costs[prefixes.of_case] < costs[cases]
    run_of_case[cases[is_cheaper]] = len(log.variants) + prefixes.of_case[is_cheaper]
    return [(log.variants, complete), (prefixes, partial_runs)], run_of_case


def _tabulate_deviations(export: Export, net: EncodedNet, runs: Runs) -> pd.DataFrame:
    log = export.log
    by_run = runs.deviations.groupby(["deviation", "run"]).size()
    pairs = by_run.index.to_frame(index=False).assign(count=by_run.to_numpy())
    cases = pd.DataFrame({"run": runs.of_case, "case": np.arange(log.case_count)})
    pairs = pairs.merge(cases, on="run").sort_values(["deviation", "case"], ignore_index=True)
    codes, firsts, case_counts = np.unique(
        pairs["deviation"], return_index=True, return_counts=True
    )
    case_lists = np.split(pairs["case"].to_numpy(), firsts)[1:]
    table = pd.DataFrame(
        {
            "activity": pd.Series([runs.activities[code // len(KINDS)] for code in codes]),
            "kind": pd.Series([KINDS[code % len(KINDS)] for code in codes], dtype=str),
            "event_count": pairs.groupby("deviation")["count"].sum().to_numpy(),
            "case_count": case_counts,
            "case_share": case_counts / log.case_count,
            **estimate_extra_durations(export, runs, case_lists),
            "case_ids": pd.Series(
                [tuple(log.case_ids.take(indices).tolist()) for indices in case_lists], dtype=object
            ),
        }
    ).sort_values("case_count", ascending=False, kind="stable", ignore_index=True)
    table.attrs[MAP_KEY] = serialize_deviation_map(net, runs)
    return table
