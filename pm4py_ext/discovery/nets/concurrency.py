"""The edit that folds interleavings into a parallel block.

A state machine presents each order of concurrent activities as a choice, where nobody decides
anything. So a block is worth a little precision.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.alignments.precision_language import SILENT
from pm4py_ext.discovery.nets.edits import Edit, Gradient
from pm4py_ext.discovery.nets.structure import Net, Transition, connect_places
from pm4py_ext.discovery.nets.usage import EVENT_SHARE, NetUsage

#: The F-score that may be lost, relative to the share of the events that a block makes concurrent.
_TOLERANCE = 0.25
#: Two activities are concurrent after a place if each of their orders has this share of its tokens.
_MIN_ORDER_SHARE = 0.04
#: A block is tried only for a place that has this share of the events.
_MIN_EVENT_SHARE = 0.005
#: Exits from a block and skips of a branch that are rarer than this become deviations. A block is
#: tried with each limit on skips.
_MIN_EXIT_SHARE = 0.02
_MIN_SKIP_SHARES = (0.3, 0.02)
_MAX_BRANCH_COUNT = 4


def propose_parallel_blocks(usage: NetUsage, _: Gradient) -> Iterator[Edit]:
    """Replace the ways out of a place with activities that follow it in either order."""
    labels = np.array([t.label if t.is_sequential else SILENT for t in usage.net])
    row_labels = np.append(labels[usage.transitions], SILENT)
    for place in usage.consumers:
        rows = usage.rows_by_place[place]
        if usage.counts[rows, EVENT_SHARE].sum() >= _MIN_EVENT_SHARE:
            for group in _find_concurrent_groups(usage, rows, row_labels):
                for min_skip_share in _MIN_SKIP_SHARES:
                    yield _build_block(usage, place, group, row_labels, min_skip_share)


def _find_concurrent_groups(
    usage: NetUsage, rows: NDArray[np.int64], row_labels: NDArray[np.int64]
) -> Iterator[list[int]]:
    """The most concurrent pair, then that with ever more activities concurrent with all of it."""
    pairs = np.stack([row_labels[rows], row_labels[usage.next_rows[rows]]])
    labels, indices = np.unique(pairs, return_inverse=True)
    shares, weights = np.zeros((len(labels), len(labels))), usage.counts[rows, EVENT_SHARE]
    np.add.at(shares, tuple(indices.reshape(pairs.shape)), weights / weights.sum())
    strengths = np.minimum(shares, shares.T) * np.outer(labels != SILENT, labels != SILENT)
    np.fill_diagonal(strengths, 0)
    group = [int(strengths.max(axis=1).argmax())]
    while len(group) < _MAX_BRANCH_COUNT:
        weakest = strengths[group].min(axis=0)
        if weakest.max() < _MIN_ORDER_SHARE:
            return
        group.append(int(weakest.argmax()))
        yield sorted(labels[group].tolist())


def _build_block(
    usage: NetUsage,
    place: int,
    group: list[int],
    row_labels: NDArray[np.int64],
    min_skip_share: float,
) -> Edit:
    """The block stands for each token's path up to the first repeated or other activity."""
    net, rows = usage.net, usage.rows_by_place[place]
    rows = rows[np.isin(row_labels[rows], group)]
    weights = usage.counts[rows, EVENT_SHARE]
    has_fired = np.zeros((len(rows), len(group)), dtype=np.bool_)
    for _ in group:
        is_new = (row_labels[rows, None] == group) & ~has_fired
        has_fired |= is_new
        rows = np.where(is_new.any(axis=1), usage.next_rows[rows], rows)
    shares = weights / weights.sum()

    exit_place = next(usage.new_places)
    starts, ends = (tuple(next(usage.new_places) for _ in group) for _ in range(2))
    added = [Transition(SILENT, (place,), starts), Transition(SILENT, ends, (exit_place,))]
    for start, label, end, skipped in zip(starts, group, ends, shares @ ~has_fired, strict=True):
        added.append(connect_places(start, label, end))
        added += [connect_places(start, SILENT, end)] * int(skipped >= min_skip_share)

    exit_shares = np.bincount(usage.transitions[rows], shares * (rows >= 0), len(net))
    added += _copy_exits(net, exit_shares, exit_place)
    removed = frozenset(net[i] for i in usage.consumers[place] if net[i].label in group)
    branch_counts = has_fired.sum(axis=1)
    tolerance = _TOLERANCE * weights @ np.where(branch_counts > 1, branch_counts, 0)
    return Edit(
        gain=tolerance,
        deviations=(0, 0),
        removed=removed,
        added=tuple(added),
        locks=frozenset(["block"]),
        key=(place, *group, len(added)),
        tolerance=tolerance,
    )


def _copy_exits(net: Net, shares: NDArray[np.number], place: int) -> list[Transition]:
    """For each common label, its most used transition with `place` for its input."""
    by_label: dict[object, list[int]] = defaultdict(list)
    for index in np.flatnonzero(shares).tolist():
        label, inputs, outputs = net[index]
        if len(inputs) == 1:
            by_label[outputs if label == SILENT else label].append(index)
    return [
        net[max(indices, key=shares.__getitem__)]._replace(inputs=(place,))
        for indices in by_label.values()
        if shares[indices].sum() >= _MIN_EXIT_SHARE
    ]
