"""Literal versions of the step decomposition and of the log-rank statistic."""

import pm4py_ext as px
from tests.odd_logs import ACTIVITY, CASE, TIME


def list_steps(frame, start_key=TIME):
    """A tuple (case, source, target, wait, is_rework) for each step instance."""
    steps = []
    for case, events in frame.groupby(CASE):
        blocks, seen = [], set()
        for end, tied in events.groupby(TIME):
            names = tuple(sorted(set(tied[ACTIVITY])))
            label = names if len(names) > 1 else names[0]
            blocks.append((label, tied[start_key].min(), end, seen.issuperset(names)))
            seen.update(names)
        while blocks:
            label, begin, end, is_rework = blocks.pop()
            blocks = [block for block in blocks if block[2] <= begin]
            source, since = blocks[-1][::2] if blocks else (px.START, events[start_key].min())
            if end > since:
                steps.append((case, source, label, end - since, is_rework))
    return steps
