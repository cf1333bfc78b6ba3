"""Leave-one-out and Shapley values of an archive's cases."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from pm4py_ext._options import check_choice, check_count
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY, ColumnKeys, Label, Log
from pm4py_ext.valuation.objective import Objective
from pm4py_ext.valuation.options import ValuationOptions
from pm4py_ext.valuation.problem import ARCHIVE, REFERENCE, Problem, build_problem
from pm4py_ext.valuation.shapley import integrate_shapley, sample_shapley


def value_archive(
    archive: Log,
    reference: Log,
    *,
    method: str = "leave-one-out",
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
    """What each case of the archive contributes to the model's fit on the reference.

    Parameters
    ----------
    archive, reference : log
        As in `value_traces`, which also describes the options of the model. The vocabulary stays
        the same whichever cases are left out.
    method : {"leave-one-out", "shapley"}
        "leave-one-out" is the rise in log loss without the case. "shapley" is its increment
        averaged over all orders of arrival; these values add up to the gain of the whole archive.
        Neither has a sampling error: the average is computed as an integral.

    Returns
    -------
    Series
        Nats by case id.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> archive, reference = px.split_log(px.simulate_procurement_log(200), (0.5, 0.5))
    >>> values = px.value_archive(archive, reference, method="shapley")
    >>> bool(abs(values.sum() - px.joint_gain(archive, None, reference)) < 1e-8)
    True
    """
    check_choice("method", method, ("leave-one-out", "shapley"))
    logs = {ARCHIVE: archive, REFERENCE: reference}
    options = ValuationOptions(weighting, alpha, order, activities, unknown_label, boundaries)
    keys = ColumnKeys(case_id_key, activity_key, timestamp_key)
    problem = build_problem(logs, options, keys, named=[ARCHIVE])
    traces = problem.traces[ARCHIVE]
    if method == "shapley":
        return problem.to_case_series(
            integrate_shapley(_build_empty_objective(problem), traces), ARCHIVE
        )
    return problem.to_case_series(
        0 - problem.build_objective().compute_increments(-traces.counts), ARCHIVE
    )


def sample_shapley_values(
    archive: Log,
    reference: Log,
    *,
    permutations: int = 200,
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
    """Shapley values estimated from random orders of arrival, as Data Shapley does.

    `value_archive(method="shapley")` gives the limit of this estimate, and sooner.

    Parameters
    ----------
    permutations : int
        How many orders to draw. A case adds most when it comes first, so the standard errors are
        too small unless this is well above the number of cases. The other arguments are those of
        `value_archive`.

    Returns
    -------
    DataFrame
        `value` and `standard_error` in nats, by case id.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> archive, reference = px.split_log(px.simulate_procurement_log(40), (0.5, 0.5))
    >>> px.sample_shapley_values(archive, reference).columns.tolist()
    ['value', 'standard_error']
    """
    count = check_count("permutations", permutations, minimum=2)
    seed = check_count("random_state", random_state, minimum=0)
    logs = {ARCHIVE: archive, REFERENCE: reference}
    options = ValuationOptions(weighting, alpha, order, activities, unknown_label, boundaries)
    keys = ColumnKeys(case_id_key, activity_key, timestamp_key)
    problem = build_problem(logs, options, keys, named=[ARCHIVE])
    values, errors = sample_shapley(
        _build_empty_objective(problem), problem.traces[ARCHIVE], count, seed, show_progress_bar
    )
    return problem.to_case_table({"value": values, "standard_error": errors}, ARCHIVE)


def _build_empty_objective(problem: Problem) -> Objective:
    return replace(
        problem.build_objective(), smoothed=problem.counters.compute_prior(problem.options.alpha)
    )
