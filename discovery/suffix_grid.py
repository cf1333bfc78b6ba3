"""The grid of "Decision-Aware Suffix Prediction and Reasoning of Business Processes": three LSTMs,
with and without the semantic loss and guidance.

Run: python -m discovery.suffix_grid OUTPUT_DIRECTORY. Each net, model and score is saved there as
soon as it is ready, and a later run resumes from them.
"""

import argparse
import json
import time
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import pandas as pd

import pm4py_ext as px
from benchmarks.public_data import load_public_log
from pm4py_ext._files import write_atomically

NOISE_THRESHOLDS = {"helpdesk": 0.0, "sepsis": 0.2, "bpic2020_domestic": 0.15, "procurement": 0.0}
DEFAULT_MODELS = ("fs-lstm", "gan-lstm", "u-ed-lstm")
#: The large models have the paper's sizes, and need a GPU or hours.
MODELS = {name: {"model": name} for name in DEFAULT_MODELS} | {
    "gan-lstm-large": {"model": "gan-lstm", "hidden_size": 200, "layers": 5, "learning_rate": 5e-4},
    "u-ed-lstm-large": {
        "model": "u-ed-lstm",
        "hidden_size": 128,
        "layers": 4,
        "learning_rate": 3e-3,
    },
}
#: The training options for no semantic loss, and for the loss under each mask.
SEMANTIC_LOSSES = {
    "none": {"semantic_weight": 0},
    "paper": {"mask": "paper", "guidance": 0},
    "governed": {},
}
#: Mask and strength in decoding. A strength of None is the one that training tuned.
GUIDANCE = {
    "none": ("paper", 0),
    "paper": ("paper", 2),
    "governed": ("governed", 2),
    "tuned": ("governed", None),
}


@cache
def load_split(name):
    """The training, validation and test cases."""
    log = px.simulate_procurement_log() if name == "procurement" else load_public_log(name)
    return px.split_log(log)


def load_or_train(path, train):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        px.write_model(train(), path)
    return px.read_model(path)


def load_decision_net(directory, name):
    options = {"noise_threshold": NOISE_THRESHOLDS[name], "completed": "all"}
    return load_or_train(
        directory / f"{name}.model",
        lambda: px.discover_decision_net(load_split(name)[0], **options),
    )


def load_predictor(directory, name, model, semantic_loss):
    training, validation, _ = load_split(name)
    return load_or_train(
        directory / f"{name}.{model}.{semantic_loss}.model",
        lambda: px.train_suffix_predictor(
            training,
            validation=validation,
            decision_net=load_decision_net(directory, name),
            completed="all",
            **MODELS[model],
            **SEMANTIC_LOSSES[semantic_loss],
        ),
    )


def replace_guide(predictor, guide):
    return replace(predictor, decoder=replace(predictor.decoder, guide=guide))


def score_cell(directory, name, model, semantic_loss, max_prefixes):
    predictor = load_predictor(directory, name, model, semantic_loss)
    losses, scores_by_setting = predictor.validation_losses, {}
    for guidance, (mask, strength) in GUIDANCE.items():
        path = directory / f"{name}.{model}.{semantic_loss}.{guidance}.{max_prefixes or 'all'}.json"
        if path.exists() or (semantic_loss == "paper" and strength is None):
            continue
        strength = predictor.guidance if strength is None else strength
        setting = (mask, strength) if strength else None
        if setting not in scores_by_setting:
            masked = replace_guide(predictor, replace(predictor.decoder.guide, mask=mask))
            scores_by_setting[setting] = px.evaluate_suffix_prediction(
                masked, load_split(name)[2], guidance=strength, max_prefixes=max_prefixes
            )
        scores = scores_by_setting[setting]
        row = {
            "log": name,
            "model": model,
            "semantic loss": semantic_loss,
            "prefixes": len(scores.prefixes),
            "epochs": len(losses) - 1,
            "first loss": round(losses[0], 3),
            "best loss": round(min(losses), 3),
            "baseline": round(scores.baseline_dls, 3),
            "guidance": guidance,
            "dls": scores.dls,
        }
        with write_atomically(path) as file:
            file.write(json.dumps(row).encode())


def print_grid(directory):
    rows = pd.DataFrame([json.loads(path.read_text()) for path in directory.glob("*.json")])
    cells = list(rows.columns.drop(["guidance", "dls"]))
    table = rows.pivot(index=cells, columns="guidance", values="dls")
    print(table.reindex(columns=list(GUIDANCE)).round(3).to_string())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument(
        "--logs", nargs="*", choices=NOISE_THRESHOLDS, default=["helpdesk", "sepsis"]
    )
    parser.add_argument("--models", nargs="*", choices=MODELS, default=DEFAULT_MODELS)
    parser.add_argument(
        "--semantic", nargs="*", choices=SEMANTIC_LOSSES, default=list(SEMANTIC_LOSSES)
    )
    parser.add_argument("--max-prefixes", type=int, help="score a sample of the test prefixes")
    arguments = parser.parse_args()
    for cell in product(arguments.logs, arguments.models, arguments.semantic):
        start = time.perf_counter()
        score_cell(arguments.output_directory, *cell, arguments.max_prefixes)
        print(*cell, f"{time.perf_counter() - start:.0f} s", flush=True)
    print_grid(arguments.output_directory)


if __name__ == "__main__":
    main()
