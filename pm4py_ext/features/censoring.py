"""The survival model for right-censoring.

After each event the risks compete: one of the activities comes next, or nothing ever does. A case
without a next event in the export is a censored observation at its idle time.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import spsolve

from pm4py_ext.features.censoring_options import CompletionRule
from pm4py_ext.features.censoring_states import CENSORED, Floats, Indices, StateTree
from pm4py_ext.features.date_range import DateRange
from pm4py_ext.logs.encoding import EncodedLog
from pm4py_ext.logs.keys import Label
from pm4py_ext.stats.life_tables import (
    BIN_COUNT,
    BINS_PER_OCTAVE,
    count_at_risk,
    estimate_hazards,
    find_bins,
)

Events = NDArray[np.integer]

# A mean of equal waits may differ from them by rounding.
_ROUNDING = 1 - 1e-9
_BINS = np.arange(BIN_COUNT)
_BIN_WIDTHS = 2 ** (_BINS / BINS_PER_OCTAVE) - 2 ** ((_BINS - 1) / BINS_PER_OCTAVE)
# A bin with few events takes the shares of its targets from the nearest bins.
_TARGET_KERNEL = np.exp(-np.abs(_BINS[:, None] - _BINS) / BINS_PER_OCTAVE)


@dataclass(frozen=True, eq=False, repr=False)
class CensoringModel:
    """Life tables by state, with the export time and the completion rule of the training log.

    In the methods, `events` holds the index of each prefix's last event, and `idle_seconds` the
    time since then without a further event.
    """

    tree: StateTree
    #: The result of `count_transitions`.
    transitions: pd.DataFrame
    rule: CompletionRule
    #: Nanoseconds since 1970, or None for a log without times.
    as_of: int | None
    date_range: DateRange
    notes: tuple[str, ...] = ()

    @property
    def activities(self) -> tuple[Label, ...]:
        """The labels of the columns that the methods return. Not in the order of a log's."""
        return self.tree.activities

    def estimate_running_probability(
        self, log: EncodedLog, events: Events, idle_seconds: Floats | float
    ) -> Floats:
        """The probability of a further event."""
        states, bins = self._locate_prefixes(log, events, idle_seconds)
        return 1 - self._end_probabilities[states, bins]

    def estimate_idle_probability(
        self, log: EncodedLog, events: Events, idle_seconds: Floats | float
    ) -> Floats:
        """The probability, directly after the event, of no further event for `idle_seconds`."""
        return self._survival[self._locate_prefixes(log, events, idle_seconds)]

    def predict_next_activity(
        self, log: EncodedLog, events: Events, idle_seconds: Floats | float
    ) -> Floats:
        """The probability of each of `activities` as the next one, and last that of none."""
        states, bins = self._locate_prefixes(log, events, idle_seconds)
        probabilities = np.zeros((len(states), len(self.activities) + 1))
        probabilities[:, -1] = self._end_probabilities[states, bins]
        for state, rows in _group_indices(states):
            codes, masses = self._compute_activity_masses(state)
            remaining = masses[:, bins[rows]] / self._survival[state, bins[rows]]
            probabilities[np.ix_(rows, codes)] = remaining.T
        return probabilities

    def compute_survival(
        self, log: EncodedLog, events: Events, idle_seconds: Floats | float
    ) -> Floats:
        """The probability of the idle time given each outcome of `predict_next_activity`."""
        states, bins = self._locate_prefixes(log, events, idle_seconds)
        survival = np.ones((len(states), len(self.activities) + 1))
        for state, rows in _group_indices(states):
            codes, masses = self._compute_activity_masses(state)
            if masses[:, 0].any():
                remaining = masses[:, bins[rows]]
                survival[rows, :-1] = (remaining.sum(axis=0) / masses[:, 0].sum())[:, None]
                survival[np.ix_(rows, codes)] = (remaining / np.maximum(masses[:, :1], 1e-300)).T
        return survival

    def predict_occurrence(
        self,
        log: EncodedLog,
        events: Events,
        idle_seconds: Floats | float,
        labels: Iterable[Label],
    ) -> Floats:
        """The probability that any of `labels` is still to come."""
        selected = set(labels)
        is_hit = np.array([label in selected for label in (*self.activities, None)])[self._roots]
        continuing = sparse.diags_array(1.0 - is_hit) @ self._chain
        hit_probabilities = spsolve(
            (sparse.eye_array(len(is_hit)) - continuing).tocsc(), is_hit.astype(np.float64)
        )
        states, bins = self._locate_prefixes(log, events, idle_seconds)
        probabilities = np.zeros(len(states))
        for state, rows in _group_indices(states):
            targets, masses = self._compute_target_masses(state)
            by_bin = hit_probabilities[targets] @ masses / self._survival[state]
            probabilities[rows] = by_bin[bins[rows]]
        return np.clip(probabilities, 0, 1)

    def _locate_prefixes(
        self, log: EncodedLog, events: Events, idle_seconds: Floats | float
    ) -> tuple[Indices, Indices]:
        """Each prefix's state, and the first bin whose events are still to come."""
        states = self.tree.find_states(log, events)
        idle = np.broadcast_to(np.asarray(idle_seconds, dtype=np.float64), states.shape)
        bins = find_bins(idle)
        has_passed = (idle > 0) & (idle >= self._life_tables[1][states, bins] * _ROUNDING)
        return states, np.minimum(bins + has_passed, BIN_COUNT - 1)

    @cached_property
    def _roots(self) -> Indices:
        roots = np.arange(len(self.tree.split_bits))
        for node, parent in enumerate(self.tree.list_parents().tolist()):
            if parent >= 0:
                roots[node] = roots[parent]
        return roots

    @cached_property
    def _life_tables(self) -> tuple[Floats, Floats]:
        """By node and bin: the hazard, and the mean of the waits."""
        parents, table = self.tree.list_parents(), self.transitions
        cells = table["source"] * 2 * BIN_COUNT + table["bin"]
        cells += (table["target"] == CENSORED) * BIN_COUNT
        counts, seconds = (
            np.bincount(cells, table[name], len(parents) * 2 * BIN_COUNT)
            .astype(np.float64)
            .reshape(-1, 2, BIN_COUNT)
            for name in ("count", "seconds")
        )
        for totals in (counts, seconds):
            totals[len(self.activities)] = totals.sum(axis=0)
            for node in np.flatnonzero(parents >= 0)[::-1]:
                totals[parents[node]] += totals[node]
        waits, idle_times = (seconds / np.maximum(counts, 1)).swapaxes(0, 1)
        # The share of a bin's censored cases that outlast its events. An exact tie does.
        shares = np.clip(0.5 + (idle_times - waits) / _BIN_WIDTHS, 0, 1)
        shares[np.isclose(idle_times, waits, rtol=1 - _ROUNDING, atol=0)] = 1
        at_risk = count_at_risk(counts[:, 0], counts[:, 1], shares * (idle_times > 0))
        # Row -1 stays zero, as the prior of the roots.
        hazards = np.zeros((len(parents) + 1, BIN_COUNT))
        level = np.flatnonzero(parents < 0)
        while len(level):
            priors = hazards[parents[level]]
            hazards[level] = estimate_hazards(counts[level, 0], at_risk[level], priors)
            level = np.flatnonzero(np.isin(parents, level))
        return hazards[:-1], waits

    @cached_property
    def _survival(self) -> Floats:
        """By node and bin: the probability of no event in the earlier bins."""
        survival = np.ones_like(self._life_tables[0])
        np.cumprod(1 - self._life_tables[0][:, :-1], axis=1, out=survival[:, 1:])
        return survival

    @cached_property
    def _end_probabilities(self) -> Floats:
        return self._survival[:, -1:] / self._survival

    @cached_property
    def _observed_by_node(self) -> list[Indices]:
        """By node: the target, bin and count of its uncensored transitions, or else its root's."""
        table = self.transitions[self.transitions["target"] != CENSORED]
        sources, values = table["source"].to_numpy(), table[["target", "bin", "count"]].to_numpy()
        by_leaf = {leaf: values[rows] for leaf, rows in _group_indices(sources)}
        by_root = {root: values[rows] for root, rows in _group_indices(self._roots[sources])}
        by_root[len(self.activities)] = values
        return [
            by_leaf.get(node, by_root.get(root, values[:0]))
            for node, root in enumerate(self._roots.tolist())
        ]

    def _compute_target_masses(self, state: int) -> tuple[Indices, Floats]:
        """The next states, and for each the probability of reaching it in each bin or later."""
        targets, bins, counts = self._observed_by_node[state].T
        targets, rows = np.unique(targets, return_inverse=True)
        table = np.bincount(rows * BIN_COUNT + bins, counts, len(targets) * BIN_COUNT)
        table = table.reshape(-1, BIN_COUNT)
        used_bins = np.unique(bins)
        smoothed = table[:, used_bins] @ _TARGET_KERNEL[used_bins]
        table = table + smoothed / smoothed.sum(axis=0) * (table.sum(axis=0) == 0)
        masses = table / table.sum(axis=0) * self._life_tables[0][state] * self._survival[state]
        return targets, np.cumsum(masses[:, ::-1], axis=1)[:, ::-1]

    def _compute_activity_masses(self, state: int) -> tuple[Indices, Floats]:
        targets, masses = self._compute_target_masses(state)
        codes, rows = np.unique(self._roots[targets], return_inverse=True)
        totals = np.zeros((len(codes), BIN_COUNT))
        np.add.at(totals, rows, masses)
        return codes, totals

    @cached_property
    def _chain(self) -> sparse.csr_array:
        """The probability of each next state, directly after an event."""
        node_count = len(self._roots)
        chain = sparse.lil_array((node_count, node_count))
        for state in np.flatnonzero(self.tree.split_bits < 0).tolist():
            targets, masses = self._compute_target_masses(state)
            chain.rows[state], chain.data[state] = targets.tolist(), masses[:, 0].tolist()
        return chain.tocsr()


def _group_indices(values: Indices) -> Iterator[tuple[int, Indices]]:
    yield from pd.Series(values).groupby(values).indices.items()
