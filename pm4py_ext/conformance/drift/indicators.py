"""Binary indicators of control flow, duration and case mix: a yes or no for each of some cases.

Each is restricted to the cases that are old enough to show it, so running cases bias no rate.
"""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext._display import choose_time_unit
from pm4py_ext.conformance.drift.cohort import Cohort
from pm4py_ext.features.attributes import Attribute
from pm4py_ext.logs.encoding import SECOND

Indices: TypeAlias = NDArray[np.int64]

_MIN_CASE_COUNT, _MIN_CASE_SHARE = 8, 0.002
# For activities, for directly-follows pairs, and for an attribute's values.
_MAX_GROUP_COUNT, _MAX_CATEGORY_COUNT = 500, 20
_THRESHOLD_QUANTILES = (0.2, 0.5, 0.8)


class IndicatorKind(StrEnum):
    OCCURRENCE = "occurrence"
    START = "start"
    REPETITION = "repetition"
    SUCCESSION = "succession"
    ORDER = "order"
    WAIT = "wait"
    CASE_DURATION = "case duration"
    CATEGORY = "category"
    NUMBER = "number"


@dataclass(frozen=True, eq=False)
class Indicator:
    kind: IndicatorKind
    #: The activities, or the attribute's name.
    subject: tuple[Hashable, ...]
    #: The category, or the threshold that a positive case exceeds.
    value: Any
    #: The sorted indices of the cases to which it applies, and whether each is positive.
    cases: Indices
    outcomes: NDArray[np.bool_]
    #: For each case, the event at which the outcome is decided. None if that is the case's start.
    events: Indices | None = None
    #: For each case, the duration in nanoseconds that is compared with `value`.
    durations: Indices | None = None

    def select_cases(self, first_case: int, stop_case: int) -> "Indicator":
        """The indicator on a range of case indices."""
        kept = slice(*np.searchsorted(self.cases, [first_case, stop_case]))
        return replace(
            self,
            cases=self.cases[kept],
            outcomes=self.outcomes[kept],
            events=None if self.events is None else self.events[kept],
            durations=None if self.durations is None else self.durations[kept],
        )


class IndicatorBuilder:
    """Generates the indicators of a cohort that have enough positive and negative cases."""

    def __init__(self, cohort: Cohort) -> None:
        self._cohort, self._log = cohort, cohort.log
        self._min_count = max(_MIN_CASE_COUNT, int(_MIN_CASE_SHARE * cohort.log.case_count))
        self._all_cases = np.arange(cohort.log.case_count)

    def build_control_flow(self) -> Iterator[Indicator]:
        log, firsts = self._log, self._first_events
        is_repeat = np.ones(len(log.codes), dtype=bool)
        for events in firsts.values():
            is_repeat[events] = False
        seconds = self._group_first_events(np.flatnonzero(is_repeat), log.codes[is_repeat])
        first_codes = log.codes[log.starts[:-1]]
        for code, events in firsts.items():
            subject = (log.activities[code],)
            yield from self._match_events(IndicatorKind.OCCURRENCE, subject, None, events)
            starts = log.starts[:-1][first_codes == code]
            yield from self._match_events(IndicatorKind.START, subject, None, starts)
            if code in seconds:
                yield from self._match_events(
                    IndicatorKind.REPETITION, subject, events, seconds[code]
                )
        pairs = [pair for pair in self._first_pairs if firsts.keys() >= set(pair)]
        for pair in pairs:
            yield from self._match_events(
                IndicatorKind.SUCCESSION,
                self._get_labels(pair),
                firsts[pair[0]],
                self._first_pairs[pair] + 1,
            )
        for first, second in sorted({tuple(sorted(x)) for x in pairs if x[0] != x[1]}):
            yield from self._compare_order(first, second)

    def build_durations(self) -> Iterator[Indicator]:
        cohort, log = self._cohort, self._log
        for pair, events in self._first_pairs.items():
            cases, waits = (
                log.case_of_event[events],
                cohort.times[events + 1] - cohort.times[events],
            )
            for threshold in _choose_duration_thresholds(waits):
                outcomes = waits > threshold.value
                indicator = Indicator(
                    IndicatorKind.WAIT,
                    self._get_labels(pair),
                    threshold,
                    cases,
                    outcomes,
                    events,
                    waits,
                )
                yield from self._keep_mature(indicator, events + 1, events[outcomes] + 1)
        for threshold in _choose_duration_thresholds(cohort.durations):
            is_late = cohort.elapsed_times > threshold.value
            outcomes = cohort.durations > threshold.value
            indicator = Indicator(
                IndicatorKind.CASE_DURATION,
                (),
                threshold,
                self._all_cases,
                outcomes,
                None,
                cohort.durations,
            )
            yield from self._keep_mature(indicator, np.flatnonzero(is_late[1:] & ~is_late[:-1]) + 1)

    def build_case_mix(self, attributes: Iterable[Attribute]) -> Iterator[Indicator]:
        """Indicators of the value at each case's first event."""
        for attribute in attributes:
            values = attribute.read_values(self._log)[self._log.starts[:-1]]
            known = np.flatnonzero(~np.isnan(values))
            if len(known) < self._min_count:
                continue
            subject = (attribute.name,)
            if attribute.categories is None:
                quantiles = np.quantile(values[known], _THRESHOLD_QUANTILES, method="lower")
                for threshold in np.unique(quantiles).tolist():
                    outcomes = values[known] > threshold
                    yield from self._keep_mature(
                        Indicator(IndicatorKind.NUMBER, subject, threshold, known, outcomes)
                    )
                continue
            counts = np.bincount(values[known].astype(np.int64))[: len(attribute.categories)]
            for code in np.argsort(-counts, kind="stable")[:_MAX_CATEGORY_COUNT]:
                category, outcomes = attribute.categories[code], values == code
                yield from self._keep_mature(
                    Indicator(IndicatorKind.CATEGORY, subject, category, self._all_cases, outcomes)
                )

    @cached_property
    def _first_events(self) -> dict[int, Indices]:
        """By activity code: its first event in each case."""
        return self._group_first_events(np.arange(len(self._log.codes)), self._log.codes)

    @cached_property
    def _first_pairs(self) -> dict[tuple[int, int], Indices]:
        """By directly-follows pair: the source event of its first instance in each case."""
        log, activity_count = self._log, len(self._log.activities)
        sources = np.flatnonzero(np.diff(log.case_of_event) == 0)
        keys = log.codes[sources].astype(np.int64) * activity_count + log.codes[sources + 1]
        groups = self._group_first_events(sources, keys)
        return {divmod(key, activity_count): events for key, events in groups.items()}

    def _group_first_events(self, events: Indices, keys: NDArray[np.integer]) -> dict[int, Indices]:
        """For each frequent key, the first of `events` with that key in each case."""
        # A stable sort of 16-bit keys is a radix sort.
        order = np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")
        events, keys = events[order], keys[order]
        is_new_key = np.diff(keys, prepend=-1) != 0
        is_first = is_new_key | (np.diff(self._log.case_of_event[events], prepend=-1) != 0)
        events, keys = events[is_first], keys[is_first]
        starts = np.flatnonzero(is_new_key[is_first])
        counts = np.diff(starts, append=len(keys))
        frequent = np.argsort(-counts, kind="stable")[:_MAX_GROUP_COUNT]
        return {
            int(keys[starts[group]]): events[starts[group] : starts[group] + counts[group]]
            for group in frequent[counts[frequent] >= self._min_count]
        }

    def _get_labels(self, codes: tuple[int, ...]) -> tuple[Hashable, ...]:
        return tuple(self._log.activities[code] for code in codes)

    def _match_events(
        self,
        kind: IndicatorKind,
        subject: tuple[Hashable, ...],
        conditions: Indices | None,
        matches: Indices,
    ) -> Iterator[Indicator]:
        """Whether each case with an event in `conditions`, or any case, has one in `matches`."""
        case_of_event = self._log.case_of_event
        cases = self._all_cases if conditions is None else case_of_event[conditions]
        if self._min_count <= len(matches) <= len(cases) - self._min_count:
            outcomes = np.zeros(len(cases), dtype=bool)
            outcomes[np.searchsorted(cases, case_of_event[matches])] = True
            indicator = Indicator(kind, subject, None, cases, outcomes, conditions)
            yield from self._keep_mature(
                indicator, matches, *([] if conditions is None else [conditions])
            )

    def _compare_order(self, first_code: int, second_code: int) -> Iterator[Indicator]:
        first, second = self._first_events[first_code], self._first_events[second_code]
        cases, other_cases = self._log.case_of_event[first], self._log.case_of_event[second]
        indices = np.minimum(np.searchsorted(other_cases, cases), len(second) - 1)
        has_both = other_cases[indices] == cases
        first, second = first[has_both], second[indices[has_both]]
        outcomes, later = first < second, np.maximum(first, second)
        subject = self._get_labels((first_code, second_code))
        indicator = Indicator(
            IndicatorKind.ORDER, subject, None, cases[has_both], outcomes, np.minimum(first, second)
        )
        yield from self._keep_mature(indicator, later[outcomes], later[~outcomes])

    def _keep_mature(self, indicator: Indicator, *deciding_events: Indices) -> Iterator[Indicator]:
        """The indicator without the cases too young to show `deciding_events`, if it varies."""
        positive_count = np.count_nonzero(indicator.outcomes)
        if min(positive_count, len(indicator.cases) - positive_count) < self._min_count:
            return
        limit = min(
            map(self._cohort.count_mature_cases, deciding_events), default=self._log.case_count
        )
        yield indicator.select_cases(0, limit)


def _choose_duration_thresholds(durations: Indices) -> list[pd.Timedelta]:
    """Quantiles, rounded so that `format_duration` prints them exactly."""
    thresholds = set()
    for seconds in np.quantile(durations, _THRESHOLD_QUANTILES, method="lower") / SECOND:
        unit_seconds = choose_time_unit(seconds)[1]
        rounded = float(f"{seconds / unit_seconds:.2g}")
        thresholds.add(pd.Timedelta(round(rounded * unit_seconds * 1000), "ms").as_unit("ns"))
    return sorted(thresholds)
