"""An object-centric log as sparse matrices, and the objects and events of each execution."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pm4py_ext.conformance.posets.clock import Tick, floor_times, parse_tick
from pm4py_ext.errors import LogError, OptionError
from pm4py_ext.logs.encoding import encode_labels, encode_log
from pm4py_ext.logs.keys import ColumnKeys, Label, get_label_sort_key
from pm4py_ext.logs.tables import is_instance

# A type is a resource if its objects average more events than this, and stay active for more
# than this share of the log's period.
_MIN_RESOURCE_EVENT_COUNT = 100
_MIN_RESOURCE_LIFETIME_SHARE = 0.5
_LEADER_BATCH_SIZE = 1024

#: Boolean matrices with a row per execution: its objects, and its events.
Membership = tuple[sparse.csr_array, sparse.csr_array]


def is_ocel(source: object) -> bool:
    """Whether this is a pm4py OCEL, without importing pm4py."""
    return is_instance(source, "pm4py.objects.ocel.obj", "OCEL")


class ObjectGraph:
    """The links from objects to events, and between objects. Types are indices into `types`."""

    def __init__(self, ocel: Any, tick: Tick, object_types: Iterable[Label] | None) -> None:
        # Each object's events are a case of an ordinary log.
        keys = ColumnKeys(ocel.object_id_column, ocel.event_activity, ocel.event_timestamp)
        log = encode_log(_list_links(ocel, object_types), keys, role="object-centric log")
        events, _ = log.get_column(ocel.event_id_column).factorize()
        times = floor_times(log.require_times("An OCEL"), parse_tick(tick), log.timezone)
        first_links = np.unique(events, return_index=True)[1]
        self.log_event_count = ocel.events[ocel.event_id_column].nunique()
        self.times = times[first_links]
        self.labels = [log.activities[code] for code in log.codes[first_links].tolist()]
        self.object_ids = log.case_ids
        object_type_column = log.get_column(ocel.object_type_column).take(log.starts[:-1])
        self.type_of_object, types, _ = encode_labels(object_type_column)
        self.types = types.tolist()
        self.incidence = sparse.csr_array((np.ones(len(events), bool), events, log.starts))
        self.object_links = _link_objects(ocel, log.case_ids)

        lifetimes = times[log.starts[1:] - 1] - times[log.starts[:-1]]
        means = (
            pd.DataFrame([log.lengths, lifetimes], dtype=float)
            .T.groupby(self.type_of_object)
            .mean()
        )
        self.mean_event_counts, mean_lifetimes = means.to_numpy().T
        is_resource = self.mean_event_counts > _MIN_RESOURCE_EVENT_COUNT
        is_resource &= mean_lifetimes > _MIN_RESOURCE_LIFETIME_SHARE * np.ptp(times)
        #: Types such as employees, which link all executions. None if the user chose the types.
        self.is_resource = is_resource & (object_types is None and not is_resource.all())

    def select_types(self, leading_object: Label | None) -> list[int]:
        """The types that executions consist of: all but resources, and the leading one."""
        if leading_object is not None and leading_object not in self.types:
            raise OptionError(
                f"leading_object must be one of the object types {self.types}; "
                f"got {leading_object!r}."
            )
        return [
            i for i, x in enumerate(self.types) if x == leading_object or not self.is_resource[i]
        ]

    def find_components(self, types: list[int]) -> Membership:
        """The objects of these types, grouped where events connect them."""
        incidence = self._select_rows(self.incidence, types)
        graph = sparse.block_array([[None, incidence], [incidence.T, None]])
        objects = np.flatnonzero(np.isin(self.type_of_object, types))
        rows = pd.factorize(connected_components(graph, directed=False)[1][objects])[0]
        members = self._build_members(rows, objects)
        return members, members @ incidence

    def find_led_executions(self, leading_type: int, types: list[int]) -> Iterator[Membership]:
        """Each object of `leading_type` with the nearest objects of each other type, in batches.

        An event belongs to an execution if it touches a member of the nearest type that it
        touches at all. So a shared vehicle does not bring in the loading of others' containers.
        """
        ranked, steps = [leading_type], []
        frontier = [leading_type]
        while others := [index for index in types if index not in ranked]:
            # Declared object relations take precedence over shared events.
            for parents, declared_only in (frontier, True), (ranked, False):
                pairs = product(parents, others)
                step: Any = sum(self._relate_types(p, c, declared_only) for p, c in pairs)
                if frontier := np.unique(self.type_of_object[step.nonzero()[1]]).tolist():
                    break
            else:
                break
            ranked += sorted(frontier, key=self.mean_event_counts.__getitem__)
            steps.append(step)
        is_undecided = np.ones(self.incidence.shape[1], dtype=bool)
        deciding = sparse.csr_array(self.incidence.shape, dtype=bool)
        for index in ranked:
            incidence = self._select_rows(self.incidence, [index])
            deciding += incidence * is_undecided
            is_undecided[incidence.indices] = False
        leaders = np.flatnonzero(self.type_of_object == leading_type)
        for batch in np.split(leaders, range(_LEADER_BATCH_SIZE, len(leaders), _LEADER_BATCH_SIZE)):
            members = self._build_members(np.arange(len(batch)), batch)
            for step in steps:
                members += members @ step
            yield members, members @ deciding

    def _relate_types(self, parent: int, child: int, declared_only: bool) -> sparse.csr_array:
        """Which objects of type `child` belong to each object of type `parent`.

        A child is related by the best evidence that it has: a declared relation, else a shared
        event with only one parent or one child, else any shared event.
        """
        related = self._select_rows(self._select_rows(self.object_links, [child]).T, [parent])
        if declared_only and not related.nnz:
            return related
        parents, children = (self._select_rows(self.incidence, [x]) for x in (parent, child))
        is_unambiguous = (parents.sum(axis=0) == 1) | (children.sum(axis=0) == 1)
        for evidence in parents * is_unambiguous, parents:
            related = related + (evidence @ children.T) * (related.sum(axis=0) == 0)
        return related

    def _select_rows(self, matrix: sparse.sparray, types: list[int]) -> sparse.csr_array:
        """A matrix with a row per object, with the rows of other types cleared."""
        selected = sparse.csr_array(matrix * np.isin(self.type_of_object, types)[:, None])
        selected.eliminate_zeros()
        return selected

    def _build_members(
        self, rows: NDArray[np.int64], objects: NDArray[np.int64]
    ) -> sparse.csr_array:
        shape = rows.max() + 1, len(self.object_ids)
        return sparse.csr_array((np.ones(len(rows), dtype=bool), (rows, objects)), shape)


def _list_links(ocel: Any, object_types: Iterable[Label] | None) -> pd.DataFrame:
    """A row for each event and object that it touches, whatever the qualifiers."""
    event_key, object_key, type_key = (
        ocel.event_id_column,
        ocel.object_id_column,
        ocel.object_type_column,
    )
    if ocel.relations.empty:
        raise LogError("The object-centric log links no event to an object. Check its filters.")
    links = ocel.relations[[event_key, object_key, type_key]].drop_duplicates(
        [event_key, object_key]
    )
    if object_types is not None:
        chosen = [object_types] if isinstance(object_types, str) else list(object_types)
        present = sorted(links[type_key].dropna().unique().tolist(), key=get_label_sort_key)
        if not chosen or any(name not in present for name in chosen):
            raise OptionError(f"object_types must be some of {present}; got {chosen}.")
        links = links[links[type_key].isin(chosen)]
    events = ocel.events[[event_key, ocel.event_activity, ocel.event_timestamp]]
    return links.merge(events.drop_duplicates(event_key), on=event_key)


def _link_objects(ocel: Any, object_ids: pd.Index) -> sparse.csr_array:
    """The object-to-object relations in both directions, whatever the qualifiers."""
    key = ocel.object_id_column
    pairs = np.array([object_ids.get_indexer(ocel.o2o[name]) for name in (key, f"{key}_2")])
    pairs = pairs[:, (pairs >= 0).all(axis=0)]
    links = sparse.csr_array((np.ones(pairs.shape[1], dtype=bool), pairs), (len(object_ids),) * 2)
    return links + links.T
