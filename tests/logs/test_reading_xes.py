import gzip

import pandas as pd
import pm4py
import pytest

import pm4py_ext as px
from tests.odd_logs import ACTIVITY, CASE, TIME
from tests.public_data import get_public_path


def format_event(activity, time=None, extra=""):
    time_element = f'<date key="time:timestamp" value="{time}"/>' if time else ""
    return f'<event><string key="concept:name" value="{activity}"/>{time_element}{extra}</event>'


def format_trace(name, *events):
    return f'<trace>{"".join(events)}<string key="concept:name" value="{name}"/></trace>'


def encode_document(*parts, encoding="UTF-8"):
    head = f'<?xml version="1.0" encoding="{encoding}"?><log xmlns="http://www.xes-standard.org/">'
    return f"{head}{''.join(parts)}</log>".encode(encoding)


@pytest.fixture
def read_content(tmp_path):
    def read_content(content, name="log.xes", **options):
        (tmp_path / name).write_bytes(content)
        return px.read_log(tmp_path / name, **options)

    return read_content


@pytest.mark.parametrize(
    "encoding", ["UTF-8", "UTF-16", "ISO-8859-1", "windows-1252", "utf8", "latin1"]
)
def test_declared_encodings_and_entities(read_content, encoding):
    log = read_content(
        encode_document(
            format_trace("01", format_event("Accès &amp; &lt;b&gt;")), encoding=encoding
        )
    )
    assert log.to_dict("list") == {CASE: ["01"], ACTIVITY: ["Accès & <b>"]}


def test_offsets_are_kept_and_naive_times_are_local(read_content):
    times = ["2020-03-29T03:00:00.000000001+02:00", "2020-03-29T01:00:00Z", "2020-03-29T01:30:00"]
    log = read_content(
        encode_document(format_trace(1, *map(format_event, "abc", times))), timezone="Europe/Berlin"
    )
    assert log[ACTIVITY].tolist() == ["c", "b", "a"]
    assert log[TIME].diff()[1:].tolist() == [pd.Timedelta("30min"), pd.Timedelta(1, "ns")]


def test_typed_nested_and_global_attributes(read_content):
    placeholder = '<global scope="event"><string key="note" value="__INVALID__"/></global>'
    first = (
        '<int key="n" value="1"/><boolean key="ok" value="1"/><int key="odd" value="x1"/>'
        '<string key="note" value="hi"><string key="concept:name" value="meta"/></string>'
        '<list key="items"><values><int key="id" value="4"/>'
        '<int key="id" value="5"/></values></list>'
    )
    second = '<float key="n" value="2.5"/><boolean key="ok" value="false"/>'
    log = read_content(
        encode_document(
            placeholder,
            format_trace(1, format_event("a", extra=first), format_event("b", extra=second)),
        )
    )
    assert log[ACTIVITY].tolist() == ["a", "b"]
    assert log["n"].tolist() == [1.0, 2.5]
    assert log["ok"].tolist() == [True, False]
    assert log.loc[0, ["odd", "note/concept:name", "items/id"]].tolist() == ["x1", "meta", "4; 5"]
    assert pd.isna(log["note"][1])


@pytest.mark.parametrize("encoding", ["Shift_JIS", "GBK"])
def test_multibyte_encodings(read_content, encoding):
    content = encode_document(format_trace(1, format_event("注文")), encoding=encoding)
    assert read_content(content)[ACTIVITY].tolist() == ["注文"]
    mislabelled = content.replace(encoding.encode(), b"UTF-8")
    assert read_content(mislabelled, encoding=encoding)[ACTIVITY].tolist() == ["注文"]
    with pytest.raises(px.LogError, match="Pass encoding"):
        read_content(mislabelled)


def test_integers_keep_their_value(read_content):
    extra = '<int key="big" value="9007199254740993"/><int key="signed" value="+5"/>'
    log = read_content(
        encode_document(format_trace(1, format_event("a", extra=extra), format_event("b")))
    )
    assert log["big"].tolist() == [9007199254740993, pd.NA]
    assert log["signed"][0] == 5


def test_roles_are_only_the_standard_keys(read_content):
    dates = ["startDate", "startTime", "End"]
    extra = "".join(f'<date key="{key}" value="2020-01-01T00:00:00Z"/>' for key in dates)
    extra += '<string key="Start" value="yes"/><string key="Resource" value="r"/>'
    log = read_content(
        encode_document(format_trace(1, format_event("a", "2021-01-01T00:00:00Z", extra)))
    )
    assert list(log) == [CASE, ACTIVITY, TIME, *dates, "Start", "Resource"]


def test_traces_with_one_name_stay_two_cases(read_content):
    with pytest.warns(UserWarning, match="renamed"):
        log = read_content(
            encode_document(format_trace(7, format_event("a")), format_trace(7, format_event("b")))
        )
    assert log[CASE].tolist() == ["7", "7 (trace 2)"]


def test_empty_traces_are_reported(read_content):
    with pytest.warns(UserWarning, match=r"1 trace\(s\) without events"):
        assert (
            len(read_content(encode_document(format_trace(1), format_trace(2, format_event("a")))))
            == 1
        )


def test_events_outside_traces(read_content):
    content = encode_document(format_event("a", extra='<string key="order" value="o1"/>'))
    assert read_content(content, case_id_key="order")[CASE].tolist() == ["o1"]


def test_no_cut_goes_unnoticed(read_content):
    content = encode_document(
        format_trace(1, format_event("a")), format_trace(2, format_event("b"))
    )
    for name, whole in [("log.xes", content), ("log.xes.gz", gzip.compress(content))]:
        for size in range(0, len(whole), 7):
            with pytest.raises(px.LogError, match="cut short"):
                read_content(whole[:size], name)


@pytest.mark.parametrize("name", ["sepsis", "helpdesk"])
@pytest.mark.filterwarnings("ignore")
def test_public_logs_equal_pm4py(name):
    path = get_public_path(f"logs/{name}.xes.gz")
    actual, expected = px.read_log(path), pm4py.read_xes(str(path))
    assert set(actual) == set(expected)
    # pm4py's own reader drops the offsets, which in these logs are at most two hours.
    assert (expected.pop(TIME) - actual.pop(TIME)).dt.total_seconds().isin([0, 3600, 7200]).all()
    for column in actual:
        assert actual[column].dropna().to_dict() == expected[column].dropna().to_dict()
