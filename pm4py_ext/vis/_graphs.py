"""Drawing boxes and arrows at the positions of a layered layout."""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyBboxPatch
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from numpy.typing import NDArray

from pm4py_ext.vis._figures import DARK_GREY, FONT_SIZE, GREY, create_figure

_POINTS_PER_INCH = 72
_LINE_HEIGHT = 1.25
_ARROW_LENGTH = 6.0


def create_graph_axes(width: float, height: float) -> Axes:
    """Axes that fill a new figure, measured in points with y growing downwards."""
    figure = create_figure(width / _POINTS_PER_INCH, height / _POINTS_PER_INCH, layout="none")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    return axes


def measure_box(text: str, font_size: float = FONT_SIZE) -> tuple[float, float]:
    """The width and height, in points, of a box that holds this text."""
    lines = text.split("\n")
    widest = max(sum(map(_measure_character, line)) for line in lines)
    return widest * font_size + 14, len(lines) * _LINE_HEIGHT * font_size + 9


@lru_cache(maxsize=4096)
def _measure_character(character: str) -> float:
    """In units of the font size."""
    if not character.isascii():
        return 1.0 if unicodedata.east_asian_width(character) in "WF" else 0.7
    font = FontProperties(family="DejaVu Sans", size=100)
    padded, padding = (
        text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
        for text in (f"|{character}|", "||")
    )
    return (padded - padding) / 100


def draw_box(
    axes: Axes,
    centre: Sequence[float] | NDArray[np.float64],
    size: tuple[float, float],
    text: str,
    *,
    fill: str = "white",
    outline: str = DARK_GREY,
    font_size: float = FONT_SIZE,
) -> None:
    (x, y), (width, height) = centre, size
    corner = (x - width / 2, y - height / 2)
    style = "round,pad=0,rounding_size=3"
    # add_artist, unlike add_patch, does not work out limits, which are fixed here.
    axes.add_artist(FancyBboxPatch(corner, width, height, style, fc=fill, ec=outline, lw=0.8))
    if text:
        axes.text(x, y, text, ha="center", va="center_baseline", size=font_size)


def draw_arrows(
    axes: Axes, routes: Sequence[NDArray[np.float64]], *, colours: Any = GREY, widths: Any = 0.8
) -> None:
    """Draw a layout's routes, with one colour and line width for all or one for each."""
    curves = [Path(route, [Path.MOVETO] + [Path.CURVE4] * (len(route) - 1)) for route in routes]
    lines = PathCollection(curves, facecolors="none", edgecolors=colours, linewidths=widths)
    heads = PolyCollection(
        [_compute_arrow_head(route) for route in routes], color=colours, linewidths=0.3
    )
    for collection in (lines, heads):
        collection.set_zorder(0.5)
        axes.add_collection(collection, autolim=False)


def _compute_arrow_head(route: NDArray[np.float64]) -> NDArray[np.float64]:
    tip = route[-1]
    along = tip - route[-2]
    along *= _ARROW_LENGTH / np.hypot(*along)
    across = np.array([-along[1], along[0]]) * 0.4
    return np.array([tip, tip - along + across, tip - along - across])
