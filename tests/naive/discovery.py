"""Decision datasets written out literally, with each token carrying its whole ancestry."""

from collections import Counter, defaultdict

import numpy as np
import pandas as pd

import pm4py_ext as px
from pm4py_ext.petri.net import encode_net
from tests.alignments.nets import align_traces
from tests.odd_logs import ACTIVITY, CASE, TIME


def list_decisions(net, moves, state):
    """(place name, cut, outcome) for one alignment, with events as positions or None."""
    synchronous = {m: event for m, (t, event) in enumerate(moves) if t >= 0 and event >= 0}
    tokens = {place: [set()] * count for place, count in enumerate(net.initial)}
    ancestors, firings = {}, []
    for move, (transition, _) in enumerate(moves):
        if transition < 0:
            continue
        ancestors[move] = {move}
        for place in np.flatnonzero(net.consume[transition]):
            taken = set().union(
                *(tokens[place].pop(0) for _ in range(net.consume[transition, place]))
            )
            ancestors[move] |= taken
            if len(net.places[place].out_arcs) > 1:
                firings.append((place, move, taken))
        for place, count in enumerate(net.produce[transition]):
            tokens[place] += [ancestors[move]] * count
    for place, move, taken in firings:
        earlier = taken if state == "opened" else range(move)
        cut = max((synchronous[m] for m in earlier if m in synchronous), default=None)
        later = [event for m, event in synchronous.items() if move in ancestors[m]]
        yield net.places[place].name, cut, min(later, default=None)


def compute_state(events, cut, fitting, numbers, categories, activities):
    """The data state of one case, a list of dicts, at the event `cut`."""
    seen = events[: 0 if cut is None else cut + 1]
    row = {name: value for name, value in events[0].items() if name.startswith("case:")}
    for name in [*numbers, *categories]:
        known = [event[name] for event in seen if pd.notna(event[name])]
        past = [e[name] for n, e in enumerate(seen[:-1]) if n in fitting and pd.notna(e[name])]
        counts = Counter(sorted(past))
        row[name] = known[-1] if known else np.nan
        row[f"{name}:past"] = np.nan
        if past:
            row[f"{name}:past"] = np.mean(past) if name in numbers else max(counts, key=counts.get)
    row |= dict.fromkeys(["last_activity", "time_since_start", "time_since_previous"], np.nan)
    if seen:
        row["last_activity"] = seen[-1][ACTIVITY]
        row["time_since_start"] = (seen[-1][TIME] - seen[0][TIME]).total_seconds()
        row["time_since_previous"] = (seen[-1][TIME] - seen[-2:][0][TIME]).total_seconds()
    row["events_so_far"] = len(seen)
    return row | {f"{a}:count": sum(event[ACTIVITY] == a for event in seen) for a in activities}


def build_decision_datasets(log, net, im, fm, state, numbers, categories):
    encoded, tables = encode_net(net, im, fm), defaultdict(list)
    for _, case in log.groupby(CASE):
        events = case.sort_values(TIME, kind="stable").to_dict("records")
        ((_, moves),) = align_traces(encoded, [[event[ACTIVITY] for event in events]])
        fitting = {event for transition, event in moves if transition >= 0}
        for place, cut, outcome in list_decisions(encoded, moves, state):
            row = compute_state(events, cut, fitting, numbers, categories, set(log[ACTIVITY]))
            row["next_activity"] = px.EOS if outcome is None else events[outcome][ACTIVITY]
            tables[place].append(row)
    return dict(tables)


def list_posed_questions(log, decision, unfinished_cases):
    """The counted events of a row of `DecisionNet.decisions`, by plain pandas, with outcomes."""
    events = log.sort_values([CASE, TIME], kind="stable", ignore_index=True)
    kept = events[ACTIVITY].astype(object).where(~events[ACTIVITY].isin(decision.ignored))
    next_kept = kept.groupby(events[CASE]).bfill()
    events["next"] = next_kept.groupby(events[CASE]).shift(-1)
    starts = events.assign(next=next_kept, is_start=True).drop_duplicates(CASE)
    posed = events[events[ACTIVITY].isin(decision.after)].assign(is_start=False)
    posed = pd.concat([posed, starts]) if decision.at_start else posed
    posed = posed[~(posed["next"].isna() & posed[CASE].isin(unfinished_cases))]
    posed = posed[~posed["next"].isin(decision.unless)]
    posed = posed if decision.cutoff is None else posed[posed[TIME] <= decision.cutoff]
    return posed.assign(next=posed["next"].astype(object).fillna(px.EOS))
