"""The block words of a Dask frame, tiled partition by partition."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.conformance.posets.block_words import (
    BlockWords,
    check_concurrency_options,
    get_block_sort_key,
)
from pm4py_ext.conformance.posets.discovery import PosetOptions
from pm4py_ext.conformance.posets.model import PosetModel
from pm4py_ext.conformance.posets.poset import Poset
from pm4py_ext.logs.counting import drop_case_mapping, merge_variants
from pm4py_ext.logs.encoding import EncodedLog, require_column
from pm4py_ext.logs.keys import ColumnKeys, Log
from pm4py_ext.logs.partitioned import PartitionedLog, compute_tasks
from pm4py_ext.logs.sequences import Variants
from pm4py_ext.logs.tables import is_partitioned

CountedWords: TypeAlias = tuple[tuple[Poset, ...], Variants]


def read_block_words(
    poset_options: PosetOptions, source: Log | PosetModel, role: str = "log"
) -> BlockWords:
    """Block words without per-case data, so that the source can be a Dask frame."""
    if not is_partitioned(source):
        return poset_options.compute_block_words(source, role)
    log, columns = open_partitioned(poset_options, source, role)
    return merge_words(
        compute_tasks(log.persist_partitions(partial(_count_words, poset_options), columns))
    )[0]


def open_partitioned(
    poset_options: PosetOptions, frame: Log, role: str
) -> tuple[PartitionedLog, list[Hashable]]:
    """The frame, checked before any work starts, and the columns to read besides its keys."""
    check_concurrency_options(poset_options.concurrency, poset_options.tick)
    keys = ColumnKeys(
        poset_options.case_id_key, poset_options.activity_key, poset_options.timestamp_key
    )
    log = PartitionedLog(frame, keys, role)
    if poset_options.concurrency != "interval":
        return log, []
    require_column(log.table, poset_options.start_timestamp_key, "start_timestamp_key")
    return log, [poset_options.start_timestamp_key]


def merge_words(parts: Sequence[CountedWords]) -> tuple[BlockWords, list[NDArray[np.int64]]]:
    """The words of the whole log, and for each part the new indices of its words."""
    blocks, variants, values = merge_variants(parts, get_block_sort_key)
    return BlockWords(blocks, variants, variants.counts / variants.counts.sum(), None), values


def _count_words(poset_options: PosetOptions, log: EncodedLog) -> CountedWords:
    words = poset_options.compute_block_words(log)
    return words.blocks, drop_case_mapping(words.variants)
