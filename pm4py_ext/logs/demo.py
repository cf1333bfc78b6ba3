"""The simulated purchasing log of the report's demo."""

import math
import random

import pandas as pd

from pm4py_ext._options import check_count
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, RESOURCE_KEY, TIMESTAMP_KEY

_FIRST_DAY = pd.Timestamp("2024-01-01", tz="UTC")
_CHANGE_DAY = (pd.Timestamp("2024-11-01", tz="UTC") - _FIRST_DAY).days
_EXPORT_DAY = (pd.Timestamp("2025-07-01", tz="UTC") - _FIRST_DAY).days

_WAIT_FACTORS = {"Hamburg": 1.0, "Leeds": 1.0, "Lyon": 1.5, "Porto": 1.0}
_REWORK_PROBABILITY = 0.2
_LARGE_AMOUNT = 10_000
# The rejection probability of a large order from a new supplier, and of any other.
_REJECTION_PROBABILITIES = {True: 0.75, False: 0.05}

# Each activity's team, and the median wait before it in days.
_ACTIVITIES = {
    "Create Request": ("Requester", 0.0),
    "Check Budget": ("Controller", 1.0),
    "Request Changes": ("Controller", 0.5),
    "Revise Request": ("Requester", 3.0),
    "Reject Request": ("Manager", 1.5),
    "Approve Request": ("Manager", 1.5),
    "Check Compliance": ("Compliance", 0.2),
    "Send Order": ("Buyer", 0.8),
    "Receive Goods": ("Warehouse", 4.0),
    "Receive Invoice": ("Accountant", 2.0),
    "Approve Invoice": ("Manager", 14.0),
    "Pay Invoice": ("Accountant", 2.0),
}


def simulate_demo_log(cases: int = 3000, *, random_state: int = 0) -> pd.DataFrame:
    """Simulate 18 months of purchase orders at four sites, exported on 1 July 2025.

    These effects are planted. All other attributes are noise.

    - Cause: "Reject Request" ends 75% of the cases with `case:amount` above 10,000 and
      `case:supplier_status` "new", and 5% of the others.
    - Rework: after one "Check Budget" in five, "Request Changes" and "Revise Request" lead back
      to it.
    - Bottleneck: the median wait for "Approve Invoice" is about 15 days. No other is above 5.
    - Change: cases created from 1 November 2024 have "Check Compliance" before "Send Order".
    - Slow site: every wait is 1.5 times as long where `case:site` is "Lyon".
    - Open cases: events after the export are absent, which leaves about 6% of the cases running.

    Parameters
    ----------
    cases : int
        The number of purchase orders.
    random_state : int
        Seed of the simulation.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> import pm4py_ext as px
    >>> px.simulate_demo_log(50)["case:concept:name"].nunique()
    50
    """
    cases = check_count("cases", cases)
    rng = random.Random(check_count("random_state", random_state, minimum=0))
    rows = []
    for number, day in enumerate(sorted(rng.uniform(0, _EXPORT_DAY) for _ in range(cases)), 1):
        site = rng.choice(list(_WAIT_FACTORS))
        amount = round(rng.lognormvariate(math.log(7_000), 0.9), 2)
        is_new_supplier = rng.random() < 0.35
        attributes = {
            "case:site": site,
            "case:amount": amount,
            "case:supplier_status": "new" if is_new_supplier else "established",
            "case:department": rng.choice(["Facilities", "IT", "Marketing", "Production"]),
            "case:priority": rng.choice(["normal", "normal", "urgent"]),
        }
        is_risky = is_new_supplier and amount > _LARGE_AMOUNT
        for activity in _sample_trace(rng, is_risky, is_after_change=day >= _CHANGE_DAY):
            team, median_wait = _ACTIVITIES[activity]
            day += median_wait * _WAIT_FACTORS[site] * rng.lognormvariate(0, 0.5)
            if day >= _EXPORT_DAY:
                break
            rows.append(
                {
                    CASE_ID_KEY: f"PO-{number:05}",
                    ACTIVITY_KEY: activity,
                    TIMESTAMP_KEY: int(day * 86_400),
                    RESOURCE_KEY: f"{team} {rng.randint(1, 4)}",
                    **attributes,
                }
            )
    log = pd.DataFrame(rows)
    log[TIMESTAMP_KEY] = _FIRST_DAY + pd.to_timedelta(log[TIMESTAMP_KEY], unit="s")
    return log


def _sample_trace(rng: random.Random, is_risky: bool, *, is_after_change: bool) -> list[str]:
    trace = ["Create Request", "Check Budget"]
    while rng.random() < _REWORK_PROBABILITY:
        trace += ["Request Changes", "Revise Request", "Check Budget"]
    if rng.random() < _REJECTION_PROBABILITIES[is_risky]:
        return [*trace, "Reject Request"]
    trace += ["Approve Request", "Check Compliance"] if is_after_change else ["Approve Request"]
    trace += ["Send Order", "Receive Goods", "Receive Invoice", "Approve Invoice", "Pay Invoice"]
    return trace
