import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import pm4py_ext as px
from pm4py_ext.logs.counting import count_variants, select_case_events
from pm4py_ext.logs.encoding import encode_log
from tests.odd_logs import (
    ACTIVITY,
    CASE,
    EQUIVALENT_FORMS,
    INVALID_LOGS,
    MINIMAL_LOGS,
    TIME,
    UNUSUAL_LOGS,
    build_plain_log,
)
from tests.partitioned.examples import build_both_frames, partition_frame, simulate_purchases

KEYS = CASE, ACTIVITY, TIME
ODD_FRAMES = {
    name: make
    for name, make in (EQUIVALENT_FORMS | UNUSUAL_LOGS | MINIMAL_LOGS).items()
    if name not in ("event log", "polars", "lazy polars")
}
ID_TYPES = {
    "text": lambda ids: ids,
    "integer": lambda ids: ids.rank(method="dense").astype(int) * 7 % 1009,
    "category": lambda ids: pd.Categorical(ids, sorted(set(ids), reverse=True)),
}


def assert_counted_alike(spread, frame, keys=KEYS):
    merged = count_variants(spread, keys, named=True, allow_empty=True)
    expected = count_variants(frame, keys, allow_empty=True)
    assert merged.activities == expected.activities
    assert merged.variants.as_tuples() == expected.variants.as_tuples()
    assert merged.variants.counts.tolist() == expected.variants.counts.tolist()
    assert merged.variants.of_case.tolist() == expected.variants.of_case.tolist()
    pd.testing.assert_index_equal(merged.case_ids, expected.case_ids, check_categorical=False)
    cases = np.arange(0, expected.case_count, 3)
    pd.testing.assert_frame_equal(
        select_case_events(merged, cases).compute(),
        select_case_events(expected, cases),
        check_categorical=False,
    )


@pytest.mark.parametrize("name", ODD_FRAMES)
def test_odd_logs_are_counted_as_in_pandas(name):
    odd = ODD_FRAMES[name](build_plain_log())
    assert_counted_alike(*build_both_frames(odd.log), tuple(odd.keys.values()) or KEYS)


@pytest.mark.parametrize("kind", ID_TYPES)
@pytest.mark.parametrize("on_cluster", [False, True])
def test_ties_keep_the_order_of_the_whole_frame(kind, on_cluster, request):
    if on_cluster:
        request.getfixturevalue("cluster")
    log = simulate_purchases()
    assert_counted_alike(*build_both_frames(log.assign(**{CASE: ID_TYPES[kind](log[CASE])})))


def test_partitions_may_have_categories_of_their_own(cluster):
    spread = partition_frame(simulate_purchases()).astype({CASE: "category", ACTIVITY: "category"})
    assert_counted_alike(spread, spread.compute())


def test_one_partition_needs_no_shuffle():
    spread = dd.from_pandas(simulate_purchases(), npartitions=1)
    assert_counted_alike(spread, spread.compute())


def test_files_keep_their_order_when_dask_reads_several_as_one(cluster, tmp_path):
    log = (
        simulate_purchases()
        .assign(**{f"padding {n}": "x" for n in range(20)})
        .reset_index(drop=True)
    )
    partition_frame(log, 12).to_parquet(tmp_path)
    spread = dd.read_parquet(tmp_path)
    assert_counted_alike(spread, spread.compute())


def test_cases_stay_on_the_workers_unless_they_are_asked_for():
    merged = count_variants(partition_frame(simulate_purchases()), KEYS)
    assert (len(merged.case_ids), len(merged.variants.of_case)) == (0, 0)
    assert merged.variants.counts.sum() == 150


def _build_invalid_log(frame):
    frame.loc[[40, 170], ACTIVITY] = None
    # This row has nothing in the columns that the workers read, but it is not empty.
    frame.loc[100, list(KEYS)] = None
    return frame


@pytest.mark.parametrize(
    "make",
    [
        *(INVALID_LOGS[f"missing {what}"][0] for what in ("case", "activity", "time")),
        _build_invalid_log,
        lambda frame: frame.drop(columns=ACTIVITY),
        lambda frame: frame.rename(columns={TIME: "When"}),
        lambda frame: frame.iloc[:0],
    ],
)
def test_errors_are_those_of_the_whole_log(make):
    made = make(build_plain_log())
    spread, frame = build_both_frames(getattr(made, "log", made))
    with pytest.raises(px.LogError) as expected:
        encode_log(frame)
    with pytest.raises(px.LogError) as actual:
        count_variants(spread, KEYS)
    assert str(actual.value) == str(expected.value)


def test_an_error_on_a_worker_comes_back_as_ours(cluster):
    with pytest.raises(px.LogError, match=r"holds 'soon'.*one partition"):
        count_variants(partition_frame(build_plain_log().assign(**{TIME: "soon"})), KEYS)


@pytest.mark.parametrize(
    "call",
    [
        px.split_log,
        px.discover_decision_net,
        px.train_suffix_predictor,
        px.discover_poset_model,
        px.screen_concurrency,
        px.stochastic_language,
        lambda log: px.trace_distance(log, log),
    ],
)
def test_other_calls_say_what_to_do(call):
    with pytest.raises(px.LogError, match=r"Dask DataFrame\. Pass log\.compute\(\)"):
        call(partition_frame(build_plain_log()))


def test_dask_is_not_imported_for_other_logs():
    script = (
        "import sys, pm4py_ext as px; log = px.simulate_procurement_log(20);"
        "px.value_traces(log, None, log); px.block_chart(log); px.compare_logs;"
        "px.fitness_alignments; px.discover_decision_datasets; px.SuffixPredictor;"
        "sys.exit('dask' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
