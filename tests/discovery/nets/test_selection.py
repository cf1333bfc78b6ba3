import numpy as np
import pm4py
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import pm4py_ext as px
from pm4py_ext.discovery.nets import candidates, selection
from pm4py_ext.discovery.nets.selection import NetOptions, choose_candidate, select_net
from pm4py_ext.features.censoring_options import build_censoring_options
from pm4py_ext.features.export import observe_export
from pm4py_ext.logs.encoding import encode_log
from pm4py_ext.petri.net import encode_net
from tests.naive.nets import is_sound
from tests.odd_logs import ACTIVITY, CASE, build_log
from tests.public_data import load_public_log

pytestmark = pytest.mark.filterwarnings("ignore:The net leaves out")


def check_constraints(log, model):
    """Assert what `discover_petri_net` promises, and return the net's scores."""
    scores = px.evaluate_petri_nets(log, {"net": model}).loc["net"]
    labels = [t.label for t in model[0].transitions if t.label is not None]
    shares = log.groupby(ACTIVITY)[CASE].nunique() / log[CASE].nunique()
    assert is_sound(encode_net(*model))
    assert scores["log_move_share"] <= 0.05
    assert set(shares.index[shares >= 0.05]) <= set(labels)
    assert len(labels) <= 3 * len(shares)
    assert set(model[0].properties["missing_activities"]) == set(shares.index) - set(labels)
    return scores


def list_fitting(traces, model):
    cases = px.conformance_diagnostics_alignments(build_log(*traces), *model)
    return [trace for trace, case in zip(traces, cases, strict=True) if case["fitness"] == 1]


def select_net_for(log, completed="all", **options):
    export = observe_export(encode_log(log), build_censoring_options(completed=completed))
    return select_net(export, NetOptions(**options))


def describe_net(model):
    return sorted((str(arc.source), str(arc.target)) for arc in model[0].arcs)


@settings(max_examples=15)
@given(
    st.lists(st.tuples(st.text("abcde", min_size=1, max_size=7), st.integers(1, 20)), min_size=1)
)
def test_any_log_gets_a_sound_net_within_the_constraints(variants):
    log = build_log(*(trace for trace, count in variants for _ in range(count)))
    check_constraints(log, px.discover_petri_net(log))


@pytest.mark.parametrize(
    ("name", "min_f_score"),
    [("bpic2020_international", 0.93), ("receipt", 0.95), ("helpdesk", 0.97), ("sepsis", 0.72)],
)
def test_public_logs(name, min_f_score):
    log = load_public_log(name)
    training, test = px.split_log(log, (0.7, 0.3))
    model = px.discover_petri_net(training)
    scores = check_constraints(training, model)
    assert scores["f_score"] >= min_f_score
    assert px.fitness_alignments(test, *model)["averageFitness"] >= scores["fitness"] - 0.02
    if name == "sepsis":
        assert any(len(transition.out_arcs) > 1 for transition in model[0].transitions)


def test_the_net_is_the_best_candidate():
    log = px.simulate_procurement_log(300)
    table = px.evaluate_petri_nets(log)
    scores = check_constraints(log, px.discover_petri_net(log))
    assert scores["f_score"] >= table["f_score"][table["log_move_share"] <= 0.05].max() - 0.005
    assert (table == scores).all(axis=1).any()


def test_a_place_is_split_where_the_past_decides():
    model = px.discover_petri_net(build_log(*["sacd", "sbce"] * 50))
    assert list_fitting(["sacd", "sace", "sbcd", "sbce"], model) == ["sacd", "sbce"]


def test_interleavings_become_a_parallel_block():
    traces = ["sabcx", "sacbx", "sbacx", "sbcax", "scabx", "scbax", "say", "tay", "tby"]
    model = px.discover_petri_net(build_log(*traces[:6] * 20, *traces[7:] * 20))
    assert max(len(transition.out_arcs) for transition in model[0].transitions) == 3
    assert list_fitting(traces[:6], model) == traces[:6]


def test_running_cases_add_no_ending_but_keep_their_activities():
    log = build_log(*["abc"] * 30, *["ab"] * 40, *["a"] * 20, *["adb"] * 10, *["ah"] * 10)
    model = px.discover_petri_net(log, completed=["c"])
    assert list_fitting(["abc", "adbc", "ab", "a", "ah"], model) == ["abc", "adbc"]
    assert model[0].properties["missing_activities"] == []
    assert list_fitting(["ab"], px.discover_petri_net(log)) == ["ab"]


def test_a_warning_names_what_is_left_out():
    with pytest.warns(UserWarning, match="leaves out 1 rare activities: 'x'"):
        px.discover_petri_net(build_log(*["abcd"] * 2000, "abxcd"))


def test_a_search_on_a_sample_meets_the_constraints_on_the_whole_log(monkeypatch):
    monkeypatch.setattr(candidates, "_SAMPLE_EVENT_COUNT", 400)
    monkeypatch.setattr(candidates, "_SAMPLE_EVENTS_PER_ACTIVITY", 1)
    log = load_public_log("sepsis").head(3000)
    assert check_constraints(log, px.discover_petri_net(log))["f_score"] > 0.5


def test_the_choice_prefers_qualified_then_small_nets():
    def build_candidate(size, f_score, log_move_share):
        net = (None,) * size
        return candidates.Candidate("", net, 1, 1, f_score, log_move_share, log_move_share <= 0.05)

    large, small, worse = (build_candidate(n, f, 0) for n, f in ((9, 0.9), (5, 0.897), (1, 0.8)))
    unfit, less_unfit = build_candidate(1, 0.99, 0.2), build_candidate(1, 0.5, 0.1)
    assert choose_candidate([large, small, worse, unfit]) is small
    assert choose_candidate([unfit, less_unfit]) is less_unfit


def test_a_noise_threshold_gives_the_inductive_miners_net():
    log = px.simulate_procurement_log(200)
    nets = {
        "ours": select_net_for(log, noise_threshold=0.2).model,
        "pm4py": pm4py.discover_petri_net_inductive(log, noise_threshold=0.2),
    }
    table = px.evaluate_petri_nets(log, nets)
    assert table.loc["ours"].tolist() == approx(table.loc["pm4py"].tolist())


def test_the_limits_are_noted(monkeypatch):
    monkeypatch.setattr(selection, "MAX_INDUCTIVE_OPERATIONS", 20)
    log = build_log(*["abc", "acb", "bac", "abcd", "e"] * 5)
    selected = select_net_for(log, noise_threshold=0, max_activities=3)
    assert selected.missing_activities == ("d", "e")
    assert ["3 commonest of 5" in selected.notes[0], "random" in selected.notes[1]] == [True] * 2


def test_the_search_is_memoized_and_the_net_is_new():
    export = observe_export(encode_log(build_log("ab", "ac")), build_censoring_options())
    first, second = (select_net(export, NetOptions()) for _ in range(2))
    assert first.candidate is second.candidate
    assert first.model[0] is not second.model[0]


def test_one_very_long_case():
    long_case = np.random.default_rng(0).choice(list("bcd"), 3000).tolist()
    log = build_log(*["abe", "ace"] * 20, long_case)
    check_constraints(log, px.discover_petri_net(log))


def test_odd_logs(battery):
    battery(lambda log, **keys: describe_net(px.discover_petri_net(log, **keys)))
