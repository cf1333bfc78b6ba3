"""Order ideals, the sets of events that can have happened so far. Extensions are paths of them."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from itertools import accumulate, pairwise, product

from pm4py_ext.conformance.posets.decomposition import iterate_bits
from pm4py_ext.conformance.posets.notation import format_abridged
from pm4py_ext.conformance.posets.poset import Kind, Poset, list_event_covers
from pm4py_ext.errors import LimitError
from pm4py_ext.logs.keys import Label

MAX_STATES = 200_000


class IdealLattice:
    """The ideals of an order on a poset's events, as bit sets that are found when needed."""

    def __init__(self, poset: Poset, pairs: Iterable[tuple[int, int]], max_states: int) -> None:
        self.poset = poset
        self.labels = poset.activities
        self.max_states = max_states
        self._needs = [0] * poset.size
        self._after: list[list[int]] = [[] for _ in range(poset.size)]
        for before, after in set(pairs):
            self._needs[after] |= 1 << before
            self._after[before].append(after)
        self._successors: dict[int, dict[Label, list[int]]] = {}
        self._ready = {0: sum(1 << event for event, needs in enumerate(self._needs) if not needs)}

    @classmethod
    def reduce_symmetry(cls, poset: Poset, max_states: int) -> "IdealLattice":
        """Equal parallel branches start in turn, which leaves each trace's share as it is."""
        symmetry_breaks = [pair for run in find_equal_branches(poset) for pair in pairwise(run)]
        return cls(poset, list_event_covers(poset) + symmetry_breaks, max_states)

    def iterate_steps(self, ideal: int) -> Iterator[tuple[int, int]]:
        """Each event that can come next, with the ideal that it leads to."""
        ready = self._ready[ideal]
        for event in iterate_bits(ready):
            grown = ideal | 1 << event
            if grown not in self._ready:
                freed = sum(1 << e for e in self._after[event] if not self._needs[e] & ~grown)
                self._ready[grown] = ready ^ 1 << event | freed
            yield event, grown

    def check_state_count(self, states: int) -> None:
        if states > self.max_states:
            raise LimitError(
                f"The poset {format_abridged(self.poset)} of {self.poset.size} events has too many "
                f"partial executions for max_states={self.max_states:,}. Raise max_states, or use "
                "block_chart_distance, which never looks inside a block."
            )

    @cached_property
    def prefix_counts(self) -> dict[int, int]:
        """For every ideal, smallest first, the number of paths that lead to it."""
        path_counts, queue = {0: 1}, [0]
        for ideal in queue:
            self.check_state_count(max(len(queue), 1 << self._ready[ideal].bit_count()))
            for _, grown in self.iterate_steps(ideal):
                if grown not in path_counts:
                    queue.append(grown)
                path_counts[grown] = path_counts.get(grown, 0) + path_counts[ideal]
        return path_counts

    @cached_property
    def suffix_counts(self) -> dict[int, int]:
        """For every ideal, the number of paths that complete it."""
        path_counts: dict[int, int] = {}
        for ideal in reversed(self.prefix_counts):
            path_counts[ideal] = (
                sum(path_counts[grown] for _, grown in self.iterate_steps(ideal)) or 1
            )
        return path_counts

    def group_successors(self, ideal: int) -> dict[Label, list[int]]:
        """The ideals that come next, by the label of the event that leads to them."""
        if ideal not in self._successors:
            found = self._successors[ideal] = {}
            for event, grown in self.iterate_steps(ideal):
                found.setdefault(self.labels[event], []).append(grown)
        return self._successors[ideal]

    def count_trace_paths(self, trace: Iterable[Label]) -> int:
        """The number of paths that generate a trace."""
        path_counts, visited = {0: 1}, 0
        for label in trace:
            earlier, path_counts = path_counts, {}
            for ideal, count in earlier.items():
                for grown in self.group_successors(ideal).get(label, ()):
                    path_counts[grown] = path_counts.get(grown, 0) + count
            if not path_counts:
                return 0
            visited += len(path_counts)
            self.check_state_count(visited)
        return sum(path_counts.values())

    def count_agreements(self, other: "IdealLattice") -> int:
        """The number of pairs of paths, one in each order, that generate the same trace."""
        path_counts, visited = {(0, 0): 1}, 0
        for _ in self.labels:
            earlier, path_counts = path_counts, {}
            for (mine, theirs), count in earlier.items():
                their_steps = other.group_successors(theirs)
                for label, grown in self.group_successors(mine).items():
                    for pair in product(grown, their_steps.get(label, ())):
                        path_counts[pair] = path_counts.get(pair, 0) + count
                self.check_state_count(visited + len(path_counts))
            visited += len(path_counts)
        return sum(path_counts.values())


def list_part_offsets(poset: Poset, offset: int = 0) -> Iterator[tuple[Poset, int]]:
    """Each part with the position of its first event."""
    offsets = accumulate((part.size for part in poset.parts), initial=offset)
    return zip(poset.parts, offsets, strict=False)


def group_parallel_branches(poset: Poset, key: Callable[[Poset], Hashable]) -> list[list[int]]:
    """The first events of parallel branches, grouped where their keys agree and are not None."""
    runs: dict[Hashable, list[int]] = {}
    pending = [(poset, 0)]
    for number, (whole, offset) in enumerate(pending):
        for part, first in list_part_offsets(whole, offset):
            pending.append((part, first))
            if whole.kind is Kind.PARALLEL and key(part) is not None:
                runs.setdefault((number, key(part)), []).append(first)
    return [run for run in runs.values() if len(run) > 1]


def find_equal_branches(poset: Poset) -> list[list[int]]:
    """The first events of equal parallel branches, where a branch has only one."""
    return group_parallel_branches(poset, lambda part: part if part.blocks[0].size == 1 else None)


def compute_multinomial(sizes: Iterable[int]) -> int:
    """The number of ways to interleave sequences of these lengths."""
    lengths = list(sizes)
    return math.prod(map(math.comb, accumulate(lengths), lengths))
