"""Net discovery and precision on the public logs: `python -m benchmarks.nets MEASURE [NAME ...]`.

`discovery` scores `discover_petri_net`, and `precision` times `precision_alignments` against pm4py.
"""

import argparse
import time
import warnings
from functools import partial

import pandas as pd
import pm4py

import pm4py_ext as px
from benchmarks.public_data import load_public_log, load_public_net

LOGS = (
    "bpic2020_international", "bpic2020_domestic", "receipt", "helpdesk", "sepsis", "road_traffic",
    "hospital_billing", "bpic2013_incidents", "bpic2012", "bpic2015_1", "bpic2011_hospital",
)  # fmt: skip
#: Each net, and whether pm4py finishes on it within a minute.
NETS = {
    "helpdesk-0.0": True,
    "bpic2020_domestic-0.15": True,
    "receipt-0.2": True,
    "bpic2020_international-0.2": True,
    "sepsis-0.2": False,
    "sepsis-0.0": False,
    "bpic2012-0.2": False,
}


def time_call(call):
    start = time.process_time()
    return call(), time.process_time() - start


def measure_discovery(name):
    log = load_public_log(name)
    model, seconds = time_call(partial(px.discover_petri_net, log))
    training, test = px.split_log(log, (0.7, 0.3))
    nets = {"net": px.discover_petri_net(training)}
    return {
        **px.evaluate_petri_nets(log, {"net": model}).loc["net"],
        "forks": sum(len(transition.out_arcs) > 1 for transition in model[0].transitions),
        "training fitness": px.evaluate_petri_nets(training, nets).loc["net", "fitness"],
        "held-out fitness": px.evaluate_petri_nets(test, nets).loc["net", "fitness"],
        "CPU seconds": seconds,
    }


def measure_precision(name):
    log, model = load_public_log(name.split("-")[0]), load_public_net(name)
    runs = [time_call(partial(px.precision_alignments, log, *model)) for _ in range(3)]
    precision, seconds = min(runs)
    row = {"precision": precision, "CPU seconds": seconds}
    if NETS.get(name, True):
        expected, peer_seconds = time_call(partial(pm4py.precision_alignments, log, *model))
        row |= {"pm4py": expected, "pm4py seconds": peer_seconds, "ratio": peer_seconds / seconds}
    return row


def main():
    measures = {"discovery": (measure_discovery, LOGS), "precision": (measure_precision, NETS)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", nargs="?", choices=measures)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "The net leaves out")
    px.discover_petri_net(px.simulate_procurement_log(50))
    for measure, names in [measures[arguments.measure]] if arguments.measure else measures.values():
        rows = {name: measure(name) for name in arguments.names or names}
        print(pd.DataFrame(rows).T.round(4).to_string(), flush=True)


if __name__ == "__main__":
    main()
