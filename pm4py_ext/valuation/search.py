"""The sequential search: take the best increment per unit of cost, recompute, and repeat."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pm4py_ext._compiling import compile_kernel
from pm4py_ext._progress import create_progress_bar
from pm4py_ext.valuation.budget import Budget
from pm4py_ext.valuation.objective import Objective
from pm4py_ext.valuation.transitions import CountedTraces, Floats, Integers, find_terms

_STEPS_PER_PROGRESS_UPDATE = 2048
# Dividing by this instead of by zero ranks free cases ahead of all others, and by their value.
_MIN_COST = 1e-290


class _SearchState(NamedTuple):
    """The growing archive, and what each term would add to it now."""

    weights: Floats
    smoothed: Floats
    first_term_of_counter: Integers
    counter_of_term: Integers
    count_of_term: Floats
    value_of_term: Floats
    first_entry_of_queue: NDArray[np.uint64]
    term_of_entry: NDArray[np.uint32]


class _Queues(NamedTuple):
    """The cases not yet taken. A queue holds one variant within one block, cheapest first."""

    first_of_block: Integers
    front: Integers
    back: Integers
    cases: Integers
    costs: Floats


def search_sequentially(
    objective: Objective,
    pool: CountedTraces,
    budget: Budget,
    *,
    blocks: Integers | None = None,
    ties: Integers | None = None,
    show_progress_bar: bool | None = None,
) -> Integers:
    """The cases in the order taken, until the budget ends.

    `blocks` gives each case a block number; the blocks then take turns to supply a case, so that
    a step costs the size of a block and not of the pool. `ties` orders interchangeable cases.
    """
    queues = _build_queues(pool, budget.costs, blocks, ties)
    state = _build_state(objective, pool, pool.variant_of_case[queues.cases[queues.front]])
    path = np.empty(len(queues.cases), dtype=np.int64)
    length, turn, spent = 0, 0, 0.0
    with create_progress_bar(
        description="Choosing cases", show=show_progress_bar, total=len(path)
    ) as progress:
        while length < len(path):
            part = path[length : length + _STEPS_PER_PROGRESS_UPDATE]
            taken, turn, spent = _extend_path(
                state, queues, budget.limit, budget.fill, turn, spent, part
            )
            length += taken
            if taken < len(part):
                break
            progress.update(max(length, int(len(path) * spent / (budget.limit or 1))) - progress.n)
    return path[:length]


def _build_state(
    objective: Objective, pool: CountedTraces, variant_of_queue: Integers
) -> _SearchState:
    # Counters that the reference never visits have no bearing on any value.
    relevant = np.flatnonzero(objective.weights)
    weights, smoothed = objective.weights[relevant], objective.smoothed[relevant]
    # Sorting makes variants with equal counts tie exactly.
    terms = find_terms(pool.counts[:, relevant].sorted_indices())
    # A copy for each queue lets the scan of a block read memory in order.
    entries = terms.of_variant[variant_of_queue]
    return _SearchState(
        weights,
        smoothed,
        np.searchsorted(terms.counter, np.arange(len(relevant) + 1)),
        terms.counter,
        terms.count,
        weights[terms.counter] * np.log1p(terms.count / smoothed[terms.counter]),
        entries.indptr.astype(np.uint64),
        entries.indices.astype(np.uint32),
    )


def _build_queues(
    pool: CountedTraces, costs: Floats, blocks: Integers | None, ties: Integers | None
) -> _Queues:
    variants = pool.variant_of_case
    cases = np.arange(len(variants)) if ties is None else ties
    # A case with neither a transition nor a cost would only pad the batch.
    cases = cases[(pool.transitions[variants[cases]] > 0) | (costs[cases] > 0)]
    blocks = np.zeros_like(variants) if blocks is None else blocks
    queue_keys = blocks * len(pool.frequencies) + variants
    cases = cases[np.lexsort((costs[cases], queue_keys[cases]))]
    edges = np.flatnonzero(np.diff(queue_keys[cases], prepend=-1, append=-1))
    heads = cases[edges[:-1]]
    first_of_block = np.searchsorted(blocks[heads], np.arange(blocks.max(initial=0) + 2))
    return _Queues(first_of_block, edges[:-1].copy(), edges[1:] - 1, cases, costs[cases])


@compile_kernel(nogil=True)
def _extend_path(
    state: _SearchState,
    queues: _Queues,
    limit: float,
    fill: bool,
    turn: int,
    spent: float,
    out: Integers,
) -> tuple[int, int, float]:
    """Write further cases into `out`. Returns their number, the next block and the new spend."""
    block_count = len(queues.first_of_block) - 1
    taken = empty_turn_count = 0
    while taken < len(out) and empty_turn_count < block_count and not (fill and spent >= limit):
        best_score, best_queue, best_index = -np.inf, -1, -1
        for queue in range(queues.first_of_block[turn], queues.first_of_block[turn + 1]):
            index = queues.front[queue]
            if index > queues.back[queue] or (not fill and spent + queues.costs[index] > limit):
                continue
            value = _compute_value(state, queue)
            # When the budget has to be spent, the most expensive copy of a harmful variant does
            # least harm for its cost.
            if fill and value < 0 and queues.costs[queues.back[queue]] > queues.costs[index]:
                index = queues.back[queue]
            score = value / max(queues.costs[index], _MIN_COST)
            if score > best_score or (
                score == best_score and queues.cases[index] < queues.cases[best_index]
            ):
                best_score, best_queue, best_index = score, queue, index
        turn = (turn + 1) % block_count
        if best_queue < 0:
            empty_turn_count += 1
            continue
        if best_index == queues.front[best_queue]:
            queues.front[best_queue] += 1
        else:
            queues.back[best_queue] -= 1
        _add_counts(state, best_queue)
        out[taken] = queues.cases[best_index]
        spent += queues.costs[best_index]
        taken, empty_turn_count = taken + 1, 0
    return taken, turn, spent


@compile_kernel(inline="always")
def _compute_value(state: _SearchState, queue: int) -> float:
    value = 0.0
    entries = state.first_entry_of_queue
    for entry in range(entries[queue], entries[queue + 1]):
        value += state.value_of_term[state.term_of_entry[entry]]
    return value


@compile_kernel(inline="always")
def _add_counts(state: _SearchState, queue: int) -> None:
    entries = state.first_entry_of_queue
    for entry in range(entries[queue], entries[queue + 1]):
        added = state.term_of_entry[entry]
        counter = state.counter_of_term[added]
        state.smoothed[counter] += state.count_of_term[added]
        for term in range(
            state.first_term_of_counter[counter], state.first_term_of_counter[counter + 1]
        ):
            ratio = state.count_of_term[term] / state.smoothed[counter]
            state.value_of_term[term] = state.weights[counter] * np.log1p(ratio)
