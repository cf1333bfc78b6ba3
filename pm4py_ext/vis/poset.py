"""Posets as Hasse diagrams: an arrow for each direct step, and none between concurrent events."""

import os
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pm4py_ext._options import check_count
from pm4py_ext.conformance.posets.model import PosetModel, as_poset
from pm4py_ext.conformance.posets.poset import Poset, list_event_covers
from pm4py_ext.errors import LimitError
from pm4py_ext.vis._figures import (
    BLUE,
    DARK_GREY,
    GREY,
    LIGHT_BLUE,
    apply_style,
    format_label,
    save_figure,
    view_figure,
)
from pm4py_ext.vis._graphs import create_graph_axes, draw_arrows, draw_box, measure_box
from pm4py_ext.vis._layout import compute_layered_layout

_LABEL_WIDTH = 18
_TITLE_HEIGHT = 20.0
_FOOTER_HEIGHT = 34.0
_MARGIN = 12.0
_MIN_PANEL_WIDTH = 120.0
_MIN_FIGURE_WIDTH = 300.0
# A larger tie is listed in one box, since its arrows would hide everything else.
_MAX_DRAWN_TIE_SIZE = 5


@apply_style
def draw_poset(poset: Any, *, max_variants: int = 4, max_events: int = 400) -> Figure:
    """Draw a poset, or the likeliest variants of a model side by side.

    Parameters
    ----------
    poset : PosetModel, Poset, text in the notation, or networkx DAG
    max_variants : int
        How many of a model's variants to draw.
    max_events : int
        The largest variant to draw.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pm4py_ext as px
    >>> [text.get_text() for text in px.draw_poset("a;(b*c)").axes[0].texts][:3]
    ['a', 'b', 'c']
    """
    max_variants = check_count("max_variants", max_variants)
    max_events = check_count("max_events", max_events)
    footer = "Time runs downwards. Blue events are concurrent with some other."
    if isinstance(poset, PosetModel):
        shown = list(poset.support().items())[:max_variants]
        titled = [(f"{100 * weight:.3g}% of executions", variant) for variant, weight in shown]
        if hidden := len(poset.support()) - len(shown):
            rest = 1 - sum(weight for _, weight in shown)
            footer += f"\nNot shown: {hidden:,} more variant(s), {100 * rest:.3g}% of executions."
    else:
        titled = [("", as_poset(poset))]
    if (size := max(variant.size for _, variant in titled)) > max_events:
        raise LimitError(
            f"A variant has {size:,} events, more than max_events={max_events:,}. Raise max_events."
        )

    diagrams = [_build_diagram(variant) for _, variant in titled]
    sizes = [[measure_box(text) for text, _ in boxes] for boxes, _ in diagrams]
    layouts = [
        compute_layered_layout(s, edges) for s, (_, edges) in zip(sizes, diagrams, strict=True)
    ]
    widths = np.array([max(layout.width, _MIN_PANEL_WIDTH) for layout in layouts])
    widths *= max(_MIN_FIGURE_WIDTH + 2 * _MARGIN, widths.sum()) / widths.sum()
    top = _TITLE_HEIGHT * bool(titled[0][0])
    bottom = top + max(layout.height for layout in layouts)
    axes = create_graph_axes(widths.sum(), bottom + _FOOTER_HEIGHT)
    for panel, (layout, middle) in enumerate(
        zip(layouts, widths.cumsum() - widths / 2, strict=True)
    ):
        shift = np.array([middle - layout.width / 2, top])
        for (text, concurrent), centre, box in zip(
            diagrams[panel][0], layout.centres, sizes[panel], strict=True
        ):
            fill, outline = (LIGHT_BLUE, BLUE) if concurrent else ("white", DARK_GREY)
            draw_box(axes, centre + shift, box, text, fill=fill, outline=outline)
        draw_arrows(axes, [route + shift for route in layout.routes])
        axes.text(middle, _MARGIN, titled[panel][0], ha="center", va="top", weight="bold")
    axes.text(_MARGIN, bottom, footer, va="top", size=8, color=GREY)
    return axes.figure  # type: ignore[return-value]


def view_poset(poset: Any, *, max_variants: int = 4, max_events: int = 400) -> None:
    """Show the picture of `draw_poset`."""
    view_figure(draw_poset(poset, max_variants=max_variants, max_events=max_events))


def save_vis_poset(
    poset: Any, file_path: str | os.PathLike[str], *, max_variants: int = 4, max_events: int = 400
) -> None:
    """Save the picture of `draw_poset` as SVG, PNG or PDF, by the ending of `file_path`."""
    save_figure(draw_poset(poset, max_variants=max_variants, max_events=max_events), file_path)


def _build_diagram(poset: Poset) -> tuple[list[tuple[str, bool]], list[tuple[int, int]]]:
    """Boxes, as their text and whether they are concurrent with anything, and the arrows."""
    boxes: list[tuple[str, bool]] = []
    box_of_event: list[int] = []
    for block in poset.blocks:
        if block.is_tie and block.size > _MAX_DRAWN_TIE_SIZE:
            lines = [f"{block.size} in any order:", *map(format_label, block.activities)]
            box_of_event += [len(boxes)] * block.size
            boxes.append(("\n".join(lines), True))
        else:
            box_of_event += range(len(boxes), len(boxes) + block.size)
            boxes += [
                (format_label(name, _LABEL_WIDTH), block.size > 1) for name in block.activities
            ]
    edges = {
        (box_of_event[before], box_of_event[after]) for before, after in list_event_covers(poset)
    }
    return boxes or [("(no events)", False)], sorted(edges)
