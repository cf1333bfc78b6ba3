import dask
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pm4py_ext as px
from pm4py_ext.features.censoring_options import build_censoring_options
from pm4py_ext.features.export import apply_censoring, fit_partitioned_censoring, observe_export
from pm4py_ext.logs.encoding import encode_log
from pm4py_ext.logs.keys import DEFAULT_KEYS
from pm4py_ext.logs.partitioned import PartitionedLog
from pm4py_ext.storage import censoring as storage
from tests.odd_logs import ACTIVITY, CASE, TIME
from tests.public_data import load_public_log

DAY_SECONDS = 86_400


def convert_days(days):
    return pd.Timestamp("2020-01-01") + pd.to_timedelta(days, unit="D")


def build_log(rows):
    log = pd.DataFrame(rows, columns=[CASE, ACTIVITY, TIME])
    return log.assign(**{TIME: convert_days(log[TIME]).dt.floor("s")})


def simulate_fines(case_count=3000):
    """Over 1000 days: 40% are paid within days, 40% are collected months later, 20% lapse."""
    rng, rows = np.random.default_rng(0), []
    for case, start in enumerate(rng.uniform(0, 1000, case_count)):
        rows += [(case, "issue", start), (case, "send", start + 1)]
        if (draw := rng.random()) < 0.4:
            rows.append((case, "pay", start + 1 + rng.exponential(5)))
        elif draw < 0.8:
            rows.append((case, "collect", start + rng.uniform(150, 300)))
    return build_log(rows)


def fit_export(log, **options):
    return observe_export(encode_log(log), build_censoring_options(**options))


def compute_f1(status, later):
    expected = status.index.isin(later[CASE])
    return (
        2 * (expected & status["is_running"]).sum() / (expected.sum() + status["is_running"].sum())
    )


EXPORT, LATER = px.split_log_at(simulate_fines(), convert_days(800))


@pytest.mark.parametrize(("idle_days", "expected"), [(0, 0.8), (100, 2 / 3), (225, 0.5), (400, 0)])
def test_the_running_probability_is_that_of_the_process(idle_days, expected):
    export = fit_export(EXPORT)
    probability = export.model.estimate_running_probability(
        export.log, np.array([1]), idle_days * DAY_SECONDS
    )
    assert probability == pytest.approx([expected], abs=0.05)


@pytest.mark.parametrize("completed", ["auto", ["pay", "collect"], "300 days"], ids=str)
def test_an_export_gives_the_rates_of_the_complete_log(completed):
    export = fit_export(EXPORT, completed=completed)
    rate = export.model.predict_occurrence(export.log, np.array([0]), 0, ["collect"])
    assert rate == pytest.approx([0.4], abs=0.025)


def test_the_state_includes_the_history():
    """`return` ends a paid case, and an unpaid one goes on."""
    rng, rows = np.random.default_rng(0), []
    for case, start in enumerate(rng.uniform(0, 300, 600)):
        steps = ["pay", "return"] if case % 2 else ["return", "pay"]
        times = start + np.cumsum(rng.uniform(10, 30, 3))
        rows += zip([case] * 3, ["book", *steps], times, strict=True)
    export, later = px.split_log_at(build_log(rows), convert_days(250))
    assert compute_f1(px.estimate_case_status(export), later) > 0.99


def test_a_log_of_the_cases_that_closed_in_one_period_has_few_running_cases():
    rng, rows = np.random.default_rng(0), []
    for case, start in enumerate(rng.uniform(0, 1000, 20_000)):
        rows += [(case, "open", start), (case, "close", start + 1)]
        if rng.random() < 0.3:
            rows += [(case, "open", reopened := start + 1 + rng.exponential(100))]
            rows += [(case, "close", reopened + 1)]
    log = build_log(rows)
    ends = log.groupby(CASE)[TIME].transform("max")
    status = px.estimate_case_status(log[ends.between(convert_days(700), convert_days(730))])
    assert status["is_running"].mean() < 0.02


@pytest.mark.parametrize(
    "date", ["1900-01-01", "1970-01-01", "2032-03-01", "2023-03-01", "9999-12-31"]
)
def test_an_outlier_date_changes_no_other_case(date):
    clean = px.estimate_case_status(EXPORT[EXPORT[CASE] != 0])
    log = EXPORT.astype({TIME: "datetime64[s]"})
    log.loc[log.index[log[CASE] == 0][-1], TIME] = pd.Timestamp(date)
    with pytest.warns(UserWarning, match=rf"0 \({date}\)"):
        status = px.estimate_case_status(log)
    pd.testing.assert_frame_equal(status.drop(0), clean)
    assert not status.loc[0, "is_running"]


def test_an_outlier_date_in_the_middle_of_a_finished_case_does_not_reopen_it():
    case_id = EXPORT.loc[EXPORT[ACTIVITY] == "pay", CASE].iloc[0]
    is_changed = (EXPORT[CASE] == case_id) & (EXPORT[ACTIVITY] == "issue")
    log = EXPORT.assign(**{TIME: EXPORT[TIME].mask(is_changed, pd.Timestamp("2032-01-01"))})
    with pytest.warns(UserWarning, match="2032"):
        assert not px.estimate_case_status(log).loc[case_id, "is_running"]


def test_events_after_as_of_are_left_out_with_a_warning():
    with pytest.warns(UserWarning, match=f"{len(LATER):,} event"):
        status = px.estimate_case_status(pd.concat([EXPORT, LATER]), as_of=convert_days(800))
    pd.testing.assert_frame_equal(status, px.estimate_case_status(EXPORT, as_of=convert_days(800)))
    last_times = EXPORT.groupby(CASE)[TIME].max()
    assert (status["idle_time"] == convert_days(800) - last_times).all()


def test_a_completion_rule_decides_the_status():
    last = EXPORT.sort_values(TIME).groupby(CASE).last()
    for completed, expected in [
        ("all", pd.Series(False, last.index)),
        ("pay", last[ACTIVITY] != "pay"),
        ("30 days", last[TIME].max() - last[TIME] < pd.Timedelta("30 days")),
        (last[ACTIVITY] == "pay", last[ACTIVITY] != "pay"),
        ("2 weeks", last[TIME].max() - last[TIME] < pd.Timedelta("14 days")),
        (last.index[::2], ~last.index.isin(last.index[::2])),
    ]:
        status = px.estimate_case_status(EXPORT, completed=completed)
        assert (status["is_running"] == expected).all()
        assert (status["running_probability"] == expected).all()


@pytest.mark.parametrize(
    "completed",
    ["some", "30", "-1 day", "", 30, None, [], ["pay", "payy"], [[1]], [True], {"x": [1]}],
)
def test_an_invalid_rule_is_refused(completed):
    with pytest.raises(px.OptionError, match="completed"):
        px.estimate_case_status(EXPORT, completed=completed)


@pytest.mark.parametrize("as_of", ["1990-01-01", "soon", ["2021-01-01"]], ids=str)
def test_an_invalid_as_of_is_refused(as_of):
    with pytest.raises(px.InputError, match="as_of"):
        px.estimate_case_status(EXPORT, as_of=as_of)


def test_values_that_are_both_case_ids_and_activities_must_be_disambiguated():
    log = build_log([(0, 0, 0), (0, 1, 1), (1, 1, 0), (1, 0, 1)])
    with pytest.raises(px.OptionError, match="both"):
        fit_export(log, completed=[0])
    assert fit_export(log, completed={"cases": [0]}).is_running.tolist() == [False, True]
    assert fit_export(log, completed={"activities": [0]}).is_running.tolist() == [True, False]


@pytest.mark.parametrize("log", [EXPORT.drop(columns=TIME), EXPORT[EXPORT[CASE] == 1]])
def test_a_log_without_follow_up_counts_as_finished_with_a_note(log):
    export = fit_export(log)
    assert not export.is_running.any()
    assert "count as finished" in export.notes[0]


def test_a_complete_log_has_no_running_cases():
    assert not px.estimate_case_status(px.simulate_procurement_log())["is_running"].any()


def test_odd_logs(battery):
    battery(px.estimate_case_status)


def test_partitions_and_a_stored_copy_give_the_same_model():
    import dask.dataframe as dd

    expected, options = fit_export(EXPORT), build_censoring_options()
    with dask.config.set(scheduler="synchronous"):
        frame = dd.from_pandas(EXPORT, npartitions=3)
        model = fit_partitioned_censoring(PartitionedLog(frame, DEFAULT_KEYS), options)
    actual = apply_censoring(storage.from_content(storage.to_content(model)), expected.log)
    assert actual.running_probability == pytest.approx(expected.running_probability)


def test_a_version_1_rule_keeps_its_idle_thresholds():
    thresholds = {"issue": 2.0 * DAY_SECONDS, "send": 200.0 * DAY_SECONDS, "pay": 0.0}
    stored = {"kind": "auto", "names": (), "idle": 0.0, "exported": 0.0, "notes": ()}
    content = storage.migrate_version_1(stored | {"silences": thresholds, "waits": thresholds})
    log = EXPORT[EXPORT[ACTIVITY] != "collect"]
    export = apply_censoring(storage.from_content(content), encode_log(log))
    limits = log.sort_values(TIME).groupby(CASE)[ACTIVITY].last().map(thresholds)
    assert (export.is_running == (export.idle_seconds < limits)).all()


EVENTS = st.tuples(st.integers(0, 5), st.sampled_from("abc"), st.floats(0, 50))


@given(st.lists(EVENTS, min_size=1, max_size=30), st.floats(0, 60 * DAY_SECONDS))
def test_the_answers_of_the_model_agree(rows, idle_seconds):
    export = fit_export(build_log(rows))
    model, prefixes = export.model, (export.log, np.arange(len(rows)), idle_seconds)
    running = model.estimate_running_probability(*prefixes)
    following = model.predict_next_activity(*prefixes)
    assert following[:, :-1].sum(axis=1) == pytest.approx(running)
    assert following[:, -1] == pytest.approx(1 - running)
    assert model.predict_occurrence(*prefixes, "abc") == pytest.approx(running)
    conditioned = model.predict_next_activity(*prefixes[:2], 0) * model.compute_survival(*prefixes)
    assert conditioned / conditioned.sum(axis=1, keepdims=True) == pytest.approx(following)


@pytest.mark.parametrize(
    ("name", "as_of", "min_f1"),
    [
        ("bpic2020_international", "2018-06-01", 0.85),
        ("bpic2020_international", "2018-09-01", 0.85),
        ("bpic2020_domestic", "2018-06-01", 0.965),
        ("helpdesk", "2012-06-01", 0.995),
    ],
)
def test_running_cases_in_public_exports(name, as_of, min_f1):
    export, later = px.split_log_at(load_public_log(name), as_of)
    assert compute_f1(px.estimate_case_status(export, as_of=as_of), later) >= min_f1
