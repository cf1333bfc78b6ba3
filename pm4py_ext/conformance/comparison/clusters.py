"""Groups of sites by average linkage, and whether the data supports any."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.spatial.distance import squareform

#: Two clusters differ if this share of the pairs across them has a significant adjusted p-value.
_MIN_SIGNIFICANT_SHARE = 1 / 3
#: A cluster is stable if the trees of random halves have a node with this mean overlap.
_MIN_JACCARD_OVERLAP = 0.75
#: Spread within groups counts as at least this share of the widest gap between two.
_MIN_RELATIVE_SPREAD = 0.02
#: Clusters are well separated at this ratio of the smallest distance to the largest diameter.
_MIN_SEPARATION_RATIO = 2.25


def build_linkage(distances: NDArray[np.floating]) -> NDArray[np.float64]:
    """SciPy's linkage matrix for condensed distances."""
    return linkage(distances, "average")


def cut_linkage(distances: NDArray[np.float64], count: int) -> NDArray[np.int64]:
    """Exactly `count` groups, even where several distances are equal."""
    return _renumber_clusters(cut_tree(build_linkage(distances), count)[:, 0])


def find_supported_clusters(
    distances: NDArray[np.float64],
    is_significant: NDArray[np.bool_],
    half_errors: NDArray[np.floating],
    case_counts: NDArray[np.float64],
) -> NDArray[np.int64]:
    """A grouping that the tests support and that is stable in random halves, or else one group.

    Groups are merged, nearest first, until any two of them differ significantly. That grouping
    and the coarser ones that further merges give are the candidates. Of the stable ones, the
    finest that is well separated is taken, or else the best separated.
    """
    groups = _Agglomeration(distances, is_significant, case_counts)
    half_trees = [
        _list_node_members(build_linkage(np.maximum(distances + errors, 0)))
        for errors in half_errors.T
    ]
    best, best_separation = np.zeros(len(case_counts), dtype=np.int64), 0.0
    while groups.merge_nearest(groups.compute_significant_shares() < _MIN_SIGNIFICANT_SHARE):
        pass
    resolution = _MIN_RELATIVE_SPREAD * groups.compute_distances().max()
    while groups.count > 1 and best_separation < _MIN_SEPARATION_RATIO:
        between = groups.compute_distances()
        within = between.diagonal().max()
        np.fill_diagonal(between, np.inf)
        separation = between.min() / (within + resolution) if resolution else 0.0
        if separation > best_separation and _is_stable(groups.labels, half_trees, case_counts):
            best, best_separation = groups.labels.copy(), separation
        groups.merge_nearest(np.isfinite(between))
    return _renumber_clusters(best)


class _Agglomeration:
    """Sums over the pairs between and within groups. A pair weighs by how well it is measured."""

    def __init__(
        self,
        distances: NDArray[np.float64],
        is_significant: NDArray[np.bool_],
        case_counts: NDArray[np.float64],
    ) -> None:
        # Squared, so that many tiny sites do not outweigh the large ones.
        weights = np.add.outer(1 / case_counts, 1 / case_counts) ** -2
        np.fill_diagonal(weights, 0)
        self._sums = weights * np.stack(
            [np.ones_like(weights), *map(squareform, (distances, is_significant))]
        )
        self.labels, self.count = np.arange(len(case_counts)), len(case_counts)

    def _compute_mean(self, layer: int) -> NDArray[np.float64]:
        sums = self._sums[:, : self.count, : self.count]
        return sums[layer] / np.maximum(sums[0], np.finfo(float).tiny)

    def compute_distances(self) -> NDArray[np.float64]:
        return self._compute_mean(1)

    def compute_significant_shares(self) -> NDArray[np.float64]:
        return self._compute_mean(2)

    def merge_nearest(self, allowed: NDArray[np.bool_]) -> bool:
        """Merge the nearest two groups among those allowed, and return whether there were any."""
        np.fill_diagonal(allowed, False)
        if not allowed.any():
            return False
        nearest = np.where(allowed, self.compute_distances(), np.inf).argmin()
        kept, merged = sorted(divmod(int(nearest), self.count))
        self.count -= 1
        # The last group moves to the index that is freed.
        for sums in (self._sums, self._sums.swapaxes(1, 2)):
            sums[:, kept] += sums[:, merged]
            sums[:, merged] = sums[:, self.count]
        self.labels[self.labels == merged] = kept
        self.labels[self.labels == self.count] = merged
        return True


def _list_node_members(tree: NDArray[np.float64]) -> NDArray[np.bool_]:
    """For each leaf and inner node of a tree, which sites are under it."""
    site_count = len(tree) + 1
    members = np.eye(2 * site_count - 1, site_count, dtype=bool)
    for node, (left, right) in enumerate(tree[:, :2].astype(int).tolist(), site_count):
        members[node] = members[left] | members[right]
    return members


def _is_stable(
    labels: NDArray[np.int64], half_trees: list[NDArray[np.bool_]], case_counts: NDArray[np.float64]
) -> bool:
    """Whether each group is found again, by the Jaccard overlap of its cases with some branch."""
    shared_labels = np.flatnonzero(np.bincount(labels) > 1)
    members = (labels[:, None] == shared_labels) * case_counts[:, None]
    overlaps = []
    for branches in half_trees:
        intersection = branches @ members
        union = (branches @ case_counts)[:, None] + members.sum(axis=0) - intersection
        overlaps.append((intersection / union).max(axis=0))
    return not half_trees or bool((np.mean(overlaps, axis=0) >= _MIN_JACCARD_OVERLAP).all())


def _renumber_clusters(groups: NDArray[np.integer]) -> NDArray[np.int64]:
    """Groups numbered from 1, in the order of their first sites."""
    return pd.factorize(groups)[0] + 1
