"""Logs with a known outcome model, for the tests and the benchmark of `explain_outcome`."""

import numpy as np
import pandas as pd

from tests.odd_logs import ACTIVITY, CASE, TIME

# Segments of two conditions.
SEGMENTS = {
    "number and category": lambda c: (c["amount"] > 1500) & (c["region"] == "north"),
    "two numbers": lambda c: (c["amount"] > 1200) & (c["age"] <= 40),
    "two categories": lambda c: c["region"].isin(["east", "west"]) & (c["channel"] == "web"),
    "interval and set": lambda c: c["age"].between(30, 50) & c["team"].isin(["t1", "t4", "t7"]),
}


def simulate_cases(rng, case_count=4000, batch_size=1):
    """Independent attributes. A batch shares its `day`, `supplier`, `lot_weight` and `draw`."""

    def repeat_in_batches(values):
        return np.repeat(values, batch_size)[:case_count]

    return pd.DataFrame(
        {
            "day": repeat_in_batches(rng.uniform(0, 700, case_count)),
            "draw": repeat_in_batches(rng.random(case_count)),
            "supplier": repeat_in_batches(rng.choice([f"s{n}" for n in range(40)], case_count)),
            "lot_weight": repeat_in_batches(rng.uniform(0, 100, case_count).round(1)),
            "amount": rng.lognormal(7, 1, case_count).round(2),
            "age": rng.integers(18, 80, case_count),
            "region": rng.choice(["north", "south", "east", "west"], case_count),
            "channel": rng.choice(["web", "phone", "desk"], case_count),
            "team": rng.choice([f"t{n}" for n in range(10)], case_count),
        }
    )


def build_log(cases, rates, reject_days=2.0):
    """Submit, Check, and then Reject at these rates, or else Approve after two days."""
    is_rejected = cases["draw"] < rates
    steps = [
        ("Submit", 0),
        ("Check", 1),
        (np.where(is_rejected, "Reject", "Approve"), np.where(is_rejected, reject_days, 2)),
    ]
    attributes = cases.drop(columns=["day", "draw"]).add_prefix("case:")
    start = pd.Timestamp("2022-01-01", tz="UTC")
    events = [
        {CASE: cases.index, ACTIVITY: step, TIME: start + pd.to_timedelta(cases["day"] + days, "D")}
        for step, days in steps
    ]
    return pd.concat([attributes.assign(**columns) for columns in events], ignore_index=True)


def compute_best_overlap(rules, is_member):
    """The largest Jaccard index between a rule's cases and the planted segment."""
    expected = set(is_member.index[is_member])
    overlaps = [len(expected & set(ids)) / len(expected | set(ids)) for ids in rules["case_ids"]]
    return max(overlaps, default=0.0)
