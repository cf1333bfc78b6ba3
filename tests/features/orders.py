"""A simulated order process with known causes, for the tests of features and outcomes."""

import numpy as np
import pandas as pd

from pm4py_ext.features.censoring_options import build_censoring_options
from pm4py_ext.features.export import observe_export
from pm4py_ext.features.options import build_feature_options
from pm4py_ext.features.state import learn_schema
from pm4py_ext.logs.encoding import encode_log
from tests.odd_logs import ACTIVITY, CASE, TIME


def learn_log_schema(log, completed="auto", **options):
    export = observe_export(encode_log(log), build_censoring_options(completed=completed))
    return learn_schema(export, build_feature_options(**options))


def simulate_orders(case_count=2000, seed=0):
    """The events of a year's orders, and each case's `start`, `is_rejected` and `is_express`."""
    rng = np.random.default_rng(seed)
    is_rejected = rng.random(case_count) < 0.25
    is_express = ~is_rejected & (rng.random(case_count) < 0.4)
    days = np.cumsum([rng.uniform(0, 365, case_count), *rng.uniform(2, 12, (3, case_count))], 0)
    times = [pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(d, unit="D") for d in days]
    steps = [
        "Create Order",
        "Check Credit",
        np.where(is_rejected, "Reject Order", "Approve Order"),
        np.where(is_rejected, None, np.where(is_express, "Express Shipping", "Standard Shipping")),
    ]
    log = pd.concat(
        pd.DataFrame({CASE: range(case_count), ACTIVITY: activity, TIME: time})
        for activity, time in zip(steps, times, strict=True)
    )
    cases = pd.DataFrame({"start": times[0], "is_rejected": is_rejected, "is_express": is_express})
    return log.dropna().sort_values([CASE, TIME], ignore_index=True), cases
