"""Logs whose cases span partitions, and whose ties show any change in the order of rows."""

import dask
import dask.dataframe as dd
import pandas as pd

import pm4py_ext as px
from tests.odd_logs import CASE, TIME


def scramble_log(log, tick="1D"):
    """The log with many ties, and its rows in random order."""
    return log.assign(**{TIME: log[TIME].dt.floor(tick)}).sample(frac=1, random_state=0)


def simulate_purchases(cases=150):
    return scramble_log(px.simulate_procurement_log(cases))


def partition_frame(frame, parts=3):
    """The frame in slices of its rows, with an empty partition among them."""
    size = len(frame) // parts + 1
    slices = [frame.iloc[start : start + size] for start in range(0, size * parts, size)]
    slices.insert(1, frame.iloc[:0])
    return dd.from_map(lambda rows: rows, slices, meta=frame.iloc[:0], enforce_metadata=False)


def build_both_frames(frame, parts=3):
    """A Dask frame, and the pandas frame that it stands for."""
    spread = partition_frame(frame, parts)
    return spread, spread.compute()


def assert_same_rows(collections, pandas_results):
    """Equality of lazy results with those of pandas, once the cases are in order."""
    computed = dask.compute(*collections)
    for lazy, actual, expected in zip(collections, computed, pandas_results, strict=True):
        assert isinstance(lazy, dd.Series if isinstance(expected, pd.Series) else dd.DataFrame)
        by_index = expected.index.name == CASE
        actual = pd.DataFrame(actual).sort_values(CASE, kind="stable", ignore_index=not by_index)
        pd.testing.assert_frame_equal(actual, pd.DataFrame(expected))
        assert pd.DataFrame(lazy._meta).dtypes.equals(actual.dtypes)
