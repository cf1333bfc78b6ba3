import math
import pickle
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import pm4py_ext as px
from pm4py_ext.conformance.charts import chart as chart_module
from pm4py_ext.conformance.charts import states
from tests.conformance.charts.examples import (
    CLINICS,
    IN_TURN,
    TOGETHER,
    build_model,
    counted_words,
    memories,
)
from tests.naive import charts as naive
from tests.odd_logs import AWKWARD_LABELS, build_log
from tests.public_data import load_public_log

DEEP_CLINICS = {"C1 C2": 0.2795900280, "C3 C4": 2.3202199427, "C1 C4": 1.8944516502}


@pytest.mark.parametrize(
    ("memory", "expected"),
    [
        (1, {"C1 C2": 0.3090984060, "C3 C4": 2.0943951024}),
        (1, {"C1 C4": 0.7404804897, "C2 C4": 0.8024046237}),
        (2, DEEP_CLINICS),
        ("faithful", DEEP_CLINICS),
    ],
)
def test_clinic_distances_over_shared_states(memory, expected):
    distances = px.compare_logs(CLINICS, rows="uniform", memory=memory).distances
    found = {pair: distances.loc[tuple(pair.split())] for pair in expected}
    assert found == approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("x", "y", "options", "expected"),
    [
        (CLINICS["C1"], CLINICS["C2"], {}, 0.3278483684),
        (CLINICS["C1"], CLINICS["C2"], {"geometry": "support"}, 0),
        (TOGETHER, IN_TURN, {}, math.pi / 2),
        (TOGETHER, IN_TURN, {"memory": "faithful"}, 1.9238247452),
        (build_log(["a", ("b", "c")]), IN_TURN, {}, math.pi / 2),
        (build_log(["a", ("b", "c")]), build_log("abc"), {"concurrency": "none"}, 0),
        (build_log("bc"), build_log("cb"), {"tick": "1D"}, 0),
    ],
)
def test_distance_of_one_pair(x, y, options, expected):
    assert px.block_chart_distance(x, y, **options) == approx(expected, abs=1e-9)


@given(counted_words, memories)
def test_chart_equals_the_definition(counts, memory):
    chart = px.block_chart(build_model(counts), memory=memory)
    (expected,) = naive.count_flows([counts], memory)
    named = [
        tuple(str(block) if isinstance(block, px.Poset) else block for block in state)
        for state in chart.states
    ]
    assert sorted(named) == sorted(expected)
    matrix = [[float(naive.get_row(expected, s).get(t, 0)) for t in named] for s in named]
    assert chart.matrix.to_numpy() == approx(np.array(matrix))
    assert chart.visits.to_numpy() @ chart.matrix.to_numpy() == approx(chart.visits.to_numpy())
    assert (named[0], named[-1]) == ((px.START,), (px.END,))


@given(
    counted_words,
    counted_words,
    memories,
    st.sampled_from(["uniform", "visits"]),
    st.sampled_from(["angle", "support"]),
)
def test_distance_equals_the_definition(first, second, memory, rows, geometry):
    options = {"memory": memory, "rows": rows, "geometry": geometry}
    found = px.block_chart_distance(build_model(first), build_model(second), **options)
    assert found == approx(naive.compute_distances([first, second], **options)[0][1], abs=1e-9)
    assert found == px.block_chart_distance(build_model(second), build_model(first), **options)
    assert px.block_chart_distance(build_model(first), build_model(first), **options) == 0


@given(counted_words, st.data())
def test_the_faithful_chart_separates_models(first, data):
    # The same words with other weights are the hardest to tell apart.
    second = {word: data.draw(st.integers(1, 3)) for word in first}
    distance = px.block_chart_distance(build_model(first), build_model(second), memory="faithful")
    assert (distance < 1e-12) == (naive.normalize_counts(first) == naive.normalize_counts(second))


@given(counted_words)
def test_the_faithful_chart_generates_its_model_and_nothing_else(counts):
    chart = px.block_chart(build_model(counts), memory="faithful")
    matrix, generated, paths = chart.matrix.to_numpy(), {}, [((), 0, 1.0)]
    while paths:
        word, state, chance = paths.pop()
        for target in np.flatnonzero(matrix[state]):
            block, reached = chart.states[target][-1], chance * matrix[state, target]
            if block is px.END:
                generated[word] = reached
            else:
                paths.append(((*word, str(block)), target, reached))
    assert generated == approx(naive.normalize_counts(counts))


def test_a_short_memory_conflates_what_the_faithful_chart_separates():
    x, y = build_log("amc", "bmd"), build_log("amd", "bmc")
    assert px.block_chart_distance(x, y) == 0
    assert px.block_chart_distance(x, y, memory="faithful") > 1
    assert px.block_chart(x, memory="faithful").longest_state == 2


@given(st.lists(counted_words, min_size=3, max_size=4), memories)
def test_the_smd_is_a_metric_over_one_comparison(fleet, memory):
    models = dict(enumerate(map(build_model, fleet)))
    d = px.compare_logs(models, rows="uniform", memory=memory).distances.to_numpy()
    assert d == approx(np.array(naive.compute_distances(fleet, memory)), abs=1e-9)
    assert all(d[i, k] <= d[i, j] + d[j, k] + 1e-12 for i, j, k in permutations(models, 3))


def test_truncating_a_loop_later_does_not_shrink_the_faithful_smd():
    def build_loop(depth):
        return build_model({("a",) + ("b",) * n: 2 ** (depth - n) for n in range(1, depth + 1)})

    def compute_distances(**options):
        return [
            px.block_chart_distance(build_loop(d), build_loop(2 * d), **options)
            for d in (5, 10, 15)
        ]

    faithful = compute_distances(memory="faithful")
    assert 0.9 < faithful[0] < faithful[1] < faithful[2]
    assert compute_distances(memory="faithful", rows="visits")[-1] < 0.02


def test_a_log_is_at_no_distance_from_its_own_model():
    log = load_public_log("sepsis")
    model = px.discover_poset_model(log)
    for memory in (1, 3, "faithful"):
        assert px.block_chart_distance(log, model, memory=memory) < 1e-12


def test_labels_never_collide_with_blocks_or_markers():
    labels = [*AWKWARD_LABELS, "<START>", "<END>", "a", "b", "a*b"]
    chart = px.block_chart(build_log(labels, [("a", "b"), "a"], "ba"), memory="faithful")
    assert chart.visits.index.is_unique
    assert chart.matrix.sum(axis="columns").tolist() == approx([1] * len(chart.states))
    assert "<script>" not in chart._repr_html_()
    assert pickle.loads(pickle.dumps(chart)).states == chart.states


def test_limit_errors_name_the_alternative(monkeypatch):
    monkeypatch.setattr(states, "MAX_FAITHFUL_MEMORY", 10)
    assert px.block_chart(build_log("a" * 10), memory="faithful").longest_state == 10
    with pytest.raises(px.LimitError, match="Pass a number as memory: from 13"):
        px.block_chart(build_log("a" * 11), memory="faithful")
    chart = px.block_chart(build_log("a" * 11), memory=13)
    monkeypatch.setattr(chart_module, "MAX_MATRIX_STATES", 12)
    with pytest.raises(px.LimitError, match="transitions"):
        _ = chart.matrix


@pytest.mark.parametrize(
    "option",
    [{"memory": 0}, {"memory": True}, {"memory": "full"}, {"rows": "x"}, {"geometry": None}],
)
def test_bad_options_are_named(option):
    with pytest.raises(px.OptionError, match=next(iter(option))):
        px.block_chart_distance(TOGETHER, IN_TURN, **option)


def test_chart_battery(battery):
    battery(lambda log, **keys: px.block_chart(log, memory=2, **keys).transitions)


def test_distance_battery(battery):
    battery(lambda log, **keys: px.block_chart_distance(log, TOGETHER, **keys))
