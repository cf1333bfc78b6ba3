import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pm4py.objects.petri_net.inhibitor_reset import semantics
from pm4py.objects.petri_net.obj import Marking

import pm4py_ext as px
from pm4py_ext.petri.net import encode_net
from pm4py_ext.petri.serialization import deserialize_net, serialize_net
from tests.alignments.nets import build_net, generate_net, generate_tree_net, parse_tree_net

STEP = [("a", "i", "o")]


def build_symmetric_net(_):
    return parse_tree_net("+(X('a', tau), X('a', tau), *(tau, 'b'), *(tau, 'b'), *(tau, 'b'))")


@given(
    st.integers(0, 10**6), st.sampled_from([generate_net, generate_tree_net, build_symmetric_net])
)
def test_names_do_not_change_the_arrays(seed, make_net):
    rng = np.random.default_rng(seed)
    net, im, fm = make_net(rng)
    before = encode_net(net, im, fm)
    for node in before.places + before.transitions:
        node.name = str(rng.random())
    after = encode_net(net, im, fm)
    assert after.labels == before.labels
    for array in "consume", "produce", "initial", "final":
        np.testing.assert_array_equal(getattr(after, array), getattr(before, array))


def test_arrays_describe_the_net():
    net = encode_net(*build_net([(None, "pp", "o"), ("b", "i", "pp"), ("a", "i", "io")], "ii"))
    assert net.labels == ("a", "b", None)
    assert [place.name for place in net.places] == ["i", "p", "o"]
    assert net.consume.tolist() == [[1, 0, 0], [1, 0, 0], [0, 2, 0]]
    assert net.produce.tolist() == [[1, 0, 1], [0, 2, 0], [0, 0, 1]]
    assert (net.initial.tolist(), net.final.tolist()) == ([2, 0, 0], [0, 0, 1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda net, im, fm: (net, Marking(), fm), "initial marking is empty"),
        (lambda net, im, fm: (net, im, None), "final marking is empty"),
        (lambda net, im, fm: (net, im, list(fm)), "final marking must be a pm4py Marking"),
        (lambda net, im, fm: (net, im, build_net(STEP)[2]), "not a place of this net"),
        (lambda net, im, fm: (net, dict.fromkeys(im, -1), fm), "-1 tokens"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises(px.ModelError, match=message):
        encode_net(*change(*build_net(STEP)))


@pytest.mark.parametrize("weight", [-1, 1.5, "2", 2**40, np.nan])
def test_bad_weight(weight):
    net, im, fm = build_net(STEP)
    next(iter(net.arcs)).weight = weight
    with pytest.raises(px.ModelError, match="has weight"):
        encode_net(net, im, fm)


def test_firing_agrees_with_pm4py_on_reset_and_inhibitor_arcs():
    net, im, fm = build_net(
        [("a", "i", "ipp"), ("b", "p", ""), ("c", "i", "o", "p"), ("d", "i", "ip", "", "p")]
    )
    encoded, rng = encode_net(net, im, fm), np.random.default_rng(0)
    marking, expected = encoded.initial, im
    for _ in range(50):
        enabled = np.flatnonzero(encoded.find_enabled(marking))
        assert {encoded.transitions[t] for t in enabled} == semantics.enabled_transitions(
            net, expected
        )
        transition = rng.choice(enabled[enabled != 2])
        marking = encoded.fire_transition(marking, transition)
        expected = semantics.execute(encoded.transitions[transition], net, expected)
        assert marking.tolist() == [expected[place] for place in encoded.places]
    with pytest.raises(px.ModelError, match=r"Unfolding .* place 'p' to transition 't2'"):
        encoded.require_ordinary_arcs("Unfolding")


def test_weighted_inhibitor_arc_is_refused():
    net, im, fm = build_net([("a", "i", "o", "p")])
    next(arc for arc in net.arcs if arc.source.name == "p").weight = 2
    with pytest.raises(px.ModelError, match="weight 1; it has weight 2"):
        encode_net(net, im, fm)


@pytest.mark.parametrize("transitions", [STEP, [("a", "ii", "o", "p", "q"), (None, "i", "pq")]])
def test_serialization_round_trip(transitions):
    before = encode_net(*build_net(transitions))
    after = encode_net(*deserialize_net(serialize_net(before, "net")))
    np.testing.assert_equal(serialize_net(after, "net"), serialize_net(before, "net"))
    assert after.has_special_arcs == (transitions != STEP)
