from types import SimpleNamespace

import numpy as np
import pytest

from pm4py_ext.storage.schema import COUNT, TEXT, Array, Choice, DictOf, Nullable, Record, TupleOf
from pm4py_ext.storage.state_schema import STATE_SCHEMA
from tests.features.orders import learn_log_schema, simulate_orders

RECORD = Record(
    SimpleNamespace,
    size=("row_count", COUNT),
    weights=Nullable(Array(np.float32, finite=True)),
    notes=DictOf(TupleOf(TEXT)),
    mask=Choice(("governed", "paper")),
)
CONTENT = {"size": 3, "weights": None, "notes": {1: ("a",)}, "mask": "paper"}


def test_stored_keys_are_independent_of_attribute_names():
    value = RECORD.from_content(CONTENT)
    assert value.row_count == 3
    assert RECORD.to_content(value) == CONTENT


@pytest.mark.parametrize(
    ("key", "content"),
    [
        ("size", -1),
        ("size", 1.5),
        ("size", True),
        ("weights", np.zeros(2)),
        ("weights", np.zeros((2, 2), np.float32)),
        ("weights", np.full(2, np.nan, np.float32)),
        ("notes", {1: "a"}),
        ("mask", "other"),
        ("extra", 1),
    ],
)
def test_invalid_content_is_refused_with_its_key(key, content):
    with pytest.raises(ValueError, match=key):
        RECORD.from_content(CONTENT | {key: content})


def test_a_state_schema_keeps_its_post_hoc_evidence():
    log, cases = simulate_orders(300)
    schema = learn_log_schema(log.join(cases, on="case:concept:name"))
    assert schema.excluded
    assert schema.post_hoc_attributes
    assert STATE_SCHEMA.from_content(STATE_SCHEMA.to_content(schema)) == schema
