"""Decision points: the places with a choice, and the labels on either side of them."""

from collections.abc import Callable, Iterable
from typing import Any

from pm4py_ext.errors import ModelError
from pm4py_ext.logs.keys import EOS, START, Label, get_label_sort_key
from pm4py_ext.petri.conversion import convert_to_petri_net

_MARKER_NAMES = {START: "the start", EOS: "the end"}


def discover_decision_points(net: Any) -> dict[str, list[Label]]:
    """Find the places with more than one outgoing arc, and the labels that can follow each.

    Parameters
    ----------
    net : PetriNet, ProcessTree, POWL or BPMN
        A pm4py model.

    Returns
    -------
    dict
        For each place's name, the labels that a token there can reach through silent transitions
        alone, and last `EOS` if it can reach the end of the net.

    Examples
    --------
    >>> import pm4py
    >>> import pm4py_ext as px
    >>> tree = pm4py.parse_process_tree("->('order', X('complain', tau))")
    >>> list(px.discover_decision_points(tree).values())
    [['complain', <EOS>]]
    """
    places = find_decision_places(convert_to_petri_net(net)[0].places)
    return {place.name: find_next_labels([place]) for place in places}


def find_decision_places(places: Iterable[Any]) -> list[Any]:
    """The places with a choice, sorted by name, with p2 before p10."""
    choices = [place for place in places if len(_list_successors(place)) > 1]
    names = [place.name for place in choices]
    if len(set(names)) < len(names):
        raise ModelError(
            f"Several places are named {max(names, key=names.count)!r}. Results are indexed by "
            "place name, so the names must be unique."
        )
    return sorted(choices, key=lambda place: (len(str(place.name)), str(place.name)))


def find_next_labels(nodes: Iterable[Any], final_marking: Iterable[Any] = ()) -> list[Label]:
    """The first labels on the paths from these places or transitions, and `EOS` if one has none."""
    reached = _find_silent_closure(nodes, _list_successors)
    has_sink = any(_get_label(node) is None and not _list_successors(node) for node in reached)
    return _list_labels(reached) + [EOS] * (has_sink or not reached.isdisjoint(final_marking))


def find_previous_labels(place: Any, initial_marking: Iterable[Any]) -> list[Label]:
    """The last labels on the paths to a place, and `START` if one has none."""
    reached = _find_silent_closure([place], _list_predecessors)
    return [START] * (not reached.isdisjoint(initial_marking)) + _list_labels(reached)


def follows_join(place: Any) -> bool:
    """Whether a token can reach the place from a silent transition that joins parallel branches."""
    return any(
        hasattr(node, "label") and node.label is None and len(_list_predecessors(node)) > 1
        for node in _find_silent_closure([place], _list_predecessors)
    )


def compute_depths(initial_marking: Iterable[Any]) -> dict[Any, int]:
    """The number of arcs on the shortest path from the initial marking to each reachable node."""
    depths = dict.fromkeys(initial_marking, 0)
    queue = list(depths)
    for node in queue:
        for successor in _list_successors(node):
            if successor not in depths:
                depths[successor] = depths[node] + 1
                queue.append(successor)
    return depths


def format_outcome(label: Label) -> str:
    """An activity, the start or the end, as it is written in a sentence."""
    return _MARKER_NAMES.get(label, str(label))


def _find_silent_closure(
    nodes: Iterable[Any], list_neighbours: Callable[[Any], list[Any]]
) -> set[Any]:
    reached = set(nodes)
    stack = list(reached)
    while stack:
        if _get_label(node := stack.pop()) is None:
            unvisited = set(list_neighbours(node)) - reached
            reached |= unvisited
            stack += unvisited
    return reached


def _list_successors(node: Any) -> list[Any]:
    return [arc.target for arc in node.out_arcs if is_ordinary_arc(arc)]


def _list_predecessors(node: Any) -> list[Any]:
    return [arc.source for arc in node.in_arcs if is_ordinary_arc(arc)]


def is_ordinary_arc(arc: Any) -> bool:
    """Whether tokens move along the arc, which they do not on a reset or an inhibitor arc."""
    is_special = type(arc).__name__ in ("InhibitorArc", "ResetArc")
    return not is_special and arc.properties.get("arctype") not in ("inhibitor", "reset")


def _get_label(node: Any) -> Label | None:
    return getattr(node, "label", None)


def _list_labels(nodes: set[Any]) -> list[Label]:
    return sorted(set(map(_get_label, nodes)) - {None}, key=get_label_sort_key)
