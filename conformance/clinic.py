"""The twenty clinics, by their partial orders and by flattened logs.

Each function yields a figure's name, the paper's value and ours.
"""

import math
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from sklearn.metrics import adjusted_rand_score

import pm4py_ext as px
from conformance import routes, sweep
from conformance.routes import CASE, TIME

TRUTH = np.repeat([1, 2, 3, 4], 5)


@cache
def load_clinics():
    return [log for _, log in px.simulate_clinic_fleet(cases=sweep.CASES).groupby("case:site")]


@cache
def flatten_clinics(seed):
    rng = np.random.default_rng(seed)
    return [routes.flatten_log(log, rng) for log in load_clinics()]


def build_clinic_model(middles):
    return px.poset_model({f"a;w;{middle};(g*h);z": weight for middle, weight in middles.items()})


def build_sequential_clinic(b_first):
    return build_clinic_model({"b;c": b_first, "c;b": 1 - b_first})


C1, C2 = build_clinic_model({"b": 0.5, "c": 0.5}), build_clinic_model({"b": 0.9, "c": 0.1})
C3 = build_clinic_model({"(b*c)": 1})


def score_recovery(distances):
    return adjusted_rand_score(TRUTH, routes.cut_clusters(distances, 4))


def select_distances(distances, first, second):
    """The distances from one cluster's sites to another's, or among one cluster's."""
    block = distances[np.ix_(np.equal(TRUTH, first), np.equal(TRUTH, second))]
    return block[np.triu_indices(len(block), 1)] if first == second else block.ravel()


def compare_partial_orders(_repeats):
    """Clinics by their observed partial orders (route B)"""
    distances = routes.compute_chart_distances(load_clinics())
    yield "ARI", "1.000", f"{score_recovery(distances):.3f}"
    for first, second, paper in ((3, 4, "2.094"), (1, 2, "0.322 ± 0.026"), (1, 1, "0.020")):
        yield (
            f"d(C{first}, C{second})",
            paper,
            routes.format_mean_and_deviation(select_distances(distances, first, second)),
        )
    yield "closest C1-C2 pair", "0.260", f"{select_distances(distances, 1, 2).min():.3f}"
    widest = max(select_distances(distances, cluster, cluster).max() for cluster in (1, 2))
    yield "widest pair within C1 or C2", "0.060", f"{widest:.3f}"
    for memory in (2, 3):
        deeper = routes.compute_chart_distances(load_clinics(), memory=memory)
        yield f"ARI at memory {memory}", "1.000", f"{score_recovery(deeper):.3f}"
    depth = max(px.block_chart(log, memory="faithful").longest_state for log in load_clinics())
    yield "k*", "2", depth


def compare_coarser_charts(repeats):
    """Clinics with less representation or less geometry"""
    flat = [list(map(routes.build_chain_model, flatten_clinics(seed))) for seed in range(repeats)]
    matrices = [routes.compute_chart_distances(models) for models in flat]
    yield (
        "flat log: ARI, by the seed of the shuffle",
        "0.633",
        format_distinct(map(score_recovery, matrices)),
    )
    values = [select_distances(distances, 3, 4) for distances in matrices]
    yield "flat log: d(C3, C4) as the SMD", "", routes.format_mean_and_deviation(values)
    matrices = [routes.compute_pairwise(px.trace_distance, models) for models in flat]
    values = [select_distances(distances, 3, 4) for distances in matrices]
    yield (
        "flat log: d(C3, C4) as the trace distance",
        "0.183",
        routes.format_mean_and_deviation(values),
    )
    support = routes.compute_chart_distances(load_clinics(), geometry="support")
    yield "support only: d(C1, C2)", "0", f"{select_distances(support, 1, 2).max():.3f}"
    yield "support only: d(C3, C4)", "2.094", f"{select_distances(support, 3, 4).mean():.3f}"
    views = {
        "support only": ("0.615", support),
        "flat log and support only": (
            "0.429",
            routes.compute_chart_distances(flat[0], geometry="support"),
        ),
        "activity footprint": (
            "",
            routes.compute_footprint_distances(map(px.discover_poset_model, load_clinics())),
        ),
    }
    for view, (paper, distances) in views.items():
        found = routes.cut_clusters(distances, 4)
        yield f"{view}: ARI of its {found.max()} groups", "", f"{score_recovery(distances):.3f}"
        yield (
            f"{view}: ARI of 4 groups, by how ties fall",
            paper,
            format_distinct(score_forced_cuts(found)),
        )


def score_forced_cuts(groups):
    """The paper always cuts four groups, which splits off any of the sites at distance 0."""
    extra = np.arange(groups.max(), 4) + 1
    for singletons in combinations(range(len(groups)), len(extra)):
        forced = groups.copy()
        forced[list(singletons)] = extra
        yield adjusted_rand_score(TRUTH, forced)


def format_distinct(scores):
    return ", ".join(sorted({f"{score:.3f}" for score in scores}))


def compare_mined_models(_repeats):
    """Clinics by models mined from flattened logs (route A)"""
    logs = flatten_clinics(0)
    for miner in routes.list_available_miners():
        distances = routes.compute_chart_distances(
            [routes.discover_weighted_model(miner, traces) for traces in logs]
        )
        value = routes.format_mean_and_deviation(select_distances(distances, 3, 4))
        yield f"{miner}: ARI", "", f"{score_recovery(distances):.3f}"
        yield f"{miner}: d(C3, C4)", {"Split": "above 0", "Alpha+": ""}.get(miner, "0"), value
        if failures := sum(
            routes.discover_variant_family(miner, traces) is None for traces in logs
        ):
            yield f"{miner}: nets without a complete run, read as the flat log", "", failures
    fits = [
        px.fit_variant_weights(
            routes.build_flat_log(traces), routes.discover_variant_family("Inductive", traces)
        )
        for traces in logs
    ]
    yield "Inductive: residuals above their null's 95%", "2", sum(f.p_value <= 0.05 for f in fits)


def compute_estimabilities(_repeats):
    """Estimability"""
    families = {
        "trace-identical arm": ("0", [sweep.build_mixture("trace-identical", 0.5)]),
        "C3 with C4": ("0", [C3, build_sequential_clinic(0.5)]),
        "control arm": ("above 0", [sweep.build_mixture("control", 0.5)]),
        "C1 with C2": ("above 0", [C1, C2]),
    }
    for name, (paper, models) in families.items():
        family = px.poset_model(sorted({str(v) for model in models for v in model.variants}))
        yield name, paper, f"{px.estimability(family):.3f}"
    mined = [routes.discover_variant_family("Inductive", traces) for traces in flatten_clinics(0)]
    yield "least of the Inductive families", "above 0", f"{min(map(px.estimability, mined)):.3f}"


def flatten_model(model, b_first=0.5):
    """The model as a flat log shows it, if a tie of b and c is written b first this often."""

    def energy(_variant, trace):
        return float(trace.index("b") > trace.index("c"))

    return px.sequentialise(model, energy=energy, tilt=math.log(b_first / (1 - b_first)))


def compute_flat_distance(weight, b_first=0.5):
    return px.block_chart_distance(
        flatten_model(C3, b_first), flatten_model(build_sequential_clinic(weight))
    )


def vary_order_weights(repeats):
    """d(C3, C4) as C4 puts b first with weight 0.1, 0.3 … 0.9"""
    weights = (0.1, 0.3, 0.5, 0.7, 0.9)
    values = [
        routes.compute_chart_distances([C1, C2, C3, build_sequential_clinic(weight)])[2, 3]
        for weight in weights
    ]
    yield "partial orders", "2.094", " ".join(f"{value:.3f}" for value in values)
    for b_first in (0.5, 0.7, 0.9):
        found = " ".join(f"{compute_flat_distance(weight, b_first):.3f}" for weight in weights)
        yield f"flat, ties shuffled b first at {b_first}", f"0 at {b_first}", found
    rng = np.random.default_rng(0)
    for cases in (125, 500, 2000):
        logs = {
            site: routes.build_flat_log(routes.sample_traces(C3, cases, rng))
            for site in range(1 + repeats)
        }
        noise = px.compare_logs(logs, rows="uniform").pairs["noise"].mean()
        band = (
            brentq(lambda weight, noise: compute_flat_distance(weight) - noise, 0.5, 0.99, (noise,))
            - 0.5
        )
        found = f"0.5 ± {band:.3f}, which is {band * math.sqrt(cases):.2f} / √N"
        yield f"weights lost in the noise of {cases} cases", "as 1 / √N", found


def add_jitter(log, rng):
    """Ties broken by delays shorter than the case's smallest gap."""
    values = log.groupby(CASE)[TIME].diff()
    smallest = values.where(values > pd.Timedelta(0)).groupby(log[CASE]).transform("min")
    return log.assign(**{TIME: log[TIME] + smallest.dt.as_unit("ns") * rng.random(len(log))})


def drop_last_cases(log, count):
    case_ids = log[CASE].unique()
    return log[log[CASE].isin(case_ids[: len(case_ids) - count])]


def compare_jittered_logs(repeats):
    """Clinics whose ties are broken by jitter"""
    # Sites of one size that share a seed would be identical, so their sizes differ by up to 4.
    logs = [drop_last_cases(log, site % 5) for site, log in enumerate(load_clinics())]
    logs = [log.sort_values([CASE, TIME, routes.ACTIVITY]) for log in logs]
    for is_shared in (True, False):
        matrices = [
            routes.compute_chart_distances(
                add_jitter(log, np.random.default_rng([seed, 0 if is_shared else site]))
                for site, log in enumerate(logs)
            )
            for seed in range(repeats)
        ]
        setting = "one seed for all sites" if is_shared else "independent jitter"
        for first, second, paper in ((3, 4, "0.077 ± 0.030"), (3, 3, "0.006 ± 0.002")):
            values = [select_distances(distances, first, second) for distances in matrices]
            published = paper if is_shared else ""
            yield (
                f"{setting}: d(C{first}, C{second})",
                published,
                routes.format_mean_and_deviation(values),
            )
