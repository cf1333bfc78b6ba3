"""A few segments of cases with a high or a low rate of the outcome."""

import numpy as np

from pm4py_ext.discovery.conditions import match_conditions
from pm4py_ext.discovery.examples import Examples
from pm4py_ext.discovery.outcomes.dataset import FOLD_COUNT, mask_features, rotate_folds
from pm4py_ext.discovery.rules import MAX_DEPTH, Segment, compute_z_score, learn_segments
from pm4py_ext.features.state import Feature

MAX_HIGH_RULE_COUNT, MAX_RULE_COUNT, MAX_CONDITION_COUNT = 4, 6, 3
_MIN_ODDS_RATIO, _MIN_GAIN_SHARE = 1.25, 0.004
_MIN_UNSUPPORTED_Z = 2.8
# A segment is dropped if better ones of its direction hold more than this share of its cases, or
# if its other cases show less than this share of its deviation.
_MAX_OVERLAP, _MIN_REMAINING_EFFECT = 0.5, 0.5


def find_segments(examples: Examples, max_depth: int = MAX_DEPTH) -> list[Segment]:
    """The segments that the held-out fold confirms. Target 1 is a high rate, and 0 a low one."""
    segments = learn_segments(
        examples, max_depth, min_odds_ratio=_MIN_ODDS_RATIO, min_gain_share=_MIN_GAIN_SHARE
    )
    return [segment for segment in segments if len(segment.conditions) <= MAX_CONDITION_COUNT]


def find_factor_segments(examples: Examples, factors: list[Feature]) -> list[Segment]:
    """Segments on the factors, together and alone, which one tree can miss behind a stronger one.

    The factors have passed cross-validation, so each fold may be held out in turn.
    """
    if not factors:
        return []
    together = mask_features(examples, set(examples.features) - set(factors))
    segments = [
        segment
        for fold in range(FOLD_COUNT)
        for segment in find_segments(rotate_folds(together, fold))
    ]
    for factor in factors:
        alone = mask_features(together, set(factors) - {factor})
        segments += find_segments(alone, 1) or find_segments(rotate_folds(alone, 1), 1)
    return segments


def is_supported(examples: Examples, segment: Segment, factors: list[Feature]) -> bool:
    """Whether a segment rests on the factors, or is beyond doubt on held-out cases alone."""
    features = list_segment_features([segment])
    if any(feature in factors for feature in features):
        # A derived feature that is no factor tends to be an obscure way of stating one.
        return all(feature.is_recorded or feature in factors for feature in features)
    held_out = examples.select_rows(np.flatnonzero(examples.folds == 0))
    matches = match_conditions(segment.conditions, held_out.states)
    products = (matches - matches.mean()) * (held_out.targets - held_out.targets.mean())
    return abs(compute_z_score(products, held_out.blocks)) >= _MIN_UNSUPPORTED_Z


def list_segment_features(segments: list[Segment]) -> list[Feature]:
    return [f for segment in segments for c in segment.conditions for f in c.features]


def select_segments(examples: Examples, segments: list[Segment]) -> list[Segment]:
    """The most significant segments that overlap little: high rates, then low ones."""
    residuals = examples.targets - examples.targets.mean()
    matches = {s: match_conditions(s.conditions, examples.states) for s in segments}
    # Pearson's chi-squared against the other cases, less a cost for each condition.
    scores = {
        segment: residuals[rows].sum() ** 2 / (rows.sum() * (1 - rows.mean()) * residuals.var())
        - 2 * np.log(len(examples)) * len(segment.conditions)
        for segment, rows in matches.items()
    }
    is_covered = np.zeros((2, len(examples)), dtype=np.bool_)
    selected: list[Segment] = []
    for segment in sorted(matches, key=lambda segment: (-segment.target, -scores[segment])):
        rows = matches[segment]
        new_rows = rows & ~is_covered[segment.target]
        if (
            len(selected) < (MAX_HIGH_RULE_COUNT if segment.target else MAX_RULE_COUNT)
            and new_rows.sum() >= (1 - _MAX_OVERLAP) * rows.sum()
            and residuals[new_rows].mean() / residuals[rows].mean() >= _MIN_REMAINING_EFFECT
            # The other side of a split says nothing that `rate_otherwise` does not.
            and all(np.mean(rows != matches[other]) < 0.98 for other in selected)
        ):
            selected.append(segment)
            is_covered[segment.target] |= rows
    return selected
