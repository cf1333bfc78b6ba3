import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pm4py_ext as px
from pm4py_ext.storage.archive import read_archive, write_archive

MODEL = px.poset_model({"a;(b*c)": 0.25, "a;b;c": 0.75})
leaves = st.none() | st.booleans() | st.integers() | st.text() | st.binary() | st.just(px.EOS)
content = st.recursive(
    leaves | st.floats(allow_nan=False),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(leaves, inner),
    max_leaves=10,
)


def write_and_read(value):
    file = io.BytesIO()
    write_archive(file, "kind", value)
    return read_archive(file, 2**20)[2]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model"


@given(content)
def test_content_comes_back_with_its_types(value):
    assert repr(write_and_read(value)) == repr(value)


def test_arrays_and_frames_come_back():
    array = np.arange(6, dtype=np.float32).reshape(2, 3).T
    frame = pd.DataFrame({"label": ["a", px.EOS], "count": [1, 2]})
    back = write_and_read([array, frame])
    np.testing.assert_array_equal(back[0], array, strict=True)
    pd.testing.assert_frame_equal(back[1], frame)


@given(st.data())
def test_damage_gives_our_error_or_the_same_model(path, data):
    px.write_model(MODEL, path)
    damaged = bytearray(path.read_bytes())
    at = data.draw(st.integers(0, len(damaged) - 1))
    damaged[at : at + data.draw(st.sampled_from([1, 4, len(damaged)]))] = data.draw(st.binary())
    path.write_bytes(damaged)
    try:
        assert px.read_model(path).to_dict() == MODEL.to_dict()
    except (px.ModelFileError, px.LimitError) as error:
        assert "model file" in str(error)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"version": 99}, "Upgrade"), ({"kind": "archive"}, "damaged"), ({"format": "x"}, "damaged")],
)
def test_foreign_and_newer_files(path, change, cause):
    px.write_model(MODEL, path)
    with zipfile.ZipFile(path) as archive:
        document = json.loads(archive.read("model.json"))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps(document | change))
    with pytest.raises(px.ModelFileError, match=cause):
        px.read_model(path)


def test_the_size_limit(path):
    px.write_model(MODEL, path)
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    assert px.read_model(path, max_bytes=size).to_dict() == MODEL.to_dict()
    with pytest.raises(px.LimitError, match="max_bytes"):
        px.read_model(path, max_bytes=size - 1)


def test_a_failed_write_leaves_the_earlier_file(path, monkeypatch):
    px.write_model(MODEL, path)

    def raise_error(_):
        raise OSError("disk full")

    monkeypatch.setattr("os.fsync", raise_error)
    with pytest.raises(OSError, match="disk full"):
        px.write_model(px.poset_model({"z": 1}), path)
    assert px.read_model(path).to_dict() == MODEL.to_dict()
    assert list(path.parent.iterdir()) == [path]
