"""Each kind of column in both directions: leaks are excluded, and causes are kept."""

import numpy as np
import pandas as pd
import pytest

import pm4py_ext as px
from tests.features.orders import learn_log_schema, simulate_orders
from tests.odd_logs import ACTIVITY, CASE, TIME
from tests.public_data import load_public_log

EXPORT_TIME = pd.Timestamp("2024-12-01", tz="UTC")
LOG, CASES = simulate_orders()
EXPORT = LOG[LOG[TIME] <= EXPORT_TIME]
IS_REJECTED, IS_EXPRESS = CASES["is_rejected"], CASES["is_express"]
IS_RUNNING = LOG.groupby(CASE)[TIME].max() > EXPORT_TIME
LOGS = {
    "finished": LOG,
    "export": EXPORT,
    "export without running cases": EXPORT[~EXPORT[CASE].map(IS_RUNNING)],
}
RNG = np.random.default_rng(1)
NOISE = RNG.random(len(CASES))
# True in 80% of the rejected cases and in 20% of the others.
IS_RISKY = IS_REJECTED ^ (NOISE < 0.2)


def flag_exported_cases(activity):
    return CASES.index.isin(EXPORT.loc[EXPORT[ACTIVITY] == activity, CASE])


def learn_with_column(log_name, name, case_values, **options):
    log = LOGS[log_name]
    values = log[CASE].map(pd.Series(case_values, index=CASES.index))
    return learn_log_schema(log.assign(**{name: values}), **options)


@pytest.mark.parametrize("log_name", LOGS)
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("order_status", np.where(IS_REJECTED, "Rejected", "Completed")),
        ("case:ticket_state", np.where(IS_REJECTED ^ (NOISE < 0.02), "x", "y")),
        ("decision", np.where(IS_REJECTED, "no", "yes")),
        ("case:is_rejected", IS_REJECTED),
        ("StatusCode", IS_REJECTED * 4),
        ("rejection_reason", np.where(IS_REJECTED, "price", None)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_status_that_restates_an_outcome_is_excluded(log_name, name, values):
    reason = learn_with_column(log_name, name, values).excluded[name]
    assert "named like a status or an outcome" in reason
    assert "Reject" in reason or "Approve" in reason


@pytest.mark.parametrize(
    ("values", "evidence"),
    [
        (np.where(flag_exported_cases("Reject Order"), "p", "q"), "before 'Reject Order'"),
        (flag_exported_cases("Reject Order") * (1 + NOISE), "before 'Reject Order'"),
        (np.where(IS_RUNNING, "p", "q"), "before their end"),
        (np.where(IS_RUNNING, np.nan, NOISE), "before their end"),
        (np.where(IS_RUNNING, -1, NOISE * 4 // 1), "would be finished"),
    ],
    ids=["flag", "amount", "open or closed", "rating", "open or a resolution"],
)
def test_a_value_that_running_cases_lack_is_excluded_under_any_name(values, evidence):
    assert evidence in learn_with_column("export", "x", values).excluded["x"]


def test_a_value_that_only_cases_with_the_outcome_have_is_excluded():
    values = np.where(IS_EXPRESS & (NOISE < 0.7), "a", None)
    for log_name in ("finished", "export without running cases"):
        assert "Express Shipping" in learn_with_column(log_name, "x", values).excluded["x"]


def test_a_coupon_code_is_kept_if_running_cases_have_it_beforehand():
    schema = learn_with_column("export", "coupon", np.where(IS_EXPRESS, "FAST", None))
    assert schema.excluded == schema.post_hoc_attributes == {}


@pytest.mark.parametrize("log_name", LOGS)
@pytest.mark.parametrize("name", ["order_type", "shipping_type", "case:needs_express"])
def test_a_determining_cause_is_kept_and_marked_unless_running_cases_confirm_it(log_name, name):
    schema = learn_with_column(log_name, name, np.where(IS_EXPRESS, "express", "standard"))
    assert schema.excluded == {}
    assert list(schema.post_hoc_attributes) == ([] if log_name == "export" else [name])
    assert bool(schema.features[0].post_hoc_evidence) == (log_name != "export")


@pytest.mark.parametrize("log_name", LOGS)
def test_causes_are_kept_whatever_their_names(log_name):
    is_recent = CASES["start"] > EXPORT_TIME - pd.Timedelta(days=30)
    columns = {
        "previous_outcome": np.where(IS_REJECTED ^ (NOISE < 0.03), "Rejected", "Completed"),
        "final_sale": IS_RISKY,
        "closing_costs": 1000 * (NOISE + IS_REJECTED),
        "years_completed": IS_REJECTED * 3 + NOISE * 3 // 1,
        "finished_goods": IS_REJECTED,
        "credit_status": np.where(IS_RISKY, "poor", "good"),
        "case:status": np.where(NOISE < 0.5, "Open", "Closed"),
        "channel": np.where(np.where(is_recent, 0.8, 0.1) > NOISE, "app", "desk"),
        "new_channel": np.where(is_recent, "app", "desk"),
        "discontinued": np.where(IS_EXPRESS & ~is_recent, "courier", "post"),
        "introduced": np.where(is_recent, NOISE, np.nan),
    }
    log = LOGS[log_name].join(pd.DataFrame(columns, index=CASES.index), on=CASE)
    assert learn_log_schema(log).excluded == {}


def test_a_value_that_spares_a_step_is_kept():
    log = LOG[(LOG[ACTIVITY] != "Check Credit") | (LOG[CASE] % 4 > 0)]
    log = log.assign(guarantor=np.where(log[CASE] % 4, None, "bank"))
    assert learn_log_schema(log).excluded == {}


def test_a_field_introduced_with_an_activity_is_kept():
    is_new = LOG[CASE].map(CASES["start"] > "2024-07-01")
    log = LOG[(LOG[ACTIVITY] != "Check Credit") | is_new].assign(score=is_new.map({True: 1.5}))
    assert learn_log_schema(log).excluded == {}


def test_a_result_that_its_own_event_records_is_kept():
    results = LOG[CASE].map(IS_REJECTED).map({True: "Rejected", False: "Approved"})
    log = LOG.assign(decision=results.where(LOG[ACTIVITY] == "Check Credit"))
    assert learn_log_schema(log).excluded == {}


@pytest.mark.parametrize("is_cut", [False, True])
def test_a_count_of_items_that_determines_the_length_is_kept(is_cut):
    item_counts = 1 + LOG[CASE] % 6
    log = LOG[LOG[ACTIVITY].isin(["Create Order", "Check Credit"])].assign(line_items=item_counts)
    log = log.loc[log.index.repeat(np.where(log[ACTIVITY] == "Check Credit", log["line_items"], 1))]
    log[TIME] += pd.to_timedelta(log.groupby(CASE).cumcount().to_numpy(), unit="D")
    assert learn_log_schema(log[log[TIME] <= EXPORT_TIME] if is_cut else log).excluded == {}


def test_an_amount_that_is_paid_later_is_kept_if_unpaid_cases_have_it():
    amounts = LOG[CASE] * 1.5
    log = LOG.assign(paid=amounts.where(LOG[ACTIVITY] == "Approve Order"), **{"case:due": amounts})
    assert learn_log_schema(log).excluded == {}


def test_include_overrides_an_exclusion_and_a_mark():
    for name in ("order_status", "order_type"):
        schema = learn_with_column("finished", name, IS_EXPRESS, include=[name])
        assert schema.columns == [name]
        assert schema.excluded == schema.post_hoc_attributes == {}


def test_the_evidence_is_a_plain_count():
    reason = learn_with_column("finished", "is_rejected", IS_REJECTED, completed="all").excluded
    count, other_count = IS_REJECTED.sum(), (~IS_REJECTED).sum()
    assert f"'Reject Order' occurs in 0 of {other_count:,} finished" in reason["is_rejected"]
    assert reason["is_rejected"].endswith(f"in {count} of the other {count}")


@pytest.mark.parametrize(
    ("name", "time", "excluded", "kept"),
    [
        ("sepsis", None, {"Diagnose"}, {"Age", "Infusion", "DiagnosticIC", "Hypotensie"}),
        ("sepsis", "2014-09-01", {"Diagnose"}, {"Age", "Infusion", "DiagnosticIC", "Hypotensie"}),
        (
            "bpic2015_1",
            None,
            {"case:termName", "case:last_phase", "case:caseStatus", "dateFinished"},
            {"case:parts", "case:Responsible_actor", "org:resource"},
        ),
        ("bpic2015_1", "2013-01-01", {"case:termName", "case:last_phase"}, {"case:parts"}),
        ("purchasing_example", None, {"case:variant", "case:variant-index"}, {"org:resource"}),
        ("purchasing_example", "2011-06-01", {"case:variant"}, {"org:resource"}),
    ],
)
def test_public_logs(name, time, excluded, kept):
    log = load_public_log(name)
    schema = learn_log_schema(px.split_log_at(log, time)[0] if time else log)
    assert excluded <= set(schema.excluded)
    assert kept <= set(schema.columns)


def test_a_default_value_does_not_vouch_for_a_copy_in_a_small_export():
    log = EXPORT[EXPORT[CASE].isin(CASES.index[::4])]
    is_rejected = log[ACTIVITY].eq("Reject Order").groupby(log[CASE]).transform("any")
    schema = learn_log_schema(log.assign(flag=np.where(is_rejected, "p", "q")))
    assert "flag" in schema.excluded | schema.post_hoc_attributes
