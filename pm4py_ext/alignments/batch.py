"""The input and output of an engine."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from pm4py_ext.alignments.kernels import OVERFLOW, Integers
from pm4py_ext.alignments.postponement import postpone_model_moves
from pm4py_ext.alignments.semantics import CostedNet
from pm4py_ext.logs.sequences import compute_starts, take_sequences

#: In place of a cost: the search exceeded its budget, or it ran out of states.
BUDGET_EXCEEDED, UNREACHABLE = -1, -2
_BUDGETED_CLOSING_EVENTS = 10


class Batch(NamedTuple):
    """Traces that one thread aligns in one call: trace `k` is `labels[starts[k]:starts[k + 1]]`."""

    starts: Integers
    labels: Integers
    #: For each trace, its variant index and the maximum number of states to queue.
    variants: Integers
    budgets: Integers
    complete: bool
    costs_only: bool

    @property
    def lengths(self) -> Integers:
        return self.starts[1:] - self.starts[:-1]

    def select_traces(self, indices: Integers) -> "Batch":
        starts, events = take_sequences(self.starts, indices)
        return self._replace(
            starts=starts,
            labels=self.labels[events],
            variants=self.variants[indices],
            budgets=self.budgets[indices],
        )

    def assign_budgets(self, states_per_event: int, max_states: int) -> "Batch":
        budgets = (self.lengths + _BUDGETED_CLOSING_EVENTS) * states_per_event
        return self._replace(budgets=np.minimum(budgets, max_states))


class BatchResult(NamedTuple):
    """Each trace's scaled cost and move count, and all moves as rows of transition and event."""

    costs: Integers
    lengths: Integers
    moves: Integers

    def replace_traces(self, indices: Integers, retried: "BatchResult") -> "BatchResult":
        both, order = concatenate_results([self, retried]), np.arange(len(self.costs))
        order[indices] = len(order) + np.arange(len(indices))
        _, moves = take_sequences(compute_starts(both.lengths), order)
        return BatchResult(both.costs[order], both.lengths[order], both.moves[moves])


class Engine(Protocol):
    """An algorithm that aligns traces with one net."""

    #: The length of a row of costs to go.
    marking_count: int
    #: Whether it has the whole reachability graph, and so never exceeds a budget.
    is_exhaustive: bool

    def align_batch(self, batch: Batch) -> BatchResult: ...


def concatenate_results(results: list[BatchResult]) -> BatchResult:
    if len(results) == 1:
        return results[0]
    empty = BatchResult(np.arange(0), np.arange(0), np.empty((0, 2), dtype=np.int32))
    return BatchResult(*map(np.concatenate, zip(empty, *results, strict=True)))


def collect_moves(net: CostedNet, batch: Batch, run: Callable[[BatchResult], int]) -> BatchResult:
    """Call `run`, which fills a result and returns its move count, until the moves fit."""
    count = len(batch.variants)
    capacity = 0 if batch.costs_only else 4 * len(batch.labels) + count * len(net.initial)
    while True:
        costs, lengths = np.zeros((2, count), dtype=np.int64)
        moves = np.empty((capacity, 2), dtype=np.int32)
        used = run(BatchResult(costs, lengths, moves))
        if used != OVERFLOW:
            postpone_model_moves(net, lengths, moves[:used])
            return BatchResult(costs, lengths, moves[:used])
        capacity *= 4
