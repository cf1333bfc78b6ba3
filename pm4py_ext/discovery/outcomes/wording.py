"""Features and conditions in everyday words, without column syntax."""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext._display import choose_time_unit
from pm4py_ext.discovery.conditions import Condition, Membership, Range
from pm4py_ext.features.state import Feature, FeatureKind
from pm4py_ext.logs.keys import CASE_PREFIX, Label

_MAX_LISTED_ACTIVITIES = 3
_SUBJECTS = {
    FeatureKind.ACTIVITY: "the current step",
    FeatureKind.SINCE_START: "the time since the case started",
    FeatureKind.SINCE_PREVIOUS: "the time since the previous step",
    FeatureKind.LENGTH: "the number of steps so far",
    FeatureKind.PERIOD: "the date",
}
_XES_NAMES = {"lifecycle:transition": "lifecycle step", "time:day_of_week": "day of the week"}


def format_activities(activities: Iterable[Label]) -> str:
    texts = [f'"{activity}"' for activity in activities]
    if len(texts) > _MAX_LISTED_ACTIVITIES:
        texts[2:] = [f"one of {len(texts) - 2} other activities"]
    return _join_alternatives(texts)


def describe_feature(feature: Feature) -> str:
    """A noun phrase for a feature, such as "supplier status"."""
    if feature.kind == FeatureKind.COUNT:
        return f'the number of "{feature.source}" steps so far'
    if feature.kind in _SUBJECTS:
        return _SUBJECTS[feature.kind]
    name = _XES_NAMES.get(feature.source, str(feature.source))
    name = name.removeprefix(CASE_PREFIX).removeprefix("org:").replace("_", " ").replace(":", " ")
    if feature.kind == FeatureKind.PAST:
        return f"the {'average' if feature.categories is None else 'usual'} {name} of earlier steps"
    return name


def describe_conditions(conditions: tuple[Condition, ...]) -> str:
    """A clause such as "amount is above 5,000 and region is north or east"."""
    return " and ".join(map(_describe_condition, conditions))


def describe_level(condition: Condition, values: NDArray[np.float64]) -> str:
    """A level that is read beside its factor's other levels. `values` are those of its cases."""
    feature = condition.features[0]
    if isinstance(condition, Membership):
        return "any other value" if condition.negated else _describe_values(condition)
    if feature.kind != FeatureKind.PERIOD and values.min() == values.max():
        return _format_number(feature, values[0])
    return _describe_values(condition)


def _describe_values(condition: Condition) -> str:
    """The values that a condition admits, such as "above 5,000"."""
    text = (
        _describe_set(condition)
        if isinstance(condition, Membership)
        else _describe_range(condition)
    )
    if not condition.missing:
        return text or "recorded"
    if isinstance(condition, Membership) and condition.negated:
        return f"{text} (or is not recorded)"
    return f"{text} or not recorded" if text else "not recorded"


def format_condition(condition: Condition) -> str:
    """The condition in the log's column names, with dates for the period's day numbers."""
    if not isinstance(condition, Range) or condition.features[0].kind != FeatureKind.PERIOD:
        return str(condition)
    text = str(condition.attribute)
    if math.isfinite(condition.low):
        text = f"{_to_date(condition.low + 1):%Y-%m-%d} <= {text}"
    if math.isfinite(condition.high):
        text = f"{text} <= {_to_date(condition.high):%Y-%m-%d}"
    return text


def _describe_condition(condition: Condition) -> str:
    first, *others = condition.features
    if isinstance(condition, Range) and first.kind == FeatureKind.COUNT:
        if condition.high < 1:
            return f'"{first.source}" has not happened yet'
        if 0 <= condition.low < 1 and math.isinf(condition.high):
            return f'"{first.source}" has already happened'
    subject = describe_feature(first)
    for feature, (_, sign) in zip(others, condition.terms[1:], strict=True):
        subject += f" {'plus' if sign > 0 else 'minus'} {describe_feature(feature)}"
    return f"{subject} is {_describe_values(condition)}"


def _describe_set(condition: Membership) -> str:
    labels = [str(category) for category in condition.categories]
    if condition.negated and labels:
        return (
            f"not {labels[0]}" if len(labels) == 1 else f"other than {_join_alternatives(labels)}"
        )
    return _join_alternatives(labels)


def _describe_range(condition: Range) -> str:
    feature, low, high = condition.features[0], condition.low, condition.high
    has_low, has_high = math.isfinite(low), math.isfinite(high)
    if low >= high or not (has_low or has_high):
        return ""
    if feature.kind == FeatureKind.PERIOD:
        first, last = (_format_day(day) if math.isfinite(day) else "" for day in (low + 1, high))
        if not (first and last):
            return f"{first} or later" if first else f"{last} or earlier"
        return first if first == last else f"from {first} to {last}"
    if feature.is_count:
        first_count = math.floor(max(low, -1)) + 1
        if not has_high:
            return f"{first_count} or more"
        return (
            f"{first_count}" if first_count + 1 > high else f"{first_count} to {math.floor(high)}"
        )
    parts = [f"above {_format_number(feature, low)}"] if has_low else []
    parts += [f"at most {_format_number(feature, high)}"] if has_high else []
    return " but ".join(parts)


def _format_number(feature: Feature, value: float) -> str:
    unit, scale = choose_time_unit(value) if feature.is_time else ("", 1)
    return f"{value / scale:,.12g} {unit}".strip()


def _to_date(day: float) -> pd.Timestamp:
    return pd.Timestamp(np.datetime64(math.floor(day), "D"))


def _format_day(day: float) -> str:
    date = _to_date(day)
    return f"{date.day} {date:%b %Y}"


def _join_alternatives(texts: list[str]) -> str:
    return f"{', '.join(texts[:-1])} or {texts[-1]}" if len(texts) > 1 else "".join(texts)
