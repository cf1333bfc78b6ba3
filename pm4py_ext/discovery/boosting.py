"""Gradient boosting of a decision model with CatBoost, calibrated and tested on held-out blocks."""

import json
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.discovery.conditions import Terms
from pm4py_ext.discovery.examples import Examples, group_classes
from pm4py_ext.discovery.inputs import select_inputs
from pm4py_ext.discovery.models import DecisionModel, Input, Trees, read_inputs, shift_frequencies
from pm4py_ext.stats.standard_errors import compute_clustered_error

# From this many rows on, trees are deeper and a smaller share of the rows is held out.
_LARGE_ROW_COUNT = 30_000
_FOLD_COUNT, _LARGE_FOLD_COUNT = 4, 10
_DEPTH, _LARGE_DEPTH = 4, 6
_MAX_TREE_COUNT, _EARLY_STOPPING_ROUNDS, _LEARNING_RATE = 80, 8, 0.22
# Each split is chosen from a random subset of this many inputs.
_INPUTS_PER_SPLIT = 16
# The held-out gain must exceed this many standard errors, and this share of the log loss.
_MIN_Z_SCORE, _MIN_IMPROVEMENT = 2, 0.005
# The calibration grid: a factor on the trees' scores, and the weight of the frequencies.
_SCALES = (0.5, 0.7, 0.85, 1.0, 1.15, 1.3, 1.6)
_BLENDS = (0.001, 0.01, 0.03, 0.1, 0.3)


def choose_fold_count(row_count: int) -> int:
    return _FOLD_COUNT if row_count < _LARGE_ROW_COUNT else _LARGE_FOLD_COUNT


def fit_model(
    examples: Examples,
    counts: NDArray[np.int64],
    sums: list[Terms],
    cross_validate: bool,
    seed: int,
) -> DecisionModel:
    """Boost from the frequencies `counts`, calibrate, and fall back on them if that is no gain.

    With `cross_validate`, every fold is held out in turn and the models are averaged.
    """
    baseline = DecisionModel(counts)
    groups = group_classes(np.bincount(examples.targets, minlength=len(counts)))
    prior = np.log(np.bincount(groups, baseline.frequencies))
    grouped = replace(examples, targets=groups[examples.targets])
    folds = range(_FOLD_COUNT if cross_validate else 1)
    fits = {fold: fit for fold in folds if (fit := _fit_trees(grouped, fold, prior, sums, seed))}
    if not fits:
        return baseline

    # One length for all folds: each stopping at its own optimum would bias the held-out score.
    length = int(np.mean([best_length for _, best_length in fits.values()]))
    members = [
        Trees(t.inputs, t.splits[:length], t.borders[:length], t.leaves[:length])
        for t, _ in fits.values()
    ]
    fold_rows = [np.flatnonzero(examples.folds == fold) for fold in fits]
    scores = np.vstack(
        [t.compute_scores(examples.states[r]) for t, r in zip(members, fold_rows, strict=True)]
    )
    rows = np.concatenate(fold_rows)
    targets = examples.targets[rows]
    weights = np.ones(len(rows)) if examples.weights is None else examples.weights[rows]
    frequencies = baseline.frequencies[targets]
    scale, blend, losses = _calibrate_scores(scores, grouped.targets[rows], np.exp(prior), weights)
    # Outcomes within a group keep the ratio of their frequencies, which adds a constant loss.
    gains = -prior[grouped.targets[rows]] - losses
    mean_gain = np.average(gains, weights=weights)
    improvement = float(mean_gain / np.average(-np.log(frequencies), weights=weights))
    error = compute_clustered_error(gains, examples.blocks[rows], weights)
    if mean_gain <= _MIN_Z_SCORE * error or improvement < _MIN_IMPROVEMENT:
        return baseline
    trees = _merge_trees(members, scale / len(members))
    return DecisionModel(counts, trees, groups, blend, improvement)


def _calibrate_scores(
    scores: NDArray[np.float64],
    targets: NDArray[np.intp],
    frequencies: NDArray[np.float64],
    weights: NDArray[np.float64],
) -> tuple[float, float, NDArray[np.float64]]:
    """The scale and blend with the lowest log loss, and each row's loss with them."""
    shifted = {
        scale: shift_frequencies(frequencies, scale * scores, 0)[np.arange(len(targets)), targets]
        for scale in _SCALES
    }

    def compute_losses(scale: float, blend: float) -> NDArray[np.float64]:
        return -np.log((1 - blend) * shifted[scale] + blend * frequencies[targets])

    scale, blend = min(product(_SCALES, _BLENDS), key=lambda pair: compute_losses(*pair) @ weights)
    return scale, blend, compute_losses(scale, blend)


def _fit_trees(
    examples: Examples, fold: int, prior: NDArray[np.float64], sums: list[Terms], seed: int
) -> tuple[Trees, int] | None:
    """Trees trained without one fold, and the number of them that scores best on it."""
    from catboost import CatBoost, Pool

    training, held_out = (
        examples.select_rows(np.flatnonzero(rows))
        for rows in (examples.folds != fold, examples.folds == fold)
    )
    if not len(held_out) or len(np.unique(training.targets)) < max(len(prior), 2):
        return None
    inputs, matrix = select_inputs(training, sums)
    if not inputs:
        return None
    is_binary, row_count = len(prior) == 2, len(examples)
    initial_scores = prior[1:] - prior[0] if is_binary else prior

    def build_pool(columns: NDArray[np.float32], part: Examples) -> Pool:
        baseline = np.tile(initial_scores, (len(part), 1))
        return Pool(columns.T, part.targets, weight=part.weights, baseline=baseline, thread_count=1)

    model = CatBoost(
        {
            "loss_function": "Logloss" if is_binary else "MultiClass",
            "iterations": _MAX_TREE_COUNT,
            # More rows allow larger steps, which keeps the number of trees down.
            "learning_rate": _LEARNING_RATE * float(np.clip((row_count / 3000) ** 0.3, 0.9, 2)),
            "depth": _DEPTH if row_count < _LARGE_ROW_COUNT else _LARGE_DEPTH,
            "border_count": 32 if row_count < 10_000 else 128,
            "rsm": min(1, _INPUTS_PER_SPLIT / len(inputs)),
            "bootstrap_type": "No",
            "leaf_estimation_iterations": 1,
            "boost_from_average": False,
            "early_stopping_rounds": _EARLY_STOPPING_ROUNDS,
            "use_best_model": False,
            "random_seed": seed,
            "thread_count": 1,
            "allow_writing_files": False,
            "logging_level": "Silent",
        }
    )
    validation = build_pool(read_inputs(inputs, held_out.states), held_out)
    model.fit(build_pool(matrix, training), eval_set=validation)
    return export_trees(model, inputs, len(prior)), model.get_best_iteration() + 1


def export_trees(model: Any, inputs: tuple[Input, ...], group_count: int) -> Trees:
    """A CatBoost model's trees as arrays. CatBoost exposes its splits only in a saved file."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "model.json")
        model.save_model(str(path), format="json")
        exported = json.loads(path.read_text(encoding="utf-8"))["oblivious_trees"]
    depth = model.get_params()["depth"]
    splits = np.zeros((len(exported), depth), dtype=np.int64)
    # The levels that a shallower tree lacks send every row the same way.
    borders = np.full(splits.shape, np.inf, dtype=np.float32)
    leaves = np.zeros((len(exported), 2**depth, group_count), dtype=np.float32)
    for index, tree in enumerate(exported):
        levels = tree.get("splits") or []
        splits[index, : len(levels)] = [level["float_feature_index"] for level in levels]
        borders[index, : len(levels)] = [level["border"] for level in levels]
        # A binary model scores only the second group.
        values = np.reshape(tree["leaf_values"], (2 ** len(levels), -1))
        leaves[index, : len(values), group_count - values.shape[1] :] = values
    return Trees(inputs, splits, borders, leaves)


def _merge_trees(members: list[Trees], weight: float) -> Trees:
    """All the members' trees as one model, which reads only the inputs that it splits on."""
    inputs: dict[tuple[Terms, tuple[bytes, ...]], tuple[int, Input]] = {}
    splits = []
    for trees in members:
        new_indices = np.zeros(len(trees.inputs), dtype=np.int64)
        for used in np.unique(trees.splits):
            source = trees.inputs[used]
            arrays = (source.table, source.levels)
            key = source.terms, tuple(array.tobytes() for array in arrays if array is not None)
            new_indices[used] = inputs.setdefault(key, (len(inputs), source))[0]
        splits.append(new_indices[trees.splits])
    return Trees(
        tuple(source for _, source in inputs.values()),
        np.vstack(splits),
        np.vstack([trees.borders for trees in members]),
        np.vstack([trees.leaves for trees in members]) * np.float32(weight),
    )
