"""Titles, shares and rules agree with a count in the log, on any net."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pm4py_ext as px
from pm4py_ext.features.state import compute_data_state
from pm4py_ext.logs.encoding import encode_log
from tests.alignments.nets import generate_net, generate_tree_net, parse_tree_net
from tests.discovery.examples import list_rules
from tests.naive.discovery import list_posed_questions
from tests.odd_logs import CASE, build_log
from tests.public_data import load_public_log, load_public_net

AMOUNTS = np.random.default_rng(0).integers(100, size=200)


def assert_counts_match(model, log):
    encoded = encode_log(log)
    for decision, summary in zip(model.decisions.itertuples(), model.summaries, strict=True):
        posed = list_posed_questions(log, decision, model.unfinished_cases)
        branches = model.branches.query("decision == @decision.decision and instances > 0")
        counts = dict(zip(branches["next_activity"], branches["instances"], strict=True))
        assert counts == posed["next"].value_counts().to_dict()
        events = np.where(posed["is_start"], ~encoded.case_of_event[posed.index], posed.index)
        states = compute_data_state(model.schema, encoded, events)
        for rule in summary.rules:
            matches, hits = rule.match_states(states), posed["next"] == rule.next_activity
            assert rule.counts.count == matches.sum()
            assert rule.counts.rate == pytest.approx(hits[matches].mean())
            assert rule.counts.rate_otherwise == pytest.approx(hits[~matches].mean())
            assert rule.counts.coverage == pytest.approx(matches[hits].mean())
            assert set(rule.case_ids) == set(posed.loc[matches, CASE])


@pytest.mark.parametrize(
    ("name", "net_name", "as_of"),
    [
        ("bpic2020_international", "bpic2020_international-0.2", "2018-03-01"),
        ("sepsis", "sepsis-0.2", "2016-01-01"),
        ("receipt", None, "2011-09-01"),
    ],
)
def test_public_logs_confirm_every_count(name, net_name, as_of):
    log, _ = px.split_log_at(load_public_log(name), as_of)
    net = load_public_net(net_name) if net_name else ()
    model = px.discover_decision_net(log, *net, max_rows=1)
    assert_counts_match(model, log)
    rules = model.rules
    assert len(rules) >= 3
    assert (rules[["precision", "rate"]].min(axis=1) > rules["base_rate"]).all()
    assert rules["rate"].between(rules["lower"], rules["upper"]).all()
    assert not rules["rule"].str.contains("last_activity (?:!=|not in)").any()
    lines = repr(model).splitlines()
    assert len(lines) <= 40 and max(map(len, lines)) <= 100


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([generate_tree_net, generate_net]))
def test_random_nets_confirm_every_count(seed, make_net):
    rng = np.random.default_rng(seed)
    log = build_log(*(rng.choice(list("abcde"), rng.integers(1, 7)).tolist() for _ in range(6)))
    try:
        model = px.discover_decision_net(log, *make_net(rng), max_states=20_000, n_jobs=1)
    except (px.LimitError, px.ModelError):
        return
    assert_counts_match(model, log)
    places = [name for names in model.decisions["places"] for name in names]
    assert sorted(places) == sorted(px.discover_decision_points(model.net))


def test_a_deviation_is_an_outcome_of_its_own():
    log = build_log(*["abz"] * 6, *["acz"] * 2, *["arbz"] * 2)
    model = px.discover_decision_net(log, *parse_tree_net("->('a', X('b', 'c'), 'z')"))
    assert model.decisions["decision"].tolist() == ["After a: b, c or r?"]
    assert model.branches["share"].tolist() == [0.6, 0.2, 0.2]


def test_the_fitting_share_counts_the_opening_events_that_fit():
    # Only an alignment with a log move on b explains the last variant.
    log = build_log(*["abc"] * 6, *["abd"] * 4, *["abef"] * 30)
    net = parse_tree_net("->('a', X(->('b', X('c', 'd')), ->('e', 'f')))")
    decisions = px.discover_decision_net(log, *net, completed="all").decisions
    assert decisions["decision"].tolist() == ["After a: always b.", "After b: e, c or d?"]
    assert decisions["fitting_share"].tolist() == [1, 0.25]


def test_places_that_ask_the_same_question_are_one_decision():
    log = build_log(*["ac" if amount > 50 else "ad" for amount in AMOUNTS], amount=AMOUNTS)
    net = parse_tree_net("->('a', X('b', tau), X('c', 'd'))")
    model = px.discover_decision_net(log, *net, completed="all")
    assert len(model.points) == 2
    assert model.decisions["places"].map(len).tolist() == [2]
    assert list_rules(model, "c") == ["case:amount > 50"]


def test_parallel_branches_are_named_in_the_title():
    orders = np.random.default_rng(1).random(len(AMOUNTS)) < 0.5
    branches = [("b" if amount > 50 else "c", "x") for amount in AMOUNTS]
    traces = [
        ["a", *(steps if is_first else steps[::-1]), "r" if amount % 100 > 20 else "s"]
        for steps, is_first, amount in zip(branches, orders, AMOUNTS, strict=True)
    ]
    net = parse_tree_net("->('a', +(X('b', 'c'), 'x'), X('r', 's'))")
    model = px.discover_decision_net(build_log(*traces, amount=AMOUNTS), *net, completed="all")
    first, second = model.decisions["decision"]
    assert first.startswith("After a, ignoring x: ")
    assert second.endswith("once the parallel steps are done: r or s?")
    assert model.decisions["instances"].tolist() == [200, 200]
    assert list_rules(model, "s") == ["case:amount <= 20"]
