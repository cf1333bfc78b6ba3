import pytest
from hypothesis import given

import pm4py_ext as px
from pm4py_ext.storage.archive import write_archive
from tests.naive import posets as naive
from tests.odd_logs import AWKWARD_LABELS, build_log


def reopen_model(model, directory):
    px.write_model(model, directory / "model")
    return px.read_model(directory / "model")


@given(model=naive.draw_models((1, 9)))
def test_a_model_comes_back_bit_for_bit(model, tmp_path_factory):
    assert reopen_model(model, tmp_path_factory.getbasetemp()) == model


def test_labels_candidates_and_the_note_survive(tmp_path):
    model = px.discover_poset_model(build_log([tuple(AWKWARD_LABELS), 1, "1", ""]))
    copy = reopen_model(model, tmp_path)
    assert (copy.activities, copy.note) == (model.activities, model.note)
    assert reopen_model(px.poset_model({"a": 0, "()": 1}), tmp_path).to_dict() == {"()": 1, "a": 0}


def test_a_label_without_notation_is_refused_on_writing(tmp_path):
    with pytest.raises(px.ModelError, match=r"1\.5"):
        px.write_model(px.discover_poset_model(build_log([1.5])), tmp_path / "model")


@pytest.mark.parametrize("variants", [{"a;": 1}, {"a": -1}, {}, ["a"], {1: 1}, None])
def test_inconsistent_content_is_a_damaged_file(variants, tmp_path):
    with (tmp_path / "model").open("wb") as file:
        write_archive(file, "poset_model", {"variants": variants, "note": ""})
    with pytest.raises(px.ModelFileError, match="damaged"):
        px.read_model(tmp_path / "model")
