"""The time that cases spend on each step between two activities."""

from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext._options import check_choice
from pm4py_ext.features.censoring_options import Completed, build_censoring_options
from pm4py_ext.logs.encoding import SECOND, encode_labels
from pm4py_ext.logs.keys import (
    ACTIVITY_KEY,
    CASE_ID_KEY,
    START_TIMESTAMP_KEY,
    TIMESTAMP_KEY,
    ColumnKeys,
    Log,
)
from pm4py_ext.logs.timestamps import Moment
from pm4py_ext.performance.observation import ObservedCases, ReadingOptions, observe_cases
from pm4py_ext.performance.steps import convert_to_timedeltas

LONG_CASE_SHARE = 0.1


def discover_bottlenecks(
    log: Log,
    *,
    as_of: Moment | None = None,
    completed: Completed = "auto",
    include_case_ids: bool = False,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
    start_timestamp_key: str = START_TIMESTAMP_KEY,
) -> pd.DataFrame:
    """Attribute all time between each case's first and last event to steps between activities.

    Events that share a timestamp form one block, which is a tuple of activities in the result.
    With start times, overlapping work counts once, on the path that finishes last, and the first
    activity of that path has the source `px.START`.

    Parameters
    ----------
    log : DataFrame, EventLog or Dask DataFrame
        The events.
    as_of, completed
        The export time and the finished cases, as in `estimate_case_status`. The recorded steps of
        running cases count in every column except `long_case_extra`.
    include_case_ids : bool
        Add the columns `case_ids` and `rework_case_ids`, which hold tuples.
    case_id_key, activity_key, timestamp_key, start_timestamp_key : str
        The log's columns. The default start column is optional.

    Returns
    -------
    DataFrame
        A row for each step, by descending `total_wait`:

        - `source`, `target`, `count`, `case_count`
        - `median_wait`, `total_wait`: from the completion of the source to that of the target.
          `total_wait` sums to the total case duration, and `share` is its fraction of that.
        - `long_case_extra`: the step's mean time per case in the longest tenth of the finished
          cases, minus that in the other finished cases
        - `rework_count`, `rework_wait`: the instances whose target had already occurred in the case
        - with start times, `total_idle` and `total_processing`: the parts of `total_wait` without
          and with an activity in progress

    Examples
    --------
    >>> import pm4py_ext as px
    >>> bottlenecks = px.discover_bottlenecks(px.simulate_procurement_log(200))
    >>> float(bottlenecks["share"].sum().round(9))
    1.0
    """
    check_choice("include_case_ids", include_case_ids, (False, True))
    options = ReadingOptions(
        ColumnKeys(case_id_key, activity_key, timestamp_key),
        start_timestamp_key,
        build_censoring_options(as_of, completed),
    )
    summarize = partial(tabulate_bottlenecks, include_case_ids=include_case_ids)
    return observe_cases(log, options, summarize)


def tabulate_bottlenecks(cases: ObservedCases, *, include_case_ids: bool) -> pd.DataFrame:
    """The result of `discover_bottlenecks`."""
    steps = cases.steps
    rows, table = steps.group_steps()
    counts = np.bincount(rows, minlength=len(table))
    # A narrow type selects radix sort. Within a row, the instances stay in case order.
    order = np.argsort(rows.astype(np.min_scalar_type(len(table))), kind="stable")
    starts = np.cumsum(counts) - counts
    case_indices, waits = steps.cases[order], steps.waits[order]
    is_rework = steps.is_rework[order]
    is_new_case = np.diff(case_indices, prepend=-1) != 0
    is_new_case[starts] = True

    table["count"] = counts
    table["median_wait"] = _compute_medians(waits, starts, counts).view("timedelta64[ns]")
    table["total_wait"] = _sum_durations(waits, starts)
    totals = np.add.reduceat(waits, starts, dtype=np.float64)
    table["share"] = totals / (totals.sum() or 1)
    table["case_count"] = np.add.reduceat(is_new_case, starts, dtype=np.int64)
    extra_times = np.add.reduceat(waits * _compute_contrast(cases)[case_indices], starts)
    table["long_case_extra"] = convert_to_timedeltas((extra_times / SECOND).round(3))
    table["rework_count"] = np.add.reduceat(is_rework, starts, dtype=np.int64)
    table["rework_wait"] = _sum_durations(waits * is_rework, starts)
    if steps.idle_times is not None:
        table["total_idle"] = _sum_durations(steps.idle_times[order], starts)
        table["total_processing"] = _sum_durations(waits - steps.idle_times[order], starts)
    if include_case_ids:
        table["case_ids"] = _list_case_ids(cases, rows, steps.cases, len(table))
        table["rework_case_ids"] = _list_case_ids(
            cases, rows[steps.is_rework], steps.cases[steps.is_rework], len(table)
        )
    return table.sort_values("total_wait", ascending=False, kind="stable", ignore_index=True)


def select_long_cases(cases: ObservedCases) -> NDArray[np.bool_]:
    """The finished cases above the 90th percentile of duration, or at it if that is the maximum."""
    durations, is_finished = cases.steps.case_durations, ~cases.table["is_running"].to_numpy()
    if not is_finished.any():
        return is_finished
    threshold = np.quantile(durations[is_finished], 1 - LONG_CASE_SHARE, method="lower")
    is_long = is_finished & (durations > threshold)
    return is_long if is_long.any() else is_finished & (durations == threshold)


def _compute_contrast(cases: ObservedCases) -> NDArray[np.float64]:
    """Case weights that give the long cases' mean minus the other finished cases' mean."""
    is_long = select_long_cases(cases)
    is_other = ~is_long & ~cases.table["is_running"].to_numpy()
    if not is_other.any():
        return np.full(len(is_long), 0.0 if is_long.any() else np.nan)
    return is_long / is_long.sum() - is_other / is_other.sum()


def _sum_durations(nanoseconds: NDArray[np.int64], starts: NDArray[np.intp]) -> NDArray[np.generic]:
    """Segment sums without rounding or int64 overflow."""
    seconds, remainders = (np.add.reduceat(part, starts) for part in np.divmod(nanoseconds, SECOND))
    return convert_to_timedeltas(seconds + remainders // SECOND, remainders % SECOND)


def _compute_medians(
    values: NDArray[np.int64], starts: NDArray[np.intp], counts: NDArray[np.intp]
) -> NDArray[np.int64]:
    medians = values[starts]
    for row in np.flatnonzero(counts > 1):
        middle = [(counts[row] - 1) // 2, counts[row] // 2]
        low, high = np.partition(values[starts[row] : starts[row] + counts[row]], middle)[middle]
        medians[row] = low + (high - low) // 2
    return medians


def _list_case_ids(
    cases: ObservedCases, rows: NDArray[np.intp], case_indices: NDArray[np.int64], row_count: int
) -> pd.Series:
    """For each row, the sorted distinct ids of the cases that have an instance in it."""
    ranks, case_ids, _ = encode_labels(cases.table["case_id"])
    pairs = np.unique(rows * len(case_ids) + ranks[case_indices])
    labels = np.fromiter(case_ids.tolist(), dtype=object)[pairs % len(case_ids)]
    groups = np.split(labels, np.searchsorted(pairs, np.arange(1, row_count) * len(case_ids)))
    return pd.Series(list(map(tuple, groups[:row_count])), dtype=object)
