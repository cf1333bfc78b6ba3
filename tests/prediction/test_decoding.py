from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pm4py
import pytest

import pm4py_ext as px
from pm4py_ext.features.state import compute_data_state, compute_features
from pm4py_ext.logs.encoding import encode_log
from pm4py_ext.prediction.prefixes import read_prefixes
from pm4py_ext.prediction.tuning import tune_guidance
from tests.naive import prediction as naive
from tests.odd_logs import CASE, build_log, build_plain_log
from tests.prediction.examples import (
    build_loan_log,
    train_loan_predictor,
    train_parallel_predictor,
    train_plain_predictor,
    truncate_cases,
)


@dataclass
class ScriptedModel:
    """A model, and its rollouts, whose probabilities are a function of the labels so far."""

    predict_next: object
    generated: tuple = ()
    max_suffix_length: int = 4
    attributes: int = 0
    is_sampled = True

    def start_rollouts(self, prefixes, rows, sample_indices=None):
        histories = [
            prefixes.history.activities[: e + 1][-n:]
            for e, n in zip(prefixes.events, prefixes.lengths, strict=True)
        ]
        generated = tuple(tuple(histories[row].tolist()) for row in rows)
        return replace(self, generated=generated, attributes=prefixes.history.values.shape[1])

    def predict_probabilities(self):
        return np.array([self.predict_next(labels) for labels in self.generated])

    def append_events(self, parents, labels):
        generated = tuple(
            (*self.generated[p], a) for p, a in zip(parents, labels.tolist(), strict=True)
        )
        values = np.full((len(labels), self.attributes), np.nan)
        return replace(self, generated=generated), values, np.zeros(len(labels))


def read_whole_cases(guide, log):
    every = read_prefixes(encode_log(log), guide.schema)
    return every.select_rows(every.is_whole_case)


def draw_probabilities(generated):
    return np.random.default_rng([7, *generated]).dirichlet(np.ones(6))


@pytest.mark.parametrize(("decoding", "width"), [("mode", 1), ("beam", 3)])
def test_batched_search_equals_the_literal_one(decoding, width):
    decoder = replace(
        train_parallel_predictor("governed").decoder, model=ScriptedModel(draw_probabilities)
    )
    decoder, traces = replace(decoder, decoding=decoding), ["a", "p", "ap", "xy", "zzz", "ax", "y"]
    decoded = decoder.decode_suffixes(read_whole_cases(decoder.guide, build_log(*traces)))
    expected = [
        naive.search_beams(
            lambda more, t=trace: draw_probabilities([*map("apxyz".index, t), *more]), width, 5, 4
        )
        for trace in traces
    ]
    assert decoded.suffixes.to_labels(decoded.find_modes(), tuple(range(5))) == expected


def test_samples_follow_the_distribution():
    model = ScriptedModel(lambda generated: [0, 0.2, 0.5, 0, 0, 0.3], max_suffix_length=1)
    decoder = replace(train_parallel_predictor("governed").decoder, model=model, decoding="sample")
    distribution = decoder.decode_suffixes(read_whole_cases(decoder.guide, build_log(*["a"] * 30)))
    firsts = distribution.suffixes.get_codes_at(distribution.indices, 0, 5)
    shares = np.bincount(firsts, distribution.probabilities) / 30
    assert shares == pytest.approx([0, 0.2, 0.5, 0, 0, 0.3], abs=0.03)


@pytest.mark.parametrize("step", [0, 3])
def test_both_masks_follow_their_formula(step):
    probabilities = {"a": 0.1, "p": 0.4, "x": 0.1, "y": 0.2, "z": 0.15, px.EOS: 0.05}
    guided = {}
    for mask in ("paper", "governed"):
        guide = train_parallel_predictor(mask).decoder.guide
        net_states = replace(guide.start_states(read_whole_cases(guide, build_log("a"))), step=step)
        row = net_states.apply_mask(np.array([list(probabilities.values())]), 2.0)[0]
        guided[mask] = dict(zip(probabilities, row, strict=True))
    table = guide.decision_net.predict(build_log("a"))
    decision = dict(zip(table["next_activity"], table["probability"], strict=True))
    assert guided["paper"] == pytest.approx(
        naive.apply_paper_mask(probabilities, decision, 2, step)
    )
    within = naive.apply_paper_mask({"x": 0.1, "y": 0.2}, decision, 2, step)
    assert guided["governed"] == pytest.approx(
        probabilities | {a: 0.3 * p for a, p in within.items()}
    )


@pytest.mark.parametrize("decoding", ["mode", "beam", "sample", "min-risk"])
def test_only_the_papers_mask_shuts_out_a_parallel_branch(decoding):
    def predict_suffix(mask):
        predicted = train_parallel_predictor(mask).predict(
            build_log("a"), decoding=decoding, guidance=2
        )
        return "".join(predicted["suffix"].iloc[0])

    assert (predict_suffix("governed"), predict_suffix("paper")) == ("pxz", "xpz")


def test_parallel_skips_do_not_add_up_to_an_early_join():
    tree = pm4py.parse_process_tree(
        "->('a', +(X('p', 'z'), X('q', tau), X('r', tau), X('s', tau)), 'z')"
    )
    log = build_log(*["apz"] * 200)
    net = px.discover_decision_net(log, *pm4py.convert_to_petri_net(tree), completed="all")
    log = pd.concat([log, build_log("aqrspz").assign(**{CASE: "rare"})])
    guide = px.train_suffix_predictor(log, decision_net=net, guidance=0).decoder.guide
    probabilities = np.array([[0, 0.97, 0.01, 0.01, 0.01, 1e-6, 0]])
    guided = guide.start_states(read_whole_cases(guide, build_log("a"))).apply_mask(
        probabilities, 2.0
    )
    assert guided[0, 1] >= 0.97


def test_a_decision_does_not_govern_a_parallel_branch_that_a_loop_leads_back_to():
    tree = pm4py.parse_process_tree("->('a', *(+(X('rare', tau), X('p', tau)), tau))")
    log = build_log(*["ap"] * 100, ["a", "rare", "p"])
    net = px.discover_decision_net(log, *pm4py.convert_to_petri_net(tree), completed="all")
    predictor = px.train_suffix_predictor(log, decision_net=net, completed="all")
    guide = predictor.decoder.guide
    decisions = guide.start_states(read_whole_cases(guide, build_log("a"))).iterate_open_decisions()
    governed = {tuple(np.array(guide.labels)[decision.is_governed[0]]) for decision in decisions}
    assert governed == {("p", px.EOS), ("rare", px.EOS)}
    assert not predictor.explain(build_log("a"), decoding="mode", guidance=2)["conflict"].any()


def test_each_suffix_keeps_its_own_marking_and_data_state():
    guide = train_plain_predictor().decoder.guide
    net, log = guide.decision_net, encode_log(build_plain_log())
    every = read_prefixes(log, guide.schema)
    events = np.flatnonzero(every.lengths == 1)
    net_states = guide.start_states(every.select_rows(events))
    for parents in (np.array([5, 0, 0, 9, 2, 7]), np.array([4, 4, 1, 0])):
        events = events[parents] + 1
        seconds = every.history.seconds[events] - every.history.seconds[events - 1]
        net_states = net_states.append_events(
            parents, log.codes[events], every.history.values[events], seconds
        )
    states = compute_features(net.schema, net_states.history, net_states.events)
    np.testing.assert_array_equal(states, compute_data_state(net.schema, log, events))
    assert (
        net_states.is_open
        == net.tracker.find_open_decisions(net.tracker.find_markings(log, events))
    ).all()


def test_tuning_takes_guidance_only_where_it_helps():
    def predict_without_data(generated):
        """Knows the process, but takes b for the likelier choice whatever the amount."""
        following = {0: [0, 0.6, 0, 0.4, 0, 0], 1: 2, 2: 4, 3: 4, 4: 5}[generated[-1]]
        return following if isinstance(following, list) else np.eye(6)[following]

    decoder = replace(
        train_loan_predictor().decoder, model=ScriptedModel(predict_without_data), decoding="mode"
    )
    every = read_prefixes(encode_log(build_loan_log()), decoder.guide.schema)
    assert tune_guidance(decoder, every.select_rows(~every.is_whole_case)) > 0
    assert train_parallel_predictor("paper").guidance == 0


def test_a_net_with_other_attributes_and_activities_still_guides():
    log = build_loan_log().assign(desk=np.where(build_loan_log()["case:amount"] > 50, "z", "m"))
    net = px.discover_decision_net(log, completed="all", exclude=["case:amount"])
    small = log[log["case:amount"] > 50].replace({"concept:name": {"c": "A"}})
    predictor = px.train_suffix_predictor(
        small, decision_net=net, attributes=["desk"], completed="all"
    )
    explained = predictor.explain(truncate_cases(small, 1).head(1), decoding="beam", guidance=2)
    first = explained.iloc[0]
    assert (first["attribute"], first["value"], first["satisfied"]) == ("desk", "z", True)
    assert first["suffix"] == ("b", "A", "e")


@pytest.mark.parametrize(("amount", "outcome"), [(90.0, "collect"), (10.0, "close")])
def test_a_decision_that_is_reached_by_skipping_another_has_its_reasons(amount, outcome):
    amounts = np.random.default_rng(0).choice([10.0, 30.0, 70.0, 90.0], 300)
    traces = [
        ["fine", *["appeal"] * (number % 10 == 0), *["collect"] * int(owed > 50), "close"]
        for number, owed in enumerate(amounts)
    ]
    log = build_log(*traces, amount=amounts)
    tree = pm4py.parse_process_tree("->('fine', X('appeal', tau), X('collect', tau), 'close')")
    net = px.discover_decision_net(log, *pm4py.convert_to_petri_net(tree), completed="all")
    predictor = px.train_suffix_predictor(log, decision_net=net, completed="all")
    explained = predictor.explain(build_log(["fine"], amount=[amount]))
    first = explained[explained["step"] == 0]
    assert set(first["next_activity"]) == {outcome}
    assert set(first["decision_point"]) == {point.name for point in net.points}
    skipped_to = first[first["decision_point"] != net.predict(log[:1])["decision_point"].iloc[0]]
    assert skipped_to[["attribute", "value", "satisfied"]].values.tolist() == [
        ["case:amount", amount, True]
    ]
    assert skipped_to["probability"].item() > 0.95
