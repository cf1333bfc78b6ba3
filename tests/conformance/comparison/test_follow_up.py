import pandas as pd
import pytest
from pytest import approx

import pm4py_ext as px
from benchmarks.comparison import simulate_slow_site, simulate_young_site
from benchmarks.drift_logs import ORIGIN, cut_window, simulate_orders
from tests.odd_logs import ACTIVITY, CASE, TIME, build_log
from tests.public_data import load_public_log

AS_OF = ORIGIN + pd.Timedelta(days=364)


def get_start_times(log):
    return log.groupby(CASE)[TIME].transform("min")


def test_a_young_site_does_not_differ_because_its_cases_are_running():
    logs = dict(enumerate(simulate_young_site(0)))
    as_given = px.compare_logs(logs, completed="all", permutations=0)
    result = px.compare_logs(logs, permutations=99)
    assert result.distances.loc[0, 1] < as_given.distances.loc[0, 1] / 2
    assert result.p_values.loc[0, 1] > 0.05
    assert (result.sites["drift_p_value"] > 0.01).all()
    assert "pairs with 1 are compared on at most the first 32 days" in repr(result)


def test_each_pair_equals_the_distance_of_its_selected_events():
    old, young = simulate_young_site(1)
    other = cut_window(simulate_orders(9, 500, mean_wait=8), 0, 364)
    logs = {"old": old, "other": other, "young": young}
    result = px.compare_logs(logs, as_of=AS_OF, completed=["Close"], permutations=0)
    assert result.follow_up["is_truncating"].tolist() == [False, False, True]
    horizon, _, window = result.follow_up["follow_up"]

    def select_finished(log):
        is_closed = log.groupby(CASE)[ACTIVITY].transform("last") == "Close"
        return log[is_closed & (get_start_times(log) <= AS_OF - horizon)]

    def select_prefixes(log):
        starts = get_start_times(log)
        return log[(starts <= AS_OF - window) & (log[TIME] - starts <= window)]

    for name, select in (("other", select_finished), ("young", select_prefixes)):
        expected = px.block_chart_distance(select(old), select(logs[name]), rows="visits")
        assert result.distances.loc["old", name] == approx(expected)
        assert result.sites.loc[name, "compared_cases"] == select(logs[name])[CASE].nunique()
    assert result.sites["cases"].tolist() == [log[CASE].nunique() for log in logs.values()]


def test_a_young_site_still_shows_a_real_difference():
    old, young = simulate_young_site(2)
    young = young[young[ACTIVITY] != "Rework"]
    assert px.compare_logs({0: old, 1: young}, permutations=99).p_values.loc[0, 1] == 0.01


def test_a_model_is_compared_with_finished_cases_only():
    log = simulate_orders(0, 500, day_count=60)
    model = px.discover_poset_model(log, concurrency="none")
    result = px.compare_logs({"model": model, "log": cut_window(log, 0, 60)}, permutations=0)
    assert not result.follow_up["is_truncating"].any()
    steps = result.differences("model", "log")
    assert "<END>" not in steps["next_block"].tolist()


def test_a_site_without_finished_cases_is_not_compared_with_a_model():
    logs = {
        "model": px.poset_model("a;b"),
        "x": build_log("ab", "ab"),
        "y": build_log("aba", "aba"),
    }
    result = px.compare_logs(logs, completed=["b"], permutations=9)
    assert result.distances.loc["model"].isna().tolist() == [False, False, True]
    assert "2 pair(s)" in repr(result)


def test_an_outlier_date_changes_no_other_case():
    logs = dict(enumerate(simulate_slow_site(0)))
    expected = px.compare_logs(logs | {0: logs[0][logs[0][CASE] != 5]}, permutations=0)
    logs[0] = logs[0].copy()
    logs[0].loc[logs[0].index[logs[0][CASE] == 5][-1], TIME] = pd.Timestamp("2032", tz="UTC")
    with pytest.warns(UserWarning, match="2032"):
        assert px.compare_logs(logs, permutations=0).distances.equals(expected.distances)


def test_the_printout_points_to_a_difference_in_duration():
    result = px.compare_logs(dict(zip("xy", simulate_slow_site(0), strict=True)), permutations=99)
    assert result.p_values.loc["x", "y"] > 0.05
    assert "y is slower than x (a median of" in repr(result)
    assert "slower" not in repr(px.compare_logs(dict(enumerate(simulate_young_site(0)))))


def test_receipt_channels_point_to_compare_durations():
    result = px.compare_logs(load_public_log("receipt"), site_key="case:channel", permutations=19)
    assert "compare_durations" in repr(result)
