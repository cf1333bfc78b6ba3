"""The stored form of a decision net."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pm4py_ext.discovery.conditions import Condition, Membership, Range, Terms
from pm4py_ext.discovery.decision_net import DecisionNet, DecisionPoint
from pm4py_ext.discovery.models import DecisionModel, Input, Trees
from pm4py_ext.discovery.options import STATES
from pm4py_ext.discovery.questions import Question
from pm4py_ext.discovery.rules import SegmentCounts
from pm4py_ext.discovery.summaries import DecisionSummary, Rule
from pm4py_ext.features.state import Feature
from pm4py_ext.logs.keys import Label
from pm4py_ext.petri.serialization import deserialize_net, serialize_net
from pm4py_ext.storage import censoring
from pm4py_ext.storage.schema import (
    BOOLEAN,
    COUNT,
    LABEL,
    LABELS,
    PROBABILITY,
    TEXT,
    Array,
    Choice,
    Codec,
    DictOf,
    Instance,
    Nullable,
    Number,
    Record,
    TupleOf,
    check_consistent,
    check_indices,
    rename_keys,
)
from pm4py_ext.storage.state_schema import STATE_SCHEMA, migrate_schema_version_1

Features = tuple[Feature, ...]

_TERMS = TupleOf(TupleOf(Number(integer=True)))
# NaN in a file of version 1, which did not store these figures.
_OPTIONAL_RATE = Instance(float)
_INDICES = Array(np.int32)
_RANGE = Record(Range, terms=_TERMS, low=Number(), high=Number(), missing=BOOLEAN)
_MEMBERSHIP = Record(
    Membership, terms=_TERMS, codes=Instance(frozenset), negated=BOOLEAN, missing=BOOLEAN
)
_COUNTS = Record(
    SegmentCounts,
    count=COUNT,
    rate=PROBABILITY,
    rate_otherwise=_OPTIONAL_RATE,
    coverage=PROBABILITY,
    lower=_OPTIONAL_RATE,
    upper=_OPTIONAL_RATE,
)
_INPUT = Record(
    Input, terms=_TERMS, table=Nullable(Array(np.float32)), levels=Nullable(Array(np.float64))
)
_TREES = Record(
    Trees,
    inputs=TupleOf(_INPUT),
    splits=Array(np.int64, 2),
    borders=Array(np.float32, 2),
    leaves=Array(np.float32, 3, finite=True),
)
_MODEL = Record(
    DecisionModel,
    counts=Array(np.int64),
    trees=Nullable(_TREES),
    groups=Nullable(Array(np.int64)),
    blend=PROBABILITY,
    improvement=PROBABILITY,
)
_SETTINGS = Record(
    DecisionNet,
    writers=DictOf(LABELS),
    notes=TupleOf(TEXT),
    state=Choice(STATES),
    max_states=COUNT,
)


class _Conditions(Codec):
    """A condition, without the features that its terms index."""

    def __init__(self, features: Features) -> None:
        self.features = features

    def to_content(self, value: Condition) -> Any:
        record: Codec = _RANGE if isinstance(value, Range) else _MEMBERSHIP
        return record.to_content(value)

    def from_content(self, content: Any) -> Condition:
        record = _MEMBERSHIP if "codes" in content else _RANGE
        features = _select_features(content["terms"], self.features)
        return record.from_content(content, features=features)


class _CaseIds(Codec):
    """Case ids as indices into one list, because each case occurs in many rules."""

    def __init__(self, case_ids: list[Label]) -> None:
        self.case_ids = case_ids
        self.indices = {case_id: index for index, case_id in enumerate(case_ids)}

    def to_content(self, value: tuple[Label, ...]) -> Any:
        return np.array([self.indices[case_id] for case_id in value], dtype=np.int32)

    def from_content(self, content: Any) -> tuple[Label, ...]:
        return tuple(self.case_ids[index] for index in _INDICES.from_content(content).tolist())


def to_content(model: DecisionNet) -> dict[str, Any]:
    rules = [rule for summary in model.summaries for rule in summary.rules]
    case_ids = list(dict.fromkeys(case_id for rule in rules for case_id in rule.case_ids))
    return {
        "net": serialize_net(model.tracker.net, model.net.name),
        "schema": STATE_SCHEMA.to_content(model.schema),
        "censoring": censoring.to_content(model.censoring),
        "unfinished_cases": (model.unfinished_cases.tolist(), model.unfinished_cases.name),
        "case_ids": case_ids,
        "decisions": _build_codec(model.schema.features, case_ids).to_content(model.summaries),
        "points": [_point_to_content(point) for point in model.points],
        "settings": _SETTINGS.to_content(model),
    }


def from_content(content: dict[str, Any]) -> DecisionNet:
    schema = STATE_SCHEMA.from_content(content["schema"])
    codec = _build_codec(schema.features, content["case_ids"])
    summaries = {name: s for s in codec.from_content(content["decisions"]) for name in s.places}
    net, im, fm = deserialize_net(content["net"])
    case_ids, case_id_key = content["unfinished_cases"]
    model = _SETTINGS.from_content(
        content["settings"],
        net=net,
        initial_marking=im,
        final_marking=fm,
        points=tuple(map(partial(_build_point, schema.features, summaries), content["points"])),
        schema=schema,
        censoring=censoring.from_content(content["censoring"]),
        unfinished_cases=pd.Index(case_ids, name=case_id_key),
    )
    names = [model.tracker.net.places[place].name for place in model.tracker.places]
    check_consistent(names == [point.name for point in model.points], "decision points")
    return model


def _build_codec(features: Features, case_ids: list[Label]) -> Codec:
    """The codec of `DecisionNet.summaries`."""
    rule = Record(
        Rule,
        next_activity=LABEL,
        conditions=TupleOf(_Conditions(features)),
        support=COUNT,
        precision=PROBABILITY,
        counts=_COUNTS,
        case_ids=_CaseIds(case_ids),
    )
    summary = Record(
        DecisionSummary,
        _validate_summary,
        number=COUNT,
        title=TEXT,
        places=LABELS,
        question=Record(Question, after=LABELS, ignored=LABELS, unless=LABELS),
        cutoff=Nullable(Instance(pd.Timestamp)),
        counts=DictOf(COUNT),
        rules=TupleOf(rule),
        is_biased=BOOLEAN,
        fitting_share=PROBABILITY,
    )
    return TupleOf(summary)


def _validate_summary(summary: DecisionSummary) -> None:
    is_valid = all(rule.next_activity in summary.counts and rule.text for rule in summary.rules)
    check_consistent(is_valid, "rules")


def _point_to_content(point: DecisionPoint) -> dict[str, Any]:
    has_one_model = point.running_model is point.opening_model
    return {
        "name": point.name,
        "labels": point.labels,
        "outcomes": point.outcomes,
        "opening": _MODEL.to_content(point.opening_model),
        "running": None if has_one_model else _MODEL.to_content(point.running_model),
    }


def _build_point(
    features: Features, summaries: dict[str, DecisionSummary], content: dict[str, Any]
) -> DecisionPoint:
    labels, outcomes = (LABELS.from_content(content[key]) for key in ("labels", "outcomes"))
    opening = _MODEL.from_content(content["opening"])
    running = Nullable(_MODEL).from_content(content["running"]) or opening
    for model in (opening, running):
        _validate_model(model, features, len(outcomes))
    name = content["name"]
    return DecisionPoint(name, labels, outcomes, opening, running, summaries[name])


def _select_features(terms: Terms, features: Features) -> Features:
    check_consistent(terms and all(sign in (1, -1) for _, sign in terms), "terms")
    return tuple(features[column] for column, _ in terms)


def _validate_model(model: DecisionModel, features: Features, outcome_count: int) -> None:
    counts, trees, groups = model.counts, model.trees, model.groups
    check_consistent(len(counts) == outcome_count > 0 and (counts >= 0).all(), "counts")
    if trees is None:
        return
    for source in trees.inputs:
        levels: Any = _select_features(source.terms, features)[0].categories
        if source.levels is not None:
            check_consistent(len(source.levels), "levels")
            levels = source.levels
        if source.table is not None:
            is_complete = levels is not None and len(source.table) == len(levels) + 2
            check_consistent(is_complete and len(source.terms) == 1, "category tables")
    tree_count, depth = trees.splits.shape
    check_indices(trees.splits, 0, len(trees.inputs), "splits")
    check_consistent(trees.borders.shape == trees.splits.shape, "borders")
    check_consistent(trees.leaves.shape[:2] == (tree_count, 2**depth), "leaves")
    check_consistent(groups is not None and len(groups) == outcome_count, "groups")
    check_indices(np.asarray(groups), 0, trees.leaves.shape[2], "groups")


def _migrate_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had a decision for each place, and only held-out figures for its rules."""

    def migrate_rule(rule: dict[str, Any]) -> dict[str, Any]:
        counts = {key: rule[key] for key in ("support", "precision", "coverage")}
        counts = rename_keys(counts, support="count", precision="rate")
        return {key: value for key, value in rule.items() if key != "coverage"} | {
            "counts": counts | dict.fromkeys(["rate_otherwise", "lower", "upper"], np.nan),
            "case_ids": np.empty(0, dtype=np.int32),
        }

    def build_decision(number: int, point: dict[str, Any]) -> dict[str, Any]:
        counts = zip(point["outcomes"], point["opening"]["counts"].tolist(), strict=True)
        return {
            "number": number,
            "title": point["title"],
            "places": (point["name"],),
            "question": dict.fromkeys(["after", "ignored", "unless"], ()),
            "cutoff": None,
            "counts": dict(sorted(counts, key=lambda item: -item[1])),
            "rules": [migrate_rule(rule) for rule in point["rules"]],
            "is_biased": False,
            "fitting_share": point["fitting_share"],
        }

    settings = {key: content[key] for key in ("notes", "state", "max_states")}
    return {key: content[key] for key in ("net", "points", "unfinished_cases")} | {
        "schema": migrate_schema_version_1(content["schema"]),
        "censoring": censoring.migrate_version_1(content["completion"]),
        "case_ids": [],
        "decisions": [build_decision(*item) for item in enumerate(content["points"], 1)],
        "settings": settings | {"writers": {}},
    }


MIGRATIONS: dict[int, Callable[[Any], Any]] = {1: _migrate_version_1}
