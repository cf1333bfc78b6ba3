from xml.etree import ElementTree

import pytest
from matplotlib import pyplot

import pm4py_ext as px
from tests.odd_logs import ACTIVITY, build_log
from tests.prediction.examples import build_loan_log, train_loan_predictor, truncate_cases


def list_texts(figure):
    return [text.get_text() for text in figure.axes[0].texts]


@pytest.fixture
def explanation():
    return train_loan_predictor().explain(build_log("a", "a", amount=[90.0, 10.0]))


def test_every_step_is_drawn_with_its_reason(explanation):
    drawn = list_texts(px.draw_suffix_explanation(explanation))
    assert [text for text in drawn if len(text) < 10] == ["b", "c", "e", "(the end)"]
    assert f"✓ {explanation['condition'][0]}: it is 90" in drawn
    assert "d" in list_texts(px.draw_suffix_explanation(explanation, case_id="c0001"))


def test_failed_conditions_conflicts_and_left_out_steps_are_marked(explanation):
    figure = px.draw_suffix_explanation(
        explanation.assign(satisfied=False, conflict=True), max_steps=1
    )
    assert {"✗", "!"} <= {text[0] for text in list_texts(figure)}
    assert "and 3 more steps" in list_texts(figure)


def test_labels_stay_text(tmp_path):
    labels = {"b": "<script>alert(1)</script>", "c": "$x$", "e": "EOS"}
    log = build_loan_log().replace({ACTIVITY: labels})
    explanation = px.train_suffix_predictor(log).explain(
        truncate_cases(log[log["case:amount"] > 50], 1)
    )
    px.save_vis_suffix_explanation(explanation, tmp_path / "why.svg")
    assert set(labels.values()) <= set(ElementTree.parse(tmp_path / "why.svg").getroot().itertext())


def test_viewing_and_refusing(explanation, monkeypatch):
    shown = []
    monkeypatch.setattr(pyplot, "show", lambda: shown.extend(list_texts(pyplot.gcf())))
    px.view_suffix_explanation(explanation)
    assert "Case c0000 so far" in shown
    with pytest.raises(px.OptionError, match="'nobody'"):
        px.draw_suffix_explanation(explanation, case_id="nobody")
    with pytest.raises(px.InputError, match="empty"):
        px.draw_suffix_explanation(explanation.head(0))
    with pytest.raises(px.InputError, match="explain"):
        px.draw_suffix_explanation(train_loan_predictor())
