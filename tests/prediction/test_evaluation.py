import numpy as np
import pytest

import pm4py_ext as px
from tests.naive import prediction as naive
from tests.odd_logs import ACTIVITY, CASE, build_log, build_plain_log
from tests.prediction.examples import train_parallel_predictor, train_plain_predictor
from tests.public_data import load_public_log, load_public_net

TRACES = ["abde", "a", "acdf", "abxde", "yy", "abdbdbde", "dce"]


def test_each_prefix_is_scored_beside_the_most_frequent_suffix():
    scores = px.evaluate_suffix_prediction(train_plain_predictor(), build_log(*TRACES))
    training = build_plain_log().groupby(CASE)[ACTIVITY].sum().tolist()
    cuts = [(trace, cut) for trace in TRACES for cut in range(1, len(trace))]
    for row, (trace, cut) in zip(scores.prefixes.itertuples(), cuts, strict=True):
        assert (row.prefix_length, row.actual) == (cut, tuple(trace[cut:]))
        assert row.dls == pytest.approx(naive.compute_dls(row.predicted, row.actual))
        usual = naive.find_most_frequent_suffixes(training, trace[:cut])
        assert (
            min(abs(naive.compute_dls(own, row.actual) - row.baseline_dls) for own in usual) < 1e-9
        )
        assert row.variant_count == training.count(trace)
    for table in (scores.by_prefix_length, scores.by_variant_rarity):
        for name in ("dls", "baseline_dls"):
            mean = np.average(table[name], weights=table["prefixes"])
            assert mean == pytest.approx(getattr(scores, name))
    assert scores.by_variant_rarity["prefixes"]["unseen"] == 14
    assert f"{scores.baseline_dls:.3f}" in repr(scores)


def test_sampling_is_scored_by_the_mean_of_its_samples():
    predictor, log = train_parallel_predictor("governed"), build_log(*["apxz"] * 40)
    first = {
        decoding: px.evaluate_suffix_prediction(predictor, log, decoding=decoding).by_prefix_length
        for decoding in ("mode", "sample")
    }
    # Three in ten suffixes are one edit of three away.
    assert first["sample"]["dls"][1] == pytest.approx(0.9, abs=0.04)
    assert first["mode"]["dls"][1] > first["sample"]["dls"][1]


def test_a_sample_of_prefixes_has_the_same_rows():
    whole = px.evaluate_suffix_prediction(train_plain_predictor(), build_plain_log()).prefixes
    part = px.evaluate_suffix_prediction(
        train_plain_predictor(), build_plain_log(), max_prefixes=20
    ).prefixes
    assert len(part) == len(part.merge(whole)) == 20


def test_what_cannot_be_scored_is_refused():
    with pytest.raises(px.LogError, match="two or more events"):
        px.evaluate_suffix_prediction(train_plain_predictor(), build_log("a", "b"))
    with pytest.raises(px.ModelError, match="train_suffix_predictor"):
        px.evaluate_suffix_prediction(build_plain_log(), train_plain_predictor())


def test_the_default_is_far_ahead_on_sepsis():
    training, validation, test = px.split_log(load_public_log("sepsis"))
    net = px.discover_decision_net(training.head(300), *load_public_net("sepsis-0.2"))
    options = {"decision_net": net, "exclude": ["lifecycle:transition"]}
    predictor = px.train_suffix_predictor(training, validation=validation, **options)
    scores = px.evaluate_suffix_prediction(predictor, test)
    assert scores.dls > 0.46 > 0.36 > scores.baseline_dls
