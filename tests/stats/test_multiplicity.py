import numpy as np
from numpy.testing import assert_allclose

from pm4py_ext.stats.multiplicity import adjust_holm, adjust_max_statistic


def test_holm_keeps_the_shape_and_skips_nan():
    p_values = [[0.04, 0.01, np.nan], [0.03, 0.6, 0.7]]
    assert_allclose(adjust_holm(p_values), [[0.12, 0.05, np.nan], [0.12, 1, 1]])


def test_max_statistic_counts_ties():
    maxima = np.array([3.0, 1.0, 2.0, 0.3])
    assert_allclose(adjust_max_statistic(np.array([3.0, 1.5, 0.1 + 0.2]), maxima), [0.25, 0.5, 1])
