"""Feature selection for the forest: the attributes that it reads, and sums of numeric ones."""

from itertools import combinations

import numpy as np

from pm4py_ext.discovery.conditions import Terms, add_terms
from pm4py_ext.features.state import StateSchema
from pm4py_ext.features.target_encoding import encode_levels, encode_out_of_fold
from pm4py_ext.prediction.suffixes import Floats, Indices

MAX_ATTRIBUTE_COUNT = 32
_MAX_SUMMED_ATTRIBUTES, _MAX_SUM_COUNT = 6, 3
_QUANTILES = np.linspace(0, 1, 9)[1:-1]
# A sum must explain this many times as much as the best of its terms, and this share in all.
_MIN_GAIN_RATIO, _MIN_SUM_GAIN = 1.1, 0.005


class FeatureSelector:
    """Scores columns by the variance of `residuals` that they explain on other folds.

    `states` has a row for each of a sample of prefixes, and a column for each attribute.
    """

    def __init__(
        self,
        schema: StateSchema,
        states: Floats,
        last_activities: Indices,
        residuals: Floats,
        folds: Indices,
    ) -> None:
        self.schema, self.states, self.residuals, self.folds = schema, states, residuals, folds
        self.activities = np.unique(last_activities, return_inverse=True)[1]
        self.levels = [
            _bin_values(values)
            if attribute.categories is None
            else encode_levels(values, len(attribute.categories))
            for attribute, values in zip(schema.attributes, states.T, strict=True)
        ]

    def select_attributes(self) -> Indices:
        """The sorted indices of the most informative attributes."""
        if len(self.levels) <= MAX_ATTRIBUTE_COUNT:
            return np.arange(len(self.levels))
        gains = np.array([self._compute_gain(levels) for levels in self.levels])
        return np.sort(np.argsort(-gains, kind="stable")[:MAX_ATTRIBUTE_COUNT])

    def select_sums(self, attributes: Indices) -> tuple[Terms, ...]:
        """Sums a - b and a + b - c whose sign is informative. Terms are indices in `attributes`."""
        gains = {
            index: self._compute_gain_by_activity(self.levels[column])
            for index, column in enumerate(attributes.tolist())
            if self.schema.features[column].is_recorded
            and self.schema.features[column].categories is None
        }
        numeric = sorted(sorted(gains, key=lambda index: -gains[index])[:_MAX_SUMMED_ATTRIBUTES])
        candidates: list[Terms] = [((a, 1), (b, -1)) for a, b in combinations(numeric, 2)]
        candidates += [
            ((a, 1), (b, 1), (c, -1))
            for a, b in combinations(numeric, 2)
            for c in numeric
            if c not in (a, b)
        ]
        states, scored = self.states[:, attributes], []
        for terms in candidates:
            with np.errstate(over="ignore", invalid="ignore"):
                signs = np.sign(add_terms(states, terms))
            gain = self._compute_gain_by_activity(encode_levels(signs + 1, 2))
            if gain > max(_MIN_GAIN_RATIO * max(gains[index] for index, _ in terms), _MIN_SUM_GAIN):
                scored.append((-gain, terms))
        return tuple(terms for _, terms in sorted(scored)[:_MAX_SUM_COUNT])

    def _compute_gain_by_activity(self, levels: Indices) -> float:
        return self._compute_gain(self.activities * (levels.max() + 1) + levels)

    def _compute_gain(self, levels: Indices) -> float:
        encoded = encode_out_of_fold(levels, int(levels.max()) + 1, self.residuals, self.folds)
        explained = (encoded * (2 * self.residuals - encoded)).sum()
        return round(float(explained / max((self.residuals**2).sum(), 1e-12)), 9)


def _bin_values(values: Floats) -> Indices:
    """Each value's quantile bin. Missing values have their own."""
    known = np.sort(values[~np.isnan(values)])
    edges = known[(_QUANTILES * len(known)).astype(np.intp)] if len(known) else known
    return np.where(np.isnan(values), len(_QUANTILES) + 1, edges.searchsorted(values))
