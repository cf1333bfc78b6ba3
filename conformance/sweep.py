"""Two groups of twelve sites that are brought together, and what a silhouette makes of them.

Each function yields a figure's name, the paper's value and ours.
"""

from functools import partial

import numpy as np
from sklearn.metrics import adjusted_rand_score, silhouette_score

import pm4py_ext as px
from conformance import routes

TOGETHER = "a;(b*c)"
ARMS = {"trace-identical": ("a;b;c", "a;c;b"), "control": ("a;b", "a;c")}
SPACINGS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5)
TRUTH = np.repeat([0, 1], 12)
# The paper gives neither the spread of sites about their centre nor the size of their logs.
CONCENTRATION, CASES = 10, 200

CHARTS = {
    "block chart": routes.compute_chart_distances,
    "trace distance": partial(routes.compute_pairwise, px.trace_distance),
    "EMD": partial(routes.compute_pairwise, px.earth_movers_distance),
    "activity footprint": routes.compute_footprint_distances,
}


def build_mixture(arm, weight):
    return px.poset_model({TOGETHER: 1 - weight, **dict.fromkeys(ARMS[arm], weight / 2)})


def compute_centres(spacing):
    return 0.5 + (2 * TRUTH - 1) * 0.4 * (1 - 2 * spacing)


def draw_fleet(arm, spacing, rng):
    centres = compute_centres(spacing)
    weights = rng.beta(CONCENTRATION * centres, CONCENTRATION * (1 - centres))
    return [build_mixture(arm, weight) for weight in weights]


def score_recovery(distances):
    return adjusted_rand_score(TRUTH, routes.cut_clusters(distances, 2))


def format_curve(scores):
    """The mean over fleets at each spacing."""
    return " ".join(f"{round(score, 2) + 0:5.2f}" for score in np.mean(scores, axis=1))


def draw_fleets(arm, repeats):
    return [
        [draw_fleet(arm, spacing, np.random.default_rng([step, seed])) for seed in range(repeats)]
        for step, spacing in enumerate(SPACINGS)
    ]


def run_exact_sweep(repeats):
    """ARI on exact models, at t = 0, 0.1 … 0.5"""
    paper = {"block chart": "0.98 … 0.01", "trace distance": "0", "EMD": "0"}
    for arm in ARMS:
        models = draw_fleets(arm, repeats)
        for chart, matrix in CHARTS.items():
            scores = [
                [score_recovery(matrix(sites)) for sites in replicates] for replicates in models
            ]
            published = (
                paper.get(chart, "") if arm != "control" or chart not in paper else "recovers"
            )
            yield f"{arm}, {chart}", published, format_curve(scores)


def sample_closed_traces(site, rng):
    """Without one last activity, pm4py's Alpha and Heuristics nets never reach their end."""
    return [(*trace, "z") for trace in routes.sample_traces(site, CASES, rng)]


def run_sampled_sweep(repeats):
    """ARI on models mined from sampled traces, at t = 0, 0.1 … 0.5"""
    rng = np.random.default_rng(0)
    chance = [adjusted_rand_score(TRUTH, rng.integers(0, 2, len(TRUTH))) for _ in range(2000)]
    low, high = np.quantile(chance, [0.05, 0.95])
    yield "chance (5% to 95% of random partitions)", "-0.04 to 0.11", f"{low:.2f} to {high:.2f}"
    for arm in ARMS:
        logs = [
            [[sample_closed_traces(site, rng) for site in sites] for sites in replicates]
            for replicates in draw_fleets(arm, repeats)
        ]
        for miner in routes.list_available_miners():
            mined = [
                [[routes.discover_weighted_model(miner, t) for t in f] for f in replicates]
                for replicates in logs
            ]
            # A sample that misses a rare variant is far from all others under the SMD.
            for rows, name in (("uniform", "SMD"), ("visits", "states weighted by visits")):
                matrix = partial(routes.compute_chart_distances, rows=rows)
                scores = [
                    [score_recovery(matrix(sites)) for sites in replicates] for replicates in mined
                ]
                yield (
                    f"{arm}, {miner}, {name}",
                    "" if arm == "control" else "chance",
                    format_curve(scores),
                )
            failures = [
                routes.discover_variant_family(miner, t) is None
                for replicates in logs
                for f in replicates
                for t in f
            ]
            if any(failures):
                yield (
                    "  nets without a complete run, read as the flat log",
                    "",
                    f"{np.mean(failures):.0%}",
                )


def compute_silhouettes(repeats):
    """Two groups cut from trace distances between sampled logs"""
    settings = {
        "structureless": ("trace-identical", 0.5, "0.580", "", "chance"),
        "trace-identical": ("trace-identical", 0.0, "0.575", "0.014", "chance"),
        "control": ("control", 0.0, "0.911", "", "1"),
    }
    for number, (name, (arm, spacing, *paper)) in enumerate(settings.items()):
        # Sites differ from their centre by sampling alone, which gives the paper's silhouettes.
        sites = [build_mixture(arm, weight) for weight in compute_centres(spacing)]
        for cases in (CASES, 10 * CASES):
            found = []
            for seed in range(repeats):
                rng = np.random.default_rng([number, seed])
                first, second = (sample_trace_distances(sites, cases, rng) for _ in range(2))
                groups = routes.cut_clusters(first, 2)
                silhouette = silhouette_score(first, groups, metric="precomputed")
                agreement = adjusted_rand_score(groups, routes.cut_clusters(second, 2))
                found.append((silhouette, score_recovery(first), agreement))
            labels = "silhouette", "ARI", "ARI with a second log"
            for figure, published, values in zip(labels, paper, np.transpose(found), strict=True):
                yield (
                    f"{name}, {cases} cases: {figure}",
                    published * (cases == CASES),
                    routes.format_mean_and_deviation(values),
                )
        logs = {
            site: routes.build_flat_log(routes.sample_traces(model, CASES, rng))
            for site, model in enumerate(sites)
        }
        yield f"{name}: groups that clusters() keeps", "", px.compare_logs(logs).clusters().max()


def sample_trace_distances(sites, cases, rng):
    models = [routes.build_chain_model(routes.sample_traces(site, cases, rng)) for site in sites]
    return routes.compute_pairwise(px.trace_distance, models)
