"""One way for results to print, as text and in a notebook."""

from html import escape
from typing import Any

import pandas as pd

_MAX_ROW_COUNT = 20
_UNIT_SECONDS = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


class DisplayMixin:
    """Base of result classes: they list sentences and tables, and this prints them.

    Dataclasses that inherit it pass `repr=False`.
    """

    def _get_display_parts(self) -> list[str | pd.DataFrame]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(
            part if isinstance(part, str) else part.to_string(**_get_table_options(part))
            for part in self._get_display_parts()
        )

    def _repr_html_(self) -> str:
        body = "".join(
            f"<p>{escape(part)}</p>"
            if isinstance(part, str)
            else part.to_html(**_get_table_options(part))
            for part in self._get_display_parts()
        )
        # Notebooks would typeset a label such as $x$ as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _get_table_options(table: pd.DataFrame) -> dict[str, Any]:
    return {
        "max_rows": _MAX_ROW_COUNT,
        "index": not isinstance(table.index, pd.RangeIndex) or table.index.name is not None,
        "float_format": "{:.4g}".format,
    }


def choose_time_unit(seconds: float) -> tuple[str, int]:
    """The largest unit of which `seconds` makes at least two, and its length in seconds."""
    return next(unit for unit in _UNIT_SECONDS.items() if seconds >= 2 * unit[1] or unit[1] == 1)


def format_duration(seconds: float) -> str:
    """A duration with two or more significant digits, such as "3.2 days" or "1,250 days"."""
    unit, unit_seconds = choose_time_unit(abs(seconds))
    value = seconds / unit_seconds
    number = f"{value:,.0f}" if abs(value) >= 10 else f"{value:.2g}"
    return f"{number} {unit[:-1] if number == '1' else unit}"
