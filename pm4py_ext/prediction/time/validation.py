"""The choice of a time model's settings, by fitting earlier cases and scoring the latest ones."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.prediction.time.distribution import Distributions
from pm4py_ext.prediction.time.model import TrainingData, fit_model
from pm4py_ext.prediction.time.samples import Samples

_TREE_COUNT = 10
_VALIDATION_SHARE, _MAX_SAMPLE_COUNT, _MIN_CASE_COUNT = 0.25, 5000, 10
_PRIOR_WEIGHTS = (0.02, 0.1, 0.2, 0.35, 0.5, 0.7)
# With fewer validation cases, the choice of a sharpness is mostly noise.
_SHARPNESSES, _MIN_SHARPNESS_CASES = (1.0, 0.9, 1.1), 400
# Where the date is biased, it must lower the loss clearly to be used.
_MAX_DATED_LOSS_RATIO = 0.9


@dataclass(frozen=True)
class Settings:
    """The defaults apply to a log that is too small to validate on."""

    uses_date: bool = False
    prior_weight: float = 0.2
    sharpness: float = 1.0


def select_settings(
    data: TrainingData,
    start_times: NDArray[np.int64],
    rng: np.random.Generator,
    *,
    is_date_biased: bool,
) -> Settings:
    """The settings with the lowest loss. `start_times` holds that of each sample's case.

    The date is biased in a log without its running cases, and is otherwise always a feature.
    """
    is_late = start_times > np.quantile(start_times, 1 - _VALIDATION_SHARE, method="lower")
    case_count = len(np.unique(data.samples.cases[is_late]))
    if case_count < _MIN_CASE_COUNT:
        return Settings()
    early = data.select_rows(~is_late)
    late = data.select_rows(rng.permutation(np.flatnonzero(is_late))[:_MAX_SAMPLE_COUNT])
    factors = _SHARPNESSES if case_count >= _MIN_SHARPNESS_CASES else (1.0,)

    def validate_variant(uses_date: bool) -> tuple[float, Settings]:
        model = fit_model(early if uses_date else early.remove_dates(), _TREE_COUNT, rng)
        tables = model.predict_tables(late.states, late.samples.idle_seconds)
        blends = {weight: model.blend_tables(*tables, weight) for weight in _PRIOR_WEIGHTS}
        weight = min(blends, key=lambda weight: compute_loss(blends[weight], late.samples))
        losses = [compute_loss(blends[weight].scale_log_odds(k), late.samples) for k in factors]
        return min(losses), Settings(uses_date, weight, factors[int(np.argmin(losses))])

    if not is_date_biased:
        return validate_variant(True)[1]
    (loss, settings), (dated_loss, dated_settings) = map(validate_variant, (False, True))
    return dated_settings if dated_loss < _MAX_DATED_LOSS_RATIO * loss else settings


def compute_loss(distributions: Distributions, samples: Samples) -> float:
    """The Brier score, integrated over the times that each sample's follow-up covers."""
    edges, survival = distributions.edges, distributions.survival
    exceeds = samples.remaining_seconds[:, None] > edges
    errors = samples.event_weights[:, None] * (survival - exceeds) ** 2
    errors += samples.censored_weights[:, None] * (1 - survival) ** 2
    is_followed = samples.follow_up_seconds[:, None] >= edges
    return float((errors * is_followed).sum(axis=0) @ np.gradient(edges))
