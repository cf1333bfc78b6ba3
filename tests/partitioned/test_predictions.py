import numpy as np
import pandas as pd
import pm4py
import pytest

import pm4py_ext as px
from pm4py_ext._pickling import deserialize, serialize
from pm4py_ext.discovery import partitioned as datasets
from tests.odd_logs import ACTIVITY, CASE, TIME, build_plain_log
from tests.partitioned.examples import (
    assert_same_rows,
    build_both_frames,
    partition_frame,
    simulate_purchases,
)
from tests.prediction.examples import train_plain_predictor, truncate_cases


@pytest.fixture(scope="module")
def model():
    return pm4py.discover_petri_net_inductive(px.simulate_procurement_log(100))


def assert_same_datasets(log, model, **options):
    actual, expected = (
        px.discover_decision_datasets(x, *model, **options) for x in build_both_frames(log)
    )
    assert list(actual) == list(expected)
    assert_same_rows(list(actual.values()), list(expected.values()))


def test_datasets_equal_those_of_pandas(model, cluster):
    assert_same_datasets(simulate_purchases(), model)


def test_datasets_follow_the_options_and_outlast_empty_partitions(model):
    log = simulate_purchases(2).astype({CASE: "category"})
    assert_same_datasets(log, model, attributes=["amount"], state="fired")
    assert_same_datasets(log, model, exclude=["org:resource"], categorical=["amount"])


def test_what_a_sample_would_miss_still_reaches_the_datasets(model, monkeypatch):
    monkeypatch.setattr(datasets, "MAX_SAMPLED_EVENTS", 400)
    log = simulate_purchases(400)
    rows = np.arange(len(log))
    log["rare"] = np.where(rows == 1234, 1.5, np.nan)
    log["almost numbers"] = np.where(rows == 2345, "none", rows % 50)
    log["desk"] = [f"desk {row % 150}" if row % 10 == 0 else "front" for row in rows // 3]
    log.loc[rows == 99, ACTIVITY] = "Once"
    assert_same_datasets(log, model)


def test_wrong_options_are_refused_at_once(model):
    with pytest.raises(px.LogError, match=r"no column 'nothing'.*'amount'"):
        px.discover_decision_datasets(
            partition_frame(simulate_purchases()), *model, exclude=["nothing"]
        )
    with pytest.raises(px.OptionError, match="decoding"):
        train_plain_predictor().predict(partition_frame(build_plain_log()), decoding="guess")


def list_predictions(log):
    predictor = train_plain_predictor()
    return [
        predictor.decision_net.predict(log),
        predictor.predict(log),
        predictor.predict(log, decoding="sample", guidance=1, as_of="2025-01-01"),
        predictor.predict_outcome(log, "e"),
        predictor.explain(log),
    ]


def test_predictions_equal_those_of_pandas(cluster):
    running = truncate_cases(build_plain_log(), 2).sample(frac=1, random_state=0)
    assert_same_rows(*map(list_predictions, build_both_frames(running)))


def test_predictions_for_few_cases_with_integer_ids_and_no_attributes():
    running = (
        truncate_cases(build_plain_log(), 1)
        .head(2)[[CASE, ACTIVITY, TIME]]
        .assign(**{CASE: [7, 3]})
    )
    assert_same_rows(*map(list_predictions, build_both_frames(running.reset_index(drop=True))))


def test_ids_with_categories_of_each_partition_stay_categorical():
    spread = partition_frame(truncate_cases(build_plain_log(), 2).head(4)).astype(
        {CASE: "category"}
    )
    model = train_plain_predictor().decision_net
    actual, expected = model.predict(spread).compute(), model.predict(spread.compute())
    actual = actual.sort_values(CASE, key=lambda ids: ids.astype(str), kind="stable")
    pd.testing.assert_frame_equal(actual.reset_index(drop=True), expected, check_categorical=False)


def test_only_a_wholly_empty_row_is_passed_over():
    running = build_plain_log().assign(note="unused").reindex(range(-1, 9))
    assert (
        len(train_plain_predictor().predict(partition_frame(running)).compute())
        == running[CASE].nunique()
    )
    running.loc[-1, "note"] = "not empty"
    with pytest.raises(px.LogError, match="The first is row -1"):
        train_plain_predictor().predict(partition_frame(running)).compute()


def test_a_long_net_reaches_the_workers():
    tree = pm4py.parse_process_tree(f"->({', '.join(repr(f'a{n}') for n in range(600))})")
    model = pm4py.convert_to_petri_net(tree)
    log = pd.DataFrame({CASE: 1, ACTIVITY: [f"a{n}" for n in range(1, 600)]})
    assert px.fitness_alignments(log, *deserialize(serialize(model))) == px.fitness_alignments(
        log, *model
    )
