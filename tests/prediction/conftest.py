import sys

import pytest


@pytest.fixture
def torch():
    """PyTorch on one thread, which is fastest for tiny networks."""
    module = pytest.importorskip("torch")
    module.set_num_threads(1)
    return module


@pytest.fixture(params=["auto", "fs-lstm", "gan-lstm", "u-ed-lstm"])
def model(request):
    if request.param != "auto":
        request.getfixturevalue("torch")
    return request.param


@pytest.fixture
def without_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
