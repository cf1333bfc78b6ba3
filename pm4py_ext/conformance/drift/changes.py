"""The steps and attributes that changed at a change point, with their counts and wording."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext._display import format_duration
from pm4py_ext.conformance.drift.cohort import Cohort
from pm4py_ext.conformance.drift.dating import Clock, read_clock
from pm4py_ext.conformance.drift.indicators import Indicator, IndicatorKind
from pm4py_ext.conformance.drift.search import ChangePoint
from pm4py_ext.conformance.drift.segmentation import is_material_change
from pm4py_ext.logs.encoding import SECOND
from pm4py_ext.logs.keys import CASE_PREFIX

# A duration must change by this factor, and by this share of the median case duration.
_MIN_DURATION_RATIO, _MIN_CASE_DURATION_SHARE = 1.15, 0.02
_MIN_CASE_MIX_DIFFERENCE = 0.1
_ATTRIBUTE_KINDS = (IndicatorKind.CATEGORY, IndicatorKind.NUMBER)
_COMPARED_QUANTILES = (0.25, 0.5, 0.75, 0.9)
_MAX_PERIOD_COUNT, _MIN_PERIOD_CASE_COUNT = 48, 25
# By kind: what is true of a positive case, and the cases to which that applies.
_TEMPLATES = {
    IndicatorKind.OCCURRENCE: ("“{0}” happens", "cases"),
    IndicatorKind.START: ("“{0}” is the first step", "cases"),
    IndicatorKind.REPETITION: ("“{0}” is repeated", "the cases that have it"),
    IndicatorKind.SUCCESSION: ("“{0}” is directly followed by “{1}”", "the cases with “{0}”"),
    IndicatorKind.ORDER: ("“{0}” comes before “{1}”", "the cases that have both"),
    IndicatorKind.WAIT: (
        "The wait from “{0}” to “{1}” is over {value}",
        "the cases that take this step",
    ),
    IndicatorKind.CASE_DURATION: ("The time from first to last event is over {value}", "cases"),
    IndicatorKind.CATEGORY: ("“{0}” is “{value}”", "cases"),
    IndicatorKind.NUMBER: ("“{0}” is over {value}", "the cases that have a value"),
}


@dataclass(frozen=True, eq=False)
class CaseCount:
    """The cases on one side of a change.

    Attributes
    ----------
    case_ids, population_ids : Index
        The cases of which the statement is true, and all those to which it applies.
    count, total : int
        Their numbers.
    rate : float
        `count / total`.
    """

    case_ids: pd.Index
    population_ids: pd.Index

    @property
    def count(self) -> int:
        return len(self.case_ids)

    @property
    def total(self) -> int:
        return len(self.population_ids)

    @property
    def rate(self) -> float:
        return self.count / self.total

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CaseCount) and all(
            getattr(self, field.name).tolist() == getattr(other, field.name).tolist()
            for field in fields(self)
        )

    def __repr__(self) -> str:
        return f"{self.count:,} of {self.total:,}"


@dataclass(frozen=True, repr=False)
class Change:
    """One step or attribute whose rate differs before and after a change point.

    Attributes
    ----------
    kind : str
        "occurrence", "start", "repetition", "succession", "order", "wait", "case duration",
        "category" or "number".
    subject : tuple
        The activities, or the attribute's name.
    value
        The category, or the number or Timedelta that the counted cases exceed.
    before, after : CaseCount
        The counts, among the cases that started from `first_start` to `last_start` inclusive.
    clock : str
        Which time of a case is compared with `split_time`: "case start", "step" (its first event
        of the subject) or "next step" (the event after that). An earlier time counts as before.
    statement, population, description : str
        What is counted, among which cases, and one sentence with both rates.
    timeline : Series
        The rate over the whole log, by time on `clock`.
    """

    kind: str
    subject: tuple[Hashable, ...]
    value: Any
    before: CaseCount
    after: CaseCount
    clock: str
    split_time: pd.Timestamp
    first_start: pd.Timestamp
    last_start: pd.Timestamp
    statement: str
    population: str
    _timeline: tuple[tuple[pd.Timestamp, float], ...]

    @property
    def timeline(self) -> pd.Series:
        times, rates = zip(*self._timeline, strict=True)
        return pd.Series(rates, pd.DatetimeIndex(times, name="time"), name="rate")

    @property
    def rate_difference(self) -> float:
        return self.after.rate - self.before.rate

    @property
    def description(self) -> str:
        direction = "up" if self.rate_difference > 0 else "down"
        return (
            f"{self.statement} in {_format_rate(self.after)} of {self.population}, "
            f"{direction} from {_format_rate(self.before)}."
        )

    def __repr__(self) -> str:
        return f"{self.statement}: {self.before} before, {self.after} after"


def count_changes(
    cohort: Cohort, point: ChangePoint, indicators: Iterable[Indicator], window: tuple[int, int]
) -> Iterator[Change]:
    """The material changes among the cases with indices in `window`, one for each subject."""
    seen = set()
    for whole in indicators:
        key = whole.kind, whole.subject, whole.value if whole.kind is IndicatorKind.CATEGORY else 0
        if key in seen:
            continue
        indicator = whole.select_cases(*window)
        clock = Clock.CASE_START if indicator.events is None else point.clock
        split_time = point.cohort_time if clock is Clock.CASE_START else point.time
        is_after = read_clock(cohort, indicator, clock) >= split_time
        if not _is_material(cohort, indicator, is_after):
            continue
        seen.add(key)
        before, after = (
            CaseCount(
                cohort.log.case_ids.take(indicator.cases[side & indicator.outcomes]),
                cohort.log.case_ids.take(indicator.cases[side]),
            )
            for side in (~is_after, is_after)
        )
        first_start, last_start = cohort.start_times[indicator.cases[[0, -1]]]
        times = to_timestamps(cohort, [split_time, first_start, last_start])
        yield Change(
            str(whole.kind),
            whole.subject,
            whole.value,
            before,
            after,
            str(clock),
            times[0],
            times[1],
            times[2],
            *_describe_indicator(whole),
            _compute_timeline(cohort, whole, clock, split_time),
        )


def to_timestamps(cohort: Cohort, times: Any) -> pd.DatetimeIndex:
    """Nanoseconds since 1970 as times in the log's zone."""
    timezone = cohort.log.timezone
    index = pd.DatetimeIndex(np.array(times, dtype=np.int64).view("datetime64[ns]"))
    return index if timezone is None else index.tz_localize("UTC").tz_convert(timezone)


def _is_material(cohort: Cohort, indicator: Indicator, is_after: NDArray[np.bool_]) -> bool:
    sides = ~is_after, is_after
    counts = [(indicator.outcomes[side].sum(), side.sum()) for side in sides]
    if not is_material_change(counts[0], counts[1], coverage=1.0):
        return False
    if indicator.kind in _ATTRIBUTE_KINDS:
        return bool(np.ptp([count / total for count, total in counts]) >= _MIN_CASE_MIX_DIFFERENCE)
    if indicator.durations is None:
        return True
    quantiles = [np.quantile(indicator.durations[side], _COMPARED_QUANTILES) for side in sides]
    shorter, longer = np.sort(quantiles, axis=0)
    min_difference = _MIN_CASE_DURATION_SHARE * cohort.median_duration
    return bool(
        ((longer > _MIN_DURATION_RATIO * shorter) & (longer - shorter > min_difference)).any()
    )


def _describe_indicator(indicator: Indicator) -> tuple[str, str]:
    statement, population = _TEMPLATES[indicator.kind]
    subject, value = indicator.subject, indicator.value
    if indicator.durations is not None:
        value = format_duration(value.value / SECOND)
    if indicator.kind in _ATTRIBUTE_KINDS:
        subject = (str(subject[0]).removeprefix(CASE_PREFIX),)
    if indicator.kind is IndicatorKind.NUMBER:
        value = f"{value:,}".removesuffix(".0")
    return statement.format(*subject, value=value), population.format(*subject)


def _compute_timeline(
    cohort: Cohort, indicator: Indicator, clock: Clock, split_time: int
) -> tuple[tuple[pd.Timestamp, float], ...]:
    """The median time and the rate in periods with similar numbers of cases."""
    times = read_clock(cohort, indicator, clock)
    order = np.argsort(times, kind="stable")
    period_count = int(np.clip(len(times) // _MIN_PERIOD_CASE_COUNT, 2, _MAX_PERIOD_COUNT))
    # One edge is at the change point, so that no period mixes both sides.
    split = int((times < split_time).sum())
    early_count = int(np.clip(round(period_count * split / len(times)), 1, period_count - 1))
    edges = np.append(
        np.linspace(0, split, early_count, endpoint=False),
        np.linspace(split, len(times), period_count - early_count + 1),
    ).astype(np.int64)
    rates = np.add.reduceat(indicator.outcomes[order], edges[:-1], dtype=np.int64) / np.diff(edges)
    middles = to_timestamps(cohort, times[order[(edges[:-1] + edges[1:]) // 2]])
    return tuple(zip(middles, rates.tolist(), strict=True))


def _format_rate(cases: CaseCount) -> str:
    """A whole percentage that is 0% or 100% only if that is exact."""
    if 0 < cases.rate < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < cases.rate < 1 else f"{cases.rate:.0%}"
