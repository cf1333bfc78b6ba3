"""A labelled poset up to isomorphism, held as its modular decomposition."""

import re
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from numbers import Real
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from pm4py_ext.conformance.posets.canonical import find_canonical_order
from pm4py_ext.logs.keys import Label

if TYPE_CHECKING:
    import networkx as nx

Covers: TypeAlias = tuple[tuple[int, int], ...]
Value = TypeVar("Value")

#: Text that the notation reads as an integer unless it is quoted.
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_PLAIN = re.compile(r"\w([\w ./:-]*\w)?")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})
get_notation = attrgetter("notation")
_get_size = attrgetter("size")


class Kind(Enum):
    """How a poset is made of its parts."""

    ACTIVITY = "activity"
    SERIES = "series"
    PARALLEL = "parallel"
    PRIME = "prime"


class Poset:
    """One variant of a process: events with labels, some of which come before others.

    Two posets are equal exactly when they are isomorphic. They print in the notation that
    `poset_model` reads, and sort by it.

    Attributes
    ----------
    kind : Kind
        An activity, or a series, parallel or prime composition of `parts`.
    parts : tuple of Poset
    covers : tuple of pairs
        For a prime, the positions `(i, j)` such that part `i` comes directly before part `j`.
    label : text or integer
        For an activity, its name.
    notation : str
    size : int
        The number of events.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> (poset,) = px.poset_model("a;(c*b)").variants
    >>> poset.blocks, poset.activities
    ((a, b*c), ('a', 'b', 'c'))
    """

    __slots__ = ("covers", "kind", "label", "notation", "parts", "size")

    def __init__(
        self,
        kind: Kind,
        notation: str,
        size: int,
        parts: tuple["Poset", ...] = (),
        covers: Covers = (),
        label: Label = None,
    ) -> None:
        self.kind = kind
        self.notation = notation
        self.size = size
        self.parts = parts
        self.covers = covers
        self.label = label

    def __repr__(self) -> str:
        return self.notation

    def __hash__(self) -> int:
        return hash(self.notation)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Poset) and self.notation == other.notation

    def __lt__(self, other: Any) -> bool:
        return self.notation < other.notation if isinstance(other, Poset) else NotImplemented

    @property
    def blocks(self) -> tuple["Poset", ...]:
        """The block word: the longest sequence of posets whose series composition this is."""
        return self.parts if self.kind is Kind.SERIES else (self,)

    @property
    def is_chain(self) -> bool:
        """Whether every two events are ordered."""
        return len(self.blocks) == self.size

    @property
    def is_tie(self) -> bool:
        """Whether no two events are ordered: one activity, or several in parallel."""
        return self.size == 1 or (self.kind is Kind.PARALLEL and len(self.parts) == self.size)

    @property
    def activities(self) -> tuple[Label, ...]:
        """The label of each event, in an order that the poset allows."""
        labels, pending = [], [self]
        while pending:
            poset = pending.pop()
            if poset.size == 1:
                labels.append(poset.label)
            else:
                pending.extend(reversed(poset.parts))
        return tuple(labels)

    def to_networkx(self) -> "nx.DiGraph":
        """The Hasse diagram: a node with a `label` for each event, an edge for each direct step."""
        import networkx as nx

        graph = nx.DiGraph()
        graph.add_nodes_from((event, {"label": name}) for event, name in enumerate(self.activities))
        graph.add_edges_from(list_event_covers(self))
        return graph


def create_leaf(label: Label) -> Poset:
    """The poset of one event."""
    if isinstance(label, str):
        plain = _PLAIN.fullmatch(label) and not INTEGER.fullmatch(label)
        notation = label if plain else f'"{label.translate(_ESCAPES)}"'
    elif isinstance(label, Real) and label % 1 == 0:
        notation = str(int(label))  # type: ignore[call-overload]
    else:
        notation = f"<{label!r}>"
    return Poset(Kind.ACTIVITY, str(notation), 1, label=label)


def compose_chain(events: Iterable[Poset]) -> Poset:
    """`compose_series` for single events, several times faster."""
    parts = tuple(events)
    if len(parts) < 2:
        return compose_series(parts)
    return Poset(Kind.SERIES, ";".join(map(get_notation, parts)), len(parts), parts)


def compose_series(parts: Iterable[Poset]) -> Poset:
    """The posets one after another. With none, this is the empty poset."""
    blocks: list[Poset] = []
    for part in parts:
        if part.size == 1:
            blocks.append(part)
        else:
            blocks += part.blocks
    return blocks[0] if len(blocks) == 1 else _join_parts(Kind.SERIES, ";", tuple(blocks))


def compose_parallel(parts: Iterable[Poset]) -> Poset:
    """The posets side by side, with no order between them."""
    branches = [
        branch
        for part in parts
        for branch in (part.parts if part.kind is Kind.PARALLEL else (part,))
        if branch.size
    ]
    if len(branches) < 2:
        return compose_series(branches)
    return _join_parts(Kind.PARALLEL, "*", tuple(sorted(branches, key=get_notation)))


def compose_prime(parts: Sequence[Poset], covers: Sequence[tuple[int, int]]) -> Poset:
    """The parts under an order that does not decompose, given by its covering pairs."""
    order = find_canonical_order([part.notation for part in parts], covers)
    position = {old: new for new, old in enumerate(order)}
    ordered = tuple(parts[old] for old in order)
    pairs = tuple(sorted((position[before], position[after]) for before, after in covers))
    listed = ", ".join(part.notation for part in ordered)
    related = ", ".join(f"{before + 1}<{after + 1}" for before, after in pairs)
    size = sum(map(_get_size, parts))
    return Poset(Kind.PRIME, f"{{{listed} | {related}}}", size, ordered, pairs)


def _join_parts(kind: Kind, operator: str, parts: tuple[Poset, ...]) -> Poset:
    operands = [
        part.notation if part.size == 1 or part.covers else f"({part.notation})" for part in parts
    ]
    return Poset(kind, operator.join(operands) or "()", sum(map(_get_size, parts)), parts)


EMPTY = compose_series(())


def fold_poset(
    poset: Poset, combine_parts: Callable[[Poset, list[Value]], Value], known: dict[Poset, Value]
) -> Value:
    """Compute `combine_parts(poset, values of its parts)` bottom-up, filling `known`."""
    pending = [poset]
    while pending:
        current = pending.pop()
        if current in known:
            continue
        if missing := [part for part in current.parts if part not in known]:
            pending += [current, *missing]
        else:
            known[current] = combine_parts(current, [known[part] for part in current.parts])
    return known[poset]


def list_part_covers(poset: Poset) -> Covers:
    """The pairs of positions whose parts follow one another directly."""
    if poset.kind is Kind.SERIES:
        return tuple((position - 1, position) for position in range(1, len(poset.parts)))
    return poset.covers


def list_event_covers(poset: Poset) -> list[tuple[int, int]]:
    """The pairs of events, as positions in `poset.activities`, that follow one another directly."""

    def combine_parts(
        whole: Poset, parts: list[Any]
    ) -> tuple[list[tuple[int, int]], set[int], set[int]]:
        if whole.kind is Kind.ACTIVITY:
            return [], {0}, {0}
        pairs, firsts, lasts, offset = [], [], [], 0
        for part, (inner, first, last) in zip(whole.parts, parts, strict=True):
            pairs += [(before + offset, after + offset) for before, after in inner]
            firsts.append({event + offset for event in first})
            lasts.append({event + offset for event in last})
            offset += part.size
        links = [(u, v) for i, j in list_part_covers(whole) for u in lasts[i] for v in firsts[j]]
        first = set().union(*firsts) - {after for _, after in links}
        last = set().union(*lasts) - {before for before, _ in links}
        return pairs + links, first, last

    return sorted(fold_poset(poset, combine_parts, {})[0])
