"""One call of a predictor: its cases in batches, and the tables that it returns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pm4py_ext._progress import create_progress_bar
from pm4py_ext.errors import OptionError
from pm4py_ext.features.censoring import CensoringModel
from pm4py_ext.logs.encoding import SECOND, EncodedLog, encode_log
from pm4py_ext.logs.keys import ColumnKeys, Log
from pm4py_ext.logs.partitioned import PartitionedLog
from pm4py_ext.logs.tables import is_partitioned
from pm4py_ext.logs.timestamps import Moment, as_instant
from pm4py_ext.prediction.calibration import predict_calibrated_occurrence, shrink_estimates
from pm4py_ext.prediction.decoding import Decoder
from pm4py_ext.prediction.explanation import EXPLANATION_COLUMNS, explain_suffixes
from pm4py_ext.prediction.prefixes import Prefixes, read_prefixes
from pm4py_ext.prediction.suffixes import Floats

_RUNNER_UP_COUNT = 3
_PREDICTION_COLUMNS = {
    "suffix": object,
    "confidence": float,
    "probability": float,
    "runners_up": object,
    "end_probability": float,
}


@dataclass(frozen=True, eq=False)
class Query:
    """The validated options of one call of a predictor's method."""

    decoder: Decoder
    censoring: CensoringModel | None
    as_of: Moment | None
    show_progress_bar: bool | None
    needs_net: bool

    def apply_function(
        self, function: Callable[["Query", EncodedLog], Any], log: Log, keys: ColumnKeys
    ) -> Any:
        """`function` of the encoded log, or of each partition of a Dask frame."""
        if not is_partitioned(log):
            return function(self, encode_log(log, keys, allow_empty=True))
        guide = self.decoder.guide
        net_columns = guide.decision_net.schema.columns if self.needs_net else []
        query = replace(self, decoder=replace(self.decoder, n_jobs=1), show_progress_bar=False)
        return PartitionedLog(log, keys).map_partitions(
            partial(function, query), [*guide.schema.columns, *net_columns]
        )

    def iterate_batches(
        self, log: EncodedLog, with_distribution: bool = False
    ) -> Iterator[Prefixes]:
        """The whole cases of `log` as prefixes."""
        if not log.case_count:
            return
        prefixes = replace(read_prefixes(log, self.decoder.guide.schema), events=log.starts[1:] - 1)
        if self.needs_net:
            prefixes = self.decoder.guide.add_net_history(prefixes)
        prefixes = replace(prefixes, idle_seconds=self.compute_idle_seconds(log))
        batches = self.decoder.split_batches(prefixes, with_distribution)
        for batch in track_batches(batches, len(prefixes), self.show_progress_bar):
            yield self._add_idle_likelihoods(batch)

    def compute_idle_seconds(self, log: EncodedLog) -> Floats | None:
        """The seconds from each case's last event to `as_of`, or 0 after an outlier date."""
        if self.as_of is None:
            return None
        last_times = log.require_times("as_of")[log.starts[1:] - 1]
        as_of = as_instant(self.as_of, "as_of", log.timezone)
        is_late = last_times > as_of
        if self.censoring is not None:
            is_late &= ~self.censoring.date_range.extend_to(as_of).flag_outliers(last_times)
        if is_late.any():
            raise OptionError(
                f"Case {log.case_ids[is_late].tolist()[0]!r} has an event after as_of. "
                "Pass a later time, or cut the log with split_log_at."
            )
        return np.maximum(as_of / SECOND - last_times / SECOND, 0)

    def _add_idle_likelihoods(self, batch: Prefixes) -> Prefixes:
        if batch.idle_seconds is None or self.censoring is None:
            return batch
        survival = self.censoring.compute_survival(batch.log, batch.events, batch.idle_seconds)
        columns = {label: column for column, label in enumerate(self.censoring.activities)}
        order = [columns.get(label, -1) for label in self.decoder.guide.labels]
        return replace(batch, idle_likelihoods=survival[:, order])


def track_batches(batches: Iterator[Prefixes], total: int, show: bool | None) -> Iterator[Prefixes]:
    """`batches`, with a progress bar over their `total` prefixes."""
    with create_progress_bar(description="Suffixes", show=show, total=total) as bar:
        for batch in batches:
            yield batch
            bar.update(len(batch))


def predict_suffixes(query: Query, log: EncodedLog) -> pd.DataFrame:
    batches = query.iterate_batches(log, with_distribution=True)
    rows = [row for batch in batches for row in _predict_batch(query.decoder, batch)]
    return _build_table(rows, _PREDICTION_COLUMNS).set_axis(log.case_ids)


def predict_next_activities(query: Query, log: EncodedLog) -> pd.DataFrame:
    labels = pd.Index(query.decoder.guide.labels, dtype=object, tupleize_cols=False)
    parts = map(query.decoder.predict_next_labels, query.iterate_batches(log))
    return pd.DataFrame(np.vstack([np.empty((0, len(labels))), *parts]), log.case_ids, labels)


def predict_outcome(
    calibration: Floats, codes: list[int], query: Query, log: EncodedLog
) -> pd.Series:
    labels = [query.decoder.guide.labels[code] for code in codes]
    probabilities, sample_sizes = [np.empty(0)], [np.empty(0)]
    for batch in query.iterate_batches(log, with_distribution=True):
        distribution = query.decoder.predict_distribution(batch)
        probabilities.append(predict_calibrated_occurrence(distribution, calibration, codes))
        sample_sizes.append(np.broadcast_to(distribution.sample_sizes, len(distribution)))
    estimates = np.concatenate(probabilities)
    if query.censoring is not None and log.case_count:
        idle = query.compute_idle_seconds(log)
        last_events, idle_seconds = log.starts[1:] - 1, 0.0 if idle is None else idle
        priors = query.censoring.predict_occurrence(log, last_events, idle_seconds, labels)
        estimates = shrink_estimates(estimates, np.concatenate(sample_sizes), priors)
    name = labels[0] if len(labels) == 1 else " or ".join(map(str, labels))
    return pd.Series(estimates, log.case_ids, name=name)


def explain_cases(query: Query, log: EncodedLog) -> pd.DataFrame:
    cases, rows, offset = [], [], 0
    for batch in query.iterate_batches(log):
        for case, *row in explain_suffixes(query.decoder, batch):
            cases.append(offset + case)
            rows.append(row)
        offset += len(batch)
    table = _build_table(rows, EXPLANATION_COLUMNS)
    table.insert(0, log.case_id_key, log.case_ids.take(cases), allow_duplicates=True)
    return table


def _build_table(rows: list[Any], dtypes: dict[str, Any]) -> pd.DataFrame:
    columns = list(zip(*rows, strict=True)) or [()] * len(dtypes)
    pairs = zip(dtypes.items(), columns, strict=True)
    return pd.DataFrame({name: pd.Series(list(own), dtype=dtype) for (name, dtype), own in pairs})


def _predict_batch(decoder: Decoder, prefixes: Prefixes) -> Iterator[tuple[Any, ...]]:
    """Rows of `_PREDICTION_COLUMNS`."""
    labels, unconditional = decoder.guide.labels, decoder.predict_distribution(prefixes)
    decoded = decoder.decode_suffixes(prefixes, unconditional)
    modes = decoded.find_modes()
    distribution = unconditional.exclude_empty_suffix(decoded.suffixes.lengths[modes] > 0)
    dls = distribution.compute_dls(decoded.suffixes.to_texts(modes))
    order = distribution.rank_entries()
    order = order[dls[order] < 1]
    rows = distribution.rows[order]
    order = order[np.arange(len(order)) - np.searchsorted(rows, rows) < _RUNNER_UP_COUNT]
    suffixes = distribution.suffixes.to_labels(distribution.indices[order], labels)
    others = list(zip(suffixes, distribution.probabilities[order].round(4).tolist(), strict=True))
    bounds = np.searchsorted(distribution.rows[order], np.arange(len(prefixes) + 1)).tolist()
    return zip(
        decoded.suffixes.to_labels(modes, labels),
        distribution.compute_expectation(dls).clip(0, 1),
        distribution.compute_expectation(dls == 1),
        (tuple(others[start:stop]) for start, stop in pairwise(bounds)),
        unconditional.end_probabilities,
        strict=True,
    )
