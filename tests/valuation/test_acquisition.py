import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn.linear_model import LinearRegression
from sklearn.tree import ExtraTreeRegressor

import pm4py_ext as px
from pm4py_ext.logs.encoding import encode_log
from pm4py_ext.valuation import rules, search
from tests.naive.valuation import MarkovModel
from tests.odd_logs import CASE
from tests.valuation.examples import (
    ARCHIVES,
    CANDIDATES,
    OPTIONS,
    REFERENCES,
    build_frames,
    simulate_traces,
)

POOL, ARCHIVE, REFERENCE = simulate_traces(100, 1), simulate_traces(4, 2), simulate_traces(40, 3)
LOGS = build_frames(POOL, ARCHIVE, REFERENCE)
IDS = LOGS[0][CASE].unique().tolist()


@pytest.mark.parametrize("fill", [False, True])
@pytest.mark.parametrize("weighting", ["case", "transition"])
@pytest.mark.parametrize("unit", ["transitions", "cases", "own"])
def test_sequential_rule_equals_retraining_at_each_step(unit, weighting, fill):
    pool = POOL[:14] + POOL[:6]
    costs = {
        "transitions": [len(trace) - 1 for trace in pool],
        "cases": [1] * len(pool),
        "own": np.random.default_rng(0).uniform(1, 2, len(pool)),
    }[unit]
    pricing = {"cost": pd.Series(costs, IDS[: len(pool)])} if unit == "own" else {"unit": unit}
    logs = build_frames(pool, ARCHIVE, REFERENCE[:3])
    batch = px.acquire_traces(
        *logs, share=0.9, rule="sequential", weighting=weighting, fill=fill, **pricing
    )
    model = MarkovModel.from_logs(ARCHIVE, REFERENCE[:3], weighting=weighting)
    taken = model.select_sequentially(pool, ARCHIVE, REFERENCE[:3], costs, batch.budget, fill)
    gains = [
        model.compute_gain([pool[case] for case in taken[: size + 1]], ARCHIVE, REFERENCE[:3])
        for size in range(len(taken))
    ]
    assert batch.steps["gain"].tolist() == approx(gains, abs=1e-10)


@given(
    CANDIDATES,
    ARCHIVES,
    REFERENCES,
    OPTIONS,
    st.sampled_from([rule for rule in rules.RULES if rule != "forest"]),
    st.sampled_from(["transitions", "cases"]),
    st.floats(0.01, 1),
    st.booleans(),
)
def test_every_batch_is_valid(candidates, archive, reference, options, rule, unit, share, fill):
    logs = build_frames(candidates, archive, reference)
    batch = px.acquire_traces(*logs, rule=rule, unit=unit, share=share, fill=fill, **options)
    assert sorted(batch.cases) == sorted(batch.log[CASE].unique())
    assert batch.gain == approx(px.joint_gain(batch.log, *logs[1:], **options), abs=1e-10)
    assert batch.steps["increment"].sum() == approx(batch.gain, abs=1e-10)
    assert batch.spent == batch.steps["cost"].sum()
    assert batch.spent >= batch.budget if fill else batch.spent <= batch.budget
    assert batch.cases or "empty because" in repr(batch)


@pytest.mark.parametrize(
    ("rule", "key"),
    [
        ("shortest", len),
        ("longest", lambda trace: -len(trace)),
        ("fewest-distinct", lambda trace: len(set(trace))),
        (
            "static",
            lambda t: (
                -MarkovModel.from_logs(ARCHIVE, REFERENCE).compute_gain([t], ARCHIVE, REFERENCE)
            ),
        ),
    ],
)
def test_rankings(rule, key):
    batch = px.acquire_traces(*LOGS, rule=rule, unit="cases", share=0.29)
    taken = [POOL[IDS.index(case)] for case in batch.cases]
    assert list(map(key, taken)) == approx(sorted(map(key, POOL))[:29])


def test_a_regressor_learns_from_the_training_cases_and_is_left_unfitted():
    (training,) = build_frames(simulate_traces(60, 4))
    regressor = LinearRegression()
    batch = px.acquire_traces(*LOGS, rule=regressor, training=training, unit="cases")
    assert not hasattr(regressor, "coef_")
    regressor.fit(px.trace_descriptors(training), px.value_traces(training, *LOGS[1:]))
    predicted = pd.Series(regressor.predict(px.trace_descriptors(LOGS[0])), IDS)
    assert predicted[batch.cases].tolist() == approx(predicted.nlargest(20).tolist())


@pytest.mark.parametrize("rule", ["forest", "random", ExtraTreeRegressor(max_depth=2)])
def test_the_seed_decides_random_rules(rule):
    first, again, other = (px.acquire_traces(*LOGS, rule=rule, random_state=s) for s in (0, 0, 1))
    assert first.cases == again.cases != other.cases


def test_a_cap_passes_over_cases_that_do_not_fit_and_filling_overshoots():
    logs = build_frames(["abababab", "abab", "aba", "ab"], [], ["ab"])
    assert px.acquire_traces(*logs, rule="longest", budget=4).steps["cost"].tolist() == [3, 1]
    assert px.acquire_traces(*logs, rule="longest", budget=4, fill=True).spent == 7


def test_the_whole_share_selects_everything_despite_rounding():
    cost = pd.Series(np.random.default_rng(1).random(100), IDS)
    for seed in range(5):
        batch = px.acquire_traces(*LOGS, cost=cost, share=1, rule="random", random_state=seed)
        assert len(batch.cases) == 100
        assert batch.spent == approx(batch.budget)


def test_free_cases_come_first_unless_they_harm():
    logs = build_frames(["ab", "ab", "ac", "a"], [], ["ab"])
    batch = px.acquire_traces(*logs, cost=dict(zip(IDS, [1, 0, 0, 0], strict=False)), budget=1)
    assert batch.cases == [IDS[1], IDS[0]]


@pytest.mark.parametrize("rule", rules.RULES)
def test_an_empty_batch_says_why(rule):
    batch = px.acquire_traces(*LOGS, budget=0.5, rule=rule)
    assert (batch.cases, batch.gain, batch.spent, len(batch.log)) == ([], 0, 0, 0)
    assert "budget is too small: the cheapest case costs 1" in repr(batch)
    assert "no candidates" in px.acquire_traces(*build_frames([], [], ["ab"]), rule=rule).note


def test_sequential_rules_say_why_they_stop():
    assert "improves" in px.acquire_traces(*build_frames(["ac"], [], ["ab"]), share=1).note
    assert "fill=True" in px.acquire_traces(*build_frames(["ab", "ac"], [], ["ab"]), share=1).note


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"share": 0}, "share"),
        ({"share": 1.5}, "share"),
        ({"budget": -1}, "budget"),
        ({"unit": "events"}, "unit"),
        ({"rule": "best"}, "'sequential'.*got 'best'"),
        ({"rule": LinearRegression}, "regressor"),
        ({"cost": [1] * 100}, "Series by case id"),
        ({"cost": pd.Series(1, IDS[1:])}, f"missing for 1 .*{IDS[0]}"),
        ({"cost": pd.Series(-1, IDS)}, "negative for 100"),
        ({"cost": pd.Series("high", IDS)}, "not a finite number"),
        ({"cost": pd.Series(pd.Timedelta(days=1), IDS)}, "total_seconds"),
        ({"cost": pd.Series(1, IDS * 2)}, "more than once"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(px.OptionError, match=message):
        px.acquire_traces(*LOGS, **options)


@pytest.mark.parametrize(("process", "min_lead"), [(0, 0.01), (1, -0.005)])
def test_auto_pools_only_cases_that_resemble_the_reference(process, min_lead):
    logs = build_frames(simulate_traces(600, 1), ARCHIVE, simulate_traces(2000, 2, process))
    pool, archive, test = map(encode_log, logs)
    leads, poolings = [], []
    for seed in range(10, 18):
        (reference,) = build_frames(simulate_traces(30, seed, process))
        both = ["auto", "sequential"]
        table = px.compare_acquisition_rules(pool, archive, reference, test, rules=both)
        leads.append(table["efficiency"]["auto"] - table["efficiency"]["sequential"])
        poolings.append(px.acquire_traces(pool, archive, reference).pooling)
    assert np.mean(leads) > min_lead
    assert np.mean(poolings) > 0.6 if process == 0 else np.mean(poolings) < 0.1


def test_auto_never_harms_the_given_reference():
    archive = simulate_traces(150, 2)
    batches = [
        px.acquire_traces(*build_frames(POOL, archive, simulate_traces(3, seed)), share=0.5)
        for seed in range(30)
    ]
    assert min(batch.gain for batch in batches) >= 0
    assert any(batch.pooling and batch.cases for batch in batches)


def test_a_pool_that_costs_nothing_is_all_affordable():
    assert len(px.acquire_traces(*LOGS, cost=pd.Series(0, IDS), fill=True).cases) == 100


def test_searching_in_blocks_loses_little(monkeypatch):
    logs = build_frames(simulate_traces(1500, 1), ARCHIVE, simulate_traces(500, 2))
    whole = px.acquire_traces(*logs)
    monkeypatch.setattr(rules, "_VARIANTS_PER_BLOCK", 200)
    in_blocks = px.acquire_traces(*logs)
    assert in_blocks.cases != whole.cases
    assert in_blocks.efficiency == approx(whole.efficiency, abs=0.01)
    monkeypatch.setattr(search, "_STEPS_PER_PROGRESS_UPDATE", 7)
    assert px.acquire_traces(*logs).cases == in_blocks.cases


def test_random_band_and_pickling():
    logs = build_frames(["ab"] * 10, [], ["ab", "abc"])
    batch = pickle.loads(pickle.dumps(px.acquire_traces(*logs, share=0.5)))
    assert batch.random_band().iloc[[0, -1]].to_numpy() == approx(
        np.outer([0, batch.gain], [1] * 3)
    )
