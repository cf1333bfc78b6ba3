"""The states of the survival model: the last activity, refined by the activities seen so far.

`End trip` ends a paid case and not an unpaid one, so each activity has a small decision tree on
the case's history. It is grown from counts, which the partitions of a Dask frame can add up.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import xlogy

from pm4py_ext.logs.encoding import EncodedLog
from pm4py_ext.logs.keys import Label
from pm4py_ext.stats.life_tables import BIN_COUNT, BINS_PER_OCTAVE, count_at_risk, find_bins

Indices = NDArray[np.int64]
Floats = NDArray[np.float64]

#: The target of a wait that is right-censored.
CENSORED = -1
#: A history is a bit mask of the most frequent activities.
MAX_HISTORY_BITS = 63
_MAX_DEPTH, _MIN_STATE_SIZE, _MAX_SPLIT_ACTIVITIES = 4, 25, 40
# A split must raise the log-likelihood by this constant and this much for each parameter.
_MIN_GAIN, _MIN_GAIN_PER_PARAMETER = 6.0, 1.5
_COARSE_BIN_WIDTH = 2 * BINS_PER_OCTAVE


@dataclass(frozen=True, eq=False)
class StateTree:
    """Node `a` is the root for activity `a`, and node `len(activities)` is for unknown ones."""

    #: In descending order of frequency; activity `a` is bit `a` of a history.
    activities: tuple[Label, ...]
    #: By node: the bit that it tests, or -1 for a leaf.
    split_bits: Indices
    #: By node: the child for a history without the bit. The other child follows it.
    first_children: Indices

    def find_leaves(self, roots: Indices, histories: Indices) -> Indices:
        nodes = roots.copy()
        for _ in range(_MAX_DEPTH):
            bits = self.split_bits[nodes]
            children = self.first_children[nodes] + (histories >> np.maximum(bits, 0) & 1)
            nodes = np.where(bits < 0, nodes, children)
        return nodes

    def find_states(self, log: EncodedLog, events: NDArray[np.integer]) -> Indices:
        """The leaf for the prefix that ends at each of `events`."""
        cases = np.searchsorted(log.starts, events, side="right") - 1
        positions = log.variants.starts[log.variants.of_case[cases]] + events - log.starts[cases]
        roots, histories = log.compute_once(_encode_histories, self.activities)
        return self.find_leaves(roots[positions], histories[positions])

    def list_parents(self) -> Indices:
        """By node: its parent, or -1 for a root."""
        parents = np.full(len(self.split_bits), -1)
        inner = np.flatnonzero(self.split_bits >= 0)
        parents[self.first_children[inner]] = parents[self.first_children[inner] + 1] = inner
        return parents


def count_waits(
    log: EncodedLog, activities: tuple[Label, ...], waits: Floats, events: slice | NDArray[np.bool_]
) -> pd.DataFrame:
    """Counts and total seconds of `waits` (one per event), by activity, history, target and bin.

    The wait of a case's last event is its idle time, and its target is `CENSORED`.
    Only the selected `events` are counted.
    """
    variants = log.variants
    roots, histories = log.compute_once(_encode_histories, activities)
    targets = np.append(roots[1:], CENSORED)
    targets[variants.starts[1:] - 1] = CENSORED
    steps = pd.DataFrame({"activity": roots, "history": histories, "target": targets})
    step_ids = steps.groupby(list(steps), sort=False).ngroup().to_numpy()
    examples = np.empty(step_ids.max() + 1, dtype=np.int64)
    examples[step_ids] = np.arange(len(step_ids))
    positions = np.repeat(variants.starts[variants.of_case] - log.starts[:-1], log.lengths)
    positions += np.arange(len(waits))
    positions, waits = positions[events], waits[events]
    indices, keys = pd.factorize((step_ids * BIN_COUNT)[positions] + find_bins(waits))
    return steps.take(examples[keys // BIN_COUNT]).assign(
        bin=keys % BIN_COUNT, count=np.bincount(indices), seconds=np.bincount(indices, waits)
    )


def grow_state_tree(activities: tuple[Label, ...], waits: pd.DataFrame) -> StateTree:
    """Split each activity's `count_waits` where the history changes the wait or the target."""
    leaves = np.full(len(activities) + 1, -1)
    tree = StateTree(activities, leaves, leaves)
    waits = _select_main_activities(waits)
    roots, histories = waits["activity"].to_numpy(), waits["history"].to_numpy()
    bit_count = min(len(activities), MAX_HISTORY_BITS)
    first_new_node = 0
    for _ in range(_MAX_DEPTH):
        nodes, node_count = tree.find_leaves(roots, histories), len(tree.split_bits)
        sizes = np.bincount(nodes, waits["count"], node_count)
        is_open = (nodes >= first_new_node) & (sizes[nodes] >= 2 * _MIN_STATE_SIZE)
        if not is_open.any():
            break
        open_nodes, groups = np.unique(nodes[is_open], return_inverse=True)
        gains = _score_splits(waits[is_open], groups, bit_count)
        is_split = gains.max(axis=1) > 0
        split_nodes, new_leaves = open_nodes[is_split], np.full(2 * is_split.sum(), -1)
        tree = StateTree(
            activities,
            np.append(tree.split_bits, new_leaves),
            np.append(tree.first_children, new_leaves),
        )
        # Rounding makes ties between equivalent bits independent of the order of the rows.
        tree.split_bits[split_nodes] = gains[is_split].round(4).argmax(axis=1)
        tree.first_children[split_nodes] = node_count + 2 * np.arange(len(split_nodes))
        first_new_node = node_count
    return tree


def count_transitions(tree: StateTree, waits: pd.DataFrame) -> pd.DataFrame:
    """`count_waits` by source leaf, target leaf and bin."""
    histories, targets = waits["history"].to_numpy(), waits["target"].to_numpy()
    next_leaves = tree.find_leaves(targets, histories | _get_bits(targets))
    return (
        waits.assign(
            source=tree.find_leaves(waits["activity"].to_numpy(), histories),
            target=np.where(targets == CENSORED, CENSORED, next_leaves),
        )
        .groupby(["source", "target", "bin"], as_index=False)[["count", "seconds"]]
        .sum()
    )


def _select_main_activities(waits: pd.DataFrame) -> pd.DataFrame:
    """The rows of the activities with the largest shares of all events and of last events."""
    last_counts = waits["count"] * (waits["target"] == CENSORED)
    shares = waits["count"] / waits["count"].sum() + last_counts / max(last_counts.sum(), 1)
    scores = np.bincount(waits["activity"], shares).round(12)
    return waits[waits["activity"].isin(np.argsort(-scores, kind="stable")[:_MAX_SPLIT_ACTIVITIES])]


def _get_bits(codes: Indices) -> Indices:
    has_bit = (codes >= 0) & (codes < MAX_HISTORY_BITS)
    return has_bit.astype(np.int64) << np.where(has_bit, codes, 0)


def _encode_histories(log: EncodedLog, activities: tuple[Label, ...]) -> tuple[Indices, Indices]:
    """For each event of each variant: its root, and the mask of the activities up to it."""
    variants, root_of = log.variants, {label: root for root, label in enumerate(activities)}
    translation = [root_of.get(label, len(activities)) for label in log.activities]
    roots = np.array(translation, dtype=np.int64)[variants.codes]
    variant_indices = np.repeat(np.arange(len(variants)), variants.lengths)
    is_repeat = pd.Index(variant_indices * (len(activities) + 1) + roots).duplicated()
    new_bits = np.where(is_repeat, 0, _get_bits(roots))
    # The sum may wrap around; the differences are exact all the same.
    totals = np.cumsum(new_bits)
    return roots, totals - (totals - new_bits)[variants.starts[:-1]][variant_indices]


def _score_splits(waits: pd.DataFrame, groups: Indices, bit_count: int) -> Floats:
    """By group and bit: the penalized gain in the log-likelihood of the waits and the targets."""
    history_indices, histories = pd.factorize(waits["history"].to_numpy())
    # The extra column selects every history.
    has_bit = np.ones((len(histories), bit_count + 1))
    has_bit[:, :-1] = histories[:, None] >> np.arange(bit_count) & 1
    counts, targets = waits["count"].to_numpy(np.float64), waits["target"].to_numpy()
    group_count, is_observed = groups.max() + 1, targets != CENSORED

    def sum_by_side(cells: Indices, weights: Floats, cell_count: int) -> Floats:
        """Totals by side (with the bit, without it, both), cell and bit."""
        shape = cell_count, len(histories)
        totals = sparse.csr_array((weights, (cells, history_indices)), shape) @ has_bit
        present, both = totals[:, :-1], totals[:, -1:]
        return np.stack(np.broadcast_arrays(present, both - present, both))

    width = BIN_COUNT // _COARSE_BIN_WIDTH
    cells = groups * width + waits["bin"].to_numpy() // _COARSE_BIN_WIDTH
    events, censored = (
        sum_by_side(cells, counts * selected, group_count * width)
        .reshape(3, group_count, width, bit_count)
        .swapaxes(2, 3)
        for selected in (is_observed, ~is_observed)
    )
    at_risk = count_at_risk(events, censored, 0.5)
    likelihoods = (
        xlogy(events, events) + xlogy(at_risk - events, at_risk - events) - xlogy(at_risk, at_risk)
    ).sum(axis=3) - xlogy(events.sum(axis=3), events.sum(axis=3))
    stride = targets.max() + 2
    cells, keys = pd.factorize(groups * stride + targets + 1)
    by_target = sum_by_side(cells, counts * is_observed, len(keys))
    membership = sparse.csr_array((np.ones(len(keys)), (keys // stride, np.arange(len(keys)))))
    likelihoods += np.stack([membership @ side for side in xlogy(by_target, by_target)])

    parameter_counts = (events[2] > 0).sum(axis=2) + membership.sum(axis=1)[:, None]
    gains = likelihoods[0] + likelihoods[1] - likelihoods[2]
    gains -= _MIN_GAIN + _MIN_GAIN_PER_PARAMETER * parameter_counts
    return np.where((events + censored)[:2].sum(axis=3).min(axis=0) >= _MIN_STATE_SIZE, gains, 0)
