"""The A* kernel. It expands only the moves of stubborn sets, depth first among equal estimates."""

from typing import NamedTuple

import numpy as np

from pm4py_ext.alignments.batch import BUDGET_EXCEEDED, UNREACHABLE, BatchResult
from pm4py_ext.alignments.cost_to_go import CostTable, fill_cost_rows
from pm4py_ext.alignments.graph import TARGET, TRANSITION
from pm4py_ext.alignments.heap import ROW_WIDTH, pop_heap, push_heap
from pm4py_ext.alignments.kernels import (
    NONE,
    OVERFLOW,
    Integers,
    allocate_slots,
    cast_int,
    compile_entry_point,
    compile_subroutine,
    intern_row,
)
from pm4py_ext.alignments.semantics import (
    DELTA,
    ENABLED,
    KEEP,
    MAX,
    MIN,
    PLACE,
    CostedNet,
    NetArrays,
    allocate_stubborn_flags,
    mark_stubborn_set,
)
from pm4py_ext.alignments.state_space import StateSpace

# A move is a transition for a model move, that plus the transition count for a synchronous move,
# or _LOG_MOVE. The two below it defer the expansion of a state's moves of that type.
_LOG_MOVE, _START, _EVENT_MOVES, _MODEL_MOVES = -1, -2, -3, -4
# The columns of a queued move, and with _PASS in place of _ESTIMATE those of a visited state.
_COST, _PARENT, _MOVE, _ESTIMATE, _PASS = 0, 1, 2, 3, 3


class SearchCosts(NamedTuple):
    """The cost of each move before and after the last event, and the terms of the heuristic."""

    log: Integers
    model: Integers
    is_greedy: Integers
    #: With a column for each potential, the value of a token in each place.
    potentials: Integers


class Workspace(NamedTuple):
    """One thread's memory, reused from trace to trace."""

    rows: Integers
    states: Integers
    slots: Integers
    visits: Integers
    #: The first half is a heap of the moves whose estimate exceeds the current threshold, and the
    #: second half a stack of the others.
    queue: Integers
    marking: Integers
    flags: Integers
    #: The moves to evaluate, and each potential's bound.
    candidates: Integers
    bounds: Integers
    #: The number of `states` that the last failed search visited.
    state_count: Integers


def allocate_workspace(
    net: CostedNet, space: StateSpace, table: CostTable, max_length: int, budget: int
) -> Workspace:
    capacity = budget + len(net.labels) + 4
    return Workspace(
        rows=np.empty((max_length + 1, len(table.last_row)), dtype=np.int64),
        states=np.empty((capacity, space.endpoints.shape[1]), dtype=np.int32),
        slots=allocate_slots(capacity),
        visits=np.empty((capacity, ROW_WIDTH), dtype=np.int64),
        queue=np.empty((2 * capacity, ROW_WIDTH), dtype=np.int64),
        marking=np.empty((1, len(net.initial)), dtype=np.int32),
        flags=allocate_stubborn_flags(net),
        candidates=np.empty(len(net.labels) + 2, dtype=np.int64),
        bounds=np.empty(table.increments.shape[1] - 1, dtype=np.int64),
        state_count=np.zeros(1, dtype=np.int64),
    )


@compile_subroutine
def _apply_move(space: StateSpace, states: Integers, source: int, move: int, target: int) -> bool:
    """Write the successor to `states[target]`. False if the move is disabled or a dead end."""
    subnet_count, _, arc_starts, arcs, _, _, edge_starts, edges = space
    transition_count = arc_starts.size - 1
    for entry in range(states.shape[1]):
        states[target, entry] = states[source, entry]
    states[target, -1] += (move >= transition_count) | (move == _LOG_MOVE)
    if move < 0:
        return True
    transition = move - transition_count * (move >= transition_count)
    for arc in range(arc_starts[transition], arc_starts[transition + 1]):
        entry = arcs[arc, PLACE]
        value, successor = states[target, entry], NONE
        if entry < subnet_count:
            for edge in range(edge_starts[value], edge_starts[value + 1]):
                if edges[edge, TRANSITION] == transition:
                    successor = edges[edge, TARGET]
        elif (arcs[arc, MIN] <= value) & (value <= arcs[arc, MAX]):
            successor = value * arcs[arc, KEEP] + arcs[arc, DELTA]
        if successor == NONE:
            return False
        states[target, entry] = successor
    return True


@compile_subroutine
def _decode_marking(
    locations: Integers, markings: Integers, states: Integers, node: int, marking: Integers
) -> None:
    for place in range(marking.size):
        value, column = states[node, locations[place, 0]], locations[place, 1]
        marking[0, place] = value if column == NONE else markings[value, column]


@compile_entry_point
def search_traces(
    net: NetArrays,
    space: StateSpace,
    table: CostTable,
    costs: SearchCosts,
    work: Workspace,
    starts: Integers,
    labels: Integers,
    budgets: Integers,
    complete: bool,
    costs_only: bool,
    out: BatchResult,
) -> int:
    """Find each trace's optimal cost, then in a second pass its first alignment of that cost.

    Returns the total move count.
    """
    subnet_count, endpoints, _, _, locations, markings, _, _ = space
    log_costs, model_costs, is_greedy, potentials = costs
    rows, states, slots, visits, queue, marking, flags, candidates, bounds, state_count = work
    results, lengths, moves = out
    set_starts, set_members = net.set_starts, net.set_members
    transition_count, bottom = model_costs.shape[1], visits.shape[0]
    sum_column, zero = markings.shape[0], cast_int(0)
    used = base = count = zero
    for trace in range(results.size):
        start, length = starts[trace], starts[trace + 1] - starts[trace]
        fill_cost_rows(table, None, labels, start, length, rows)
        base, count = base + count, zero
        goal, threshold, pass_index = UNREACHABLE, -1, 0
        top, heap_size, queued_count, has_backtracked = bottom, zero, 0, False
        is_starting = True
        while is_starting | (top > bottom) | (heap_size > 0):
            if (queued_count > budgets[trace]) | (count > budgets[trace]):
                goal = BUDGET_EXCEEDED
                break

            # Take the next move: from the stack, or else from the heap with a raised threshold.
            cost, node, move = zero, count, cast_int(_START)
            if is_starting:
                for entry in range(states.shape[1]):
                    states[count, entry] = endpoints[0, entry]
            else:
                index = (top - 1) * (top > bottom)
                cost, node, move = queue[index, _COST], queue[index, _PARENT], queue[index, _MOVE]
                if index:
                    top = index
                else:
                    threshold, has_backtracked = queue[0, _ESTIMATE], True
                    pop_heap(queue, heap_size)
                    heap_size -= 1
            is_starting = False

            # Visit its target, unless that was reached as cheaply. Costs carry over between passes.
            if move >= _START:
                parent = node
                _apply_move(space, states, parent, move, count)
                node = intern_row(states, count, slots, base)
                if node == count:
                    count += 1
                elif cost + (visits[node, _PASS] == pass_index) > visits[node, _COST]:
                    continue
                visits[node, _COST], visits[node, _PARENT] = cost, parent
                visits[node, _MOVE], visits[node, _PASS] = move, pass_index
            event, label = states[node, -1], cast_int(NONE)
            if event < length:
                label = labels[start + event]
            else:
                difference = 0
                for entry in range(states.shape[1] - 1):
                    difference |= states[node, entry] ^ endpoints[1, entry]
                if difference == 0:
                    # A search that never raised its threshold was depth first already.
                    if costs_only | ~has_backtracked:
                        goal = node
                        break
                    top, heap_size, queued_count, has_backtracked = bottom, zero, 0, False
                    threshold, pass_index, is_starting = cost, pass_index + 1, True
                    continue

            # List the moves in the order of preference.
            candidate_count, is_tentative = 0, False
            if threshold < 0:
                # The initial state is evaluated like a successor, which sets the threshold.
                candidates[0], candidate_count = _MODEL_MOVES, 1
            elif (move == _MODEL_MOVES) | (label == NONE):
                _decode_marking(locations, markings, states, node, marking)
                mark_stubborn_set(net, marking, zero, label, flags)
                for transition in range(transition_count):
                    candidates[candidate_count] = transition
                    candidate_count += flags[transition] == ENABLED
            else:
                chosen = 2 * marking.size + label
                for member in range(set_starts[chosen], set_starts[chosen + 1]):
                    candidates[candidate_count] = transition_count + set_members[member]
                    candidate_count += 1
                is_tentative = is_greedy[label] & (move != _EVENT_MOVES)
                if not is_tentative:
                    candidates[candidate_count] = _LOG_MOVE
                    candidates[candidate_count + 1] = _MODEL_MOVES
                    candidate_count += 2

            # Queue them last to first, so that the stack returns them in order.
            while candidate_count:
                candidate_count -= 1
                move, new_cost, estimate = candidates[candidate_count], cost, threshold
                if (move != _MODEL_MOVES) | (threshold < 0):
                    if _apply_move(space, states, node, move, count):
                        if move == _LOG_MOVE:
                            new_cost += log_costs[label]
                        elif (move >= 0) & (move < transition_count):
                            new_cost += model_costs[cast_int(label == NONE), move]
                        row = states[count, -1]
                        bound = rows[row, sum_column]
                        for entry in range(subnet_count):
                            bound += rows[row, states[count, entry]]
                        if bounds.size:
                            _decode_marking(locations, markings, states, count, marking)
                            bound = _apply_potentials(potentials, rows, row, marking, bounds, bound)
                        estimate = new_cost + bound
                    elif is_tentative:
                        move = _EVENT_MOVES
                    else:
                        continue
                if threshold < 0:
                    threshold, move = estimate, _EVENT_MOVES
                index = top
                if estimate <= threshold:
                    top += 1
                else:
                    index = push_heap(queue, heap_size, estimate)
                    heap_size += 1
                queue[index, _COST], queue[index, _PARENT] = new_cost, node
                queue[index, _MOVE], queue[index, _ESTIMATE] = move, estimate
                queued_count += 1

        if goal < 0:
            results[trace], state_count[0] = goal, count
            continue
        results[trace] = visits[goal, _COST]
        if not costs_only:
            lengths[trace] = _write_moves(
                states, visits, transition_count, goal, complete, moves, used
            )
            if lengths[trace] == OVERFLOW:
                return OVERFLOW
            used += lengths[trace]
    return used


@compile_subroutine
def _apply_potentials(
    potentials: Integers, rows: Integers, row: int, marking: Integers, bounds: Integers, bound: int
) -> int:
    """The largest of `bound` and the potentials' bounds, whose suffix sums end the row."""
    offset = rows.shape[1] - bounds.size
    for index in range(bounds.size):
        bounds[index] = rows[row, offset + index]
    for place in range(marking.size):
        tokens = marking[0, place]
        if tokens:
            for index in range(bounds.size):
                bounds[index] -= tokens * potentials[place, index]
    for index in range(bounds.size):
        bound = bounds[index] if bounds[index] > bound else bound
    return bound


@compile_subroutine
def _write_moves(
    states: Integers,
    visits: Integers,
    transition_count: int,
    goal: int,
    complete: bool,
    moves: Integers,
    start: int,
) -> int:
    """Write the moves that led to `goal` from row `start` on, and return their count."""
    # A prefix alignment ends at its last event.
    while ~complete & (visits[goal, _MOVE] >= 0) & (visits[goal, _MOVE] < transition_count):
        goal = visits[goal, _PARENT]
    index, node = start, goal
    while node:
        index, node = index + 1, visits[node, _PARENT]
    if index > moves.shape[0]:
        return OVERFLOW
    length = index - start
    while goal:
        move, goal = visits[goal, _MOVE], visits[goal, _PARENT]
        index -= 1
        is_synchronous = move >= transition_count
        moves[index, 0] = move - transition_count * is_synchronous
        moves[index, 1] = states[goal, -1] if is_synchronous | (move == _LOG_MOVE) else NONE
    return length
