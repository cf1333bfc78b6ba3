"""What all pictures share: their style, and how they are shown and saved.

A `draw_*` function is decorated with `@apply_style`, starts from `create_figure` and passes labels
through `format_label`. Its `view_*` calls `view_figure`, and its `save_vis_*` calls `save_figure`.
"""

import io
import os
import re
import sys
import textwrap
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.figure import Figure

from pm4py_ext._files import write_atomically
from pm4py_ext._options import check_choice

DARK_GREY = "#1f2933"
GREY = "#7b8794"
LIGHT_GREY = "#e4e7eb"
BLUE = "#1f6fb2"
LIGHT_BLUE = "#e3f0fa"
ORANGE = "#d9730d"
LIGHT_ORANGE = "#fdebd3"
GREEN = "#1b8a5a"
RED = "#c0392b"
PALETTE = (BLUE, ORANGE, GREEN, "#8e5bb5", RED, "#0f9ba8", "#8a6d3b", GREY)
FONT_SIZE = 9

# matplotlib's settings are global, and the report draws from two threads.
_STYLE_LOCK = threading.RLock()
_DOTS_PER_INCH = 150
_MAX_SIDE_PIXELS = 8000
# Used where installed, for the scripts that matplotlib's own font lacks.
_FALLBACK_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Hiragino Sans", "Arial Unicode MS")
# Without dates, the same picture gives the same file.
_METADATA: dict[str, dict[str, None]] = {
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "png": {},
    "pdf": {"CreationDate": None},
}


@cache
def _get_style() -> dict[Any, Any]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    fallbacks = [name for name in _FALLBACK_FONTS if name in installed]
    return {
        "font.family": ["DejaVu Sans", *fallbacks, "sans-serif"],
        "font.size": FONT_SIZE,
        "text.parse_math": False,
        "text.usetex": False,
        "text.color": DARK_GREY,
        "axes.formatter.use_mathtext": False,
        "axes.edgecolor": GREY,
        "axes.prop_cycle": mpl.rcsetup.cycler(color=PALETTE),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlelocation": "left",
        "legend.frameon": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "pm4py_ext",
        "pdf.fonttype": 42,
    }


@contextmanager
def _use_style() -> Iterator[None]:
    with _STYLE_LOCK, mpl.rc_context(_get_style()):
        yield


#: Decorator of `draw_*` functions. Under it no text is read as mathematics, so log axes need a
#: plain formatter such as `"{x:g}"`.
apply_style = _use_style()


class StyledFigure(Figure):
    """A figure that keeps our style when it is rendered later, and shows itself in notebooks."""

    def draw(self, renderer: Any) -> None:
        # Tick labels are made as late as this.
        with _use_style():
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        return render_figure(self, "png")


def create_figure(width: float, height: float, *, layout: Any = "constrained") -> Figure:
    """An empty figure of this size in inches, unknown to pyplot."""
    return StyledFigure(figsize=(width, height), layout=layout, facecolor="white")


def format_label(label: object, width: int | None = None) -> str:
    """A user's label on one line, or wrapped at spaces to `width` characters. Never cut."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", str(label))
    if width is None:
        return text
    return textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False)


def render_figure(figure: Figure, file_format: str) -> bytes:
    """The figure as the bytes of an SVG, PNG or PDF file."""
    content = io.BytesIO()
    dpi = min(_DOTS_PER_INCH, _MAX_SIDE_PIXELS / max(figure.get_size_inches()))
    with _use_style(), warnings.catch_warnings():
        if file_format == "svg":
            # SVG keeps text as text, so the viewer's fonts draw it.
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(content, format=file_format, dpi=dpi, metadata=_METADATA[file_format])
    return content.getvalue()


def save_figure(figure: Figure, file_path: str | os.PathLike[str]) -> None:
    """Write the figure in the format that the file's extension names."""
    extension = Path(file_path).suffix.lower()
    check_choice("The ending of file_path", extension, (f".{name}" for name in _METADATA))
    with write_atomically(file_path) as file:
        file.write(render_figure(figure, extension[1:]))


def view_figure(figure: Figure) -> None:
    """Show the figure inline in a notebook, and elsewhere in a matplotlib window."""
    if "ipykernel" in sys.modules:
        from IPython.display import Image, display

        display(Image(render_figure(figure, "png"), retina=True))
        return
    from matplotlib import pyplot

    get_figure: Any = lambda **_: figure  # noqa: E731
    pyplot.figure(FigureClass=get_figure)
    pyplot.show()
    if not pyplot.isinteractive():
        pyplot.close(figure)
