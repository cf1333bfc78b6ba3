"""Accuracy and training time of the default suffix predictor.

Run: python -m benchmarks.prediction [accuracy] [speed]
"""

import sys
import time

import numpy as np
import pandas as pd

import pm4py_ext as px
from benchmarks.public_data import load_public_log

CASE, ACTIVITY, TIME = "case:concept:name", "concept:name", "time:timestamp"
AUTHORS_BEST = {"helpdesk": 0.871, "sepsis": 0.330, "bpic2020_domestic": 0.931}
SPLITS = [("random", 0), ("random", 1), ("random", 2), ("time", 0)]


def measure_accuracy():
    """DLS on every test prefix, with all options at their defaults."""
    rows = []
    for name, best in AUTHORS_BEST.items():
        log = load_public_log(name)
        for by, seed in SPLITS:
            training, validation, test = px.split_log(log, by=by, random_state=seed)
            predictor = px.train_suffix_predictor(training, validation=validation)
            scores = px.evaluate_suffix_prediction(predictor, test)
            rows.append((name, by, scores.dls, scores.baseline_dls, best))
    columns = ["log", "split", "default", "baseline", "authors"]
    print(pd.DataFrame(rows, columns=columns).groupby(["log", "split"]).mean().round(3))


def simulate_log(lengths, activity_count=12, attribute_count=0):
    """Random walks with three successors for each activity, and random case attributes."""
    rng = np.random.default_rng(0)
    cases = np.repeat(np.arange(len(lengths)), lengths)
    successors = rng.integers(activity_count, size=(activity_count, 3))
    codes = rng.integers(activity_count, size=len(cases))
    for event in np.flatnonzero(np.diff(cases) == 0):
        codes[event + 1] = successors[codes[event], codes[event + 1] % 3]
    minutes = cases * 600 + pd.Series(cases).groupby(cases).cumcount()
    columns = {
        CASE: cases,
        ACTIVITY: [f"a{code}" for code in codes],
        TIME: pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(minutes, unit="min"),
    }
    values = rng.integers(100, size=(attribute_count, len(lengths)))
    return pd.DataFrame(columns | {f"case:x{i}": own[cases] for i, own in enumerate(values)})


def load_billing_sample():
    log = load_public_log("hospital_billing")
    return log[log[CASE].isin(log[CASE].drop_duplicates().sample(30_000, random_state=0))]


SPEED_INPUTS = {
    "International, 5,494 cases": lambda: px.split_log_at(
        load_public_log("bpic2020_international"), "2018-09-01"
    )[0],
    "Hospital Billing, 30,000 cases": load_billing_sample,
    "2,000 activities": lambda: simulate_log([10] * 3000, activity_count=2000),
    "500 attributes": lambda: simulate_log([10] * 2000, attribute_count=500),
    "one case of 5,000 events": lambda: simulate_log([10] * 200 + [5000]),
    "one case of 50,000 events": lambda: simulate_log([10] * 200 + [50_000]),
}


def measure_speed():
    """Seconds for `train_suffix_predictor`, after a small call has compiled the kernels."""
    px.train_suffix_predictor(px.simulate_procurement_log(100))
    for name, load_log in SPEED_INPUTS.items():
        log, wall, cpu = load_log(), time.perf_counter(), time.process_time()
        px.train_suffix_predictor(log)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"{name}: {wall:.1f} s, {cpu:.1f} s of CPU", flush=True)


if __name__ == "__main__":
    parts = {"accuracy": measure_accuracy, "speed": measure_speed}
    for part in sys.argv[1:] or parts:
        parts[part]()
