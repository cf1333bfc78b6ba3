"""Decision labeling of suffixes as they are generated, and the masks that guide them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.discovery.decision_net import DecisionNet, DecisionPoint
from pm4py_ext.features.state import History, StateSchema, compute_features, read_history
from pm4py_ext.logs.keys import EOS, Label
from pm4py_ext.logs.sequences import compute_starts, take_sequences
from pm4py_ext.prediction.governing import GoverningRelation
from pm4py_ext.prediction.prefixes import Prefixes, hash_pairs, take_events
from pm4py_ext.prediction.suffixes import Flags, Floats, Indices

#: A label is admissible from this probability under the decision model (the paper's tau).
SUPPORT_THRESHOLD = 0.2
#: Each prefix is aligned separately, so training labels and tunes on none longer than this.
MAX_ALIGNED_LENGTH = 1000
# The paper's epsilon and alpha.
_MASK_FLOOR, _STRENGTH_DECAY = 1e-3, 0.1


@dataclass(eq=False)
class LazyDecisionNet:
    """A decision net, or the function that discovers it on first use."""

    source: DecisionNet | Callable[[], DecisionNet]

    def resolve_net(self) -> DecisionNet:
        if callable(self.source):
            self.source = self.source()
        return self.source


@dataclass(frozen=True, eq=False)
class OpenDecision:
    """One decision point, and the suffixes in which it is open."""

    point: DecisionPoint
    rows: Indices
    states: Floats
    #: For each of `rows`, the decision model's distribution over the predictor's labels.
    probabilities: Floats
    #: For each of `rows`, the labels that the decision governs.
    is_governed: Flags


@dataclass(frozen=True, eq=False)
class Guide:
    """A decision net, in the label codes of a predictor with `schema`."""

    lazy_net: LazyDecisionNet
    schema: StateSchema
    mask: str
    seed: int

    @property
    def decision_net(self) -> DecisionNet:
        return self.lazy_net.resolve_net()

    @property
    def selects_one_decision(self) -> bool:
        """Whether only one decision applies, drawn from those that the last event opened."""
        return self.mask == "paper"

    @property
    def masks_all_labels(self) -> bool:
        """Whether a decision also weights the labels that it does not govern."""
        return self.mask == "paper"

    @cached_property
    def labels(self) -> tuple[Label, ...]:
        return (*self.schema.activities, EOS)

    @cached_property
    def codes(self) -> dict[Label, int]:
        return {label: code for code, label in enumerate(self.labels)}

    @cached_property
    def relation(self) -> GoverningRelation:
        return GoverningRelation(self.decision_net.tracker, self.labels)

    @cached_property
    def _shares_schema(self) -> bool:
        net_schema = self.decision_net.schema
        return (net_schema.attributes, net_schema.activities) == (
            self.schema.attributes,
            self.schema.activities,
        )

    def add_net_history(self, prefixes: Prefixes) -> Prefixes:
        """Prepare `prefixes` for `start_states`, once for all their batches."""
        if self._shares_schema:
            return prefixes
        return replace(prefixes, net_history=read_history(self.decision_net.schema, prefixes.log))

    def start_states(self, prefixes: Prefixes, rows: Indices | slice = slice(None)) -> "NetStates":
        """The marking and the open decisions after each prefix in `rows`."""
        markings = self.decision_net.tracker.find_markings(prefixes.log, prefixes.events)[rows]
        events, hashes = prefixes.events[rows], prefixes.compute_hashes(self.seed)[rows]
        is_open = self.find_open_decisions(markings, prefixes.history.activities[events], hashes)
        history = prefixes.net_history or prefixes.history
        return NetStates(self, history, events, prefixes.lengths[rows], markings, is_open, hashes)

    def find_open_decisions(
        self, markings: Indices, last_labels: Indices, hashes: NDArray[np.uint64]
    ) -> Flags:
        """For each marking and decision point, whether the mask applies that decision."""
        is_open = self.decision_net.tracker.find_open_decisions(markings)
        if not self.selects_one_decision:
            return is_open
        is_open = is_open & self.relation.opened_by_label[:, last_labels].T
        drawn = (hashes >> np.uint64(1)).astype(np.int64) % np.maximum(is_open.sum(axis=1), 1)
        return is_open & (np.cumsum(is_open, axis=1) == drawn[:, None] + 1)

    def recode_outcomes(self, point: DecisionPoint, probabilities: Floats) -> Floats:
        """Distributions over a point's outcomes, with a column for each label of the predictor."""
        is_known = np.array([label in self.codes for label in point.outcomes], dtype=np.bool_)
        codes = [self.codes[label] for label in point.outcomes if label in self.codes]
        recoded = np.zeros((len(probabilities), len(self.labels)))
        recoded[:, codes] = probabilities[:, is_known]
        return recoded

    def recode_events(self, labels: Indices, values: Floats) -> tuple[Indices, Floats]:
        """Generated events in the schema of the decision net, which may have other categories."""
        if self._shares_schema:
            return labels, values
        net_schema = self.decision_net.schema
        sources = {a.name: (column, a) for column, a in enumerate(self.schema.attributes)}
        recoded = np.full((len(labels), len(net_schema.attributes)), np.nan)
        for column, target in zip(recoded.T, net_schema.attributes, strict=True):
            index, source = sources.get(target.name, (0, None))
            if source is None or (source.categories is None) != (target.categories is None):
                continue
            column[:] = values[:, index]
            if source.categories is not None and target.categories is not None:
                known = ~np.isnan(column)
                column[known] = _recode_labels(source.categories, target.categories, column[known])
        return _recode_labels(self.schema.activities, net_schema.activities, labels), recoded


@dataclass(frozen=True, eq=False)
class NetStates:
    """For each suffix being generated, its marking and the events that form its data state."""

    guide: Guide
    history: History
    events: NDArray[np.int64]
    lengths: NDArray[np.int64]
    markings: Indices
    #: For each suffix and decision point, whether that decision applies at this step.
    is_open: Flags
    hashes: NDArray[np.uint64]
    step: int = 0

    def iterate_open_decisions(self) -> Iterator[OpenDecision]:
        guide = self.guide
        for index, rows, states in self._iterate_data_states(self.is_open):
            point = guide.decision_net.points[index]
            is_governed = guide.relation.find_governed_labels(index, self.markings[rows])
            probabilities = guide.recode_outcomes(point, point.predict_probabilities(states))
            yield OpenDecision(
                point, rows, states, probabilities, is_governed | guide.masks_all_labels
            )

    def iterate_skipped_decisions(self, labels: Indices) -> Iterator[OpenDecision]:
        """The decisions that the next `labels` open and resolve in one step, by silent moves."""
        guide = self.guide
        if guide.selects_one_decision:
            return
        is_skipped = guide.relation.find_skipped_decisions(self.markings, labels)
        for index, rows, states in self._iterate_data_states(is_skipped):
            point = guide.decision_net.points[index]
            recoded = guide.recode_outcomes(
                point, point.opening_model.predict_probabilities(states)
            )
            yield OpenDecision(point, rows, states, recoded, np.ones(recoded.shape, np.bool_))

    def _iterate_data_states(self, applies: Flags) -> Iterator[tuple[int, Indices, Floats]]:
        """Each decision point that applies to some suffixes, with those and their data states."""
        rows = np.flatnonzero(applies.any(axis=1))
        states = compute_features(self.guide.decision_net.schema, self.history, self.events[rows])
        for index in np.flatnonzero(applies.any(axis=0)).tolist():
            selected = applies[rows, index]
            yield index, rows[selected], states[selected]

    def apply_mask(self, probabilities: Floats, strength: float) -> Floats:
        """Move probability towards the decision models' distribution, among governed labels."""
        power, guided = strength * np.exp(-_STRENGTH_DECAY * self.step), probabilities.copy()
        # Sequentially: as a product, decisions that all govern the label after their join would
        # each boost it. Titles, unlike the names of mined places, are the same in each run.
        for decision in sorted(self.iterate_open_decisions(), key=lambda own: own.point.title):
            governed = guided[decision.rows] * decision.is_governed
            masked = governed * (_MASK_FLOOR + (1 - _MASK_FLOOR) * decision.probabilities) ** power
            total, kept = governed.sum(axis=1), masked.sum(axis=1)
            masked *= np.divide(total, kept, out=np.zeros_like(total), where=kept > 0)[:, None]
            guided[decision.rows] = np.where(decision.is_governed, masked, guided[decision.rows])
        return guided

    def find_admissible_labels(self) -> Flags:
        """The labels that every open decision admits; none where no decision is open."""
        admissible = np.repeat(
            np.any(self.is_open, axis=1, keepdims=True), len(self.guide.labels), axis=1
        )
        if not self.guide.masks_all_labels:
            # No decision governs a label that cannot come next, and the loss must not favor it.
            admissible &= ~self.guide.relation.find_disabled_labels(self.markings)
        for decision in self.iterate_open_decisions():
            is_supported = decision.probabilities >= SUPPORT_THRESHOLD
            admissible[decision.rows] &= ~decision.is_governed | is_supported
        return admissible

    def append_events(
        self, parents: Indices, labels: Indices, values: Floats, seconds: Floats
    ) -> "NetStates":
        """Append a generated event to each suffix in `parents`."""
        guide, tracker = self.guide, self.guide.decision_net.tracker
        lengths, last_events = self.lengths[parents] + 1, self.events[parents]
        starts = compute_starts(lengths)
        events = starts[1:] - 1
        sources = np.repeat(last_events + 1 - events, lengths) + np.arange(starts[-1])
        sources[events] = last_events
        history = take_events(self.history, starts, sources)
        history.activities[events], history.values[events] = guide.recode_events(labels, values)
        history.seconds[events] += seconds

        markings = tracker.advance_markings(self.markings[parents], labels, guide.labels)
        hashes = hash_pairs(self.hashes[parents], labels)
        is_open = guide.find_open_decisions(markings, labels, hashes)
        return NetStates(guide, history, events, lengths, markings, is_open, hashes, self.step + 1)

    def realign_rows(self, rows: Indices) -> "NetStates":
        """Align the suffixes in `rows` again, or one skipped activity would block the rest."""
        net = self.guide.decision_net
        if self.guide.selects_one_decision or not len(rows):
            return self
        starts, events = take_sequences(self.history.starts, rows)
        markings, unseen = self.markings.copy(), object()
        markings[rows] = net.tracker.align_sequences(
            starts, self.history.activities[events], (*net.schema.activities, unseen)
        )
        return replace(self, markings=markings, is_open=net.tracker.find_open_decisions(markings))


def _recode_labels(
    source: tuple[Label, ...], target: tuple[Label, ...], codes: NDArray[Any]
) -> Indices:
    known = {label: code for code, label in enumerate(target)}
    table = np.array([*(known.get(label, len(known)) for label in source), len(known)])
    return table[codes.astype(np.intp)]
