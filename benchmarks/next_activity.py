"""Next activities and suffixes on the protocol of "Deep Learning for Predictive Business Process
Monitoring: Review and Benchmark": five folds by case, with the end of a case as a label.

Run: python -m benchmarks.next_activity [--folds N] [LOG ...]
"""

import argparse

import numpy as np
import pandas as pd
from rapidfuzz.distance import OSA

import pm4py_ext as px
from benchmarks.public_data import load_public_log

CASE, ACTIVITY, LIFECYCLE = "case:concept:name", "concept:name", "lifecycle:transition"
#: The best published means: suffix similarity with the end token, and next-activity accuracy.
PUBLISHED = {
    "helpdesk": (0.911, 0.852),
    "sepsis": (0.429, 0.656),
    "receipt": (0.847, 0.877),
    "bpic2013_closed": (0.693, 0.675),
    "bpic2013_incidents": (0.623, 0.777),
    "bpic2012": (0.406, 0.871),
}
FOLD_COUNT = 5
# Minimum-risk decoding is scored on a random sample of at most this many prefixes of a fold.
MAX_SUFFIX_PREFIXES = 4000


def add_lifecycle(log):
    """The log with the lifecycle in the activity, if it varies."""
    if LIFECYCLE not in log or log[LIFECYCLE].nunique() < 2:
        return log
    labels = log[ACTIVITY].astype(str) + "+" + log[LIFECYCLE].astype(str)
    return log.assign(**{ACTIVITY: labels}).drop(columns=LIFECYCLE)


def split_folds(log, seed=0):
    """The training and test events of each fold."""
    parts = px.split_log(log, [1 / FOLD_COUNT] * FOLD_COUNT, random_state=seed)
    for test in parts:
        yield log.drop(index=test.index), test


def expand_prefixes(log):
    """Every prefix as a case of its own, numbered from 0, and the label that followed each."""
    log = log.sort_values([CASE, "time:timestamp"], kind="stable")
    lengths = log.groupby(CASE).cumcount().to_numpy() + 1
    prefixes = np.repeat(np.arange(len(log)), lengths)
    rows = prefixes + 1 + np.arange(len(prefixes)) - np.cumsum(lengths)[prefixes]
    labels = log[ACTIVITY].astype(object).groupby(log[CASE]).shift(-1)
    return log.take(rows).assign(**{CASE: prefixes}), labels.where(labels.notna(), px.EOS)


def score_next_activities(predictor, test):
    prefixes, labels = expand_prefixes(test)
    predicted = predictor.predict_next_activity(prefixes).idxmax(axis="columns")
    return np.mean(predicted.to_numpy() == labels.to_numpy())


def score_suffixes(predictor, test):
    scores = px.evaluate_suffix_prediction(predictor, test, max_prefixes=MAX_SUFFIX_PREFIXES)
    pairs = zip(scores.prefixes["predicted"], scores.prefixes["actual"], strict=True)
    with_end = [OSA.normalized_similarity((*a, None), (*b, None)) for a, b in pairs]
    return scores.dls, np.mean(with_end)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", default=list(PUBLISHED))
    parser.add_argument("--folds", type=int, default=FOLD_COUNT, help="score only the first N")
    arguments, rows = parser.parse_args(), {}
    for name in arguments.logs:
        folds, scores = split_folds(add_lifecycle(load_public_log(name))), []
        for _, (training, test) in zip(range(arguments.folds), folds, strict=False):
            predictor = px.train_suffix_predictor(training, completed="all")
            scores.append(
                (*score_suffixes(predictor, test), score_next_activities(predictor, test))
            )
        without_end, with_end, accuracy = np.mean(scores, axis=0)
        rows[name] = without_end, with_end, PUBLISHED[name][0], accuracy, PUBLISHED[name][1]
        print(name, np.round(rows[name], 3), flush=True)
    columns = ["DLS", "DLS with end", "published DLS", "accuracy", "published accuracy"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns)
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
