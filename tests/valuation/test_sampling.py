import numpy as np
import pandas as pd
import pm4py
import pytest
from pytest import approx
from scipy.stats import ks_2samp

import pm4py_ext as px
from benchmarks.sampling import compare_with_random
from tests.odd_logs import ACTIVITY, CASE, TIME, build_log
from tests.public_data import load_public_log
from tests.valuation.examples import simulate_traces

LOG = build_log(*simulate_traces(999, 1), "abz")


@pytest.mark.parametrize("representative", [True, False])
@pytest.mark.parametrize(("share", "size"), [(0.001, 1), (0.29, 290), (1, 1000)])
def test_returns_the_whole_share(share, size, representative):
    sample = px.sample_log(LOG, share, representative=representative)
    assert len(sample.cases) == size
    assert sample.log.equals(LOG[LOG[CASE].isin(sample.cases)])
    assert sample.gain == approx(px.joint_gain(sample.log, None, LOG, boundaries=True))


def test_reports_what_is_lost():
    sample = px.sample_log(LOG, 0.01, representative=False)
    mixes = {
        "last activities": lambda log: log.groupby(CASE)[ACTIVITY].last(),
        "case lengths": lambda log: log.groupby(CASE).size(),
    }
    for name, per_case in mixes.items():
        whole, part = (per_case(log).value_counts(normalize=True) for log in (LOG, sample.log))
        expected = whole.sub(part, fill_value=0).abs().sum() / 2
        assert sample.distances.loc[name, "sample"] == approx(expected)
    assert sample.coverage.loc["events", ["log", "sample"]].tolist() == [len(LOG), len(sample.log)]
    assert sample.lost_activities["z"] == 1
    assert "Lost activities: 'z'" in repr(sample)


def test_reports_lost_transitions_and_shifted_rates():
    sample = px.sample_log(LOG, 0.01, boundaries=False)
    whole, part = (pm4py.discover_dfg(log)[0] for log in (LOG, sample.log))
    lost = {(a, b): count for a, b, count in sample.lost_transitions.to_numpy()}
    assert lost and lost == {step: count for step, count in whole.items() if step not in part}
    for name, log in {"log": LOG, "sample": sample.log}.items():
        rates = (log.groupby(ACTIVITY)[CASE].nunique() / log[CASE].nunique()).to_dict()
        assert sample.activity_rates[name].loc[lambda r: r > 0].to_dict() == approx(rates)


def test_saturation_is_where_the_gain_levels_off():
    whole = px.sample_log(LOG, 1)
    gains = whole.steps["gain"]
    assert gains[whole.saturation] >= 0.99 * gains.max() > gains[whole.saturation - 1]


def test_without_strata_it_is_the_sequential_rule():
    options = {"share": 0.1, "unit": "transitions", "boundaries": True}
    batch = px.acquire_traces(LOG, None, LOG, rule="sequential", fill=True, **options)
    assert px.sample_log(LOG, representative=False, **options).gain == approx(batch.gain, rel=1e-4)


def test_equal_cases_are_drawn_from_the_whole_log():
    sample = px.sample_log(build_log(*["ab"] * 400), representative=False)
    assert 10 <= sum(case >= "c0200" for case in sample.cases) <= 30


def test_too_small_a_share_says_so():
    assert "budget is too small" in repr(px.sample_log(build_log("ab", "ac")))


@pytest.mark.parametrize("name", ["simulated", "sepsis"])
def test_default_sample_is_closer_to_the_log_than_random_ones(name):
    sample = px.sample_log(LOG if name == "simulated" else load_public_log(name))
    assert (sample.distances["sample"] < sample.distances["random"]).all()
    assert sample.efficiency > sample.random_efficiency
    assert sample.lost_activities.empty


@pytest.mark.parametrize("name", ["sepsis", "helpdesk"])
def test_errors_are_far_below_those_of_random_samples(name):
    ratios = compare_with_random(load_public_log(name), 0.05)
    assert ratios["missing edges"] <= 0.5 and ratios["duration"] <= 0.5
    assert ratios["edge frequencies"] <= 1 and ratios["attributes"] <= 1
    assert ratios["weighted"] < ratios["edge frequencies"]


def test_weights_undo_the_over_sampling_of_rare_cases():
    log = build_log(*["abc"] * 600, *["ac"] * 394, *["axc"] * 5, "ayc")
    sample = px.sample_log(log, 0.02)
    assert sample.weights.index.tolist() == sample.cases
    assert sample.weights.sum() == approx(1000)
    estimates = sample.log[CASE].map(sample.weights).groupby(sample.log[ACTIVITY]).sum()
    assert estimates.to_dict() == approx(log[ACTIVITY].value_counts().to_dict(), rel=0.02, abs=1.5)


def test_weights_of_the_whole_log_are_one():
    assert (px.sample_log(LOG, 1).weights == 1).all()


def test_the_seed_varies_the_sample():
    first, repeated, other = (px.sample_log(LOG, random_state=seed).cases for seed in (1, 1, 2))
    assert first == repeated and len(set(first) & set(other)) < 80


def test_durations_and_attributes_are_kept_within_one_variant():
    rng = np.random.default_rng(0)
    log = build_log(
        *["ab"] * 1000, site=rng.choice(["north", "south"], 1000, p=[0.8, 0.2]).tolist()
    )
    log.loc[1::2, TIME] += pd.to_timedelta(rng.integers(1, 10**6, 1000), unit="s")
    sample = px.sample_log(log)
    expected, actual = (
        np.ravel(frame.groupby(CASE)[TIME].diff().dropna()) for frame in (log, sample.log)
    )
    distance = ks_2samp(expected, actual, method="asymp").statistic
    assert sample.distances.loc["case durations", "sample"] == approx(distance)
    assert distance < 0.05
    shares = [(frame["case:site"] == "south").mean() for frame in (log, sample.log)]
    assert abs(shares[0] - shares[1]) <= 0.01


def test_a_budget_in_transitions_is_reached():
    sample = px.sample_log(LOG, 0.1, unit="transitions")
    assert sample.budget <= sample.spent < sample.budget + 14


def test_attributes_of_any_type_are_accepted():
    values = [[1], {"a": 1}, None, np.inf, -np.inf, True, "x", 1e300]
    log = build_log(*["ab"] * 40).assign(mixed=values * 10, number=values[3:5] * 40, empty=None)
    assert len(px.sample_log(log).cases) == 4
