import numpy as np
import pytest
from hypothesis import given
from pytest import approx

import pm4py_ext as px
from tests.naive.valuation import MarkovModel
from tests.valuation.examples import OPTIONS, REFERENCES, build_frames, draw_traces, simulate_traces


@given(draw_traces(max_count=4), REFERENCES, OPTIONS)
def test_both_methods_equal_retraining(archive, reference, options):
    model, logs = (
        MarkovModel.from_logs(archive, reference, **options),
        build_frames(archive, reference),
    )
    left_out = [
        model.compute_gain([trace], archive[:case] + archive[case + 1 :], reference)
        for case, trace in enumerate(archive)
    ]
    assert px.value_archive(*logs, **options).tolist() == approx(left_out, abs=1e-10)
    shapley = px.value_archive(*logs, method="shapley", **options)
    assert shapley.tolist() == approx(model.compute_shapley_values(archive, reference), abs=1e-10)


@pytest.mark.parametrize("alpha", [1e-6, 0.5, 1e4])
def test_shapley_values_of_a_large_archive_add_up_to_its_gain(alpha):
    archive, reference = build_frames(
        [*simulate_traces(3000, 1), "ab" * 2000], simulate_traces(100, 2)
    )
    values = px.value_archive(archive, reference, method="shapley", alpha=alpha)
    assert values.sum() == approx(px.joint_gain(archive, None, reference, alpha=alpha), rel=1e-7)


def test_sampled_shapley_values_are_within_their_standard_errors():
    logs = build_frames(simulate_traces(40, 1), simulate_traces(100, 2))
    sampled = px.sample_shapley_values(*logs, permutations=600)
    errors = sampled["value"] - px.value_archive(*logs, method="shapley")
    assert 0.6 < np.sqrt(((errors / sampled["standard_error"]) ** 2).mean()) < 1.5


def test_bad_options():
    logs = build_frames(["ab"], ["ab"])
    with pytest.raises(px.OptionError, match="'leave-one-out', 'shapley'"):
        px.value_archive(*logs, method="loo")
    with pytest.raises(px.OptionError, match="permutations"):
        px.sample_shapley_values(*logs, permutations=1)
