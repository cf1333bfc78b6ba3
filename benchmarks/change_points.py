"""Accuracy, false alarms and speed of `discover_change_points`.

python -m benchmarks.change_points [public] [planted] [stable] [speed] [--trials N]
"""

import argparse
import time
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd

import pm4py_ext as px
from benchmarks.drift_logs import (
    CHANGE_PATTERNS,
    DRIFT_SHAPES,
    cut_window,
    simulate_drift,
    simulate_orders,
)
from benchmarks.public_data import get_public_path
from pm4py_ext.logs.keys import CASE_ID_KEY, TIMESTAMP_KEY

#: A detection within this many cases of a true change point is a hit.
TOLERANCE = 200
# By the first word of a file's name.
PUBLIC_CHANGE_POSITIONS = {
    "bose": [0.2, 0.4, 0.6, 0.8],
    "ceravolo": [0.5],
    "ostovar": [1 / 3, 2 / 3],
}


def simulate_window(seed, keep, first_day=60, **options):
    return cut_window(simulate_orders(seed, mean_wait=6, **options), first_day, 364, keep)


STABLE_LOGS = {
    "independent cases": simulate_orders,
    "batches of 10": partial(simulate_orders, batch_size=10),
    "batches of 10, 500 cases": partial(simulate_orders, case_count=500, batch_size=10),
    "batches of 50": partial(simulate_orders, case_count=5000, batch_size=50),
    "weekly cycle, 52 weeks": partial(simulate_orders, weekend_effect=2),
    "weekly cycle, 6 weeks": partial(simulate_orders, day_count=42, weekend_effect=2),
    "weekly fluctuation, 52 weeks": partial(simulate_orders, case_count=5000, weekly_spread=0.5),
    "weekly fluctuation, 20 weeks": partial(simulate_orders, day_count=140, weekly_spread=0.5),
    "running cases": partial(simulate_window, keep="events", first_day=0),
    "events in a window": partial(simulate_window, keep="events", case_count=5000),
    "cases active in a window": partial(simulate_window, keep="active", case_count=5000),
    "cases contained in a window": partial(simulate_window, keep="contained", case_count=5000),
    "window, batches and cycle": partial(
        simulate_window, keep="events", batch_size=10, weekend_effect=1
    ),
}


def count_hits(log, expected_indices, tolerance=TOLERANCE):
    """True and false positives and false negatives, over all perspectives."""
    start_times = log.groupby(CASE_ID_KEY)[TIMESTAMP_KEY].min().sort_values()
    detected = start_times.searchsorted(px.discover_change_points(log)["time"])
    hit_count = sum(any(abs(detected - index) <= tolerance) for index in expected_indices)
    return Counter(
        hits=hit_count, false=len(detected) - hit_count, missed=len(expected_indices) - hit_count
    )


def tabulate_hits(counts):
    table = pd.DataFrame(counts, ["hits", "false", "missed"]).T.fillna(0).astype(int)
    table.loc["all"] = table.sum()
    return table.assign(F1=(2 * table["hits"] / (table["hits"] + table.sum(axis=1))).round(3))


def measure_public_logs(_):
    counts = {}
    for path in sorted(get_public_path("logs/drift").glob("*.xes.gz")):
        log, name = px.read_log(path), path.name.removesuffix(".xes.gz")
        positions = np.array(PUBLIC_CHANGE_POSITIONS[name.split("_")[0]])
        counts[name] = count_hits(log, positions * log[CASE_ID_KEY].nunique())
    return tabulate_hits(counts)


def measure_planted_drifts(trial_count):
    """A twentieth of `trial_count` random models for each pattern and shape, every other one noisy.

    A gradual drift is hit anywhere in its transition of 1,200 cases.
    """
    counts, seeds = {}, iter(range(10**6))
    for shape in DRIFT_SHAPES:
        counts[shape] = Counter()
        for pattern in CHANGE_PATTERNS:
            for _, seed in zip(range(max(trial_count // 20, 1)), seeds, strict=False):
                drift = simulate_drift(pattern, shape, seed, noise_share=0.1 * (seed % 2))
                counts[shape].update(count_hits(*drift, 600 if shape == "gradual" else TOLERANCE))
    return tabulate_hits(counts)


def measure_false_alarms(trial_count):
    alarm_counts = {
        name: sum(
            not px.discover_change_points(simulate(seed)).empty for seed in range(trial_count)
        )
        for name, simulate in STABLE_LOGS.items()
    }
    return pd.Series(alarm_counts).to_frame(f"false alarms in {trial_count} trials")


def measure_speed(_):
    rows = []
    for case_count in (20_000, 200_000, 1_000_000):
        log = simulate_orders(0, case_count)
        started = time.process_time()
        px.discover_change_points(log)
        seconds = time.process_time() - started
        rows.append((len(log), round(seconds, 2), round(seconds / len(log) * 1e6, 2)))
    return pd.DataFrame(rows, columns=["events", "CPU seconds", "per million"]).set_index("events")


MEASUREMENTS = {
    "public": measure_public_logs,
    "planted": measure_planted_drifts,
    "stable": measure_false_alarms,
    "speed": measure_speed,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MEASUREMENTS))
    parser.add_argument("--trials", type=int, default=100)
    arguments = parser.parse_args()
    for name in arguments.names:
        print(MEASUREMENTS[name](arguments.trials).to_string(), end="\n\n", flush=True)
