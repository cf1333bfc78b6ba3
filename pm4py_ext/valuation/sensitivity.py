"""Sensitivity to the reference: its weighting, its replacement and its sampling error."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from pm4py_ext._display import DisplayMixin
from pm4py_ext._options import check_count, check_number
from pm4py_ext._progress import create_progress_bar
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY, ColumnKeys, Label, Log
from pm4py_ext.valuation.options import ValuationOptions
from pm4py_ext.valuation.problem import (
    ARCHIVE,
    BATCH,
    OTHER_REFERENCE,
    POOL,
    REFERENCE,
    build_problem,
)
from pm4py_ext.valuation.transitions import Counters, Floats, Integers

_DECIMALS = 14


def compare_weightings(
    candidates: Log,
    archive: Log,
    reference: Log,
    *,
    alpha: float = 0.5,
    order: int = 1,
    activities: Iterable[Label] | None = None,
    unknown_label: bool = True,
    boundaries: bool = False,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
) -> pd.DataFrame:
    """Each candidate's value under both weightings, and the covariance that separates them.

    The arguments are those of `value_traces`.

    Returns
    -------
    DataFrame
        By case id, in nats: `case`, `transition` and their difference `covariance_term`. It is the
        covariance between a reference case's number of transitions and its benefit from the
        candidate, over the mean number of transitions.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> log = px.simulate_procurement_log(200)
    >>> archive, candidates, reference = px.split_log(log, (0.02, 0.58, 0.4))
    >>> both = px.compare_weightings(candidates, archive, reference)
    >>> bool((both["transition"] - both["case"] - both["covariance_term"]).abs().max() < 1e-12)
    True
    """
    logs = {POOL: candidates, ARCHIVE: archive, REFERENCE: reference}
    options = ValuationOptions("case", alpha, order, activities, unknown_label, boundaries)
    problem = build_problem(logs, options, ColumnKeys(case_id_key, activity_key, timestamp_key))
    objective, traces = problem.build_objective(), problem.traces[REFERENCE]
    ratios = objective.compute_log_ratios(problem.traces[POOL].counts)
    cases = traces.informative_frequencies
    mean_length = np.average(traces.transitions, weights=cases)
    deviations = cases * (traces.transitions - mean_length) / cases.sum()
    covariances = (deviations * traces.compute_transition_weights("case")) @ traces.counts
    return problem.to_case_table(
        {
            "case": ratios @ objective.weights,
            "transition": ratios @ problem.build_objective(weighting="transition").weights,
            "covariance_term": ratios @ (problem.counters.signs * covariances) / mean_length,
        }
    )


@dataclass(frozen=True, eq=False, repr=False)
class ReferenceComparison(DisplayMixin):
    """What another reference does to the candidates' values and their ranking.

    Attributes
    ----------
    total_variation : float
        The distance between the references' distributions of transitions.
    values : DataFrame
        By case id: `value`, `other_value` and the `bound` on their difference.
    pairs : DataFrame
        The neighbours in the ranking by `value`, best first: `better`, `worse`, their `margin`,
        the `bound` on its change, and whether their order is `certified` (it holds for every
        reference this close) or `reversed`.
    """

    total_variation: float
    values: pd.DataFrame
    pairs: pd.DataFrame

    def _get_display_parts(self) -> list[str | pd.DataFrame]:
        return [
            f"The references are {self.total_variation:.4f} apart in total variation.",
            f"Of {len(self.pairs):,} pairs of neighbours in the ranking, "
            f"{self.pairs['certified'].sum():,} are certain to keep their order and "
            f"{self.pairs['reversed'].sum():,} reverse.",
            self.values,
        ]


def compare_references(
    candidates: Log,
    archive: Log,
    reference: Log,
    other_reference: Log,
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
) -> ReferenceComparison:
    """Bound and measure how the candidates' values change under another reference.

    Parameters
    ----------
    other_reference : log
        For example, a later period. Its activities join the vocabulary. The other arguments are
        those of `value_traces`.

    Returns
    -------
    ReferenceComparison

    Examples
    --------
    >>> import pm4py_ext as px
    >>> log = px.simulate_procurement_log(200)
    >>> archive, candidates, reference = px.split_log(log, (0.02, 0.58, 0.4))
    >>> px.compare_references(candidates, archive, reference, reference).total_variation
    0.0
    """
    logs = {
        POOL: candidates,
        ARCHIVE: archive,
        REFERENCE: reference,
        OTHER_REFERENCE: other_reference,
    }
    options = ValuationOptions(weighting, alpha, order, activities, unknown_label, boundaries)
    problem = build_problem(logs, options, ColumnKeys(case_id_key, activity_key, timestamp_key))
    objective, other = problem.build_objective(), problem.build_objective(OTHER_REFERENCE)
    counters, pool = problem.counters, problem.traces[POOL]
    distance = float(np.abs(objective.weights - other.weights)[: counters.cell_count].sum() / 2)
    ratios = objective.compute_log_ratios(pool.counts)
    value, other_value = ratios @ objective.weights, ratios @ other.weights
    bound = distance * _compute_oscillations(ratios, counters)

    ranking = np.argsort(-value[pool.variant_of_case].round(_DECIMALS), kind="stable")
    ranked, case_ids = pool.variant_of_case[ranking], problem.logs[POOL].case_ids.take(ranking)
    better, worse = ranked[:-1], ranked[1:]
    margin = (value[better] - value[worse]).round(_DECIMALS)
    pair_bound = distance * _compute_oscillations(ratios[better] - ratios[worse], counters)
    pairs = {
        "better": case_ids[:-1],
        "worse": case_ids[1:],
        "margin": margin,
        "bound": pair_bound,
        "certified": margin > pair_bound,
        "reversed": (margin > 0)
        & ((other_value[better] - other_value[worse]).round(_DECIMALS) < 0),
    }
    values = problem.to_case_table({"value": value, "other_value": other_value, "bound": bound})
    return ReferenceComparison(distance, values, pd.DataFrame(pairs))


def _compute_oscillations(ratios: sparse.csr_array, counters: Counters) -> Floats:
    """For each row of log ratios, the range of the change in log probability over all cells."""
    entries = ratios.tocoo()
    row_of_counter = np.concatenate(
        [counters.row_of_cell, np.arange(counters.cell_count, ratios.shape[1])]
    )
    keys = entries.row.astype(np.int64) * ratios.shape[1] + row_of_counter[entries.col]
    group = pd.factorize(keys)[0]
    is_cell = entries.col < counters.cell_count
    changes = entries.data * is_cell - np.bincount(group, entries.data * ~is_cell)[group]
    # The entry of a context stands for its untouched cells, if it has any.
    reference_gains = is_cell | (np.bincount(group, is_cell)[group] < counters.outcomes)
    # Probabilities add up to 1 before and after, so the range always includes 0.
    low, high = np.zeros((2, ratios.shape[0]))
    np.minimum.at(low, entries.row[reference_gains], changes[reference_gains])
    np.maximum.at(high, entries.row[reference_gains], changes[reference_gains])
    return high - low


def bootstrap_gain(
    batch: Log,
    archive: Log,
    reference: Log,
    *,
    confidence: float = 0.95,
    resamples: int = 999,
    weighting: str = "case",
    alpha: float = 0.5,
    order: int = 1,
    activities: Iterable[Label] | None = None,
    unknown_label: bool = True,
    boundaries: bool = False,
    random_state: int = 0,
    show_progress_bar: bool | None = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
) -> pd.DataFrame:
    """Intervals for a batch's gain and for the ceiling, in the reference's population.

    Whole cases of the reference are resampled. It should not be the reference that chose the batch.

    Parameters
    ----------
    confidence : float
        The level of the intervals.
    resamples : int
        How often to resample. The other arguments are those of `joint_gain`.

    Returns
    -------
    DataFrame
        `estimate`, `low` and `high` for `gain`, `ceiling` and `efficiency`. A small reference
        overstates the ceiling. The intervals are basic bootstrap intervals, which allow for that,
        so they can lie to one side of the estimate.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> log = px.simulate_procurement_log(200)
    >>> archive, candidates, reference = px.split_log(log, (0.02, 0.58, 0.4))
    >>> gain = px.bootstrap_gain(candidates, archive, reference).loc["gain"]
    >>> bool(gain["low"] < gain["estimate"] < gain["high"])
    True
    """
    level = check_number("confidence", confidence, high=1, include_low=False)
    count = check_count("resamples", resamples, minimum=2)
    rng = np.random.default_rng(check_count("random_state", random_state, minimum=0))
    logs = {BATCH: batch, ARCHIVE: archive, REFERENCE: reference}
    options = ValuationOptions(weighting, alpha, order, activities, unknown_label, boundaries)
    problem = build_problem(logs, options, ColumnKeys(case_id_key, activity_key, timestamp_key))
    objective, traces = problem.build_objective(), problem.traces[REFERENCE]
    added, signs = problem.traces[BATCH].sum_counts(), problem.counters.signs
    cases = traces.informative_frequencies
    per_transition, by_counter = (
        traces.compute_transition_weights(weighting),
        traces.counts.T.tocsr(),
    )

    def score_reference(frequencies: Integers) -> tuple[float, float, float]:
        weights = frequencies * per_transition
        drawn = replace(
            objective, weights=signs * (by_counter @ weights) / (weights @ traces.transitions)
        )
        gain = drawn.compute_gain(added)
        return gain, drawn.ceiling, drawn.compute_efficiency(gain)

    estimate = np.array(score_reference(cases))
    draws = [
        score_reference(rng.multinomial(cases.sum(), cases / cases.sum()))
        for _ in create_progress_bar(range(count), description="Resamples", show=show_progress_bar)
    ]
    low, high = 2 * estimate - np.quantile(draws, [(1 + level) / 2, (1 - level) / 2], axis=0)
    table = pd.DataFrame(
        {"estimate": estimate, "low": low, "high": high}, index=["gain", "ceiling", "efficiency"]
    )
    table.loc["ceiling"] = table.loc["ceiling"].clip(lower=0)
    table.loc["efficiency"] = table.loc["efficiency"].clip(upper=1)
    return table
