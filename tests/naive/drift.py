"""A `Change` recounted in plain pandas, from its documented fields alone."""

from itertools import pairwise

from tests.odd_logs import ACTIVITY, CASE, TIME


def judge_case(change, events):
    """The outcome and the index of the deciding event, or None outside the population."""
    trace, times, subject = events[ACTIVITY].tolist(), events[TIME].tolist(), change.subject
    steps = list(pairwise(trace))
    match change.kind:
        case "occurrence":
            return subject[0] in trace, None
        case "start":
            return subject[0] == trace[0], None
        case "repetition" if subject[0] in trace:
            return trace.count(subject[0]) > 1, trace.index(subject[0])
        case "succession" if subject[0] in trace:
            return subject in steps, trace.index(subject[0])
        case "order" if set(subject) <= set(trace):
            first, second = map(trace.index, subject)
            return first < second, min(first, second)
        case "wait" if subject in steps:
            index = steps.index(subject)
            return times[index + 1] - times[index] > change.value, index
        case "case duration":
            return times[-1] - times[0] > change.value, None
        case "category":
            return events[subject[0]].iloc[0] == change.value, None
        case "number" if events[subject[0]].notna().iloc[0]:
            return events[subject[0]].iloc[0] > change.value, None
    return None


def recount_change(log, change):
    """For before and after: the sets of positive cases and of all cases."""
    sides = [(set(), set()), (set(), set())]
    for case_id, events in log.sort_values(TIME, kind="stable").groupby(CASE):
        times, verdict = events[TIME].tolist(), judge_case(change, events)
        if verdict is None or not change.first_start <= times[0] <= change.last_start:
            continue
        outcome, index = verdict
        index = 0 if change.clock == "case start" else index + (change.clock == "next step")
        positives, population = sides[times[min(index, len(times) - 1)] >= change.split_time]
        population.add(case_id)
        if outcome:
            positives.add(case_id)
    return sides
