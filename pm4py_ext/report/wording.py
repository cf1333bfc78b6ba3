"""Numbers, names and lists as the report's sentences and tables write them."""

from collections.abc import Hashable, Iterable
from typing import Any

import pandas as pd

from pm4py_ext._display import choose_time_unit
from pm4py_ext.discovery.summaries import format_share
from pm4py_ext.logs.keys import CASE_PREFIX, EOS, START, Label

_MAX_LISTED_NAMES = 8


def format_text(value: Any) -> str:
    return "no further step" if value is EOS else str(value)


def format_count(value: float) -> str:
    return f"{value:,.0f}"


def format_fraction(count: int, total: int, noun: str = "cases") -> str:
    """Such as "120 of 400 cases (30%)"."""
    return f"{count:,} of {total:,} {noun} ({format_share(count / total)})"


def format_date(time: pd.Timestamp) -> str:
    return f"{time.day} {time.month_name()[:3]} {time.year}"


def format_column_name(name: Hashable) -> str:
    text = str(name).removeprefix(CASE_PREFIX).removeprefix("org:")
    return text.replace("_", " ").replace(":", " ")


def quote_label(label: Label) -> str:
    """An activity, a value, or a tuple of simultaneous activities."""
    if isinstance(label, tuple):
        return " with ".join(map(quote_label, label))
    return "the case's start" if label is START else f"“{label}”"


def list_labels(labels: Iterable[Label]) -> str:
    names = list(map(quote_label, labels))
    if len(names) > _MAX_LISTED_NAMES:
        names[_MAX_LISTED_NAMES - 1 :] = [f"{len(names) - _MAX_LISTED_NAMES + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def round_duration(seconds: float) -> float:
    """The nearest duration that `format_duration` writes exactly, for use as a threshold."""
    unit_seconds = choose_time_unit(seconds)[1]
    return float(max(round(seconds / unit_seconds), 1) * unit_seconds)
