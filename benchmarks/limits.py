"""Each limit that refuses, just below and just above its default, under caps on time and memory.

Run: python -m benchmarks.limits [PATTERN]. It fails if a call ends otherwise than it should.
"""

import re
import sys
from functools import partial
from itertools import islice, permutations

import networkx as nx
import numpy as np
import pandas as pd
import pm4py

import pm4py_ext as px
from benchmarks.timing import measure_in_new_process
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY

CPU_SECONDS, GIGABYTES = 120, 4


def build_log(traces):
    events = [(case, activity) for case, trace in enumerate(traces) for activity in trace]
    return pd.DataFrame(events, columns=[CASE_ID_KEY, ACTIVITY_KEY])


def list_names(count, prefix="a"):
    return [f"{prefix}{number}" for number in range(count)]


def list_permutations(count, activities):
    return list(islice(permutations(activities), count))


def prepare_tokens_in_a_place(tokens):
    net, marking = pm4py.PetriNet(), pm4py.Marking
    add_arc = pm4py.objects.petri_net.utils.petri_utils.add_arc_from_to
    start, end = pm4py.PetriNet.Place("start"), pm4py.PetriNet.Place("end")
    net.places.update([start, end])
    for activity in "ab":
        transition = pm4py.PetriNet.Transition(activity, activity)
        net.transitions.add(transition)
        add_arc(start, transition, net)
        add_arc(transition, end, net)
    markings = marking({start: tokens}), marking({end: tokens})
    return partial(px.fitness_alignments, build_log(["ab"]), net, *markings)


def prepare_alignment_states(branches):
    """A loop around concurrent pairs, and a case in a random order."""
    firsts, seconds = list_names(branches), list_names(branches, "b")
    pairs = ", ".join(f"->('{a}', '{b}')" for a, b in zip(firsts, seconds, strict=True))
    net = pm4py.convert_to_petri_net(pm4py.parse_process_tree(f"*(+({pairs}), tau)"))
    trace = np.random.default_rng(0).choice(firsts + seconds, 10 * branches)
    return partial(px.fitness_alignments, build_log([trace]), *net)


def prepare_interactions(cases):
    log = build_log(list_permutations(cases, "abcdefg"))
    return partial(px.trace_interactions, log, log.head(700), log)


def prepare_sites(count):
    log = build_log(np.random.default_rng(0).choice(list("abcd"), (10 * count, 4)))
    log["site"] = log[CASE_ID_KEY] // 10
    return lambda: repr(px.compare_logs(log, site_key="site"))


def prepare_faithful_memory(blocks):
    return partial(px.block_chart, build_log(["a" * blocks]), memory="faithful")


def prepare_chart_matrix(states):
    return lambda: px.block_chart(build_log([list_names(states - 2)])).matrix


def prepare_listed_traces(choices):
    """Each variant is a tie of seven events, with 5,040 traces."""
    model = px.poset_model([f"{first};({'*'.join('bcdefgh')})" for first in list_names(choices)])
    return partial(px.stochastic_language, model)


def prepare_partial_executions(width):
    """A fence: each of the later events waits for two neighbours among the earlier ones."""
    edges = [(f"a{n + step}", f"b{n}") for n in range(width) for step in (0, 1)]
    return partial(px.expected_dfg, px.poset_model(nx.DiGraph(edges)))


def prepare_transported_pairs(traces):
    rng = np.random.default_rng(0)
    logs = [build_log(rng.choice(list("abcdefgh"), (traces, 12))) for _ in range(2)]
    return partial(px.earth_movers_distance, *logs)


def prepare_estimability_pairs(variants):
    texts = [f"(x*y);{';'.join(order)}" for order in list_permutations(variants, "abcdefg")]
    return partial(px.estimability, px.poset_model(texts))


def prepare_execution_events(count):
    events = pd.DataFrame({"ocel:eid": list_names(count), "ocel:activity": list_names(count)})
    events["ocel:timestamp"] = pd.to_datetime(np.arange(count), unit="s", utc=True)
    objects = pd.DataFrame({"ocel:oid": ["order"], "ocel:type": ["order"]})
    ocel = pm4py.OCEL(events=events, objects=objects, relations=events.merge(objects, how="cross"))
    return partial(px.discover_poset_model, ocel)


def prepare_unfolding_steps(choices):
    tree = ", ".join(f"X('a{number}', 'b{number}')" for number in range(choices))
    return partial(px.convert_to_poset_model, pm4py.parse_process_tree(f"->({tree})"))


def prepare_nested_brackets(depth):
    text = "".join(f"(a{level}{';*'[level % 2]}" for level in range(depth)) + "b" + ")" * depth
    return lambda: repr(px.poset_model(text))


def prepare_drawn_events(count):
    return partial(px.draw_poset, px.poset_model(";".join(list_names(count))))


#: For each input, the largest size that should be answered and the next, which should be refused.
SIZES = {
    prepare_alignment_states: (12, 40),
    prepare_interactions: (3162, 3163),
    prepare_sites: (1000, 1001),
    prepare_faithful_memory: (1000, 1001),
    prepare_chart_matrix: (10_000, 10_001),
    prepare_listed_traces: (99, 100),
    prepare_partial_executions: (12, 13),
    prepare_transported_pairs: (5000, 5001),
    prepare_estimability_pairs: (1000, 1001),
    prepare_execution_events: (2000, 2001),
    prepare_unfolding_steps: (15, 16),
    prepare_nested_brackets: (200, 201),
    prepare_drawn_events: (400, 401),
    prepare_tokens_in_a_place: (10_000, 10_001),
}


def main(pattern=""):
    faults = 0
    for prepare, sizes in SIZES.items():
        if not re.search(pattern, prepare.__name__):
            continue
        for size, should_refuse in zip(sizes, (False, True), strict=True):
            cost = measure_in_new_process(
                prepare, size, cpu_seconds=CPU_SECONDS, gigabytes=GIGABYTES
            )
            wrong = cost is None or cost.refused != should_refuse
            faults += wrong
            line = f"{prepare.__name__:28}{size:8,}{cost or '  failed or hit a cap'}"
            print(line + "  UNEXPECTED" * wrong, flush=True)
    return faults


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
