import numpy as np
import pandas as pd
import pytest

import pm4py_ext as px
from pm4py_ext.features.censoring_options import build_censoring_options
from pm4py_ext.features.export import observe_export
from pm4py_ext.logs.encoding import encode_log
from pm4py_ext.prediction.lstm.architectures import ARCHITECTURES
from pm4py_ext.prediction.prefixes import read_prefixes
from tests.naive import prediction as naive
from tests.odd_logs import ACTIVITY, build_log, build_plain_log
from tests.prediction.examples import (
    LSTMS,
    build_loan_log,
    discover_loan_net,
    train_loan_predictor,
    train_parallel_predictor,
    train_plain_predictor,
)

pytest.importorskip("torch")
pytestmark = pytest.mark.usefixtures("torch")

from pm4py_ext.prediction.lstm import losses  # noqa: E402
from pm4py_ext.prediction.lstm.examples import Examples  # noqa: E402
from pm4py_ext.prediction.lstm.fitting import label_offline  # noqa: E402
from pm4py_ext.prediction.lstm.networks import Network  # noqa: E402


def test_battery(battery):
    def call(log, **keys):
        options = {"model": "fs-lstm", "hidden_size": 2, "max_epochs": 1, "max_suffix_length": 2}
        predictor = px.train_suffix_predictor(log, guidance=0, **options, **keys)
        return predictor.predict_outcome(log, predictor.activities[-1], **keys)

    battery(call)


@pytest.mark.parametrize(
    ("name", "layers", "width"),
    [("fs-lstm", 1 + 5, 50), ("gan-lstm", 4, 64), ("u-ed-lstm", 4, 64)],
)
def test_the_default_sizes(torch, name, layers, width):
    columns = train_plain_predictor(name).decoder.model.network.columns
    with torch.device("meta"):
        network = Network(columns, ARCHITECTURES[name])
    widths = [part.hidden_size for part in network.modules() if isinstance(part, torch.nn.LSTM)]
    assert widths == [width] * layers
    heads = {columns.features[column].name for column in columns.heads}
    assert heads == {
        "last_activity",
        "amount",
        "org:resource",
        "time_since_start",
        "time_since_previous",
    }
    assert ("case:site" in [feature.name for feature in columns.features]) == (name == "u-ed-lstm")


def test_the_window_is_the_papers():
    assert train_plain_predictor("fs-lstm").decoder.model.window == 6 + 5


@pytest.mark.parametrize("name", LSTMS)
def test_training_batches_give_what_each_prefix_gives_alone(torch, name):
    network = train_plain_predictor(name).decoder.model.network.eval()
    export = observe_export(
        encode_log(build_plain_log().head(40)), build_censoring_options(None, "all")
    )
    # The window is shorter than some cases.
    examples, rng, seen = Examples(network, export, 4), np.random.default_rng(0), []
    for events in examples.iterate_batches(16, rng):
        batch = examples.predict_batch(events, 1.0, rng)
        stride = 5 if network.architecture.is_encoder_decoder else 1
        for event, logits in zip(batch.events[::stride], batch.outputs[0][::stride], strict=True):
            first = event + 1 - min(examples.prefixes.lengths[event], 4)
            values, states = network.embed_rows(examples.inputs[first : event + 1]), []
            for layer in network.encoder:
                values, state = layer(values)
                states.append(state)
            if states:
                values = network.embed_rows(examples.inputs[event : event + 1])
            for depth, layer in enumerate([*network.trunk, *network.branches[:1]]):
                values, _ = layer(values, states[depth] if states else None)
            torch.testing.assert_close(logits, network.heads[0](values[-1]))
            seen.append(event)
    assert sorted(seen) == list(range(40))


def test_the_semantic_loss_is_the_literal_one(torch):
    rng = np.random.default_rng(0)
    probabilities, decisions = rng.dirichlet(np.ones(5), (2, 30))
    truths = rng.integers(5, size=30)
    tensors = map(
        torch.as_tensor, (np.log(probabilities), decisions >= 0.2, truths + 1.0, np.ones(30))
    )
    expected = naive.compute_semantic_loss(probabilities, decisions, truths)
    assert float(losses.compute_semantic_loss(*tensors)) == pytest.approx(expected)


@pytest.mark.parametrize(("mask", "after_a"), [("paper", "x"), ("governed", "px")])
def test_offline_labels_admit_what_the_mask_allows(mask, after_a):
    guide = train_parallel_predictor(mask).decoder.guide
    admissible = label_offline(guide, read_prefixes(encode_log(build_log("axpz")), guide.schema))
    named = ["".join(np.array(list("apxyz."))[row]).replace("y", "") for row in admissible]
    assert named == [after_a, "", "", ""]


def test_the_semantic_loss_moves_mass_to_plausible_labels():
    log = build_log(*np.random.default_rng(0).permutation(["abce"] * 170 + ["ade"] * 30))

    def predict_d(weight):
        options = {"hidden_size": 8, "learning_rate": 0.03, "max_epochs": 15, "completed": "all"}
        predictor = px.train_suffix_predictor(
            log, validation=build_log("abce"), model="fs-lstm", semantic_weight=weight, **options
        )
        prefixes = read_prefixes(encode_log(build_log("a")), predictor.decoder.guide.schema)
        return predictor.decoder.model.start_rollouts(
            prefixes, np.array([0]), None
        ).predict_probabilities()[0, 3]

    assert predict_d(10) < predict_d(0) / 2


@pytest.mark.parametrize("name", LSTMS)
def test_training_lowers_the_validation_loss(name):
    first, *later = train_loan_predictor(name).validation_losses
    assert min(later) < first / 4


def test_training_stops_once_validation_cases_lose():
    contrary = build_loan_log().replace({ACTIVITY: {"a": "e", "e": "a", "b": "c", "c": "b"}})
    options = {
        "hidden_size": 4,
        "learning_rate": 0.05,
        "guidance": 0,
        "decision_net": discover_loan_net(),
    }
    predictor = px.train_suffix_predictor(
        build_loan_log(), validation=contrary, model="fs-lstm", **options
    )
    assert len(predictor.validation_losses) < 20


def test_training_is_repeatable_and_leaves_torchs_seed_alone(torch):
    before = torch.get_rng_state()
    again = train_plain_predictor.__wrapped__("u-ed-lstm")
    assert again.validation_losses == train_plain_predictor("u-ed-lstm").validation_losses
    assert torch.equal(before, torch.get_rng_state())


def test_generated_events_record_only_what_their_activity_does():
    log = build_plain_log().assign(amount=lambda log: log["amount"].where(log[ACTIVITY] == "d"))
    options = {"hidden_size": 2, "max_epochs": 1, "attributes": ["amount"], "guidance": 0}
    decoder = px.train_suffix_predictor(log, model="fs-lstm", **options).decoder
    prefixes = read_prefixes(encode_log(log.head(1)), decoder.guide.schema)
    rollouts = decoder.model.start_rollouts(prefixes, np.array([0]), None)
    _, values, seconds = rollouts.append_events(np.array([0, 0]), np.array([1, 3]))
    assert pd.isna(values[:, 0]).tolist() == [True, False]
    assert seconds[0] == seconds[1] >= 0
