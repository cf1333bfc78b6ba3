import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pm4py_ext as px
from tests.odd_logs import CASE, TIME
from tests.performance.examples import AS_OF, DAY, cut_export, simulate_orders

NORTH = simulate_orders(500)
SOUTH = simulate_orders(500, seed=1, site="south", review_days=15, check_share=0.5)
END_ACTIVITIES = ["close", "cancel"]


def compute_durations(log):
    return log.groupby(CASE)[TIME].max() - log.groupby(CASE)[TIME].min()


def test_battery(battery):
    def compare_sites(log, **keys):
        comparison = px.compare_durations(log, site_key="case:site", **keys)
        differences = comparison.differences("north", "south")
        return comparison.sites, comparison.p_values, differences, repr(comparison)

    battery(compare_sites)


def test_finished_cases_give_plain_medians_and_means():
    comparison = px.compare_durations({"n": NORTH, "s": SOUTH}, completed="all")
    north, south = compute_durations(NORTH), compute_durations(SOUTH)
    assert comparison.sites["median"].tolist() == [north.median(), south.median()]
    gap = comparison.differences("s", "n")["gap"].sum()
    assert gap / DAY == pytest.approx((south.mean() - north.mean()) / DAY)
    assert comparison.significant_pairs == [("s", "n")]
    assert comparison.get_case_ids("s").tolist() == south.index.tolist()
    assert "s is slower than n" in repr(comparison)


def test_survival_curve_matches_scipy():
    export = cut_export(pd.concat([NORTH, SOUTH]))
    comparison = px.compare_durations(
        export, site_key="case:site", as_of=AS_OF, completed=END_ACTIVITIES
    )
    by_case = SOUTH.groupby(CASE)[TIME]
    days = (by_case.max().clip(upper=AS_OF) - by_case.min()) / DAY
    expected = stats.ecdf(stats.CensoredData.right_censored(days, by_case.max() > AS_OF)).sf
    curve = comparison.get_survival_curve("south")
    assert curve.to_numpy() == pytest.approx(expected.evaluate(curve.index / DAY + 1e-7))
    assert comparison.sites.loc["south", "running_count"] == (by_case.max() > AS_OF).sum()


@pytest.mark.parametrize("stratify", [None, "case:size", "quarter"])
def test_steps_sum_to_the_gap_under_censoring(stratify):
    logs = {"n": cut_export(NORTH), "s": cut_export(SOUTH)}
    comparison = px.compare_durations(logs, stratify=stratify)
    table = comparison.differences("s", "n")
    gap = comparison.compute_restricted_means("s", "n")["gap"]
    assert table["gap"].sum() / DAY == pytest.approx(gap / DAY, rel=1e-3)
    assert (table["more_often"] + table["takes_longer"] == table["gap"]).all()
    steps = table.set_index(["source", "target"])
    assert steps.loc[("open", "check"), "more_often"] / DAY == pytest.approx(4, abs=0.5)
    assert steps.loc[("open", "check"), "takes_longer"] == pd.Timedelta(0)
    assert steps.loc[("open", "review"), "takes_longer"] / DAY == pytest.approx(7.5, abs=2)


def test_new_site_is_not_faster_because_its_long_cases_are_open():
    recent = cut_export(simulate_orders(500, seed=2, site="new", first_day=250))
    log = pd.concat([cut_export(NORTH), recent])
    assert not px.compare_durations(log, site_key="case:site").significant_pairs
    assert px.compare_durations(log, site_key="case:site", completed="all").significant_pairs


def test_stratify_removes_a_difference_in_case_mix():
    other = simulate_orders(900, seed=3, site="other")
    other = other[(other["case:size"] == "large") | (other[CASE] < "other0150")]
    logs = {"north": NORTH, "other": other}
    assert px.compare_durations(logs).significant_pairs == [("other", "north")]
    assert not px.compare_durations(logs, stratify="case:size").significant_pairs


def test_sites_without_shared_strata_or_ended_cases_are_not_tested():
    logs = {"n": NORTH, "s": SOUTH}
    disjoint = px.compare_durations(logs, stratify="case:site")
    assert np.isnan(disjoint.p_values.loc["n", "s"])
    with pytest.raises(px.LogError, match="share no value"):
        disjoint.differences("n", "s")
    with pytest.raises(px.OptionError, match="no site 'west'"):
        disjoint.differences("n", "west")
    unfinished = px.compare_durations(logs, completed="9000 days")
    assert unfinished.sites["median"].isna().all()
    assert "cannot be tested" in repr(unfinished)
    assert (
        "not reached"
        in px.draw_duration_comparison(unfinished).axes[1].get_yticklabels()[0].get_text()
    )


def test_figure_is_saved(tmp_path):
    comparison = px.compare_durations({"<b>$x$": NORTH, "s": SOUTH})
    px.save_vis_duration_comparison(comparison, tmp_path / "durations.svg")
    assert "&lt;b&gt;$x$ (500 cases)" in (tmp_path / "durations.svg").read_text(encoding="utf-8")
