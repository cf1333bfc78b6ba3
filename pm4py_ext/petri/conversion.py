"""Conversion of the process models that pm4py users hold to a Petri net with its markings."""

from typing import Any, TypeAlias

from pm4py_ext.errors import ModelError
from pm4py_ext.logs.tables import is_instance
from pm4py_ext.petri.net import EncodedNet, encode_net

#: A pm4py PetriNet, its initial marking and its final marking.
MarkedNet: TypeAlias = tuple[Any, Any, Any]


def convert_to_petri_net(model: Any, im: Any = None, fm: Any = None) -> MarkedNet:
    """`(net, im, fm)` from a net and its markings, that triple, a process tree, POWL or BPMN.

    A PetriNet is returned as it is. A converted net gets reproducible node names.
    """
    if isinstance(model, tuple | list) and len(model) == 3 and im is None and fm is None:
        model, im, fm = model
    if is_instance(model, "pm4py.objects.petri_net.obj", "PetriNet"):
        return model, im, fm
    is_bpmn = is_instance(model, "pm4py.objects.bpmn.obj", "BPMN")
    # pm4py's POWL is a subclass of ProcessTree.
    if not is_bpmn and not is_instance(model, "pm4py.objects.process_tree.obj", "ProcessTree"):
        raise ModelError(
            "The model must be a pm4py PetriNet with its markings, a ProcessTree, a POWL model or "
            f"a BPMN model; got {type(model).__name__}."
        )
    if im is not None or fm is not None:
        raise ModelError(f"A {type(model).__name__} has no markings. Omit im and fm.")
    import pm4py

    net, im, fm = pm4py.convert_to_petri_net(_simplify_bpmn(model) if is_bpmn else model)
    net.name = "converted net"
    rename_nodes(net, im, fm)
    return net, im, fm


def encode_model(model: Any, im: Any = None, fm: Any = None) -> EncodedNet:
    """Convert, validate and encode a model. An `EncodedNet` is passed through."""
    if isinstance(model, EncodedNet):
        return model
    return encode_net(*convert_to_petri_net(model, im, fm))


def encode_model_arguments(arguments: MarkedNet, pm4py_arguments: MarkedNet) -> EncodedNet:
    """`encode_model` of `(net, im, fm)`, any of which may come under pm4py's keyword instead."""
    names = "petri_net", "initial_marking", "final_marking"
    values = []
    for name, value, alias in zip(names, arguments, pm4py_arguments, strict=True):
        if value is not None and alias is not None:
            raise TypeError(f"Got multiple values for argument {name!r}.")
        values.append(alias if value is None else value)
    return encode_model(*values)


def rename_nodes(net: Any, im: Any, fm: Any) -> None:
    """Replace random node names in place by `p_1`, `t_1`, ..., in breadth-first order from `im`.

    The places of `im` and `fm` keep their names.
    """
    encoded = encode_net(net, im, fm)
    ranks = {node: rank for rank, node in enumerate([*encoded.transitions, *encoded.places])}
    nodes = sorted(im, key=ranks.__getitem__)
    visited = set(nodes)
    for node in nodes:
        successors = {arc.target for arc in node.out_arcs} - visited
        nodes += sorted(successors, key=ranks.__getitem__)
        visited |= successors
    nodes += [node for node in ranks if node not in visited]
    inner_places = [n for n in nodes if n in net.places and n not in im and n not in fm]
    transitions = [node for node in nodes if node in net.transitions]
    for prefix, group in ("p", inner_places), ("t", transitions):
        for index, node in enumerate(group, 1):
            node.name = f"{prefix}_{index}"


def _simplify_bpmn(model: Any) -> Any:
    """A copy with only the node types that pm4py converts; it drops the paths through others."""
    from pm4py.objects.bpmn.obj import BPMN

    replacements = (
        (BPMN.Activity, BPMN.Task),
        (BPMN.StartEvent, BPMN.StartEvent),
        (BPMN.EndEvent, BPMN.EndEvent),
        (BPMN.ParallelGateway, BPMN.ParallelGateway),
        (BPMN.InclusiveGateway, BPMN.InclusiveGateway),
        # Intermediate events and event-based gateways pass a token on without an activity.
        (BPMN.BPMNNode, BPMN.ExclusiveGateway),
    )
    flows = [flow for flow in model.get_flows() if isinstance(flow, BPMN.SequenceFlow)]
    nodes = {end for flow in flows for end in (flow.get_source(), flow.get_target())}
    simplified, copies = BPMN(), {}
    for node in sorted(nodes, key=lambda node: str(node.get_id())):
        if isinstance(node, BPMN.BoundaryEvent):
            raise ModelError(
                f"The BPMN model has the boundary event {node.get_name() or node.get_id()!r}, "
                "which cannot be converted to a Petri net. Model it with a gateway."
            )
        node_type = next(new for old, new in replacements if isinstance(node, old))
        copies[node] = node_type(id=node.get_id(), name=node.get_name())
        simplified.add_node(copies[node])
    processes = {str(node.get_process()) for node in nodes if isinstance(node, BPMN.StartEvent)}
    if len(processes) != 1:
        raise ModelError(
            f"The BPMN model has start events in {len(processes)} processes {sorted(processes)}; "
            "expected 1. Keep one pool with a start event, and collapse or inline subprocesses."
        )
    for flow in flows:
        ends = copies[flow.get_source()], copies[flow.get_target()]
        simplified.add_flow(BPMN.SequenceFlow(*ends, id=flow.get_id()))
    return simplified
