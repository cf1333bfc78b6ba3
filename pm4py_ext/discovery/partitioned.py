"""Decision datasets of a Dask frame: one task learns the schema, and each partition applies it."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pm4py_ext._pickling import deserialize, serialize
from pm4py_ext.features.attributes import check_feature_options, widen_categories
from pm4py_ext.features.columns import sample_type_indices
from pm4py_ext.features.options import FeatureOptions
from pm4py_ext.features.state import StateSchema, find_frequent_activities
from pm4py_ext.logs.encoding import EncodedLog
from pm4py_ext.logs.keys import Label, get_label_sort_key
from pm4py_ext.logs.partitioned import Collection, PartitionedLog, compute_tasks, reduce_tasks

#: In a larger log, identifiers, dates and leakage are detected in a sample of about this size.
MAX_SAMPLED_EVENTS = 1_000_000

Tables: TypeAlias = dict[str, pd.DataFrame]
TableBuilder: TypeAlias = Callable[[StateSchema, EncodedLog], Tables]


def build_partitioned_datasets(
    log: PartitionedLog,
    learn_schema: Callable[..., StateSchema],
    build_tables: TableBuilder,
    options: FeatureOptions,
) -> dict[str, Collection]:
    """A lazy frame for each of the tables that `build_tables` makes of a schema and a log."""
    check_feature_options(log.encode_empty(), options)
    listed = log.table.columns if options.attributes is None else options.attributes
    selected = {*listed, *options.include}.difference(options.exclude, log.key_columns)
    columns = [name for name in log.table.columns if name in selected]
    # The sample has only these columns, so its options can name no other.
    sample_options = FeatureOptions(
        None if options.attributes is None else tuple(columns),
        categorical=tuple(name for name in options.categorical if name in selected),
        include=tuple(name for name in options.include if name in selected),
    )
    share = MAX_SAMPLED_EVENTS / max(len(log.frame), 1)
    sample = partial(_sample_partition, log.key_columns, columns, share)
    samples = log.persist_partitions(sample, columns)
    learn = partial(learn_schema, options=sample_options)
    reduce = partial(_learn_from_samples, log.encode, learn, serialize(build_tables))
    ((schema, metas),) = compute_tasks([reduce_tasks(reduce, samples)])

    case_ids = log.table.get_column(log.key_columns[0])
    metas = {place: table.astype({case_ids.name: case_ids.dtype}) for place, table in metas.items()}
    build = partial(_build_partition_tables, build_tables, schema, metas)
    tables = log.map_partitions(build, schema.columns, pd.Series(dtype=object))
    return {
        place: tables.map_partitions(_get_table, place, meta=meta, enforce_metadata=False)
        for place, meta in metas.items()
    }


def _sample_partition(
    keys: list[str], columns: list[Hashable], share: float, log: EncodedLog
) -> tuple[pd.DataFrame, dict[Label, int]]:
    """About `share` of the cases, and each activity's event count in the whole partition."""
    hashes = pd.util.hash_pandas_object(log.case_ids, index=False).to_numpy()
    # The low bits of this hash may have determined the partition.
    is_sampled = (hashes >> 32) / 2**32 < share
    # However rare a column's values are, it must get the type that it has in the whole log.
    for name in columns:
        is_sampled[log.case_of_event[sample_type_indices(log.get_column(name))]] = True
    is_sampled[0] = True
    events = log.select_cases(np.flatnonzero(is_sampled)).to_frame()
    counts = dict(zip(log.activities, np.bincount(log.codes).tolist(), strict=True))
    return events[[*keys, *columns]], counts


def _learn_from_samples(
    encode: Callable[[pd.DataFrame], EncodedLog],
    learn: Callable[[EncodedLog], StateSchema],
    serialized_builder: bytes,
    samples: list[tuple[pd.DataFrame, dict[Label, int]]],
) -> tuple[StateSchema, Tables]:
    """The schema of the whole log, and its tables without rows."""
    sample = encode(pd.concat([events for events, _ in samples]))
    activities = tuple(sorted({x for _, counts in samples for x in counts}, key=get_label_sort_key))
    totals = np.array([sum(counts.get(x, 0) for _, counts in samples) for x in activities])
    counted = find_frequent_activities(activities, totals)
    schema = replace(learn(sample), activities=activities, counted_activities=counted)
    tables = deserialize(serialized_builder)(schema, sample.select_cases(np.arange(1)))
    return schema, {place: table.iloc[:0] for place, table in tables.items()}


def _build_partition_tables(
    build_tables: TableBuilder, schema: StateSchema, metas: Tables, log: EncodedLog
) -> pd.Series:
    """A partition's tables, as the one value of a Series so that Dask can pass them on."""
    if not log.case_count:
        return pd.Series([metas])
    # The sample may lack some of this partition's categories.
    schema = replace(schema, attributes=widen_categories(schema.attributes, log))
    return pd.Series([build_tables(schema, log)])


def _get_table(tables: pd.Series, place: Any) -> pd.DataFrame:
    return tables.iloc[0][place]
