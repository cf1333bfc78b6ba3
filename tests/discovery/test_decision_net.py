import os
import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pm4py
import pytest
from catboost import CatBoost

import pm4py_ext as px
from pm4py_ext.discovery import boosting
from pm4py_ext.discovery.models import Input
from pm4py_ext.logs.encoding import encode_log
from tests.alignments.nets import build_net, parse_tree_net
from tests.discovery.examples import (
    PARALLEL_TREE,
    build_choice_log,
    find_point,
    fit_procurement_net,
    list_rules,
    simulate_parallel_log,
)
from tests.odd_logs import ACTIVITY, CASE, TIME, build_log
from tests.public_data import load_public_log, load_public_net


def get_probabilities(label, predicted):
    return predicted[predicted["next_activity"] == label].set_index(CASE)["probability"]


@pytest.mark.parametrize("classes", [2, 3])
def test_trees_score_as_catboost_does(classes):
    rng = np.random.default_rng(0)
    states = np.where(rng.random((300, 3)) < 0.2, np.nan, rng.normal(size=(300, 3)))
    targets = (np.isnan(states[:, 0]).astype(int) + (states[:, 1] > 0.3)) % classes
    loss = "Logloss" if classes == 2 else "MultiClass"
    options = {"iterations": 20, "depth": 4, "allow_writing_files": False, "silent": True}
    model = CatBoost({"loss_function": loss, "thread_count": 1, **options}).fit(states, targets)
    inputs = tuple(Input(((column, 1),)) for column in range(3))
    scores = boosting.export_trees(model, inputs, classes).compute_scores(states)
    expected = model.predict(states, prediction_type="RawFormulaVal")
    np.testing.assert_allclose(scores[:, 1] if classes == 2 else scores, expected, atol=1e-5)


def test_probabilities_are_calibrated():
    rng = np.random.default_rng(0)
    risk = rng.random(4000)
    model = px.discover_decision_net(build_choice_log(rng.random(4000) < risk, risk=risk))
    risks = np.linspace(0.05, 0.95, 19)
    predicted = get_probabilities("b", model.predict(build_log(*"a" * 19, risk=risks)))
    assert np.abs(predicted - risks).mean() < 0.04


def test_noise_gives_frequencies_and_no_rules():
    helped_count = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        noise = {"x": rng.random(400), "y": rng.choice(list("pqrstuvwxyz"), 400)}
        model = px.discover_decision_net(build_choice_log(rng.random(400) < 0.3, **noise))
        helped_count += model.decisions["data_helps"].item()
        assert model.rules.empty
    assert helped_count == 0


def test_thousands_of_categories_and_unseen_ones():
    rng = np.random.default_rng(0)
    customers = rng.integers(2000, size=12_000)
    log = build_choice_log(customers % 2 == 0, customer=[f"k{number}" for number in customers])
    model = px.discover_decision_net(log)
    known = [f"k{number}" for number in range(200)]
    probabilities = get_probabilities(
        "b", model.predict(build_log(*"a" * 202, customer=[*known, "new", None]))
    )
    assert ((probabilities[:200] > 0.5) == (np.arange(200) % 2 == 0)).mean() > 0.95
    assert probabilities[200:].tolist() == pytest.approx([0.5, 0.5], abs=0.2)


def test_a_category_of_few_cases_does_not_learn_from_its_own_case():
    rng = np.random.default_rng(0)
    traces = ["a" + letter * 8 for letter in rng.choice(["b", "c"], 300)]
    log = build_log(*traces, customer=[f"k{number}" for number in range(300)])
    net = build_net([("a", "i", "p" * 8), ("b", "p", "o"), ("c", "p", "o")], final="o" * 8)
    model = px.discover_decision_net(log, *net, attributes=["case:customer"], completed="all")
    assert not model.decisions["data_helps"].any()


@pytest.mark.parametrize(
    "convert",
    [
        lambda high: pd.array(high, dtype="boolean"),
        lambda high: pd.array(high * 5, dtype="Int64"),
        lambda high: pd.Categorical(np.where(high, 3, 1)),
        lambda high: [Decimal("2.5") if value else Decimal("0.1") for value in high],
        lambda high: [1 if value else "one" for value in high],
        lambda high: [{"a": 1} if value else [] for value in high],
        lambda high: np.where(high, 1e300, 1e-300),
        lambda high: np.where(high, -np.inf, 0),
        lambda high: pd.to_timedelta(high * 1, unit="D"),
        lambda high: pd.to_datetime(high * 1, unit="D"),
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_cause_of_any_type_is_found(convert):
    high = np.random.default_rng(0).random(120) < 0.5
    log = build_choice_log(high, empty=[None] * 120)
    log["x"] = pd.Series(convert(high)).repeat(2).array
    model = px.discover_decision_net(log, attributes=["x", "case:empty"])
    assert model.rules["precision"].tolist() == [1, 1]
    assert model.evaluate(log)["accuracy"].item() == 1


def test_one_class_and_empty_points_work():
    net = parse_tree_net("X(->('a', X('b', 'c')), ->('d', X('e', 'f')))")
    model = px.discover_decision_net(build_log(*["ab"] * 30), *net)
    assert sorted(model.decisions["instances"]) == [0, 30, 30]
    probabilities = model.predict(build_log("a", "d")).set_index("next_activity")["probability"]
    assert probabilities.to_dict() == pytest.approx(
        {"b": 30.5 / 31, "c": 0.5 / 31, "e": 0.5, "f": 0.5}
    )
    assert np.isfinite(
        model.evaluate(build_log("ac", "de", "a"), completed="all")["log_loss"]
    ).all()


def test_a_net_without_choices_works():
    log = build_log("ab", "ab")
    model = px.discover_decision_net(log)
    assert model.rules.empty and model.predict(log).empty and model.evaluate(log).empty
    assert "0 decisions" in repr(model)


def test_cases_cut_short_are_calibrated():
    model = px.discover_decision_net(simulate_parallel_log(2000, 0), *parse_tree_net(PARALLEL_TREE))
    test = simulate_parallel_log(3000, 1)
    did_b = test[ACTIVITY].eq("b").groupby(test[CASE]).any()
    for length in (1, 2, 3):
        probabilities = get_probabilities("b", model.predict(test.groupby(CASE).head(length)))
        assert probabilities.mean() == pytest.approx(did_b[probabilities.index].mean(), abs=0.04)
    assert probabilities.mean() < 0.1


def test_every_open_decision_is_predicted_whether_or_not_the_case_fits():
    net = parse_tree_net("->('a', +(->(X('b', tau), 'd'), X('x', 'y')), 'z', X('r', tau))")
    model = px.discover_decision_net(build_log("axdz", "abdyzr"), *net, completed="all")
    skip, either, end = (find_point(net[0], *own) for own in ("bd", "xy", ["r", px.EOS]))
    predicted = model.predict(build_log("a", "ax", "a?xx", "xdz", "axdzr"))
    assert predicted.groupby(CASE)["decision_point"].agg(set).tolist() == [
        {skip, either}, {skip}, {skip}, {end},
    ]  # fmt: skip
    totals = predicted.groupby([CASE, "decision_point"])["probability"].sum()
    assert totals.tolist() == pytest.approx([1] * 5)


def test_stepping_agrees_with_aligning_a_fitting_prefix():
    tracker, log = fit_procurement_net().tracker, encode_log(px.simulate_procurement_log(50))
    markings = tracker.find_markings(log)
    later = np.setdiff1d(np.arange(len(markings)), log.starts)
    stepped = tracker.advance_markings(markings[later - 1], log.codes[later], log.activities)
    assert stepped.tolist() == markings[later].tolist()
    assert tracker.advance_markings(markings[:1], np.array([0]), ["unknown"]) == markings[0]


def test_a_prediction_depends_on_its_own_case_alone():
    running = px.simulate_procurement_log(30, random_state=5).groupby(CASE).head(2)
    together = fit_procurement_net().predict(running)
    apart = [fit_procurement_net().predict(case) for _, case in running.groupby(CASE)]
    assert pd.concat(apart).to_numpy().tolist() == together.to_numpy().tolist()
    assert fit_procurement_net().predict(running.iloc[:0]).columns.equals(together.columns)


def test_recurring_numbers_are_told_apart_by_their_value(tmp_path):
    prices = np.random.default_rng(0).permutation(np.repeat(np.arange(60), 150))
    log = build_log(*["ab" if price % 2 else "ac" for price in prices], price=prices * 1.1)
    px.write_model(px.discover_decision_net(log, completed="all"), tmp_path / "model")
    running = build_log(*"aaaa", price=[7 * 1.1, 8 * 1.1, 8.5, np.nan])
    probabilities = px.read_model(tmp_path / "model").predict(running).query("next_activity == 'b'")
    odd, even, *unknown = probabilities["probability"]
    assert odd > 0.99 and even < 0.01 and np.isfinite(unknown).all()


def test_a_model_survives_pickling_after_use():
    running = px.simulate_procurement_log(5).groupby(CASE).head(1)
    expected = fit_procurement_net().predict(running)
    assert pickle.loads(pickle.dumps(fit_procurement_net())).predict(running).equals(expected)


def test_activities_missing_from_the_net_are_named():
    log = build_log(*["abc", "acb", "abcx", "abbc", "bac"] * 9)
    model = px.discover_decision_net(log, max_activities=3, completed="all")
    assert model.missing_activities == ("x",)
    assert "max_activities" in model.notes[0]
    assert "not in the net: x." in repr(model)


def test_a_net_of_120_steps_survives_pickling():
    steps = [f"step {index}" for index in range(120)]
    tree = pm4py.parse_process_tree(f"->({', '.join(map(repr, steps))}, X('b', 'c'))")
    log = build_log([*steps, "b"], [*steps, "c"])
    model = px.discover_decision_net(log, tree, completed="all")
    running = log.groupby(CASE).head(120)
    expected = model.predict(running)
    restored = pickle.loads(pickle.dumps(model))
    assert len(expected) == 4 and restored.predict(running).equals(expected)
    assert set(restored.initial_marking) <= restored.net.places


def test_integer_activities_match_a_net_with_text_labels(tmp_path):
    amounts = np.arange(80) * 37 % 80
    log = build_log(*[[1, 2 if amount > 40 else 3] for amount in amounts], amount=amounts)
    net = parse_tree_net("->('1', X('2', '3'))")
    model = px.discover_decision_net(log, *net)
    assert list_rules(model, 2) == ["case:amount > 40"]
    assert model.predict(log.iloc[:1])["next_activity"].tolist() == [3, 2]
    assert model.missing_activities == ()
    assert {transition.label for transition in net[0].transitions} == {"1", "2", "3"}
    pm4py.write_pnml(*model.to_data_petri_net(), str(tmp_path / "net.pnml"))


@pytest.mark.parametrize(
    "convert", [lambda tree: tree, pm4py.convert_to_bpmn, pm4py.convert_to_powl]
)
def test_trees_bpmn_and_powl_are_converted(convert):
    process = convert(pm4py.parse_process_tree("->('a', X('b', 'c'))"))
    log = build_log("ab", "ac", "ab")
    model = px.discover_decision_net(log, process, completed="all")
    assert model.decisions["decision"].tolist() == ["After a: b or c?"]
    assert (
        px.discover_decision_datasets(log, process).keys()
        == px.discover_decision_points(process).keys()
    )


def test_a_reset_arc_removes_an_open_decision():
    net = build_net(
        [
            ("a", "i", "pq"),
            ("b", "p", "r"),
            ("c", "p", "r"),
            ("z", "qr", "o"),
            ("x", "q", "o", "", "p"),
        ]
    )
    model = px.discover_decision_net(build_log("abz", "acz", "ax"), *net, completed="all")
    assert model.evaluate(build_log("abz", "ax"))["instances"].to_dict() == {"p": 1, "q": 2}
    assert model.predict(build_log("ax")).empty


def test_a_long_case_is_aligned_at_few_prefixes(monkeypatch):
    net = parse_tree_net("->('a', *(X('b', 'c'), 'd'), 'z')")
    tracker = px.discover_decision_net(build_log("abz", "acdbz"), *net).tracker
    log = encode_log(build_log("a" + "bdcd" * 1250))
    event_counts, align = [], tracker.align_sequences

    def count_and_align(starts, codes, activities):
        event_counts.append(len(codes))
        return align(starts, codes, activities)

    monkeypatch.setattr(tracker, "align_sequences", count_and_align)
    markings = tracker.find_markings(log)
    assert sum(event_counts) < 12 * len(log.codes)
    assert markings[1:].tolist() == markings[1:5].tolist() * 1250


def test_every_process_finds_the_same_net_and_writes_no_file(tmp_path):
    script = """
import sys, numpy as np, pm4py_ext as px
log = px.simulate_procurement_log(60)
log = log[np.arange(len(log)) % 97 > 0]
model = px.discover_decision_net(log, noise_threshold=0, n_jobs=int(sys.argv[1]))
print(sorted((arc.source.name, arc.target.name) for arc in model.net.arcs), model)
print(model.predict(log.groupby("case:concept:name").head(1)).to_csv())
"""
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script, seed],
            cwd=tmp_path,
            env=os.environ | {"PYTHONHASHSEED": seed},
        )
        for seed in "12"
    }
    assert len(outputs) == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "option",
    [
        {"noise_threshold": 2},
        {"state": "x"},
        {"max_rows": 0},
        {"max_activities": 0},
        {"n_jobs": 0},
        {"exclude": 3},
    ],
    ids=str,
)
def test_bad_options_are_named(option):
    with pytest.raises(px.OptionError, match=next(iter(option))):
        px.discover_decision_net(build_log("ab"), **option)


def test_the_net_must_be_whole_and_belong_to_the_log():
    net = parse_tree_net("X('x', 'y')")
    with pytest.raises(px.ModelError, match="markings"):
        px.discover_decision_net(build_log("x"), net[0])
    with pytest.raises(px.ModelError, match="activity_key"):
        px.discover_decision_net(build_log("ab"), *net)


def test_sepsis_beats_the_frequencies():
    training, test = px.split_log(load_public_log("sepsis"), (0.8, 0.2))
    model = px.discover_decision_net(training, *load_public_net("sepsis-0.2"), completed="all")
    scores = model.evaluate(test)
    weights = scores["instances"]
    assert scores["log_loss"] @ weights < 0.85 * (scores["baseline_log_loss"] @ weights)
    assert (scores["accuracy"] > scores["baseline_accuracy"] - 2 * np.sqrt(0.25 / weights)).all()


def test_odd_logs(battery):
    def run_analysis(log, **keys):
        model = px.discover_decision_net(log, n_jobs=1, **keys)
        assert TIME not in model.schema.names
        case_count = model.decisions["instances"].max()
        assert len(model.rules) or not case_count >= 40
        predicted = model.predict(log, **keys).to_numpy().tolist()
        return model.rules, model.branches, predicted, model.evaluate(log, **keys), repr(model)

    battery(run_analysis)
