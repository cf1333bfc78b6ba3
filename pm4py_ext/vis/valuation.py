"""Pictures of trace values and of acquisitions."""

import os

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pm4py_ext.errors import InputError
from pm4py_ext.valuation.acquisition import Acquisition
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

_MILLINATS_PER_NAT = 1000
_BIN_COUNT = 50
_MAX_POINT_COUNT = 1000


@apply_style
def draw_trace_values(values: pd.Series) -> Figure:
    """A histogram of trace values, with the harmful cases set apart.

    Parameters
    ----------
    values : Series
        From `value_traces` or `value_archive`.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> log = px.simulate_procurement_log(100)
    >>> figure = px.draw_trace_values(px.value_archive(log, log))
    """
    millinats = _check_values(values) * _MILLINATS_PER_NAT
    width = np.ptp(np.append(millinats, 0)) / _BIN_COUNT or 1
    # Zero is an edge, so that no bar mixes helpful cases with harmful ones.
    bins, counts = np.unique(np.floor(millinats / width), return_counts=True)
    figure = create_figure(6.4, 3.4)
    axes = figure.subplots()
    for side, colour, name in ((bins < 0, ORANGE, "harm"), (bins >= 0, BLUE, "help or do nothing")):
        if side.any():
            label = f"{counts[side].sum():,} {name} ({counts[side].sum() / len(millinats):.0%})"
            axes.bar(
                bins[side] * width, counts[side], width, align="edge", color=colour, label=label
            )
    axes.axvline(0, color=DARK_GREY, linewidth=0.8)
    if counts.max() > 100 * counts.min():
        axes.set_yscale("log")
        axes.set_ylim(bottom=0.5)
        axes.minorticks_off()
    else:
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.set(
        title=f"What each of {len(millinats):,} cases is worth to the model",
        xlabel="Fall in log loss (millinats)",
        ylabel="Cases (log scale)" if axes.get_yscale() == "log" else "Cases",
    )
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def _check_values(values: pd.Series) -> np.ndarray:
    if not isinstance(values, pd.Series) or not pd.api.types.is_numeric_dtype(values):
        raise InputError(
            f"values must be a numeric Series, as from value_traces; got {type(values).__name__}."
        )
    numbers = values.to_numpy(dtype=float, na_value=np.nan)
    if not len(numbers) or not np.isfinite(numbers).all():
        raise InputError("values must hold at least one number, and none missing or infinite.")
    return numbers


@apply_style
def draw_acquisition(acquisition: Acquisition) -> Figure:
    """Gain against spend, under the ceiling and beside the band of random batches.

    Parameters
    ----------
    acquisition : Acquisition
        From `acquire_traces` or `sample_log`.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> figure = px.draw_acquisition(px.sample_log(px.simulate_procurement_log(100)))
    """
    if not isinstance(acquisition, Acquisition):
        raise InputError(
            "acquisition must be the result of acquire_traces or sample_log; "
            f"got {type(acquisition).__name__}."
        )
    band = acquisition.random_band() * _MILLINATS_PER_NAT
    path = np.vstack([[0, 0], acquisition.steps[["spent", "gain"]] * [1, _MILLINATS_PER_NAT]])
    shown = np.rint(np.linspace(0, 1, _MAX_POINT_COUNT) ** 2 * (len(path) - 1)).astype(int)
    count = len(acquisition.cases)
    reached = f", {acquisition.efficiency:.1%} of the ceiling" if acquisition.ceiling else ""

    figure = create_figure(6.4, 3.8)
    axes = figure.subplots()
    axes.plot(
        *path[np.unique(shown)].T,
        color=BLUE,
        linewidth=2,
        marker="o",
        markevery=[-1],
        zorder=3,
        clip_on=False,
        label=f"Chosen: {format_label(acquisition.rule)}",
    )
    axes.plot(band.index, band["mean"], color=GREY, label="Random: mean")
    axes.fill_between(band.index, band["low"], band["high"], color=LIGHT_GREY, label="Random: 90%")
    ceiling = np.full(len(band), acquisition.ceiling * _MILLINATS_PER_NAT)
    axes.plot(band.index, ceiling, color=ORANGE, linestyle="--", label="Ceiling")
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.set(
        title=f"What the budget buys: {count:,} case{'' if count == 1 else 's'}{reached}",
        xlabel=f"Spent ({acquisition.unit})",
        ylabel="Gain on the reference (millinats)",
    )
    figure.legend(loc="outside lower center", ncols=4)
    return figure


def view_trace_values(values: pd.Series) -> None:
    """Show the picture of `draw_trace_values`."""
    view_figure(draw_trace_values(values))


def save_vis_trace_values(values: pd.Series, file_path: str | os.PathLike[str]) -> None:
    """Write the picture of `draw_trace_values` as SVG, PNG or PDF."""
    save_figure(draw_trace_values(values), file_path)


def view_acquisition(acquisition: Acquisition) -> None:
    """Show the picture of `draw_acquisition`."""
    view_figure(draw_acquisition(acquisition))


def save_vis_acquisition(acquisition: Acquisition, file_path: str | os.PathLike[str]) -> None:
    """Write the picture of `draw_acquisition` as SVG, PNG or PDF."""
    save_figure(draw_acquisition(acquisition), file_path)
