"""Precision and soundness on explicit sets of markings."""

from collections import defaultdict

import networkx as nx
import numpy as np


class MarkingLimitError(Exception):
    pass


def list_successors(net, marking):
    tokens = np.array(marking, dtype=np.int32)
    for transition in np.flatnonzero(net.find_enabled(tokens)):
        yield transition, tuple(net.fire_transition(tokens, transition).tolist())


def close_silently(net, markings):
    reached = list(markings)
    for marking in reached:
        for transition, target in list_successors(net, marking):
            if net.labels[transition] is None and target not in reached:
                reached.append(target)
        if len(reached) > 40:
            raise MarkingLimitError
    return reached


def find_allowed_labels(net, prefix):
    markings = {tuple(net.initial.tolist())}
    for label in [*prefix, None]:
        targets = defaultdict(set)
        for marking in close_silently(net, markings):
            for transition, target in list_successors(net, marking):
                targets[net.labels[transition]].add(target)
        markings = targets[label]
    return set(targets) - {None}


def compute_precision(net, runs):
    observed = allowed = 0
    for run in runs:
        for length in range(len(run)):
            prefix = run[:length]
            observed += len({r[length] for r in runs if len(r) > length and r[:length] == prefix})
            allowed += len(find_allowed_labels(net, prefix))
    return observed / allowed if allowed else 1.0


def is_sound(net):
    """Whether the net is a safe workflow net that can always finish, without dead transitions."""
    initial, final = tuple(net.initial.tolist()), tuple(net.final.tolist())
    graph, markings, fired = nx.DiGraph(), [initial], set()
    for marking in markings:
        for transition, target in list_successors(net, marking):
            if max(target) > 1:
                return False
            if target not in graph:
                markings.append(target)
            graph.add_edge(marking, target)
            fired.add(transition)
    return (
        len(fired) == len(net.labels)
        and nx.ancestors(graph, final) | {final} == set(graph)
        and not (net.produce @ net.initial).any()
        and not (net.consume @ net.final).any()
    )
