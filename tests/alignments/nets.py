"""Small nets and traces for the alignment tests."""

import numpy as np
import pm4py
from pm4py.objects.petri_net.obj import Marking, PetriNet, ResetInhibitorNet
from pm4py.objects.petri_net.utils.petri_utils import add_arc_from_to

from pm4py_ext.alignments.costs import build_custom_costs
from pm4py_ext.alignments.search import align_variants
from pm4py_ext.logs.sequences import compute_starts, find_variants
from pm4py_ext.petri.net import encode_net


def build_net(transitions, initial="i", final="o"):
    """A net from (label, inputs, outputs[, inhibitors[, resets]]).

    A place is a letter, and repeating it adds weight.
    """
    net = ResetInhibitorNet() if any(len(row) > 3 for row in transitions) else PetriNet()
    names = {name for _, *sides in transitions for side in sides for name in side}
    places = {name: PetriNet.Place(name) for name in sorted(names | {*initial, *final})}
    net.places.update(places.values())
    for index, (label, inputs, outputs, *special) in enumerate(transitions):
        transition = PetriNet.Transition(f"t{index}", label)
        net.transitions.add(transition)
        for name in set(inputs):
            add_arc_from_to(places[name], transition, net, inputs.count(name))
        for name in set(outputs):
            add_arc_from_to(transition, places[name], net, outputs.count(name))
        for arc_type, sources in zip(("inhibitor", "reset"), special, strict=False):
            for name in set(sources):
                add_arc_from_to(places[name], transition, net, type=arc_type)
    return net, *(Marking([places[name] for name in tokens]) for tokens in (initial, final))


def parse_tree_net(text):
    return pm4py.convert_to_petri_net(pm4py.parse_process_tree(text))


def generate_tree(rng, size, labels):
    """The text of a process tree with `size` leaves, which take their labels from an iterator."""
    if size == 1:
        return "tau" if rng.random() < 0.25 else f"'{next(labels)}'"
    operator, left = rng.choice(["->", "X", "+", "+", "*"]), rng.integers(1, size)
    return (
        f"{operator}({generate_tree(rng, left, labels)}, {generate_tree(rng, size - left, labels)})"
    )


def generate_tree_net(rng):
    return parse_tree_net(
        generate_tree(rng, rng.integers(2, 9), iter(rng.choice(list("abcde"), 9)))
    )


def generate_net(rng):
    """A net with weights, duplicate labels and perhaps no bound, that can finish."""

    def sample_places(min_count):
        return "".join(rng.choice(list("pqrst"), rng.integers(min_count, 3)))

    transitions = [
        (rng.choice([None, None, "a", "b", "c", "d"]), sample_places(1), sample_places(0))
        for _ in range(rng.integers(3, 9))
    ] + [("e", "", sample_places(0))] * (rng.random() < 0.2)
    initial = final = sample_places(1) + sample_places(0)
    for choice in rng.integers(len(transitions), size=12):
        _, inputs, outputs = transitions[choice]
        if all(inputs.count(place) <= final.count(place) for place in inputs):
            after = final
            for place in inputs:
                after = after.replace(place, "", 1)
            final = after + outputs or final
    return build_net(transitions, initial, final)


def generate_special_net(rng):
    """A net with reset and inhibitor arcs. Its final marking is reachable."""
    transitions = [
        (
            rng.choice([None, "a", "b", "c", "d"]),
            *("".join(rng.choice(list("pqrs"), n)) for n in sizes),
        )
        for sizes in rng.integers([1, 0, 0, 0], [3, 3, 2, rng.integers(1, 3)], (6, 4))
    ]
    net, im, _ = build_net(transitions, "pq", "p")
    encoded = encode_net(net, im, im)
    marking = encoded.initial
    for transition in rng.integers(6, size=20):
        after = encoded.fire_transition(marking, transition)
        if encoded.find_enabled(marking)[transition] and after.any():
            marking = after
    return net, im, Marking(dict(zip(encoded.places, marking.tolist(), strict=True)))


def align_traces(net, traces, costs=None, **options):
    """Each trace's cost and moves on an encoded net. `costs` is the two dicts of custom costs."""
    activities = sorted({label for trace in traces for label in trace})
    codes = np.array([activities.index(label) for trace in traces for label in trace], dtype=int)
    variants = find_variants(compute_starts(np.array(list(map(len, traces)))), codes)
    custom_costs = costs and build_custom_costs(net, activities, *costs)
    found = align_variants(net, variants, activities, custom_costs=custom_costs, **options)
    moves = list(zip(found.transitions.tolist(), found.events.tolist(), strict=True))
    return [
        (found.costs[v].item(), moves[found.starts[v] : found.starts[v + 1]])
        for v in variants.of_case
    ]
