"""Decision mining on the public logs: `python -m benchmarks.decisions [MEASURE [LOG ...]]`.

`speed` times `discover_decision_net` with its defaults, `quality` scores held-out cases against the
frequencies, `tables` times the decision datasets beside pm4py's, and `growth` times them on more
cases and times discovery with one very long case.
"""

import argparse
import time

import numpy as np
import pandas as pd
from pm4py.algo.decision_mining.algorithm import get_decisions_table

import pm4py_ext as px
from benchmarks.public_data import load_public_log, load_public_net

CASE, TIME = "case:concept:name", "time:timestamp"
NET_OF_LOG = {
    "sepsis": "sepsis-0.2",
    "helpdesk": "helpdesk-0.0",
    "bpic2020_domestic": "bpic2020_domestic-0.15",
    "road_traffic": "road_traffic-0.2",
}


def measure_cpu_seconds(function, *arguments, **options):
    start = time.process_time()
    function(*arguments, **options)
    return time.process_time() - start


def measure_speed(name):
    log = load_public_log(name)
    # Loads the libraries and the compiled kernels.
    px.discover_decision_net(load_public_log("sepsis").head(1500), max_rows=100)
    return {"CPU seconds": measure_cpu_seconds(px.discover_decision_net, log)}


def measure_quality(name):
    training, test = px.split_log(load_public_log(name), (0.8, 0.2))
    model = px.discover_decision_net(training, *load_public_net(NET_OF_LOG[name]), completed="all")
    scores = model.evaluate(test).drop(columns="decision")
    means = scores.T @ scores["instances"] / scores["instances"].sum()
    return {
        "log loss removed": 1 - means["log_loss"] / means["baseline_log_loss"],
        "accuracy": means["accuracy"],
        "majority": means["baseline_accuracy"],
    }


def measure_tables(name):
    arguments = load_public_log(name), *load_public_net(NET_OF_LOG[name])
    seconds = min(measure_cpu_seconds(px.discover_decision_datasets, *arguments) for _ in range(3))
    return {"CPU seconds": seconds, "pm4py": measure_cpu_seconds(get_decisions_table, *arguments)}


def measure_growth(name):
    log, net = load_public_log(name), load_public_net(NET_OF_LOG[name])
    result = {}
    for count in (1, 4, 40):
        copies = pd.concat([log.assign(**{CASE: log[CASE] + f"-{n}"}) for n in range(count)])
        seconds = measure_cpu_seconds(px.discover_decision_datasets, copies, *net)
        # The first call loads the kernels.
        result |= {f"datasets, {count} copies": seconds} if count > 1 else {}
    short = log[log[CASE].isin(log[CASE].unique()[:200])]
    px.discover_decision_net(short)
    for length in (5000, 50_000):
        times = log[TIME].min() + pd.to_timedelta(np.arange(length), unit="min")
        long = log.take(np.arange(length) % len(log)).assign(**{CASE: "long", TIME: times})
        seconds = measure_cpu_seconds(px.discover_decision_net, pd.concat([short, long]))
        result[f"discovery, a case of {length:,}"] = seconds
    return result


MEASURES = {
    "speed": (measure_speed, ["bpic2020_international", "hospital_billing", "bpic2011_hospital"]),
    "quality": (measure_quality, list(NET_OF_LOG)),
    "tables": (measure_tables, list(NET_OF_LOG)[:3]),
    "growth": (measure_growth, ["helpdesk"]),
}


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", nargs="?", choices=MEASURES)
    parser.add_argument("logs", nargs="*")
    options = parser.parse_args()
    for measure in [options.measure] if options.measure else ["speed", "quality"]:
        function, logs = MEASURES[measure]
        rows = {name: function(name) for name in options.logs or logs}
        print(pd.DataFrame(rows).T.round(3).to_string(), flush=True)


if __name__ == "__main__":
    run_benchmark()
