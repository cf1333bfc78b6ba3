import re

import pandas as pd
import pytest

import pm4py_ext as px
from tests.odd_logs import ACTIVITY, CASE, TIME, build_log, build_plain_log
from tests.public_data import load_public_log
from tests.report.recount import Recount


def recount_report(log, findings, directory):
    """Recount every counted finding, and return the names of the checks that applied."""
    assert "Not answered" not in (directory / "report.html").read_text(encoding="utf-8")
    left_out = pd.read_csv(directory / "left-out.csv").merge(
        pd.read_csv(directory / "left-out-cases.csv", dtype={"case id": str}, keep_default_na=False)
    )
    is_running = px.estimate_case_status(log)["is_running"]
    recount = Recount(
        log, is_running.index[is_running], left_out, px.discover_petri_net(log, completed="auto")
    )
    return {recount.check_finding(row) for row in findings.dropna(subset="count").itertuples()}


def test_the_demo_finds_what_was_planted(demo_report):
    findings, _ = demo_report
    headlines = "\n".join(findings.dropna(subset="rank")["text"])
    assert "between “Receive Invoice” and “Approve Invoice”" in headlines
    assert "amount is above 10,000 and supplier status is new" in headlines
    assert re.search("From (2. Oct|3. Oct|. Nov) 2024, .*“Check Compliance”", headlines)
    assert "Lyon" in headlines
    assert findings["rank"].max() == 5
    assert findings["text"].str.contains("170 of 3,000 cases .* are open").any()


def test_the_findings_of_the_demo_survive_a_recount(demo_report):
    assert len(recount_report(px.simulate_demo_log(), *demo_report)) >= 12


@pytest.mark.parametrize(
    ("name", "as_of"),
    [("bpic2020_international", "2018-06-01"), ("sepsis", None), ("receipt", None)],
)
def test_the_findings_of_a_public_log_survive_a_recount(name, as_of, tmp_path):
    log = load_public_log(name)
    log = log if as_of is None else px.split_log_at(log, as_of)[0]
    findings = px.write_report(log, tmp_path / "report.html", tables=tmp_path)
    assert {"check_wait", "check_rule"} <= recount_report(log, findings, tmp_path)


def test_the_tables_hold_every_open_case_and_mark_predictions(demo_report):
    table = pd.read_csv(demo_report[1] / "open-cases.csv")
    status = px.estimate_case_status(px.simulate_demo_log())
    assert sorted(table["Case"]) == status.index[status["is_running"]].tolist()
    assert table["Expected end (predicted)"].min() >= "2025-06-30"
    assert table["Likely next step (predicted)"].notna().all()


def test_every_kind_of_log_gives_the_same_findings(tmp_path):
    polars = pytest.importorskip("polars")
    log, path = build_plain_log(), tmp_path / "report.html"
    renamed = log.rename(columns={CASE: "Case", ACTIVITY: "Step", TIME: "When"})
    keys = {"case_id_key": "Case", "activity_key": "Step", "timestamp_key": "When"}
    actual = px.write_report(polars.from_pandas(renamed), path, **keys)
    pd.testing.assert_frame_equal(actual, px.write_report(log, path))


@pytest.mark.parametrize(
    "log",
    [
        build_log("a"),
        build_log(*["abc"] * 60),
        build_log(*"ab" * 20),
        build_log([1, 2], [1, 3]).assign(**{CASE: [7, 7, 8, 8]}),
        build_plain_log().drop(columns=TIME),
        build_plain_log().assign(**{TIME: pd.Timestamp("2024-01-01")}),
    ],
    ids=["one event", "one path", "single events", "integers", "no times", "one time"],
)
def test_a_degenerate_log_raises_no_unexpected_error_in_any_stage(log, tmp_path):
    findings = px.write_report(log, tmp_path / "report.html", tables=tmp_path)
    assert "Unexpected" not in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert set(findings["case_ids"].explode().dropna()) <= set(log[CASE])


def test_an_outlier_date_changes_no_finding(tmp_path):
    log, path = build_plain_log(), tmp_path / "report.html"
    outlier = build_log("ab").assign(**{CASE: "outlier", "case:site": "north"})
    outlier.loc[1, TIME] = pd.Timestamp("2132-01-01", tz="UTC")
    with pytest.warns(UserWarning, match="outlier"):
        findings = px.write_report(pd.concat([log, outlier]), path)
    assert "2132-01-01" in path.read_text(encoding="utf-8")
    pd.testing.assert_frame_equal(findings, px.write_report(log, path))


def test_a_failing_stage_says_why_and_the_others_run(tmp_path, monkeypatch):
    monkeypatch.setattr("pm4py_ext.report.changes.discover_change_points", lambda *_, **__: 1 / 0)
    findings = px.write_report(build_log("ab", "ac"), tmp_path / "report.html")
    assert "Unexpected ZeroDivisionError" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert {"Where time is lost", "Open cases"} <= set(findings["section"])
