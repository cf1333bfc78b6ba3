"""Conditions on a data state, which rules are made of."""

import math
import re
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pm4py_ext._display import choose_time_unit
from pm4py_ext.features.state import Feature
from pm4py_ext.logs.keys import Label

#: Sums are rounded to this many decimals, so that 35.1 + 11.2 - 46.3 is 0.
SUM_DECIMALS = 8
#: Columns of the state, each with the sign 1 or -1.
Terms: TypeAlias = tuple[tuple[int, int], ...]
_PLAIN_TEXT = re.compile(r"""[^\s,{}"]([^,{}"\n\r\t]*[^\s,{}"])?""")


def add_terms(states: NDArray[np.float64], terms: Terms) -> NDArray[np.float64]:
    """One column of the states, or a signed sum of several."""
    if len(terms) == 1:
        return states[:, terms[0][0]]
    return np.round(sum(sign * states[:, column] for column, sign in terms), SUM_DECIMALS)


def format_sum(names: list[str], terms: Terms) -> str:
    signed = (f"{'+' if s > 0 else '-'} {name}" for name, (_, s) in zip(names, terms, strict=True))
    return " ".join(signed).removeprefix("+ ")


@dataclass(frozen=True)
class Range:
    """A number or a sum lies in the interval (`low`, `high`]. NaN matches if `missing`."""

    terms: Terms
    features: tuple[Feature, ...]
    low: float
    high: float
    missing: bool

    @property
    def attribute(self) -> Any:
        names = [feature.name for feature in self.features]
        return names[0] if len(names) == 1 else format_sum(names, self.terms)

    def read_value(self, state: NDArray[np.float64]) -> Any:
        return float(add_terms(state[None], self.terms)[0])

    def match_states(self, states: NDArray[np.float64]) -> NDArray[np.bool_]:
        values = add_terms(states, self.terms)
        return ((values > self.low) & (values <= self.high)) | (np.isnan(values) & self.missing)

    def intersect_with(self, other: "Range") -> "Range":
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Range(self.terms, self.features, low, high, self.missing and other.missing)

    def __str__(self) -> str:
        if self.low >= self.high:
            return f"{self.attribute} is missing"
        low, high = self._format_bound(self.low), self._format_bound(self.high)
        if low and high:
            text = f"{low} < {self.attribute} <= {high}"
        elif low or high:
            text = f"{self.attribute} > {low}" if low else f"{self.attribute} <= {high}"
        else:
            return f"{self.attribute} is known"
        return f"({text} or missing)" if self.missing else text

    def _format_bound(self, bound: float) -> str:
        if math.isinf(bound):
            return ""
        if not self.features[0].is_time:
            return np.format_float_positional(bound, trim="-")
        unit, seconds = choose_time_unit(bound)
        return f"{bound / seconds:.12g} {unit}"


@dataclass(frozen=True)
class Membership:
    """A category is among `codes`, or is not if `negated`. NaN matches if `missing`."""

    terms: Terms
    features: tuple[Feature, ...]
    codes: frozenset[int]
    negated: bool
    missing: bool

    @property
    def attribute(self) -> Any:
        return self.features[0].name

    @property
    def categories(self) -> list[Label]:
        return self.features[0].decode_values(np.array(sorted(self.codes), dtype=float)).tolist()

    def read_value(self, state: NDArray[np.float64]) -> Any:
        return self.features[0].decode_values(add_terms(state[None], self.terms)).tolist()[0]

    def match_states(self, states: NDArray[np.float64]) -> NDArray[np.bool_]:
        values = add_terms(states, self.terms)
        is_listed = np.isin(values, list(self.codes))
        return np.where(np.isnan(values), self.missing, is_listed != self.negated)

    def intersect_with(self, other: "Membership") -> "Membership":
        if self.negated and not other.negated:
            return other.intersect_with(self)
        if not other.negated:
            codes = self.codes & other.codes
        else:
            codes = self.codes | other.codes if self.negated else self.codes - other.codes
        missing = self.missing and other.missing
        return Membership(self.terms, self.features, codes, self.negated, missing)

    def __str__(self) -> str:
        labels = [_quote_category(category) for category in self.categories]
        if not labels:
            return f"{self.attribute} is {'known' if self.negated else 'missing'}"
        if len(labels) == 1:
            text = f"{self.attribute} {'!=' if self.negated else '='} {labels[0]}"
        else:
            text = f"{self.attribute} {'not in' if self.negated else 'in'} {{{', '.join(labels)}}}"
        return f"({text} or missing)" if self.missing else text


Condition: TypeAlias = Range | Membership


def _quote_category(category: Label) -> str:
    text = str(category)
    is_plain = _PLAIN_TEXT.fullmatch(text) and not {"and", "or"}.intersection(text.split())
    return text if is_plain else repr(text)


def match_conditions(
    conditions: tuple[Condition, ...], states: NDArray[np.float64]
) -> NDArray[np.bool_]:
    matches = np.ones(len(states), dtype=np.bool_)
    for condition in conditions:
        matches &= condition.match_states(states)
    return matches


def format_conditions(conditions: tuple[Condition, ...]) -> str:
    return " and ".join(map(str, conditions))
