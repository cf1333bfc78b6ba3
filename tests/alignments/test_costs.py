"""Custom move costs, against pm4py's cost functions."""

import numpy as np
import pm4py
import pytest
from pm4py.algo.conformance.alignments.petri_net.variants import dijkstra_no_heuristics

import pm4py_ext as px
from tests.alignments.nets import build_net, generate_tree_net, parse_tree_net
from tests.odd_logs import ACTIVITY, build_log

NET = parse_tree_net("->('a', X(->('b', 'c'), 'd'))")


@pytest.mark.parametrize("is_fractional", [False, True])
def test_costs_equal_pm4pys(is_fractional):
    rng = np.random.default_rng(0)
    for _ in range(10):
        net = generate_tree_net(rng)
        traces = ["abcdez", *("".join(rng.choice(list("abcdez"), 5)) for _ in range(3))]
        values = rng.uniform(0.1, 9, (2, 5)) if is_fractional else rng.integers(1, 9, (2, 5))
        log_costs, model_costs = (dict(zip("abcdz", row, strict=True)) for row in values.tolist())
        log = pm4py.convert_to_event_log(build_log(*traces))
        results = px.conformance_diagnostics_alignments(
            log, *net, log_move_costs=log_costs, model_move_costs=model_costs
        )
        transitions = net[0].transitions
        for trace, result in zip(log, results, strict=True):
            parameters = {
                "trace_cost_function": [log_costs.get(e[ACTIVITY], 10_000) for e in trace],
                "model_cost_function": {
                    t: model_costs.get(t.label, 10_000) if t.label else 0 for t in transitions
                },
                "sync_cost_function": {t: 0 for t in transitions if t.label},
            }
            expected = dijkstra_no_heuristics.apply(trace, *net, parameters)["cost"]
            assert result["cost"] == pytest.approx(expected, abs=1e-4)


def test_scores_are_not_rounded():
    costs = {
        "log_move_costs": {"a": 1, "b": 2, "x": 4},
        "model_move_costs": dict.fromkeys("acd", 3),
    }
    log = build_log("abx", "ad")
    deviating, fitting = px.conformance_diagnostics_alignments(log, *NET, **costs)
    assert deviating["alignment"] == [("a", "a"), ("b", "b"), ("x", ">>"), (">>", "c")]
    assert (deviating["cost"], deviating["bwc"], deviating["fitness"]) == (7, 13, 1 - 7 / 13)
    assert (fitting["cost"], fitting["bwc"], fitting["fitness"]) == (0, 10_007, 1)
    assert px.fitness_alignments(log, *NET, **costs)["log_fitness"] == 1 - 7 / 10_020
    frame = px.conformance_diagnostics_alignments(
        log, *NET, **costs, return_diagnostics_dataframe=True
    )
    assert frame["cost"].tolist() == [7, 0]


def test_silent_moves_only_break_ties():
    net = build_net(
        [(None, "i", "p" * 500), (None, "p", "q"), (None, "q" * 500, "o"), ("a", "i", "o")]
    )
    [case] = px.conformance_diagnostics_alignments(
        build_log("x"), *net, model_move_costs={"a": 0.01}
    )
    assert (case["cost"], len(case["alignment"])) == (10_000, 503)


def test_integer_activities_match_text_labels():
    net = parse_tree_net("->('1', '2')")
    [case] = px.conformance_diagnostics_alignments(build_log([1]), *net, model_move_costs={2: 5})
    assert case["cost"] == 5


@pytest.mark.parametrize("option", ["log_move_costs", "model_move_costs"])
@pytest.mark.parametrize(
    ("costs", "message"),
    [
        *(({"b": cost}, r"_move_costs\['b'\] must be") for cost in (0, -1, np.nan, np.inf, "2")),
        ({"typo": 1}, "'typo', which is neither in the log nor in the net"),
        ({"b": 1e-9}, "range from 1e-09 to 10000"),
        ([1, 2], "must be a dict"),
    ],
)
def test_bad_costs(option, costs, message):
    with pytest.raises(px.OptionError, match=message):
        px.fitness_alignments(build_log("ab"), *NET, **{option: costs})
