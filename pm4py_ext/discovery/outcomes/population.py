"""The cases that an outcome is explained for, and which of them have it."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from difflib import get_close_matches
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext._display import format_duration
from pm4py_ext.discovery.outcomes.wording import format_activities
from pm4py_ext.errors import LogError, OptionError
from pm4py_ext.features.export import Export
from pm4py_ext.logs.encoding import SECOND, EncodedLog
from pm4py_ext.logs.keys import Label
from pm4py_ext.logs.timestamps import parse_timedelta
from pm4py_ext.stats.survival import find_follow_up_horizon

#: An activity, a list of activities, a duration, or a Boolean Series by case id.
Outcome: TypeAlias = Label | Iterable[Label] | timedelta | np.timedelta64 | pd.Series

MIN_CASE_COUNT, MIN_CLASS_COUNT = 30, 5
# The share of its outcomes that a case at the follow-up horizon may still lack.
_MAX_LATE_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Population:
    """The cases at risk of the outcome at `after`, with enough follow-up to show it."""

    #: Indices into the export's log, and the event of each at which features are read.
    cases: NDArray[np.intp]
    events: NDArray[np.int64]
    has_outcome: NDArray[np.bool_]
    #: What the outcome cases do, as a predicate such as 'have "Reject"'.
    outcome_text: str
    #: The activities of `after` as text, or "" for the case's first event.
    after_text: str
    #: The ids of the other cases, by the reason for leaving them out.
    omitted_case_ids: dict[str, pd.Index]


@dataclass(frozen=True, eq=False)
class _Observations:
    """An outcome in each case of a log."""

    text: str
    is_defined: NDArray[np.bool_]
    #: Whether the case had the outcome before the event at which features are read.
    is_early: NDArray[np.bool_]
    #: The event by which the outcome is visible, or -1 for a case without it.
    events: NDArray[np.int64]


def select_population(export: Export, outcome: Outcome, after: Any) -> Population:
    """Validate `outcome` and `after`, and select the cases that they can be judged on."""
    log = export.log
    events, after_text = log.starts[:-1], ""
    if after is not None:
        activities = _list_activities(log, after, "after")
        events = _find_first_events(log, _flag_events(log, activities))
        after_text = format_activities(activities)
    observed = _observe_outcome(export, outcome, events, after is None)
    omissions = {
        f"never reach {after_text}": events < 0,
        "have no value in outcome": ~observed.is_defined,
        f"already have the outcome at {after_text or 'their first event'}": observed.is_early,
    }
    is_selected = ~np.logical_or.reduce(list(omissions.values()))
    if export.event_ages is not None:
        follow_ups = export.event_ages[events]
        waits = np.where(
            observed.events < 0, np.nan, follow_ups - export.event_ages[observed.events]
        )
        horizon = _find_horizon(*(v[is_selected] for v in (follow_ups, waits, export.is_running)))
        reason = f"have at most {format_duration(max(horizon, 0))} of follow-up, too little to tell"
        omissions[reason] = follow_ups <= horizon

    omitted, is_selected = {}, np.ones(log.case_count, dtype=np.bool_)
    for reason, is_omitted in omissions.items():
        if (is_omitted & is_selected).any():
            omitted[reason] = log.case_ids[is_omitted & is_selected]
        is_selected &= ~is_omitted
    cases = np.flatnonzero(is_selected)
    has_outcome = observed.events[cases] >= 0
    population = Population(cases, events[cases], has_outcome, observed.text, after_text, omitted)
    _check_size(population)
    return population


def format_omissions(omitted_case_ids: dict[str, pd.Index]) -> str:
    """A sentence on the cases outside the population, or "" if there are none."""
    parts = [f"{len(case_ids):,} {reason}" for reason, case_ids in omitted_case_ids.items()]
    return f"Cases left out: {'; '.join(parts)}." if parts else ""


def _find_horizon(
    follow_ups: NDArray[np.float64], waits: NDArray[np.float64], is_running: NDArray[np.bool_]
) -> float:
    """Cases up to this follow-up are right-censored as a cohort, whatever their outcome so far."""
    undecided = follow_ups[is_running & np.isnan(waits)]
    if not len(undecided):
        return -np.inf
    horizon = find_follow_up_horizon(follow_ups, waits, _MAX_LATE_SHARE * np.mean(waits >= 0))
    return float(undecided[undecided < horizon].max(initial=-np.inf))


def _observe_outcome(
    export: Export, outcome: Outcome, events: NDArray[np.int64], is_first_event: bool
) -> _Observations:
    log = export.log
    if isinstance(outcome, pd.Series):
        return _read_series(export, outcome)
    if (seconds := _parse_duration(log, outcome)) is not None:
        times = log.require_times("A duration as outcome")
        elapsed = times - times[log.starts[:-1]][log.case_of_event]
        is_outcome, text = elapsed / SECOND > seconds, f"take more than {_format_limit(seconds)}"
    else:
        activities = _list_activities(log, outcome, "outcome")
        is_outcome, text = _flag_events(log, activities), f"have {format_activities(activities)}"
        if not is_first_event and is_outcome[events[events >= 0]].all():
            # The activity of `after` as its own outcome means a repetition.
            is_outcome[events[events >= 0]], text = False, f"{text} again"
    outcome_events = _find_first_events(log, is_outcome)
    is_early = (outcome_events >= 0) & (outcome_events <= events)
    return _Observations(text, np.ones_like(is_early), is_early, outcome_events)


def _read_series(export: Export, outcome: pd.Series) -> _Observations:
    log, case_ids = export.log, outcome.index
    unknown = case_ids[~case_ids.isin(log.table.get_column(log.case_id_key))]
    if len(unknown):
        raise OptionError(
            f"outcome must be indexed by case id, but {len(unknown):,} of its labels are not cases "
            f"of the log, such as {unknown[:3].tolist()}. Case ids look like "
            f"{log.case_ids[:1].tolist()[0]!r}."
        )
    if case_ids.has_duplicates:
        raise OptionError(f"outcome has the case id {case_ids[case_ids.duplicated()][0]!r} twice.")
    known = outcome.dropna().astype(object)
    if len(invalid := known[~known.isin([True, False])]):
        raise OptionError(f"A Series as outcome must be Boolean; got {invalid.iloc[0]!r}.")
    has_outcome = log.case_ids.isin(known.index[known.to_numpy(dtype=np.bool_)])
    return _Observations(
        "have the outcome",
        log.case_ids.isin(known.index),
        np.zeros_like(has_outcome),
        # Its time is unknown, but a case's last event is a bound.
        np.where(has_outcome, log.starts[1:] - 1, -1),
    )


def _parse_duration(log: EncodedLog, outcome: Outcome) -> float | None:
    """The seconds that `outcome` names, or None if it is not a duration."""
    is_text = isinstance(outcome, str) and outcome not in log.activities and not outcome.isdigit()
    if not (is_text or isinstance(outcome, timedelta | np.timedelta64)):
        return None
    try:
        duration = parse_timedelta(outcome)
    except ValueError:
        duration = pd.NaT
    if pd.isna(duration) and is_text:
        return None
    if pd.isna(duration) or duration <= pd.Timedelta(0):
        raise OptionError(f"A duration as outcome must be positive; got {outcome!r}.")
    return duration.total_seconds()


def _format_limit(seconds: float) -> str:
    """A duration without rounding, so that a recount finds the same cases."""
    text = format_duration(seconds)
    is_exact = pd.Timedelta(text.replace(",", "")).total_seconds() == seconds
    return text if is_exact else str(pd.Timedelta(seconds=seconds).round("s"))


def _list_activities(log: EncodedLog, value: Any, option: str) -> list[Label]:
    is_list = isinstance(value, Iterable) and not isinstance(value, str)
    activities = list(value) if is_list else [value]
    if not activities or not all(isinstance(activity, Hashable) for activity in activities):
        raise OptionError(f"{option} must name at least one activity; got {value!r:.200}.")
    for activity in activities:
        if activity not in log.activities:
            labels = {str(label): label for label in log.activities}
            similar = [labels[text] for text in get_close_matches(str(activity), labels, 5, 0)]
            raise OptionError(
                f"{option} names {activity!r}, which is not an activity of the log. "
                f"The most similar are {similar}."
            )
    return [label for label in log.activities if label in activities]


def _flag_events(log: EncodedLog, activities: list[Label]) -> NDArray[np.bool_]:
    return np.array([label in activities for label in log.activities])[log.codes]


def _find_first_events(log: EncodedLog, is_match: NDArray[np.bool_]) -> NDArray[np.int64]:
    """By case: the index of its first matching event, or -1."""
    matches = np.append(np.flatnonzero(is_match), len(is_match))
    firsts = matches[np.searchsorted(matches, log.starts[:-1])]
    return np.where(firsts < log.starts[1:], firsts, -1)


def _check_size(population: Population) -> None:
    case_count, outcome_count = len(population.cases), int(population.has_outcome.sum())
    text = population.outcome_text
    if case_count and outcome_count in (0, case_count):
        quantifier = "All" if outcome_count else "None of the"
        problem = f"{quantifier} {case_count:,} cases {text}, so there is nothing to explain."
    elif min(outcome_count, case_count - outcome_count) < MIN_CLASS_COUNT or (
        case_count < MIN_CASE_COUNT
    ):
        problem = (
            f"Too few cases to explain the outcome: {outcome_count:,} of {case_count:,} {text}. "
            f"It needs {MIN_CASE_COUNT} cases, {MIN_CLASS_COUNT} with the outcome and "
            f"{MIN_CLASS_COUNT} without."
        )
    else:
        return
    raise LogError(f"{problem} {format_omissions(population.omitted_case_ids)}".strip())
