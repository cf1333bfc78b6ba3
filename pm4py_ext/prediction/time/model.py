"""The fitted remaining-time model: a survival forest, shrunk towards a table by last activity."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pm4py_ext.prediction.time.distribution import (
    Distributions,
    count_exits,
    estimate_distributions,
)
from pm4py_ext.prediction.time.features import TIME_COLUMNS, FeatureEncoder, Matrix, fit_tables
from pm4py_ext.prediction.time.forest import (
    SurvivalForest,
    average_exits,
    compute_split_targets,
    grow_forest,
    mark_groups,
)
from pm4py_ext.prediction.time.samples import Prefixes, Samples
from pm4py_ext.stats.survival import Floats

_BATCH_SIZE = 4096
# The weight of the pooled table in each prior. It supplies the hazards that nothing else has.
_POOLED_WEIGHT = 0.01
_MIN_TAIL_LIMIT, _POOLED_TAIL_FACTOR = 0.25, 2


@dataclass(frozen=True, eq=False)
class TimeModel:
    encoder: FeatureEncoder
    #: The time grid in seconds.
    edges: Floats
    forest: SurvivalForest
    #: Life tables: for each last activity and an unseen one, without and with idle time.
    prior_tables: NDArray[np.float32]
    prior_weight: float = 0.0
    #: Averaging over leaves widens a distribution, which this factor on its log odds corrects.
    sharpness: float = 1.0

    def iterate_distributions(self, prefixes: Prefixes) -> Iterator[tuple[slice, Distributions]]:
        """The distributions of the remaining time, in batches of prefixes."""
        states = self.encoder.compute_states(prefixes)
        for start in range(0, len(states), _BATCH_SIZE):
            batch = slice(start, start + _BATCH_SIZE)
            tables = self.predict_tables(states[batch], prefixes.idle_seconds[batch])
            blended = self.blend_tables(*tables, self.prior_weight)
            yield batch, blended.limit_tail(self._tail_limit).scale_log_odds(self.sharpness)

    def predict_quantiles(self, prefixes: Prefixes, coverage: float) -> Floats:
        """Three rows of seconds: the median, and the bounds of the central interval."""
        quantiles = np.empty((3, len(prefixes.events)))
        levels = 0.5, (1 - coverage) / 2, (1 + coverage) / 2
        for batch, distributions in self.iterate_distributions(prefixes):
            quantiles[:, batch] = list(map(distributions.find_quantiles, levels))
        return quantiles

    def predict_tables(self, states: Floats, idle_seconds: Floats) -> tuple[Matrix, Matrix]:
        """The life tables of the forest and of the prior."""
        priors = self.prior_tables[_find_prior_rows(self.encoder, states, idle_seconds)]
        return self.forest.predict_tables(self.encoder.encode_states(states)), priors

    def blend_tables(self, tables: Matrix, priors: Matrix, prior_weight: float) -> Distributions:
        return estimate_distributions(self.edges, tables + prior_weight * (priors - tables))

    @cached_property
    def _tail_limit(self) -> float:
        """The highest probability of a remaining time beyond all observed ones.

        Abandoned cases that count as running inflate that probability for idle prefixes. An export
        that is shorter than its cases raises it in the pooled table too, which lifts the limit.
        """
        pooled = estimate_distributions(self.edges, self.prior_tables[-1:])
        return max(_MIN_TAIL_LIMIT, _POOLED_TAIL_FACTOR * float(pooled.survival[0, -2]))


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Samples with their `states`, an encoder without tables, and the time grid."""

    encoder: FeatureEncoder
    states: Floats
    samples: Samples
    edges: Floats

    def select_rows(self, rows: NDArray[np.integer | np.bool_]) -> "TrainingData":
        return replace(self, states=self.states[rows], samples=self.samples.select_rows(rows))

    def remove_dates(self) -> "TrainingData":
        """The same with constant date columns, which no split can use."""
        states = self.states.copy(order="F")
        for column, name in enumerate(TIME_COLUMNS, len(self.encoder.schema.features)):
            if name.endswith("date"):
                states[:, column] = 0
        return replace(self, states=states)


def fit_model(data: TrainingData, tree_count: int, rng: np.random.Generator) -> TimeModel:
    """Fit the target encodings, the forest and the priors. The model is not calibrated."""
    states, samples, edges = data.states, data.samples, data.edges
    ranks = compute_split_targets(edges, samples)[0][:, 1]
    encoder, rows = fit_tables(data.encoder, states, samples, ranks, rng)
    exits: sparse.csr_array = count_exits(edges, samples)
    prior_rows = _find_prior_rows(encoder, states, samples.idle_seconds)
    members = mark_groups(prior_rows[:, None], 2 * len(encoder.schema.activities) + 2)
    priors = average_exits(members, exits).toarray()
    priors += _POOLED_WEIGHT * exits.sum(axis=0) / exits.sum()
    priors /= priors.sum(axis=1, keepdims=True)
    return TimeModel(encoder, edges, grow_forest(rows, samples, edges, tree_count, rng), priors)


def _find_prior_rows(
    encoder: FeatureEncoder, states: Floats, idle_seconds: Floats
) -> NDArray[np.intp]:
    return 2 * states[:, encoder.activity_column].astype(np.intp) + (idle_seconds > 0)
