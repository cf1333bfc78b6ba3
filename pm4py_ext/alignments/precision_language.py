"""The language of a net as a deterministic automaton, built only as far as it is read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.errors import LimitError
from pm4py_ext.petri.net import EncodedNet

#: The place index of each token, sorted.
Marking: TypeAlias = tuple[int, ...]
#: Markings, each with the least number of silent firings that leads to it.
_Costs: TypeAlias = dict[Marking, int]

SILENT = -1
#: The state after a prefix that the net cannot replay.
REJECTED = -1
#: The most tokens that all markings visited for one net may hold together.
MAX_VISITED_TOKENS = 20_000_000
_NO_PLACE = -1


class _Candidates(NamedTuple):
    """What could fire from a marking if silent transitions did not consume their tokens."""

    #: The visible transitions by label.
    goals: dict[int, list[int]]
    #: The silent transitions, and the same by output place.
    silent: list[int]
    producers: dict[int, list[int]]


class NetLanguage:
    """Subset construction over the markings of a net. State 0 stands for the empty prefix.

    A state holds only markings that are reached without needless silent firings, so independent
    silent transitions do not multiply them. Every other marking follows silently from one of
    those. With `silent_cost=1` a state also tells how many more firings each marking takes than
    the cheapest.
    """

    def __init__(
        self, net: EncodedNet, *, silent_cost: int = 0, max_tokens: int = MAX_VISITED_TOKENS
    ) -> None:
        self.labels = [net.label_indices.get(label, SILENT) for label in net.labels]
        self.visited_token_count = 0
        self._silent_cost, self._max_tokens = silent_cost, max_tokens
        self._inputs, self._outputs = _list_places(net.consume), _list_places(net.produce)
        self._inhibitors, self._resets = _list_places(net.inhibitors), _list_places(net.resets)
        self._is_reducible = not net.has_special_arcs
        self._consumers = defaultdict(list)
        for transition, places in enumerate(self._inputs):
            for place in set(places) or [_NO_PLACE]:
                self._consumers[place].append(transition)
        self._candidates: dict[Marking, _Candidates] = {}
        self._successors: dict[tuple[Marking, int], _Costs] = {}
        self.states: list[_Costs] = [{_list_places(net.initial[None])[0]: 0}]
        self._state_indices: dict[frozenset[tuple[Marking, int]], int] = {}

    def read_label(self, state: int, label: int) -> int:
        """The state after one more label, or `REJECTED`."""
        costs: _Costs = {}
        for marking, cost in self.states[state].items() if state != REJECTED else ():
            for target, firing_count in self._find_successors(marking, label).items():
                total = cost + firing_count * self._silent_cost
                costs[target] = min(total, costs.get(target, total))
        if not costs:
            return REJECTED
        if least := min(costs.values()):
            costs = {marking: cost - least for marking, cost in costs.items()}
        index = self._state_indices.setdefault(frozenset(costs.items()), len(self.states))
        if index == len(self.states):
            self.states.append(costs)
        return index

    def find_allowed_labels(self, state: int) -> set[int]:
        """The labels that can come next, after any silent transitions."""
        labels: set[int] = set()
        for marking in self.states[state]:
            untested = self._find_candidates(marking).goals.keys() - labels
            labels.update(label for label in untested if self._find_successors(marking, label))
        return labels

    def find_enabled(self, marking: Marking) -> set[int]:
        """The transitions that can fire in `marking`."""
        return {
            transition
            for place in {_NO_PLACE, *marking}
            for transition in self._consumers[place]
            if self._is_enabled(marking, transition)
        }

    def fire_transition(self, marking: Marking, transition: int) -> Marking:
        """The marking after an enabled transition."""
        tokens = list(marking)
        for place in self._inputs[transition]:
            tokens.remove(place)
        if resets := self._resets[transition]:
            tokens = [place for place in tokens if place not in resets]
        tokens += self._outputs[transition]
        self.visited_token_count += len(tokens) + 1
        if self.visited_token_count > self._max_tokens:
            raise LimitError(
                f"Precision visited markings with more than {self._max_tokens:,} tokens in all. "
                "Use a net with less concurrency, in which silent transitions cannot create "
                "tokens without bound."
            )
        return tuple(sorted(tokens))

    def _is_enabled(self, marking: Marking, transition: int) -> bool:
        return self._find_lacking_place(marking, transition) == _NO_PLACE and (
            self._is_reducible or not any(p in marking for p in self._inhibitors[transition])
        )

    def _find_lacking_place(self, marking: Marking, transition: int) -> int:
        inputs = self._inputs[transition]
        for place in inputs:
            if marking.count(place) < inputs.count(place):
                return place
        return _NO_PLACE

    def _find_successors(self, marking: Marking, label: int) -> _Costs:
        if (marking, label) not in self._successors:
            self._successors[marking, label] = self._search_label(marking, label)
        return self._successors[marking, label]

    def _find_candidates(self, marking: Marking) -> _Candidates:
        if marking in self._candidates:
            return self._candidates[marking]
        goals, silent, producers = defaultdict(list), [], defaultdict(list)
        reached, visited = {_NO_PLACE, *marking}, set()
        places = list(reached)
        for place in places:
            for transition in self._consumers[place]:
                if transition in visited or not reached.issuperset(self._inputs[transition]):
                    continue
                visited.add(transition)
                if self.labels[transition] != SILENT:
                    goals[self.labels[transition]].append(transition)
                    continue
                silent.append(transition)
                for output in self._outputs[transition]:
                    producers[output].append(transition)
                    if output not in reached:
                        reached.add(output)
                        places.append(output)
        return self._candidates.setdefault(marking, _Candidates(goals, silent, producers))

    def _search_label(self, start: Marking, label: int) -> _Costs:
        """The markings right after `label`, by breadth-first search through silent transitions."""
        goals_by_label, silent, producers = self._find_candidates(start)
        goals = goals_by_label.get(label, [])
        relevant = list(goals)
        if self._is_reducible:
            for transition in relevant:
                for place in self._inputs[transition]:
                    relevant += [t for t in producers.get(place, ()) if t not in relevant]
        else:
            relevant += silent
        results: _Costs = {}
        depths, queue = {start: 0}, [start]
        for marking in queue:
            candidates: Iterable[int] = relevant
            if self._is_reducible and len(relevant) > len(goals) + 1:
                candidates = self._list_stubborn_set(marking, goals, relevant, producers)
            for transition in candidates:
                if self._is_enabled(marking, transition):
                    target = self.fire_transition(marking, transition)
                    if self.labels[transition] != SILENT:
                        results.setdefault(target, depths[marking])
                    elif target not in depths:
                        depths[target] = depths[marking] + 1
                        queue.append(target)
        return results

    def _list_stubborn_set(
        self,
        marking: Marking,
        goals: list[int],
        relevant: list[int],
        producers: dict[int, list[int]],
    ) -> Iterator[int]:
        """Enabled transitions of which any path to a goal can be reordered to start with one."""
        stubborn = list(goals)
        for transition in stubborn:
            lacking = self._find_lacking_place(marking, transition)
            if lacking != _NO_PLACE:
                needed = producers.get(lacking, [])
            else:
                inputs = set(self._inputs[transition])
                needed = [t for t in relevant if not inputs.isdisjoint(self._inputs[t])]
                yield transition
            stubborn += [t for t in needed if t not in stubborn]


def _list_places(weights: NDArray[np.int32] | NDArray[np.bool_]) -> list[Marking]:
    """For each row, the column indices, each repeated as often as its weight."""
    lists: list[Marking] = [()] * len(weights)
    cells = np.flatnonzero(weights != 0)
    for cell, weight in zip(cells.tolist(), weights.ravel()[cells].tolist(), strict=True):
        row, column = divmod(cell, weights.shape[1])
        lists[row] += (column,) * weight
    return lists
