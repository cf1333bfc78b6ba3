"""The earth mover's distance beside Ebi and pm4py, and every call on hard posets.

Run `python -m benchmarks.languages [emd] [hard] [--pm4py]`.
"""

import resource
import sys
import time
from functools import partial

import pm4py

import pm4py_ext as px
from benchmarks.public_data import get_public_path, load_public_log
from benchmarks.timing import measure_best_seconds

CALLS_ON_ONE = [
    px.stochastic_language,
    px.sequentialise,
    px.expected_dfg,
    px.estimability,
    px.dfg_kernel,
    px.linearisation_relations,
]
CALLS_ON_TWO = [px.trace_distance, px.earth_movers_distance, px.check_linearisation]


def time_earth_movers(with_pm4py):
    import ebi

    frames = px.split_log(load_public_log("sepsis"), (0.5, 0.5))
    event_logs = [pm4py.convert_to_event_log(frame) for frame in frames]
    call_ours = partial(px.earth_movers_distance, *frames)
    print(f"First call, which imports POT: {measure_best_seconds(call_ours, 1):.2f} s")
    peers = {
        "pm4py_ext, DataFrames": (call_ours, 5),
        "pm4py_ext, EventLogs": (partial(px.earth_movers_distance, *event_logs), 5),
        "Ebi, EventLogs": (lambda: 1 - ebi.conformance_earth_movers(*event_logs)[0], 2),
    }
    if with_pm4py:
        languages = [pm4py.get_stochastic_language(log) for log in event_logs]
        peers["pm4py, languages"] = (partial(pm4py.compute_emd, *languages), 1)
    for name, (call, repeats) in peers.items():
        print(f"{name:24}{measure_best_seconds(call, repeats):8.3f} s   distance {call():.10f}")


def time_call(call, *arguments, **options):
    """Print how a call ended, its processor time, and the peak memory so far."""
    start = time.process_time()
    try:
        result, status = call(*arguments, **options), "answered"
    except px.LimitError:
        result, status = None, "refused"
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"  {call.__name__:26}{status:9}{time.process_time() - start:6.2f} s{peak:7.0f} MB peak")
    return result


def time_every_call(title, source, **options):
    print(title)
    model = time_call(px.discover_poset_model, source, **options)
    whole, halves = source, [source, source]
    if model is not None:
        weights = list(model.support().items())
        whole, halves = model, [px.poset_model(dict(weights[first::2])) for first in (0, 1)]
    for call in CALLS_ON_ONE:
        time_call(call, whole)
    for call in CALLS_ON_TWO:
        time_call(call, *halves)
    return model


def time_hard_posets():
    log = load_public_log("bpic2015_1")
    time_call(px.fit_variant_weights, log, time_every_call("BPI 2015, first municipality", log))
    ocel = pm4py.read_ocel2(str(get_public_path("logs/ocel2_order_management.json.gz")))
    time_every_call("Order management, connected components", ocel)
    time_call(px.score_execution_notions, ocel)
    for leading in "orders", "packages":
        time_every_call(f"Order management, led by {leading}", ocel, leading_object=leading)
    ocel = pm4py.read_ocel2(str(get_public_path("logs/ocel2_container_logistics.json.gz")))
    print("Container logistics")
    time_call(px.score_execution_notions, ocel)


if __name__ == "__main__":
    parts = {"emd", "hard"} & set(sys.argv) or {"emd", "hard"}
    if "hard" in parts:
        time_hard_posets()
    if "emd" in parts:
        time_earth_movers("--pm4py" in sys.argv)
