"""The features that matter for an outcome beside one another.

They are selected stepwise for an additive logistic model with an effect for each level. A feature
must lower the cross-validated log loss, with a standard error that is clustered by block.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from pm4py_ext.discovery.examples import Examples, find_varying_columns
from pm4py_ext.discovery.outcomes.dataset import FOLD_COUNT
from pm4py_ext.discovery.outcomes.levels import Levels, build_levels
from pm4py_ext.discovery.rules import compute_z_score
from pm4py_ext.features.state import Feature, FeatureKind
from pm4py_ext.features.target_encoding import encode_out_of_fold

Floats = NDArray[np.float64]

MAX_FACTOR_COUNT = 8
_MAX_CANDIDATE_COUNT = 24
# The held-out gain of a noise feature has a negative mean, and exceeds 1.5 standard errors with a
# probability below 0.001.
_MIN_ENTRY_Z, _MIN_RETENTION_Z = 1.5, 1.0
# The period is one test, not one of many, and its gain lies in few blocks.
_ENTRY_Z_BY_KIND = {FeatureKind.PERIOD: _MIN_RETENTION_Z}
_MIN_GAIN_SHARE = 0.002
# The ridge penalty on each level's log odds, and the largest Newton step.
_PENALTY, _MAX_STEP = 2.0, 2.0
_SWEEP_COUNT = 3
_STRATUM_COUNT = 20
# An attribute is a proxy for the period if less than this share of its association is left within
# time strata, and that remainder is not significant.
_MAX_PROXY_SHARE, _MAX_PROXY_Z, _MIN_MARGINAL_Z = 0.25, 2.5, 4.0


@dataclass(frozen=True, eq=False)
class Factor:
    levels: Levels
    #: The share of the outcome's entropy that is lost on held-out cases without this factor.
    importance: float
    #: By level: the model's rate if every case had that level and kept its other factors.
    adjusted_rates: Floats


class AdditiveModel:
    """One ridge logistic model for each held-out fold, fitted by backfitting."""

    def __init__(self, examples: Examples) -> None:
        self.examples = examples
        self._is_training = examples.folds != np.arange(FOLD_COUNT)[:, None]
        counts = self._is_training @ examples.targets
        intercepts = logit((counts + 0.5) / (self._is_training.sum(axis=1) + 1))
        #: By fold and example: the log odds.
        self.scores = np.repeat(intercepts[:, None], len(examples), axis=1)
        #: By factor, fold and level.
        self.effects: dict[Levels, Floats] = {}

    def get_held_out_scores(self) -> Floats:
        return self.scores[self.examples.folds, np.arange(len(self.examples))]

    def compute_losses(self, shifts: Floats | float = 0.0) -> Floats:
        """Each example's held-out log loss, with `shifts` added to its log odds."""
        signs = 1 - 2 * self.examples.targets
        return np.logaddexp(0, signs * (self.get_held_out_scores() + shifts))

    def estimate_gains(self, candidates: list[Levels]) -> list[Floats]:
        """For each candidate, each example's held-out gain from one Newton step on it."""
        derivatives, losses, folds = (
            self._compute_derivatives(),
            self.compute_losses(),
            self.examples.folds,
        )
        return [
            losses - self.compute_losses(self._find_step(levels, derivatives)[folds, levels.codes])
            for levels in candidates
        ]

    def add_factor(self, levels: Levels) -> None:
        self.effects = {levels: np.zeros((FOLD_COUNT, len(levels.conditions)))} | self.effects
        self._refit_effects()

    def drop_factor(self, levels: Levels) -> "AdditiveModel":
        """A refitted copy without this factor."""
        model = copy(self)
        model.effects = {other: e for other, e in self.effects.items() if other is not levels}
        model.scores = self.scores - self.effects[levels][:, levels.codes]
        model._refit_effects()
        return model

    def compute_adjusted_rates(self, levels: Levels) -> Floats:
        effects = self.effects[levels].mean(axis=0)
        others = self.scores.mean(axis=0) - effects[levels.codes]
        return np.array([expit(others + effect).mean() for effect in effects])

    def _refit_effects(self) -> None:
        for _ in range(_SWEEP_COUNT):
            for levels in self.effects:
                step = self._find_step(levels, self._compute_derivatives())
                self.effects[levels] = self.effects[levels] + step
                self.scores = self.scores + step[:, levels.codes]
            gradients, hessians = (values.sum(axis=1) for values in self._compute_derivatives())
            self.scores += np.clip(gradients / (hessians + 1e-9), -_MAX_STEP, _MAX_STEP)[:, None]

    def _compute_derivatives(self) -> tuple[Floats, Floats]:
        rates = expit(self.scores)
        gradients = (self.examples.targets - rates) * self._is_training
        return gradients, rates * (1 - rates) * self._is_training

    def _find_step(self, levels: Levels, derivatives: tuple[Floats, Floats]) -> Floats:
        gradients, hessians = (
            np.array([np.bincount(levels.codes, row, len(levels.conditions)) for row in values])
            for values in derivatives
        )
        steps = (gradients - _PENALTY * self.effects.get(levels, 0)) / (hessians + _PENALTY)
        return np.clip(steps, -_MAX_STEP, _MAX_STEP)


def select_factors(examples: Examples, candidates: list[Levels]) -> tuple[list[Factor], Floats]:
    """The factors by decreasing importance, and each example's held-out log odds."""
    model = AdditiveModel(examples)
    entropy = model.compute_losses().sum()

    def is_significant(gains: Floats, min_z: float) -> bool:
        is_large = gains.sum() >= _MIN_GAIN_SHARE * entropy
        return bool(is_large and compute_z_score(gains, examples.blocks) >= min_z)

    marginal_gains = np.array([gains.sum() for gains in model.estimate_gains(candidates)])
    candidates = [
        candidates[i] for i in np.sort(np.argsort(-marginal_gains)[:_MAX_CANDIDATE_COUNT])
    ]
    # A unit is preferred to the budgets within it, which enter only for what they add.
    for tier in ([c for c in candidates if not c.is_secondary], candidates):
        while len(model.effects) < MAX_FACTOR_COUNT:
            remaining = [levels for levels in tier if levels not in model.effects]
            totals = {
                levels: gains.sum()
                for levels, gains in zip(remaining, model.estimate_gains(remaining), strict=True)
                if is_significant(gains, _ENTRY_Z_BY_KIND.get(levels.feature.kind, _MIN_ENTRY_Z))
            }
            if not totals:
                break
            model.add_factor(max(totals, key=totals.__getitem__))
        if tier is not candidates:
            model = _eliminate_factors(model, is_significant)

    factors = [
        Factor(
            levels,
            max((model.drop_factor(levels).compute_losses() - model.compute_losses()).sum(), 0)
            / entropy,
            model.compute_adjusted_rates(levels),
        )
        for levels in model.effects
    ]
    return sorted(factors, key=lambda factor: -factor.importance), model.get_held_out_scores()


def _eliminate_factors(
    model: AdditiveModel, is_significant: Callable[[Floats, float], bool]
) -> AdditiveModel:
    """Drop each factor that later ones have made redundant, from the earliest on."""
    for levels in reversed(list(model.effects)):
        reduced = model.drop_factor(levels)
        if not is_significant(reduced.compute_losses() - model.compute_losses(), _MIN_RETENTION_Z):
            model = reduced
    return model


def find_period_proxies(examples: Examples) -> list[Feature]:
    """The features whose association with the outcome vanishes among cases of the same time."""
    # The period, if there is one, is the last feature.
    if not examples.features or examples.features[-1].kind != FeatureKind.PERIOD:
        return []
    days = examples.states[:, -1]
    strata = np.searchsorted(np.quantile(days, np.arange(1, _STRATUM_COUNT) / _STRATUM_COUNT), days)
    sizes = np.maximum(np.bincount(strata), 1)

    def center_within_strata(values: Floats) -> Floats:
        return values - (np.bincount(strata, values) / sizes)[strata]

    residuals = examples.targets - examples.targets.mean()
    local_residuals = center_within_strata(residuals)
    proxies = []
    for column in find_varying_columns(examples.states[:, :-1]):
        levels = build_levels(examples, column, [])
        level_count = len(levels.conditions)
        effects = encode_out_of_fold(levels.codes, level_count, residuals[:, None], examples.folds)
        total = effects[:, 0] * residuals
        within = center_within_strata(effects[:, 0]) * local_residuals
        if (
            total.sum() > _MIN_MARGINAL_Z * np.linalg.norm(total)
            and within.sum() < _MAX_PROXY_SHARE * total.sum()
            and compute_z_score(within, strata) < _MAX_PROXY_Z
        ):
            proxies.append(levels.feature)
    return proxies
