"""The comparison of control flow between sites."""

from collections.abc import Hashable, Mapping
from typing import Any, Literal

from pm4py_ext._options import check_choice, check_count
from pm4py_ext.conformance.charts.angles import DistanceOptions
from pm4py_ext.conformance.charts.states import Memory
from pm4py_ext.conformance.comparison.analysis import SiteAnalysis
from pm4py_ext.conformance.comparison.cases import SiteOptions
from pm4py_ext.conformance.comparison.permutation_tests import choose_permutation_count
from pm4py_ext.conformance.comparison.reading import read_sites
from pm4py_ext.conformance.comparison.result import Comparison
from pm4py_ext.conformance.posets.clock import Tick
from pm4py_ext.conformance.posets.discovery import PosetOptions
from pm4py_ext.conformance.posets.model import PosetModel
from pm4py_ext.features.censoring_options import Completed, build_censoring_options
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, START_TIMESTAMP_KEY, TIMESTAMP_KEY, Log
from pm4py_ext.logs.timestamps import Moment


def compare_logs(
    logs: Log | Mapping[Any, Log | PosetModel],
    *,
    site_key: Hashable | None = None,
    site: str | None = None,
    stratify: Hashable | None = None,
    as_of: Moment | None = None,
    completed: Completed = "auto",
    memory: Memory = 1,
    rows: str = "visits",
    geometry: str = "angle",
    permutations: int | Literal["auto"] = "auto",
    concurrency: str = "timestamp",
    tick: Tick = None,
    max_sites: int = 1000,
    random_state: int = 0,
    show_progress_bar: bool | None = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
    start_timestamp_key: str = START_TIMESTAMP_KEY,
) -> Comparison:
    """Compare the block charts of sites, and say which differences are more than noise.

    Each pair has a permutation test. Where cases that start together are correlated, it permutes
    whole blocks of them. Print the result for the findings in words.

    Parameters
    ----------
    logs : dict or log
        A dict of name to log or `PosetModel`, or one log with `site_key`. An OCEL in the dict
        counts as its model.
    site_key : str, optional
        The column that names each case's site. One event of a case is enough to name it.
    site : {"first", "last"}, optional
        Which value counts where `site_key` changes within a case. Without it that is an error.
    stratify : str, optional
        A column with one value for each case, or the "year", "quarter", "month", "week" or "day"
        in which a case starts. Each pair is then compared on one mix of the strata that both sites
        have, and cases are permuted only within their stratum.
    as_of, completed
        The export time and the finished cases, as in `estimate_case_status`. Each log of a dict
        is an export of its own. With running cases, sites are compared on equal follow-up;
        `completed="all"` compares the logs as given.
    memory : int or "faithful"
        The most blocks that a state may hold. States are shared by the whole comparison.
    rows : {"visits", "uniform"}
        Whether states count by their share of visits, or equally. "uniform" gives the stochastic
        matrix distance, which is a metric but on real logs mostly measures the sites' sizes.
    geometry : {"angle", "support"}
        "support" compares only which steps are possible.
    permutations : int or "auto"
        Permutations for each pair. "auto" takes 999, or as few as 99 for large comparisons.
        0 gives distances and drift alone.
    concurrency, tick
        Which events of a log are concurrent, as in `block_chart`.
    max_sites : int
        More sites than this are refused.
    random_state : int
    show_progress_bar : bool, optional
    case_id_key, activity_key, timestamp_key, start_timestamp_key : str
        The logs' columns.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import pm4py_ext as px
    >>> fleet = px.simulate_clinic_fleet(sites_per_cluster=2, cases=200)
    >>> comparison = px.compare_logs(fleet, site_key="case:site")
    >>> comparison.clusters().tolist()
    [1, 1, 2, 2, 3, 3, 4, 4]
    >>> comparison.differences("site 5", "site 7").loc[0, "reading"]
    'together at site 5, in turn at site 7'
    """
    distance_options = DistanceOptions(memory, rows, geometry)
    check_choice("site", site, (None, "first", "last"))
    if not (isinstance(permutations, str) and permutations == "auto"):
        permutations = check_count("permutations, unless 'auto',", permutations, minimum=0)
    random_state = check_count("random_state", random_state, minimum=0)
    keys = case_id_key, activity_key, timestamp_key, start_timestamp_key
    options = SiteOptions(
        PosetOptions(concurrency, tick, *keys),
        build_censoring_options(as_of, completed),
        site_key,
        site,
        stratify,
        check_count("max_sites", max_sites, minimum=2),
    )
    sites = read_sites(logs, options, runs_tests=permutations != 0)
    if not sites.is_log.any():
        permutations = 0
    elif permutations == "auto":
        permutations = choose_permutation_count(sites)
    analysis = SiteAnalysis(
        sites, options, distance_options, permutations, random_state, show_progress_bar
    )
    # The tests between sites run now, so that their errors and progress bar belong to this call.
    _ = analysis.between_sites
    return Comparison(analysis)
