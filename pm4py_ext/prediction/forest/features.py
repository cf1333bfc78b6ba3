"""The forest's features of a prefix: its data state, its recent events and its date."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pm4py_ext.discovery.conditions import Terms, add_terms
from pm4py_ext.features.state import Feature, FeatureKind, StateSchema, compute_features
from pm4py_ext.features.target_encoding import (
    encode_levels,
    encode_out_of_fold,
    fit_target_encoding,
)
from pm4py_ext.logs.encoding import SECOND
from pm4py_ext.prediction.forest.embedding import find_principal_axes
from pm4py_ext.prediction.forest.selection import FeatureSelector
from pm4py_ext.prediction.forest.trees import Matrix
from pm4py_ext.prediction.prefixes import Prefixes
from pm4py_ext.prediction.suffixes import Floats, Indices

DAY = 86_400
_RECENT_ACTIVITY_COUNT = 3
_SCORES_PER_CATEGORY = 2
# With more levels than this, a training row is encoded out of fold.
_MAX_IN_FOLD_LEVELS, _FOLD_COUNT = 40, 5
_SELECTION_ROW_COUNT, _SELECTION_TARGET_COUNT = 5000, 4
_MAX_VALUE = 1e30


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """Converts prefixes to rows of numbers, without missing values or categories."""

    schema: StateSchema
    #: The attributes of `schema` that are read.
    attribute_indices: Indices
    #: Sums and differences of the data state's columns, which trees cannot form.
    sums: tuple[Terms, ...]
    #: Later dates count as this one, in days since 1970.
    latest_day: float
    #: For each numeric column, the replacement for a missing value.
    fill_values: Floats
    #: For each categorical column, the target encoding of its levels.
    encodings: tuple[Floats, ...]

    @cached_property
    def selected_schema(self) -> StateSchema:
        attributes = self.schema.attributes
        return replace(self.schema, attributes=tuple(attributes[i] for i in self.attribute_indices))

    @property
    def level_counts(self) -> list[int]:
        """For each categorical column: its categories, an unseen level and a missing level."""
        counts = [len(self.schema.activities)] * _RECENT_ACTIVITY_COUNT
        counts += [len(f.categories or ()) for f in self.selected_schema.features if _is_encoded(f)]
        return [count + 2 for count in counts]

    @property
    def numeric_count(self) -> int:
        schema = self.selected_schema
        state_count = sum(feature.categories is None for feature in schema.features)
        recency_count = len(schema.counted_activities) * (1 + schema.has_times)
        return 1 + len(self.sums) + state_count + recency_count + 3 * schema.has_times

    def transform_prefixes(self, prefixes: Prefixes) -> Matrix:
        numbers, levels = self.compute_columns(prefixes)
        scores = [table[own] for table, own in zip(self.encodings, levels, strict=True)]
        return self.assemble_rows(numbers, scores)

    def assemble_rows(self, numbers: list[Floats], scores: list[Floats]) -> Matrix:
        columns = [*numbers, *(column for own in scores for column in own.T)]
        rows = np.empty((len(numbers[0]), len(columns)), dtype=np.float32, order="F")
        for index, column in enumerate(columns):
            np.clip(column, -_MAX_VALUE, _MAX_VALUE, out=rows[:, index], casting="same_kind")
        numeric = rows[:, : len(numbers)]
        np.copyto(numeric, self.fill_values, where=np.isnan(numeric), casting="same_kind")
        return rows

    def compute_columns(self, prefixes: Prefixes) -> tuple[list[Floats], list[Indices]]:
        """The numeric columns, and the levels of the categorical columns."""
        schema, events = self.selected_schema, prefixes.events
        values = prefixes.history.values.T[self.attribute_indices].T
        history = replace(prefixes.history, values=values)
        first_events = events - prefixes.lengths + 1
        levels: list[Indices] = [
            np.where(
                events - lag >= first_events,
                history.activities[np.maximum(events - lag, first_events)],
                len(schema.activities) + 1,
            )
            for lag in range(_RECENT_ACTIVITY_COUNT)
        ]
        states = compute_features(schema, history, events)
        numbers = [prefixes.lengths.astype(np.float64)]
        with np.errstate(over="ignore", invalid="ignore"):
            numbers += [add_terms(states, terms) for terms in self.sums]
        for feature, column in zip(schema.features, states.T, strict=True):
            if feature.categories is None:
                numbers.append(column)
            elif _is_encoded(feature):
                levels.append(encode_levels(column, len(feature.categories)))

        positions = np.arange(len(history.activities))
        for label in schema.counted_activities:
            occurs = history.activities == schema.activities.index(label)
            latest = np.maximum.accumulate(np.where(occurs, positions, -1))[events]
            has_occurred = latest >= first_events
            numbers.append(np.where(has_occurred, events - latest, _MAX_VALUE))
            if schema.has_times:
                elapsed = history.seconds[events] - history.seconds[latest]
                numbers.append(np.where(has_occurred, elapsed, _MAX_VALUE))
        if schema.has_times:
            times = prefixes.log.times
            days = np.full(len(events), np.nan) if times is None else times[events] / SECOND / DAY
            numbers += [np.minimum(days, self.latest_day), days % 1, np.floor(days + 3) % 7]
        return numbers, levels


def learn_feature_map(
    schema: StateSchema, prefixes: Prefixes, targets: Floats, latest_day: float
) -> tuple[FeatureMap, Matrix]:
    """Fit the map to training prefixes, and return their rows too."""
    last_activities = prefixes.history.activities[prefixes.events]
    centered = targets - targets.mean(axis=0)
    by_activity = fit_target_encoding(last_activities, len(schema.activities) + 1, targets)
    residuals, folds = centered - by_activity[last_activities], prefixes.cases % _FOLD_COUNT
    sample = slice(None, None, len(prefixes) // _SELECTION_ROW_COUNT + 1)
    states = compute_features(schema, prefixes.history, prefixes.events[sample])
    selector = FeatureSelector(
        schema,
        states[:, : len(schema.attributes)],
        last_activities[sample],
        residuals[sample, :_SELECTION_TARGET_COUNT],
        folds[sample],
    )
    attributes = selector.select_attributes()
    draft = FeatureMap(
        schema, attributes, selector.select_sums(attributes), latest_day, np.empty(0), ()
    )
    numbers, levels = draft.compute_columns(prefixes)
    # A value that is never missing in training is replaced by a typical one, not an extreme one.
    fill_values = [-np.inf if np.isnan(own).any() else np.median(own[sample]) for own in numbers]
    # The last activity comes first. The other columns are scored by what they add to it.
    fitted = [
        _fit_encoding(own, count, residuals if index else centered, folds)
        for index, (own, count) in enumerate(zip(levels, draft.level_counts, strict=True))
    ]
    features = replace(
        draft,
        fill_values=np.clip(np.nan_to_num(fill_values), -_MAX_VALUE, _MAX_VALUE),
        encodings=tuple(table for table, _ in fitted),
    )
    return features, features.assemble_rows(numbers, [scores for _, scores in fitted])


def _fit_encoding(
    levels: Indices, level_count: int, targets: Floats, folds: Indices
) -> tuple[Floats, Floats]:
    """A target encoding on the axes that separate the levels best, and the rows' own scores."""
    means = fit_target_encoding(levels, level_count, targets)
    scatter = means.T @ (means * np.bincount(levels, minlength=level_count)[:, None])
    axes = find_principal_axes(scatter, 1 if level_count <= 4 else _SCORES_PER_CATEGORY)
    table = (means @ axes).round(6)
    if level_count <= _MAX_IN_FOLD_LEVELS:
        return table, table[levels]
    return table, encode_out_of_fold(levels, level_count, targets @ axes, folds).round(6)


def _is_encoded(feature: Feature) -> bool:
    return feature.categories is not None and feature.kind != FeatureKind.ACTIVITY
