"""The expected directly-follows graph, computed block by block without listing traces."""

from collections import defaultdict
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pm4py_ext._options import check_count
from pm4py_ext.conformance.languages.ideals import MAX_STATES, IdealLattice, group_parallel_branches
from pm4py_ext.conformance.posets.block_words import BlockWords
from pm4py_ext.conformance.posets.clock import Tick
from pm4py_ext.conformance.posets.discovery import PosetOptions
from pm4py_ext.conformance.posets.model import PosetModel
from pm4py_ext.conformance.posets.poset import Kind, Poset, list_event_covers
from pm4py_ext.logs.keys import (
    ACTIVITY_KEY,
    CASE_ID_KEY,
    START_TIMESTAMP_KEY,
    TIMESTAMP_KEY,
    Label,
    Log,
    get_label_sort_key,
)
from pm4py_ext.logs.sequences import compute_starts


class _Profile(NamedTuple):
    """The label statistics of a uniformly random linear extension."""

    #: For each position and label, the probability that the label stands there.
    positions: NDArray[np.float64]
    #: For each two labels, how often the second is expected directly after the first.
    follows: NDArray[np.float64]


def expected_dfg(
    x: Log | PosetModel,
    *,
    max_states: int = MAX_STATES,
    concurrency: str = "timestamp",
    tick: Tick = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
    start_timestamp_key: str = START_TIMESTAMP_KEY,
) -> dict[tuple[Label, Label], float]:
    """How often each activity directly follows another, on average per execution.

    Concurrent events fall in a uniformly random order. The graph cannot tell concurrency from a
    choice between its orders, and misses some differences between traces too: see `dfg_kernel`.

    Parameters
    ----------
    x : log or PosetModel
    max_states : int
        The maximum number of partial executions to follow within one prime.
    concurrency, tick, case_id_key, activity_key, timestamp_key, start_timestamp_key
        How to read a log, as in `discover_poset_model`.

    Returns
    -------
    dict
        Pair of activities to frequency. Times the number of cases, it compares with pm4py's DFG.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> px.expected_dfg(px.poset_model("a;(b*c)"))
    {('a', 'b'): 0.5, ('a', 'c'): 0.5, ('b', 'c'): 0.5, ('c', 'b'): 0.5}
    """
    max_states = check_count("max_states", max_states)
    keys = case_id_key, activity_key, timestamp_key, start_timestamp_key
    return compute_dfg(PosetOptions(concurrency, tick, *keys).compute_block_words(x), max_states)


def compute_dfg(words: BlockWords, max_states: int) -> dict[tuple[Label, Label], float]:
    """The steps within blocks, plus those from the end of a block to the start of the next."""
    if not words.blocks:
        return {}
    alphabets = [list(dict.fromkeys(block.activities)) for block in words.blocks]
    labels = sorted(set().union(*alphabets), key=get_label_sort_key)
    code_of = {label: code for code, label in enumerate(labels)}
    codes = [np.array([code_of[label] for label in alphabet]) for alphabet in alphabets]
    profiles = [
        _compute_profile(block, alphabet, max_states)
        for block, alphabet in zip(words.blocks, alphabets, strict=True)
    ]
    layout = np.concatenate(codes), compute_starts(np.array([len(c) for c in codes]))
    firsts, lasts = (
        sparse.csr_array((np.concatenate([p.positions[end] for p in profiles]), *layout))
        for end in (0, -1)
    )
    sequence, count = words.variants.codes, len(words.blocks)
    word = np.repeat(np.arange(len(words.variants)), words.variants.lengths)
    weights, inner = words.weights[word], np.flatnonzero(word[1:] == word[:-1])
    steps = sparse.csr_array(
        (weights[inner], (sequence[inner], sequence[inner + 1])), (count, count)
    )
    uses = np.bincount(sequence, weights)
    within = sparse.csr_array(
        (
            np.concatenate(
                [use * p.follows.ravel() for use, p in zip(uses, profiles, strict=True)]
            ),
            (
                np.concatenate([np.repeat(local, len(local)) for local in codes]),
                np.concatenate([np.tile(local, len(local)) for local in codes]),
            ),
        )
    )
    entries = sorted((within + lasts.T @ steps @ firsts).todok().items())
    return {
        (labels[row], labels[column]): float(value) for (row, column), value in entries if value
    }


def _compute_profile(block: Poset, alphabet: list[Label], max_states: int) -> _Profile:
    """Series and parallel compositions go by formula, from the innermost out."""
    code_of = {label: code for code, label in enumerate(alphabet)}
    composites = [block]
    for whole in composites:
        if not whole.is_tie and whole.kind is not Kind.PRIME:
            composites += whole.parts
    profiles: dict[Poset, _Profile] = {}
    for whole in dict.fromkeys(reversed(composites)):
        if whole.is_tie or whole.kind is Kind.PRIME:
            events = np.zeros((whole.size, len(alphabet)))
            events[np.arange(whole.size), [code_of[label] for label in whole.activities]] = 1
            profiles[whole] = (
                _profile_tie(events) if whole.is_tie else _profile_prime(whole, events, max_states)
            )
        else:
            join = _combine_series if whole.kind is Kind.SERIES else _combine_parallel
            profiles[whole] = reduce(join, [profiles[part] for part in whole.parts])
    return profiles[block]


def _profile_tie(events: NDArray[np.float64]) -> _Profile:
    counts = events.sum(axis=0)
    positions = np.broadcast_to(counts / len(events), events.shape)
    return _Profile(positions, (np.outer(counts, counts) - np.diag(counts)) / len(events))


def _combine_series(first: _Profile, second: _Profile) -> _Profile:
    boundary = np.outer(first.positions[-1], second.positions[0])
    positions = np.vstack([first.positions, second.positions])
    return _Profile(positions, first.follows + second.follows + boundary)


def _combine_parallel(first: _Profile, second: _Profile) -> _Profile:
    total = len(first.positions) + len(second.positions)
    log_factorials = np.append(0, np.cumsum(np.log(np.arange(1, total + 1))))

    def compute_log_interleavings(
        left: NDArray[np.int64] | int, right: NDArray[np.int64] | int
    ) -> NDArray:
        return log_factorials[left + right] - log_factorials[left] - log_factorials[right]

    positions, follows = np.zeros((total, len(first.follows))), np.zeros_like(first.follows)
    for own, other in (first, second), (second, first):
        size, other_size = len(own.positions), len(other.positions)
        done, other_done = np.indices((size, other_size + 1))
        left, other_left = size - done - 1, other_size - other_done
        # The probability that a branch's event comes when so many of the other's are done.
        probability = np.exp(
            compute_log_interleavings(done, other_done)
            + compute_log_interleavings(left, other_left)
            - compute_log_interleavings(size, other_size)
        )
        cells = (done + other_done).ravel(), done.ravel()
        positions += sparse.coo_array((probability.ravel(), cells), (total, size)) @ own.positions
        switches = (probability * other_left)[:, :-1] / (left + other_left)[:, :-1]
        # Two neighbours in a branch stay neighbours with probability size / total.
        follows += own.follows * size / total + own.positions.T @ switches @ other.positions
    return _Profile(positions, follows)


def _profile_prime(prime: Poset, events: NDArray[np.float64], max_states: int) -> _Profile:
    # Tied activities are exchangeable: run them in turn, and shuffle their labels afterwards.
    ties = group_parallel_branches(prime, lambda part: part.size == 1 or None)
    symmetry_breaks = [pair for tie in ties for pair in pairwise(tie)]
    ideals = IdealLattice(prime, list_event_covers(prime) + symmetry_breaks, max_states)
    suffix_counts = ideals.suffix_counts
    # Exact counts of paths: by position and event, and by event and the next one.
    at_position: list[dict[int, int]] = [defaultdict(int) for _ in range(prime.size + 1)]
    after_event: list[dict[int, int]] = [defaultdict(int) for _ in range(prime.size)]
    onward = {
        ideal: [(event, suffix_counts[grown]) for event, grown in ideals.iterate_steps(ideal)]
        for ideal in suffix_counts
    }
    for ideal, prefix_counts in ideals.prefix_counts.items():
        here = at_position[ideal.bit_count()]
        for event, suffix_count in onward[ideal]:
            here[event] += prefix_counts * suffix_count
            after = after_event[event]
            for following, next_suffix_count in onward[ideal | 1 << event]:
                after[following] += prefix_counts * next_suffix_count
    within_tie = [sum(after_event[a].pop(b, 0) for a, b in pairwise(tie)) for tie in ties]
    placed, adjacent = (
        {(row, column): n for row, counts in enumerate(rows) for column, n in counts.items()}
        for rows in (at_position, after_event)
    )
    places, steps = (
        sparse.csr_array(
            ([count / suffix_counts[0] for count in table.values()], np.array(list(table)).T),
            (prime.size, prime.size),
        )
        for table in (placed, adjacent)
    )
    follows = np.zeros((events.shape[1],) * 2)
    for tie, count in zip(ties, within_tie, strict=True):
        shuffled = _profile_tie(events[tie])
        follows += shuffled.follows * (count / suffix_counts[0] / (len(tie) - 1))
        events[tie] = shuffled.positions
    return _Profile(places @ events, follows + events.T @ (steps @ events))
