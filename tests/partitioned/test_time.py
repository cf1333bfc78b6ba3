import pandas as pd

import pm4py_ext as px
from tests.odd_logs import TIME
from tests.partitioned.examples import assert_same_rows, build_both_frames, scramble_log
from tests.performance.examples import AS_OF, DAY, cut_export, simulate_orders

LOG = scramble_log(
    cut_export(
        pd.concat(
            [simulate_orders(80), simulate_orders(80, seed=1, site="south")], ignore_index=True
        )
    )
)


def test_bottlenecks_equal_those_of_pandas(cluster):
    frames = build_both_frames(LOG.assign(start_timestamp=LOG[TIME] - DAY))
    actual, expected = (px.discover_bottlenecks(log, include_case_ids=True) for log in frames)
    pd.testing.assert_frame_equal(actual, expected)


def test_duration_comparison_equals_that_of_pandas(cluster):
    actual, expected = (
        px.compare_durations(log, site_key="case:site", stratify="case:size")
        for log in build_both_frames(LOG)
    )
    pd.testing.assert_frame_equal(actual.sites, expected.sites)
    pd.testing.assert_frame_equal(actual.p_values, expected.p_values)
    assert repr(actual) == repr(expected)


def test_time_predictions_equal_those_of_pandas(cluster):
    frames = build_both_frames(LOG)
    predictor = px.train_time_predictor(frames[1])
    actual, expected = (
        [
            predictor.predict(log, as_of=AS_OF),
            predictor.predict_overdue(log, "30 days"),
            predictor.explain(log, as_of=AS_OF),
        ]
        for log in frames
    )
    assert_same_rows(actual, expected)
