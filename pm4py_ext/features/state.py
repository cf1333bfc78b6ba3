"""The data state: what is known about a case just after one of its events, as numbers."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext._compiling import compile_kernel
from pm4py_ext.features.attributes import Attribute, select_attributes
from pm4py_ext.features.export import Export
from pm4py_ext.features.options import FeatureOptions
from pm4py_ext.logs.encoding import SECOND, EncodedLog
from pm4py_ext.logs.keys import Label
from pm4py_ext.logs.sequences import compute_starts

MAX_COUNTED_ACTIVITIES = 40
UNSEEN_CATEGORY = "(not seen in training)"


class FeatureKind(StrEnum):
    """How a feature is computed from a prefix."""

    CASE = "case"  #: A `case:` attribute.
    LATEST = "latest"  #: The latest known value of an event attribute.
    CALENDAR = "calendar"  #: The event's day in the week or year.
    PAST = "past"  #: The mean or mode of an attribute over the earlier events.
    ACTIVITY = "activity"
    SINCE_START = "since_start"
    SINCE_PREVIOUS = "since_previous"
    LENGTH = "length"
    COUNT = "count"  #: The occurrences of one activity.
    PERIOD = "period"  #: The date in days since 1970. Only outcome explanations add it.


@dataclass(frozen=True)
class Feature:
    """One column of the data state."""

    name: Any
    kind: FeatureKind
    #: The attribute's name, or the activity that is counted.
    source: Any = None
    #: What the codes stand for, or None for a number. One code more is any unseen value.
    categories: tuple[Label, ...] | None = None
    #: That of the source attribute. A rule that uses this feature is marked if it is not empty.
    post_hoc_evidence: str = field(default="", compare=False)

    @property
    def is_time(self) -> bool:
        """Whether it is a duration in seconds."""
        return self.kind in (FeatureKind.SINCE_START, FeatureKind.SINCE_PREVIOUS)

    @property
    def is_count(self) -> bool:
        return self.kind in (FeatureKind.LENGTH, FeatureKind.COUNT)

    @property
    def is_recorded(self) -> bool:
        """Whether it is a column's own value, as opposed to a derived one."""
        return self.kind in (FeatureKind.CASE, FeatureKind.LATEST)

    @cached_property
    def _values(self) -> pd.Index:
        return pd.Index([*(self.categories or ()), UNSEEN_CATEGORY, np.nan], tupleize_cols=False)

    def decode_values(self, values: NDArray[np.float64]) -> pd.Index:
        """The user's own values for these numbers or codes."""
        if self.categories is None:
            return pd.Index(values.astype(np.int32) if self.is_count else values)
        return self._values.take(np.where(np.isnan(values), -1, values).astype(np.intp))


@dataclass(frozen=True)
class StateSchema:
    """How any log becomes data states with the same columns as in training."""

    attributes: tuple[Attribute, ...]
    #: The reason for excluding each other column.
    excluded: dict[Any, str]
    activities: tuple[Label, ...]
    counted_activities: tuple[Label, ...]
    has_times: bool

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        """A feature for each attribute, in their order, and then the derived ones."""
        features = {attribute.name: _build_feature(attribute) for attribute in self.attributes}
        derived = [
            replace(features[attribute.name], name=f"{attribute.name}:past", kind=FeatureKind.PAST)
            for attribute in self.attributes
            if attribute.varies_within_case
        ]
        derived.append(Feature("last_activity", FeatureKind.ACTIVITY, None, self.activities))
        if self.has_times:
            derived.append(Feature("time_since_start", FeatureKind.SINCE_START))
            derived.append(Feature("time_since_previous", FeatureKind.SINCE_PREVIOUS))
        if self.counted_activities:
            derived.append(Feature("events_so_far", FeatureKind.LENGTH))
        derived += [
            Feature(f"{label}:count", FeatureKind.COUNT, label) for label in self.counted_activities
        ]
        for feature in derived:
            name = feature.name
            while name in features:
                name += "_"
            features[name] = replace(feature, name=name)
        return tuple(features.values())

    @property
    def columns(self) -> list[Any]:
        """The columns of a log that it reads, besides the keys."""
        return [attribute.name for attribute in self.attributes if not attribute.period_days]

    @property
    def names(self) -> list[Any]:
        return [feature.name for feature in self.features]

    @property
    def post_hoc_attributes(self) -> dict[Any, str]:
        """The evidence for each kept attribute that may have been written after the outcome."""
        return {a.name: a.post_hoc_evidence for a in self.attributes if a.post_hoc_evidence}


def _build_feature(attribute: Attribute) -> Feature:
    kind = FeatureKind.CASE if attribute.is_case_attribute else FeatureKind.LATEST
    return Feature(
        attribute.name,
        FeatureKind.CALENDAR if attribute.period_days else kind,
        attribute.name,
        attribute.categories,
        attribute.post_hoc_evidence,
    )


@dataclass(frozen=True, eq=False)
class History:
    """Events in a schema's terms. Case `c` owns the events `starts[c]:starts[c + 1]`."""

    starts: NDArray[np.int64]
    #: Positions in the schema's activities; one past the last stands for any other.
    activities: NDArray[np.integer]
    #: Since the case began.
    seconds: NDArray[np.float64]
    #: A row for each event and a column for each attribute, with NaN where nothing is recorded.
    values: NDArray[np.float64]


def learn_schema(export: Export, options: FeatureOptions) -> StateSchema:
    """Select the attributes of an export's log, and fix their categories. Memoized per export."""
    return export.log.compute_once(_learn_schema, export, options)


def _learn_schema(log: EncodedLog, export: Export, options: FeatureOptions) -> StateSchema:
    counted = find_frequent_activities(log.activities, np.bincount(log.codes))
    attributes, excluded = select_attributes(export, options)
    return StateSchema(attributes, excluded, log.activities, counted, log.times is not None)


def find_frequent_activities(
    activities: tuple[Label, ...], event_counts: NDArray[np.integer]
) -> tuple[Label, ...]:
    """The activities whose occurrences a data state counts."""
    frequent = np.argsort(-event_counts, kind="stable")[:MAX_COUNTED_ACTIVITIES]
    return tuple(activities[code] for code in np.sort(frequent))


def compute_data_state(
    schema: StateSchema, log: EncodedLog, events: NDArray[np.integer] | None = None
) -> NDArray[np.float64]:
    """A row for each of `events`, from that event and the earlier ones of its case alone."""
    return compute_features(schema, read_history(schema, log), events)


def read_history(schema: StateSchema, log: EncodedLog) -> History:
    """A log's events in a schema's terms. An absent column counts as missing values.

    The result is memoized per log, so callers must not write to its arrays.
    """
    return log.compute_once(_read_history, schema.attributes, schema.activities)


def _read_history(
    log: EncodedLog, attributes: tuple[Attribute, ...], activities: tuple[Label, ...]
) -> History:
    known = {label: code for code, label in enumerate(activities)}
    recoded = np.array([known.get(label, len(known)) for label in log.activities], dtype=np.int32)
    values = np.empty((len(log.codes), len(attributes)), order="F")
    for column, attribute in enumerate(attributes):
        values[:, column] = attribute.read_values(log)
    if log.times is None:
        seconds = np.full(len(log.codes), np.nan)
    else:
        seconds = (log.times - np.repeat(log.times[log.starts[:-1]], log.lengths)) / SECOND
    return History(log.starts, recoded[log.codes], seconds, values)


def compute_features(
    schema: StateSchema,
    history: History,
    events: NDArray[np.integer] | None = None,
    columns: Iterable[int] | None = None,
    *,
    averaged: NDArray[np.bool_] | None = None,
) -> NDArray[np.float64]:
    """The data state after each of `events`, for the schema's features with indices `columns`.

    Both default to all. The event `~c`, a negative number, is the moment before case `c` has had
    any. Only the events where `averaged` is true enter the `:past` features.
    """
    events = np.arange(len(history.activities)) if events is None else np.asarray(events, np.int64)
    is_unstarted = events < 0
    cases = np.where(is_unstarted, ~events, np.searchsorted(history.starts, events, "right") - 1)
    offsets = np.where(is_unstarted, 0, events - history.starts[cases])
    # Only the prefixes that end in `events` are read, so the cost does not follow the log's size.
    lengths = np.zeros(len(history.starts) - 1, dtype=np.int64)
    np.maximum.at(lengths, cases, offsets + 1)
    starts = compute_starts(lengths)
    rows = np.arange(starts[-1]) + np.repeat(history.starts[:-1] - starts[:-1], lengths)
    firsts = starts[cases]
    events, activities, seconds = firsts + offsets, history.activities[rows], history.seconds[rows]
    averaged = np.ones(len(rows), dtype=np.bool_) if averaged is None else averaged[rows]

    sources = {attribute.name: index for index, attribute in enumerate(schema.attributes)}
    features = schema.features if columns is None else [schema.features[c] for c in columns]
    states = np.empty((len(events), len(features)), order="F")
    for state, feature in zip(states.T, features, strict=True):
        match feature.kind:
            case FeatureKind.ACTIVITY:
                state[:] = activities[events]
            case FeatureKind.SINCE_START:
                state[:] = seconds[events]
            case FeatureKind.SINCE_PREVIOUS:
                state[:] = seconds[events] - seconds[np.maximum(events - 1, firsts)]
            case FeatureKind.LENGTH:
                state[:] = offsets + 1
            case FeatureKind.COUNT:
                occurs = activities == schema.activities.index(feature.source)
                counts = np.cumsum(occurs)
                state[:] = counts[events] - counts[firsts] + occurs[firsts]
            case _:
                values = np.asarray(history.values[:, sources[feature.source]][rows], np.float64)
                if feature.kind != FeatureKind.PAST:
                    state[:] = _fill_forward(starts, values)[events]
                elif feature.categories is None:
                    state[:] = _compute_past_means(starts, values, averaged)[events]
                else:
                    code_count = len(feature.categories) + 1
                    state[:] = _compute_past_modes(starts, values, averaged, code_count)[events]
        if feature.kind != FeatureKind.CASE:
            state[is_unstarted] = 0 if feature.is_count else np.nan
    return states


@compile_kernel()
def _fill_forward(starts: NDArray[np.int64], values: NDArray[np.float64]) -> NDArray[np.float64]:
    latest = np.empty_like(values)
    for case in range(len(starts) - 1):
        known = np.nan
        for event in range(starts[case], starts[case + 1]):
            if not np.isnan(values[event]):
                known = values[event]
            latest[event] = known
    return latest


@compile_kernel()
def _compute_past_means(
    starts: NDArray[np.int64], values: NDArray[np.float64], averaged: NDArray[np.bool_]
) -> NDArray[np.float64]:
    means = np.empty_like(values)
    for case in range(len(starts) - 1):
        total, count = 0.0, 0
        for event in range(starts[case], starts[case + 1]):
            means[event] = total / count if count else np.nan
            if averaged[event] and not np.isnan(values[event]):
                total += values[event]
                count += 1
    return means


@compile_kernel()
def _compute_past_modes(
    starts: NDArray[np.int64],
    values: NDArray[np.float64],
    averaged: NDArray[np.bool_],
    code_count: int,
) -> NDArray[np.float64]:
    """Of equally common categories, the first in sorted order."""
    modes = np.empty_like(values)
    counts = np.zeros(code_count, dtype=np.int64)
    for case in range(len(starts) - 1):
        mode, mode_count = np.nan, 0
        for event in range(starts[case], starts[case + 1]):
            modes[event] = mode
            if averaged[event] and not np.isnan(values[event]):
                code = int(values[event])
                counts[code] += 1
                if counts[code] > mode_count or (counts[code] == mode_count and code < mode):
                    mode, mode_count = values[event], counts[code]
        for event in range(starts[case], starts[case + 1]):
            if not np.isnan(values[event]):
                counts[int(values[event])] = 0
    return modes
