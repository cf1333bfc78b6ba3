"""The worked example runs, and BPI 2012 gives the paper's split and its main result."""

from pytest import approx

import pm4py_ext as px
from tests.public_data import load_public_log
from valuation import example, study
from valuation.allocations import allocate_roles, split_periods
from valuation.published import FIGURES


def test_worked_example(capsys):
    example.main()
    assert "A sample of 200 of 2,000 cases" in capsys.readouterr().out


def test_bpi_2012():
    log = load_public_log("bpic2012", "complete")
    periods = split_periods(log)
    split = {figure: str(value) for _, figure, value in study.measure_split(log, *periods)}
    assert split == FIGURES["Split"]
    roles = allocate_roles(*periods, seed=0)
    logs = roles.candidates, roles.archive, roles.calibration["earlier"], roles.test["earlier"]
    table = px.compare_acquisition_rules(*logs, rules=["random", "sequential", "oracle"], fill=True)
    assert table["efficiency"].tolist() == approx([0.43, 0.82, 0.86], abs=0.06)
