"""Multi-output regression trees, stored as plain arrays.

scikit-learn sorts each node by each column, which is about ten times slower for vector targets
than the histograms used here. Targets are integers, so no split depends on rounding.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray

from pm4py_ext._compiling import compile_kernel
from pm4py_ext._progress import create_progress_bar
from pm4py_ext.logs.sequences import compute_starts
from pm4py_ext.prediction.options import TrainingOptions
from pm4py_ext.prediction.suffixes import Floats, Indices

Matrix: TypeAlias = NDArray[np.float32]
Codes: TypeAlias = NDArray[np.int32]

#: The number of target columns, a multiple of the vector width.
TARGET_COUNT = 16
#: The rank of a value in its column must fit in 16 bits.
MAX_ROW_COUNT = 2**16 - 1
_CASE_SHARE, _MAX_ROWS_PER_TREE = 0.4, 20_000
_MIN_TRIED_COLUMNS, _MIN_LEAF_SIZE = 8, 3
# A split tries half of the columns up to this row count, and a quarter above it.
_SMALL_ROW_COUNT = 25_000
_BUCKET_COUNT = 32
_TARGET_SCALE = 4096
_ROWS_PER_BLOCK = 512


@dataclass(frozen=True, eq=False)
class Trees:
    """The nodes of all trees in one numbering, with children after their parent."""

    roots: Codes
    columns: Codes
    thresholds: Floats
    #: For each node, the child at or below its threshold and the child above it; -1 for a leaf.
    children: Codes

    @property
    def node_count(self) -> int:
        return len(self.columns)

    def find_leaves(self, rows: Matrix) -> Codes:
        """A row for each tree, with the leaf that each of `rows` reaches."""
        leaves = np.empty((len(self.roots), len(rows)), dtype=np.int32)
        rows = np.ascontiguousarray(rows)
        _descend_trees(self.roots, self.columns, self.thresholds, self.children, rows, leaves)
        return leaves


def grow_trees(
    rows: Matrix,
    tree_targets: Sequence[Floats],
    cases: Indices,
    rng: np.random.Generator,
    options: TrainingOptions,
) -> Trees:
    """A tree for each of `tree_targets`, whose values lie in [-1, 1].

    Each tree is grown on a sample of whole `cases`, since the prefixes of a case share a future.
    """
    values, ranks = _rank_columns(rows)
    value_starts = compute_starts(np.array([len(distinct) for distinct in values]))
    all_values = np.concatenate(values).astype(np.float64)
    case_indices = np.unique(cases, return_inverse=True)[1]
    case_count = int(case_indices.max()) + 1
    sampled_case_count = max(min(_CASE_SHARE, _MAX_ROWS_PER_TREE / len(rows)) * case_count, 1)
    tried_count = max(_MIN_TRIED_COLUMNS, len(ranks) // (2 if len(rows) <= _SMALL_ROW_COUNT else 4))

    def grow_tree(targets: Floats, seed: int) -> Codes:
        case_order = np.random.default_rng(seed).permutation(case_count)
        sample = np.flatnonzero(case_order[case_indices] < sampled_case_count)
        scaled = np.zeros((len(sample), TARGET_COUNT), dtype=np.int32)
        scaled[:, : targets.shape[1]] = np.rint(targets[sample] * _TARGET_SCALE)
        nodes = np.zeros((2 * len(sample), 6), dtype=np.int32)
        order = np.arange(len(sample), dtype=np.uint32)
        node_count = _grow_tree(ranks.take(sample, axis=1), scaled, order, nodes, tried_count, seed)
        return nodes[:node_count].copy()

    seeds = rng.integers(1, 2**31 - 1, size=len(tree_targets)).tolist()
    jobs = Parallel(options.n_jobs, require="sharedmem", return_as="generator")(
        map(delayed(grow_tree), tree_targets, seeds)
    )
    show = options.show_progress_bar
    grown = list(create_progress_bar(jobs, description="Trees", show=show, total=len(seeds)))
    sizes = np.array([len(nodes) for nodes in grown])
    roots = compute_starts(sizes)[:-1]
    _, _, left, columns, low_ranks, high_ranks = np.vstack(grown).T
    children = (left + np.repeat(roots, sizes))[:, None] + np.arange(2)
    low, high = (all_values[value_starts[columns] + own] for own in (low_ranks, high_ranks))
    return Trees(
        roots.astype(np.int32),
        columns.copy(),
        (low + high) / 2,
        np.where(left[:, None] > 0, children, -1).astype(np.int32),
    )


def _rank_columns(rows: Matrix) -> tuple[list[Matrix], NDArray[np.uint16]]:
    """Each column's sorted distinct values, and a row for each column with its values' ranks."""
    values = [np.unique(column) for column in rows.T]
    ranks = np.empty(rows.shape[::-1], dtype=np.uint16)
    for index, distinct in enumerate(values):
        ranks[index] = distinct.searchsorted(rows[:, index])
    return values, ranks


@compile_kernel(nogil=True, error_model="numpy")
def _grow_tree(
    ranks: NDArray[np.uint16],
    targets: Codes,
    order: NDArray[np.uint32],
    nodes: Codes,
    tried_count: int,
    seed: int,
) -> int:
    """Fill `nodes` breadth first, and return their number.

    A node is its start and stop in `order`, its left child (0 for a leaf), its column, and the
    ranks on both sides of its split. Buckets divide the node's own range of ranks, so deeper
    splits resolve a threshold exactly.
    """
    # Loops of a constant length would be unrolled instead of vectorized.
    column_count, width = len(ranks), targets.shape[1]
    columns = np.empty(column_count, np.int32)
    for column in range(column_count):
        columns[column] = column
    node_ranks = np.empty(len(order), np.uint16)
    sums = np.zeros((_BUCKET_COUNT, width), np.int32)
    counts = np.zeros(_BUCKET_COUNT, np.int32)
    total, left_sum = np.zeros(width, np.int32), np.zeros(width, np.int32)
    nodes[0, 1] = len(order)
    node, node_count = -1, 1
    while node + 1 < node_count:
        node += 1
        rows = order[nodes[node, 0] : nodes[node, 1]]
        size = len(rows)
        if size < 2 * _MIN_LEAF_SIZE:
            continue
        differences = 0
        for target in range(width):
            total[target] = 0
        for row in rows:
            for target in range(width):
                total[target] += targets[row, target]
                differences |= targets[row, target] ^ targets[rows[0], target]
        best_gain, best_column, best_limit = -1.0, -1, 0
        for attempt in range(column_count if differences else 0):
            if attempt >= tried_count and best_column >= 0:
                break
            seed = seed * 48271 % 2147483647
            swapped = attempt + seed % (column_count - attempt)
            column = columns[swapped]
            columns[swapped], columns[attempt] = columns[attempt], column
            low, high = MAX_ROW_COUNT, 0
            for index in range(size):
                node_ranks[index] = rank = ranks[column, rows[index]]
                low, high = min(low, rank), max(high, rank)
            if low == high:
                continue
            shift = 0
            while (high - low) >> shift >= _BUCKET_COUNT:
                shift += 1
            for index in range(size):
                bucket, row = np.uint32((node_ranks[index] - low) >> shift), rows[index]
                counts[bucket] += 1
                for target in range(width):
                    sums[bucket, target] += targets[row, target]
            left_size = 0
            for target in range(width):
                left_sum[target] = 0
            for scanned in range(((high - low) >> shift) + 1):
                if not counts[scanned]:
                    continue
                left_size += counts[scanned]
                counts[scanned] = 0
                left_norm = right_norm = np.int64(0)
                for target in range(width):
                    left_sum[target] += sums[scanned, target]
                    sums[scanned, target] = 0
                    left_norm += np.int64(left_sum[target]) ** 2
                    right_norm += np.int64(total[target] - left_sum[target]) ** 2
                if _MIN_LEAF_SIZE <= left_size <= size - _MIN_LEAF_SIZE:
                    gain = left_norm / left_size + right_norm / (size - left_size)
                    if gain > best_gain:
                        best_gain, best_column = gain, column
                        best_limit = low + ((scanned + 1) << shift)
        if best_column < 0:
            continue
        left_size, low, high = 0, 0, MAX_ROW_COUNT
        for index in range(size):
            rank = ranks[best_column, rows[index]]
            if rank < best_limit:
                rows[index], rows[left_size] = rows[left_size], rows[index]
                left_size, low = left_size + 1, max(low, rank)
            else:
                high = min(high, rank)
        nodes[node, 2], nodes[node, 3] = node_count, best_column
        nodes[node, 4], nodes[node, 5] = low, high
        nodes[node_count, 0], nodes[node_count + 1, 1] = nodes[node, 0], nodes[node, 1]
        nodes[node_count, 1] = nodes[node_count + 1, 0] = nodes[node, 0] + left_size
        node_count += 2
    return node_count


@compile_kernel(nogil=True)
def _descend_trees(
    roots: Codes, columns: Codes, thresholds: Floats, children: Codes, rows: Matrix, leaves: Codes
) -> None:
    # A block of rows descends level by level, so that its memory loads overlap.
    active = np.empty(_ROWS_PER_BLOCK, np.uint32)
    for start in range(0, len(rows), _ROWS_PER_BLOCK):
        for tree in range(len(roots)):
            block_size = min(_ROWS_PER_BLOCK, len(rows) - start)
            for index in range(block_size):
                active[index], leaves[tree, start + index] = start + index, roots[tree]
            active_count = block_size if children[roots[tree], 0] >= 0 else 0
            while active_count:
                remaining = 0
                for index in range(active_count):
                    row = active[index]
                    node = np.uint32(leaves[tree, row])
                    is_above = rows[row, np.uint32(columns[node])] > thresholds[node]
                    leaves[tree, row] = child = children[node, np.uint32(is_above)]
                    active[remaining] = row
                    remaining += children[np.uint32(child), 0] >= 0
                active_count = remaining
