"""The stored form of the survival model, which the other models contain."""

from typing import Any

import numpy as np
import pandas as pd

from pm4py_ext.features.censoring import CensoringModel
from pm4py_ext.features.censoring_options import CompletionRule
from pm4py_ext.features.censoring_states import CENSORED, StateTree
from pm4py_ext.features.date_range import DateRange
from pm4py_ext.logs.encoding import SECOND
from pm4py_ext.stats.life_tables import BIN_COUNT, find_bins

_TRANSITION_COLUMNS = ("source", "target", "bin", "count", "seconds")


def to_content(model: CensoringModel) -> dict[str, Any]:
    return {
        "activities": model.activities,
        "split_bits": model.tree.split_bits,
        "first_children": model.tree.first_children,
        "transitions": {name: model.transitions[name].to_numpy() for name in _TRANSITION_COLUMNS},
        "all_completed": model.rule.is_all,
        "completed_case_ids": model.rule.case_ids,
        "end_activities": model.rule.end_activities,
        "idle_seconds": model.rule.idle_seconds,
        "as_of": model.as_of,
        "date_range": (model.date_range.lower, model.date_range.upper),
        "notes": model.notes,
    }


def from_content(content: dict[str, Any]) -> CensoringModel:
    tree = StateTree(tuple(content["activities"]), content["split_bits"], content["first_children"])
    table = pd.DataFrame({name: content["transitions"][name] for name in _TRANSITION_COLUMNS})
    node_count, inner_nodes = len(tree.split_bits), np.flatnonzero(tree.split_bits >= 0)
    children = tree.first_children[inner_nodes]
    if not (
        node_count > len(tree.activities)
        and ((children > inner_nodes) & (children + 1 < node_count)).all()
        and table["source"].between(0, node_count - 1).all()
        and table["target"].between(CENSORED, node_count - 1).all()
        and table["bin"].between(0, BIN_COUNT - 1).all()
    ):
        raise ValueError("inconsistent survival model")
    idle_seconds, as_of = content["idle_seconds"], content["as_of"]
    rule = CompletionRule(
        bool(content["all_completed"]),
        content["completed_case_ids"],
        content["end_activities"],
        None if idle_seconds is None else float(idle_seconds),
    )
    return CensoringModel(
        tree,
        table,
        rule,
        None if as_of is None else int(as_of),
        DateRange(*content["date_range"]),
        tuple(map(str, content["notes"])),
    )


def migrate_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 stored an idle threshold for each activity.

    A life table in which every wait has exactly that length classifies cases the same way.
    """
    kind, names, exported = content["kind"], tuple(content["names"]), content["exported"]
    thresholds = content["silences"] or content["waits"]
    seconds = np.array(list(thresholds.values()), dtype=np.float64)
    states, leaves, count = np.arange(len(seconds)), np.full(len(seconds) + 1, -1), 1000
    columns = states, states, find_bins(seconds), np.full(len(states), count), count * seconds
    return {
        "activities": tuple(thresholds),
        "split_bits": leaves,
        "first_children": leaves,
        "transitions": dict(zip(_TRANSITION_COLUMNS, columns, strict=True)),
        "all_completed": kind == "all",
        "completed_case_ids": names if kind == "cases" else None,
        "end_activities": names if kind == "activities" else None,
        "idle_seconds": content["idle"] if kind == "idle" else None,
        "as_of": None if exported is None else round(exported * SECOND),
        "date_range": (None, None),
        "notes": content["notes"],
    }
