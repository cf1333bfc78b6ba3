from xml.etree import ElementTree

import pytest

import pm4py_ext as px
from tests.naive import posets as naive
from tests.odd_logs import AWKWARD_LABELS, build_log


def list_texts(figure):
    return {text.get_text(): text.get_position() for text in figure.axes[0].texts}


def test_later_events_lie_lower_and_only_direct_steps_get_arrows():
    figure = px.draw_poset("s;{a, b, c, d | 1<3, 2<3, 2<4}")
    heights = {text: y for text, (_, y) in list_texts(figure).items()}
    assert heights["s"] < heights["a"] == heights["b"] < heights["c"] == heights["d"]
    assert len(figure.axes[0].collections[0].get_paths()) == 5


def test_a_model_shows_its_likeliest_variants_and_counts_the_rest():
    shown = "\n".join(
        list_texts(px.draw_poset(px.poset_model({"a": 6, "()": 3, "z": 1}), max_variants=2))
    )
    assert "60% of executions" in shown and "(no events)" in shown
    assert "1 more variant(s), 10%" in shown and "z" not in shown


def test_a_wide_tie_is_one_box():
    figure = px.draw_poset(f"a;({naive.format_tie(48)});b")
    assert len(figure.axes[0].patches) == 3
    assert any(text.startswith("48 in any order") for text in list_texts(figure))
    with pytest.raises(px.LimitError, match="max_events"):
        px.draw_poset(naive.format_tie(48), max_events=47)


def test_labels_stay_text(tmp_path):
    px.save_vis_poset(px.discover_poset_model(build_log(AWKWARD_LABELS)), tmp_path / "poset.svg")
    written = "".join(ElementTree.parse(tmp_path / "poset.svg").getroot().itertext())
    assert all(label.replace("\n", " ").strip() in written for label in AWKWARD_LABELS)
