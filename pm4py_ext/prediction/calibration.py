"""The probability that activities are still to come, and its calibration on validation cases."""

import numpy as np
from scipy.special import expit, logit

from pm4py_ext.prediction.decoding import Decoder
from pm4py_ext.prediction.distributions import SuffixDistribution
from pm4py_ext.prediction.prefixes import Prefixes
from pm4py_ext.prediction.suffixes import Flags, Floats

_MIN_PROBABILITY = 5e-4
# The standard deviation of the prior on slope and intercept, whose mean is the identity.
_PRIOR_DEVIATION = 0.25
# The prefixes of a case share one outcome, so together they count as this many observations.
_OBSERVATIONS_PER_CASE = 2
# The survival model's estimate, which uses no attributes, counts as this many training events.
_PRIOR_SAMPLE_SIZE = 8
_MAX_NEWTON_STEPS, _MAX_CALIBRATED_ACTIVITIES = 25, 40


def predict_calibrated_occurrence(
    distribution: SuffixDistribution, calibration: Floats, codes: list[int]
) -> Floats:
    """The probability that any of `codes` is still to come.

    It is scaled as the activities' own probabilities are, and lies within their Fréchet bounds.
    """
    raw = np.array([distribution.predict_occurrence([code]) for code in codes])
    calibrated = expit(calibration[codes, :1] * _to_log_odds(raw) + calibration[codes, 1:])
    if len(codes) == 1:
        return calibrated[0]
    # The sum of the probabilities counts a suffix once for each of the activities in it.
    union_shares = distribution.predict_occurrence(codes) / np.maximum(raw.sum(axis=0), 1e-300)
    totals = calibrated.sum(axis=0)
    return np.clip(union_shares * totals, calibrated.max(axis=0), np.minimum(totals, 1))


def shrink_estimates(estimates: Floats, sample_sizes: Floats, priors: Floats) -> Floats:
    """Move each estimate towards its prior, the more so the fewer training events it rests on."""
    return estimates + (priors - estimates) * _PRIOR_SAMPLE_SIZE / (
        sample_sizes + _PRIOR_SAMPLE_SIZE
    )


def fit_calibration(decoder: Decoder, prefixes: Prefixes) -> Floats:
    """For each activity, Platt's slope and intercept. Rare activities keep the identity."""
    calibration = np.tile([1.0, 0.0], (decoder.end_code, 1))
    if not len(prefixes):
        return calibration
    batches = decoder.split_batches(prefixes, with_distribution=True)
    distributions = list(map(decoder.predict_distribution, batches))
    actual = prefixes.actual_suffixes
    weight = min(1.0, _OBSERVATIONS_PER_CASE * prefixes.log.case_count / len(prefixes))
    counts = np.bincount(prefixes.history.activities, minlength=decoder.end_code)
    for code in np.argsort(-counts[: decoder.end_code], kind="stable")[:_MAX_CALIBRATED_ACTIVITIES]:
        raw = np.concatenate([own.predict_occurrence([code]) for own in distributions])
        calibration[code] = _fit_platt(_to_log_odds(raw), actual.match_activities([code]), weight)
    return calibration.round(6)


def _fit_platt(log_odds: Floats, outcomes: Flags, weight: float) -> Floats:
    """Newton's method, since scikit-learn shrinks a logistic regression only towards zero."""
    design = np.column_stack([log_odds, np.ones(len(log_odds))])
    prior, precision = np.array([1.0, 0.0]), _PRIOR_DEVIATION**-2
    coefficients = prior.copy()
    for _ in range(_MAX_NEWTON_STEPS):
        fitted = expit(design @ coefficients)
        gradient = weight * (outcomes - fitted) @ design - precision * (coefficients - prior)
        hessian = weight * (design.T * fitted * (1 - fitted)) @ design + precision * np.eye(2)
        coefficients += (step := np.linalg.solve(hessian, gradient).clip(-0.25, 0.25))
        if np.abs(step).max() < 1e-6:
            break
    return coefficients


def _to_log_odds(probabilities: Floats) -> Floats:
    return logit(probabilities.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY))
