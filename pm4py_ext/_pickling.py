"""Pickling work for our own worker processes, with Petri nets of any length.

Plain pickle follows arcs from node to node, and runs out of stack after some fifty steps.
"""

import copyreg
import io
import pickle
import sys
from typing import Any


class _DeferredArcPickler(pickle.Pickler):
    """Writes each arc empty, and lists it to be filled in afterwards."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self.arcs: list[Any] = []
        nets = sys.modules.get("pm4py.objects.petri_net.obj")
        self.arc_type: Any = nets.PetriNet.Arc if nets else ()

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, self.arc_type):
            return NotImplemented
        self.arcs.append(value)
        return copyreg.__newobj__, (type(value),)  # type: ignore[attr-defined]


def serialize(value: Any) -> bytes:
    stream = io.BytesIO()
    pickler = _DeferredArcPickler(stream)
    pickler.dump(value)
    # The list grows as the ends of one arc lead to further arcs.
    for arc in pickler.arcs:
        pickler.dump((arc, vars(arc)))
    return stream.getvalue()


def deserialize(packed: bytes) -> Any:
    stream = io.BytesIO(packed)
    unpickler = pickle.Unpickler(stream)
    value = unpickler.load()
    while stream.tell() < len(packed):
        arc, state = unpickler.load()
        vars(arc).update(state)
    return value
