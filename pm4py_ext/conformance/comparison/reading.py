"""The compared sites as counts of block words, read in two passes over the parts.

The first pass plans the follow-up from each case's times. The second tiles the selected cases.
With Dask, one worker merges the rows of all cases, and the client receives the counts.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext.conformance.charts.partitioned import CountedWords, merge_words
from pm4py_ext.conformance.charts.states import hash_integers
from pm4py_ext.conformance.charts.words import Words, pool_words
from pm4py_ext.conformance.comparison.block_permutation import estimate_site_block_size
from pm4py_ext.conformance.comparison.cases import Part, SiteOptions, read_partitions, read_source
from pm4py_ext.conformance.comparison.durations import DurationDifference, find_duration_difference
from pm4py_ext.conformance.comparison.follow_up import FollowUpPlan, plan_follow_up
from pm4py_ext.conformance.comparison.sites import (
    assign_periods,
    check_layout,
    check_site_count,
    choose_period,
)
from pm4py_ext.conformance.posets.clock import TimeSummary, infer_resolution
from pm4py_ext.conformance.posets.discovery import PosetOptions
from pm4py_ext.errors import LogError
from pm4py_ext.logs.encoding import NO_TIME, encode_labels
from pm4py_ext.logs.partitioned import as_task, compute_tasks, map_tasks, reduce_tasks
from pm4py_ext.logs.tables import is_partitioned
from pm4py_ext.stats.log_rank import CensoredDurations

_CELL_KEYS = ["window", "site", "word", "stratum", "period", "half"]
# Fewer expected running cases than this cannot cause a significant difference.
_MIN_RUNNING_CASE_COUNT = 3


@dataclass(frozen=True, eq=False)
class Sites:
    """The compared sites. Each site in each observation window is one model of `words`."""

    #: Indexed by name: `is_log`, `has_times`, `cases` and `running_cases`.
    table: pd.DataFrame
    plan: FollowUpPlan
    duration_difference: DurationDifference | None
    words: Words
    #: The `weight` of each `word` by `window`, `site`, `stratum`, calendar `period` and `half`
    #: (0 for a site's early cases). If `block_size` exceeds 1, each case has a row with its
    #: `start`, in order of start time.
    cells: pd.DataFrame
    #: The number of consecutive cases over which control flow is autocorrelated.
    block_size: int
    #: The kind of calendar period in `cells`, or None if some site has no times.
    period: str | None
    #: By site index: `resolution` and `midnight_share`.
    clocks: pd.DataFrame

    @property
    def names(self) -> pd.Index:
        return self.table.index

    @property
    def is_log(self) -> NDArray[np.bool_]:
        return self.table["is_log"].to_numpy()


class _Survey(NamedTuple):
    """The result of the first pass."""

    table: pd.DataFrame
    plan: FollowUpPlan
    duration_difference: DurationDifference | None
    #: By part: its sites' indices in `table`, and whether its source is censored.
    site_indices: list[NDArray[np.integer]]
    is_censored: NDArray[np.bool_]


class _TiledPart(NamedTuple):
    #: For each window with cases: their rows, and their words.
    windows: list[tuple[pd.DataFrame, CountedWords]]
    clocks: list[tuple[int, TimeSummary]]


def read_sites(logs: Any, options: SiteOptions, *, runs_tests: bool = True) -> Sites:
    """Read a dict of logs and models, or one log that `options.site_key` divides.

    Without `runs_tests`, neither durations nor autocorrelation are tested.
    """
    check_layout(logs, options.site_key, options.site)
    names, sources = None, {"log": logs}
    if isinstance(logs, Mapping):
        names = pd.Index(list(logs), tupleize_cols=False)
        check_site_count(names, "The dict has", options.max_sites)
        sources = {f"log {name!r}": log for name, log in logs.items()}
    uses_dask = any(map(is_partitioned, sources.values()))
    parts: list[Any] = []
    source_indices: list[int] = []
    for index, (role, source) in enumerate(sources.items()):
        if is_partitioned(source):
            parts += read_partitions(options, source, role)
        else:
            part = read_source(options, source, role)
            parts.append(as_task(part) if uses_dask else part)
        source_indices += [index] * (len(parts) - len(source_indices))

    def map_reduce(mappers: Sequence[Callable[..., Any]], reducer: Callable[..., Any]) -> Any:
        pairs = zip(mappers, parts, strict=True)
        if not uses_dask:
            return reducer([mapper(part) for mapper, part in pairs])
        tasks = [map_tasks(mapper, [part])[0] for mapper, part in pairs]
        return compute_tasks([reduce_tasks(reducer, tasks)])[0]

    survey = map_reduce(
        [_drop_events] * len(parts),
        partial(_survey_cases, options, names, np.array(source_indices), runs_tests),
    )
    tilers = [
        partial(_tile_part, options.posets, survey.plan, *arguments)
        for arguments in zip(survey.site_indices, survey.is_censored, strict=True)
    ]
    return map_reduce(tilers, partial(_assemble_sites, survey, runs_tests))


def _drop_events(part: Part) -> tuple[Part, bool]:
    """The part's table alone, and whether it is of a log."""
    cases = part.cases.drop(columns="case_id")
    return replace(part, cases=cases, log=None, model_words=None), part.log is not None


def _relabel_cases(
    part: Part, site_indices: NDArray[np.integer], is_censored: bool
) -> pd.DataFrame:
    cases = part.cases.assign(site=site_indices[part.cases["site"]].astype(np.int64))
    return (
        cases
        if is_censored
        else cases.assign(follow_up=np.inf, is_running=False, running_probability=0.0)
    )


def _survey_cases(
    options: SiteOptions,
    names: pd.Index | None,
    source_indices: NDArray[np.int64],
    runs_tests: bool,
    results: list[tuple[Part, bool]],
) -> _Survey:
    parts, is_log = zip(*results, strict=True)
    site_indices = list(source_indices[:, None])
    if names is None:
        names, site_indices = _merge_site_names([part.site_names for part in parts])
        check_site_count(names, f"Column {options.site_key!r} has", options.max_sites)
    counts = np.bincount(source_indices, [x.cases["running_probability"].sum() for x in parts])
    min_counts = [_MIN_RUNNING_CASE_COUNT if part.is_inferred else 1 for part in parts]
    is_censored = counts[source_indices] >= min_counts
    tables = map(_relabel_cases, parts, site_indices, is_censored)
    cases = pd.concat([x.assign(is_log=flag) for x, flag in zip(tables, is_log, strict=True)])
    table = (
        cases.assign(has_times=cases["start"] != NO_TIME)
        .groupby("site")
        .agg(
            is_log=("is_log", "all"),
            has_times=("has_times", "any"),
            cases=("site", "size"),
            running_cases=("is_running", "sum"),
        )
        .set_axis(names.rename("site"))
    )
    data = CensoredDurations(
        durations=cases["duration"].to_numpy(),
        follow_ups=cases["follow_up"].to_numpy(),
        running_probabilities=cases["running_probability"].to_numpy(),
        start_times=cases["start"].to_numpy(),
        groups=cases["site"].to_numpy(),
        strata=encode_labels(cases["stratum"])[0].astype(np.int64) + 1,
    )
    has_times = bool((cases["start"] != NO_TIME).all())
    plan = plan_follow_up(data, cases["is_running"].to_numpy(), can_truncate=has_times)
    difference = find_duration_difference(data) if has_times and runs_tests else None
    return _Survey(table, plan, difference, site_indices, is_censored)


def _merge_site_names(names: list[pd.Index]) -> tuple[pd.Index, list[NDArray[Any]]]:
    indices, merged, _ = encode_labels(pd.Series([x for own in names for x in own], dtype=object))
    ends = np.cumsum([len(own) for own in names])
    return pd.Index(merged.tolist(), tupleize_cols=False), np.split(indices, ends[:-1])


def _tile_part(
    posets: PosetOptions,
    plan: FollowUpPlan,
    site_indices: NDArray[np.integer],
    is_censored: bool,
    part: Part,
) -> _TiledPart:
    cases, windows = _relabel_cases(part, site_indices, is_censored), []
    for index, window in enumerate(plan.windows):
        is_selected = window.flag_cases(cases) & (plan.window_indices[cases["site"]] <= index)
        if is_selected.any():
            rows = cases.loc[is_selected, ["case_id", "site", "stratum", "start", "weight"]]
            words = part.tile_cases(posets, window, np.flatnonzero(is_selected))
            windows.append((rows.assign(window=index), words))
    return _TiledPart(windows, [(site_indices[site], x) for site, x in part.summarize_clocks()])


def _assemble_sites(survey: _Survey, runs_tests: bool, parts: list[_TiledPart]) -> Sites:
    tiled = [window for part in parts for window in part.windows]
    if not tiled:
        raise LogError("No case is finished. Check completed, or pass completed='all'.")
    merged, word_indices = merge_words([words for _, words in tiled])
    cases = pd.concat(
        rows.assign(word=indices[variants.of_case])
        for (rows, (_, variants)), indices in zip(tiled, word_indices, strict=True)
    )
    cases = _sort_cases(cases.assign(model=cases["window"] * len(survey.table) + cases["site"]))
    word_count, starts = len(merged.weights), cases["start"].to_numpy()
    cases["word"], keys = pd.factorize(cases["model"] * word_count + cases["word"], sort=True)
    weights = np.bincount(cases["word"], cases["weight"]).astype(np.float64)
    models, originals = np.divmod(keys.to_numpy(), word_count)
    words = pool_words([merged]).select_words(originals, models, weights)

    period = choose_period(starts) if (starts != NO_TIME).all() else None
    by_model = cases.groupby("model")
    cases["half"] = (by_model.cumcount() >= by_model["word"].transform("size") // 2).astype(
        np.int64
    )
    cases["period"] = assign_periods(starts, period)
    # Cases without a value form a stratum of their own.
    cases["stratum"] = encode_labels(cases["stratum"])[0]
    is_own_window = cases["window"] == survey.plan.window_indices[cases["site"]]
    block_size = estimate_site_block_size(
        words, cases[is_own_window & (starts != NO_TIME) & runs_tests]
    )
    if block_size > 1:
        cells = cases[[*_CELL_KEYS, "weight", "start"]]
    else:
        cells = cases.groupby(_CELL_KEYS, as_index=False)["weight"].sum()
    clocks = _infer_clocks([clock for part in parts for clock in part.clocks])
    return Sites(*survey[:3], words, cells, block_size, period, clocks)


def _sort_cases(cases: pd.DataFrame) -> pd.DataFrame:
    """By model and start time. Ties take a fixed pseudo-random order, since ids may be sorted."""
    models = cases["model"].to_numpy()
    by_id = np.lexsort((encode_labels(cases["case_id"])[0], models))
    ranks = np.arange(len(cases)) - np.searchsorted(models[by_id], models[by_id])
    order = np.lexsort((hash_integers(ranks), cases["start"].to_numpy()[by_id], models[by_id]))
    return cases.drop(columns="case_id").take(by_id[order]).reset_index(drop=True)


def _infer_clocks(summaries: list[tuple[int, TimeSummary]]) -> pd.DataFrame:
    by_site: dict[int, list[TimeSummary]] = {}
    for site, summary in sorted(summaries, key=itemgetter(0)):
        by_site.setdefault(int(site), []).append(summary)
    clocks = list(map(infer_resolution, by_site.values()))
    table = pd.DataFrame(clocks, list(by_site), ["resolution", "midnight_share"])
    return table.astype({"resolution": "timedelta64[ns]", "midnight_share": float})
