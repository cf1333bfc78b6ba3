"""The stored form of a `TimePredictor`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from pm4py_ext.logs.keys import ColumnKeys
from pm4py_ext.prediction.forest.trees import Trees
from pm4py_ext.prediction.time.features import TIME_COLUMNS, FeatureEncoder
from pm4py_ext.prediction.time.forest import SurvivalForest
from pm4py_ext.prediction.time.model import TimeModel
from pm4py_ext.prediction.time.predictor import TimePredictor
from pm4py_ext.storage import censoring
from pm4py_ext.storage.schema import (
    COUNT,
    LABEL,
    LABELS,
    PROBABILITY,
    Array,
    DictOf,
    Nullable,
    Number,
    Record,
    TupleOf,
    check_consistent,
    check_indices,
)
from pm4py_ext.storage.state_schema import STATE_SCHEMA


def _build_tables(data: Any, indices: Any, indptr: Any, shape: tuple[int, int]) -> sparse.csr_array:
    tables = sparse.csr_array((data, indices, indptr), shape=shape)
    tables.check_format(full_check=True)
    check_consistent((np.diff(tables.indptr) >= 0).all() and (data >= 0).all(), "life tables")
    return tables


def _validate_encoder(encoder: FeatureEncoder) -> None:
    schema = encoder.schema
    check_indices(encoder.timed_activities, 0, len(schema.activities), "timed activities")
    levels = [feature.categories for feature in schema.features]
    levels[encoder.activity_column] = None
    levels += [schema.activities if name == "activity" else None for name in TIME_COLUMNS]
    sizes = {column: len(own) + 2 for column, own in enumerate(levels) if own is not None}
    stored_sizes = {column: len(table) for column, table in encoder.tables.items()}
    check_consistent(stored_sizes == sizes, "target encodings")


def _validate_model(model: TimeModel) -> None:
    forest, edges, trees = model.forest, model.edges, model.forest.trees
    node_count = len(forest.node_means)
    check_consistent(len(edges) > 1 and edges[0] == 0 and (np.diff(edges) > 0).all(), "time bins")
    prior_shape = 2 * len(model.encoder.schema.activities) + 2, 2 * len(edges)
    check_consistent(model.prior_tables.shape == prior_shape, "prior tables")
    check_consistent(forest.tables.shape == (node_count, 2 * len(edges)), "life tables")
    check_consistent(
        len(trees.roots)
        and len(trees.columns) == len(trees.thresholds) == node_count
        and trees.children.shape == (node_count, 2),
        "trees",
    )
    check_indices(trees.columns, 0, model.encoder.column_count, "split columns")
    # Each node is a root or the child of one earlier node, so every traversal ends.
    parents = np.flatnonzero(trees.children[:, 0] >= 0)
    nodes = np.sort(np.append(trees.roots, trees.children[parents]))
    check_consistent(np.array_equal(nodes, np.arange(node_count)), "trees")
    check_consistent((trees.children[parents] > parents[:, None]).all(), "trees")


def _validate_predictor(predictor: TimePredictor) -> None:
    activities = predictor.model.encoder.schema.activities
    check_consistent(len(predictor.baseline_seconds) == len(activities) + 1, "baseline")


_FLOATS, _CODES = Array(np.float64, finite=True), Array(np.int32)
_INDICES = Array((np.int32, np.int64))
_ENCODER = Record(
    FeatureEncoder,
    _validate_encoder,
    schema=STATE_SCHEMA,
    tables=DictOf(_FLOATS),
    timed_activities=_INDICES,
    late_time=Number(),
    late_date=Number(-1e11, 1e11),
    recent_date=Number(-1e11, 1e11),
)
_FOREST = Record(
    SurvivalForest,
    trees=Record(
        Trees,
        roots=_CODES,
        columns=_CODES,
        thresholds=Array(np.float64),
        children=Array(np.int32, 2),
    ),
    tables=Record(
        _build_tables,
        data=Array(np.float32, finite=True),
        indices=_INDICES,
        indptr=_INDICES,
        shape=TupleOf(COUNT),
    ),
    node_means=Array(np.float32, finite=True),
)
_PREDICTOR = Record(
    TimePredictor,
    _validate_predictor,
    model=Record(
        TimeModel,
        _validate_model,
        encoder=_ENCODER,
        edges=_FLOATS,
        forest=_FOREST,
        prior_tables=Array(np.float32, 2, finite=True),
        prior_weight=PROBABILITY,
        sharpness=Number(0.1, 10),
    ),
    until=Nullable(LABELS),
    baseline_seconds=_FLOATS,
    keys=Record(ColumnKeys, case_id=LABEL, activity=LABEL, timestamp=LABEL),
)

MIGRATIONS: dict[int, Callable[[Any], Any]] = {}


def to_content(predictor: TimePredictor) -> dict[str, Any]:
    return {
        "predictor": _PREDICTOR.to_content(predictor),
        "censoring": censoring.to_content(predictor.censoring),
    }


def from_content(content: dict[str, Any]) -> TimePredictor:
    model = censoring.from_content(content["censoring"])
    return _PREDICTOR.from_content(content["predictor"], censoring=model)
