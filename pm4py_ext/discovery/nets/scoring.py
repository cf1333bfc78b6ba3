"""Fitness and precision of a net, both from one optimal alignment of each variant."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.alignments.precision_language import MAX_VISITED_TOKENS, SILENT, NetLanguage
from pm4py_ext.alignments.precision_prefixes import build_prefix_tree
from pm4py_ext.alignments.search import DEVIATION_COST, MAX_STATES, align_variants
from pm4py_ext.discovery.nets.traces import Traces
from pm4py_ext.logs.sequences import compute_starts, find_variants
from pm4py_ext.petri.net import EncodedNet


@dataclass(frozen=True)
class ScoringOptions:
    max_states: int = MAX_STATES
    n_jobs: int | None = None
    max_tokens: int = MAX_VISITED_TOKENS


class Moves(NamedTuple):
    """The moves of all alignments, variant after variant."""

    variants: NDArray[np.int64]
    #: -1 for a log move.
    transitions: NDArray[np.int32]
    #: The event's activity code, or -1 for a model move.
    activities: NDArray[np.int32]
    is_visible: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class NetScore:
    fitness: float
    precision: float
    #: Both are relative to the number of events. Silent moves do not count.
    log_move_share: float
    model_move_share: float
    moves: Moves
    #: Precision's denominator.
    allowed_count: float
    #: For each visible move, its part of precision's numerator, per case of its variant.
    observed_counts: NDArray[np.float64]
    #: For each variant, the fitness that one deviation costs.
    deviation_losses: NDArray[np.float64]
    visited_token_count: int

    @property
    def f_score(self) -> float:
        total = self.fitness + self.precision
        return 2 * self.fitness * self.precision / total if total else 0.0


def score_net(net: EncodedNet, traces: Traces, options: ScoringOptions) -> NetScore:
    """Align the traces, and count precision on the visible labels of their aligned runs."""
    language = NetLanguage(net, max_tokens=options.max_tokens)
    labels = np.array([*language.labels, SILENT])
    moves, shortest_run = _align_traces(net, labels, traces, options)
    counts = traces.case_counts

    def count_moves(is_counted: NDArray[np.bool_]) -> NDArray[np.int64]:
        return np.bincount(moves.variants[is_counted], minlength=len(counts))

    log_moves, run_lengths = count_moves(moves.transitions < 0), count_moves(moves.is_visible)
    model_moves = run_lengths - (traces.lengths - log_moves)
    worst_costs = traces.lengths + shortest_run
    losses = 1 / np.maximum(worst_costs, 1)
    # As in pm4py, an empty trace on a net that can finish silently has fitness 0.
    fitness = (worst_costs - log_moves - model_moves) * losses

    runs = find_variants(compute_starts(run_lengths), labels[moves.transitions[moves.is_visible]])
    tree = build_prefix_tree(runs, np.bincount(runs.of_case, counts))
    continuing = tree.count_continuing_cases()
    state_weights = np.bincount(tree.replay_prefixes(language, tree.labels), continuing)
    allowed_count = sum(
        len(language.find_allowed_labels(state)) * weight
        for state, weight in enumerate(state_weights.tolist())
        if weight
    )
    observed = continuing[tree.parents]
    offsets = np.repeat(runs.starts[runs.of_case] - compute_starts(run_lengths)[:-1], run_lengths)
    edges = tree.edge_of_event[offsets + np.arange(len(offsets))]
    event_count = max(traces.event_counts.sum(), 1)
    return NetScore(
        fitness=float(np.average(fitness, weights=counts)),
        precision=float(observed.sum() / allowed_count) if allowed_count else 1.0,
        log_move_share=float(log_moves @ counts / event_count),
        model_move_share=float(model_moves @ counts / event_count),
        moves=moves,
        allowed_count=allowed_count,
        observed_counts=(observed / tree.case_counts)[edges],
        deviation_losses=losses,
        visited_token_count=language.visited_token_count,
    )


def _align_traces(
    net: EncodedNet, labels: NDArray[np.int64], traces: Traces, options: ScoringOptions
) -> tuple[Moves, int]:
    """The moves, and the number of visible transitions in the net's shortest run."""
    parts = [
        align_variants(
            net,
            variants,
            traces.activities,
            complete=complete,
            max_states=options.max_states,
            n_jobs=options.n_jobs,
            show_progress_bar=False,
        )
        for variants, complete in ((traces.finished, True), (traces.running, False))
        if len(variants)
    ]
    move_counts = np.concatenate([np.diff(part.starts) for part in parts])
    transitions = np.concatenate([part.transitions for part in parts])
    activities = np.full(len(transitions), -1, dtype=np.int32)
    activities[np.concatenate([part.events for part in parts]) >= 0] = traces.codes
    variants = np.repeat(np.arange(len(move_counts)), move_counts)
    moves = Moves(variants, transitions, activities, labels[transitions] != SILENT)
    return moves, parts[0].empty_trace_cost // DEVIATION_COST
