"""The gain in log likelihood from a trace or a batch, and its upper bound."""

from collections.abc import Iterable

import pandas as pd

from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY, ColumnKeys, Label, Log
from pm4py_ext.valuation.options import ValuationOptions
from pm4py_ext.valuation.problem import ARCHIVE, BATCH, POOL, REFERENCE, build_problem


def value_traces(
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
) -> pd.Series:
    """The fall in log loss on the reference when each candidate alone joins the archive.

    The model predicts the next activity from the archive's smoothed transition counts. The
    values are exact: they equal retraining it with the candidate and scoring it again.

    Parameters
    ----------
    candidates : log
        The cases to value.
    archive : log or None
        The cases that the model has seen already. It may be empty.
    reference : log
        The cases that the model should predict well.
    weighting : {"case", "transition"}
        Whether each case or each transition of the reference counts the same.
    alpha : float
        The pseudo-count added to every possible transition.
    order : int
        How many of the latest activities the model looks at.
    activities : list, optional
        The vocabulary. By default, the activities of the archive and the reference.
    unknown_label : bool
        Whether one more label stands for all other activities. If not, they are an error.
    boundaries : bool
        Whether the model also predicts the first activity and the end of a case.

    Returns
    -------
    Series
        Nats by case id. A negative value means that the case makes the model worse.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> log = px.simulate_procurement_log(200)
    >>> archive, candidates, reference = px.split_log(log, (0.02, 0.58, 0.4))
    >>> values = px.value_traces(candidates, archive, reference)
    >>> len(values), bool(values.max() > 0)
    (116, True)
    """
    logs = {POOL: candidates, ARCHIVE: archive, REFERENCE: reference}
    options = ValuationOptions(weighting, alpha, order, activities, unknown_label, boundaries)
    problem = build_problem(logs, options, ColumnKeys(case_id_key, activity_key, timestamp_key))
    return problem.to_case_series(
        problem.build_objective().compute_increments(problem.traces[POOL].counts)
    )


def joint_gain(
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
) -> float:
    """The fall in log loss on the reference when the whole batch joins the archive.

    Similar cases stand in for each other, so this is seldom the sum of their values.

    Parameters
    ----------
    batch : log
        The cases to add. The other arguments are those of `value_traces`.

    Returns
    -------
    float
        Nats.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> log = px.simulate_procurement_log(200)
    >>> archive, candidates, reference = px.split_log(log, (0.02, 0.58, 0.4))
    >>> px.joint_gain(candidates, archive, reference) > 0
    True
    """
    logs = {BATCH: batch, ARCHIVE: archive, REFERENCE: reference}
    options = ValuationOptions(weighting, alpha, order, activities, unknown_label, boundaries)
    problem = build_problem(logs, options, ColumnKeys(case_id_key, activity_key, timestamp_key))
    return problem.build_objective().compute_gain(problem.traces[BATCH].sum_counts())


def attainable_gain(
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
    """The ceiling on the gain of any batch: the model's divergence from the reference.

    The arguments are those of `value_traces`.

    Returns
    -------
    float
        Nats.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> log = px.simulate_procurement_log(200)
    >>> archive, candidates, reference = px.split_log(log, (0.02, 0.58, 0.4))
    >>> px.attainable_gain(archive, reference) > px.joint_gain(candidates, archive, reference)
    True
    """
    logs = {ARCHIVE: archive, REFERENCE: reference}
    options = ValuationOptions(weighting, alpha, order, activities, unknown_label, boundaries)
    problem = build_problem(logs, options, ColumnKeys(case_id_key, activity_key, timestamp_key))
    return problem.build_objective().ceiling


def acquisition_efficiency(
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
) -> float:
    """The share of the attainable gain that a batch realises.

    The arguments are those of `joint_gain`.

    Returns
    -------
    float
        At most 1; negative for a harmful batch; NaN where nothing is attainable.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> log = px.simulate_procurement_log(200)
    >>> archive, candidates, reference = px.split_log(log, (0.02, 0.58, 0.4))
    >>> 0 < px.acquisition_efficiency(candidates, archive, reference) < 1
    True
    """
    logs = {BATCH: batch, ARCHIVE: archive, REFERENCE: reference}
    options = ValuationOptions(weighting, alpha, order, activities, unknown_label, boundaries)
    problem = build_problem(logs, options, ColumnKeys(case_id_key, activity_key, timestamp_key))
    objective = problem.build_objective()
    return objective.compute_efficiency(objective.compute_gain(problem.traces[BATCH].sum_counts()))


def decompose_loss(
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
    """The archive's log loss on the reference, as the sum of an entropy and a ceiling.

    The arguments are those of `value_traces`.

    Returns
    -------
    Series
        `loss`; `entropy`, which no data can remove; and `ceiling`, the attainable gain. In nats.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> log = px.simulate_procurement_log(200)
    >>> archive, candidates, reference = px.split_log(log, (0.02, 0.58, 0.4))
    >>> px.decompose_loss(archive, reference).index.tolist()
    ['loss', 'entropy', 'ceiling']
    """
    logs = {ARCHIVE: archive, REFERENCE: reference}
    options = ValuationOptions(weighting, alpha, order, activities, unknown_label, boundaries)
    problem = build_problem(logs, options, ColumnKeys(case_id_key, activity_key, timestamp_key))
    objective = problem.build_objective()
    parts = {"loss": objective.loss, "entropy": objective.entropy, "ceiling": objective.ceiling}
    return pd.Series(parts, name="nats")
