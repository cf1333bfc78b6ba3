"""Time predictions for the open cases of an export, against what followed.

`--validation` uses other export dates, on which settings are chosen.
"""

import argparse
import time

import pandas as pd

import pm4py_ext as px
from benchmarks.public_data import load_public_log

CASE, ACTIVITY, TIME = "case:concept:name", "concept:name", "time:timestamp"
DAY = pd.Timedelta(days=1)
# The log, `until`, the export date, and the validation export date.
EXPORTS = [
    ("bpic2020_international", None, "2018-06-01", "2017-11-01"),
    ("bpic2020_international", None, "2018-09-01", "2018-04-01"),
    ("bpic2020_international", "Payment Handled", "2018-09-01", "2018-04-01"),
    ("bpic2020_domestic", None, "2018-06-01", "2017-11-01"),
    ("helpdesk", None, "2012-06-01", "2011-06-01"),
    ("sepsis", None, "2014-09-01", "2014-06-01"),
    ("bpic2012", None, "2012-01-15", "2011-12-10"),
    ("bpic2015_1", None, "2013-06-01", "2012-06-01"),
    ("hospital_billing", None, "2014-06-01", "2014-01-01"),
    ("road_traffic", None, "2008-01-01", "2005-01-01"),
]


def find_ends(log, until):
    if until is None:
        return log.groupby(CASE)[TIME].max()
    return log[log[ACTIVITY] == until].groupby(CASE)[TIME].min()


def predict_baselines(export, until, cases, as_of):
    """The median remaining days by last activity in the export, and the same less the idle time."""
    export = export.sort_values(TIME, kind="stable")
    ends = find_ends(export, until)
    if until is None:
        ends = ends[~px.estimate_case_status(export, as_of=as_of)["is_running"]]
    remaining = (ends.reindex(export[CASE]).array - export[TIME]) / DAY
    remaining = remaining[remaining > 0]
    last = export.groupby(CASE)[[ACTIVITY, TIME]].last().loc[cases]
    medians = last[ACTIVITY].map(remaining.groupby(export[ACTIVITY]).median())
    medians = medians.astype(float).fillna(remaining.median())
    return medians, (medians - (as_of - last[TIME]) / DAY).clip(lower=0)


def measure_export(name, until, date):
    log = load_public_log(name)
    as_of = pd.Timestamp(date, tz=log[TIME].dt.tz)
    export, _ = px.split_log_at(log, as_of)
    start = time.process_time()
    predictor = px.train_time_predictor(export, until=until, as_of=as_of)
    seconds = time.process_time() - start
    starts = export.groupby(CASE)[TIME].min()
    ends = find_ends(log, until).reindex(starts.index)
    actual = ((ends - as_of) / DAY)[ends > as_of]
    predicted = predictor.predict(export, as_of=as_of).loc[actual.index]
    median, lower, upper = (predicted[name] / DAY for name in ("remaining_time", "lower", "upper"))
    baselines = predict_baselines(export, until, actual.index, as_of)

    # Half of the open cases miss this deadline. With `until`, those that never get there count.
    deadline = as_of + actual.median() * DAY
    is_overdue = ~(ends <= deadline)[~(ends <= as_of)]
    overdue = predictor.predict_overdue(export, deadline, as_of=as_of)[is_overdue.index]
    return {
        "Log": name,
        "Until": until or "end",
        "Export": date,
        "Open": len(actual),
        "MAE": (median - actual).abs().mean(),
        "Baseline": (baselines[0] - actual).abs().mean(),
        "Less idle": (baselines[1] - actual).abs().mean(),
        "Coverage": actual.between(lower, upper).mean(),
        "Brier": ((overdue - is_overdue) ** 2).mean(),
        "Constant": is_overdue.var(ddof=0),
        "Training CPU seconds": seconds,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validation", action="store_true")
    date_index = int(parser.parse_args().validation)
    rows = [measure_export(name, until, dates[date_index]) for name, until, *dates in EXPORTS]
    print(pd.DataFrame(rows).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
