"""The firing rule and stubborn sets of a net, on arrays that kernels can read.

An optimal alignment can always be reordered to begin with a log move, a synchronous move or an
enabled transition of the next event's stubborn set. Every engine takes the first of these that
keeps the alignment optimal, so all engines return the same alignment.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pm4py_ext.alignments.costs import ScaledCosts
from pm4py_ext.alignments.kernels import (
    NONE,
    Integers,
    cast_int,
    compile_subroutine,
    find_group_starts,
)
from pm4py_ext.errors import ModelError
from pm4py_ext.petri.net import EncodedNet

#: The columns of an arc table, which has a row for each transition and place that are connected.
#: The transition needs MIN to MAX tokens there, and leaves `tokens * KEEP + DELTA`. CONFLICTS is
#: whether its firing can interfere with other transitions through that place.
PLACE, MIN, MAX, KEEP, DELTA, CONFLICTS = range(6)
#: The flags that `mark_stubborn_set` gives to transitions outside and inside the set.
UNMARKED, MARKED, ENABLED = range(3)
_UNBOUNDED = 2**31
_MAX_LISTED_PLACES = 6


class NetArrays(NamedTuple):
    """Transition `t` has the rows `arcs[arc_starts[t]:arc_starts[t + 1]]`, in order of place."""

    arc_starts: Integers
    arcs: Integers
    #: Sets of transitions, stored likewise: each place's producers, each place's consumers, and
    #: the transitions of each label.
    set_starts: Integers
    set_members: Integers
    final: Integers


@dataclass(frozen=True, eq=False)
class CostedNet:
    """A net with its move costs. It has no reference to the `EncodedNet` that it is cached for."""

    arrays: NetArrays
    costs: ScaledCosts
    #: Each transition's label index. `label_count` stands for an activity that the net lacks, and
    #: `label_count + 1` for silent transitions.
    labels: Integers
    label_count: int
    #: By transition and place: tokens consumed, net change without resets, and any arc at all.
    consume: Integers
    effect: Integers
    is_connected: Integers
    is_reset_place: Integers
    has_special_arcs: bool
    initial: Integers
    final: Integers
    place_names: list[str]

    def build_unreachable_error(self, cause: str = "") -> ModelError:
        initial, final = map(self.format_tokens, (self.initial, self.final))
        return ModelError(
            f"The final marking {final} is unreachable: the net has no route to it from the "
            f"initial marking {initial}.{cause} Check the final marking, or use a sound net such "
            "as that of discover_petri_net."
        )

    def format_tokens(self, tokens: Integers) -> str:
        items = [f"{self.place_names[p]!r}: {tokens[p]}" for p in np.flatnonzero(tokens)]
        items[_MAX_LISTED_PLACES:] = ["..."] * (len(items) > _MAX_LISTED_PLACES)
        return "{" + ", ".join(items) + "}"


def build_costed_net(net: EncodedNet, costs: ScaledCosts) -> CostedNet:
    label_count = len(net.label_indices)
    labels = np.array([net.label_indices.get(x, label_count + 1) for x in net.labels], dtype=int)
    effect = net.produce - net.consume
    is_connected = (net.consume | net.produce) > 0
    conflicts, raises = net.consume > 0, effect > 0
    if net.has_special_arcs:
        # All transitions at a place with a reset or inhibitor arc depend on each other.
        is_special = net.inhibitors | net.resets
        is_connected |= is_special
        is_dependent = is_connected & is_special.any(axis=0)
        conflicts, raises = conflicts | is_dependent, raises | is_dependent
    cells = transitions, places = is_connected.nonzero()
    is_reset = net.resets[cells]
    arcs = np.empty((len(places), 6), dtype=np.int64)
    arcs[:, PLACE], arcs[:, MIN] = places, net.consume[cells]
    arcs[:, MAX], arcs[:, KEEP] = ~net.inhibitors[cells] * _UNBOUNDED, ~is_reset
    arcs[:, DELTA] = effect[cells] + is_reset * arcs[:, MIN]
    arcs[:, CONFLICTS] = conflicts[cells]
    sets = np.concatenate([raises.T, conflicts.T, labels == np.arange(label_count + 1)[:, None]])
    set_indices, members = sets.nonzero()
    arrays = NetArrays(
        arc_starts=find_group_starts(transitions, len(labels)),
        arcs=arcs,
        set_starts=find_group_starts(set_indices, len(sets)),
        set_members=members.copy(),
        final=net.final,
    )
    return CostedNet(
        arrays=arrays,
        costs=costs,
        labels=labels,
        label_count=label_count,
        consume=net.consume,
        effect=effect,
        is_connected=is_connected,
        is_reset_place=np.asarray(net.resets.any(axis=0)),
        has_special_arcs=net.has_special_arcs,
        initial=net.initial,
        final=net.final,
        place_names=[str(place) for place in net.places],
    )


def project_arcs(net: CostedNet, columns: Integers) -> tuple[Integers, Integers]:
    """The arc table with place `p` renumbered `columns[p]`, or dropped if that is NONE."""
    arcs = net.arrays.arcs
    kept = np.flatnonzero(columns[arcs[:, PLACE]] != NONE)
    arcs = arcs[kept]
    arcs[:, PLACE] = columns[arcs[:, PLACE]]
    return kept.searchsorted(net.arrays.arc_starts), arcs


@compile_subroutine
def find_blocking_place(
    arc_starts: Integers, arcs: Integers, markings: Integers, row: int, transition: int
) -> int:
    """The first place that disables a transition in `markings[row]`, or NONE if it is enabled."""
    for arc in range(arc_starts[transition], arc_starts[transition + 1]):
        tokens = markings[row, arcs[arc, PLACE]]
        if (tokens < arcs[arc, MIN]) | (tokens > arcs[arc, MAX]):
            return arcs[arc, PLACE]
    return NONE


def allocate_stubborn_flags(net: CostedNet) -> Integers:
    """Working memory of `mark_stubborn_set`: flags of transitions, flags of sets, and a stack."""
    return np.empty(len(net.labels) + 2 * len(net.arrays.set_starts), dtype=np.int32)


@compile_subroutine
def mark_stubborn_set(
    net: NetArrays, markings: Integers, row: int, label: int, flags: Integers
) -> None:
    """Set `flags[t]` to ENABLED for the enabled transitions of a label's stubborn set.

    The set starts from the label's transitions, or with `label` NONE from those that can correct
    one place of the marking. A disabled transition adds the producers of its first blocking place,
    and an enabled one the consumers of its input places.
    """
    arc_starts, arcs, set_starts, set_members, final = net
    place_count, set_offset = final.size, arc_starts.size - 1
    bottom = set_offset + set_starts.size
    for index in range(bottom):
        flags[index] = UNMARKED
    chosen = 2 * place_count + label
    if label == NONE:
        chosen = set_starts.size - 2
        for place in range(place_count):
            if markings[row, place] > final[place]:
                chosen = place_count + place
                break
            if (markings[row, place] < final[place]) & (place < chosen):
                chosen = place
    flags[bottom], top = chosen, bottom + 1
    flags[set_offset + chosen] = MARKED
    while top > bottom:
        top -= 1
        chosen = cast_int(flags[top])
        for member in range(set_starts[chosen], set_starts[chosen + 1]):
            transition = set_members[member]
            if flags[transition] != UNMARKED:
                continue
            blocking = find_blocking_place(arc_starts, arcs, markings, row, transition)
            flags[transition] = MARKED + (blocking == NONE)
            for arc in range(arc_starts[transition], arc_starts[transition + 1]):
                place = arcs[arc, PLACE]
                added = place + place_count * (blocking == NONE)
                is_needed = (place == blocking) | ((blocking == NONE) & (arcs[arc, CONFLICTS] > 0))
                if is_needed & (flags[set_offset + added] == UNMARKED):
                    flags[top], flags[set_offset + added] = added, MARKED
                    top += 1
