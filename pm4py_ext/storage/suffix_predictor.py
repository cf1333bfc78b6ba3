"""A suffix predictor as the content of a model file."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pm4py_ext.features.state import FeatureKind, History, StateSchema
from pm4py_ext.prediction.baseline import Baseline
from pm4py_ext.prediction.decoding import Decoder
from pm4py_ext.prediction.forest.features import FeatureMap
from pm4py_ext.prediction.forest.model import Forest
from pm4py_ext.prediction.forest.trees import Trees
from pm4py_ext.prediction.guidance import Guide, LazyDecisionNet
from pm4py_ext.prediction.lstm.architectures import ARCHITECTURES, require_torch
from pm4py_ext.prediction.lstm.columns import ColumnMap
from pm4py_ext.prediction.options import MASKS, MAX_GUIDANCE, MAX_SUFFIX_LENGTH
from pm4py_ext.prediction.predictor import SuffixPredictor
from pm4py_ext.storage import censoring, decision_net
from pm4py_ext.storage.schema import (
    TEXT,
    Array,
    Choice,
    Instance,
    Number,
    Record,
    TupleOf,
    check_consistent,
    check_indices,
    rename_keys,
)
from pm4py_ext.storage.state_schema import STATE_SCHEMA, migrate_schema_version_1


def to_content(predictor: SuffixPredictor) -> dict[str, Any]:
    """The file includes the decision net, so this discovers one that is still deferred."""
    decoder = predictor.decoder
    return {
        "model": predictor.model,
        "notes": predictor.notes,
        "decision_net": decision_net.to_content(predictor.decision_net),
        "schema": STATE_SCHEMA.to_content(decoder.guide.schema),
        "mask": decoder.guide.mask,
        "seed": decoder.guide.seed,
        "guidance": decoder.strength,
        "calibration": predictor.calibration,
        "baseline": _BASELINE.to_content(predictor.baseline),
        "censoring": predictor.censoring and censoring.to_content(predictor.censoring),
        "core": _MODEL_CONVERTERS[predictor.model][0](decoder.model),
    }


def from_content(content: dict[str, Any]) -> SuffixPredictor:
    name, schema = content["model"], STATE_SCHEMA.from_content(content["schema"])
    guide = Guide(
        LazyDecisionNet(decision_net.from_content(content["decision_net"])),
        schema,
        Choice(MASKS).from_content(content["mask"]),
        _SEED.from_content(content["seed"]),
    )
    model = _MODEL_CONVERTERS[name][1](content["core"], schema, name)
    strength = Number(0, MAX_GUIDANCE).from_content(content["guidance"])
    calibration = _FINITE_TABLE.from_content(content["calibration"])
    check_consistent(calibration.shape == (len(schema.activities), 2), "calibration lines")
    baseline = _BASELINE.from_content(content["baseline"])
    _check_cases(baseline.starts, baseline.codes, len(schema.activities))
    check_consistent(len(baseline.counts) == len(baseline.starts) - 1, "variant counts")
    check_indices(baseline.counts, 1, np.inf, "variant counts")
    return SuffixPredictor(
        name,
        TupleOf(TEXT).from_content(content["notes"]),
        Decoder(model, guide, model.default_decoding, strength),
        calibration,
        baseline,
        None if content["censoring"] is None else censoring.from_content(content["censoring"]),
    )


def _check_cases(starts: np.ndarray, codes: np.ndarray, label_count: int) -> None:
    check_indices(codes, 0, label_count, "cases")
    check_consistent(starts[0] == 0 and starts[-1] == len(codes) > 0, "cases")
    check_indices(starts, 0, len(codes) + 1, "cases")
    check_consistent((np.diff(starts) > 0).all(), "cases")


def _validate_features(features: FeatureMap) -> None:
    indices = features.attribute_indices
    check_indices(indices, 0, len(features.schema.attributes), "attribute indices")
    check_consistent((np.diff(indices) > 0).all(), "attribute indices")
    column_count = len(features.selected_schema.features)
    terms = {(column, sign) for column in range(column_count) for sign in (1, -1)}
    check_consistent(all(own and terms.issuperset(own) for own in features.sums), "sums")
    check_consistent(len(features.fill_values) == features.numeric_count, "fill values")
    check_consistent(list(map(len, features.encodings)) == features.level_counts, "encodings")


def _validate_forest(forest: Forest) -> None:
    """Compiled loops follow these arrays without checking their bounds."""
    features, trees, cases = forest.features, forest.trees, forest.cases
    schema, node_count, event_count = features.schema, trees.node_count, len(cases.activities)
    column_count = features.numeric_count + sum(table.shape[1] for table in features.encodings)
    check_indices(trees.columns, 0, column_count, "splits")
    check_indices(trees.roots, 0, node_count, "roots")
    check_indices(trees.children, -1, node_count, "trees")
    check_consistent(len(trees.roots) and len(trees.thresholds) == node_count, "splits")
    check_consistent(trees.children.shape == (node_count, 2), "trees")
    is_leaf = trees.children[:, 0] < 0
    check_consistent(
        (is_leaf | (trees.children.min(axis=1) > np.arange(node_count))).all(), "trees"
    )
    _check_cases(cases.starts, cases.activities, len(schema.activities) + 1)
    check_consistent(len(cases.seconds) == event_count, "times")
    check_consistent(cases.values.shape == (event_count, len(schema.attributes)), "values")
    for values, attribute in zip(cases.values.T, schema.attributes, strict=True):
        if attribute.categories is not None:
            check_indices(values[~np.isnan(values)], 0, len(attribute.categories) + 1, "categories")
    starts, entry_count = forest.leaf_starts, len(forest.leaf_events)
    check_indices(forest.leaf_events, 0, event_count, "leaves")
    check_indices(starts, 0, entry_count + 1, "leaves")
    check_consistent(len(starts) == node_count + 1 and starts[-1] == entry_count, "leaves")
    check_consistent(starts[0] == 0 and (np.diff(starts) >= is_leaf).all(), "leaves")


def _validate_columns(columns: ColumnMap) -> None:
    column_count, heads = len(columns.feature_indices), columns.heads
    check_indices(columns.feature_indices, 0, len(columns.schema.features), "columns")
    check_consistent(len(columns.means) == len(columns.deviations) == column_count, "scales")
    is_code = columns.category_counts > 0
    check_consistent((columns.deviations > 0).all(), "scales")
    check_consistent(((columns.means == -1) & (columns.deviations == 1))[is_code].all(), "scales")
    check_indices(heads, 0, column_count, "heads")
    check_consistent(heads[0] == 0 and columns.features[0].kind is FeatureKind.ACTIVITY, "heads")
    check_consistent(columns.is_recorded.shape == (columns.category_counts[0], len(heads)), "heads")


_INTEGERS, _CODES = Array(np.int64), Array(np.int32)
_FINITE, _FINITE_TABLE = Array(np.float64, finite=True), Array(np.float64, 2, finite=True)
_SEED, _SIZE = Number(0, 2**63 - 1, integer=True), Number(1, 2**31 - 1, integer=True)
_SUFFIX_LENGTH = Number(1, MAX_SUFFIX_LENGTH, integer=True)
_BASELINE = Record(Baseline, starts=_INTEGERS, codes=_CODES, counts=_INTEGERS)
_FEATURES = Record(
    FeatureMap,
    _validate_features,
    attribute_indices=_INTEGERS,
    sums=TupleOf(TupleOf(TupleOf(Number(integer=True)))),
    latest_day=Number(-1e9, 1e9),
    fill_values=_FINITE,
    encodings=TupleOf(_FINITE_TABLE),
)
_FOREST = Record(
    Forest,
    _validate_forest,
    trees=Record(
        Trees, roots=_CODES, columns=_CODES, thresholds=_FINITE, children=Array(np.int32, 2)
    ),
    leaf_starts=_INTEGERS,
    leaf_events=_CODES,
    cases=Record(
        History,
        starts=_INTEGERS,
        activities=_CODES,
        seconds=Array(np.float64),
        values=Array(np.float64, 2),
    ),
    max_suffix_length=_SUFFIX_LENGTH,
)
_COLUMNS = Record(
    ColumnMap,
    _validate_columns,
    feature_indices=_INTEGERS,
    means=_FINITE,
    deviations=_FINITE,
    heads=_INTEGERS,
    is_recorded=Array(np.bool_, 2),
)
_NETWORK_SIZES: Record[Any] = Record(dict, hidden_size=_SIZE, layers=_SIZE, dropout=Number(0, 0.99))
_LSTM_SETTINGS: Record[Any] = Record(
    dict,
    window=_SIZE,
    max_suffix_length=_SUFFIX_LENGTH,
    seed=_SEED,
    validation_losses=TupleOf(Instance(float)),
)


def _write_forest(forest: Forest) -> dict[str, Any]:
    return {"features": _FEATURES.to_content(forest.features), "forest": _FOREST.to_content(forest)}


def _read_forest(content: dict[str, Any], schema: StateSchema, name: str) -> Forest:
    features = _FEATURES.from_content(content["features"], schema=schema)
    return _FOREST.from_content(content["forest"], features=features)


def _write_lstm(lstm: Any) -> dict[str, Any]:
    network = lstm.network
    return {
        "columns": _COLUMNS.to_content(network.columns),
        "sizes": _NETWORK_SIZES.to_content(network.architecture),
        "weights": {key: tensor.cpu().numpy() for key, tensor in network.state_dict().items()},
        "settings": _LSTM_SETTINGS.to_content(lstm),
    }


def _read_lstm(content: dict[str, Any], schema: StateSchema, name: str) -> Any:
    require_torch(name)
    import torch

    from pm4py_ext.prediction.lstm.model import Lstm
    from pm4py_ext.prediction.lstm.networks import Network

    architecture = replace(ARCHITECTURES[name], **_NETWORK_SIZES.from_content(content["sizes"]))
    weights = {
        key: torch.tensor(Array(np.float32, array.ndim, finite=True).from_content(array))
        for key, array in content["weights"].items()
    }
    check_consistent(architecture.layers <= len(weights), "layers")
    columns = _COLUMNS.from_content(content["columns"], schema=schema)
    # Nothing is allocated for the stated sizes until the weights have been found to match them.
    with torch.device("meta"):
        network = Network(columns, architecture)
    network.load_state_dict(weights, assign=True)
    return Lstm(network, **_LSTM_SETTINGS.from_content(content["settings"]))


def _migrate_forest_version_1(core: dict[str, Any], attribute_count: int) -> dict[str, Any]:
    forest = rename_keys(core, longest="max_suffix_length")
    features = rename_keys(forest.pop("features"), fills="fill_values", scores="encodings")
    indices = np.arange(attribute_count, dtype=np.int64)
    return {"features": features | {"attribute_indices": indices}, "forest": forest}


def _migrate_lstm_version_1(core: dict[str, Any], attribute_count: int) -> dict[str, Any]:
    settings = rename_keys(core, longest="max_suffix_length", losses="validation_losses")
    columns, design = settings.pop("columns"), settings.pop("design")
    return {
        "columns": rename_keys(columns, features="feature_indices", records="is_recorded"),
        "sizes": {key: design[key] for key in ("hidden_size", "layers", "dropout")},
        "weights": settings.pop("weights"),
        "settings": settings,
    }


def _migrate_version_1(content: dict[str, Any]) -> dict[str, Any]:
    migrate_core = (
        _migrate_forest_version_1 if content["model"] == "auto" else _migrate_lstm_version_1
    )
    return content | {
        "decision_net": decision_net.MIGRATIONS[1](content["decision_net"]),
        "schema": migrate_schema_version_1(content["schema"]),
        "censoring": None,
        "core": migrate_core(content["core"], len(content["schema"]["attributes"])),
    }


#: For each value of `model`, the functions that write and read the "core" entry.
_MODEL_CONVERTERS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    name: (_write_lstm, _read_lstm) if name in ARCHITECTURES else (_write_forest, _read_forest)
    for name in ("auto", *ARCHITECTURES)
}
MIGRATIONS: dict[int, Callable[[Any], Any]] = {1: _migrate_version_1}
