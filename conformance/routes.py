"""Conversions from a site's executions to a model, and from a fleet's models to distances."""

import warnings
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pm4py
from pm4py.util import constants
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

import pm4py_ext as px

CASE, ACTIVITY, TIME = "case:concept:name", "concept:name", "time:timestamp"
MINERS = {
    "Alpha": "discover_petri_net_alpha",
    "Alpha+": "discover_petri_net_alpha_plus",
    "Heuristics": "discover_petri_net_heuristics",
    "Inductive": "discover_petri_net_inductive",
    "ILP": "discover_petri_net_ilp",
    "Split": "discover_bpmn_split_miner",
}
# The other miners read only which traces occur, so most sites share their result.
_COUNTING_MINERS = ("Heuristics", "Split")
_families = {}


def list_available_miners():
    return [miner for miner, function in MINERS.items() if hasattr(pm4py, function)]


def build_flat_log(traces):
    """A log in which no two events share a time."""
    events = [(str(case), label) for case, trace in enumerate(traces) for label in trace]
    log = pd.DataFrame(events, columns=[CASE, ACTIVITY])
    log[TIME] = pd.date_range("2024-01-01", periods=len(log), freq="s", tz="UTC")
    return log


def sample_traces(model, cases, rng):
    language = px.stochastic_language(model)
    counts = rng.multinomial(cases, list(language.values()))
    return [trace for trace, count in zip(language, counts, strict=True) for _ in range(count)]


def flatten_log(log, rng):
    """The log's traces, with the events that share a time in a random order."""
    shuffled = log.sample(frac=1, random_state=rng).sort_values([CASE, TIME], kind="stable")
    return shuffled.groupby(CASE)[ACTIVITY].agg(tuple).tolist()


def build_chain_model(traces):
    return px.discover_poset_model(build_flat_log(traces))


def discover_variant_family(miner, traces):
    """The variants of the net that a miner finds, or None if the net has no complete run."""
    key = miner, tuple(sorted(traces if miner in _COUNTING_MINERS else set(traces)))
    if key not in _families:
        constants.SHOW_PROGRESS_BAR = False
        with warnings.catch_warnings(action="ignore"):
            model = getattr(pm4py, MINERS[miner])(build_flat_log(key[1]))
            net = pm4py.convert_to_petri_net(model) if miner == "Split" else model
        try:
            _families[key] = px.convert_to_poset_model(net)
        except px.ModelError:
            _families[key] = None
    return _families[key]


def discover_weighted_model(miner, traces):
    """The mined variants with fitted weights. Traces that they do not spell join as chains."""
    family = discover_variant_family(miner, traces)
    if family is None:
        return build_chain_model(traces)
    return px.fit_variant_weights(build_flat_log(traces), family, bootstrap=0).model


def compute_chart_distances(sites, rows="uniform", **options):
    """The distances between block charts, by default the paper's SMD."""
    logs = dict(enumerate(sites))
    comparison = px.compare_logs(logs, rows=rows, permutations=0, completed="all", **options)
    return comparison.distances.to_numpy()


def compute_pairwise(distance, sites):
    return squareform([distance(first, second) for first, second in combinations(sites, 2)])


def compute_footprint(model):
    """Which activities follow each other directly, and which are concurrent, in some variant."""
    relations = set()
    for variant in model.support():
        graph = variant.to_networkx()
        labels, order = dict(graph.nodes(data="label")), nx.transitive_closure(graph)
        relations |= {(labels[u], "then", labels[v]) for u, v in graph.edges}
        unordered = nx.non_edges(order.to_undirected())
        relations |= {("with", *sorted([labels[u], labels[v]])) for u, v in unordered}
    return relations


def compute_footprint_distances(models):
    """The share of two footprints' relations that only one of them has."""
    return compute_pairwise(
        lambda x, y: len(x ^ y) / len(x | y), list(map(compute_footprint, models))
    )


def cut_clusters(distances, count):
    """At most `count` groups by average linkage. Sites at distance 0 are never separated."""
    return fcluster(linkage(squareform(np.round(distances, 9)), "average"), count, "maxclust")


def format_mean_and_deviation(values):
    return f"{np.mean(values):.3f} ± {np.std(values):.3f}"
