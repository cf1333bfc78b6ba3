"""Decomposition of a net with too many markings into subnets with few.

A subnet is a projection on a set of places, and can do all that the net does to those places. If
the cost of each move is divided between the subnets that it affects, their costs to go add up to a
lower bound on the net's (additive pattern databases). Subnets are unions of place invariants, which
keeps them bounded.
"""

from math import gcd

import numpy as np

from pm4py_ext.alignments.costs import ScaledCosts
from pm4py_ext.alignments.graph import Graph, explore_graph
from pm4py_ext.alignments.kernels import Integers
from pm4py_ext.alignments.semantics import CostedNet

#: Places, and the change that each transition makes to a weighted sum of their tokens.
_TokenSum = tuple[frozenset[int], dict[int, int]]


def find_bounded_place_sets(net: CostedNet) -> list[frozenset[int]]:
    """Sets of places with a weighted sum of tokens that no transition raises.

    This is Farkas' elimination, except that each sum takes part in as few pairs as cover them all.
    So the sums never multiply, and a net made from a process tree gets about one for each branch.
    """
    sums: list[_TokenSum] = [
        (frozenset([place]), {int(t): int(column[t]) for t in column.nonzero()[0]})
        for place, column in enumerate(net.effect.T)
    ]
    for transition in np.count_nonzero(net.effect, axis=1).argsort(kind="stable").tolist():
        changed = [entry for entry in sums if transition in entry[1]]
        raised = [entry for entry in changed if entry[1][transition] > 0]
        lowered = [entry for entry in changed if entry[1][transition] < 0]
        if raised:
            sums = [entry for entry in sums if transition not in entry[1]]
            for pair in range(max(len(raised), len(lowered)) if lowered else 0):
                first, second = raised[pair % len(raised)], lowered[pair % len(lowered)]
                sums.append(_eliminate_transition(first, second, transition))
    return list(dict.fromkeys(places for places, _ in sums))


def _eliminate_transition(raised: _TokenSum, lowered: _TokenSum, transition: int) -> _TokenSum:
    changes = {t: change * -lowered[1][transition] for t, change in raised[1].items()}
    for t, change in lowered[1].items():
        changes[t] = changes.get(t, 0) + change * raised[1][transition]
    divisor = gcd(*changes.values())
    return raised[0] | lowered[0], {t: c // divisor for t, c in changes.items() if c}


def decompose_net(net: CostedNet, place_sets: list[frozenset[int]], max_edges: int) -> list[Graph]:
    """Merge the sets into subnets of at most `max_edges` edges, those that overlap most first."""
    remaining, subnets = list(place_sets), []
    while remaining:
        merged: frozenset[int] = frozenset()
        subnet = None
        while remaining:
            nearest = min(remaining, key=lambda places: len(places - merged) / len(places))
            larger = explore_graph(net, np.array(sorted(merged | nearest)), max_edges)
            if larger or not subnet:
                remaining.remove(nearest)
            if not larger:
                break
            merged, subnet = merged | nearest, larger
        if subnet:
            subnets.append(subnet)
    return subnets


def divide_costs(net: CostedNet, subnets: list[Graph], costs: ScaledCosts) -> list[ScaledCosts]:
    """Each subnet's share of the costs."""
    is_affected = np.array([net.is_connected[:, graph.places].any(axis=1) for graph in subnets])
    # An event is free for a subnet unless every transition that can match it affects the subnet.
    is_charged = np.ones((len(subnets), net.label_count + 2), dtype=np.bool_)
    rows, transitions = (~is_affected).nonzero()
    is_charged[rows, net.labels[transitions]] = False
    log = _divide_evenly(costs.log, is_charged[:, :-1])
    return list(map(ScaledCosts, log, _divide_evenly(costs.model, is_affected)))


def _divide_evenly(costs: Integers, is_sharing: Integers) -> Integers:
    """Divide each cost, a column, between the rows that share it."""
    count = np.maximum(is_sharing.sum(axis=0), 1)
    return is_sharing * (costs // count + (is_sharing.cumsum(axis=0) <= costs % count))
