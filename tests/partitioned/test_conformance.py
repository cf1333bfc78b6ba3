import numpy as np
import pandas as pd
import pm4py
import pytest

import pm4py_ext as px
from benchmarks.comparison import SITE_PAIRS
from pm4py_ext.conformance.comparison.cases import SiteOptions
from pm4py_ext.conformance.comparison.reading import read_sites
from pm4py_ext.conformance.posets.discovery import PosetOptions
from pm4py_ext.features.censoring_options import CensoringOptions
from tests.odd_logs import ACTIVITY, AWKWARD_LABELS, CASE, TIME, build_plain_log
from tests.partitioned.examples import (
    build_both_frames,
    partition_frame,
    scramble_log,
    simulate_purchases,
)

SITE, START = "case:site", "start_timestamp"


@pytest.fixture(scope="module")
def fleet():
    log = px.simulate_clinic_fleet(sites_per_cluster=1, cases=61)
    numbers = log[CASE].factorize()[0]
    log["kind"] = np.array(["new", "old", None], dtype=object)[numbers % 3]
    log["ward"] = np.arange(len(log)) % 3
    log[START] = log[TIME].dt.floor("1h") - pd.to_timedelta(numbers % 4, unit="h")
    log[ACTIVITY] = np.array(AWKWARD_LABELS)[log[ACTIVITY].factorize()[0] % len(AWKWARD_LABELS)]
    return scramble_log(log, "1h")


def test_fitness_equals_that_of_pandas(cluster):
    dask_frame, frame = build_both_frames(simulate_purchases())
    model = pm4py.discover_petri_net_inductive(px.simulate_procurement_log(20))
    expected = px.fitness_alignments(frame, *model)
    assert px.fitness_alignments(dask_frame, *model) == expected
    assert expected["log_fitness"] < 1


@pytest.mark.parametrize(
    "options", [{"tick": "1D"}, {"concurrency": "none", "memory": 2}, {"concurrency": "interval"}]
)
def test_charts_equal_those_of_pandas(fleet, options):
    dask_frame, frame = build_both_frames(fleet)
    actual, expected = (px.block_chart(log, **options) for log in (dask_frame, frame))
    assert actual.states == expected.states
    pd.testing.assert_frame_equal(actual.transitions, expected.transitions, check_exact=True)
    other = frame[frame[SITE] == frame[SITE].min()]
    distance = px.block_chart_distance(frame, other, **options)
    assert px.block_chart_distance(dask_frame, other, **options) == distance > 0


def test_a_comparison_equals_that_of_pandas(fleet, cluster):
    actual, expected = (
        px.compare_logs(log, site_key=SITE, stratify="kind", permutations=19)
        for log in build_both_frames(fleet)
    )
    pd.testing.assert_frame_equal(actual.pairs, expected.pairs, check_exact=True)
    pd.testing.assert_frame_equal(actual.sites, expected.sites, check_exact=True)
    assert repr(actual) == repr(expected)


def assert_same_sites(dask_frame, in_memory, site_key=None, site=None, stratify=None):
    """Everything that a comparison computes, it computes from these."""
    posets = PosetOptions("timestamp", None, CASE, ACTIVITY, TIME, START)
    options = SiteOptions(posets, CensoringOptions(), site_key, site, stratify)
    actual, expected = read_sites(dask_frame, options), read_sites(in_memory, options)
    pd.testing.assert_frame_equal(actual.table, expected.table)
    pd.testing.assert_frame_equal(actual.cells, expected.cells, check_exact=True)
    pd.testing.assert_frame_equal(actual.clocks, expected.clocks, check_exact=True)
    np.testing.assert_equal(vars(actual.words), vars(expected.words))
    for name in ("block_size", "period", "duration_difference"):
        np.testing.assert_equal(getattr(actual, name), getattr(expected, name))


def shift_to_foreign_midnights(log):
    days = log[TIME].dt.tz_localize(None).dt.floor("1D")
    return log.assign(**{TIME: days.dt.tz_localize("Europe/Rome").dt.tz_convert("UTC")})


CHANGES = {
    "none": lambda log: log,
    "no times": lambda log: log.drop(columns=[TIME, START]),
    "one moment": lambda log: log.assign(**{TIME: log[TIME].min()}),
    "foreign midnights": shift_to_foreign_midnights,
    "integers": lambda log: log.assign(**{k: log[k].factorize()[0] for k in (CASE, SITE)}),
    "categories": lambda log: log.astype({CASE: "category", SITE: "category"}),
    "a site of one case": lambda log: log.assign(
        **{SITE: log[SITE].mask(log[CASE] == log[CASE].max(), "alone")}
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_sites_are_read_as_in_pandas(fleet, change):
    assert_same_sites(*build_both_frames(CHANGES[change](fleet)), SITE, stratify="kind")


def test_a_site_that_changes_within_cases_and_strata_by_period(fleet):
    assert_same_sites(*build_both_frames(fleet), "ward", "last", "month")


def test_a_dict_may_mix_dask_frames_with_other_logs_and_models(fleet, cluster):
    dask_frame, frame = build_both_frames(fleet)
    others = {"small": build_plain_log(), "model": px.poset_model({"a;b": 0.3, "a*b": 0.7})}
    assert_same_sites(others | {"large": dask_frame}, others | {"large": frame})


@pytest.mark.parametrize(
    "options",
    [
        {"site_key": "nowhere"},
        {"site_key": SITE, "stratify": "nothing"},
        {"site_key": SITE, "concurrency": "interval"},
        {"site_key": SITE, "tick": "soon"},
        {"site_key": "amount", "site": "first", "max_sites": 3},
        {},
    ],
)
def test_refusals_are_those_of_pandas(options):
    with pytest.raises(px.InputError) as expected:
        px.compare_logs(build_plain_log(), **options)
    with pytest.raises(expected.type) as actual:
        px.compare_logs(partition_frame(build_plain_log()), **options)
    assert str(actual.value) == str(expected.value)


@pytest.mark.parametrize("name", ["one site opened 90 days ago", "batches of 10"])
def test_censored_and_correlated_sites_equal_those_of_pandas(name):
    log = pd.concat(
        log.assign(**{SITE: index, CASE: 2 * log[CASE] + index})
        for index, log in enumerate(SITE_PAIRS[name](0))
    )
    actual, expected = (
        px.compare_logs(x, site_key=SITE, permutations=19) for x in build_both_frames(log)
    )
    assert repr(actual) == repr(expected)
    assert "equal follow-up" in repr(actual) or "blocks of correlated" in repr(actual)
