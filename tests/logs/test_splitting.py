import pandas as pd
import pytest

import pm4py_ext as px
from tests.odd_logs import CASE, TIME, build_log, build_plain_log


def _count_cases(parts, keys):
    return [part.groupby(keys.get("case_id_key", CASE)).size() for part in parts]


@pytest.mark.parametrize("by", ["random", "time"])
def test_split_log_on_odd_logs(battery, by):
    battery(lambda log, **keys: _count_cases(px.split_log(log, by=by, **keys), keys))


def test_split_log_at_on_odd_logs(battery):
    battery(
        lambda log, **keys: _count_cases(px.split_log_at(log, "2024-01-20T02:00Z", **keys), keys)
    )


def test_parts_hold_whole_cases_and_lose_nothing():
    log = build_plain_log()
    parts = px.split_log(log, (0.5, 0.25, 0.25))
    assert [part[CASE].nunique() for part in parts] == [24, 12, 12]
    pd.testing.assert_frame_equal(pd.concat(parts).sort_index(), log)


def test_split_by_time_follows_case_starts():
    early, late = px.split_log(build_plain_log().iloc[::-1], (0.5, 0.5), by="time")
    assert early.groupby(CASE)[TIME].min().max() < late[TIME].min()


@pytest.mark.parametrize("fractions", [(0.5, 0.4), (1.5, -0.5), 0.8, (), ("a", "b")])
def test_bad_fractions_are_refused(fractions):
    with pytest.raises(px.OptionError, match="fraction"):
        px.split_log(build_plain_log(), fractions)


def test_the_cut_includes_its_moment():
    earlier, later = px.split_log_at(build_log("abc"), "2024-01-01 01:00")
    assert (len(earlier), len(later)) == (2, 1)
