"""Where on the net the deviations occur. It travels in the table's `attrs` to the picture.

It is stored as JSON, because pandas copies and compares `attrs` and writes them to Parquet files.
"""

import json
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pm4py_ext.alignments.runs import KINDS, Runs
from pm4py_ext.errors import OptionError
from pm4py_ext.petri.net import EncodedNet

MAP_KEY = "deviation_map"


class DeviationMap(NamedTuple):
    #: By transition: its label as text or None, and how often the aligned cases fire it.
    labels: list[str | None]
    firing_counts: list[int]
    #: Rows of transition, place, whether the arc leaves the transition, and its inscription.
    arcs: list[tuple[int, int, bool, str]]
    initial: list[int]
    final: list[int]
    #: Rows of activity as text, kind, transition (-1 for the start) and case count.
    locations: list[tuple[str, str, int, int]]


def serialize_deviation_map(net: EncodedNet, runs: Runs) -> str:
    located = runs.deviations.drop_duplicates()
    located = located.assign(case_count=runs.case_counts[located["run"]])
    counts = located.groupby(["deviation", "transition"])["case_count"].sum()
    weights = runs.case_counts[runs.firings["run"]]
    firing_counts = np.bincount(runs.firings["transition"], weights, len(net.labels))
    matrices = (
        (None, net.consume),
        (None, net.produce),
        ("inhibitor", net.inhibitors),
        ("reset", net.resets),
    )
    arcs = [
        (transition, place, matrix is net.produce, name or str(matrix[transition, place]))
        for name, matrix in matrices
        for transition, place in np.argwhere(matrix).tolist()
    ]
    content = DeviationMap(
        labels=[None if label is None else str(label) for label in net.labels],
        firing_counts=firing_counts.astype(int).tolist(),
        arcs=arcs,
        initial=net.initial.tolist(),
        final=net.final.tolist(),
        locations=[
            (str(runs.activities[code // len(KINDS)]), KINDS[code % len(KINDS)], transition, count)
            for (code, transition), count in zip(
                counts.index.tolist(), counts.tolist(), strict=True
            )
            if count
        ],
    )
    return json.dumps(content)


def read_deviation_map(table: Any) -> DeviationMap:
    if not isinstance(table, pd.DataFrame) or MAP_KEY not in table.attrs:
        raise OptionError(
            "deviations must be the DataFrame from summarize_deviations, or some of its rows; got "
            f"a {type(table).__name__} without attrs[{MAP_KEY!r}]."
        )
    return DeviationMap(*json.loads(table.attrs[MAP_KEY]))
