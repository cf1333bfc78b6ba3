"""Change points as timelines of the rates that changed."""

import os

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from pm4py_ext.conformance.drift.changes import Change
from pm4py_ext.conformance.drift.detection import PERSPECTIVES
from pm4py_ext.errors import InputError
from pm4py_ext.vis import _figures

# In inches.
_WIDTH, _PANEL_HEIGHT = 9.0, 1.6
_TITLE_CHARACTER_COUNT = 120
_COLORS = dict(zip(PERSPECTIVES, _figures.PALETTE, strict=False))


@_figures.apply_style
def draw_change_points(change_points: pd.DataFrame) -> Figure:
    """Draw a timeline for each change point: the rate that changed most clearly, over the log.

    The vertical line is the change point. The dashed lines are the rates before and after it.

    Parameters
    ----------
    change_points : DataFrame
        The result of `discover_change_points`, or some of its rows.

    Returns
    -------
    matplotlib.figure.Figure
    """
    if not {"time", "perspective", "changes"} <= set(getattr(change_points, "columns", ())):
        raise InputError(
            "change_points must be a result of discover_change_points, with its columns 'time', "
            f"'perspective' and 'changes'; got {type(change_points).__name__} without them."
        )
    figure = _figures.create_figure(_WIDTH, 0.4 + _PANEL_HEIGHT * len(change_points))
    if change_points.empty:
        figure.text(0.5, 0.5, "No change was found.", ha="center", va="center")
        return figure
    panels = figure.subplots(len(change_points), sharex=True, squeeze=False)[:, 0]
    for axes, point in zip(panels, change_points.to_dict("records"), strict=True):
        _draw_timeline(axes, point["time"], point["perspective"], point["changes"][0])
    locator = AutoDateLocator()
    panels[-1].xaxis.set_major_locator(locator)
    panels[-1].xaxis.set_major_formatter(ConciseDateFormatter(locator))
    return figure


def view_change_points(change_points: pd.DataFrame) -> None:
    """Show the picture of `draw_change_points`."""
    _figures.view_figure(draw_change_points(change_points))


def save_vis_change_points(change_points: pd.DataFrame, file_path: str | os.PathLike[str]) -> None:
    """Save the picture of `draw_change_points` as SVG, PNG or PDF, by the file's extension."""
    _figures.save_figure(draw_change_points(change_points), file_path)


def _draw_timeline(axes: Axes, time: pd.Timestamp, perspective: str, change: Change) -> None:
    timeline, color = change.timeline.tz_localize(None), _COLORS[perspective]
    marks = pd.DatetimeIndex([change.first_start, time, max(change.last_start, time)])
    first, split, last = marks.tz_localize(None).to_numpy()
    axes.plot(timeline.index, timeline.to_numpy(), color=color, marker=".", clip_on=False)
    axes.axvline(split, color=_figures.DARK_GREY, linewidth=1)
    for span, cases in (([first, split], change.before), ([split, last], change.after)):
        axes.plot(span, [cases.rate] * 2, color=_figures.GREY, linestyle="--", linewidth=1)
    description = _figures.format_label(change.description, _TITLE_CHARACTER_COUNT)
    title = f"{time.day} {time:%B %Y}: {perspective}\n{description}"
    axes.set_title(title, size=_figures.FONT_SIZE)
    axes.set(ylim=(-0.04, 1.04), yticks=[0, 0.5, 1])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.tick_params(labelbottom=True)
