"""The division of each case's duration into steps between blocks of simultaneous events."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext._compiling import compile_kernel
from pm4py_ext.logs.encoding import NO_TIME, SECOND, EncodedLog
from pm4py_ext.logs.keys import START, START_TIMESTAMP_KEY, Label, get_label_sort_key
from pm4py_ext.logs.sequences import find_variants, take_sequences

_Int64s = NDArray[np.int64]
# A start time that precedes its completion by more than this is a placeholder date.
_MAX_PROCESSING_YEARS = 10


@dataclass(frozen=True, eq=False)
class CaseSteps:
    """The step instances of all cases, ordered by case and time. Times are in nanoseconds.

    The `waits` of a case sum to its entry in `case_durations`.
    """

    #: An activity, a sorted tuple of simultaneous activities, or `START`.
    blocks: tuple[Label, ...]
    # One entry for each step instance. Sources and targets are indices into `blocks`.
    cases: _Int64s
    sources: _Int64s
    targets: _Int64s
    waits: _Int64s
    #: The time from the start of the case to the end of the step.
    end_offsets: _Int64s
    #: The part of the wait without any activity in progress, or None without start times.
    idle_times: _Int64s | None
    #: Whether every activity of the target has occurred earlier in the case.
    is_rework: NDArray[np.bool_]
    # One entry for each case.
    case_starts: _Int64s
    case_durations: _Int64s
    last_blocks: _Int64s

    def group_steps(self) -> tuple[NDArray[np.intp], pd.DataFrame]:
        """The row of each instance in a table of the distinct `source` and `target` pairs."""
        rows, pairs = pd.factorize(self.sources * len(self.blocks) + self.targets, sort=True)
        labels = np.fromiter(self.blocks, dtype=object)
        sources, targets = np.divmod(pairs, len(self.blocks))
        return rows, pd.DataFrame({"source": labels[sources], "target": labels[targets]})


def extract_steps(log: EncodedLog, start_timestamp_key: str) -> CaseSteps:
    """Divide the cases into steps. With start times, only the critical path has steps."""
    times = log.require_times("Measuring durations")
    first_events, member_starts, members, is_rework = _group_ties(
        log.starts, log.codes, times, len(log.activities)
    )
    blocks, block_codes = _encode_blocks(log.activities, member_starts, members)
    bounds = np.searchsorted(first_events, log.starts)
    ends = times[first_events]
    start_times = _read_start_times(log, times, start_timestamp_key)
    if start_times is None:
        case_starts, idle_times = ends[bounds[:-1]], None
        targets = np.delete(np.arange(len(ends)), bounds[:-1])
        sources = targets - 1
    else:
        begins = np.minimum.reduceat(start_times, first_events)
        case_starts = np.minimum.reduceat(begins, bounds[:-1])
        is_step, predecessors, idle_times = _trace_critical_paths(bounds, begins, ends)
        targets = np.flatnonzero(is_step)
        sources, idle_times = predecessors[targets], idle_times[targets]
    cases = log.case_of_event[first_events[targets]]
    ends -= np.repeat(case_starts, np.diff(bounds))
    end_offsets = ends[targets]
    return CaseSteps(
        blocks=(*blocks, START),
        cases=cases,
        sources=np.where(sources < 0, len(blocks), block_codes[sources]),
        targets=block_codes[targets],
        waits=end_offsets - np.where(sources < 0, 0, ends[sources]),
        end_offsets=end_offsets,
        idle_times=idle_times,
        is_rework=is_rework[targets],
        case_starts=case_starts,
        case_durations=ends[bounds[1:] - 1],
        last_blocks=block_codes[bounds[1:] - 1],
    )


def concatenate_steps(parts: Sequence[CaseSteps]) -> CaseSteps:
    """The steps of several logs or partitions, with their cases numbered consecutively."""
    if len(parts) == 1:
        return parts[0]
    blocks = sorted({block for part in parts for block in part.blocks}, key=get_block_sort_key)
    indices = {block: index for index, block in enumerate(blocks)}
    columns: dict[str, list[Any]] = {field.name: [] for field in fields(CaseSteps)[1:]}
    case_count = 0
    for part in parts:
        for name, column in columns.items():
            column.append(getattr(part, name))
        recoded = np.array([indices[block] for block in part.blocks])
        for name in ("sources", "targets", "last_blocks"):
            columns[name][-1] = recoded[columns[name][-1]]
        columns["cases"][-1] = part.cases + case_count
        case_count += len(part.case_starts)
    merged: dict[str, Any] = {
        name: None if any(array is None for array in column) else np.concatenate(column)
        for name, column in columns.items()
    }
    return CaseSteps(tuple(blocks), **merged)


def list_block_activities(block: Label) -> tuple[Label, ...]:
    """The activities in a `source` or `target`."""
    return block if isinstance(block, tuple) else () if block is START else (block,)


def get_block_sort_key(block: Label) -> tuple[bool, bool, list[Any]]:
    """Single activities sort first, then tuples, then `START`, as in `extract_steps`."""
    activities = list_block_activities(block)
    return not activities, len(activities) > 1, list(map(get_label_sort_key, activities))


def format_block(block: Label, max_activities: int = 3) -> str:
    """A `source` or `target` as text, such as "CRP + Leucocytes"."""
    names = list(map(str, list_block_activities(block))) or ["Case start"]
    if len(names) > max_activities:
        names[max_activities - 1 :] = [f"{len(names) - max_activities + 1} more"]
    return " + ".join(names)


def convert_to_timedeltas(seconds: NDArray[np.number], nanoseconds: Any = 0) -> NDArray[Any]:
    """Durations in the finest unit in which their sum fits; nanoseconds span only 292 years."""
    is_known = np.isfinite(seconds)
    seconds = np.where(is_known, seconds, 0)
    total = float(np.abs(seconds).sum() + np.sum(nanoseconds) / SECOND)
    units = {"ns": SECOND, "us": 10**6, "ms": 10**3, "s": 1}
    unit = next((unit for unit, scale in units.items() if total * scale < 2.0**62), "s")
    whole_seconds, scale = np.floor(seconds), units[unit]
    fractions = np.rint((seconds - whole_seconds + nanoseconds / SECOND) * scale)
    ticks = whole_seconds.astype(np.int64) * scale + fractions.astype(np.int64)
    return np.where(is_known, ticks, NO_TIME).view(f"timedelta64[{unit}]")


def _read_start_times(log: EncodedLog, times: _Int64s, key: str) -> _Int64s | None:
    """Each event's start. A missing or impossible value is replaced by the completion time."""
    if key == START_TIMESTAMP_KEY and not log.table.has_column(key):
        return None
    start_times = log.get_instants(key, option="start_timestamp_key")
    earliest = times - _MAX_PROCESSING_YEARS * 365 * 86_400 * SECOND
    is_valid = (start_times <= times) & (start_times >= earliest)
    if invalid_count := np.count_nonzero(~is_valid & (start_times != NO_TIME)):
        warnings.warn(
            f"Column {key!r} has {invalid_count:,} value(s) after the event's completion or more "
            f"than {_MAX_PROCESSING_YEARS} years before it. These events get no processing time.",
            stacklevel=2,
        )
    return np.where(is_valid, start_times, times)


def _encode_blocks(
    activities: tuple[Label, ...], member_starts: _Int64s, members: NDArray[np.int32]
) -> tuple[tuple[Label, ...], _Int64s]:
    """The distinct blocks, and the index among them of each block instance."""
    codes = members[member_starts[:-1]].astype(np.int64)
    tied = np.flatnonzero(np.diff(member_starts) > 1)
    if not len(tied):
        return activities, codes
    starts, positions = take_sequences(member_starts, tied)
    variants = find_variants(starts, members[positions])
    codes[tied] = len(activities) + variants.of_case
    tuples = (tuple(activities[code] for code in variant) for variant in variants.as_tuples())
    return (*activities, *tuples), codes


@compile_kernel()
def _group_ties(
    starts: _Int64s, codes: NDArray[np.int32], times: _Int64s, activity_count: int
) -> tuple[_Int64s, _Int64s, NDArray[np.int32], NDArray[np.bool_]]:
    """For each block: its first event, its sorted distinct activities, and whether all repeat."""
    first_events = np.empty(len(codes), dtype=np.int64)
    member_starts = np.empty(len(codes) + 1, dtype=np.int64)
    members = np.empty(len(codes), dtype=np.int32)
    is_rework = np.empty(len(codes), dtype=np.bool_)
    # One more than the index of each activity's latest event.
    latest_ends = np.zeros(activity_count, dtype=np.int64)
    block, member_count = -1, 0
    for case in range(len(starts) - 1):
        for event in range(starts[case], starts[case + 1]):
            if event == starts[case] or times[event] != times[event - 1]:
                block += 1
                first_events[block], member_starts[block] = event, member_count
                is_rework[block] = True
            code = codes[event]
            if latest_ends[code] <= starts[case]:
                is_rework[block] = False
            if latest_ends[code] <= first_events[block]:
                index = member_count
                while index > member_starts[block] and members[index - 1] > code:
                    members[index] = members[index - 1]
                    index -= 1
                members[index] = code
                member_count += 1
            latest_ends[code] = event + 1
    count = block + 1
    member_starts[count] = member_count
    return first_events[:count], member_starts[: count + 1], members, is_rework[:count]


@compile_kernel()
def _trace_critical_paths(
    bounds: _Int64s, begins: _Int64s, ends: _Int64s
) -> tuple[NDArray[np.bool_], _Int64s, _Int64s]:
    """For each block: whether a step leads to it, its source or -1, and the step's idle time.

    The path runs back from a case's last block, each time to the latest one that had completed
    when the current one began.
    """
    is_step = np.zeros(len(ends), dtype=np.bool_)
    sources = np.zeros(len(ends), dtype=np.int64)
    idle_times = np.zeros(len(ends), dtype=np.int64)
    for case in range(len(bounds) - 1):
        target = bounds[case + 1] - 1
        earliest_begin = begins[target]
        for block in range(target - 1, bounds[case] - 1, -1):
            idle_times[target] += max(earliest_begin - ends[block], 0)
            earliest_begin = min(earliest_begin, begins[block])
            if ends[block] <= begins[target]:
                is_step[target], sources[target] = True, block
                target = block
        is_step[target], sources[target] = earliest_begin < ends[target], -1
    return is_step, sources, idle_times
