"""A comparison of sites as a heat map beside its tree."""

import os

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from scipy.cluster.hierarchy import leaves_list

from pm4py_ext._options import check_count
from pm4py_ext.conformance.comparison.result import Comparison
from pm4py_ext.errors import InputError
from pm4py_ext.stats.multiplicity import SIGNIFICANCE_LEVEL
from pm4py_ext.vis import _figures
from pm4py_ext.vis._graphs import measure_box

_MAX_ANNOTATED_SITE_COUNT = 12
_NAME_WIDTH = 30
# In inches.
_TREE_WIDTH, _TITLE_HEIGHT, _SCALE_HEIGHT, _MARGIN = 1.2, 0.6, 0.55, 0.15


@_figures.apply_style
def draw_comparison(comparison: Comparison, *, n: int | None = None, max_sites: int = 60) -> Figure:
    """Draw how far each two sites are above the noise, with their tree and their groups.

    A comparison without tests is drawn by its distances.

    Parameters
    ----------
    comparison : Comparison
    n : int, optional
        The number of groups to outline. By default, those that the data supports.
    max_sites : int
        Of more sites than this, only those with the most cases are drawn.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pm4py_ext as px
    >>> models = {"north": px.poset_model("a*b"), "south": px.poset_model("a;b")}
    >>> figure = px.draw_comparison(px.compare_logs(models))
    >>> [name.get_text() for name in figure.axes[0].get_xticklabels()]
    ['north', 'south']
    """
    if not isinstance(comparison, Comparison):
        raise InputError(
            f"comparison must be a result of compare_logs; got {type(comparison).__name__}."
        )
    cases, tree = comparison.sites["cases"], comparison.linkage()
    sizes = cases.to_numpy(dtype=float, na_value=np.inf)
    largest = np.argsort(-sizes, kind="stable")[: check_count("max_sites", max_sites, minimum=2)]
    order = leaves_list(tree)
    order = order[np.isin(order, largest)]
    is_tested = comparison.permutations > 0
    values = (comparison.excess if is_tested else comparison.distances).to_numpy()[order][:, order]
    is_insignificant = comparison.adjusted_p_values.to_numpy()[order][:, order] > SIGNIFICANCE_LEVEL
    np.fill_diagonal(is_insignificant, False)
    has_groups = is_tested or n is not None or cases.isna().all()
    groups = comparison.clusters(n).to_numpy()[order] if has_groups else np.ones(len(order))

    figure, heat_map, tree_axes, colorbar_axes = _create_panels(cases.index[order])
    # The lower bound on the color scale keeps sampling noise light.
    max_value = max(np.nanmax(values), np.nanmedian(comparison.noise) if is_tested else 0, 1e-9)
    mesh = heat_map.pcolormesh(np.ma.masked_invalid(values), cmap="Blues", vmin=0, vmax=max_value)
    figure.colorbar(mesh, cax=colorbar_axes, orientation="horizontal")
    _annotate_cells(heat_map, values, is_insignificant, max_value)
    outlined = _outline_groups(heat_map, groups)
    _draw_tree(tree_axes, tree, order)

    title = "Distance above the noise" if is_tested else "Distance between block charts"
    if len(order) < len(cases):
        title += f": the {len(order)} largest of {len(cases):,} sites"
    notes = [
        *(["Outlines mark groups."] if outlined else []),
        *(["Grey pairs could be chance."] if is_insignificant.any() else []),
    ]
    left, height = _MARGIN / figure.get_figwidth(), figure.get_figheight()
    figure.text(left, 1 - 0.25 / height, title, size=_figures.FONT_SIZE + 2)
    figure.text(left, 1 - 0.45 / height, " ".join(notes), color=_figures.GREY)
    return figure


def view_comparison(comparison: Comparison, *, n: int | None = None, max_sites: int = 60) -> None:
    """Show the picture of `draw_comparison`."""
    _figures.view_figure(draw_comparison(comparison, n=n, max_sites=max_sites))


def save_vis_comparison(
    comparison: Comparison,
    file_path: str | os.PathLike[str],
    *,
    n: int | None = None,
    max_sites: int = 60,
) -> None:
    """Save the picture of `draw_comparison` as SVG, PNG or PDF, by the file's extension."""
    _figures.save_figure(draw_comparison(comparison, n=n, max_sites=max_sites), file_path)


def _create_panels(sites: pd.Index) -> tuple[Figure, Axes, Axes, Axes]:
    """A figure with axes for the heat map, the tree and the colour scale."""
    is_annotated = len(sites) <= _MAX_ANNOTATED_SITE_COUNT
    names = [_figures.format_label(site, _NAME_WIDTH if is_annotated else None) for site in sites]
    side = max(len(sites) * (0.5 if is_annotated else 0.17), 2.6 if is_annotated else 4.5)
    label_width = max(measure_box(name)[0] for name in names) / 72
    is_rotated = label_width > side / len(sites) + 0.1
    bottom = _SCALE_HEIGHT + (label_width if is_rotated else 0.3)
    width, height = _TREE_WIDTH + side + label_width + 2 * _MARGIN, bottom + side + _TITLE_HEIGHT
    figure = _figures.create_figure(width, height, layout="none")

    def add_panel(x: float, y: float, panel_width: float, panel_height: float) -> Axes:
        return figure.add_axes((x / width, y / height, panel_width / width, panel_height / height))

    heat_map = add_panel(_MARGIN + _TREE_WIDTH, bottom, side, side)
    tree_axes = add_panel(_MARGIN, bottom, _TREE_WIDTH - 0.05, side)
    colorbar_axes = add_panel(_MARGIN + _TREE_WIDTH, 0.3, min(side, 2.6), 0.1)
    centres = np.arange(len(sites)) + 0.5
    heat_map.set_xticks(centres, names, rotation=90 if is_rotated else 0)
    heat_map.set_yticks(centres, names)
    heat_map.yaxis.tick_right()
    heat_map.tick_params(length=0)
    heat_map.spines[:].set_visible(False)
    heat_map.set(xlim=(0, len(sites)), ylim=(len(sites), 0), facecolor=_figures.LIGHT_GREY)
    tree_axes.set_ylim(len(sites), 0)
    return figure, heat_map, tree_axes, colorbar_axes


def _annotate_cells(
    axes: Axes, values: np.ndarray, is_insignificant: np.ndarray, max_value: float
) -> None:
    axes.pcolormesh(
        np.ma.masked_array(is_insignificant, ~is_insignificant), cmap="Greys", vmin=0, vmax=6
    )
    if len(values) > _MAX_ANNOTATED_SITE_COUNT:
        return
    for (row, column), value in np.ndenumerate(values):
        if row != column:
            is_dark = value > 0.6 * max_value and not is_insignificant[row, column]
            text = "–" if np.isnan(value) else f"{value:.2f}"
            colour = "white" if is_dark else _figures.DARK_GREY
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour)


def _outline_groups(axes: Axes, groups: np.ndarray) -> bool:
    """Outline the cells within each group, unless there is one group or a group for each site."""
    if len(set(groups)) in (1, len(groups)):
        return False
    starts = np.flatnonzero(np.diff(groups, prepend=0))
    runs = list(zip(starts.tolist(), np.diff(starts, append=len(groups)).tolist(), strict=True))
    for row, height in runs:
        for column, width in runs:
            if groups[row] == groups[column]:
                box = Rectangle(
                    (column, row), width, height, fill=False, ec=_figures.ORANGE, lw=1.6
                )
                axes.add_artist(box).set_clip_on(False)
    return True


def _draw_tree(axes: Axes, tree: np.ndarray, order: np.ndarray) -> None:
    """Draw the branches that lead to the sites in `order`."""
    node_positions = {site: (0.0, row + 0.5) for row, site in enumerate(order.tolist())}
    lines = []
    for node, (left, right, height, _) in enumerate(tree.tolist(), len(tree) + 1):
        children = [
            node_positions[int(child)] for child in (left, right) if int(child) in node_positions
        ]
        if len(children) == 2:
            (_, upper), (_, lower) = children
            lines.append([children[0], (height, upper), (height, lower), children[1]])
            node_positions[node] = height, (upper + lower) / 2
        elif children:
            node_positions[node] = children[0]
    axes.add_collection(
        LineCollection(lines, colors=_figures.DARK_GREY, linewidths=0.9), autolim=False
    )
    axes.set_xlim(1.03 * max(lines[-1][1][0], 1e-9), 0)
    axes.spines["left"].set_visible(False)
    axes.set_yticks([])
    axes.locator_params(axis="x", nbins=2)
    axes.tick_params(labelsize=_figures.FONT_SIZE - 2, colors=_figures.GREY)
