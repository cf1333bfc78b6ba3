"""How often `compare_durations` finds two simulated sites different at p ≤ 0.05."""

import argparse

import numpy as np
import pandas as pd

import pm4py_ext as px

CASE, ACTIVITY, TIME = "case:concept:name", "concept:name", "time:timestamp"
CASE_COUNT, EXPORT_DAY = 300, 365
ORIGIN = pd.Timestamp("2024-01-01", tz="UTC")
# The batch size, the day on which the second site opens, and the factor on its waits.
SCENARIOS = {
    "Identical sites": (1, 0, 1.0),
    "One opened 60 days before the export": (1, 305, 1.0),
    "Batches of ten": (10, 0, 1.0),
    "Batches of ten, and one opened late": (10, 305, 1.0),
    "One is 25% slower": (1, 0, 1.25),
    "One is 50% slower, in batches of ten": (10, 0, 1.5),
}


def simulate_site(rng, name, batch_size, first_day, factor):
    """Three log-normal waits a case. A batch shares its start and 70% of their log variance."""
    batches = np.arange(CASE_COUNT) // batch_size
    starts = rng.uniform(first_day, EXPORT_DAY, CASE_COUNT)[batches]
    shared, own = rng.normal(size=(2, CASE_COUNT, 3))
    waits = 8 * factor * np.exp(0.8 * (0.7**0.5 * shared[batches] + 0.3**0.5 * own))
    days = np.column_stack([starts, waits]).cumsum(axis=1).ravel()
    columns = {
        CASE: np.repeat([f"{name}{index}" for index in range(CASE_COUNT)], 4),
        ACTIVITY: ["open", "check", "decide", "close"] * CASE_COUNT,
        TIME: ORIGIN + pd.to_timedelta(days, unit="D"),
        "case:site": name,
    }
    return pd.DataFrame(columns)[days <= EXPORT_DAY]


def run_trial(rng, batch_size, first_day, factor):
    logs = {
        "a": simulate_site(rng, "a", batch_size, 0, 1.0),
        "b": simulate_site(rng, "b", batch_size, first_day, factor),
    }
    comparisons = {
        "One log": px.compare_durations(pd.concat(logs.values()), site_key="case:site"),
        "A log for each site": px.compare_durations(logs),
    }
    return {name: result.p_values.loc["a", "b"] <= 0.05 for name, result in comparisons.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    trial_count, rng = parser.parse_args().trials, np.random.default_rng(0)
    rates = {
        name: pd.DataFrame([run_trial(rng, *scenario) for _ in range(trial_count)]).mean()
        for name, scenario in SCENARIOS.items()
    }
    print(pd.DataFrame(rates).T.to_string(float_format="{:.1%}".format))


if __name__ == "__main__":
    main()
