import math
from fractions import Fraction
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pm4py_ext as px
from tests.naive import posets as naive


@given(naive.draw_families((2, 4)))
def test_the_kernel_is_the_span_of_the_relations(family):
    model = px.poset_model(family)
    variants = sorted({*model.variants, *px.sequentialise(model).variants})
    _, to_language = naive.compute_language_matrix(variants)
    relations = px.linearisation_relations(model)
    assert len(relations) == len(variants) - np.linalg.matrix_rank(to_language)
    if relations:
        vectors = np.array(
            [[float(r.get(str(v), 0)) for v in variants] for r in relations.values()]
        )
        assert np.linalg.matrix_rank(vectors) == len(relations)
        assert np.abs(to_language @ vectors.T).max() < 1e-12
        assert all(sum(relation.values()) == 0 for relation in relations.values())


@given(naive.draw_models(), st.data())
def test_equal_languages_differ_by_the_reported_relations(x, data):
    relations, weights, moved = px.linearisation_relations(x), x.to_dict(), {}
    for variant, relation in relations.items():
        moved[variant] = x.to_dict()[variant] * data.draw(st.sampled_from([0.25, 1]))
        for term, coefficient in relation.items():
            weights[term] = weights.get(term, 0) - moved[variant] * coefficient
    check_models = px.check_linearisation(x, px.poset_model(weights))
    assert (check_models.same_model, check_models.same_language, check_models.same_dfg) == (
        not moved,
        True,
        True,
    )
    assert check_models.relations == pytest.approx(moved)


def test_each_level_of_sameness():
    def check_models(x, y):
        result = px.check_linearisation(px.poset_model(x), px.poset_model(y))
        assert "see" in str(result)
        return result.same_model, result.same_language, result.same_dfg, result.relations

    assert check_models("b*c", "c*b") == (True, True, True, {})
    assert check_models("b;a;a;c", "b;(a*a);c") == (False, True, True, {"b;(a*a);c": -1})
    assert check_models("a;b;a;c;a", "a;c;a;b;a") == (False, False, True, {})
    assert check_models(["a;x;b", "c;x;d"], ["a;x;d", "c;x;b"]) == (False, False, True, {})
    assert check_models("b*c", {"b;c": 0.5 + 1e-9, "c;b": 0.5 - 1e-9}) == (False, False, False, {})
    wide = naive.format_tie(48)
    assert check_models(f"({wide});(b*c)", [f"({wide});b;c", f"({wide});c;b"])[:3] == (
        False,
        True,
        True,
    )
    assert check_models(wide, f"t0;({naive.format_tie(47, 1)})") == (False, False, False, {})


def test_relations_are_exact_and_written_out_only_on_demand():
    relations = px.linearisation_relations(px.poset_model(["a*a*b", naive.format_tie(48), "x"]))
    assert len(relations) == 2
    assert relations["b*a*a"]["a;b;a"] == Fraction(-1, 3)
    assert "x" not in relations and "((" not in relations
    assert "a*a*b − 0.333 " in str(relations)
    with pytest.raises(px.LimitError, match="max_traces"):
        relations[naive.format_tie(48)]


@pytest.mark.parametrize(("size", "extra"), [*enumerate([0, 0, 0, 12, 100, 690, 4998], 1)])
def test_the_graph_loses_factorially_much(size, extra):
    labels = "abcdefg"[:size]
    listed = px.poset_model([";".join(order) for order in permutations(labels)])
    assert px.dfg_kernel(list(labels)) == px.dfg_kernel(listed)
    assert px.dfg_kernel(listed).extra_dimension == extra
    assert px.dfg_kernel(listed).rank == max(size * (size - 1), 1)


@given(naive.draw_models((2, 5)))
def test_rank_and_basis_of_any_model(model):
    traces, kernel = list(naive.compute_language(model)), px.dfg_kernel(model)
    assert (kernel.trace_count, kernel.rank) == (len(traces), naive.compute_dfg_rank(traces))
    basis = kernel.basis()
    assert len(basis) == kernel.extra_dimension
    assert all(sum(vector.values()) == 0 and not naive.compute_dfg(vector) for vector in basis)
    if basis:
        assert np.linalg.matrix_rank([[v.get(t, 0) for t in traces] for v in basis]) == len(basis)


def test_kernels_of_activities():
    assert px.dfg_kernel(["a", "a", "b", "c"]).rank == naive.compute_dfg_rank(
        set(permutations("aabc"))
    )
    wide = px.dfg_kernel(range(48))
    assert wide.extra_dimension == math.factorial(48) - 48 * 47
    with pytest.raises(px.LimitError, match="max_traces"):
        wide.basis()
    for bad in [], "a;b", [None]:
        with pytest.raises(px.ModelError, match="activities"):
            px.dfg_kernel(bad)


@given(naive.draw_families())
@settings(max_examples=200)
def test_estimability_is_the_smallest_singular_value(family):
    model = px.poset_model(family)
    _, columns = naive.compute_language_matrix(model.variants)
    values = np.linalg.svd(columns / np.linalg.norm(columns, axis=0), compute_uv=False)
    expected = values[-1] if len(values) == len(model.variants) else 0
    assert px.estimability(model) == pytest.approx(expected, abs=1e-9)


def test_estimability_of_known_families():
    assert px.estimability(px.poset_model({"b*c": 1, "b;c": 0, "c;b": 0})) == 0
    assert px.estimability(px.poset_model(["a;b", "b;a", "a*c"])) == 1
    wide = px.poset_model([naive.format_tie(48), f"t0;({naive.format_tie(47, 1)})"])
    assert px.estimability(wide) == pytest.approx(math.sqrt(1 - 48**-0.5))
    with pytest.raises(px.LimitError, match="max_pairs"):
        px.estimability(px.poset_model(["a*b*c", "a;b*c", "a;b;c"]), max_pairs=2)
