import numpy as np
import pandas as pd
import pm4py
import pytest
from pm4py.objects.log.obj import Event, EventLog, Trace
from pytest import approx

import pm4py_ext as px
from pm4py_ext.alignments.precision_language import NetLanguage
from pm4py_ext.petri.net import encode_net
from tests.alignments.nets import build_net, generate_tree_net, parse_tree_net
from tests.odd_logs import build_log
from tests.public_data import load_public_log, load_public_net

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
TREE = "->('a', +(X('b', tau), X('c', tau)), *('d', tau), X('e', 'f'))"


@pytest.mark.parametrize("seed", range(25))
def test_equals_pm4py_on_random_nets(seed):
    rng = np.random.default_rng(seed)
    model = generate_tree_net(rng)
    labels = [t.label for t in model[0].transitions if t.label] or ["a"]
    log = build_log(*(rng.choice(sorted(labels), rng.integers(1, 5)).tolist() for _ in range(8)))
    assert px.precision_alignments(log, *model) == approx(pm4py.precision_alignments(log, *model))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("helpdesk-0.0", 0.5128),
        ("bpic2020_domestic-0.15", 0.4216),
        ("receipt-0.2", 0.2662),
        ("bpic2020_international-0.2", 0.3368),
    ],
)
def test_equals_pm4py_on_public_nets(name, expected):
    log = load_public_log(name.split("-")[0])
    assert px.precision_alignments(log, *load_public_net(name)) == approx(expected, abs=5e-5)


def test_takes_pm4py_keywords_and_other_models():
    log, (net, im, fm) = build_log("abde", "adf", "ax"), parse_tree_net(TREE)
    expected = px.precision_alignments(log, net, im, fm)
    keywords = {"petri_net": net, "initial_marking": im, "final_marking": fm}
    assert px.precision_alignments(log, multi_processing=True, **keywords) == expected
    tree = pm4py.parse_process_tree("->('a', X('b', 'c'))")
    for model in tree, pm4py.convert_to_bpmn(tree):
        assert px.precision_alignments(build_log("ab"), model) == approx(2 / 3)


def test_empty_traces_and_repeated_names_count_as_in_pm4py():
    log = EventLog(
        Trace([Event({"concept:name": a}) for a in trace], attributes={"concept:name": "same"})
        for trace in ["abde", "", "acde", "abde"]
    )
    model = parse_tree_net(TREE)
    assert px.precision_alignments(log, *model) == approx(pm4py.precision_alignments(log, *model))


@pytest.mark.parametrize("log", [EventLog(), pd.DataFrame(), build_log("a").iloc[:0]])
def test_an_empty_log_has_precision_one(log):
    assert px.precision_alignments(log, *parse_tree_net(TREE)) == 1


def test_an_unreachable_final_marking_is_refused():
    with pytest.raises(px.ModelError, match="final marking"):
        px.precision_alignments(build_log("a"), *build_net([("a", "i", "p")]))


def test_unbounded_silent_transitions_hit_the_limit():
    net = encode_net(*build_net([(None, "i", "ip"), ("a", "ip", "o")]))
    with pytest.raises(px.LimitError, match="1,000 tokens"):
        NetLanguage(net, max_tokens=1000).find_allowed_labels(0)


def test_odd_logs(battery):
    battery(lambda log, **keys: px.precision_alignments(log, *parse_tree_net(TREE), **keys))
