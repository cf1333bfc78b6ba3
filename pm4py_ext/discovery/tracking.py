"""The markings of running cases, which show the decisions that they have open."""

from collections import deque
from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pm4py_ext._pickling import deserialize, serialize
from pm4py_ext.alignments.search import MAX_STATES, Alignments, align_variants
from pm4py_ext.discovery.points import find_decision_places
from pm4py_ext.logs.encoding import EncodedLog
from pm4py_ext.logs.keys import Label
from pm4py_ext.logs.sequences import compute_starts, find_variants, take_sequences
from pm4py_ext.petri.net import EncodedNet

Tokens: TypeAlias = NDArray[np.int32]

# An appended event that needs a longer search through silent moves counts as a log move.
_MAX_SILENT_MARKINGS = 2000
# Aligning every prefix of a case costs the square of its length. A longer prefix than this is
# aligned only if it is its case's longest or the first after a growth by `_CHECKPOINT_RATIO`.
_MAX_DENSE_LENGTH, _CHECKPOINT_RATIO = 200, 1.2


class MarkingTracker:
    """Indexes the markings that cases reach, and caches the steps between them.

    In an indexed marking, every silent transition that is in conflict with no other has fired.
    A decision is open if its place then holds a token.
    """

    def __init__(self, net: EncodedNet, max_states: int = MAX_STATES) -> None:
        self.net, self.max_states = net, max_states
        indices = {place: index for index, place in enumerate(net.places)}
        #: The net's place for each decision point.
        self.places = [indices[place] for place in find_decision_places(net.places)]
        self._markings: list[Tokens] = []
        self._indices: dict[bytes, int] = {}
        self._steps: dict[tuple[int, Label], int] = {}

    def __getstate__(self) -> dict[str, Any]:
        # Plain pickle overflows the stack on the arcs of a long net.
        return vars(self) | {"net": serialize(self.net)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, net=deserialize(state["net"]))

    def find_markings(
        self, log: EncodedLog, events: NDArray[np.integer] | None = None
    ) -> NDArray[np.intp]:
        """The marking after each of `events`, by an optimal alignment of its case up to there.

        In a very long case, the markings between two aligned prefixes are found event by event.
        """
        events = np.arange(len(log.codes)) if events is None else events
        cases, variants = log.case_of_event[events], log.variants
        stops = variants.starts[variants.of_case[cases]] + events - log.starts[cases] + 1
        stops, prefix_indices = np.unique(stops, return_inverse=True)
        firsts = variants.starts[np.searchsorted(variants.starts, stops) - 1]
        lengths = stops - firsts
        scales = np.log(lengths) // np.log(_CHECKPOINT_RATIO)
        is_aligned = lengths <= _MAX_DENSE_LENGTH
        is_aligned |= (np.diff(firsts, prepend=-1) != 0) | (np.diff(scales, prepend=-1) != 0)
        is_aligned[prefix_indices[_flag_latest(events, cases, log.case_count)]] = True

        markings = np.empty(len(stops), dtype=np.intp)
        starts, indices = take_ranges(firsts[is_aligned], stops[is_aligned])
        markings[is_aligned] = self.align_sequences(starts, variants.codes[indices], log.activities)
        for prefix in np.flatnonzero(~is_aligned).tolist():
            codes = variants.codes[stops[prefix - 1] : stops[prefix]].tolist()
            labels = (log.activities[code] for code in codes)
            markings[prefix] = reduce(self._advance_marking, labels, int(markings[prefix - 1]))
        return markings[prefix_indices]

    def align_sequences(
        self, starts: NDArray[np.int64], codes: NDArray[np.integer], activities: Sequence[Label]
    ) -> NDArray[np.intp]:
        """The marking after each sequence, by an optimal alignment of it as a prefix."""
        prefixes = find_variants(starts, codes)
        alignments = align_variants(
            self.net, prefixes, activities, complete=False, max_states=self.max_states
        )
        indices = [self._index_marking(tokens) for tokens in self.compute_end_tokens(alignments)]
        return np.array(indices, dtype=np.intp)[prefixes.of_case]

    def advance_markings(
        self,
        markings: NDArray[np.integer],
        activities: NDArray[np.integer],
        labels: Sequence[Label],
    ) -> NDArray[np.intp]:
        """The markings after one more event each. An event that cannot fire changes nothing."""
        keys = np.asarray(markings, dtype=np.int64) * len(labels) + activities
        keys, inverse = np.unique(keys, return_inverse=True)
        steps = [(key // len(labels), labels[key % len(labels)]) for key in keys.tolist()]
        return np.array([self._advance_marking(*step) for step in steps], dtype=np.intp)[inverse]

    def find_open_decisions(self, markings: NDArray[np.integer]) -> NDArray[np.bool_]:
        """A row for each marking and a column for each decision point."""
        distinct, inverse = np.unique(markings, return_inverse=True)
        tokens = np.reshape([self._markings[m] for m in distinct], (-1, len(self.net.places)))
        return (tokens[:, self.places] > 0)[inverse]

    def get_marked_places(self, marking: int) -> NDArray[np.bool_]:
        """For each place, whether it holds a token."""
        return self._markings[marking] > 0

    def compute_end_tokens(self, alignments: Alignments) -> Tokens:
        """The marking in which each alignment ends."""
        net, is_firing = self.net, alignments.transitions >= 0
        transitions = alignments.transitions[is_firing]
        starts = compute_starts(is_firing.view(np.int8))[alignments.starts]
        if net.resets.any():
            # The marking equation does not hold with reset arcs.
            runs = (transitions[start:stop] for start, stop in pairwise(starts))
            markings = [reduce(net.fire_transition, run, net.initial) for run in runs]
            return np.reshape(markings, (-1, len(net.places)))
        shape = len(starts) - 1, len(net.transitions)
        firings = sparse.csr_array(
            (np.ones(len(transitions), np.int32), transitions, starts), shape
        )
        return (firings @ self._incidence_matrix).toarray() + net.initial

    def fire_forced_transitions(self, tokens: Tokens) -> tuple[Tokens, list[int]]:
        """Fire the silent transitions without a conflict. Returns the marking and those fired."""
        fired: list[int] = []
        # The bound ends a cycle of such transitions.
        for _ in range(int(self._is_forced.sum()) * (int(tokens.sum()) + 1)):
            enabled = np.flatnonzero(self.net.find_enabled(tokens) & self._is_forced)
            if not len(enabled):
                break
            fired.append(int(enabled[0]))
            tokens = self.net.fire_transition(tokens, fired[-1])
        return tokens, fired

    @cached_property
    def _incidence_matrix(self) -> sparse.csr_array:
        return sparse.csr_array(self.net.produce - self.net.consume)

    @cached_property
    def _is_silent(self) -> NDArray[np.bool_]:
        return np.array([label is None for label in self.net.labels], dtype=np.bool_)

    @cached_property
    def _is_forced(self) -> NDArray[np.bool_]:
        inputs = self.net.consume > 0
        has_conflict = (inputs.sum(axis=0) > 1) | (self.net.final > 0)
        return self._is_silent & inputs.any(axis=1) & ~inputs[:, has_conflict].any(axis=1)

    def _index_marking(self, tokens: Tokens) -> int:
        if (key := tokens.tobytes()) not in self._indices:
            stable = self.fire_forced_transitions(tokens)[0].copy()
            index = self._indices.setdefault(stable.tobytes(), len(self._markings))
            if index == len(self._markings):
                self._markings.append(stable)
            self._indices[key] = index
        return self._indices[key]

    def _advance_marking(self, marking: int, label: Label) -> int:
        if (marking, label) not in self._steps:
            self._steps[marking, label] = self._fire_label(marking, label)
        return self._steps[marking, label]

    def _fire_label(self, marking: int, label: Label) -> int:
        """Search breadth first, through only the silent transitions that lead to the label."""
        net = self.net
        is_goal = np.array([own == label for own in net.labels], dtype=np.bool_)
        is_relevant = is_goal.copy()
        while True:
            inputs = net.consume[is_relevant].any(axis=0)
            added = self._is_silent & ~is_relevant & net.produce[:, inputs].any(axis=1)
            if not added.any():
                break
            is_relevant |= added
        queue, visited = deque([self._markings[marking]]), set[bytes]()
        while queue and len(visited) < _MAX_SILENT_MARKINGS:
            tokens = queue.popleft()
            # Visible transitions come first in the net's order.
            for transition in np.flatnonzero(net.find_enabled(tokens) & is_relevant).tolist():
                successor = net.fire_transition(tokens, transition)
                if is_goal[transition]:
                    return self._index_marking(successor)
                if (key := successor.tobytes()) not in visited:
                    visited.add(key)
                    queue.append(successor)
        return marking


def take_ranges(
    firsts: NDArray[np.int64], stops: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """`take_sequences` for index ranges that may overlap."""
    return take_sequences(np.column_stack([firsts, stops]).ravel(), 2 * np.arange(len(firsts)))


def _flag_latest(
    events: NDArray[np.integer], cases: NDArray[np.int64], case_count: int
) -> NDArray[np.bool_]:
    """For each of `events`, whether no other of its case is later."""
    latest = np.full(case_count, -1)
    np.maximum.at(latest, cases, events)
    return events == latest[cases]
