import pytest

import pm4py_ext as px
from tests.odd_logs import build_log


def test_each_change_point_has_a_titled_timeline(tmp_path):
    points = px.discover_change_points(build_log(*[["a", "$x$"]] * 60, *[["a", "<b>"]] * 60))
    (axes,) = px.draw_change_points(points).axes
    assert axes.get_title("left").startswith("1 March 2024: control flow\n")
    assert set(axes.lines[0].get_ydata()) == {0, 1}
    px.save_vis_change_points(points, tmp_path / "changes.svg")
    assert points["changes"][0][0].subject[-1].strip("<>") in (tmp_path / "changes.svg").read_text()


def test_no_change_is_stated():
    figure = px.draw_change_points(px.discover_change_points(build_log(*["ab"] * 50)))
    assert [text.get_text() for text in figure.texts] == ["No change was found."]


def test_other_input_is_refused():
    with pytest.raises(px.InputError, match="discover_change_points"):
        px.draw_change_points(build_log("ab"))
