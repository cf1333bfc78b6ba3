"""A log as the population of its samples: how to draw one, and how it differs from the log."""

import math

import numpy as np
import pandas as pd
from scipy import sparse

from pm4py_ext.logs.sequences import invert_permutation
from pm4py_ext.valuation.balancing import FeatureGroup, calibrate_weights, select_balanced_cases
from pm4py_ext.valuation.case_features import CaseFeatures
from pm4py_ext.valuation.descriptors import count_items
from pm4py_ext.valuation.problem import POOL, Problem
from pm4py_ext.valuation.transitions import Floats, Integers

_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
#: The error weight and the coverage weight of each group of features.
_TRANSITION_WEIGHTS, _ACTIVITY_WEIGHTS = (1.0, 2.0), (0.1, 0.4)
_LAST_ACTIVITY_WEIGHT = _LENGTH_WEIGHT = _DURATION_WEIGHT = 0.1
#: Each attribute gets the first, unless that would pass the second in all.
_ATTRIBUTE_WEIGHT, _MAX_ATTRIBUTES_WEIGHT = 0.1, 0.5
_DURATION_BIN_COUNT = 20


class Population:
    """A log that is its own pool and reference."""

    def __init__(self, problem: Problem, features: CaseFeatures) -> None:
        self.problem = problem
        self.variants = variants = problem.logs[POOL].variants
        rows = np.repeat(np.arange(len(variants)), variants.lengths)
        self.events = count_items(rows, variants.codes.astype(np.int64), len(variants))
        self.has_activity = self.events.sign()
        self.cells = problem.traces[POOL].counts[:, : problem.counters.cell_count]
        self.last_activities = variants.codes[variants.starts[1:] - 1]
        self._log_mixes = self._compute_mixes(variants.counts)
        self._durations = features.durations
        # Without times, the number of events stands in for the duration.
        sizes = variants.lengths[variants.of_case] if self._durations is None else self._durations
        _, self._ranks, counts = np.unique(sizes, return_inverse=True, return_counts=True)
        self._distribution = counts.cumsum() / len(sizes)
        self._groups = self._build_groups(features)

    def rank_cases(self, size: int, rng: np.random.Generator) -> Integers:
        """All cases, beginning with a balanced sample of `size`. Any prefix is stratified."""
        shuffled = rng.permutation(len(self._ranks))
        ranking = shuffled[self._ranks[shuffled].argsort(kind="stable")]
        sample = select_balanced_cases(self._groups, ranking, size, rng)
        rest = np.delete(ranking, invert_permutation(ranking)[sample])
        return np.concatenate(
            [
                part[np.argsort((0.5 + np.arange(len(part)) * _GOLDEN_RATIO) % 1)]
                for part in (sample, rest)
            ]
        )

    def compute_weights(self, cases: Integers) -> Floats:
        return calibrate_weights(self._groups, cases)

    def _build_groups(self, features: CaseFeatures) -> list[FeatureGroup]:
        of_case = self.variants.of_case
        bins = np.ceil(self._distribution[self._ranks] * _DURATION_BIN_COUNT).astype(np.int64)
        categories = (
            (self.last_activities[of_case].astype(np.int64), _LAST_ACTIVITY_WEIGHT),
            (self.variants.lengths[of_case], _LENGTH_WEIGHT),
            (bins, _DURATION_WEIGHT),
        )
        cases = np.arange(len(of_case))
        weight = min(_ATTRIBUTE_WEIGHT, _MAX_ATTRIBUTES_WEIGHT / max(len(features.attributes), 1))
        return [
            FeatureGroup(self.cells.sorted_indices()[of_case], *_TRANSITION_WEIGHTS),
            FeatureGroup(self.has_activity[of_case], *_ACTIVITY_WEIGHTS),
            *(FeatureGroup(count_items(cases, items, len(cases)), w) for items, w in categories),
            *(FeatureGroup(counts, weight) for counts in features.attributes),
        ]

    def compute_distances(self, cases: Integers) -> dict[str, float]:
        """The total variation from the log in each mix, and Kolmogorov-Smirnov's in durations."""
        distances = {
            name: np.abs(mix - self._log_mixes[name]).sum() / 2
            for name, mix in self._compute_mixes(self._count_variants(cases)).items()
        }
        if self._durations is not None:
            counts = np.bincount(self._ranks[cases], minlength=len(self._distribution))
            gaps = counts.cumsum() / (len(cases) or np.nan) - self._distribution
            distances["case durations"] = np.abs(gaps).max()
        return distances

    def count_coverage(self, cases: Integers) -> dict[str, int]:
        counts = self._count_variants(cases)
        return {
            "cases": len(cases),
            "events": int(counts @ self.variants.lengths),
            "activities": int(np.count_nonzero(counts @ self.events)),
            "distinct transitions": int(np.count_nonzero(counts @ self.cells)),
            "variants": int(np.count_nonzero(counts)),
            "log cases of those variants": int(self.variants.counts[counts > 0].sum()),
        }

    def find_lost_activities(self, cases: Integers) -> pd.Series:
        """The log's events of each activity that these cases lack, commonest first."""
        events, lost = self._find_lost_columns(self.events, cases)
        names = [self.problem.logs[POOL].activities[code] for code in lost]
        return pd.Series(events, pd.Index(names, name="activity"), name="events")

    def find_lost_transitions(self, cases: Integers) -> pd.DataFrame:
        """The log's count of each transition that these cases lack, commonest first."""
        counts, lost = self._find_lost_columns(self.cells, cases)
        names = map(self.problem.counters.decode_cell, lost)
        rows = [(past if self.problem.options.order > 1 else past[0], then) for past, then in names]
        table = pd.DataFrame(rows, columns=["activity", "next_activity"], dtype=object)
        return table.assign(count=counts)

    def compute_activity_rates(self, cases: Integers) -> Floats:
        """For each activity, the share of these cases that have it."""
        return self._count_variants(cases) @ self.has_activity / (len(cases) or np.nan)

    def _find_lost_columns(
        self, occurrences: sparse.csr_array, cases: Integers
    ) -> tuple[Integers, Integers]:
        counts = (self.variants.counts @ occurrences).astype(np.int64)
        lost = np.flatnonzero((counts > 0) & (self._count_variants(cases) @ occurrences == 0))
        lost = lost[np.argsort(-counts[lost], kind="stable")]
        return counts[lost], lost

    def _count_variants(self, cases: Integers) -> Integers:
        return np.bincount(self.variants.of_case[cases], minlength=len(self.variants))

    def _compute_mixes(self, counts: Integers) -> dict[str, Floats]:
        totals = {
            "transitions": counts @ self.cells,
            "last activities": np.bincount(self.last_activities, counts),
            "case lengths": np.bincount(self.variants.lengths, counts),
        }
        return {name: total / (total.sum() or np.nan) for name, total in totals.items()}
