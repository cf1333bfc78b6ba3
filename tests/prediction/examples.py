"""Small logs whose right predictions are known, and predictors trained on them once."""

from functools import cache

import numpy as np
import pm4py

import pm4py_ext as px
from tests.odd_logs import CASE, build_log, build_plain_log

LSTMS = ["fs-lstm", "gan-lstm", "u-ed-lstm"]


def truncate_cases(log, length):
    return log.groupby(CASE).head(length)


@cache
def build_loan_log():
    """After a, amounts over 50 are checked (b, c) and others waved through (d). All end in e."""
    amounts = np.random.default_rng(0).choice([10.0, 30.0, 70.0, 90.0], 300)
    return build_log(*["abce" if amount > 50 else "ade" for amount in amounts], amount=amounts)


def build_loan_case(amount, trace="a"):
    return build_log(trace, amount=[amount])


@cache
def discover_loan_net():
    return px.discover_decision_net(build_loan_log(), completed="all")


@cache
def train_loan_predictor(model="auto"):
    options = {"decision_net": discover_loan_net(), "completed": "all", "guidance": 0}
    if model != "auto":
        options |= {"hidden_size": 16, "layers": 1, "learning_rate": 0.02, "max_epochs": 20}
    return px.train_suffix_predictor(build_loan_log(), model=model, **options)


@cache
def train_plain_predictor(model="auto"):
    """On the battery's log, where nothing is certain and attributes change within cases."""
    options = {} if model == "auto" else {"hidden_size": 8, "layers": 2, "max_epochs": 2}
    return px.train_suffix_predictor(build_plain_log(), model=model, completed="all", **options)


@cache
def train_parallel_predictor(mask):
    """After a, a choice of x or y runs in parallel with p, which nearly always comes first."""
    traces = ["apxz"] * 70 + ["apyz"] * 20 + ["axpz"] * 10
    log = build_log(*np.random.default_rng(0).permutation(traces))
    tree = pm4py.parse_process_tree("->('a', +('p', X('x', 'y')), 'z')")
    net = px.discover_decision_net(log, *pm4py.convert_to_petri_net(tree), completed="all")
    return px.train_suffix_predictor(log, decision_net=net, mask=mask, completed="all")
