import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pm4py_ext as px
from tests.naive import posets as naive
from tests.odd_logs import build_log


def sample_log(model, cases, rng):
    traces, shares = zip(*px.stochastic_language(model).items(), strict=True)
    return build_log(*(traces[index] for index in rng.choice(len(traces), cases, p=shares)))


def test_disjoint_languages_are_counted_and_unexplained_traces_join_as_chains():
    log = build_log(*["bc"] * 3, *["cb"] * 3, "d", "d", "xy", "xy")
    fit = px.fit_variant_weights(log, px.poset_model(["b*c", "d", "e"]))
    assert fit.model.to_dict() == pytest.approx({"b*c": 0.6, "d": 0.2, "x;y": 0.2, "e": 0})
    assert fit.unexplained_share == 0.2
    assert fit.residual == pytest.approx(2 * math.acos(math.sqrt(0.8)))
    assert "cannot tell" in str(fit)


@given(naive.draw_families((2, 4)), st.integers(0, 99))
def test_the_weights_maximise_the_likelihood(family, seed):
    model = px.poset_model(family)
    log = sample_log(model, 40, np.random.default_rng(seed))
    fit = px.fit_variant_weights(log, model, bootstrap=0)
    traces, matrix = naive.compute_language_matrix(fit.model.variants)
    observed = px.stochastic_language(log)
    shares = np.array([observed.get(trace, 0) for trace in traces])
    seen = shares > 0
    # A concave function is at its maximum where no variant's gradient exceeds the mean.
    gradient = (shares[seen] / (matrix[seen] @ fit.model.weights)) @ matrix[seen]
    assert gradient.max() <= 1 + 1e-6
    assert fit.residual == pytest.approx(px.trace_distance(log, fit.model), abs=1e-6)
    assert math.isnan(fit.p_value)


@pytest.mark.parametrize(
    ("forward", "parallel"), [(75, 0.5), (51, 0.98), (50, 1), (30, 1), (100, 0)]
)
def test_overlapping_languages_up_to_the_boundary(forward, parallel):
    log = build_log(*["bc"] * forward, *["cb"] * (100 - forward))
    fit = px.fit_variant_weights(log, px.poset_model(["b*c", "b;c"]), bootstrap=19)
    assert fit.model.to_dict()["b*c"] == pytest.approx(parallel, abs=1e-8)
    assert (fit.p_value == 1) == (forward >= 50)


def test_p_values_are_even_under_the_model_and_small_off_it():
    rng = np.random.default_rng(0)
    model = px.poset_model({"a*b*c": 5, "a;(b*c)": 3, "d*e": 2})
    p_values = np.array(
        [
            px.fit_variant_weights(
                sample_log(model, 120, rng), model, bootstrap=19, random_state=n
            ).p_value
            for n in range(60)
        ]
    )
    assert 0.4 < p_values.mean() < 0.65
    assert (p_values <= 0.05).mean() <= 0.12
    skewed = build_log(*["de"] * 80, *["ed"] * 20)
    assert px.fit_variant_weights(skewed, model).p_value == 1 / 200


def test_a_log_of_rare_variants_fits_the_model_counted_from_it():
    log = build_log(*([f"start {case}", ("a", "b", "c")] for case in range(150)))
    assert px.fit_variant_weights(log, px.discover_poset_model(log), bootstrap=39).p_value == 1


def test_the_order_of_tied_rows_is_no_misfit():
    log, model = build_log(*[[("b", "c")]] * 200), px.poset_model("b*c")
    assert px.fit_variant_weights(log, model).p_value > 0.05
    assert px.fit_variant_weights(log, model, concurrency="none").residual == pytest.approx(
        math.pi / 2
    )
    assert px.fit_variant_weights(log, px.poset_model("b;c")).unexplained_share == 0


def test_ties_too_wide_for_floating_point():
    wide = px.poset_model([naive.format_tie(200), f"t0;({naive.format_tie(199, 1)})", "a"])
    first_late = [f"t{number}" for number in reversed(range(200))]
    fit = px.fit_variant_weights(build_log(first_late, "a"), wide, bootstrap=5)
    assert fit.unexplained_share == 0
    assert fit.model.to_dict()[str(px.poset_model(naive.format_tie(200)).variants[0])] == 0.5


def test_a_log_that_no_variant_generates():
    fit = px.fit_variant_weights(build_log("x", "y"), px.poset_model("a*b"))
    assert (fit.unexplained_share, fit.residual) == (1, math.pi)
    assert fit.model.to_dict() == {"x": 0.5, "y": 0.5, "a*b": 0}


def test_swapped_arguments():
    with pytest.raises(px.ModelError, match="PosetModel"):
        px.fit_variant_weights(px.poset_model("a"), build_log("a"))
