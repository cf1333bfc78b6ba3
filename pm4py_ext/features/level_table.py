"""The contingency table of a case field's frequent values and the cases' outcomes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext.features.columns import Column, is_missing_text
from pm4py_ext.logs.keys import Label

#: The first two levels of every column.
PRESENT, MISSING = 0, 1
#: A level or an activity with fewer cases is no evidence.
MIN_CASE_COUNT = 10
_MAX_LEVEL_COUNT = 12
_MIN_CHI_SQUARE = 30


@dataclass(frozen=True, eq=False)
class LevelTable:
    """Case counts of one column, with a row for each level and a column for each outcome."""

    texts: list[str]
    #: By case: 0 for a missing value, and `level - 1` for any level but `PRESENT`.
    codes: NDArray[np.intp]
    is_flag: bool
    finished_sizes: NDArray[np.intp]
    running_sizes: NDArray[np.intp]
    finished_counts: NDArray[np.intp]
    running_counts: NDArray[np.intp]
    #: By outcome, over all levels. The last outcome is the end of the case.
    finished_totals: NDArray[np.intp]
    activities: list[Label]

    @property
    def finished_total(self) -> int:
        return int(self.finished_totals[-1])

    @cached_property
    def rates(self) -> NDArray[np.float64]:
        """The share of a level's finished cases that have an outcome."""
        return self.finished_counts / np.maximum(self.finished_sizes, 1)

    @cached_property
    def other_rates(self) -> NDArray[np.float64]:
        other_sizes = np.maximum(self.finished_total - self.finished_sizes, 1)
        return (self.finished_totals - self.finished_counts) / other_sizes

    def flag_cases(self, level: int) -> NDArray[np.bool_]:
        return self.codes > 0 if level == PRESENT else self.codes == level - 1

    @cached_property
    def correlations(self) -> NDArray[np.float64]:
        """The phi coefficient of each level and activity among the finished cases."""
        total, sizes = self.finished_total, self.finished_sizes.astype(np.float64)
        outcome_variances = np.maximum(self.finished_totals * (total - self.finished_totals), 1)
        scales = np.sqrt(sizes * (total - sizes) / outcome_variances)
        scales *= np.minimum(sizes, total - sizes) >= MIN_CASE_COUNT
        return ((self.rates - self.other_rates) * scales)[:, :-1]

    @cached_property
    def is_significant(self) -> NDArray[np.bool_]:
        return self.correlations**2 * self.finished_total >= _MIN_CHI_SQUARE

    def describe_rates(self, level: int, outcome: int) -> str:
        size, count = self.finished_sizes[level, 0], self.finished_counts[level, outcome]
        return (
            f"{self.activities[outcome]!r} occurs in {count:,} of {size:,} finished cases with "
            f"{self.texts[level]} and in {self.finished_totals[outcome] - count:,} of the other "
            f"{self.finished_total - size:,}"
        )


def find_levels(
    column: Column, values: NDArray[np.float64]
) -> tuple[NDArray[np.intp], list[str], int]:
    """Each case's code, the text of each code, and the number of distinct values.

    The code 0 is a missing value, the frequent values follow, and the last code is any other.
    """
    codes, distinct = pd.factorize(values)
    counts = np.bincount(codes + 1, minlength=len(distinct) + 1)[1:]
    frequent = np.argsort(-counts, kind="stable")[:_MAX_LEVEL_COUNT]
    is_many = len(distinct) > _MAX_LEVEL_COUNT
    # Of a quantity only a default, such as 0, is a level.
    min_count = len(values) // 5 if is_many and column.categories is None else 0
    labels = {
        code: column.categories[int(distinct[code])] if column.categories else distinct[code].item()
        for code in frequent[counts[frequent] >= max(min_count, MIN_CASE_COUNT)]
    }
    # Beside many other values, a marker such as "N/A" is a missing value, not a category.
    markers = [code for code, label in labels.items() if is_many and is_missing_text(label)]
    levels = [code for code in labels if code not in markers]
    recoded = np.full(len(distinct) + 1, len(levels) + 1)
    recoded[levels] = np.arange(len(levels)) + 1
    recoded[[*markers, -1]] = 0
    texts = ["no value", *(f"the value {labels[code]!r}" for code in levels), "an infrequent value"]
    return recoded[codes], texts, len(distinct)
