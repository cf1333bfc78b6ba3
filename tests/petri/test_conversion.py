from itertools import pairwise, permutations

import numpy as np
import pm4py
import pytest
from pm4py.objects.bpmn.obj import BPMN

import pm4py_ext as px
from pm4py_ext.petri.conversion import convert_to_petri_net, encode_model
from pm4py_ext.petri.serialization import serialize_net
from tests.alignments.nets import align_traces, generate_tree, parse_tree_net

TREE = "->('a', +('b', X('c', tau)))"


def list_fitting_traces(model, labels):
    traces = ["".join(p) for n in range(len(labels) + 1) for p in permutations(labels, n)]
    results = align_traces(encode_model(model), traces)
    return {trace for trace, (cost, _) in zip(traces, results, strict=True) if cost < 10_000}


def build_bpmn(*paths):
    model = BPMN()
    for path in paths:
        for node in path:
            model.add_node(node)
        for source, target in pairwise(path):
            model.add_flow(BPMN.SequenceFlow(source, target))
    return model


def test_every_model_type_has_the_same_language(tmp_path):
    tree = pm4py.parse_process_tree(TREE)
    pm4py.write_bpmn(pm4py.convert_to_bpmn(tree), str(tmp_path / "m.bpmn"), auto_layout=False)
    from_file = pm4py.read_bpmn(str(tmp_path / "m.bpmn"))
    models = tree, pm4py.convert_to_powl(tree), pm4py.convert_to_bpmn(tree), from_file
    for model in *models, parse_tree_net(TREE):
        assert list_fitting_traces(model, "abc") == {"ab", "abc", "acb"}


@pytest.mark.parametrize(
    "convert", [lambda tree: tree, pm4py.convert_to_powl, pm4py.convert_to_bpmn]
)
def test_conversion_is_reproducible(convert):
    rng = np.random.default_rng(0)
    for _ in range(20):
        text = generate_tree(rng, 8, iter("abcdefgh"))
        first, second = (encode_model(convert(pm4py.parse_process_tree(text))) for _ in range(2))
        np.testing.assert_equal(serialize_net(first, ""), serialize_net(second, ""))


def test_bpmn_paths_through_events_and_subprocesses_are_kept():
    gateway, end = BPMN.EventBasedGateway(), BPMN.EndEvent()
    model = build_bpmn(
        [BPMN.StartEvent(), BPMN.Task(name="a"), gateway, BPMN.IntermediateCatchEvent(), end],
        [gateway, BPMN.SubProcess(name="b"), end],
    )
    assert list_fitting_traces(model, "ab") == {"a", "ab"}


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (BPMN.BoundaryEvent(name="timer"), "boundary event 'timer'"),
        (BPMN.StartEvent(process="other"), "start events in 2 processes"),
    ],
)
def test_unsupported_bpmn(start, message):
    model = build_bpmn([BPMN.StartEvent(), BPMN.EndEvent()], [start, BPMN.EndEvent()])
    with pytest.raises(px.ModelError, match=message):
        convert_to_petri_net(model)


def test_bad_arguments():
    net, im, fm = parse_tree_net(TREE)
    assert convert_to_petri_net(net, im, fm)[0] is net
    with pytest.raises(px.ModelError, match="got str"):
        convert_to_petri_net("net.pnml")
    with pytest.raises(px.ModelError, match="ProcessTree has no markings"):
        convert_to_petri_net(pm4py.parse_process_tree(TREE), im, fm)
