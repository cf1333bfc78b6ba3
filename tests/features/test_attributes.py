import numpy as np
import pandas as pd
import pytest

import pm4py_ext as px
from tests.features.orders import learn_log_schema
from tests.odd_logs import ACTIVITY, CASE, TIME

LOG = px.simulate_procurement_log(300)
CASES = LOG.groupby(CASE)
CASE_INDEX = CASES.ngroup()
VARIANT = pd.factorize(CASES[ACTIVITY].transform("".join))[0]
NOISE = np.where(CASE_INDEX % 2, "p", "q")
DURATION = CASES[TIME].transform(np.ptp)


def format_test_id(value):
    return value if isinstance(value, str) else ""


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("ticket", "T" + LOG[CASE], "identifier: 300 distinct values in 300 cases"),
        ("uid", "e" + LOG.index.astype(str), "identifier"),
        ("OrderNo", 7 * CASE_INDEX + 1000, "identifier"),
        ("@@case_index", CASE_INDEX, "identifier"),
        ("case_index", CASE_INDEX, "identifier"),
        ("line", LOG.index, "identifier"),
        ("due", LOG[TIME], "date"),
        ("due", LOG[TIME].dt.date, "date"),
        ("due", LOG[TIME].dt.strftime("%d.%m.%Y %H:%M"), "date"),
        ("due", LOG[TIME].dt.strftime("%Y-%m-%d").where(CASE_INDEX % 2 == 0, "NULL"), "date"),
        ("due", (LOG[TIME] + pd.Timedelta(days=3650)).dt.strftime("%Y-%m-%d"), "date"),
        ("due", LOG[TIME].dt.strftime("%Y%m%d").astype(int), "date"),
        ("due", LOG[TIME].dt.as_unit("ms").astype(int), "date"),
        ("Variant index", VARIANT, "variant"),
        ("case:kind", VARIANT, "variant"),
        ("later", CASES[ACTIVITY].shift(-1), "next activity"),
        ("case:x", CASES[ACTIVITY].transform("size"), "length"),
        ("x", CASES[TIME].transform("max") - LOG[TIME], "time still to come"),
        ("case:x", DURATION.dt.total_seconds() / 60, "duration"),
        ("case:duration_days", DURATION.dt.days, "duration"),
        ("case:sum", CASES["delivery_days"].transform("last"), "delivery_days"),
        ("task", LOG[ACTIVITY], "repeats the activity"),
        ("empty", np.nan, "no values"),
    ],
    ids=format_test_id,
)
def test_identifiers_dates_and_copies_of_the_trace_are_excluded(name, values, expected):
    log = LOG.assign(**{name: values})
    ((excluded, reason),) = learn_log_schema(log).excluded.items()
    assert excluded == name
    assert expected in reason
    assert learn_log_schema(log, attributes=[name]).columns == [name]
    assert name in learn_log_schema(log, include=[name]).columns


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("case:marital_status", NOISE),
        ("case:finalResult", NOISE),
        ("status", np.where(LOG.index % 2, "p", "q")),
        ("case:variant", NOISE),
        ("case:next_step", NOISE),
        ("case:duration", CASE_INDEX % 7),
        ("case:price", CASE_INDEX * 1.37),
        ("case:number_of_items", CASE_INDEX * 3),
        ("customer_id", CASE_INDEX % 40),
        ("case:tender", CASES[ACTIVITY].transform(lambda a: "Run Tender" in set(a))),
        ("tags", [["a", "b"]] * len(LOG)),
    ],
    ids=format_test_id,
)
def test_a_name_alone_excludes_nothing(name, values):
    assert learn_log_schema(LOG.assign(**{name: values})).excluded == {}


def list_numeric_columns(schema):
    return {a.name for a in schema.attributes if a.categories is None and not a.period_days}


def test_quantities_are_numbers_whatever_their_names():
    values = np.random.default_rng(0).integers(0, 5000, 300)[CASE_INDEX]
    names = {"cost_per_user", "org_size", "lines_of_code", "risk_index"}
    assert names < list_numeric_columns(
        learn_log_schema(LOG.assign(**dict.fromkeys(names, values)))
    )


@pytest.mark.parametrize("marker", ["NA", "NULL", "?", ""])
def test_amounts_as_text_with_a_missing_value_marker_are_numbers(marker):
    log = LOG.assign(price=(CASE_INDEX * 1.5).astype(str).where(CASE_INDEX % 5 > 0, marker))
    assert "price" in list_numeric_columns(learn_log_schema(log))


@pytest.mark.parametrize("codes", [["4000-10-01", "4000-10-02"], ["10-20-30", "10-20-40"]])
def test_codes_that_look_like_dates_are_categories(codes):
    schema = learn_log_schema(LOG.assign(account=np.take(codes, CASE_INDEX % 2)))
    assert schema.attributes[0].categories == tuple(codes)


def test_text_is_read_as_numbers_unless_it_holds_codes():
    digits = CASE_INDEX.astype(str)
    log = LOG.assign(price=digits + "0", padded="0" + digits.str[0], clerk_id=CASE_INDEX % 40)
    schema = learn_log_schema(log[CASE_INDEX > 0], categorical="quantity", exclude=["amount"])
    assert list_numeric_columns(schema) == {"price", "delivery_days", "quality_score"}
    assert schema.excluded == {"amount": "named in exclude"}


def test_calendar_attributes_can_be_excluded_and_requested():
    assert "time:day_of_week" in learn_log_schema(LOG).names
    assert "time:day_of_week" not in learn_log_schema(LOG, exclude=["time:day_of_week"]).names
    assert "time:day_of_year" in learn_log_schema(LOG, attributes=["time:day_of_year"]).names


@pytest.mark.parametrize("option", ["attributes", "exclude", "categorical", "include"])
def test_an_unknown_column_is_an_error(option):
    with pytest.raises(px.LogError, match=f"'amuont'.*{option}"):
        learn_log_schema(LOG, **{option: ["amuont"]})


def test_a_column_in_both_include_and_exclude_is_an_error():
    with pytest.raises(px.OptionError, match="amount"):
        learn_log_schema(LOG, include="amount", exclude="amount")
