"""The engine for a net with few markings: exact costs to go leave nothing to search for."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import pairwise
from threading import Lock
from typing import NamedTuple

import numpy as np

from pm4py_ext.alignments.batch import Batch, BatchResult, collect_moves
from pm4py_ext.alignments.cost_to_go import (
    CostTable,
    Propagation,
    ShortcutLimitError,
    build_cost_table,
    fill_cost_rows,
    list_incoming_edges,
    list_shortcuts,
    list_synchronous_moves,
    trim_graph,
)
from pm4py_ext.alignments.graph import SOURCE, TARGET, TRANSITION, Graph
from pm4py_ext.alignments.kernels import (
    NONE,
    OVERFLOW,
    Integers,
    cast_int,
    compile_entry_point,
    find_group_starts,
)
from pm4py_ext.alignments.semantics import (
    ENABLED,
    MARKED,
    CostedNet,
    NetArrays,
    allocate_stubborn_flags,
    mark_stubborn_set,
)

#: A trace with more costs to go, of 8 bytes each, is aligned in segments.
MAX_SEGMENT_CELLS = 2**21
#: Shortcuts cost time in proportion to labels times edges. Above this product they are listed only
#: after so many events per label, which cost about as much without them.
MAX_EAGER_SHORTCUT_WORK, _EVENTS_PER_LABEL = 2**19, 100
#: Further columns of an edge: its label, and its cost as a model move.
_LABEL, _COST = 3, 4


class _IndexedGraph(NamedTuple):
    markings: Integers
    edge_starts: Integers
    edges: Integers
    #: By label (last: NONE) and edge, the flag from `mark_stubborn_set`, or 0 until it is needed.
    #: Threads share it, and only ever write the same values.
    stubborn_cache: Integers


class GraphEngine:
    is_exhaustive = True

    def __init__(self, net: CostedNet, graph: Graph) -> None:
        graph, closing_costs = trim_graph(net, graph, net.costs.model)
        self.marking_count = len(graph.markings)
        self._net, self._graph = net, graph
        self._last_rows = {True: np.append(closing_costs, 0)}
        self._table: CostTable | None = None
        self._incoming_edges: tuple[Integers, Integers] | None = None
        self._lock = Lock()
        #: The number of events still to align before shortcuts are listed.
        self._countdown: float = _EVENTS_PER_LABEL * net.label_count
        if net.label_count * len(graph.edges) <= MAX_EAGER_SHORTCUT_WORK:
            self._countdown = 0
        transitions = graph.edges[:, TRANSITION, None]
        self._indexed_graph = _IndexedGraph(
            graph.markings,
            find_group_starts(graph.edges[:, SOURCE], self.marking_count),
            np.hstack([graph.edges, net.labels[transitions], net.costs.model[transitions]]),
            np.zeros((net.label_count + 2, len(transitions)), dtype=np.int8),
        )

    def align_batch(self, batch: Batch) -> BatchResult:
        max_length = int(batch.lengths.max())
        segment_length = max(MAX_SEGMENT_CELLS // self.marking_count, math.isqrt(max_length), 1)
        with self._lock:
            table, propagation = self._prepare_table(batch)
        rows = np.empty((min(max_length, segment_length) + 1, len(table.last_row)), dtype=np.int64)
        flags = allocate_stubborn_flags(self._net)
        kernel = partial(
            _align_traces, self._net.arrays, self._indexed_graph, propagation, rows, flags
        )
        if max_length > segment_length:
            run = partial(_align_in_segments, kernel, rows, table, batch)
        else:
            traces = batch.starts, batch.labels, batch.complete, batch.costs_only
            run = partial(kernel, table, np.zeros(2, dtype=np.int64), *traces)
        return collect_moves(self._net, batch, run)

    def _prepare_table(self, batch: Batch) -> tuple[CostTable, Propagation | None]:
        net, graph, closing_costs = self._net, self._graph, self._last_rows[True][:-1]
        self._countdown -= len(batch.labels)
        if self._countdown <= 0:
            self._countdown = math.inf
            with suppress(ShortcutLimitError):
                shortcuts = list_shortcuts(net, graph, net.costs)
                self._table = build_cost_table(*shortcuts, closing_costs, net.costs.log)
                self._incoming_edges = None
        if self._table is None:
            moves = list_synchronous_moves(net, graph, net.costs.log)
            self._table = build_cost_table(*moves, closing_costs, net.costs.log)
            self._incoming_edges = list_incoming_edges(graph, net.costs.model)
        if batch.complete not in self._last_rows:
            _, costs = trim_graph(net, graph, net.costs.get_closing_costs(False))
            self._last_rows[False] = np.append(costs, 0)
        table = self._table._replace(last_row=self._last_rows[batch.complete])
        if self._incoming_edges is None:
            return table, None
        queue = np.empty(self.marking_count + 1, dtype=np.int64)
        return table, Propagation(*self._incoming_edges, queue, np.empty(len(queue) - 1, np.bool_))


def _align_in_segments(
    kernel: Callable[..., int], rows: Integers, table: CostTable, batch: Batch, out: BatchResult
) -> int:
    """Align traces longer than `rows`: store a row per segment, and recompute those between."""
    used = 0
    for trace, (start, stop) in enumerate(pairwise(batch.starts.tolist())):
        bounds = np.array([start, *range(start + len(rows) - 1, stop, len(rows) - 1), stop])
        segments = [bounds[index : index + 2] for index in range(len(bounds) - 1)]
        tables, endpoints = [table], np.zeros(2, dtype=np.int64)
        result = BatchResult(np.zeros(1, np.int64), np.zeros(1, np.int64), out.moves)
        for segment in reversed(segments):
            kernel(tables[-1], endpoints, segment, batch.labels, False, True, result)
            tables.append(table._replace(last_row=rows[0].copy()))
        out.costs[trace] = result.costs[0]
        if batch.costs_only:
            continue
        for segment, own_table in zip(segments, reversed(tables[:-1]), strict=True):
            complete = batch.complete and own_table is table
            result = result._replace(moves=out.moves[used:])
            count = kernel(own_table, endpoints, segment, batch.labels, complete, False, result)
            if count == OVERFLOW:
                return OVERFLOW
            events = result.moves[:count, 1]
            events[events != NONE] += segment[0] - start
            endpoints[0] = endpoints[1]
            out.lengths[trace] += count
            used += count
    return used


@compile_entry_point
def _align_traces(
    net: NetArrays,
    graph: _IndexedGraph,
    propagation: Propagation | None,
    rows: Integers,
    flags: Integers,
    table: CostTable,
    endpoints: Integers,
    starts: Integers,
    labels: Integers,
    complete: bool,
    costs_only: bool,
    out: BatchResult,
) -> int:
    """Compute each trace's costs to go, then follow them. Returns the total move count.

    Traces start in marking `endpoints[0]`, and `endpoints[1]` receives the last one's end marking.
    """
    markings, edge_starts, edges, stubborn_cache = graph
    costs, lengths, moves = out
    used = 0
    for trace in range(costs.size):
        start, length = starts[trace], starts[trace + 1] - starts[trace]
        fill_cost_rows(table, propagation, labels, start, length, rows)
        costs[trace] = rows[0, 0] + rows[0, -1]
        marking, event = endpoints[0], cast_int(0)
        # After the last event, only the final marking has a cost to go of 0.
        while ~costs_only & ((event < length) | (complete & (rows[event, marking] > 0))):
            if used == moves.shape[0]:
                return OVERFLOW
            first, stop = edge_starts[marking], edge_starts[marking + 1]
            cost, label, chosen, has_event = rows[event, marking], cast_int(NONE), NONE, False
            if event < length:
                label = labels[start + event]
                synchronous_cost = cost + rows[event, -1] - rows[event + 1, -1]
                for edge in range(first, stop):
                    is_optimal = rows[event + 1, edges[edge, TARGET]] == synchronous_cost
                    if is_optimal & (edges[edge, _LABEL] == label):
                        chosen = edge
                        break
                has_event = (chosen != NONE) | (rows[event + 1, marking] == cost)
            if not has_event:
                for chosen in range(first, stop):
                    if rows[event, edges[chosen, TARGET]] + edges[chosen, _COST] == cost:
                        if stubborn_cache[label, chosen] == 0:
                            mark_stubborn_set(net, markings, marking, label, flags)
                            is_enabled = flags[edges[chosen, TRANSITION]] == ENABLED
                            stubborn_cache[label, chosen] = MARKED + is_enabled
                        if stubborn_cache[label, chosen] == ENABLED:
                            break
            moves[used, 0], moves[used, 1] = NONE, event if has_event else NONE
            if chosen != NONE:
                moves[used, 0], marking = edges[chosen, TRANSITION], edges[chosen, TARGET]
            event += has_event
            lengths[trace] += 1
            used += 1
        endpoints[1] = marking
    return used
