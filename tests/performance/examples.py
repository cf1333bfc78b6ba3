"""Simulated exports with known durations."""

import numpy as np
import pandas as pd

from tests.odd_logs import ACTIVITY, CASE, TIME

DAY = pd.Timedelta(days=1)
ORIGIN = pd.Timestamp("2024-01-01", tz="UTC")
AS_OF = ORIGIN + 300 * DAY


def simulate_orders(case_count, *, seed=0, site="north", first_day=0, review_days=5, check_share=0):
    """Cases of open, an optional check, review and close, which start before `AS_OF`.

    The wait before close is exponential with a mean of 10 days, or 40 for large orders. Every
    fifth order is cancelled at that point instead.
    """
    rng = np.random.default_rng(seed)
    cases = pd.DataFrame(
        {
            CASE: [f"{site}{index:04}" for index in range(case_count)],
            "case:site": site,
            "case:size": rng.choice(["small", "large"], case_count),
        }
    )
    opened = rng.uniform(first_day, 300, case_count)
    has_check = rng.random(case_count) < check_share
    checked = opened + 8 * has_check
    reviewed = checked + rng.exponential(review_days, case_count)
    closed = reviewed + rng.exponential(np.where(cases["case:size"] == "large", 40, 10))
    last = np.where(rng.random(case_count) < 0.2, "cancel", "close")
    stages = [("open", opened), ("check", checked), ("review", reviewed), (last, closed)]
    frames = [
        cases.assign(**{ACTIVITY: name, TIME: ORIGIN + pd.to_timedelta(days, unit="D").round("s")})
        for name, days in stages
    ]
    frames[1] = frames[1][has_check]
    return pd.concat(frames, ignore_index=True)


def cut_export(log):
    return log[log[TIME] <= AS_OF]
