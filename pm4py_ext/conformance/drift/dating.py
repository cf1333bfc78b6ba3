"""The time of a change, on the clock that separates the cases before and after it best.

A change may apply to the cases that start after a date, or to a step wherever it runs after it.
"""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.conformance.drift.cohort import Cohort
from pm4py_ext.conformance.drift.indicators import Indicator
from pm4py_ext.conformance.drift.segmentation import MIN_POPULATION_SIZE, compute_likelihood_ratio

_MAX_CANDIDATE_TIME_COUNT = 4096


class Clock(StrEnum):
    """Which time of a case decides whether it counts as before or after a change."""

    CASE_START = "case start"
    STEP = "step"
    NEXT_STEP = "next step"


def read_clock(cohort: Cohort, indicator: Indicator, clock: Clock) -> NDArray[np.int64]:
    """The time of each of the indicator's cases."""
    if indicator.events is None or clock is Clock.CASE_START:
        return cohort.start_times[indicator.cases]
    last_events = cohort.log.starts[indicator.cases + 1] - 1
    return cohort.times[np.minimum(indicator.events + (clock is Clock.NEXT_STEP), last_events)]


def find_split_time(
    cohort: Cohort, indicators: Sequence[Indicator], clock: Clock
) -> tuple[float, int]:
    """The largest sum of the indicators' likelihood ratios, and the first time after that split."""
    times = [read_clock(cohort, indicator, clock) for indicator in indicators]
    pooled = np.concatenate(times)
    stride = len(pooled) // (_MAX_CANDIDATE_TIME_COUNT * len(indicators)) + 1
    candidates = np.unique(pooled[::stride])
    scores = np.zeros(len(candidates))
    for indicator, own_times in zip(indicators, times, strict=True):
        positives, totals = (
            np.searchsorted(np.sort(x), candidates)
            for x in (own_times[indicator.outcomes], own_times)
        )
        later_positives, later_totals = (
            indicator.outcomes.sum() - positives,
            len(own_times) - totals,
        )
        ratios = compute_likelihood_ratio(positives, totals, later_positives, later_totals)
        scores += ratios * (np.minimum(totals, later_totals) >= MIN_POPULATION_SIZE)
    return float(scores.max()), int(candidates[scores.argmax()])


def date_change(
    cohort: Cohort, step_indicators: Sequence[Indicator], cohort_time: int
) -> tuple[Clock, int]:
    """The clock and the time of a change that separates start times at `cohort_time`."""
    if not step_indicators:
        return Clock.CASE_START, cohort_time
    splits = {clock: find_split_time(cohort, step_indicators, clock) for clock in Clock}
    clock = max(splits, key=lambda clock: splits[clock][0])
    if clock is not Clock.CASE_START:
        return clock, _find_first_new_outcome(cohort, step_indicators, clock, splits[clock][1])
    # The change shows when the first of the later cases reaches a changed step.
    first_case = np.searchsorted(cohort.start_times, cohort_time)
    times = np.concatenate(
        [read_clock(cohort, x, Clock.STEP)[x.cases >= first_case] for x in step_indicators]
    )
    return clock, int(times.min()) if len(times) else cohort_time


def _find_first_new_outcome(
    cohort: Cohort, indicators: Sequence[Indicator], clock: Clock, split_time: int
) -> int:
    """The first positive of a rising indicator after `split_time`, which skips an idle period."""
    for indicator in indicators:
        times, outcomes = read_clock(cohort, indicator, clock), indicator.outcomes
        is_after = times >= split_time
        if outcomes[is_after].sum() * len(times) > outcomes.sum() * is_after.sum():
            return int(times[is_after & outcomes].min())
    return split_time
