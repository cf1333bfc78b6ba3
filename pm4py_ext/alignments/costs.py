"""Move costs: pm4py's defaults or the user's own, and the integers that the engines add up."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pm4py_ext._options import check_number
from pm4py_ext.alignments.kernels import NONE, Integers
from pm4py_ext.errors import OptionError
from pm4py_ext.logs.keys import Label
from pm4py_ext.petri.net import EncodedNet

#: pm4py's cost of a log move or a visible model move. A silent move costs 1.
DEVIATION_COST = 10_000
#: The scaled value of a default cost of 1. It leaves room to divide a cost between subnets.
COST_SCALE = 2**24
#: The scaled cost of a move after the last event of a prefix alignment. It only breaks ties.
COMPLETION_COST = 2**8
#: The maximum ratio of the largest to the smallest custom cost, which is also their resolution.
MAX_COST_RATIO = 2**30
_MAX_SCALED_COST = 2**44
_MAX_DENOMINATOR = 10**6


@dataclass(frozen=True, eq=False)
class ScaledCosts:
    """Integer costs: of a log move by label index (last: an unmatched activity), and of a model
    move by transition."""

    log: NDArray[np.int64]
    model: NDArray[np.int64]

    def get_closing_costs(self, complete: bool) -> NDArray[np.int64]:
        """The cost of each transition after the last event."""
        return self.model if complete else np.minimum(self.model, COMPLETION_COST)


def scale_default_costs(net: EncodedNet) -> ScaledCosts:
    model = [1 if label is None else DEVIATION_COST for label in net.labels]
    log = np.full(len(net.label_indices) + 1, DEVIATION_COST * COST_SCALE)
    return ScaledCosts(log, np.array(model, dtype=np.int64) * COST_SCALE)


@dataclass(frozen=True, eq=False)
class CustomCosts:
    """The user's costs: of a log move by activity, and of a model move by transition (silent: 0).

    The arrays hold integers if every cost is one.
    """

    log: NDArray[Any]
    model: NDArray[Any]

    def scale_costs(
        self, net: EncodedNet, activities: Sequence[Label], max_length: int
    ) -> ScaledCosts:
        """Integers in the same proportions, with a silent move far below their common divisor."""
        # An unmatched activity is always a log move, so its cost does not affect the search.
        log = np.zeros(len(net.label_indices) + 1)
        log[net.match_activities(activities)] = self.log
        log[-1] = 0
        values, indices = np.unique(np.concatenate([log, self.model]), return_inverse=True)
        multiples = _quantize_costs(values.tolist())
        # Neither a trace's total nor a potential may overflow 64 bits.
        largest = min(_MAX_SCALED_COST, 2**61 // (max_length + 1))
        unit = 1 << (largest // max(multiples[-1], 1)).bit_length() - 1
        scaled = np.array(multiples)[indices] * unit
        return ScaledCosts(scaled[: len(log)], np.maximum(scaled[len(log) :], max(unit >> 20, 1)))

    def sum_deviations(
        self, lengths: Integers, transitions: Integers, events: Integers, codes: Integers
    ) -> NDArray[Any]:
        """The cost of each alignment. `codes` holds the activities of all their events in order."""
        costs = np.zeros(len(events), dtype=self.log.dtype)
        has_event = events != NONE
        costs[has_event] = self.log[codes] * (transitions[has_event] == NONE)
        costs[~has_event] = self.model[transitions[~has_event]]
        return sum_sequences(costs, lengths)


def sum_sequences(values: NDArray[Any], lengths: Integers) -> NDArray[Any]:
    """The sum of each run of `lengths` consecutive values."""
    totals = np.zeros(len(lengths), dtype=values.dtype)
    np.add.at(totals, np.repeat(np.arange(len(lengths)), lengths), values)
    return totals


def _quantize_costs(values: list[float]) -> list[int]:
    """Sorted costs as multiples of their common divisor, or rounded if that is too small."""
    if not values[-1]:
        return [0]
    smallest = min(value for value in values if value)
    ratios = [Fraction(value / smallest).limit_denominator(_MAX_DENOMINATOR) for value in values]
    denominator = math.lcm(*(ratio.denominator for ratio in ratios))
    if ratios[-1] * denominator <= MAX_COST_RATIO:
        return [int(ratio * denominator) for ratio in ratios]
    return [round(value / values[-1] * MAX_COST_RATIO) for value in values]


def build_custom_costs(
    net: EncodedNet,
    activities: Sequence[Label],
    log_move_costs: Mapping[Label, float] | None,
    model_move_costs: Mapping[Label, float] | None,
) -> CustomCosts | None:
    """Validate the two options. The result is None if neither is given."""
    if log_move_costs is None and model_move_costs is None:
        return None
    known = {str(name) for name in (*activities, *net.label_indices)}
    log = _check_costs("log_move_costs", log_move_costs, known)
    model = _check_costs("model_move_costs", model_move_costs, known)
    values = np.array(
        [log.get(str(name), DEVIATION_COST) for name in activities]
        + [0 if name is None else model.get(str(name), DEVIATION_COST) for name in net.labels],
        dtype=np.float64,
    )
    used = values[values > 0]
    if len(used) and used.max() > used.min() * MAX_COST_RATIO:
        raise OptionError(
            f"The move costs range from {used.min():g} to {used.max():g}. The largest may be at "
            f"most {MAX_COST_RATIO:,} times the smallest; unlisted activities cost 10,000."
        )
    if (values % 1 == 0).all() and values.max(initial=0) <= MAX_COST_RATIO:
        values = values.astype(np.int64)
    return CustomCosts(values[: len(activities)], values[len(activities) :])


def _check_costs(option: str, costs: Any, known: set[str]) -> dict[str, float]:
    """The costs by activity text, because an integer activity matches a text label."""
    if costs is None:
        return {}
    if not hasattr(costs, "items"):
        raise OptionError(f"{option} must be a dict of activity to cost; got {costs!r}.")
    checked = {}
    for activity, cost in costs.items():
        if str(activity) not in known:
            raise OptionError(
                f"{option} has the activity {activity!r}, which is neither in the log nor in the "
                "net. Correct or remove it."
            )
        checked[str(activity)] = check_number(f"{option}[{activity!r}]", cost, include_low=False)
    return checked
