import math
from collections import Counter

import pm4py
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pm4py_ext as px
from tests.naive import posets as naive
from tests.odd_logs import build_log
from tests.public_data import load_public_log

# The arc cosine of the reference is this imprecise near 0.
COARSE = 1e-6


@given(naive.draw_models((2, 3), "ab"), naive.draw_models((2, 3), "ab"))
def test_distances_agree_with_listed_languages(x, y):
    first, second = naive.compute_language(x), naive.compute_language(y)
    expected = pytest.approx(naive.compute_angle(first, second), abs=COARSE)
    assert px.trace_distance(x, y) == expected
    assert px.trace_distance(first, second) == expected
    assert px.earth_movers_distance(x, y) == pytest.approx(pm4py.compute_emd(first, second))


@given(naive.draw_families(), st.data())
def test_overlapping_variants_with_common_ends(family, data):
    variants = [f"(x*y);({naive.build_poset(order)});z" for order in family]
    x, y = (
        px.poset_model({v: data.draw(st.integers(1, 5)) for v in part})
        for part in (variants, variants[::2])
    )
    first, second = px.stochastic_language(x), px.stochastic_language(y)
    assert px.trace_distance(x, y) == pytest.approx(naive.compute_angle(first, second), abs=COARSE)
    assert px.trace_distance(x, px.sequentialise(x)) == px.trace_distance(first, x) == 0


def test_a_log_means_its_recorded_order_unless_told_otherwise():
    log, model = build_log([("b", "c")]), px.poset_model("b*c")
    assert px.trace_distance(log, model) == pytest.approx(math.pi / 2)
    assert px.earth_movers_distance(log, model) == 0.5
    assert px.trace_distance(log, model, concurrency="timestamp") == 0
    assert px.earth_movers_distance(build_log("bc"), model, tick="1D") == 0
    assert px.trace_distance(log, build_log("cb")) == math.pi


def test_a_tie_of_48_events():
    wide = naive.format_tie(48)
    x, y = px.poset_model(f"({wide});(b*c)"), px.poset_model(f"({wide});b;c")
    assert px.trace_distance(x, y) == pytest.approx(math.pi / 2)
    assert px.trace_distance(x, x) == px.earth_movers_distance(x, x) == 0
    assert px.trace_distance(build_log(x.variants[0].activities), x) == pytest.approx(math.pi)
    whole, split = px.poset_model(wide), px.poset_model(f"t0;({naive.format_tie(47, 1)})")
    assert px.trace_distance(whole, split) == pytest.approx(2 * math.acos(48**-0.5))
    ordered = px.poset_model(f"(t0;t1;t2;t3)*{naive.format_tie(44, 4)}")
    for distance in px.trace_distance, px.earth_movers_distance:
        with pytest.raises(px.LimitError, match="samples"):
            distance(whole, ordered)
    assert px.trace_distance(whole, ordered, samples=50) == pytest.approx(2 * math.acos(24**-0.5))
    assert 0 < px.earth_movers_distance(whole, ordered, samples=50) < 1


@given(st.lists(st.lists(st.integers(0, 1), min_size=6, max_size=6), min_size=2, max_size=6))
def test_series_of_ties_go_by_formula(times):
    variants = [naive.build_interval_order(list(zip("aabcde", t, t, strict=True))) for t in times]
    x, y = px.poset_model(variants[:2]), px.poset_model(variants[1:])
    expected = naive.compute_angle(px.stochastic_language(x), px.stochastic_language(y))
    assert px.trace_distance(x, y) == pytest.approx(expected, abs=COARSE)


def test_too_many_pairs():
    with pytest.raises(px.LimitError, match="max_pairs=3"):
        px.earth_movers_distance(build_log("a", "b"), build_log("a", "c"), max_pairs=3)


def test_emd_on_a_real_log_equals_pm4pys():
    halves = px.split_log(load_public_log("helpdesk"), (0.05, 0.05, 0.9))[:2]
    expected = pm4py.compute_emd(*map(pm4py.get_stochastic_language, halves))
    assert px.earth_movers_distance(*halves) == pytest.approx(expected, abs=1e-12)


@given(naive.draw_models(), naive.draw_models(), st.data())
@settings(max_examples=100)
def test_a_fixed_coarsening_never_raises_the_angle(x, y, data):
    # Each activity becomes another or nothing, and each trace is truncated at random.
    image = {label: data.draw(st.sampled_from(["", "a", "b", "c"])) for label in "abc"}
    cut_probability = data.draw(st.sampled_from([0, 0.3, 1]))

    def coarsen_language(model):
        language = Counter()
        for trace, probability in px.stochastic_language(model).items():
            merged = tuple("".join(map(image.get, trace)))
            language[merged] += probability * (1 - cut_probability)
            language[merged[:2]] += probability * cut_probability
        return language

    assert (
        px.trace_distance(coarsen_language(x), coarsen_language(y))
        <= px.trace_distance(x, y) + 1e-12
    )


@given(st.floats(0.1, 0.6), st.floats(0.02, 0.3))
@settings(max_examples=20)
def test_truncating_a_loop_moves_the_angle_by_the_root_of_the_tail(repeat, tail_mass):
    loop = pm4py.parse_process_tree("*(+('a', 'b'), 'r')")
    whole, cut = (
        px.convert_to_poset_model(loop, repeat_probability=repeat, tail_mass=tail)
        for tail in (1e-12, tail_mass)
    )
    moved = px.trace_distance(whole, cut)
    assert moved == pytest.approx(2 * math.asin(math.sqrt(repeat ** len(cut.variants))), rel=1e-6)
    assert moved <= math.pi * math.sqrt(tail_mass)
    other = px.poset_model(["a;b", "b;a;r;(a*b)"])
    assert abs(px.trace_distance(whole, other) - px.trace_distance(cut, other)) <= moved
