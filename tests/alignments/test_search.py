"""Every engine against a plain Dijkstra, on random nets and on edge cases."""

import pickle
from itertools import pairwise

import numpy as np
import pytest

import pm4py_ext as px
from pm4py_ext.alignments import astar_engine, cost_to_go, engines, graph_engine, search
from pm4py_ext.alignments.engines import Round
from pm4py_ext.petri.net import encode_net
from tests.alignments.nets import (
    align_traces,
    build_net,
    generate_net,
    generate_special_net,
    generate_tree_net,
    parse_tree_net,
)
from tests.naive.alignments import DEVIATION_COST, Aligner, StateLimitError

# Sizes that push even a small net through one engine or another.
STRATEGIES = {
    "default": engines.ROUNDS,
    "no shortcuts": engines.ROUNDS,
    "small subnets": (Round(0, 0, 10_000),),
    "larger subnets": (Round(0, 30, 1),),
    "every round": (Round(0, 0, 1), Round(0, 20, 3), Round(500, 100, 1000)),
}


def set_rounds(monkeypatch, rounds):
    monkeypatch.setattr(engines, "ROUNDS", rounds)


def check_alignment(aligner, cost, moves):
    net, trace = aligner.net, aligner.trace
    assert [event for _, event in moves if event >= 0] == list(range(len(trace)))
    assert all(net.labels[t] == trace[event] for t, event in moves if min(t, event) >= 0)
    silent = sum(aligner.get_rank(move) == 0 for move in moves)
    assert cost == silent + DEVIATION_COST * (sum(min(move) < 0 for move in moves) - silent)
    marking = aligner.replay_moves(moves)
    if aligner.complete:
        assert marking == aligner.goal[0]
    else:
        assert aligner.compute_cost_to_go((marking, len(trace))) is not None
        assert not moves or moves[-1][1] >= 0
    for at, (move, following) in enumerate(pairwise(moves)):
        if aligner.get_rank(move) < aligner.get_rank(following) and not net.resets.any():
            assert aligner.replay_moves([*moves[:at], following, move]) is None


def check_every_strategy(monkeypatch, model, traces, complete, max_states=300, costs=None):
    """Returns how many traces the plain search could finish."""
    expected = {}
    for trace in traces:
        aligner = Aligner(encode_net(*model), trace, complete, max_states, costs)
        try:
            found = aligner.compute_cost(), aligner.find_canonical_moves()
            if not costs:
                check_alignment(aligner, *found)
        except StateLimitError:
            continue
        expected[trace] = found
    monkeypatch.setattr(astar_engine, "_PROBE_STATES_PER_EVENT", 3)
    for name, rounds in STRATEGIES.items() if expected else []:
        set_rounds(monkeypatch, rounds)
        eager_work = -1 if name == "no shortcuts" else 10**6
        monkeypatch.setattr(graph_engine, "MAX_EAGER_SHORTCUT_WORK", eager_work)
        net = encode_net(*model)
        assert align_traces(net, list(expected), costs, complete=complete) == list(
            expected.values()
        ), name
        if not costs:
            totals = align_traces(net, list(expected), complete=complete, costs_only=True)
            assert totals == [(cost, []) for cost, _ in expected.values()], name
    return len(expected)


@pytest.mark.parametrize("complete", [True, False])
@pytest.mark.parametrize("make_net", [generate_tree_net, generate_net, generate_special_net])
def test_random_nets(monkeypatch, make_net, complete):
    rng, checked = np.random.default_rng(0), 0
    for _ in range(30):
        traces = ["".join(rng.choice(list("abcdez"), length)) for length in (0, 2, 4, 6)]
        checked += check_every_strategy(monkeypatch, make_net(rng), traces, complete)
    assert checked > 60


@pytest.mark.parametrize("make_net", [generate_tree_net, generate_net, generate_special_net])
def test_custom_costs_on_random_nets(monkeypatch, make_net):
    rng, checked = np.random.default_rng(1), 0
    for _ in range(15):
        traces = ["".join(rng.choice(list("abcdez"), length)) for length in (0, 3, 6)]
        labels = sorted(set("".join(traces)))
        costs = [{x: rng.choice([0.25, 1, 3, 20_000]) for x in labels} for _ in range(2)]
        checked += check_every_strategy(monkeypatch, make_net(rng), traces, True, costs=costs)
    assert checked > 20


EDGE_CASE_NETS = {
    "silent loop": [("a", "i", "p"), (None, "p", "q"), (None, "q", "p"), ("b", "q", "o")],
    "weights": [("a", "i", "ppp"), ("b", "p", "q"), ("c", "qqq", "o")],
    "duplicates": [("a", "i", "p"), ("a", "i", "q"), ("b", "p", "o"), ("c", "q", "o")],
    "dead end": [("a", "i", "p"), ("b", "p", "x"), ("c", "p", "o")],
    "no bound": [("a", "i", "ip"), ("b", "p", ""), ("c", "i", "o")],
    "inhibitor": [("a", "i", "ip"), ("b", "p", ""), ("c", "i", "o", "p")],
    "reset": [("a", "i", "ip"), ("b", "p", ""), ("c", "i", "o", "", "p")],
    "no arcs": [("a", "", ""), (None, "", ""), ("b", "i", "o")],
    # The token in i must pass through a silent cycle before the first event takes it.
    "silent cycle first": [(None, "ik", "x"), (None, "x", "iq"), ("a", "i", "p"), ("b", "pq", "o")],
}


@pytest.mark.parametrize("complete", [True, False])
@pytest.mark.parametrize("name", EDGE_CASE_NETS)
def test_edge_case_nets(monkeypatch, name, complete):
    model = build_net(EDGE_CASE_NETS[name], "ik" if name == "silent cycle first" else "i")
    traces = ["", "a", "ab", "ac", "abbbc", "aabbc", "cba"]
    assert check_every_strategy(monkeypatch, model, traces, complete, 5000) == len(traces)


def test_unbounded_silent_producer():
    net = encode_net(
        *build_net([(None, "i", "ip"), (None, "p", ""), ("a", "ip", "q"), ("b", "q", "o")])
    )
    costs = [cost for cost, _ in align_traces(net, ["ab", "b", "bba", "z"])]
    assert costs == [1, 10_001, 30_001, 30_001]


def test_many_tokens():
    net = encode_net(*build_net([("a", "i", "ip"), ("b", "p", ""), ("c", "i", "o")]))
    assert align_traces(net, ["a" * 700 + "b" * 699 + "c"])[0][0] == DEVIATION_COST


def test_more_silent_moves_than_a_deviation_costs():
    steps = [(None, "p", "q"), (None, "q", "r"), (None, "r" * 6000, "x"), ("a", "x", "o")]
    net = encode_net(*build_net([*steps, ("b", "p" * 6000, "x")], "p" * 6000))
    assert align_traces(net, ["a"])[0][0] == DEVIATION_COST


def test_wide_concurrency():
    labels = [f"a{number:02}" for number in range(60)]
    branches = ", ".join(f"X(tau, *('{label}', tau))" for label in labels[20:])
    net = encode_net(*parse_tree_net(f"->('s', +({str(labels[:20])[1:-1]}, {branches}), 'e')"))
    shuffled = np.random.default_rng(0).permutation(labels).tolist()
    noisy = [label for label in shuffled if label not in labels[:3]] + labels[5:7]
    found = align_traces(net, [["s", *shuffled, "e"], ["s", *noisy, "x"]])
    assert [cost // DEVIATION_COST for cost, _ in found] == [0, 7]


@pytest.mark.parametrize("options", [{}, {"complete": False}, {"costs_only": True}])
@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [(graph_engine, "MAX_SEGMENT_CELLS", 1), (cost_to_go, "MAX_SHORTCUT_COUNT", 40)],
)
def test_memory_limits_change_nothing(monkeypatch, module, limit, value, options):
    model, traces = (
        parse_tree_net("*(+('a', 'b', X('c', tau), 'd'), tau)"),
        ["abcddbaadb" * 50 + "a", "", "ab"],
    )
    expected = align_traces(encode_net(*model), traces, **options)
    monkeypatch.setattr(module, limit, value)
    assert align_traces(encode_net(*model), traces, **options) == expected


def test_long_trace_uses_the_subnets_of_an_earlier_round(monkeypatch):
    model, traces = parse_tree_net("*(+('a', 'b', 'c', 'd'), tau)"), ["abcddbaadb" * 5]
    expected = align_traces(encode_net(*model), traces)
    set_rounds(monkeypatch, (Round(0, 0, 1), Round(0, 100, 1000)))
    monkeypatch.setattr(engines, "MAX_CELL_COUNT", 100)
    assert align_traces(encode_net(*model), traces) == expected


@pytest.mark.parametrize("rounds", STRATEGIES.values(), ids=STRATEGIES)
def test_batches_and_threads_change_nothing(monkeypatch, rounds):
    model, rng = (
        parse_tree_net("*(+('a', *('b', 'c'), X('d', tau)), tau)"),
        np.random.default_rng(0),
    )
    traces = ["".join(rng.choice(list("abcd"), 9)) for _ in range(200)]
    expected = align_traces(encode_net(*model), traces, n_jobs=1)
    set_rounds(monkeypatch, rounds)
    monkeypatch.setattr(search, "_BATCH_SIZE", 1000)
    monkeypatch.setattr(graph_engine, "MAX_EAGER_SHORTCUT_WORK", -1)
    assert align_traces(encode_net(*model), traces, n_jobs=4) == expected


UNREACHABLE_NETS = {
    "finite": [("a", "i", "p")],
    "no transition": [],
    "token left over": [("a", "i", "op"), ("b", "p", "pp")],
    "deadlock": [("a", "i", "p"), ("b", "i", "q"), ("c", "pq", "io")],
    "endless": [(None, "i", "ip"), ("a", "pq", "o")],
    "endless but never enabled": [(None, "i", "ip"), (None, "p", ""), ("a", "iq", "oq")],
}


@pytest.mark.parametrize("rounds", STRATEGIES.values(), ids=STRATEGIES)
@pytest.mark.parametrize("name", UNREACHABLE_NETS)
def test_unreachable_final_marking(monkeypatch, name, rounds):
    set_rounds(monkeypatch, rounds)
    with pytest.raises(px.ModelError, match="no route"):
        align_traces(encode_net(*build_net(UNREACHABLE_NETS[name])), ["ab"], complete=False)


def test_a_net_keeps_its_engines_but_pickles_without_them():
    net = encode_net(*parse_tree_net("+('a', *('b', 'c'))"))
    size, expected = len(pickle.dumps(net)), align_traces(net, ["abc"])
    assert net in search._engine_caches
    assert len(pickle.dumps(net)) < size + 200
    assert align_traces(pickle.loads(pickle.dumps(net)), ["abc"]) == expected


def test_limit_names_the_variant_and_the_option():
    net = encode_net(*parse_tree_net("*(+('a', 'b', 'c', 'd', 'e', 'f', 'g'), tau)"))
    with pytest.raises(
        px.LimitError, match=r"60 events that begins 'a', 'b', 'a'.*max_states=100 "
    ):
        align_traces(net, ["ab", "aba" * 20], max_states=100)
    with pytest.raises(px.LimitError, match=r"may have no route.*max_states=2 "):
        align_traces(encode_net(*parse_tree_net("+('a', 'b')")), ["ab"], max_states=2)
