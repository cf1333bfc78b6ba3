"""The aligned run of each case: the transitions that it fires and its classified deviations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pm4py_ext.alignments.kernels import NONE, Integers
from pm4py_ext.alignments.search import Alignments
from pm4py_ext.logs.keys import Label
from pm4py_ext.logs.sequences import Variants
from pm4py_ext.petri.net import EncodedNet

KINDS = SKIPPED, INSERTED, OUT_OF_ORDER = "skipped", "inserted", "out of order"


@dataclass(frozen=True, eq=False)
class Runs:
    """Distinct alignments, of which case `c` has number `of_case[c]`."""

    of_case: Integers
    run_count: int
    #: The log's activities, then the net's other labels.
    activities: tuple[Label, ...]
    #: A row for each firing: `run`, `transition` and `activity` (NONE if it is silent).
    firings: pd.DataFrame
    #: A row for each deviation: `run`, `deviation` (activity * len(KINDS) + kind) and `transition`,
    #: which is the model move's, or else the last one that the case matched before it (or NONE).
    deviations: pd.DataFrame

    @cached_property
    def case_counts(self) -> Integers:
        return np.bincount(self.of_case, minlength=self.run_count)


def collect_runs(
    net: EncodedNet,
    activities: Sequence[Label],
    parts: list[tuple[Variants, Alignments]],
    run_of_case: Integers,
) -> Runs:
    """Concatenate the alignments of `parts`, which `run_of_case` indexes, and classify moves."""
    lengths = np.concatenate([np.diff(alignments.starts) for _, alignments in parts])
    transitions = np.concatenate([alignments.transitions for _, alignments in parts])
    has_event = np.concatenate([alignments.events for _, alignments in parts]) != NONE
    names, activity_of_transition = _index_labels(net, activities)
    runs = np.repeat(np.arange(len(lengths)), lengths)
    codes = activity_of_transition[transitions]
    is_firing = transitions != NONE
    firings = pd.DataFrame({"run": runs, "transition": transitions, "activity": codes})[is_firing]
    codes[has_event] = np.concatenate([variants.codes for variants, _ in parts])

    last_matches = np.maximum.accumulate(
        np.where(has_event & is_firing, np.arange(len(runs)), NONE)
    )
    has_match = (last_matches != NONE) & (runs[last_matches] == runs)
    anchors = np.where(is_firing, transitions, np.where(has_match, transitions[last_matches], NONE))
    moves = pd.DataFrame(
        {"run": runs, "activity": codes, "is_log": has_event, "transition": anchors}
    )
    deviations = _classify_moves(moves[(has_event != is_firing) & (codes != NONE)])
    return Runs(run_of_case, len(lengths), names, firings, deviations)


def _index_labels(
    net: EncodedNet, activities: Sequence[Label]
) -> tuple[tuple[Label, ...], Integers]:
    """`Runs.activities`, and the index there of each transition's label. Index NONE gives NONE."""
    indices = {
        label: index for index, label in enumerate(net.match_activities(activities).tolist())
    }
    names = list(activities)
    for label, label_index in net.label_indices.items():
        if label_index not in indices:
            indices[label_index] = len(names)
            names.append(label)
    codes = [NONE if x is None else indices[net.label_indices[x]] for x in (*net.labels, None)]
    return tuple(names), np.array(codes)


def _classify_moves(moves: pd.DataFrame) -> pd.DataFrame:
    """Pair the k-th log move with the k-th model move of an activity in a run."""
    keys = ["run", "activity"]
    moves = moves.assign(rank=moves.groupby([*keys, "is_log"]).cumcount())
    is_paired, is_log = moves.duplicated([*keys, "rank"], keep=False), moves["is_log"]
    kinds = np.select(
        [is_paired, is_log],
        [KINDS.index(OUT_OF_ORDER), KINDS.index(INSERTED)],
        KINDS.index(SKIPPED),
    )
    moves = moves.assign(deviation=moves["activity"] * len(KINDS) + kinds)
    return moves.loc[~(is_paired & is_log), ["run", "deviation", "transition"]]
