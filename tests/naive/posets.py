"""Posets as transitively closed graphs, with every definition taken literally."""

from collections import Counter
from fractions import Fraction
from itertools import combinations, pairwise, permutations, product

import networkx as nx
import numpy as np
from hypothesis import strategies as st

import pm4py_ext as px


def build_order(labels, pairs):
    graph = nx.DiGraph()
    graph.add_nodes_from((event, {"label": label}) for event, label in enumerate(labels))
    graph.add_edges_from(pairs)
    return nx.transitive_closure_dag(graph)


@st.composite
def draw_orders(draw, sizes=(1, 6), alphabet="abc", labels=None):
    labels = labels or draw(st.text(alphabet, min_size=sizes[0], max_size=sizes[1]))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    density = draw(st.sampled_from([0.15, 0.3, 0.45, 0.7]))
    pairs = combinations(rng.permutation(len(labels)).tolist(), 2)
    return build_order(labels, [pair for pair in pairs if rng.random() < density])


@st.composite
def draw_families(draw, sizes=(2, 5)):
    """A few orders over the same activities, so that their languages tend to overlap."""
    labels = draw(st.text("abcd", min_size=sizes[0], max_size=sizes[1]))
    return draw(st.lists(draw_orders(labels=labels), min_size=1, max_size=5))


@st.composite
def draw_models(draw, sizes=(2, 4), alphabet="abc"):
    variants = draw(st.lists(draw_orders(sizes, alphabet), min_size=1, max_size=6))
    return px.poset_model({variant: draw(st.integers(1, 9)) for variant in variants})


def format_tie(size, first=0):
    return "*".join(f"t{number}" for number in range(first, first + size))


def build_poset(order):
    return px.poset_model(order).variants[0]


def compute_closure(poset):
    return nx.transitive_closure_dag(poset.to_networkx())


def is_isomorphic(first, second):
    return nx.is_isomorphic(first, second, node_match=lambda a, b: a["label"] == b["label"])


def is_module(order, events):
    return all(
        len({(order.has_edge(inside, other), order.has_edge(other, inside)) for inside in events})
        == 1
        for other in set(order) - set(events)
    )


def list_extension_traces(order):
    """The trace of every linear extension."""
    return [
        tuple(order.nodes[event]["label"] for event in extension)
        for extension in permutations(order)
        if not any(order.has_edge(later, earlier) for earlier, later in combinations(extension, 2))
    ]


def compute_variant_language(order):
    traces = list_extension_traces(order)
    return {trace: Fraction(count, len(traces)) for trace, count in Counter(traces).items()}


def compute_language(model):
    total = Counter()
    for variant, weight in model.support().items():
        for trace, probability in compute_variant_language(compute_closure(variant)).items():
            total[trace] += weight * probability
    return dict(total)


def compute_language_matrix(variants):
    """The traces, and a column of their probabilities for each variant."""
    columns = [compute_variant_language(compute_closure(variant)) for variant in variants]
    traces = sorted(set().union(*columns))
    return traces, np.array([[float(c.get(trace, 0)) for c in columns] for trace in traces])


def compute_angle(first, second):
    coefficient = sum(np.sqrt(p * second.get(trace, 0)) for trace, p in first.items())
    return 2 * np.arccos(min(coefficient, 1))


def compute_dfg(weights):
    counts = Counter()
    for trace, weight in weights.items():
        for pair in pairwise(trace):
            counts[pair] += weight
    return {pair: count for pair, count in counts.items() if count}


def compute_dfg_rank(traces):
    graphs = [Counter(pairwise(trace)) for trace in traces]
    pairs = sorted(set().union(*graphs))
    return np.linalg.matrix_rank([[1, *(graph[pair] for pair in pairs)] for graph in graphs])


def build_interval_order(events):
    """From (label, start, end). A timestamp is an interval without length."""
    pairs = [
        (i, j)
        for (i, (_, start, end)), (j, (_, next_start, next_end)) in permutations(
            enumerate(events), 2
        )
        if end <= next_start and not start == end == next_start == next_end
    ]
    return build_order([label for label, _, _ in events], pairs)


def list_net_runs(net, im, fm, max_step_count):
    """The poset of each firing sequence up to a length, for each choice of tokens."""
    found = set()
    states = {(frozenset(((p, n), frozenset()) for p in im for n in range(im[p])), ())}
    for step in range(max_step_count + 1):
        earlier, states = states, set()
        for tokens, events in earlier:
            if Counter(place for (place, _), _ in tokens) == Counter(fm):
                pairs = [(c, e) for e, (_, causes) in enumerate(events) for c in causes]
                found.add(build_poset(build_order([label for label, _ in events], pairs)))
            for transition in net.transitions:
                offers = [
                    combinations([t for t in tokens if t[0][0] is arc.source], arc.weight)
                    for arc in transition.in_arcs
                ]
                for groups in product(*offers):
                    taken = frozenset().union(*groups)
                    causes, after = frozenset().union(*(past for _, past in taken)), events
                    if transition.label is not None:
                        after = (*events, (transition.label, causes))
                        causes |= {len(events)}
                    made = {
                        ((arc.target, (step, n)), causes)
                        for arc in transition.out_arcs
                        for n in range(arc.weight)
                    }
                    states.add((tokens - taken | made, after))
    return found
