import math
from itertools import permutations

import networkx as nx
import numpy as np
import pandas as pd
import pm4py
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pm4py_ext as px
from tests.naive import posets as naive
from tests.odd_logs import ACTIVITY, CASE, TIME, build_log
from tests.public_data import get_public_path, load_public_log

START = "start_timestamp"
_EVENT = st.tuples(st.sampled_from(["a", "b", "c;", 10]), st.integers(0, 6), st.integers(0, 3))
_CASES = st.lists(st.lists(_EVENT, min_size=1, max_size=8), min_size=1, max_size=5)


def build_interval_log(cases):
    rows = [(case, *event) for case, events in enumerate(cases) for event in events]
    frame = pd.DataFrame(rows, columns=[CASE, ACTIVITY, START, TIME])
    return frame.assign(**{key: pd.to_datetime(frame[key], unit="h") for key in (START, TIME)})


def build_ocel(*events):
    """From (activity, hour, objects). An object's type is its first letter."""
    rows = [
        (f"e{number}", name, pd.Timestamp(hour, unit="h"), item, item[0])
        for number, (name, hour, items) in enumerate(events)
        for item in items.split()
    ]
    names = ["ocel:eid", "ocel:activity", "ocel:timestamp", "ocel:oid", "ocel:type"]
    links = pd.DataFrame(rows, columns=names)
    return pm4py.OCEL(links[names[:3]].drop_duplicates(), links[names[3:]].drop_duplicates(), links)


def discover_variants(log, **options):
    return px.discover_poset_model(log, **options).to_dict()


def test_battery(battery):
    battery(discover_variants)


def test_battery_with_a_tick(battery):
    battery(lambda log, **keys: discover_variants(log, tick="15min", **keys))


@given(_CASES, st.sampled_from(["timestamp", "interval"]), st.sampled_from([1, 2]))
def test_rules_agree_with_their_definitions(cases, rule, hours):
    cases = [[(name, start, start + length) for name, start, length in case] for case in cases]
    orders = [
        naive.build_interval_order(
            [
                (name, (start if rule == "interval" else end) // hours, end // hours)
                for name, start, end in case
            ]
        )
        for case in cases
    ]
    tick = "2h" if hours == 2 else None
    log = build_interval_log(cases)
    assert discover_variants(log, concurrency=rule, tick=tick) == pytest.approx(
        px.poset_model(orders).to_dict()
    )
    screen = px.screen_concurrency(log, concurrency=rule, tick=tick)
    assert screen.concurrent_case_share == pytest.approx(px.poset_model(orders).concurrent_share)
    if rule == "interval":
        assert screen.overlapping_events == sum(d < len(o) - 1 for o in orders for _, d in o.degree)


def test_no_concurrency_keeps_the_row_order_of_ties():
    log = build_log(["a", ("c", "b")])
    assert (
        discover_variants(log, concurrency="none")
        == discover_variants(log.drop(columns=TIME))
        == {"a;c;b": 1}
    )


def test_ticks_follow_the_local_clock_across_a_change():
    times = ["2024-10-26 22:30", "2024-10-27 00:30", "2024-10-27 01:30", "2024-10-27 22:30"]
    log = build_log("abcd").assign(**{TIME: pd.to_datetime(times, utc=True)})
    assert discover_variants(log, tick="D") == {"a;(b*c*d)": 1}
    log[TIME] = log[TIME].dt.tz_convert("Europe/Amsterdam")
    assert discover_variants(log, tick=pd.Timedelta(days=1)) == {"a*b*c*d": 1}
    assert discover_variants(log, tick="1h") == {"a;b;c;d": 1}


@pytest.mark.parametrize(
    "options",
    [
        *({"tick": tick} for tick in (5, "5", "-1h", "0s", "month", "", "nat")),
        {"concurrency": "ties"},
        {"concurrency": "none", "tick": "1h"},
        {"leading_object": "order"},
    ],
)
def test_bad_options(options):
    with pytest.raises(px.OptionError, match=list(options)[-1]):
        discover_variants(build_log("ab"), **options)


def test_bad_intervals():
    with pytest.raises(px.LogError, match="start_timestamp_key"):
        discover_variants(build_log("ab"), concurrency="interval")
    log = build_interval_log([[("a", 0, 1)], [("a", 2, 1)]])
    with pytest.raises(px.LogError, match="start after they end, the first in case 1"):
        discover_variants(log, concurrency="interval")
    assert px.screen_concurrency(log).overlapping_events == 0
    with pytest.raises(px.LogError, match="lack a time"):
        discover_variants(log.assign(**{START: log[START].shift(1)}), concurrency="interval")


_OBJECTS = st.sets(st.sampled_from(["o1", "o2", "i1", "i2", "i3"]), min_size=1, max_size=2)


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 4), _OBJECTS), min_size=1, max_size=9)
)
def test_components_agree_with_their_definition(events):
    linked = [(i, j) for i, j in permutations(range(len(events)), 2) if events[i][2] & events[j][2]]
    order = naive.build_order(
        [e[0] for e in events], [(i, j) for i, j in linked if events[i][1] < events[j][1]]
    )
    graph = nx.Graph(linked)
    graph.add_nodes_from(order)
    expected = px.poset_model([order.subgraph(part) for part in nx.connected_components(graph)])
    ocel = build_ocel(*((name, hour, " ".join(sorted(items))) for name, hour, items in events))
    assert discover_variants(ocel) == pytest.approx(expected.to_dict())


def build_shop_ocel():
    return build_ocel(
        ("order", 0, "o1 i1 i2"),
        ("order", 1, "o2 i3"),
        ("pick", 2, "i1 w1"),
        ("pick", 3, "i2 w1"),
        ("pick", 4, "i3 w1"),
        ("ship", 5, "i1 i2 i3 p1"),
        ("pay", 6, "o1"),
    )


def test_a_leading_object_takes_the_nearest_objects_of_each_type():
    model = px.discover_poset_model(
        build_shop_ocel(), leading_object="o", object_types=["o", "i", "p"]
    )
    assert model == px.poset_model(["order;(pay*((pick*pick);ship))", "order;pick;ship"])
    assert "14.3% of events belong to several" in model.note


def build_logistics_ocel():
    """Orders o1 and o2 have the containers c1 and c2, which leave on one vehicle."""
    return build_ocel(
        ("order", 0, "o1"),
        ("order", 0, "o2"),
        ("load", 1, "c1 v1"),
        ("load", 2, "c2 v1"),
        ("depart", 3, "o1 o2 c1 c2 v1"),
    )


def test_object_relations_keep_other_orders_objects_out():
    ocel = build_logistics_ocel()
    ocel.o2o = pd.DataFrame({"ocel:oid": ["o1", "c2"], "ocel:oid_2": ["c1", "o2"]})
    assert discover_variants(ocel, leading_object="o") == {"(load*order);depart": 1}


def test_an_unambiguous_shared_event_decides_without_object_relations():
    events = [("book", 0, "o1 c1"), ("book", 0, "o2 c2"), ("load", 1, "c1"), ("load", 1, "c2")]
    ocel = build_ocel(*events, ("depart", 2, "o1 o2 c1 c2"))
    assert discover_variants(ocel, leading_object="o") == {"book;load;depart": 1}


def test_resource_types_are_left_out_by_default():
    steps = enumerate(["order", "pay"])
    ocel = build_ocel(*((name, n + step, f"o{n} w1") for step, name in steps for n in range(60)))
    model = px.discover_poset_model(ocel)
    assert model.to_dict() == {"order;pay": 1}
    assert "['w']" in model.note
    assert px.score_execution_notions(ocel).index.tolist() == ["(connected components)", "o"]
    assert px.discover_poset_model(ocel, object_types=["o", "w"]).variants[0].size == 120


def test_a_notion_past_a_limit_keeps_an_upper_bound():
    log = build_log([("b", "c")], "bc", [("x", "y", "z")], "xyz")
    (row,) = px.score_execution_notions(log, max_pairs=1).itertuples()
    assert math.isnan(row.estimability)
    assert row.upper_bound == pytest.approx(px.estimability(px.poset_model(["b*c", "b;c"])))


def test_each_order_of_the_logistics_log_has_only_its_own_containers():
    ocel = pm4py.read_ocel2(str(get_public_path("logs/ocel2_container_logistics.json.gz")))
    types = ["Customer Order", "Transport Document", "Container"]
    model = px.discover_poset_model(ocel, leading_object=types[0], object_types=types)
    counts = [variant.activities.count("Pick Up Empty Container") for variant in model.variants]
    expected = ocel.events["ocel:activity"].eq("Pick Up Empty Container").sum() / 600
    assert np.dot(counts, model.weights) == pytest.approx(expected)


def test_labels_refined_by_object_type():
    refined = px.discover_poset_model(
        build_shop_ocel(), object_types=["o", "i"], refine_labels=True
    )
    assert refined.activities == ("order [i, o]", "pay [o]", "pick [i]", "ship [i]")


def test_events_in_no_execution_are_counted():
    ocel = build_ocel(
        ("order", 0, "o1"), ("pay", 1, "o1"), ("restock", 2, "p1"), ("audit", 3, "x1")
    )
    ocel.relations = ocel.relations[:-1]
    assert "No execution holds 1 of" in repr(px.discover_poset_model(ocel))
    for options in {"object_types": ["o"]}, {"leading_object": "o"}:
        assert "No execution holds 2 of" in repr(px.discover_poset_model(ocel, **options))
    assert "No execution" not in repr(px.discover_poset_model(build_ocel(("order", 0, "o1"))))


def test_ocel_refusals():
    with pytest.raises(px.LimitError, match=r"object_types.*max_events"):
        discover_variants(build_shop_ocel(), max_events=6)
    for options in {"leading_object": "x"}, {"object_types": ["x"]}, {"concurrency": "none"}:
        with pytest.raises(px.OptionError, match=next(iter(options))):
            discover_variants(build_shop_ocel(), **options)
    with pytest.raises(px.LogError, match="no event"):
        discover_variants(pm4py.OCEL())


def test_execution_notions_are_scored_or_explained():
    table = px.score_execution_notions(build_shop_ocel(), max_events=6)
    assert "max_events" in table.note["(connected components)"]
    assert set(table.index) == {"(connected components)", "i", "o", "p", "w"}
    log = build_log([("b", "c")], "bc", "cb", visit=[1, 1, 2])
    table = px.score_execution_notions(log, [CASE, "case:visit"])
    assert list(table.estimability.items()) == [("case:visit", 1), (CASE, 0)]
    assert table.executions.tolist() == [2, 3]


def test_battery_of_execution_notions(battery):
    battery(lambda log, **keys: px.score_execution_notions(log, **keys).reset_index(drop=True))


def test_the_standard_example_is_read_whole():
    ocel = pm4py.read_ocel2(str(get_public_path("logs/ocel2_example.sqlite")))
    assert sum(variant.size for variant in px.discover_poset_model(ocel).variants) == 13
    assert px.trace_distance(ocel, px.discover_poset_model(ocel)) == 0


def test_a_tie_of_48_events_is_one_block():
    model = px.discover_poset_model(load_public_log("bpic2015_1"))
    assert max(block.size for variant in model.variants for block in variant.blocks) == 48
