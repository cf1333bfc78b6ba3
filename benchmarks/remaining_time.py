"""Remaining-time error on the holdout protocol of PGTNet.

`--validation` runs the protocol within the training cases, which is where settings are chosen.
"""

import argparse
import time

import numpy as np
import pandas as pd

import pm4py_ext as px
from benchmarks.public_data import load_public_log

CASE, ACTIVITY, LIFECYCLE = "case:concept:name", "concept:name", "lifecycle:transition"
TIME, DAY = "time:timestamp", pd.Timedelta(days=1)
# The lowest mean absolute error in days among the methods that the paper compares.
PUBLISHED_ERRORS = {
    "helpdesk": 4.80,
    "sepsis": 15.71,
    "bpic2012": 5.49,
    "bpic2013_incidents": 2.39,
    "bpic2015_1": 20.36,
    "bpic2015_3": 14.97,
    "bpic2020_domestic": 3.43,
    "bpic2020_international": 12.24,
}


def prepare_log(name):
    log = load_public_log(name)
    if LIFECYCLE in log and log[LIFECYCLE].nunique() > 1:
        log[ACTIVITY] = log[ACTIVITY].astype(str) + "+" + log[LIFECYCLE].astype(str)
    return log[log.groupby(CASE)[CASE].transform("size") >= 3]


def compute_baseline_error(train, prefixes):
    """The error of the median by last activity, over the same prefix lengths."""
    train = train.sort_values(TIME, kind="stable")
    by_case = train.groupby(CASE)
    is_inner = (by_case.cumcount() > 0) & (by_case.cumcount(ascending=False) > 0)
    remaining = ((by_case[TIME].transform("max") - train[TIME]) / DAY)[is_inner]
    medians = remaining.groupby(train[ACTIVITY]).median()
    predicted = prefixes["last_activity"].map(medians).fillna(remaining.median())
    return (predicted - prefixes["actual"] / DAY).abs().mean()


def measure_log(name, use_validation):
    train, test = px.split_log(prepare_log(name), (0.8, 0.2), by="time")
    if use_validation:
        train, test = px.split_log(train, (0.8, 0.2), by="time")
    start = time.process_time()
    predictor = px.train_time_predictor(train, completed="all")
    seconds = time.process_time() - start
    evaluation = px.evaluate_time_prediction(predictor, test, min_prefix_length=2)
    return {
        "MAE": evaluation.mae / DAY,
        "Best published": PUBLISHED_ERRORS[name],
        "Median by last activity": compute_baseline_error(train, evaluation.prefixes),
        "Coverage": evaluation.coverage,
        "Training CPU seconds": seconds,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validation", action="store_true")
    use_validation = parser.parse_args().validation
    table = pd.DataFrame({name: measure_log(name, use_validation) for name in PUBLISHED_ERRORS}).T
    reference = "Median by last activity" if use_validation else "Best published"
    print(table.round(2).to_string())
    ratio = np.exp(np.log(table["MAE"] / table[reference]).mean())
    print(f"Geometric mean of MAE / {reference}: {ratio:.3f}")


if __name__ == "__main__":
    main()
