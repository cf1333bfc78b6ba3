import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from sklearn.metrics import adjusted_rand_score

import pm4py_ext as px
from pm4py_ext.conformance.comparison.clusters import find_supported_clusters
from pm4py_ext.logs.encoding import encode_log
from tests.conformance.charts.examples import CLINICS, TOGETHER
from tests.odd_logs import build_log
from tests.public_data import load_public_log


def split_at_random(log, sizes, seed):
    encoded = encode_log(log)
    cases = np.random.default_rng(seed).permutation(encoded.case_count)
    return [encoded.select_cases(some) for some in np.split(cases, np.cumsum(sizes))[:-1]]


@pytest.mark.parametrize(("sites", "cases"), [(5, 500), (1, 500), (3, 150)])
def test_the_clinic_clusters_are_found_without_n(sites, cases):
    result = px.compare_logs(px.simulate_clinic_fleet(sites, cases), site_key="case:site")
    expected = np.repeat([1, 2, 3, 4], sites).tolist()
    assert result.clusters().tolist() == result.clusters(4).tolist() == expected


def test_tiny_sites_neither_hide_groups_nor_form_one():
    fleet = px.simulate_clinic_fleet(2, 300)
    logs = {**dict(list(fleet.groupby("case:site"))), "tiny": build_log(["a", "w", "b", "z"])}
    groups = px.compare_logs(logs).clusters()
    assert groups.tolist()[:8] == [1, 1, 2, 2, 3, 3, 4, 4]
    assert groups.max() == 4


def test_two_families_outrank_the_small_differences_within_them():
    probabilities = [0.1, 0.12, 0.15, 0.16, 0.8, 0.83, 0.85, 0.9]
    models = {p: px.poset_model({"a;b": p, "a;c": 1 - p}) for p in probabilities}
    assert px.compare_logs(models).clusters().tolist() == [1] * 4 + [2] * 4


def test_a_grouping_that_does_not_recur_in_halves_is_dropped():
    distances = pdist(np.repeat([0.0, 1.0], 5)[:, None])
    errors = np.random.default_rng(0).normal(size=(len(distances), 40))
    groups = [
        find_supported_clusters(distances, distances > 0, errors * s, np.ones(10)).max()
        for s in (0.1, 5)
    ]
    assert groups == [2, 1]


def test_a_given_number_of_groups_is_met_exactly_despite_ties():
    result = px.compare_logs(dict.fromkeys("abcd", TOGETHER))
    assert [result.clusters(n).nunique() for n in (1, 2, 3, 4, None)] == [1, 2, 3, 4, 1]
    for n in (0, 5, 2.0):
        with pytest.raises(px.OptionError, match="n must be"):
            result.clusters(n)


def test_without_tests_logs_need_a_number_and_models_do_not():
    result = px.compare_logs(px.simulate_clinic_fleet(2, 200), site_key="case:site", permutations=0)
    assert result.clusters(4).tolist() == [1, 1, 2, 2, 3, 3, 4, 4]
    assert "No pair was tested" in repr(result)
    with pytest.raises(px.OptionError, match="permutations"):
        result.clusters()
    assert px.compare_logs(CLINICS, permutations=0).clusters().nunique() == 4


def test_uneven_sites_group_by_municipality():
    sites = {
        (number, part.case_count): part
        for number in range(1, 6)
        for part in split_at_random(
            load_public_log(f"bpic2015_{number}"), [50, 100, 200, 450], number
        )
    }
    result = px.compare_logs(sites, permutations=99)
    truth = [number for number, _ in sites]
    assert adjusted_rand_score(truth, result.clusters(5)) >= 0.95
    assert adjusted_rand_score(truth, result.clusters()) >= 0.95


@pytest.mark.parametrize("name", ["sepsis", "helpdesk"])
def test_one_log_cut_at_random_is_one_group(name):
    log, pairs = load_public_log(name), []
    for seed in range(8):
        sites = dict(enumerate(split_at_random(log, [5, 20, 50, 100, 200, 450], seed)))
        result = px.compare_logs(sites, permutations=99, random_state=seed)
        assert result.clusters().nunique() == 1
        pairs.append(result.pairs)
    assert (pd.concat(pairs)["p_value"] <= 0.05).mean() < 0.1
