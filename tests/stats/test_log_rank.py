import numpy as np
import pytest
from scipy import stats

from pm4py_ext.stats.log_rank import CensoredDurations, compute_log_rank_tests


def simulate_sites(rng, *, batch_size=1, first_days=(0, 0), log_ratio=0.0, follow_up_end=365):
    """Two sites of 200 log-normal durations, which share 70% of their variance within a batch."""
    batches = np.arange(400) // batch_size
    groups = np.repeat([0, 1], 200)
    starts = rng.uniform(np.array(first_days)[groups], 365)[batches * batch_size]
    scores = 0.7**0.5 * rng.normal(size=400)[batches] + 0.3**0.5 * rng.normal(size=400)
    durations, follow_ups = 30 * np.exp(0.8 * scores + log_ratio * groups), follow_up_end - starts
    is_running = durations > follow_ups
    durations = np.where(is_running, follow_ups / 2, durations)
    times = (starts * 1e9).astype(np.int64)
    return CensoredDurations(durations, follow_ups, is_running * 1.0, times, groups, 0 * groups)


def test_equals_the_rank_sum_test_without_censoring():
    data = simulate_sites(np.random.default_rng(0), log_ratio=0.2, follow_up_end=1e6)
    expected = stats.ranksums(data.durations[200:], data.durations[:200]).statistic
    tests = compute_log_rank_tests(data)
    assert tests.scores[1, 0] == -tests.scores[0, 1] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("batch_size", [1, 10])
@pytest.mark.parametrize("first_days", [(0, 0), (0, 300)])
def test_false_alarm_rate_is_at_most_a_tenth(batch_size, first_days):
    rng = np.random.default_rng(0)
    trials = [simulate_sites(rng, batch_size=batch_size, first_days=first_days) for _ in range(150)]
    assert np.mean([compute_log_rank_tests(data).p_values[0, 1] <= 0.05 for data in trials]) <= 0.1


def test_detects_a_slower_site():
    rng = np.random.default_rng(0)
    trials = [compute_log_rank_tests(simulate_sites(rng, log_ratio=0.35)) for _ in range(40)]
    assert np.mean([tests.list_significant_pairs() == [(1, 0)] for tests in trials]) >= 0.9
