import os
from functools import partial

import matplotlib
import pytest
from hypothesis import settings

# Parallel test processes fill the cores, and idle OpenMP threads would spin against them.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")

pytest.register_assert_rewrite("tests.odd_logs")

from tests.odd_logs import BATTERY, run_battery  # noqa: E402

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(params=BATTERY)
def battery(request):
    """Runs `call(log, **keys)` on one odd log after another; see odd_logs.py."""
    return partial(run_battery, request.param)
