"""The features that move each prediction most, as short phrases."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from pm4py_ext._display import format_duration
from pm4py_ext.features.state import Feature, FeatureKind
from pm4py_ext.logs.keys import CASE_PREFIX, RESOURCE_KEY, Label
from pm4py_ext.prediction.time.features import TIME_COLUMNS, FeatureEncoder
from pm4py_ext.prediction.time.model import TimeModel
from pm4py_ext.prediction.time.samples import Prefixes

# A reason is listed if its effect is at least this share of the sum of the case's effect sizes.
_MIN_EFFECT_SHARE = 0.05


@dataclass(frozen=True)
class _Topic:
    """Columns whose effects are added up. The first one's value is passed to `describe`."""

    name: Label
    columns: list[int]
    describe: Callable[[float], str]


def list_reasons(model: TimeModel, prefixes: Prefixes, reason_count: int) -> pd.DataFrame:
    """Rows of `prefix`, `feature`, `reason` and `effect` in seconds, largest effects first."""
    topics = _list_topics(model.encoder)
    column_topics = np.zeros(model.encoder.column_count, dtype=np.intp)
    for index, topic in enumerate(topics):
        column_topics[topic.columns] = index
    states = model.encoder.compute_states(prefixes)
    effects = model.forest.attribute_means(model.encoder.encode_states(states), column_topics)
    sizes = np.abs(effects)
    order = np.argsort(-sizes, axis=1, kind="stable")[:, :reason_count]
    rows, ranks = np.nonzero(
        np.take_along_axis(sizes, order, 1) > _MIN_EFFECT_SHARE * sizes.sum(axis=1, keepdims=True)
    )
    selected = order[rows, ranks]
    names, reasons = np.empty((2, len(rows)), dtype=object)
    for index in np.unique(selected):
        topic, is_topic = topics[index], selected == index
        values, inverse = np.unique(states[rows[is_topic], topic.columns[0]], return_inverse=True)
        names[is_topic] = topic.name
        reasons[is_topic] = np.array(list(map(topic.describe, values)), dtype=object)[inverse]
    columns = {
        "prefix": rows,
        "feature": names,
        "reason": reasons,
        "effect": effects[rows, selected],
    }
    return pd.DataFrame(columns).astype({"feature": object, "reason": object})


def _list_topics(encoder: FeatureEncoder) -> list[_Topic]:
    schema = encoder.schema
    topics: dict[tuple[str, Label], _Topic] = {}

    def add_column(key: tuple[str, Label], column: int, describe: Callable[[float], str]) -> None:
        topics.setdefault(key, _Topic(key[1], [], describe)).columns.append(column)

    # Derived columns come first, so that they describe the topics that they share.
    for column, name in enumerate(TIME_COLUMNS, len(schema.features)):
        if name != "activity":
            add_column(("derived", _TIME_TOPICS[name][0]), column, _TIME_TOPICS[name][1])
    for column, feature in enumerate(schema.features):
        if feature.kind == FeatureKind.COUNT:
            add_column(
                ("activity", feature.source), column, partial(_describe_count, feature.source)
            )
        elif feature.kind in _DERIVED_TOPICS:
            name, describe = _DERIVED_TOPICS[feature.kind]
            add_column(("derived", name), column, partial(describe, feature))
        else:
            add_column(("attribute", feature.name), column, partial(_describe_attribute, feature))
    for column, name in enumerate(TIME_COLUMNS, len(schema.features)):
        if name == "activity":
            topics["derived", "last_activity"].columns.append(column)
    first_column = len(schema.features) + len(TIME_COLUMNS)
    for column, code in enumerate(encoder.timed_activities, first_column):
        label = schema.activities[code]
        add_column(("activity", label), column, partial(_describe_recency, label))
        # The time since an activity says more than its count.
        columns = sorted(topics["activity", label].columns, reverse=True)
        topics["activity", label] = _Topic(label, columns, partial(_describe_recency, label))
    return list(topics.values())


def _format_value(feature: Feature, value: float) -> str:
    if np.isnan(value):
        return "not recorded"
    if feature.categories is None:
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    is_known = value < len(feature.categories)
    return str(feature.categories[int(value)]) if is_known else "one not seen before"


def _describe_attribute(feature: Feature, value: float) -> str:
    name = "resource" if feature.source == RESOURCE_KEY else str(feature.source)
    name = name.removeprefix(CASE_PREFIX).removeprefix("org:").replace(":", " ").replace("_", " ")
    if feature.kind == FeatureKind.PAST:
        name = f"{'average' if feature.categories is None else 'usual'} earlier {name}"
    return f"{name[:1].upper()}{name[1:]} is {_format_value(feature, value)}"


def _describe_count(label: Label, count: float) -> str:
    frequency = "once" if count == 1 else f"{count:,.0f} times"
    return f"{label} has happened {frequency}" if count else f"{label} has not happened"


def _describe_recency(label: Label, seconds: float) -> str:
    if np.isnan(seconds):
        return _describe_count(label, 0)
    return f"{label} happened {f'{format_duration(seconds)} ago' if seconds else 'just now'}"


def _describe_idle_time(seconds: float) -> str:
    return f"No activity for {format_duration(seconds)}" if seconds else "Active just now"


_CALENDAR = "calendar", lambda *_: "The day or time of day"
_DATE = "date", lambda _: "The pace of the process in this period"
_AGE = "time_since_start", lambda *values: f"Open for {format_duration(values[-1])}"
_TIME_TOPICS: dict[str, tuple[str, Callable[..., str]]] = {
    "idle": ("idle_time", _describe_idle_time),
    "age": _AGE,
    "date": _DATE,
    "recent_date": _DATE,
    "weekday": _CALENDAR,
    "hour": _CALENDAR,
}
_DERIVED_TOPICS: dict[FeatureKind, tuple[str, Callable[..., str]]] = {
    FeatureKind.CALENDAR: _CALENDAR,
    FeatureKind.SINCE_START: _AGE,
    FeatureKind.ACTIVITY: (
        "last_activity",
        lambda feature, code: f"The last step is {_format_value(feature, code)}",
    ),
    FeatureKind.SINCE_PREVIOUS: (
        "time_since_previous",
        lambda _, seconds: f"The last step took {format_duration(seconds)}",
    ),
    FeatureKind.LENGTH: (
        "events_so_far",
        lambda _, count: f"{count:,.0f} step{'' if count == 1 else 's'} so far",
    ),
}
