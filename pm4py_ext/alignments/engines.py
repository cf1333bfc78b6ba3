"""The engines of one net, each built when it is first needed."""

from collections.abc import Callable
from functools import cached_property
from threading import Lock
from typing import NamedTuple

import numpy as np

from pm4py_ext.alignments.astar_engine import AStarEngine
from pm4py_ext.alignments.batch import BatchResult, Engine
from pm4py_ext.alignments.cost_to_go import ShortcutLimitError
from pm4py_ext.alignments.decomposition import decompose_net, find_bounded_place_sets
from pm4py_ext.alignments.graph import Graph, explore_graph
from pm4py_ext.alignments.graph_engine import GraphEngine
from pm4py_ext.alignments.potentials import is_marking_equation_feasible
from pm4py_ext.alignments.semantics import CostedNet

#: The maximum number of costs to go, of 8 bytes each, for the A* search of one trace.
MAX_CELL_COUNT = 2**26


class Round(NamedTuple):
    """The limits of one attempt. Traces that exceed them go on to the next round.

    The sizes make a round's graphs cost about as much as its searches may.
    """

    #: The maximum edge count of the net's graph and of a subnet's, beyond one per transition.
    max_graph_edges: int
    max_subnet_edges: int
    states_per_event: int


ROUNDS = (
    Round(max_graph_edges=4000, max_subnet_edges=300, states_per_event=30),
    Round(max_graph_edges=20_000, max_subnet_edges=1500, states_per_event=300),
    Round(max_graph_edges=200_000, max_subnet_edges=10_000, states_per_event=3000),
    Round(max_graph_edges=500_000, max_subnet_edges=100_000, states_per_event=30_000),
)


def get_states_per_event(round_index: int) -> int:
    """The last round is repeated, each time with ten times the states, up to `max_states`."""
    last = min(round_index, len(ROUNDS) - 1)
    return ROUNDS[last].states_per_event * 10 ** (round_index - last)


def is_last_round(round_index: int) -> bool:
    return round_index + 1 >= len(ROUNDS)


class EngineCache:
    def __init__(self, net: CostedNet) -> None:
        self.net = net
        #: The complete alignment of a trace without events, once it is known.
        self.empty_result: BatchResult | None = None
        self._potentials = dict.fromkeys((False, True), np.empty((0, len(net.final)), np.int64))
        self._engines: dict[tuple[str, int], Engine | None] = {}
        self._lock = Lock()

    def select_engine(self, round_index: int, trace_length: int, max_states: int) -> Engine:
        """The round's engine, or an earlier round's if the trace's costs to go are too many."""
        max_markings = MAX_CELL_COUNT // (trace_length + 1)
        with self._lock:
            for limits in reversed(ROUNDS[: round_index + 1]):
                engine = self._get_engine(self._build_graph_engine, limits.max_graph_edges)
                if engine and engine.marking_count <= max_states:
                    return engine
                engine = self._get_engine(self._build_astar_engine, limits.max_subnet_edges)
                if engine and engine.marking_count <= max_markings:
                    return engine
            return engine or self._combine_subnets([])

    def _get_engine(self, build: Callable[[int], Engine | None], max_edges: int) -> Engine | None:
        key = build.__name__, max_edges
        if key not in self._engines:
            try:
                self._engines[key] = build(max_edges + len(self.net.labels))
            except ShortcutLimitError:
                self._engines[key] = None
        return self._engines[key]

    def _build_graph_engine(self, max_edges: int) -> Engine | None:
        graph = explore_graph(self.net, None, max_edges)
        return GraphEngine(self.net, graph) if graph else None

    def _build_astar_engine(self, max_edges: int) -> Engine:
        return self._combine_subnets(decompose_net(self.net, self._place_sets, max_edges))

    def _combine_subnets(self, subnets: list[Graph]) -> Engine:
        empty = Graph(np.arange(0), np.empty((1, 0), np.int32), np.empty((0, 3), np.int64))
        engine = AStarEngine(self.net, subnets or [empty], self._potentials)
        # With unbounded places, a search for an unreachable marking may never end.
        if engine.has_uncovered_places and not is_marking_equation_feasible(self.net):
            raise self.net.build_unreachable_error(" Its marking equation has no solution.")
        return engine

    @cached_property
    def _place_sets(self) -> list[frozenset[int]]:
        return find_bounded_place_sets(self.net)
