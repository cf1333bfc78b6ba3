"""Checking each step of a predicted suffix against the decision models and their rules."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pm4py_ext._display import format_duration
from pm4py_ext.logs.keys import Label
from pm4py_ext.prediction.decoding import Decoder
from pm4py_ext.prediction.guidance import SUPPORT_THRESHOLD, NetStates, OpenDecision
from pm4py_ext.prediction.prefixes import Prefixes
from pm4py_ext.prediction.suffixes import Flags, Indices

EXPLANATION_COLUMNS = {
    "step": int,
    "decision_point": object,
    "decision": str,
    "activity": object,
    "next_activity": object,
    "probability": float,
    "conflict": bool,
    "attribute": object,
    "value": object,
    "satisfied": "boolean",
    "condition": object,
    "suffix": object,
}
_NO_CONDITION = (None, None, None, None)


def explain_suffixes(decoder: Decoder, prefixes: Prefixes) -> list[tuple[Any, ...]]:
    """Sorted rows of a prefix's index and `EXPLANATION_COLUMNS`, for each decoded suffix."""
    decoded, names = decoder.decode_suffixes(prefixes), decoder.guide.labels
    modes, active = decoded.find_modes(), np.arange(len(prefixes))
    suffixes = decoded.suffixes.to_labels(modes, names)
    rollouts = decoder.model.start_rollouts(prefixes, active)
    states = decoder.guide.start_states(prefixes)
    previous = [prefixes.log.activities[code] for code in prefixes.log.codes[prefixes.events]]
    rows, has_deviated = [], np.zeros(len(prefixes), dtype=np.bool_)
    while True:
        labels = decoded.suffixes.get_codes_at(modes[active], states.step, decoder.end_code)
        is_disabled = decoder.guide.relation.find_disabled_labels(states.markings)
        deviates = is_disabled[np.arange(len(labels)), labels]
        for decision, is_resolved in _iterate_resolved_decisions(states, labels, deviates):
            location = states.step, decision.point.name, decision.point.title
            for code in np.unique(labels[decision.rows[is_resolved]]):
                selected = np.flatnonzero(is_resolved & (labels[decision.rows] == code))
                rows += [
                    (active[row], *location, previous[row], *check, suffixes[active[row]])
                    for row, *check in _check_rules(decision, selected, code, names[code])
                ]
        unfinished = np.flatnonzero(labels != decoder.end_code)
        if not len(unfinished):
            return sorted(rows, key=lambda row: row[0])
        rollouts, values, seconds = rollouts.append_events(unfinished, labels[unfinished])
        states = states.append_events(unfinished, labels[unfinished], values, seconds)
        has_deviated = (has_deviated | deviates)[unfinished]
        states = states.realign_rows(np.flatnonzero(has_deviated))
        active, previous = active[unfinished], [names[label] for label in labels[unfinished]]


def format_value(attribute: Any, value: Any) -> str:
    """The `value` of an explanation's row as text, with durations in a readable unit."""
    if pd.isna(value):
        return "missing"
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    if attribute in ("time_since_start", "time_since_previous"):
        return format_duration(float(value))
    return f"{float(value):.8g}"


def _iterate_resolved_decisions(
    states: NetStates, labels: Indices, deviates: Flags
) -> Iterator[tuple[OpenDecision, Flags]]:
    """Each decision, and the suffixes whose next label resolves it.

    An event of a parallel branch leaves a decision open, as does an activity that the net lacks.
    A deviating one is checked against every open decision.
    """
    for decision in (*states.iterate_open_decisions(), *states.iterate_skipped_decisions(labels)):
        is_governed = decision.is_governed[np.arange(len(decision.rows)), labels[decision.rows]]
        yield decision, is_governed | deviates[decision.rows]


def _check_rules(
    decision: OpenDecision, selected: Indices, code: int, label: Label
) -> Iterator[tuple[Any, ...]]:
    """For suffixes that continue with `label`: a conflict, or the nearest rule's conditions."""
    states = decision.states[selected]
    rules = [rule.conditions for rule in decision.point.rules if rule.next_activity == label]
    matches = [np.array([condition.match_states(states) for condition in rule]) for rule in rules]
    texts = [list(map(str, rule)) for rule in rules]
    nearest = np.argmin([(~own).sum(axis=0) for own in matches], axis=0) if rules else selected
    for index, (state, rule) in enumerate(zip(states, nearest, strict=True)):
        probability = decision.probabilities[selected[index], code]
        is_conflict = probability < SUPPORT_THRESHOLD
        step = decision.rows[selected[index]], label, probability, is_conflict
        if is_conflict or not rules:
            yield *step, *_NO_CONDITION
            continue
        for condition, is_satisfied, text in zip(
            rules[rule], matches[rule][:, index], texts[rule], strict=True
        ):
            yield *step, condition.attribute, condition.read_value(state), bool(is_satisfied), text
