"""The log, the options and the intermediate results that the sections of a report share."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext.features.censoring_options import Completed, build_censoring_options
from pm4py_ext.features.export import Export, observe_export
from pm4py_ext.features.options import FeatureOptions
from pm4py_ext.features.state import StateSchema, learn_schema
from pm4py_ext.logs.encoding import SECOND, EncodedLog
from pm4py_ext.logs.keys import Label
from pm4py_ext.logs.timestamps import Moment
from pm4py_ext.performance.bottlenecks import discover_bottlenecks
from pm4py_ext.petri.conversion import MarkedNet
from pm4py_ext.stats.survival import SurvivalCurve, estimate_kaplan_meier


@dataclass(frozen=True, eq=False)
class ReportOptions:
    """The options of `write_report`."""

    as_of: Moment | None
    completed: Completed
    features: FeatureOptions
    outcome: Any = None
    deadline: Any = None
    site_key: Hashable | None = None
    site: str | None = None
    stratify: Hashable | None = None
    model: MarkedNet | None = None
    max_activities: int | None = None
    random_state: int = 0


@dataclass(frozen=True, eq=False)
class ReportContext:
    #: The log as given. Analyses receive this object, so they share what is memoized on it.
    source: EncodedLog
    options: ReportOptions

    @cached_property
    def export(self) -> Export:
        return observe_export(self.source, build_censoring_options(**self.censoring_arguments))

    @property
    def log(self) -> EncodedLog:
        """The cases that the report counts."""
        return self.export.log

    @property
    def schema(self) -> StateSchema:
        return learn_schema(self.export, self.options.features)

    @property
    def censoring_arguments(self) -> dict[str, Any]:
        return {"as_of": self.options.as_of, "completed": self.options.completed}

    @property
    def learning_arguments(self) -> dict[str, Any]:
        """The keyword arguments of every call that learns from attributes."""
        return self.censoring_arguments | asdict(self.options.features)

    @cached_property
    def bottlenecks(self) -> pd.DataFrame:
        return discover_bottlenecks(self.source, include_case_ids=True, **self.censoring_arguments)

    @cached_property
    def durations(self) -> NDArray[np.float64]:
        """By case: the seconds from its first to its last event."""
        times = self.log.require_times("Measuring durations")
        return (times[self.log.starts[1:] - 1] - times[self.log.starts[:-1]]) / SECOND

    @cached_property
    def duration_curve(self) -> SurvivalCurve:
        """The Kaplan-Meier estimate of `durations`, with the open cases as censored."""
        is_open, follow_ups = self.export.is_running, np.asarray(self.export.follow_up_seconds)
        return estimate_kaplan_meier(np.where(is_open, follow_ups, self.durations), ~is_open)

    @cached_property
    def occurrences(self) -> pd.DataFrame:
        """A row for each case and activity code: its `first` position in the case and `count`."""
        log = self.log
        keys, firsts, counts = np.unique(
            log.case_of_event * len(log.activities) + log.codes,
            return_index=True,
            return_counts=True,
        )
        cases, codes = np.divmod(keys, len(log.activities))
        positions = firsts - log.starts[cases]
        return pd.DataFrame({"case": cases, "code": codes, "first": positions, "count": counts})

    def flag_cases(self, activities: Iterable[Label], min_count: int = 1) -> NDArray[np.bool_]:
        """By case: whether it has one of `activities` at least `min_count` times."""
        table, codes = self.occurrences, list(map(self.log.activities.index, activities))
        cases = table["case"][table["code"].isin(codes) & (table["count"] >= min_count)]
        return np.bincount(cases, minlength=self.log.case_count) > 0

    def compute_impact(self, is_affected: NDArray[np.bool_]) -> float:
        """The share of these cases, plus the share of all case time that they take in excess."""
        if self.log.times is None or is_affected.all() or not self.durations.any():
            return float(is_affected.mean())
        excess = (self.durations[is_affected] - self.durations[~is_affected].mean()).sum()
        return float(is_affected.mean() + max(excess, 0) / self.durations.sum())

    def convert_times(self, instants: Any) -> Any:
        """Nanoseconds since 1970 as timestamps in the log's time zone."""
        return pd.to_datetime(instants, unit="ns", utc=True).tz_convert(self.log.timezone)

    @cached_property
    def _results(self) -> dict[Callable[..., Any], Any]:
        return {}

    def compute_once(self, function: Callable[["ReportContext"], Any]) -> Any:
        if function not in self._results:
            self._results[function] = function(self)
        return self._results[function]
