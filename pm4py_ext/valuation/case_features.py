"""Each case's duration and attribute values, in a form that partitions compute independently."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from pm4py_ext.logs.counting import CountedLog
from pm4py_ext.logs.encoding import SECOND, EncodedLog
from pm4py_ext.logs.keys import CASE_PREFIX, ColumnKeys
from pm4py_ext.logs.partitioned import PartitionedLog, compute_tasks, strip_categories
from pm4py_ext.valuation.descriptors import count_items
from pm4py_ext.valuation.transitions import Floats, Integers

#: The most attributes whose mix a sample keeps. Case attributes come first, then by name.
MAX_ATTRIBUTE_COUNT = 24
#: An attribute's values are hashed into this many buckets.
_BUCKET_COUNT = 509
#: Numbers below this size are rounded to eighths, and larger ones are binned by their logarithm.
_MAX_EXACT_NUMBER, _BINS_PER_DOUBLING = 16, 2
_START_BIN_NANOSECONDS = 30 * 86_400 * SECOND


class CaseFeatures(NamedTuple):
    #: In seconds, or None for a log without times.
    durations: Floats | None
    #: For each attribute, and for the start time, a row of counts by bucket for each case.
    attributes: list[sparse.csr_array]


def read_case_features(log: CountedLog, keys: ColumnKeys) -> CaseFeatures:
    if isinstance(log, EncodedLog):
        return _compute_features(log, _choose_columns(log.table.columns, keys))
    columns = _choose_columns(list(log.frame.columns), keys)
    tasks = PartitionedLog(log.frame, keys).persist_partitions(
        lambda part: (strip_categories(part.case_ids), *_compute_features(part, columns)), columns
    )
    case_ids, durations, attributes = zip(*compute_tasks(tasks), strict=True)
    order = pd.Index(pd.concat(case_ids)).get_indexer(strip_categories(log.case_ids))
    return CaseFeatures(
        None if durations[0] is None else np.concatenate(durations)[order],
        [sparse.vstack(parts, "csr")[order] for parts in zip(*attributes, strict=True)],
    )


def _choose_columns(columns: list[Any], keys: ColumnKeys) -> list[Hashable]:
    # pm4py's own columns start with "@@", and repeat the row order.
    names = [name for name in columns if name not in keys and not str(name).startswith("@@")]
    names.sort(key=lambda name: (not str(name).startswith(CASE_PREFIX), str(name)))
    return names[:MAX_ATTRIBUTE_COUNT]


def _compute_features(log: EncodedLog, columns: list[Hashable]) -> CaseFeatures:
    cases, firsts = np.arange(log.case_count), log.starts[:-1]
    durations, attributes = None, []
    if log.times is not None:
        durations = (log.times[log.starts[1:] - 1] - log.times[firsts]) / SECOND
        attributes.append(_count_buckets(log, cases, log.times[firsts] // _START_BIN_NANOSECONDS))
    for name in columns:
        is_case_attribute = str(name).startswith(CASE_PREFIX)
        column = log.table.get_column(name)
        if is_case_attribute:
            rows, buckets = cases, _hash_values(column.take(log.rows[firsts]))
        else:
            rows, buckets = log.case_of_event, _hash_values(column)[log.rows]
        attributes.append(_count_buckets(log, rows[buckets >= 0], buckets[buckets >= 0]))
    return CaseFeatures(durations, attributes)


def _hash_values(column: pd.Series) -> Integers:
    """Each value's bucket, or -1 for a missing value or a time."""
    if column.dtype.kind in "mM":
        return np.full(len(column), -1)
    try:
        codes, values = column.factorize()
    except TypeError:
        codes, values = column.astype(str).factorize()
    if pd.api.types.infer_dtype(values) in ("integer", "floating", "mixed-integer-float"):
        numbers = np.nan_to_num(values.to_numpy(dtype=float)) + 0.0
        sizes = np.log2(np.maximum(np.abs(numbers), _MAX_EXACT_NUMBER))
        bins = np.sign(numbers) * (_MAX_EXACT_NUMBER + np.floor(_BINS_PER_DOUBLING * sizes))
        hashes = np.rint(8 * np.where(np.abs(numbers) < _MAX_EXACT_NUMBER, numbers, bins))
    else:
        hashes = pd.util.hash_array(values.astype(str).to_numpy(dtype=object), categorize=False)
    return np.append((hashes % _BUCKET_COUNT).astype(np.int64), -1)[codes]


def _count_buckets(log: EncodedLog, cases: Integers, buckets: Integers) -> sparse.csr_array:
    counts = count_items(cases, buckets % _BUCKET_COUNT, log.case_count)
    counts.resize(log.case_count, _BUCKET_COUNT)
    return counts
