"""The public logs and nets for benchmarks and studies: `../shared`, or `$PM4PY_EXT_DATA`."""

import os
from pathlib import Path

import pm4py

import pm4py_ext as px

DATA = Path(os.environ.get("PM4PY_EXT_DATA", Path(__file__).resolve().parents[2] / "shared"))


def get_public_path(relative):
    path = DATA / relative
    if not path.exists():
        raise SystemExit(f"{path} is missing. docs/figures.md says where the public data is from.")
    return path


def load_public_log(name, lifecycle=None):
    return px.read_log(get_public_path(f"logs/{name}.xes.gz"), lifecycle=lifecycle)


def load_public_net(name):
    return pm4py.read_pnml(str(get_public_path(f"nets/{name}.pnml")))
