"""The runs of a Petri net as posets: all of them up to a tail, or those that generate a trace."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations, product
from operator import ge
from typing import Any, NamedTuple, TypeAlias

import networkx as nx

from pm4py_ext.conformance.posets.decomposition import build_poset, iterate_bits
from pm4py_ext.conformance.posets.nets import Marking, StubbornSetNet
from pm4py_ext.conformance.posets.notation import format_abridged
from pm4py_ext.conformance.posets.poset import EMPTY, Poset
from pm4py_ext.errors import LimitError, ModelError
from pm4py_ext.logs.keys import Label

#: Each token's place, with the bit set of the events that directly cause it.
_Tokens: TypeAlias = tuple[tuple[int, int], ...]
#: A marking, with how many events of a trace have been generated.
_Node: TypeAlias = tuple[Marking, int]
_Graph: TypeAlias = dict[_Node, list[tuple[int, _Node]]]

# Finding the choices at a new marking costs about as much as this many steps of a run.
_STEPS_PER_MARKING = 10
# Turning this many events of a finished run into a poset costs about as much as one step.
_EVENTS_PER_STEP = 4


class _History(NamedTuple):
    """The events of a run: the number of the history before the last one, and that one."""

    earlier: int
    event: Poset
    causes: int
    length: int


class _Run(NamedTuple):
    node: _Node
    tokens: _Tokens
    #: A position in `Unfolder.histories`.
    history: int


class Unfolder:
    """Fires a net's transitions while tracking which events produced each token."""

    def __init__(self, net: StubbornSetNet, *, max_states: int, max_tokens: int) -> None:
        self.net = net
        self.max_states = max_states
        self.max_tokens = max_tokens
        #: Whether runs were left out because the net is unbounded.
        self.unbounded = False
        tokens = tuple((place, 0) for place, count in enumerate(net.initial) for _ in range(count))
        self.start = _Run((net.initial, 0), tokens, 0)
        self.histories = [_History(0, EMPTY, 0, 0)]
        self.history_indices: dict[_History, int] = {}
        self.list_moves = cache(self._list_moves)
        self.build_poset = cache(self._build_poset)

    def enumerate_runs(
        self, repeat_probability: float, tail_mass: float
    ) -> tuple[Counter[Poset], float]:
        """Variants with their probabilities, and the probability of those that were left out."""
        net = self.net
        everything = set(range(len(net.transitions)))
        graph = self._build_live_graph(
            lambda node: [
                (choice, (net.fire_transition(node[0], choice), 0))
                for choice in net.find_choices_to_finish(node[0], everything)
            ],
            (net.final, 0),
            "The model",
        )
        if not graph:
            within = f" with max_tokens={self.max_tokens} on a place" if self.unbounded else ""
            raise ModelError(
                f"No run of the net reaches its final marking{within}. Check the markings, or use "
                "a miner that gives sound nets, such as the Inductive Miner."
            )
        steps, stop_probability = self._compute_step_probabilities(graph, repeat_probability)
        # Runs wait by how unlikely their choices within loops are, so that only loops are cut.
        pending: dict[float, Counter[_Run]] = defaultdict(Counter)
        pending[0.0][self.start] += 1
        finished: Counter[int] = Counter()
        tail, budget = 1.0, self.max_states
        while pending and (tail > tail_mass or not finished):
            level = min(pending)
            while runs := pending.pop(level, None):
                for run, mass in runs.items():
                    if run.node[0] == net.final:
                        finished[run.history] += mass * stop_probability  # type: ignore[assignment]
                        budget -= self.histories[run.history].length // _EVENTS_PER_STEP
                    for transition, target, probability, surprisal in steps[run.node]:
                        following = list(self._fire_transition(run, transition, target))
                        for successor in following:
                            share: Any = mass * probability / len(following)
                            pending[round(level + surprisal, 6)][successor] += share
                        budget -= len(following)
                    if budget < 0:
                        raise self._build_limit_error(
                            "The model", "Pass log, or raise tail_mass or"
                        )
            tail = math.fsum(mass for runs in pending.values() for mass in runs.values())
        variants: Counter[Poset] = Counter()
        for history, mass in finished.items():
            variants[self.build_poset(history)] += mass
        return variants, tail

    def find_runs(self, trace: tuple[Label, ...], max_readings: int) -> list[Poset]:
        """Posets of the shortest runs that generate a trace."""

        def list_moves(node: _Node) -> list[tuple[int, _Node]]:
            marking, done = node
            label = trace[done] if done < len(trace) else None
            return [(t, (to, done + visible)) for t, to, visible in self.list_moves(marking, label)]

        end = (self.net.final, len(trace))
        graph = self._build_live_graph(list_moves, end, f"The trace {format_abridged(trace)}")
        arrived: dict[_Node, list[_Run]] = {node: [] for node in graph}
        queue = [self.start] if graph else []
        for run in queue:
            if len(arrived[run.node]) < max_readings and run not in arrived[run.node]:
                arrived[run.node].append(run)
                for transition, target in graph[run.node]:
                    queue += self._fire_transition(run, transition, target)
        return list(dict.fromkeys(self.build_poset(run.history) for run in arrived.get(end, ())))

    def _list_moves(self, marking: Marking, label: Label | None) -> list[tuple[int, Marking, bool]]:
        """The steps towards firing `label`, or for None towards the end, and which are visible."""
        net = self.net
        silent, goal = net.labelled[None], net.labelled.get(label, set())
        if label is None:
            choices = net.find_choices_to_finish(marking, silent)
        else:
            choices = net.find_choices(marking, goal, silent | goal)
        return [
            (choice, net.fire_transition(marking, choice), choice not in silent)
            for choice in choices
        ]

    def _build_live_graph(
        self, list_moves: Callable[[_Node], list[tuple[int, _Node]]], end: _Node, subject: str
    ) -> _Graph:
        """The steps that lie on a way from the start to `end`."""
        graph: _Graph = {}
        sources: dict[_Node, list[_Node]] = {self.start.node: []}
        queue = [self.start.node]
        for node in queue:
            graph[node] = [] if self._is_unbounded(node, sources) else list_moves(node)
            for _, target in graph[node]:
                if target not in sources:
                    queue.append(target)
                sources.setdefault(target, []).append(node)
            if len(queue) > self.max_states // _STEPS_PER_MARKING:
                raise self._build_limit_error(subject, "Use a simpler net, or raise")
        live = {end} & graph.keys()
        queue = list(live)
        for node in queue:
            unvisited = set(sources[node]) - live
            queue += unvisited
            live |= unvisited
        return {node: [step for step in graph[node] if step[1] in live] for node in live}

    def _is_unbounded(self, node: _Node, sources: dict[_Node, list[_Node]]) -> bool:
        """Whether a marking above `max_tokens` covers an earlier one, so it can grow for ever."""
        marking, done = earlier = node
        while max(marking) > self.max_tokens and earlier != self.start.node:
            earlier = sources[earlier][0]
            if earlier[1] != done:
                break
            if all(map(ge, marking, earlier[0])):
                self.unbounded = True
                return True
        return False

    def _compute_step_probabilities(
        self, graph: _Graph, repeat_probability: float
    ) -> tuple[dict[_Node, Any], float]:
        """Each step with its probability and its surprisal in a loop; the stopping probability."""
        links = nx.DiGraph({node: [to for _, to in steps] for node, steps in graph.items()})
        cycles = nx.condensation(links).graph["mapping"]
        is_repeat = cache(self.net.is_repeat)
        weighted, stop_probability = {}, 1.0
        for node, steps in graph.items():
            can_stop = node[0] == self.net.final
            repeats = [is_repeat(transition) for transition, _ in steps] + [False] * can_stop
            counts = Counter(repeats)
            shares = {True: repeat_probability, False: 1 - repeat_probability}
            probabilities = [
                (shares[kind] if len(counts) > 1 else 1) / counts[kind] for kind in repeats
            ]
            if can_stop:
                stop_probability = probabilities.pop()
            weighted[node] = [
                (transition, to, probability, -math.log(probability) * (cycles[to] == cycles[node]))
                for (transition, to), probability in zip(steps, probabilities, strict=True)
            ]
        return weighted, stop_probability

    def _fire_transition(self, run: _Run, transition: int, target: _Node) -> Iterator[_Run]:
        """The run after a transition, once for each choice of the tokens that it takes."""
        event, inputs, outputs = self.net.transitions[transition]
        options = []
        for place, weight in inputs.items():
            offered = [token for token in run.tokens if token[0] == place]
            if offered[0] == offered[-1]:
                offered = offered[:weight]
            elif math.comb(len(offered), weight) > self.max_states:
                raise self._build_limit_error("The model", "Use smaller arc weights, or raise")
            options.append(dict.fromkeys(combinations(offered, weight)))
        for taken in product(*options):
            tokens, causes, history = list(run.tokens), 0, run.history
            for group in taken:
                for token in group:
                    tokens.remove(token)
                    causes |= token[1]
            if event is not None:
                position = self.histories[history].length
                record = _History(history, event, causes, position + 1)
                history = self.history_indices.setdefault(record, len(self.histories))
                if history == len(self.histories):
                    self.histories.append(record)
                causes = 1 << position
            tokens += [(place, causes) for place, weight in outputs.items() for _ in range(weight)]
            yield _Run(target, tuple(sorted(tokens)), history)

    def _build_poset(self, history: int) -> Poset:
        events, pairs = [], []
        while history:
            history, event, causes, count = self.histories[history]
            events.append(event)
            pairs += [(cause, count - 1) for cause in iterate_bits(causes)]
        return build_poset(events[::-1], pairs)

    def _build_limit_error(self, subject: str, advice: str) -> LimitError:
        return LimitError(
            f"{subject} has too many runs to unfold within max_states={self.max_states:,}. "
            f"{advice} max_states."
        )
