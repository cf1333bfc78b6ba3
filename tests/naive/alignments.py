"""Alignments by a plain Dijkstra over markings, and the rule among ties written out literally."""

import heapq
from functools import cache

import numpy as np

DEVIATION_COST = 10_000


class StateLimitError(Exception):
    pass


class Aligner:
    """Aligns one trace. A move is (transition, event), with -1 for the side that does not move.

    A cost is a pair: pm4py's cost, and the number of moves that finish the net after a running
    case's last event.
    """

    def __init__(self, net, trace, complete=True, max_states=20_000, costs=None):
        self.log_costs, self.model_costs = costs or ({}, {})
        # With custom costs, silent moves are counted in the second element.
        self.silent_cost = (0, 1) if costs else (1, 0)
        self.net, self.trace, self.complete, self.max_states = net, trace, complete, max_states
        self.transitions = range(len(net.labels))
        self.start = tuple(net.initial.tolist()), 0
        self.goal = tuple(net.final.tolist()), len(trace)
        self.fire_transition, self.compute_cost_to_go = (
            cache(self._fire_transition),
            cache(self._compute_cost_to_go),
        )

    def _fire_transition(self, marking, transition):
        if transition == -1:
            return marking
        tokens = np.array(marking)
        if self.find_blocking_places(tokens, transition).any():
            return None
        tokens -= self.net.consume[transition]
        tokens[self.net.resets[transition]] = 0
        return tuple((tokens + self.net.produce[transition]).tolist())

    def find_blocking_places(self, tokens, transition):
        is_inhibited = self.net.inhibitors[transition] & (tokens > 0)
        return (tokens < self.net.consume[transition]) | is_inhibited

    def list_successors(self, state):
        """Each move with its cost and next state: synchronous, then log, then model moves."""
        marking, event = state
        enabled = [t for t in self.transitions if self.fire_transition(marking, t) is not None]
        if event < len(self.trace):
            for t in enabled:
                if self.net.labels[t] == self.trace[event]:
                    yield (t, event), (0, 0), (self.fire_transition(marking, t), event + 1)
            cost = self.log_costs.get(self.trace[event], DEVIATION_COST)
            yield (-1, event), (cost, 0), (marking, event + 1)
        for t in enabled:
            label = self.net.labels[t]
            cost = (
                self.silent_cost
                if label is None
                else (self.model_costs.get(label, DEVIATION_COST), 0)
            )
            is_free = event == len(self.trace) and not self.complete
            yield (t, -1), (0, 1) if is_free else cost, (self.fire_transition(marking, t), event)

    def _compute_cost_to_go(self, start, max_cost=(np.inf, 0)):
        """The least cost from a state to the goal, or None if there is none up to `max_cost`."""
        queue, seen = [((0, 0), start)], set()
        while queue and queue[0][0] <= max_cost:
            cost, state = heapq.heappop(queue)
            if state == self.goal:
                return cost
            if state not in seen:
                seen.add(state)
                if len(seen) > self.max_states:
                    raise StateLimitError
                for _, step, after in self.list_successors(state):
                    heapq.heappush(queue, ((cost[0] + step[0], cost[1] + step[1]), after))
        return None

    def compute_cost(self):
        cost = self.compute_cost_to_go(self.start)
        return cost and cost[0]

    def find_stubborn_set(self, state):
        marking, event = state
        consume, effect = self.net.consume, self.net.produce - self.net.consume
        special = (self.net.inhibitors | self.net.resets).any(axis=0)
        dependent = (
            consume + self.net.produce + self.net.inhibitors + self.net.resets > 0
        ) & special
        consumes, raises = (consume > 0) | dependent, (effect > 0) | dependent
        surplus = np.array(marking) - self.net.final
        if event < len(self.trace):
            found = {t for t in self.transitions if self.net.labels[t] == self.trace[event]}
        elif surplus.max() > 0:
            found = set(np.flatnonzero(consumes[:, np.argmax(surplus > 0)]))
        else:
            found = set(np.flatnonzero(raises[:, np.argmax(surplus < 0)]))
        while True:
            more = set(found)
            for t in found:
                blocking = np.flatnonzero(self.find_blocking_places(np.array(marking), t))
                needed = raises[:, blocking[0]] if len(blocking) else consumes @ consumes[t]
                more.update(np.flatnonzero(needed))
            if more == found:
                return found
            found = more

    def find_canonical_moves(self):
        state, left, moves = self.start, self.compute_cost_to_go(self.start), []
        while state != self.goal if self.complete else state[1] < len(self.trace):
            stubborn_set = self.find_stubborn_set(state)
            move, state, left = next(
                (move, after, rest)
                for move, step, after in self.list_successors(state)
                for rest in [(left[0] - step[0], left[1] - step[1])]
                if (move[1] >= 0 or move[0] in stubborn_set)
                and self.compute_cost_to_go(after, rest) == rest
            )
            moves.append(move)
        before = None
        while moves != before and not self.net.resets.any():
            before = moves
            for position in reversed(range(len(moves))):
                moves = self._postpone_move(moves, position)
        return moves

    def get_rank(self, move):
        """A move is postponed past those of a higher rank."""
        return 2 if move[1] >= 0 else int(self.net.labels[move[0]] is not None)

    def _postpone_move(self, moves, position):
        best, waiting = moves, moves[position]
        for later in range(position + 1, len(moves)):
            trial = [
                *moves[:position],
                *moves[position + 1 : later + 1],
                waiting,
                *moves[later + 1 :],
            ]
            if self.replay_moves(trial) is None:
                break
            if self.get_rank(moves[later]) > self.get_rank(waiting):
                best = trial
        return best

    def replay_moves(self, moves):
        """The marking after the moves, or None if they cannot fire."""
        marking = self.start[0]
        for transition, _ in moves:
            marking = marking and self.fire_transition(marking, transition)
        return marking
