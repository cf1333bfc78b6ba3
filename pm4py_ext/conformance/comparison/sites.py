"""The site, the stratum and the calendar period of each case."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext.errors import LimitError, LogError, OptionError
from pm4py_ext.logs.encoding import EncodedLog, encode_labels

#: The calendar periods that `stratify` takes, longest first, with pandas' aliases.
PERIODS = {"year": "Y", "quarter": "Q", "month": "M", "week": "W", "day": "D"}
LAYOUT_ADVICE = (
    "Pass a dict of name to log or model, or one log of cases with site_key, "
    "the column that names each case's site."
)
_MIN_PERIOD_COUNT = 8


def check_layout(logs: Any, site_key: Hashable | None, site: str | None) -> None:
    if isinstance(logs, Mapping):
        if site_key is not None or site is not None:
            raise OptionError(
                "site_key and site divide one log, but logs is a dict. Leave them out."
            )
    elif site_key is None:
        raise OptionError(LAYOUT_ADVICE)


def check_site_count(names: pd.Index, subject: str, max_sites: int) -> None:
    if len(names) < 2:
        found = f"only the site {names.tolist()[0]!r}" if len(names) else "no site"
        raise LogError(f"{subject} {found}, and a comparison needs at least two.")
    if len(names) > max_sites:
        raise LimitError(
            f"{subject} {len(names):,} sites, more than max_sites={max_sites}. Every pair is "
            "compared, so merge the small ones or raise max_sites."
        )


def _read_case_values(
    log: EncodedLog, key: Hashable, option: str, *, last: bool = False
) -> tuple[NDArray[np.int64], pd.Index, NDArray[np.int64]]:
    """The code of each case's first or last value (-1 for none), the values, the varying cases."""
    codes, values, _ = encode_labels(log.get_column(key, option=option))
    is_known = codes >= 0
    cases, codes = log.case_of_event[is_known], codes[is_known]
    is_first = np.diff(cases, prepend=-1) != 0
    is_selected = np.roll(is_first, -1) if last else is_first
    of_case = np.full(log.case_count, -1)
    of_case[cases[is_selected]] = codes[is_selected]
    return of_case, values, np.unique(cases[of_case[cases] != codes])


def _describe_cases(log: EncodedLog, cases: NDArray[np.int64]) -> str:
    first = log.case_ids[cases[:1]].tolist()[0]
    return f"{len(cases):,} of {log.case_count:,} cases (the first is {first!r})"


def assign_sites(
    log: EncodedLog, site_key: Hashable, site: str | None
) -> tuple[NDArray[np.int64], pd.Index]:
    of_case, values, varying = _read_case_values(log, site_key, "site_key", last=site == "last")
    if len(varying) and site is None:
        raise LogError(
            f"Column {site_key!r} changes within {_describe_cases(log, varying)}. "
            'Pass site="first" or site="last" to say which value counts.'
        )
    if len(missing := np.flatnonzero(of_case < 0)):
        raise LogError(
            f"Column {site_key!r} has no value in {_describe_cases(log, missing)}. "
            "Remove these cases, or fill in a site such as 'unknown'."
        )
    of_case, used = pd.factorize(of_case, sort=True)
    return of_case, pd.Index(values[used].tolist(), tupleize_cols=False)


def assign_strata(
    log: EncodedLog | None, start_times: NDArray[np.int64], stratify: Hashable
) -> NDArray[Any]:
    if log is None:
        raise OptionError("stratify needs cases, and a model has none. Leave one of them out.")
    if not isinstance(stratify, Hashable):
        raise OptionError(f"stratify must be one column or one period; got {stratify!r}.")
    if not log.table.has_column(stratify) and (stratify in PERIODS or stratify in PERIODS.values()):
        log.require_times(f"stratify={stratify!r}")
        return _to_periods(start_times, PERIODS.get(str(stratify), str(stratify)))
    option = f"stratify (or a period: {', '.join(map(repr, PERIODS))})"
    of_case, values, varying = _read_case_values(log, stratify, option)
    if len(varying):
        raise LogError(
            f"Column {stratify!r} changes within {_describe_cases(log, varying)}. "
            "Pass a column with one value for each case as stratify."
        )
    return np.fromiter([*values.tolist(), None], dtype=object)[of_case]


def _to_periods(start_times: NDArray[np.int64], alias: str) -> NDArray[np.int64]:
    return pd.DatetimeIndex(start_times.view("datetime64[ns]")).to_period(alias).asi8


def choose_period(start_times: NDArray[np.int64]) -> str:
    """The longest period of which the central 96% of `start_times` span at least eight."""
    bulk = np.quantile(start_times, (0.02, 0.98), method="nearest").astype(np.int64)
    spans = {name: np.ptp(_to_periods(bulk, alias)) + 1 for name, alias in PERIODS.items()}
    return next((name for name in spans if spans[name] >= _MIN_PERIOD_COUNT), "day")


def assign_periods(start_times: NDArray[np.int64], period: str | None) -> NDArray[np.int64]:
    return (
        np.zeros_like(start_times) if period is None else _to_periods(start_times, PERIODS[period])
    )
