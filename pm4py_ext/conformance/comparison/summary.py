"""A comparison in plain words: which sites differ, at which steps, and possible confounders."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pm4py_ext._display import format_duration
from pm4py_ext.conformance.comparison.analysis import SiteAnalysis
from pm4py_ext.conformance.posets.clock import parse_tick
from pm4py_ext.stats.multiplicity import SIGNIFICANCE_LEVEL

Parts: TypeAlias = list[str | pd.DataFrame]

_MAX_TABULATED_SITE_COUNT = 10
_MAX_RETESTED_SITE_COUNT = 30
_MAX_LISTED_CLUSTER_COUNT = 10
_MAX_LISTED_NAME_COUNT = 6
_MAX_LISTED_STEP_COUNT = 5
_MAX_BLOCK_TEXT_LENGTH = 200
_MIN_SITE_SIZE = 20
_MIN_MIDNIGHT_SHARE = 0.1
_DAY = pd.Timedelta(days=1)


def summarize_comparison(analysis: SiteAnalysis) -> Parts:
    """The sentences and tables that a comparison prints."""
    options, sites = analysis.distance_options, analysis.sites
    subject = f"{len(sites.names):,} models"
    if sites.is_log.any():
        subject = f"{len(sites.names):,} sites ({sites.table['cases'] @ sites.is_log:,} cases)"
    weighting = "weighted by visits" if options.rows == "visits" else "weighted equally"
    stratify, posets = analysis.site_options.stratify, analysis.site_options.posets
    strata = "" if stratify is None else f", within strata of {stratify!r}"
    parts: Parts = [
        f"{subject} compared by their block charts at {options.memory_text}, "
        f"with states {weighting}{strata}.",
        *_describe_tests(analysis),
    ]
    if analysis.permutations or not sites.is_log.any():
        parts += _describe_clusters(pd.Series(analysis.supported_clusters, sites.names))
    pairs = _select_notable_pairs(analysis)
    parts += _describe_distances(analysis, pairs)
    parts += _describe_steps(analysis, pairs)
    parts += _describe_drift(analysis, pairs)
    parts += _describe_durations(analysis)
    parts += _describe_follow_up(analysis)
    if posets.concurrency != "none":
        parts += _describe_clocks(analysis.site_table, parse_tick(posets.tick) or 0)
    parts += _describe_omissions(analysis)
    return [*parts, options.describe_limitations("This comparison")]


def _describe_tests(analysis: SiteAnalysis) -> Parts:
    between = analysis.between_sites
    tested_count = np.isfinite(between.p_values).sum()
    if not tested_count:
        untested = analysis.sites.is_log.any()
        return ["No pair was tested, so a distance may be sampling noise."] if untested else []
    count, smallest = between.is_significant.sum(), np.nanmin(between.adjusted_p_values)
    units = " of blocks of correlated cases" if analysis.sites.block_size > 1 else ""
    basis = f"{analysis.permutations} permutations{units}"
    if tested_count == 1:
        verdict = "differs by more" if count else "does not differ by more"
        return [f"The pair tested {verdict} than sampling noise (p = {smallest:.2g}, {basis})."]
    if not count:
        return [
            f"None of the {tested_count:,} pairs differs by more than sampling noise "
            f"(p = {smallest:.2g} for the fleet, {basis})."
        ]
    return [
        f"{count:,} of {tested_count:,} pairs differ by more than sampling noise "
        f"(p ≤ {SIGNIFICANCE_LEVEL} allowing for all pairs, {basis})."
    ]


def _describe_clusters(clusters: pd.Series) -> Parts:
    count = clusters.nunique()
    if count == 1:
        return ["The data supports no division into groups."]
    if count == len(clusters):
        return ["They form no groups: each differs from all the others."]
    listed = [
        f"({group}) {_format_names(clusters.index[clusters == group])}"
        for group in range(1, min(count, _MAX_LISTED_CLUSTER_COUNT) + 1)
    ]
    rest = f"; and {count - len(listed)} more" if count > len(listed) else ""
    return [f"They form {count} groups: {'; '.join(listed)}{rest}."]


def _select_notable_pairs(analysis: SiteAnalysis) -> pd.DataFrame:
    """The pairs that differ, largest excess first; without small sites if there are others."""
    pairs = analysis.pair_table.sort_values(["excess", "distance"], ascending=False)
    pairs = pairs[~(pairs["adjusted_p_value"] > SIGNIFICANCE_LEVEL) & (pairs["distance"] > 0)]
    small = _list_small_sites(analysis.site_table)
    is_large = ~(pairs["a"].isin(small) | pairs["b"].isin(small))
    return pairs[is_large] if is_large.any() else pairs


def _list_small_sites(sites: pd.DataFrame) -> pd.Index:
    return sites.index[sites["compared_cases"].fillna(_MIN_SITE_SIZE) < _MIN_SITE_SIZE]


def _describe_distances(analysis: SiteAnalysis, pairs: pd.DataFrame) -> Parts:
    between = analysis.between_sites
    is_tested = np.isfinite(between.p_values).any()
    parts: Parts = []
    if len(analysis.sites.names) <= _MAX_TABULATED_SITE_COUNT:
        table = analysis.expand_pairs(between.excess if is_tested else between.distances)
        heading = "Distance above the noise" if is_tested else "Distance"
        parts = [f"{heading}, on a scale from 0 to π:", table.round(3).rename_axis(None)]
    if not between.is_significant.any() or len(between.distances) == 1:
        return parts
    text = f"Furthest apart are {_format_pair(pairs, 0)}"
    if np.nanmax(between.excess) > pairs["excess"].iloc[0]:
        text += ", leaving aside small sites and pairs that may differ by chance"
    if between.is_significant.all() and len(pairs) > 1:
        closest = [_format_pair(pairs, -rank) for rank in (1, 2) if rank < len(pairs)]
        text += f". Closest are {', then '.join(closest)}"
    return [*parts, f"{text}."]


def _format_pair(pairs: pd.DataFrame, index: int) -> str:
    pair = pairs.iloc[[index]].to_dict("records")[0]
    interval = f", 95% interval {pair['excess_low']:.2f} to {pair['excess_high']:.2f}"
    shown = interval if np.isfinite(pair["excess_low"]) else ""
    return f"{pair['a']} and {pair['b']} ({pair['excess']:.2f} above the noise{shown})"


def _describe_steps(analysis: SiteAnalysis, pairs: pd.DataFrame) -> Parts:
    if pairs.empty:
        return []
    a, b = pairs["a"].iloc[0], pairs["b"].iloc[0]
    steps = analysis.rank_steps(*(sites[pairs.index[0]] for sites in analysis.pair_indices))
    steps = steps[~(steps["p_value"] > SIGNIFICANCE_LEVEL)].head(_MAX_LISTED_STEP_COUNT)
    if steps.empty:
        return [f"No single step accounts for the difference between {a} and {b}."]
    parts: Parts = [f"Where {a} and {b} part most clearly (.differences has every step):"]
    parts += [
        f"- After {_shorten_block(step.state)} comes {_shorten_block(step.next_block)} in "
        f"{step.probability_a:.0%} against {step.probability_b:.0%}: {step.reading}."
        for step in steps.itertuples()
    ]
    if steps[["state", "next_block"]].stack().str.contains("*", regex=False).any():
        parts.append('A * joins concurrent events. With concurrency="none", rows are read in turn.')
    return parts


def _describe_drift(analysis: SiteAnalysis, pairs: pd.DataFrame) -> Parts:
    within = analysis.within_sites
    is_tested = analysis.site_table["drift_p_value"].notna().to_numpy()
    is_drifting = within.is_significant & is_tested
    if not is_drifting.any():
        return ["No site's late cases differ from its early ones."] if is_tested.any() else []
    text = (
        f"There is drift at {is_drifting.sum():,} of {is_tested.sum():,} sites "
        f"(p ≤ {within.adjusted_p_values[is_drifting].max():.2g}): late cases are "
        f"{_format_range(within.excess[is_drifting])} above the noise from early ones"
    )
    pairs = pairs.dropna(subset="p_value")
    if pairs.empty:
        return [f"{text}."]
    text += f", against {_format_range(pairs['excess'])} between sites that differ."
    period = analysis.sites.period
    if analysis.site_options.stratify is not None or period is None:
        return [text]
    if len(is_drifting) > _MAX_RETESTED_SITE_COUNT:
        return [f"{text} Pass stratify={period!r} to compare cases of the same age."]
    retest = analysis.test_within_periods(np.sort(pairs.index))
    is_comparable, remaining_count = np.isfinite(retest.p_values), retest.is_significant.sum()
    if is_comparable.mean() < 0.5:
        return [text, "The sites cover different times, so drift may be what sets them apart."]
    verdict = "does not explain" if 2 * remaining_count > is_comparable.sum() else "may explain"
    return [
        text,
        f"Drift {verdict} the differences: on cases that started in the same {period} "
        f"(stratify={period!r}), {remaining_count} of those {is_comparable.sum()} pairs still "
        "differ.",
    ]


def _describe_durations(analysis: SiteAnalysis) -> Parts:
    difference = analysis.sites.duration_difference
    if difference is None:
        return []
    slower, faster = analysis.sites.names[list(difference.sites)]
    text = f"{slower} {'is' if difference.is_significant else 'may be'} slower than {faster}"
    # Within strata, the test may disagree with the overall medians.
    if difference.medians[0] > difference.medians[1]:
        medians = " against ".join(map(format_duration, difference.medians))
        text += f" (a median of {medians} from first to last event)"
    return [f"{text}. Use compare_durations for the durations of all sites."]


def _describe_follow_up(analysis: SiteAnalysis) -> Parts:
    sites, parts = analysis.sites, []
    for index, window in enumerate(sites.plan.windows):
        is_member = (sites.plan.window_indices == index) & sites.is_log
        length = format_duration(window.follow_up)
        compared, total = (
            analysis.compared_counts[is_member].sum(),
            sites.table["cases"] @ is_member,
        )
        if window.is_truncating:
            parts.append(
                f"For equal follow-up, pairs with {_format_names(sites.names[is_member])} are "
                f"compared on at most the first {length} of each case that is that old. "
                "A difference in speed can then show as one in steps."
            )
        elif compared < total:
            age = f" and started at least {length} before the export" if window.follow_up else ""
            parts.append(
                f"For equal follow-up, whole cases count only if they are finished{age}: "
                f"{compared:,.0f} of {total:,}."
            )
    return [*parts]


def _describe_clocks(sites: pd.DataFrame, tick: int) -> Parts:
    large = sites.drop(_list_small_sites(sites))
    clocks = (large if len(large) > 1 else sites).dropna(subset="resolution")
    if clocks.empty or tick >= _DAY.value:
        return []
    steps, midnight = clocks["resolution"], clocks["midnight_share"]
    if steps.max() > steps.min() and steps.max().value > tick:
        coarse = _format_tick(steps.max())
        return [
            f"The sites' clocks differ: {steps.idxmin()} records to {_format_tick(steps.min())} "
            f"and {steps.idxmax()} to {coarse}, so ties may be the clock's doing. "
            f"Pass tick={coarse!r} to read them alike."
        ]
    if midnight.max() < _MIN_MIDNIGHT_SHARE or steps.min() >= _DAY:
        return []
    differ = midnight.max() - midnight.min() >= _MIN_MIDNIGHT_SHARE
    return [
        f"The sites' clocks {'differ' if differ else 'are coarse'}: from {midnight.min():.0%} "
        f"({midnight.idxmin()}) to {midnight.max():.0%} ({midnight.idxmax()}) of events are "
        "stamped midnight, so ties may be the clock's doing. To read them alike, pass tick='1D' "
        "with times in their local zone."
    ]


def _format_tick(step: pd.Timedelta) -> str:
    unit = step.resolution_string
    return f"{step // pd.Timedelta(1, unit)}{unit}"


def _describe_omissions(analysis: SiteAnalysis) -> Parts:
    parts: Parts = []
    if len(small := _list_small_sites(analysis.site_table)):
        parts.append(
            f"With under {_MIN_SITE_SIZE} cases, little can show at {_format_names(small)}."
        )
    if unmatched_count := np.isnan(analysis.between_sites.distances).sum():
        is_stratified = analysis.site_options.stratify is not None
        reason = "share no stratum" if is_stratified else "lack finished cases"
        parts.append(f"{unmatched_count:,} pair(s) {reason} and were not compared.")
    return parts


def _format_names(names: Iterable[Any]) -> str:
    texts = list(map(str, names))
    if len(texts) <= _MAX_LISTED_NAME_COUNT:
        return ", ".join(texts)
    listed = texts[: _MAX_LISTED_NAME_COUNT - 1]
    return f"{', '.join(listed)} and {len(texts) - len(listed):,} more"


def _format_range(values: Any) -> str:
    low, high = f"{values.min():.2f}", f"{values.max():.2f}"
    return low if low == high else f"{low} to {high}"


def _shorten_block(block: str) -> str:
    half = _MAX_BLOCK_TEXT_LENGTH // 2
    return block if len(block) <= _MAX_BLOCK_TEXT_LENGTH else f"{block[:half]}…{block[-half:]}"
