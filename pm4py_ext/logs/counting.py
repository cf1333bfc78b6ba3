"""A log's variants and their counts, whether it is in memory or spread over a cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext.logs.encoding import EncodedLog, encode_labels, encode_log
from pm4py_ext.logs.keys import ColumnKeys, Label, Log, get_label_sort_key
from pm4py_ext.logs.partitioned import (
    Collection,
    PartitionedLog,
    as_task,
    compute_tasks,
    strip_categories,
)
from pm4py_ext.logs.sequences import Variants, compute_starts, find_variants
from pm4py_ext.logs.tables import is_partitioned


@dataclass(frozen=True, eq=False, repr=False)
class MergedLog:
    """What came back from the partitions of a Dask frame, numbered as in an `EncodedLog`.

    `case_ids` and `variants.of_case` are empty unless the cases were asked for by name.
    """

    activities: tuple[Label, ...]
    variants: Variants
    case_ids: pd.Index
    case_id_key: str
    frame: Collection


CountedLog: TypeAlias = EncodedLog | MergedLog


def count_variants(
    log: Log,
    keys: ColumnKeys,
    *,
    role: str = "log",
    named: bool = False,
    allow_empty: bool = False,
    allow_empty_traces: bool = False,
    allow_duplicate_ids: bool = False,
) -> CountedLog:
    """`encode_log` for work that needs only variants, and so can take a Dask frame too.

    `keys` names the case, activity and time columns. `named` asks for each case's id and variant.
    """
    if not is_partitioned(log):
        return encode_log(
            log,
            keys,
            role=role,
            allow_empty=allow_empty,
            allow_empty_traces=allow_empty_traces,
            allow_duplicate_ids=allow_duplicate_ids,
        )
    source = PartitionedLog(log, keys, role)
    parts = compute_tasks(
        source.persist_partitions(partial(summarize_variants, named=named), allow_empty=allow_empty)
    )
    parts = parts or [summarize_variants(source.encode_empty(), named=named)]
    activities, variants, merged_numbers = merge_variants([part[:2] for part in parts])
    ranks, case_ids, _ = encode_labels(pd.concat([ids for _, _, ids in parts]))
    of_case = np.empty(len(ranks), dtype=np.int64)
    of_case[ranks] = np.concatenate(
        [numbers[own.of_case] for numbers, (_, own, _) in zip(merged_numbers, parts, strict=True)]
    )
    variants = replace(variants, of_case=of_case)
    return MergedLog(activities, variants, source.as_case_ids(case_ids), keys[0], log)


def summarize_variants(
    log: EncodedLog, *, named: bool = False
) -> tuple[tuple[Label, ...], Variants, pd.Series]:
    """What a worker sends: activities, variants and, if `named`, case ids."""
    if named:
        return log.activities, log.variants, strip_categories(log.case_ids)
    return log.activities, drop_case_mapping(log.variants), pd.Series([], dtype=object)


def drop_case_mapping(variants: Variants) -> Variants:
    """The variants and their counts alone."""
    return replace(variants, of_case=np.empty(0, dtype=np.int64))


def merge_variants(
    parts: Sequence[tuple[Sequence[Any], Variants]],
    order: Callable[[Any], Any] = get_label_sort_key,
) -> tuple[tuple[Any, ...], Variants, list[NDArray[np.int64]]]:
    """Add up variants that each have their own labels for the codes.

    Returns all labels, sorted by `order`; the variants, without their cases; and for each part
    the new numbers of its variants.
    """
    labels = tuple(sorted({label for own, _ in parts for label in own}, key=order))
    code_of = {label: code for code, label in enumerate(labels)}
    codes = [np.array([code_of[x] for x in own], dtype=np.int32)[v.codes] for own, v in parts]
    lengths = np.concatenate([variants.lengths for _, variants in parts])
    merged = find_variants(compute_starts(lengths), np.concatenate(codes))
    counts = np.zeros(len(merged), dtype=np.int64)
    np.add.at(counts, merged.of_case, np.concatenate([variants.counts for _, variants in parts]))
    numbers = np.split(merged.of_case, np.cumsum([len(variants) for _, variants in parts])[:-1])
    return labels, drop_case_mapping(replace(merged, counts=counts)), numbers


def select_case_events(log: CountedLog, cases: NDArray[np.int64]) -> pd.DataFrame | Collection:
    """The rows of these cases, with all their columns. A Dask frame gives a lazy Dask frame."""
    if isinstance(log, EncodedLog):
        return log.select_cases(cases).to_frame()
    case_ids = as_task(strip_categories(log.case_ids.take(cases)))
    keep = partial(_select_rows_of_cases, log.case_id_key)
    return log.frame.map_partitions(keep, case_ids, meta=log.frame._meta, align_dataframes=False)


def _select_rows_of_cases(
    case_id_key: str, rows: pd.DataFrame, case_ids: pd.Series
) -> pd.DataFrame:
    # This is `isin`, which for text would convert the ids one by one in every partition.
    of_row, own = rows[case_id_key].factorize()
    codes, _ = pd.concat([case_ids, strip_categories(own)]).factorize()
    return rows[np.append(codes[len(case_ids) :] < len(case_ids), False)[of_row]]
