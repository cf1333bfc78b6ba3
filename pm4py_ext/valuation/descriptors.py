"""Seven numbers that describe a trace without naming its activities, and what they can predict."""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse

from pm4py_ext.logs.counting import count_variants
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY, ColumnKeys, Label, Log
from pm4py_ext.logs.sequences import Variants
from pm4py_ext.valuation.options import ValuationOptions
from pm4py_ext.valuation.problem import ARCHIVE, POOL, REFERENCE, build_problem
from pm4py_ext.valuation.transitions import Integers, replace_entries


def trace_descriptors(
    log: Log,
    *,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
) -> pd.DataFrame:
    """The descriptors from which the regression rules of `acquire_traces` predict values.

    Parameters
    ----------
    log : log
        The cases to describe.

    Returns
    -------
    DataFrame
        By case id: `log_length` and `log_distinct` (of one more than the number of events, and of
        distinct activities), the `entropy` of the activities, `repeat_share` (steps that stay at
        their activity), `revisit_share` (events whose activity came before),
        `edges_per_activity` (distinct transitions) and `top_share` (of the commonest activity).

    Examples
    --------
    >>> import pm4py_ext as px
    >>> px.trace_descriptors(px.simulate_procurement_log(50)).shape
    (50, 7)
    """
    counted = count_variants(log, ColumnKeys(case_id_key, activity_key, timestamp_key), named=True)
    variants = counted.variants
    return compute_descriptors(variants).take(variants.of_case).set_axis(counted.case_ids)


def descriptor_ceiling(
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
) -> float:
    """The highest R² with which any function of the descriptors predicts the candidates' values.

    It is the share of the variance that lies between groups of equal descriptors, so it is
    optimistic for new cases. The arguments are those of `value_traces`.

    Returns
    -------
    float
        From 0 to 1, or NaN if all values are equal.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> log = px.simulate_procurement_log(200)
    >>> archive, candidates, reference = px.split_log(log, (0.02, 0.58, 0.4))
    >>> 0 < px.descriptor_ceiling(candidates, archive, reference) <= 1
    True
    """
    logs = {POOL: candidates, ARCHIVE: archive, REFERENCE: reference}
    options = ValuationOptions(weighting, alpha, order, activities, unknown_label, boundaries)
    problem = build_problem(logs, options, ColumnKeys(case_id_key, activity_key, timestamp_key))
    pool = problem.traces[POOL]
    values = pd.Series(
        problem.build_objective().compute_increments(pool.counts)[pool.variant_of_case]
    )
    if values.round(14).nunique() < 2:
        return math.nan
    descriptors = compute_descriptors(problem.logs[POOL].variants).round(12)
    groups = descriptors.groupby(list(descriptors)).ngroup().to_numpy()[pool.variant_of_case]
    return float(1 - (values - values.groupby(groups).transform("mean")).var() / values.var())


def compute_descriptors(variants: Variants) -> pd.DataFrame:
    """Equation 6.1 for each variant."""
    lengths, codes = variants.lengths, variants.codes.astype(np.int64)
    row_indices = np.repeat(np.arange(len(variants)), lengths)
    steps = np.flatnonzero(row_indices[1:] == row_indices[:-1])
    source, target = codes[steps], codes[steps + 1]
    occurrences = count_items(row_indices, codes, len(variants))
    edges = count_items(row_indices[steps], source * occurrences.shape[1] + target, len(variants))
    distinct = np.diff(occurrences.indptr)
    shares = occurrences.data / np.repeat(lengths, distinct)
    repeats = np.bincount(row_indices[steps], source == target, minlength=len(variants))
    return pd.DataFrame(
        {
            "log_length": np.log1p(lengths),
            "log_distinct": np.log1p(distinct),
            "entropy": replace_entries(occurrences, shares * np.log(1 / shares)).sum(axis=1),
            "repeat_share": repeats / np.maximum(lengths - 1, 1),
            "revisit_share": (lengths - distinct) / lengths,
            "edges_per_activity": np.diff(edges.indptr) / distinct,
            "top_share": np.maximum.reduceat(shares, occurrences.indptr[:-1]),
        }
    )


def count_items(row_indices: Integers, items: Integers, row_count: int) -> sparse.csr_array:
    """How often each item occurs with each row index."""
    shape = (row_count, int(items.max(initial=0)) + 1)
    return sparse.csr_array((np.ones(len(items)), (row_indices, items)), shape=shape)
