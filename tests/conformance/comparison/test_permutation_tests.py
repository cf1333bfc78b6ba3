from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import pm4py_ext as px
from pm4py_ext.conformance.comparison import samples
from tests.conformance.charts.examples import CLINICS, counted_words, memories
from tests.naive import charts as naive
from tests.odd_logs import CASE, TIME, build_log


def build_site_log(counts):
    words = Counter(counts).elements()
    return build_log(*([tuple(block.split("*")) for block in word] for word in words))


def simulate_choices(rng, cases, probability, **attributes):
    return build_log(*np.where(rng.random(cases) < probability, "abd", "acd"), **attributes)


@given(
    st.lists(counted_words, min_size=2, max_size=3),
    memories,
    st.sampled_from(["uniform", "visits"]),
    st.sampled_from(["angle", "support"]),
)
def test_compiled_and_plain_distances_equal_the_definition(fleet, memory, rows, geometry):
    options = {"memory": memory, "rows": rows, "geometry": geometry}
    logs, expected = (
        dict(enumerate(map(build_site_log, fleet))),
        naive.compute_distances(fleet, **options),
    )
    for permutations in (0, 1):
        found = px.compare_logs(logs, permutations=permutations, **options).distances
        assert found.to_numpy() == approx(np.array(expected), abs=1e-9)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["ab", "ab", "ab", "abb"], ["ac", "ac", "ab", "acb", "a"]),
        (["ba"], ["ab", "ab", "ac", "ba", "aa"]),
        (["ab", "ab"], ["ab"]),
    ],
)
def test_noise_and_p_value_equal_those_over_all_permutations(first, second, monkeypatch):
    monkeypatch.setattr(samples, "_MAX_BATCH_WEIGHT_COUNT", 5000)
    result = px.compare_logs({0: build_log(*first), 1: build_log(*second)}, permutations=20_000)
    noise, p_value = naive.run_exact_test(first, second)
    assert result.noise.loc[0, 1] == approx(noise, abs=0.01)
    assert result.p_values.loc[0, 1] == approx(p_value, abs=0.01)
    assert result.excess.loc[0, 1] == max(result.distances.loc[0, 1] - result.noise.loc[0, 1], 0)
    assert result.adjusted_p_values.loc[0, 1] == result.p_values.loc[0, 1]


def test_p_values_are_calibrated_for_pairs_and_for_the_fleet():
    log = px.simulate_procurement_log(600)
    case = log.groupby(CASE).ngroup().to_numpy()
    sites = np.repeat(range(6), [3, 17, 40, 80, 160, 300])
    pairs, fleets = [], []
    for seed in range(60):
        log["site"] = np.random.default_rng(seed).permutation(sites)[case]
        found = px.compare_logs(log, site_key="site", permutations=99, random_state=seed).pairs
        pairs.append((found["p_value"] <= 0.05).mean())
        fleets.append((found["adjusted_p_value"] <= 0.05).any())
    assert 0.025 < np.mean(pairs) < 0.075
    assert np.mean(fleets) < 0.12


def test_few_permutations_still_show_a_difference_among_many_sites():
    fleet = px.simulate_clinic_fleet(4, 200)
    result = px.compare_logs(fleet, site_key="case:site", permutations=39)
    across = np.not_equal.outer(*[np.arange(16) // 4] * 2)
    assert ((result.adjusted_p_values <= 0.05).to_numpy() == across).all()


def test_the_interval_covers_the_mean_excess_and_is_narrow():
    rng = np.random.default_rng(0)
    logs = (
        {0: simulate_choices(rng, 150, 0.3), 1: simulate_choices(rng, 100, 0.6)} for _ in range(60)
    )
    found = pd.concat(px.compare_logs(pair, permutations=49).pairs for pair in logs)
    truth = found["excess"].mean()
    assert ((found["excess_low"] <= truth) & (truth <= found["excess_high"])).mean() >= 0.88
    assert (found["excess_high"] - found["excess_low"]).mean() < 5.5 * found["excess"].std()


def test_drift_is_the_early_half_against_the_late_half():
    early, late = ["abd"] * 30 + ["acd"] * 10, ["abd"] * 10 + ["acd"] * 30
    changing = build_log(*early, *late)
    # Ids that do not follow time.
    changing[CASE] = changing[CASE].str[::-1]
    logs = {"changing": changing, "steady": build_log(*early, *early)}
    result = px.compare_logs(
        {**logs, "timeless": changing.drop(columns=TIME), "one": build_log("a")}
    )
    expected = px.block_chart_distance(build_log(*early), build_log(*late), rows="visits")
    assert result.drift.tolist() == approx([expected, 0, np.nan, np.nan], nan_ok=True)
    assert result.sites["drift_p_value"].tolist()[:2] == approx([0.001, 1], abs=0.002)


def build_two_mixes():
    """Both sites treat each kind of case alike, and differ only in their mix of kinds."""
    easy, hard = ["abd"] * 9 + ["acd"], ["abd"] * 2 + ["acd"] * 8
    logs, rng = {}, np.random.default_rng(0)
    for site, (easy_count, hard_count) in {"x": (8, 2), "y": (3, 9)}.items():
        kinds = ["easy"] * 10 * easy_count + ["hard"] * 10 * hard_count
        traces = [*rng.permutation(easy * easy_count), *rng.permutation(hard * hard_count)]
        log = build_log(*traces, kind=kinds)
        log[TIME] += pd.to_timedelta(366 * (log["case:kind"] == "hard"), unit="D")
        logs[site] = log
    return logs


@pytest.mark.parametrize("stratify", ["case:kind", "year", "Y"])
def test_strata_compare_like_with_like(stratify):
    assert px.compare_logs(build_two_mixes()).p_values.loc["x", "y"] == 0.001
    result = px.compare_logs(build_two_mixes(), stratify=stratify)
    assert result.distances.loc["x", "y"] == approx(0, abs=1e-12)
    assert result.p_values.loc["x", "y"] == 1
    assert result.differences("x", "y").empty


def test_strata_keep_a_real_difference_and_drop_what_one_site_lacks():
    x = build_log(*["ab"] * 30, *["ac"] * 10, *["az"] * 50, kind=[None] * 40 + [2] * 50)
    y = build_log(*["ab"] * 10, *["ac"] * 30, kind=[None] * 40)
    z = build_log(*["ab"] * 5, kind=["other"] * 5)
    result = px.compare_logs({"x": x, "y": y, "z": z}, stratify="case:kind")
    expected = px.block_chart_distance(x[x["case:kind"] != 2], y, rows="visits")
    assert result.distances.loc["x", "y"] == approx(expected)
    assert result.p_values.loc["x", "y"] == 0.001
    assert np.isnan([result.distances.loc["x", "z"], result.p_values.loc["y", "z"]]).all()
    assert "2 pair(s) share no stratum" in repr(result)
    with pytest.raises(px.LogError, match="share no stratum"):
        result.differences("x", "z")


def test_cases_are_permuted_only_within_their_stratum():
    x = build_log("ab", "ab", "ac", "ad", kind=[1, 1, 1, 2])
    y = build_log("ac", "ae", "ae", kind=[1, 2, 2])
    result = px.compare_logs({0: x, 1: y}, stratify="case:kind", permutations=20_000)

    def compute_distance(first_stratum_word, second_stratum_word):
        rest_x = Counter(["ab", "ab", "ac", "ac"]) - Counter([first_stratum_word])
        rest_y = Counter(["ad", "ae", "ae"]) - Counter([second_stratum_word])
        first = {w: n / 4 for w, n in rest_x.items()} | {second_stratum_word: 2 / 3}
        second = {w: n / 3 for w, n in rest_y.items()} | {first_stratum_word: 3 / 4}
        return naive.compute_distances([first, second], rows="visits")[0][1]

    null = [compute_distance(one, other) for one in ("ab", "ac") for other in ("ad", "ae", "ae")]
    assert result.distances.loc[0, 1] == approx(compute_distance("ac", "ad"))
    assert result.noise.loc[0, 1] == approx(np.mean(null), abs=0.01)


def test_models_have_no_noise_and_no_p_value():
    fleet = px.simulate_clinic_fleet(1, 300)
    result = px.compare_logs({**CLINICS, "log": fleet[fleet["case:cluster"] == "C2"]})
    assert (result.noise == 0).all(axis=None)
    assert result.p_values.loc[list(CLINICS)].isna().all(axis=None)
    assert result.excess.equals(result.distances)
    assert result.clusters().tolist() == [1, 2, 3, 4, 2]
    truth = result.distances.loc["C2", "C1"]
    assert result.excess_low.loc["log", "C1"] < truth < result.excess_high.loc["log", "C1"]
