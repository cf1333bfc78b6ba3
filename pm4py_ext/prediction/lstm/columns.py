"""Events as rows of a network's input, and its outputs as events."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.features.state import Feature, FeatureKind, History, StateSchema, compute_features
from pm4py_ext.prediction.suffixes import Flags, Floats, Indices

Matrix: TypeAlias = NDArray[np.float32]

_EVENT_KINDS = (
    FeatureKind.ACTIVITY,
    FeatureKind.LATEST,
    FeatureKind.SINCE_START,
    FeatureKind.SINCE_PREVIOUS,
)
_MAX_Z_SCORE, _MAX_VALUE, _MAX_LOG_SECONDS = 10, 1e30, 25
# An attribute is predicted if it changes, or arrives late, in this share of the cases that have it.
# Any other is carried forward.
_MIN_CHANGING_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class ColumnMap:
    """The activity is column 0. Categories count from 1, since 0 stands for a missing value."""

    schema: StateSchema
    #: For each column, its index among the schema's features.
    feature_indices: NDArray[np.int64]
    means: Floats
    deviations: Floats
    #: The columns that are predicted, starting with the activity.
    heads: NDArray[np.int64]
    #: For each label and head, whether such an event usually records a value.
    is_recorded: Flags

    @cached_property
    def features(self) -> list[Feature]:
        return [self.schema.features[index] for index in self.feature_indices]

    @cached_property
    def category_counts(self) -> NDArray[np.int64]:
        """The number of categories in each column, including EOS, or 0 for a number."""
        counts = np.array([len(feature.categories or ()) for feature in self.features])
        counts[0] += 1
        return counts

    def encode_inputs(self, history: History) -> Matrix:
        """A row for each event, with the latest known value of each attribute."""
        states = compute_features(self.schema, history)
        return np.nan_to_num(self._standardize_values(states[:, self.feature_indices]))

    def encode_targets(self, history: History) -> Matrix:
        """For each event and head, what the next event records, or NaN."""
        recorded = self._standardize_values(self.read_recorded_values(history))
        targets, last_events = np.roll(recorded[:, self.heads], -1, axis=0), history.starts[1:] - 1
        targets[last_events] = np.nan
        targets[last_events, 0] = self.category_counts[0]
        return targets

    def decode_outputs(self, labels: Indices, outputs: Floats) -> tuple[Floats, Floats]:
        """The attribute values and the waiting times that the heads' `outputs` stand for."""
        decoded = outputs * self.deviations[self.heads] + self.means[self.heads]
        values = np.full((len(labels), len(self.schema.attributes)), np.nan)
        seconds = np.zeros(len(labels))
        for head, column in enumerate(self.heads):
            if (kind := self.features[column].kind) == FeatureKind.LATEST:
                rows = self.is_recorded[labels, head]
                values[rows, self.feature_indices[column]] = decoded[rows, head]
            elif kind == FeatureKind.SINCE_PREVIOUS:
                seconds = np.expm1(decoded[:, head].clip(0, _MAX_LOG_SECONDS))
        return values, seconds

    def read_recorded_values(self, history: History) -> Floats:
        """Each event's own values. The schema's first features are its attributes."""
        states = compute_features(self.schema, history)
        states[:, : history.values.shape[1]] = history.values
        return states[:, self.feature_indices]

    def compress_times(self, values: Floats) -> Floats:
        """Waiting times span seconds to years, so they are put on a log scale."""
        is_time = np.array([feature.is_time for feature in self.features])
        return np.log1p(values, out=values.clip(-_MAX_VALUE, _MAX_VALUE), where=is_time)

    def _standardize_values(self, values: Floats) -> Matrix:
        scaled = (self.compress_times(values) - self.means) / self.deviations
        known_counts = [len(feature.categories or ()) for feature in self.features]
        codes = np.where(values < known_counts, scaled, np.nan)
        numbers = scaled.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)
        return np.where(self.category_counts > 0, codes, numbers).astype(np.float32)


def learn_column_map(
    schema: StateSchema, history: History, with_case_attributes: bool
) -> ColumnMap:
    kinds = [*_EVENT_KINDS, *[FeatureKind.CASE] * with_case_attributes]
    indices = np.array(
        [index for kind in kinds for index, f in enumerate(schema.features) if f.kind == kind]
    )
    draft = ColumnMap(schema, indices, np.empty(0), np.empty(0), indices[:0], np.empty(0, np.bool_))
    values = draft.compress_times(draft.read_recorded_values(history))
    numbers, is_present = np.ma.masked_invalid(values), ~np.isnan(values)
    # Shifting a code by one frees 0 for a missing value.
    means = np.where(draft.category_counts > 0, -1, numbers.mean(axis=0).filled(0))
    deviations = np.where(draft.category_counts > 0, 1, numbers.std(axis=0).filled(0))

    first_events = history.starts[:-1]
    is_in_case = np.logical_or.reduceat(is_present, first_events)
    is_late = is_in_case & ~is_present[first_events]
    varies = np.fmax.reduceat(values, first_events) > np.fmin.reduceat(values, first_events)
    is_predicted = (is_late | varies).sum(axis=0) > _MIN_CHANGING_SHARE * is_in_case.sum(axis=0)
    for column, feature in enumerate(draft.features):
        if feature.kind != FeatureKind.LATEST:
            is_predicted[column] = feature.kind != FeatureKind.CASE
    heads = np.flatnonzero(is_predicted)
    votes = np.zeros((draft.category_counts[0], len(heads)))
    np.add.at(votes, history.activities, is_present[:, heads] - 0.5)
    deviations = np.where(deviations > 0, deviations, 1)
    return replace(draft, means=means, deviations=deviations, heads=heads, is_recorded=votes >= 0)
