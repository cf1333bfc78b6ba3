"""Windows of events in the packed order of a recurrent network: by time step, longest first."""

from dataclasses import dataclass

import numpy as np

from pm4py_ext.prediction.suffixes import Flags, Indices


@dataclass(frozen=True, eq=False)
class Windows:
    #: For each time step, the number of windows that reach it.
    batch_sizes: list[int]
    #: For each packed item, its time step, its window and its event.
    times: Indices
    packed_windows: Indices
    packed_events: Indices
    #: The items after which an output is needed, by window and time step.
    selected: Indices

    @property
    def events(self) -> Indices:
        return self.packed_events[self.selected]


def pack_windows(events: Indices, lengths: Indices, needs_every_step: Flags | bool) -> Windows:
    """The windows of `lengths` events that end at `events`. The last step is always selected."""
    order = np.argsort(-lengths, kind="stable")
    times, ranks = np.nonzero(np.arange(lengths.max())[:, None] < lengths[order])
    windows = order[ranks]
    remaining = lengths[windows] - 1 - times
    is_selected = np.broadcast_to(needs_every_step, len(events))[windows] | (remaining == 0)
    selected = np.flatnonzero(is_selected)
    selected = selected[np.argsort(windows[selected], kind="stable")]
    return Windows(
        np.bincount(times).tolist(), times, windows, events[windows] - remaining, selected
    )
