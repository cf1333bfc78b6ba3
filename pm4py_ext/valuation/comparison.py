"""Scoring acquisition rules on cases that they have not seen."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from pm4py_ext._options import check_count
from pm4py_ext._progress import create_progress_bar
from pm4py_ext.errors import LogError, OptionError
from pm4py_ext.logs.counting import CountedLog
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY, ColumnKeys, Label, Log
from pm4py_ext.stats.multiplicity import adjust_holm
from pm4py_ext.valuation.budget import Costs, build_budget
from pm4py_ext.valuation.options import ValuationOptions
from pm4py_ext.valuation.problem import (
    ARCHIVE,
    POOL,
    REFERENCE,
    TEST,
    TRAINING,
    count_logs,
    encode_logs,
)
from pm4py_ext.valuation.rules import RULES, Rule, TraceSelector, check_rule
from pm4py_ext.valuation.transitions import Floats, Integers

_CONTROLS = ("oracle", "whole-pool", "permuted-labels")


def compare_acquisition_rules(
    candidates: Log,
    archive: Log,
    reference: Log,
    test: Log,
    *,
    rules: Iterable[Rule] | Mapping[str, Rule] | None = None,
    share: float = 0.2,
    budget: float | None = None,
    unit: str = "transitions",
    cost: Costs | None = None,
    training: Log | None = None,
    fill: bool = False,
    random_batches: int = 199,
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
    """Let each rule choose a batch, and score it on a test reference against random batches.

    Parameters
    ----------
    candidates, archive, reference : log
        What the rules see. These and the remaining options are as in `acquire_traces`.
    test : log
        The cases to score on. It must share no case id with the other logs.
    rules : list, or dict of name to rule, optional
        Rules of `acquire_traces`, and controls: "oracle" is "sequential" given the test
        reference, "whole-pool" ignores the budget, and "permuted-labels" is the forest fitted to
        shuffled values. By default, all of them.
    random_batches : int
        How many random batches to draw. The smallest p-value is `1 / (random_batches + 1)`.

    Returns
    -------
    DataFrame
        By rule: `gain` (nats), `efficiency`, `cases`, `spent`, `gain_over_random`, `p_value` (how
        often a random batch gains as much) and `holm_p_value` (corrected for the number of
        rules). The row "random" is the mean of the random batches. It and the controls are
        not hypotheses, so they stay out of the correction.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> logs = px.split_log(px.simulate_procurement_log(300), (0.58, 0.02, 0.2, 0.2))
    >>> px.compare_acquisition_rules(*logs, rules=["auto", "random"]).index.tolist()
    ['auto', 'random']
    """
    named = _assign_rule_names(rules)
    count = check_count("random_batches", random_batches)
    seed = check_count("random_state", random_state, minimum=0)
    options = ValuationOptions(weighting, alpha, order, activities, unknown_label, boundaries)
    given = {POOL: candidates, ARCHIVE: archive, REFERENCE: reference, TEST: test}
    if training is not None:
        given[TRAINING] = training
    logs = encode_logs(given, ColumnKeys(case_id_key, activity_key, timestamp_key), named=given)
    test_log = logs.pop(TEST)
    _check_disjoint_cases(test_log, logs)
    # Counting twice keeps the test reference's vocabulary from leaking into the rules.
    visible = count_logs(logs, options)
    scored = count_logs({POOL: logs[POOL], ARCHIVE: logs[ARCHIVE], TEST: test_log}, options, TEST)
    spending = build_budget(visible, share, budget, unit, cost, fill)
    selector = TraceSelector(visible, spending, seed, show_progress_bar)
    objective, costs = scored.build_objective(), spending.costs

    def score_batch(taken: Integers) -> tuple[float, float, float]:
        return (
            objective.compute_gain(scored.traces[POOL].sum_counts(taken)),
            len(taken),
            costs[taken].sum(),
        )

    rng = np.random.default_rng(seed)
    random_scores = np.array(
        [score_batch(spending.select_prefix(rng.permutation(len(costs)))) for _ in range(count)]
    )
    rows = []
    for rule in create_progress_bar(named.values(), description="Rules", show=show_progress_bar):
        if rule == "random":
            rows.append(random_scores.mean(axis=0))
        elif rule == "whole-pool":
            rows.append(score_batch(np.arange(len(costs))))
        elif rule == "oracle":
            rows.append(
                score_batch(replace(selector, problem=scored).select_cases("sequential")[0])
            )
        else:
            rows.append(score_batch(selector.select_cases(rule)[0]))
    table = pd.DataFrame(rows, pd.Index(named, name="rule"), ["gain", "cases", "spent"])
    table.insert(1, "efficiency", table["gain"].map(objective.compute_efficiency))
    return _add_p_values(table, list(named.values()), random_scores[:, 0])


def _assign_rule_names(rules: Iterable[Rule] | Mapping[str, Rule] | None) -> dict[str, Rule]:
    if rules is None:
        rules = RULES + _CONTROLS
    if isinstance(rules, Mapping):
        for rule in rules.values():
            check_rule(rule, _CONTROLS)
        named = dict(rules)
    else:
        named, uses = {}, Counter[str]()
        single = hasattr(rules, "fit") or not pd.api.types.is_list_like(rules)
        for rule in [rules] if single else rules:
            name = check_rule(rule, _CONTROLS)
            uses[name] += 1
            named[name if uses[name] == 1 else f"{name} {uses[name]}"] = rule
    if not named:
        raise OptionError("rules is empty. List at least one rule, or pass None for all.")
    return named


def _check_disjoint_cases(test: CountedLog, visible: dict[str, CountedLog]) -> None:
    for role, log in visible.items():
        shared = test.case_ids.intersection(log.case_ids, sort=False)
        if len(shared):
            raise LogError(
                f"The test reference shares {len(shared)} case(s) with the {role}, the first being "
                f"{shared[:1].tolist()[0]!r}, so the rules would be scored on what they saw. Use "
                "split_log for separate parts, or rename the ids if these are different cases."
            )


def _add_p_values(table: pd.DataFrame, rules: list[Rule], random_scores: Floats) -> pd.DataFrame:
    gains = table["gain"].to_numpy()
    # A batch with the same counts as the rule's must tie with it, whatever the rounding.
    tie_or_better_count = (random_scores >= gains[:, None] - 1e-12).sum(axis=1)
    p_values = (1 + tie_or_better_count) / (1 + len(random_scores))
    p_values[[rule == "random" for rule in rules]] = np.nan
    family = np.array([rule not in ("random", *_CONTROLS) for rule in rules])
    corrected = np.full(len(rules), np.nan)
    corrected[family] = adjust_holm(p_values[family])
    return table.assign(
        gain_over_random=(gains - random_scores.mean()).round(14) + 0,
        p_value=p_values,
        holm_p_value=corrected,
    )
