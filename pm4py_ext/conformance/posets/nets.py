"""Partial-order reduction: one firing order is kept of those that only interleave."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.conformance.posets.decomposition import iterate_bits
from pm4py_ext.conformance.posets.poset import Poset, create_leaf
from pm4py_ext.logs.keys import Label
from pm4py_ext.petri.net import EncodedNet

#: The number of tokens on each place.
Marking: TypeAlias = tuple[int, ...]


class Transition(NamedTuple):
    """What a transition records (None if it is silent), and its arc weights by place."""

    event: Poset | None
    inputs: dict[int, int]
    outputs: dict[int, int]


class StubbornSetNet:
    """An encoded net in sparse form, whose choices at a marking are stubborn sets."""

    def __init__(self, net: EncodedNet) -> None:
        net.require_ordinary_arcs("convert_to_poset_model")
        self.initial: Marking = tuple(net.initial.tolist())
        self.final: Marking = tuple(net.final.tolist())
        self.transitions = [
            Transition(
                None if label is None else create_leaf(label),
                _list_arc_weights(inputs),
                _list_arc_weights(outputs),
            )
            for label, inputs, outputs in zip(net.labels, net.consume, net.produce, strict=True)
        ]
        self.consumers: list[set[int]] = [set() for _ in net.places]
        self.producers: list[set[int]] = [set() for _ in net.places]
        self.labelled: dict[Label, set[int]] = {None: set()}
        for position, (event, inputs, outputs) in enumerate(self.transitions):
            self.labelled.setdefault(event.label if event else None, set()).add(position)
            for place in inputs:
                self.consumers[place].add(position)
            for place in outputs:
                self.producers[place].add(position)
        # Where tokens can queue, it matters to a transition which of them have arrived.
        unsafe = self._find_unsafe_places()
        self.conflicts = [
            set().union(
                *(self.consumers[place] for place in transition.inputs),
                *(self.producers[place] for place in transition.inputs.keys() & unsafe),
            )
            for transition in self.transitions
        ]

    def fire_transition(self, marking: Marking, transition: int) -> Marking:
        _, inputs, outputs = self.transitions[transition]
        tokens = list(marking)
        for place, weight in inputs.items():
            tokens[place] -= weight
        for place, weight in outputs.items():
            tokens[place] += weight
        return tuple(tokens)

    def find_choices_to_finish(self, marking: Marking, allowed: set[int]) -> list[int]:
        """Few enabled transitions, such that every run to the end can begin with one of them."""
        goals = [
            self.consumers[place] if tokens > expected else self.producers[place]
            for place, (tokens, expected) in enumerate(zip(marking, self.final, strict=True))
            if tokens != expected
        ]
        return min(
            (self.find_choices(marking, goal, allowed) for goal in goals or [allowed]), key=len
        )

    def find_choices(self, marking: Marking, goal: set[int], allowed: set[int]) -> list[int]:
        """Likewise for the runs of `allowed` transitions that fire one of `goal`."""
        seen = goal & allowed
        pending, enabled = list(seen), []
        for transition in pending:
            inputs = self.transitions[transition].inputs
            lacking = [self.producers[p] & allowed for p in inputs if marking[p] < inputs[p]]
            if lacking:
                needed = min(lacking, key=len)
            else:
                enabled.append(transition)
                needed = self.conflicts[transition] & allowed
            pending += needed - seen
            seen |= needed
        return sorted(enabled)

    def is_repeat(self, transition: int) -> bool:
        """Whether every path from this transition to the end leads back to where it started."""
        _, inputs, outputs = self.transitions[transition]
        seen = set(inputs) | set(outputs)
        pending = [place for place in outputs if place not in inputs]
        for place in pending:
            if self.final[place]:
                return False
            unvisited = {
                p for t in self.consumers[place] for p in self.transitions[t].outputs
            } - seen
            pending += unvisited
            seen |= unvisited
        return bool(outputs)

    def _find_unsafe_places(self) -> set[int]:
        """A superset of the places that can hold two tokens, from the structure alone."""
        marked_with = [0] * len(self.initial)

        def record_concurrent(tokens: dict[int, int], others: int) -> None:
            marked = sum(1 << place for place in tokens)
            for place, count in tokens.items():
                marked_with[place] |= others | (marked if count > 1 else marked ^ 1 << place)
            for place in iterate_bits(others):
                marked_with[place] |= marked

        record_concurrent({place: count for place, count in enumerate(self.initial) if count}, 0)
        before = None
        while before != marked_with:
            before = list(marked_with)
            for _, inputs, outputs in self.transitions:
                concurrent_places = (1 << len(marked_with)) - 1
                for place in inputs:
                    concurrent_places &= marked_with[place]
                record_concurrent(outputs, concurrent_places)
        return {place for place, others in enumerate(marked_with) if others >> place & 1}


def _list_arc_weights(weights: NDArray[np.int32]) -> dict[int, int]:
    return {place: weight for place, weight in enumerate(weights.tolist()) if weight}
