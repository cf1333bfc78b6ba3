import pandas as pd
import pytest

import pm4py_ext as px
from tests.odd_logs import TIME, build_log
from tests.public_data import load_public_log


def test_battery(battery):
    def screen_log(log, **keys):
        result = px.screen_concurrency(log, **keys)
        return result.resolution, result.ties, result.batch_share, result.concurrent_case_share

    battery(screen_log)


def test_ties_are_split_by_who_made_them():
    log = build_log(
        [("a", "b"), "c"], [("a", "b")], [("a", "b")], [("a", "b", "c")], [("a", "b")], "a"
    )
    log["org:resource"] = [*"xxy", *"xs", *"ys", *"xys", "x", None, "x"]
    screen_log = px.screen_concurrency(log)
    assert (screen_log.ties, screen_log.largest_tie, screen_log.tied_event_share) == (5, 3, 11 / 13)
    assert (screen_log.batch_share, screen_log.multi_resource_ties) == (0.4, 3)
    assert (screen_log.system_resource, screen_log.multi_resource_ties_without_system) == ("s", 1)
    assert screen_log.resolution == pd.Timedelta(hours=1)
    assert px.screen_concurrency(log.drop(columns="org:resource")).batch_share is None
    with pytest.raises(px.LogError, match="resource_key"):
        px.screen_concurrency(log, resource_key="who")


@pytest.mark.parametrize("zone", ["Europe/Rome", "Asia/Kolkata", "America/New_York"])
def test_dates_converted_to_utc_are_still_dates(zone):
    log = build_log(*["ab"] * 100)
    log[TIME] = pd.date_range("2024-01-01", periods=200, tz=zone).tz_convert("UTC")
    screen_log = px.screen_concurrency(log)
    assert (screen_log.resolution, screen_log.midnight_share) == (pd.Timedelta(days=1), 1)


def test_bpi_2012_ties_are_batches():
    screen_log = px.screen_concurrency(load_public_log("bpic2012"))
    assert (screen_log.ties, screen_log.multi_resource_ties) == (11_374, 44)
    assert (screen_log.system_resource, screen_log.multi_resource_ties_without_system) == ("112", 2)
    assert "99.6%" in str(screen_log)


def test_bpi_2013_has_no_ties():
    assert px.screen_concurrency(load_public_log("bpic2013_incidents")).ties == 0


def test_bpi_2015_ties_may_be_the_clocks_doing():
    screen_log = px.screen_concurrency(load_public_log("bpic2015_1"))
    assert 0.4 < screen_log.midnight_share < 0.5
    assert "clock's doing" in str(screen_log)
