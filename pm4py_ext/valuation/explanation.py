"""Decompositions of a trace's value."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY, ColumnKeys, Label, Log
from pm4py_ext.valuation.options import ValuationOptions
from pm4py_ext.valuation.problem import ARCHIVE, POOL, REFERENCE, build_problem


def decompose_trace_values(
    candidates: Log,
    archive: Log,
    reference: Log,
    *,
    weighting: str = "case",
    alpha: float = 0.5,
    order: int = 1,
    activities: Iterable[Label] | None = None,
    unknown_label: bool = True,
    boundaries: bool = False,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
) -> pd.DataFrame:
    """Each candidate's value as a reward minus a penalty, beside its linear approximation.

    The arguments are those of `value_traces`.

    Returns
    -------
    DataFrame
        By case id, in nats: `value`; the `reward` for making its transitions more likely; the
        `penalty` for making their alternatives less likely; and `taylor`, the first-order form,
        which is close only where the archive's counts are large.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> log = px.simulate_procurement_log(200)
    >>> archive, candidates, reference = px.split_log(log, (0.02, 0.58, 0.4))
    >>> px.decompose_trace_values(candidates, archive, reference).columns.tolist()
    ['value', 'reward', 'penalty', 'taylor']
    """
    logs = {POOL: candidates, ARCHIVE: archive, REFERENCE: reference}
    options = ValuationOptions(weighting, alpha, order, activities, unknown_label, boundaries)
    problem = build_problem(logs, options, ColumnKeys(case_id_key, activity_key, timestamp_key))
    objective, counts = problem.build_objective(), problem.traces[POOL].counts
    ratios = objective.compute_log_ratios(counts)
    return problem.to_case_table(
        {
            "value": ratios @ objective.weights,
            "reward": ratios @ np.maximum(objective.weights, 0),
            "penalty": ratios @ np.maximum(-objective.weights, 0),
            "taylor": counts @ (objective.weights / objective.smoothed),
        }
    )


def explain_trace_values(
    candidates: Log,
    archive: Log,
    reference: Log,
    *,
    weighting: str = "case",
    alpha: float = 0.5,
    order: int = 1,
    activities: Iterable[Label] | None = None,
    unknown_label: bool = True,
    boundaries: bool = False,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
) -> pd.DataFrame:
    """The transitions that give each candidate its value.

    The arguments are those of `value_traces`. To explain one case, pass only its events.

    Returns
    -------
    DataFrame
        A row for each case and distinct transition, the most valuable first within a case: the
        case id; `activity` (a tuple of the latest ones if `order` is above 1); `next_activity`;
        `count` in the case; its probability in the `model` and in the `reference`; and
        `contribution`. That is the transition's reward less its share, by count, of its context's
        penalty, so a case's contributions add up to its value. An activity outside the vocabulary
        is None.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> log = px.simulate_procurement_log(200)
    >>> archive, candidates, reference = px.split_log(log, (0.02, 0.58, 0.4))
    >>> reasons = px.explain_trace_values(candidates, archive, reference)
    >>> total = px.value_traces(candidates, archive, reference).sum()
    >>> bool(abs(reasons["contribution"].sum() - total) < 1e-10)
    True
    """
    logs = {POOL: candidates, ARCHIVE: archive, REFERENCE: reference}
    options = ValuationOptions(weighting, alpha, order, activities, unknown_label, boundaries)
    problem = build_problem(logs, options, ColumnKeys(case_id_key, activity_key, timestamp_key))
    objective, counters, pool = problem.build_objective(), problem.counters, problem.traces[POOL]
    entries = pool.counts[:, : counters.cell_count][pool.variant_of_case].tocoo()
    case, cell, count = entries.row, entries.col, entries.data
    row = counters.row_of_cell[cell]
    row_count = pd.Series(count).groupby([case, row]).transform("sum").to_numpy()
    weights, smoothed = objective.weights, objective.smoothed
    reward = weights[cell] * np.log1p(count / smoothed[cell])
    contribution = reward + weights[row] * np.log1p(row_count / smoothed[row]) * count / row_count

    used, name_of_entry = np.unique(cell, return_inverse=True)
    names = [counters.decode_cell(number) for number in used]
    contexts = pd.Series([past if order > 1 else past[0] for past, _ in names], dtype=object)
    following = pd.Series([label for _, label in names], dtype=object)
    table = pd.DataFrame(
        {
            "activity": contexts.take(name_of_entry).reset_index(drop=True),
            "next_activity": following.take(name_of_entry).reset_index(drop=True),
            "count": count.astype(np.int64),
            "model": smoothed[cell] / smoothed[row],
            "reference": pd.Series(weights[cell]) / np.abs(weights[row]),
            "contribution": contribution,
        }
    )
    case_ids = problem.logs[POOL].case_ids
    table.insert(0, case_ids.name, case_ids.take(case), allow_duplicates=True)
    return table.take(np.lexsort((cell, -contribution, case))).reset_index(drop=True)
