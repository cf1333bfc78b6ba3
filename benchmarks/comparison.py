"""Block charts and site comparison: speed, grouping and false alarms.

Run: python -m benchmarks.comparison [speed] [clustering] [splits] [errors]
"""

import sys
import time
from functools import cache, partial

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import pm4py_ext as px
from benchmarks.drift_logs import ORIGIN, cut_window, simulate_orders
from benchmarks.public_data import load_public_log
from benchmarks.timing import measure_best_seconds

CASE, ACTIVITY, TIME = "case:concept:name", "concept:name", "time:timestamp"
SIZES = (50, 100, 200, 450)


@cache
def load_municipalities():
    return {number: load_public_log(f"bpic2015_{number}") for number in range(1, 6)}


def split_cases(log, sizes, rng):
    cases = np.split(rng.permutation(log[CASE].unique()), np.cumsum(sizes))[:-1]
    return [log[log[CASE].isin(case_ids)] for case_ids in cases]


def build_twenty_sites(seed):
    rng = np.random.default_rng(seed)
    return {
        f"{number}/{size}": site
        for number, log in load_municipalities().items()
        for size, site in zip(SIZES, split_cases(log, SIZES, rng), strict=True)
    }


def report_time(name, call):
    start = time.perf_counter()
    call()
    first = time.perf_counter() - start
    print(f"{name:<58} first {first:6.2f} s, then {measure_best_seconds(call, 2):6.2f} s")


def format_comparison(logs, **options):
    return repr(px.compare_logs(logs, **options))


def measure_speed():
    five = load_municipalities()
    smd = partial(px.compare_logs, five, rows="uniform", permutations=0)
    report_time("BPI 2015, SMD among the five", lambda: smd().distances)
    report_time("BPI 2015, the five with tests and printout", partial(format_comparison, five))
    report_time(
        "BPI 2015, 20 sites with tests and printout",
        partial(format_comparison, build_twenty_sites(0)),
    )
    faithful = partial(px.block_chart_distance, five[1], five[2], memory="faithful")
    report_time("BPI 2015, faithful SMD of two", faithful)
    fines = load_public_log("road_traffic")
    fines["year"] = fines.groupby(CASE)[TIME].transform("min").dt.year
    report_time("Road Traffic by year", partial(format_comparison, fines, site_key="year"))
    incidents = load_public_log("bpic2013_incidents")
    incidents[ACTIVITY] += " " + incidents["lifecycle:transition"]
    for key in ("organization country", "org:group"):
        count = incidents.groupby(CASE)[key].first().nunique()
        call = partial(format_comparison, incidents, site_key=key, site="first")
        report_time(f"BPI 2013 by {key} ({count} sites)", call)


def measure_clustering(split_count=10):
    scores = []
    for seed in range(split_count):
        sites = build_twenty_sites(seed)
        truth = [name[0] for name in sites]
        result = px.compare_logs(sites)
        smd = px.compare_logs(sites, rows="uniform", permutations=0)
        results = result.clusters(5), result.clusters(), smd.clusters(5)
        scores.append([adjusted_rand_score(truth, groups) for groups in results])
    table = pd.DataFrame(scores, columns=["clusters(5)", "clusters()", "the paper's SMD"])
    print(f"ARI by municipality over {split_count} cuts:\n{table.agg(['min', 'mean']).round(2)}")


def measure_random_splits(split_count=40):
    sizes, rows = (10, 20, 50, 100, 200, 450), {}
    for name in ("bpic2015_2", "sepsis", "helpdesk", "bpic2020_domestic"):
        log, results = load_public_log(name)[[CASE, ACTIVITY, TIME]], []
        for seed in range(split_count):
            sites = dict(enumerate(split_cases(log, sizes, np.random.default_rng(seed))))
            result = px.compare_logs(sites, permutations=199, random_state=seed)
            small = result.pairs[["p_value", "adjusted_p_value"]].to_numpy() <= 0.05
            results.append([small[:, 0].mean(), small[:, 1].any(), result.clusters().max() > 1])
        rows[name] = np.mean(results, axis=0)
    table = pd.DataFrame(rows, index=["pairs at p <= 0.05", "fleets at p <= 0.05", "fleets split"])
    print(f"One log cut at random into sites of {sizes}, {split_count} times:\n{table.T.round(3)}")


def simulate_young_site(seed):
    old, young = (simulate_orders(2 * seed + x, 1000, mean_wait=8) for x in (0, 1))
    young = young[young.groupby(CASE)[TIME].transform("min") >= ORIGIN + pd.Timedelta(days=274)]
    return [cut_window(log, 0, 364) for log in (old, young)]


def simulate_sites(seed, case_counts=(500, 500), **options):
    return [simulate_orders(2 * seed + x, case_counts[x], **options) for x in (0, 1)]


def simulate_slow_site(seed):
    logs = [simulate_orders(2 * seed + x, 1000, mean_wait=2 + 2 * x) for x in (0, 1)]
    return [cut_window(log, 0, 364) for log in logs]


def simulate_extra_rejections(seed):
    """The second site rejects 32% of its cases, not 25%."""
    first, second = simulate_sites(seed)
    is_rejected = second[CASE].isin(np.flatnonzero(np.random.default_rng(seed).random(500) < 0.16))
    is_rejected &= second[ACTIVITY].eq("Check").groupby(second[CASE]).transform("sum") == 1
    second = second[~(is_rejected & (second[ACTIVITY] == "Pay"))]
    return first, second.assign(
        **{ACTIVITY: second[ACTIVITY].mask(is_rejected & (second[ACTIVITY] == "Approve"), "Reject")}
    )


SITE_PAIRS = {
    "independent cases": simulate_sites,
    "one site opened 90 days ago": simulate_young_site,
    "one site twice as slow": simulate_slow_site,
    "batches of 10": partial(simulate_sites, batch_size=10),
    "batches of 10, 100 cases": partial(simulate_sites, case_counts=(100, 100), batch_size=10),
    "batches of 10, uneven sites": partial(simulate_sites, case_counts=(200, 2000), batch_size=10),
    "weekly fluctuation, 52 weeks": partial(
        simulate_sites, case_counts=(1500, 1500), weekly_spread=0.7
    ),
    "weekly fluctuation, 13 weeks": partial(simulate_sites, day_count=91, weekly_spread=0.7),
    "a real difference (power)": simulate_extra_rejections,
}


def measure_error_rates(trial_count=100):
    def compute_p_value(logs):
        comparison = px.compare_logs(dict(enumerate(logs)), permutations=199)
        return comparison.p_values.loc[0, 1]

    print(f"Pairs of simulated sites with p <= 0.05, in {trial_count} trials:")
    for name, simulate in SITE_PAIRS.items():
        count = sum(compute_p_value(simulate(seed)) <= 0.05 for seed in range(trial_count))
        print(f"{name:<32}{count:4}", flush=True)


MEASUREMENTS = {
    "speed": measure_speed,
    "clustering": measure_clustering,
    "splits": measure_random_splits,
    "errors": measure_error_rates,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or MEASUREMENTS:
        MEASUREMENTS[name]()
