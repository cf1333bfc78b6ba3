"""A predicted suffix from top to bottom, with the reasons for each step beside it."""

import os
from typing import cast

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pm4py_ext._options import check_count
from pm4py_ext.errors import InputError, OptionError
from pm4py_ext.logs.keys import EOS, Label
from pm4py_ext.prediction.explanation import format_value
from pm4py_ext.vis import _figures
from pm4py_ext.vis._graphs import create_graph_axes, draw_arrows, draw_box, measure_box

_MARGIN, _GAP, _LINE_HEIGHT = 12, 16, 12.5
_LABEL_WIDTH, _REASON_WIDTH = 28, 84
_REQUIRED_COLUMNS = {
    "step",
    "decision",
    "probability",
    "conflict",
    "condition",
    "satisfied",
    "suffix",
}

#: Text and its color.
Line = tuple[str, str]


@_figures.apply_style
def draw_suffix_explanation(
    explanation: pd.DataFrame, *, case_id: Label | None = None, max_steps: int = 30
) -> Figure:
    """Draw one case's predicted suffix, with the decisions and rules behind each step.

    Parameters
    ----------
    explanation : DataFrame
        The result of `SuffixPredictor.explain`.
    case_id : optional
        The case to draw. By default the table's first.
    max_steps : int
        Later steps are only counted.

    Returns
    -------
    Figure
        A matplotlib figure.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> log = px.simulate_procurement_log(300)
    >>> explanation = px.train_suffix_predictor(log).explain(log.head(1))
    >>> len(px.draw_suffix_explanation(explanation).axes)
    1
    """
    case_id, rows = _select_case(explanation, case_id)
    steps = [*rows["suffix"].iloc[0], EOS]
    shown = steps[: check_count("max_steps", max_steps)]
    boxes: list[tuple[str, str, list[Line]]] = [
        (f"Case {_figures.format_label(case_id)} so far", _figures.LIGHT_GREY, [])
    ]
    for step, label in enumerate(shown):
        own = rows[rows["step"] == step]
        fill = (
            _figures.LIGHT_ORANGE
            if own["conflict"].any()
            else _figures.LIGHT_BLUE
            if len(own)
            else "white"
        )
        text = "(the end)" if label is EOS else _figures.format_label(label, _LABEL_WIDTH)
        boxes.append((text, fill, _format_reasons(own)))
    if len(shown) < len(steps):
        boxes.append((f"and {len(steps) - len(shown)} more steps", _figures.LIGHT_GREY, []))
    return _draw_steps(
        boxes,
        "Percentages are the decision models'. After the first step, values may be predicted.",
    )


def view_suffix_explanation(
    explanation: pd.DataFrame, *, case_id: Label | None = None, max_steps: int = 30
) -> None:
    """Show the picture of `draw_suffix_explanation`."""
    _figures.view_figure(draw_suffix_explanation(explanation, case_id=case_id, max_steps=max_steps))


def save_vis_suffix_explanation(
    explanation: pd.DataFrame,
    file_path: str | os.PathLike[str],
    *,
    case_id: Label | None = None,
    max_steps: int = 30,
) -> None:
    """Save the picture of `draw_suffix_explanation` as SVG, PNG or PDF, by the file extension."""
    figure = draw_suffix_explanation(explanation, case_id=case_id, max_steps=max_steps)
    _figures.save_figure(figure, file_path)


def _select_case(explanation: pd.DataFrame, case_id: Label | None) -> tuple[Label, pd.DataFrame]:
    if (
        not isinstance(explanation, pd.DataFrame)
        or not set(explanation.columns) >= _REQUIRED_COLUMNS
    ):
        raise InputError("explanation must be the table that SuffixPredictor.explain returns.")
    if explanation.empty:
        raise InputError("The explanation is empty: no predicted suffix passes a decision.")
    cases = explanation.iloc[:, 0]
    case_id = cases.iloc[0] if case_id is None else case_id
    if not (cases == case_id).any():
        raise OptionError(
            f"The explanation has no case {case_id!r}, or its suffix passes no decision. "
            f"Pass a case_id such as {cases.tolist()[0]!r}."
        )
    return case_id, explanation[cases == case_id]


def _format_reasons(rows: pd.DataFrame) -> list[Line]:
    lines: list[Line] = []
    for _, decision in rows.groupby("decision_point", sort=False):
        first = decision.iloc[0]
        lines.append((f"{first['decision']}  {first['probability']:.0%}", _figures.DARK_GREY))
        if first["conflict"]:
            lines.append(
                ("! Conflict: the decision model finds this step unlikely", _figures.ORANGE)
            )
        elif not decision["satisfied"].all():
            lines.append(("No rule for this step holds. The nearest:", _figures.GREY))
        for row in decision[decision["condition"].notna()].itertuples():
            mark, color = ("✓", _figures.GREEN) if row.satisfied else ("✗", _figures.RED)
            lines.append(
                (f"{mark} {row.condition}: it is {format_value(row.attribute, row.value)}", color)
            )
    return [
        (part, color)
        for text, color in lines
        for part in _figures.format_label(text, _REASON_WIDTH).split("\n")
    ]


def _draw_steps(boxes: list[tuple[str, str, list[Line]]], footnote: str) -> Figure:
    sizes = np.array([measure_box(text) for text, _, _ in boxes])
    heights = np.maximum(sizes[:, 1], [len(lines) * _LINE_HEIGHT for _, _, lines in boxes])
    middles = _MARGIN + np.cumsum(heights + _GAP) - _GAP - heights / 2
    width, bottom = sizes[:, 0].max(), middles[-1] + heights[-1] / 2 + _GAP
    texts = [footnote, *(text for _, _, lines in boxes for text, _ in lines)]
    center, left = _MARGIN + width / 2, _MARGIN + width + _GAP
    axes = create_graph_axes(left + max(measure_box(text)[0] for text in texts), bottom + _MARGIN)
    for (text, fill, lines), middle, height in zip(boxes, middles, sizes[:, 1], strict=True):
        draw_box(axes, (center, middle), (width, height), text, fill=fill)
        for number, (line, color) in enumerate(lines):
            y = middle + (number - (len(lines) - 1) / 2) * _LINE_HEIGHT
            axes.text(left, y, line, color=color, va="center_baseline")
    tails, tips = (middles + sizes[:, 1] / 2)[:-1], (middles - sizes[:, 1] / 2)[1:]
    ends = zip(tails, tips, strict=True)
    draw_arrows(axes, [np.linspace((center, tail), (center, tip), 4) for tail, tip in ends])
    axes.text(left, bottom, footnote, color=_figures.GREY, va="center_baseline")
    return cast(Figure, axes.figure)
