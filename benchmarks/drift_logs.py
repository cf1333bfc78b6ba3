"""Simulated logs with planted concept drift, and stable logs that invite false alarms."""

import random
from itertools import chain, count

import numpy as np
import pandas as pd

from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY

ORIGIN = pd.Timestamp("2024-01-01", tz="UTC")
ROUTES = [
    ["Register", "Check", "Approve", "Pay", "Close"],
    ["Register", "Check", "Reject", "Close"],
    ["Register", "Rework", "Check", "Rework", "Check", "Approve", "Pay", "Close"],
    ["Register", "Approve", "Pay", "Close"],
]
ROUTE_WEIGHTS = np.array([0.45, 0.25, 0.15, 0.15])
# By name: a fragment of a process tree before and after the change. A tree is an activity, or
# (operator, *children), where a number as the operator is the probability of the first child.
CHANGE_PATTERNS = {
    "insert": (("seq", "x", "z"), ("seq", "x", "y", "z")),
    "skip": (("seq", "x", "y"), ("seq", "x", (0.5, "y", ("seq",)))),
    "swap": (("seq", "x", "y"), ("seq", "y", "x")),
    "replace": ("x", "y"),
    "loop": (("seq", "x", "y"), ("loop", ("seq", "x", "y"))),
    "sequence to parallel": (("seq", "x", "y", "z"), ("and", "x", "y", "z")),
    "synchronize": (
        ("and", ("seq", "x", "y"), ("seq", "z", "w")),
        ("seq", ("and", "x", "z"), ("and", "y", "w")),
    ),
    "choice to sequence": ((0.5, "x", "y"), ("seq", "x", "y")),
    "branch rate": ((0.5, "x", "y"), (0.8, "x", "y")),
}
# By name: the probability of the changed model at each relative position, and the change points.
DRIFT_SHAPES = {
    "sudden": (lambda positions: positions >= 0.4, [0.4]),
    "gradual": (lambda positions: np.clip((positions - 0.3) / 0.4, 0, 1), [0.5]),
    "recurring": (lambda positions: (positions * 6).astype(int) % 2, np.arange(1, 6) / 6),
}


def build_frame(traces, start_days, wait_days, **case_attributes):
    """A log from traces, their start times, and the wait before each event but a case's first."""
    lengths = np.array([len(trace) for trace in traces])
    cases, firsts = np.repeat(np.arange(len(traces)), lengths), np.cumsum(lengths) - lengths
    elapsed = np.cumsum(wait_days)
    seconds = (86_400 * (start_days[cases] + elapsed - elapsed[firsts][cases])).astype(np.int64)
    columns = {
        CASE_ID_KEY: cases,
        ACTIVITY_KEY: list(chain.from_iterable(traces)),
        TIMESTAMP_KEY: ORIGIN + pd.to_timedelta(seconds, unit="s"),
    }
    return pd.DataFrame(columns | {f"case:{k}": v[cases] for k, v in case_attributes.items()})


def simulate_drift(pattern, shape, seed, case_count=3000, noise_share=0.0):
    """A random process tree with one changing fragment, and the case indices of its changes."""
    rng, tree_rng = np.random.default_rng(seed), random.Random(seed)
    mixture, positions = DRIFT_SHAPES[shape]
    is_changed = rng.random(case_count) < mixture(np.arange(case_count) / case_count)
    trees = [_grow_tree(fragment, random.Random(seed)) for fragment in CHANGE_PATTERNS[pattern]]
    traces = [_sample_trace(trees[int(changed)], tree_rng) for changed in is_changed]
    for case in np.flatnonzero(rng.random(case_count) < noise_share):
        trace = traces[case]
        trace.insert(tree_rng.randrange(len(trace)), trace.pop(tree_rng.randrange(len(trace))))
    start_days = np.cumsum(rng.exponential(rng.choice([0.007, 0.04, 0.2]), case_count))
    waits = rng.exponential(0.03, sum(map(len, traces)))
    return build_frame(traces, start_days, waits), np.round(np.array(positions) * case_count)


def simulate_orders(
    seed,
    case_count=2000,
    day_count=364,
    *,
    batch_size=1,
    weekend_effect=0.0,
    weekly_spread=0.0,
    mean_wait=2.0,
):
    """A stable order process with a channel and an amount, in which every case is finished.

    The cases of a batch share their start time, route, channel and speed. `weekend_effect` and
    `weekly_spread` act on the log-odds of a route and a channel, and on the logarithm of waits.
    """
    rng, batch_count = np.random.default_rng(seed), case_count // batch_size
    start_days = np.sort(rng.uniform(0, day_count, batch_count))
    weekly = rng.normal(0, weekly_spread, (day_count // 7 + 1, 3))[(start_days // 7).astype(int)]
    effects = weekly + weekend_effect * (start_days % 7 >= 5)[:, None]
    scores = np.log(ROUTE_WEIGHTS) + rng.gumbel(size=(batch_count, len(ROUTES)))
    scores[:, 1] += effects[:, 0]
    channels = np.where(rng.logistic(effects[:, 1]) > 0.5, "web", "phone")
    speeds = np.exp(rng.normal(effects[:, 2] / 2, 0.3))
    batches = np.repeat(np.arange(batch_count), batch_size)
    traces = [ROUTES[route] for route in scores.argmax(axis=1)[batches]]
    waits = rng.exponential(mean_wait * np.repeat(speeds[batches], [len(x) for x in traces]))
    amounts = rng.lognormal(5, 1, len(batches)).round(2)
    return build_frame(
        traces, start_days[batches], waits, channel=channels[batches], amount=amounts
    )


def cut_window(log, first_day, last_day, keep="events"):
    """The "events" in a window, or the cases "active" in it, or those "contained" in it."""
    days = (log[TIMESTAMP_KEY] - ORIGIN) / pd.Timedelta(days=1)
    starts, ends = (days.groupby(log[CASE_ID_KEY]).transform(name) for name in ("min", "max"))
    lower, upper = {"events": (days, days), "active": (ends, days), "contained": (starts, ends)}[
        keep
    ]
    return log[(lower >= first_day) & (upper <= last_day)]


def _grow_tree(fragment, rng):
    """A tree of about 20 activities in which at least half of the cases run `fragment`."""
    names = (f"a{number}" for number in count())

    def grow_subtree(depth):
        if depth == 0 or rng.random() < 0.2:
            return next(names)
        operator = rng.choice(["seq", "seq", "and", "and", "loop", 0.5, 0.7])
        return operator, *(grow_subtree(depth - 1) for _ in range(1 if operator == "loop" else 2))

    context = rng.choice(["seq", "and", 0.5]), fragment, grow_subtree(2)
    parts = [grow_subtree(3), grow_subtree(3), context]
    rng.shuffle(parts)
    return "seq", "start", *parts, "end"


def _sample_trace(tree, rng):
    if isinstance(tree, str):
        return [tree]
    operator, *children = tree
    if operator == "loop":
        trace = _sample_trace(children[0], rng)
        return trace + _sample_trace(tree, rng) if rng.random() < 0.3 else trace
    if not isinstance(operator, str):
        return _sample_trace(children[rng.random() >= operator], rng)
    branches = [_sample_trace(child, rng) for child in children]
    if operator == "seq":
        return list(chain.from_iterable(branches))
    turns = [index for index, branch in enumerate(branches) for _ in branch]
    rng.shuffle(turns)
    return [branches[index].pop(0) for index in turns]
