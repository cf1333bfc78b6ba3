"""The question that a decision point asks, in terms that can be counted in the log without a net.

An alignment skips events and inserts steps, so "after a, b followed" may be false of its decisions.
The net therefore only says where to look: after which activities, and which others run in parallel.
Every share and rule is then a count of events.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.discovery.descent import Decisions, get_codes
from pm4py_ext.discovery.points import (
    compute_depths,
    find_previous_labels,
    follows_join,
    format_outcome,
)
from pm4py_ext.discovery.tracking import take_ranges
from pm4py_ext.logs.encoding import EncodedLog
from pm4py_ext.logs.keys import EOS, START, Label

# A title omits outcomes with a smaller share. A question omits activities that open the decision
# this much less often than the commonest one.
_MIN_SHARE = 0.05
# It also omits activities of whose events a smaller share opens the decision.
_MIN_OPENING_SHARE = 0.2
_MAX_NAMED_OUTCOMES, _MAX_NAMED_ACTIVITIES = 3, 2


@dataclass(frozen=True)
class Question:
    """Which activity is next after an event of `after`, once those in `ignored` are removed?

    `after` may hold `START`. An event whose answer is in `unless` is not counted, because the
    parallel branches before the decision have not all ended.
    """

    after: tuple[Label, ...] = ()
    ignored: tuple[Label, ...] = ()
    unless: tuple[Label, ...] = ()

    def list_decisions(self, log: EncodedLog) -> Decisions:
        """The events that pose the question, with the event that answers each."""
        openings = np.flatnonzero(_flag_labels(log, self.after)[log.codes])
        cases, positions = log.case_of_event[openings], openings + 1
        if START in self.after:
            every_case = np.arange(log.case_count)
            openings, cases = np.append(~every_case, openings), np.append(every_case, cases)
            positions = np.append(log.starts[:-1], positions)
        if self.ignored:
            kept = np.flatnonzero(~_flag_labels(log, self.ignored)[log.codes])
            positions = np.append(kept, len(log.codes))[np.searchsorted(kept, positions)]
        outcomes = np.where(positions < log.starts[cases + 1], positions, -1)
        decisions = Decisions(cases, openings, openings, outcomes, np.zeros(len(cases), np.bool_))
        return decisions[~_flag_labels(log, self.unless)[get_codes(log, outcomes)]]

    def format_title(self, counts: dict[Label, int]) -> str:
        """The question as a sentence. `counts` holds the outcomes, the commonest first."""
        after = self.after or (START,)
        title = "At the start" if after == (START,) else f"After {_join_labels(after)}"
        if len(self.ignored) > _MAX_NAMED_ACTIVITIES:
            title += f", ignoring {len(self.ignored)} parallel steps"
        elif self.ignored:
            title += f", ignoring {' and '.join(map(format_outcome, self.ignored))}"
        if len(self.unless) > _MAX_NAMED_ACTIVITIES:
            title += ", once the parallel steps are done"
        elif self.unless:
            title += f", unless {_join_labels(self.unless)} is next"
        total, outcomes = sum(counts.values()), tuple(counts)
        if total and len(outcomes) == 1:
            return f"{title}: always {format_outcome(outcomes[0])}."
        usual_count = sum(count >= _MIN_SHARE * total for count in counts.values())
        named_count = int(np.clip(usual_count, 2, _MAX_NAMED_OUTCOMES))
        if sum(counts[label] for label in outcomes[named_count:]) < _MIN_SHARE * total:
            outcomes = outcomes[:named_count]
        return f"{title}: {_join_labels(outcomes or (EOS,), named_count)}?"


@dataclass(frozen=True, eq=False)
class _PlaceProfile:
    """What the alignments show around one decision point."""

    #: For each label that the net has directly before the place, the decisions that it opened.
    opening_counts: Counter[Label]
    outcomes: frozenset[Label]
    ignored: tuple[Label, ...]
    follows_join: bool
    depth: int

    def is_sequential_with(self, other: "_PlaceProfile") -> bool:
        """Whether one token could pass both places, so that one question covers both."""
        return (
            self.follows_join == other.follows_join
            and self.outcomes.isdisjoint(other.ignored)
            and other.outcomes.isdisjoint(self.ignored)
        )


def find_questions(
    log: EncodedLog,
    places: list[Any],
    decisions: list[Decisions],
    is_synchronous: NDArray[np.bool_],
    initial_marking: Any,
) -> list[tuple[Question, tuple[int, ...]]]:
    """Each distinct question in the order of the flow, with the indices of the places that ask it.

    Of the sequential places that an activity opens, the one that it opens most often gets it.
    A place that is left without an activity shares the question of its commonest one.
    """
    depths = compute_depths(initial_marking)
    profiles = [
        _profile_place(log, place, own, is_synchronous, initial_marking, depths.get(place, 0))
        for place, own in zip(places, decisions, strict=True)
    ]
    owners = _assign_labels(profiles)
    members: dict[int, list[int]] = {}
    for point in sorted(range(len(places)), key=lambda point: profiles[point].depth):
        ranked = [owners[point, label] for label, _ in profiles[point].opening_counts.most_common()]
        members.setdefault(point if point in ranked or not ranked else ranked[0], []).append(point)

    totals = np.append(np.bincount(log.codes, minlength=len(log.activities)), log.case_count)
    event_counts = dict(zip((*log.activities, START), totals.tolist(), strict=True))
    questions: dict[Question, list[int]] = {}
    for point, points in members.items():
        profile = profiles[point]
        counts = profile.opening_counts.most_common()
        owned = [(label, count) for label, count in counts if owners[point, label] == point]
        after = tuple(
            label
            for label, count in owned
            if label == owned[0][0]
            or count
            > max(_MIN_SHARE * owned[0][1], _MIN_OPENING_SHARE * event_counts.get(label, 0))
        )
        question = Question(after, tuple(x for x in profile.ignored if x not in after))
        if profile.follows_join and len(after) > 1:
            unless = _find_unfinished_branches(log, question, decisions[point], is_synchronous)
            # Only branches that end in either order need it. Otherwise it would hide outcomes.
            if not set(unless).isdisjoint(after):
                question = Question(after, question.ignored, unless)
        questions.setdefault(question, []).extend(sorted(points, key=lambda other: other != point))
    return sorted(
        ((question, tuple(points)) for question, points in questions.items()),
        key=lambda item: _find_position(log, decisions[item[1][0]]),
    )


def _profile_place(
    log: EncodedLog,
    place: Any,
    decisions: Decisions,
    is_synchronous: NDArray[np.bool_],
    initial_marking: Any,
    depth: int,
) -> _PlaceProfile:
    counts = dict(
        zip((*log.activities, START), _count_codes(log, decisions.openings).tolist(), strict=True)
    )
    previous = find_previous_labels(place, initial_marking)
    opening_counts = Counter({label: counts.get(label, 0) for label in previous})
    # A synchronous event before the outcome does not descend from the token, so it is concurrent.
    firsts = np.maximum(decisions.openings + 1, log.starts[decisions.cases])
    _, between = take_ranges(firsts, decisions.find_stops(log))
    outcome_counts = _count_codes(log, decisions.outcomes)
    is_concurrent = _count_codes(log, between[is_synchronous[between]]) > outcome_counts
    is_usual = (outcome_counts > _MIN_SHARE * len(decisions)) & ~is_concurrent
    return _PlaceProfile(
        +opening_counts or opening_counts,
        frozenset(_select_labels(log, is_usual)),
        _select_labels(log, is_concurrent),
        follows_join(place),
        depth,
    )


def _assign_labels(profiles: list[_PlaceProfile]) -> dict[tuple[int, Label], int]:
    """For each point and each label before it, the point whose question counts that label."""
    claims = [
        (-count, profile.depth, point, label)
        for point, profile in enumerate(profiles)
        for label, count in profile.opening_counts.items()
    ]
    owners: dict[tuple[int, Label], int] = {}
    owners_of_label: dict[Label, list[int]] = {}
    for _, _, point, label in sorted(claims, key=lambda claim: claim[:3]):
        earlier = owners_of_label.setdefault(label, [])
        sequential = (p for p in earlier if profiles[p].is_sequential_with(profiles[point]))
        owners[point, label] = next(sequential, point)
        if owners[point, label] == point:
            earlier.append(point)
    return owners


def _find_unfinished_branches(
    log: EncodedLog, question: Question, opened: Decisions, is_synchronous: NDArray[np.bool_]
) -> tuple[Label, ...]:
    """The activities that mostly follow an event of `question.after` that opened no decision."""
    posed = question.list_decisions(log)
    posed = posed[(posed.outcomes >= 0) & is_synchronous[posed.outcomes]]
    posed = posed[(posed.openings < 0) | is_synchronous[np.maximum(posed.openings, 0)]]
    has_opened = np.isin(posed.openings, opened.openings)
    counts = [_count_codes(log, posed.outcomes[rows]) for rows in (~has_opened, has_opened)]
    return _select_labels(log, counts[0] > counts[1])


def _find_position(log: EncodedLog, decisions: Decisions) -> float:
    """The mean index within its case of the first event that opens the decision."""
    if not len(decisions):
        return np.inf
    first = decisions[np.diff(decisions.cases, prepend=-1) > 0]
    return float(np.maximum(first.openings - log.starts[first.cases], -1).mean())


def _count_codes(log: EncodedLog, events: NDArray[np.int64]) -> NDArray[np.intp]:
    return np.bincount(get_codes(log, events), minlength=len(log.activities) + 1)


def _flag_labels(log: EncodedLog, labels: tuple[Label, ...]) -> NDArray[np.bool_]:
    """A flag for each code of `get_codes`."""
    selected = set(labels)
    return np.array([*(label in selected for label in log.activities), False])


def _select_labels(log: EncodedLog, flags: NDArray[np.bool_]) -> tuple[Label, ...]:
    return tuple(log.activities[code] for code in np.flatnonzero(flags[:-1]))


def _join_labels(labels: tuple[Label, ...], max_count: int = _MAX_NAMED_ACTIVITIES) -> str:
    names = list(map(format_outcome, labels))
    if len(names) > max_count + 1:
        names[max_count:] = [f"{len(names) - max_count} others"]
    return " or ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
