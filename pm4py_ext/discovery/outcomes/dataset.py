"""The feature matrix of a population, split into folds by blocks."""

from collections.abc import Container
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeRegressor

from pm4py_ext.discovery.examples import Examples, find_varying_columns, sample_evenly
from pm4py_ext.discovery.outcomes.population import Population
from pm4py_ext.features.state import Feature, FeatureKind, StateSchema, compute_data_state
from pm4py_ext.logs.encoding import EncodedLog
from pm4py_ext.stats.blocks import assign_folds, cut_blocks, find_time_blocks

FOLD_COUNT = 4
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_WEEKDAY = Feature("time:day_of_week", FeatureKind.LATEST, "time:day_of_week", _WEEKDAYS)
_MIN_DUPLICATE_CORRELATION = 0.98
_DUPLICATE_SAMPLE_SIZE = 4000
_TREND_SEGMENT_COUNT = 4
_SCORING_BLOCK_SIZE = 50


def build_examples(
    log: EncodedLog,
    schema: StateSchema,
    population: Population,
    use_period: bool,
    rng: np.random.Generator,
) -> Examples:
    """A row for each case of the population. The period, if it is used, is the last feature."""
    states = compute_data_state(schema, log, population.events)
    columns = {
        schema.features[column]: states[:, column] for column in find_varying_columns(states)
    }
    targets = population.has_outcome.astype(np.intp)
    blocks = np.arange(len(targets))
    if log.times is not None:
        times = log.times[population.events]
        days, blocks = _count_local_days(log, times), _find_blocks(times, targets)
        if any(f.kind == FeatureKind.CALENDAR and f.name == _WEEKDAY.name for f in schema.features):
            columns[_WEEKDAY] = (days + 3) % 7
        if use_period:
            name = "period" if "period" not in schema.names else log.timestamp_key
            columns[Feature(name, FeatureKind.PERIOD)] = days
    states = np.reshape(list(columns.values()), (-1, len(targets))).T
    return Examples(tuple(columns), states, targets, blocks, assign_folds(blocks, FOLD_COUNT, rng))


def refine_blocks(
    examples: Examples, times: NDArray[np.int64] | None, rng: np.random.Generator
) -> Examples:
    """New folds of blocks that keep a batch whole, but do not hold out months at a time."""
    if times is None or len(examples) <= 2 * _SCORING_BLOCK_SIZE * len(np.unique(examples.blocks)):
        return examples
    order, blocks = np.argsort(times, kind="stable"), np.empty_like(examples.blocks)
    blocks[order] = cut_blocks(times[order], _SCORING_BLOCK_SIZE)
    return replace(examples, blocks=blocks, folds=assign_folds(blocks, FOLD_COUNT, rng))


def mask_features(examples: Examples, masked: Container[Feature]) -> Examples:
    """The examples with these features missing throughout, so that no column changes its index."""
    is_masked = np.array([feature in masked for feature in examples.features], dtype=np.bool_)
    return replace(examples, states=np.where(is_masked[:, None], np.nan, examples.states.T).T)


def rotate_folds(examples: Examples, fold: int) -> Examples:
    """The examples with `fold` as the held-out fold 0."""
    return replace(examples, folds=(examples.folds - fold) % FOLD_COUNT)


def _count_local_days(log: EncodedLog, times: NDArray[np.int64]) -> NDArray[np.float64]:
    """The days since 1970 in the log's time zone."""
    local_times = pd.to_datetime(times, utc=True).tz_convert(log.timezone).tz_localize(None)
    return local_times.to_numpy().astype("datetime64[D]").astype(np.float64)


def _find_blocks(times: NDArray[np.int64], targets: NDArray[np.intp]) -> NDArray[np.int64]:
    """Blocks for the autocorrelation that is left after the trend, which the period explains."""
    ranks = rankdata(times)[:, None]
    trend = DecisionTreeRegressor(
        max_leaf_nodes=_TREND_SEGMENT_COUNT, min_samples_leaf=0.05, random_state=0
    )
    residuals = targets - trend.fit(ranks, targets).predict(ranks)
    return find_time_blocks(times, residuals)


def find_duplicates(examples: Examples) -> dict[Feature, Feature]:
    """For each feature that orders or partitions the cases as a plainer one does, that one."""
    originals: dict[bytes, Feature] = {}
    duplicates, ranks = {}, {}
    columns = zip(examples.features, examples.states.T, strict=True)
    # Of "Amount" and "AdjustedAmount", the shorter name is kept.
    for feature, values in sorted(
        columns, key=lambda c: (not c[0].is_recorded, len(str(c[0].name)))
    ):
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        sample = values[sample_evenly(len(values), _DUPLICATE_SAMPLE_SIZE)]
        if len(distinct) == 1 or feature.kind == FeatureKind.PERIOD:
            continue
        if feature.categories is not None or len(distinct) == 2:
            if (original := originals.setdefault(codes.tobytes(), feature)) is not feature:
                duplicates[feature] = original
        elif np.ptp(sample_ranks := rankdata(np.nan_to_num(sample, nan=-np.inf))):
            ranks[feature] = sample_ranks
    if len(numeric := list(ranks)) > 1:
        is_similar = np.abs(np.corrcoef(list(ranks.values()))) > _MIN_DUPLICATE_CORRELATION
        firsts = is_similar.argmax(axis=1)
        duplicates |= {
            f: numeric[i] for f, i in zip(numeric, firsts, strict=True) if numeric[i] != f
        }
    return duplicates
