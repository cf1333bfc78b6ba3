"""A canonical numbering of a labelled acyclic graph, by individualisation and refinement."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pm4py_ext.errors import LimitError

# Graphs need a few splits for each node at most, unless they are built to defeat this search.
_MAX_SPLITS_PER_NODE = 100


def find_canonical_order(labels: Sequence[str], edges: Sequence[tuple[int, int]]) -> list[int]:
    """The nodes in a topological order under which isomorphic graphs become equal."""
    search = _CanonicalSearch(len(labels), edges)
    return search.find_order(
        _compute_ranks(list(zip(search.compute_depths(), labels, strict=True)))
    )


def _compute_ranks(keys: list[Any]) -> list[int]:
    rank = {key: position for position, key in enumerate(sorted(set(keys)))}
    return [rank[key] for key in keys]


@dataclass
class _SearchNode:
    """A colouring that is not yet discrete, and the nodes to individualise."""

    colours: list[int]
    candidates: Iterator[int]
    tried: list[int] = field(default_factory=list)
    #: The colouring that the first candidate led to.
    first: list[int] | None = None


class _CanonicalSearch:
    """Individualises nodes of equal colour in every order, pruning by the automorphisms found."""

    def __init__(self, size: int, edges: Sequence[tuple[int, int]]) -> None:
        self.edges = set(edges)
        self.before: list[list[int]] = [[] for _ in range(size)]
        self.after: list[list[int]] = [[] for _ in range(size)]
        for source, target in edges:
            self.after[source].append(target)
            self.before[target].append(source)
        self.stack: list[_SearchNode] = []
        #: For each renumbered edge list: the order of nodes and the choices that first gave it.
        self.leaves: dict[tuple[tuple[int, int], ...], tuple[list[int], list[int]]] = {}
        self.automorphisms: list[dict[int, int]] = []

    def compute_depths(self) -> list[int]:
        depths = [0] * len(self.before)
        unmet = [len(sources) for sources in self.before]
        ready = [node for node, count in enumerate(unmet) if not count]
        for node in ready:
            for target in self.after[node]:
                depths[target] = max(depths[target], depths[node] + 1)
                unmet[target] -= 1
                if not unmet[target]:
                    ready.append(target)
        return depths

    def find_order(self, colours: list[int]) -> list[int]:
        """The numbering with the smallest edge list."""
        self.visit_colouring(self.refine_colours(colours))
        for _ in range(_MAX_SPLITS_PER_NODE * len(colours)):
            if not self.stack:
                return self.leaves[min(self.leaves)][0]
            search_node = self.stack[-1]
            orbit = self.find_orbit(search_node.tried)
            node = next((node for node in search_node.candidates if node not in orbit), None)
            if node is None:
                self.stack.pop()
                continue
            search_node.tried.append(node)
            split = self.refine_colours(
                _compute_ranks([(c, other != node) for other, c in enumerate(search_node.colours)])
            )
            if search_node.first is None or not self.record_automorphism(search_node.first, split):
                search_node.first = search_node.first or split
                self.visit_colouring(split)
        raise LimitError(
            f"A prime of {len(colours):,} parts has too many that look alike to put it in "
            "canonical form. Give them distinct labels."
        )

    def refine_colours(self, colours: list[int]) -> list[int]:
        """Split colours until nodes of one colour have neighbours of the same colours."""
        while True:
            sizes, colour_of = Counter(colours), colours.__getitem__
            refined = _compute_ranks(
                [
                    (colour, *sorted(map(colour_of, before + after)))
                    if sizes[colour] > 1
                    else (colour,)
                    for colour, before, after in zip(colours, self.before, self.after, strict=True)
                ]
            )
            if refined == colours:
                return colours
            colours = refined

    def visit_colouring(self, colours: list[int]) -> None:
        """Push a search node, or record the numbering if all colours differ."""
        if shared := [colour for colour, count in Counter(colours).items() if count > 1]:
            target = min(shared)
            self.stack.append(
                _SearchNode(colours, (n for n, c in enumerate(colours) if c == target))
            )
            return
        path = [search_node.tried[-1] for search_node in self.stack]
        order = sorted(range(len(colours)), key=colours.__getitem__)
        edges = tuple(sorted((colours[source], colours[target]) for source, target in self.edges))
        earlier_order, earlier_path = self.leaves.setdefault(edges, (order, path))
        if earlier_path is not path:
            # The branch where the two paths diverge is symmetric to a finished one.
            moves = zip(earlier_order, order, strict=True)
            self.automorphisms.append({old: new for old, new in moves if old != new})
            divergence = next(step for step, node in enumerate(path) if node != earlier_path[step])
            del self.stack[divergence + 1 :]

    def record_automorphism(self, first: list[int], second: list[int]) -> bool:
        """Whether moving only the nodes whose colours differ is a symmetry. If so, keep it."""
        changed = [node for node, colour in enumerate(first) if colour != second[node]]
        sources, targets = (sorted(changed, key=colours.__getitem__) for colours in (first, second))
        moves = dict(zip(sources, targets, strict=True))
        parent_colours = self.stack[-1].colours
        found = all(
            first[old] == second[new] and parent_colours[old] == parent_colours[new]
            for old, new in moves.items()
        ) and all(
            (moves.get(source, source), moves.get(target, target)) in self.edges
            for source, target in self.edges
        )
        if found:
            self.automorphisms.append(moves)
        return found

    def find_orbit(self, nodes: list[int]) -> set[int]:
        """The orbit of `nodes` under the known automorphisms that fix the earlier choices."""
        fixed = {search_node.tried[-1] for search_node in self.stack[:-1]}
        targets = defaultdict(set)
        for moves in self.automorphisms:
            if moves.keys().isdisjoint(fixed):
                for old, new in moves.items():
                    targets[old].add(new)
        found, pending = set(nodes), list(nodes)
        for node in pending:
            pending += targets[node] - found
            found |= targets[node]
        return found
