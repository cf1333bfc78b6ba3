"""Labelled feature matrices, split into folds by blocks of correlated rows."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.features.state import Feature
from pm4py_ext.logs.encoding import EncodedLog
from pm4py_ext.stats.blocks import MIN_BLOCK_COUNT, find_time_blocks

#: A class with fewer rows is pooled with other rare ones.
MIN_CLASS_SIZE = 8
_MAX_GROUP_COUNT = 10
_MAX_TESTED_CLASSES = 4
_MIN_CAPPED_BLOCK_SIZE = 25
_GAP_FACTOR = 10


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows to learn from. All rows of a block lie in one fold, and fold 0 is held out."""

    features: tuple[Feature, ...]
    #: A row for each example and a column for each feature.
    states: NDArray[np.float64]
    #: Each row's class, from 0.
    targets: NDArray[np.intp]
    #: Rows with the same non-negative index may be correlated.
    blocks: NDArray[np.int64]
    folds: NDArray[np.int64]
    #: Censoring weights for the decision models. The rule learner counts every row once.
    weights: NDArray[np.float64] | None = None

    def __len__(self) -> int:
        return len(self.targets)

    def select_rows(self, rows: NDArray[np.integer]) -> "Examples":
        return replace(
            self,
            # Column-major order, because every consumer reads one feature at a time.
            states=self.states.T.take(rows, axis=1).T,
            targets=self.targets[rows],
            blocks=self.blocks[rows],
            folds=self.folds[rows],
            weights=None if self.weights is None else self.weights[rows],
        )


def assign_blocks(
    log: EncodedLog, cases: NDArray[np.int64], targets: NDArray[np.intp], min_block_count: int = 60
) -> NDArray[np.int64]:
    """Each row's block of case start time, sized by the autocorrelation of `targets`.

    A test on the held-out quarter needs ten or more blocks to have power, so a trend gives
    `min_block_count` blocks where there are enough cases.
    """
    distinct, case_indices, sizes = np.unique(cases, return_inverse=True, return_counts=True)
    classes = np.argsort(-np.bincount(targets, minlength=1), kind="stable")[:_MAX_TESTED_CLASSES]
    rates = np.column_stack([np.bincount(case_indices, targets == c) / sizes for c in classes])
    start_times = distinct if log.times is None else log.times[log.starts[distinct]]
    # Blocks are cut at long gaps. Widening the gaps at which the outcome changes keeps a batch
    # whole even if cases start at regular intervals.
    order = np.argsort(start_times, kind="stable")
    has_changed = np.diff(rates[order], axis=0).any(axis=1)
    gaps = (np.diff(start_times[order]) + 1.0) * np.where(has_changed, _GAP_FACTOR, 1)
    positions = np.zeros(len(order))
    positions[order[1:]] = np.cumsum(gaps)
    required = min(len(distinct) // _MIN_CAPPED_BLOCK_SIZE, min_block_count)
    blocks = find_time_blocks(positions, rates, min_block_count=max(required, MIN_BLOCK_COUNT))
    return blocks[case_indices]


def group_classes(counts: NDArray[np.integer]) -> NDArray[np.int64]:
    """Each class's group: its rank by frequency, with the rare classes pooled in the last group."""
    order = np.argsort(-counts, kind="stable")
    frequent_count = min(int(np.sum(counts >= MIN_CLASS_SIZE)), _MAX_GROUP_COUNT - 1)
    has_pool = counts[order[frequent_count:]].sum() >= MIN_CLASS_SIZE
    return np.minimum(np.argsort(order), max(frequent_count - (not has_pool), 0))


def sample_evenly(row_count: int, max_count: int) -> NDArray[np.int64]:
    """At most `max_count` evenly spaced indices below `row_count`."""
    sample_size = min(row_count, max_count)
    return np.arange(sample_size) * row_count // max(sample_size, 1)


def find_varying_columns(states: NDArray[np.floating]) -> list[int]:
    """The columns with more than one value, where NaN counts as a value."""
    is_equal = (states == states[:1]) | (np.isnan(states) & np.isnan(states[:1]))
    return np.flatnonzero(~is_equal.all(axis=0)).tolist()
