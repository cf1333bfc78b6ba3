"""The states of an A* search on a decomposed net.

A state holds a marking index for each subnet, the token count of each place that is in no subnet
(an uncovered place), and last the number of events consumed.
"""

from typing import NamedTuple

import numpy as np

from pm4py_ext.alignments.graph import SOURCE, Graph, find_final_marking
from pm4py_ext.alignments.kernels import NONE, Integers, find_group_starts
from pm4py_ext.alignments.semantics import PLACE, CostedNet, project_arcs
from pm4py_ext.logs.sequences import compute_starts


class StateSpace(NamedTuple):
    """The graphs of all subnets as one, with their markings numbered consecutively."""

    subnet_count: int
    #: The initial and the final state.
    endpoints: Integers
    #: An arc table whose places are state entries. For a subnet, the other columns are unused.
    arc_starts: Integers
    arcs: Integers
    #: For each place, its state entry and its column in `markings` (NONE if it is uncovered).
    locations: Integers
    markings: Integers
    edge_starts: Integers
    edges: Integers


def build_state_space(net: CostedNet, subnets: list[Graph]) -> StateSpace:
    offsets = compute_starts(np.array([len(graph.markings) for graph in subnets]))
    locations = np.full((len(net.initial), 2), NONE)
    markings = np.zeros((offsets[-1], max(len(g.places) for g in subnets)), dtype=np.int32)
    for entry, graph in enumerate(subnets):
        locations[graph.places, 0], locations[graph.places, 1] = entry, np.arange(len(graph.places))
        markings[offsets[entry] : offsets[entry + 1], : len(graph.places)] = graph.markings
    is_uncovered = locations[:, 0] == NONE
    locations[is_uncovered, 0] = len(subnets) + np.arange(is_uncovered.sum())
    finals = offsets[:-1] + [find_final_marking(net, graph) for graph in subnets]
    endpoints = [
        np.concatenate([indices, tokens[is_uncovered], [0]], dtype=np.int32)
        for indices, tokens in ((offsets[:-1], net.initial), (finals, net.final))
    ]
    edges = np.concatenate(
        [np.add(g.edges, [first, first, 0]) for g, first in zip(subnets, offsets, strict=False)]
    )
    return StateSpace(
        len(subnets),
        np.array(endpoints),
        *_list_state_arcs(net, subnets, np.where(is_uncovered, locations[:, 0], NONE)),
        locations,
        markings,
        find_group_starts(edges[:, SOURCE], len(markings)),
        edges,
    )


def _list_state_arcs(
    net: CostedNet, subnets: list[Graph], uncovered_entries: Integers
) -> tuple[Integers, Integers]:
    starts, arcs = project_arcs(net, uncovered_entries)
    entries, transitions = np.nonzero([net.is_connected[:, g.places].any(axis=1) for g in subnets])
    subnet_arcs = np.zeros((len(entries), arcs.shape[1]), dtype=np.int64)
    subnet_arcs[:, PLACE] = entries
    transitions = np.append(transitions, np.repeat(np.arange(len(net.labels)), np.diff(starts)))
    order = transitions.argsort(kind="stable")
    starts = find_group_starts(transitions[order], len(net.labels))
    return starts, np.concatenate([subnet_arcs, arcs])[order]


def decode_markings(space: StateSpace, states: Integers) -> Integers:
    """The net's marking in each state."""
    entries, columns = space.locations.T
    markings, is_covered = states[:, entries], columns != NONE
    markings[:, is_covered] = space.markings[markings[:, is_covered], columns[is_covered]]
    return markings


def find_greedy_labels(net: CostedNet) -> Integers:
    """For each label, whether its synchronous move is optimal whenever it is enabled.

    That holds if the label has one transition, whose tokens cannot stay where they are, and every
    transition in conflict with it has the same arcs and no higher log move cost. One of those
    would fire later, and this one can do so instead.
    """
    is_greedy = np.zeros(net.label_count + 2, dtype=np.bool_)
    if not net.has_special_arcs:
        indices: dict[bytes, int] = {}
        arcs = np.hstack([net.consume, net.effect])
        groups = np.array([indices.setdefault(r.tobytes(), len(indices)) for r in arcs], dtype=int)
        is_input = net.consume > 0
        first = np.where(is_input, groups[:, None], len(indices)).min(axis=0, initial=len(indices))
        is_mixed = (is_input & (groups[:, None] != first)).any(axis=0)
        log_costs = np.append(net.costs.log, 0)[net.labels]
        group_costs = np.zeros(len(indices), dtype=np.int64)
        np.maximum.at(group_costs, groups, log_costs)
        is_greedy[net.labels] = (
            (np.bincount(net.labels)[net.labels] == 1)
            & is_input[:, net.final == 0].any(axis=1)
            & ~is_input[:, is_mixed].any(axis=1)
            & (log_costs == group_costs[groups])
        )
    return is_greedy[:-1]
