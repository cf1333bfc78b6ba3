"""The default model: the futures of training prefixes, weighted by the leaves that they share."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from pm4py_ext.features.state import History
from pm4py_ext.logs.sequences import compute_starts
from pm4py_ext.prediction.distributions import SuffixDistribution
from pm4py_ext.prediction.forest.features import FeatureMap
from pm4py_ext.prediction.forest.trees import Trees
from pm4py_ext.prediction.prefixes import Prefixes
from pm4py_ext.prediction.suffixes import Floats, Indices, Suffixes, find_distinct_suffixes

# The weight of a neighbor with another last activity, without and with an idle time.
_OTHER_ACTIVITY_WEIGHT, _OTHER_ACTIVITY_IDLE_WEIGHT = 0.1, 1e-30
# A neighbor that continued within the idle time counts only if there is no other evidence.
_SHORTER_WAIT_WEIGHT = 1e-9
# The weight of a neighbor's own wait, beside the censoring model's smoother likelihood.
_OWN_WAIT_WEIGHT = 0.01


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees, and for each leaf the training events whose prefixes reach it (its neighbors)."""

    features: FeatureMap
    trees: Trees
    #: Node `n` holds the events `leaf_events[leaf_starts[n]:leaf_starts[n + 1]]`.
    leaf_starts: NDArray[np.int64]
    leaf_events: NDArray[np.int32]
    #: The training cases. An attribute has a value only where an event changes it.
    cases: History
    max_suffix_length: int

    default_decoding = "min-risk"
    validation_losses = ()
    is_sampled = False

    @property
    def end_code(self) -> int:
        return len(self.features.schema.activities)

    @cached_property
    def last_events(self) -> NDArray[np.int64]:
        """For each training event, the last one of its case."""
        return np.repeat(self.cases.starts[1:] - 1, np.diff(self.cases.starts))

    @cached_property
    def next_labels(self) -> Indices:
        labels = np.roll(self.cases.activities, -1)
        labels[self.cases.starts[1:] - 1] = self.end_code
        return labels

    @cached_property
    def waits(self) -> Floats:
        """The seconds from each training event to the next; infinite after a case's last."""
        waits = np.append(np.diff(self.cases.seconds), np.inf)
        waits[self.cases.starts[1:] - 1] = np.inf
        return waits

    @cached_property
    def occurrence_keys(self) -> NDArray[np.int64]:
        """The events as sorted keys of activity and index, to find an activity's next event."""
        count = len(self.cases.activities)
        keys = self.cases.activities.astype(np.int64) * count + np.arange(count)
        return np.append(np.sort(keys), np.iinfo(np.int64).max)

    @cached_property
    def _suffixes(self) -> tuple[Suffixes, csr_array]:
        """The distinct suffixes, and an indicator matrix of the one after each event."""
        suffixes, indices = find_distinct_suffixes(
            self.cases.starts, self.cases.activities, self.max_suffix_length
        )
        row_starts = np.arange(len(indices) + 1, dtype=np.int32)
        return suffixes, csr_array((np.ones(len(indices)), indices.astype(np.int32), row_starts))

    @cached_property
    def _leaf_weights(self) -> csr_array:
        sizes = np.diff(self.leaf_starts)
        weights = np.repeat(1 / np.maximum(sizes, 1), sizes)
        shape = (len(sizes), len(self.cases.activities))
        return csr_array((weights, self.leaf_events, self.leaf_starts.astype(np.int32)), shape)

    def predict_distribution(self, prefixes: Prefixes) -> SuffixDistribution:
        suffixes, indicators = self._suffixes
        weights = self._weight_neighbors(prefixes)
        table = (weights @ indicators).tocoo()
        distribution = SuffixDistribution.from_weights(suffixes, table.row, table.col, table.data)
        sizes = weights.sum(axis=1) ** 2 / weights.power(2).sum(axis=1)
        return replace(distribution, sample_sizes=sizes)

    def start_rollouts(
        self, prefixes: Prefixes, rows: Indices, sample_indices: Indices | None = None
    ) -> "_NeighborRollouts":
        return _NeighborRollouts(self, self._weight_neighbors(prefixes)[rows])

    def drop_neighbors(self, cases: Indices) -> "Forest":
        """The same trees, without the events of `cases` in their leaves."""
        is_dropped = np.isin(np.arange(len(self.cases.starts) - 1), cases)
        is_kept = np.repeat(~is_dropped, np.diff(self.cases.starts))[self.leaf_events]
        starts = compute_starts(is_kept.view(np.uint8))[self.leaf_starts]
        return replace(self, leaf_starts=starts, leaf_events=self.leaf_events[is_kept])

    def _weight_neighbors(self, prefixes: Prefixes) -> csr_array:
        """For each prefix, a weight for each training event."""
        leaves = self.trees.find_leaves(self.features.transform_prefixes(prefixes)).T
        starts = np.arange(len(leaves) + 1, dtype=np.int32) * np.int32(leaves.shape[1])
        shape = (len(leaves), self.trees.node_count)
        reached = csr_array((np.ones(leaves.size), leaves.ravel(), starts), shape)
        weights = reached @ self._leaf_weights
        rows, events = _list_rows(weights), weights.indices
        last_activities = prefixes.history.activities[prefixes.events]
        has_other_activity = self.cases.activities[events] != last_activities[rows]
        weights.data[has_other_activity] *= _OTHER_ACTIVITY_WEIGHT
        if prefixes.idle_seconds is not None:
            idle, waits = prefixes.idle_seconds[rows], self.waits[events]
            factors = np.where(waits >= idle, 1, _SHORTER_WAIT_WEIGHT * (waits + 1) / (idle + 1))
            if prefixes.idle_likelihoods is not None:
                likelihoods = prefixes.idle_likelihoods[rows, self.next_labels[events]]
                factors = likelihoods + _OWN_WAIT_WEIGHT * factors
            factors[has_other_activity] *= _OTHER_ACTIVITY_IDLE_WEIGHT
            weights.data *= factors
        return weights


@dataclass(frozen=True, eq=False)
class _NeighborRollouts:
    """For each suffix being generated, the current events of the neighbors that match it."""

    forest: Forest
    weights: csr_array

    def predict_probabilities(self) -> Floats:
        row_count, label_count = self.weights.shape[0], self.forest.end_code + 1
        labels = self.forest.next_labels[self.weights.indices]
        cells = _list_rows(self.weights) * label_count + labels
        totals = np.bincount(cells, self.weights.data, row_count * label_count)
        totals = totals.reshape(row_count, label_count)
        return totals / totals.sum(axis=1, keepdims=True)

    def append_events(
        self, parents: Indices, labels: Indices
    ) -> tuple["_NeighborRollouts", Floats, Floats]:
        forest, weights = self.forest, self.weights[parents]
        rows, events = _list_rows(weights), weights.indices.astype(np.int64)
        # A minimum-risk suffix may match no neighbor. A neighbor costs 0 if the label is its next
        # activity, 1 if it can skip forward to it, and 2 if not. The cheapest ones are kept.
        offsets, keys = labels[rows] * len(forest.last_events), forest.occurrence_keys
        found = keys[keys.searchsorted(offsets + events + 1)] - offsets
        costs = np.where(found > forest.last_events[events], 2, found > events + 1)
        min_costs = np.minimum.reduceat(costs, weights.indptr[:-1])
        is_kept = costs == min_costs[rows]
        events, rows = np.where(costs < 2, found, events)[is_kept], rows[is_kept]
        starts = np.searchsorted(rows, np.arange(len(parents) + 1))
        weights = csr_array((weights.data[is_kept], events, starts), weights.shape)

        nearest = events[np.lexsort((-weights.data, rows))[starts[:-1]]]
        values = np.where((min_costs < 2)[:, None], forest.cases.values[nearest], np.nan)
        seconds = np.where(min_costs < 2, forest.waits[nearest - 1], 0)
        return _NeighborRollouts(forest, weights), values, seconds


def _list_rows(matrix: csr_array) -> NDArray[np.int64]:
    """The row index of each stored item."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
