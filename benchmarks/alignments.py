"""Our alignments beside r4pm's and pm4py's: `python -m benchmarks.alignments [NET ...]`.

Each log is reduced to one case for each variant. We are timed on the whole public call from a
DataFrame, r4pm on `align_variants` for a log and net that it has already imported.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from statistics import geometric_mean

import numpy as np
import pandas as pd
import pm4py
import polars as pl
import r4pm
import r4pm.petri_net

import pm4py_ext as px
from benchmarks.public_data import get_public_path, load_public_log, load_public_net
from pm4py_ext.logs.encoding import encode_log
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY

LOG_OF_NET = {
    "bpic2020_domestic-0.15": "bpic2020_domestic",
    "helpdesk-0.0": "helpdesk",
    "road_traffic-0.2": "road_traffic",
    "receipt-0.2": "receipt",
    "bpic2020_international-0.2": "bpic2020_international",
    "a22": "a22f0n50",
    "a32": "a32f0n50",
    "sepsis-0.2": "sepsis",
    "bpic2012-0.2": "bpic2012",
    "sepsis-0.0": "sepsis",
    "a42": "a42f0n20",
}
FIRST_CALL_SCRIPT = """
import sys, time
import pandas, pm4py
log, net = pandas.read_pickle(sys.argv[1]), pm4py.read_pnml(sys.argv[2])
start, cpu_start = time.perf_counter(), time.process_time()
import pm4py_ext
pm4py_ext.conformance_diagnostics_alignments(log, *net)
print(f"{time.perf_counter() - start:.2f} s ({time.process_time() - cpu_start:.2f} s of CPU)")
"""


def load_variant_log(name):
    log = encode_log(load_public_log(name, lifecycle="complete" if name == "bpic2012" else None))
    frame = log.select_cases(np.unique(log.variants.of_case, return_index=True)[1]).to_frame()
    if TIMESTAMP_KEY not in frame:
        frame[TIMESTAMP_KEY] = pd.to_datetime(np.arange(len(frame)), unit="s", utc=True)
    return frame.sort_values([CASE_ID_KEY, TIMESTAMP_KEY], kind="stable", ignore_index=True)


def time_call(call):
    """The least elapsed and CPU time of 30 runs, or of those that begin in 3 s, and the result."""
    times, end = [], time.perf_counter() + 3
    while (start := time.perf_counter()) < end and len(times) < 30:
        cpu_start = time.process_time()
        result = call()
        times.append((time.perf_counter() - start, time.process_time() - cpu_start))
    return np.min(times, axis=0), result


def time_alignments(log, net):
    call = partial(px.conformance_diagnostics_alignments, log, *net)
    call()
    return time_call(call)


def time_r4pm(log, name):
    frame = pl.from_pandas(log[[CASE_ID_KEY, ACTIVITY_KEY]])
    imported = r4pm.import_item_from_df("EventLog", frame)
    projection = r4pm.bindings.log_to_activity_projection(imported)
    net = r4pm.petri_net.import_pnml(str(get_public_path(f"nets/{name}.pnml")))
    seconds, results = time_call(lambda: r4pm.bindings.align_variants(net, projection))
    return seconds, [variant["result"].get("Ok", {}).get("cost") for variant in results]


def time_pm4py(log, net, our_results, seconds):
    """The time for all cases, extrapolated from those that pm4py aligns in about `seconds`."""
    cases, elapsed, count = np.random.default_rng(0).permutation(our_results), 0.0, 0
    while elapsed < seconds and count < len(cases):
        expected = sorted(cases[count : 2 * count + 1], key=lambda case: case["case_id"])
        part = log[log[CASE_ID_KEY].isin([case["case_id"] for case in expected])]
        start = time.perf_counter()
        actual = pm4py.conformance_diagnostics_alignments(
            part, *net, max_align_time=4 * seconds, show_progress_bar=False
        )
        elapsed += time.perf_counter() - start
        count += len(expected)
        assert all(not b or a["cost"] == b["cost"] for a, b in zip(expected, actual, strict=True))
        if None in actual:
            return np.nan, count
    return elapsed * len(cases) / max(count, 1), count


def compare_peers(name, pm4py_seconds):
    log, net = load_variant_log(LOG_OF_NET[name]), load_public_net(name)
    our_times, results = time_alignments(log, net)
    r4pm_times, costs = time_r4pm(log, name)
    if None not in costs:
        assert sum(costs) == sum(case["cost"] // 10_000 for case in results)
    pm4py_time, pm4py_case_count = time_pm4py(log, net, results, pm4py_seconds)
    return {
        "net": name,
        "variants": len(results),
        "ours (ms)": our_times[0] * 1000,
        "r4pm (ms)": r4pm_times[0] * 1000,
        "r4pm failures": costs.count(None),
        "ratio": r4pm_times[0] / our_times[0],
        "CPU ratio": r4pm_times[1] / our_times[1],
        "pm4py (s)": pm4py_time,
        "pm4py cases": pm4py_case_count,
    }


def time_long_cases():
    """One case of random events, on nets with few, many and 2,000 markings in a loop."""
    labels = np.array(sorted(load_public_log("sepsis")[ACTIVITY_KEY].unique()), dtype=object)
    tree = pm4py.parse_process_tree(f"*(+({str(list(labels[:11]))[1:-1]}), tau)")
    nets = {name: load_public_net(name) for name in ("sepsis-0.2", "sepsis-0.0")}
    for name, net in (nets | {"11 parallel steps in a loop": (tree,)}).items():
        for length in 5000, 50_000:
            events = np.random.default_rng(0).choice(labels, length)
            seconds, _ = time_alignments(pd.DataFrame({CASE_ID_KEY: 1, ACTIVITY_KEY: events}), net)
            print(f"{name}, one case of {length:,} events: {seconds[1] * 1000:,.0f} ms of CPU")


def time_first_calls():
    """From importing the package to the result, with an empty numba cache and then a full one."""
    for name in "sepsis-0.2", "a42":
        with tempfile.TemporaryDirectory() as directory:
            load_public_log(LOG_OF_NET[name]).to_pickle(f"{directory}/log")
            paths = f"{directory}/log", get_public_path(f"nets/{name}.pnml")
            for state in "empty cache", "full cache":
                output = subprocess.check_output(
                    [sys.executable, "-c", FIRST_CALL_SCRIPT, *paths],
                    env=os.environ | {"NUMBA_CACHE_DIR": directory},
                    stderr=subprocess.DEVNULL,
                    text=True,
                )
                print(f"{name}, first call, {state}: {output.splitlines()[-1]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nets", nargs="*", default=list(LOG_OF_NET))
    parser.add_argument("--pm4py-seconds", type=float, default=2, help="for each net")
    arguments = parser.parse_args()
    table = pd.DataFrame([compare_peers(name, arguments.pm4py_seconds) for name in arguments.nets])
    print(table.to_string(index=False, float_format="{:,.1f}".format))
    ratios = table.loc[table["r4pm failures"] == 0, ["ratio", "CPU ratio"]]
    print(ratios.apply(geometric_mean).to_frame("geometric mean where r4pm finishes"), flush=True)
    time_long_cases()
    time_first_calls()


if __name__ == "__main__":
    main()
