"""The comparison of case durations between sites."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pm4py_ext._options import check_choice, check_count
from pm4py_ext.conformance.comparison.sites import (
    assign_sites,
    assign_strata,
    check_layout,
    check_site_count,
)
from pm4py_ext.conformance.posets.clock import to_local_times
from pm4py_ext.features.censoring_options import Completed, build_censoring_options
from pm4py_ext.logs.encoding import SECOND, EncodedLog, encode_labels
from pm4py_ext.logs.keys import (
    ACTIVITY_KEY,
    CASE_ID_KEY,
    START_TIMESTAMP_KEY,
    TIMESTAMP_KEY,
    ColumnKeys,
    Log,
)
from pm4py_ext.logs.timestamps import Moment
from pm4py_ext.performance.observation import (
    CaseLabeler,
    ObservedCases,
    ReadingOptions,
    concatenate_cases,
    observe_cases,
)
from pm4py_ext.performance.result import DurationComparison
from pm4py_ext.stats.log_rank import CensoredDurations


def compare_durations(
    logs: Log | Mapping[Any, Log],
    *,
    site_key: Hashable | None = None,
    site: str | None = None,
    stratify: Hashable | None = None,
    as_of: Moment | None = None,
    completed: Completed = "auto",
    max_sites: int = 200,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
    start_timestamp_key: str = START_TIMESTAMP_KEY,
) -> DurationComparison:
    """Compare the case durations of sites, with running cases as censored observations.

    Parameters
    ----------
    logs : dict or log
        A dict of name to log, or one log with `site_key`. Logs may be Dask DataFrames.
    site_key : str, optional
        The column that names each case's site.
    site : {"first", "last"}, optional
        Which value counts where `site_key` changes within a case. Without it that is an error.
    stratify : str, optional
        A column with one value for each case, or the "year", "quarter", "month", "week" or "day"
        in which a case starts. Tests and `differences` then compare cases within a stratum only.
    as_of, completed
        The export time and the finished cases, as in `estimate_case_status`. Each log of a dict
        is an export of its own.
    max_sites : int
        More sites than this are refused.
    case_id_key, activity_key, timestamp_key, start_timestamp_key : str
        The logs' columns. The default start column is optional.

    Returns
    -------
    DurationComparison

    Examples
    --------
    >>> import pm4py_ext as px
    >>> fleet = px.simulate_clinic_fleet(sites_per_cluster=1, cases=100)
    >>> px.compare_durations(fleet, site_key="case:site").sites["case_count"].tolist()
    [100, 100, 100, 100]
    """
    check_choice("site", site, (None, "first", "last"))
    check_layout(logs, site_key, site)
    max_sites = check_count("max_sites", max_sites, minimum=2)
    options = ReadingOptions(
        ColumnKeys(case_id_key, activity_key, timestamp_key),
        start_timestamp_key,
        build_censoring_options(as_of, completed),
    )
    labeler = CaseLabeler(partial(_label_cases, site_key, site, stratify), (site_key, stratify))
    if site_key is None:
        cases, sites, names = _observe_dict(logs, options, labeler, max_sites)
    else:
        cases = observe_cases(logs, options, _keep_cases, labeler)
        sites, names, _ = encode_labels(cases.table["site"])
        check_site_count(names, f"Column {site_key!r} has", max_sites)
    data = CensoredDurations(
        durations=cases.steps.case_durations / SECOND,
        follow_ups=cases.table["follow_up"].to_numpy(),
        running_probabilities=cases.table["running_probability"].to_numpy(),
        start_times=cases.steps.case_starts,
        groups=sites.astype(np.int64),
        strata=pd.factorize(cases.table["stratum"], use_na_sentinel=False)[0],
    )
    return DurationComparison(cases, data, names.rename("site"), stratify)


def _observe_dict(
    logs: Mapping[Any, Log], options: ReadingOptions, labeler: CaseLabeler, max_sites: int
) -> tuple[ObservedCases, np.ndarray, pd.Index]:
    """The cases of all logs, each case's site index, and the site names."""
    names = pd.Index(list(logs), tupleize_cols=False)
    check_site_count(names, "The dict has", max_sites)
    parts = []
    for name, log in logs.items():
        part = observe_cases(log, options, _keep_cases, labeler, f"log {name!r}")
        parts.append(replace(part, notes=tuple(f"{name}: {note}" for note in part.notes)))
    sites = np.repeat(np.arange(len(parts)), [len(part.table) for part in parts])
    return concatenate_cases(parts), sites, names


def _keep_cases(cases: ObservedCases) -> ObservedCases:
    return cases


def _label_cases(
    site_key: Hashable | None, site: str | None, stratify: Hashable | None, log: EncodedLog
) -> dict[str, Any]:
    labels: dict[str, Any] = {"stratum": 0}
    if stratify is not None:
        start_times = log.require_times("stratify")[log.starts[:-1]]
        labels["stratum"] = assign_strata(log, to_local_times(start_times, log.timezone), stratify)
    if site_key is not None:
        indices, names = assign_sites(log, site_key, site)
        labels["site"] = names.take(indices)
    return labels
