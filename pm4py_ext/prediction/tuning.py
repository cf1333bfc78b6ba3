"""Choosing the strength of guidance on validation cases."""

from dataclasses import replace

import numpy as np

from pm4py_ext.prediction.decoding import Decoder
from pm4py_ext.prediction.distributions import SuffixDistribution
from pm4py_ext.prediction.prefixes import Prefixes
from pm4py_ext.prediction.suffixes import Floats
from pm4py_ext.stats.standard_errors import compute_clustered_error

_STRENGTHS = (0.5, 1.0, 2.0)
_MIN_GAIN_IN_STANDARD_ERRORS = 2.5
_MIN_CASE_COUNT = 20


def score_suffixes(decoded: SuffixDistribution, prefixes: Prefixes) -> Floats:
    """Each prefix's DLS with its actual suffix, averaged over its samples if it has several."""
    return decoded.compute_expectation(decoded.compute_dls(prefixes.actual_suffixes.to_texts()))


def tune_guidance(decoder: Decoder, prefixes: Prefixes) -> float:
    """The best strength among those with a significant gain over no guidance, or 0."""
    if len(np.unique(prefixes.cases)) < _MIN_CASE_COUNT:
        return 0.0
    batches = list(decoder.split_batches(decoder.guide.add_net_history(prefixes)))

    def score_strength(strength: float) -> Floats:
        decode = replace(decoder, strength=strength).decode_suffixes
        return np.concatenate([score_suffixes(decode(batch), batch) for batch in batches])

    unguided, best_strength, best_gain = score_strength(0.0), 0.0, 0.0
    for strength in _STRENGTHS:
        gains = score_strength(strength) - unguided
        error = compute_clustered_error(gains, prefixes.cases)
        if gains.mean() > max(best_gain, _MIN_GAIN_IN_STANDARD_ERRORS * error):
            best_strength, best_gain = strength, gains.mean()
        elif gains.mean() <= 0:
            break
    return best_strength
