"""The trained time predictor."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import tzinfo
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext._display import DisplayMixin
from pm4py_ext._options import check_count, check_number
from pm4py_ext.errors import OptionError
from pm4py_ext.features.censoring import CensoringModel
from pm4py_ext.logs.encoding import SECOND, EncodedLog, encode_log
from pm4py_ext.logs.keys import ColumnKeys, Label, Log
from pm4py_ext.logs.partitioned import PartitionedLog
from pm4py_ext.logs.tables import is_partitioned
from pm4py_ext.logs.timestamps import Moment, as_instant
from pm4py_ext.prediction.time.deadlines import Deadline, parse_deadline, resolve_deadlines
from pm4py_ext.prediction.time.model import TimeModel
from pm4py_ext.prediction.time.reasons import list_reasons
from pm4py_ext.prediction.time.samples import Prefixes, find_target_events
from pm4py_ext.stats.survival import Floats

# Below this probability of a further event, a case is reported as having ended.
_MIN_RUNNING_PROBABILITY = 0.01


@dataclass(frozen=True, eq=False)
class _Cases:
    """The cases of a request. Times are in nanoseconds since 1970."""

    log: EncodedLog
    #: The time from which each case is predicted.
    times: NDArray[np.int64]
    #: The time of the target event, where it has occurred.
    target_times: NDArray[np.int64]
    is_pending: NDArray[np.bool_]
    pending_probabilities: Floats
    #: Those of the pending cases.
    prefixes: Prefixes


@dataclass(frozen=True, eq=False, repr=False)
class TimePredictor(DisplayMixin):
    """Predicts when running cases end, or reach `until`. `train_time_predictor` returns it.

    Each method takes a log of running cases, which may be a Dask DataFrame, and `as_of`, the time
    from which to predict. With `as_of=None` each case's last event has just happened. The column
    keys default to those of the training log.
    """

    model: TimeModel
    censoring: CensoringModel
    #: The activities whose first occurrence is predicted, or None for the end of the case.
    until: tuple[Label, ...] | None
    #: The median remaining seconds by last activity, and last for an unseen activity.
    baseline_seconds: Floats
    keys: ColumnKeys

    @property
    def excluded_attributes(self) -> dict[Any, str]:
        """The reason for each column that is not used."""
        return dict(self.model.encoder.schema.excluded)

    def predict(
        self,
        running_cases: Log,
        *,
        as_of: Moment | None = None,
        coverage: float = 0.8,
        case_id_key: str | None = None,
        activity_key: str | None = None,
        timestamp_key: str | None = None,
    ) -> pd.DataFrame:
        """The remaining time of each case, given that its end or `until` is still to come.

        Parameters
        ----------
        coverage : float
            The probability that the remaining time lies between `lower` and `upper`.

        Returns
        -------
        DataFrame
            By case id: the median `remaining_time`, `lower` and `upper`, all from `as_of`;
            `end_time`; and the `pending_probability` that the end or `until` is still to come.
            A case that has reached `until`, or a state in which over 99% of cases end, has no
            remaining time, and its recorded `end_time`.
        """
        work = partial(self._predict_times, check_coverage(coverage))
        keys = self.resolve_keys(case_id_key, activity_key, timestamp_key)
        return self._apply_to_log(work, running_cases, as_of, keys)

    def predict_overdue(
        self,
        running_cases: Log,
        deadline: Deadline,
        *,
        as_of: Moment | None = None,
        case_id_key: str | None = None,
        activity_key: str | None = None,
        timestamp_key: str | None = None,
    ) -> pd.Series:
        """By case id, the probability of missing `deadline`. Never reaching `until` is a miss.

        Without `until` a case is taken to be running, unless its `pending_probability` is below
        1%. Then the result says whether its last event was after the deadline.

        Parameters
        ----------
        deadline : duration, time or Series
            A duration from the case's first event, such as "30 days"; a time; or a Series of
            either by case id. A time without an offset is read in the log's time zone.
        """
        work = partial(self._predict_overdue, parse_deadline(deadline))
        keys = self.resolve_keys(case_id_key, activity_key, timestamp_key)
        return self._apply_to_log(work, running_cases, as_of, keys)

    def explain(
        self,
        running_cases: Log,
        *,
        as_of: Moment | None = None,
        reason_count: int = 3,
        case_id_key: str | None = None,
        activity_key: str | None = None,
        timestamp_key: str | None = None,
    ) -> pd.DataFrame:
        """The features that move each case's prediction furthest from the average prefix's.

        Returns
        -------
        DataFrame
            Up to `reason_count` rows for each case with a remaining time, largest first: the case
            id, the `feature`, the `reason` as a phrase, and its `effect` on the expected remaining
            time. Effects describe the model, and are not causal.
        """
        work = partial(self._explain_cases, check_count("reason_count", reason_count))
        keys = self.resolve_keys(case_id_key, activity_key, timestamp_key)
        return self._apply_to_log(work, running_cases, as_of, keys)

    def resolve_keys(self, *keys: str | None) -> ColumnKeys:
        """The given column keys, with those of the training log in place of None."""
        return ColumnKeys(
            *(own if key is None else key for key, own in zip(keys, self.keys, strict=True))
        )

    def _apply_to_log(
        self, work: Callable[[_Cases], Any], log: Log, as_of: Moment | None, keys: ColumnKeys
    ) -> Any:
        run = partial(self._run_on_log, work, as_of)
        if is_partitioned(log):
            return PartitionedLog(log, keys).map_partitions(run, self.model.encoder.schema.columns)
        return run(encode_log(log, keys, allow_empty=True))

    def _run_on_log(
        self, work: Callable[[_Cases], Any], as_of: Moment | None, log: EncodedLog
    ) -> Any:
        event_times, last_events = log.require_times("Time prediction"), log.starts[1:] - 1
        times = last_times = event_times[last_events]
        if as_of is not None:
            times = np.full(log.case_count, as_instant(as_of, "as_of", log.timezone))
            date_range = self.censoring.date_range.extend_to(int(times.max(initial=0)))
            times = np.where(
                date_range.flag_outliers(last_times) & (last_times > times), last_times, times
            )
            if (is_late := last_times > times).any():
                raise OptionError(
                    f"Case {log.case_ids[is_late].tolist()[0]!r} has an event after as_of={as_of}. "
                    "Pass a later time, or cut the log with split_log_at."
                )
        idle = (times - last_times) / SECOND
        targets = find_target_events(log, self.until)
        probabilities, is_pending = self._estimate_pending(log, idle, targets)
        prefixes = Prefixes(log, last_events[is_pending], idle[is_pending])
        return work(_Cases(log, times, event_times[targets], is_pending, probabilities, prefixes))

    def _estimate_pending(
        self, log: EncodedLog, idle: Floats, targets: NDArray[np.int64]
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """By case: the probability that the target is still to come, and whether to predict it."""
        last_events, end_activities = log.starts[1:] - 1, self.censoring.rule.end_activities
        is_end = np.array([label in (end_activities or ()) for label in log.activities], dtype=bool)
        is_open = ~is_end[log.codes[last_events]]
        if self.until is not None:
            occurrence = self.censoring.predict_occurrence(log, last_events, idle, self.until)
            return occurrence * is_open * (targets < 0), targets < 0
        running = self.censoring.estimate_running_probability(log, last_events, idle)
        if end_activities:
            return running * is_open, is_open
        # A long idle time alone does not overrule the caller, who passed the case as running.
        continuing = self.censoring.estimate_running_probability(log, last_events, 0.0)
        return running, continuing >= _MIN_RUNNING_PROBABILITY

    def _predict_times(self, coverage: float, cases: _Cases) -> pd.DataFrame:
        log, seconds = cases.log, np.zeros((3, cases.log.case_count))
        seconds[:, cases.is_pending] = self.model.predict_quantiles(cases.prefixes, coverage)
        median, lower, upper = round_durations(seconds)
        end_times = np.where(
            cases.is_pending, cases.times + median.view(np.int64), cases.target_times
        )
        columns = {
            "remaining_time": median,
            "lower": lower,
            "upper": upper,
            "end_time": pd.to_datetime(end_times, unit="ns", utc=True).tz_convert(
                _find_timezone(log)
            ),
            "pending_probability": cases.pending_probabilities,
        }
        return pd.DataFrame(columns, log.case_ids)

    def _predict_overdue(self, deadline: Any, cases: _Cases) -> pd.Series:
        deadlines = resolve_deadlines(cases.log, deadline)
        seconds = ((deadlines - cases.times) / SECOND)[cases.is_pending]
        late = np.empty(len(seconds))
        for batch, distributions in self.model.iterate_distributions(cases.prefixes):
            late[batch] = distributions.evaluate_survival(seconds[batch])
        probabilities = (cases.target_times > deadlines).astype(np.float64)
        pending = cases.pending_probabilities[cases.is_pending]
        if self.until is not None:
            late = 1 - (1 - late) * pending
        elif not self.censoring.rule.end_activities:
            late = np.where(
                pending < _MIN_RUNNING_PROBABILITY, probabilities[cases.is_pending], late
            )
        probabilities[cases.is_pending] = np.clip(late, 0, 1)
        return pd.Series(probabilities, cases.log.case_ids, name="overdue_probability")

    def _explain_cases(self, reason_count: int, cases: _Cases) -> pd.DataFrame:
        table = list_reasons(self.model, cases.prefixes, reason_count)
        case_ids = cases.log.case_ids[cases.is_pending].take(table.pop("prefix"))
        table.insert(0, cases.log.case_id_key, case_ids)
        return table.assign(effect=round_durations(table["effect"].to_numpy()))

    def _get_display_parts(self) -> list[str | pd.DataFrame]:
        target = "the end of a case" if self.until is None else " or ".join(map(str, self.until))
        used = ", ".join(map(str, self.model.encoder.schema.columns)) or "none"
        excluded = pd.Series(self.excluded_attributes, dtype=object).rename_axis("excluded column")
        return [
            f"A predictor of the time until {target}.",
            f"Attributes used beside the activities and their times: {used}.",
            *([excluded.to_frame("reason")] if len(excluded) else []),
            *self.censoring.notes,
        ]


def _find_timezone(log: EncodedLog) -> tzinfo | None:
    """The zone of the log's times. An empty partition has only its column type to tell it."""
    if log.case_count or not log.table.has_column(log.timestamp_key):
        return log.timezone
    return getattr(log.table.get_column(log.timestamp_key).dtype, "tz", None)


def check_coverage(coverage: float) -> float:
    return check_number("coverage", coverage, high=0.999, include_low=False)


def round_durations(seconds: Floats) -> NDArray[np.timedelta64]:
    """Seconds as timedeltas, to the millisecond."""
    return np.rint(seconds * 1000).astype("timedelta64[ms]").astype("timedelta64[ns]")
