"""The stored form of a `StateSchema`, which every model that reads attributes contains."""

from typing import Any

from pm4py_ext.features.attributes import Attribute
from pm4py_ext.features.state import StateSchema
from pm4py_ext.storage.schema import (
    BOOLEAN,
    LABEL,
    LABELS,
    TEXT,
    DictOf,
    Nullable,
    Number,
    Record,
    TupleOf,
    check_consistent,
    rename_keys,
)


def _validate_schema(schema: StateSchema) -> None:
    check_consistent(set(schema.counted_activities) <= set(schema.activities), "counted activities")
    names = {attribute.name for attribute in schema.attributes}
    check_consistent(len(names) == len(schema.attributes), "attributes")


_ATTRIBUTE = Record(
    Attribute,
    name=LABEL,
    is_case_attribute=BOOLEAN,
    categories=Nullable(LABELS),
    varies_within_case=BOOLEAN,
    period_days=Number(0, 366),
    post_hoc_evidence=TEXT,
)
STATE_SCHEMA = Record(
    StateSchema,
    _validate_schema,
    attributes=TupleOf(_ATTRIBUTE),
    excluded=DictOf(TEXT),
    activities=LABELS,
    counted_activities=LABELS,
    has_times=BOOLEAN,
)


def migrate_schema_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """The content of `STATE_SCHEMA` for the "schema" entry of a version 1 file."""
    attributes = [
        rename_keys(
            attribute | {"post_hoc_evidence": ""},
            per_case="is_case_attribute",
            repeats="varies_within_case",
            cycle="period_days",
        )
        for attribute in content["attributes"]
    ]
    return rename_keys(
        content | {"attributes": attributes}, counted="counted_activities", timed="has_times"
    )
