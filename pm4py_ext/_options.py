"""Checks on options, so that every function refuses a bad one in the same words."""

import math
from collections.abc import Iterable
from numbers import Integral, Real

from pm4py_ext.errors import OptionError


def check_choice(name: str, value: object, allowed: Iterable[object]) -> None:
    """Refuse a value that is not one of `allowed`."""
    choices = list(allowed)
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        listed = ", ".join(map(repr, choices))
        raise OptionError(f"{name} must be one of {listed}; got {value!r}.")


def check_count(name: str, value: object, *, minimum: int = 1) -> int:
    """Return a whole number of at least `minimum`, or refuse."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise OptionError(f"{name} must be a whole number of at least {minimum}; got {value!r}.")
    return int(value)


def check_number(
    name: str,
    value: object,
    *,
    low: float = 0.0,
    high: float = math.inf,
    include_low: bool = True,
) -> float:
    """Return a finite number from `low` to `high`, or refuse."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and low <= number <= high and (include_low or number > low):
            return number
    opening, closing = "[" if include_low else "(", "]" if math.isfinite(high) else ")"
    raise OptionError(
        f"{name} must be a number in {opening}{low:g}, {high:g}{closing}; got {value!r}."
    )
