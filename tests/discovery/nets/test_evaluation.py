import numpy as np
import pm4py
import pytest
from pytest import approx

import pm4py_ext as px
from pm4py_ext.petri.net import encode_net
from tests.alignments.nets import (
    build_net,
    generate_net,
    generate_special_net,
    generate_tree_net,
    parse_tree_net,
)
from tests.naive.nets import MarkingLimitError, close_silently, compute_precision
from tests.odd_logs import build_log
from tests.public_data import load_public_log, load_public_net


@pytest.mark.parametrize("generate", [generate_tree_net, generate_net, generate_special_net])
def test_scores_equal_a_literal_count(generate):
    checked_count = 0
    for seed in range(25):
        rng = np.random.default_rng(seed)
        model = generate(rng)
        log = build_log(*(rng.choice(list("abcde"), rng.integers(1, 6)).tolist() for _ in range(6)))
        try:
            net = encode_net(*model)
            close_silently(net, [tuple(net.initial.tolist())])
            cases = px.conformance_diagnostics_alignments(log, *model, max_states=2000)
            moves = [case["alignment"] for case in cases]
            runs = [[label for _, label in run if label not in (None, ">>")] for run in moves]
            precision = compute_precision(net, runs)
        except (MarkingLimitError, px.LimitError):
            continue
        fitness = np.mean([case["fitness"] for case in cases])
        assert px.evaluate_petri_nets(log, {"net": model}).loc["net"].to_dict() == approx(
            {
                "fitness": fitness,
                "precision": precision,
                "f_score": 2 * fitness * precision / (fitness + precision),
                "log_move_share": sum(b == ">>" for run in moves for _, b in run) / len(log),
                "transition_count": len(net.labels),
            }
        )
        checked_count += 1
    assert checked_count >= 12


@pytest.mark.parametrize(
    ("name", "expected"), [("bpic2020_international", 0.808), ("receipt", 0.782), ("sepsis", 0.523)]
)
def test_f_score_of_the_inductive_miner(name, expected):
    table = px.evaluate_petri_nets(load_public_log(name), {name: load_public_net(f"{name}-0.2")})
    assert table.loc[name, "f_score"] == approx(expected, abs=0.005)


def test_many_optional_parallel_branches_do_not_multiply_the_markings():
    branches = ", ".join(f"X('b{index}', tau)" for index in range(22))
    tree = pm4py.parse_process_tree(f"->('a', +({branches}), 'z')")
    table = px.evaluate_petri_nets(build_log(["a", "b0", "z"]), {"tree": tree})
    assert table.loc["tree", "precision"] == approx(3 / (1 + 23 + 22))


def test_an_error_names_the_net():
    nets = {"good": parse_tree_net("'a'"), "bad": build_net([("a", "i", "p")])}
    with pytest.raises(px.ModelError, match=r"nets\['bad'\].*final marking"):
        px.evaluate_petri_nets(build_log("a"), nets)
    with pytest.raises(px.OptionError, match="dict"):
        px.evaluate_petri_nets(build_log("a"), nets["good"])


def test_odd_logs(battery):
    nets = {"net": parse_tree_net("->('a', X('b', 'c'), 'd', 'e')")}
    battery(lambda log, **keys: px.evaluate_petri_nets(log, nets, **keys))
