"""The cost of aligning the rest of a trace from each marking of a graph, by dynamic programming.

A row holds that cost for one position of the trace, less the cost of log moves for all remaining
events. The row before an event is the row after it, lowered by the shortcuts of the event's label.
A shortcut stands for model moves from a source marking and then one synchronous move to a target.
It is omitted if another shortcut of that source, followed by one model move, is as cheap. That
leaves about one per marking and label, so a row takes a single pass without branches.
Where listing them would cost more than it saves, each row is propagated along the edges instead.
"""

from typing import NamedTuple

import numpy as np

from pm4py_ext.alignments.costs import ScaledCosts
from pm4py_ext.alignments.graph import (
    SOURCE,
    TARGET,
    TRANSITION,
    Graph,
    find_final_marking,
    select_markings,
)
from pm4py_ext.alignments.kernels import (
    NONE,
    OVERFLOW,
    Integers,
    compile_entry_point,
    compile_subroutine,
    find_group_starts,
)
from pm4py_ext.alignments.semantics import CostedNet

#: Building this many shortcuts takes 512 MB.
MAX_SHORTCUT_COUNT = 2**24
_INFINITY = 2**62
#: After SOURCE and TARGET, the columns of a shortcut. _NEXT links the shortcuts of one source.
_COST, _NEXT = 2, 3


class CostTable(NamedTuple):
    """What `fill_cost_rows` needs. A row has the markings first and then the suffix sums."""

    last_row: Integers
    #: Label `a` has the shortcuts from `starts[a]` to `starts[a + 1]`: source and target, and cost.
    starts: Integers
    ends: Integers
    costs: Integers
    #: By label, what an event adds to each suffix sum. The first sums the log move costs.
    increments: Integers


class Propagation(NamedTuple):
    """Each marking's incoming edges, for a table of synchronous moves only, and working memory.

    The queue is a ring buffer with one element more than there are markings.
    """

    edge_starts: Integers
    edges: Integers
    queue: Integers
    is_queued: Integers


class ShortcutLimitError(Exception):
    """A graph needs more than `MAX_SHORTCUT_COUNT` shortcuts, so a smaller one must be used."""


def trim_graph(net: CostedNet, graph: Graph, move_costs: Integers) -> tuple[Graph, Integers]:
    """The graph without markings that cannot reach the final one, and their costs to reach it."""
    final = find_final_marking(net, graph)
    seed = np.array([[final, final, 0]])
    _, shortcuts = _find_shortcuts(graph, move_costs, np.arange(2), seed)
    costs = np.full(len(graph.markings), _INFINITY)
    costs[shortcuts[:, SOURCE]] = shortcuts[:, _COST]
    if len(shortcuts) == len(costs):
        return graph, costs
    return select_markings(graph, costs < _INFINITY), costs[costs < _INFINITY]


def list_synchronous_moves(
    net: CostedNet, graph: Graph, log_costs: Integers
) -> tuple[Integers, Integers]:
    """The starts by label and the shortcuts without model moves. Costs are less a log move's."""
    labels = net.labels[graph.edges[:, TRANSITION]]
    order = labels.argsort(kind="stable")
    starts = find_group_starts(labels[order], net.label_count + 1)
    order = order[: starts[-1]]
    seeds = graph.edges[order]
    seeds[:, _COST] = -log_costs[labels[order]]
    return starts, seeds


def list_shortcuts(net: CostedNet, graph: Graph, costs: ScaledCosts) -> tuple[Integers, Integers]:
    """Like `list_synchronous_moves`, with the shortcuts that begin with model moves."""
    return _find_shortcuts(graph, costs.model, *list_synchronous_moves(net, graph, costs.log))


def list_incoming_edges(graph: Graph, move_costs: Integers) -> tuple[Integers, Integers]:
    """The starts by target, and the edges with their cost in place of their transition."""
    edges = graph.edges.take(graph.edges[:, TARGET].argsort(), axis=0)
    edges[:, _COST] = move_costs[edges[:, TRANSITION]]
    return find_group_starts(edges[:, TARGET], len(graph.markings)), edges


def build_cost_table(
    starts: Integers, shortcuts: Integers, closing_costs: Integers, log_costs: Integers
) -> CostTable:
    # Compiled code need not check unsigned indices for wraparound.
    ends = shortcuts[:, :_COST].astype(np.uint32)
    last_row = np.concatenate([closing_costs, [0]], dtype=np.int64)
    return CostTable(last_row, starts, ends, shortcuts[:, _COST].copy(), log_costs[:, None].copy())


def _find_shortcuts(
    graph: Graph, move_costs: Integers, seed_starts: Integers, seeds: Integers
) -> tuple[Integers, Integers]:
    count = len(graph.markings)
    outgoing = graph.edges.copy()
    outgoing[:, _COST] = move_costs[outgoing[:, TRANSITION]]
    incoming_starts, incoming = list_incoming_edges(graph, move_costs)
    edges = np.concatenate([outgoing, incoming])
    edge_starts = np.array(
        [find_group_starts(outgoing[:, SOURCE], count), incoming_starts + len(outgoing)]
    )
    starts, heads = np.zeros_like(seed_starts), np.empty(count, dtype=np.int64)
    # Memory that is never written costs nothing, so the first attempt is generous.
    for capacity in (
        min(8 * count * len(starts) + len(seeds), MAX_SHORTCUT_COUNT),
        MAX_SHORTCUT_COUNT,
    ):
        shortcuts = np.empty((capacity, 4), dtype=np.int64)
        used = _propagate_shortcuts(
            edge_starts, edges, seed_starts, seeds, heads, starts, shortcuts
        )
        if used != OVERFLOW:
            kept = (shortcuts[:used, _COST] < _INFINITY).nonzero()[0]
            return kept.searchsorted(starts), shortcuts.take(kept, axis=0)
    raise ShortcutLimitError


@compile_entry_point
def _propagate_shortcuts(
    edge_starts: Integers,
    edges: Integers,
    seed_starts: Integers,
    seeds: Integers,
    heads: Integers,
    starts: Integers,
    shortcuts: Integers,
) -> int:
    """Extend each group of seeds backwards along edges, breadth first. Returns the row count.

    `edge_starts` has a row for the outgoing and one for the incoming edges of each marking. A
    shortcut that a cheaper one supersedes gets an infinite cost.
    """
    count = 0
    for group in range(seed_starts.size - 1):
        for marking in range(heads.size):
            heads[marking] = NONE
        # The rows from `done` on are the queue. The seeds enter it first, like edges.
        done, first, stop, is_seed = count, seed_starts[group], seed_starts[group + 1], True
        target = extended_cost = 0
        while True:
            for edge in range(first, stop):
                if is_seed:
                    source, target = seeds[edge, SOURCE], seeds[edge, TARGET]
                    cost = seeds[edge, _COST]
                else:
                    source, cost = edges[edge, SOURCE], extended_cost + edges[edge, _COST]
                other, is_dominated = heads[source], False
                while (other != NONE) & ~is_dominated:
                    middle, slack = shortcuts[other, TARGET], cost - shortcuts[other, _COST]
                    if middle == target:
                        is_dominated = slack >= 0
                        if slack < 0:
                            shortcuts[other, _COST] = _INFINITY
                    elif slack >= 0:
                        for step in range(edge_starts[0, middle], edge_starts[0, middle + 1]):
                            is_dominated |= (edges[step, TARGET] == target) & (
                                edges[step, _COST] <= slack
                            )
                    other = shortcuts[other, _NEXT]
                if not is_dominated:
                    if count == shortcuts.shape[0]:
                        return OVERFLOW
                    shortcuts[count, SOURCE], shortcuts[count, TARGET] = source, target
                    shortcuts[count, _COST], shortcuts[count, _NEXT] = cost, heads[source]
                    heads[source] = count
                    count += 1
            if done == count:
                break
            source, target = shortcuts[done, SOURCE], shortcuts[done, TARGET]
            extended_cost, is_seed = shortcuts[done, _COST], False
            first = edge_starts[1, source]
            stop = edge_starts[1, source + 1] if extended_cost < _INFINITY else first
            done += 1
        starts[group + 1] = count
    return count


@compile_subroutine
def fill_cost_rows(
    table: CostTable,
    propagation: Propagation | None,
    labels: Integers,
    start: int,
    length: int,
    rows: Integers,
) -> None:
    """Write `rows[:length + 1]` for the trace `labels[start:start + length]`."""
    last_row, starts, ends, costs, increments = table
    marking_count = last_row.size - increments.shape[1]
    for column in range(last_row.size):
        rows[length, column] = last_row[column]
    later = length
    while later:
        row = later - 1
        label = labels[start + row]
        for column in range(last_row.size):
            rows[row, column] = rows[later, column]
        for column in range(increments.shape[1]):
            rows[row, marking_count + column] += increments[label, column]
        for index in range(np.uint64(starts[label]), np.uint64(starts[label + 1])):
            source = ends[index, SOURCE]
            old, new = rows[row, source], rows[later, ends[index, TARGET]] + costs[index]
            rows[row, source] = new if new < old else old
        # numba omits this branch when it compiles for None.
        if propagation is not None:
            _propagate_row(propagation, rows, row)
        later = row


@compile_subroutine
def _propagate_row(propagation: Propagation, rows: Integers, row: int) -> None:
    """Pass the costs that are lower than in the next row backwards along model moves."""
    edge_starts, edges, queue, is_queued = propagation
    head = tail = 0
    for marking in range(is_queued.size):
        queue[tail], is_queued[marking] = marking, rows[row, marking] < rows[row + 1, marking]
        tail += is_queued[marking]
    while head != tail:
        target = queue[head]
        head, is_queued[target] = (head + 1) * (head + 1 < queue.size), False
        for edge in range(edge_starts[target], edge_starts[target + 1]):
            source, cost = edges[edge, SOURCE], rows[row, target] + edges[edge, _COST]
            if cost < rows[row, source]:
                rows[row, source] = cost
                if not is_queued[source]:
                    queue[tail], is_queued[source] = source, True
                    tail = (tail + 1) * (tail + 1 < queue.size)
