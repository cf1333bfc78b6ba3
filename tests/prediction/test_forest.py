import numpy as np
import pytest

import pm4py_ext as px
from pm4py_ext.prediction.forest import trees as tree_module
from pm4py_ext.prediction.forest.selection import MAX_ATTRIBUTE_COUNT
from pm4py_ext.prediction.options import build_training_options
from tests.naive import prediction as naive
from tests.odd_logs import build_log


def grow_tree(rows, targets):
    """One tree on all rows, which belong to one case."""
    options, cases = build_training_options(1, 1, 1, 0, 1, False), np.zeros(len(rows), int)
    return tree_module.grow_trees(rows, [targets], cases, np.random.default_rng(0), options)


@pytest.mark.parametrize("seed", range(3))
def test_every_split_is_the_best_one(seed):
    # With at most 8 columns and 32 distinct values, the search is exhaustive.
    rng = np.random.default_rng(seed)
    rows = rng.integers(20, size=(60, 4)).astype(np.float32)
    targets = rng.integers(-4, 5, size=(60, 3)) / 4
    trees, members = grow_tree(rows, targets), {0: np.arange(60)}
    for node in np.flatnonzero(trees.children[:, 0] >= 0):
        own = members[node]
        is_left = rows[own, trees.columns[node]] <= trees.thresholds[node]
        expected = naive.find_best_gain(rows[own], targets[own], 3)
        assert naive.compute_split_gain(targets[own], is_left) == pytest.approx(expected)
        members |= dict(zip(trees.children[node], (own[is_left], own[~is_left]), strict=True))
    assert len(members) == trees.node_count > 20


def test_deeper_splits_resolve_a_threshold_and_rows_reach_their_leaves():
    rows = np.random.default_rng(0).permutation(5000).astype(np.float32)[:, None]
    is_high = rows[:, 0] > 3210
    trees = grow_tree(rows, is_high[:, None] * 1.0)
    leaves = trees.find_leaves(rows)[0]
    assert leaves.tolist() == [naive.find_leaf(trees, 0, row) for row in rows]
    # A leaf has at least three rows.
    assert np.isin(leaves, np.intersect1d(leaves[is_high], leaves[~is_high])).sum() < 6


def test_a_sum_of_attributes_is_found_without_a_decision_net():
    rng = np.random.default_rng(0)
    amount, fee, balance = (
        rng.integers(1000, size=600),
        rng.integers(1000, size=600),
        rng.integers(2, size=600),
    )
    traces = np.where(balance > 0, "ab", "ac")
    log = build_log(*traces, amount=amount, fee=fee, paid=amount + fee - balance)
    training, test = px.split_log(log, (0.8, 0.2))
    predictor = px.train_suffix_predictor(training, completed="all")
    assert px.evaluate_suffix_prediction(predictor, test).dls > 0.98


def test_the_informative_attribute_is_selected_among_many():
    values = np.random.default_rng(0).integers(100, size=(2 * MAX_ATTRIBUTE_COUNT, 400))
    attributes = {f"x{index:02}": own for index, own in enumerate(values)}
    log = build_log(*np.where(values[-1] < 50, "ab", "ac"), **attributes)
    training, test = px.split_log(log, (0.8, 0.2))
    predictor = px.train_suffix_predictor(training, completed="all")
    assert len(predictor.decoder.model.features.attribute_indices) == MAX_ATTRIBUTE_COUNT
    assert px.evaluate_suffix_prediction(predictor, test).dls > 0.95


def test_one_very_long_case_does_not_dominate_the_others():
    predictor = px.train_suffix_predictor(build_log(*["abc"] * 50, "ab" * 2500), completed="all")
    assert predictor.predict(build_log("a"))["suffix"].tolist() == [("b", "c")]
