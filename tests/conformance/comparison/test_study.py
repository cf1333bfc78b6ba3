"""The quick parts of the study give the paper's findings."""

from functools import cache

import numpy as np
from pytest import approx

from conformance import clinic, routes, sweep


@cache
def collect_figures(part):
    return {figure: ours for figure, _, ours in part(1)}


def test_partial_orders_recover_the_clinics_and_coarser_views_do_not():
    exact, coarse = (
        collect_figures(clinic.compare_partial_orders),
        collect_figures(clinic.compare_coarser_charts),
    )
    assert exact["ARI"] == exact["ARI at memory 2"] == exact["ARI at memory 3"] == "1.000"
    assert exact["k*"] == 2
    assert float(coarse["flat log: ARI, by the seed of the shuffle"]) < 0.75
    assert "0.615" in coarse["support only: ARI of 4 groups, by how ties fall"]
    assert "0.429" in coarse["flat log and support only: ARI of 4 groups, by how ties fall"]


def test_inferred_settings_reproduce_the_three_open_figures():
    figures = collect_figures(clinic.compare_coarser_charts) | collect_figures(
        clinic.compare_jittered_logs
    )
    figures |= collect_figures(sweep.compute_silhouettes)
    for name, expected, tolerance in (
        ("flat log: d(C3, C4) as the trace distance", 0.183, 0.06),
        ("one seed for all sites: d(C3, C3)", 0.006, 0.003),
        ("control, 200 cases: silhouette", 0.911, 0.02),
    ):
        assert float(figures[name].split()[0]) == approx(expected, abs=tolerance)


def test_a_tilted_shuffle_moves_the_coincidence():
    assert [clinic.compute_flat_distance(0.5), clinic.compute_flat_distance(0.7, 0.7)] == approx(
        [0, 0], abs=1e-9
    )
    assert clinic.compute_flat_distance(0.5, 0.7) > 0.1


def test_only_the_chart_and_the_footprint_see_the_trace_identical_arm():
    poles = [sweep.build_mixture("trace-identical", weight) for weight in (0, 1)]
    seen = [name for name, matrix in sweep.CHARTS.items() if matrix(poles)[0, 1] > 1e-9]
    assert seen == ["block chart", "activity footprint"]
    assert routes.compute_footprint(clinic.C1) == routes.compute_footprint(clinic.C2)


def test_a_miner_reads_a_choice_of_orders_as_concurrency():
    traces = routes.sample_traces(
        sweep.build_mixture("trace-identical", 1), 50, np.random.default_rng(0)
    )
    assert routes.discover_weighted_model("Inductive", traces).to_dict() == {sweep.TOGETHER: 1}
