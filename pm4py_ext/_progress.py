"""Progress bars that appear only on a terminal or in a notebook."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

_DELAY_SECONDS = 0.5


def create_progress_bar(
    steps: Iterable[Any] | None = None,
    *,
    description: str,
    show: bool | None,
    total: int | None = None,
) -> tqdm:
    """A bar over `steps`, or one to `update` by hand.

    With `show=None` it appears on a terminal or in a notebook, once the work proves long.
    """
    is_interactive = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(
        steps,
        desc=description,
        total=total,
        disable=not (is_interactive if show is None else show),
        delay=0 if show else _DELAY_SECONDS,
        leave=False,
    )
