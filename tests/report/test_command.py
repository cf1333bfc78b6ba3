import os
import subprocess
import sys

import pandas as pd
import pm4py
import pytest

import pm4py_ext as px
from pm4py_ext.__main__ import main
from pm4py_ext.report.arguments import rewrite_options
from tests.odd_logs import ACTIVITY, CASE, TIME, build_log, build_plain_log


@pytest.fixture
def run_command(tmp_path, capsys, monkeypatch):
    """Runs the command in an empty directory. Returns its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run_command(log, *flags):
        if log is not None:
            log.to_csv("log.csv", index=False)
        status = main([*(["log.csv"] if log is not None else []), *flags])
        printed = capsys.readouterr()
        return status, " ".join(printed.out.split()), printed.err

    return run_command


def test_without_a_log_it_reports_on_the_demo(run_command, tmp_path, monkeypatch):
    monkeypatch.setattr("pm4py_ext.logs.demo.simulate_demo_log", build_plain_log)
    status, printed, errors = run_command(None)
    assert (status, errors) == (0, "")
    assert printed.startswith("Purchase orders (simulated)")
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]


def test_a_stage_that_cannot_run_names_the_flag_and_the_others_run(run_command):
    status, printed, _ = run_command(build_plain_log(), "--site-key", "Resource")
    assert status == 0
    assert "--site first or --site last" in printed
    assert "of all case time" in printed


def test_the_analysis_flags_reach_the_analyses(run_command, tmp_path):
    net = pm4py.convert_to_petri_net(pm4py.parse_process_tree("->('a', X('b', 'c'), 'd', 'e')"))
    pm4py.write_pnml(*net, "reference.pnml")
    log = build_plain_log()
    flags = ["--outcome", "f", "--deadline", "4 hours", "--as-of", "2024-02-17 06:00"]
    flags += ["--completed", "e", "--model", "reference.pnml", "--tables", "out/tables"]
    status, printed, _ = run_command(log, *flags, "--site-key", "site", "--stratify", "month")
    assert status == 0
    assert f"{(log[ACTIVITY] == 'f').sum()} of 48 cases" in printed
    assert "depart from the given model" in printed
    table = pd.read_csv(tmp_path / "out/tables/open-cases.csv")
    assert set(table["Case"]) == set(log.loc[log[ACTIVITY] == "f", CASE])
    assert "Risk to take more than 4 hours (predicted)" in table


def test_the_size_of_the_net_can_be_limited(run_command, tmp_path):
    run_command(build_log(*["abab", "abc"] * 5), "--max-activities", "2")
    assert "Not in the net: “c”" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_start_events_are_left_out_with_a_note(run_command):
    log = build_log(*["aabb"] * 5).assign(lifecycle=["start", "COMPLETE"] * 10)
    assert "only the 10 completions of its 20 events" in run_command(log)[1]
    assert "20 events in 5 cases" in run_command(log, "--lifecycle", "all")[1]


def test_sites_and_reading_flags(run_command):
    log = px.simulate_clinic_fleet(2, 100).rename(columns={CASE: "Visit", ACTIVITY: "Step"})
    flags = ["--case-id-key", "Visit", "--activity-key", "Step", "--site-key", "site"]
    assert "8 sites fall into 4 groups" in run_command(log, *flags, "--exclude", "cluster")[1]


def test_a_closed_pipe_does_not_lose_the_report(tmp_path):
    build_log("a").to_csv(tmp_path / "log.csv", index=False)
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [sys.executable, "-m", "pm4py_ext", tmp_path / "log.csv", "-o", tmp_path / "r.html"]
    result = subprocess.run(command, stdout=write_end, stderr=subprocess.PIPE, check=False)
    os.close(write_end)
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "r.html").exists()


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("After Receive sheet, give encoding a miss.", None),
        ("The log's 'as_of' and “site=x” are the user's.", None),
        ('Pass site="first", or pass sheet.', "Pass --site first, or pass --sheet."),
        (
            "Raise max_activities.\nPass completed= too.",
            "Raise --max-activities. Pass --completed too.",
        ),
    ],
)
def test_only_options_become_flags(message, expected):
    assert rewrite_options(message) == (expected or message)


@pytest.mark.parametrize(
    ("log", "flags", "cause"),
    [
        (None, ["absent.xes"], "absent.xes"),
        (None, ["--sheet", "one"], "needs a LOG"),
        (build_plain_log(), ["--site-key", "branch"], "no column 'branch'"),
        (build_plain_log(), ["--activity-key", "Step"], "--activity-key"),
        (build_plain_log().assign(**{TIME: "05/01/2011"}), [], "--timestamp-format"),
        (build_plain_log(), ["--output", "absent/report.html"], "no directory"),
        (build_plain_log(), ["--completed", "soon"], "got 'soon'"),
        (build_plain_log(), ["--output", "log.csv"], ".html"),
        (build_plain_log(), ["--max-activities", "0"], "--max-activities must be"),
        (build_plain_log(), ["--outcome", "z"], "'z'"),
        (build_plain_log(), ["--deadline", "30"], "deadline must be"),
        (build_plain_log(), ["--as-of", "2001-01-01"], "--as-of 2001-01-01 is before"),
        (build_plain_log(), ["--model", "log.csv"], ".pnml"),
        (build_plain_log(), ["--tables", "log.csv"], "log.csv"),
    ],
)
def test_bad_input_is_one_line_and_keeps_the_earlier_report(
    run_command, tmp_path, log, flags, cause
):
    (tmp_path / "report.html").write_text("earlier")
    status, _, errors = run_command(log, *flags)
    assert status == 1
    assert cause in errors
    assert errors.count("\n") == 1
    assert (tmp_path / "report.html").read_text() == "earlier"
