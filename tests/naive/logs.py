"""What a log means, in plain loops."""

from collections import defaultdict

from tests.odd_logs import ACTIVITY, CASE, TIME


def group_traces_by_case(frame):
    events = defaultdict(list)
    for case, activity, time in zip(frame[CASE], frame[ACTIVITY], frame[TIME], strict=True):
        events[case].append((time, activity))
    return {
        case: [activity for _, activity in sorted(events[case], key=lambda event: event[0])]
        for case in sorted(events)
    }
