import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import pm4py_ext as px
from tests.naive.valuation import MarkovModel
from tests.valuation.examples import (
    ARCHIVES,
    CANDIDATES,
    MODEL_OPTIONS,
    OPTIONS,
    REFERENCES,
    build_frames,
    simulate_traces,
)


@given(CANDIDATES, ARCHIVES, REFERENCES, st.fixed_dictionaries(MODEL_OPTIONS))
def test_weighting_identity(candidates, archive, reference, options):
    table = px.compare_weightings(*build_frames(candidates, archive, reference), **options)
    model = MarkovModel.from_logs(archive, reference, **options)
    by_transition = MarkovModel.from_logs(archive, reference, weighting="transition", **options)
    counted = [case for case in reference if model.list_transitions(case)]
    lengths = [len(model.list_transitions(case)) for case in counted]
    for trace, row in zip(candidates, table.to_numpy(), strict=True):
        benefits = [model.compute_gain([trace], archive, [case]) for case in counted]
        term = np.cov(lengths, benefits, bias=True)[0, 1] / np.mean(lengths)
        expected = [
            np.mean(benefits),
            by_transition.compute_gain([trace], archive, reference),
            term,
        ]
        assert row == approx(expected, abs=1e-10)
        assert row[1] - row[0] == approx(row[2], abs=1e-10)


@given(CANDIDATES, ARCHIVES, REFERENCES, REFERENCES, OPTIONS)
def test_bounds_under_another_reference(candidates, archive, reference, other, options):
    model = MarkovModel.from_logs(archive, reference, other, **options)
    result = px.compare_references(*build_frames(candidates, archive, reference, other), **options)
    p, q = model.compute_mass(reference), model.compute_mass(other)
    distance = sum(abs(p.get(step, 0) - q.get(step, 0)) for step in {*p, *q}) / 2
    assert result.total_variation == approx(distance, abs=1e-12)
    for trace, row in zip(candidates, result.values.itertuples(), strict=True):
        assert row.other_value == approx(model.compute_gain([trace], archive, other), abs=1e-10)
        assert row.bound == approx(
            distance * model.compute_oscillation([trace], [], archive), abs=1e-10
        )
        assert abs(row.value - row.other_value) <= row.bound + 1e-12
    trace_of = dict(zip(result.values.index, candidates, strict=True))
    for pair in result.pairs.itertuples():
        better, worse = [trace_of[pair.better]], [trace_of[pair.worse]]
        assert pair.bound == approx(
            distance * model.compute_oscillation(better, worse, archive), abs=1e-10
        )
        assert pair.margin >= 0
        assert not (pair.certified and pair.reversed)


def test_a_near_reference_certifies_a_pair_and_a_far_one_reverses_it():
    logs = [["ab", "ac"], [], ["ab"] * 9 + ["ac"]]
    near = px.compare_references(*build_frames(*logs, ["ab"] * 8 + ["ac"]))
    far = px.compare_references(*build_frames(*logs, ["ac"]))
    assert near.pairs.loc[0, ["certified", "reversed"]].tolist() == [True, False]
    assert far.pairs.loc[0, ["certified", "reversed"]].tolist() == [False, True]
    assert "1 reverse" in repr(far)


def test_bootstrap_intervals_cover_the_population():
    batch, archive, population = build_frames(
        simulate_traces(20, 1), simulate_traces(5, 2), simulate_traces(20_000, 3)
    )
    truth = [px.joint_gain(batch, archive, population), px.attainable_gain(archive, population)]
    covered = []
    for seed in range(10, 50):
        table = px.bootstrap_gain(
            batch, archive, *build_frames(simulate_traces(150, seed)), resamples=199
        )[:2]
        covered.append((table["low"] <= truth) & (table["high"] >= truth))
        assert (table["high"] - table["low"] < 0.2).all()
    assert (np.mean(covered, axis=0) >= 0.85).all()
