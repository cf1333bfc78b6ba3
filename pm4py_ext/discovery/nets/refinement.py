"""Local search: apply batches of edits to a net, and keep those that the alignments confirm."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from pm4py_ext.discovery.nets.concurrency import propose_parallel_blocks
from pm4py_ext.discovery.nets.edits import (
    Edit,
    Gradient,
    propose_additions,
    propose_merges,
    propose_removals,
    propose_splits,
)
from pm4py_ext.discovery.nets.scoring import NetScore, ScoringOptions, score_net
from pm4py_ext.discovery.nets.structure import (
    Net,
    count_distinct_targets,
    encode_transitions,
    trim_net,
)
from pm4py_ext.discovery.nets.traces import Traces
from pm4py_ext.discovery.nets.usage import NetUsage
from pm4py_ext.errors import LimitError

#: Without this limit a net gains precision by demanding steps that many cases skip.
_MAX_MODEL_MOVE_SHARE = 0.08
_VIOLATION_PENALTY = 5.0
#: What one transition for each activity must add to the F-score.
_SIZE_PENALTY = 0.015
#: Logs with fewer activities do not pay more for a transition.
_MIN_ACTIVITY_COUNT = 12
#: The penalty on deviations falls between these, so that the most useful ones are admitted first.
_FIRST_PENALTY, _LAST_PENALTY = 2.0, 0.2
_MIN_ROUND_COUNT, _MAX_ROUND_COUNT = 3, 10
_MAX_REPAIR_COUNT = 12

_Operator = Callable[[NetUsage, Gradient], Iterator[Edit]]
#: Each operator, and the share of the rounds that it waits for the splits to separate contexts.
_OPERATORS: dict[_Operator, float] = {
    propose_removals: 0.0,
    propose_splits: 0.0,
    propose_merges: 0.5,
    propose_additions: 0.4,
    propose_parallel_blocks: 0.4,
}


@dataclass(frozen=True)
class Constraints:
    max_log_move_share: float
    max_visible_count: int
    required_activities: frozenset[int]


class Refinement:
    """The state of the search from one initial net."""

    def __init__(
        self, net: Net, traces: Traces, constraints: Constraints, options: ScoringOptions
    ) -> None:
        self._traces, self._constraints, self._options = traces, constraints, options
        self._max_shares = np.array([constraints.max_log_move_share, _MAX_MODEL_MOVE_SHARE])
        activity_count = max(int(np.count_nonzero(traces.event_counts)), _MIN_ACTIVITY_COUNT)
        self._size_penalty = _SIZE_PENALTY / activity_count
        self._rejected: set[Hashable] = set()
        self._batch_sizes: dict[_Operator, int] = {}
        self._operation_count = 0
        self.net, self.score = net, self._score_net(net)
        self._usage = NetUsage(net, self.score, traces)

    def improve_net(self, max_operations: int) -> Net:
        """Search until no edit helps or `max_operations` are spent. Each round gets its share."""
        affordable = max_operations // (8 * self._operation_count)
        round_count = min(max(affordable, _MIN_ROUND_COUNT), _MAX_ROUND_COUNT)
        for index, penalty in enumerate(np.geomspace(_FIRST_PENALTY, _LAST_PENALTY, round_count)):
            limit = max_operations * (index + 1) / round_count
            active = [op for op, delay in _OPERATORS.items() if index >= delay * round_count]
            while active and self._operation_count < limit:
                active = [operator for operator in active if self._try_batch(operator, penalty)]
        return self.net

    def reduce_log_moves(self, factor: float) -> Net:
        """Add transitions until the share of log moves has fallen by `factor`, if that can be."""
        self._max_shares[0] = factor * self.score.log_move_share
        for _ in range(_MAX_REPAIR_COUNT):
            if self.score.log_move_share > self._max_shares[0]:
                self._try_batch(propose_additions, _LAST_PENALTY)
        return self.net

    def _try_batch(self, operator: _Operator, penalty: float) -> bool:
        """Returns whether there was an edit to try."""
        batch = self._select_batch(operator, penalty)
        if not batch:
            return False
        removed = frozenset().union(*(edit.removed for edit in batch))
        added = [transition for edit in batch for transition in edit.added]
        net = trim_net([*(t for t in self.net if t not in removed), *added])
        threshold = self._compute_objective(self.net, self.score, penalty) - batch[0].tolerance
        try:
            score = self._score_net(net) if net else None
        except LimitError:
            score = None
        if score and self._compute_objective(net, score, penalty) > threshold:
            self.net, self.score, self._usage = net, score, NetUsage(net, score, self._traces)
            if operator in self._batch_sizes:
                self._batch_sizes[operator] *= 2
        elif len(batch) > 1:
            self._batch_sizes[operator] = max(1, len(batch) // 3)
        else:
            self._rejected.add(batch[0].key)
        return True

    def _select_batch(self, operator: _Operator, penalty: float) -> list[Edit]:
        """The compatible edits that gain most for their deviations, as far as the limits allow."""
        slack = self._max_shares - [self.score.log_move_share, self.score.model_move_share]
        gradient = self._compute_gradient(*(penalty + _VIOLATION_PENALTY * (slack < 0)))
        edits = [edit for edit in operator(self._usage, gradient) if edit.key not in self._rejected]
        edits.sort(key=lambda edit: -edit.gain / (1e-3 + max(sum(edit.deviations), 0)))
        is_repair = operator is propose_additions and slack.min() < 0
        batch: list[Edit] = []
        locks: set[Hashable] = set()
        for edit in edits:
            remaining = slack - edit.deviations
            if ((remaining >= 0) | (slack < 0)).all() and locks.isdisjoint(edit.locks):
                batch.append(edit)
                locks |= edit.locks
                slack = remaining
                if len(batch) == self._batch_sizes.get(operator) or (is_repair and min(slack) >= 0):
                    break
        return batch

    def _compute_gradient(self, log_move_penalty: float, model_move_penalty: float) -> Gradient:
        fitness, precision = self.score.fitness, self.score.precision
        scale = 2 / (fitness + precision) ** 2
        observed = scale * fitness**2 / max(self.score.allowed_count, 1)
        return Gradient(
            fitness=scale * precision**2,
            observed=observed,
            allowed=-observed * precision,
            transition=-self._size_penalty,
            log_move=-log_move_penalty,
            model_move=-model_move_penalty,
        )

    def _compute_objective(self, net: Net, score: NetScore, penalty: float) -> float:
        shares = np.array([score.log_move_share, score.model_move_share])
        violation = (
            np.maximum(shares - self._max_shares, 0).sum()
            + max(count_distinct_targets(net) - self._constraints.max_visible_count, 0)
            + len(self._constraints.required_activities.difference(t.label for t in net))
        )
        return (
            score.f_score
            - self._size_penalty * len(net)
            - penalty * shares.sum()
            - _VIOLATION_PENALTY * violation
        )

    def _score_net(self, net: Net) -> NetScore:
        """Score `net`, and count the work in units of about a microsecond."""
        encoded = encode_transitions(net, self._traces.activities)
        score = score_net(encoded, self._traces, self._options)
        self._operation_count += (
            3000
            + 50 * len(net)
            + len(encoded.places) ** 3 // 1000
            + 3 * score.visited_token_count
            + len(self._traces.codes) * (200 + len(encoded.places)) // 200
        )
        return score
