"""Conversion between a pm4py net and plain data, for copies and model files."""

from typing import Any

import numpy as np

from pm4py_ext.petri.conversion import MarkedNet
from pm4py_ext.petri.net import EncodedNet

#: The key of each arc matrix, with the `type` that pm4py's `add_arc_from_to` expects.
_ARC_TYPES = {"consume": None, "produce": None, "inhibitors": "inhibitor", "resets": "reset"}


def serialize_net(net: EncodedNet, name: str) -> dict[str, Any]:
    """The keys "inhibitors" and "resets" are present only if the net has such arcs."""
    special_arcs = {"inhibitors": net.inhibitors, "resets": net.resets}
    return {
        "name": name,
        "places": [place.name for place in net.places],
        "transitions": [(transition.name, transition.label) for transition in net.transitions],
        "consume": net.consume,
        "produce": net.produce,
        "initial": net.initial,
        "final": net.final,
    } | (special_arcs if net.has_special_arcs else {})


def deserialize_net(content: dict[str, Any]) -> MarkedNet:
    """A new net with its initial and final marking."""
    from pm4py.objects.petri_net.obj import Marking, PetriNet, ResetInhibitorNet
    from pm4py.objects.petri_net.utils.petri_utils import add_arc_from_to

    places = [PetriNet.Place(name) for name in content["places"]]
    transitions = [PetriNet.Transition(name, label) for name, label in content["transitions"]]
    net_type = ResetInhibitorNet if "inhibitors" in content else PetriNet
    net = net_type(content["name"], set(places), set(transitions))
    for key, arc_type in _ARC_TYPES.items():
        for row, column in np.argwhere(content.get(key, ())):
            ends = places[column], transitions[row]
            source, target = ends[::-1] if key == "produce" else ends
            add_arc_from_to(source, target, net, int(content[key][row, column]), arc_type)
    im, fm = (
        Marking({p: int(count) for p, count in zip(places, content[key], strict=True) if count})
        for key in ("initial", "final")
    )
    return net, im, fm
