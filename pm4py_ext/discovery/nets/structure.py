"""Workflow nets as sorted tuples of transitions, which are cheap to edit and to compare."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pm4py_ext.alignments.precision_language import SILENT
from pm4py_ext.logs.keys import Label
from pm4py_ext.petri.conversion import MarkedNet, rename_nodes
from pm4py_ext.petri.net import EncodedNet

SOURCE, SINK = 0, 1


class Transition(NamedTuple):
    """An activity's code or `SILENT`, and place indices."""

    label: int
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]

    @property
    def is_sequential(self) -> bool:
        """Whether it is neither a fork nor a join."""
        return len(self.inputs) == len(self.outputs) == 1


#: State machines, nested between matching forks and joins. Such a net is safe, and it is sound
#: once `trim_net` has removed what lies on no path from `SOURCE` to `SINK`.
Net: TypeAlias = tuple[Transition, ...]


def connect_places(source: int, label: int, target: int) -> Transition:
    return Transition(label, (source,), (target,))


def find_unused_place(net: Iterable[Transition]) -> int:
    return 1 + max(max(transition.inputs + transition.outputs) for transition in net)


def group_by_input(net: Net) -> dict[int, list[int]]:
    """For each place, the indices of the transitions that consume from it."""
    consumers = defaultdict(list)
    for index, transition in enumerate(net):
        for place in transition.inputs:
            consumers[place].append(index)
    return consumers


def trim_net(transitions: Iterable[Transition]) -> Net:
    """The transitions that some complete run fires, in `EncodedNet`'s order. There may be none."""
    kept = {t for t in transitions if t.label != SILENT or t.inputs != t.outputs}
    while True:
        trimmed = _find_reachable(_find_reachable(kept, SOURCE, False), SINK, True)
        if len(trimmed) == len(kept):
            return tuple(sorted(kept, key=lambda t: (t.label == SILENT, t)))
        kept = trimmed


def _find_reachable(transitions: set[Transition], start: int, backwards: bool) -> set[Transition]:
    neighbours = defaultdict(list)
    for transition in transitions:
        for place in transition.outputs if backwards else transition.inputs:
            neighbours[place].append(transition)
    places, reached, result = [start], {start}, set()
    for place in places:
        for transition in neighbours[place]:
            _, before, after = transition
            if backwards:
                before, after = after, before
            if reached.issuperset(before):
                result.add(transition)
                places += [other for other in after if other not in reached]
                reached.update(after)
    return result


def count_distinct_targets(net: Net) -> int:
    """The number of visible transitions that `share_transitions` can reduce the net to."""
    return len({(t.label, t.outputs) for t in net if t.label != SILENT})


def share_transitions(net: Net, max_visible_count: int) -> Net:
    """An equivalent net with at most `max_visible_count` visible transitions, if there is one.

    Transitions with equal labels and outputs become silent ones into a new place, and one visible.
    """
    sizes = Counter((t.label, t.outputs) for t in net if t.label != SILENT)
    excess, first_place = sizes.total() - max_visible_count, find_unused_place(net)
    entries: dict[tuple[int, tuple[int, ...]], tuple[int]] = {}
    for key, size in sizes.most_common():
        if excess > 0 and size > 1:
            entries[key] = (first_place + len(entries),)
            excess -= size - 1
    shared = [Transition(label, entry, outputs) for (label, outputs), entry in entries.items()]
    for label, inputs, outputs in net:
        entry = entries.get((label, outputs))
        shared.append(Transition(SILENT if entry else label, inputs, entry or outputs))
    return trim_net(shared)


def encode_transitions(net: Net, activities: Sequence[Label]) -> EncodedNet:
    """The net for the alignment engine, with its transitions in the same order."""
    places = sorted({place for transition in net for place in transition.inputs} | {SINK})
    columns = {place: column for column, place in enumerate(places)}
    consume, produce = np.zeros((2, len(net), len(places)), dtype=np.int32)
    for row, transition in enumerate(net):
        for place in transition.inputs:
            consume[row, columns[place]] = 1
        for place in transition.outputs:
            produce[row, columns[place]] = 1
    no_arcs = np.zeros(consume.shape, dtype=np.bool_)
    initial, final = np.eye(2, len(places), dtype=np.int32)
    labels = tuple(None if t.label == SILENT else activities[t.label] for t in net)
    return EncodedNet(
        tuple(places), net, labels, consume, produce, no_arcs, no_arcs, initial, final
    )


def decode_transitions(net: EncodedNet) -> Net:
    """The transitions of a workflow net whose labels are the digits of activity codes."""
    source, sink = int(net.initial.argmax()), int(net.final.argmax())
    places = np.arange(len(net.places)) + 2
    places[[source, sink]] = SOURCE, SINK
    return trim_net(
        Transition(
            SILENT if label is None else int(label),
            tuple(places[inputs > 0].tolist()),
            tuple(places[outputs > 0].tolist()),
        )
        for label, inputs, outputs in zip(net.labels, net.consume, net.produce, strict=True)
    )


def build_petri_net(net: Net, activities: Sequence[Label]) -> MarkedNet:
    """A new pm4py net with its markings."""
    from pm4py.objects.petri_net.obj import Marking, PetriNet
    from pm4py.objects.petri_net.utils.petri_utils import add_arc_from_to

    result = PetriNet("discovered net")
    places: dict[int, Any] = {SOURCE: PetriNet.Place("source"), SINK: PetriNet.Place("sink")}
    for index, (label, inputs, outputs) in enumerate(net):
        transition = PetriNet.Transition(str(index), None if label == SILENT else activities[label])
        result.transitions.add(transition)
        for place in inputs + outputs:
            places.setdefault(place, PetriNet.Place(str(place)))
        for place in inputs:
            add_arc_from_to(places[place], transition, result)
        for place in outputs:
            add_arc_from_to(transition, places[place], result)
    result.places.update(places.values())
    im, fm = Marking([places[SOURCE]]), Marking([places[SINK]])
    rename_nodes(result, im, fm)
    return result, im, fm
