"""Closed forms for variants that are series of ties, as all from timestamps are.

Such a variant spells each of its traces with the same probability.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate

from pm4py_ext.conformance.languages.ideals import multinomial
from pm4py_ext.conformance.posets.decomposition import members
from pm4py_ext.conformance.posets.poset import Poset
from pm4py_ext.logs.keys import Label


def only_ties(variants: Iterable[Poset]) -> bool:
    return all(block.is_tie for variant in variants for block in variant.blocks)


def shared_traces(variants: Iterable[Poset]) -> int:
    """How many traces all of these spell. Each border fixes the activities that come before it."""
    borders = [
        (stop, labels)
        for variant in variants
        for labels in [variant.activities]
        for stop in accumulate(block.size for block in variant.blocks)
    ]
    shared = 1
    done: Counter[Label] = Counter()
    for stop, labels in sorted(borders, key=lambda border: border[0]):
        prefix = Counter(labels[:stop])
        if not done <= prefix:
            return 0
        shared *= multinomial((prefix - done).values())
        done = prefix
    return shared


def region_shares(variants: Sequence[Poset], most: int) -> list[list[float]] | None:
    """For each region of the languages' Venn diagram, each variant's probability of lying in it.

    None if more than `most` subsets of the variants would have to be tried.
    """
    counts = {1 << index: shared_traces([variant]) for index, variant in enumerate(variants)}
    totals, subsets = list(counts.values()), list(counts)
    for smaller in subsets:
        for index in range(smaller.bit_length(), len(variants)):
            subset = smaller | 1 << index
            if all(subset ^ 1 << member in counts for member in members(subset)):
                if (most := most - 1) < 0:
                    return None
                if count := shared_traces(variants[member] for member in members(subset)):
                    counts[subset] = count
                    subsets.append(subset)
    # Inclusion and exclusion: from "spelt by all of a subset" to "by those and no others".
    for index in range(len(variants)):
        for subset in subsets:
            if not subset >> index & 1:
                counts[subset] -= counts.get(subset | 1 << index, 0)
    return [
        [count * (subset >> index & 1) / total for index, total in enumerate(totals)]
        for subset, count in counts.items()
        if count
    ]
