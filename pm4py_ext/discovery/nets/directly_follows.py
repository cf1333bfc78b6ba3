"""The state machine with a place for each activity and a transition for each pair of them."""

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.alignments.precision_language import SILENT
from pm4py_ext.discovery.nets.structure import SINK, SOURCE, Net, connect_places, trim_net
from pm4py_ext.discovery.nets.traces import Traces


def mine_directly_follows_net(traces: Traces) -> Net:
    """A net that replays every case, and can end only where a finished case does."""
    net = _connect_events(traces, np.ones(len(traces.codes), dtype=np.bool_))
    # No end can be reached after an activity that only leads to where running cases stand now.
    # Such an activity becomes a self-loop.
    has_place = np.isin(traces.codes, [transition.label for transition in net])
    return net if has_place.all() else _connect_events(traces, has_place)


def _connect_events(traces: Traces, has_place: NDArray[np.bool_]) -> Net:
    is_first = np.diff(traces.variant_of_event, prepend=-1) > 0
    latest = np.maximum.accumulate(np.where(has_place | is_first, np.arange(len(is_first)), 0))
    targets = np.where(has_place, traces.codes.astype(np.int64) + SINK + 1, SOURCE)[latest]
    sources = np.where(is_first, SOURCE, np.roll(targets, 1))
    _, events = np.unique(sources * len(traces.activities) + traces.codes, return_index=True)
    edges = np.column_stack([sources, traces.codes, targets])[events[targets[events] != SOURCE]]
    finished = traces.finished
    ends = np.where(finished.lengths > 0, np.append(SOURCE, targets)[finished.starts[1:]], SOURCE)
    return trim_net(
        [connect_places(*edge) for edge in edges.tolist()]
        + [connect_places(place, SILENT, SINK) for place in np.unique(ends).tolist()]
    )
