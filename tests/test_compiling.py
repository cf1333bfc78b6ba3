import runpy

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

SOURCE = """
from pm4py_ext._compiling import compile_kernel

@compile_kernel()
def add_one(value):
    return value + 1
"""


@pytest.fixture
def load_kernel(tmp_path, monkeypatch):
    """Defines the kernel again on each call, as a new process does."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    path = tmp_path / "kernel.py"
    path.write_text(SOURCE)
    return lambda: runpy.run_path(str(path), run_name=__name__)["add_one"]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_empty_cache_file_is_replaced(load_kernel, tmp_path, pattern):
    load_kernel()(1)
    (cache_file,) = tmp_path.rglob(pattern)
    cache_file.write_bytes(b"")
    assert load_kernel()(1) == 2
    kernel = load_kernel()
    assert kernel(1) == 2
    assert sum(kernel.stats.cache_hits.values()) == 1


def test_failed_cache_write_is_ignored(load_kernel, monkeypatch):
    def raise_disk_full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", raise_disk_full)
    assert load_kernel()(1) == 2
