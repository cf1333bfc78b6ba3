from functools import cache

import numpy as np
import pandas as pd
import pytest

import pm4py_ext as px
from tests.odd_logs import ACTIVITY, CASE, TIME, build_log
from tests.prediction.examples import build_loan_case, build_loan_log, truncate_cases
from tests.public_data import load_public_log

EXPORT = pd.Timestamp("2024-01-01", tz="UTC") + pd.Timedelta(days=1200)


@cache
def build_fine_export():
    """A fine a day. Half are paid within 20 days, and half collected after 300 to 400."""
    rng = np.random.default_rng(0)
    paid = rng.random(1200) < 0.5
    log = build_log(*[["fine", "pay" if own else "collect"] for own in paid])
    days = np.where(paid, rng.uniform(0, 20, 1200), rng.uniform(300, 400, 1200))
    log.loc[log[ACTIVITY] != "fine", TIME] += pd.to_timedelta(days.round(), unit="D").to_numpy()
    return px.split_log_at(log, EXPORT)[0]


def build_new_fines():
    return build_log(*[["fine"]] * 50).assign(
        **{TIME: lambda log: log[TIME] + pd.Timedelta(days=1200)}
    )


@pytest.mark.parametrize("completed", ["auto", ["pay", "collect"], "410 days"], ids=str)
def test_an_export_gives_the_uncensored_rates(completed):
    predictor = px.train_suffix_predictor(build_fine_export(), completed=completed)
    assert predictor.predict_outcome(build_new_fines(), "collect").mean() == pytest.approx(
        0.5, abs=0.15
    )
    assert predictor.predict(build_new_fines())["end_probability"].max() < 0.02
    assert "may still be running" in repr(predictor)


def test_an_lstm_learns_the_same_rates(torch):
    options = {"model": "fs-lstm", "hidden_size": 8, "learning_rate": 0.02, "max_epochs": 8}
    predictor = px.train_suffix_predictor(build_fine_export(), **options)
    assert predictor.predict_outcome(build_new_fines(), "collect").mean() == pytest.approx(
        0.5, abs=0.08
    )
    assert predictor.predict(build_new_fines())["end_probability"].mean() < 0.03
    later = EXPORT + pd.Timedelta(days=100)
    assert predictor.predict_next_activity(build_new_fines(), as_of=later)["pay"].max() < 0.05


def test_completed_all_learns_the_export_as_an_ending():
    predictor = px.train_suffix_predictor(build_fine_export(), completed="all")
    assert predictor.predict(build_new_fines())["end_probability"].mean() > 0.1


def test_predictions_are_conditional_on_the_idle_time():
    predictor, fine = px.train_suffix_predictor(build_fine_export()), build_new_fines().head(1)
    later = EXPORT + pd.Timedelta(days=60)
    assert predictor.predict_outcome(fine, "collect", as_of=later).iloc[0] > 0.95
    assert predictor.predict(fine, as_of=later)["suffix"].iloc[0] == ("collect",)
    assert predictor.predict(fine, as_of="2100-01-01")["suffix"].iloc[0] == ("collect",)


def test_unlisted_cases_are_not_learned_as_endings():
    ids = build_loan_log()[CASE].unique()
    finished = build_loan_log()[CASE].isin(ids[::4])
    log = pd.concat([build_loan_log()[finished], truncate_cases(build_loan_log()[~finished], 2)])
    predicted = (
        px.train_suffix_predictor(log, completed=ids[::4])
        .predict(build_loan_case(90.0, "ab"))
        .iloc[0]
    )
    assert (predicted["suffix"], predicted["end_probability"]) == (("c", "e"), 0)


def test_scoring_can_leave_out_recent_cases():
    predictor = px.train_suffix_predictor(build_fine_export())
    scored = px.evaluate_suffix_prediction(
        predictor, build_fine_export(), completed="auto"
    ).prefixes
    assert (scored["actual"] == ("collect",)).mean() == pytest.approx(0.5, abs=0.04)


@cache
def train_fine_predictor():
    return px.train_suffix_predictor(build_fine_export(), as_of=EXPORT)


def test_the_exports_own_cases_agree_with_their_status():
    export, predictor = build_fine_export(), train_fine_predictor()
    status = px.estimate_case_status(export, as_of=EXPORT)
    next_activities = predictor.predict_next_activity(export, as_of=EXPORT)
    outcomes = predictor.predict_outcome(export, ["pay", "collect"], as_of=EXPORT)
    for running_probability in (1 - next_activities[px.EOS], outcomes):
        assert (running_probability - status["running_probability"]).abs().max() < 0.1
    is_overdue = status["is_running"] & (status["idle_time"] > pd.Timedelta(days=30))
    assert next_activities.loc[is_overdue, "collect"].min() > 0.9


def test_events_after_as_of_are_not_learned():
    as_of = EXPORT - pd.Timedelta(days=300)
    with pytest.warns(UserWarning, match="after as_of"):
        actual = px.train_suffix_predictor(build_fine_export(), as_of=as_of)
    expected = px.train_suffix_predictor(
        px.split_log_at(build_fine_export(), as_of)[0], as_of=as_of
    )
    pd.testing.assert_frame_equal(
        actual.predict(build_new_fines()), expected.predict(build_new_fines())
    )


@pytest.mark.parametrize("date", ["1900-01-01", "2060-01-01"])
def test_an_outlier_date_changes_nothing_for_the_other_cases(date):
    export = build_fine_export()
    outlier = build_log(["fine", "pay"]).assign(**{CASE: "outlier"})
    outlier.loc[1, TIME] = pd.Timestamp(date, tz="UTC")
    log = pd.concat([export, outlier])
    with pytest.warns(UserWarning, match="'outlier'"):
        predictor = px.train_suffix_predictor(log, as_of=EXPORT)
    actual = predictor.predict_outcome(log, "collect", as_of=EXPORT).drop("outlier")
    expected = train_fine_predictor().predict_outcome(export, "collect", as_of=EXPORT)
    pd.testing.assert_series_equal(actual, expected)


def test_case_data_refines_the_continuations_of_running_cases():
    log = build_loan_log()
    ids = log[CASE].unique()
    is_finished = log[CASE].isin(ids[::4])
    running = truncate_cases(log[~is_finished], 1)
    predictor = px.train_suffix_predictor(
        pd.concat([log[is_finished], running]), completed=ids[::4]
    )
    is_checked = running.set_index(CASE)["case:amount"] > 50
    means = predictor.predict_outcome(running, "c").groupby(is_checked).mean()
    # Continuations that ignored the amount would leave a difference of at most 0.25.
    assert means[True] - means[False] > 0.4


@pytest.mark.parametrize("completed", ["auto", ["Payment Handled"]], ids=str)
def test_the_international_export_predicts_the_later_payments(completed):
    as_of, paid = "2018-06-01", "Payment Handled"
    export, later = px.split_log_at(load_public_log("bpic2020_international"), as_of)
    unpaid = export[~export[CASE].isin(export.loc[export[ACTIVITY] == paid, CASE])]
    predictor = px.train_suffix_predictor(export, as_of=as_of, completed=completed, attributes=[])
    predicted = predictor.predict_outcome(unpaid, paid, as_of=as_of)
    actual = predicted.index.isin(later.loc[later[ACTIVITY] == paid, CASE])
    assert predicted.mean() == pytest.approx(actual.mean(), abs=0.08)
    # The Brier score of the baseline in benchmarks/backtest.py.
    assert np.mean((predicted - actual) ** 2) < 0.065
