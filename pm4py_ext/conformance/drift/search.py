"""The change points of one perspective: segmented by start time, merged, and dated."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pm4py_ext.conformance.drift.cohort import Cohort
from pm4py_ext.conformance.drift.dating import Clock, date_change, find_split_time
from pm4py_ext.conformance.drift.indicators import Indicator
from pm4py_ext.conformance.drift.segmentation import (
    BinnedSeries,
    Run,
    Segmentation,
    segment_series,
)

_DATING_INDICATOR_COUNT = 5


@dataclass(frozen=True, eq=False)
class ChangePoint:
    """A change between the neighbouring ones. Times are nanoseconds."""

    time: int
    clock: Clock
    #: The start time of the first case after the change.
    cohort_time: int
    p_value: float
    #: The largest likelihood ratio of a significant indicator.
    statistic: float
    #: The bin edges of its first and last step, which differ if it is gradual.
    edges: tuple[int, int]
    #: Those that changed significantly, the strongest first.
    indicators: list[Indicator]


def find_change_points(
    cohort: Cohort, indicators: Sequence[Indicator], significance: float
) -> list[ChangePoint]:
    """The significant changes of `indicators`, in order of start time."""
    if not indicators:
        return []
    fit = segment_series(_count_by_bin(cohort, indicators), significance)
    runs = list(fit.runs)
    points = [_date_run(cohort, indicators, fit, run, significance) for run in runs]
    # One change of early and late steps reaches cases of different start times.
    while repeats := [
        i for i, pair in enumerate(pairwise(points)) if is_same_change(cohort, *pair)
    ]:
        merged = slice(repeats[0], repeats[0] + 2)
        run = runs[merged][0][0], runs[merged][1][1]
        runs[merged], points[merged] = (
            [run],
            [_date_run(cohort, indicators, fit, run, significance)],
        )
    return points


def is_same_change(cohort: Cohort, first: ChangePoint, second: ChangePoint) -> bool:
    """Whether two changes are closer in time than the shortest segment."""
    earlier, later = sorted([first.time, second.time])
    case_counts = np.searchsorted(cohort.start_times, [earlier, later])
    start, stop = np.searchsorted(cohort.bin_edges, case_counts)
    return bool(
        later - earlier < cohort.min_segment_duration / 2 or stop + 1 < cohort.earliest_ends[start]
    )


def _count_by_bin(cohort: Cohort, indicators: Sequence[Indicator]) -> BinnedSeries:
    edges = cohort.bin_edges
    positives = [np.searchsorted(x.cases[x.outcomes], edges) for x in indicators]
    totals = [np.searchsorted(x.cases, edges) for x in indicators]
    return BinnedSeries(
        np.stack(positives, axis=1, dtype=np.float64),
        np.stack(totals, axis=1, dtype=np.float64),
        edges,
        cohort.earliest_ends,
    )


def _date_run(
    cohort: Cohort,
    indicators: Sequence[Indicator],
    fit: Segmentation,
    run: Run,
    significance: float,
) -> ChangePoint:
    boundaries = fit.boundaries[run[0] - 1 : run[1] + 2]
    start, stop = boundaries[0], boundaries[-1]
    # A merged run may be significant only in its parts.
    parts = [run, *(part for part in fit.runs if run[0] <= part[0] <= run[1])]
    statistics, p_values = np.array([fit.test_run(part) for part in parts]).swapaxes(0, 1)
    ranking = np.argsort(-statistics.max(axis=0), kind="stable")
    ranking = ranking[p_values.min(axis=0)[ranking] <= significance]
    changed, statistic = [indicators[i] for i in ranking], statistics[:, ranking[0]].max()
    windowed = [x.select_cases(*cohort.bin_edges[[start, stop]]) for x in changed]
    _, cohort_time = find_split_time(cohort, windowed[:_DATING_INDICATOR_COUNT], Clock.CASE_START)
    steps = [x for x in windowed if x.events is not None][:_DATING_INDICATOR_COUNT]
    clock, time = date_change(cohort, steps, cohort_time)
    edges = boundaries[1], boundaries[-2]
    return ChangePoint(time, clock, cohort_time, p_values.min(), statistic, edges, changed)
