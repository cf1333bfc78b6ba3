"""The cases of a Dask frame that drift detection reads, selected on the workers."""

from collections.abc import Hashable
from functools import partial

import numpy as np
import pandas as pd

from pm4py_ext.features.options import FeatureOptions
from pm4py_ext.logs.encoding import EncodedLog
from pm4py_ext.logs.keys import ColumnKeys
from pm4py_ext.logs.partitioned import Collection, PartitionedLog, compute_tasks

#: At this size, sampling error is far below the smallest change that is reported.
MAX_EVENT_COUNT = 5_000_000


def collect_sample(frame: Collection, keys: ColumnKeys, features: FeatureOptions) -> pd.DataFrame:
    """All cases, or those of about `MAX_EVENT_COUNT` events that a hash of the case id selects."""
    log = PartitionedLog(frame, keys)
    columns = list(log.table.columns)
    if features.attributes is not None:
        named = {*log.key_columns, *features.attributes, *features.exclude, *features.include}
        columns = [name for name in columns if name in named or name in features.categorical]
    select = partial(_select_cases, columns, MAX_EVENT_COUNT / max(len(frame), 1))
    return pd.concat(compute_tasks(log.persist_partitions(select, columns)))


def _select_cases(columns: list[Hashable], share: float, log: EncodedLog) -> pd.DataFrame:
    hashes = pd.util.hash_pandas_object(log.case_ids, index=False).to_numpy()
    # The low bits of the hash may have decided the partition.
    return log.select_cases(np.flatnonzero(hashes >> 32 < share * 2**32)).to_frame()[columns]
