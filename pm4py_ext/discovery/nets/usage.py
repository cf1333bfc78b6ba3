"""How the aligned cases use a net: the counts from which the effect of an edit is estimated."""

from collections import defaultdict
from functools import cached_property
from itertools import count

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.alignments.precision_language import SILENT
from pm4py_ext.discovery.nets.scoring import NetScore
from pm4py_ext.discovery.nets.structure import SOURCE, Net, find_unused_place, group_by_input
from pm4py_ext.discovery.nets.traces import Traces
from pm4py_ext.logs.sequences import compute_starts, take_sequences

#: The columns of a row of counts. Each sums over firings: their share of the log's events, the
#: fitness lost if each became a deviation, their part of precision's numerator, and the number of
#: prefixes during which their token was waiting.
EVENT_SHARE, FITNESS, OBSERVED, WAITING = range(4)


class NetUsage:
    """`transitions` and `counts` have a row for each token that an aligned variant consumes."""

    def __init__(self, net: Net, score: NetScore, traces: Traces) -> None:
        self.net, self.score, self.traces = net, score, traces
        self.consumers = group_by_input(net)
        self.place_count = find_unused_place(net)
        self.new_places = count(self.place_count)
        moves = score.moves
        firings = np.flatnonzero(moves.transitions >= 0)
        transitions = moves.transitions[firings]
        move_count = len(moves.transitions)

        rows, self._places = _list_arc_ends([t.inputs for t in net], transitions)
        self._moves = firings[rows]
        self.transitions = transitions[rows]
        rows, places = _list_arc_ends([t.outputs for t in net], transitions)
        productions = np.sort(places * move_count + firings[rows])
        # In a safe net, a token comes from the last move that marked its place. SOURCE has none.
        earlier = np.searchsorted(productions, self._places * move_count + self._moves) - 1
        self._producing_moves = productions[earlier] % move_count

        visible_before = compute_starts(moves.is_visible.view(np.int8))
        run_ends = visible_before[compute_starts(np.bincount(moves.variants))[1:]]
        variants, next_visible = moves.variants[self._moves], visible_before[self._moves]
        has_next = next_visible < run_ends[variants]
        waited = next_visible - visible_before[self._producing_moves + 1]
        self.counts = self.count_moves(self._moves)
        case_counts = traces.case_counts[variants]
        observed = np.append(score.observed_counts, 0)[next_visible]
        self.counts[:, OBSERVED] = case_counts * has_next * observed
        self.counts[:, WAITING] = case_counts * (np.where(self._places == SOURCE, 0, waited))
        self.counts[:, WAITING] += case_counts * has_next

    def count_moves(self, moves: NDArray[np.int64]) -> NDArray[np.float64]:
        """A row of counts for each of these moves, with `EVENT_SHARE` and `FITNESS` filled in."""
        variants, case_counts = self.score.moves.variants[moves], self.traces.case_counts
        counts = np.zeros((len(moves), 4))
        counts[:, EVENT_SHARE] = (case_counts / self.traces.event_counts.sum())[variants]
        counts[:, FITNESS] = (case_counts * self.score.deviation_losses / case_counts.sum())[
            variants
        ]
        return counts

    @cached_property
    def transition_counts(self) -> NDArray[np.float64]:
        """A row of counts for each transition."""
        input_counts = np.array([len(transition.inputs) for transition in self.net])
        return sum_rows(self.transitions, self.counts, len(self.net)) / input_counts[:, None]

    @cached_property
    def waiting_counts(self) -> NDArray[np.float64]:
        """For each place, the number of prefixes after which it holds a token."""
        return np.bincount(self._places, self.counts[:, WAITING], self.place_count).astype(float)

    def count_by_producer(self, place: int) -> tuple[list[int], NDArray[np.float64]]:
        """The transitions that marked `place`, and counts by those and by its consumers."""
        rows, consumers = self.rows_by_place[place], self.consumers[place]
        producers, producer_of_row = np.unique(
            self.score.moves.transitions[self._producing_moves[rows]], return_inverse=True
        )
        cells = producer_of_row * len(consumers) + np.searchsorted(
            consumers, self.transitions[rows]
        )
        counts = sum_rows(cells, self.counts[rows], len(producers) * len(consumers))
        return producers.tolist(), counts.reshape(len(producers), len(consumers), 4)

    @cached_property
    def next_rows(self) -> NDArray[np.int64]:
        """For each row, one in which a token that it produced is consumed, or -1."""
        rows = np.flatnonzero(self._places != SOURCE)
        row_of_move = np.full(len(self.score.moves.transitions), -1)
        row_of_move[self._producing_moves[rows]] = rows
        return row_of_move[self._moves]

    @cached_property
    def next_labels(self) -> dict[int, int]:
        """For each place, a bit for each label that it leads to through silent transitions."""
        masks: dict[int, int] = defaultdict(int)
        silent = []
        for label, inputs, outputs in self.net:
            for place in inputs:
                if label == SILENT:
                    silent += [(place, output) for output in outputs]
                else:
                    masks[place] |= 1 << label
        while changed := [(p, q) for p, q in silent if masks[q] & ~masks[p]]:
            for place, output in changed:
                masks[place] |= masks[output]
        return masks

    @cached_property
    def own_label_counts(self) -> NDArray[np.int64]:
        """For each transition, the labels that its input place allows only through it."""
        masks = [0 if t.label == SILENT else 1 << t.label for t in self.net]
        for index, transition in enumerate(self.net):
            for place in transition.outputs if transition.label == SILENT else ():
                masks[index] |= self.next_labels[place]
        counts = np.zeros(len(self.net), dtype=np.int64)
        for consumers in self.consumers.values():
            once = twice = 0
            for index in consumers:
                once, twice = once | masks[index], twice | once & masks[index]
            counts[consumers] = [(masks[index] & ~twice).bit_count() for index in consumers]
        return counts

    @cached_property
    def rows_by_place(self) -> list[NDArray[np.int64]]:
        ends = np.bincount(self._places, minlength=self.place_count).cumsum()
        return np.split(self._places.argsort(), ends[:-1])


def sum_rows(
    groups: NDArray[np.integer], rows: NDArray[np.float64], group_count: int
) -> NDArray[np.float64]:
    return np.column_stack([np.bincount(groups, column, group_count) for column in rows.T])


def _list_arc_ends(
    places: list[tuple[int, ...]], transitions: NDArray[np.int32]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For each of the `places` of each of `transitions`, its row there and the place."""
    lengths = np.array([len(ends) for ends in places])
    _, positions = take_sequences(compute_starts(lengths), transitions)
    rows = np.repeat(np.arange(len(transitions)), lengths[transitions])
    return rows, np.array([place for ends in places for place in ends])[positions]
