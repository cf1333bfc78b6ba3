"""The modular decomposition, which turns any finite order into a canonical `Poset`.

Sets of events are the bits of Python integers.
"""

from collections.abc import Iterable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from pm4py_ext.conformance.posets.poset import (
    Kind,
    Poset,
    compose_parallel,
    compose_prime,
    compose_series,
)
from pm4py_ext.errors import ModelError


def iterate_bits(events: int) -> Iterator[int]:
    """The events of a set, smallest first."""
    while events:
        lowest = events & -events
        yield lowest.bit_length() - 1
        events ^= lowest


def build_poset(parts: Sequence[Poset], pairs: Iterable[tuple[int, int]]) -> Poset:
    """The poset in which part `i` comes before part `j` for each pair, closed transitively."""
    direct: dict[int, list[int]] = {position: [] for position in range(len(parts))}
    for before, after in pairs:
        direct[after].append(before)
    try:
        order = list(TopologicalSorter(direct).static_order())
    except CycleError as error:
        cycle = " before ".join(str(parts[position]) for position in error.args[1])
        raise ModelError(f"A poset has no cycles, but here {cycle}. Remove a step.") from None
    below, above = [0] * len(parts), [0] * len(parts)
    for after in order:
        for before in direct[after]:
            below[after] |= below[before] | 1 << before
    for after in reversed(order):
        for before in direct[after]:
            above[before] |= above[after] | 1 << after
    return decompose_order(parts, below, above)


def decompose_order(parts: Sequence[Poset], below: Sequence[int], above: Sequence[int]) -> Poset:
    """The poset in which part `i` follows the set `below[i]` and precedes `above[i]`."""
    whole = sum(1 << position for position, part in enumerate(parts) if part.size)
    related = [lower | higher for lower, higher in zip(below, above, strict=True)]
    unrelated = [whole & ~others for others in related]
    splits = []
    modules = [whole]
    for module in modules:
        if module.bit_count() == 1:
            continue
        if len(children := _find_components(module, related)) != 1:
            kind = Kind.PARALLEL
        elif len(children := _find_components(module, unrelated)) != 1:
            kind = Kind.SERIES
            children.sort(key=lambda child: below[child.bit_length() - 1].bit_count())
        else:
            kind, children = Kind.PRIME, _find_maximal_modules(module, below, above)
        splits.append((module, kind, children))
        modules += children

    built = {1 << position: part for position, part in enumerate(parts)}
    for module, kind, children in reversed(splits):
        pieces = [built[child] for child in children]
        if kind is Kind.PRIME:
            built[module] = compose_prime(pieces, _list_covers(children, below))
        else:
            built[module] = (
                compose_series(pieces) if kind is Kind.SERIES else compose_parallel(pieces)
            )
    return built[whole]


def _find_components(events: int, neighbours: Sequence[int]) -> list[int]:
    components = []
    while events:
        before = events
        frontier = events & -events
        events ^= frontier
        while frontier and events:
            event = frontier.bit_length() - 1
            reached = neighbours[event] & events
            events ^= reached
            frontier ^= reached | 1 << event
        components.append(before ^ events)
    return components


def _find_maximal_modules(events: int, below: Sequence[int], above: Sequence[int]) -> list[int]:
    """Split a set that is neither series nor parallel into its largest proper modules."""

    def find_splitters(one: int, other: int) -> int:
        return ((below[one] ^ below[other]) | (above[one] ^ above[other])) & events

    # First the largest modules without the pivot: split any set that an outsider tells apart.
    pivot = events.bit_length() - 1
    modules, unsettled = [], [events ^ 1 << pivot]
    while unsettled:
        group = unsettled.pop()
        first = group.bit_length() - 1
        outsiders = next(
            filter(None, (find_splitters(first, e) & ~group for e in iterate_bits(group))), 0
        )
        if outsiders:
            outsider = outsiders.bit_length() - 1
            lower, higher = group & below[outsider], group & above[outsider]
            unsettled += filter(None, [lower, higher, group ^ lower ^ higher])
        else:
            modules.append(group)

    # Then the pivot's own module: those of them that it can join without drawing in everything.
    own, foreign = 1 << pivot, 0
    for module in modules:
        closure, frontier = own | module, module
        while frontier and not closure & foreign:
            event = frontier.bit_length() - 1
            drawn = find_splitters(pivot, event) & ~closure
            closure |= drawn
            frontier ^= drawn | 1 << event
        if closure == events or closure & foreign:
            foreign |= module
        else:
            own = closure
    return [own, *(module for module in modules if not module & own)]


def _list_covers(modules: list[int], below: Sequence[int]) -> list[tuple[int, int]]:
    position = {module.bit_length() - 1: index for index, module in enumerate(modules)}
    delegates = sum(1 << event for event in position)
    pairs = []
    for event, index in position.items():
        direct = unchecked = below[event] & delegates
        while unchecked:
            lower = unchecked.bit_length() - 1
            direct &= ~below[lower]
            unchecked &= direct ^ 1 << lower
        pairs += [(position[lower], index) for lower in iterate_bits(direct)]
    return pairs
