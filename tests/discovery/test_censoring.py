import numpy as np
import pytest

import pm4py_ext as px
from tests.alignments.nets import parse_tree_net
from tests.discovery.examples import (
    find_point,
    fit_procurement_net,
    simulate_fines_log,
    to_timestamp,
)
from tests.odd_logs import ACTIVITY, CASE, TIME, build_log

WHOLE = simulate_fines_log()
EXPORT, LATER = px.split_log_at(WHOLE, to_timestamp(800))
NET = parse_tree_net("->('issue', 'send', X('pay', 'collect', tau))")
RATES = {"pay": 0.4, "collect": 0.4, px.EOS: 0.2}


def get_shares(model, *labels):
    branches = model.branches
    own = branches[branches["decision_point"] == find_point(model.net, *labels)]
    return dict(zip(own["next_activity"], own["share"], strict=True))


@pytest.mark.parametrize(
    "completed", ["auto", "300 days", sorted(set(EXPORT[CASE]) - set(LATER[CASE]))], ids=len
)
@pytest.mark.parametrize("net", [NET, ()], ids=["given", "mined"])
def test_a_cut_log_gives_the_complete_logs_rates(completed, net):
    model = px.discover_decision_net(EXPORT, *net, completed=completed, noise_threshold=0)
    assert get_shares(model, *RATES) == pytest.approx(RATES, abs=0.025)
    running = set(EXPORT[CASE]) & set(LATER[CASE])
    assert len(running & set(model.unfinished_cases)) >= 0.85 * len(running)
    assert any("still be running" in note for note in model.notes)


def test_taking_every_case_as_finished_understates_slow_outcomes():
    model = px.discover_decision_net(EXPORT, *NET, completed="all")
    assert get_shares(model, *RATES)["collect"] < 0.31
    assert model.unfinished_cases.empty


@pytest.mark.parametrize("completed", ["auto", ["pay", "collect"]], ids=str)
def test_a_net_that_cannot_end_early_is_not_made_to(completed):
    ended = EXPORT[EXPORT[CASE].isin(WHOLE.loc[WHOLE[ACTIVITY].isin(["pay", "collect"]), CASE])]
    net = parse_tree_net("->('issue', 'send', X('pay', 'collect'))")
    model = px.discover_decision_net(ended, *net, completed=completed)
    assert get_shares(model, "pay", "collect") == pytest.approx(
        {"pay": 0.5, "collect": 0.5}, abs=0.03
    )


def test_a_quick_choice_behind_a_slow_one_keeps_its_rates():
    net = parse_tree_net("->('issue', 'send', X('collect', tau), X('pay', tau))")
    complete = px.discover_decision_net(WHOLE, *net, completed="all")
    cut = px.discover_decision_net(EXPORT, *net)
    assert get_shares(cut, "pay", px.EOS) == pytest.approx(
        get_shares(complete, "pay", px.EOS), abs=0.03
    )


def test_young_decisions_count_for_neither_model_nor_baseline():
    training, test = px.split_log(EXPORT, (0.7, 0.3))
    model = px.discover_decision_net(training, *NET)
    sent = test.loc[test[ACTIVITY] == "send", TIME]
    assert model.evaluate(test, completed="all")["instances"].item() == test[CASE].nunique()
    scores = model.evaluate(test).iloc[0]
    assert (sent < to_timestamp(502)).sum() < scores["instances"] < len(sent) - 50
    entropy = -sum(rate * np.log(rate) for rate in RATES.values())
    assert scores["baseline_log_loss"] == pytest.approx(entropy, abs=0.03)


@pytest.mark.parametrize("completed", ["auto", "300 days"])
def test_weights_give_the_models_the_complete_logs_rates_at_each_level(completed):
    is_large = WHOLE[CASE] % 2 == 0
    log = WHOLE[is_large | (WHOLE[ACTIVITY] != "collect")]
    log = log.assign(**{"case:large": log[CASE] % 2 == 0})
    export, _ = px.split_log_at(log, to_timestamp(600))
    model = px.discover_decision_net(export, *NET, completed=completed)
    predicted = model.predict(log[(log[CASE] < 200) & log[ACTIVITY].isin(["issue", "send"])])
    collected = predicted[predicted["next_activity"] == "collect"]
    means = collected.groupby(collected[CASE] % 2 == 0)["probability"].mean()
    assert means.tolist() == pytest.approx([0, 0.4], abs=0.05)


def test_case_ids_from_training_do_not_judge_other_cases():
    training, test = px.split_log(EXPORT, (0.7, 0.3))
    model = px.discover_decision_net(training, *NET, completed=training[CASE].unique())
    with pytest.raises(px.OptionError, match="completed"):
        model.evaluate(test)


def test_a_complete_log_has_no_unfinished_cases():
    assert fit_procurement_net().unfinished_cases.empty
    assert fit_procurement_net().notes == ()


@pytest.mark.parametrize(
    "log", [build_log("ab", "ab", "abc").drop(columns=TIME), build_log("abab")]
)
def test_the_result_says_when_the_log_cannot_tell(log):
    model = px.discover_decision_net(log)
    assert model.unfinished_cases.empty
    assert any("count as finished" in note for note in model.notes)
