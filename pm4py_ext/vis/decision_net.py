"""The picture of a Petri net with its decisions and rules."""

import os
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from numpy.typing import NDArray

from pm4py_ext.discovery.decision_net import DecisionNet
from pm4py_ext.discovery.points import find_next_labels
from pm4py_ext.discovery.printout import format_heading, format_rule
from pm4py_ext.discovery.summaries import DecisionSummary
from pm4py_ext.errors import ModelError
from pm4py_ext.petri.net import EncodedNet
from pm4py_ext.vis._figures import (
    DARK_GREY,
    FONT_SIZE,
    GREY,
    LIGHT_BLUE,
    LIGHT_ORANGE,
    ORANGE,
    apply_style,
    format_label,
    save_figure,
    view_figure,
)
from pm4py_ext.vis._graphs import create_graph_axes, draw_arrows, draw_box, measure_box
from pm4py_ext.vis._layout import Layout, compute_layered_layout

# In points. At 1,100 pixels, the text of a picture this wide is 10 pixels high.
MAX_WIDTH = 1000
_MAX_TRANSITION_COUNT, _MIN_TRANSITION_COUNT = 100, 5
_PLACE_SIZE, _DECISION_SIZE, _SILENT_SIZE = (11.0, 11.0), (20.0, 20.0), (16.0, 6.0)
_MARGIN, _LINE_HEIGHT, _ENTRY_GAP = 12.0, 12.0, 10.0
_LABEL_COLUMNS, _TEXT_COLUMNS = 14, 120
_MAX_LISTED_DECISIONS, _MAX_LISTED_RULES, _MAX_LISTED_ACTIVITIES = 25, 3, 12
_LEGEND = (
    "Numbered circles are decisions, filled where there is a rule. Places that ask the same "
    "question share a number. Grey bars are silent transitions."
)


@dataclass(frozen=True)
class _Drawing:
    """The drawn part of a net. The nodes of `layout` are its places and then its transitions."""

    places: NDArray[np.intp]
    transitions: NDArray[np.intp]
    labels: list[str | None]
    sizes: list[tuple[float, float]]
    arc_weights: list[int]
    layout: Layout


@apply_style
def draw_decision_net(
    decision_net: DecisionNet, *, rules: bool = True, complete: bool = False
) -> Figure:
    """The net from top to bottom, with the decisions numbered as in `.decisions`.

    In SVG, a circle of decision N has the id `decision-N`.

    Parameters
    ----------
    decision_net : DecisionNet
        From `discover_decision_net`.
    rules : bool
        Whether the decisions' commonest outcomes and strongest rules are listed below the net.
    complete : bool
        Draw every transition. By default the rarest are omitted from a net that would be too wide
        to read on a screen.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> figure = px.draw_decision_net(px.discover_decision_net(px.simulate_procurement_log(100)))
    """
    if not isinstance(decision_net, DecisionNet):
        raise ModelError(
            f"decision_net must come from discover_decision_net; got {type(decision_net).__name__}."
        )
    drawing = _fit_drawing(decision_net, complete)
    caption = _write_caption(decision_net, len(drawing.transitions))
    largest = sorted(decision_net.summaries, key=lambda summary: -summary.instances)
    listed = sorted(largest[: _MAX_LISTED_DECISIONS * rules], key=lambda summary: summary.number)
    entries = [(summary, _write_entry(summary)) for summary in listed]
    lines = [*caption, *(line for _, entry in entries for line in entry)]
    indent = _MARGIN + _DECISION_SIZE[0] + 6
    width = max(drawing.layout.width, indent + measure_box("\n".join(lines))[0])
    height = drawing.layout.height + len(lines) * _LINE_HEIGHT + (len(entries) + 1) * _ENTRY_GAP
    axes = create_graph_axes(width, height + _MARGIN)

    _draw_net(axes, decision_net, drawing)
    top = _draw_lines(axes, _MARGIN, drawing.layout.height, caption, GREY)
    for summary, entry in entries:
        _draw_badge(axes, (_MARGIN + _DECISION_SIZE[0] / 2, top + _ENTRY_GAP + 5), summary)
        top = _draw_lines(axes, indent, top + _ENTRY_GAP, entry, DARK_GREY)
    return cast(Figure, axes.figure)


def _fit_drawing(decision_net: DecisionNet, complete: bool) -> _Drawing:
    """Wrap the labels, then omit rare transitions, until the net is at most `MAX_WIDTH` wide."""
    net, decision_places = decision_net.tracker.net, decision_net.tracker.places
    ranking = _rank_transitions(decision_net)
    count = len(ranking) if complete else min(len(ranking), _MAX_TRANSITION_COUNT)
    drawing = _lay_out_net(net, decision_places, ranking[:count], None)
    while drawing.layout.width > MAX_WIDTH:
        drawing = _lay_out_net(net, decision_places, ranking[:count], _LABEL_COLUMNS)
        if complete or count <= _MIN_TRANSITION_COUNT:
            break
        count = int(0.85 * count)
    return drawing


def _rank_transitions(decision_net: DecisionNet) -> NDArray[np.intp]:
    """Transitions by decreasing use, each after one that marks an input place of it."""
    net, tracker = decision_net.tracker.net, decision_net.tracker
    counts = np.full(len(net.transitions), np.inf)
    for place, point in zip(tracker.places, decision_net.points, strict=True):
        by_label = dict(zip(point.outcomes, point.opening_model.counts, strict=True))
        for index in np.flatnonzero(net.consume[:, place]):
            labels = find_next_labels([net.transitions[index]], decision_net.final_marking)
            counts[index] = sum(by_label.get(label, 0) for label in labels)
    ranking, is_ranked = [], np.zeros(len(counts), dtype=np.bool_)
    is_reached = net.consume[:, net.initial > 0].any(axis=1)
    for _ in counts:
        ranking.append(int(np.where(is_ranked, -2, np.where(is_reached, counts, -1)).argmax()))
        is_ranked[ranking[-1]] = True
        is_reached |= net.consume[:, net.produce[ranking[-1]] > 0].any(axis=1)
    return np.array(ranking, dtype=np.intp)


def _lay_out_net(
    net: EncodedNet,
    decision_places: list[int],
    transitions: NDArray[np.intp],
    label_columns: int | None,
) -> _Drawing:
    transitions = np.sort(transitions)
    consume, produce = net.consume[transitions], net.produce[transitions]
    places = np.flatnonzero((consume + produce).any(axis=0) | (net.initial > 0))
    consume, produce = consume[:, places], produce[:, places]
    labels = [net.labels[index] for index in transitions]
    texts = [None if label is None else format_label(label, label_columns) for label in labels]
    sizes = [_DECISION_SIZE if place in decision_places else _PLACE_SIZE for place in places]
    sizes += [_SILENT_SIZE if text is None else measure_box(text) for text in texts]
    edges = [(place, len(places) + t) for t, place in np.argwhere(consume).tolist()]
    edges += [(len(places) + t, place) for t, place in np.argwhere(produce).tolist()]
    roots = np.flatnonzero(net.initial[places]).tolist()
    layout = compute_layered_layout(sizes, edges, roots=roots, layer_gap=20)
    arc_weights = [*consume[consume > 0], *produce[produce > 0]]
    return _Drawing(places, transitions, texts, sizes, arc_weights, layout)


def _write_caption(decision_net: DecisionNet, drawn_count: int) -> list[str]:
    net, sentences = decision_net.tracker.net, [_LEGEND]
    if drawn_count < len(net.transitions):
        sentences.append(
            f"The {drawn_count} most used of {len(net.transitions)} transitions are drawn."
        )
    if net.has_special_arcs:
        sentences.append("Reset and inhibitor arcs are not drawn.")
    if missing := decision_net.missing_activities:
        names = ", ".join(map(str, missing[:_MAX_LISTED_ACTIVITIES]))
        more = len(missing) - _MAX_LISTED_ACTIVITIES
        sentences.append(f"Not in the net: {names}{f' and {more} more' * (more > 0)}.")
    return format_label(" ".join(sentences), _TEXT_COLUMNS).splitlines()


def _write_entry(summary: DecisionSummary) -> list[str]:
    shares = " · ".join(summary.format_shares()) or "No case comes here."
    rules = map(format_rule, summary.rank_rules()[:_MAX_LISTED_RULES])
    paragraphs = [format_heading(summary), shares, *(f"→ {rule}" for rule in rules)]
    wrapped = (format_label(text, _TEXT_COLUMNS) for text in paragraphs)
    # SVG would drop ordinary spaces at the start of a line.
    return "\n".join(text.replace("\n", "\n" + "\u00a0" * 4) for text in wrapped).split("\n")


def _draw_lines(axes: Axes, left: float, top: float, lines: list[str], colour: str) -> float:
    """Returns the y below the last line."""
    for row, line in enumerate(lines):
        axes.text(left, top + row * _LINE_HEIGHT, line, size=FONT_SIZE, va="top", color=colour)
    return top + len(lines) * _LINE_HEIGHT


def _draw_net(axes: Axes, decision_net: DecisionNet, drawing: _Drawing) -> None:
    net, layout = decision_net.tracker.net, drawing.layout
    draw_arrows(axes, layout.routes)
    for route, weight in zip(layout.routes, drawing.arc_weights, strict=True):
        if weight > 1:
            x, y = route[len(route) // 2]
            axes.text(x, y, f" {weight}", size=FONT_SIZE, va="center")
    summaries = {point.name: point.summary for point in decision_net.points}
    centres = {}
    for place, centre, size in zip(drawing.places, layout.centres, drawing.sizes, strict=False):
        _draw_place(axes, centre, size[0] / 2, net.initial[place], net.final[place])
        centres[net.places[place].name] = centre
    for summary in dict.fromkeys(summaries.values()):
        drawn = [centres[name] for name in summary.places if name in centres]
        for index, centre in enumerate(drawn):
            _draw_badge(axes, centre, summary, None if index else f"decision-{summary.number}")
    for node, label in enumerate(drawing.labels, len(drawing.places)):
        fill, outline = (GREY, GREY) if label is None else (LIGHT_BLUE, DARK_GREY)
        size = drawing.sizes[node]
        draw_box(axes, layout.centres[node], size, label or "", fill=fill, outline=outline)


def _draw_place(axes: Axes, centre: Any, radius: float, initial: int, final: int) -> None:
    axes.add_artist(Circle(centre, radius, fc="white", ec=DARK_GREY, lw=2.2 if final else 0.8))
    if initial:
        axes.add_artist(Circle(centre, 2.5, color=DARK_GREY))
        text = "start" if initial == 1 else f"start: {initial} tokens"
        axes.text(centre[0] + radius + 3, centre[1], text, size=FONT_SIZE, va="center")


def _draw_badge(axes: Axes, centre: Any, summary: DecisionSummary, gid: str | None = None) -> None:
    radius = _DECISION_SIZE[0] / 2
    axes.add_artist(Circle(centre, radius, fc=LIGHT_ORANGE if summary.rules else "white", lw=0))
    text = str(summary.number)
    axes.text(centre[0], centre[1], text, size=FONT_SIZE, ha="center", va="center_baseline")
    # Nearly transparent and above the number, so that the whole circle takes a click.
    axes.add_artist(Circle(centre, radius, fc="#ffffff01", ec=ORANGE, lw=1.3, zorder=4, gid=gid))


def view_decision_net(
    decision_net: DecisionNet, *, rules: bool = True, complete: bool = False
) -> None:
    """Show the picture of `draw_decision_net`."""
    view_figure(draw_decision_net(decision_net, rules=rules, complete=complete))


def save_vis_decision_net(
    decision_net: DecisionNet,
    file_path: str | os.PathLike[str],
    *,
    rules: bool = True,
    complete: bool = False,
) -> None:
    """Write the picture of `draw_decision_net` as SVG, PNG or PDF."""
    save_figure(draw_decision_net(decision_net, rules=rules, complete=complete), file_path)
