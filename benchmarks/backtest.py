"""Outcome predictions and case status on exports of the public logs, against what followed.

Each log is cut at three dates. For each activity, the population is every exported case that has
not had it yet. The baseline is an Aalen-Johansen estimate after the last activity, chained, and
conditional on the idle time.

Run: python -m benchmarks.backtest [--shares SHARE ...] [LOG ...]
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

import pm4py_ext as px
from benchmarks.public_data import load_public_log

CASE, ACTIVITY, TIME = "case:concept:name", "concept:name", "time:timestamp"
LOGS = [
    "bpic2011_hospital", "bpic2012", "bpic2013_closed", "bpic2013_incidents", "bpic2015_1",
    "bpic2015_2", "bpic2015_3", "bpic2015_4", "bpic2015_5", "bpic2020_domestic",
    "bpic2020_international", "consulta", "helpdesk", "hospital_billing", "production",
    "purchasing_example", "receipt", "road_traffic", "sepsis",
]  # fmt: skip
#: The export dates: when these shares of the events have happened.
EVENT_SHARES = (0.4, 0.55, 0.7)
EXAMPLES = {
    ("bpic2020_international", "2018-06-01"): ["Payment Handled"],
    ("bpic2020_international", "2018-09-01"): [
        "Payment Handled",
        "Declaration REJECTED by ADMINISTRATION",
    ],
    ("bpic2020_domestic", "2018-06-01"): ["Payment Handled"],
    ("helpdesk", "2012-06-01"): ["Closed"],
    ("sepsis", "2014-09-01"): ["Return ER"],
}
MAX_CASE_COUNT, MAX_ACTIVITY_COUNT = 20_000, 8
# An activity is scored if it is still to come in this range of at least so many cases.
MIN_SHARE, MAX_SHARE, MIN_POPULATION = 0.1, 0.9, 50
TOLERANCE = 0.08


class AalenJohansen:
    """The baseline: competing risks after each activity, without attributes."""

    def __init__(self, export, as_of):
        events = export.sort_values([CASE, TIME], kind="stable")
        codes, self.activities = pd.factorize(events[ACTIVITY])
        is_last = ~events[CASE].duplicated(keep="last").to_numpy()
        waits = (events[TIME].shift(-1).mask(is_last, as_of) - events[TIME]).dt.total_seconds()
        waits, successors, count = waits.to_numpy(), np.roll(codes, -1), len(self.activities)
        self.case_ids = pd.Index(events.loc[is_last, CASE])
        self.transitions = np.zeros((count, count))
        #: For each case, the probability of each next activity given its idle time.
        self.next_activities = np.zeros((len(self.case_ids), count))
        for code in range(count):
            own, cases = codes == code, codes[is_last] == code
            times, bins = np.unique(waits[own], return_inverse=True)
            targets, columns = np.unique(successors[own], return_inverse=True)
            counts = np.zeros((len(times), len(targets)))
            np.add.at(counts, (bins, columns), ~is_last[own])
            hazards = counts / np.cumsum(np.bincount(bins)[::-1])[::-1, None]
            survival = np.append(1, np.cumprod(1 - hazards.sum(axis=1)))
            masses = np.pad(hazards * survival[:-1, None], ((0, 1), (0, 0)))
            remaining = np.cumsum(masses[::-1], axis=0)[::-1]
            self.transitions[code, targets] = remaining[0]
            passed = times.searchsorted(waits[is_last][cases], side="right")
            conditional = remaining[passed] / survival[passed, None]
            self.next_activities[np.ix_(cases, targets)] = conditional

    def estimate_running(self):
        return pd.Series(self.next_activities.sum(axis=1) > 0.5, self.case_ids)

    def predict_outcome(self, activity):
        is_target = np.asarray(self.activities == activity, dtype=float)
        system = np.eye(len(is_target)) - (1 - is_target[:, None]) * self.transitions * (1 - 1e-9)
        return pd.Series(self.next_activities @ np.linalg.solve(system, is_target), self.case_ids)


def sample_cases(log):
    cases = log[CASE].drop_duplicates().sort_values()
    return log[log[CASE].isin(cases.sample(min(len(cases), MAX_CASE_COUNT), random_state=0))]


def find_outcomes(export, later, activity):
    """For each exported case without `activity`, whether it came later."""
    cases = pd.Index(export[CASE].unique())
    cases = cases.difference(export.loc[export[ACTIVITY] == activity, CASE])
    return pd.Series(cases.isin(later.loc[later[ACTIVITY] == activity, CASE]), cases)


def select_activities(export, later):
    """The most frequent activities whose share of cases is in the scored range."""
    selected = []
    for activity in export[ACTIVITY].value_counts().index[:100]:
        outcomes = find_outcomes(export, later, activity)
        if len(outcomes) >= MIN_POPULATION and MIN_SHARE <= outcomes.mean() <= MAX_SHARE:
            selected.append(activity)
    return selected[:MAX_ACTIVITY_COUNT]


def score_export(log, as_of, activities=None):
    """The F1 scores of the running cases, and a row of figures for each activity."""
    export, later = px.split_log_at(log, as_of)
    baseline, rows = AalenJohansen(export, as_of), []
    is_running = px.estimate_case_status(export, as_of=as_of)["is_running"]
    has_later_event = is_running.index.isin(later[CASE])
    f1_scores = {
        "F1": f1_score(has_later_event, is_running, zero_division=1),
        "baseline F1": f1_score(
            has_later_event, baseline.estimate_running()[is_running.index], zero_division=1
        ),
    }
    if activities := activities or select_activities(export, later):
        predictor = px.train_suffix_predictor(export, as_of=as_of)
    for activity in activities:
        outcomes = find_outcomes(export, later, activity)
        cases = export[export[CASE].isin(outcomes.index)]
        ours = predictor.predict_outcome(cases, activity, as_of=as_of)[outcomes.index]
        theirs = baseline.predict_outcome(activity)[outcomes.index]
        rows.append(
            {
                "activity": activity,
                "actual": outcomes.mean(),
                "predicted": ours.mean(),
                "baseline": theirs.mean(),
                "Brier": np.mean((ours - outcomes) ** 2),
                "baseline Brier": np.mean((theirs - outcomes) ** 2),
                "constant Brier": outcomes.var(ddof=0),
            }
        )
    return f1_scores, rows


def print_examples():
    rows = []
    for (name, date), activities in EXAMPLES.items():
        log, as_of = load_public_log(name), pd.Timestamp(date, tz="UTC")
        f1_scores, scores = score_export(log, as_of, activities)
        rows += [{"log": name, "date": date, **row, **f1_scores} for row in scores]
    print(pd.DataFrame(rows).round(3).to_string(index=False))


def print_backtest(names, shares):
    statuses, outcomes = [], []
    for name in names:
        log = sample_cases(load_public_log(name))
        for as_of in log[TIME].quantile(shares).dt.floor("D"):
            f1_scores, rows = score_export(log, as_of)
            statuses.append({"log": name, **f1_scores})
            outcomes += [{"log": name, "date": as_of.date(), **row} for row in rows]
    outcomes, statuses = pd.DataFrame(outcomes), pd.DataFrame(statuses)
    print(outcomes.round(3).to_string(index=False), end="\n\n")
    figures = outcomes[["log"]].assign(
        within=(outcomes["predicted"] - outcomes["actual"]).abs() <= TOLERANCE,
        **{"baseline within": (outcomes["baseline"] - outcomes["actual"]).abs() <= TOLERANCE},
        **outcomes.filter(like="Brier"),
    )
    table = pd.concat([frame.groupby("log").mean() for frame in (figures, statuses)], axis=1)
    table.loc["all"] = pd.concat([frame.mean(numeric_only=True) for frame in (figures, statuses)])
    table.insert(0, "rows", outcomes["log"].value_counts())
    table["rows"] = table["rows"].fillna({"all": len(outcomes)}).fillna(0).astype(int)
    print(table.round(3).to_string())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*")
    parser.add_argument("--shares", nargs="*", type=float, default=list(EVENT_SHARES))
    arguments = parser.parse_args()
    if not arguments.logs:
        print_examples()
    print_backtest(arguments.logs or LOGS, arguments.shares)


if __name__ == "__main__":
    main()
