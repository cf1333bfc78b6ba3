import re
from functools import cache

import numpy as np
import pandas as pd
import pytest

import pm4py_ext as px
from pm4py_ext.logs.encoding import encode_log
from pm4py_ext.logs.keys import ColumnKeys
from tests.discovery.planted_outcomes import (
    SEGMENTS,
    build_log,
    compute_best_overlap,
    simulate_cases,
)
from tests.odd_logs import ACTIVITY, CASE, TIME
from tests.public_data import load_public_log

CASES = simulate_cases(np.random.default_rng(0), 2000)
IS_MEMBER = SEGMENTS["number and category"](CASES)
RATES = np.where(IS_MEMBER, 0.6, 0.12)
IS_REJECTED = CASES["draw"] < RATES
LOG = build_log(CASES, RATES)


@cache
def explain_rejections():
    return px.explain_outcome(LOG, "Reject")


@pytest.mark.parametrize("name", SEGMENTS)
def test_a_planted_segment_is_recovered(name):
    cases = simulate_cases(np.random.default_rng(1))
    is_member = SEGMENTS[name](cases)
    result = px.explain_outcome(build_log(cases, np.where(is_member, 0.5, 0.12)), "Reject")
    assert compute_best_overlap(result.rules.head(1), is_member) >= 0.8
    assert result.factors["attribute"].nunique() == 2


@pytest.mark.parametrize(("seed", "batch_size"), [(0, 1), (1, 1), (0, 10), (2, 10), (8, 10)])
def test_noise_gives_no_factor_and_no_rule(seed, batch_size):
    cases = simulate_cases(np.random.default_rng(seed), 1500, batch_size)
    result = px.explain_outcome(build_log(cases, 0.25), "Reject")
    assert result.factors.empty
    assert result.rules.empty
    assert result.unexplained_share > 0.97
    assert "No factor and no rule" in str(result)


def test_every_figure_is_a_count_over_case_ids():
    result = explain_rejections()
    has_outcome = IS_REJECTED[result.case_ids]
    assert result.rate == has_outcome.mean()
    assert list(result.outcome_case_ids) == list(has_outcome.index[has_outcome])
    for row in (*result.rules.itertuples(), *result.factors.itertuples()):
        own = has_outcome[row.case_ids]
        assert (row.case_count, row.outcome_count, row.rate) == (len(own), own.sum(), own.mean())
        assert row.lower <= row.rate <= row.upper
    for row in result.rules.itertuples():
        assert row.rate_otherwise == has_outcome.drop(row.case_ids).mean()
        assert row.coverage == row.outcome_count / has_outcome.sum()
    for _, levels in result.factors.groupby("attribute"):
        assert sorted(np.concatenate(levels["case_ids"].tolist())) == list(result.case_ids)


def test_a_description_is_in_everyday_words_and_selects_the_rules_cases():
    result = explain_rejections()
    rule = result.rules.iloc[0]
    bound = re.search(r"amount is above ([\d,]+)", rule["description"])[1].replace(",", "")
    assert "region is north" in rule["description"]
    assert f"case:amount > {bound}" in rule["rule"]
    expected = CASES.loc[result.case_ids].query(f"amount > {bound} and region == 'north'")
    assert list(rule["case_ids"]) == list(expected.index)
    assert not re.search("case:|:count|!=|[<>{_]", " ".join(result.rules["description"]))


def test_the_auc_is_near_that_of_the_true_rates():
    expected = 0.5 + (IS_MEMBER[IS_REJECTED].mean() - IS_MEMBER[~IS_REJECTED].mean()) / 2
    assert explain_rejections().auc == pytest.approx(expected, abs=0.03)


def test_a_confounded_attribute_is_no_factor():
    is_large = CASES["amount"] > 1500
    cases = CASES.assign(insured=is_large ^ (CASES["lot_weight"] < 15))
    result = px.explain_outcome(build_log(cases, np.where(is_large, 0.5, 0.1)), "Reject")
    assert set(result.factors["attribute"]) == {"case:amount"}


def test_an_attribute_that_stands_in_for_the_period_is_named():
    cases = CASES.assign(form=np.where(CASES["day"] > 400, "new", "old"))
    log = build_log(cases, np.where(CASES["day"] > 365, 0.5, 0.1))
    result = px.explain_outcome(log, "Reject")
    assert set(result.factors["attribute"]) == {"period"}
    assert result.period_proxies == ("case:form",)
    assert "stands in for the period" in str(result)
    first_date = re.fullmatch(r"(\S+) <= period", result.rules["rule"][0])[1]
    starts = log.groupby(CASE)[TIME].min()[result.case_ids]
    assert list(result.rules["case_ids"][0]) == list(starts.index[starts >= first_date])
    without_period = px.explain_outcome(log, "Reject", exclude=[TIME])
    assert set(without_period.factors["attribute"]) == {"case:form"}


def test_a_cause_whose_mix_shifts_is_no_period_proxy():
    is_app = CASES["lot_weight"] < np.where(CASES["day"] > 350, 85, 15)
    log = build_log(CASES.assign(is_app=is_app), np.where(is_app, 0.5, 0.1))
    assert set(px.explain_outcome(log, "Reject").factors["attribute"]) == {"case:is_app"}


@pytest.mark.parametrize("reject_days", [1.5, 90])
def test_young_cases_are_left_out_whatever_their_outcome(reject_days):
    log = build_log(CASES, RATES, reject_days)
    log.loc[log[ACTIVITY] == "Approve", TIME] += pd.Timedelta(days=60)
    result = px.explain_outcome(px.split_log_at(log, "2023-01-01")[0], "Reject")
    assert result.rate == pytest.approx(IS_REJECTED[result.case_ids].mean(), abs=0.002)
    days = CASES["day"][result.case_ids]
    assert days.max() == pytest.approx(365 - reject_days, abs=5)
    assert len(days) == (CASES["day"] <= days.max()).sum()
    assert "period" not in set(result.factors["attribute"])


def test_after_sets_the_population_and_the_known_values():
    scores = LOG[CASE].map(IS_MEMBER).astype(float).where(LOG[ACTIVITY] == "Check")
    log = LOG[[CASE, ACTIVITY, TIME]].assign(score=scores)
    log = log[(log[ACTIVITY] != "Check") | (log[CASE] % 10 > 0)]
    log.loc[(log[ACTIVITY] == "Check") & (log[CASE] % 10 == 1), TIME] += pd.Timedelta(days=5)
    result = px.explain_outcome(log, "Reject", after="Check", completed="all")
    is_early = (CASES.index % 10 == 1) & IS_REJECTED
    assert list(result.case_ids) == list(CASES.index[(CASES.index % 10 > 0) & ~is_early])
    assert [len(ids) for ids in result.omitted_case_ids.values()] == [200, is_early.sum()]
    assert "score" in set(result.factors["attribute"])
    assert px.explain_outcome(log, "Reject").factors.empty


def test_a_duration_a_list_a_series_and_a_repetition_are_outcomes():
    log = build_log(CASES, RATES, reject_days=9)
    repeated = log.replace({ACTIVITY: {"Reject": "Check"}})
    results = [
        px.explain_outcome(log, "5 days", completed="all"),
        px.explain_outcome(log, pd.Timedelta(days=5), completed="all"),
        px.explain_outcome(log, IS_REJECTED.sample(frac=1, random_state=0), completed="all"),
        px.explain_outcome(log, ["Reject"], completed="all"),
        px.explain_outcome(repeated, "Check", after="Check", completed="all"),
    ]
    for result in results:
        assert list(result.outcome_case_ids) == list(CASES.index[IS_REJECTED])
    assert results[0].headline.endswith("take more than 5 days.")
    assert results[-1].headline.endswith('have "Check" again.')


def test_a_leak_is_excluded_and_a_possible_one_is_marked():
    cases = CASES.assign(status=np.where(IS_REJECTED, "Rejected", "Done"), kind=IS_REJECTED)
    result = px.explain_outcome(build_log(cases, RATES), "Reject", completed="all")
    assert "case:status" in result.excluded_attributes
    assert result.rules["may_be_post_hoc"][0]
    assert "case:kind may have been recorded after the outcome" in str(result)


@pytest.mark.parametrize(
    ("outcome", "options", "message"),
    [
        ("Rejekt", {}, "'Rejekt', which is not an activity.*'Reject'"),
        ("Reject", {"after": "Chek"}, "after names 'Chek'"),
        ([], {}, "at least one activity"),
        (pd.Timedelta(0), {}, "must be positive"),
        (["Reject", "Approve"], {}, "All [\\d,]+ cases have"),
        ("400 days", {}, "None of the [\\d,]+ cases take more than 400 days"),
        ("Submit", {}, "2,000 already have the outcome"),
        (IS_REJECTED.rename(str), {}, "2,000 of its labels are not cases"),
        (CASES["amount"], {}, "must be Boolean"),
        (IS_REJECTED.take([0, 0]), {}, "twice"),
        (IS_REJECTED.head(20), {}, "Too few cases.* of 20 .*1,980 have no value"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_outcome_that_cannot_be_explained_gets_a_clear_error(outcome, options, message):
    with pytest.raises(px.InputError, match=message):
        px.explain_outcome(LOG, outcome, **options)


def test_a_log_without_attributes_or_times_has_nothing_to_explain():
    result = px.explain_outcome(LOG[[CASE, ACTIVITY]], "Reject")
    assert (result.auc, result.rules.empty, result.factors.empty) == (0.5, True, True)


def test_odd_logs(battery):
    def explain_first_choice(log, **keys):
        encoded = encode_log(log, ColumnKeys(**{key[:-4]: name for key, name in keys.items()}))
        # The second event of the first case: b or c, under any of their labels.
        result = px.explain_outcome(log, encoded.activities[encoded.codes[:2][-1]], **keys)
        return result.case_ids, result.auc, result.rules["description"], result.factors["rate"]

    battery(explain_first_choice)


def test_the_picture_shows_each_factor_and_a_result_without_any(tmp_path):
    px.save_vis_outcome_explanation(explain_rejections(), tmp_path / "factors.svg")
    assert all(
        f">{text}<" in (tmp_path / "factors.svg").read_text() for text in ("amount", "north")
    )
    noise = px.explain_outcome(LOG[[CASE, ACTIVITY]], "Reject")
    assert "No single attribute" in px.draw_outcome_explanation(noise).axes[0].texts[0].get_text()
    with pytest.raises(px.InputError, match="explain_outcome"):
        px.draw_outcome_explanation(LOG)


def test_rejections_in_the_international_log_depend_on_unit_amount_and_period():
    result = px.explain_outcome(
        load_public_log("bpic2020_international"),
        "Declaration REJECTED by ADMINISTRATION",
        after="Declaration SUBMITTED by EMPLOYEE",
    )
    expected = {"case:Permit OrganizationalEntity", "case:Amount", "period"}
    assert expected <= set(result.factors["attribute"])
