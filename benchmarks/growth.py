"""What ten times the events cost, and three calls on ten million events beside a pandas sort.

Run: python -m benchmarks.growth [--parts ...] [--calls PATTERN]. Times are processor times.
"""

import argparse
import re
import time
from functools import cache, partial

import numpy as np
import pandas as pd
import pm4py

import pm4py_ext as px
from benchmarks.public_data import load_public_log, load_public_net
from benchmarks.timing import measure_allocated_megabytes, measure_best_seconds
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY

MAX_GROWTH = 12
#: Cases, events in a case and distinct cases, before and after growing.
SHAPES = {
    "cases": [(10_000, 10, 200), (100_000, 10, 200)],
    "variants": [(5000, 10, 5000), (50_000, 10, 50_000)],
    "length": [(300, 200, 300), (300, 2000, 300)],
}
ACTIVITIES = "abcdefghijkl"


@cache
def build_looping_net():
    """A net with choices and concurrency, which random cases of any length partly fit."""
    tree = "*(->(X('a', 'b', 'c'), +('d', X('e', 'f')), X('g', 'h', tau), X('i', 'j')), 'k')"
    return pm4py.convert_to_petri_net(pm4py.parse_process_tree(tree))


CALLS = {
    "split_log": px.split_log,
    "fitness_alignments": lambda log: px.fitness_alignments(log, *build_looping_net()),
    "conformance_diagnostics_alignments": lambda log: px.conformance_diagnostics_alignments(
        log, *build_looping_net()
    ),
    "discover_decision_datasets": lambda log: px.discover_decision_datasets(
        log, *build_looping_net()
    ),
    "estimate_case_status": px.estimate_case_status,
    "discover_bottlenecks": px.discover_bottlenecks,
    "compare_durations": lambda log: px.compare_durations(log, site_key="site"),
    "discover_change_points": px.discover_change_points,
    "value_traces": lambda log: px.value_traces(log, log, log),
    "acquire_traces": lambda log: px.acquire_traces(log, None, log),
    "sample_log": px.sample_log,
    "value_archive": lambda log: px.value_archive(log, log, method="shapley"),
    "block_chart_distance": lambda log: px.block_chart_distance(log, log.head(1000)),
    "compare_logs": lambda log: repr(px.compare_logs(log, site_key="site", permutations=199)),
    "discover_poset_model": px.discover_poset_model,
    "screen_concurrency": px.screen_concurrency,
    "expected_dfg": px.expected_dfg,
    "trace_distance": lambda log: px.trace_distance(log, log.head(1000)),
}


def generate_log(cases, length, distinct):
    """Text case ids, and rows in the order of time. A tenth of the events are tied."""
    rng = np.random.default_rng(0)
    copied = np.arange(cases) % distinct
    codes = rng.integers(len(ACTIVITIES), size=(distinct, length))[copied]
    steps = (rng.random((distinct, length)) > 0.1).cumsum(axis=1)[copied]
    seconds = (rng.integers(10**8, size=(cases, 1)) + steps).ravel()
    order = np.argsort(seconds, kind="stable")
    return pd.DataFrame(
        {
            CASE_ID_KEY: pd.Index([f"case {number}" for number in range(cases)])[order // length],
            ACTIVITY_KEY: pd.Index(list(ACTIVITIES))[codes.ravel()[order]],
            TIMESTAMP_KEY: pd.to_datetime(seconds[order], unit="s", utc=True),
            "site": order // length % 3,
        }
    )


def generate_thinned_copies(events):
    """Copies of BPI 2012, each with other events left out at random."""
    log, rng = load_public_log("bpic2012", lifecycle="complete"), np.random.default_rng(0)
    log = log[[CASE_ID_KEY, ACTIVITY_KEY, TIMESTAMP_KEY]]
    copies = [log[rng.random(len(log)) > 0.01] for _ in range(round(events / len(log) / 0.99))]
    return pd.concat(
        [c.assign(**{CASE_ID_KEY: c[CASE_ID_KEY] + f"-{n}"}) for n, c in enumerate(copies)],
        ignore_index=True,
    )


def measure_cpu_seconds(call, log, repeats):
    return measure_best_seconds(partial(call, log), repeats, time.process_time)


def sort_and_group(log):
    return log.sort_values([CASE_ID_KEY, TIMESTAMP_KEY]).groupby(CASE_ID_KEY).size()


def measure_growth(shape, names):
    small, large = (generate_log(*size) for size in SHAPES[shape])
    sort = measure_cpu_seconds(sort_and_group, large, 2)
    print(f"Ten times the {shape}: {len(large):,} events, which pandas sorts in {sort:.3f} s")
    for name in names:
        call = CALLS[name]
        before, after = measure_cpu_seconds(call, small, 3), measure_cpu_seconds(call, large, 2)
        less, more = (measure_allocated_megabytes(partial(call, log)) for log in (small, large))
        is_superlinear = max(after / before, more / less) > MAX_GROWTH and after > sort
        print(
            f"  {name:35}{after:7.3f} s {after / before:5.1f}x {more:7.1f} MB {more / less:5.1f}x"
            + "  grows too fast" * is_superlinear,
            flush=True,
        )


def compare_with_sort(title, log, net, names):
    calls = {name: CALLS[name] for name in ("value_traces", "block_chart_distance")}
    calls["fitness_alignments"] = lambda log: px.fitness_alignments(log, *net)
    sort = measure_cpu_seconds(sort_and_group, log, 1)
    print(f"{title}: {len(log):,} events, which pandas sorts in {sort:.2f} s")
    for name in sorted(calls.keys() & names):
        calls[name](log.head(1000))
        seconds = measure_cpu_seconds(calls[name], log, 1)
        print(f"  {name:35}{seconds:7.2f} s {seconds / sort:5.2f} times the sort", flush=True)


def main():
    parts = [*SHAPES, "large"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--calls", default="", metavar="PATTERN", help="a regular expression")
    options = parser.parse_args()
    names = [name for name in CALLS if re.search(options.calls, name)]
    for part in options.parts:
        if part in SHAPES:
            measure_growth(part, names)
        else:
            net = load_public_net("bpic2012-0.2")
            compare_with_sort(
                "Thinned copies of BPI 2012", generate_thinned_copies(10**7), net, names
            )
            compare_with_sort(
                "Each case a variant", generate_log(10**6, 10, 10**6), build_looping_net(), names
            )


if __name__ == "__main__":
    main()
