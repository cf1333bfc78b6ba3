"""The rule learner: segments of a feature matrix in which one class is more frequent.

A shallow tree is grown on the training folds and pruned on the held-out fold. Every test treats
blocks, not rows, as independent, so an attribute that a batch of cases shares by chance fails it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.discovery.conditions import Condition, match_conditions
from pm4py_ext.discovery.examples import Examples, sample_evenly
from pm4py_ext.discovery.splits import SplitFinder
from pm4py_ext.stats.intervals import compute_clustered_wilson_interval, estimate_effective_size

MAX_DEPTH = 4
MAX_TRAINING_ROWS = 12_000
_MIN_GAIN_SHARE = 0.01
# A split must raise the held-out log-likelihood by this many nats, and with this z-score.
_MIN_HELD_OUT_GAIN, _MIN_SPLIT_Z = 2.0, 1.0
# The z-scores that a segment's excess rate needs in the held-out fold, and in all rows.
_MIN_HELD_OUT_Z, _MIN_OVERALL_Z = 1.8, 3.0
# A trend has a far greater design effect, but does not inflate the gains within a period.
_MAX_DESIGN_EFFECT = 8
# Adjacent leaves whose rates of a class differ by at most this much form one segment.
_RATE_TOLERANCE = 0.2


@dataclass(frozen=True)
class Segment:
    """The rows that match `conditions`, among which the class `target` is more frequent."""

    target: int
    conditions: tuple[Condition, ...]


@dataclass(frozen=True)
class SegmentCounts:
    """Plain counts of a segment and a class."""

    #: The number of rows in the segment.
    count: int
    #: The share of the class inside and outside the segment.
    rate: float
    rate_otherwise: float
    #: The share of the class's rows that lie in the segment.
    coverage: float
    #: The 95% confidence interval of `rate`, clustered by block.
    lower: float
    upper: float


def learn_segments(
    examples: Examples,
    max_depth: int = MAX_DEPTH,
    *,
    min_gain_share: float = _MIN_GAIN_SHARE,
    min_odds_ratio: float | None = None,
) -> list[Segment]:
    """The segments that held-out blocks confirm, by class and then by decreasing size.

    A split must remove `min_gain_share` of the targets' entropy. A segment must multiply the odds
    of its class by `min_odds_ratio`; by default, make it the likeliest or far likelier than usual.
    """
    is_held_out = examples.folds == 0
    if is_held_out.all() or not is_held_out.any() or not np.ptp(examples.targets):
        return []
    tree = _RuleTree(examples, max_depth, min_gain_share, min_odds_ratio)
    return [
        segment
        for target in range(tree.class_count)
        for segment in tree.list_segments(target)
        if _is_confirmed(segment, examples)
    ]


def count_segment(
    matches: NDArray[np.bool_], hits: NDArray[np.bool_], blocks: NDArray[np.integer]
) -> SegmentCounts:
    """Count a segment. `matches` marks its rows, and `hits` the rows of the class."""
    count, hit_count, total = int(matches.sum()), int(hits[matches].sum()), int(hits.sum())
    return SegmentCounts(
        count,
        hit_count / max(count, 1),
        (total - hit_count) / max(len(matches) - count, 1),
        hit_count / max(total, 1),
        *compute_clustered_wilson_interval(hits[matches], blocks[matches]),
    )


def _is_confirmed(segment: Segment, examples: Examples) -> bool:
    """A score test of the covariance between membership and class, clustered by block."""
    matches = match_conditions(segment.conditions, examples.states)
    hits = examples.targets == segment.target

    def score_rows(rows: NDArray[np.bool_] | slice) -> float:
        products = (matches[rows] - matches[rows].mean()) * (hits[rows] - hits[rows].mean())
        return compute_z_score(products, examples.blocks[rows])

    return (
        score_rows(examples.folds == 0) >= _MIN_HELD_OUT_Z
        and score_rows(slice(None)) >= _MIN_OVERALL_Z
    )


def compute_z_score(values: NDArray[np.float64], blocks: NDArray[np.int64]) -> float:
    """The self-normalized sum, which cannot exceed the root of the number of blocks.

    A standard error from residuals would be 0 for a few blocks that happen to agree.
    """
    sums = np.bincount(blocks, values)
    return float(sums.sum() / max(float(np.linalg.norm(sums)), 1e-300))


@dataclass(frozen=True, eq=False)
class _Node:
    conditions: tuple[Condition, ...]
    #: For each training row, whether it reaches this node.
    rows: NDArray[np.bool_]
    class_counts: NDArray[np.intp]
    children: tuple["_Node", ...] = ()

    @property
    def rates(self) -> NDArray[np.float64]:
        return self.class_counts / self.class_counts.sum()


class _RuleTree:
    def __init__(
        self,
        examples: Examples,
        max_depth: int,
        min_gain_share: float,
        min_odds_ratio: float | None,
    ) -> None:
        self.min_odds_ratio = min_odds_ratio
        rows = np.flatnonzero(examples.folds != 0)
        self.training = examples.select_rows(rows[sample_evenly(len(rows), MAX_TRAINING_ROWS)])
        self.held_out = examples.select_rows(np.flatnonzero(examples.folds == 0))
        self.class_count = int(examples.targets.max()) + 1
        targets = self.training.targets
        counts = np.bincount(targets, minlength=self.class_count)
        # Correlated rows inflate every gain by the design effect, so the penalties grow alike.
        sample_size = estimate_effective_size(targets == counts.argmax(), self.training.blocks)
        design_effect = min(len(targets) / sample_size, _MAX_DESIGN_EFFECT)
        self.finder = SplitFinder(examples.features, self.training.states, targets, design_effect)
        self.prior_counts = 4 * design_effect * (counts + 0.5) / (counts + 0.5).sum()
        entropy = -float(self.finder.compute_log_likelihood(counts))
        gain_by_chance = math.log(max(len(examples.features), 1)) + np.count_nonzero(counts) / 2
        self.min_gain = max(min_gain_share * entropy, gain_by_chance)
        self.root, _ = self._grow_subtree((), max_depth)

    def list_segments(self, target: int) -> Iterator[Segment]:
        nodes = [node for node in self._find_raised_nodes(self.root, target) if node.conditions]
        rates = np.full(len(self.training), np.nan)
        for node in nodes:
            rates[node.rows] = node.rates[target]
        is_covered = np.zeros(len(self.training), dtype=np.bool_)
        for node in sorted(nodes, key=lambda node: -node.class_counts[target]):
            if is_covered[node.rows].all():
                continue
            # A condition is redundant if it excludes only rows of segments with a similar rate.
            conditions = node.conditions
            is_similar = abs(rates - node.rates[target]) <= _RATE_TOLERANCE
            for condition in node.conditions:
                others = tuple(other for other in conditions if other is not condition)
                if others and is_similar[match_conditions(others, self.training.states)].all():
                    conditions = others
            is_covered |= match_conditions(conditions, self.training.states)
            yield Segment(target, conditions)

    def _grow_subtree(
        self, conditions: tuple[Condition, ...], depth: int
    ) -> tuple[_Node, NDArray[np.float64]]:
        """A pruned subtree, and each held-out row's log-likelihood in it (0 for other rows)."""
        rows = match_conditions(conditions, self.training.states)
        counts = np.bincount(self.training.targets[rows], minlength=self.class_count)
        leaf = _Node(conditions, rows, counts)
        log_rates = np.log((counts + self.prior_counts) / (counts + self.prior_counts).sum())
        reaches = match_conditions(conditions, self.held_out.states)
        scores = log_rates[self.held_out.targets] * reaches
        split = self.finder.find_split(rows) if depth and np.count_nonzero(counts) > 1 else None
        if split is None or split.gain < self.min_gain:
            return leaf, scores
        subtrees = [
            self._grow_subtree(_add_condition(conditions, side), depth - 1) for side in split.sides
        ]
        split_scores = scores.copy()
        for child, child_scores in subtrees:
            reaches = match_conditions(child.conditions, self.held_out.states)
            split_scores[reaches] = child_scores[reaches]
        gains = split_scores - scores
        z_score = compute_z_score(gains, self.held_out.blocks)
        if gains.sum() <= _MIN_HELD_OUT_GAIN or z_score < _MIN_SPLIT_Z:
            return leaf, scores
        return _Node(conditions, rows, counts, tuple(child for child, _ in subtrees)), split_scores

    def _find_raised_nodes(self, node: _Node, target: int) -> list[_Node]:
        """The largest subtrees in all of whose leaves the rate of `target` is raised alike."""
        if not node.children:
            return [node] if self._is_raised(node, target) else []
        parts = [part for child in node.children for part in self._find_raised_nodes(child, target)]
        rates = [part.rates[target] for part in parts]
        is_whole = sum(part.class_counts.sum() for part in parts) == node.class_counts.sum()
        return [node] if is_whole and np.ptp(rates) <= _RATE_TOLERANCE else parts

    def _is_raised(self, node: _Node, target: int) -> bool:
        """Whether the rate of `target` exceeds its base rate by enough to be worth reporting."""
        rate, base_rate = node.rates[target], self.root.rates[target]
        if self.min_odds_ratio is not None:
            return bool(rate * (1 - base_rate) > self.min_odds_ratio * base_rate * (1 - rate))
        if node.class_counts[target] == node.class_counts.max():
            return bool(1 - rate <= 0.8 * (1 - base_rate))
        is_large = rate >= 0.1 or node.class_counts[target] >= 0.5 * self.root.class_counts[target]
        return bool(rate >= max(0.2, 1.5 * base_rate) or (is_large and rate > 3 * base_rate))


def _add_condition(conditions: tuple[Condition, ...], added: Condition) -> tuple[Condition, ...]:
    """Append `added`, or intersect it with the condition on the same terms."""
    if all(condition.terms != added.terms for condition in conditions):
        return (*conditions, added)
    return tuple(
        condition.intersect_with(added) if condition.terms == added.terms else condition  # type: ignore[arg-type]
        for condition in conditions
    )
