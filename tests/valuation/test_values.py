"""The paper's quantities, against retraining and rescoring."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import pm4py_ext as px
from pm4py_ext.logs.encoding import encode_log
from pm4py_ext.valuation.problem import ARCHIVE, POOL, REFERENCE, encode_logs
from tests.naive.valuation import MarkovModel, compute_descriptors
from tests.odd_logs import ACTIVITY, CASE, TIME, build_log
from tests.valuation.examples import (
    ARCHIVES,
    CANDIDATES,
    OPTIONS,
    REFERENCES,
    build_frames,
    simulate_traces,
)


def approximate_tightly(expected):
    return approx(expected, abs=1e-10)


@pytest.mark.parametrize(
    ("batch", "reference", "expected"),
    [
        (["bb"], ["bb", "bc"], 0.2616),
        (["bb"], ["bb"] + ["bc"] * 9, -0.1778),
        (["bb", "bb"], ["bb", "bc"], 0.2939),
        (["bc"], ["bb", "bc"], -0.1194),
        (["bb", "bc"], ["bb", "bc"], 0.2067),
    ],
)
def test_two_label_example(batch, reference, expected):
    gain = px.joint_gain(*build_frames(batch, ["bc", "bc"], reference), unknown_label=False)
    assert gain == approx(expected, abs=5e-5)


@given(CANDIDATES, ARCHIVES, REFERENCES, OPTIONS)
def test_values_and_gains_equal_retraining(candidates, archive, reference, options):
    model = MarkovModel.from_logs(archive, reference, **options)
    logs = [
        encode_log(log, allow_empty=True) for log in build_frames(candidates, archive, reference)
    ]
    values = [model.compute_gain([trace], archive, reference) for trace in candidates]
    gain, ceiling = (
        model.compute_gain(candidates, archive, reference),
        model.compute_ceiling(archive, reference),
    )
    assert px.value_traces(*logs, **options).tolist() == approximate_tightly(values)
    assert px.joint_gain(*logs, **options) == approximate_tightly(gain)
    assert px.attainable_gain(*logs[1:], **options) == approximate_tightly(ceiling)
    assert px.acquisition_efficiency(*logs, **options) == approx(gain / ceiling)
    assert gain <= ceiling
    assert px.decompose_loss(*logs[1:], **options).tolist() == approximate_tightly(
        [-model.compute_utility(archive, reference), model.compute_entropy(reference), ceiling]
    )


@given(CANDIDATES, ARCHIVES, REFERENCES, OPTIONS)
def test_terms_and_taylor_form(candidates, archive, reference, options):
    model = MarkovModel.from_logs(archive, reference, **options)
    table = px.decompose_trace_values(*build_frames(candidates, archive, reference), **options)
    old = model.count_transitions(archive)
    for trace, row in zip(candidates, table.itertuples(), strict=True):
        new = model.count_transitions([trace])
        reward = sum(
            weight * np.log(1 + new[step] / (old[step] + model.alpha))
            for step, weight in model.compute_mass(reference).items()
        )
        up, down = (
            model.score_with_fractions(archive, reference, (h, trace)) for h in (1e-6, -1e-6)
        )
        assert row.reward == approximate_tightly(reward)
        assert row.value == approximate_tightly(model.compute_gain([trace], archive, reference))
        assert row.reward - row.penalty == approximate_tightly(row.value)
        assert row.taylor == approx((up - down) / 2e-6, rel=1e-5, abs=1e-6)


@given(CANDIDATES, ARCHIVES, REFERENCES, OPTIONS)
def test_contributions_add_up_to_the_value(candidates, archive, reference, options):
    logs = build_frames(candidates, archive, reference)
    values = px.value_traces(*logs, **options)
    totals = px.explain_trace_values(*logs, **options).groupby(CASE)["contribution"].sum()
    assert totals.reindex(values.index, fill_value=0).tolist() == approximate_tightly(
        values.tolist()
    )


def test_explanation_names_the_transitions():
    logs = build_frames(["abz"], ["ac"], ["ab", "ac"])
    table = px.explain_trace_values(*logs)
    assert table[["activity", "next_activity"]].to_numpy().tolist() == [["a", "b"], ["b", None]]
    assert table.loc[0, ["count", "model", "reference"]].tolist() == approx([1, 0.5 / 3, 0.5])
    deeper = px.explain_trace_values(*logs, order=2, boundaries=True)
    assert set(zip(deeper["activity"], deeper["next_activity"], strict=True)) == {
        ((px.START,), "a"),
        (("a",), "b"),
        (("a", "b"), None),
        (("b", None), px.END),
    }


@given(CANDIDATES, ARCHIVES, REFERENCES, OPTIONS)
def test_interactions_and_their_bounds(candidates, archive, reference, options):
    model = MarkovModel.from_logs(archive, reference, **options)
    logs = build_frames(candidates, archive, reference)
    pairs = px.trace_interactions(*logs, **options)

    def compute_mixed_difference(first, second, low, high):
        scores = [
            model.score_with_fractions(archive, reference, (a, first), (b, second))
            for a in (low, high)
            for b in (low, high)
        ]
        return (scores[0] - scores[1] - scores[2] + scores[3]) / (high - low) ** 2

    step = model.alpha / 2000
    for (first, second), row in zip(combinations(candidates, 2), pairs.itertuples(), strict=True):
        assert row.interaction == approximate_tightly(compute_mixed_difference(first, second, 0, 1))
        derivative = compute_mixed_difference(first, second, -step, step)
        assert row.derivative == approx(derivative, abs=1e-4 * (1 + row.bound))
        assert row.bound == approx(model.compute_pair_bound(first, second, archive, reference))
    result = px.nonadditivity(*logs, **options)
    apart = sum(model.compute_gain([trace], archive, reference) for trace in candidates)
    assert result["gap"] == approximate_tightly(
        model.compute_gain(candidates, archive, reference) - apart
    )
    assert result["bound"] == approx(pairs["bound"].sum())
    assert abs(result["gap"]) <= result["bound"] + 1e-12


def test_relations_of_the_two_label_example():
    logs = build_frames(["bb", "bb", "bc", "cb"], ["bc", "bc"], ["bb", "bc"])
    relations = px.trace_interactions(*logs, unknown_label=False)["relation"]
    assert relations[:3].tolist() == ["substitutes", "complements", "independent"]
    with pytest.raises(px.LimitError, match=r"6 pairs.*max_pairs"):
        px.trace_interactions(*logs, max_pairs=5)


@given(CANDIDATES)
def test_descriptors(log):
    expected = np.array([compute_descriptors(trace) for trace in log])
    assert px.trace_descriptors(build_log(*log)).to_numpy() == approximate_tightly(expected)


def test_descriptor_ceiling_is_the_fit_of_group_means():
    candidates = simulate_traces(80, 1)
    logs = build_frames(candidates, simulate_traces(5, 2), simulate_traces(30, 3))
    values = px.value_traces(*logs)
    means = values.groupby(
        [str(np.round(compute_descriptors(t), 9) + 0) for t in candidates]
    ).transform("mean")
    expected = 1 - ((values - means) ** 2).sum() / ((values - values.mean()) ** 2).sum()
    assert expected < 0.999
    assert px.descriptor_ceiling(*logs) == approx(expected)
    assert np.isnan(px.descriptor_ceiling(*build_frames(["ab", "ab"], [], ["ab"])))


@given(CANDIDATES, st.sets(st.sampled_from("bcdxy")))
def test_listed_activities_fix_the_vocabulary(candidates, listed):
    archive, reference, vocabulary = ["abc"], ["abd", "ad"], {"a", *listed}
    expected = [
        MarkovModel(vocabulary).compute_gain([trace], archive, reference) for trace in candidates
    ]
    values = px.value_traces(*build_frames(candidates, archive, reference), activities=vocabulary)
    assert values.tolist() == approximate_tightly(expected)


def test_selected_cases_bring_only_their_own_activities():
    whole = encode_log(build_log("abxyz", "ab", "abc"))
    parts = [whole.select_cases(np.array([case])) for case in range(3)]
    assert px.joint_gain(*parts) == approximate_tightly(
        px.joint_gain(*build_frames(["abxyz"], ["ab"], ["abc"]))
    )


def test_ids_keep_their_type_and_a_single_event_is_worth_nothing():
    log = build_log("a", "ab").assign(**{CASE: [7, 3, 3]})
    values = px.value_traces(log, None, log)
    assert values.index.tolist() == [3, 7]
    assert values[7] == 0 < values[3]


def test_a_log_in_several_roles_is_encoded_once():
    log = build_log("ab")
    logs = encode_logs({POOL: log, ARCHIVE: None, REFERENCE: log}, (CASE, ACTIVITY, TIME), ())
    assert logs[POOL] is logs[REFERENCE]


@pytest.mark.parametrize(
    ("reference", "options", "message"),
    [
        ([], {}, "reference has no cases"),
        (["a", "b"], {}, "reference has no transition"),
        (["ab"], {"weighting": "event"}, "weighting"),
        (["ab"], {"alpha": 0}, "alpha"),
        (["ab"], {"order": 0}, "order"),
        (["ab"], {"boundaries": "no"}, "boundaries"),
        (["ab"], {"activities": "ab"}, "activities must be a list"),
        (["ab"], {"activities": ["A", "B"]}, "none of the activities"),
        (["ab"], {"unknown_label": False}, "candidate pool has the activity 'z'"),
    ],
)
def test_bad_input(reference, options, message):
    with pytest.raises(px.InputError, match=message):
        px.value_traces(*build_frames(["az"], ["ab"], reference), **options)


def test_no_candidates():
    logs = build_frames([], ["ab"], ["abc"])
    assert px.joint_gain(*logs) == 0
    for function in (px.value_traces, px.explain_trace_values, px.trace_interactions):
        assert function(*logs).empty
    assert px.compare_references(*logs, logs[2]).pairs.empty
    assert px.value_archive(pd.DataFrame(), logs[2], method="shapley").empty
