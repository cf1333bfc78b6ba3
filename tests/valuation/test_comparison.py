import pandas as pd
import pytest
from pytest import approx
from sklearn.linear_model import Ridge

import pm4py_ext as px
from pm4py_ext.valuation.rules import RULES
from tests.valuation.examples import build_frames, simulate_traces

POOL, ARCHIVE, REFERENCE, TEST, TRAINING = build_frames(
    simulate_traces(100, 1),
    simulate_traces(4, 2),
    simulate_traces(40, 3),
    [*simulate_traces(40, 4), "axb"],
    simulate_traces(50, 5),
)


@pytest.mark.parametrize(
    "options",
    [{"training": TRAINING}, {"unit": "cases", "weighting": "transition", "fill": True}],
)
def test_each_row_is_the_rules_batch_scored_on_the_test(options):
    table = px.compare_acquisition_rules(POOL, ARCHIVE, REFERENCE, TEST, **options)
    batches = {
        rule: px.acquire_traces(POOL, ARCHIVE, REFERENCE, rule=rule, **options).log
        for rule in RULES
        if rule != "random"
    }
    batches["oracle"] = px.acquire_traces(POOL, ARCHIVE, TEST, rule="sequential", **options).log
    batches["whole-pool"] = POOL
    weighting = options.get("weighting", "case")
    for rule, batch in batches.items():
        expected = px.joint_gain(batch, ARCHIVE, TEST, weighting=weighting)
        assert table.loc[rule, "gain"] == approx(expected, abs=1e-10)
    ceiling = px.attainable_gain(ARCHIVE, TEST, weighting=weighting)
    assert table["efficiency"].tolist() == approx((table["gain"] / ceiling).tolist())
    assert table.loc["random", "gain_over_random"] == 0
    assert table.loc["oracle", "p_value"] == 1 / 200
    assert table.loc["permuted-labels", "gain"] != table.loc["forest", "gain"]
    assert table["holm_p_value"].notna().sum() == len(RULES) - 1


def test_p_value_is_the_probability_of_as_good_a_random_batch():
    logs = build_frames(["ab", "ac", "ac", "ac"], [], ["ab", "ac", "ab"], ["ab"])
    table = px.compare_acquisition_rules(*logs, rules="static", budget=1, random_batches=999)
    assert table.loc["static", "p_value"] == approx(0.25, abs=0.04)


@pytest.mark.parametrize("role", ["candidates", "archive", "reference", "training"])
def test_refuses_a_test_that_the_rules_saw(role):
    logs = {"candidates": POOL, "archive": ARCHIVE, "reference": REFERENCE, "training": TRAINING}
    with pytest.raises(px.LogError, match=f"shares 1 case.* with the {role[:7]}"):
        px.compare_acquisition_rules(**logs, test=pd.concat([TEST, logs[role].head(2)]))


def test_rule_names():
    def list_rule_names(rules):
        table = px.compare_acquisition_rules(POOL, ARCHIVE, REFERENCE, TEST, rules=rules)
        return table.index.tolist()

    assert list_rule_names([Ridge(1), Ridge(9), "random"]) == ["Ridge", "Ridge 2", "random"]
    assert list_rule_names({"mine": Ridge(), "best": "oracle"}) == ["mine", "best"]
    for bad in ([], ["best"], {"mine": "best"}):
        with pytest.raises(px.OptionError):
            list_rule_names(bad)
