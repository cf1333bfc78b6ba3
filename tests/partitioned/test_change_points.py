import pandas as pd

import pm4py_ext as px
from benchmarks.drift_logs import simulate_drift
from pm4py_ext.conformance.drift import partitioned
from tests.odd_logs import CASE
from tests.partitioned.examples import build_both_frames


def simulate_log():
    log = simulate_drift("swap", "sudden", 0, 400)[0].sample(frac=1, random_state=0)
    return log.assign(**{"case:channel": (log[CASE] // 300).map({0: "web", 1: "app"})})


def test_change_points_equal_those_of_pandas(cluster):
    actual, expected = map(px.discover_change_points, build_both_frames(simulate_log()))
    assert expected["perspective"].tolist() == ["control flow", "case mix"]
    pd.testing.assert_frame_equal(actual, expected)


def test_large_frame_is_sampled_by_whole_cases(monkeypatch):
    dask_frame, log = build_both_frames(simulate_log())
    monkeypatch.setattr(partitioned, "MAX_EVENT_COUNT", len(log) // 2)
    (changes,) = px.discover_change_points(dask_frame, attributes=[])["changes"]
    assert 0 < changes[0].before.total + changes[0].after.total < 250
    assert abs(changes[0].rate_difference) > 0.5
