"""How much longer cases with a deviation take, by exact matching on coarsening strata.

Each case with the deviation is compared with the mean of the cases without it in the finest stratum
that has enough of them. Strata are defined by the route (the activities of the aligned run, which
the deviation does not change), the case's other deviations, and its start period.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from pm4py_ext.alignments.costs import sum_sequences
from pm4py_ext.alignments.kernels import NONE, Integers
from pm4py_ext.alignments.runs import Runs
from pm4py_ext.features.export import Export
from pm4py_ext.logs.encoding import SECOND
from pm4py_ext.stats.blocks import find_time_blocks
from pm4py_ext.stats.standard_errors import compute_clustered_error
from pm4py_ext.stats.survival import find_follow_up_horizon

MIN_COMPARED_CASE_COUNT = 5
#: A stratum that refines a route also needs a control for every two cases, up to the second count.
_MIN_CONTROL_COUNT, _SUFFICIENT_CONTROL_COUNT = 3, 30
_MAX_PERIOD_COUNT, _MIN_PERIOD_SIZE = 10, 50
#: Cases count if they started so early that at most this share would have finished later.
_LATE_SHARE = 0.01
_CONFIDENCE = 0.95
#: A table with a longer duration than this is rounded to whole seconds.
_MIN_ROUNDED_SECONDS = 3600


@dataclass(frozen=True, eq=False)
class _Cohort:
    """The cases that are compared. Their keys are 64-bit hashes, which add up to joint keys."""

    seconds: NDArray[np.float64]
    blocks: Integers
    #: The route with repetitions, its set of activities with its length, and its length alone.
    #: Lengths are in bins that grow by a factor of the square root of 2.
    route_counts: Integers
    route_set: Integers
    route_length: Integers
    period: Integers
    deviations: Integers

    def iterate_strata(self, other_deviations: Integers) -> Iterator[tuple[Integers, int]]:
        """From fine to coarse: each case's stratum key, and a sufficient number of controls."""
        for route in self.route_counts, self.route_set, self.route_length:
            for refinement in other_deviations + self.period, other_deviations, self.period:
                yield route + refinement, _SUFFICIENT_CONTROL_COUNT
            yield route, _MIN_CONTROL_COUNT


def estimate_extra_durations(
    export: Export, runs: Runs, case_lists: list[Integers]
) -> dict[str, Any]:
    """The table's columns on duration, for the deviations that the listed cases have."""
    estimates = np.full((len(case_lists), 3), np.nan)
    compared_counts = np.zeros(len(case_lists), dtype=np.int64)
    if export.log.times is not None and case_lists:
        hashes = _hash_integers(np.arange(len(case_lists)), "deviation")
        deviations = np.zeros(export.log.case_count, dtype=np.uint64)
        for cases, code in zip(case_lists, hashes, strict=True):
            deviations[cases] += code
        members, cohort = _build_cohort(export, runs, deviations)
        indices = np.full(export.log.case_count, NONE)
        indices[members] = np.arange(len(members))
        for row, cases in enumerate(case_lists):
            treated = indices[cases][indices[cases] != NONE]
            if len(treated) >= MIN_COMPARED_CASE_COUNT:
                compared_counts[row], estimates[row] = _match_cases(cohort, treated, hashes[row])
    estimates = estimates.round(0 if (np.abs(estimates) > _MIN_ROUNDED_SECONDS).any() else 6)
    columns = [pd.to_timedelta(seconds, unit="s") for seconds in estimates.T]
    return dict(zip(("extra_duration", "lower", "upper"), columns, strict=True)) | {
        "compared_case_count": compared_counts
    }


def _hash_integers(values: Integers, salt: str) -> Integers:
    offset = np.uint64(int.from_bytes(salt.encode()[:4], "big") << 32)
    return pd.util.hash_array(values.astype(np.uint64) + offset)


def _build_cohort(export: Export, runs: Runs, deviations: Integers) -> tuple[Integers, _Cohort]:
    """The finished cases, without the latest starters: of those only the fast have finished."""
    log, follow_ups = export.log, export.follow_up_seconds
    assert log.times is not None and follow_ups is not None
    starts = log.times[log.starts[:-1]]
    seconds = (log.times[log.starts[1:] - 1] - starts) / SECOND
    is_member = ~export.is_running
    if export.is_running.any():
        horizon = find_follow_up_horizon(
            follow_ups, np.where(is_member, seconds, np.nan), _LATE_SHARE
        )
        is_member &= follow_ups >= min(horizon, float(np.median(follow_ups)))
    members = np.flatnonzero(is_member)
    starts, seconds = starts[members], seconds[members]

    visible = runs.firings.loc[runs.firings["activity"] != NONE, ["run", "activity"]]
    keys = []
    for salt, firings in ("counts", visible), ("set", visible.drop_duplicates()):
        lengths = np.bincount(firings["run"], minlength=runs.run_count)
        keys.append(sum_sequences(_hash_integers(firings["activity"].to_numpy(), salt), lengths))
    lengths = np.bincount(visible["run"], minlength=runs.run_count)
    keys.append(_hash_integers(2 * np.log2(lengths + 1), "length"))
    period_count = int(np.clip(len(members) // _MIN_PERIOD_SIZE, 1, _MAX_PERIOD_COUNT))
    periods = np.sort(starts).searchsorted(starts) * period_count // max(len(members), 1)
    blocks = find_time_blocks(starts, pd.Series(seconds).rank().to_numpy())
    route_counts, route_set, route_length = (key[runs.of_case[members]] for key in keys)
    period = _hash_integers(periods, "period")
    return members, _Cohort(
        seconds,
        blocks,
        route_counts,
        route_set + route_length,
        route_length,
        period,
        deviations[members],
    )


def _match_cases(cohort: _Cohort, treated: Integers, code: np.uint64) -> tuple[int, Any]:
    """The number of matched cases, and their mean extra seconds with its confidence interval."""
    seconds, other_deviations = cohort.seconds, cohort.deviations.copy()
    other_deviations[treated] -= code
    is_control = np.ones(len(seconds), dtype=np.bool_)
    is_control[treated] = False
    # Each case's term in the estimate's linearization, whose spread gives the standard error.
    terms, is_used = np.zeros(len(seconds)), np.zeros(len(seconds), dtype=np.bool_)
    unmatched = treated
    for keys, sufficient_count in cohort.iterate_strata(other_deviations):
        own_strata, distinct = pd.factorize(keys[unmatched])
        strata = pd.Index(distinct).get_indexer(keys)
        controls = np.flatnonzero(is_control & (strata != NONE))
        sizes = np.bincount(strata[controls], minlength=len(distinct))
        own_sizes = np.bincount(own_strata)
        is_large = sizes >= (own_sizes // 2).clip(_MIN_CONTROL_COUNT, sufficient_count)
        controls = controls[is_large[strata[controls]]]
        strata, sizes = strata[controls], np.maximum(sizes, _MIN_CONTROL_COUNT)
        means = np.bincount(strata, seconds[controls], len(distinct)) / sizes
        weights = own_sizes / np.sqrt(sizes * (sizes - 1))
        terms[controls] -= weights[strata] * (seconds[controls] - means[strata])
        terms[unmatched] = seconds[unmatched] - means[own_strata]
        is_used[controls] = is_used[unmatched[is_large[own_strata]]] = True
        unmatched = unmatched[~is_large[own_strata]]
        if not len(unmatched):
            break
    matched = treated[is_used[treated]]
    block_count = min(
        len(np.unique(cohort.blocks[cases])) for cases in (matched, is_used & is_control)
    )
    if len(matched) < MIN_COMPARED_CASE_COUNT:
        return 0, np.nan
    difference = terms[matched].mean()
    if block_count < 2:
        return len(matched), (difference, np.nan, np.nan)
    terms[matched] -= difference
    error = compute_clustered_error(terms[is_used], cohort.blocks[is_used]) * is_used.sum()
    error *= np.sqrt(block_count / (block_count - 1)) / len(matched)
    margin = stdtrit(block_count - 1, (1 + _CONFIDENCE) / 2) * error
    return len(matched), (difference, difference - margin, difference + margin)
