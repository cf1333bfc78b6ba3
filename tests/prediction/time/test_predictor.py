import numpy as np
import pandas as pd
import pytest

import pm4py_ext as px
from pm4py_ext.prediction.time import training, validation
from pm4py_ext.prediction.time.distribution import Distributions
from pm4py_ext.storage import time_predictor
from tests.odd_logs import ACTIVITY, CASE, TIME, build_log
from tests.performance.examples import AS_OF, DAY, cut_export, simulate_orders

LOG = simulate_orders(1200)
EXPORT = cut_export(LOG)
ENDS = LOG.groupby(CASE)[TIME].max()
RUNNING = EXPORT[EXPORT[CASE].map(ENDS) > AS_OF]
SIZES = LOG.groupby(CASE)["case:size"].first()


@pytest.fixture(scope="module")
def predictor():
    return px.train_time_predictor(EXPORT, as_of=AS_OF)


@pytest.fixture
def few_trees(monkeypatch):
    monkeypatch.setattr(training, "_TREE_COUNT", 4)
    monkeypatch.setattr(validation, "_TREE_COUNT", 2)


def test_battery(battery, few_trees):
    def predict(log, **keys):
        trained = px.train_time_predictor(log, completed="all", **keys)
        prefixes = px.evaluate_time_prediction(trained, log).prefixes
        return prefixes.iloc[:, 1:], trained.predict_overdue(log, "3 hours")

    battery(predict)


def test_medians_match_the_true_distribution_despite_censoring(predictor):
    reviewed = RUNNING[RUNNING.groupby(CASE)[ACTIVITY].transform("last") == "review"]
    # The exponential wait is memoryless, so the idle time must not shorten the prediction.
    days = predictor.predict(reviewed, as_of=AS_OF)["remaining_time"] / DAY
    medians = days.groupby(SIZES).median()
    assert medians["large"] == pytest.approx(40 * np.log(2), rel=0.25)
    assert medians["small"] == pytest.approx(10 * np.log(2), rel=0.4)


def test_limit_tail_rescales_only_rows_above_the_limit():
    survival = np.array([[1, 0.9, 0.7, 0], [1, 0.5, 0.1, 0]])
    limited = Distributions(np.arange(4.0), survival).limit_tail(0.25).survival
    assert limited == pytest.approx(np.array([[1, 0.75, 0.25, 0], [1, 0.5, 0.1, 0]]))


def test_tail_is_not_limited_in_an_export_shorter_than_its_cases(few_trees):
    export = cut_export(simulate_orders(1500, first_day=260, review_days=60))
    finished = export.loc[export[ACTIVITY].isin(["close", "cancel"]), CASE]
    trained = px.train_time_predictor(export, as_of=AS_OF, completed=finished)
    opened = export.groupby(CASE).filter(lambda case: len(case) == 1)
    overdue = trained.predict_overdue(opened, AS_OF + 30 * DAY, as_of=AS_OF)
    # P(Exp(60) + Exp(10 or 40) > 30 days)
    assert overdue.mean() == pytest.approx(0.8, abs=0.1)


def test_backtest_matches_a_recount_and_beats_the_baseline(predictor):
    predicted = predictor.predict(RUNNING, as_of=AS_OF)
    actual = ENDS[predicted.index] - AS_OF
    evaluation = px.evaluate_time_prediction(predictor, LOG, at=AS_OF)
    assert evaluation.mae / DAY == pytest.approx(
        ((predicted["remaining_time"] - actual) / DAY).abs().mean()
    )
    assert evaluation.coverage == actual.between(predicted["lower"], predicted["upper"]).mean()
    assert 0.7 < evaluation.coverage < 0.9
    assert evaluation.mae < evaluation.baseline_mae
    assert (predicted["end_time"] == AS_OF + predicted["remaining_time"]).all()
    assert "80% intervals" in repr(evaluation)


def test_evaluation_uses_no_later_events_and_no_running_cases(predictor):
    evaluation = px.evaluate_time_prediction(predictor, EXPORT, min_prefix_length=2)
    prefixes = evaluation.prefixes.set_index(CASE)
    assert not prefixes.index.isin(RUNNING[CASE]).any()
    direct = predictor.predict(EXPORT[EXPORT[ACTIVITY].isin(["open", "review"])])
    assert prefixes["remaining_time"].equals(direct.loc[prefixes.index, "remaining_time"])
    assert evaluation.censored_case_count > 0


def test_idle_time_shortens_a_fixed_term_on_a_daily_clock():
    log = simulate_orders(300)
    starts = log.groupby(CASE)[TIME].transform("min").dt.floor("D")
    log[TIME] = starts + log[ACTIVITY].isin(["close", "cancel"]) * 30 * DAY
    trained = px.train_time_predictor(cut_export(log))
    case = log[(log[CASE] == "north0000") & (log[TIME] == starts)]
    for idle_days in (0, 20):
        predicted = trained.predict(case, as_of=case[TIME].max() + idle_days * DAY)
        assert predicted["remaining_time"].iloc[0] / DAY == pytest.approx(30 - idle_days, abs=1.5)


def test_overdue_agrees_with_the_quantiles_for_every_form_of_deadline(predictor):
    predicted = predictor.predict(RUNNING, as_of=AS_OF)
    deadlines = AS_OF + predicted["upper"]
    starts = RUNNING.groupby(CASE)[TIME].min()
    for deadline in (deadlines, deadlines.dt.tz_localize(None), deadlines - starts):
        overdue = predictor.predict_overdue(RUNNING, deadline.iloc[::-1], as_of=AS_OF)
        assert overdue.to_numpy() == pytest.approx(0.1, abs=1e-3)
    texts = pd.Series("30 days", starts.index)
    for first, second in (
        ("30 days", starts + 30 * DAY),
        ("30 days", texts),
        ("2024-11-15", "2024-11-15T00:00Z"),
    ):
        assert predictor.predict_overdue(RUNNING, first).equals(
            predictor.predict_overdue(RUNNING, second)
        )
    assert (predictor.predict_overdue(RUNNING, AS_OF - DAY, as_of=AS_OF) == 1).all()


@pytest.mark.parametrize("deadline", ["9999-12-31", "100000 days"])
def test_distant_deadline_is_never_missed(predictor, deadline):
    assert (predictor.predict_overdue(RUNNING, deadline) == 0).all()


def test_naive_deadline_is_read_in_the_time_zone_of_the_log(predictor):
    local = RUNNING.assign(**{TIME: RUNNING[TIME].dt.tz_convert("Asia/Tokyo")})
    expected = predictor.predict_overdue(RUNNING, "2024-11-14T15:00Z")
    assert predictor.predict_overdue(local, pd.Timestamp("2024-11-15")).equals(expected)


def test_finished_cases_keep_their_recorded_end(predictor):
    finished = EXPORT[~EXPORT[CASE].isin(RUNNING[CASE])]
    predicted = predictor.predict(finished, as_of=AS_OF)
    assert (predicted["end_time"] == ENDS[predicted.index]).all()
    assert (predicted["upper"] == pd.Timedelta(0)).all()
    is_late = predicted["end_time"] - finished.groupby(CASE)[TIME].min() > 20 * DAY
    assert (predictor.predict_overdue(finished, "20 days", as_of=AS_OF) == is_late).all()


def test_until_counts_never_as_overdue(few_trees):
    trained = px.train_time_predictor(EXPORT, until="close")
    overdue = trained.predict_overdue(EXPORT, "5000 days", as_of=AS_OF)
    means = overdue.groupby(EXPORT.groupby(CASE)[ACTIVITY].last()).mean()
    assert means[["close", "cancel", "review"]].tolist() == pytest.approx([0, 1, 0.2], abs=0.06)
    reviews = px.train_time_predictor(EXPORT, until=["review"]).predict(EXPORT)
    recorded = EXPORT[EXPORT[ACTIVITY] == "review"].set_index(CASE)[TIME]
    assert (reviews.loc[recorded.index, "end_time"] == recorded).all()
    assert 1 < reviews.drop(recorded.index)["remaining_time"].median() / DAY < 6


def test_reasons_name_the_cause_with_its_sign(predictor):
    reasons = predictor.explain(RUNNING, as_of=AS_OF, reason_count=1).set_index(CASE)
    assert (reasons["feature"] == "case:size").mean() > 0.7
    by_size = reasons[reasons["feature"] == "case:size"]
    assert (by_size["reason"] == "Size is " + SIZES[by_size.index]).all()
    assert ((by_size["effect"] > pd.Timedelta(0)) == (SIZES[by_size.index] == "large")).all()


def test_unseen_values_and_empty_logs_are_predicted(predictor):
    unseen = RUNNING.drop(columns="case:size").assign(**{ACTIVITY: "new"})
    assert (predictor.predict(unseen)["remaining_time"] > pd.Timedelta(0)).all()
    assert len(predictor.explain(unseen, reason_count=50))
    empty = RUNNING.iloc[:0]
    assert predictor.predict(empty).empty
    assert predictor.explain(empty).empty
    assert predictor.predict_overdue(empty, "1 day", as_of=AS_OF).empty


@pytest.mark.parametrize("deadline", [30, "30", "soon", None, -DAY, pd.Series([1.0]), {"x": AS_OF}])
def test_invalid_deadline_is_refused(predictor, deadline):
    with pytest.raises(px.OptionError, match="deadline"):
        predictor.predict_overdue(RUNNING, deadline)


def test_errors_name_the_cause(predictor):
    with pytest.raises(px.LogError, match="needs times"):
        px.train_time_predictor(EXPORT.drop(columns=TIME))
    with pytest.raises(px.OptionError, match=r"'ship'.*never occur"):
        px.train_time_predictor(EXPORT, until=["close", "ship"])
    with pytest.raises(px.LogError, match="No case has an event before"):
        px.train_time_predictor(EXPORT, until="open")
    with pytest.raises(px.LogError, match="No case of the log has ended"):
        px.train_time_predictor(build_log("ab", "ab", "a"), completed="1000 days")
    with pytest.raises(px.OptionError, match="after as_of"):
        predictor.predict(RUNNING, as_of="2024-02-01")
    with pytest.raises(px.OptionError, match="coverage"):
        predictor.predict(RUNNING, coverage=80)
    with pytest.raises(px.LogError, match="no prefix to score"):
        px.evaluate_time_prediction(predictor, RUNNING)


def test_model_file_predicts_the_same(predictor, tmp_path):
    px.write_model(predictor, tmp_path / "time.model")
    loaded = px.read_model(tmp_path / "time.model")
    for method in ("predict", "explain"):
        expected = getattr(predictor, method)(RUNNING, as_of=AS_OF)
        pd.testing.assert_frame_equal(getattr(loaded, method)(RUNNING, as_of=AS_OF), expected)
    assert repr(loaded) == repr(predictor)


@pytest.mark.parametrize(
    ("part", "key"), [("trees", "children"), ("trees", "columns"), ("tables", "indices")]
)
def test_out_of_range_indices_in_a_model_file_are_refused(predictor, part, key):
    content = time_predictor.to_content(predictor)
    record = content["predictor"]["model"]["forest"][part]
    record[key] = record[key] + 10**6
    with pytest.raises(ValueError, match=r"inconsistent|indices"):
        time_predictor.from_content(content)
