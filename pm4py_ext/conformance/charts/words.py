"""The block words of every compared model, over one alphabet."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.conformance.posets.block_words import BlockWords
from pm4py_ext.conformance.posets.poset import Poset
from pm4py_ext.logs.keys import END, START, Marker
from pm4py_ext.logs.sequences import compute_starts, take_sequences

START_CODE, END_CODE = 0, 1


@dataclass(frozen=True, eq=False)
class Words:
    """Word `w` is `codes[starts[w]:starts[w + 1]]`, from START to END, and belongs to one model."""

    letters: tuple[Poset | Marker, ...]
    starts: NDArray[np.int64]
    codes: NDArray[np.int32]
    #: By word: the index of its model or site.
    model_indices: NDArray[np.int64]
    weights: NDArray[np.float64]

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.starts)

    def select_words(
        self,
        indices: NDArray[np.int64],
        model_indices: NDArray[np.int64],
        weights: NDArray[np.float64],
    ) -> "Words":
        """The words at `indices`, with new model indices and weights."""
        starts, positions = take_sequences(self.starts, indices)
        return Words(self.letters, starts, self.codes[positions], model_indices, weights)


def pool_words(sources: Sequence[BlockWords]) -> Words:
    """Concatenate the words of `sources`, with each source's position as the model index."""
    blocks = {block.notation: block for source in sources for block in source.blocks}
    code_of = {notation: code for code, notation in enumerate(sorted(blocks), END_CODE + 1)}
    starts = compute_starts(np.concatenate([s.variants.lengths for s in sources]) + 2)
    codes = np.full(starts[-1], -1, dtype=np.int32)
    codes[starts[:-1]], codes[starts[1:] - 1] = START_CODE, END_CODE
    codes[codes < 0] = np.concatenate(
        [
            np.array([code_of[block.notation] for block in s.blocks], np.int32)[s.variants.codes]
            for s in sources
        ]
    )
    return Words(
        letters=(START, END, *map(blocks.__getitem__, code_of)),
        starts=starts,
        codes=codes,
        model_indices=np.repeat(np.arange(len(sources)), [len(s.weights) for s in sources]),
        weights=np.concatenate([source.weights for source in sources]),
    )
