"""The differences between traces that a directly-follows graph cannot see, in exact arithmetic."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pm4py_ext._display import DisplayMixin
from pm4py_ext.conformance.languages.extensions import Trace
from pm4py_ext.conformance.languages.ideals import MAX_STATES
from pm4py_ext.conformance.languages.language import MAX_TRACES, TraceEnumerator
from pm4py_ext.conformance.posets.clock import Tick
from pm4py_ext.conformance.posets.discovery import PosetOptions
from pm4py_ext.conformance.posets.model import build_mixture
from pm4py_ext.conformance.posets.poset import Poset, compose_parallel, create_leaf
from pm4py_ext.errors import ModelError
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, START_TIMESTAMP_KEY, TIMESTAMP_KEY

#: A sparse integer vector. Negative columns record which traces were combined to give it.
_Row: TypeAlias = dict[int, int]


@dataclass(frozen=True, repr=False)
class DfgKernel(DisplayMixin):
    """How much of a set of traces their directly-follows graph loses.

    Attributes
    ----------
    trace_count : int
        The number of distinct traces.
    rank : int
        The rank of their graphs, with total mass as one more coordinate.
    """

    trace_count: int
    rank: int
    _traces: Callable[[], list[Trace]] = field(compare=False)

    @property
    def extra_dimension(self) -> int:
        """The number of independent ways to reweight the traces that leave the graph as it is."""
        return self.trace_count - self.rank

    def basis(self) -> list[dict[Trace, int]]:
        """Those reweightings, each as trace to whole coefficient."""
        traces = self._traces()
        rows = ({**row, ~number: 1} for number, row in enumerate(_encode_graphs(traces)))
        return [
            {traces[~column]: row[column] for column in row} for row in _find_dependencies(rows)
        ]

    def _get_display_parts(self) -> list[str | pd.DataFrame]:
        return [
            f"The directly-follows graphs of {self.trace_count:,} trace(s) have rank "
            f"{self.rank:,}. So the graph cannot see {self.extra_dimension:,} independent "
            "change(s) in their frequencies, nor tell concurrency from a choice between its "
            "orders.",
        ]


def dfg_kernel(
    activities_or_model: Any,
    *,
    max_traces: int = MAX_TRACES,
    max_states: int = MAX_STATES,
    concurrency: str = "timestamp",
    tick: Tick = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
    start_timestamp_key: str = START_TIMESTAMP_KEY,
) -> DfgKernel:
    """Measure what a directly-follows graph loses beyond what traces lose.

    Parameters
    ----------
    activities_or_model : list, PosetModel or log
        Activities, which may repeat, stand for all their orders. A model or log stands for all
        the traces that its variants generate.
    max_traces, max_states
        As in `stochastic_language`.
    concurrency, tick, case_id_key, activity_key, timestamp_key, start_timestamp_key
        How to read a log, as in `discover_poset_model`.

    Returns
    -------
    DfgKernel

    Examples
    --------
    >>> import pm4py_ext as px
    >>> kernel = px.dfg_kernel(["a", "b", "c", "d"])
    >>> kernel.rank, kernel.extra_dimension
    (12, 12)
    """
    source = activities_or_model
    if isinstance(source, list | tuple | set | frozenset | range | str | np.ndarray | pd.Index):
        source = build_mixture([(_build_antichain(source), 1)])
    keys = case_id_key, activity_key, timestamp_key, start_timestamp_key
    variants = PosetOptions(concurrency, tick, *keys).build_model(source).variants
    list_traces = partial(_list_traces, variants, max_traces, max_states)
    size = variants[0].size
    if len(variants) == 1 and variants[0].is_tie and len(set(variants[0].activities)) == size > 1:
        return DfgKernel(math.factorial(size), size * (size - 1), list_traces)
    traces = list_traces()
    extra = sum(1 for _ in _find_dependencies(_encode_graphs(traces)))
    return DfgKernel(len(traces), len(traces) - extra, list_traces)


def _build_antichain(activities: Any) -> Poset:
    labels = activities.tolist() if isinstance(activities, np.ndarray) else list(activities)
    is_notation = isinstance(activities, str) and not activities.isalnum()
    if is_notation or not labels or not all(isinstance(label, str | int) for label in labels):
        raise ModelError(
            "dfg_kernel takes a list of one or more activities, a poset model or a log. "
            "Pass text in the notation through poset_model first."
        )
    return compose_parallel(map(create_leaf, labels))


def _list_traces(variants: tuple[Poset, ...], max_traces: int, max_states: int) -> list[Trace]:
    enumerator = TraceEnumerator(max_traces, max_states)
    enumerator.check_limit(variants, "pass concurrency='none' for a log's recorded order")
    return list(
        dict.fromkeys(trace for variant in variants for trace in enumerator.list_traces(variant))
    )


def _encode_graphs(traces: list[Trace]) -> Iterator[_Row]:
    """Each trace's graph, with the rarest pair in the highest column and the mass in column 0."""
    frequency = Counter(pair for trace in traces for pair in pairwise(trace))
    column = {pair: number for number, (pair, _) in enumerate(frequency.most_common(), 1)}
    for trace in traces:
        yield {0: 1, **Counter(map(column.__getitem__, pairwise(trace)))}


def _find_dependencies(rows: Iterable[_Row]) -> Iterator[_Row]:
    """What remains of each row that depends on earlier ones, by Gauss-Jordan elimination."""
    reduced: dict[int, _Row] = {}
    for row in rows:
        for column in [column for column in row if column in reduced]:
            _eliminate_column(row, reduced[column], column)
        # Rare pairs as pivots keep the other rows sparse.
        pivot = max(row, default=-1)
        if pivot < 0:
            yield _divide_by_gcd(row)
            continue
        row = _divide_by_gcd(row, row[pivot])
        for column, other in reduced.items():
            if pivot in other:
                _eliminate_column(other, row, pivot)
                reduced[column] = _divide_by_gcd(other)
        reduced[pivot] = row


def _eliminate_column(row: _Row, other: _Row, pivot: int) -> None:
    divisor = math.gcd(row[pivot], other[pivot])
    scale, multiple = other[pivot] // divisor, row[pivot] // divisor
    if scale != 1:
        for column in row:
            row[column] *= scale
    for column, value in other.items():
        if remainder := row.get(column, 0) - multiple * value:
            row[column] = remainder
        else:
            del row[column]


def _divide_by_gcd(row: _Row, sign: int = 1) -> _Row:
    divisor = math.gcd(*row.values()) * (1 if sign > 0 else -1)
    return row if divisor == 1 else {column: value // divisor for column, value in row.items()}
