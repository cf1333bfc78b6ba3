import gzip
import io
from datetime import datetime

import openpyxl
import pandas as pd
import pm4py
import pyarrow as pa
import pyarrow.parquet
import pytest

import pm4py_ext as px
from tests.odd_logs import ACTIVITY, AWKWARD_LABELS, CASE, TIME, build_log
from tests.public_data import get_public_path

CLEAN = (
    "case,activity,time,amount\n"
    "01,Accès refusé,2011-01-05 09:30:00,1234.5\n"
    "01,Prüfung für Müller,2011-01-13 14:00:00,\n"
    "1,NA,2011-02-01 00:00:00,7\n"
    "NA,Accès refusé,2011-02-02 00:15:00,0.25\n"
)
GERMAN_EXCEL = (
    "Export vom 3.3.2011;;;\r\n;;;\r\nFall-ID ;Aktivität;Zeitstempel;amount\r\n"
    "01;Prüfung für Müller;13.01.2011 14:00;\r\n01;Accès refusé;05.01.2011 09:30;1.234,5\r\n;;;\r\n"
    "1;NA;01.02.2011;7\r\nNA;Accès refusé;02.02.2011 00:15;0,25\r\n"
)
US_EXCEL = (
    "Case ID,Activity,Complete Timestamp,amount\n"
    '01,Accès refusé,1/5/2011 9:30 AM,"1,234.5"\n01,Prüfung für Müller,1/13/2011 2:00 PM,#N/A\n'
    "1,NA,2/1/2011 12:00 AM,7\nNA,Accès refusé,2/2/2011 12:15 AM,0.25\n"
)


@pytest.fixture
def read_content(tmp_path):
    def read_content(content, name="log.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return px.read_log(path, **options)

    return read_content


def test_a_clean_file(read_content):
    log = read_content(CLEAN)
    assert list(log) == [CASE, ACTIVITY, TIME, "amount"]
    assert log[CASE].tolist() == ["01", "01", "1", "NA"]
    assert log[TIME][1] == pd.Timestamp("2011-01-13 14:00", tz="UTC")
    assert log["amount"].fillna(-1).tolist() == [1234.5, -1, 7, 0.25]
    assert pm4py.get_start_activities(log) == {"Accès refusé": 2, "NA": 1}


@pytest.mark.parametrize(
    "content",
    [
        GERMAN_EXCEL.encode("cp1252"),
        US_EXCEL.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n1,", "\ncase,activity,time,amount\n1,"),
        CLEAN.replace("\n1,", '\n\ufeff"case","activity","time","amount"\n1,'),
        CLEAN.replace(",Accès refusé,", ', "Accès refusé" ,'),
        CLEAN.replace("\n1,", "\n   \n\n1,"),
        CLEAN.replace(",", ", ").replace("\n", ",\n"),
        CLEAN.replace("è", "e\u0300"),
        CLEAN.replace("s r", "s\u00a0r").replace("Müller", "Müller\0"),
        CLEAN.replace("1234.5", '"$1,234.50"').replace(",7", ",$7").replace("0.25", "$0.25"),
        '"A title\non two lines"\n' + CLEAN,
        CLEAN.replace("case,activity,time", "_CASE_KEY,ACTIVITY_EN,EVENTTIME"),
        CLEAN.replace("case,activity,time", "caseid,task,end_timestamp"),
        CLEAN.replace("case,activity,time", f"{CASE},{ACTIVITY},{TIME}"),
    ],
)
def test_files_as_people_save_them(read_content, content):
    pd.testing.assert_frame_equal(read_content(content), read_content(CLEAN))


def test_gzip_parquet_and_excel(read_content, tmp_path):
    clean = read_content(CLEAN)
    pd.testing.assert_frame_equal(read_content(gzip.compress(CLEAN.encode()), "LOG.CSV.GZ"), clean)
    pd.testing.assert_frame_equal(read_content(clean.to_parquet(), "log.parquet"), clean)
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Events")
    for row in [["Events of 2011"], [], ["Case", "Activity", "Time", "amount"]]:
        sheet.append(row)
    sheet.append(["01", "Accès refusé", datetime(2011, 1, 5, 9, 30), 1234.5])
    sheet.append(["01", "Prüfung für Müller", datetime(2011, 1, 13, 14), None])
    sheet.append([1, "NA", datetime(2011, 2, 1), 7])
    sheet.append(["NA", "Accès refusé", datetime(2011, 2, 2, 0, 15), 0.25])
    book.save(tmp_path / "log.xlsx")
    pd.testing.assert_frame_equal(px.read_log(tmp_path / "log.xlsx"), clean)
    book.copy_worksheet(sheet)
    book.save(tmp_path / "log.xlsx")
    with pytest.raises(px.LogError, match="sheet"):
        px.read_log(tmp_path / "log.xlsx")
    pd.testing.assert_frame_equal(px.read_log(tmp_path / "log.xlsx", sheet="Events"), clean)


def test_an_accent_far_into_a_large_file(read_content):
    content = "case,activity\n" + "1,Receive the order\n" * 20_000 + "1,Accès refusé à l'entrée\n"
    assert read_content(content.encode("cp1252"))[ACTIVITY].iloc[-1] == "Accès refusé à l'entrée"


def test_any_label_survives(read_content):
    labels = [label.strip() for label in AWKWARD_LABELS]
    assert read_content(build_log(labels).to_csv(index=False))[ACTIVITY].tolist() == labels


def test_codes_stay_text_and_flags_become_booleans(read_content):
    log = read_content(
        "case,task,zip,card,ok\n1,a,01234,4111111111111111111,TRUE\n1,b,56789,5,false\n"
    )
    assert log["zip"].tolist() == ["01234", "56789"]
    assert log["card"].tolist() == ["4111111111111111111", "5"]
    assert log["ok"].tolist() == [True, False]


def test_a_stray_word_among_numbers_is_named(read_content):
    rows = "".join(f"1,a,{amount}\n" for amount in [*range(20), "about 5"])
    with pytest.warns(UserWarning, match="'amount'.*'about 5'"):
        assert read_content("case,task,amount\n" + rows)["amount"].iloc[-1] == "about 5"


def test_a_number_that_fits_both_decimal_marks(read_content):
    content = "case;task;amount\n1;a;1.234\n1;b;12\n"
    with pytest.raises(px.LogError, match=r"'amount', '1\.234'.*decimal"):
        read_content(content)
    assert read_content(content, decimal=",")["amount"].tolist() == [1234, 12]
    assert read_content("case;task;amount;fee\n1;a;1.234;0,5\n")["amount"].tolist() == [1234]


def test_start_and_end_columns_settle_each_other(read_content):
    log = read_content("case,task,Start Timestamp,Complete Timestamp\n1,a,05/01/2011,13/01/2011\n")
    assert log["start_timestamp"][0] == pd.Timestamp("2011-01-05", tz="UTC")


@pytest.mark.filterwarnings("ignore:Column 'value' is kept as text")
@pytest.mark.parametrize(
    "values",
    [
        ["101,102", "7"],
        ["192.168.100.200"],
        ["1.13.20"],
        ["12E3", "45E678"],
        ["101 102"],
        ["20240106x"],
    ],
)
def test_unclear_text_stays_text(read_content, values):
    rows = "".join(f'1,a,2.5,"{value}"\n' for value in values)
    assert read_content("case,task,fee,value\n" + rows)["value"].tolist() == values


def test_explicit_decimal_applies_to_every_column(read_content):
    content = 'case,task,a,b,c\n1,a,"101,102",1.234,1.5\n'
    assert read_content(content, decimal=",").iloc[0, 2:].tolist() == [101.102, 1234, "1.5"]
    assert read_content(content, decimal=".").iloc[0, 2:].tolist() == [101102, 1.234, 1.5]


@pytest.mark.parametrize("decimal", [None, ","])
def test_workbook_cells_keep_their_type(tmp_path, decimal):
    book = openpyxl.Workbook()
    book.active.append(["case", "task", "time", "weight", "fee"])
    book.active.append([1, "a", datetime(2024, 1, 5, 9), 1.234, "1,5"])
    book.active.append([1, "b", "06.01.2024", 2.125, 1.234])
    book.save(tmp_path / "log.xlsx")
    log = px.read_log(tmp_path / "log.xlsx", decimal=decimal, timestamp_format="%d.%m.%Y")
    assert log[["weight", "fee"]].to_dict("list") == {"weight": [1.234, 2.125], "fee": [1.5, 1.234]}
    assert log[TIME].dt.strftime("%b %d %H").tolist() == ["Jan 05 09", "Jan 06 00"]


def test_parquet_integers_with_gaps_are_exact(read_content):
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(
        pa.table({"case": [1, 1], "task": ["a", "b"], "id": [2**53 + 1, None]}), buffer
    )
    assert read_content(buffer.getvalue(), "log.parquet")["id"].tolist() == [2**53 + 1, pd.NA]


@pytest.mark.parametrize(
    ("header", "late", "early"),
    [
        ("Datum;Uhrzeit", "13.01.2024;10:00", "13.01.2024;09:30"),
        ("Date;Hour", "2024-01-13 00:00:00;10:00", "2024-01-13 00:00:00;9:30"),
        ("Timestamp;Hour", "2024-01-13 10:00;10", "2024-01-13 09:30;9"),
        ("Created", "Jan 13, 2024 10:00 AM", "Jan 13, 2024 9:30 AM"),
        ("Created At;End Date", "2024-01-13 10:00;2024-02-01", "2024-01-13 09:30;2024-02-01"),
        ("Start Time;Completed At", "NA;2024-01-13 10:00", "2024-01-13 09:00;2024-01-13 09:30"),
        ("Time;_SORTING", "2024-01-13 09:30;10", "2024-01-13 09:30;9"),
    ],
)
def test_time_column_is_found(read_content, header, late, early):
    log = read_content(f"case;task;{header}\n1;late;{late}\n1;early;{early}\n")
    assert log[ACTIVITY].tolist() == ["early", "late"]
    assert log[TIME][0] == pd.Timestamp("2024-01-13 09:30Z")
    assert ("start_timestamp" in log) == header.startswith("Start")


def test_date_attribute_of_a_log_without_times(read_content):
    log = read_content("case,task,due\n1,b,2024-01-13\n1,a,NA\n2,a,2024-01-14\n")
    assert list(log) == [CASE, ACTIVITY, "due"]
    assert px.discover_poset_model(log).to_dict() == {"a": 0.5, "b;a": 0.5}


def test_varying_date_attribute_needs_timestamp_key_false(read_content):
    content = "case,task,due\n1,b,2024-01-14\n1,a,2024-01-13\n"
    with pytest.raises(px.LogError, match="timestamp_key=False"):
        read_content(content)
    assert read_content(content, timestamp_key=False)[ACTIVITY].tolist() == ["b", "a"]


def test_numbers_after_many_missing_value_markers(read_content):
    log = read_content("case,task,amount\n" + "1,a,NA\n" * 150 + "1,b,2.5\n")
    assert log["amount"].dropna().tolist() == [2.5]


@pytest.mark.parametrize("timezone", [None, "America/New_York", "Asia/Tokyo"])
def test_placeholder_dates_are_read(read_content, timezone):
    content = "case,task,time\n1,c,9999-12-31\n1,b,2024-01-13\n1,a,0001-01-01\n"
    assert read_content(content, timezone=timezone)[ACTIVITY].tolist() == ["a", "b", "c"]


def test_lifecycle_key(read_content):
    content = "case,task,registration_type\n1,a,start\n1,a,complete\n"
    assert len(read_content(content, lifecycle="complete", lifecycle_key="registration_type")) == 1
    with pytest.raises(px.LogError, match="'registration_type' as lifecycle_key"):
        read_content(content, lifecycle="complete")


@pytest.mark.parametrize("length", [80_000, 9 * 2**20])
def test_long_cell(read_content, length):
    log = read_content(f'case,task,blob\n1,a,"{"f0" * (length // 2)}"\n1,b,x\n')
    assert log["blob"].str.len().tolist() == [length, 1]


def test_ocel_errors_name_a_call_that_works(read_content):
    with pytest.raises(px.LogError, match=r"pm4py\.read_ocel2"):
        read_content("{}", "log.jsonocel")
    with pytest.raises(px.LogError, match="ocel_flattening"):
        px.split_log(pm4py.OCEL())


def test_joined_columns(read_content):
    log = read_content(
        "case,concept:name,status,Date,Time\n1,Accepted,Wait,2011-01-05,9:30\n",
        activity_key=["concept:name", "status"],
        timestamp_key=["date", "time"],
    )
    assert log[ACTIVITY][0] == "Accepted+Wait"
    assert log["original:concept:name"][0] == "Accepted"
    assert log[TIME][0] == pd.Timestamp("2011-01-05 09:30", tz="UTC")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("case,activity,time\n", "no (events|readable rows)"),
        (CLEAN.replace("1234.5", '"1234.5'), "never closed"),
        ('case,task,note\n1,a,"urgent\n1,b,\n1,c,24" monitor\n1,d,\n', "line 2 is never closed"),
        (
            "case,task,Start Time,Closed\n1,a,2024-01-05,2024-01-06\n1,b,2024-01-07,2024-01-08\n",
            "'Start Time', 'Closed' as timestamp_key",
        ),
        ("case,task,Date,Heure\n1,a,2024-01-05,09:30\n", r"\['Date', 'Heure'\] as timestamp_key"),
        ("case,task,Booked\n1,a,20240106\n1,b,20240105\n", "'Booked' as timestamp_key"),
        (CLEAN[:-18], "3 fields where the header has 4"),
        ("case,trace id,activity\n1,2,a\n", "'case', 'trace id'.*case_id_key"),
        ("case,activity,activity\n1,a,b\n", "activity_key"),
        ("order,activity\n1,a\n", "'order', 'activity' as case_id_key"),
        ("case,activity,booked\n1,a,2011-01-05\n", "'booked'.*timestamp_key"),
        ("case,activity,time\n1,a,05-01-2011\n", "timestamp_format"),
        ("case,activity,time\n1,a,2011-01-05\n1,,2011-01-06\n", r"1 row\(s\).*row 3"),
    ],
)
def test_unusable_files_name_the_cause(read_content, content, cause):
    with pytest.raises(px.LogError, match=cause):
        read_content(content)


@pytest.mark.parametrize("name", ["log.xlsx", "log.parquet", "log.csv.gz", "log.xes", "log.docx"])
def test_a_file_of_another_kind(read_content, name):
    with pytest.raises(px.LogError):
        read_content(CLEAN, name)


def test_a_missing_file(tmp_path):
    with pytest.raises(px.LogError, match=r"absent\.csv: No such file"):
        px.read_log(tmp_path / "absent.csv")


def test_the_production_log():
    log = px.read_log(get_public_path("logs/production.csv.gz"))
    assert (len(log), log[CASE].nunique(), log[ACTIVITY].nunique()) == (4503, 225, 24)
    assert (log["start_timestamp"] <= log[TIME]).all()
