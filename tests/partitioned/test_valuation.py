import dask.dataframe as dd
import pandas as pd
import pytest

import pm4py_ext as px
from tests.odd_logs import assert_same
from tests.partitioned.examples import build_both_frames, simulate_purchases

CALLS = {
    "value_traces": lambda c, a, r, t: px.value_traces(c, a, r, order=2, boundaries=True),
    "value_archive": lambda c, a, r, t: px.value_archive(a, r, method="shapley"),
    "sample_shapley_values": lambda c, a, r, t: px.sample_shapley_values(a, r, permutations=3),
    "joint_gain": lambda c, a, r, t: px.joint_gain(c, None, r),
    "one log in every role": lambda c, a, r, t: px.value_traces(c, c, c),
    "bootstrap_gain": lambda c, a, r, t: px.bootstrap_gain(c, a, r, resamples=5),
    "explain_trace_values": lambda c, a, r, t: px.explain_trace_values(c, a, r),
    "trace_descriptors": lambda c, a, r, t: px.trace_descriptors(c),
    "compare_acquisition_rules": lambda c, a, r, t: px.compare_acquisition_rules(
        c, a, r, t, rules=["static", "oracle"], random_batches=9
    ),
}


@pytest.fixture(scope="module")
def logs():
    """Candidates, archive, reference and test: as Dask frames, and as pandas frames."""
    return list(
        zip(
            *map(build_both_frames, px.split_log(simulate_purchases(), (0.4, 0.1, 0.3, 0.2))),
            strict=True,
        )
    )


@pytest.mark.parametrize("name", CALLS)
def test_results_equal_those_of_pandas(name, logs):
    actual, expected = (CALLS[name](*kind) for kind in logs)
    assert type(actual) is type(expected)
    assert actual == expected if isinstance(expected, float) else actual.equals(expected)


def test_an_acquisition_keeps_its_events_partitioned(logs, cluster):
    (candidates, _, reference, _), in_memory = logs
    actual = px.acquire_traces(candidates, in_memory[1], reference)
    expected = px.acquire_traces(*in_memory[:3])
    assert (actual.cases, actual.gain) == (expected.cases, expected.gain)
    assert isinstance(actual.log, dd.DataFrame)
    pd.testing.assert_frame_equal(actual.log.compute(), expected.log)


def test_a_sample_of_a_dask_frame_is_that_of_pandas(logs):
    actual, expected = (px.sample_log(kind[0], 0.2) for kind in logs)
    assert repr(actual) == repr(expected)
    assert_same(actual.log.compute(), expected.log)


def test_no_candidates_give_no_values(logs):
    candidates, archive, reference, _ = logs[0]
    assert px.value_traces(candidates[candidates["amount"] < 0], archive, reference).empty
    with pytest.raises(px.LogError, match="reference has no cases"):
        px.value_traces(candidates, archive, reference[reference["amount"] < 0])
