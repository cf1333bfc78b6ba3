"""Splitting a log by case, or at a moment in time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pm4py_ext._options import check_choice, check_count, check_number
from pm4py_ext.errors import OptionError
from pm4py_ext.logs.encoding import encode_log
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY, ColumnKeys, Log
from pm4py_ext.logs.timestamps import Moment, as_instant


def split_log(
    log: Log,
    fractions: Sequence[float] = (0.65, 0.15, 0.2),
    *,
    by: str = "random",
    random_state: int = 0,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
) -> tuple[pd.DataFrame, ...]:
    """Split a log into parts that share no case.

    Parameters
    ----------
    log : DataFrame or EventLog
        The events.
    fractions : sequence of float
        The share of the cases in each part. They add up to 1.
    by : {"random", "time"}
        With "time", cases are assigned in the order of their first events.
    random_state : int
        Seed of the random split.

    Returns
    -------
    tuple of DataFrame
        One frame for each fraction, with whole cases and all columns.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> parts = px.split_log(px.simulate_procurement_log(100))
    >>> [part["case:concept:name"].nunique() for part in parts]
    [65, 15, 20]
    """
    check_choice("by", by, ("random", "time"))
    seed = check_count("random_state", random_state, minimum=0)
    listed = fractions if np.ndim(fractions) == 1 else ()
    shares = [check_number("Each fraction", share, high=1) for share in listed]
    if not np.isclose(sum(shares), 1):
        raise OptionError(f"fractions must be shares that add up to 1; got {fractions!r}.")
    encoded = encode_log(log, ColumnKeys(case_id_key, activity_key, timestamp_key))
    if by == "time":
        times = encoded.require_times('Splitting by="time"')
        order = np.argsort(times[encoded.starts[:-1]], kind="stable")
    else:
        order = np.random.default_rng(seed).permutation(encoded.case_count)
    cuts = np.rint(np.cumsum(shares[:-1]) * encoded.case_count).astype(np.int64)
    return tuple(encoded.select_cases(cases).to_frame() for cases in np.split(order, cuts))


def split_log_at(
    log: Log,
    time: Moment,
    *,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Cut a log at a moment, as an export at that time would have shown it.

    Parameters
    ----------
    log : DataFrame or EventLog
        The events.
    time : str or datetime
        The moment. Without an offset it is read in the log's own time zone.

    Returns
    -------
    earlier, later : DataFrame
        The events up to and including `time`, and the rest. A running case is in both.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> log = px.simulate_procurement_log(100)
    >>> earlier, later = px.split_log_at(log, "2024-07-01")
    >>> len(earlier) + len(later) == len(log)
    True
    """
    encoded = encode_log(log, ColumnKeys(case_id_key, activity_key, timestamp_key))
    seen = encoded.require_times("split_log_at") <= as_instant(time, "time", encoded.timezone)
    return encoded.select_events(seen).to_frame(), encoded.select_events(~seen).to_frame()
