"""Speed and memory of trace valuation. Run: python -m benchmarks.valuation [--pydvl PYTHON]"""

import argparse
import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import pm4py_ext as px
from benchmarks.public_data import load_public_log
from benchmarks.timing import measure_allocated_megabytes, measure_best_seconds
from pm4py_ext.logs.encoding import encode_log
from valuation.allocations import allocate_roles, split_periods


def print_cost(title, call, repeats=3):
    seconds = measure_best_seconds(call, repeats)
    print(f"{title}: {seconds:.3f} s, {measure_allocated_megabytes(call):.0f} MB", flush=True)


def load_paper_roles():
    return allocate_roles(*split_periods(load_public_log("bpic2012", "complete")), seed=0)


def time_public_logs():
    roles = load_paper_roles()
    logs = [log.to_frame() for log in (roles.candidates, roles.archive, roles.test["earlier"])]
    for rule in ("sequential", "auto"):
        call = partial(px.acquire_traces, *logs, rule=rule, fill=True)
        print_cost(f"The paper's run, {rule}", call, 5)
    for name, order in (("road_traffic", 1), ("bpic2012", 1), ("bpic2015_1", 2)):
        log = load_public_log(name)
        archive, candidates, reference = px.split_log(log, (0.02, 0.78, 0.2))
        calls = {
            "value_traces of all cases": partial(px.value_traces, log, archive, reference),
            "acquire_traces": partial(px.acquire_traces, candidates, archive, reference),
            "Shapley values": partial(px.value_archive, log, log, method="shapley"),
        }
        for title, call in calls.items():
            print_cost(f"{name}, order {order}, {title}", partial(call, order=order))


def count_transitions_densely(log, vocabulary):
    symbols = np.array([vocabulary.index(a) if a in vocabulary else -1 for a in log.activities])
    codes, cases = symbols[log.codes], log.case_of_event
    steps = np.flatnonzero(cases[1:] == cases[:-1])
    counts = np.zeros((log.case_count, len(vocabulary) + 1, len(vocabulary) + 1))
    np.add.at(counts, (cases[steps], codes[steps], codes[steps + 1]), 1)
    return counts


def run_pydvl(python, archive, reference, vocabulary, permutations):
    counts, target = (
        count_transitions_densely(encode_log(log), vocabulary) for log in (archive, reference)
    )
    target = (target / target.sum(axis=(1, 2), keepdims=True)).mean(axis=0)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "counts.npz"
        np.savez(path, counts=counts, reference=target)
        script = Path(__file__).with_name("valuation_pydvl.py")
        output = subprocess.check_output([python, "-Wignore", script, path, str(permutations)])
    result = json.loads(output)
    return result["seconds"], np.array(result["values"])


def compare_with_pydvl(python):
    """We start from the frames; pyDVL is given the cases already counted."""
    roles = load_paper_roles()
    reference = roles.test["earlier"].to_frame()
    small, large = roles.archive.to_frame(), roles.candidates.to_frame()
    for archive, permutations in ((small, 0), (large, 0), (small, 500), (large, 3)):
        method = "shapley" if permutations else "leave-one-out"
        call = partial(
            px.value_archive, archive, reference, method=method, activities=roles.vocabulary
        )
        measured, exact = measure_best_seconds(call, 5), call().to_numpy()
        peer_seconds, values = run_pydvl(python, archive, reference, roles.vocabulary, permutations)
        error = np.linalg.norm(values - exact) / np.linalg.norm(exact)
        print(
            f"{method}, {len(exact):,} cases: {measured:.4f} s; pyDVL {peer_seconds:.2f} s "
            f"({peer_seconds / measured:.0f}x) with {permutations} permutations, "
            f"relative error {error:.1g}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pydvl", metavar="PYTHON", help="compare with the pyDVL of this Python")
    arguments = parser.parse_args()
    if arguments.pydvl:
        compare_with_pydvl(arguments.pydvl)
    else:
        time_public_logs()


if __name__ == "__main__":
    main()
