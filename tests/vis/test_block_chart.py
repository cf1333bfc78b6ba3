from xml.etree import ElementTree

import pytest
from matplotlib import pyplot

import pm4py_ext as px
from tests.conformance.charts.examples import CLINICS
from tests.odd_logs import AWKWARD_LABELS, build_log


def get_texts(figure):
    return sorted(text.get_text() for text in figure.axes[0].texts)


def test_every_state_and_probability_is_drawn():
    states = ["START", "a", "w", "b", "c", "g ∥ h", "z", "END"]
    expected = [*states, "90%", "10%", *["100%"] * 6, "Block chart, memory 1"]
    assert get_texts(px.draw_block_chart(CLINICS["C2"])) == sorted(expected)


def test_a_large_chart_keeps_its_most_visited_states_and_says_so():
    chart = px.block_chart(build_log(*["aab"] * 8, "ax", "ay"))
    drawn = get_texts(px.draw_block_chart(chart, max_states=4))
    assert {"START", "a", "b", "END"} <= set(drawn)
    assert not {"x", "y"} & set(drawn)
    assert any("4 of 6 states, with 93% of the visits" in text for text in drawn)
    # a is visited 18 times, and twice goes to the end by way of x or y.
    assert drawn.count("(11%)") == 1 and drawn.count("44%") == 2


def test_labels_stay_text(tmp_path):
    px.save_vis_block_chart(px.block_chart(build_log(AWKWARD_LABELS)), tmp_path / "chart.svg")
    shown = set(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
    assert {"<script>alert(1)</script>", "$x$", "a;b", "two lines"} <= shown


def test_view_and_invalid_input(monkeypatch):
    shown = []
    monkeypatch.setattr(pyplot, "show", lambda: shown.extend(get_texts(pyplot.gcf())))
    px.view_block_chart(px.block_chart(CLINICS["C4"], memory=2))
    assert "b\n→ c" in shown
    with pytest.raises(px.InputError, match="block_chart"):
        px.draw_block_chart(build_log("ab"))
