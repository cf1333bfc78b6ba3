"""The public logs and nets, which live beside the checkout. Tests skip where they are absent."""

from functools import cache
from pathlib import Path

import pm4py
import pytest

import pm4py_ext as px

SHARED = Path(__file__).resolve().parents[2] / "shared"


def get_public_path(relative):
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"needs the public data set ../shared/{relative}")
    return path


@cache
def _read_public_log(name, lifecycle):
    return px.read_log(get_public_path(f"logs/{name}.xes.gz"), lifecycle=lifecycle)


def load_public_log(name, lifecycle=None):
    return _read_public_log(name, lifecycle).copy()


def load_public_net(name):
    return pm4py.read_pnml(str(get_public_path(f"nets/{name}.pnml")))
