"""`sample_log` against random samples of the same size. Run: python -m benchmarks.sampling

Each figure is the sample's error over the mean error of random samples, recounted in pandas.
"""

import argparse
import time

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp

import pm4py_ext as px
from benchmarks.public_data import load_public_log

CASE, ACTIVITY, TIME = "case:concept:name", "concept:name", "time:timestamp"
LOGS = (
    "sepsis", "helpdesk", "receipt", "bpic2020_domestic", "bpic2020_international", "bpic2012",
    "bpic2013_closed", "bpic2013_incidents", "bpic2015_1", "hospital_billing", "road_traffic",
)  # fmt: skip
RANDOM_SAMPLE_COUNT = 8
MAX_CATEGORY_COUNT = 200


def compute_total_variation(expected, actual):
    return np.abs(expected / expected.sum() - actual / max(actual.sum(), 1)).sum() / 2


def build_error_function(log):
    """The case ids, and a function from a weight for each to the errors of that sample."""
    log = log.sort_values([CASE, TIME], kind="stable")
    cases, case_ids = pd.factorize(log[CASE])
    durations = np.ravel(log.groupby(cases)[TIME].agg("max") - log.groupby(cases)[TIME].agg("min"))
    activities, labels = pd.factorize(log[ACTIVITY])
    is_step = cases[1:] == cases[:-1]
    edges = pd.factorize((activities[:-1] * len(labels) + activities[1:])[is_step])[0]
    attributes = []
    for name in log.columns.difference([CASE, ACTIVITY, TIME]):
        codes, values = pd.factorize(log[name])
        is_counted = (codes >= 0) & (np.append(True, ~is_step) | (not name.startswith("case:")))
        if 1 < len(values) <= MAX_CATEGORY_COUNT and is_counted.any():
            attributes.append((codes[is_counted], cases[is_counted]))

    def compute_errors(weights):
        counts = np.bincount(edges, weights[cases[1:][is_step]])
        mixes = [
            compute_total_variation(np.bincount(codes), np.bincount(codes, weights[owners]))
            for codes, owners in attributes
        ]
        return {
            "missing edges": np.sum(counts == 0),
            "duration": ks_2samp(durations, durations[weights > 0], method="asymp").statistic,
            "edge frequencies": compute_total_variation(np.bincount(edges), counts),
            "attributes": np.mean(mixes) if mixes else np.nan,
        }

    return case_ids, compute_errors


def compare_with_random(log, share):
    start = time.process_time()
    sample = px.sample_log(log, share)
    seconds = time.process_time() - start
    case_ids, compute_errors = build_error_function(log)
    weights = sample.weights.reindex(case_ids, fill_value=0).to_numpy()
    flags, rng = (weights > 0) * 1.0, np.random.default_rng(1)
    random = pd.DataFrame(
        [compute_errors(rng.permutation(flags)) for _ in range(RANDOM_SAMPLE_COUNT)]
    ).mean()
    weighted = compute_errors(weights)["edge frequencies"] / random["edge frequencies"]
    return {**pd.Series(compute_errors(flags)) / random, "weighted": weighted, "seconds": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", default=LOGS)
    parser.add_argument("--share", type=float, default=0.05)
    arguments = parser.parse_args()
    px.sample_log(px.simulate_procurement_log(100))
    rows = {n: compare_with_random(load_public_log(n), arguments.share) for n in arguments.logs}
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    print(table.round(2).to_string())


if __name__ == "__main__":
    main()
