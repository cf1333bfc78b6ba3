"""The rules that select candidates within a budget."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from pm4py_ext.errors import OptionError
from pm4py_ext.valuation.budget import Budget
from pm4py_ext.valuation.descriptors import compute_descriptors
from pm4py_ext.valuation.objective import Objective
from pm4py_ext.valuation.problem import POOL, TRAINING, Problem
from pm4py_ext.valuation.shrinkage import shrink_reference
from pm4py_ext.valuation.transitions import Floats, Integers

#: One of `RULES`, or a scikit-learn regressor.
Rule: TypeAlias = Any
RULES = (
    "auto", "sequential", "static", "forest", "ridge", "shortest", "longest", "fewest-distinct",
    "random",
)  # fmt: skip

# Past this many variants, a step of "auto" looks at one random part of the pool.
_VARIANTS_PER_BLOCK = 2000
# A tree of depth 8 learns nothing more from a larger resample.
_MAX_CASES_PER_TREE = 5000


def check_rule(rule: Rule, extras: tuple[str, ...] = ()) -> str:
    """The name of a rule, or an error that lists the rules."""
    if isinstance(rule, str) and rule in RULES + extras:
        return rule
    if not isinstance(rule, type) and hasattr(rule, "fit") and hasattr(rule, "predict"):
        return type(rule).__name__
    raise OptionError(
        f"rule must be one of {', '.join(map(repr, RULES + extras))}, or a scikit-learn regressor "
        f"such as Ridge(); got {rule!r}."
    )


@dataclass(frozen=True, eq=False)
class TraceSelector:
    """Selects cases from one pool within one budget, by any rule."""

    problem: Problem
    budget: Budget
    seed: int
    show_progress_bar: bool | None

    def select_cases(self, rule: Rule) -> tuple[Integers, float]:
        """The cases in the order taken, and the weight that "auto" gave to non-reference cases."""
        if not len(self.budget.costs):
            return np.arange(0), 0.0
        if rule == "auto":
            return self._select_with_shrinkage()
        if rule == "sequential":
            return self._search_pool(self.problem.build_objective()), 0.0
        if rule == "random":
            ranking = np.random.default_rng(self.seed).permutation(len(self.budget.costs))
            return self.budget.select_prefix(ranking), 0.0
        scores = self._score_variants(rule)[self.problem.traces[POOL].variant_of_case]
        return self.budget.select_prefix(np.argsort(-scores, kind="stable")), 0.0

    def _select_with_shrinkage(self) -> tuple[Integers, float]:
        pool, costs = self.problem.traces[POOL], self.budget.costs
        added = self.budget.share * pool.transition_count
        objective, pooling = shrink_reference(self.problem, added)
        block_count = len(pool.frequencies) // _VARIANTS_PER_BLOCK + 1
        blocks = np.random.default_rng(self.seed).permutation(len(costs)) % block_count
        return self._search_pool(objective, blocks), pooling

    def _search_pool(self, objective: Objective, blocks: Integers | None = None) -> Integers:
        from pm4py_ext.valuation.search import search_sequentially  # numba is slow to import

        pool = self.problem.traces[POOL]
        path = search_sequentially(
            objective, pool, self.budget, blocks=blocks, show_progress_bar=self.show_progress_bar
        )
        if self.budget.fill:
            return path
        counts = pool.get_case_counts(path)
        target_gains, reference_gains = (
            np.cumsum(np.append(0, scorer.compute_sequential_increments(counts)))
            for scorer in (objective, self.problem.build_objective())
        )
        # Whatever the search's objective, the gain on the given reference is never negative.
        return path[: np.argmax(np.where(reference_gains >= 0, target_gains, 0))]

    def _score_variants(self, rule: Rule) -> Floats:
        variants = self.problem.logs[POOL].variants
        if rule == "static":
            return self.problem.build_objective().compute_increments(
                self.problem.traces[POOL].counts
            )
        if rule in ("shortest", "longest"):
            return variants.lengths.astype(float) * (1 if rule == "longest" else -1)
        descriptors = compute_descriptors(variants)
        if rule == "fewest-distinct":
            return -descriptors["log_distinct"].to_numpy()
        role = TRAINING if TRAINING in self.problem.logs else POOL
        training = self.problem.logs[role].variants
        values = self.problem.build_objective().compute_increments(self.problem.traces[role].counts)
        values = values[training.of_case]
        if rule == "permuted-labels":
            rule, values = "forest", np.random.default_rng(self.seed).permutation(values)
        regressor = build_regressor(rule, self.seed, len(values))
        known = descriptors if role == POOL else compute_descriptors(training)
        regressor.fit(known.take(training.of_case), values)
        return np.ravel(regressor.predict(descriptors))


def build_regressor(rule: Rule, seed: int, cases: int) -> Any:
    """The paper's forest or ridge regression, or a fresh copy of the user's regressor."""
    from sklearn.base import clone

    if rule == "forest":
        from sklearn.ensemble import RandomForestRegressor

        drawn = _MAX_CASES_PER_TREE if cases > _MAX_CASES_PER_TREE else None
        regressor = RandomForestRegressor(max_depth=8, min_samples_leaf=5, max_samples=drawn)
    elif rule == "ridge":
        from sklearn.linear_model import Ridge
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        regressor = make_pipeline(StandardScaler(), Ridge(alpha=1))
    else:
        regressor = clone(rule, safe=False)
    for name, value in getattr(regressor, "get_params", dict)().items():
        if name.endswith("random_state") and value is None:
            regressor.set_params(**{name: seed % 2**32})
    return regressor
