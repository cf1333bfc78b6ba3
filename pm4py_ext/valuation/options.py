"""The options that define the valuation model."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from pm4py_ext._options import check_choice, check_count, check_number
from pm4py_ext.errors import OptionError
from pm4py_ext.logs.keys import Label


@dataclass(frozen=True)
class ValuationOptions:
    """The Markov model and the weighting of its reference, as `value_traces` describes them."""

    weighting: str
    alpha: float
    order: int
    activities: Iterable[Label] | None
    unknown_label: bool
    boundaries: bool

    def __post_init__(self) -> None:
        check_choice("weighting", self.weighting, ("case", "transition"))
        check_number("alpha", self.alpha, include_low=False)
        check_count("order", self.order)
        check_choice("unknown_label", self.unknown_label, (True, False))
        check_choice("boundaries", self.boundaries, (True, False))
        if self.activities is not None:
            listed = list(self.activities) if pd.api.types.is_list_like(self.activities) else []
            if not listed or not all(map(pd.api.types.is_hashable, listed)):
                raise OptionError(
                    f"activities must be a list of activities, or None; got {self.activities!r}."
                )
            object.__setattr__(self, "activities", tuple(listed))
