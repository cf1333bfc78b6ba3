"""Many integer sequences in two arrays, and their distinct variants."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Variants:
    """Distinct sequences in lexicographic order, so that shared prefixes are neighbours.

    Variant `v` is `codes[starts[v]:starts[v + 1]]` and occurs `counts[v]` times.
    `of_case[c]` is the variant of sequence `c`.
    """

    starts: NDArray[np.int64]
    codes: NDArray[np.int32]
    counts: NDArray[np.int64]
    of_case: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.starts)

    def as_tuples(self) -> list[tuple[int, ...]]:
        codes = self.codes.tolist()
        return [tuple(codes[start:stop]) for start, stop in pairwise(self.starts.tolist())]


def compute_starts(lengths: NDArray[np.integer]) -> NDArray[np.int64]:
    """Where each sequence begins, and last where the final one ends."""
    starts = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def take_sequences(
    starts: NDArray[np.int64], chosen: NDArray[np.integer]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The starts of the chosen sequences laid end to end, and the old positions of their items."""
    lengths = starts[chosen + 1] - starts[chosen]
    new_starts = compute_starts(lengths)
    positions = np.repeat(starts[chosen] - new_starts[:-1], lengths)
    positions += np.arange(new_starts[-1])
    return new_starts, positions


def find_variants(starts: NDArray[np.int64], codes: NDArray[np.integer]) -> Variants:
    """Group equal sequences of non-negative codes, exactly."""
    # Each sequence is viewed as one byte string for Arrow's hash table. Big-endian codes make
    # the order of the bytes the order of the codes.
    width = np.min_scalar_type(int(codes.max(initial=0))).newbyteorder(">")
    buffers = [None, pa.py_buffer(starts * width.itemsize), pa.py_buffer(codes.astype(width))]
    strings = pa.Array.from_buffers(pa.large_binary(), len(starts) - 1, buffers)
    encoded = strings.dictionary_encode()
    order = pc.array_sort_indices(encoded.dictionary).to_numpy().astype(np.int64)
    of_case = invert_permutation(order)[encoded.indices.to_numpy()]
    example = np.empty(len(order), dtype=np.int64)
    example[of_case] = np.arange(len(of_case))
    variant_starts, positions = take_sequences(starts, example)
    return Variants(
        starts=variant_starts,
        codes=codes[positions].astype(np.int32, copy=False),
        counts=np.bincount(of_case, minlength=len(order)),
        of_case=of_case,
    )


def invert_permutation(permutation: NDArray[np.integer]) -> NDArray[np.int64]:
    """The position of each number within a permutation."""
    inverse = np.empty(len(permutation), dtype=np.int64)
    inverse[permutation] = np.arange(len(permutation))
    return inverse
