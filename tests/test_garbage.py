import gc

import pytest

from pm4py_ext._garbage import pause_garbage_collection


@pytest.mark.parametrize("running", [False, True])
def test_the_collector_is_left_as_it_was_even_after_an_error(running):
    (gc.enable if running else gc.disable)()
    try:
        with pytest.raises(KeyboardInterrupt), pause_garbage_collection():
            assert not gc.isenabled()
            raise KeyboardInterrupt
        assert gc.isenabled() == running
    finally:
        gc.enable()
