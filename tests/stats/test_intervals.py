import numpy as np
import pytest
from scipy.stats import binomtest

from pm4py_ext.stats.intervals import compute_clustered_wilson_interval, compute_wilson_interval


@pytest.mark.parametrize(("successes", "trials"), [(0, 7), (7, 7), (3, 10), (240, 1000)])
def test_wilson_interval_equals_scipy(successes, trials):
    expected = tuple(binomtest(successes, trials).proportion_ci(method="wilson"))
    outcomes, clusters = np.arange(trials) < successes, np.arange(trials)
    assert compute_wilson_interval(successes, trials) == pytest.approx(expected)
    assert compute_clustered_wilson_interval(outcomes, clusters) == pytest.approx(expected)


def test_no_trials_give_the_unit_interval():
    empty = np.empty(0, dtype=np.int64)
    assert compute_wilson_interval(0, 0) == (0, 1)
    assert compute_clustered_wilson_interval(empty.astype(bool), empty) == (0, 1)


def test_copies_within_a_cluster_count_once():
    outcomes, clusters = np.repeat(np.arange(50) < 15, 10), np.repeat(np.arange(50), 10)
    expected = compute_wilson_interval(15, 50)
    assert compute_clustered_wilson_interval(outcomes, clusters) == pytest.approx(expected)
