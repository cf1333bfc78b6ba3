"""The split search of the rule learner: the condition that best separates the classes.

scikit-learn's trees cannot split on sets of categories, and would prefer a sum of three attributes
to a single one for any gain. Here the gain is penalized by the condition's complexity.
"""

import math
from collections.abc import Iterator
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pm4py_ext._compiling import compile_kernel
from pm4py_ext._display import choose_time_unit
from pm4py_ext.discovery.conditions import Condition, Membership, Range, Terms, add_terms
from pm4py_ext.discovery.examples import find_varying_columns
from pm4py_ext.features.state import Feature, FeatureKind

MIN_LEAF_SIZE = 8
_MAX_SUMMED_ATTRIBUTES = 6
_MAX_LISTED_CATEGORIES = 6
# Below the first split, only this many categorical features are tried: the best ones there.
_MAX_CATEGORICAL_FEATURES = 12
# Factors on the gain, which favour recorded attributes over derived features and sums.
_KIND_FACTORS = {
    FeatureKind.CASE: 1.0,
    FeatureKind.LATEST: 0.99,
    FeatureKind.ACTIVITY: 1.0,
    FeatureKind.PAST: 0.8,
}
_DERIVED_FACTOR, _TERM_COUNT_FACTORS = 0.93, (1.0, 0.8, 0.78)
# A sum must remove this share of the entropy. Sums of unrelated attributes give weaker splits.
_MIN_SUM_GAIN_SHARE = 0.2
# A rounder threshold may lose this many nats, which is within sampling error.
_MAX_ROUNDING_LOSS = 3
_MISSING_CODE = -1


class Split(NamedTuple):
    #: The penalized gain in log-likelihood, in nats.
    gain: float
    sides: tuple[Condition, Condition]


class SplitFinder:
    """Finds splits among subsets of fixed rows, which it sorts once by each numeric feature."""

    def __init__(
        self,
        features: tuple[Feature, ...],
        states: NDArray[np.float64],
        targets: NDArray[np.intp],
        penalty_factor: float = 1.0,
    ) -> None:
        self.features, self.targets, self.penalty_factor = features, targets, penalty_factor
        self.class_count = int(targets.max()) + 1
        counts = np.arange(len(targets) + 1.0)
        self._xlogx = counts * np.log(np.maximum(counts, 1))
        # Calendar days count from an arbitrary weekday in UTC, so their thresholds are unreadable.
        columns = [
            c for c in find_varying_columns(states) if features[c].kind != FeatureKind.CALENDAR
        ]
        self._codes = {
            column: np.nan_to_num(states[:, column], nan=_MISSING_CODE).astype(np.intp)
            for column in columns
            if features[column].categories is not None
        }
        self._sums: list[Terms] = []
        self._values = np.empty((0, len(targets)))
        self._orders = np.empty((0, len(targets)), dtype=np.intp)
        self._add_sums(states, [((c, 1),) for c in columns if c not in self._codes])

        gains = self._scan_rows(np.ones(len(targets), dtype=np.bool_))[:, 0]
        ranked = [self._sums[index][0][0] for index in np.argsort(-gains, kind="stable")]
        summed = [c for c in ranked if features[c].is_recorded][:_MAX_SUMMED_ATTRIBUTES]
        self._add_sums(states, list(_list_signed_sums(sorted(summed))))
        self._factors = np.array([self._get_factor(terms) for terms in self._sums])
        self._extra_terms = np.array([len(terms) - 1 for terms in self._sums])

    def find_split(self, rows: NDArray[np.bool_]) -> Split | None:
        """The split of `rows` with the greatest penalized gain, or None if there is none."""
        if rows.sum() < 2 * MIN_LEAF_SIZE:
            return None
        indices = np.flatnonzero(rows)
        by_column = {column: self._split_categories(indices, column) for column in self._codes}
        if len(self._codes) > _MAX_CATEGORICAL_FEATURES:
            gains = {column: split.gain for column, split in by_column.items() if split}
            best = sorted(gains, key=gains.__getitem__)[-_MAX_CATEGORICAL_FEATURES:]
            self._codes = {column: self._codes[column] for column in sorted(best)}
        splits = [self._split_numbers(rows), *by_column.values()]
        return max(filter(None, splits), key=lambda split: split.gain, default=None)

    def compute_log_likelihood(self, counts: NDArray[np.intp]) -> NDArray[np.float64]:
        """The maximum log-likelihood of class counts along the last axis."""
        return self._xlogx[counts].sum(axis=-1) - self._xlogx[counts.sum(axis=-1)]

    def _add_sums(self, states: NDArray[np.float64], sums: list[Terms]) -> None:
        values = np.reshape([add_terms(states, terms) for terms in sums], (-1, len(states)))
        self._sums += sums
        self._values = np.vstack([self._values, values])
        self._orders = np.vstack([self._orders, np.argsort(values, axis=1)])

    def _scan_rows(self, rows: NDArray[np.bool_]) -> NDArray[np.float64]:
        targets = np.where(rows, self.targets, -1)
        return _scan_thresholds(self._values, self._orders, targets, self.class_count, self._xlogx)

    def _get_factor(self, terms: Terms) -> float:
        kind = self.features[terms[0][0]].kind
        return _KIND_FACTORS.get(kind, _DERIVED_FACTOR) * _TERM_COUNT_FACTORS[len(terms) - 1]

    def _split_numbers(self, rows: NDArray[np.bool_]) -> Split | None:
        if not self._sums:
            return None
        gains, belows, aboves, missing_sides, threshold_counts = self._scan_rows(rows).T
        penalties = np.log(np.maximum(threshold_counts, 1)) + 3 * self._extra_terms
        penalized = gains * self._factors - penalties * self.penalty_factor
        targets = self.targets[rows]
        entropy = -self.compute_log_likelihood(np.bincount(targets))
        penalized[(self._extra_terms > 0) & (gains < _MIN_SUM_GAIN_SHARE * entropy)] = -np.inf
        best = int(penalized.argmax())
        if gains[best] <= 0:
            return None
        terms, side, values = self._sums[best], missing_sides[best], self._values[best, rows]
        features = tuple(self.features[column] for column, _ in terms)

        def score_threshold(threshold: float) -> float:
            is_lower = (values <= threshold) | (np.isnan(values) & (side < 0))
            counts = [np.bincount(targets[part]) for part in (is_lower, ~is_lower)]
            if min(map(np.sum, counts)) < MIN_LEAF_SIZE:
                return -math.inf
            return float(sum(map(self.compute_log_likelihood, counts)))

        bound = math.inf
        if math.isfinite(aboves[best]):
            min_score = score_threshold(belows[best]) - _MAX_ROUNDING_LOSS
            bounds = _list_round_numbers(belows[best], aboves[best], features[0].is_time)
            bound = next(bound for bound in bounds if score_threshold(bound) >= min_score)
        lower = Range(terms, features, -math.inf, bound, bool(side < 0))
        upper = Range(terms, features, bound, math.inf, bool(side > 0))
        return Split(float(penalized[best]), (lower, upper))

    def _split_categories(self, indices: NDArray[np.intp], column: int) -> Split | None:
        terms, feature = ((column, 1),), self.features[column]
        codes = self._codes[column][indices]
        levels, table = _tabulate_levels(codes, self.targets[indices], self.class_count)
        if len(levels) < 2:
            return None
        # The candidates are the levels with the greatest excess, or deficit, of one class.
        sizes, totals = table.sum(axis=1, keepdims=True), table.sum(axis=0)
        excess = (table - sizes * totals / totals.sum()) / (sizes + 5)
        max_size = min(_MAX_LISTED_CATEGORIES, len(levels) - 1)
        rankings = np.argsort(np.hstack([excess, -excess]), axis=0, kind="stable")[:max_size]
        inside = table[rankings].cumsum(axis=0)
        sides = np.stack([inside, totals - inside])
        gains = self.compute_log_likelihood(sides).sum(axis=0) - self.compute_log_likelihood(totals)
        penalties = np.arange(1, max_size + 1)[:, None] * math.log(len(levels))
        penalized = gains * self._get_factor(terms) - penalties * self.penalty_factor
        penalized[sides.sum(axis=-1).min(axis=0) < MIN_LEAF_SIZE] = -np.inf
        size, ranking = np.unravel_index(penalized.argmax(), penalized.shape)
        chosen = set(levels[rankings[: size + 1, ranking]].tolist())
        others = set(levels.tolist()) - chosen
        # "last_activity != a" would seem to contradict a decision that is named after a.
        max_unnegated = _MAX_LISTED_CATEGORIES if feature.kind == FeatureKind.ACTIVITY else 2

        def build_side(included: set[int], excluded: set[int]) -> Membership:
            listed, unlisted = included - {_MISSING_CODE}, excluded - {_MISSING_CODE}
            negated = len(listed) > max(len(unlisted), max_unnegated) or not unlisted
            codes = frozenset(unlisted if negated else listed)
            return Membership(terms, (feature,), codes, negated, _MISSING_CODE in included)

        gain = float(penalized[size, ranking])
        return Split(gain, (build_side(chosen, others), build_side(others, chosen)))


def _tabulate_levels(
    codes: NDArray[np.intp], targets: NDArray[np.intp], class_count: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The codes that occur, from -1 up, and their contingency table with the classes."""
    cell_count = (codes.max() + 2) * class_count
    table = np.bincount((codes + 1) * class_count + targets, minlength=cell_count)
    table = table.reshape(-1, class_count)
    levels = np.flatnonzero(table.any(axis=1))
    return levels - 1, table[levels]


def _list_signed_sums(columns: list[int]) -> Iterator[Terms]:
    """Each sum or difference of two or three columns, once, with the subtracted one last."""
    for size, subtract in product((2, 3), (False, True)):
        for chosen in combinations(columns, size):
            if not subtract:
                yield tuple((column, 1) for column in chosen)
            for last in chosen[-1 if size == 2 else 0 :] if subtract else ():
                yield (*((column, 1) for column in chosen if column != last), (last, -1))


def _list_round_numbers(below: float, above: float, is_time: bool) -> Iterator[float]:
    """Thresholds near the gap between two values, the roundest first, and last `below` itself."""
    unit = choose_time_unit(below)[1] if is_time else 1
    min_decimals = -math.floor(math.log10(max(abs(below), abs(above)) / unit))
    yield 0.0
    for decimals in range(min_decimals, min_decimals + 15):
        for value in ((below + above) / 2, below):
            yield round(float(value) / unit, decimals) * unit + 0.0
    yield float(below)


@compile_kernel(nogil=True)
def _scan_thresholds(
    values: NDArray[np.float64],
    orders: NDArray[np.intp],
    targets: NDArray[np.intp],
    class_count: int,
    xlogx: NDArray[np.float64],
) -> NDArray[np.float64]:
    """The best threshold for each row of `values`. Columns whose target is -1 are skipped.

    Returns the gain, the values just below and above, the side of the missing values
    (-1, 1, or 0 if there are none), and the number of candidate thresholds.
    """
    best = np.zeros((len(values), 5))
    totals, size, unsplit = np.zeros(class_count, dtype=np.intp), 0, 0.0
    for target in targets:
        if target >= 0:
            totals[target] += 1
            size += 1
    for total in totals:
        unsplit += xlogx[total]
    unsplit -= xlogx[size]

    for row in range(len(values)):
        missing, missing_count = np.zeros(class_count, dtype=np.intp), 0
        for column in orders[row, ::-1]:
            if not np.isnan(values[row, column]):
                break
            if targets[column] >= 0:
                missing[targets[column]] += 1
                missing_count += 1
        lower, lower_count, previous = np.zeros(class_count, dtype=np.intp), 0, np.nan
        for column in orders[row]:
            if targets[column] < 0:
                continue
            value = values[row, column]
            if lower_count and value != previous:
                best[row, 4] += 1
                for with_missing in range(2 if missing_count else 1):
                    left = lower_count + with_missing * missing_count
                    if min(left, size - left) < MIN_LEAF_SIZE:
                        continue
                    gain = -xlogx[left] - xlogx[size - left] - unsplit
                    for target in range(class_count):
                        count = lower[target] + with_missing * missing[target]
                        gain += xlogx[count] + xlogx[totals[target] - count]
                    if gain > best[row, 0]:
                        best[row, 0], best[row, 1] = gain, previous
                        best[row, 2] = np.inf if np.isnan(value) else value
                        best[row, 3] = 1 - 2 * with_missing if missing_count else 0
            if np.isnan(value):
                break
            lower[targets[column]] += 1
            lower_count, previous = lower_count + 1, value
    return best
