"""Suffixes as slices of one array of codes, and their Damerau-Levenshtein similarity (DLS)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist, cpdist

from pm4py_ext.logs.keys import Label
from pm4py_ext.logs.sequences import compute_starts, find_variants

Indices: TypeAlias = NDArray[np.integer]
Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Suffixes:
    """Suffix `s` is `codes[starts[s]:starts[s] + lengths[s]]`. Suffixes may overlap."""

    codes: NDArray[np.int32]
    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def _text(self) -> str:
        # rapidfuzz is fastest on text, so each code becomes one character.
        return self.codes.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")

    def _list_slices(self, indices: Indices | slice) -> list[slice]:
        starts = self.starts[indices]
        return list(map(slice, starts.tolist(), (starts + self.lengths[indices]).tolist()))

    def select_suffixes(self, indices: Indices) -> "Suffixes":
        return replace(self, starts=self.starts[indices], lengths=self.lengths[indices])

    def to_texts(self, indices: Indices | slice = slice(None)) -> list[str]:
        return list(map(self._text.__getitem__, self._list_slices(indices)))

    def to_labels(self, indices: Indices, activities: Sequence[Label]) -> list[tuple[Label, ...]]:
        """The suffixes at `indices` as tuples of the user's labels."""
        distinct, inverse = np.unique(indices, return_inverse=True)
        decoded = [
            tuple(map(activities.__getitem__, self.codes[part].tolist()))
            for part in self._list_slices(distinct)
        ]
        return [decoded[index] for index in inverse.tolist()]

    def get_codes_at(self, indices: Indices, step: int, end_code: int) -> NDArray[np.int64]:
        """The code at position `step` of each suffix at `indices`, or `end_code` past its end."""
        codes = np.full(len(indices), end_code)
        is_longer = self.lengths[indices] > step
        codes[is_longer] = self.codes[self.starts[indices[is_longer]] + step]
        return codes

    def match_activities(self, codes: Sequence[int]) -> Flags:
        """For each suffix, whether it contains any of `codes`."""
        counts = compute_starts(np.isin(self.codes, codes).view(np.uint8))
        return counts[self.starts + self.lengths] > counts[self.starts]


def find_distinct_rows(padded: Indices, end_code: int) -> tuple[Suffixes, NDArray[np.int64]]:
    """The distinct suffixes in a matrix padded with `end_code`, and the index of each row's."""
    is_event = padded != end_code
    variants = find_variants(compute_starts(is_event.sum(axis=1)), padded[is_event])
    return Suffixes(variants.codes, variants.starts[:-1], variants.lengths), variants.of_case


def slice_suffixes(case_starts: NDArray[np.int64], codes: Indices) -> Suffixes:
    """For each event, the later events of its case."""
    starts = np.arange(1, len(codes) + 1)
    stops = np.repeat(case_starts[1:], np.diff(case_starts))
    return Suffixes(codes.astype(np.int32), starts, stops - starts)


def find_distinct_suffixes(
    case_starts: NDArray[np.int64], codes: Indices, max_length: int
) -> tuple[Suffixes, NDArray[np.int64]]:
    """The distinct suffixes in lexicographic order, and the index of the one after each event.

    They are truncated to `max_length` after ranking. Prefix doubling avoids writing them out,
    which is quadratic in the length of a case.
    """
    suffixes = slice_suffixes(case_starts, codes)
    events = np.arange(len(codes))
    ranks = suffixes.get_codes_at(events, 0, -1) + 1
    compared_length = 1
    while True:
        later_ranks = ranks[events + np.minimum(compared_length, suffixes.lengths)]
        ranks = np.unique(ranks * (ranks.max() + 1) + later_ranks, return_inverse=True)[1]
        compared_length *= 2
        if compared_length >= suffixes.lengths.max():
            examples = np.empty(ranks.max() + 1, dtype=np.int64)
            examples[ranks] = events
            distinct = suffixes.select_suffixes(examples)
            return replace(distinct, lengths=np.minimum(distinct.lengths, max_length)), ranks


def compute_paired_dls(left: list[str], right: list[str]) -> Floats:
    """The DLS of each pair: 1 minus the edit distance divided by the longer length."""
    return cpdist(left, right, scorer=OSA.normalized_similarity, dtype=np.float64)


def compute_dls_matrix(left: list[str], right: list[str]) -> NDArray[np.float32]:
    """The DLS of each of `left` with each of `right`."""
    return cdist(left, right, scorer=OSA.normalized_similarity, dtype=np.float32)
