import pickle
from itertools import combinations, pairwise

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pm4py_ext as px
from pm4py_ext.conformance.posets.notation import parse_poset
from pm4py_ext.conformance.posets.poset import Kind, compose_parallel, compose_series, create_leaf
from tests.naive import posets as naive
from tests.odd_logs import AWKWARD_LABELS


def renumber_events(order, seed):
    new = np.random.default_rng(seed).permutation(len(order)).tolist()
    labels = [order.nodes[new.index(event)]["label"] for event in range(len(order))]
    return naive.build_order(labels, [(new[u], new[v]) for u, v in order.edges])


def build_crowns(*sizes):
    """Cycles of alternating steps, which no counting of neighbours tells apart, on one stem."""
    pairs, first = [], 0
    for size in sizes:
        pairs += [(first + i, first + size + (i + j) % size) for i in range(size) for j in (0, 1)]
        pairs += [(-1, first + size + i) for i in range(size)]
        first += 2 * size
    return naive.build_order("a" * (first + 1), [(u + 1, v + 1) for u, v in pairs])


@given(naive.draw_orders((1, 14), "ab"), st.integers(0, 99))
@settings(max_examples=200)
def test_the_canonical_form_keeps_the_order_and_forgets_the_numbering(order, seed):
    poset = naive.build_poset(order)
    assert naive.is_isomorphic(naive.compute_closure(poset), order)
    assert naive.build_poset(renumber_events(order, seed)) == poset
    assert parse_poset(str(poset)) == pickle.loads(pickle.dumps(poset)) == poset
    hasse = poset.to_networkx()
    assert set(hasse.edges) == set(nx.transitive_reduction(hasse).edges)
    assert all(before < after for before, after in hasse.edges)


@pytest.mark.parametrize(("size", "count"), [(1, 1), (2, 2), (3, 5), (4, 16), (5, 63)])
def test_tiling_is_injective_on_all_small_posets(size, count):
    pairs = list(combinations(range(size), 2))
    subsets = (chosen for n in range(len(pairs) + 1) for chosen in combinations(pairs, n))
    words = {naive.build_poset(naive.build_order("a" * size, chosen)).blocks for chosen in subsets}
    assert len(words) == count


@given(naive.draw_families((2, 5)))
def test_tiling_is_injective_with_repeated_labels(family):
    for first, second in combinations(family, 2):
        same_word = naive.build_poset(first).blocks == naive.build_poset(second).blocks
        assert same_word == naive.is_isomorphic(first, second)


@given(naive.draw_orders((4, 8)))
@settings(max_examples=100)
def test_blocks_and_primes_do_not_decompose_further(order):
    parts = list(naive.build_poset(order).blocks)
    for block in parts:
        assert nx.is_connected(nx.complement(naive.compute_closure(block).to_undirected()))
    for part in parts:
        parts += part.parts
        if part.kind is Kind.PRIME:
            quotient = naive.build_order("a" * len(part.parts), part.covers)
            subsets = (s for n in range(2, len(quotient)) for s in combinations(quotient, n))
            assert not any(naive.is_module(quotient, subset) for subset in subsets)


def test_symmetric_primes_are_told_apart_and_recognised():
    kinds = [
        build_crowns(12),
        build_crowns(6, 6),
        build_crowns(3, 4, 5),
        build_crowns(3, 3, 6),
        build_crowns(*[3] * 12),
    ]
    posets = list(map(naive.build_poset, kinds))
    assert len(set(posets)) == len(kinds)
    for seed in range(3):
        assert [naive.build_poset(renumber_events(order, seed)) for order in kinds] == posets


@given(st.integers(0, 10**6))
def test_regular_posets_have_one_canonical_form(seed):
    rng = np.random.default_rng(seed)
    size, copies = rng.integers(4, 8), rng.integers(1, 4)
    links = [(i, size + j) for _ in range(3) for i, j in enumerate(rng.permutation(size))]
    pairs = [(1 + u + 2 * size * n, 1 + v + 2 * size * n) for n in range(copies) for u, v in links]
    order = naive.build_order("a" * (2 * size * copies + 1), pairs + [(0, v) for _, v in pairs])
    assert len({naive.build_poset(renumber_events(order, n)) for n in range(4)}) == 1


def test_a_deep_poset_needs_no_recursion():
    size = 1500
    pairs = [(e - 2, e) for e in range(2, size, 2)] + [(e - 1, e) for e in range(2, size, 2)]
    poset = naive.build_poset(nx.relabel_nodes(nx.DiGraph(pairs), str))
    assert parse_poset(str(poset), max_depth=size) == poset
    assert len(poset.to_networkx().edges) == len(pairs)


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        (" a ; ( c ⊗ b ) ", "a;(b*c)"),
        ("a;b*c;d", "a;(b*c);d"),
        ("((a;b);c)*(d*())", "(a;b;c)*d"),
        ("ER Triage;'IV Liquid'", "ER Triage;IV Liquid"),
        ("{d, c, b, a | 4<2, 3<2, 3<1}", "{a, b, c, d | 1<3, 2<3, 2<4}"),
        ("{a, b;c, d | 1<2, 1<3}", "a;((b;c)*d)"),
        ("1*'1'*01", '"1"*01*1'),
        ("()", "()"),
    ],
)
def test_notation(text, canonical):
    assert str(parse_poset(text)) == canonical


@given(
    st.lists(st.text() | st.integers() | st.sampled_from(AWKWARD_LABELS), min_size=3, max_size=3)
)
@settings(max_examples=300)
def test_any_label_survives_the_notation(labels):
    first, *others = map(create_leaf, labels)
    poset = compose_series([first, compose_parallel(others)])
    assert parse_poset(str(poset)).activities == poset.activities


@given(
    st.text() | st.lists(st.sampled_from([*"ab12;*⊗(){}|,<+'\"\\ \n", "1<2", "|2<1}"])).map("".join)
)
@settings(max_examples=1000)
def test_fuzzed_notation_gives_a_poset_or_our_error(text):
    try:
        poset = parse_poset(text)
    except px.InputError:
        return
    assert parse_poset(str(poset)) == poset


@pytest.mark.parametrize(
    ("variants", "message"),
    [
        ("a;;b", "character 3"),
        ("(a", "closing bracket"),
        ("a + b", "separate variants"),
        ("", "expected an activity"),
        ("{a, b | 1<3}", "from 1 to 2"),
        ("{a, b | 1<2, 2<1}", "cycles"),
        (nx.DiGraph(pairwise("aba")), "cycles"),
        ({"a": -1}, "weight"),
        ({"a": float("nan")}, "weight"),
        ({"a": "1"}, "weight"),
        ({"a": 0}, "positive weight"),
        ({}, "positive weight"),
        (None, "NoneType"),
        (nx.Graph(["ab"]), "DiGraph"),
    ],
)
def test_bad_models(variants, message):
    with pytest.raises(px.ModelError, match=message):
        px.poset_model(variants)


def test_nesting_has_a_limit_that_can_be_raised():
    text = "(" * 5000 + "a" + ")" * 5000
    with pytest.raises(px.LimitError, match="max_depth"):
        px.poset_model(text)
    assert px.poset_model(text, max_depth=5000) == px.poset_model("a")


def test_equal_variants_add_up_and_candidates_stay():
    model = px.poset_model({"c*b": 1, "b*c": 2, nx.DiGraph(["bc"]): 1, "<b>".join("''"): 0})
    assert model.to_dict() == {"b*c": 0.75, "b;c": 0.25, '"<b>"': 0.0}
    assert model.activities == ("<b>", "b", "c")
    assert model.concurrent_share == 0.75
    assert "&lt;b&gt;" in model._repr_html_()
