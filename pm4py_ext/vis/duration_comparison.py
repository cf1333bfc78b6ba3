"""Survival curves and medians of the result of `compare_durations`."""

import os

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pm4py_ext._display import choose_time_unit, format_duration
from pm4py_ext.errors import InputError
from pm4py_ext.performance.result import DurationComparison
from pm4py_ext.vis._figures import (
    GREY,
    LIGHT_GREY,
    PALETTE,
    apply_style,
    create_figure,
    format_label,
    save_figure,
    view_figure,
)

_MAX_SITE_COUNT = 24
_CURVE_POINT_COUNT = 400
# The time axis ends where every coloured curve has fallen to this level.
_FINAL_SURVIVAL = 0.1


@apply_style
def draw_duration_comparison(comparison: DurationComparison) -> Figure:
    """Each site's Kaplan-Meier curve, beside its median duration with a 95% confidence interval.

    The 24 largest sites are drawn, and the largest seven of them in colour.

    Parameters
    ----------
    comparison : DurationComparison
        From `compare_durations`.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> fleet = px.simulate_clinic_fleet(sites_per_cluster=1, cases=100)
    >>> figure = px.draw_duration_comparison(px.compare_durations(fleet, site_key="case:site"))
    """
    if not isinstance(comparison, DurationComparison):
        raise InputError(
            f"comparison must be the result of compare_durations; got {type(comparison).__name__}."
        )
    sites = comparison.sites.nlargest(_MAX_SITE_COUNT, "case_count")
    colors = [*PALETTE[:-1], *[GREY] * _MAX_SITE_COUNT][: len(sites)]
    curves = list(map(comparison.get_survival_curve, sites.index))
    end = max(map(_find_curve_end, curves[: len(PALETTE) - 1])) or 1.0
    figure = create_figure(10.5, max(3.6, 1.2 + 0.3 * len(sites)))
    curve_axes, median_axes = figure.subplots(1, 2, width_ratios=(3, 2))
    _draw_curves(curve_axes, curves, colors, end)
    _draw_medians(median_axes, sites.assign(color=colors))
    if len(sites) < len(comparison.sites):
        figure.supxlabel(f"The {len(sites)} largest of {len(comparison.sites):,} sites", size=9)
    return figure


def view_duration_comparison(comparison: DurationComparison) -> None:
    """Show `draw_duration_comparison` in a notebook or a window."""
    view_figure(draw_duration_comparison(comparison))


def save_vis_duration_comparison(
    comparison: DurationComparison, file_path: str | os.PathLike[str]
) -> None:
    """Save `draw_duration_comparison` as an SVG, PNG or PDF file."""
    save_figure(draw_duration_comparison(comparison), file_path)


def _find_curve_end(curve: pd.Series) -> float:
    index = min(np.count_nonzero(curve > _FINAL_SURVIVAL), len(curve) - 1)
    return 1.05 * curve.index[index].total_seconds()


def _draw_curves(axes: Axes, curves: list[pd.Series], colors: list[str], end: float) -> None:
    unit, unit_seconds = choose_time_unit(end)
    for curve, color in reversed(list(zip(curves, colors, strict=True))):
        seconds = curve.index.total_seconds().to_numpy()
        grid = np.linspace(0, min(end, seconds[-1]), _CURVE_POINT_COUNT)
        survival = curve.to_numpy()[np.searchsorted(seconds, grid, side="right") - 1]
        times = np.append(0, grid / unit_seconds)
        width = 0.5 if color == GREY else 1.6
        axes.plot(times, np.append(1, survival), drawstyle="steps-post", color=color, lw=width)
    axes.axhline(0.5, color=LIGHT_GREY, zorder=0)
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.set(
        title="Share of cases not yet finished",
        xlabel=f"{unit.title()} since the case started",
        xlim=(-0.01 * end / unit_seconds, end / unit_seconds),
        ylim=(0, 1.02),
    )


def _draw_medians(axes: Axes, sites: pd.DataFrame) -> None:
    sites = sites.sort_values("median", kind="stable")
    medians, lowers, uppers = (
        sites[name].dt.total_seconds().to_numpy() for name in ("median", "lower", "upper")
    )
    end = 1.05 * np.nanmax([*medians, *lowers, *uppers, 1])
    unit, unit_seconds = choose_time_unit(end)
    rows = np.arange(len(sites))
    uppers = np.nan_to_num(uppers, nan=end)
    colors = sites["color"].tolist()
    axes.hlines(rows, lowers / unit_seconds, uppers / unit_seconds, colors, linewidth=1.6)
    axes.scatter(medians / unit_seconds, rows, color=colors, zorder=3, clip_on=False)
    labels = [
        f"{format_label(name, 30)} ({count:,} case{'s' * (count != 1)}): "
        + ("not reached" if np.isnan(median) else format_duration(median))
        for name, count, median in zip(sites.index, sites["case_count"], medians, strict=True)
    ]
    axes.set_yticks(rows, labels)
    for label, color in zip(axes.get_yticklabels(), colors, strict=True):
        label.set_color(color)
    axes.set(
        title="Median duration, with 95% interval",
        xlabel=unit.title(),
        xlim=(0, end / unit_seconds),
        ylim=(-0.7, len(sites) - 0.3),
    )
