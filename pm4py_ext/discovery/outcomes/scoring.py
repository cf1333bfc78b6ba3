"""How well the features predict an outcome on held-out cases."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from pm4py_ext.discovery.conditions import Terms
from pm4py_ext.discovery.examples import Examples
from pm4py_ext.discovery.inputs import select_inputs
from pm4py_ext.discovery.models import read_inputs

Floats = NDArray[np.float64]

# Further folds are held out until this many cases of the rarer class have been scored.
_MIN_SCORED_CLASS_COUNT = 1000
_TREE_COUNT, _STAGE_COUNT = 150, 3
_LARGE_CASE_COUNT = 10_000


def score_held_out(
    examples: Examples, additive_scores: Floats, sums: list[Terms], seed: int
) -> tuple[float, float]:
    """The AUC and the unexplained share of the variance, for the best of a few models.

    They are the additive model, boosted trees at three lengths, and their mean log odds. One
    choice holds for all folds: stopping early in each would find a signal in noise.
    """
    targets, folds = examples.targets, examples.folds
    tree_scores = np.full((_STAGE_COUNT, len(examples)), np.nan)
    for fold in np.unique(folds):
        tree_scores[:, folds == fold] = _predict_fold(examples, folds == fold, sums, seed)
        if np.bincount(targets[folds <= fold], minlength=2).min() >= _MIN_SCORED_CLASS_COUNT:
            break
    rows = np.flatnonzero(~np.isnan(tree_scores[0]))
    targets, folds = targets[rows], folds[rows]
    tree_scores, additive_scores = tree_scores[:, rows], additive_scores[rows]
    candidates = np.vstack([additive_scores, (tree_scores + additive_scores) / 2, tree_scores])
    shares = np.mean((expit(candidates) - targets) ** 2, axis=1) / targets.var()
    # A model that is no better than the constant rate ranks well only by chance.
    aucs = [_compute_auc(targets, scores, folds) for scores in candidates[shares < 1]]
    return max(aucs, default=0.5), min(float(shares.min()), 1.0)


def _compute_auc(targets: NDArray[np.intp], scores: Floats, folds: NDArray[np.int64]) -> float:
    """The mean over the folds, because each fold's model has its own intercept."""
    aucs = [
        roc_auc_score(targets[folds == fold], scores[folds == fold])
        for fold in np.unique(folds)
        if np.ptp(targets[folds == fold])
    ]
    return float(np.mean(aucs or [0.5]))


def _predict_fold(
    examples: Examples, is_held_out: NDArray[np.bool_], sums: list[Terms], seed: int
) -> Floats:
    """By stage of the boosting: the held-out log odds from trees fitted to the other folds."""
    from catboost import CatBoost, Pool

    training = examples.select_rows(np.flatnonzero(~is_held_out))
    intercept = logit((training.targets.sum() + 0.5) / (len(training) + 1))
    has_both_classes = 0 < training.targets.sum() < len(training)
    inputs, matrix = select_inputs(training, sums) if has_both_classes else ((), None)
    if matrix is None or not inputs:
        return np.full((_STAGE_COUNT, 1), intercept)
    model = CatBoost(
        {
            "loss_function": "Logloss",
            "iterations": _TREE_COUNT,
            "learning_rate": float(np.clip(0.06 * (len(training) / 1000) ** 0.4, 0.05, 0.3)),
            "depth": 4 if len(training) < _LARGE_CASE_COUNT else 6,
            "border_count": 64 if len(training) < _LARGE_CASE_COUNT else 254,
            "leaf_estimation_iterations": 1,
            "boost_from_average": True,
            "random_seed": seed,
            "thread_count": 1,
            "allow_writing_files": False,
            "logging_level": "Silent",
        }
    )
    model.fit(Pool(matrix.T, training.targets, thread_count=1))
    held_out = Pool(read_inputs(inputs, examples.states[is_held_out]).T, thread_count=1)
    stages = model.staged_predict(held_out, eval_period=_TREE_COUNT // _STAGE_COUNT, thread_count=1)
    return np.array(list(stages))
