"""Whether traces can determine the weights of a family of variants."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations

import numpy as np

from pm4py_ext._options import check_count
from pm4py_ext.conformance.languages.extensions import LinearExtensions
from pm4py_ext.conformance.languages.ideals import MAX_STATES, compute_multinomial
from pm4py_ext.conformance.languages.shapes import (
    find_differing_segments,
    get_shape,
    group_by_shape,
)
from pm4py_ext.conformance.languages.ties import count_shared_traces, has_only_ties
from pm4py_ext.conformance.posets.clock import Tick
from pm4py_ext.conformance.posets.discovery import PosetOptions
from pm4py_ext.conformance.posets.model import PosetModel
from pm4py_ext.conformance.posets.notation import format_abridged
from pm4py_ext.conformance.posets.poset import Poset
from pm4py_ext.errors import LimitError
from pm4py_ext.logs.keys import (
    ACTIVITY_KEY,
    CASE_ID_KEY,
    START_TIMESTAMP_KEY,
    TIMESTAMP_KEY,
    Log,
)

MAX_PAIRS = 500_000


def estimability(
    x: Log | PosetModel,
    *,
    max_pairs: int = MAX_PAIRS,
    max_states: int = MAX_STATES,
    concurrency: str = "timestamp",
    tick: Tick = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
    start_timestamp_key: str = START_TIMESTAMP_KEY,
) -> float:
    """The smallest singular value of the variants' languages, each scaled to unit length.

    It is 1 if no two variants share a trace, and 0 if some change of weights leaves the language
    as it is, so that no flat log of any size can reveal it. It ignores the weights, so it cannot
    see whether such variants are rare. Values below about 1e-7 are returned as 0.

    Parameters
    ----------
    x : log or PosetModel
    max_pairs : int
        The maximum number of compared pairs: variants of equal activities, not both sequential.
    max_states : int
        The maximum number of partial executions to follow for one pair.
    concurrency, tick, case_id_key, activity_key, timestamp_key, start_timestamp_key
        How to read a log, as in `discover_poset_model`.

    Returns
    -------
    float

    Examples
    --------
    >>> import pm4py_ext as px
    >>> px.estimability(px.poset_model(["b*c", "b;c", "c;b"]))
    0.0
    >>> round(px.estimability(px.poset_model(["b*c", "b;c"])), 7)
    0.5411961
    """
    keys = case_id_key, activity_key, timestamp_key, start_timestamp_key
    variants = PosetOptions(concurrency, tick, *keys).build_model(x).variants
    return min(compute_shape_scores(variants, max_pairs, max_states), default=1.0)


def compute_shape_scores(
    variants: Sequence[Poset], max_pairs: int, max_states: int
) -> Iterator[float]:
    """The estimability within each shape, from the cosines between languages. Stops at a 0."""
    cosines, left = _CosineCalculator(max_states), check_count("max_pairs", max_pairs)
    # Small groups first: once one of them gives 0, the large ones cannot matter.
    groups = group_by_shape(variants).items()
    for shape, group in sorted(groups, key=lambda item: (len(item[0]), len(item[1]))):
        concurrent = [variant for variant in group if not variant.is_chain]
        if len(group) == 1 or not concurrent:
            continue
        if len(group) > compute_multinomial(Counter(shape).values()):
            yield 0.0
            return
        sequential = [variant for variant in group if variant.is_chain]
        left -= math.comb(len(concurrent), 2) + len(concurrent) * len(sequential)
        if left < 0:
            raise LimitError(
                f"{len(group):,} variants have the activities of {format_abridged(group[0])}, "
                f"which makes more than max_pairs={max_pairs:,} pairs. Raise max_pairs."
            )
        ordered = concurrent + [c for c in sequential if any(cosines(c, v) for v in concurrent)]
        gram = np.eye(len(ordered))
        for row, column in combinations(range(len(ordered)), 2):
            if row < len(concurrent):
                gram[column, row] = cosines(ordered[column], ordered[row])
        eigenvalues = np.linalg.eigvalsh(gram)
        if eigenvalues[0] <= 8 * len(gram) * np.finfo(float).eps * eigenvalues[-1]:
            yield 0.0
            return
        yield min(math.sqrt(eigenvalues[0]), 1.0)


class _CosineCalculator:
    """The cosine between the languages of two variants of one shape."""

    def __init__(self, max_states: int) -> None:
        self.extensions = LinearExtensions(max_states)
        self.compute_segment_cosine = cache(self._compute_segment_cosine)
        self.count_agreements = cache(self._count_agreements)

    def __call__(self, first: Poset, second: Poset) -> float:
        segments = find_differing_segments([first, second])
        if any(get_shape(one.activities) != get_shape(other.activities) for one, other in segments):
            return 0.0
        return math.prod(self.compute_segment_cosine(*pair) for pair in segments)

    def _compute_segment_cosine(self, first: Poset, second: Poset) -> float:
        if has_only_ties([first, second]):
            shared = count_shared_traces([first, second])
            lengths = math.prod(map(self.extensions.compute_trace_upper_bound, (first, second)))
        elif shared := self.count_agreements(first, second):
            lengths = self.count_agreements(first, first) * self.count_agreements(second, second)
        return math.sqrt(shared**2 / lengths) if shared else 0.0

    def _count_agreements(self, first: Poset, second: Poset) -> int:
        return self.extensions.get_lattice(first).count_agreements(
            self.extensions.get_lattice(second)
        )
