"""The reachability graph of a net, or of its projection on some places."""

from typing import NamedTuple

import numpy as np

from pm4py_ext.alignments.kernels import (
    NONE,
    OVERFLOW,
    Integers,
    allocate_slots,
    cast_int,
    compile_entry_point,
    intern_row,
)
from pm4py_ext.alignments.semantics import (
    DELTA,
    KEEP,
    PLACE,
    CostedNet,
    find_blocking_place,
    project_arcs,
)

#: The columns of an edge.
SOURCE, TARGET, TRANSITION = range(3)


class Graph(NamedTuple):
    """Markings of `places`, the initial one first, and edges sorted by source and transition."""

    places: Integers
    markings: Integers
    edges: Integers


def explore_graph(net: CostedNet, places: Integers | None, max_edges: int) -> Graph | None:
    """The graph of the projection on `places`, or of the net; None if it exceeds `max_edges`."""
    if places is None:
        places, transitions = np.arange(len(net.initial)), np.arange(len(net.labels))
        arc_starts, arcs = net.arrays[:2]
    else:
        columns = np.full(len(net.initial), NONE)
        columns[places] = np.arange(len(places))
        arc_starts, arcs = project_arcs(net, columns)
        transitions = np.flatnonzero(np.diff(arc_starts))
    markings = np.empty((max_edges + 2, len(places)), dtype=np.int32)
    markings[0] = net.initial[places]
    edges = np.empty((max_edges, 3), dtype=np.int64)
    count = _explore_markings(
        arc_starts, arcs, transitions, markings, edges, allocate_slots(len(markings))
    )
    if count == OVERFLOW:
        return None
    edges = edges[:count].copy()
    return Graph(places, markings[: edges[:, TARGET].max(initial=0) + 1].copy(), edges)


@compile_entry_point
def _explore_markings(
    arc_starts: Integers,
    arcs: Integers,
    transitions: Integers,
    markings: Integers,
    edges: Integers,
    slots: Integers,
) -> int:
    """Breadth-first search from `markings[0]`. Returns the edge count."""
    source = edge_count = base = cast_int(0)
    count = intern_row(markings, source, slots, base) + 1
    while source < count:
        for index in range(transitions.size):
            transition = transitions[index]
            if find_blocking_place(arc_starts, arcs, markings, source, transition) != NONE:
                continue
            if edge_count == edges.shape[0]:
                return OVERFLOW
            for place in range(markings.shape[1]):
                markings[count, place] = markings[source, place]
            for arc in range(arc_starts[transition], arc_starts[transition + 1]):
                place = arcs[arc, PLACE]
                markings[count, place] = markings[count, place] * arcs[arc, KEEP] + arcs[arc, DELTA]
            target = intern_row(markings, count, slots, base)
            count += target == count
            edges[edge_count, SOURCE], edges[edge_count, TARGET] = source, target
            edges[edge_count, TRANSITION] = transition
            edge_count += 1
        source += 1
    return edge_count


def find_final_marking(net: CostedNet, graph: Graph) -> int:
    """The index of the final marking. If it is missing, the error describes the closest one."""
    surpluses = graph.markings - net.final[graph.places]
    closest = int(np.abs(surpluses).sum(axis=1).argmin())
    if surpluses[closest].any():
        surplus = np.zeros_like(net.final)
        surplus[graph.places] = surpluses[closest]
        differences = [
            f"{verb} {net.format_tokens(tokens.clip(0))}"
            for verb, tokens in (("lacks", -surplus), ("has a surplus of", surplus))
            if tokens.max() > 0
        ]
        raise net.build_unreachable_error(f" The closest marking {' and '.join(differences)}.")
    return closest


def select_markings(graph: Graph, is_kept: Integers) -> Graph:
    edges = graph.edges[is_kept[graph.edges[:, :TRANSITION]].all(axis=1)]
    edges[:, :TRANSITION] = (np.cumsum(is_kept) - 1)[edges[:, :TRANSITION]]
    return Graph(graph.places, graph.markings[is_kept], edges)
