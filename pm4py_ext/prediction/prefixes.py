"""The prefixes for which a model predicts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from pandas.util import hash_array

from pm4py_ext.features.state import History, StateSchema, read_history
from pm4py_ext.logs.encoding import EncodedLog
from pm4py_ext.logs.sequences import take_sequences
from pm4py_ext.prediction.suffixes import Flags, Floats, Indices, Suffixes, slice_suffixes


@dataclass(frozen=True, eq=False)
class Prefixes:
    """Each of `events` with the earlier events of its case. A model must not read later ones."""

    log: EncodedLog
    events: NDArray[np.int64]
    #: The log in the predictor's schema.
    history: History
    #: The log in the decision net's schema, if the net is needed and has another.
    net_history: History | None = None
    #: With `as_of`, the seconds since each prefix's last event.
    idle_seconds: Floats | None = None
    #: For each prefix and next label, the censoring model's probability of so long an idle time.
    idle_likelihoods: Floats | None = None

    def __len__(self) -> int:
        return len(self.events)

    @cached_property
    def cases(self) -> NDArray[np.int64]:
        return self.log.case_of_event[self.events]

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return self.events - self.log.starts[self.cases] + 1

    @cached_property
    def is_whole_case(self) -> Flags:
        """Whether each prefix ends at the last recorded event of its case."""
        return self.lengths == self.log.lengths[self.cases]

    @property
    def actual_suffixes(self) -> Suffixes:
        """What followed each prefix. An unseen activity matches none that a model predicts."""
        history = self.history
        return slice_suffixes(history.starts, history.activities).select_suffixes(self.events)

    def select_rows(self, rows: Indices | Flags | slice) -> "Prefixes":
        """The prefixes at `rows`, with only the cases that they need."""
        cases, case_indices = np.unique(self.cases[rows], return_inverse=True)
        log, selection = self.log.select_cases(cases), take_sequences(self.log.starts, cases)
        return Prefixes(
            log,
            log.starts[case_indices] + self.lengths[rows] - 1,
            take_events(self.history, *selection),
            self.net_history and take_events(self.net_history, *selection),
            *(None if v is None else v[rows] for v in (self.idle_seconds, self.idle_likelihoods)),
        )

    def sample_rows(self, max_count: int, rng: np.random.Generator) -> "Prefixes":
        if len(self) <= max_count:
            return self
        return self.select_rows(np.sort(rng.choice(len(self), max_count, replace=False)))

    def split_batches(self, size: int) -> Iterator["Prefixes"]:
        for start in range(0, len(self), size):
            yield self if len(self) <= size else self.select_rows(slice(start, start + size))

    def compute_hashes(self, seed: int) -> NDArray[np.uint64]:
        """A hash of each prefix's own content, so that random draws do not depend on the batch."""
        positions = np.arange(len(self.log.codes)) - self.log.starts[self.log.case_of_event]
        hashes = hash_pairs(hash_pairs(self.history.activities, positions), seed)
        if self.log.times is not None:
            hashes = hash_pairs(hashes, self.log.times)
        totals = np.cumsum(hashes)
        first_events = self.log.starts[self.cases]
        return totals[self.events] - totals[first_events] + hashes[first_events]


def read_prefixes(log: EncodedLog, schema: StateSchema) -> Prefixes:
    """The prefix that ends at each event of `log`."""
    return Prefixes(log, np.arange(len(log.codes)), read_history(schema, log))


def hash_pairs(left: Indices, right: Indices | int) -> NDArray[np.uint64]:
    salted = hash_array(left.astype(np.uint64) + np.uint64(1))
    return hash_array(salted + np.asarray(right).astype(np.uint64))


def take_events(history: History, starts: NDArray[np.int64], events: Indices) -> History:
    """A copy of `events`, grouped into cases by `starts`. `values` stays column-major."""
    return replace(
        history,
        starts=starts,
        activities=history.activities[events],
        seconds=history.seconds[events],
        values=history.values.T.take(events, axis=1).T,
    )
