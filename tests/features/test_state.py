import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pm4py_ext as px
from pm4py_ext.features.state import compute_data_state, compute_features, read_history
from pm4py_ext.features.target_encoding import (
    PRIOR_ROW_COUNT,
    encode_out_of_fold,
    fit_target_encoding,
)
from pm4py_ext.logs.encoding import encode_log
from tests.features.orders import learn_log_schema
from tests.odd_logs import build_log, build_plain_log

LOG = encode_log(build_plain_log())
SCHEMA = learn_log_schema(LOG)


def test_a_later_log_may_differ_in_types_values_and_columns():
    schema = learn_log_schema(build_log("a", "a", code=["112", "7"], size=[1, 2], gone=[1, 2]))
    later = build_log("a", "z", "a", code=[112.0, 9.0, None], size=["1.5", "inf", "NULL"])
    states = pd.DataFrame(compute_data_state(schema, encode_log(later)), columns=schema.names)
    expected = [[0, 1.5, np.nan, 0], [2, np.nan, np.nan, 1], [np.nan, np.nan, np.nan, 0]]
    columns = ["case:code", "case:size", "case:gone", "last_activity"]
    np.testing.assert_array_equal(states[columns], expected)
    with pytest.raises(px.LogError, match=r"case:size.*large"):
        compute_data_state(schema, encode_log(build_log("a", size=["large"])))


@given(
    st.lists(st.integers(0, len(LOG.codes) - 1)), st.lists(st.integers(0, len(SCHEMA.features) - 1))
)
def test_selected_events_and_columns_equal_those_of_the_whole_matrix(events, columns):
    expected = compute_data_state(SCHEMA, LOG)[events][:, columns]
    actual = compute_features(SCHEMA, read_history(SCHEMA, LOG), events, columns)
    np.testing.assert_array_equal(actual, expected)


def test_the_schema_and_the_history_are_computed_once():
    assert learn_log_schema(LOG) is SCHEMA
    assert read_history(SCHEMA, LOG) is read_history(SCHEMA, LOG)


def test_target_encoding_equals_shrunken_means_of_the_other_folds():
    rng = np.random.default_rng(0)
    levels, folds, targets = (
        rng.integers(5, size=200),
        rng.integers(3, size=200),
        rng.random((200, 2)),
    )
    encoded = encode_out_of_fold(levels, 6, targets, folds)
    for row in range(20):
        others = folds != folds[row]
        centered = (targets - targets[others].mean(axis=0))[others & (levels == levels[row])]
        expected = centered.sum(axis=0) / (len(centered) + PRIOR_ROW_COUNT)
        np.testing.assert_allclose(encoded[row], expected)
        table = fit_target_encoding(levels[others], 6, targets[others])
        np.testing.assert_allclose(table[[levels[row], 5]], [expected, [0, 0]])
