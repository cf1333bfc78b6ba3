"""Representative samples of a log."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from pm4py_ext._options import check_choice, check_count
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY, ColumnKeys, Label, Log
from pm4py_ext.valuation.acquisition import Acquisition, summarize_batch
from pm4py_ext.valuation.budget import Budget, Costs, build_budget
from pm4py_ext.valuation.case_features import read_case_features
from pm4py_ext.valuation.options import ValuationOptions
from pm4py_ext.valuation.population import Population
from pm4py_ext.valuation.problem import ARCHIVE, POOL, build_problem
from pm4py_ext.valuation.search import search_sequentially
from pm4py_ext.valuation.transitions import Integers

_RANDOM_SAMPLE_COUNT = 19
_NEGLIGIBLE_GAIN = 0.01
_MAX_LISTED_LOSSES = 5


@dataclass(frozen=True, eq=False, repr=False)
class Sample(Acquisition):
    """An `Acquisition` from a log for that log, with what the sample loses.

    Attributes
    ----------
    weights : Series
        By case id, how many of the log's cases each one stands for. They sum to the log's number
        of cases. Rare behaviour is over-sampled, so use them to estimate the log's counts.
    saturation : int
        The number of cases past which all further ones add under 1% to the gain.
    distances : DataFrame
        How far the mix of transitions, of last activities and of case lengths is from the log's,
        as the share that would have to change (total variation), and the Kolmogorov-Smirnov
        distance of the case durations. Its columns are `sample`, and `random` for
        the mean of random samples with the same budget.
    coverage : DataFrame
        The number of cases, events, activities, distinct transitions and variants in the `log`,
        in the `sample` and, on average, in a `random` one; and of the log's cases whose variant
        is among them.
    random_efficiency : float
        The mean efficiency of those random samples.
    lost_activities : Series
        The activities that the sample lacks, each with its number of events in the log.
    lost_transitions : DataFrame
        Each `activity` and `next_activity` that the sample lacks, with its `count` in the log.
    activity_rates : DataFrame
        The share of the cases in the `log` and in the `sample` that have each activity, the
        largest shift first.
    """

    weights: pd.Series
    saturation: int
    distances: pd.DataFrame
    coverage: pd.DataFrame
    random_efficiency: float
    lost_activities: pd.Series
    lost_transitions: pd.DataFrame
    activity_rates: pd.DataFrame

    def _get_display_parts(self) -> list[str | pd.DataFrame]:
        if not self.cases:
            return super()._get_display_parts()
        shifted, activity = self.activity_rates.iloc[0], self.activity_rates.index.tolist()[0]
        steps = self.lost_transitions
        pairs = zip(steps["activity"], steps["next_activity"], strict=True)
        return [
            f"A sample of {len(self.cases):,} of {len(self._costs):,} cases. A next-activity model "
            f"learns {self.efficiency:.1%} of what it could from them (from random cases, "
            f"{self.random_efficiency:.1%}).",
            f"Past a size of {self.saturation:,}, more cases add under {_NEGLIGIBLE_GAIN:.0%}.",
            "What is kept:",
            self.coverage.map("{:,.0f}".format),
            "How far each distribution is from the log's (the share that would have to change):",
            self.distances.map("{:.1%}".format),
            f"The rate that shifts most is that of {activity!r}: {shifted['sample']:.1%} of "
            f"the sample's cases have it, and {shifted['log']:.1%} of the log's.",
            _describe_losses(
                "activities", map(repr, self.lost_activities.index), self.lost_activities
            ),
            _describe_losses("transitions", (f"{a!r} → {b!r}" for a, b in pairs), steps["count"]),
        ]


def _describe_losses(noun: str, names: Iterable[str], counts: pd.Series) -> str:
    if counts.empty:
        return f"No {noun} are lost."
    more = f" and {len(counts) - _MAX_LISTED_LOSSES:,} more" * (len(counts) > _MAX_LISTED_LOSSES)
    listed = ", ".join(islice(names, _MAX_LISTED_LOSSES))
    return f"Lost {noun}: {listed}{more} ({counts.sum():,} in the log)."


def sample_log(
    log: Log,
    share: float = 0.1,
    *,
    budget: float | None = None,
    unit: str = "cases",
    cost: Costs | None = None,
    representative: bool = True,
    weighting: str = "case",
    alpha: float = 0.5,
    order: int = 1,
    activities: Iterable[Label] | None = None,
    unknown_label: bool = True,
    boundaries: bool = True,
    random_state: int = 0,
    show_progress_bar: bool | None = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
) -> Sample:
    """Choose a share of the cases that behaves like the whole log, and say what is lost.

    The sample is stratified by case duration. Within the strata, cases are chosen to cover the
    log's activities and directly-follows pairs, and to match their frequencies, the case lengths,
    the start times and the attributes' values.

    Parameters
    ----------
    log : log
        The cases to choose from.
    share, budget, unit, cost
        The size of the sample, as in `acquire_traces`. For the options of the model, see
        `value_traces`; here it also learns how cases start and end.
    representative : bool
        If false, this is `acquire_traces`' sequential rule for an empty archive, with the log as
        its own pool and reference. Then the sample can consist of far shorter or longer cases.
    random_state : int
        Another seed gives another sample.

    Returns
    -------
    Sample
        `.log` holds the events and `.weights` the cases' weights.
        Print the result to see what was lost.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> sample = px.sample_log(px.simulate_procurement_log(500), 0.1)
    >>> sample.log["case:concept:name"].nunique(), sample.lost_activities.empty
    (50, True)
    """
    check_choice("representative", representative, (True, False))
    rng = np.random.default_rng(check_count("random_state", random_state, minimum=0))
    options = ValuationOptions(weighting, alpha, order, activities, unknown_label, boundaries)
    keys = ColumnKeys(case_id_key, activity_key, timestamp_key)
    problem = build_problem({"log": log, POOL: log, ARCHIVE: None}, options, keys, "log")
    spending = build_budget(problem, share, budget, unit, cost, fill=True)
    population = Population(problem, read_case_features(problem.logs[POOL], keys))
    case_count = len(spending.costs)
    if representative:
        path = population.rank_cases(math.ceil(round(spending.share * case_count, 6)), rng)
    else:
        # Equal cases are drawn at random, or the sample would consist of the earliest ids.
        path = search_sequentially(
            problem.build_objective(),
            problem.traces[POOL],
            replace(spending, amount=math.inf),
            ties=rng.permutation(case_count),
            show_progress_bar=show_progress_bar,
        )
    return _build_sample(
        population, spending, path, "stratified" if representative else "sequential", rng
    )


def _build_sample(
    population: Population, budget: Budget, path: Integers, rule: str, rng: np.random.Generator
) -> Sample:
    """Take the affordable prefix of `path`, and compare it with the log and with random samples."""
    problem, all_cases = population.problem, np.arange(len(budget.costs))
    objective, pool, log = problem.build_objective(), problem.traces[POOL], problem.logs[POOL]
    taken = budget.select_prefix(path)
    random = [budget.select_prefix(rng.permutation(all_cases)) for _ in range(_RANDOM_SAMPLE_COUNT)]
    gains = np.cumsum(objective.compute_sequential_increments(pool.get_case_counts(path)))
    random_gain = np.mean([objective.compute_gain(pool.sum_counts(cases)) for cases in random])

    def compare_with_random(measure: Callable[[Integers], dict[str, Any]]) -> dict[str, Any]:
        return {"sample": measure(taken), "random": pd.DataFrame(map(measure, random)).mean()}

    coverage = {"log": population.count_coverage(all_cases)}
    rates = pd.DataFrame(
        {
            "log": population.compute_activity_rates(all_cases),
            "sample": population.compute_activity_rates(taken),
        },
        pd.Index(log.activities[: population.events.shape[1]], name="activity"),
    )
    shifts = (rates["sample"] - rates["log"]).abs().to_numpy()
    return Sample(
        **summarize_batch(problem, budget, taken),
        rule=rule,
        pooling=0.0,
        weights=pd.Series(
            population.compute_weights(taken), log.case_ids.take(taken), name="weight"
        ),
        saturation=int(np.argmax(gains >= (1 - _NEGLIGIBLE_GAIN) * gains.max())) + 1,
        distances=pd.DataFrame(compare_with_random(population.compute_distances)),
        coverage=pd.DataFrame(coverage | compare_with_random(population.count_coverage)),
        random_efficiency=objective.compute_efficiency(float(random_gain)),
        lost_activities=population.find_lost_activities(taken),
        lost_transitions=population.find_lost_transitions(taken),
        activity_rates=rates.iloc[np.argsort(-shifts, kind="stable")],
    )
