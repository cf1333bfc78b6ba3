"""Logs whose decisions are known, for the tests of decision mining."""

from functools import cache

import numpy as np
import pandas as pd

import pm4py_ext as px
from tests.odd_logs import ACTIVITY, CASE, TIME, build_log


@cache
def fit_procurement_net():
    return px.discover_decision_net(px.simulate_procurement_log())


def build_choice_log(chosen, **case_attributes):
    """Cases that do a, then b where `chosen` and c elsewhere."""
    return build_log(*np.where(chosen, "ab", "ac").tolist(), **case_attributes)


def find_point(net, *labels):
    """The name of the decision point that exactly these labels can follow."""
    points = px.discover_decision_points(net)
    (name,) = [name for name, following in points.items() if set(following) == set(labels)]
    return name


def list_rules(model, label):
    rules = model.rules
    return rules.loc[rules["next_activity"] == label, "rule"].tolist()


def simulate_fines_log(cases=4000, seed=0):
    """Over 1000 days: 40% are paid within days, 40% are collected months later, 20% lapse."""
    rng = np.random.default_rng(seed)
    issued = rng.uniform(0, 1000, cases)
    outcome = rng.choice(["pay", "collect", "lapse"], cases, p=[0.4, 0.4, 0.2])
    wait = np.where(outcome == "pay", rng.exponential(5, cases), rng.uniform(150, 300, cases))
    steps = [("issue", issued), ("send", issued + 1), (outcome, issued + 1 + wait)]
    log = pd.concat(pd.DataFrame({CASE: range(cases), ACTIVITY: a, TIME: t}) for a, t in steps)
    log[TIME] = to_timestamp(log[TIME])
    return log[log[ACTIVITY] != "lapse"].reset_index(drop=True)


def to_timestamp(number):
    return pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(number, unit="D")


def simulate_parallel_log(cases, seed):
    """a, then b or (six times in ten) nothing, before d, in parallel with x then y; then z."""
    rng = np.random.default_rng(seed)
    traces = []
    for _ in range(cases):
        steps = {"x": rng.uniform(0, 2), "y": rng.uniform(2, 4), "d": rng.uniform(3, 6)}
        if rng.random() < 0.4:
            steps["b"] = rng.uniform(0, 3)
        traces.append(["a", *sorted(steps, key=steps.get), "z"])
    return build_log(*traces)


PARALLEL_TREE = "->('a', +(->(X('b', tau), 'd'), ->('x', 'y')), 'z')"
