"""Which open decision governs which label, in a given marking."""

from functools import cached_property

import numpy as np

from pm4py_ext.discovery.tracking import MarkingTracker
from pm4py_ext.logs.keys import EOS, Label
from pm4py_ext.prediction.suffixes import Flags, Indices


class GoverningRelation:
    """A decision governs the labels that cannot come next without its token.

    The set of labels that can follow its place is too large: through a join and a loop it can
    include those of a parallel branch, which fire without the token.
    """

    def __init__(self, tracker: MarkingTracker, labels: tuple[Label, ...]) -> None:
        self.tracker, net = tracker, tracker.net
        self._places = np.array(tracker.places, dtype=np.intp)
        is_silent = np.array([label is None for label in net.labels])
        # The end of the case is one more transition, which consumes the final marking.
        self._inputs = (np.vstack([net.consume, net.final]) > 0).astype(np.float32)
        silent_outputs = np.vstack([net.produce * is_silent[:, None], 0 * net.final])
        self._silent_outputs = silent_outputs.astype(np.float32)
        codes = {label: code for code, label in enumerate(labels)}
        transition_codes = np.array([codes.get(label, -1) for label in (*net.labels, EOS)])
        self._has_label = (transition_codes[:, None] == np.arange(len(labels))).astype(np.float32)
        self._label_cache: dict[int, tuple[Flags, dict[int, Flags]]] = {}
        self._skipped_cache: dict[int, Flags] = {}

    @cached_property
    def opened_by_label(self) -> Flags:
        """For each decision point and label, whether its transition has an arc to the place."""
        return self.tracker.net.produce[:, self._places].T @ self._has_label[:-1] > 0

    def find_enabled_labels(self, markings: Indices) -> Flags:
        """For each marking, the labels that can come next."""
        distinct, inverse = np.unique(markings, return_inverse=True)
        return np.array([self._analyze_marking(m)[0] for m in distinct.tolist()])[inverse]

    def find_disabled_labels(self, markings: Indices) -> Flags:
        """For each marking, the labels that occur in the net but cannot come next."""
        return self._has_label.any(axis=0) & ~self.find_enabled_labels(markings)

    def find_governed_labels(self, point: int, markings: Indices) -> Flags:
        """For each marking in which decision `point` is open, the labels that it governs."""
        distinct, inverse = np.unique(markings, return_inverse=True)
        return np.array([self._analyze_marking(m)[1][point] for m in distinct.tolist()])[inverse]

    def find_skipped_decisions(self, markings: Indices, labels: Indices) -> Flags:
        """For each marking and next label, the unopened decisions on every silent path to it."""
        distinct, inverse = np.unique(markings, return_inverse=True)
        tables = np.array([self._find_required_places(m) for m in distinct.tolist()])
        return tables[inverse, :, labels]

    def _find_required_places(self, marking: int) -> Flags:
        if marking not in self._skipped_cache:
            marked = self.tracker.get_marked_places(marking)
            blocked = np.arange(len(marked)) == self._places[:, None]
            reachable = self._find_next_labels(np.tile(marked, (len(blocked), 1)), blocked)
            self._skipped_cache[marking] = self._analyze_marking(marking)[0] & ~reachable
        return self._skipped_cache[marking]

    def _analyze_marking(self, marking: int) -> tuple[Flags, dict[int, Flags]]:
        """The enabled labels, and for each open decision point those that it governs."""
        if marking not in self._label_cache:
            marked = self.tracker.get_marked_places(marking)
            points = np.flatnonzero(marked[self._places])
            # The marking, followed by the marking without each open decision's token.
            variants = np.tile(marked, (len(points) + 1, 1))
            variants[np.arange(len(points)) + 1, self._places[points]] = False
            enabled, *without_token = self._find_next_labels(variants, np.zeros_like(variants))
            governed = (enabled & ~reachable for reachable in without_token)
            self._label_cache[marking] = enabled, dict(zip(points.tolist(), governed, strict=True))
        return self._label_cache[marking]

    def _find_next_labels(self, marked: Flags, blocked: Flags) -> Flags:
        """The labels that silent moves enable from each row's places, avoiding `blocked` ones."""
        # Tokens are never consumed here, which is exact for a block-structured net.
        while True:
            enabled = ~marked @ self._inputs.T == 0
            closure = marked | ((enabled @ self._silent_outputs > 0) & ~blocked)
            if (closure == marked).all():
                return enabled @ self._has_label > 0
            marked = closure
