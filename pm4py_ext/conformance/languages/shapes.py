"""Shapes, the multisets of activities. Variants can share a trace only within one shape."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import TypeVar

from pm4py_ext.conformance.languages.extensions import Trace
from pm4py_ext.conformance.posets.poset import Poset, compose_series
from pm4py_ext.logs.keys import Label, get_label_sort_key

Item = TypeVar("Item", Poset, Trace)


def get_shape(labels: Sequence[Label]) -> Trace:
    try:
        return tuple(sorted(labels))
    except TypeError:
        return tuple(sorted(labels, key=get_label_sort_key))


def group_by_shape(items: Iterable[Item]) -> dict[Trace, list[Item]]:
    """Variants, or traces, grouped by shape."""
    groups: dict[Trace, list[Item]] = {}
    for item in items:
        shape = get_shape(item.activities if isinstance(item, Poset) else item)
        groups.setdefault(shape, []).append(item)
    return groups


def find_differing_segments(variants: Sequence[Poset]) -> list[list[Poset]]:
    """Cut variants of one size wherever all have a boundary between blocks, and keep what differs.

    A segment that all share multiplies each of their languages by the same independent factor,
    so it changes no angle between them. Each item holds one segment of every variant.
    """
    boundaries = [
        {size: count for count, size in enumerate(accumulate(sizes, initial=0))}
        for sizes in ([block.size for block in variant.blocks] for variant in variants)
    ]
    segments = []
    for start, stop in pairwise(sorted(set(boundaries[0]).intersection(*boundaries))):
        words = [v.blocks[at[start] : at[stop]] for v, at in zip(variants, boundaries, strict=True)]
        if words.count(words[0]) < len(words):
            segments.append([compose_series(word) for word in words])
    return segments
