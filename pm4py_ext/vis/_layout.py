"""A layered, top-down layout of a directed graph. _graphs.py measures and draws its parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

_SWEEP_COUNT = 12
_NODE_GAP = 16.0
_EDGE_GAP = 8.0
_LOOP_WIDTH = 16.0
_MARGIN = 12.0
# Bends of long edges have more weight than nodes, which keeps those edges straight.
_BEND_WEIGHT = 4.0


@dataclass(frozen=True)
class Layout:
    """Positions in points, with y growing downwards."""

    centres: NDArray[np.float64]
    #: For each edge, cubic Bézier curves as 3k + 1 points from its source to its target.
    routes: list[NDArray[np.float64]]
    width: float
    height: float


def compute_layered_layout(
    sizes: Sequence[tuple[float, float]],
    edges: Sequence[tuple[int, int]],
    *,
    roots: Sequence[int] = (),
    layer_gap: float = 26.0,
) -> Layout:
    """Position boxes of these widths and heights so that most edges point down and few cross.

    Nodes are numbered by their position in `sizes`. Cycles are opened by searching from `roots`.
    """
    links = [edge for edge in edges if edge[0] != edge[1]]
    ranks = _assign_layers(len(sizes), links, roots)
    boxes = [tuple(size) for size in sizes]
    for node in {source for source, target in edges if source == target}:
        boxes[node] = (boxes[node][0] + 2 * _LOOP_WIDTH, boxes[node][1])

    # An edge gets a bend of no size in each layer that it passes.
    chains = []
    for source, target in links:
        step = 1 if ranks[target] > ranks[source] else -1
        passed = range(ranks[source] + step, ranks[target], step)
        chains.append([source, *range(len(ranks), len(ranks) + len(passed)), target])
        ranks.extend(passed)
        boxes.extend([(0.0, 0.0)] * len(passed))
    above: list[list[int]] = [[] for _ in ranks]
    below: list[list[int]] = [[] for _ in ranks]
    for chain in chains:
        for pair in pairwise(chain):
            upper, lower = sorted(pair, key=ranks.__getitem__)
            below[upper].append(lower)
            above[lower].append(upper)

    layers = _order_layers(ranks, above, below)
    widths, heights = np.array(boxes, dtype=float).reshape(-1, 2).T
    x = _assign_x_coordinates(layers, widths, above, below)
    _straighten_edges([chain[1:-1] for chain in chains], layers, widths, x)
    x += _MARGIN - (x - widths / 2).min(initial=np.inf)
    layer_heights = np.array([heights[layer].max(initial=0) for layer in layers])
    layer_bottoms = _MARGIN + np.cumsum(layer_heights + layer_gap) - layer_gap
    centres = np.column_stack([x, (layer_bottoms - layer_heights / 2)[ranks]])

    unused = iter(chains)
    routes = [
        _route_self_loop(centres[source], sizes[source])
        if source == target
        else _route_edge(next(unused), centres, sizes, layer_heights[ranks])
        for source, target in edges
    ]
    width = (x + widths / 2).max(initial=0) + _MARGIN
    return Layout(centres[: len(sizes)], routes, width, layer_bottoms.max(initial=0) + _MARGIN)


def _assign_layers(count: int, links: list[tuple[int, int]], roots: Sequence[int]) -> list[int]:
    graph = nx.DiGraph()
    graph.add_nodes_from([*roots, *range(count)])
    graph.add_edges_from(links)
    # In reverse postorder, only the edges that close a cycle point backwards.
    order = list(nx.dfs_postorder_nodes(graph))[::-1]
    indices = {node: position for position, node in enumerate(order)}
    forward = nx.DiGraph([sorted(link, key=indices.__getitem__) for link in links])
    forward.add_nodes_from(order)
    ranks = [0] * count
    for node in order:
        ranks[node] = max((ranks[earlier] + 1 for earlier in forward.pred[node]), default=0)
    # A node with more edges below than above shortens them by sinking as far as it can.
    for node in reversed(order):
        if len(forward.succ[node]) > len(forward.pred[node]) and node not in roots:
            ranks[node] = min(ranks[later] for later in forward.succ[node]) - 1
    return ranks


def _order_layers(
    ranks: list[int], above: list[list[int]], below: list[list[int]]
) -> list[list[int]]:
    """Sort each layer by its neighbours' mean position; keep the sweep with fewest crossings."""
    layers: list[list[int]] = [[] for _ in range(max(ranks, default=-1) + 1)]
    position = [0] * len(ranks)
    for node, rank in enumerate(ranks):
        position[node] = len(layers[rank])
        layers[rank].append(node)
    best, min_crossings = layers, np.inf
    for sweep in range(_SWEEP_COUNT):
        fixed, visited = (below, layers[::-1]) if sweep % 2 else (above, layers)
        for layer in visited:
            # Reversing now and then lets tied nodes swap.
            if sweep % 4 > 1:
                layer.reverse()
            barycentres = {
                n: _compute_mean([position[m] for m in fixed[n]], position[n]) for n in layer
            }
            layer.sort(key=barycentres.__getitem__)
            for slot, node in enumerate(layer):
                position[node] = slot
        crossings = sum(_count_crossings(layer, below, position) for layer in layers)
        if crossings < min_crossings:
            best, min_crossings = [list(layer) for layer in layers], crossings
    return best


def _compute_mean(values: Sequence[float], default: float) -> float:
    return sum(values) / len(values) if values else default


def _count_crossings(layer: list[int], below: list[list[int]], position: list[int]) -> int:
    ends = np.array([end for node in layer for end in sorted(position[m] for m in below[node])])
    return int(np.triu(ends[:, None] > ends).sum())


def _assign_x_coordinates(
    layers: list[list[int]],
    widths: NDArray[np.float64],
    above: list[list[int]],
    below: list[list[int]],
) -> NDArray[np.float64]:
    """Move each layer's nodes as near to their neighbours as their order and widths allow."""
    extents = _add_gaps(widths)
    weights = np.where(widths > 0, 1.0, _BEND_WEIGHT)
    x = [0.0] * len(widths)
    for sweep in range(3 * _SWEEP_COUNT):
        for layer in filter(None, layers[::-1] if sweep % 2 else layers):
            packed = np.cumsum(extents[layer]) - extents[layer] / 2
            targets = [_compute_mean([x[m] for m in above[n] + below[n]], x[n]) for n in layer]
            shifts = isotonic_regression(targets - packed, weights=weights[layer]).x
            for node, value in zip(layer, (packed + shifts).tolist(), strict=True):
                x[node] = value
    return np.array(x)


def _add_gaps(widths: NDArray[np.float64]) -> NDArray[np.float64]:
    return widths + np.where(widths > 0, _NODE_GAP, _EDGE_GAP)


def _straighten_edges(
    runs: list[list[int]],
    layers: list[list[int]],
    widths: NDArray[np.float64],
    x: NDArray[np.float64],
) -> None:
    """Give each run of bends as few different positions as its neighbours allow."""
    half = _add_gaps(widths) / 2
    right = {node: neighbour for layer in layers for node, neighbour in pairwise(layer)}
    left = {neighbour: node for node, neighbour in right.items()}
    # Outer edges go first and bulge outwards, which frees the edges inside them.
    middle = np.median(x) if len(x) else 0.0
    for run in 2 * sorted(filter(None, runs), key=lambda run: -abs(x[run].mean() - middle)):
        level: list[int] = []
        low, high = -np.inf, np.inf
        for bend in run:
            lowest = x[left[bend]] + half[left[bend]] + half[bend] if bend in left else -np.inf
            highest = x[right[bend]] - half[right[bend]] - half[bend] if bend in right else np.inf
            if level and max(low, lowest) > min(high, highest) + 1e-6:
                x[level] = np.clip(np.median(x[level]), low, high)
                low, high, level = -np.inf, np.inf, []
            low, high = max(low, lowest), min(high, highest)
            level.append(bend)
        x[level] = np.clip(np.median(x[level]), low, high)


def _route_edge(
    chain: list[int],
    centres: NDArray[np.float64],
    sizes: Sequence[tuple[float, float]],
    layer_heights: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Run straight through each layer and curve only between layers, so that no box is hit."""
    down = np.sign(centres[chain[-1], 1] - centres[chain[0], 1])
    corners = []
    for index, node in enumerate(chain):
        x, y = centres[node]
        entry = exit = layer_heights[node] / 2
        if index in (0, len(chain) - 1):
            width, height = sizes[node]
            towards = centres[chain[1 if index == 0 else -2], 0] - x
            # Edges fan out along the box, and one that goes up keeps clear of its opposite.
            x += np.clip(towards / 5 + (4 if down < 0 else 0), -width / 3, width / 3)
            entry, exit = (-height / 2, exit) if index == 0 else (entry, -height / 2)
        corners += [(x, y - down * entry), (x, y + down * exit)]
    points = [corners[0]]
    for (x0, y0), (x1, y1) in pairwise(corners):
        if y0 != y1:
            points += [(x0, (y0 + y1) / 2), (x1, (y0 + y1) / 2), (x1, y1)]
    return np.array(points)


def _route_self_loop(centre: NDArray[np.float64], size: tuple[float, float]) -> NDArray[np.float64]:
    side, reach = size[0] / 2, size[0] / 2 + 1.3 * _LOOP_WIDTH
    return centre + np.array([(side, -4), (reach, -14), (reach, 14), (side, 4)])
