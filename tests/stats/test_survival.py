import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pm4py_ext.stats.survival import (
    compute_censoring_weights,
    estimate_kaplan_meier,
    find_follow_up_horizon,
)


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans()), min_size=1))
def test_kaplan_meier_equals_scipy(rows):
    durations, is_observed = map(np.array, zip(*rows, strict=True))
    expected = stats.ecdf(stats.CensoredData.right_censored(durations, ~is_observed)).sf
    actual = estimate_kaplan_meier(durations, is_observed).evaluate(np.arange(10))
    assert actual == pytest.approx(expected.evaluate(np.arange(10)))


@given(st.lists(st.integers(0, 9), min_size=1))
def test_without_censoring_the_summaries_are_the_plain_ones(durations):
    curve = estimate_kaplan_meier(durations, np.ones(len(durations)))
    assert curve.find_quantile(0.5) == np.median(durations)
    assert curve.compute_restricted_mean(5) == pytest.approx(np.minimum(durations, 5).mean())


def test_the_interval_covers_the_median_under_censoring():
    rng, hit_count = np.random.default_rng(0), 0
    for _ in range(200):
        durations, follow_ups = rng.exponential(1, 200), rng.uniform(0, 3, 200)
        curve = estimate_kaplan_meier(np.minimum(durations, follow_ups), durations <= follow_ups)
        lower, upper = curve.find_quantile_interval(0.5)
        hit_count += lower <= np.log(2) <= upper
    assert 180 <= hit_count <= 197


def test_weights_and_horizon_undo_the_censoring():
    rng = np.random.default_rng(0)
    waits, follow_ups = rng.uniform(0, 10, 20_000), rng.uniform(0, 20, 20_000)
    observed = np.where(waits <= follow_ups, waits, np.nan)
    weights = compute_censoring_weights(observed[waits <= follow_ups], follow_ups)
    assert weights.sum() == pytest.approx(20_000, rel=0.02)
    assert find_follow_up_horizon(follow_ups, observed, 0.1) == pytest.approx(9, abs=0.1)
