import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pm4py_ext.stats.blocks import assign_folds, cut_blocks, estimate_block_size, find_time_blocks
from pm4py_ext.stats.intervals import compute_clustered_wilson_interval

RATE = 0.3


def simulate_independent(rng):
    return rng.uniform(0, 52, 1000), rng.random(1000) < RATE


def simulate_batches(rng):
    return np.repeat(rng.uniform(0, 52, 100), 10), np.repeat(rng.random(100) < RATE, 10)


def simulate_weekly_fluctuation(rng):
    weeks = rng.uniform(0, 52, 2000)
    return weeks, rng.random(2000) < (RATE + rng.uniform(-0.25, 0.25, 52))[weeks.astype(int)]


@pytest.mark.parametrize(
    "simulate", [simulate_independent, simulate_batches, simulate_weekly_fluctuation]
)
def test_intervals_over_blocks_cover_the_true_rate(simulate):
    rng, miss_count = np.random.default_rng(0), 0
    for _ in range(150):
        times, outcomes = simulate(rng)
        blocks = find_time_blocks(times, outcomes)
        lower, upper = compute_clustered_wilson_interval(outcomes, blocks)
        miss_count += not lower <= RATE <= upper
    assert miss_count <= 15


def test_independent_cases_are_their_own_blocks():
    rng = np.random.default_rng(0)
    sizes = [estimate_block_size(rng.random((1000, 3)) < RATE) for _ in range(100)]
    assert sizes.count(1) >= 85


def test_one_autocorrelated_column_among_many_is_detected():
    values = np.random.default_rng(0).normal(size=(2000, 100))
    values[:, 7] = np.repeat(values[::10, 7], 10)
    assert estimate_block_size(values) >= 20


def test_blocks_do_not_split_batches():
    times, outcomes = simulate_batches(np.random.default_rng(0))
    assert not np.ptp(find_time_blocks(times, outcomes).reshape(-1, 10), axis=1).any()


def test_a_difference_between_groups_is_not_autocorrelation():
    groups = np.repeat([1, 0], 500)
    values = np.random.default_rng(0).normal(5 * groups)
    assert find_time_blocks(None, values, groups=groups).max() == 999
    assert find_time_blocks(None, values).max() == 19


@pytest.mark.parametrize("values", [[], [1.0], [np.nan] * 50, [0.1] * 50])
def test_values_without_variance_give_single_cases(values):
    assert find_time_blocks(None, values).tolist() == list(range(len(values)))


@given(st.lists(st.integers(0, 30), min_size=1, max_size=80), st.integers(0, 90))
def test_blocks_are_consecutive_and_bounded(times, block_size):
    sizes = np.bincount(cut_blocks(np.sort(times), block_size))
    assert len(sizes) == max(len(times) // max(block_size, 1), 1)
    assert sizes.min() > 0 and sizes.max() <= 3 * max(block_size, 1)


def test_folds_hold_whole_blocks_in_equal_numbers():
    folds = assign_folds(np.repeat(np.arange(20), 3), 4, np.random.default_rng(0))
    assert not np.ptp(folds.reshape(20, 3), axis=1).any()
    assert np.bincount(folds).tolist() == [15] * 4
