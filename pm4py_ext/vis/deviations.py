"""The picture of a log's deviations on the net."""

import math
import os
from collections import defaultdict
from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle

from pm4py_ext._display import format_duration
from pm4py_ext._options import check_count
from pm4py_ext.alignments.deviation_map import DeviationMap, read_deviation_map
from pm4py_ext.alignments.runs import INSERTED, OUT_OF_ORDER, SKIPPED
from pm4py_ext.discovery.summaries import format_share
from pm4py_ext.vis._figures import (
    BLUE,
    DARK_GREY,
    GREY,
    LIGHT_GREY,
    ORANGE,
    RED,
    apply_style,
    format_label,
    save_figure,
    view_figure,
)
from pm4py_ext.vis._graphs import create_graph_axes, draw_arrows, draw_box, measure_box
from pm4py_ext.vis._layout import compute_layered_layout

_COLOURS = {SKIPPED: RED, INSERTED: ORANGE, OUT_OF_ORDER: BLUE}
_PLACE_SIZE, _SILENT_SIZE = (11.0, 11.0), (16.0, 6.0)
_BADGE_SIZE, _LINE_HEIGHT, _BAR_WIDTH, _FONT_SIZE = 15.0, 11.0, 120.0, 8
_MARGIN, _ENTRY_PADDING = 12.0, (20.0, 10.0)
_LABEL_COLUMNS, _LIST_COLUMNS = 18, 48
_MAX_TRANSITION_COUNT = 60
#: A deviation is marked at its most frequent locations that have this share of its cases.
_MAX_LOCATION_COUNT, _MIN_LOCATION_SHARE = 3, 0.1
_START = -1
_CAPTION = (
    "A number marks the skipped or misplaced step, or the step before an inserted activity.\n"
    "Durations are compared with similar finished cases; the ranges are 95% confidence intervals."
)


@apply_style
def draw_deviations(deviations: pd.DataFrame, *, max_deviations: int = 10) -> Figure:
    """The net from top to bottom, with the first deviations numbered on it and listed above it.

    Of a net with more than 60 transitions, the most frequently fired ones are drawn.

    Parameters
    ----------
    deviations : DataFrame
        From `summarize_deviations`. Its rows may be filtered or sorted.
    max_deviations : int, default 10
        The number of rows to show.

    Examples
    --------
    >>> import pm4py, pm4py_ext as px
    >>> log = px.simulate_procurement_log(100)
    >>> tree = pm4py.discover_process_tree_inductive(log, noise_threshold=0.5)
    >>> figure = px.draw_deviations(px.summarize_deviations(log, tree))
    """
    net = read_deviation_map(deviations)
    rows = list(deviations.head(check_count("max_deviations", max_deviations)).itertuples())
    badges = _locate_rows(net, rows)
    by_frequency = np.argsort(np.negative(net.firing_counts), kind="stable").tolist()
    transitions = sorted({*by_frequency[:_MAX_TRANSITION_COUNT], *badges} - {_START})
    caption = _CAPTION if rows else "No deviations."
    if len(transitions) < len(net.labels):
        caption += f"\n{len(net.labels) - len(transitions):,} rarely fired transitions are omitted."
    graph = _NetGraph(net, transitions, badges)

    entries = [_format_entry(row) for row in rows]
    sizes = [measure_box("\n".join(lines), _FONT_SIZE) for lines in entries]
    entry_width, entry_height = np.max([(_BAR_WIDTH, 0), *sizes], axis=0) + _ENTRY_PADDING
    caption_width, caption_height = measure_box(caption, _FONT_SIZE)
    width = max(graph.layout.width, caption_width, min(len(rows), 3) * entry_width)
    column_count = max(int(width / entry_width + 1e-9), 1)
    list_height = _MARGIN + math.ceil(len(rows) / column_count) * entry_height
    top = list_height + caption_height
    axes = create_graph_axes(width, top + graph.layout.height)
    for index, (row, lines) in enumerate(zip(rows, entries, strict=True)):
        line, column = divmod(index, column_count)
        corner = _MARGIN + column * entry_width, _MARGIN + line * entry_height
        _draw_entry(axes, corner, index + 1, row, lines, max(other.case_count for other in rows))
    axes.text(_MARGIN, list_height, caption, size=_FONT_SIZE, color=GREY, va="top")
    graph.draw_net(axes, np.array([(width - graph.layout.width) / 2, top]), rows)
    return cast(Figure, axes.figure)


class _NetGraph:
    """The layout of some transitions with their places. The transitions are the first nodes."""

    def __init__(
        self, net: DeviationMap, transitions: list[int], badges: dict[int, list[int]]
    ) -> None:
        self._net, self._transitions, self._badges = net, transitions, badges
        nodes = {transition: node for node, transition in enumerate(transitions)}
        self._arcs = [arc for arc in net.arcs if arc[0] in nodes]
        self._sources = np.flatnonzero(net.initial).tolist()
        places = sorted({*self._sources, *(arc[1] for arc in self._arcs)})
        self._place_nodes = {place: node for node, place in enumerate(places, len(nodes))}
        self._labels = [format_label(net.labels[t] or "", _LABEL_COLUMNS) for t in transitions]
        self._sizes = [_SILENT_SIZE] * len(nodes) + [_PLACE_SIZE] * len(places)
        for transition, node in nodes.items():
            if net.labels[transition] is not None:
                width, height = measure_box(self._labels[node])
                self._sizes[node] = width + _BADGE_SIZE * len(badges.get(transition, ())), height
        edges = [
            (nodes[t], self._place_nodes[p]) if is_output else (self._place_nodes[p], nodes[t])
            for t, p, is_output, _ in self._arcs
        ]
        roots = [self._place_nodes[place] for place in self._sources]
        self.layout = compute_layered_layout(self._sizes, edges, roots=roots, layer_gap=16)

    def draw_net(self, axes: Axes, origin: Any, rows: list[Any]) -> None:
        net, centres = self._net, self.layout.centres + origin
        routes = [route + origin for route in self.layout.routes]
        draw_arrows(axes, routes)
        for route, (*_, inscription) in zip(routes, self._arcs, strict=True):
            if inscription != "1":
                x, y = route[len(route) // 2]
                axes.text(x, y, f" {inscription}", size=_FONT_SIZE)
        for node, transition in enumerate(self._transitions):
            (x, y), size, numbers = (
                centres[node],
                self._sizes[node],
                self._badges.get(transition, []),
            )
            fill = GREY if net.labels[transition] is None else LIGHT_GREY if numbers else "white"
            draw_box(axes, (x, y), size, "", fill=fill, outline=GREY)
            badge_width = _BADGE_SIZE * len(numbers)
            axes.text(x - badge_width / 2, y, self._labels[node], ha="center", va="center_baseline")
            for index, number in enumerate(numbers):
                left = x + size[0] / 2 - badge_width - 3 + index * _BADGE_SIZE
                _draw_badge(axes, left, y, number, rows[number - 1])
        for place, node in self._place_nodes.items():
            width, radius = 2.2 if net.final[place] else 0.8, _PLACE_SIZE[0] / 2
            axes.add_artist(Circle(centres[node], radius, fc="white", ec=DARK_GREY, lw=width))
            if net.initial[place]:
                axes.add_artist(Circle(centres[node], 2.5, color=DARK_GREY))
        x, y = centres[self._place_nodes[self._sources[0]]]
        for index, number in enumerate(self._badges.get(_START, ())):
            _draw_badge(axes, x + (index + 0.6) * _BADGE_SIZE, y - 4, number, rows[number - 1])


def _locate_rows(net: DeviationMap, rows: list[Any]) -> dict[int, list[int]]:
    """For each marked transition, the numbers of its rows."""
    locations, badges = defaultdict(list), defaultdict(list)
    for activity, kind, transition, count in sorted(net.locations, key=lambda entry: -entry[3]):
        locations[activity, kind].append((transition, count))
    for number, row in enumerate(rows, 1):
        frequent = locations[str(row.activity), row.kind][:_MAX_LOCATION_COUNT]
        for rank, (transition, count) in enumerate(frequent):
            if rank == 0 or count >= _MIN_LOCATION_SHARE * row.case_count:
                badges[transition].append(number)
    return dict(badges)


def _format_entry(row: Any) -> list[str]:
    share = format_share(row.case_share)
    lines = format_label(row.activity, _LIST_COLUMNS).split("\n")
    lines.append(f"{row.kind} in {row.case_count:,} case{'s' * (row.case_count != 1)} ({share})")
    if not pd.isna(row.lower):
        extra, lower, upper = (
            d.total_seconds() for d in (row.extra_duration, row.lower, row.upper)
        )
        if lower <= 0 <= upper:
            lines.append("no significant difference in duration")
        else:
            low, high = map(format_duration, sorted((abs(lower), abs(upper))))
            direction = "longer" if extra > 0 else "shorter"
            lines.append(f"{format_duration(abs(extra))} {direction} ({low} to {high})")
    return lines


def _draw_entry(
    axes: Axes, corner: Any, number: int, row: Any, lines: list[str], max_case_count: int
) -> None:
    left, top = corner[0] + 1.2 * _BADGE_SIZE, corner[1]
    _draw_badge(axes, corner[0], top + 4, number, row)
    for index, line in enumerate(lines):
        axes.text(left, top + index * _LINE_HEIGHT, line, size=_FONT_SIZE, va="top")
    width = _BAR_WIDTH * row.case_count / max_case_count
    bar_corner = left, top + len(lines) * _LINE_HEIGHT
    axes.add_artist(Rectangle(bar_corner, width, 3, color=_COLOURS[row.kind], lw=0))


def _draw_badge(axes: Axes, left: float, y: float, number: int, row: Any) -> None:
    x = left + _BADGE_SIZE / 2
    axes.add_artist(Circle((x, y), _BADGE_SIZE / 2 - 0.5, color=_COLOURS[row.kind], lw=0))
    axes.text(x, y, str(number), size=_FONT_SIZE, color="white", ha="center", va="center_baseline")


def view_deviations(deviations: pd.DataFrame, *, max_deviations: int = 10) -> None:
    """Show the picture of `draw_deviations`."""
    view_figure(draw_deviations(deviations, max_deviations=max_deviations))


def save_vis_deviations(
    deviations: pd.DataFrame, file_path: str | os.PathLike[str], *, max_deviations: int = 10
) -> None:
    """Write the picture of `draw_deviations` as SVG, PNG or PDF."""
    save_figure(draw_deviations(deviations, max_deviations=max_deviations), file_path)
