import pickle

import numpy as np
import pandas as pd
import pytest

import pm4py_ext as px
from pm4py_ext.discovery.fitting import fit_decision_net
from tests.naive import prediction as naive
from tests.odd_logs import ACTIVITY, CASE, TIME, build_log, build_plain_log
from tests.prediction.examples import (
    build_loan_case,
    build_loan_log,
    discover_loan_net,
    train_loan_predictor,
    train_parallel_predictor,
    train_plain_predictor,
    truncate_cases,
)

DECODINGS = ["mode", "beam", "sample", "min-risk"]


def test_battery(battery):
    def call(log, **keys):
        predictor = px.train_suffix_predictor(log, **keys)
        scores = px.evaluate_suffix_prediction(predictor, log, **keys).prefixes
        return (
            predictor.predict(log, **keys),
            predictor.predict_outcome(log, predictor.activities[-1], **keys),
            predictor.explain(log, **keys).to_numpy(),
            scores.to_numpy(),
        )

    battery(call)


def test_battery_of_running_cases(battery):
    predictor = train_plain_predictor()
    battery(
        lambda log, **keys: (
            predictor.predict(log, **keys),
            predictor.predict_outcome(log, ["e", "f"], **keys),
            predictor.predict_next_activity(log, **keys),
            predictor.explain(log, **keys).to_numpy(),
        )
    )


@pytest.mark.parametrize("decoding", DECODINGS)
def test_every_model_and_decoding_learns_a_data_rule(model, decoding):
    running = build_log("a", "a", "ab", "ade", amount=[90.0, 10.0, 70.0, 30.0])
    # Only U-ED-LSTM reads case attributes. The other two learn the amount through guidance.
    guidance = 2 if model in ("fs-lstm", "gan-lstm") else 0
    predicted = train_loan_predictor(model).predict(running, decoding=decoding, guidance=guidance)
    assert predicted["suffix"].tolist() == [tuple("bce"), tuple("de"), tuple("ce"), ()]
    assert (predicted["confidence"] > 0.8).all()
    assert predicted["end_probability"].round().tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("decoding", DECODINGS)
def test_a_prediction_does_not_depend_on_the_batch(model, decoding, monkeypatch):
    predictor, options = train_plain_predictor(model), {"decoding": decoding, "guidance": 1}
    log = build_plain_log().head(20)
    running = log[log.groupby(CASE).cumcount() <= log[CASE].str[1:].astype(int) % 3]
    together = predictor.predict(running, **options)
    alone = [predictor.predict(case, **options) for _, case in running.groupby(CASE)]
    pd.testing.assert_frame_equal(pd.concat(alone), together)
    explained = predictor.explain(running, **options)
    monkeypatch.setattr("pm4py_ext.prediction.decoding._SUFFIXES_PER_BATCH", 2)
    pd.testing.assert_frame_equal(predictor.explain(running, **options), explained, atol=1e-4)


def test_evaluation_sees_no_more_than_the_prefix(model):
    predictor, log = train_plain_predictor(model), build_plain_log().head(24)
    scored = px.evaluate_suffix_prediction(predictor, log, guidance=1).prefixes
    for length in (1, 2):
        own = scored[scored["prefix_length"] == length].set_index(CASE)["predicted"]
        direct = predictor.predict(truncate_cases(log, length), guidance=1)["suffix"]
        assert own.tolist() == direct[own.index].tolist()


def test_confidence_and_runners_up_describe_one_distribution():
    row = train_parallel_predictor("governed").predict(build_log("a")).iloc[0]
    assert row["suffix"] == tuple("pxz")
    weighted = {row["suffix"]: row["probability"], **dict(row["runners_up"])}
    assert set(weighted) >= {tuple("pxz"), tuple("pyz"), tuple("xpz")}
    assert sum(weighted.values()) == pytest.approx(1, abs=1e-3)
    assert row["confidence"] == pytest.approx(
        naive.compute_expected_dls(row["suffix"], weighted), abs=1e-3
    )


def test_odd_running_cases_get_an_answer(model):
    running = build_log(["a", "new"], ["new"], "eeea", "a" * 40).drop(columns=TIME)
    predictor = train_loan_predictor(model)
    predicted = predictor.predict(running, guidance=1)
    assert predicted.notna().all(axis=None)
    assert set(predicted["suffix"].sum()) <= set("abcde")
    assert predictor.predict_outcome(running, "e").between(0, 1).all()
    assert set(predictor.explain(running)[CASE]) <= set(predicted.index)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_extreme_numbers_do_no_harm(model):
    log = build_log(*["abc"] * 12, size=[np.inf, 1e300, -1e39, np.nan, 2.0, 0.0] * 2)
    options = {} if model == "auto" else {"hidden_size": 2, "layers": 1, "max_epochs": 1}
    options |= {
        "decision_net": discover_loan_net(),
        "attributes": ["case:size"],
        "completed": "all",
    }
    predicted = px.train_suffix_predictor(log, model=model, **options).predict(
        truncate_cases(log, 1)
    )
    assert predicted["confidence"].between(0, 1).all()


def test_a_missing_attribute_reads_as_unknown_and_not_as_extreme():
    amounts = np.arange(400.0) % 100
    log = build_log(
        *["ab" if a < 10 else "ac" if a < 90 else "ad" for a in amounts], amount=amounts
    )
    predictor = px.train_suffix_predictor(log, completed="all")
    assert predictor.predict(build_log("a"))["suffix"].tolist() == [("c",)]


def test_an_explanation_gives_the_rule_and_the_value():
    (row,) = train_loan_predictor().explain(build_loan_case(70.0)).to_dict("records")
    assert row["probability"] > 0.9
    expected = {"step": 0, "activity": "a", "next_activity": "b", "conflict": False}
    expected |= {"attribute": "case:amount", "value": 70, "satisfied": True, "suffix": tuple("bce")}
    assert {key: row[key] for key in expected} == expected
    assert row["condition"].startswith("case:amount > ")


def test_a_step_against_the_decision_model_is_a_conflict():
    reversed_rule = build_loan_log().assign(
        **{"case:amount": 100 - build_loan_log()["case:amount"]}
    )
    predictor = px.train_suffix_predictor(
        reversed_rule, decision_net=discover_loan_net(), guidance=0
    )
    (row,) = predictor.explain(build_loan_case(10.0)).to_dict("records")
    assert (row["next_activity"], row["conflict"], row["attribute"]) == ("b", True, None)


def test_an_event_of_a_parallel_branch_is_no_conflict():
    explained = train_parallel_predictor("governed").explain(build_log("a"))
    assert explained[["step", "next_activity", "conflict"]].to_numpy().tolist() == [[1, "x", False]]


def list_explained_steps(trace):
    """The steps and conflicts of a predicted case that does not fit the net."""
    net = px.discover_decision_net(build_log(*["abdefx", "acdefy"] * 20), completed="all")
    predictor = px.train_suffix_predictor(build_log(*[trace] * 40), decision_net=net, guidance=0)
    rows = predictor.explain(build_log("a")).drop_duplicates(["step", "decision_point"])
    return rows[["next_activity", "conflict"]].to_numpy().tolist()


def test_an_activity_that_the_net_lacks_is_no_conflict():
    assert list_explained_steps("aqbdefqx") == [["b", False], ["x", False]]


def test_an_explanation_goes_on_after_a_skipped_activity():
    assert list_explained_steps("abefx") == [["b", False], ["x", False]]


def test_outcomes_are_calibrated():
    rng = np.random.default_rng(0)
    risks = rng.choice([0.1, 0.5, 0.8], 3000)
    log = build_log(*np.where(rng.random(3000) < risks, "abz", "az"), risk=risks)
    predictor = px.train_suffix_predictor(log, completed="all")
    fresh = rng.choice([0.1, 0.5, 0.8], 1000)
    probabilities = predictor.predict_outcome(build_log(*["a"] * 1000, risk=fresh), "b")
    assert probabilities.groupby(fresh).mean().tolist() == pytest.approx([0.1, 0.5, 0.8], abs=0.07)
    assert predictor.predict_outcome(build_log("ab", risk=[0.8]), "b").iloc[0] < 0.01


def test_options_do_not_change_what_they_should_not():
    log, running = build_plain_log(), truncate_cases(build_plain_log(), 2)
    expected = train_plain_predictor().predict(running)
    for n_jobs in (1, 3):
        trained = px.train_suffix_predictor(log, completed="all", n_jobs=n_jobs)
        pd.testing.assert_frame_equal(trained.predict(running, n_jobs=n_jobs), expected)


def test_a_predictor_can_be_sent_to_a_worker(model):
    predictor, running = train_plain_predictor(model), truncate_cases(build_plain_log().head(8), 2)
    copy = pickle.loads(pickle.dumps(predictor))
    pd.testing.assert_frame_equal(copy.predict(running), predictor.predict(running))


def test_limits_bound_the_work_and_are_noted():
    options = {"decision_net": discover_loan_net(), "max_events": 200, "max_suffix_length": 2}
    predictor = px.train_suffix_predictor(build_loan_log(), **options)
    assert predictor.predict(build_loan_case(90.0))["suffix"].tolist() == [("b", "c")]
    assert "max_events=200" in repr(predictor)
    assert "max_suffix_length=2" in predictor._repr_html_()


def test_a_given_nets_exclusions_are_kept():
    net = px.discover_decision_net(build_loan_log(), exclude=["case:amount"])
    assert (
        "case:amount"
        in px.train_suffix_predictor(build_loan_log(), decision_net=net).excluded_attributes
    )


@pytest.mark.parametrize(
    "options",
    [
        {"model": "lstm"},
        {"mask": "all"},
        {"guidance": -1},
        {"guidance": "yes"},
        {"semantic_weight": 0.5},
        {"hidden_size": 8},
        {"max_epochs": 0},
        {"max_suffix_length": 10**6},
        {"n_jobs": 0},
        {"decision_net": "net"},
        {"completed": "some"},
    ],
    ids=str,
)
def test_a_bad_training_option_is_named(options):
    with pytest.raises(px.InputError, match=next(iter(options))):
        px.train_suffix_predictor(build_loan_log(), **options)


@pytest.mark.parametrize(
    "options", [{"decoding": "greedy"}, {"guidance": np.inf}, {"as_of": "2000-01-01"}], ids=str
)
def test_a_bad_prediction_option_is_named(options):
    with pytest.raises(px.OptionError, match=next(iter(options))):
        train_loan_predictor().predict(build_loan_case(10.0), **options)


@pytest.mark.parametrize("activity", ["x", ["b", "x"], []], ids=str)
def test_an_unknown_outcome_is_refused(activity):
    with pytest.raises(px.OptionError, match=r"activity must.*('x'|\[\]).*'a', 'b'"):
        train_loan_predictor().predict_outcome(build_loan_case(10.0), activity)


@pytest.mark.usefixtures("without_torch")
def test_only_the_lstms_need_torch():
    with pytest.raises(ImportError, match=r"pm4py_ext\[torch\]"):
        px.train_suffix_predictor(build_loan_log(), model="fs-lstm")
    log = build_loan_log().replace({ACTIVITY: {"e": "EOS"}})
    assert px.train_suffix_predictor(log).predict(build_loan_case(10.0))["suffix"].iloc[0] == (
        "d",
        "EOS",
    )


def test_next_activities_are_the_first_step_of_the_suffixes():
    predictor, running = train_parallel_predictor("governed"), build_log("a", "apxz")
    table = predictor.predict_next_activity(running)
    assert table.columns.tolist() == [*"apxyz", px.EOS]
    assert table.sum(axis="columns").tolist() == pytest.approx([1, 1])
    assert table.iloc[0]["p"] == pytest.approx(0.9, abs=0.1)
    assert table[px.EOS].tolist() == pytest.approx(predictor.predict(running)["end_probability"])


def test_every_model_predicts_next_activities(model):
    running = build_log("ab", "ade", amount=[70.0, 30.0])
    table = train_loan_predictor(model).predict_next_activity(running)
    assert table.idxmax(axis="columns").tolist() == ["c", px.EOS]


def test_a_list_of_outcomes_means_any_of_them():
    predictor, running = train_plain_predictor(), truncate_cases(build_plain_log(), 1)
    each = pd.concat([predictor.predict_outcome(running, label) for label in "bde"], axis=1)
    any_of = predictor.predict_outcome(running, list("bde"))
    assert any_of.between(each.max(axis=1) - 1e-9, 1).all()
    # Every case has either e or f.
    assert predictor.predict_outcome(running, ["e", "f"]).min() > 0.95
    pd.testing.assert_series_equal(predictor.predict_outcome(running, ["b"]), each["b"])


def test_the_net_is_discovered_on_first_use_from_a_copy_of_the_log(monkeypatch):
    calls, log = [], build_loan_log().copy()
    monkeypatch.setattr(
        "pm4py_ext.prediction.fitting.fit_decision_net",
        lambda *arguments: calls.append(1) or fit_decision_net(*arguments),
    )
    predictor, case = px.train_suffix_predictor(log, completed="all"), build_loan_case(70.0)
    log.loc[:, "case:amount"] = 0.0
    predictor.predict(case)
    predictor.predict_outcome(case, "b")
    px.evaluate_suffix_prediction(predictor, build_loan_log())
    assert not calls
    assert predictor.explain(case)["attribute"].tolist() == ["case:amount"]
    assert predictor.predict(case, guidance=2)["suffix"].tolist() == [tuple("bce")]
    assert len(calls) == 1


def test_include_overrides_a_leakage_check():
    log = build_loan_log()
    log = log.assign(**{"case:status": np.where(log["case:amount"] > 50, "b", "d")})
    assert "case:status" in px.train_suffix_predictor(log).excluded_attributes
    assert not px.train_suffix_predictor(log, include=["case:status"]).excluded_attributes
