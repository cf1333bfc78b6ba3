"""Score both cuts beside the published accuracies: `python -m discovery.decision_cuts`.

The published figures belong to "Decision-Aware Suffix Prediction and Reasoning of Business
Processes". They use the "fired" cut, the authors' own nets and simulator, and BPIC20 activities
without their roles, so they are a guide and not a like-for-like comparison.
"""

import pandas as pd

import pm4py_ext as px
from benchmarks.decisions import NET_OF_LOG
from benchmarks.public_data import load_public_log, load_public_net

PUBLISHED = {"helpdesk": 0.861, "sepsis": 0.806, "bpic2020_domestic": 0.875, "procurement": 0.830}


def score_cuts(name):
    is_simulated = name == "procurement"
    log = px.simulate_procurement_log() if is_simulated else load_public_log(name)
    net = () if is_simulated else load_public_net(NET_OF_LOG[name])
    training, test = px.split_log(log, (0.8, 0.2))
    for state in ("opened", "fired"):
        model = px.discover_decision_net(training, *net, state=state, completed="all")
        scores = model.evaluate(test).drop(columns="decision")
        means = scores.T @ scores["instances"] / scores["instances"].sum()
        yield {
            "log": name,
            "cut": state,
            "accuracy": means["accuracy"],
            "majority": means["baseline_accuracy"],
            "published": PUBLISHED[name],
            "log loss removed": 1 - means["log_loss"] / means["baseline_log_loss"],
        }


if __name__ == "__main__":
    table = pd.DataFrame(row for name in PUBLISHED for row in score_cuts(name))
    print(table.round(3).to_string(index=False))
