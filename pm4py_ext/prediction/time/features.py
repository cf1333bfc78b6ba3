"""The numeric features of a prefix: its data state, its idle time and the calendar."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext.features.state import FeatureKind, StateSchema, compute_data_state, read_history
from pm4py_ext.features.target_encoding import (
    encode_levels,
    encode_out_of_fold,
    fit_target_encoding,
)
from pm4py_ext.logs.encoding import SECOND
from pm4py_ext.prediction.time.samples import Indices, Prefixes, Samples
from pm4py_ext.stats.survival import Floats

Matrix = NDArray[np.float32]

DAY_SECONDS = 86_400
#: The columns that follow those of the schema. After them comes the time since each of the timed
#: activities. A column is repeated so that splits try it more often.
TIME_COLUMNS = (
    *3 * ("idle",),
    *2 * ("activity", "date", "recent_date"),
    *("age", "weekday", "hour"),
)
_MAX_RECENCY_COUNT = 16
_FOLD_COUNT, _MAX_IN_SAMPLE_LEVELS = 5, 8


@dataclass(frozen=True, eq=False)
class FeatureEncoder:
    """Turns prefixes into rows with `column_count` columns."""

    schema: StateSchema
    #: By column of the schema, for categorical ones: the target encoding of each level.
    tables: dict[int, Floats]
    #: The indices in `schema.activities` of those whose latest occurrence is timed.
    timed_activities: Indices
    #: Seconds since 1970. The date of a prefix at or after `late_time` is read as `late_date`.
    late_time: float
    late_date: float
    #: The column `recent_date` is constant before this date, so its splits resolve the later ones.
    recent_date: float

    @property
    def column_count(self) -> int:
        return len(self.schema.features) + len(TIME_COLUMNS) + len(self.timed_activities)

    @cached_property
    def activity_column(self) -> int:
        return [feature.kind for feature in self.schema.features].index(FeatureKind.ACTIVITY)

    def compute_states(self, prefixes: Prefixes) -> Floats:
        """The rows before target encoding, with category codes."""
        log, events, idle = prefixes.log, prefixes.events, prefixes.idle_seconds
        history, times = read_history(self.schema, log), log.require_times("Time prediction")
        states = np.empty((len(events), self.column_count), order="F")
        schema_count = len(self.schema.features)
        states[:, :schema_count] = compute_data_state(self.schema, log, events)
        ages, dates = history.seconds[events] + idle, times[events] / SECOND + idle
        limited_dates = np.where(dates >= self.late_time, self.late_date, dates)
        # The calendar is read in UTC, so that the time zone of an export changes no prediction.
        columns = {
            "idle": idle,
            "activity": history.activities[events],
            "age": ages,
            "date": limited_dates - self.recent_date,
            "recent_date": np.maximum(limited_dates - self.recent_date, 0),
            "weekday": (dates / DAY_SECONDS + 3) % 7,
            "hour": dates % DAY_SECONDS,
        }
        for column, name in enumerate(TIME_COLUMNS, schema_count):
            states[:, column] = columns[name]
        first_events = log.starts[log.case_of_event[events]]
        for column, code in enumerate(self.timed_activities, schema_count + len(TIME_COLUMNS)):
            occurrences = np.append(-1, np.flatnonzero(history.activities == code))
            latest = occurrences[np.searchsorted(occurrences, events, side="right") - 1]
            states[:, column] = np.where(
                latest >= first_events, ages - history.seconds[latest], np.nan
            )
        return states

    def encode_states(self, states: Floats) -> Matrix:
        rows = np.clip(states, -3e38, 3e38).astype(np.float32)
        for column, table in self.tables.items():
            rows[:, column] = table[encode_levels(states[:, column], len(table) - 2)]
        return rows


def select_timed_activities(schema: StateSchema, prefixes: Prefixes) -> Indices:
    """The activities that occur in the most cases."""
    log = prefixes.log
    codes, size = read_history(schema, log).activities, len(schema.activities) + 1
    case_counts = np.bincount(pd.unique(log.case_of_event * size + codes) % size)
    return np.argsort(-case_counts, kind="stable")[:_MAX_RECENCY_COUNT]


def fit_tables(
    encoder: FeatureEncoder,
    states: Floats,
    samples: Samples,
    ranks: Floats,
    rng: np.random.Generator,
) -> tuple[FeatureEncoder, Matrix]:
    """The encoder with target encodings of `ranks`, and the training rows, encoded out of fold."""
    schema = encoder.schema
    activities = states[:, encoder.activity_column].astype(np.intp)
    activity_table = fit_target_encoding(
        activities, len(schema.activities) + 2, ranks[:, None], samples.weights
    )[:, 0]
    # The schema's own column keeps the order of the labels, which is often that of the process.
    tables = {
        column: activity_table
        for column, name in enumerate(TIME_COLUMNS, len(schema.features))
        if name == "activity"
    }
    # An attribute is encoded by what it adds to the activity and to being idle.
    groups = 2 * activities + (samples.idle_seconds > 0)
    residuals = (ranks - pd.Series(ranks).groupby(groups).transform("mean").to_numpy())[:, None]
    weights = samples.weights / np.sqrt(np.bincount(samples.cases)[samples.cases])
    folds = rng.integers(_FOLD_COUNT, size=samples.cases.max() + 1)[samples.cases]
    out_of_fold = {}
    for column, feature in enumerate(schema.features):
        if feature.categories is not None and column != encoder.activity_column:
            level_count = len(feature.categories) + 2
            levels = encode_levels(states[:, column], len(feature.categories))
            tables[column] = fit_target_encoding(levels, level_count, residuals, weights)[:, 0]
            if len(feature.categories) > _MAX_IN_SAMPLE_LEVELS:
                out_of_fold[column] = encode_out_of_fold(
                    levels, level_count, residuals, folds, weights
                )
    encoder = replace(encoder, tables=tables)
    rows = encoder.encode_states(states)
    for column, values in out_of_fold.items():
        rows[:, column] = values[:, 0]
    return encoder, rows
