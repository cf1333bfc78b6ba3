"""A process map of the result of `discover_bottlenecks`, coloured by time."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from pm4py_ext._display import format_duration
from pm4py_ext._options import check_count
from pm4py_ext.errors import InputError
from pm4py_ext.logs.keys import END, START, Label, get_label_sort_key
from pm4py_ext.performance.steps import format_block, list_block_activities
from pm4py_ext.vis._figures import (
    DARK_GREY,
    GREY,
    LIGHT_BLUE,
    LIGHT_GREY,
    ORANGE,
    RED,
    apply_style,
    format_label,
    save_figure,
    view_figure,
)
from pm4py_ext.vis._graphs import create_graph_axes, draw_arrows, draw_box, measure_box
from pm4py_ext.vis._layout import Layout, compute_layered_layout

DEFAULT_MAX_STEPS = 16
# In points. At 1,100 pixels, a map of this width has a font size of 11 pixels.
_MAX_WIDTH, _MIN_WIDTH = 900.0, 520.0
_LABEL_WIDTH, _MAX_BLOCK_ACTIVITIES = 22, 3
_CAPTION_HEIGHT = 48.0
# The share of the net outflow or inflow from which a block is linked to Start or End.
_MIN_BOUNDARY_SHARE = 0.1
_MIN_LINK_SHARE = 0.25
_LINE_COLORS = LinearSegmentedColormap.from_list("lines", ["#9aa5b1", ORANGE, RED])
_FILL_COLORS = LinearSegmentedColormap.from_list("fills", ["#ffffff", "#fdd9ad", "#f5a79e"])
_COLUMNS = ["source", "target", "count", "median_wait", "total_wait", "share"]


@dataclass(frozen=True, eq=False)
class _ProcessMap:
    """Boxes for the blocks, followed by a label box for each step between different blocks."""

    steps: pd.DataFrame
    blocks: list[Label]
    texts: list[str]
    sizes: list[tuple[float, float]]
    layout: Layout
    #: By arrow: its position in `steps` or -1, whether it is reversed, and its number of routes.
    edges: list[tuple[int, bool, int]]
    #: The position in `steps` of each label box.
    labelled_steps: list[int]


@apply_style
def draw_bottlenecks(bottlenecks: pd.DataFrame, *, max_steps: int = DEFAULT_MAX_STEPS) -> Figure:
    """A process map with each step's count and median wait, coloured by its share of all time.

    Parameters
    ----------
    bottlenecks : DataFrame
        From `discover_bottlenecks`.
    max_steps : int
        The level of detail: how many of the most frequent and most time-consuming steps are drawn,
        besides those that connect them. It is lowered if the map would be too wide to read.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> figure = px.draw_bottlenecks(px.discover_bottlenecks(px.simulate_procurement_log(100)))
    """
    process_map = _fit_map(bottlenecks, max_steps)
    layout, steps = process_map.layout, process_map.steps
    width = max(layout.width, _MIN_WIDTH)
    offset = np.array([(width - layout.width) / 2, _CAPTION_HEIGHT])
    axes = create_graph_axes(width, layout.height + _CAPTION_HEIGHT)
    axes.text(12, 8, _write_caption(bottlenecks, steps), va="top", linespacing=1.35)
    # Index -1 is an edge from Start or to End.
    intensities = np.append(steps["share"] / (steps["share"].max() or 1), 0) ** 0.7
    line_widths = np.append(0.6 + 2 * np.sqrt(steps["count"] / steps["count"].max()), 0.8)
    if process_map.edges:
        indices = [index for index, _, _ in process_map.edges]
        routes = [route + offset for route in _join_routes(process_map)]
        colors = _LINE_COLORS(intensities[indices])
        draw_arrows(axes, routes, colours=colors, widths=line_widths[indices])
    styles: list[tuple[Any, Any]] = [
        (LIGHT_GREY, GREY) if block in (START, END) else (LIGHT_BLUE, DARK_GREY)
        for block in process_map.blocks
    ]
    styles += [(_FILL_COLORS(intensities[index]), "none") for index in process_map.labelled_steps]
    for centre, size, text, (fill, outline) in zip(
        layout.centres + offset, process_map.sizes, process_map.texts, styles, strict=True
    ):
        draw_box(axes, centre, size, text, fill=fill, outline=outline)
    return axes.figure  # type: ignore[return-value]


def view_bottlenecks(bottlenecks: pd.DataFrame, *, max_steps: int = DEFAULT_MAX_STEPS) -> None:
    """Show `draw_bottlenecks` in a notebook or a window."""
    view_figure(draw_bottlenecks(bottlenecks, max_steps=max_steps))


def save_vis_bottlenecks(
    bottlenecks: pd.DataFrame,
    file_path: str | os.PathLike[str],
    *,
    max_steps: int = DEFAULT_MAX_STEPS,
) -> None:
    """Save `draw_bottlenecks` as an SVG, PNG or PDF file."""
    save_figure(draw_bottlenecks(bottlenecks, max_steps=max_steps), file_path)


def list_omitted_activities(bottlenecks: pd.DataFrame, max_steps: int) -> list[Label]:
    """The activities in `bottlenecks` that `draw_bottlenecks` does not name at this `max_steps`."""
    named: set[Label] = set()
    for activities in map(list_block_activities, _fit_map(bottlenecks, max_steps).blocks):
        is_truncated = len(activities) > _MAX_BLOCK_ACTIVITIES
        named.update(activities[: _MAX_BLOCK_ACTIVITIES - is_truncated])
    blocks = {*bottlenecks["source"], *bottlenecks["target"]}
    present = {activity for block in blocks for activity in list_block_activities(block)}
    return sorted(present - named, key=get_label_sort_key)


def _fit_map(bottlenecks: pd.DataFrame, max_steps: int) -> _ProcessMap:
    """The most detailed map, up to `max_steps`, that is at most `_MAX_WIDTH` wide."""
    if not isinstance(bottlenecks, pd.DataFrame) or not set(_COLUMNS) <= set(bottlenecks.columns):
        raise InputError(
            f"bottlenecks must be the result of discover_bottlenecks, with the columns {_COLUMNS}."
        )
    step_count = min(check_count("max_steps", max_steps), len(bottlenecks))
    codes, blocks = pd.factorize(
        np.fromiter([*bottlenecks["source"], *bottlenecks["target"]], dtype=object)
    )
    sources, targets = codes.reshape(2, -1)
    counts = bottlenecks["count"].to_numpy()
    table = bottlenecks.assign(source_index=sources, target_index=targets)
    # Only where cases start or end do the counts into and out of a block differ.
    outflows = np.bincount(codes, np.concatenate([counts, -counts]))
    boundary_shares = outflows / (np.abs(outflows).sum() / 2 or 1)
    while True:
        steps = table.iloc[_select_steps(table, boundary_shares, step_count)]
        process_map = _lay_out_map(steps, dict(zip(blocks, boundary_shares, strict=True)))
        if process_map.layout.width <= _MAX_WIDTH or step_count <= 1:
            return process_map
        step_count = min(step_count - 1, int(step_count * 0.85))


def _select_steps(table: pd.DataFrame, boundary_shares: np.ndarray, step_count: int) -> list[int]:
    """The positions of the main steps, and of the steps that connect dangling blocks to them."""
    counts = table["count"].to_numpy()
    scores = counts / max(counts.sum(), 1) + table["share"].to_numpy()
    is_selected = np.zeros(len(table), dtype=np.bool_)
    is_selected[np.argsort(-scores, kind="stable")[:step_count]] = True
    sources, targets = table["source_index"].to_numpy(), table["target_index"].to_numpy()
    for may_add_blocks in (True, False):
        shown = np.union1d(sources[is_selected], targets[is_selected])
        is_internal = np.isin(sources, shown) & np.isin(targets, shown)
        for ends, sign in ((targets, 1), (sources, -1)):
            for block in shown[sign * boundary_shares[shown] < _MIN_BOUNDARY_SHARE]:
                links = np.flatnonzero((ends == block) & (sources != targets))
                if len(links) and not is_selected[links].any():
                    # A rare link would suggest that it is the usual way to or from the block.
                    links = links[counts[links] >= _MIN_LINK_SHARE * counts[links].max()]
                    if is_internal[links].any() or not may_add_blocks:
                        links = links[is_internal[links]]
                    is_selected[links[np.argsort(-counts[links], kind="stable")[:1]]] = True
    selected = np.flatnonzero(is_selected)
    return selected[np.argsort(-counts[selected], kind="stable")].tolist()


def _lay_out_map(steps: pd.DataFrame, boundary_shares: dict[Label, float]) -> _ProcessMap:
    links = list(zip(steps["source"], steps["target"], range(len(steps)), strict=True))
    shown = dict.fromkeys(block for link in links for block in link[:2])
    for block in sorted(shown, key=boundary_shares.__getitem__, reverse=True):
        if block is not START and abs(boundary_shares[block]) >= _MIN_BOUNDARY_SHARE:
            links.append((START, block, -1) if boundary_shares[block] > 0 else (block, END, -1))
    blocks = list(dict.fromkeys(block for link in links for block in link[:2]))
    nodes = {block: node for node, block in enumerate(blocks)}
    links = [(nodes[source], nodes[target], index) for source, target, index in links]
    ranks = _order_nodes(links, len(blocks), nodes.get(START))
    texts = list(map(_format_node, blocks))
    pairs: list[tuple[int, int]] = []
    edges, labelled_steps = [], []
    for source, target, index in links:
        # Backward edges are laid out forwards, which keeps their labels between their ends.
        is_reversed = ranks[source] > ranks[target]
        path = [target, source] if is_reversed else [source, target]
        if source == target:
            texts[source] += f"\nagain: {_format_step(steps.iloc[index])}"
        elif index >= 0:
            path.insert(1, len(texts))
            texts.append(_format_step(steps.iloc[index]))
            labelled_steps.append(index)
        pairs += pairwise(path)
        edges.append((index, is_reversed, len(path) - 1))
    sizes = list(map(measure_box, texts))
    sizes[len(blocks) :] = [(width - 8, height - 6) for width, height in sizes[len(blocks) :]]
    layout = compute_layered_layout(sizes, pairs, layer_gap=16.0)
    return _ProcessMap(steps, blocks, texts, sizes, layout, edges, labelled_steps)


def _order_nodes(links: list[tuple[int, int, int]], count: int, start: int | None) -> list[int]:
    """Topological ranks for `links`, which come by descending count.

    The graph grows from `start` along its most frequent links, so a cycle opens where it returns.
    """
    graph = nx.DiGraph()
    graph.add_nodes_from(range(count))
    reached, pending = {start}, list(links)
    while pending:
        index = next((index for index, link in enumerate(pending) if link[0] in reached), 0)
        source, target, _ = pending.pop(index)
        reached |= {source, target}
        if not nx.has_path(graph, target, source):
            graph.add_edge(source, target)
    return np.argsort(list(nx.topological_sort(graph))).tolist()


def _join_routes(process_map: _ProcessMap) -> Iterator[np.ndarray]:
    """One route for each arrow, which passes behind its label."""
    routes = iter(process_map.layout.routes)
    for _, is_reversed, route_count in process_map.edges:
        route, *continuations = islice(routes, route_count)
        for following in continuations:
            route = np.vstack([route, np.linspace(route[-1], following[0], 4)[1:3], following])
        yield route[::-1] if is_reversed else route


def _format_node(block: Label) -> str:
    if block in (START, END):
        return block.name.title()
    return format_label(format_block(block, _MAX_BLOCK_ACTIVITIES), _LABEL_WIDTH)


def _format_step(step: pd.Series) -> str:
    text = f"{step['count']:,}× · {format_duration(step['median_wait'].total_seconds())}"
    return f"{text}\n{step['share']:.0%} of all time" if step["share"] >= 0.05 else text


def _write_caption(bottlenecks: pd.DataFrame, steps: pd.DataFrame) -> str:
    if bottlenecks.empty:
        return "No case has events at two different times, so there are no steps to draw."
    return (
        "Each arrow shows how often the step was taken and its median time.\n"
        "The redder a step, the more of all case time it takes. "
        '"+" joins activities with the same timestamp.\n'
        f"Shown: {len(steps):,} of {len(bottlenecks):,} kinds of step, with "
        f"{steps['count'].sum() / bottlenecks['count'].sum():.0%} of the steps taken and "
        f"{steps['share'].sum():.0%} of the time."
    )
