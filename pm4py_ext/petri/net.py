"""Validation of a pm4py Petri net, and its encoding as integer arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.errors import ModelError
from pm4py_ext.logs.keys import Label, get_label_sort_key

MAX_TOKEN_COUNT = 10_000
_INPUT, _OUTPUT, _INHIBITOR, _RESET = range(4)
#: pm4py gives an arc's type by its class or by its "arctype" property.
_ARC_TYPES = {
    "InhibitorArc": _INHIBITOR,
    "inhibitor": _INHIBITOR,
    "ResetArc": _RESET,
    "reset": _RESET,
}

#: The node indices of a transition and a place, the arc's type and its weight.
_Arc: TypeAlias = tuple[int, int, int, int]


@dataclass(frozen=True, eq=False, repr=False)
class EncodedNet:
    """A net whose places and transitions are indexed by label and structure.

    Visible transitions come first, sorted by label. Names order only the nodes that are
    structurally symmetric, because pm4py's miners generate random names.
    """

    places: tuple[Any, ...]
    transitions: tuple[Any, ...]
    #: Each transition's label, or None if it is silent.
    labels: tuple[Label | None, ...]
    #: Arc weights, with a row for each transition and a column for each place.
    consume: NDArray[np.int32]
    produce: NDArray[np.int32]
    #: In the same shape: the places that must be empty, and those that firing empties.
    inhibitors: NDArray[np.bool_]
    resets: NDArray[np.bool_]
    initial: NDArray[np.int32]
    final: NDArray[np.int32]

    @cached_property
    def has_special_arcs(self) -> bool:
        """Whether the net has a reset or an inhibitor arc."""
        return bool(self.inhibitors.any() or self.resets.any())

    @cached_property
    def label_indices(self) -> dict[Label, int]:
        """The index of each distinct visible label, in sorted order."""
        visible = dict.fromkeys(label for label in self.labels if label is not None)
        return {label: index for index, label in enumerate(visible)}

    def match_activities(self, activities: Sequence[Label]) -> NDArray[np.int64]:
        """Each activity's index in `label_indices`, or `len(label_indices)` if it has none.

        A PNML file has only text labels, so an integer activity also matches its digits.
        """
        indices, unmatched = self.label_indices, len(self.label_indices)
        matches = [indices.get(name, indices.get(str(name), unmatched)) for name in activities]
        return np.array(matches, dtype=np.int64)

    def find_enabled(self, marking: NDArray[np.int32]) -> NDArray[np.bool_]:
        """For each transition, whether `marking` enables it."""
        is_blocked = (self.consume > marking) | (self.inhibitors & (marking > 0))
        return np.logical_not(is_blocked.any(axis=1))

    def fire_transition(self, marking: NDArray[np.int32], transition: int) -> NDArray[np.int32]:
        """The marking after an enabled transition consumes, resets and then produces."""
        remaining = (marking - self.consume[transition]) * ~self.resets[transition]
        return remaining + self.produce[transition]

    def require_ordinary_arcs(self, purpose: str) -> None:
        """Raise if the net has a reset or an inhibitor arc, which `purpose` does not support."""
        if self.has_special_arcs:
            transition, place = np.argwhere(self.inhibitors | self.resets)[0]
            raise ModelError(
                f"{purpose} does not support reset or inhibitor arcs; the net has one from place "
                f"{self.places[place].name!r} to transition {self.transitions[transition].name!r}."
            )


def encode_net(net: Any, im: Any, fm: Any) -> EncodedNet:
    """Validate and encode a pm4py PetriNet. `conversion.encode_model` takes other models too."""
    transitions, places = _sort_by_name(net.transitions), _sort_by_name(net.places)
    initial, final = _encode_marking(im, places, "initial"), _encode_marking(fm, places, "final")
    nodes, transition_count = transitions + places, len(transitions)
    arcs = _list_arcs(transitions, places)
    order = _sort_nodes(
        [(1,) if t.label is None else (0, get_label_sort_key(t.label)) for t in transitions]
        + [(2, -first, last) for first, last in zip(initial, final, strict=True)],
        arcs,
    )
    rows, columns = order[:transition_count], np.array(order[transition_count:]) - transition_count
    weights = np.zeros((4, transition_count, len(places)), dtype=np.int32)
    for transition, place, arc_type, weight in arcs:
        weights[arc_type, transition, place - transition_count] += weight
    weights = weights.take(rows, axis=1).take(columns, axis=2)
    return EncodedNet(
        places=tuple([nodes[node] for node in order[transition_count:]]),
        transitions=tuple([nodes[node] for node in rows]),
        labels=tuple([nodes[node].label for node in rows]),
        consume=weights[_INPUT],
        produce=weights[_OUTPUT],
        inhibitors=weights[_INHIBITOR] > 0,
        resets=weights[_RESET] > 0,
        initial=np.array(initial, dtype=np.int32)[columns],
        final=np.array(final, dtype=np.int32)[columns],
    )


def _sort_by_name(nodes: Any) -> list[Any]:
    return sorted(nodes, key=lambda node: str(node.name))


def _is_token_count(value: Any) -> bool:
    is_number = type(value) is int or isinstance(value, Integral | float)
    return is_number and 0 <= value <= MAX_TOKEN_COUNT and value == int(value)


def _encode_marking(marking: Any, places: list[Any], role: str) -> list[int]:
    if not isinstance(marking, Mapping | None):
        raise ModelError(
            f"The {role} marking must be a pm4py Marking; got {type(marking).__name__}."
        )
    if marking is None or not any(marking.values()):
        raise ModelError(
            f"The {role} marking is empty. Pass a Marking that puts a token in the net's "
            f"{'source' if role == 'initial' else 'sink'} place."
        )
    indices = {id(place): index for index, place in enumerate(places)}
    tokens = [0] * len(places)
    for place, count in marking.items():
        if id(place) not in indices:
            raise ModelError(
                f"The {role} marking holds {place!r}, which is not a place of this net. "
                "Pass the markings that came with the net."
            )
        if not _is_token_count(count):
            raise ModelError(
                f"The {role} marking puts {count!r} tokens in {place!r}. "
                f"Use an integer from 0 to {MAX_TOKEN_COUNT:,}."
            )
        tokens[indices[id(place)]] = int(count)
    return tokens


def _list_arcs(transitions: list[Any], places: list[Any]) -> list[_Arc]:
    indices = {id(place): index for index, place in enumerate(places, len(transitions))}
    arcs = []
    for index, transition in enumerate(transitions):
        for direction, side in (_INPUT, transition.in_arcs), (_OUTPUT, transition.out_arcs):
            for arc in side:
                place = indices.get(id(arc.source if direction == _INPUT else arc.target))
                if place is None:
                    raise ModelError(f"The arc {arc!r} has an end outside the net. Remove it.")
                arc_type = _ARC_TYPES.get(
                    arc.properties.get("arctype") or type(arc).__name__, direction
                )
                weight = arc.weight
                if weight != 1 or arc_type != direction:
                    _check_arc(arc, direction, arc_type)
                arcs.append((index, place, arc_type, int(weight)))
    return arcs


def _check_arc(arc: Any, direction: int, arc_type: int) -> None:
    if not _is_token_count(arc.weight):
        raise ModelError(
            f"The arc {arc!r} has weight {arc.weight!r}. "
            f"Use an integer from 0 to {MAX_TOKEN_COUNT:,}."
        )
    if arc_type != direction and (direction == _OUTPUT or arc.weight != 1):
        raise ModelError(
            f"The reset or inhibitor arc {arc!r} must lead from a place to a transition and have "
            f"weight 1; it has weight {arc.weight!r}."
        )


def _sort_nodes(keys: list[Any], arcs: list[_Arc]) -> list[int]:
    """Sort nodes by key, and tied ones by the ranks of their neighbours (colour refinement)."""
    neighbours: list[list[tuple[int, int]]] = [[] for _ in keys]
    for transition, place, arc_type, weight in arcs:
        # Stored decision nets rely on this order: input arcs count as negative weights.
        colour = -weight if arc_type == _INPUT else weight + (arc_type - _OUTPUT) * MAX_TOKEN_COUNT
        neighbours[transition].append((place, colour))
        neighbours[place].append((transition, colour))
    ranks = [0] * len(keys)
    ties = _split_tie(list(range(len(keys))), keys, ranks)
    while ties:
        for tie in ties:
            for node in tie:
                keys[node] = sorted([(ranks[other], colour) for other, colour in neighbours[node]])
        remaining = [group for tie in ties for group in _split_tie(tie, keys, ranks)]
        if remaining == ties:
            # The structure is symmetric: break one tie by name, and refine again.
            keys[ties[0][0]] = []
            for node in ties[0][1:]:
                keys[node] = [()]
            remaining[:1] = _split_tie(ties[0], keys, ranks)
        ties = remaining
    return sorted(range(len(keys)), key=ranks.__getitem__)


def _split_tie(tie: list[int], keys: list[Any], ranks: list[int]) -> list[list[int]]:
    """Rank nodes of one rank by their keys, and return the groups that are still tied."""
    rank, subgroups = ranks[tie[0]], []
    for _, equal in groupby(sorted(tie, key=keys.__getitem__), key=keys.__getitem__):
        nodes = list(equal)
        for node in nodes:
            ranks[node] = rank
        rank += len(nodes)
        if len(nodes) > 1:
            subgroups.append(nodes)
    return subgroups
