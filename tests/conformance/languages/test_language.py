import math
from collections import Counter

import networkx as nx
import numpy as np
import pm4py
import pytest
from hypothesis import given, settings

import pm4py_ext as px
from pm4py_ext.conformance.languages.extensions import LinearExtensions
from tests.naive import posets as naive
from tests.odd_logs import build_plain_log

N_WITH_MODULES = "{a*b, c;a, d, b*(a;c) | 1<3, 2<3, 2<4}"


@given(naive.draw_orders((1, 7), "ab") | naive.draw_orders((4, 7), "abcdefg"))
@settings(max_examples=120)
def test_every_view_of_a_variant_agrees_with_its_listed_extensions(order):
    model, expected = px.poset_model(order), naive.compute_variant_language(order)
    (poset,), extensions = model.variants, LinearExtensions(10**5)
    assert extensions.count_extensions(poset) == len(naive.list_extension_traces(order))
    assert (
        extensions.count_traces(poset, 10**6)
        == len(expected)
        <= extensions.compute_trace_upper_bound(poset)
    )
    assert LinearExtensions(10**5).count_traces(poset, len(expected) - 1) >= len(expected)
    assert px.stochastic_language(model) == pytest.approx(expected)
    assert px.expected_dfg(model) == pytest.approx(naive.compute_dfg(expected))
    traces = sorted({*expected, *(trace[::-1] for trace in expected)})
    rows, _, values = extensions.score_traces([poset], traces)
    scored = {traces[row]: math.exp(value) for row, value in zip(rows, values, strict=True)}
    assert scored == pytest.approx(expected)


@pytest.mark.parametrize(
    "text", [N_WITH_MODULES, "(a;b)*(a;b)*(c;(a*b))", "{a*b*a,c,d*e,a|1<3,2<3,2<4}"]
)
def test_compositions_within_compositions(text):
    model = px.poset_model(text)
    expected = Counter(
        tuple(order.nodes[event]["label"] for event in extension)
        for order in [model.variants[0].to_networkx()]
        for extension in nx.all_topological_sorts(order)
    )
    expected = {trace: count / expected.total() for trace, count in expected.items()}
    assert px.stochastic_language(model) == pytest.approx(expected)
    assert px.expected_dfg(model) == pytest.approx(naive.compute_dfg(expected))
    (poset,), draws = model.variants, 40_000
    orders = LinearExtensions(10**5).sample_extensions(poset, draws, np.random.default_rng(0))
    drawn = Counter(map(tuple, np.array(poset.activities)[orders].tolist()))
    assert drawn.keys() <= expected.keys()
    chi_square = sum((drawn[t] - draws * p) ** 2 / (draws * p) for t, p in expected.items())
    assert abs(chi_square - len(expected)) < 4 * math.sqrt(2 * len(expected))


@given(naive.draw_models())
def test_sequentialising_keeps_the_language_and_the_graph(model):
    chains = px.sequentialise(model)
    assert chains.concurrent_share == 0
    assert px.stochastic_language(chains) == pytest.approx(naive.compute_language(model))
    assert px.expected_dfg(chains) == pytest.approx(px.expected_dfg(model))


def test_the_tilt_weighs_each_extension_within_its_variant():
    model = px.poset_model(["a*a*b", "c"])
    options = {"energy": lambda _, trace: trace.index("b") if "b" in trace else 1e6}
    tilted = px.stochastic_language(model, tilt=math.log(2), **options)
    expected = {"baa": 4 / 14, "aba": 2 / 14, "aab": 1 / 14, "c": 1 / 2}
    assert {"".join(trace): p for trace, p in tilted.items()} == pytest.approx(expected)
    assert px.stochastic_language(model, tilt=0, **options) == px.stochastic_language(model)
    relation = px.linearisation_relations(model, tilt=math.log(2), **options)["a*b*a"]
    assert relation["b;a;a"] == pytest.approx(-4 / 7)
    for bad in {"tilt": 2}, {"energy": lambda *_: None}, {"samples": 5, **options}:
        with pytest.raises(px.OptionError, match="energy"):
            px.stochastic_language(model, **bad)


def test_a_log_without_ties_gives_what_pm4py_does():
    log = build_plain_log()
    assert px.stochastic_language(log) == pytest.approx(pm4py.get_stochastic_language(log))
    counts = {pair: 48 * value for pair, value in px.expected_dfg(log).items()}
    assert counts == pytest.approx(dict(pm4py.discover_dfg(log)[0]))


def test_the_limit_on_traces_is_exact_and_an_estimate_is_seeded():
    model = px.poset_model(["(a*b*c);(a*a*b)", "x;y"])
    assert len(px.stochastic_language(model, max_traces=18)) == 19
    with pytest.raises(px.LimitError, match=r"max_traces=17.*a\*b\*c.*samples"):
        px.stochastic_language(model, max_traces=17)
    estimates = [
        px.stochastic_language(model, max_traces=17, samples=5000, random_state=seed)
        for seed in (0, 0, 1)
    ]
    assert estimates[0] == estimates[1] != estimates[2]
    assert estimates[0] == pytest.approx(px.stochastic_language(model), abs=0.02)
    assert "estimated" in px.sequentialise(model, max_traces=17, samples=10).note


def test_wide_posets_are_answered_by_formula_or_refused():
    model = px.poset_model(naive.format_tie(48))
    assert set(px.expected_dfg(model).values()) == {1 / 48}
    for listing in px.stochastic_language, px.sequentialise:
        with pytest.raises(px.LimitError, match="max_traces"):
            listing(model)
    assert px.stochastic_language(px.poset_model("*".join("a" * 48))) == {("a",) * 48: 1}
    lanes = px.poset_model("*".join(f"(a{n};b{n};c{n})" for n in range(30)))
    assert sum(px.expected_dfg(lanes).values()) == pytest.approx(89)
    prime = px.poset_model(f"{{{naive.format_tie(48)}, b, c, d | 1<3, 2<3, 2<4}}")
    assert sum(px.expected_dfg(prime).values()) == pytest.approx(50)
    pairs = ", ".join(f"{n + 1}<{41 + n - k}" for n in range(40) for k in (0, 1) if n >= k)
    fence = px.poset_model(f"{{{naive.format_tie(80).replace('*', ',')} | {pairs}}}")
    with pytest.raises(px.LimitError, match="max_states"):
        px.expected_dfg(fence)


def test_the_empty_variant():
    model = px.poset_model(["()", "a*b"])
    assert px.stochastic_language(model)[()] == 0.5
    assert px.expected_dfg(px.poset_model("()")) == {}
    assert px.earth_movers_distance(model, px.poset_model("()")) == 0.5
    assert px.trace_distance(model, px.poset_model("()")) == pytest.approx(math.pi / 2)
    assert (px.estimability(model), px.dfg_kernel(model).rank) == (1, 3)


@pytest.mark.parametrize(
    "call",
    [
        px.stochastic_language,
        px.expected_dfg,
        px.estimability,
        lambda log, **keys: px.sequentialise(log, **keys).to_dict(),
        lambda log, **keys: dict(px.linearisation_relations(log, **keys)),
        lambda log, **keys: px.dfg_kernel(log, **keys).rank,
        lambda log, **keys: px.check_linearisation(log, px.poset_model("a;b;e"), **keys),
        lambda log, **keys: px.trace_distance(log, px.poset_model("a;(b*e)"), **keys),
        lambda log, **keys: px.earth_movers_distance(px.poset_model("a;b;e"), log, **keys),
        lambda log, **keys: px.fit_variant_weights(
            log, px.poset_model("a;b*e"), bootstrap=3, **keys
        ),
    ],
)
def test_battery(battery, call):
    battery(call)
