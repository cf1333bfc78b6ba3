"""The cases in order of start time, without the selection effects at either end of a log."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.errors import LogError
from pm4py_ext.features.export import Export
from pm4py_ext.logs.encoding import SECOND, EncodedLog
from pm4py_ext.stats.blocks import cut_blocks
from pm4py_ext.stats.survival import find_follow_up_horizon

MIN_SEGMENT_CASE_COUNT = 20
_MIN_SEGMENT_BIN_COUNT = 3
_MAX_BIN_COUNT = 128
_DAY = 86_400 * SECOND
# A segment is longer than the longest of these cycles that the log repeats often enough.
_CYCLE_LENGTHS, _MIN_CYCLE_COUNT, _CYCLES_PER_SEGMENT = (7 * _DAY, _DAY), 3.5, 1.25
# The share of an event's occurrences that right-censoring may hide.
_MAX_HIDDEN_SHARE = 0.02
_HORIZON_SAMPLE_SIZE = 1000
_MAX_WARM_UP_SHARE = 0.25
_MIN_RUNNING_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Cohort:
    """A log whose case indices follow the start time. Times are nanoseconds."""

    log: EncodedLog
    times: NDArray[np.int64]
    as_of: int

    @cached_property
    def start_times(self) -> NDArray[np.int64]:
        return self.times[self.log.starts[:-1]]

    @cached_property
    def elapsed_times(self) -> NDArray[np.int64]:
        """By event: the time since its case started."""
        return self.times - self.start_times[self.log.case_of_event]

    @cached_property
    def durations(self) -> NDArray[np.int64]:
        return self.elapsed_times[self.log.starts[1:] - 1]

    @cached_property
    def median_duration(self) -> float:
        return float(np.median(self.durations))

    @cached_property
    def bin_edges(self) -> NDArray[np.int64]:
        """The case indices that delimit bins of similar size. Equal start times share a bin."""
        starts = self.start_times
        bins = cut_blocks(starts, -(-len(starts) // _MAX_BIN_COUNT))
        edges = np.searchsorted(starts, starts[np.diff(bins, prepend=-1) > 0])
        return np.append(np.unique(edges), len(starts))

    @cached_property
    def min_segment_duration(self) -> int:
        span = np.ptp(np.quantile(self.start_times, [0.01, 0.99], method="nearest"))
        cycle = next((x for x in _CYCLE_LENGTHS if span >= _MIN_CYCLE_COUNT * x), 0)
        return int(min(_CYCLES_PER_SEGMENT * cycle, span / _MIN_CYCLE_COUNT))

    @cached_property
    def earliest_ends(self) -> NDArray[np.int64]:
        """For each bin edge, the first edge at which a segment that starts there may end."""
        edges = self.bin_edges
        edge_times = self.start_times[np.minimum(edges, edges[-1] - 1)]
        min_bin_count = -(-_MIN_SEGMENT_BIN_COUNT * (len(edges) - 1) // _MAX_BIN_COUNT)
        return np.maximum.reduce(
            [
                np.arange(len(edges)) + min_bin_count,
                np.searchsorted(edges, edges + MIN_SEGMENT_CASE_COUNT),
                np.searchsorted(edge_times, edge_times + self.min_segment_duration),
            ]
        )

    def count_mature_cases(self, events: NDArray[np.int64]) -> int:
        """How many of the first cases are old enough to show an event like these, if they have one.

        `events` is sorted and has at most one event of each case.
        """
        if not len(events):
            return self.log.case_count
        horizon = 0.0
        # The latest third is also taken alone, in case the process has become slower.
        for subset in (events, events[2 * len(events) // 3 :]):
            waits = self.elapsed_times[_thin_out(subset)].astype(np.float64)
            first_case = self.log.case_of_event[subset[0]]
            follow_ups = (self.as_of - _thin_out(self.start_times[first_case:])).astype(np.float64)
            late_share = _MAX_HIDDEN_SHARE * len(waits) / len(follow_ups)
            horizon = max(horizon, find_follow_up_horizon(follow_ups, waits, late_share))
        return int(np.searchsorted(self.start_times, self.as_of - int(horizon), side="right"))

    def select_cases(self, cases: NDArray[np.int64]) -> "Cohort":
        log = self.log.select_cases(cases)
        return Cohort(log, log.require_times("discover_change_points"), self.as_of)


def build_cohort(export: Export) -> Cohort:
    """Sort the cases, and drop those at either end that the export's time window has selected."""
    times = export.log.require_times("discover_change_points")
    cohort = Cohort(export.log, times, export.as_of or 0)
    case_count = export.log.case_count
    if case_count < 2 * MIN_SEGMENT_CASE_COUNT:
        raise LogError(
            f"The log has {case_count} case(s), too few to detect a change. "
            f"discover_change_points needs at least {2 * MIN_SEGMENT_CASE_COUNT}."
        )
    if not np.ptp(cohort.start_times):
        raise LogError(
            f"All cases start at the same time in column {export.log.timestamp_key!r}, so they "
            "have no order in which to detect a change. Pass absolute times as timestamp_key."
        )
    order = np.argsort(cohort.start_times, kind="stable")
    cohort = cohort.select_cases(order)
    first, stop = _count_warm_up_cases(cohort), case_count
    mature_count = cohort.count_mature_cases(cohort.log.starts[1:] - 1)
    # Without running cases the export holds finished ones only, so its young cases are fast ones.
    is_running = export.is_running[order[mature_count:]]
    if is_running.sum() < _MIN_RUNNING_SHARE * len(is_running):
        stop = max(mature_count, np.searchsorted(cohort.start_times, cohort.start_times[stop // 2]))
    return cohort.select_cases(np.arange(first, stop)) if first < stop else cohort


def _count_warm_up_cases(cohort: Cohort) -> int:
    """How many of the first cases may be affected by left truncation."""
    log, starts = cohort.log, cohort.start_times
    # An export of the cases that were active in a window has no case that ended before it.
    warm_up_end = (starts + cohort.durations).min()
    # A case that lost its first events appears to start within one wait of the log's start.
    waits = np.sort(
        np.maximum(np.diff(cohort.elapsed_times, append=0), 0)[:: _get_stride(log.codes)]
    )
    cumulative = np.cumsum(waits, dtype=np.float64)
    long_wait = waits[np.searchsorted(cumulative, (1 - _MAX_HIDDEN_SHARE) * cumulative[-1])]
    window_end = starts[0] + min(long_wait, int(_MAX_WARM_UP_SHARE * np.ptp(starts)))
    if _has_truncated_cases(log, int(np.searchsorted(starts, window_end, side="right"))):
        return int(np.searchsorted(starts, window_end, side="right"))
    limit = starts[int(_MAX_WARM_UP_SHARE * len(starts))]
    return int(np.searchsorted(starts, min(warm_up_end, limit)))


def _has_truncated_cases(log: EncodedLog, early_count: int) -> bool:
    """Whether the first cases start with mid-case activities more often than later cases do."""
    first_codes = log.codes[log.starts[:-1]]
    counts = np.bincount(log.codes, minlength=len(log.activities))
    early, late = (
        np.bincount(codes, minlength=len(counts)) for codes in np.split(first_codes, [early_count])
    )
    expected = late * early_count / max(late.sum(), 1)
    is_excess = (early > 2 * expected) & (counts > 2 * (early + late))
    excess = (early - expected)[is_excess].sum()
    return bool(excess > max(3 * np.sqrt(expected[is_excess].sum() + 1), 0.02 * early_count))


def _get_stride(values: NDArray[np.integer]) -> int:
    return len(values) // (100 * _HORIZON_SAMPLE_SIZE) + 1


def _thin_out(values: NDArray[np.int64]) -> NDArray[np.int64]:
    return values[:: len(values) // _HORIZON_SAMPLE_SIZE + 1]
