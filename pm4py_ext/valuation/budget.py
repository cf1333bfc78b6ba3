"""The cost of each case, the budget, and the prefix of a ranking that fits it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from pm4py_ext._options import check_choice, check_number
from pm4py_ext.errors import OptionError
from pm4py_ext.logs.keys import Label
from pm4py_ext.valuation.problem import POOL, Problem
from pm4py_ext.valuation.transitions import Floats, Integers

Costs: TypeAlias = pd.Series | Mapping[Label, float]


@dataclass(frozen=True, eq=False)
class Budget:
    """With `fill`, `amount` is to be reached; without, it is never exceeded."""

    costs: Floats
    amount: float
    unit: str
    fill: bool

    @property
    def limit(self) -> float:
        """`amount`, or no limit if it covers the pool, whichever way the sums are rounded."""
        return math.inf if self.costs.sum() <= self.amount else self.amount

    @property
    def share(self) -> float:
        """The part of the pool's cost that the budget covers."""
        total = float(self.costs.sum())
        return self.amount / total if self.amount < total else 1.0

    def select_prefix(self, ranking: Integers) -> Integers:
        """The head of a ranking. Under a cap, cases that no longer fit are passed over."""
        limit = self.limit
        if self.fill:
            before = np.concatenate([[0], np.cumsum(self.costs[ranking])])
            return ranking[: np.searchsorted(before, limit)]
        parts, spent = [ranking[:0]], 0.0
        while len(ranking):
            running = np.cumsum(np.concatenate([[spent], self.costs[ranking]]))
            fitting = np.searchsorted(running[1:], limit, side="right")
            parts.append(ranking[:fitting])
            spent, rest = running[fitting], ranking[fitting:]
            ranking = rest[spent + self.costs[rest] <= limit]
        return np.concatenate(parts)


def build_budget(
    problem: Problem, share: float, budget: float | None, unit: str, cost: Costs | None, fill: bool
) -> Budget:
    """Check the options that make up a budget."""
    share = check_number("share", share, high=1, include_low=False)
    check_choice("unit", unit, ("transitions", "cases"))
    check_choice("fill", fill, (True, False))
    pool = problem.traces[POOL]
    if cost is not None:
        costs, unit = _parse_costs(cost, problem.logs[POOL].case_ids), "cost units"
    elif unit == "cases":
        costs = np.ones(len(pool.variant_of_case))
    else:
        costs = pool.transitions[pool.variant_of_case].astype(float)
    amount = share * float(costs.sum()) if budget is None else check_number("budget", budget)
    if cost is None:
        # 0.29 * 100 falls just short of 29.
        amount = round(amount, 6)
    return Budget(costs, float(math.floor(amount)) if unit == "cases" else amount, unit, fill)


def _parse_costs(cost: Costs, case_ids: pd.Index) -> Floats:
    if not isinstance(cost, pd.Series | Mapping):
        raise OptionError(
            f"cost must be a Series by case id, such as log.groupby(case_id_key)[column].sum(); "
            f"got {type(cost).__name__}."
        )
    given = pd.Series(cost)
    if not given.index.is_unique:
        repeated = given.index[given.index.duplicated()].tolist()[0]
        raise OptionError(f"cost lists case {repeated!r} more than once. Give one cost a case.")
    if given.dtype.kind in "mM":
        raise OptionError("cost must hold numbers. Convert durations with .dt.total_seconds().")
    aligned = given.reindex(case_ids)
    costs = pd.to_numeric(aligned, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    faults = {
        "missing": aligned.isna().to_numpy(),
        "not a finite number": ~np.isfinite(costs),
        "negative": costs < 0,
    }
    for fault, cases in faults.items():
        if cases.any():
            raise OptionError(
                f"cost is {fault} for {cases.sum()} candidate(s), the first being case "
                f"{case_ids[cases].tolist()[0]!r}. Give each a cost of 0 or more, by case id."
            )
    return costs
