"""Token descent: for each firing at a decision point, the events before and after it."""

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pm4py_ext._compiling import compile_kernel
from pm4py_ext.alignments.search import DEVIATION_COST, Alignments, align_variants
from pm4py_ext.discovery.options import DecisionOptions
from pm4py_ext.discovery.tracking import MarkingTracker
from pm4py_ext.logs.encoding import EncodedLog
from pm4py_ext.logs.keys import EOS, Label
from pm4py_ext.logs.sequences import compute_starts, find_variants, take_sequences

#: For each transition, where its places start in the second array.
Arcs: TypeAlias = tuple[NDArray[np.int64], NDArray[np.int64]]
_NO_OUTCOME = np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False)
class Decisions:
    """The decisions at one point, by case and then in firing order.

    The event `~c`, a negative number, is the start of case `c`.
    """

    cases: NDArray[np.int64]
    #: The latest event that the token descends from.
    openings: NDArray[np.int64]
    #: The event whose data state is used. It is the opening event unless `state` is "fired".
    cuts: NDArray[np.int64]
    #: The event that shows the outcome, or -1 if there is none.
    outcomes: NDArray[np.int64]
    #: Whether the token was still in the place at the end of the alignment.
    is_pending: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.cases)

    def __getitem__(self, rows: Any) -> "Decisions":
        return Decisions(*(getattr(self, field.name)[rows] for field in fields(self)))

    def find_stops(self, log: EncodedLog) -> NDArray[np.int64]:
        """Each outcome's event, or the index after the case's last event."""
        return np.where(self.outcomes < 0, log.starts[self.cases + 1], self.outcomes)

    def encode_targets(self, log: EncodedLog, labels: tuple[Label, ...]) -> NDArray[np.intp]:
        """Each outcome's index in `labels`, or -1 if it is not among them."""
        indices = {label: index for index, label in enumerate(labels)}
        table = np.array([indices.get(label, -1) for label in (*log.activities, EOS)])
        return table[get_codes(log, self.outcomes)]


def get_codes(log: EncodedLog, events: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each event's activity code, and `len(log.activities)` for a negative event."""
    return np.where(events < 0, len(log.activities), log.codes[np.maximum(events, 0)])


class Replay:
    """A log's alignments with a net, followed token by token, once for each variant.

    A case that `is_running` is aligned as a prefix if that takes fewer deviations.
    """

    def __init__(
        self,
        tracker: MarkingTracker,
        log: EncodedLog,
        options: DecisionOptions,
        is_running: NDArray[np.bool_] | None = None,
    ) -> None:
        self.log, self._is_cut_at_firing, net = log, options.state == "fired", tracker.net
        align = partial(
            align_variants,
            net,
            activities=log.activities,
            max_states=tracker.max_states,
            n_jobs=options.n_jobs,
            show_progress_bar=options.show_progress_bar,
        )
        runs = align(log.variants)
        self._run_of_case = log.variants.of_case.copy()
        deviations = (runs.costs // DEVIATION_COST)[self._run_of_case]
        if is_running is not None and len(cases := np.flatnonzero(is_running & (deviations > 0))):
            starts, events = take_sequences(log.starts, cases)
            prefixes = find_variants(starts, log.codes[events])
            prefix_runs = align(prefixes, complete=False)
            is_better = (prefix_runs.costs // DEVIATION_COST)[prefixes.of_case] < deviations[cases]
            self._run_of_case[cases[is_better]] = len(runs.costs) + prefixes.of_case[is_better]
            runs = _append_prefix_runs(runs, prefix_runs, tracker)
        self._runs = runs

        point_of_place = np.full(len(net.places), -1)
        point_of_place[tracker.places] = np.arange(len(tracker.places))
        table = _follow_tokens(
            (runs.starts, runs.transitions.astype(np.int64), runs.events.astype(np.int64)),
            _list_arcs(net.consume),
            _list_arcs(np.vstack([net.produce, net.initial])),
            _list_arcs(net.resets.astype(np.int32)),
            point_of_place,
        )
        # Sorting once keeps the cost of `list_decisions` independent of the number of points.
        self._table = table[np.argsort(table[:, 0].astype(np.int32), kind="stable")]
        self._row_starts = compute_starts(np.bincount(table[:, 0], minlength=len(tracker.places)))

    def list_decisions(self, point: int) -> Decisions:
        """Every case's decisions at one point."""
        _, runs, *columns = self._table[self._row_starts[point] : self._row_starts[point + 1]].T
        run_starts = compute_starts(np.bincount(runs, minlength=len(self._runs.costs)))
        starts, rows = take_sequences(run_starts, self._run_of_case)
        cases = np.repeat(np.arange(self.log.case_count), np.diff(starts))
        openings, firings, outcomes, is_pending = (column[rows] for column in columns)
        firsts = self.log.starts[cases]
        openings = np.where(openings < 0, ~cases, firsts + openings)
        return Decisions(
            cases,
            openings,
            np.where(firings < 0, ~cases, firsts + firings) if self._is_cut_at_firing else openings,
            np.where(outcomes < 0, -1, firsts + outcomes),
            is_pending > 0,
        )

    def flag_synchronous_events(self) -> NDArray[np.bool_]:
        """For each event, whether the net fires a transition with it."""
        has_event = self._runs.events >= 0
        starts = compute_starts(has_event.view(np.int8))[self._runs.starts]
        _, events = take_sequences(starts, self._run_of_case)
        return (self._runs.transitions[has_event] >= 0)[events]


def _append_prefix_runs(
    runs: Alignments, prefixes: Alignments, tracker: MarkingTracker
) -> Alignments:
    """Add prefix alignments, each extended so that its tokens lie at the open decisions."""
    markings, inverse = np.unique(tracker.compute_end_tokens(prefixes), axis=0, return_inverse=True)
    forced = [tracker.fire_forced_transitions(tokens)[1] for tokens in markings]
    extensions = [forced[marking] for marking in inverse.ravel()]
    lengths = np.array([len(extension) for extension in extensions])
    ends = np.repeat(prefixes.starts[1:], lengths)
    silent = [transition for extension in extensions for transition in extension]
    return replace(
        runs,
        starts=np.append(runs.starts, runs.starts[-1] + prefixes.starts[1:] + lengths.cumsum()),
        transitions=np.append(runs.transitions, np.insert(prefixes.transitions, ends, silent)),
        events=np.append(runs.events, np.insert(prefixes.events, ends, -1)),
        costs=np.append(runs.costs, prefixes.costs + lengths),
    )


def _list_arcs(weights: NDArray[np.int32]) -> Arcs:
    """Each transition's places, once for every token that it moves."""
    transitions, places = np.nonzero(weights)
    return compute_starts(weights.sum(axis=1)), np.repeat(places, weights[transitions, places])


@compile_kernel()
def _follow_tokens(
    runs: tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]],
    inputs: Arcs,
    outputs: Arcs,
    resets: Arcs,
    point_of_place: NDArray[np.int64],
) -> NDArray[np.int64]:
    """Rows of (point, run, opening, event before the firing, outcome, is_pending).

    Events are counted within their case. The last transition of `outputs` produces the initial
    marking. Each place is a FIFO queue of tokens.
    """
    starts, transitions, events = runs
    input_starts, input_places = inputs
    output_starts, output_places = outputs
    initial_transition = len(output_starts) - 2
    row_limit = max_tokens = max_steps = 0
    for run in range(len(starts) - 1):
        token_count = output_starts[-1] - output_starts[-2]
        for move in range(starts[run], starts[run + 1]):
            if transitions[move] >= 0:
                token_count += output_starts[transitions[move] + 1]
                token_count -= output_starts[transitions[move]]
        row_limit += token_count
        max_tokens = max(max_tokens, token_count)
        max_steps = max(max_steps, starts[run + 1] - starts[run] + 2)
    rows, row_count = np.empty((row_limit, 6), dtype=np.int64), 0
    # By step: the latest event that it descends from, the latest one before it, and the earliest
    # event among its descendants. Step 0 produces the initial marking; step s is move s - 1.
    ancestors, previous_events, descendants = np.empty((3, max_steps), dtype=np.int64)
    # By token: its place, the steps that produce and consume it, and the next token of its queue.
    # `order` lists the tokens as they are consumed.
    places, producers, consumers, links, order = np.empty((5, max_tokens), dtype=np.int64)
    heads, tails = np.empty((2, len(point_of_place)), dtype=np.int64)
    heads[:] = -1

    for run in range(len(starts) - 1):
        offset, end_step = starts[run] - 1, starts[run + 1] - starts[run] + 1
        token_count, consumed_count, latest_event = 0, 0, -1
        for step in range(end_step + 1):
            ancestors[step], descendants[step] = -1, _NO_OUTCOME
            previous_events[step] = latest_event
            if step == end_step:
                break
            transition = transitions[offset + step] if step else initial_transition
            if transition < 0:
                continue
            if step:
                for arc in range(input_starts[transition], input_starts[transition + 1]):
                    token = heads[input_places[arc]]
                    heads[input_places[arc]] = links[token]
                    consumers[token], order[consumed_count] = step, token
                    consumed_count += 1
                    ancestors[step] = max(ancestors[step], ancestors[producers[token]])
                for arc in range(resets[0][transition], resets[0][transition + 1]):
                    heads[resets[1][arc]] = -1
                if events[offset + step] >= 0:
                    latest_event = ancestors[step] = descendants[step] = events[offset + step]
            for arc in range(output_starts[transition], output_starts[transition + 1]):
                place = output_places[arc]
                places[token_count], producers[token_count], links[token_count] = place, step, -1
                if heads[place] < 0:
                    heads[place] = token_count
                else:
                    links[tails[place]] = token_count
                tails[place] = token_count
                token_count += 1

        for index in range(consumed_count - 1, -1, -1):
            producer, consumer = producers[order[index]], consumers[order[index]]
            descendants[producer] = min(descendants[producer], descendants[consumer])
        for token in range(token_count):
            while heads[places[token]] >= 0:
                pending = heads[places[token]]
                heads[places[token]] = links[pending]
                consumers[pending], order[consumed_count] = end_step, pending
                consumed_count += 1
        last_place = last_consumer = -1
        for index in range(consumed_count):
            place, consumer = places[order[index]], consumers[order[index]]
            if point_of_place[place] < 0:
                continue
            # A weighted arc consumes several tokens in one decision, and the last one opens it.
            opening = ancestors[producers[order[index]]]
            if place == last_place and consumer == last_consumer:
                rows[row_count - 1, 2] = max(rows[row_count - 1, 2], opening)
                continue
            last_place, last_consumer, row = place, consumer, rows[row_count]
            row[0], row[1], row[2] = point_of_place[place], run, opening
            row[3], row[5] = previous_events[consumer], consumer == end_step
            row[4] = -1 if descendants[consumer] == _NO_OUTCOME else descendants[consumer]
            row_count += 1
    return rows[:row_count]
