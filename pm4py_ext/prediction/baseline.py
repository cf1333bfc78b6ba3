"""The baseline of every evaluation: the most frequent suffix after the same last activities."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext.features.state import History
from pm4py_ext.logs.sequences import find_variants
from pm4py_ext.prediction.prefixes import Prefixes
from pm4py_ext.prediction.suffixes import Indices, Suffixes, find_distinct_suffixes

_CONTEXT_LENGTH = 3


@dataclass(frozen=True, eq=False)
class Baseline:
    """The training variants, with their case counts."""

    starts: NDArray[np.int64]
    codes: NDArray[np.int32]
    counts: NDArray[np.int64]

    def predict_suffixes(self, prefixes: Prefixes) -> Suffixes:
        """The most frequent suffix after the last three activities, or fewer if those are new."""
        lengths = np.diff(self.starts)
        suffixes, indices = find_distinct_suffixes(self.starts, self.codes, int(lengths.max()))
        events = np.flatnonzero(suffixes.lengths[indices] > 0)
        prefix_lengths = events - np.repeat(self.starts[:-1], lengths)[events] + 1
        known = _build_contexts(self.codes, events, prefix_lengths).assign(
            suffix=indices[events], weight=np.repeat(self.counts, lengths)[events]
        )
        queries = _build_contexts(prefixes.history.activities, prefixes.events, prefixes.lengths)
        predicted = np.zeros(len(prefixes), dtype=np.int64)
        for context_length in range(_CONTEXT_LENGTH + 1):
            keys = list(range(context_length + 1))
            totals = known.groupby([*keys, "suffix"], as_index=False)["weight"].sum()
            ranked = totals.sort_values("weight", ascending=False, kind="stable")
            found = queries.merge(ranked.drop_duplicates(keys), how="left", on=keys)["suffix"]
            predicted = np.where(found.isna(), predicted, found).astype(np.int64)
        return suffixes.select_suffixes(predicted)

    def count_training_cases(self, cases: History) -> NDArray[np.int64]:
        """For each of `cases`, the number of training cases with its variant."""
        starts = np.append(self.starts, self.starts[-1] + cases.starts[1:])
        variants = find_variants(starts, np.append(self.codes, cases.activities))
        counts = np.zeros(len(variants), dtype=np.int64)
        counts[variants.of_case[: len(self.counts)]] = self.counts
        return counts[variants.of_case[len(self.counts) :]]


def _build_contexts(codes: Indices, events: Indices, lengths: Indices) -> pd.DataFrame:
    """Column 0 is constant, and column k holds the k-th last activity, or -1."""
    lags = np.arange(_CONTEXT_LENGTH)
    recent = np.where(lags < lengths[:, None], codes[np.maximum(events[:, None] - lags, 0)], -1)
    return pd.DataFrame(np.pad(recent, ((0, 0), (1, 0))))
