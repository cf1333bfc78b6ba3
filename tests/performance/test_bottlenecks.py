from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pm4py_ext as px
from pm4py_ext.vis.bottlenecks import list_omitted_activities
from tests.naive.performance import list_steps
from tests.odd_logs import ACTIVITY, AWKWARD_LABELS, CASE, TIME

HOUR = pd.Timedelta(hours=1)
ORIGIN = pd.Timestamp("2024-01-01", tz="UTC")
EVENTS = st.lists(
    st.tuples(st.integers(0, 3), st.sampled_from("abc"), st.integers(0, 8), st.integers(0, 4)),
    min_size=1,
    max_size=25,
)


def build_frame(events, *, has_starts=False):
    """A log from tuples of case, activity, completion hour and, optionally, processing hours."""
    frame = pd.DataFrame([event[:3] for event in events], columns=[CASE, ACTIVITY, TIME])
    frame[TIME] = ORIGIN + frame[TIME] * HOUR
    if has_starts:
        frame["start_timestamp"] = frame[TIME] - pd.Series([event[3] for event in events]) * HOUR
    return frame


def test_battery(battery):
    battery(lambda log, **keys: px.discover_bottlenecks(log, include_case_ids=True, **keys))


@settings(max_examples=15)
@given(EVENTS, st.booleans())
def test_matches_the_literal_decomposition(events, has_starts):
    frame = build_frame(events, has_starts=has_starts)
    start_key = "start_timestamp" if has_starts else TIME
    table = px.discover_bottlenecks(frame, completed="all", include_case_ids=True)
    instances = defaultdict(list)
    for case, source, target, wait, is_rework in list_steps(frame, start_key):
        instances[source, target].append((case, wait, is_rework))
    assert len(table) == len(instances)
    for row in table.to_dict("records"):
        cases, waits, is_rework = map(
            pd.Series, zip(*instances[row["source"], row["target"]], strict=True)
        )
        assert (row["count"], row["case_count"]) == (len(cases), cases.nunique())
        assert (row["median_wait"], row["total_wait"]) == (waits.median(), waits.sum())
        assert (row["rework_count"], row["rework_wait"]) == (
            is_rework.sum(),
            waits[is_rework].sum(),
        )
        assert row["case_ids"] == tuple(sorted(set(cases)))
        assert row["rework_case_ids"] == tuple(sorted(set(cases[is_rework])))
    by_case = frame.groupby(CASE)
    assert table["total_wait"].sum() == (by_case[TIME].max() - by_case[start_key].min()).sum()
    if has_starts:
        busy = {(case, end - hour) for case, _, end, length in events for hour in range(length)}
        assert table["total_processing"].sum() == len(busy) * HOUR
        assert (table["total_idle"] + table["total_processing"] == table["total_wait"]).all()


def test_overlapping_work_counts_on_the_path_that_finishes_last():
    events = [(1, "a", 1, 1), (1, "short", 5, 3), (1, "long", 10, 8), (1, "d", 13, 1)]
    table = px.discover_bottlenecks(build_frame(events, has_starts=True))
    columns = ["source", "target", "total_idle", "total_processing"]
    assert table[columns].to_numpy().tolist() == [
        ["a", "long", HOUR, 8 * HOUR],
        ["long", "d", 2 * HOUR, HOUR],
        [px.START, "a", 0 * HOUR, HOUR],
    ]


def test_invalid_start_times_get_no_processing_time():
    frame = build_frame([(1, "a", 1, -5), (1, "b", 3, 400_000), (1, "c", 6, 1)], has_starts=True)
    with pytest.warns(UserWarning, match="has 2 value"):
        table = px.discover_bottlenecks(frame)
    assert (table["total_wait"].sum(), table["total_processing"].sum()) == (5 * HOUR, HOUR)


def test_long_case_extra_sums_to_the_gap_and_ignores_running_cases():
    events = [(case, "a", 0) for case in range(21)] + [(case, "b", 1) for case in range(21)]
    events += [(case, "c", 12 if case < 2 else 2) for case in range(20)]
    table = px.discover_bottlenecks(build_frame(events), completed=["c"]).set_index("target")
    assert table["long_case_extra"].to_dict() == {"c": 10 * HOUR, "b": 0 * HOUR}
    assert table.loc["b", "count"] == 21


def test_totals_beyond_the_nanosecond_range_are_exact():
    events = [(case, name, hour) for case in range(400) for name, hour in (("a", 0), ("b", 8760))]
    total = px.discover_bottlenecks(build_frame(events), completed="all")["total_wait"].sum()
    assert total.to_timedelta64() == np.timedelta64(400 * 365, "D")


def test_as_of_excludes_later_events():
    frame = build_frame([(1, "a", 0), (1, "b", 1), (1, "c", 9)])
    with pytest.warns(UserWarning, match="after as_of"):
        table = px.discover_bottlenecks(frame, as_of=ORIGIN + 5 * HOUR)
    assert table["target"].tolist() == ["b"]


def test_missing_columns_are_named():
    frame = build_frame([(1, "a", 0), (1, "b", 1)])
    with pytest.raises(px.LogError, match="needs times"):
        px.discover_bottlenecks(frame.drop(columns=TIME))
    with pytest.raises(px.LogError, match="start_timestamp_key"):
        px.discover_bottlenecks(frame, start_timestamp_key="Begin")


@pytest.mark.parametrize("max_steps", [1, 8, 200])
def test_map_is_narrow_and_names_or_lists_every_activity(max_steps):
    rng = np.random.default_rng(0)
    events = [(n // 6, f"task{rng.integers(10, 40)}", rng.integers(12)) for n in range(360)]
    table = px.discover_bottlenecks(build_frame(events)).head(60)
    figure = px.draw_bottlenecks(table, max_steps=max_steps)
    text = " ".join(text.get_text() for text in figure.axes[0].texts)
    names = {name for _, name, _ in events if name in str([*table["source"], *table["target"]])}
    assert list_omitted_activities(table, max_steps) == sorted(n for n in names if n not in text)
    assert figure.get_figwidth() * 72 <= 900


def test_map_saves_awkward_labels_and_an_empty_table(tmp_path):
    events = [(1, label, hour // 2) for hour, label in enumerate(AWKWARD_LABELS)]
    for frame in (build_frame(events), build_frame(events[:1])):
        px.save_vis_bottlenecks(px.discover_bottlenecks(frame), tmp_path / "map.svg")
        assert "<script" not in (tmp_path / "map.svg").read_text(encoding="utf-8")
    with pytest.raises(px.InputError, match="discover_bottlenecks"):
        px.draw_bottlenecks(frame)
