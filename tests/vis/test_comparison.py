from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import pyplot
from pytest import approx

import pm4py_ext as px
from tests.conformance.charts.examples import CLINICS
from tests.odd_logs import build_log


def get_site_names(figure):
    return [label.get_text() for label in figure.axes[0].get_yticklabels()]


def test_cells_tree_and_outlines_follow_the_comparison():
    result = px.compare_logs(px.simulate_clinic_fleet(2, 200), site_key="case:site")
    figure = px.draw_comparison(result)
    heat, tree, _ = figure.axes
    order = get_site_names(figure)
    assert heat.collections[0].get_array().data == approx(result.excess.loc[order, order].values)
    assert [box.get_width() for box in heat.patches] == [2, 2, 2, 2]
    heights = [line[1][0] for line in tree.collections[0].get_segments()]
    assert heights == approx(result.linkage()[:, 2])
    assert len(px.draw_comparison(result, n=2).axes[0].patches) == 2


def test_of_many_sites_the_largest_are_drawn():
    logs = {f"s{size}": build_log(*["ab"] * size, "ac") for size in range(1, 7)}
    figure = px.draw_comparison(px.compare_logs(logs, permutations=0), max_sites=3)
    assert sorted(get_site_names(figure)) == ["s4", "s5", "s6"]
    assert len(figure.axes[1].collections[0].get_segments()) == 2
    assert "3 largest of 6" in figure.texts[0].get_text()


def test_names_stay_text_and_unmeasured_pairs_blank(tmp_path):
    log = build_log("a", "b", site=["<script>", "$x$"])
    result = px.compare_logs(log, site_key="case:site", stratify="day")
    assert np.isnan(result.distances.iloc[0, 1])
    px.save_vis_comparison(result, tmp_path / "sites.svg")
    shown = set(ElementTree.parse(tmp_path / "sites.svg").getroot().itertext())
    assert {"<script>", "$x$", "–"} <= shown


def test_view_and_invalid_input(monkeypatch):
    shown = []
    monkeypatch.setattr(pyplot, "show", lambda: shown.extend(get_site_names(pyplot.gcf())))
    px.view_comparison(px.compare_logs(CLINICS))
    assert sorted(shown) == list(CLINICS)
    with pytest.raises(px.InputError, match="compare_logs"):
        px.draw_comparison(CLINICS)
