"""The executions of an object-centric log as posets, ordered only where events share an object."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import groupby, pairwise, product

import numpy as np
from scipy import sparse

from pm4py_ext._progress import create_progress_bar
from pm4py_ext.conformance.posets.decomposition import build_poset
from pm4py_ext.conformance.posets.model import PosetModel, build_mixture
from pm4py_ext.conformance.posets.object_graph import ObjectGraph
from pm4py_ext.conformance.posets.poset import Poset, create_leaf
from pm4py_ext.errors import LimitError
from pm4py_ext.logs.keys import Label

MAX_EVENTS = 2000


@dataclass(frozen=True)
class Executions:
    """The posets of an object-centric log under one notion of execution."""

    counts: Counter[Poset]
    #: The share of their events that belong to several executions.
    shared_event_share: float
    #: The log's events that belong to none, such as those without an object.
    omitted_event_count: int
    omitted_types: list[Label]

    def build_model(self) -> PosetModel:
        note = (
            f"It counts {self.counts.total():,} executions, and cannot see an order between "
            "events that no object links."
        )
        if self.omitted_types:
            note += (
                f" The resource types {self.omitted_types} link all executions and are left out;"
                " object_types overrides this."
            )
        if self.shared_event_share:
            note += (
                f" {self.shared_event_share:.1%} of events belong to several executions, "
                "so these are not independent."
            )
        if self.omitted_event_count:
            note += f" No execution holds {self.omitted_event_count:,} of the log's events."
        return build_mixture(self.counts.items(), note)


def count_executions(
    graph: ObjectGraph,
    leading_object: Label | None = None,
    *,
    refine_labels: bool = False,
    max_events: int = MAX_EVENTS,
    show_progress_bar: bool | None = None,
) -> Executions:
    """Count the posets of the connected components, or of each object of one type."""
    types = graph.select_types(leading_object)
    executions = list(_list_executions(graph, leading_object, types, max_events))
    type_of_object, times = graph.type_of_object.tolist(), graph.times.tolist()
    event_objects, labels = _list_rows(graph.incidence.T.tocsr()), graph.labels
    if refine_labels:
        touched = ({type_of_object[x] for x in objects} & set(types) for objects in event_objects)
        names = (", ".join(sorted(str(graph.types[index]) for index in x)) for x in touched)
        labels = [f"{label} [{name}]" for label, name in zip(labels, names, strict=True)]
    get_leaf, get_poset = cache(create_leaf), cache(build_poset)
    counts: Counter[Poset] = Counter()
    memberships: Counter[int] = Counter()
    for members, events in create_progress_bar(
        executions, description="Posets", show=show_progress_bar
    ):
        memberships.update(events)
        events.sort(key=times.__getitem__)
        histories = defaultdict(list)
        for position, event in enumerate(events):
            for member in members.intersection(event_objects[event]):
                histories[member].append(position)
        pairs = _list_precedences(histories.values(), [times[event] for event in events])
        counts[get_poset(tuple(get_leaf(labels[event]) for event in events), pairs)] += 1
    return Executions(
        counts,
        sum(count > 1 for count in memberships.values()) / len(memberships),
        graph.log_event_count - len(memberships),
        [name for index, name in enumerate(graph.types) if index not in types],
    )


def _list_executions(
    graph: ObjectGraph, leading_object: Label | None, types: list[int], max_events: int
) -> Iterator[tuple[set[int], list[int]]]:
    """Each execution's objects and events."""
    if leading_object is None:
        batches = iter([graph.find_components(types)])
    else:
        batches = graph.find_led_executions(graph.types.index(leading_object), types)
    for members, events in batches:
        for objects, event_list in zip(_list_rows(members), _list_rows(events), strict=True):
            if len(event_list) > max_events:
                raise _build_limit_error(graph, leading_object, len(event_list), types, max_events)
            yield set(objects), event_list


def _list_rows(matrix: sparse.csr_array) -> list[list[int]]:
    matrix.eliminate_zeros()
    columns = matrix.indices.tolist()
    return [columns[start:stop] for start, stop in pairwise(matrix.indptr.tolist())]


def _list_precedences(
    histories: Iterable[list[int]], times: list[int]
) -> frozenset[tuple[int, int]]:
    """The pairs of positions that follow one another at distinct times in one object's history."""
    pairs: set[tuple[int, int]] = set()
    for history in histories:
        ties = [list(tie) for _, tie in groupby(history, key=times.__getitem__)]
        for earlier, later in pairwise(ties):
            pairs.update(product(earlier, later))
    return frozenset(pairs)


def _build_limit_error(
    graph: ObjectGraph, leading_object: Label | None, size: int, types: list[int], max_events: int
) -> LimitError:
    ranked = [index for index in np.argsort(-graph.mean_event_counts).tolist() if index in types]
    listed = ", ".join(f"{graph.types[i]!r} {graph.mean_event_counts[i]:,.0f}" for i in ranked)
    subject = "A connected component" if leading_object is None else f"One {leading_object!r}"
    return LimitError(
        f"{subject} has {size:,} events, more than max_events={max_events:,}. In "
        "discover_poset_model, choose a leading_object, or pass object_types without the types "
        f"that link executions (mean events per object: {listed}), or raise max_events."
    )
