import pytest
from hypothesis import given
from pytest import approx

import pm4py_ext as px
from tests.conformance.charts.examples import CLINICS, build_model, counted_words
from tests.naive import charts as naive
from tests.odd_logs import build_log


def list_kinds(x, y):
    found = px.compare_logs({"x": px.poset_model(x), "y": px.poset_model(y)}).differences("x", "y")
    return dict(zip(found["state"] + " " + found["next_block"], found["kind"], strict=True))


def test_a_branch_rate_comes_with_both_probabilities():
    found = px.compare_logs(CLINICS).differences("C1", "C2")
    assert found.iloc[:, :6].to_numpy().tolist() == [
        ["w", "c", 0.5, approx(0.1), "branch rate", "more often at C1"],
        ["w", "b", 0.5, approx(0.9), "branch rate", "more often at C2"],
    ]


@pytest.mark.parametrize("memory", [1, "faithful"])
@pytest.mark.parametrize("sites", [("C3", "C4"), ("C4", "C3")])
def test_concurrency_is_told_from_sequence(sites, memory):
    found = px.compare_logs(CLINICS, memory=memory).differences(*sites)
    assert found["next_block"].tolist() == ["b*c", "b", "c"]
    assert set(found["kind"]) == {"concurrency"}
    assert found["reading"].tolist()[:2] == [
        "together at C3, in turn at C4",
        "begins in turn at C4 what C3 does together",
    ]


@pytest.mark.parametrize(
    ("x", "y", "concurrent"),
    [
        # One of the two is not both in turn.
        ("a;(b*c)", {"a;b": 0.5, "a;c": 0.5}, set()),
        # Both do the block together, at different rates.
        ({"a;(b*c)": 0.2, "a;d": 0.8}, {"a;(b*c)": 0.7, "a;d": 0.3}, set()),
        ("a;(b*b*c)", "a;b;c;c", set()),
        ("a;(b*b*c)", "a;(b*c);b", {"a b*b*c", "a b*c"}),
        ({"a;(b*c)": 0.5, "a;d": 0.5}, {"a;b;c": 0.4, "a;e": 0.6}, {"a b*c", "a b"}),
    ],
)
def test_only_the_same_activities_in_turn_count_as_concurrency(x, y, concurrent):
    found = list_kinds(x, y)
    assert len(found) >= 2
    assert {step for step, kind in found.items() if kind == "concurrency"} == concurrent


@given(counted_words, counted_words)
def test_every_differing_step_of_a_shared_state_is_listed(first, second):
    found = px.compare_logs({0: build_model(first), 1: build_model(second)}).differences(0, 1)
    charts, expected = naive.count_flows([first, second], 1), {}
    for state in charts[0].keys() & charts[1].keys():
        p, q = (naive.get_row(chart, state) for chart in charts)
        for step in p | q:
            if p.get(step) != q.get(step):
                chances = [float(p.get(step, 0)), float(q.get(step, 0))]
                expected[str(state[0]), str(step[0])] = approx(chances)
    assert {(row[0], row[1]): list(row[2:4]) for row in found.to_numpy()} == expected


def test_a_state_seen_once_does_not_outrank_a_well_evidenced_one():
    x = build_log(*["ab"] * 140, *["ac"] * 60, "rs")
    y = build_log(*["ab"] * 60, *["ac"] * 140, "rt")
    found = px.compare_logs({"x": x, "y": y}).differences("x", "y")
    assert found["state"].tolist() == ["a", "a", "r", "r"]
    assert (found["p_value"] <= 0.05).tolist() == [True, True, False, False]


def test_unknown_site_error_lists_the_sites():
    result = px.compare_logs(CLINICS)
    assert result.differences("C1", "C1").empty
    with pytest.raises(px.OptionError, match=r"no site 'C5'.*'C1', 'C2'"):
        result.differences("C1", "C5")
