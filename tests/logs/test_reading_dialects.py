"""Random logs, written in random dialects, are read back equal."""

import csv
import io
import random
from datetime import datetime, timedelta

import openpyxl
import pandas as pd
import pytest

import pm4py_ext as px
from tests.odd_logs import ACTIVITY, CASE, TIME

HEADERS = [
    (CASE, ACTIVITY, TIME),
    ("Case ID", "Activity", "Complete Timestamp"),
    ("_CASE_KEY", "ACTIVITY_EN", "EVENTTIME"),
    (" caseid", "task ", "Completed At"),
]
DATE_FORMATS = ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%d-%b-%Y", "%b %d, %Y", "%Y%m%d"]
CLOCK_FORMATS = [" %H:%M:%S", "T%H:%M:%SZ", " %I:%M:%S %p", " %H:%M:%S.%f"]
LABELS = ["Prüfung für Müller", "NA", "a;b", "a,b", '24" screen', '"A" list', "two\nlines", "1.5"]
CODES = ["007", "12E3", "1.13.20", "101,102", "NULL"]


def generate_log(rng):
    """Sorted events with distinct times. January 13 settles day against month."""
    rows = []
    for case_id in rng.sample(["1", "01", "NA", "x y", "9007199254740993"], rng.randint(2, 5)):
        time = datetime(2024, 1, 13, 9)
        for _ in range(rng.randint(2, 6)):
            amount = rng.choice([None, rng.randint(-(10**8), 10**8) / 100])
            rows.append([case_id, rng.choice(LABELS), time, amount, rng.choice(CODES)])
            time += timedelta(seconds=rng.randint(1, 10**6))
    rows[0][3:] = [0.25, "007"]
    return rows


def shuffle_events(rng, rows):
    """The first row of each case comes first, because cases are returned in file order."""
    first_rows = {row[0]: row for row in reversed(rows)}
    others = [row for row in rows if row is not first_rows[row[0]]]
    return [*reversed(first_rows.values()), *rng.sample(others, len(others))]


def write_csv(rng, header, rows, path):
    time_format = rng.choice(DATE_FORMATS) + rng.choice(CLOCK_FORMATS)
    number_format = rng.choice([".2f", ",.2f"])
    marks = rng.choice([{}, str.maketrans(".,", ",.")])
    missing = rng.choice(["", "NA", "NULL", "#N/A"])
    cells = [
        [
            case_id,
            label,
            time.strftime(time_format),
            missing if amount is None else format(amount, number_format).translate(marks),
            code,
        ]
        for case_id, label, time, amount, code in rows
    ]
    cells.insert(rng.randint(1, len(cells)), rng.choice([[], header, [""] * len(header)]))
    text = io.StringIO()
    writer = csv.writer(
        text,
        delimiter=rng.choice(",;\t|"),
        lineterminator=rng.choice(["\n", "\r\n"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    writer.writerows([*rng.choice([[], [["Export"], []]]), header, *cells])
    path.write_bytes(text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])))


def write_xlsx(rng, header, rows, path):
    book = openpyxl.Workbook()
    for row in [*rng.choice([[], [["Export"], []]]), header, *rows]:
        book.active.append(row)
    book.save(path)


@pytest.mark.parametrize(
    ("write_file", "name", "log_count"), [(write_csv, "log.csv", 40), (write_xlsx, "log.xlsx", 5)]
)
def test_random_logs_are_read_back_equal(tmp_path, write_file, name, log_count):
    for seed in range(log_count):
        rng = random.Random(seed)
        rows = generate_log(rng)
        header = [*rng.choice(HEADERS), "amount", "code"]
        write_file(rng, header, shuffle_events(rng, rows), tmp_path / name)
        expected = pd.DataFrame(rows, columns=[CASE, ACTIVITY, TIME, "amount", "code"])
        expected[TIME] = expected[TIME].dt.tz_localize("UTC").dt.as_unit("us")
        pd.testing.assert_frame_equal(px.read_log(tmp_path / name), expected, obj=f"seed {seed}")
