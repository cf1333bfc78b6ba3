"""The options `as_of` and `completed`, and the rules that `completed` can name."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext.errors import OptionError
from pm4py_ext.logs.encoding import EncodedLog
from pm4py_ext.logs.keys import Label, get_label_sort_key
from pm4py_ext.logs.timestamps import Moment, parse_timedelta

#: "auto", "all", case ids, end activities, or an idle time.
Completed: TypeAlias = str | timedelta | np.timedelta64 | Iterable[Label] | Mapping[str, Any]

_ADVICE = (
    'completed must be "auto", "all", a list of case ids, a list of end activities, or an idle '
    'time such as "30 days"'
)


@dataclass(frozen=True)
class CompletionRule:
    """Which cases are finished. With no field set, the survival model decides."""

    is_all: bool = False
    case_ids: tuple[Label, ...] | None = None
    end_activities: tuple[Label, ...] | None = None
    idle_seconds: float | None = None

    @property
    def is_inferred(self) -> bool:
        return self == CompletionRule()

    def flag_unfinished(
        self, log: EncodedLog, idle_seconds: NDArray[np.float64] | None
    ) -> NDArray[np.bool_]:
        """By case: whether the rule leaves it unfinished."""
        if self.case_ids is not None:
            return ~log.case_ids.isin(self.case_ids)
        if self.end_activities is not None:
            is_end = np.array([name in self.end_activities for name in log.activities], dtype=bool)
            return ~is_end[log.codes[log.starts[1:] - 1]]
        if self.is_all or idle_seconds is None:
            return np.zeros(log.case_count, dtype=np.bool_)
        return idle_seconds < (self.idle_seconds or np.inf)


@dataclass(frozen=True)
class CensoringOptions:
    """`as_of` and `completed` in hashable form. `resolve_rule` validates them against a log."""

    as_of: Moment | None = None
    #: A rule, one string (an activity or an idle time), or labels (case ids or activities).
    completed: CompletionRule | str | tuple[Label, ...] = CompletionRule()


def build_censoring_options(
    as_of: Moment | None = None, completed: Completed = "auto"
) -> CensoringOptions:
    """Validate what can be validated without a log."""
    if as_of is not None and not pd.api.types.is_scalar(as_of):
        raise OptionError(f"as_of must be one date or time; got {as_of!r:.200}.")
    return CensoringOptions(as_of, _parse_completed(completed))


def resolve_rule(
    options: CensoringOptions, activities: tuple[Label, ...], known_case_ids: pd.Index
) -> CompletionRule:
    """The rule that `options.completed` names in a log with these activities and case ids."""
    completed = options.completed
    if isinstance(completed, str):
        if completed not in activities:
            return _parse_idle_time(completed)
        completed = CompletionRule(end_activities=(completed,))
    if isinstance(completed, tuple):
        labels = pd.Index(list(completed), tupleize_cols=False)
        case_count, activity_count = (
            labels.isin(known).sum() for known in (known_case_ids, activities)
        )
        if case_count == activity_count > 0:
            raise OptionError(
                "completed lists values that are both case ids and activities. "
                'Pass {"cases": [...]} or {"activities": [...]}.'
            )
        if activity_count > case_count:
            completed = CompletionRule(end_activities=completed)
        else:
            completed = CompletionRule(case_ids=completed)
    if completed.case_ids is not None and not known_case_ids.isin(completed.case_ids).any():
        raise OptionError(f"No listed value is a case id or an activity of the log. {_ADVICE}.")
    if unknown := [label for label in completed.end_activities or () if label not in activities]:
        raise OptionError(f"completed names activities that the log does not have: {unknown}.")
    return completed


def _parse_completed(completed: Any) -> CompletionRule | str | tuple[Label, ...]:
    if isinstance(completed, str):
        return CompletionRule(completed == "all") if completed in ("auto", "all") else completed
    if isinstance(completed, timedelta | np.timedelta64):
        return _parse_idle_time(completed)
    if isinstance(completed, pd.Series) and pd.api.types.is_bool_dtype(completed):
        return CompletionRule(case_ids=_list_labels(completed.index[completed.fillna(False)]))
    if not isinstance(completed, Mapping):
        return _list_labels(completed)
    if set(completed) == {"cases"}:
        return CompletionRule(case_ids=_list_labels(completed["cases"]))
    if set(completed) == {"activities"}:
        return CompletionRule(end_activities=_list_labels(completed["activities"]))
    raise _build_error(completed)


def _list_labels(values: Any) -> tuple[Label, ...]:
    try:
        labels = pd.Index(list(set(values)), tupleize_cols=False).tolist()
    except TypeError:
        raise _build_error(values) from None
    # True and False would pass for the case ids 1 and 0.
    if not labels or all(isinstance(label, bool) for label in labels):
        raise _build_error(values)
    return tuple(sorted(labels, key=get_label_sort_key))


def _parse_idle_time(value: str | timedelta | np.timedelta64) -> CompletionRule:
    try:
        seconds = parse_timedelta(value).total_seconds()
    except ValueError:
        raise _build_error(value) from None
    if not seconds > 0 or (isinstance(value, str) and value.isdigit()):
        raise _build_error(value)
    return CompletionRule(idle_seconds=seconds)


def _build_error(completed: Any) -> OptionError:
    return OptionError(f"{_ADVICE}; got {completed!r:.200}.")
