import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pm4py_ext as px
from pm4py_ext.discovery.splits import SplitFinder
from pm4py_ext.features.state import Feature, FeatureKind
from tests.alignments.nets import parse_tree_net
from tests.discovery.examples import build_choice_log, fit_procurement_net, list_rules
from tests.odd_logs import TIME

NET = parse_tree_net("->('a', X('b', 'c'))")
RNG = np.random.default_rng(0)
X, Y, Z = RNG.integers(0, 1001, (3, 1500)) / 10
TEAM = RNG.choice(list("pqrstuv"), 1500)
GAPS = np.where(Z < 30, np.nan, X)


def test_the_simulators_rules_are_recovered():
    model = fit_procurement_net()
    approvals = {
        frozenset(rule.split(" and ")) for rule in list_rules(model, "Approve Requisition")
    }
    assert approvals == {frozenset(["budget_status = approved", "amount <= 10000"])}
    assert set(list_rules(model, "Reject Requisition")) == {
        "budget_status = pending",
        "amount > 10000",
    }
    assert list_rules(model, "Run Tender") == ["amount > 5000"]
    assert list_rules(model, "Accept Goods") == ["quality_score > 59"]
    assert (model.rules["precision"] > 0.99).all()
    assert "After Inspect Goods: Accept Goods or Return Goods?" in set(model.rules["decision"])


@pytest.mark.parametrize(
    ("chosen", "rule"),
    [
        ((X > 20) & (X <= 70), "20 < case:x <= 70"),
        (np.isin(TEAM, ["q", "t"]), "case:team in {q, t}"),
        (TEAM != "q", "case:team != q"),
        (X > Y, "case:x - case:y > 0"),
        (X + Y > Z + 1e-9, "case:x + case:y - case:z > 0"),
        (X + Y > 100 + 1e-9, "case:x + case:y > 100"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_rule_is_written_as_it_was_made(chosen, rule):
    model = px.discover_decision_net(build_choice_log(chosen, x=X, y=Y, z=Z, team=TEAM))
    assert list_rules(model, "b") == [rule]


@pytest.mark.parametrize(
    ("chosen", "rule"),
    [(np.isnan(GAPS), "case:x is missing"), (~(GAPS <= 50), "(case:x > 50 or missing)")],
    ids=["missing", "or missing"],
)
def test_rules_say_where_missing_values_go(chosen, rule):
    model = px.discover_decision_net(build_choice_log(chosen, x=GAPS), include=["case:x"])
    assert list_rules(model, "b") == [rule]


def test_times_are_given_in_readable_units():
    log = build_choice_log(X > 50)
    earlier = log.iloc[::2].assign(**{"concept:name": "first"})
    earlier[TIME] -= pd.to_timedelta(X + 10, unit="D")
    model = px.discover_decision_net(pd.concat([earlier, log]), completed="all")
    assert list_rules(model, "b") == ["time_since_start > 60 days"]


def test_precision_is_measured_on_held_out_cases():
    chosen = (X > 50) ^ (RNG.random(1500) < 0.2)
    rules = px.discover_decision_net(build_choice_log(chosen, x=X, y=Y, z=Z, team=TEAM)).rules
    assert rules["precision"].tolist() == pytest.approx([0.8, 0.8], abs=0.07)
    assert rules["support"].sum() == 375


def build_batch_log(seed, is_cause):
    """Batches of ten cases that share their outcome, a number and a category."""
    rng = np.random.default_rng(seed)
    number, category = rng.random(60), rng.integers(30, size=60)
    chosen = number > 0.5 if is_cause else rng.random(60) < 0.5
    attributes = {"number": number.round(2), "category": np.char.add("k", category.astype(str))}
    return build_choice_log(chosen.repeat(10), **{k: v.repeat(10) for k, v in attributes.items()})


def test_noise_that_a_batch_shares_gives_no_rule():
    models = [px.discover_decision_net(build_batch_log(seed, False), *NET) for seed in range(10)]
    assert all(model.rules.empty for model in models)
    assert sum(model.decisions["data_helps"].item() for model in models) <= 1


def test_a_cause_that_a_batch_shares_gives_a_rule():
    model = px.discover_decision_net(build_batch_log(0, True), *NET)
    assert list_rules(model, "b") == ["case:number > 0.5"]


def test_a_rule_on_an_attribute_that_may_be_post_hoc_is_marked():
    kinds = np.where(X > 70, "express", "standard")
    marked = px.discover_decision_net(build_choice_log(X > 70, kind=kinds), *NET, completed="all")
    assert marked.rules["may_be_post_hoc"].tolist() == [True, True]
    assert "may be post hoc" in repr(marked)
    assert not fit_procurement_net().rules["may_be_post_hoc"].all()


@given(st.integers(0, 10**6))
def test_the_threshold_is_within_chance_of_the_best(seed):
    rng = np.random.default_rng(seed)
    states, targets = rng.choice([*range(6), np.nan], (80, 1)), rng.integers(3, size=80)
    rows = rng.random(80) < 0.8
    finder = SplitFinder((Feature("x", FeatureKind.CASE),), states, targets)

    def compute_likelihood(side):
        parts = [np.bincount(targets[rows & part]) for part in (side, ~side)]
        if min(counts.sum() for counts in parts) < 8:
            return -np.inf
        return sum(n * np.log(n / counts.sum()) for counts in parts for n in counts if n)

    values = states[:, 0]
    sides = [(values <= b) | (np.isnan(values) & m) for b in range(6) for m in (False, True)]
    gain, (lower, upper) = finder.find_split(rows)
    unsplit = finder.compute_log_likelihood(np.bincount(targets[rows]))
    assert gain + np.log(6) == pytest.approx(max(map(compute_likelihood, sides)) - unsplit)
    assert (lower.match_states(states) != upper.match_states(states))[rows].all()
    assert compute_likelihood(lower.match_states(states)) == pytest.approx(
        max(map(compute_likelihood, sides)), abs=3
    )
