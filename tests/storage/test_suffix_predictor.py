import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import pm4py_ext as px
from pm4py_ext.storage.archive import write_archive
from pm4py_ext.storage.suffix_predictor import to_content
from tests.odd_logs import build_plain_log
from tests.prediction.examples import LSTMS, train_plain_predictor, truncate_cases


def get_predictor(model):
    if model != "auto":
        pytest.importorskip("torch").set_num_threads(1)
    return train_plain_predictor(model)


def list_results(predictor):
    running = truncate_cases(build_plain_log().head(12), 2)
    return [
        predictor.predict(running, guidance=1),
        predictor.explain(running),
        predictor.predict_outcome(running, "e").to_frame(),
        px.evaluate_suffix_prediction(predictor, running).prefixes,
    ]


@pytest.mark.parametrize("model", ["auto", *LSTMS])
def test_a_saved_predictor_gives_the_same_answers(model, tmp_path):
    px.write_model(get_predictor(model), tmp_path / "saved")
    loaded = px.read_model(tmp_path / "saved")
    assert repr(loaded) == repr(get_predictor(model))
    for actual, expected in zip(
        list_results(loaded), list_results(get_predictor(model)), strict=True
    ):
        pd.testing.assert_frame_equal(actual, expected, check_exact=True)


def test_another_process_trains_the_same_file_without_torch(tmp_path):
    script = (
        "import sys; import pm4py_ext as px;"
        "from tests.prediction.examples import train_plain_predictor;"
        "px.write_model(train_plain_predictor(), sys.argv[1]); assert 'torch' not in sys.modules"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    subprocess.run([sys.executable, "-c", script, tmp_path / "theirs"], env=environment, check=True)
    theirs = px.read_model(tmp_path / "theirs")
    for actual, expected in zip(
        list_results(theirs), list_results(train_plain_predictor()), strict=True
    ):
        # pm4py's miner may number the places differently in each process.
        columns = expected.columns.drop("decision_point", errors="ignore")
        pd.testing.assert_frame_equal(actual[columns], expected[columns], check_exact=True)


def iterate_arrays(content):
    for key, value in content.items():
        if isinstance(value, np.ndarray):
            yield content, key
        elif isinstance(value, dict) and key not in ("decision_net", "censoring"):
            yield from iterate_arrays(value)


@pytest.mark.parametrize("model", ["auto", "u-ed-lstm"])
def test_arrays_that_do_not_fit_together_are_refused(model, tmp_path):
    content, path = to_content(get_predictor(model)), tmp_path / "damaged"
    for holder, key in iterate_arrays(content):
        whole = holder[key]
        damages = [whole[:-1]] * (key != "roots" and len(whole) > 0)
        if whole.dtype.kind == "i":
            damages += [whole - 10**6, whole + 0.5, *[whole + 10**6] * (key != "counts")]
        if key == "children":
            damages.append(np.minimum(whole, 0))
        for holder[key] in damages:
            with path.open("wb") as file:
                write_archive(file, "suffix_predictor", content)
            with pytest.raises(px.ModelFileError):
                px.read_model(path)
        holder[key] = whole


def test_reading_an_lstm_without_torch_names_the_extra(tmp_path, monkeypatch):
    px.write_model(get_predictor("fs-lstm"), tmp_path / "saved")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match=r"pm4py_ext\[torch\]"):
        px.read_model(tmp_path / "saved")
