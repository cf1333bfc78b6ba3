import pandas as pd

import pm4py_ext as px
from tests.odd_logs import ACTIVITY, CASE, TIME


def test_procurement_follows_its_rules():
    log = px.simulate_procurement_log(1000)
    assert set(log.groupby(CASE).size()) == set(range(10, 16))
    following = log.groupby(CASE)[ACTIVITY].shift(-1)
    rules = {
        (
            "Approve Requisition",
            "Reject Requisition",
        ): "budget_status == 'approved' and amount <= 1e4",
        ("Run Tender", "Order From Catalogue"): "amount > 5000",
        ("Accept Goods", "Return Goods"): "quality_score >= 60",
    }
    for choices, rule in rules.items():
        open_ = following.isin(choices)
        assert (log[open_].eval(rule) == (following[open_] == choices[0])).all()


def test_the_fleet_has_the_four_clusters():
    log = px.simulate_clinic_fleet(2, 400)
    blocks = log.groupby(["case:cluster", CASE, TIME])[ACTIVITY].agg(lambda a: "".join(sorted(a)))
    words = blocks.groupby(["case:cluster", CASE]).agg(" ".join)
    shares = words.groupby("case:cluster").value_counts(normalize=True).round(1)
    assert shares.to_dict() == {
        ("C1", "a w b gh z"): 0.5,
        ("C1", "a w c gh z"): 0.5,
        ("C2", "a w b gh z"): 0.9,
        ("C2", "a w c gh z"): 0.1,
        ("C3", "a w bc gh z"): 1.0,
        ("C4", "a w b c gh z"): 0.5,
        ("C4", "a w c b gh z"): 0.5,
    }


def test_the_seed_decides_the_log():
    pd.testing.assert_frame_equal(px.simulate_procurement_log(9), px.simulate_procurement_log(9))
    assert not px.simulate_procurement_log(9).equals(px.simulate_procurement_log(9, random_state=1))
