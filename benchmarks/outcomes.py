"""`explain_outcome`: AUC against a tuned CatBoost, recovery of planted segments, false alarms.

python -m benchmarks.outcomes [public | planted | noise] [--trials N]
"""

import argparse
import time

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, Pool
from sklearn.metrics import roc_auc_score

import pm4py_ext as px
from benchmarks.public_data import get_public_path
from pm4py_ext.discovery.outcomes.dataset import FOLD_COUNT, build_examples, refine_blocks
from pm4py_ext.discovery.outcomes.population import select_population
from pm4py_ext.features.censoring_options import CensoringOptions
from pm4py_ext.features.export import observe_export
from pm4py_ext.features.options import FeatureOptions
from pm4py_ext.features.state import learn_schema
from pm4py_ext.logs.encoding import encode_log
from tests.discovery.planted_outcomes import (
    SEGMENTS,
    build_log,
    compute_best_overlap,
    simulate_cases,
)

QUESTIONS = [
    (
        "bpic2020_international.xes.gz",
        "Declaration REJECTED by ADMINISTRATION",
        "Declaration SUBMITTED by EMPLOYEE",
    ),
    ("sepsis.xes.gz", "Admission IC", None),
    ("receipt.xes.gz", "7 days", None),
    ("hospital_billing.csv.gz", "REOPEN", None),
    ("road_traffic.xes.gz", "Send for Credit Collection", None),
]
# With more cases than this, one held-out fold gives a precise AUC.
MAX_CROSS_VALIDATED_CASES = 20_000


def score_tuned_catboost(log, outcome, after):
    """CatBoost on the same features and blocks, with its depth and length tuned on test folds."""
    export = observe_export(encode_log(log), CensoringOptions())
    schema = learn_schema(export, FeatureOptions())
    population = select_population(export, outcome, after)
    rng = np.random.default_rng(0)
    examples = build_examples(export.log, schema, population, True, rng)
    examples = refine_blocks(examples, export.log.times[population.events], rng)
    categorical = [n for n, feature in enumerate(examples.features) if feature.categories]
    table = pd.DataFrame(examples.states)
    table = table.fillna(dict.fromkeys(categorical, -1)).astype(dict.fromkeys(categorical, int))
    is_large = len(table) > MAX_CROSS_VALIDATED_CASES

    def score_fold(depth, fold):
        training, test = (
            Pool(table[rows], examples.targets[rows], cat_features=categorical)
            for rows in (examples.folds != fold, examples.folds == fold)
        )
        model = CatBoostClassifier(
            iterations=400,
            depth=depth,
            learning_rate=0.2 if is_large else 0.06,
            early_stopping_rounds=30,
            logging_level="Silent",
            allow_writing_files=False,
        ).fit(training, eval_set=test)
        return roc_auc_score(test.get_label(), model.predict_proba(test)[:, 1])

    folds = range(1 if is_large else FOLD_COUNT)
    return max(np.mean([score_fold(depth, fold) for fold in folds]) for depth in (4, 6))


def print_public_table(_trial_count):
    px.explain_outcome(px.simulate_procurement_log(300), "Run Tender")
    print("| Log | Outcome | Cases | Rate | AUC | Tuned CatBoost | Seconds |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name, outcome, after in QUESTIONS:
        log = px.read_log(get_public_path(f"logs/{name}"))
        start = time.process_time()
        result = px.explain_outcome(log, outcome, after=after)
        seconds = time.process_time() - start
        peer_auc = score_tuned_catboost(log, outcome, after)
        print(
            f"| `{name.split('.')[0]}` | {outcome} | {len(result.case_ids):,} | {result.rate:.3f} "
            f"| {result.auc:.3f} | {peer_auc:.3f} | {seconds:.1f} |",
            flush=True,
        )


def print_planted_table(trial_count):
    print("| Planted segment | Median Jaccard index | Lowest | Trials at 0.8 or more |")
    print("|---|--:|--:|--:|")
    for name, flag_members in SEGMENTS.items():
        overlaps = []
        for seed in range(trial_count // 4):
            cases = simulate_cases(np.random.default_rng(seed))
            is_member = flag_members(cases)
            result = px.explain_outcome(build_log(cases, np.where(is_member, 0.5, 0.12)), "Reject")
            overlaps.append(compute_best_overlap(result.rules, is_member))
        print(
            f"| {name} | {np.median(overlaps):.2f} | {min(overlaps):.2f} "
            f"| {np.sum(np.array(overlaps) >= 0.8)} of {len(overlaps)} |",
            flush=True,
        )


def print_noise_table(trial_count):
    print("| Noise | Trials | With a rule | With a factor |")
    print("|---|--:|--:|--:|")
    for name, batch_size, weekly_spread in [
        ("independent cases", 1, 0),
        ("batches of 10", 10, 0),
        ("batches of 40", 40, 0),
        ("weekly rates from 5% to 45%", 1, 0.2),
    ]:
        counts = np.zeros(2, dtype=int)
        for seed in range(trial_count):
            rng = np.random.default_rng(seed)
            cases = simulate_cases(rng, 2000, batch_size)
            rates = 0.25 + weekly_spread * rng.uniform(-1, 1, 100)[cases["day"].astype(int) // 7]
            result = px.explain_outcome(build_log(cases, rates), "Reject")
            counts += [not result.rules.empty, not result.factors.empty]
        print(f"| {name} | {trial_count} | {counts[0]} | {counts[1]} |", flush=True)


if __name__ == "__main__":
    tables = {
        "public": print_public_table,
        "planted": print_planted_table,
        "noise": print_noise_table,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=tables)
    parser.add_argument("--trials", type=int, default=60)
    arguments = parser.parse_args()
    for key in [arguments.table] if arguments.table else tables:
        tables[key](arguments.trials)
        print()
