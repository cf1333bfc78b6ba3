"""The states that compared models share, and the steps between them.

A history is a prefix of a word. A suffix is safe if, within each model, all histories that end in
it have one law over whole continuations. A history's state is its shortest safe suffix, cut to
the memory.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import count
from numbers import Integral
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext.conformance.charts.words import END_CODE, Words
from pm4py_ext.conformance.posets.poset import Poset
from pm4py_ext.errors import LimitError, OptionError
from pm4py_ext.logs.keys import Marker
from pm4py_ext.logs.sequences import take_sequences

Memory: TypeAlias = int | Literal["faithful"]
State: TypeAlias = tuple[Poset | Marker, ...]

#: Finding states of n blocks takes n passes, so memory="faithful" is limited to this.
MAX_FAITHFUL_MEMORY = 1000
_SAME_LAW_TOLERANCE = 1e-12

#: The state at each position, and for each state a position that has it and its length.
_StateAssignment: TypeAlias = tuple[NDArray[np.integer], NDArray[np.int64], NDArray[np.int64]]


@dataclass(frozen=True, eq=False)
class StateSpace:
    """States and steps by index. START and END are the states with their letters' codes."""

    words: Words
    #: The step that leaves each position of `words`. From END it returns to START.
    steps: NDArray[np.int32]
    #: Each step's two states, sorted by source.
    sources: NDArray[np.int64]
    targets: NDArray[np.int64]
    #: For each state, a position of `words` where it ends, and its number of letters.
    examples: NDArray[np.int64]
    lengths: NDArray[np.int64]

    @property
    def state_count(self) -> int:
        return len(self.lengths)

    @cached_property
    def ends(self) -> NDArray[np.bool_]:
        """Whether each step leads to END."""
        return self.targets == END_CODE

    def get_state(self, index: int) -> State:
        stop = self.examples[index] + 1
        codes = self.words.codes[stop - self.lengths[index] : stop]
        return tuple(self.words.letters[code] for code in codes.tolist())

    def format_state(self, index: int) -> str:
        """A state in the poset notation, which is unique."""
        return ";".join(
            f"({letter})" if self.lengths[index] > 1 and _count_events(letter) > 1 else str(letter)
            for letter in self.get_state(index)
        )

    def count_flows(
        self, words: NDArray[np.int64], weights: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """The weighted count of each step in `words`."""
        starts, positions = take_sequences(self.words.starts, words)
        step_weights = np.repeat(weights, np.diff(starts))
        return np.bincount(self.steps[positions], step_weights, len(self.sources)).astype(
            np.float64
        )

    def count_model_flows(self, model_index: int) -> NDArray[np.float64]:
        words = np.flatnonzero(self.words.model_indices == model_index)
        return self.count_flows(words, self.words.weights[words])

    def sum_by_state(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Sum values of steps over each source state. Of flows, these are the visits."""
        return np.bincount(self.sources, values, self.state_count).astype(np.float64)

    def compute_probabilities(self, flows: NDArray[np.float64]) -> NDArray[np.float64]:
        """Each step's share of its state's visits, or 0 where there are none."""
        visits = self.sum_by_state(flows)[self.sources]
        return np.divide(flows, visits, out=np.zeros_like(flows), where=flows > 0)


def check_memory(memory: object) -> None:
    is_count = isinstance(memory, Integral) and not isinstance(memory, bool) and int(memory) > 0
    if not is_count and not (isinstance(memory, str) and memory == "faithful"):
        raise OptionError(
            f"memory must be a whole number of at least 1 or 'faithful'; got {memory!r}."
        )


def find_states(words: Words, memory: Memory) -> StateSpace:
    """The state space that all models in `words` share."""
    states, examples, lengths = (
        _assign_last_blocks(words) if memory == 1 else _assign_safe_suffixes(words, memory)
    )
    keys = states.astype(np.int64) * len(lengths) + np.roll(states, -1)
    steps, distinct = pd.factorize(keys, sort=True)
    sources, targets = np.divmod(distinct, len(lengths))
    return StateSpace(words, steps.astype(np.int32), sources, targets, examples, lengths)


def hash_integers(values: NDArray[np.integer]) -> NDArray[np.uint64]:
    """A fixed 64-bit hash of each number. Sums of such hashes identify multisets."""
    return pd.util.hash_array(values.astype(np.uint64) + np.uint64(1))


def _count_events(letter: Poset | Marker) -> int:
    return letter.size if isinstance(letter, Poset) else 1


def _assign_last_blocks(words: Words) -> _StateAssignment:
    return (words.codes, _find_examples(words.codes), np.ones(len(words.letters), dtype=np.int64))


def _find_examples(values: NDArray[np.integer]) -> NDArray[np.int64]:
    """For each value from 0 to the maximum, one position in `values` that holds it."""
    positions = np.empty(values.max() + 1, dtype=np.int64)
    positions[values] = np.arange(len(values))
    return positions


def _assign_safe_suffixes(words: Words, memory: Memory) -> _StateAssignment:
    """Extend the suffixes of all histories in parallel, each until it is safe."""
    histories, positions, model_indices, laws = _index_histories(words)
    states = np.empty(len(positions), dtype=np.int64)
    examples: list[NDArray[np.int64]] = []
    state_count = 0
    pending, suffixes = np.arange(len(positions)), np.zeros(len(positions), dtype=np.int64)
    for length in count(1):
        # A suffix that reaches START is a whole history, hence safe: no word is overrun.
        earliest = words.codes[positions[pending] - (length - 1)]
        suffixes = pd.factorize(suffixes * len(words.letters) + earliest, sort=True)[0]
        is_safe = np.ones(suffixes.max() + 1, dtype=bool)
        if length != memory:
            groups = pd.factorize(model_indices[pending] * len(is_safe) + suffixes)[0]
            errors = np.abs(laws[pending] - laws[pending[_find_examples(groups)[groups]]])
            is_safe[suffixes[errors > _SAME_LAW_TOLERANCE]] = False
        is_resolved = is_safe[suffixes]
        states[pending[is_resolved]] = state_count + (np.cumsum(is_safe) - 1)[suffixes[is_resolved]]
        examples.append(positions[pending[_find_examples(suffixes)[is_safe]]])
        state_count += int(is_safe.sum())
        pending, suffixes = pending[~is_resolved], suffixes[~is_resolved]
        if not len(pending):
            break
        if memory == "faithful" and length == MAX_FAITHFUL_MEMORY:
            raise LimitError(
                f"The faithful chart needs states of more than {length} blocks, ending in "
                f"{words.letters[words.codes[positions[pending[0]]]]}. Pass a number as memory: "
                f"from {words.lengths.max()} on it cuts nothing."
            )
    lengths = np.repeat(np.arange(len(examples)) + 1, [len(group) for group in examples])
    return states[histories], np.concatenate(examples), lengths


def _index_histories(
    words: Words,
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64], NDArray[np.complex128]]:
    """The history at each position; and for each history a position, its model and its law.

    A law over continuations is reduced to the mean of a pseudo-random point that each continuation
    is given, so equal laws have equal means and others do not.
    """
    word = np.repeat(np.arange(len(words.model_indices)), words.lengths)
    first, last = words.starts[word], words.starts[word + 1] - 1
    model_indices, weights = words.model_indices[word], words.weights[word]
    event_indices, letter_count = np.arange(len(first)), len(words.letters)
    prefix_hashes = np.cumsum(hash_integers((event_indices - first) * letter_count + words.codes))
    suffix_hashes = np.cumsum(hash_integers((last - event_indices) * letter_count + words.codes))
    histories = pd.factorize(
        prefix_hashes - prefix_hashes[first] + hash_integers(-2 - model_indices)
    )[0]
    future_hashes = hash_integers(suffix_hashes[last] - suffix_hashes)
    masses = np.bincount(histories, weights)
    real, imaginary = (
        np.bincount(histories, weights * (coordinate / 2.0**64)) / masses
        for coordinate in (future_hashes, hash_integers(future_hashes))
    )
    positions = _find_examples(histories)
    return histories, positions, model_indices[positions], real + 1j * imaginary
