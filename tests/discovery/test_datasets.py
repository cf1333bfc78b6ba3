import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pm4py_ext as px
from tests.alignments.nets import build_net, generate_net, generate_tree_net, parse_tree_net
from tests.discovery.examples import PARALLEL_TREE, find_point, simulate_parallel_log
from tests.naive.discovery import build_decision_datasets
from tests.odd_logs import ACTIVITY, CASE, TIME, assert_same, build_log

seeds = st.integers(0, 10**6)


def generate_log(rng):
    traces = [rng.choice(list("abcde"), rng.integers(1, 8)).tolist() for _ in range(5)]
    log = build_log(*traces, size=rng.integers(9, size=5).tolist())
    log["amount"] = rng.choice([0.1, 0.7, 5, np.nan], len(log))
    log["clerk"] = rng.choice(["p", "q", "r", None], len(log))
    log.loc[0, ["amount", "clerk"]] = 1.5, "p"
    return log


def test_the_outcome_comes_from_the_decisions_own_branch():
    net = parse_tree_net("->('a', +(->(X('b', tau), 'd'), X('x', 'y')), 'z', X('r', tau))")
    tables = px.discover_decision_datasets(build_log("axdz"), *net)
    found = {name: table["next_activity"].tolist() for name, table in tables.items()}
    assert found == {
        find_point(net[0], "b", "d"): ["d"],
        find_point(net[0], "x", "y"): ["x"],
        find_point(net[0], "r", px.EOS): [px.EOS],
    }


@given(
    seeds, st.sampled_from([generate_tree_net, generate_net]), st.sampled_from(["opened", "fired"])
)
def test_tables_equal_the_literal_definition(seed, make_net, state):
    rng = np.random.default_rng(seed)
    net, log = make_net(rng), generate_log(rng)
    try:
        tables = px.discover_decision_datasets(log, *net, state=state, max_states=20_000)
    except px.LimitError:
        return
    found = {name: table.to_dict("records") for name, table in tables.items() if len(table)}
    assert_same(found, build_decision_datasets(log, *net, state, ["amount"], ["clerk"]))


@given(seeds)
def test_nothing_after_the_cut_changes_a_row(seed):
    rng = np.random.default_rng(seed)
    net, log, kept = generate_tree_net(rng), generate_log(rng), rng.integers(1, 5)
    late = log.groupby(CASE).cumcount() >= kept
    changed = log.copy()
    changed.loc[late, ["amount", "clerk", "case:size"]] = 1e17, "another", 99
    changed.loc[late, TIME] += pd.Timedelta(days=400)
    before, after = (px.discover_decision_datasets(one, *net) for one in (log, changed))
    for name, table in before.items():
        early = table["events_so_far"] <= kept
        pd.testing.assert_frame_equal(after[name][early], table[early], check_exact=True)


def test_only_the_fired_cut_gives_away_a_toss_in_a_parallel_branch():
    net, training, test = (
        parse_tree_net(PARALLEL_TREE),
        simulate_parallel_log(800, 0),
        simulate_parallel_log(400, 1),
    )
    opened, fired = (
        px.discover_decision_net(training, *net, state=state, completed="all")
        .evaluate(test)
        .iloc[0]
        for state in ("opened", "fired")
    )
    assert opened["log_loss"] == opened["baseline_log_loss"]
    assert fired["log_loss"] < 0.6 * fired["baseline_log_loss"]


def test_an_attribute_may_have_the_name_of_a_derived_column():
    log = build_log("ab", "ac").assign(last_activity=7.0, **{"x": 1.0, "x:past": 2.0})
    (table,) = px.discover_decision_datasets(log, *parse_tree_net("->('a', X('b', 'c'))")).values()
    assert table.loc[0, ["last_activity", "last_activity_", "x:past"]].tolist() == [7, "a", 2]


def test_points_see_through_silent_transitions_and_loops():
    net, _, _ = build_net([("a", "i", "p"), (None, "p", "i"), (None, "p", "o"), ("b", "p", "o")])
    assert px.discover_decision_points(net) == {"p": ["a", "b", px.EOS]}


def test_decision_points_need_distinct_names_and_a_net():
    net = parse_tree_net("->(X('a', 'b'), X('c', 'd'))")
    with pytest.raises(px.ModelError, match="PetriNet"):
        px.discover_decision_points("net.pnml")
    for place in net[0].places:
        place.name = "same"
    with pytest.raises(px.ModelError, match="same"):
        px.discover_decision_points(net[0])


def test_odd_logs(battery):
    net = parse_tree_net("->('a', *(X('b', 'c'), 'd'), X('d', tau), X('e', 'f'))")

    def run_analysis(log, **keys):
        tables = px.discover_decision_datasets(log, *net, **keys)
        assert all(ACTIVITY not in table for table in tables.values())
        return [table.set_index(table.columns[0]) for table in tables.values()]

    battery(run_analysis)
