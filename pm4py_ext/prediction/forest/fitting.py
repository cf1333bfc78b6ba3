"""Fitting the default model to an export."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.features.export import Export
from pm4py_ext.features.state import History, StateSchema
from pm4py_ext.logs.encoding import SECOND
from pm4py_ext.logs.sequences import compute_starts
from pm4py_ext.prediction.forest.embedding import embed_labels, embed_suffixes
from pm4py_ext.prediction.forest.features import DAY, FeatureMap, learn_feature_map
from pm4py_ext.prediction.forest.imputation import (
    NO_DONOR,
    CompletedCases,
    DonorSampler,
    complete_cases,
)
from pm4py_ext.prediction.forest.model import Forest
from pm4py_ext.prediction.forest.trees import MAX_ROW_COUNT, Matrix, Trees, grow_trees
from pm4py_ext.prediction.options import TrainingOptions
from pm4py_ext.prediction.prefixes import Prefixes, read_prefixes, take_events
from pm4py_ext.prediction.suffixes import Flags, Indices, find_distinct_suffixes

# Trees that are grown on the whole suffix, on the next label, and that are used to find donors.
_SUFFIX_TREE_COUNT, _LABEL_TREE_COUNT, _DONOR_TREE_COUNT = 40, 20, 20
_MAX_EVENTS_PER_LEAF = 40
# Trees are grown on about this many prefixes of a case at most, so that no case dominates them.
_MAX_ROWS_PER_CASE = 200
_MAX_RUNNING_PROBABILITY = 0.1
_DURATION_QUANTILE = 0.99


def fit_forest(
    export: Export,
    schema: StateSchema,
    is_held_out: Flags,
    rng: np.random.Generator,
    options: TrainingOptions,
) -> Forest:
    """Grow trees on the cases that are not held out, and fill their leaves with all cases.

    The forest's first cases are those of `export`. Running cases are completed twice: from their
    last activities to grow the trees, and then from the events that share their leaves.
    """
    prefixes, sampler = read_prefixes(export.log, schema), DonorSampler(export)
    history, max_length = prefixes.history, options.max_suffix_length
    previous_activities = np.roll(history.activities, 1)
    donors = sampler.sample_donors([previous_activities] * _DONOR_TREE_COUNT, rng)
    completed = complete_cases(history, donors, max_length, rng)

    sample = replace(prefixes, events=_sample_events(export, is_held_out, rng))
    features, sample_rows, trees = _fit_trees(schema, sample, completed, rng, options)
    rows = np.ascontiguousarray(features.transform_prefixes(prefixes))
    # These rows have the out-of-fold encodings on which the trees were grown.
    rows[sample.events] = sample_rows
    leaves = trees.find_leaves(rows)

    donors = sampler.sample_donors(leaves[:: max(len(leaves) // _DONOR_TREE_COUNT, 1)], rng)
    completed = complete_cases(history, donors, max_length, rng)
    # In each tree, the last event of a running case is replaced by a newly drawn donor, so that a
    # prediction for that case is not one random draw. If the case was completed and this draw
    # ends it, an added case of one event stands for it.
    _, examples, activity_indices = np.unique(
        history.activities[sampler.last_events], return_index=True, return_inverse=True
    )
    end_events = np.where(
        np.diff(completed.starts)[donors.cases] > export.log.lengths[donors.cases],
        len(completed.sources) + activity_indices,
        completed.observed[sampler.last_events],
    )
    members = np.tile(completed.observed.astype(np.int32), (len(leaves), 1))
    for tree_members in members:
        drawn = donors.draw_events(np.arange(len(donors.cases)), rng)
        tree_members[sampler.last_events] = np.where(
            drawn == NO_DONOR, end_events, completed.observed[drawn]
        )
    cases = _build_cases(schema, history, completed, sampler.last_events[examples])
    return Forest(features, trees, *_fill_leaves(trees, leaves, members, rng), cases, max_length)


def _sample_events(
    export: Export, is_held_out: Flags, rng: np.random.Generator
) -> NDArray[np.int64]:
    """The events on which trees are grown."""
    log = export.log
    is_sampled = rng.random(len(log.codes)) * log.lengths[log.case_of_event] < _MAX_ROWS_PER_CASE
    # What follows the last event of a running case is imputed noise.
    is_sampled[log.starts[1:][export.running_probability > _MAX_RUNNING_PROBABILITY] - 1] = False
    events = np.flatnonzero(is_sampled & ~is_held_out[log.case_of_event])
    return np.sort(rng.permutation(events)[:MAX_ROW_COUNT])


def _fit_trees(
    schema: StateSchema,
    prefixes: Prefixes,
    completed: CompletedCases,
    rng: np.random.Generator,
    options: TrainingOptions,
) -> tuple[FeatureMap, Matrix, Trees]:
    activities = prefixes.history.activities[completed.sources]
    suffixes, indices = find_distinct_suffixes(
        completed.starts, activities, options.max_suffix_length
    )
    indices = indices[completed.observed[prefixes.events]]
    targets = embed_suffixes(suffixes, indices, rng)
    latest_day = _find_latest_day(prefixes, completed)
    features, rows = learn_feature_map(schema, prefixes, targets, latest_day)
    label_targets = embed_labels(suffixes.get_codes_at(indices, 0, -1), rng)
    tree_targets = [targets] * _SUFFIX_TREE_COUNT + [label_targets] * _LABEL_TREE_COUNT
    return features, rows, grow_trees(rows, tree_targets, prefixes.cases, rng, options)


def _find_latest_day(prefixes: Prefixes, completed: CompletedCases) -> float:
    """The date after which only quick cases could be observed to end.

    The date lets the forest follow concept drift, but must not suggest that recent cases are short.
    """
    if prefixes.log.times is None:
        return 0.0
    duration = np.quantile(completed.seconds[completed.starts[1:] - 1], _DURATION_QUANTILE)
    return float(prefixes.log.times.max() / SECOND - duration) / DAY


def _fill_leaves(
    trees: Trees, leaves: Indices, members: Indices, rng: np.random.Generator
) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """`leaf_starts` and `leaf_events`, where each of `members` lies in its item of `leaves`."""
    keys = []
    for root, nodes, events in zip(trees.roots, leaves, members, strict=True):
        # Only leaves with equal futures grow large, and a sample of those is sufficient.
        sizes = np.bincount(nodes - root)[nodes - root]
        kept = np.flatnonzero(rng.random(len(nodes)) * sizes < _MAX_EVENTS_PER_LEAF)
        keys.append(np.sort((nodes[kept].astype(np.int64) << 32) | events[kept]))
    joined = np.concatenate(keys)
    starts = compute_starts(np.bincount(joined >> 32, minlength=trees.node_count))
    return starts, joined.astype(np.int32)


def _build_cases(
    schema: StateSchema, history: History, completed: CompletedCases, single_events: Indices
) -> History:
    """The completed cases, followed by a case for each of `single_events`.

    Values are kept only where they change, so that a neighbor's cannot replace a constant.
    """
    changes = np.full_like(history.values, np.nan)
    case_of_event = np.repeat(np.arange(len(history.starts) - 1), np.diff(history.starts))
    for attribute, values, column in zip(
        schema.attributes, history.values.T, changes.T, strict=True
    ):
        if not attribute.is_case_attribute and not attribute.period_days:
            events = np.flatnonzero(~np.isnan(values))
            known, owners = values[events], case_of_event[events]
            column[events] = known
            column[events[1:][(known[1:] == known[:-1]) & (owners[1:] == owners[:-1])]] = np.nan
    changes[history.starts[:-1]] = np.nan
    starts = np.append(completed.starts, completed.starts[-1] + 1 + np.arange(len(single_events)))
    sources = np.append(completed.sources, single_events)
    cases = take_events(replace(history, values=changes), starts, sources)
    cases.seconds[: len(completed.seconds)] = completed.seconds
    return cases
