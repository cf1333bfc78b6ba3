from itertools import permutations, product

import pm4py
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pm4py.objects.petri_net.utils.petri_utils import add_arc_from_to
from pm4py.objects.powl import obj as powl

import pm4py_ext as px
from pm4py_ext.conformance.posets.poset import EMPTY, compose_parallel, compose_series, create_leaf
from tests.naive import posets as naive
from tests.odd_logs import build_log
from tests.public_data import load_public_log, load_public_net

tree = pm4py.parse_process_tree


def build_net(steps, initial="i", final="o"):
    """From (label, input places, output places). A place is a letter, repeated for a weight."""
    net = pm4py.PetriNet()
    names = {*initial, *final, *"".join(inputs + outputs for _, inputs, outputs in steps)}
    places = {name: pm4py.PetriNet.Place(name) for name in names}
    net.places.update(places.values())
    for number, (label, inputs, outputs) in enumerate(steps):
        net.transitions.add(transition := pm4py.PetriNet.Transition(f"t{number}", label))
        for name in set(inputs):
            add_arc_from_to(places[name], transition, net, inputs.count(name))
        for name in set(outputs):
            add_arc_from_to(transition, places[name], net, outputs.count(name))
    return net, *(pm4py.Marking(map(places.get, marked)) for marked in (initial, final))


def list_tree_variants(node):
    if node.operator is None:
        return {EMPTY if node.label is None else create_leaf(node.label)}
    children = [list_tree_variants(child) for child in node.children]
    if node.operator.value == "X":
        return set().union(*children)
    return set(
        map(compose_series if node.operator.value == "->" else compose_parallel, product(*children))
    )


def draw_trees(operators):
    def join_subtrees(children):
        parts = st.lists(children, min_size=2, max_size=2).map(", ".join)
        return st.builds("{}({})".format, st.sampled_from(operators), parts)

    return st.recursive(
        st.sampled_from(["'a'", "'b'", "'c'", "tau"]), join_subtrees, max_leaves=7
    ).map(tree)


@st.composite
def draw_acyclic_nets(draw):
    """Nets with weights, queues, confusion and dead ends, whose final marking is reachable."""
    places, steps = "ijklm", []
    for _ in range(draw(st.integers(2, 5))):
        boundary = draw(st.integers(1, 4))
        sides = (
            st.text(side, min_size=1, max_size=2) for side in (places[:boundary], places[boundary:])
        )
        steps.append((draw(st.sampled_from(["a", "b", "c", None])), *map(draw, sides)))
    initial = draw(st.sampled_from(["ij", "iij", "ijk"]))
    tokens = list(initial)
    for _, inputs, outputs in draw(st.permutations(steps + steps))[:6]:
        if all(tokens.count(place) >= inputs.count(place) for place in inputs):
            for place in inputs:
                tokens.remove(place)
            tokens += outputs
    return build_net(steps, initial, "".join(tokens))


@given(draw_trees(["->", "X", "+"]))
def test_a_tree_without_loops_gives_all_its_variants(model):
    assert set(px.convert_to_poset_model(model, tail_mass=0.9).variants) == list_tree_variants(
        model
    )


@given(draw_acyclic_nets())
@settings(max_examples=150)
def test_unfolding_finds_every_run_of_any_net(net):
    runs = naive.list_net_runs(*net, max_step_count=50)
    assert set(px.convert_to_poset_model(net).variants) == runs
    trace = max(runs, key=lambda run: (run.size, run)).activities
    if trace:
        found = px.convert_to_poset_model(net, log=build_log(trace), max_readings=10**6)
        spelling = {run for run in runs if trace in px.stochastic_language(px.poset_model(run))}
        assert set(found.variants) == spelling


@given(draw_trees(["->", "X", "+", "*"]))
def test_a_log_keeps_exactly_the_traces_that_fit(model):
    net = pm4py.convert_to_petri_net(model)
    traces = [trace for size in (1, 2, 3) for trace in product("abc", repeat=size)]
    log = build_log(*traces)
    alignments = px.conformance_diagnostics_alignments(log, *net)
    fitting = {t for t, a in zip(traces, alignments, strict=True) if a["fitness"] == 1}
    if fitting:
        converted = px.convert_to_poset_model(net, log=log)
        assert set(px.stochastic_language(converted)) & set(traces) == fitting
    else:
        with pytest.raises(px.ModelError, match="no run that generates"):
            px.convert_to_poset_model(net, log=log)


@pytest.mark.parametrize("repeat", [0.2, 0.5, 0.8])
def test_loops_unroll_geometrically_to_the_tail_mass(repeat):
    loop = tree("->('s', *('a', 'b'), 'e')")
    model = px.convert_to_poset_model(loop, repeat_probability=repeat, tail_mass=1e-3)
    depth = len(model.variants)
    assert repeat**depth <= 1e-3 < repeat ** (depth - 1)
    expected = {
        f"s;a;{'b;a;' * n}e": repeat**n * (1 - repeat) / (1 - repeat**depth) for n in range(depth)
    }
    assert model.to_dict() == pytest.approx(expected)


def test_a_choice_within_a_loop_does_not_make_it_longer():
    model = px.convert_to_poset_model(tree("*('a', X('b', 'c', 'd'))"), tail_mass=0.01).to_dict()
    assert model["a;b;a"] / model["a"] == pytest.approx(0.5 / 3)


def test_loops_unroll_to_the_depths_of_a_log():
    log = build_log("ab", "ba", "abrbarab", "x")
    model = px.convert_to_poset_model(tree("*(+('a', 'b'), 'r')"), log=log)
    assert model.to_dict() == pytest.approx({"a*b": 2 / 3, "(a*b);r;(a*b);r;(a*b)": 1 / 3})
    assert "3 of the log's 4 cases" in model.note


def test_or_and_interleaving():
    assert set(px.convert_to_poset_model(tree("O('a', 'b')")).to_dict()) == {"a", "b", "a*b"}
    interleaved = px.convert_to_poset_model(tree("<>('a', 'b', 'c')"))
    assert set(interleaved.to_dict()) == set(map(";".join, permutations("abc")))


def test_powl_keeps_its_primes():
    a, b, c, d = nodes = [powl.Transition(label) for label in "abcd"]
    order = powl.StrictPartialOrder(nodes)
    for edge in (a, c), (b, c), (b, d):
        order.add_edge(*edge)
    assert px.convert_to_poset_model(order) == px.poset_model("{a, b, c, d | 1<3, 2<3, 2<4}")


def test_an_unbounded_net_gets_a_bounded_unfolding():
    net = build_net([("make", "i", "ip"), ("stop", "i", "o"), ("use", "op", "o")])
    model = px.convert_to_poset_model(*net, max_tokens=2)
    assert set(model.to_dict()) == {"stop", "make;stop;use", "make;make;stop;use;use"}
    assert "max_tokens=2" in model.note


def test_many_equal_tokens_are_one_choice():
    net = build_net([("a", "i" * 20, "o")], initial="i" * 60, final="ooo")
    assert px.convert_to_poset_model(net).to_dict() == {"a*a*a": 1}


def test_refusals():
    with pytest.raises(px.ModelError, match="No run"):
        px.convert_to_poset_model(build_net([("a", "i", "op")]))
    with pytest.raises(px.ModelError, match="initial marking"):
        px.convert_to_poset_model(build_net([("a", "i", "o")])[0])
    with pytest.raises(px.ModelError, match="ProcessTree"):
        px.convert_to_poset_model("a;b")
    with pytest.raises(px.LimitError, match=r"log.*tail_mass.*max_states"):
        px.convert_to_poset_model(tree("*(X('a', 'b', 'c', 'd'), tau)"), max_states=2000)
    with pytest.raises(px.LimitError, match="max_states"):
        px.convert_to_poset_model(tree("*('a', tau)"), repeat_probability=0.999, max_states=30_000)
    net = build_net([("a", "i", "o")])
    next(iter(net[0].arcs)).properties["arctype"] = "inhibitor"
    with pytest.raises(px.ModelError, match="inhibitor"):
        px.convert_to_poset_model(net)


def test_battery(battery):
    def convert_model(log, **keys):
        labels = px.discover_poset_model(log, **keys).activities
        net = build_net([(label, "i", "i") for label in labels], "i", "i")
        return px.convert_to_poset_model(net, log=log, **keys).to_dict()

    battery(convert_model)


def test_a_fitting_net_explains_every_case_of_sepsis():
    log = load_public_log("sepsis")
    model = px.convert_to_poset_model(load_public_net("sepsis-0.0"), log=log)
    assert "1,050 of the log's 1,050" in model.note
    assert px.fit_variant_weights(log, model, bootstrap=0).unexplained_share == 0
