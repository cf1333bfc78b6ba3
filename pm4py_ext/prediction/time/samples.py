"""The prefixes that a time predictor learns from, and their censored remaining times."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.features.export import Export
from pm4py_ext.logs.encoding import SECOND, EncodedLog
from pm4py_ext.logs.keys import Label
from pm4py_ext.stats.survival import Floats

Indices = NDArray[np.int64]

_MAX_EVENT_SAMPLES, _MAX_IDLE_SAMPLES = 32_000, 20_000
_MIN_WEIGHT = 1e-3
# A wait gets idle samples in proportion to this power of its length. With 1 they would be
# distributed like the open cases of an export, and short waits would have none.
_IDLE_EXPONENT = 2 / 3


@dataclass(frozen=True, eq=False)
class Prefixes:
    """Prefixes of a log's cases, each at `idle_seconds` after its last event in `events`."""

    log: EncodedLog
    events: Indices
    idle_seconds: Floats


@dataclass(frozen=True, eq=False)
class Samples:
    """Training prefixes. Each ends after `remaining_seconds` with its `event_weights`, and is
    censored after `follow_up_seconds` with its `censored_weights`."""

    events: Indices
    idle_seconds: Floats
    cases: Indices
    remaining_seconds: Floats
    follow_up_seconds: Floats
    event_weights: Floats
    censored_weights: Floats

    @property
    def weights(self) -> Floats:
        return self.event_weights + self.censored_weights

    def select_rows(self, rows: NDArray[np.integer | np.bool_]) -> "Samples":
        return Samples(*(getattr(self, field.name)[rows] for field in fields(self)))


def find_target_events(log: EncodedLog, until: tuple[Label, ...] | None) -> Indices:
    """By case: its first event in `until` or -1, or its last event if `until` is None."""
    if until is None:
        return log.starts[1:] - 1
    is_target = np.array([label in until for label in log.activities], dtype=np.bool_)
    events = np.flatnonzero(is_target[log.codes])
    cases, first_indices = np.unique(log.case_of_event[events], return_index=True)
    targets = np.full(log.case_count, -1)
    targets[cases] = events[first_indices]
    return targets


def estimate_pending_probability(export: Export, until: tuple[Label, ...] | None) -> Floats:
    """By case: the probability that its end, or its first event in `until`, is still to come."""
    log, running, idle = export.log, export.running_probability, export.idle_seconds
    if until is None or idle is None:
        return running
    last_events = log.starts[1:] - 1
    occurrence = export.model.predict_occurrence(log, last_events, idle, until)
    continuation = export.model.estimate_running_probability(log, last_events, idle)
    conditional = np.minimum(occurrence / np.maximum(continuation, 1e-12), 1)
    return running * conditional * (find_target_events(log, until) < 0)


def draw_samples(
    export: Export, until: tuple[Label, ...] | None, rng: np.random.Generator
) -> Samples:
    """Prefixes directly after an event, and prefixes at random times within the following wait."""
    log, cases = export.log, export.log.case_of_event
    times = log.require_times("Time prediction")
    ages = ((export.as_of or 0) - times) / SECOND
    targets = find_target_events(log, until)[cases]
    censored_weights = estimate_pending_probability(export, until)[cases]
    event_weights = (np.arange(len(times)) < targets) * (1 - censored_weights)
    weights = event_weights + censored_weights
    candidates = np.flatnonzero(weights >= _MIN_WEIGHT)
    waits = np.append(np.diff(times) / SECOND, 0)
    waits[log.starts[1:] - 1] = export.idle_seconds

    fresh_count = min(len(candidates), _MAX_EVENT_SAMPLES)
    fresh = np.sort(rng.choice(candidates, fresh_count, replace=False))
    # Systematic sampling in proportion to the weights, so these samples all get weight 1.
    masses = np.cumsum(np.append(0, (weights * waits**_IDLE_EXPONENT)[candidates]))
    idle_count = min(2 * fresh_count, _MAX_IDLE_SAMPLES) if masses[-1] > 0 else 0
    points = (np.arange(idle_count) + rng.random(idle_count)) * masses[-1] / max(idle_count, 1)
    indices = np.searchsorted(masses[1:-1], points, side="right")
    idle = candidates[indices]
    fractions = (points - masses[indices]) / np.diff(masses)[indices]
    idle_seconds = np.append(np.zeros(fresh_count), waits[idle] * fractions ** (1 / _IDLE_EXPONENT))

    events = np.concatenate([fresh, idle])
    scales = np.append(np.ones(fresh_count), 1 / weights[idle])
    return Samples(
        events=events,
        idle_seconds=idle_seconds,
        cases=cases[events],
        remaining_seconds=np.maximum(
            (times[targets[events]] - times[events]) / SECOND - idle_seconds, 0
        ),
        follow_up_seconds=np.maximum(ages[events] - idle_seconds, 0),
        event_weights=event_weights[events] * scales,
        censored_weights=censored_weights[events] * scales,
    )
