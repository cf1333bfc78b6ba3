import pandas as pd
import pm4py
import pytest

import pm4py_ext as px
from tests.alignments.nets import build_net
from tests.odd_logs import build_log


def list_texts(figure):
    return [text for text in figure.axes[0].texts if text.get_text()]


def test_numbers_mark_the_transitions_where_deviations_occur():
    tree = pm4py.parse_process_tree("->('a', 'b', 'c', 'b', 'd')")
    table = px.summarize_deviations(build_log("abcd", "abcd", "axbcbd"), tree, completed="all")
    texts = list_texts(px.draw_deviations(table))
    assert "skipped in 2 cases (67%)" in [text.get_text() for text in texts]
    heights = {}
    for text in texts:
        heights.setdefault(text.get_text(), []).append(text.get_position()[1])
    assert max(heights["1"]) == max(heights["b"])
    assert max(heights["2"]) == max(heights["a"])
    filtered = list_texts(px.draw_deviations(table[table["kind"] == "inserted"]))
    assert "2" not in [text.get_text() for text in filtered]


def test_large_net_is_reduced():
    net = build_net([(f"t{index}", "i", "o") for index in range(70)])
    table = px.summarize_deviations(build_log(["t9"]), *net, completed="all")
    texts = [text.get_text() for text in list_texts(px.draw_deviations(table))]
    assert "No deviations.\n10 rarely fired transitions are omitted." in texts
    assert "t9" in texts


def test_labels_and_arc_types_are_text(tmp_path):
    net = build_net([("$a<b$", "i", "oo", "p")], final="oo")
    table = px.summarize_deviations(build_log("x"), *net, completed="all")
    px.save_vis_deviations(table, tmp_path / "net.svg")
    content = (tmp_path / "net.svg").read_text(encoding="utf-8")
    assert "$a&lt;b$" in content
    assert "inhibitor" in content


def test_other_tables_are_refused():
    with pytest.raises(px.OptionError, match="from summarize_deviations"):
        px.draw_deviations(pd.DataFrame())
