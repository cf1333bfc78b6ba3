"""A feature's values grouped into a few levels, each of which is a condition."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pm4py_ext._display import choose_time_unit
from pm4py_ext.discovery.conditions import Condition, Membership, Range
from pm4py_ext.discovery.examples import Examples
from pm4py_ext.features.state import Feature, FeatureKind

MAX_CATEGORY_COUNT = 30
_MIN_LEVEL_SIZE = 10
_RANGE_COUNT, _PERIOD_COUNT = 5, 8
# A quantile is no edge if fewer than this share of the cases lie between it and a rule's bound.
_MIN_RANGE_SHARE = 0.07


@dataclass(frozen=True, eq=False)
class Levels:
    """A partition of the examples by one feature."""

    feature: Feature
    conditions: list[Condition]
    #: By example: the index of the condition that it matches.
    codes: NDArray[np.intp]
    #: Whether it is hard to read: an average of earlier events, or very many categories.
    is_secondary: bool = False


def build_levels(examples: Examples, column: int, bounds: list[float]) -> Levels:
    """The frequent categories, or ranges between rounded quantiles and the rules' `bounds`."""
    feature, values = examples.features[column], examples.states[:, column]
    terms, features, is_missing = ((column, 1),), (feature,), np.isnan(values)
    known = values[~is_missing]
    conditions: list[Condition]
    is_secondary = feature.kind == FeatureKind.PAST
    if feature.categories is None:
        edges = _find_edges(feature, np.sort(known), bounds)
        limits = pairwise([-math.inf, *edges, math.inf])
        conditions = [Range(terms, features, low, high, False) for low, high in limits]
        conditions.append(Range(terms, features, math.inf, math.inf, True))
        known_codes = np.searchsorted(edges, known)
    else:
        counts = np.bincount(known.astype(np.intp))
        frequent = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= _MIN_LEVEL_SIZE)]
        is_secondary |= len(frequent) > MAX_CATEGORY_COUNT
        listed = frequent[:MAX_CATEGORY_COUNT].tolist()
        conditions = [Membership(terms, features, frozenset([c]), False, False) for c in listed]
        conditions.append(Membership(terms, features, frozenset(listed), True, False))
        conditions.append(Membership(terms, features, frozenset(), False, True))
        table = np.full(len(counts), len(listed))
        table[listed] = np.arange(len(listed))
        known_codes = table[known.astype(np.intp)]
    codes = np.full(len(values), len(conditions) - 1)
    codes[~is_missing] = known_codes
    is_used = np.bincount(codes, minlength=len(conditions)) > 0
    conditions = [conditions[index] for index in np.flatnonzero(is_used)]
    return Levels(feature, conditions, (np.cumsum(is_used) - 1)[codes], is_secondary)


def _find_edges(feature: Feature, values: NDArray[np.float64], bounds: list[float]) -> list[float]:
    """Ascending upper bounds of ranges, each of which holds some of the sorted `values`."""
    if not len(values):
        return []
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= _PERIOD_COUNT:
        return distinct[:-1].tolist()
    count = _PERIOD_COUNT if feature.kind == FeatureKind.PERIOD else _RANGE_COUNT
    quantiles = values[np.arange(1, count) * len(values) // count]
    step = np.diff(np.unique([values[0], *quantiles, values[-1]])).min()
    candidates = [_round_edge(feature, float(quantile), float(step)) for quantile in quantiles]
    if counts[-1] > len(values) / count:
        # A maximum that many cases share is no upper bound, but needs a range of its own.
        candidates.append(float(distinct[-2]))
    positions = np.searchsorted(values, bounds, side="right")
    edges = dict(zip(positions.tolist(), bounds, strict=True))
    for edge in candidates:
        position = int(np.searchsorted(values, edge, side="right"))
        if np.all(np.abs(positions - position) >= _MIN_RANGE_SHARE * len(values)):
            edges.setdefault(position, edge)
    return [edges[position] for position in sorted(edges) if 0 < position < len(values)]


def _round_edge(feature: Feature, value: float, step: float) -> float:
    """A round number near `value`, where `step` is the smallest distance between quantiles."""
    if feature.kind == FeatureKind.PERIOD:
        month = np.datetime64(int(value) + 15, "D").astype("datetime64[M]")
        return float(month.astype("datetime64[D]").astype(int) - 1) if step >= 20 else value
    unit = choose_time_unit(value)[1] if feature.is_time else 1
    precision = max(step, abs(value) / 10 if abs(value) < 100 * step else 0) / unit
    return round(value / unit, -math.floor(math.log10(precision / 2))) * unit + 0.0
