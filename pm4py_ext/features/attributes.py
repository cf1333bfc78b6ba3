"""Which columns of a log become attributes of the data state, and why the others do not."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.errors import OptionError
from pm4py_ext.features.columns import Column, factorize_values, read_column, read_numbers
from pm4py_ext.features.export import Export
from pm4py_ext.features.identifiers import find_date_evidence, find_identifier_evidence
from pm4py_ext.features.leakage import LeakageScreen
from pm4py_ext.features.options import FeatureOptions
from pm4py_ext.logs.encoding import SECOND, EncodedLog, require_column
from pm4py_ext.logs.keys import CASE_PREFIX, Label, get_label_sort_key

_DAY = 86_400 * SECOND
# Each calendar attribute's period in days, and how many periods the log must span. In a shorter
# log the position in the period would stand for an absolute date.
_CALENDAR_PERIODS = {"time:day_of_week": (7.0, 26), "time:day_of_year": (365.2425, 3)}


@dataclass(frozen=True)
class Attribute:
    """A column that the data state draws on."""

    name: Any
    #: Whether it is a `case:` column, which is known before the first event.
    is_case_attribute: bool
    #: The values seen in training, sorted, or None for a number.
    categories: tuple[Label, ...] | None
    varies_within_case: bool
    #: For a position in the week or year, read from the event's time: the period in days.
    period_days: float = 0.0
    #: Why the value may have been written after the outcome, or "" if nothing suggests it.
    post_hoc_evidence: str = ""

    @cached_property
    def _codes(self) -> dict[Any, int]:
        # Another export may hold 112 where this one held "112".
        as_text = {str(value): code for code, value in enumerate(self.categories or ())}
        return as_text | {value: code for code, value in enumerate(self.categories or ())}

    def read_values(self, log: EncodedLog) -> NDArray[np.float64]:
        """Each event's number or category code, and NaN where it has none."""
        if self.period_days and log.times is not None:
            return np.floor(log.times // _DAY % self.period_days)
        if self.period_days or not log.table.has_column(self.name):
            return np.full(len(log.codes), np.nan)
        column = log.table.get_column(self.name)
        if self.categories is None:
            return read_numbers(column, self.name)[log.rows]
        codes, distinct = factorize_values(column)
        known, unseen = self._codes, len(self.categories)
        recoded = [known.get(v, known.get(str(v).removesuffix(".0"), unseen)) for v in distinct]
        return np.array([*recoded, np.nan])[codes[log.rows]]


def select_attributes(
    export: Export, options: FeatureOptions
) -> tuple[tuple[Attribute, ...], dict[Any, str]]:
    """The usable attributes, and the reason for excluding each other column.

    Columns named in `attributes` or `include` are not checked.
    """
    log = export.log
    check_feature_options(log, options)
    keys = {log.case_id_key, log.activity_key, log.timestamp_key}
    names = sorted(set(log.table.columns) - keys, key=get_label_sort_key)
    trusted = {*(options.attributes or ()), *options.include}
    attributes, excluded = [], {}
    screen = LeakageScreen(export)
    for name in sorted(names, key=_is_case_attribute):
        if name in options.exclude:
            excluded[name] = "named in exclude"
        elif options.attributes is not None and name not in trusted:
            excluded[name] = "not named in attributes"
        else:
            column = read_column(log, name, name in options.categorical)
            reason, evidence = ("", "") if name in trusted else _check_column(screen, column)
            if reason:
                excluded[name] = reason
            else:
                attributes.append(_build_attribute(column, evidence))

    span_days = 0 if log.times is None else np.ptp(log.times // _DAY)
    for name, (period_days, min_period_count) in _CALENDAR_PERIODS.items():
        is_default = options.attributes is None and span_days >= period_days * min_period_count
        if (is_default or name in trusted) and name not in (*names, *options.exclude):
            attributes.append(Attribute(name, False, None, False, period_days))
    return tuple(attributes), excluded


def check_feature_options(log: EncodedLog, options: FeatureOptions) -> None:
    """Raise an error if an option names a column that the log lacks, or contradicts another."""
    for option, names in vars(options).items():
        for name in names or ():
            if name not in _CALENDAR_PERIODS:
                require_column(log.table, name, option)
    if both := [name for name in options.include if name in options.exclude]:
        raise OptionError(f"include and exclude both name {both}. Remove them from one.")


def widen_categories(attributes: tuple[Attribute, ...], log: EncodedLog) -> tuple[Attribute, ...]:
    """The attributes, with the categories that only `log` has added to them."""
    return tuple(
        attribute
        if attribute.categories is None
        else replace(
            attribute,
            categories=_sort_categories(
                (*attribute.categories, *factorize_values(log.get_column(attribute.name))[1])
            ),
        )
        for attribute in attributes
    )


def _check_column(screen: LeakageScreen, column: Column) -> tuple[str, str]:
    """The reason for excluding a column and the evidence for marking it, each "" if none."""
    if not len(column.known_events):
        return "has no values", ""
    if text := find_date_evidence(column):
        return f"an absolute date, which does not carry over to later cases: {text}", ""
    if text := find_identifier_evidence(column):
        return f"an identifier: {text}", ""
    if screen.matches_activities(column):
        return "repeats the activity", ""
    evidence = screen.find_evidence(column)
    if evidence and evidence.is_conclusive:
        return f"leaks the future: {evidence.text}", ""
    return "", evidence.text if evidence else ""


def _build_attribute(column: Column, post_hoc_evidence: str) -> Attribute:
    return Attribute(
        column.name,
        _is_case_attribute(column.name),
        column.categories and _sort_categories(column.categories),
        column.varies_within_case,
        post_hoc_evidence=post_hoc_evidence,
    )


def _sort_categories(categories: tuple[Label, ...]) -> tuple[Label, ...]:
    return tuple(sorted(set(categories), key=get_label_sort_key))


def _is_case_attribute(name: Hashable) -> bool:
    return str(name).startswith(CASE_PREFIX)
