"""CPU time of the time analyses: on ten million events against a pandas sort, and on BPI 2012."""

import argparse

import numpy as np
import pandas as pd

import pm4py_ext as px
from benchmarks.public_data import load_public_log
from benchmarks.timing import measure_cost

CASE, ACTIVITY, TIME = "case:concept:name", "concept:name", "time:timestamp"


def replicate_log(log, copy_count):
    """Copies of a log, each a second later and at one of eight sites, with rows in time order."""
    codes, case_ids = pd.factorize(log[CASE])
    copies = np.repeat(np.arange(copy_count), len(log))
    names = pd.Index([f"{copy}-{case}" for copy in range(copy_count) for case in case_ids])
    frame = log.take(np.tile(np.arange(len(log)), copy_count)).reset_index(drop=True)
    frame[CASE] = names.take(np.tile(codes, copy_count) + copies * len(case_ids))
    frame[TIME] += pd.to_timedelta(copies, unit="s")
    frame["case:site"] = pd.Index([f"site {index}" for index in range(8)]).take(copies % 8)
    return frame.sort_values(TIME, kind="stable", ignore_index=True)


def measure_analyses(event_count):
    log = load_public_log("hospital_billing")[[CASE, ACTIVITY, TIME]]
    frame = replicate_log(log, max(round(event_count / len(log)), 2))
    px.discover_bottlenecks(log.head(100))
    calls = {
        "sort_values": lambda: frame.sort_values([CASE, TIME]),
        "discover_bottlenecks": lambda: px.discover_bottlenecks(frame),
        "compare_durations": lambda: px.compare_durations(frame, site_key="case:site"),
    }
    costs = {name: measure_cost(call) for name, call in calls.items()}
    for name, cost in costs.items():
        ratio = cost.cpu_seconds / costs["sort_values"].cpu_seconds
        print(f"{name} on {len(frame):,} events: {cost}, {ratio:.1f} times the sort")


def measure_prediction():
    log, predictors = load_public_log("bpic2012"), []
    cost = measure_cost(lambda: predictors.append(px.train_time_predictor(log)))
    print(f"train_time_predictor on BPI 2012: {cost}")
    running = replicate_log(log[log.groupby(CASE).cumcount(ascending=False) > 0], 8)
    cost = measure_cost(lambda: predictors[0].predict(running))
    print(f"predict on {running[CASE].nunique():,} cases with {len(running):,} events: {cost}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000)
    measure_analyses(parser.parse_args().events)
    measure_prediction()


if __name__ == "__main__":
    main()
