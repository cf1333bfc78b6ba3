"""A poset model as content: each variant in the notation, with its weight."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pm4py_ext.conformance.posets.model import PosetModel, poset_model
from pm4py_ext.conformance.posets.notation import MAX_DEPTH
from pm4py_ext.conformance.posets.poset import Poset, create_leaf, fold_poset
from pm4py_ext.errors import ModelError
from pm4py_ext.storage.schema import TEXT, DictOf, Number, Record

#: Deeper than any execution that the default limits admit.
_MAX_STORED_DEPTH = 10 * MAX_DEPTH
_RECORD: Record[dict[str, Any]] = Record(dict, variants=DictOf(Number(0)), note=TEXT)


def to_content(model: PosetModel) -> dict[str, Any]:
    for label in model.activities:
        if create_leaf(label).notation.startswith("<"):
            raise ModelError(f"A model file cannot hold activity {label!r}. Use text or integers.")
    depths: dict[Poset, int] = {}
    for variant in model.variants:
        if (
            fold_poset(variant, lambda _, parts: max(parts, default=-1) + 1, depths)
            > _MAX_STORED_DEPTH
        ):
            raise ModelError(
                f"A model file cannot hold posets nested more than {_MAX_STORED_DEPTH} deep."
            )
    return {"variants": model.to_dict(), "note": model.note}


def from_content(content: dict[str, Any]) -> PosetModel:
    stored = _RECORD.from_content(content)
    model = poset_model(stored["variants"], max_depth=_MAX_STORED_DEPTH)
    return replace(model, note=stored["note"])


MIGRATIONS: dict[int, Callable[[Any], Any]] = {}
