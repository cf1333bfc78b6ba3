"""The two public functions, beside pm4py's."""

import os
import signal
import subprocess
import sys
import threading

import pandas as pd
import pm4py
import polars as pl
import pytest
from pm4py.objects.log.obj import Event, EventLog, Trace
from pm4py.visualization.align_table import visualizer

import pm4py_ext as px
from pm4py_ext.alignments import search
from pm4py_ext.alignments.graph_engine import GraphEngine
from tests.alignments.nets import build_net, parse_tree_net
from tests.odd_logs import ACTIVITY, CASE, build_log, build_plain_log
from tests.public_data import load_public_log, load_public_net

# pm4py's own alignments use np.matrix and an old solver.
pytestmark = pytest.mark.filterwarnings(
    "ignore::Warning:pm4py.*", "ignore::PendingDeprecationWarning"
)

NET = parse_tree_net("->('a', *(X('b', 'c'), 'd'), +(X('d', tau), X('e', 'f')))")
SCORE_KEYS = "cost", "fitness", "bwc"


def list_scores(results):
    return [[result[key] for key in SCORE_KEYS] for result in results]


def build_descending_log():
    return build_plain_log().sort_values(CASE, ascending=False, kind="stable", ignore_index=True)


def test_alignments_battery(battery):
    battery(lambda log, **keys: px.conformance_diagnostics_alignments(log, *NET, **keys))


def test_fitness_battery(battery):
    battery(lambda log, **keys: px.fitness_alignments(log, *NET, **keys))


@pytest.mark.parametrize("convert", [pd.DataFrame, pm4py.convert_to_event_log])
def test_scores_and_order_are_pm4pys(convert):
    log = convert(build_descending_log())
    ours = px.conformance_diagnostics_alignments(log, *NET)
    assert list_scores(ours) == list_scores(pm4py.conformance_diagnostics_alignments(log, *NET))
    assert ours[0]["case_id"] == ("c0000" if convert is pd.DataFrame else "c0047")
    assert px.fitness_alignments(log, *NET) == pytest.approx(pm4py.fitness_alignments(log, *NET))


def test_polars_keeps_the_order_of_appearance():
    results = px.conformance_diagnostics_alignments(pl.from_pandas(build_descending_log()), *NET)
    assert [result["case_id"] for result in results] == build_descending_log()[
        CASE
    ].unique().tolist()


def test_diagnostics_frame_is_pm4pys():
    log, option = build_descending_log(), {"return_diagnostics_dataframe": True}
    pd.testing.assert_frame_equal(
        px.conformance_diagnostics_alignments(log, *NET, **option),
        pm4py.conformance_diagnostics_alignments(log, *NET, **option),
    )


@pytest.mark.parametrize("with_names", [False, True])
def test_moves_are_written_as_pm4py_writes_them(with_names):
    net = build_net([("a", "i", "p"), (None, "p", "q"), ("b", "q", "r"), ("c", "r", "o")])
    log, option = build_log("xac", "abcy"), {"ret_tuple_as_trans_desc": with_names}
    ours = px.conformance_diagnostics_alignments(log, *net, **option)
    theirs = pm4py.conformance_diagnostics_alignments(log, *net, **option)
    assert [case["alignment"] for case in ours] == [case["alignment"] for case in theirs]


def test_pm4pys_viewer_draws_the_result():
    log = pm4py.convert_to_event_log(build_log("abe", "ax"))
    drawing = visualizer.apply(log, px.conformance_diagnostics_alignments(log, *NET))
    assert "<b>(LM)</b>x" in drawing.source


@pytest.mark.parametrize("tree", ["X('a', tau)", "->('a', 'b')"])
def test_empty_trace(tree):
    log, net = EventLog([Trace(), Trace([Event({ACTIVITY: "a"})])]), parse_tree_net(tree)
    theirs = pm4py.conformance_diagnostics_alignments(log, *net)
    assert list_scores(px.conformance_diagnostics_alignments(log, *net)) == list_scores(theirs)


def test_silent_moves_come_as_late_as_they_can():
    net = parse_tree_net("->('a', +(->(X('b', tau), 'd'), X('x', 'y')), 'z')")
    [case] = px.conformance_diagnostics_alignments(build_log("axdz"), *net)
    assert [label for _, label in case["alignment"]] == ["a", "x", None, "d", "z"]


def test_ties_go_by_label():
    [case] = px.conformance_diagnostics_alignments(
        build_log("a"), *parse_tree_net("->('a', X('z', 'm'))")
    )
    assert case["alignment"] == [("a", "a"), (">>", "m")]


def test_integer_activities_match_their_text():
    [case] = px.conformance_diagnostics_alignments(
        build_log([1, 2]), *parse_tree_net("->('1', '2')")
    )
    assert case["alignment"] == [(1, "1"), (2, "2")]


@pytest.mark.parametrize(
    "discover",
    [
        pm4py.discover_petri_net_alpha,
        pm4py.discover_petri_net_heuristics,
        pm4py.discover_petri_net_ilp,
        lambda log: pm4py.convert_to_petri_net(pm4py.discover_bpmn_inductive(log)),
    ],
    ids=["alpha", "heuristics", "ilp", "bpmn"],
)
def test_nets_of_other_miners(discover):
    net = discover(build_log(*["abcd", "acbd", "aed", "abcfbcd"] * 5))
    log = build_log("abcd", "ad", "acbfcbd", "dcba", "aebd")
    theirs = pm4py.conformance_diagnostics_alignments(log, *net)
    assert list_scores(px.conformance_diagnostics_alignments(log, *net)) == list_scores(theirs)


@pytest.mark.parametrize(
    ("net", "log", "cost"),
    [
        ("sepsis-0.2", "sepsis", 4_687_121),
        ("helpdesk-0.0", "helpdesk", 84_639),
        ("bpic2020_domestic-0.15", "bpic2020_domestic", 44_151_628),
    ],
)
def test_total_cost_on_public_logs_is_pm4pys(net, log, cost):
    results = px.conformance_diagnostics_alignments(load_public_log(log), *load_public_net(net))
    assert sum(result["cost"] for result in results) == cost


def test_same_alignments_under_any_hash_seed_and_run_of_the_miner():
    script = """
import pm4py, pm4py_ext as px
from tests.odd_logs import build_log
net = pm4py.discover_petri_net_inductive(build_log("abcde", "acbe", "adbbe", "afe", "age", "adce"))
print(px.conformance_diagnostics_alignments(build_log("ae", "adx", "bbacg", "afge"), *net))
"""
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        ).splitlines()[-1]
        for seed in "12"
    }
    assert len(outputs) == 1


def test_ctrl_c_stops_the_threads(monkeypatch, request):
    # A process started in the background ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    batches, align = [], GraphEngine.align_batch

    def interrupt_batch(engine, batch):
        batches.append(batch)
        if len(batches) == 3:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        threading.Event().wait(0.02)
        return align(engine, batch)

    monkeypatch.setattr(GraphEngine, "align_batch", interrupt_batch)
    monkeypatch.setattr(search, "_BATCH_SIZE", 1)
    with pytest.raises(KeyboardInterrupt):
        px.fitness_alignments(build_log(*("a" * n for n in range(1, 200))), *NET, n_jobs=2)
    assert len(batches) < 100


@pytest.mark.parametrize("option", [{"max_states": 0}, {"max_states": 1e6}, {"n_jobs": 0}])
def test_bad_option(option):
    with pytest.raises(px.OptionError, match=next(iter(option))):
        px.fitness_alignments(build_plain_log(), *NET, **option)


def test_pm4py_keyword_names():
    net, im, fm = NET
    keywords = {"petri_net": net, "initial_marking": im, "final_marking": fm}
    for function in px.fitness_alignments, px.conformance_diagnostics_alignments:
        assert function(build_plain_log(), **keywords, multi_processing=True) == function(
            build_plain_log(), *NET
        )
        with pytest.raises(TypeError, match="multiple values for argument 'petri_net'"):
            function(build_plain_log(), *NET, petri_net=net)


def test_empty_log():
    assert px.fitness_alignments(EventLog(), *NET) == pm4py.fitness_alignments(EventLog(), *NET)
    for log in EventLog(), build_plain_log().head(0):
        assert px.conformance_diagnostics_alignments(log, *NET, log_move_costs={"a": 1}) == []
        assert px.fitness_alignments(log, *NET)["log_fitness"] == 0


def test_repeated_trace_names():
    log = pm4py.convert_to_event_log(build_log("abe", "ax", "acf", "a"))
    for trace, name in zip(log, "zyzy", strict=True):
        trace.attributes["concept:name"] = name
    ours = px.conformance_diagnostics_alignments(log, *NET)
    assert list_scores(ours) == list_scores(pm4py.conformance_diagnostics_alignments(log, *NET))
    assert [case["case_id"] for case in ours] == list("zyzy")
    assert px.fitness_alignments(log, *NET) == pytest.approx(pm4py.fitness_alignments(log, *NET))


def test_process_tree_in_place_of_a_net():
    tree = pm4py.parse_process_tree("->('a', X('b', 'c'))")
    results = px.conformance_diagnostics_alignments(build_log("ab", "a"), tree)
    assert [case["cost"] for case in results] == [0, 10_000]


@pytest.mark.parametrize(
    ("transitions", "cause"),
    [
        ([("a", "i", "op")], "has a surplus of {'p': 1}"),
        ([("a", "i", "")], "lacks {'o': 1}"),
        ([("a", "i", "op"), ("b", "p", "pp")], "marking equation has no solution"),
    ],
)
def test_unreachable_final_marking_is_named(transitions, cause):
    with pytest.raises(px.ModelError, match=r"final marking {'o': 1} is unreachable") as error:
        px.fitness_alignments(build_plain_log(), *build_net(transitions))
    assert cause in str(error.value)
