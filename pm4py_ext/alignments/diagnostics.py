"""Alignments and fitness, in the form that pm4py gives them."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext._garbage import pause_garbage_collection
from pm4py_ext.alignments.costs import CustomCosts, build_custom_costs, sum_sequences
from pm4py_ext.alignments.search import DEVIATION_COST, MAX_STATES, Alignments, align_variants
from pm4py_ext.logs.counting import count_variants
from pm4py_ext.logs.encoding import EncodedLog, encode_log
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY, ColumnKeys, Label, Log
from pm4py_ext.logs.sequences import Variants
from pm4py_ext.petri.conversion import encode_model_arguments
from pm4py_ext.petri.net import EncodedNet

_NO_MOVE = ">>"
#: pm4py accepts all of these.
_LENIENT_ENCODING: dict[str, Any] = {
    "allow_empty": True,
    "allow_empty_traces": True,
    "allow_duplicate_ids": True,
}


def conformance_diagnostics_alignments(
    log: Log,
    net: Any = None,
    im: Any = None,
    fm: Any = None,
    *,
    ret_tuple_as_trans_desc: bool = False,
    return_diagnostics_dataframe: bool = False,
    log_move_costs: Mapping[Label, float] | None = None,
    model_move_costs: Mapping[Label, float] | None = None,
    max_states: int = MAX_STATES,
    n_jobs: int | None = None,
    show_progress_bar: bool | None = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
    petri_net: Any = None,
    initial_marking: Any = None,
    final_marking: Any = None,
    multi_processing: bool = False,
) -> list[dict[str, Any]] | pd.DataFrame:
    """Align each case optimally with a Petri net. A stand-in for pm4py's function of this name.

    A log move or a visible model move costs 10,000, and a silent move 1. Among the alignments of
    least cost, one is chosen by a fixed rule, with its silent moves as late as they can be.

    Parameters
    ----------
    log : DataFrame or EventLog
        The events of a case are taken in order of time.
    net, im, fm : PetriNet, Marking, Marking
        The net with its initial and final marking; or as `net` alone, a process tree, a POWL
        model or a BPMN model.
    ret_tuple_as_trans_desc : bool, default False
        Give each move as a pair of names and a pair of labels, to tell silent or equally labelled
        transitions apart.
    return_diagnostics_dataframe : bool, default False
        Return a table with the columns `case_id`, `cost`, `fitness` and `is_fit` instead.
    log_move_costs, model_move_costs : dict, optional
        Positive costs by activity; other activities cost 10,000. With either option, `cost` is
        the sum of the deviations' costs, silent moves only break ties, and `fitness` is
        `1 - cost / bwc`.
    max_states : int, default 5,000,000
        The maximum number of states that the search for one variant may queue.
    n_jobs : int, optional
        The number of threads; by default one for each core. The result does not depend on it.
    show_progress_bar : bool, optional
        By default a long run shows one on a terminal or in a notebook.
    case_id_key, activity_key, timestamp_key : str
        The log's columns.
    petri_net, initial_marking, final_marking
        pm4py's names for `net`, `im` and `fm`.
    multi_processing : bool
        Accepted as in pm4py, and without effect: see `n_jobs`.

    Returns
    -------
    list of dict, or DataFrame
        For each case its `alignment`, `cost`, `fitness`, `bwc` (the cost if no event matched) and
        `case_id`. A move is a pair of the event's and the transition's label, with `">>"` on the
        side that does not move and None for a silent transition. Cases of one variant share their
        list of moves. The list for a pandas frame is sorted by case id; every other result is in
        order of first appearance.

    Raises
    ------
    ModelError
        If a marking is empty, or the final marking is unreachable.
    OptionError
        If a cost is not positive, or its activity is neither in the log nor in the net.
    LimitError
        If a variant needs more than `max_states` states.

    Examples
    --------
    >>> import pandas as pd, pm4py, pm4py_ext as px
    >>> net, im, fm = pm4py.convert_to_petri_net(pm4py.parse_process_tree("->('a', 'b', 'c')"))
    >>> log = pd.DataFrame({"case:concept:name": "1", "concept:name": ["a", "c"]})
    >>> [case] = px.conformance_diagnostics_alignments(log, net, im, fm)
    >>> case["alignment"], case["cost"], case["fitness"]
    ([('a', 'a'), ('>>', 'b'), ('c', 'c')], 10000, 0.8)
    """
    model = encode_model_arguments((net, im, fm), (petri_net, initial_marking, final_marking))
    keys = ColumnKeys(case_id_key, activity_key, timestamp_key)
    encoded = encode_log(log, keys, **_LENIENT_ENCODING)
    custom_costs = build_custom_costs(model, encoded.activities, log_move_costs, model_move_costs)
    alignments = align_variants(
        model,
        encoded.variants,
        encoded.activities,
        costs_only=return_diagnostics_dataframe,
        custom_costs=custom_costs,
        max_states=max_states,
        n_jobs=n_jobs,
        show_progress_bar=show_progress_bar,
    )
    scores = _compute_scores(alignments, encoded.variants, custom_costs)
    case_ids, variants = encoded.case_ids, encoded.variants.of_case
    if return_diagnostics_dataframe or not isinstance(log, pd.DataFrame):
        order = encoded.first_seen.argsort()
        case_ids, variants = case_ids.take(order), variants[order]
    if return_diagnostics_dataframe:
        costs, fitness = scores.costs[variants], scores.fitness[variants]
        return pd.DataFrame(
            {"case_id": case_ids, "cost": costs, "fitness": fitness, "is_fit": fitness == 1}
        )
    with pause_garbage_collection():
        moves = _format_moves(alignments, model, encoded, ret_tuple_as_trans_desc)
        columns = [column[variants].tolist() for column in scores]
        return [
            {"alignment": moves[v], "cost": cost, "fitness": fitness, "bwc": bwc, "case_id": case}
            for v, case, cost, fitness, bwc in zip(
                variants.tolist(), case_ids.tolist(), *columns, strict=True
            )
        ]


def fitness_alignments(
    log: Log,
    net: Any = None,
    im: Any = None,
    fm: Any = None,
    *,
    log_move_costs: Mapping[Label, float] | None = None,
    model_move_costs: Mapping[Label, float] | None = None,
    max_states: int = MAX_STATES,
    n_jobs: int | None = None,
    show_progress_bar: bool | None = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
    petri_net: Any = None,
    initial_marking: Any = None,
    final_marking: Any = None,
    multi_processing: bool = False,
) -> dict[str, float]:
    """How well a log fits a Petri net. A stand-in for pm4py's function of this name.

    Parameters
    ----------
    log, net, im, fm, log_move_costs, model_move_costs, max_states, n_jobs, show_progress_bar
        As in `conformance_diagnostics_alignments`.
    petri_net, initial_marking, final_marking, multi_processing
        As in `conformance_diagnostics_alignments`.
    case_id_key, activity_key, timestamp_key : str
        The log's columns.

    Returns
    -------
    dict
        `percentage_of_fitting_traces` (0 to 100), `average_trace_fitness`, and `log_fitness`, which
        is one less the total cost over the total `bwc`. The first two also go by pm4py's older
        names, `percFitTraces` and `averageFitness`. All are 0 for a log without cases.

    Examples
    --------
    >>> import pandas as pd, pm4py, pm4py_ext as px
    >>> net, im, fm = pm4py.convert_to_petri_net(pm4py.parse_process_tree("->('a', 'b')"))
    >>> log = pd.DataFrame({"case:concept:name": [1, 1, 2], "concept:name": ["a", "b", "a"]})
    >>> px.fitness_alignments(log, net, im, fm)["percentage_of_fitting_traces"]
    50.0
    """
    model = encode_model_arguments((net, im, fm), (petri_net, initial_marking, final_marking))
    keys = ColumnKeys(case_id_key, activity_key, timestamp_key)
    counted = count_variants(log, keys, **_LENIENT_ENCODING)
    custom_costs = build_custom_costs(model, counted.activities, log_move_costs, model_move_costs)
    alignments = align_variants(
        model,
        counted.variants,
        counted.activities,
        costs_only=True,
        custom_costs=custom_costs,
        max_states=max_states,
        n_jobs=n_jobs,
        show_progress_bar=show_progress_bar,
    )
    scores = _compute_scores(alignments, counted.variants, custom_costs)
    return _summarize_fitness(scores, counted.variants.counts.astype(float))


class _Scores(NamedTuple):
    """By variant. The worst cost is that of an alignment without synchronous moves."""

    costs: NDArray[Any]
    fitness: NDArray[np.float64]
    worst_costs: NDArray[Any]


def _compute_scores(
    alignments: Alignments, variants: Variants, custom_costs: CustomCosts | None
) -> _Scores:
    if custom_costs:
        log_costs = sum_sequences(custom_costs.log[variants.codes], variants.lengths)
        costs, worst_costs = alignments.costs, log_costs + alignments.empty_trace_cost
        return _Scores(costs, 1 - costs / np.where(worst_costs, worst_costs, 1), worst_costs)
    worst_costs = variants.lengths * DEVIATION_COST + alignments.empty_trace_cost
    counts, worst_counts = alignments.costs // DEVIATION_COST, worst_costs // DEVIATION_COST
    # As in pm4py, an empty trace on a net that can finish silently has fitness 0.
    fitness = (1 - counts / np.maximum(worst_counts, 1)) * (worst_counts > 0)
    return _Scores(alignments.costs, fitness, worst_costs)


def _summarize_fitness(scores: _Scores, counts: NDArray[np.float64]) -> dict[str, float]:
    percentage = average = log_fitness = 0.0
    if len(counts):
        percentage = float(100 * counts[scores.fitness == 1].sum() / counts.sum())
        average = float(np.average(scores.fitness, weights=counts))
        log_fitness = float(1 - counts @ scores.costs / (counts @ scores.worst_costs or 1))
    return {
        "percFitTraces": percentage,
        "averageFitness": average,
        "percentage_of_fitting_traces": percentage,
        "average_trace_fitness": average,
        "log_fitness": log_fitness,
    }


def _format_moves(
    alignments: Alignments, net: EncodedNet, log: EncodedLog, with_names: bool
) -> list[list[Any]]:
    """Each variant's moves as pm4py writes them. Equal pairs of labels are one object."""
    transitions, events, activities = alignments.transitions, alignments.events, log.activities
    labels = [*net.label_indices, None]
    pairs = [(_NO_MOVE, label) for label in net.labels]
    for activity, match in zip(activities, net.match_activities(activities).tolist(), strict=True):
        pairs += (activity, labels[match]), (activity, _NO_MOVE)
    indices, with_event = transitions.astype(np.intp), (events >= 0).nonzero()
    indices[with_event] = 2 * log.variants.codes + len(net.labels) + (indices[with_event] < 0)
    moves = np.fromiter(pairs, dtype=object, count=len(pairs)).take(indices)
    if with_names:
        names = [*(transition.name for transition in net.transitions), _NO_MOVE]
        named = (
            ((_NO_MOVE if event < 0 else f"t_{move[0]}_{event}", names[transition]), move)
            for move, transition, event in zip(
                moves, transitions.tolist(), events.tolist(), strict=True
            )
        )
        moves = np.fromiter(named, dtype=object, count=len(moves))
    return [moves[start:stop].tolist() for start, stop in pairwise(alignments.starts.tolist())]
