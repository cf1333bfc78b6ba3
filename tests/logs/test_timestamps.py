from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pm4py_ext as px
from pm4py_ext.logs.timestamps import as_datetimes, parse_clear_datetimes


def parse_dates(*values, **options):
    return as_datetimes(pd.Series(values), "when", **options).tolist()


@given(
    st.lists(st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)), max_size=4),
    st.sampled_from(
        ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d.%m.%y", "%m/%d/%Y", "%d-%b-%Y", "%B %d, %Y"]
    ),
    st.sampled_from(["", " %H:%M", "T%H:%M:%S", " %H:%M:%S,%f", ", %I:%M:%S %p"]),
)
def test_usual_spellings_equal_strptime(datetimes, day, clock):
    texts = [value.strftime(day + clock) for value in [datetime(2011, 1, 13), *datetimes]]
    assert parse_dates(*texts) == [datetime.strptime(text, day + clock) for text in texts]


def test_one_date_settles_the_whole_column():
    assert parse_dates("05-01-2011", "13-01-2011") == [datetime(2011, 1, 5), datetime(2011, 1, 13)]
    assert parse_dates("05-01-2011", "01-13-2011") == [datetime(2011, 5, 1), datetime(2011, 1, 13)]


@pytest.mark.parametrize(
    "values",
    [
        ["05.01.2011"],
        ["13/01/2011", "01/13/2011"],
        ["24/01/13", "24/01/31"],
        ["13-01-11"],
        ["soon"],
        [40548.5],
        ["10:30"],
        ["2024-01-05 25:00 PM"],
        ["2024-01-05 13:00 AM"],
        ["2024-01-05 24:01"],
    ],
)
def test_unclear_dates_name_the_option(values):
    with pytest.raises(px.LogError, match=r"'when'.*timestamp_format"):
        parse_dates(*values)


@pytest.mark.parametrize(
    ("value", "timestamp_format"),
    [("05/01/2011 12h", "%d/%m/%Y %Hh"), ("40548,5", "excel"), (1294228800, "unix")],
)
def test_stated_formats(value, timestamp_format):
    assert parse_dates(value, pattern=timestamp_format) == [datetime(2011, 1, 5, 12)]


def test_offsets_give_exact_instants():
    an_hour_east = timezone(timedelta(hours=1))
    values = ["2011-01-05 11:00+01:00", "2011-01-05T10:00Z", "2011-01-05 10:00:00 UTC"]
    values += ["2011-01-05 05:00:00 -0500", datetime(2011, 1, 5, 11, tzinfo=an_hour_east)]
    assert set(parse_dates(*values)) == {datetime(2011, 1, 5, 10, tzinfo=UTC)}


def test_date_objects_and_gaps():
    assert parse_dates(date(2011, 1, 5), None) == [datetime(2011, 1, 5), pd.NaT]
    assert parse_dates(None, None) == [pd.NaT, pd.NaT]


@pytest.mark.parametrize("value", ["2020-10-25 02:30", "2020-03-29 02:30"])
def test_a_clock_change_is_not_guessed_at(value):
    with pytest.raises(px.LogError, match="clock change"):
        parse_dates(value, timezone=ZoneInfo("Europe/Berlin"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("31/01/24", "2024-01-31"),
        ("20240105093000", "2024-01-05 09:30"),
        ("202401050930", "2024-01-05 09:30"),
        ("20240105T093000Z", "2024-01-05 09:30Z"),
        ("2024-12-31T24:00:00Z", "2025-01-01 00:00Z"),
        ("Saturday, January 6, 2024 12:05 AM", "2024-01-06 00:05"),
        ("06-JAN-2024 09.30.00.250000 PM", "2024-01-06 21:30:00.25"),
        ("2024-01-05 14:00 PM", "2024-01-05 14:00"),
        ("9999-12-31 23:59:59.9999999", "9999-12-31 23:59:59.999999"),
        ("31.12.9999", "9999-12-31"),
        ("0001-01-01 0:00", "0001-01-01"),
    ],
)
def test_spellings_from_real_exports(text, expected):
    assert parse_dates(text) == [datetime.fromisoformat(expected)]


@pytest.mark.parametrize("marker", ["NA", "NULL", "\\N", "NaT", "n/a", " ", "0000-00-00 00:00:00"])
@pytest.mark.parametrize("timestamp_format", [None, "%d.%m.%Y"])
def test_missing_value_markers(marker, timestamp_format):
    parsed = parse_dates(marker, "13.01.2011", pattern=timestamp_format)
    assert parsed == [pd.NaT, datetime(2011, 1, 13)]


@pytest.mark.parametrize(
    "values",
    [["1.13.20"], ["20240106"], ["05/01/2024"], ["2024-01-05", "soon"], ["May"], [None], []],
)
def test_unclear_attribute_is_not_converted(values):
    assert parse_clear_datetimes(pd.Series(values, dtype=object)) is None


def test_an_impossible_date():
    with pytest.raises(px.LogError, match="2011-02-30"):
        parse_dates("2011-02-30")
