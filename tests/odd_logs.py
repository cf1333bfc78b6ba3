"""The battery of odd logs that every public function taking a log must pass.

A test takes the `battery` fixture and hands it `call(log, **keys)`. The result must be the same
for each equivalent form of the plain log, so `call` returns something that holds no column names.
"""

import copy
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pm4py
import polars as pl
import pytest

import pm4py_ext as px

CASE, ACTIVITY, TIME = "case:concept:name", "concept:name", "time:timestamp"
AWKWARD_LABELS = [
    "a;b", "a,b", ">>", "EOS", "<script>alert(1)</script>", "=1+1", "it's \"x\"", "two\nlines",
    "審査", "$x$", "a:b", "NA", " padded ", "back\\slash", "(a*b)",
]  # fmt: skip
_ROUTES = ["abde", "acde", "abdbde", "acdf", "abe", "adce"]


def build_log(*traces, **case_attributes):
    """A frame with one case for each trace, and an hour between events.

    A trace is a sequence of activities; a tuple within it holds events that share a time.
    """
    rows = [
        (f"c{case:04}", activity, case * 24 + step, *(v[case] for v in case_attributes.values()))
        for case, trace in enumerate(traces)
        for step, block in enumerate(trace)
        for activity in (block if isinstance(block, tuple) else [block])
    ]
    names = [CASE, ACTIVITY, TIME, *(f"case:{name}" for name in case_attributes)]
    frame = pd.DataFrame(rows, columns=names)
    frame[TIME] = pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(frame[TIME], unit="h")
    return frame


def build_plain_log():
    """48 cases over the activities a to f, with a site, an amount and a resource.

    The first amount is above 50 in the cases that go on to b, so the log yields rules.
    """
    rng = np.random.default_rng(0)
    routes = rng.choice(_ROUTES, 48, p=[0.3, 0.3, 0.1, 0.1, 0.1, 0.1])
    frame = build_log(*routes, site=rng.choice(["north", "south"], 48).tolist())
    frame["amount"] = rng.integers(1, 100, len(frame)).astype(float)
    is_first, precedes_b = frame[ACTIVITY] == "a", frame[ACTIVITY].shift(-1) == "b"
    frame.loc[is_first, "amount"] = frame["amount"] // 2 + 51 * precedes_b
    frame["org:resource"] = rng.choice(["r1", "r2", "r3"], len(frame))
    return frame


@dataclass
class OddLog:
    log: object
    keys: dict = field(default_factory=dict)


def _rename_keys(frame):
    keys = {"case_id_key": "Case", "activity_key": "Step", "timestamp_key": "When"}
    return OddLog(frame.rename(columns={CASE: "Case", ACTIVITY: "Step", TIME: "When"}), keys)


def _change_column(column, change):
    return lambda frame: OddLog(frame.assign(**{column: change(frame[column])}))


def _drop_value(column):
    return _change_column(column, lambda values: values.mask(values.index == 7))


# The same events in another form: the result must equal the plain log's.
EQUIVALENT_FORMS = {
    "shuffled rows": lambda f: OddLog(f.sample(frac=1, random_state=1)),
    "own column names": _rename_keys,
    "reversed columns": lambda f: OddLog(f[f.columns[::-1]]),
    "repeated index": lambda f: OddLog(f.set_axis([0] * len(f))),
    "empty row": lambda f: OddLog(f.reindex([-1, *f.index])),
    "categories": _change_column(ACTIVITY, lambda a: pd.Categorical(a, list("zfedcba"))),
    "other zone": _change_column(TIME, lambda t: t.dt.tz_convert("Asia/Tokyo").dt.as_unit("s")),
    "event log": lambda f: OddLog(pm4py.convert_to_event_log(f)),
    "polars": lambda f: OddLog(pl.from_pandas(f)),
    "lazy polars": lambda f: OddLog(pl.from_pandas(f).lazy()),
}
# Other events, all valid: the call must work.
UNUSUAL_LOGS = {
    "ties": _change_column(TIME, lambda t: t.dt.floor("2h")),
    "integer ids": _change_column(CASE, lambda ids: ids.str[1:].astype(int)),
    "integer activities": _change_column(ACTIVITY, lambda a: a.map(ord)),
    "awkward labels": _change_column(
        ACTIVITY, lambda a: a.map(lambda x: AWKWARD_LABELS[ord(x) - 97])
    ),
    "more awkward labels": _change_column(
        ACTIVITY, lambda a: a.map(lambda x: AWKWARD_LABELS[ord(x) - 91])
    ),
    "missing attribute": _drop_value("amount"),
}
# Valid, but too little for some questions: the call must work or raise one of our errors.
MINIMAL_LOGS = {
    "one case": lambda f: OddLog(f[f[CASE] == "c0000"]),
    "no case": lambda f: OddLog(f.iloc[:0]),
    "one event a case": lambda f: OddLog(f.drop_duplicates(CASE)),
    "no times": lambda f: OddLog(f.drop(columns=TIME)),
}
# Invalid: the error must name the column.
INVALID_LOGS = {
    "missing case": (_drop_value(CASE), CASE),
    "missing activity": (_drop_value(ACTIVITY), ACTIVITY),
    "missing time": (_drop_value(TIME), TIME),
    "wrong key": (lambda f: OddLog(f, {"activity_key": "Task"}), "Task"),
}
BATTERY = [*EQUIVALENT_FORMS, *UNUSUAL_LOGS, *MINIMAL_LOGS, *INVALID_LOGS]


def assert_same(actual, expected):
    """Equality of nested results, up to rounding and the names of axes."""
    if isinstance(expected, pd.DataFrame):
        assert_same(actual.to_dict("split"), expected.to_dict("split"))
    elif isinstance(expected, pd.Series):
        assert_same(list(actual.items()), list(expected.items()))
    elif isinstance(expected, np.ndarray | pd.Index):
        assert_same(actual.tolist(), expected.tolist())
    elif isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        assert_same([actual[key] for key in expected], list(expected.values()))
    elif isinstance(expected, list | tuple):
        for item, expected_item in zip(actual, expected, strict=True):
            assert_same(item, expected_item)
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=1e-9, abs=1e-12, nan_ok=True)
    elif expected is None or expected is pd.NA or expected is pd.NaT:
        assert pd.isna(actual)
    else:
        assert actual == expected


def run_battery(name, call):
    """Check `call` on the odd log of this name, and that it leaves its input unaltered."""
    if name in INVALID_LOGS:
        make, column = INVALID_LOGS[name]
        odd = make(build_plain_log())
        with pytest.raises(px.LogError, match=column):
            call(odd.log, **odd.keys)
        return
    odd = (EQUIVALENT_FORMS | UNUSUAL_LOGS | MINIMAL_LOGS)[name](build_plain_log())
    before = copy.deepcopy(odd.log)
    try:
        result = call(odd.log, **odd.keys)
    except px.InputError:
        if name not in MINIMAL_LOGS:
            raise
    else:
        assert result is not None
        if name in EQUIVALENT_FORMS:
            assert_same(result, call(build_plain_log()))
    if isinstance(before, pd.DataFrame):
        pd.testing.assert_frame_equal(odd.log, before)
    elif name == "event log":
        assert [list(map(dict, t)) for t in odd.log] == [list(map(dict, t)) for t in before]
