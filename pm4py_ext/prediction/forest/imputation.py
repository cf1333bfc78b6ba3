"""Continuations for running cases, by Efron's redistribution to the right.

Dropping running cases would favor quick outcomes. Instead, a case continues with its running
probability, as did a similar event (its donor) that waited at least as long as the case has been
idle. If the donor's case is running too, the continuation goes on from there in the same way.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.features.export import Export
from pm4py_ext.features.state import History
from pm4py_ext.logs.sequences import compute_starts
from pm4py_ext.prediction.censoring import compute_step_weights, compute_waits
from pm4py_ext.prediction.suffixes import Floats, Indices

NO_DONOR = -1
_MIN_RUNNING_PROBABILITY = 1e-3
_MAX_CHAIN_LENGTH = 30
# The weight of a donor that only shares the last activity, beside 1 for each finer partition.
_FALLBACK_WEIGHT = 0.05
# A donor that waited less than the idle time is used only if there is no other.
_SHORTER_WAIT_WEIGHT = 1e-9


@dataclass(frozen=True, eq=False)
class Donors:
    """For each case that may be running, a weighted sample of donor events."""

    cases: Indices
    running_probabilities: Floats
    #: A row for each of `cases`.
    events: Indices
    cumulative_weights: Floats

    def draw_events(self, rows: Indices, rng: np.random.Generator) -> Indices:
        """A donor for each of `rows`, or `NO_DONOR` where the case is drawn as finished."""
        totals = self.cumulative_weights[rows]
        columns = (totals[:, :-1] <= rng.random((len(rows), 1)) * totals[:, -1:]).sum(axis=1)
        is_running = rng.random(len(rows)) < self.running_probabilities[rows]
        return np.where(is_running, self.events[rows, columns], NO_DONOR)


@dataclass(frozen=True, eq=False)
class CompletedCases:
    """The cases of an export with their continuations."""

    starts: NDArray[np.int64]
    #: For each event, the export's event that it copies.
    sources: Indices
    seconds: Floats
    #: For each of the export's events, its index here.
    observed: Indices


class DonorSampler:
    """Finds donors among the events of `export` that have a next event."""

    def __init__(self, export: Export) -> None:
        self.log = log = export.log
        self.cases = np.flatnonzero(export.running_probability >= _MIN_RUNNING_PROBABILITY)
        self.running_probabilities = export.running_probability[self.cases]
        self.last_events = log.starts[self.cases + 1] - 1
        waits = compute_waits(export)
        #: The possible donors, by ascending wait.
        self.events = np.argsort(waits, kind="stable")[: len(waits) - log.case_count]
        self.weights = compute_step_weights(export)[self.events]
        idle = np.zeros(log.case_count) if export.idle_seconds is None else export.idle_seconds
        self.min_ranks = waits[self.events].searchsorted(idle[self.cases])

    def sample_donors(self, partitions: Iterable[Indices], rng: np.random.Generator) -> Donors:
        """One donor from each of `partitions`, which assign a cell to each event."""
        codes = self.log.codes.astype(np.int64)
        sampled = [self._sample_cells(codes, rng)]
        if len(self.cases):
            count = len(self.log.activities)
            sampled += [
                self._sample_cells(cells.astype(np.int64) * count + codes, rng)
                for cells in partitions
            ]
        events, weights = (np.column_stack(part) for part in zip(*sampled, strict=True))
        weights[:, 0] *= _FALLBACK_WEIGHT
        return Donors(self.cases, self.running_probabilities, events, weights.cumsum(axis=1))

    def _sample_cells(self, cells: Indices, rng: np.random.Generator) -> tuple[Indices, Floats]:
        """For each running case, a donor from its cell, and the cell's share that waited longer.

        If none waited as long, the donor is among the quarter that waited longest.
        """
        size, own = len(self.events), cells[self.last_events]
        if not size or not len(own):
            return np.full(len(own), NO_DONOR), np.zeros(len(own))
        keys = np.sort(cells[self.events] * size + np.arange(size))
        totals = np.append(0, np.cumsum(self.weights[keys % size]))
        start, low, stop = (keys.searchsorted(own * size + r) for r in (0, self.min_ranks, size))
        has_longer_wait = low < stop
        low = np.where(has_longer_wait, low, stop - (stop - start + 3) // 4)
        mass = totals[stop] - totals[low]
        drawn = totals.searchsorted(totals[low] + rng.random(len(own)) * mass, side="right") - 1
        donors = self.events[keys[np.minimum(drawn, stop - 1)] % size]
        shares = mass / np.maximum(totals[stop] - totals[start], 1)
        shares[~has_longer_wait] *= _SHORTER_WAIT_WEIGHT
        return np.where(stop > start, donors, NO_DONOR), shares


def complete_cases(
    history: History, donors: Donors, max_length: int, rng: np.random.Generator
) -> CompletedCases:
    """Append a drawn continuation of at most `max_length` events to each running case."""
    starts, lengths = history.starts, np.diff(history.starts)
    row_of_case = np.full(len(lengths), -1)
    row_of_case[donors.cases] = np.arange(len(donors.cases))
    # A segment is a case, the start and length of the events that it copies, and a time offset.
    segments = [(np.arange(len(lengths)), starts[:-1], lengths, np.zeros(len(lengths)))]
    cases, rows = donors.cases, np.arange(len(donors.cases))
    elapsed, capacity = history.seconds[starts[1:] - 1], np.full(len(lengths), max_length)
    for _ in range(_MAX_CHAIN_LENGTH):
        drawn = donors.draw_events(rows, rng)
        cases, drawn = cases[drawn != NO_DONOR], drawn[drawn != NO_DONOR]
        donor_cases = starts.searchsorted(drawn, side="right") - 1
        copied = np.minimum(starts[donor_cases + 1] - 1 - drawn, capacity[cases])
        offsets = elapsed[cases] - history.seconds[drawn]
        segments.append((cases, drawn + 1, copied, offsets))
        elapsed[cases] = offsets + history.seconds[drawn + copied]
        capacity[cases] -= copied
        continues = (row_of_case[donor_cases] >= 0) & (capacity[cases] > 0)
        cases, rows = cases[continues], row_of_case[donor_cases[continues]]
    owners, first_events, sizes, offsets = map(np.concatenate, zip(*segments, strict=True))
    order = np.argsort(owners, kind="stable")
    first_events, sizes, offsets = first_events[order], sizes[order], offsets[order]
    sources = np.repeat(first_events - compute_starts(sizes)[:-1], sizes) + np.arange(sizes.sum())
    new_starts = compute_starts(lengths + max_length - capacity)
    return CompletedCases(
        new_starts,
        sources,
        history.seconds[sources] + np.repeat(offsets, sizes),
        np.arange(starts[-1]) + np.repeat(new_starts[:-1] - starts[:-1], lengths),
    )
