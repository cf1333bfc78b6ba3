import warnings
from collections import defaultdict

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pm4py_ext as px
from pm4py_ext.logs.lifecycle import keep_completions, pair_intervals
from tests.odd_logs import ACTIVITY, CASE, TIME, build_log
from tests.public_data import load_public_log

LIFECYCLE = "lifecycle:transition"


@given(
    st.lists(
        st.tuples(
            st.sampled_from("ab"), st.sampled_from(["START", "Complete", "wait", "ate_abort"])
        )
    )
)
def test_intervals_equal_a_queue_for_each_activity(events):
    activities, transitions = zip(*events, ("a", "complete"), strict=True)
    log = build_log(activities).assign(**{LIFECYCLE: transitions})
    queues, expected, aborted = defaultdict(list), [], []
    for activity, transition, time in zip(activities, transitions, log[TIME], strict=True):
        if transition == "START":
            queues[activity].append(time)
        elif transition == "ate_abort" and queues[activity]:
            aborted.append(queues[activity].pop(0))
        elif transition.lower() == "complete":
            expected.append((activity, queues[activity].pop(0) if queues[activity] else time, time))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        paired = pair_intervals(log)
    assert list(paired[[ACTIVITY, "start_timestamp", TIME]].itertuples(index=False)) == expected
    assert bool(caught) == any([aborted, *queues.values()])


def test_an_interval_keeps_what_its_start_recorded():
    log = build_log("aa").assign(**{LIFECYCLE: ["start", "complete"], "amount": [5.0, None]})
    assert pair_intervals(log)["amount"].tolist() == [5.0]


def test_a_filter_that_leaves_nothing():
    with pytest.raises(px.LogError, match=r"\['wait'\]"):
        keep_completions(build_log("a").assign(**{LIFECYCLE: "Wait"}))


def test_a_public_log_of_pairs():
    log = load_public_log("purchasing_example", "intervals")
    assert (len(log), log[CASE].nunique()) == (9119, 608)
    assert (log[TIME] - log["start_timestamp"]).min() >= pd.Timedelta(0)
