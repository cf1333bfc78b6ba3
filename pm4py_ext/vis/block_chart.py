"""A block chart as boxes and arrows."""

import os
from typing import cast

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.sparse import csr_array

from pm4py_ext._options import check_count
from pm4py_ext.conformance.charts.chart import BlockChart, block_chart
from pm4py_ext.conformance.charts.states import State
from pm4py_ext.conformance.posets.model import PosetModel
from pm4py_ext.conformance.posets.poset import Kind, Poset
from pm4py_ext.errors import ModelError
from pm4py_ext.logs.keys import Marker
from pm4py_ext.vis import _figures
from pm4py_ext.vis._graphs import create_graph_axes, draw_arrows, draw_box, measure_box
from pm4py_ext.vis._layout import compute_layered_layout

_LABEL_WIDTH = 28
_SMALL_FONT_SIZE = 7.5
_STEPS_PER_STATE = 1.6
_CAPTION_HEIGHT = 28.0
_PROBABILITY_TOLERANCE = 0.005


@_figures.apply_style
def draw_block_chart(chart: BlockChart | PosetModel, *, max_states: int = 20) -> Figure:
    """Draw a block chart, with the probability of each step.

    Blue boxes end in a block of concurrent events. Wider arrows are taken more often.

    Parameters
    ----------
    chart : BlockChart or PosetModel
        A model is charted at memory 1.
    max_states : int
        A larger chart is cut to its most visited states and their main steps, and says so. A
        probability in brackets includes the paths through the other states.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pm4py_ext as px
    >>> figure = px.draw_block_chart(px.block_chart(px.poset_model("a;(b*c)")))
    >>> "b ∥ c" in [text.get_text() for text in figure.axes[0].texts]
    True
    """
    if isinstance(chart, PosetModel):
        chart = block_chart(chart)
    if not isinstance(chart, BlockChart):
        raise ModelError(
            f"chart must be a BlockChart; got {type(chart).__name__}. Call block_chart(log)."
        )
    kept, steps = _select_main_steps(chart, check_count("max_states", max_states, minimum=3))
    states = [chart.states[position] for position in kept]
    texts = [_format_state(state) for state in states]
    probabilities = list(map(_format_probability, steps["probability"], steps["is_indirect"]))
    # Each probability is a box of its own in the layout, so nothing is drawn over it.
    sizes = [measure_box(text) for text in texts] + [
        (5.5 * len(text), 10.0) for text in probabilities
    ]
    label_nodes = range(len(states), len(sizes))
    entering = list(zip(steps["source"], label_nodes, strict=True))
    leaving = list(zip(label_nodes, steps["target"], strict=True))
    layout = compute_layered_layout(sizes, entering + leaving, roots=[0], layer_gap=16.0)

    caption = _format_caption(chart, kept, steps)
    width = max(layout.width, measure_box(caption, _SMALL_FONT_SIZE)[0])
    axes = create_graph_axes(width, layout.height + _CAPTION_HEIGHT)
    axes.text(7, layout.height + _CAPTION_HEIGHT / 2, caption, size=_SMALL_FONT_SIZE, va="center")
    for state, text, centre, size in zip(states, texts, layout.centres, sizes, strict=False):
        draw_box(axes, centre, size, text, fill=_get_fill_color(state[-1]))
    routes = []
    for step, (label_node, text) in enumerate(zip(label_nodes, probabilities, strict=True)):
        before, after = layout.routes[step], layout.routes[len(steps) + step]
        routes.append(np.vstack([before, before[-1], after[0], after]))
        background = {"boxstyle": "square,pad=0.1", "fc": "white", "ec": "none"}
        x, y = layout.centres[label_node]
        axes.text(x, y, text, size=_SMALL_FONT_SIZE, ha="center", va="center", bbox=background)
    draw_arrows(axes, routes, widths=0.5 + 1.7 * np.minimum(steps["per_case"].to_numpy(), 1))
    return cast(Figure, axes.figure)


def view_block_chart(chart: BlockChart | PosetModel, *, max_states: int = 20) -> None:
    """Show the picture of `draw_block_chart`."""
    _figures.view_figure(draw_block_chart(chart, max_states=max_states))


def save_vis_block_chart(
    chart: BlockChart | PosetModel, file_path: str | os.PathLike[str], *, max_states: int = 20
) -> None:
    """Save the picture of `draw_block_chart` as SVG, PNG or PDF, by the file's extension."""
    _figures.save_figure(draw_block_chart(chart, max_states=max_states), file_path)


def _select_main_steps(chart: BlockChart, max_states: int) -> tuple[np.ndarray, pd.DataFrame]:
    """The states to draw, and the steps between them with `source` and `target` among those."""
    visits = chart.visits.to_numpy()
    ranks = np.concatenate([[np.inf], visits[1:-1], [np.inf]])
    kept = np.sort(np.argsort(-ranks, kind="stable")[:max_states])
    direct, reached = _compute_reduced_transitions(chart, kept)
    sources, targets = np.nonzero(reached)
    steps = pd.DataFrame(
        {
            "source": sources,
            "target": targets,
            "probability": reached[sources, targets],
            "per_case": reached[sources, targets] * visits[kept[sources]],
            "is_indirect": (reached - direct)[sources, targets] > _PROBABILITY_TOLERANCE,
        }
    ).sort_values("per_case", ascending=False, kind="stable")
    onward = steps[steps["source"] != steps["target"]]
    is_main = np.arange(len(steps)) < _STEPS_PER_STATE * max_states
    for end in ("source", "target"):
        is_main |= steps.index.isin(onward.drop_duplicates(end).index)
    return kept, steps[is_main]


def _compute_reduced_transitions(
    chart: BlockChart, kept: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The transition probabilities among `kept` states: direct, and through the others too."""
    names, steps = chart.visits.index, chart.transitions
    # The return from END to START is a convention, and no step of the process.
    steps = steps[steps["next_state"] != names[0]]
    cells = names.get_indexer(steps["state"]), names.get_indexer(steps["next_state"])
    probabilities = csr_array((steps["probability"], cells), shape=(len(names), len(names)))
    hidden = np.setdiff1d(np.arange(len(names)), kept)
    within, returning = probabilities[hidden][:, hidden], probabilities[hidden][:, kept]
    direct, outgoing = probabilities[kept][:, kept].toarray(), probabilities[kept][:, hidden]
    reached = direct.copy()
    while outgoing.sum() > _PROBABILITY_TOLERANCE / 10:
        reached += (outgoing @ returning).toarray()
        outgoing = outgoing @ within
    return direct, reached


def _format_probability(probability: float, is_indirect: bool) -> str:
    text = f"{probability:.0%}" if probability >= 0.01 else "<1%"
    return f"({text})" if is_indirect else text


def _format_caption(chart: BlockChart, kept: np.ndarray, steps: pd.DataFrame) -> str:
    caption = f"Block chart, memory {chart.memory}"
    if len(kept) < len(chart.states):
        share = (chart.visits.iloc[kept].sum() - 2) / (chart.visits.sum() - 2)
        return (
            f"{caption}: {len(kept):,} of {len(chart.states):,} states, with {share:.0%} of the "
            "visits, and their main steps.\nA probability in brackets includes the paths through "
            "states that are not drawn."
        )
    if len(steps) < len(chart.transitions) - 1:
        return f"{caption}: the main {len(steps):,} of {len(chart.transitions) - 1:,} steps"
    return caption


def _format_state(state: State) -> str:
    return "\n→ ".join(map(_format_block, state))


def _format_block(block: Poset | Marker) -> str:
    if isinstance(block, Marker):
        return block.name
    if block.kind is Kind.ACTIVITY:
        return _figures.format_label(block.label, _LABEL_WIDTH)
    if block.kind is not Kind.PARALLEL:
        return _figures.format_label(block, _LABEL_WIDTH)
    parts = [_format_block(part) for part in block.parts]
    return (" ∥ " if sum(map(len, parts)) <= _LABEL_WIDTH // 2 else "\n∥ ").join(parts)


def _get_fill_color(block: Poset | Marker) -> str:
    if isinstance(block, Marker):
        return _figures.LIGHT_GREY
    return "white" if block.kind is Kind.ACTIVITY else _figures.LIGHT_BLUE
