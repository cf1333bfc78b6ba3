"""Small logs for the valuation tests, as lists of traces."""

import numpy as np
from hypothesis import strategies as st

from tests.odd_logs import CASE, build_log


def draw_traces(alphabet="abc", *, min_count=1, max_count=5, min_length=1):
    trace = st.text(alphabet, min_size=min_length, max_size=6)
    return st.lists(trace, min_size=min_count, max_size=max_count)


CANDIDATES = draw_traces("abcde")
ARCHIVES = draw_traces(min_count=0)
REFERENCES = draw_traces("abcd").filter(lambda log: max(map(len, log)) > 1)
MODEL_OPTIONS = {
    "alpha": st.sampled_from([0.5, 0.01, 3]),
    "order": st.integers(1, 3),
    "boundaries": st.booleans(),
}
OPTIONS = st.fixed_dictionaries(
    {"weighting": st.sampled_from(["case", "transition"]), **MODEL_OPTIONS}
)


def build_frames(*logs):
    """A frame for each list of traces, with no case id in common."""
    logs_by_role = [build_log(*log) for log in logs]
    return [
        frame.assign(**{CASE: f"{n}-" + frame[CASE].astype(str)})
        for n, frame in enumerate(logs_by_role)
    ]


def simulate_traces(count, seed, process=0):
    """Traces of 2 to 12 events from a random Markov chain, one chain for each `process`."""
    chain = np.random.default_rng(process).dirichlet(np.full(6, 0.5), 6).cumsum(axis=1)
    rng = np.random.default_rng(seed)
    states = np.zeros((count, 12), dtype=int)
    for step in range(1, 12):
        states[:, step] = (rng.random((count, 1)) > chain[states[:, step - 1], :-1]).sum(axis=1)
    lengths = rng.integers(2, 13, count)
    return ["".join("abcdef"[s] for s in row[:n]) for row, n in zip(states, lengths, strict=True)]
