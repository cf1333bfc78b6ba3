"""Interactions between the values of candidates."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse

from pm4py_ext._options import check_count
from pm4py_ext.errors import LimitError
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY, ColumnKeys, Label, Log
from pm4py_ext.valuation.objective import Objective
from pm4py_ext.valuation.options import ValuationOptions
from pm4py_ext.valuation.problem import ARCHIVE, BATCH, POOL, REFERENCE, build_problem
from pm4py_ext.valuation.transitions import Floats, find_terms

_TOLERANCE = 1e-15


def trace_interactions(
    candidates: Log,
    archive: Log,
    reference: Log,
    *,
    max_pairs: int = 5_000_000,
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
    """For each pair of candidates, how much more they gain together than apart.

    Parameters
    ----------
    max_pairs : int
        Refuse more pairs than this. The other arguments are those of `value_traces`.

    Returns
    -------
    DataFrame
        The case ids `first` and `second`; the exact `interaction` in nats; `relation`, which is
        "complements", "substitutes" or "independent" by its sign; the mixed `derivative` at the
        archive, which approximates it; and a `bound` on the size of both.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> log = px.simulate_procurement_log(200)
    >>> archive, candidates, reference = px.split_log(log, (0.02, 0.58, 0.4))
    >>> pairs = px.trace_interactions(candidates, archive, reference)
    >>> len(pairs), bool((pairs["interaction"].abs() <= pairs["bound"]).all())
    (6670, True)
    """
    check_count("max_pairs", max_pairs)
    logs = {POOL: candidates, ARCHIVE: archive, REFERENCE: reference}
    options = ValuationOptions(weighting, alpha, order, activities, unknown_label, boundaries)
    problem = build_problem(logs, options, ColumnKeys(case_id_key, activity_key, timestamp_key))
    case_ids, pool = problem.logs[POOL].case_ids, problem.traces[POOL]
    pair_count = len(case_ids) * (len(case_ids) - 1) // 2
    if pair_count > max_pairs:
        raise LimitError(
            f"{len(case_ids):,} candidates make {pair_count:,} pairs, more than "
            f"max_pairs={max_pairs:,}. Pass fewer candidates, or raise max_pairs."
        )
    first, second = np.triu_indices(len(case_ids), 1)
    pairs = pool.variant_of_case[first], pool.variant_of_case[second]
    objective = problem.build_objective()
    curvature = -objective.weights / objective.smoothed**2
    interaction = _compute_interactions(objective, pool.counts)[pairs]
    sign = 1 + (interaction > _TOLERANCE).astype(int) - (interaction < -_TOLERANCE)
    relations = ["substitutes", "independent", "complements"]
    return pd.DataFrame(
        {
            "first": case_ids.take(first),
            "second": case_ids.take(second),
            "interaction": interaction,
            "relation": pd.Categorical.from_codes(sign, relations),
            "derivative": _evaluate_bilinear_form(pool.counts, sparse.diags_array(curvature))[
                pairs
            ],
            "bound": _evaluate_bilinear_form(pool.counts, sparse.diags_array(np.abs(curvature)))[
                pairs
            ],
        }
    )


def nonadditivity(
    batch: Log,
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
) -> pd.Series:
    """How far a batch's gain is from the sum of its cases' values, and how far it could be.

    The arguments are those of `joint_gain`.

    Returns
    -------
    Series
        `joint_gain`, `sum_of_values`, their difference `gap`, and the `bound` on its size, in nats.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> log = px.simulate_procurement_log(200)
    >>> archive, candidates, reference = px.split_log(log, (0.02, 0.58, 0.4))
    >>> result = px.nonadditivity(candidates, archive, reference)
    >>> bool(abs(result["gap"]) <= result["bound"])
    True
    """
    logs = {BATCH: batch, ARCHIVE: archive, REFERENCE: reference}
    options = ValuationOptions(weighting, alpha, order, activities, unknown_label, boundaries)
    problem = build_problem(logs, options, ColumnKeys(case_id_key, activity_key, timestamp_key))
    objective, traces = problem.build_objective(), problem.traces[BATCH]
    total = traces.sum_counts()
    joint, value_sum = (
        objective.compute_gain(total),
        traces.frequencies @ objective.compute_increments(traces.counts),
    )
    # The products of all pairs, without listing the pairs.
    products = (total**2 - traces.frequencies @ traces.counts.power(2)) / 2
    bound = products @ (np.abs(objective.weights) / objective.smoothed**2)
    parts = {
        "joint_gain": joint,
        "sum_of_values": value_sum,
        "gap": joint - value_sum,
        "bound": bound,
    }
    return pd.Series(parts, name="nats")


def _compute_interactions(objective: Objective, counts: sparse.csr_array) -> Floats:
    terms = find_terms(counts)
    number = len(terms.counter)
    counter_of_term = sparse.csr_array(
        (np.ones(number), (np.arange(number), terms.counter)), shape=(number, counts.shape[1])
    )
    # Two terms interact only if they add to the same counter.
    between = (counter_of_term @ counter_of_term.T).tocoo()
    shares = terms.count / (objective.smoothed[terms.counter] + terms.count)
    weights = objective.weights[terms.counter[between.row]]
    between.data = weights * np.log1p(-shares[between.row] * shares[between.col])
    return _evaluate_bilinear_form(terms.of_variant, between)


def _evaluate_bilinear_form(vectors: sparse.csr_array, form: sparse.sparray) -> Floats:
    return (vectors @ form @ vectors.T).toarray()
