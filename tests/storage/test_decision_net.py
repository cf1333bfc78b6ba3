import subprocess
import sys

import numpy as np
import pytest

import pm4py_ext as px
from pm4py_ext.storage.archive import write_archive
from pm4py_ext.storage.decision_net import to_content
from tests.alignments.nets import parse_tree_net
from tests.discovery.examples import (
    PARALLEL_TREE,
    fit_procurement_net,
    simulate_fines_log,
    simulate_parallel_log,
    to_timestamp,
)
from tests.odd_logs import ACTIVITY, AWKWARD_LABELS, CASE, assert_same


def build_awkward_log():
    log = px.simulate_procurement_log(200)
    names = dict(zip(log[ACTIVITY].unique(), [*AWKWARD_LABELS, 7], strict=False))
    return log.assign(**{ACTIVITY: log[ACTIVITY].map(names)}).rename(columns={"amount": 5})


def collect_results(model, log):
    guards = {t.name: t.properties for t in model.to_data_petri_net()[0].transitions}
    predicted = model.predict(log.groupby(CASE).head(2))
    tables = model.rules, model.decisions, model.branches, model.evaluate(log), predicted
    return *tables, guards, model.unfinished_cases, model.excluded_attributes, repr(model)


@pytest.mark.parametrize(
    ("log", "net"),
    [
        (build_awkward_log(), ()),
        (simulate_parallel_log(300, 0), parse_tree_net(PARALLEL_TREE)),
        (px.split_log_at(simulate_fines_log(500), to_timestamp(800))[0], ()),
    ],
    ids=["awkward names", "two models a point", "unfinished cases"],
)
def test_a_model_comes_back_the_same(tmp_path, log, net):
    model = px.discover_decision_net(log, *net)
    px.write_model(model, tmp_path / "net.model")
    assert_same(
        collect_results(px.read_model(tmp_path / "net.model"), log), collect_results(model, log)
    )


def test_a_new_process_predicts_the_same_without_catboost(tmp_path):
    px.write_model(fit_procurement_net(), tmp_path / "net.model")
    script = """
import sys, pm4py_ext as px
running = px.simulate_procurement_log(20).groupby("case:concept:name").head(1)
print(px.read_model("net.model").predict(running)["probability"].tolist())
assert "catboost" not in sys.modules
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    running = px.simulate_procurement_log(20).groupby(CASE).head(1)
    assert str(fit_procurement_net().predict(running)["probability"].tolist()) in printed


@pytest.mark.parametrize(
    ("part", "damage"),
    [
        ("splits", lambda splits: splits + 1000),
        ("splits", lambda splits: splits - 1000),
        ("splits", lambda splits: splits.astype(float)),
        ("borders", lambda borders: borders[:-1]),
        ("leaves", lambda leaves: leaves[:, :3]),
        ("leaves", lambda leaves: leaves[:, :, :1]),
        ("leaves", lambda leaves: leaves * np.float32("nan")),
        ("inputs", lambda inputs: [{"terms": ((999, 1),), "table": None}] * len(inputs)),
        ("inputs", lambda inputs: [{"terms": ((1, 1),), "table": np.ones(1)}] * len(inputs)),
    ],
)
def test_inconsistent_trees_are_refused(tmp_path, part, damage):
    content = to_content(fit_procurement_net())
    trees = content["points"][0]["opening"]["trees"]
    trees[part] = damage(trees[part])
    with (tmp_path / "net.model").open("wb") as file:
        write_archive(file, "decision_net", content)
    with pytest.raises(px.ModelFileError, match="damaged"):
        px.read_model(tmp_path / "net.model")
