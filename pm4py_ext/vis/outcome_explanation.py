"""The factors of an outcome explanation: each level's rate with its confidence interval."""

import os
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from pm4py_ext._options import check_count
from pm4py_ext.discovery.outcomes.result import OutcomeExplanation, format_rate
from pm4py_ext.errors import InputError
from pm4py_ext.vis._figures import (
    BLUE,
    DARK_GREY,
    GREY,
    LIGHT_GREY,
    ORANGE,
    apply_style,
    create_figure,
    format_label,
    save_figure,
    view_figure,
)

DEFAULT_MAX_FACTORS = 5
_MAX_LEVEL_COUNT = 9
_LABEL_WIDTH = 48
# In inches.
_FIGURE_WIDTH, _ROW_HEIGHT, _MARGIN_HEIGHT = 8.5, 0.2, 1.3


@apply_style
def draw_outcome_explanation(
    explanation: OutcomeExplanation, *, max_factors: int = DEFAULT_MAX_FACTORS
) -> Figure:
    """The outcome's rate at each level of the most important factors.

    Parameters
    ----------
    explanation : OutcomeExplanation
        From `explain_outcome`.
    max_factors : int
        How many factors are drawn. Of many categories, the nine that differ most are.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> explanation = px.explain_outcome(px.simulate_procurement_log(500), "Run Tender")
    >>> figure = px.draw_outcome_explanation(explanation)
    """
    if not isinstance(explanation, OutcomeExplanation):
        raise InputError(
            f"explanation must be the result of explain_outcome; got {type(explanation).__name__}."
        )
    groups = [levels for _, levels in explanation.factors.groupby("name", sort=False)]
    groups = groups[: check_count("max_factors", max_factors)]
    shown = [_select_levels(levels, explanation.rate) for levels in groups]
    row_count = sum(len(levels) + 1.5 for levels in shown)
    figure = create_figure(_FIGURE_WIDTH, _MARGIN_HEIGHT + _ROW_HEIGHT * row_count)
    figure.suptitle(format_label(explanation.headline, 85), x=0.01, ha="left", weight="bold")
    axes = figure.add_subplot()
    if not groups:
        axes.set_axis_off()
        axes.text(0, 0.5, "No single attribute makes a difference on held-out cases.")
        return figure

    position = 0.0
    for all_levels, levels in zip(groups, shown, strict=True):
        position = _draw_factor(axes, levels, len(all_levels), position, explanation.rate)
    axes.axvline(explanation.rate, color=GREY, linestyle="--", linewidth=0.8, zorder=1)
    table = pd.concat(shown)
    limit = min(table["upper"].max(), 1.4 * table[["rate", "adjusted_rate"]].max().max())
    axes.set(xlim=(-0.015 * limit, 1.02 * limit), ylim=(position - 0.8, -0.6), yticks=[])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x", color=LIGHT_GREY)
    axes.set_axisbelow(True)
    axes.spines["left"].set_visible(False)
    handles = {
        "rate, with its 95% interval": Line2D([], [], color=DARK_GREY, marker="o", markersize=4),
        "with the other factors equal": Line2D([], [], color=DARK_GREY, marker="|", linestyle=""),
        "all cases": Line2D([], [], color=GREY, linestyle="--", linewidth=0.8),
    }
    figure.legend(handles.values(), list(handles), loc="outside lower center", ncols=3)
    return figure


def view_outcome_explanation(
    explanation: OutcomeExplanation, *, max_factors: int = DEFAULT_MAX_FACTORS
) -> None:
    """Show `draw_outcome_explanation` in a notebook or a window."""
    view_figure(draw_outcome_explanation(explanation, max_factors=max_factors))


def save_vis_outcome_explanation(
    explanation: OutcomeExplanation,
    file_path: str | os.PathLike[str],
    *,
    max_factors: int = DEFAULT_MAX_FACTORS,
) -> None:
    """Save `draw_outcome_explanation` as an SVG, PNG or PDF file."""
    save_figure(draw_outcome_explanation(explanation, max_factors=max_factors), file_path)


def _select_levels(levels: pd.DataFrame, base_rate: float) -> pd.DataFrame:
    """The levels whose rates differ most significantly from `base_rate`, in their order."""
    scores = (levels["rate"] - base_rate).abs() * np.sqrt(levels["case_count"])
    return levels.loc[scores.nlargest(_MAX_LEVEL_COUNT).index.sort_values()]


def _draw_factor(
    axes: Axes, levels: pd.DataFrame, level_count: int, top: float, base_rate: float
) -> float:
    """Draw a heading at `top` and a row for each level. Returns the next heading's position."""
    heading = levels["name"].iloc[0]
    if len(levels) < level_count:
        heading += f" ({len(levels)} of {level_count} values)"
    if levels["may_be_post_hoc"].any():
        heading += ", possibly recorded afterwards"
    positions = top + 1 + np.arange(len(levels))
    colors = np.select(
        [levels["lower"] > base_rate, levels["upper"] < base_rate], [ORANGE, BLUE], GREY
    )
    axes.hlines(positions, levels["lower"], levels["upper"], colors=colors.tolist(), linewidth=1.5)
    axes.scatter(levels["rate"], positions, c=colors, s=22, zorder=3)
    axes.scatter(levels["adjusted_rate"], positions, c=DARK_GREY, marker="|", s=60, lw=1, zorder=4)
    transform = axes.get_yaxis_transform()
    style: dict[str, Any] = {"transform": transform, "va": "center"}
    background = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    axes.text(
        0, top, format_label(heading), weight="bold", bbox=background, in_layout=False, **style
    )
    for position, level in zip(positions, levels.itertuples(), strict=True):
        label = format_label(level.level)
        label = label if len(label) <= _LABEL_WIDTH else f"{label[: _LABEL_WIDTH - 1]}…"
        axes.text(-0.01, position, label, ha="right", **style)
        axes.text(1.01, position, f"{format_rate(level.rate)} of {level.case_count:,}", **style)
    return float(positions[-1] + 1.5)
