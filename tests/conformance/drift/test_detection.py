from functools import cache

import numpy as np
import pandas as pd
import pytest

import pm4py_ext as px
from benchmarks.change_points import STABLE_LOGS, count_hits
from benchmarks.drift_logs import (
    CHANGE_PATTERNS,
    ORIGIN,
    cut_window,
    simulate_drift,
    simulate_orders,
)
from tests.naive.drift import recount_change
from tests.odd_logs import ACTIVITY, CASE, TIME, build_log, build_plain_log
from tests.public_data import load_public_log


def get_date(day):
    return ORIGIN + pd.Timedelta(days=day)


def assert_dates(points, expected_days, tolerance_days=7):
    days = (points["time"] - ORIGIN) / pd.Timedelta(days=1)
    assert days.tolist() == pytest.approx(expected_days, abs=tolerance_days)


def delay_payments(log, first_day, delay):
    """Lengthen the wait for "Pay" where "Approve" happens from `first_day` on."""
    approved = log[TIME].where(log[ACTIVITY] == "Approve").groupby(log[CASE]).transform("min")
    is_delayed = (approved >= get_date(first_day)) & log[ACTIVITY].isin(["Pay", "Close"])
    return log.assign(**{TIME: log[TIME] + is_delayed.astype(int) * pd.Timedelta(delay)})


@cache
def simulate_three_changes():
    log = delay_payments(simulate_orders(0, 1000), 180, "4D")
    log.loc[(log[ACTIVITY] == "Check") & (log[TIME] >= get_date(90)), ACTIVITY] = "Scan"
    is_late = log.groupby(CASE)[TIME].transform("min") >= get_date(270)
    log.loc[is_late & (log[CASE] % 5 > 0), "case:channel"] = "app"
    log.loc[is_late, "case:amount"] *= 4
    return cut_window(log, 0, 364)


def test_each_perspective_is_found_and_dated():
    points = px.discover_change_points(simulate_three_changes())
    assert points["perspective"].tolist() == ["control flow", "duration", "case mix"]
    assert_dates(points, [90, 180, 270])
    assert (points["p_value"] < 0.001).all() and (points["effect_size"] > 0.5).all()
    assert "“Scan”" in points["description"][0]
    assert points["description"][1].startswith("The wait from “Approve” to “Pay” is over")
    assert points["description"][2].startswith("“channel” is “app” in")


def test_every_count_equals_a_recount():
    logs = [simulate_three_changes(), simulate_drift("sequence to parallel", "sudden", 0, 200)[0]]
    logs.append(simulate_drift("loop", "sudden", 1, 400)[0])
    kinds = set()
    for log in logs:
        for changes in px.discover_change_points(log)["changes"]:
            for change in {change.kind: change for change in changes}.values():
                sides = change.before, change.after
                counted = [(set(side.case_ids), set(side.population_ids)) for side in sides]
                assert counted == recount_change(log, change), change
                kinds.add(change.kind)
    assert kinds >= {
        "occurrence",
        "repetition",
        "succession",
        "order",
        "wait",
        "category",
        "number",
    }


def test_an_unrelated_wait_that_changes_at_the_same_time_is_reported():
    log = delay_payments(simulate_orders(2, 1000), 180, "6D")
    log.loc[(log[ACTIVITY] == "Rework") & (log[TIME] >= get_date(180)), ACTIVITY] = "Amend"
    points = px.discover_change_points(log)
    assert sorted(points["perspective"]) == ["control flow", "duration"]


def test_a_late_step_is_dated_by_its_own_time():
    log = simulate_orders(1, mean_wait=15)
    log.loc[(log[ACTIVITY] == "Pay") & (log[TIME] >= get_date(200)), ACTIVITY] = "Transfer"
    assert_dates(px.discover_change_points(log), [200], tolerance_days=2)


@pytest.mark.parametrize("pattern", CHANGE_PATTERNS)
def test_sudden_change_is_one_finding(pattern):
    counts = count_hits(*simulate_drift(pattern, "sudden", 2, 1500, noise_share=0.1), tolerance=100)
    assert +counts == {"hits": 1}


def test_gradual_change_is_one_finding():
    assert +count_hits(*simulate_drift("replace", "gradual", 0), tolerance=600) == {"hits": 1}


def test_recurring_changes_are_all_found_up_to_max_count():
    log, expected_indices = simulate_drift("swap", "recurring", 0)
    assert +count_hits(log, expected_indices) == {"hits": 5}
    assert len(px.discover_change_points(log, max_count=2)) == 2


def test_two_steps_in_one_direction_are_two_findings():
    rates = np.repeat([0.1, 0.5, 0.9], 1000)
    log = build_log(*np.where(np.random.default_rng(0).random(3000) < rates, "abd", "acd"))
    assert_dates(px.discover_change_points(log), [1000, 2000], tolerance_days=30)


def test_small_changes_are_not_reported():
    rates = np.repeat([0.3, 0.33], 15_000)
    log = build_log(*np.where(np.random.default_rng(0).random(30_000) < rates, "ab", "ac"))
    log[TIME] += (log.index >= 30_000) * (log.index % 2) * pd.Timedelta("1min")
    assert px.discover_change_points(log).empty


@pytest.mark.parametrize("name", STABLE_LOGS)
def test_stable_log_has_no_change(name):
    points = px.discover_change_points(STABLE_LOGS[name](0))
    assert points.empty and points["time"].dtype == "datetime64[ns, UTC]"


@pytest.mark.parametrize("date", ["1900-01-01", "2032-01-01"])
def test_outlier_date_creates_no_change(date):
    log = STABLE_LOGS["running cases"](1)
    log.loc[log.index[log[ACTIVITY] == "Close"][50], TIME] = pd.Timestamp(date, tz="UTC")
    with pytest.warns(UserWarning, match=date):
        assert px.discover_change_points(log).empty


def test_options_select_time_and_attributes():
    log = simulate_three_changes()
    with pytest.warns(UserWarning, match="as_of"):
        assert_dates(px.discover_change_points(log, as_of=get_date(170)), [90])
    points = px.discover_change_points(log, exclude=["case:channel"])
    assert {change.subject for change in points["changes"][2]} == {("case:amount",)}


def test_result_is_equal_for_shuffled_rows():
    log = simulate_three_changes()
    shuffled = px.discover_change_points(log.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(shuffled, px.discover_change_points(log))


def test_uninformative_logs_are_refused():
    with pytest.raises(px.LogError, match="39 case"):
        px.discover_change_points(build_log(*["ab"] * 39))
    with pytest.raises(px.LogError, match="start at the same time"):
        px.discover_change_points(build_plain_log().assign(**{TIME: ORIGIN}))
    with pytest.raises(px.OptionError, match="max_count"):
        px.discover_change_points(build_plain_log(), max_count=0)


def test_battery(battery):
    battery(px.discover_change_points)


@pytest.mark.parametrize("name", ["bpic2020_international", "bpic2020_domestic"])
def test_new_approval_chain_is_dated(name):
    points = px.discover_change_points(load_public_log(name))
    strongest = points.loc[points["effect_size"].idxmax()]
    assert f"{strongest['time']:%Y-%m-%d}" == "2018-01-06"
    assert "ADMINISTRATION" in strongest["description"]
