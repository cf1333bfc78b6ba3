import numpy as np
import pytest

import pm4py_ext as px
from benchmarks.comparison import SITE_PAIRS
from pm4py_ext.conformance.comparison.block_permutation import CaseSequence, build_block_design
from tests.odd_logs import ACTIVITY


@pytest.mark.parametrize("name", ["batches of 10", "weekly fluctuation, 13 weeks"])
def test_correlated_cases_cause_few_false_alarms(name):
    logs = (dict(enumerate(SITE_PAIRS[name](seed))) for seed in range(10))
    results = [px.compare_logs(pair, completed="all", permutations=99) for pair in logs]
    assert sum(result.p_values.loc[0, 1] <= 0.05 for result in results) <= 2


@pytest.mark.parametrize("stratify", [None, "case:channel", "quarter"])
def test_a_real_difference_shows_despite_batches(stratify):
    first, second = SITE_PAIRS["batches of 10"](0)
    logs = {0: first, 1: second[second[ACTIVITY] != "Pay"]}
    result = px.compare_logs(logs, stratify=stratify, permutations=99)
    assert "blocks of correlated cases" in repr(result)
    assert result.p_values.loc[0, 1] == 0.01
    assert result.differences(0, 1).loc[0, "state"] == "Approve"


def test_independent_cases_are_permuted_one_by_one():
    result = px.compare_logs(dict(enumerate(SITE_PAIRS["independent cases"](0))), permutations=9)
    assert "blocks of" not in repr(result)


@pytest.mark.parametrize(("offset", "is_local"), [(0, True), (1000, False)])
def test_whole_blocks_are_exchanged_within_shared_periods(offset, is_local):
    # Each block of 5 cases has a word of its own.
    words, times = np.repeat(np.arange(20), 5), np.arange(100)
    sequences = CaseSequence(words, times, 5), CaseSequence(words, times + offset, 5)
    design = build_block_design(*sequences, 20, np.zeros(40, dtype=np.int64))
    weights = design.draw_first_weights(50, np.random.default_rng(0))
    assert set(weights.ravel()) == {0, 5} and (weights.sum(axis=1) == 100).all()
    assert (weights[:, :20] + weights[:, 20:] == 5).all() == is_local
