"""The steps at which two sites differ, and whether by branch rate or by concurrency."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from pm4py_ext.conformance.charts.states import StateSpace, hash_integers
from pm4py_ext.conformance.comparison.samples import SamplePair
from pm4py_ext.conformance.posets.poset import Poset
from pm4py_ext.logs.sequences import take_sequences
from pm4py_ext.stats.multiplicity import TIE_TOLERANCE, adjust_max_statistic

_REPLICATE_BATCH_SIZE = 32


def rank_differences(
    space: StateSpace,
    pair: SamplePair,
    names: tuple[Hashable, Hashable],
    permutations: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """A row for each step whose probability differs, out of a state that both sites visit."""
    weights = pair.get_observed_weights()[:, 0]
    flows = np.array([space.count_flows(pair.words, side) for side in weights])
    visits = np.array([space.sum_by_state(side)[space.sources] for side in flows])
    probabilities = np.array([space.compute_probabilities(side) for side in flows])
    scorer = _StepScorer(space, pair.words)
    scores = np.zeros(len(space.sources))
    scores[scorer.steps] = scorer(weights[:, None])[:, 0]
    steps = np.flatnonzero(
        visits.all(axis=0) & (np.abs(probabilities[0] - probabilities[1]) > TIE_TOLERANCE)
    )
    steps = steps[
        np.argsort(-(scores[steps] / scores.max(initial=1e-300)).round(12), kind="stable")
    ]

    p_values = np.full(len(steps), np.nan)
    if permutations and pair.first.is_log and pair.second.is_log:
        maxima = [[scores.max()]] + [
            scorer(batch[:, start : start + _REPLICATE_BATCH_SIZE]).max(axis=0)
            for batch in pair.permute_weights(permutations, rng)
            for start in range(0, batch.shape[1], _REPLICATE_BATCH_SIZE)
        ]
        p_values = adjust_max_statistic(scores[steps], np.concatenate(maxima))

    concurrent_sides = _find_concurrent_sides(space, pair.words, weights, visits, probabilities)[
        steps
    ]
    readings = np.array(
        [f"more often at {name}" for name in names]
        + [f"together at {one}, in turn at {other}" for one, other in (names, names[::-1])]
        + [
            f"begins in turn at {one} what {other} does together"
            for one, other in (names, names[::-1])
        ]
    )
    likelier_sides = probabilities[:, steps].argmax(axis=0)
    reading_indices = likelier_sides + np.select(
        [concurrent_sides < 0, concurrent_sides == likelier_sides], [0, 2], 4
    )
    per_case = visits[:, steps] / np.maximum(weights.sum(axis=1, keepdims=True), TIE_TOLERANCE)
    return pd.DataFrame(
        {
            "state": [space.format_state(state) for state in space.sources[steps]],
            "next_block": [str(space.get_state(state)[-1]) for state in space.targets[steps]],
            "probability_a": probabilities[0, steps],
            "probability_b": probabilities[1, steps],
            "kind": np.where(concurrent_sides < 0, "branch rate", "concurrency"),
            "reading": readings[reading_indices],
            "visits_a": per_case[0],
            "visits_b": per_case[1],
            "p_value": p_values,
        }
    )


class _StepScorer:
    """The evidence that a step's probability differs: the Freeman-Tukey term of its state's table.

    It grows with the visits of the site that has fewer, so a state seen once scores little.
    """

    def __init__(self, space: StateSpace, words: NDArray[np.int64]) -> None:
        starts, positions = take_sequences(space.words.starts, words)
        self.steps, columns = np.unique(space.steps[positions], return_inverse=True)
        self._step_counts = csr_array((np.ones(len(columns)), columns, starts)).T
        _, self._state_starts, self._states = np.unique(
            space.sources[self.steps], return_index=True, return_inverse=True
        )

    def __call__(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        """Scores by step and replicate."""
        flows = np.array([self._step_counts @ side.T for side in weights])
        visits = np.maximum(np.add.reduceat(flows, self._state_starts, axis=1), 1e-300)
        roots = np.sqrt(flows / visits[:, self._states])
        return (roots[0] - roots[1]) ** 2 / (1 / visits).sum(axis=0)[self._states]


def _find_concurrent_sides(
    space: StateSpace,
    words: NDArray[np.int64],
    weights: NDArray[np.float64],
    visits: NDArray[np.float64],
    probabilities: NDArray[np.float64],
) -> NDArray[np.int64]:
    """By step: the side that runs concurrently what the other runs in sequence, or else -1.

    A block that is likelier at one side is a matter of concurrency if at least half of its surplus
    is compensated, at the other, by the same activities in several blocks. So is the first of
    those blocks, if they account for at least half of its own surplus.
    """
    starts, positions = take_sequences(space.words.starts, words)
    run_indices, block_steps = _find_serialized_blocks(space, positions)
    first_steps = space.steps[positions[run_indices]]
    word_indices = np.searchsorted(starts, run_indices, side="right") - 1
    shares = weights[:, word_indices] / np.maximum(visits[:, first_steps], 1e-300)
    concurrent_sides = np.full(len(space.sources), -1)
    for side, other in ((0, 1), (1, 0)):
        surplus, compensation = (
            probabilities[side] - probabilities[other],
            shares[other] - shares[side],
        )
        is_block = (surplus > 0) & (
            np.bincount(block_steps, compensation, len(surplus)) >= surplus / 2
        )
        explained = np.bincount(first_steps, compensation * is_block[block_steps], len(surplus))
        concurrent_sides[is_block | ((surplus < 0) & (explained >= -surplus / 2))] = side
    return concurrent_sides


def _find_serialized_blocks(
    space: StateSpace, positions: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where the next few blocks hold the activities that one step from the same state holds.

    Returns indices into `positions`, and for each that step.
    """
    steps = space.steps[positions]
    used, codes = np.unique(space.words.codes[positions], return_inverse=True)
    letters = [space.words.letters[code] for code in used]
    multisets = [
        letter.activities if isinstance(letter, Poset) else (letter,) for letter in letters
    ]
    sizes = np.array([len(multiset) for multiset in multisets])
    labels = pd.factorize(
        np.fromiter((label for multiset in multisets for label in multiset), dtype=object)
    )[0]
    # A multiset of activities is a sum of hashes, so a run is a difference of cumulative sums.
    hashes = np.add.reduceat(hash_integers(labels), np.cumsum(sizes) - sizes)
    cumulative_sizes, cumulative_hashes = np.cumsum(sizes[codes]), np.cumsum(hashes[codes])
    state_hashes = hash_integers(-2 - space.sources[steps])

    before_blocks = np.flatnonzero(sizes[codes[1:]] > 1)
    keys = state_hashes[before_blocks] + hashes[codes[before_blocks + 1]]
    keys, examples = np.unique(keys, return_index=True)
    block_steps, key_index = steps[before_blocks[examples]], pd.Index(keys)
    run_indices, matches = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for size in np.unique(sizes[sizes > 1]):
        run_ends = np.minimum(
            np.searchsorted(cumulative_sizes, cumulative_sizes + size), len(codes) - 1
        )
        is_run = (cumulative_sizes[run_ends] == cumulative_sizes + size) & (
            run_ends > np.arange(len(codes)) + 1
        )
        runs = np.flatnonzero(is_run)
        key_indices = key_index.get_indexer(
            state_hashes[runs] + cumulative_hashes[run_ends[runs]] - cumulative_hashes[runs]
        )
        run_indices.append(runs[key_indices >= 0])
        matches.append(block_steps[key_indices[key_indices >= 0]])
    return np.concatenate(run_indices), np.concatenate(matches)
