"""A random survival forest: randomized trees whose leaves hold life tables."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pm4py_ext.logs.sequences import compute_starts
from pm4py_ext.prediction.forest.trees import Trees
from pm4py_ext.prediction.time.distribution import (
    count_exits,
    estimate_distributions,
    find_exit_bins,
)
from pm4py_ext.prediction.time.features import Matrix
from pm4py_ext.prediction.time.samples import Samples
from pm4py_ext.stats.survival import Floats

_CASE_SHARE, _MAX_ROWS_PER_TREE, _MIN_LEAF_SIZE = 0.5, 8000, 5
_TRIED_SHARE, _MAX_TRIED_COLUMNS = 0.5, 40
_QUANTILE_COUNT = 255
# Splits do not distinguish the times above this quantile.
_CAP_LEVEL = 0.95


@dataclass(frozen=True, eq=False)
class SurvivalForest:
    trees: Trees
    #: A row for each node: for a leaf, the mean of its samples' rows in `count_exits`.
    tables: sparse.csr_array
    #: By node: the mean capped remaining time in seconds, from which reasons are derived.
    node_means: NDArray[np.float32]

    def predict_tables(self, rows: Matrix) -> NDArray[np.float32]:
        """For each row, the mean life table of its leaves."""
        return (self._mark_leaves(rows) @ self.tables).toarray()

    def attribute_means(self, rows: Matrix, column_groups: NDArray[np.integer]) -> Floats:
        """For each row and group of columns: how far its splits move the mean, in seconds."""
        trees = self.trees
        effects = np.zeros((len(self.node_means), column_groups.max() + 1), dtype=np.float32)
        nodes = trees.roots
        while len(nodes := nodes[trees.children[nodes, 0] >= 0]):
            parents, nodes = np.repeat(nodes, 2), trees.children[nodes].ravel()
            effects[nodes] = effects[parents]
            changes = self.node_means[nodes] - self.node_means[parents]
            effects[nodes, column_groups[trees.columns[parents]]] += changes
        return (self._mark_leaves(rows) @ effects).astype(np.float64)

    def _mark_leaves(self, rows: Matrix) -> sparse.csr_array:
        return mark_groups(self.trees.find_leaves(rows).T, len(self.node_means))


def mark_groups(groups: NDArray[np.integer], group_count: int) -> sparse.csr_array:
    """A matrix that averages, for each row of `groups`, the table rows that it lists."""
    weights = np.full(groups.size, 1 / groups.shape[1], dtype=np.float32)
    starts = np.arange(len(groups) + 1, dtype=np.int32) * groups.shape[1]
    return sparse.csr_array((weights, groups.ravel(), starts), shape=(len(groups), group_count))


def average_exits(members: sparse.csr_array, exits: sparse.csr_array) -> sparse.csr_array:
    """For each column of `members`, the life table of its samples with a total weight of 1."""
    tables = members.T.tocsr() @ exits
    tables.data /= np.repeat(tables.sum(axis=1), np.diff(tables.indptr))
    return tables.astype(np.float32)


def compute_split_targets(edges: Floats, samples: Samples) -> tuple[Floats, float]:
    """The values that splits separate, and the seconds in one unit of the first.

    The first two columns are the capped time and its rank, and the others their harmonics, which
    respond to the spread. A censored sample gets the mean of the times beyond its follow-up.
    """
    pooled = estimate_distributions(edges, count_exits(edges, samples).sum(axis=0)[None])
    survival = pooled.survival[0]
    masses = -np.diff(survival, prepend=1) + 1e-12
    cap = max(float(pooled.find_quantiles(_CAP_LEVEL)[0]), 1e-3)
    times = np.minimum((edges + np.append(0, edges[:-1])) / 2 / cap, 1)
    ranks = 1 - survival - masses / 2
    harmonics = [np.cos(order * np.pi * (times + ranks) / 2) / (1.5 * order) for order in (2, 3)]
    by_bin = np.column_stack([times, ranks, *harmonics])
    tail_sums = np.cumsum((masses[:, None] * by_bin)[::-1], axis=0)[::-1]
    tail_means = tail_sums / np.cumsum(masses[::-1])[::-1, None]
    event_bins, censored_bins = find_exit_bins(edges, samples)
    shares = (samples.event_weights / samples.weights)[:, None]
    return shares * by_bin[event_bins] + (1 - shares) * tail_means[censored_bins], cap


def grow_forest(
    rows: Matrix, samples: Samples, edges: Floats, tree_count: int, rng: np.random.Generator
) -> SurvivalForest:
    """Grow each tree on a sample of whole cases, and fill its leaves with all samples."""
    from sklearn.tree import ExtraTreeRegressor

    targets, cap = compute_split_targets(edges, samples)
    quantiles, ranks = _rank_columns(rows)
    cases = np.unique(samples.cases, return_inverse=True)[1]
    tried_count = int(np.clip(_TRIED_SHARE * rows.shape[1], 1, _MAX_TRIED_COLUMNS))
    grown = []
    for seed in rng.integers(2**31, size=tree_count).tolist():
        case_order = rng.permutation(cases.max() + 1)
        selected = np.flatnonzero(case_order[cases] < _CASE_SHARE * len(case_order))
        selected = np.sort(rng.permutation(selected)[:_MAX_ROWS_PER_TREE])
        tree = ExtraTreeRegressor(
            min_samples_leaf=_MIN_LEAF_SIZE, max_features=tried_count, random_state=seed
        )
        matrix = np.asfortranarray(ranks[selected])
        grown.append(tree.fit(matrix, targets[selected], samples.weights[selected], False).tree_)

    def concatenate_field(name: str) -> NDArray[np.number]:
        return np.concatenate([getattr(tree, name) for tree in grown])

    sizes = np.array([tree.node_count for tree in grown])
    roots, columns = compute_starts(sizes)[:-1], concatenate_field("feature").clip(0)
    children = np.column_stack(
        [concatenate_field("children_left"), concatenate_field("children_right")]
    )
    children = np.where(children < 0, -1, children + np.repeat(roots, sizes)[:, None])
    positions = (
        np.floor(concatenate_field("threshold")).clip(-1, _QUANTILE_COUNT - 1).astype(np.intp)
    )
    trees = Trees(
        roots.astype(np.int32),
        columns.astype(np.int32),
        np.where(positions < 0, -np.inf, quantiles[columns, positions]),
        children.astype(np.int32),
    )
    members = mark_groups(trees.find_leaves(rows).T, len(columns))
    node_means = (concatenate_field("value")[:, 0, 0] * cap).astype(np.float32)
    return SurvivalForest(trees, average_exits(members, count_exits(edges, samples)), node_means)


def _rank_columns(rows: Matrix) -> tuple[Floats, Matrix]:
    """Each column's distinct quantiles, and the rows as indices into them.

    Random thresholds on ranks are robust to outliers. A missing value ranks well below the others.
    """
    quantiles = np.full((rows.shape[1], _QUANTILE_COUNT), np.inf)
    ranks = np.empty(rows.shape, dtype=np.float32)
    for column, values in enumerate(rows.T):
        known = np.sort(values[~np.isnan(values)])
        distinct = np.unique(
            known[np.linspace(0, len(known) - 1, min(len(known), _QUANTILE_COUNT), dtype=np.intp)]
        )
        quantiles[column, : len(distinct)] = distinct
        missing_rank = -1 - len(distinct) // 4
        ranks[:, column] = np.where(np.isnan(values), missing_rank, distinct.searchsorted(values))
    return quantiles, ranks
