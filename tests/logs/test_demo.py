import pandas as pd
import pytest

import pm4py_ext as px
from tests.odd_logs import ACTIVITY, CASE, TIME


def test_planted_effects_survive_a_recount():
    log = px.simulate_demo_log()
    first, last = log.groupby(CASE).first(), log.groupby(CASE).last()
    is_finished = last[ACTIVITY].isin(["Reject Request", "Pay Invoice"])
    assert 1 - is_finished.mean() == pytest.approx(0.06, abs=0.01)
    assert log[TIME].max() < pd.Timestamp("2025-07-01", tz="UTC")

    is_risky = (first["case:amount"] > 10_000) & (first["case:supplier_status"] == "new")
    rejection_rates = (last[ACTIVITY] == "Reject Request").groupby(is_risky).mean()
    assert rejection_rates.tolist() == pytest.approx([0.05, 0.75], rel=0.2)

    counts = log[ACTIVITY].value_counts()
    assert counts["Revise Request"] / counts["Check Budget"] == pytest.approx(0.2, abs=0.02)

    waits = log.groupby(CASE)[TIME].diff().groupby(log[ACTIVITY]).median().nlargest(2)
    assert waits.index[0] == "Approve Invoice"
    assert waits.iloc[0] > 3 * waits.iloc[1]

    ordered = set(log.loc[log[ACTIVITY] == "Send Order", CASE])
    checked = set(log.loc[log[ACTIVITY] == "Check Compliance", CASE])
    assert ordered & checked == ordered & set(first.index[first[TIME] >= "2024-11-01"])

    durations = (last[TIME] - first[TIME])[is_finished].groupby(first["case:site"]).median()
    assert (durations["Lyon"] / durations.drop("Lyon")).tolist() == pytest.approx(
        [1.5] * 3, rel=0.1
    )


def test_seed_determines_the_log():
    pd.testing.assert_frame_equal(px.simulate_demo_log(9), px.simulate_demo_log(9))
    assert not px.simulate_demo_log(9).equals(px.simulate_demo_log(9, random_state=1))
