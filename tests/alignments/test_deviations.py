import io

import numpy as np
import pandas as pd
import pm4py
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pm4py_ext as px
from pm4py_ext.logs.keys import TIMESTAMP_KEY
from tests.alignments.nets import generate_tree_net
from tests.naive.deviations import count_deviations
from tests.odd_logs import ACTIVITY, CASE, build_log

pytestmark = pytest.mark.filterwarnings("ignore:.* after as_of")

SEQUENCE = pm4py.parse_process_tree("->('a', 'b', 'c', 'd')")
CHOICE = pm4py.parse_process_tree("->('a', X('b', 'c'), 'd')")
DAY, START = pd.Timedelta(days=1), pd.Timestamp("2024-01-01", tz="UTC")


def list_rows(table):
    return table[["activity", "kind", "event_count", "case_ids"]].to_numpy().tolist()


def build_timed_log(traces, start_days, durations):
    """Each case's events are spread evenly over its duration in days."""
    rows = [
        (case, activity, start + duration * index / (len(trace) - 1))
        for case, (trace, start, duration) in enumerate(
            zip(traces, start_days, durations, strict=True)
        )
        for index, activity in enumerate(trace)
    ]
    log = pd.DataFrame(rows, columns=[CASE, ACTIVITY, TIMESTAMP_KEY])
    return log.assign(**{TIMESTAMP_KEY: START + log[TIMESTAMP_KEY] * DAY})


def get_extra_days(log, activity="x", **options):
    table = px.summarize_deviations(log, CHOICE, **{"completed": "all"} | options)
    row = table.set_index("activity").loc[activity]
    return row["lower"] / DAY, row["extra_duration"] / DAY, row["upper"] / DAY


def test_battery(battery):
    battery(lambda log, **keys: px.summarize_deviations(log, SEQUENCE, **keys))


def test_kinds():
    log = build_log("abcd", "acd", "abxxcd", "bcda", "acd")
    table = px.summarize_deviations(log, SEQUENCE, completed="all")
    ids = log[CASE].unique().tolist()
    assert list_rows(table) == [
        ["b", "skipped", 2, (ids[1], ids[4])],
        ["a", "out of order", 1, (ids[3],)],
        ["x", "inserted", 2, (ids[2],)],
    ]
    assert table["case_share"].tolist() == [0.4, 0.2, 0.2]
    assert table["extra_duration"].isna().all()


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.sampled_from([None, {"a": 3}]))
def test_counts_equal_a_recount(seed, costs):
    rng = np.random.default_rng(seed)
    net = generate_tree_net(rng)
    log = build_log("a", *("".join(rng.choice(list("abcdez"), n)) for n in rng.integers(1, 8, 12)))
    table = px.summarize_deviations(log, *net, completed="all", log_move_costs=costs)
    alignments = px.conformance_diagnostics_alignments(log, *net, log_move_costs=costs)
    assert sorted(list_rows(table)) == sorted(
        [activity, kind, sum(cases.values()), tuple(cases)]
        for (activity, kind), cases in count_deviations(alignments).items()
    )


@pytest.mark.parametrize("costs", [None, {"b": 5}])
def test_running_cases_skip_only_the_steps_that_they_have_passed(costs):
    log = build_log("abcd", "ab", "ac", "ab")
    ids = log[CASE].unique().tolist()
    table = px.summarize_deviations(
        log, SEQUENCE, completed=[ids[0], ids[3]], model_move_costs=costs
    )
    assert list_rows(table) == [
        ["b", "skipped", 1, (ids[2],)],
        ["c", "skipped", 1, (ids[3],)],
        ["d", "skipped", 1, (ids[3],)],
    ]


def test_export_of_a_conforming_process_has_no_deviations():
    rng = np.random.default_rng(0)
    log = build_timed_log(["abcd"] * 300, rng.uniform(0, 100, 300), rng.uniform(5, 20, 300))
    table = px.summarize_deviations(log, SEQUENCE, as_of=START + 80 * DAY)
    assert table.empty
    assert table["extra_duration"].dt.total_seconds().empty
    assert len(px.summarize_deviations(log, SEQUENCE, as_of=START + 80 * DAY, completed="all")) == 3


def test_integer_activities_keep_their_type():
    tree = pm4py.parse_process_tree("->('1', '2', '3')")
    table = px.summarize_deviations(build_log([1, 2, 3], [1, 3], [2, 3, 1]), tree, completed="all")
    assert table[["activity", "kind"]].to_numpy().tolist() == [[1, "out of order"], [2, "skipped"]]


@pytest.mark.parametrize("confounder", ["route", "period", "other deviation"])
def test_extra_duration_is_adjusted(confounder):
    rng, count = np.random.default_rng(0), 1000
    starts = rng.uniform(0, 1000, count)
    is_slow = starts > np.median(starts) if confounder == "period" else rng.random(count) < 0.5
    deviates = rng.random(count) < np.where(is_slow, 0.6, 0.1)
    slow_route = {"route": "c", "period": "b", "other deviation": "by"}[confounder]
    traces = [
        f"a{slow_route if s else 'b'}{'x' * int(d)}d"
        for s, d in zip(is_slow, deviates, strict=True)
    ]
    durations = 1 + rng.exponential(2, count) + 20 * is_slow + 3 * deviates
    assert durations[deviates].mean() - durations[~deviates].mean() > 10
    lower, _, upper = get_extra_days(build_timed_log(traces, starts, durations))
    assert 2 < lower < 3 < upper < 4


def test_extra_duration_is_not_shortened_by_the_export():
    rng, count = np.random.default_rng(0), 4000
    deviates = rng.random(count) < 0.3
    durations = rng.uniform(0, 1, count) * np.where(deviates, 60, 10)
    log = build_timed_log(np.where(deviates, "axbd", "abd"), rng.uniform(0, 150, count), durations)
    lower, _, upper = get_extra_days(log, as_of=START + 150 * DAY, completed=["d"])
    assert 22 < lower < 25 < upper < 28


def test_interval_covers_no_effect():
    rng, count, letters = np.random.default_rng(0), 600, [f"x{index}" for index in range(200)]
    traces = [["a", *rng.choice(letters, 6), rng.choice(["b", "c"]), "d"] for _ in range(count)]
    log = build_timed_log(traces, rng.uniform(0, 1000, count), rng.gamma(4, 2, count))
    table = px.summarize_deviations(log, CHOICE, completed="all")
    assert 0.9 <= ((table["lower"] < 0 * DAY) & (table["upper"] > 0 * DAY)).mean() < 1


def test_extra_duration_needs_times_and_controls():
    log = build_timed_log(["axbd"] * 10, range(10), range(1, 11))
    for frame in log, log.drop(columns=TIMESTAMP_KEY):
        [row] = px.summarize_deviations(frame, CHOICE, completed="all").itertuples()
        assert (row.case_count, row.compared_case_count, row.extra_duration) == (10, 0, pd.NaT)


def test_table_survives_parquet():
    table = px.summarize_deviations(build_log("acd"), SEQUENCE, completed="all")
    assert pd.read_parquet(io.BytesIO(table.to_parquet())).attrs == table.attrs
