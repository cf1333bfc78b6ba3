"""Edits that keep a net sound, each with a linear estimate of what it does to the F-score."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pm4py_ext.alignments.precision_language import SILENT
from pm4py_ext.discovery.nets.structure import SINK, SOURCE, Transition, connect_places
from pm4py_ext.discovery.nets.usage import (
    EVENT_SHARE,
    FITNESS,
    OBSERVED,
    WAITING,
    NetUsage,
    sum_rows,
)

#: The log moves and the model moves that typically replace one firing of a removed transition.
_VISIBLE_DEVIATIONS, _SILENT_DEVIATIONS = (0.9, 0.4), (0.3, 0.9)
#: Places whose cases go different ways are different decisions, even if they allow the same. This
#: bounds the squared Hellinger distance of their ways out, times the smaller share of the events.
_MAX_MERGE_DIVERGENCE = 0.003


class Edit(NamedTuple):
    #: The estimated change of the objective, and of the shares of log moves and model moves.
    gain: float
    deviations: tuple[float, float]
    removed: frozenset[Transition]
    added: tuple[Transition, ...]
    #: Edits that share an item here cannot be applied together.
    locks: frozenset[Hashable]
    #: Identifies the edit among those for later versions of the net.
    key: Hashable
    #: The loss of the objective that the edit is worth.
    tolerance: float = 0.0


@dataclass(frozen=True)
class Gradient:
    """The derivatives of the search's objective."""

    fitness: float
    observed: float
    allowed: float
    transition: float
    log_move: float
    model_move: float


def propose_removals(usage: NetUsage, gradient: Gradient) -> Iterator[Edit]:
    """Remove a transition that allows much more than the cases use."""
    net, counts = usage.net, usage.transition_counts
    indices = list(range(len(net)))
    waiting = usage.waiting_counts[[transition.inputs[0] for transition in net]]
    gains, deviations = _estimate_removals(usage, gradient, indices, counts, waiting)
    # The most used way out of each place stays, as does one transition of each required activity.
    exits, required = {}, {}
    for index in counts[:, EVENT_SHARE].argsort(kind="stable").tolist():
        label, inputs, outputs = net[index]
        if counts[index, EVENT_SHARE] and inputs != outputs:
            exits[inputs] = index
        if label in usage.traces.required_activities:
            required[label] = index
    protected = {*exits.values(), *required.values()}
    for index in np.flatnonzero(gains - gradient.transition > 0).tolist():
        if index not in protected:
            removed = frozenset([net[index]])
            gain = gains[index] - gradient.transition
            yield Edit(gain, tuple(deviations[index]), removed, (), removed, removed)


def _estimate_removals(
    usage: NetUsage,
    gradient: Gradient,
    indices: list[int],
    counts: NDArray[np.float64],
    waiting: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The gain, size aside, and the deviations if the firings in `counts` became impossible."""
    is_silent = np.array([[usage.net[index].label == SILENT] for index in indices])
    rates = np.where(is_silent, _SILENT_DEVIATIONS, _VISIBLE_DEVIATIONS)
    deviations = counts[..., [EVENT_SHARE]] * rates
    gains = (
        deviations @ [gradient.log_move, gradient.model_move]
        - gradient.fitness * counts[..., FITNESS] * rates.sum(axis=1)
        - gradient.observed * counts[..., OBSERVED]
        - gradient.allowed * waiting * usage.own_label_counts[indices]
    )
    return gains, deviations


def propose_splits(usage: NetUsage, gradient: Gradient) -> Iterator[Edit]:
    """Give some of the transitions into a place a copy of it with fewer ways out."""
    for place, consumers in usage.consumers.items():
        is_splittable = len(consumers) > 1 and all(len(usage.net[i].inputs) == 1 for i in consumers)
        if place != SOURCE and is_splittable:
            yield from _propose_split(usage, gradient, place)


def _propose_split(usage: NetUsage, gradient: Gradient, place: int) -> Iterator[Edit]:
    net, consumers = usage.net, usage.consumers[place]
    entries, counts = usage.count_by_producer(place)
    if len(entries) < 2:
        return
    waiting = counts[..., WAITING].sum(axis=1, keepdims=True)
    gains, deviations = _estimate_removals(usage, gradient, consumers, counts, waiting)
    is_used = counts[..., EVENT_SHARE] > 0

    # Each entry proposes which consumers to copy, and all entries that gain by that join it.
    is_copied = is_used & (gains <= gradient.transition)
    entry_gains = ~is_copied @ gains.T
    is_moved = (entry_gains > 0) & is_copied.any(axis=1, keepdims=True)
    is_moved[:, counts[..., EVENT_SHARE].sum(axis=1).argmax()] &= ~is_moved.all(axis=1)
    is_obsolete = ~is_moved @ is_used == 0
    totals = (
        (entry_gains * is_moved).sum(axis=1)
        + (is_obsolete * (~is_moved @ gains)).sum(axis=1)
        + gradient.transition * (is_copied.sum(axis=1) - is_obsolete.sum(axis=1))
    )
    best = int(totals.argmax())
    if totals[best] <= 0 or not is_moved[best].any():
        return

    moved = {net[entries[row]] for row in np.flatnonzero(is_moved[best])}
    obsolete = {net[consumers[column]] for column in np.flatnonzero(is_obsolete[best])}
    copy = {place: next(usage.new_places)}
    added = [_rename_places(transition, {}, copy) for transition in moved - obsolete]
    for column in np.flatnonzero(is_copied[best]):
        transition = net[consumers[column]]
        added.append(_rename_places(transition, copy, copy if transition in moved else {}))
    yield Edit(
        gain=totals[best],
        deviations=tuple(deviations[is_moved[best]][:, ~is_copied[best]].sum(axis=(0, 1))),
        removed=frozenset(moved | obsolete),
        added=tuple(added),
        locks=frozenset([place, *(source for t in moved for source in t.inputs)]),
        key=(frozenset(moved), len(added)),
    )


def _rename_places(
    transition: Transition, inputs: dict[int, int], outputs: dict[int, int]
) -> Transition:
    return Transition(
        transition.label,
        tuple(inputs.get(place, place) for place in transition.inputs),
        tuple(outputs.get(place, place) for place in transition.outputs),
    )


def propose_merges(usage: NetUsage, gradient: Gradient) -> Iterator[Edit]:
    """Merge two places whose ways out are mostly the same."""
    net = usage.net
    places = [
        place
        for place, consumers in usage.consumers.items()
        if place != SOURCE and all(len(net[index].inputs) == 1 for index in consumers)
    ]
    columns: dict[Hashable, int] = {}
    cells = [
        (row, columns.setdefault((net[index].label, net[index].outputs), len(columns)), index)
        for row, place in enumerate(places)
        for index in usage.consumers[place]
    ]
    if not cells:
        return
    rows, exits, indices = np.array(cells).T
    shares, label_counts = (
        usage.transition_counts[indices, EVENT_SHARE],
        usage.own_label_counts[indices],
    )
    has_exit, labels, roots = (
        sparse.csr_array((values, (rows, exits)))
        for values in (np.ones(len(rows)), label_counts, np.sqrt(shares))
    )
    totals = np.bincount(rows, shares)
    similarity = (roots @ roots.T).toarray() / np.maximum(np.sqrt(np.outer(totals, totals)), 1e-12)
    is_similar = np.minimum.outer(totals, totals) * (1 - similarity) <= _MAX_MERGE_DIVERGENCE
    new_label_counts = np.bincount(rows, label_counts) - (has_exit @ labels.T).toarray()
    allowed = usage.waiting_counts[places, None] * new_label_counts
    shared = np.triu((has_exit @ has_exit.T).toarray(), 1) * is_similar
    gains = gradient.allowed * (allowed + allowed.T) - gradient.transition * shared
    neighbours = defaultdict(list)
    for transition in net:
        for place in transition.inputs + transition.outputs:
            neighbours[place].append(transition)
    for row in np.flatnonzero(gains.max(axis=1) > 0).tolist():
        column = int(gains[row].argmax())
        old, new = places[row], places[column]
        removed = frozenset(neighbours[old])
        added = tuple(_rename_places(t, {old: new}, {old: new}) for t in removed)
        locks = removed | {old, new}
        yield Edit(gains[row, column], (0, 0), removed, added, locks, (old, new))


def propose_additions(usage: NetUsage, gradient: Gradient) -> Iterator[Edit]:
    """Add a self-loop for a frequent log move, or a way round a frequently skipped transition."""
    net, moves = usage.net, usage.score.moves
    positions = np.arange(len(moves.transitions))
    is_firing = moves.transitions >= 0

    previous = np.maximum.accumulate(np.where(is_firing, positions, 0))
    inserted = np.flatnonzero(~is_firing & is_firing[previous])
    inserted = inserted[moves.variants[previous[inserted]] == moves.variants[inserted]]
    places = np.array([t.outputs[0] for t in net])[moves.transitions[previous[inserted]]]
    for place, label, counts in _count_pairs(usage, inserted, places, moves.activities[inserted]):
        if place != SINK:
            loop = connect_places(place, label, place)
            yield from _propose_addition(usage, gradient, loop, counts, (-1, 0))

    skipped = np.flatnonzero(moves.is_visible & (moves.activities < 0))
    following = np.where(
        np.diff(moves.variants, append=-1) == 0, np.roll(moves.transitions, -1), -1
    )
    pairs = _count_pairs(usage, skipped, moves.transitions[skipped], following[skipped] + 1)
    bypasses: dict[Transition, NDArray[np.float64]] = defaultdict(lambda: np.zeros(4))
    for index, next_index, counts in pairs:
        first, second = net[index], net[next_index - 1]
        if first.is_sequential:
            bypasses[first._replace(label=SILENT)] += counts
            if next_index and second.inputs == first.outputs and second.is_sequential:
                bypasses[second._replace(inputs=first.inputs)] += counts
    for bypass, counts in bypasses.items():
        yield from _propose_addition(usage, gradient, bypass, counts, (0, -1))


def _count_pairs(
    usage: NetUsage,
    moves: NDArray[np.int64],
    first: NDArray[np.integer],
    second: NDArray[np.integer],
) -> Iterator[tuple[int, int, NDArray[np.float64]]]:
    """Each distinct pair of non-negative integers, with the counts of its moves."""
    width = int(second.max(initial=0)) + 1
    keys, groups = np.unique(first.astype(np.int64) * width + second, return_inverse=True)
    sums = sum_rows(groups, usage.count_moves(moves), len(keys))
    for key, counts in zip(keys.tolist(), sums, strict=True):
        yield *divmod(key, width), counts


def _propose_addition(
    usage: NetUsage,
    gradient: Gradient,
    transition: Transition,
    counts: NDArray[np.float64],
    rates: tuple[int, int],
) -> Iterator[Edit]:
    label, (source,), (target,) = transition
    labels = usage.next_labels[target] if label == SILENT else 1 << label
    new_label_count = (labels & ~usage.next_labels[source]).bit_count()
    deviations = rates[0] * counts[EVENT_SHARE], rates[1] * counts[EVENT_SHARE]
    gain = (
        gradient.fitness * counts[FITNESS]
        + gradient.log_move * deviations[0]
        + gradient.model_move * deviations[1]
        + gradient.allowed * usage.waiting_counts[source] * new_label_count
        + gradient.transition
    )
    if gain > 0:
        locks = frozenset([(source, label if rates[0] else SILENT)])
        yield Edit(gain, deviations, frozenset(), (transition,), locks, transition)
