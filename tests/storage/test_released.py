"""Files as each release wrote them open, and give the answers that they gave then.

The files in `released` are never written again. A new format version adds a directory.
"""

import json
from pathlib import Path

import pytest

import pm4py_ext as px
from pm4py_ext.storage.archive import VERSION
from tests.odd_logs import build_log

RELEASED = Path(__file__).with_name("released")
RUNNING = build_log("a", "a", "ab", amount=[10.0, 90.0, 70.0])


def compute_answers(model):
    """A model's answers, as exact text and as numbers."""
    if isinstance(model, px.PosetModel):
        return list(model.to_dict()), list(model.to_dict().values())
    if isinstance(model, px.DecisionNet):
        return model.rules["rule"].tolist(), model.predict(RUNNING)["probability"].tolist()
    if isinstance(model, px.TimePredictor):
        days = model.predict(RUNNING)["remaining_time"].dt.total_seconds() / 86_400
        reasons = model.explain(RUNNING, reason_count=1)["feature"].tolist()
        return reasons, [*days, *model.predict_overdue(RUNNING, "150 minutes")]
    suffixes = model.predict(RUNNING)["suffix"].map(" ".join).tolist()
    return suffixes, model.predict_outcome(RUNNING, "c").tolist()


FILES = [
    (version, name)
    for version in range(1, VERSION + 1)
    for name in json.loads((RELEASED / f"version_{version}" / "answers.json").read_text())
]


@pytest.mark.parametrize(("version", "name"), FILES)
def test_a_released_file_gives_its_answers(version, name):
    if name == "fs-lstm":
        pytest.importorskip("torch")
    directory = RELEASED / f"version_{version}"
    texts, numbers = compute_answers(px.read_model(directory / f"{name}.model"))
    expected_texts, expected_numbers = json.loads((directory / "answers.json").read_text())[name]
    assert texts == expected_texts
    # An LSTM's probabilities are sampled, and rounding on another processor can move a sample.
    assert numbers == pytest.approx(expected_numbers, abs=0.03 if name == "fs-lstm" else 1e-6)
