from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pm4py.objects.log.obj import Event, EventLog, Trace

import pm4py_ext as px
from pm4py_ext.logs.encoding import encode_log
from pm4py_ext.logs.keys import ColumnKeys
from pm4py_ext.logs.sequences import compute_starts, find_variants
from tests.naive.logs import group_traces_by_case
from tests.odd_logs import ACTIVITY, AWKWARD_LABELS, CASE, TIME, build_log


def decode_traces(log):
    variants = log.variants.as_tuples()
    return {
        case: [log.activities[code] for code in variants[variant]]
        for case, variant in zip(log.case_ids, log.variants.of_case, strict=True)
    }


def test_odd_logs(battery):
    battery(lambda log, **keys: decode_traces(encode_log(log, ColumnKeys(*keys.values()))))


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["1", "01", "NA"]), st.sampled_from(AWKWARD_LABELS), st.integers(0, 3)
        ),
        min_size=1,
    )
)
def test_encoding_equals_sorting_each_case(rows):
    frame = pd.DataFrame(rows, columns=[CASE, ACTIVITY, TIME])
    frame[TIME] = pd.to_datetime(frame[TIME], unit="ns")
    assert list(decode_traces(encode_log(frame)).items()) == list(
        group_traces_by_case(frame).items()
    )


@given(st.lists(st.lists(st.sampled_from([0, 1, 255, 256, 70_000]), max_size=3).map(tuple)))
def test_variants_equal_counting_tuples(sequences):
    starts = compute_starts(np.array([len(sequence) for sequence in sequences], dtype=int))
    variants = find_variants(starts, np.array([c for s in sequences for c in s], dtype=np.int32))
    found = variants.as_tuples()
    assert list(zip(found, variants.counts, strict=True)) == sorted(Counter(sequences).items())
    assert [found[variant] for variant in variants.of_case] == sequences


@pytest.mark.parametrize("dtype", ["int32", "Int64", "category", "object"])
def test_case_ids_keep_their_type(dtype):
    frame = build_log("a", "b").assign(**{CASE: pd.Series([10, 9], dtype=dtype)})
    ids = encode_log(frame).case_ids
    assert (ids.tolist(), ids.dtype) == ([9, 10], frame[CASE].dtype)


def test_ids_of_mixed_types():
    assert encode_log(build_log("a", "b").assign(**{CASE: ["1", 1]})).case_ids.tolist() == [1, "1"]


def test_times_under_another_name_are_not_ignored():
    with pytest.raises(px.LogError, match=r"'When'.*timestamp_key"):
        encode_log(build_log("ab").rename(columns={TIME: "When"}))


def test_event_logs_without_ids_times_or_events():
    log = EventLog([Trace([Event({ACTIVITY: "a"})]), Trace()])
    assert decode_traces(encode_log(log, allow_empty_traces=True)) == {0: ["a"], 1: []}
    with pytest.raises(px.LogError, match="no events"):
        encode_log(log)


def test_duplicate_trace_ids_stay_separate_cases_on_request():
    log = EventLog(
        Trace([Event({ACTIVITY: label})], attributes={ACTIVITY: case_id})
        for case_id, label in ["yc", "xb", "ya"]
    )
    encoded = encode_log(log, allow_duplicate_ids=True)
    assert encoded.case_ids.tolist() == ["x", "y", "y"]
    assert encoded.codes.tolist() == [1, 2, 0]
    assert encoded.first_seen.tolist() == [1, 0, 2]
    with pytest.raises(px.LogError, match="case id 'y'"):
        encode_log(log)


@pytest.mark.parametrize("year", [1750, 2024, 2200])
def test_placeholder_dates_keep_their_order_and_do_not_overflow(year):
    dates = [
        "9999-12-31",
        "2999-01-01",
        f"{year}-01-02",
        f"{year}-01-01",
        "1000-01-01",
        "0001-01-01",
    ]
    log = encode_log(build_log("fedcba").assign(**{TIME: np.array(dates, "datetime64[s]")}))
    assert log.codes.tolist() == list(range(6))
    assert log.times[2] == pd.Timestamp(dates[3]).value
    assert (np.diff(log.times) > 0).all()
    assert int(log.times[-1]) - int(log.times[0]) < 2**63


def test_a_path_is_not_a_log():
    with pytest.raises(px.LogError, match="read_log"):
        encode_log("log.xes")
