"""The section on which sites differ, in duration or in their steps."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np

from pm4py_ext._display import format_duration
from pm4py_ext.conformance.comparison.compare import compare_logs
from pm4py_ext.discovery.summaries import format_share
from pm4py_ext.performance.durations import compare_durations
from pm4py_ext.performance.result import DurationComparison
from pm4py_ext.report.content import Block, Column, Drawing, Finding, Section, Table
from pm4py_ext.report.context import ReportContext
from pm4py_ext.report.wording import (
    format_column_name,
    format_count,
    format_fraction,
    list_labels,
    quote_label,
    round_duration,
)
from pm4py_ext.stats.multiplicity import SIGNIFICANCE_LEVEL
from pm4py_ext.vis.duration_comparison import draw_duration_comparison

# In order of preference.
_SITE_WORDS = (
    *("site", "location", "branch", "plant", "office", "region", "country", "department"),
    *("unit", "entity", "team", "channel"),
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_MAX_INFERRED_SITE_COUNT = 40
# A column in which one value has more than this share is the last choice.
_MAX_SITE_SHARE = 0.9
_PERMUTATION_COUNT = 199
_MAX_NAMED_GROUPS = 6
_MAX_LISTED_STEPS = 10


def build_sites_section(context: ReportContext) -> Section:
    options = context.options
    site_key = _infer_site_key(context) if options.site_key is None else options.site_key
    if site_key is None:
        return Section(
            ["No column was recognised as a site or a department. Name one as the site key."]
        )
    arguments = context.censoring_arguments
    arguments |= {"site_key": site_key, "site": options.site, "stratify": options.stratify}
    name = format_column_name(site_key)
    within = (
        "" if options.stratify is None else f", within each {format_column_name(options.stratify)}"
    )
    blocks: list[Block] = [f"Cases are compared by {name}{within}."]
    if context.log.times is not None:
        blocks += _describe_durations(context, compare_durations(context.source, **arguments), name)
    return Section(blocks + _describe_steps(context, arguments, name))


def _infer_site_key(context: ReportContext) -> Hashable | None:
    """A case attribute that is named like a site and has few values, none of them missing."""
    ranks = {}
    for attribute in context.schema.attributes:
        word = "".join(_WORD.findall(str(attribute.name))[-1:]).lower()
        if word in _SITE_WORDS and not attribute.varies_within_case:
            shares = context.source.get_column(attribute.name).value_counts(True, dropna=False)
            shares = shares[shares > 0]
            if not shares.index.hasnans and 1 < len(shares) <= _MAX_INFERRED_SITE_COUNT:
                ranks[attribute.name] = shares.max() > _MAX_SITE_SHARE, _SITE_WORDS.index(word)
    return min(ranks, key=ranks.__getitem__, default=None)


def _describe_durations(
    context: ReportContext, comparison: DurationComparison, name: str
) -> list[Block]:
    sites = comparison.sites.sort_values("median", ascending=False, na_position="first")
    columns = [
        Column(name[0].upper() + name[1:], sites.index),
        Column("Cases", sites["case_count"], format_count),
        Column("Open", sites["running_count"], format_count),
        *(
            Column(heading, sites[column].dt.total_seconds(), format_duration)
            for heading, column in (
                ("Median duration", "median"),
                ("Probably at least", "lower"),
                ("Probably at most", "upper"),
            )
        ),
    ]
    caption = "Durations, allowing for open cases. The median is in its range 95 times in 100."
    table = Table("sites", caption, columns, list(map(comparison.get_case_ids, sites.index)))
    if not comparison.significant_pairs:
        return [Finding(f"No {name} is slower than another beyond chance."), table]
    slower, faster = comparison.significant_pairs[0]
    drawing = Drawing("The share of cases still going on", draw_duration_comparison(comparison))
    return [*_describe_slower_site(context, comparison, name, slower, faster), drawing, table]


def _describe_slower_site(
    context: ReportContext, comparison: DurationComparison, name: str, slower: Any, faster: Any
) -> list[Block]:
    """A plain count for the pair that the log-rank test separates best."""
    log, export = context.log, context.export
    is_slower, is_faster = (log.case_ids.isin(comparison.get_case_ids(x)) for x in (slower, faster))
    in_pair = is_slower | is_faster
    follow_ups = np.asarray(export.follow_up_seconds)
    spans = np.where(export.is_running, follow_ups, context.durations)
    counts = []
    for quantile in (0.5, 0.75, 0.9):
        limit = round_duration(np.quantile(spans[in_pair], quantile))
        is_judged, is_long = follow_ups > limit, spans > limit
        if (is_judged & is_slower).any() and (is_judged & is_faster).any():
            rates = [is_long[is_judged & is_site].mean() for is_site in (is_slower, is_faster)]
            counts.append((rates[0] - rates[1], limit, rates[1], is_judged & is_slower, is_long))
    difference, limit, faster_rate, is_judged, is_long = max(
        counts, key=lambda row: row[0], default=(0, 0.0, 0, is_slower, is_slower)
    )
    if difference <= 0:
        return [Finding(f"By {name}, {quote_label(slower)} is slower than {quote_label(faster)}.")]
    case_ids, total = log.case_ids[is_judged & is_long], int(is_judged.sum())
    text = (
        f"By {name}, {quote_label(slower)} is slower: {format_fraction(len(case_ids), total)} take "
        f"more than {format_duration(limit)}, against {format_share(faster_rate)} for "
        f"{quote_label(faster)}."
    )
    method = (
        f"Among the cases that started more than {format_duration(limit)} before the export. An "
        "open one counts as taking longer."
    )
    gap = comparison.compute_restricted_means(slower, faster)["gap"].total_seconds()
    impact = difference * total / log.case_count + max(gap, 0) * total / context.durations.sum()
    blocks: list[Block] = []
    if comparison.compare_within_periods(slower, faster) > SIGNIFICANCE_LEVEL:
        blocks, impact = ["Among cases that started at the same time, the gap may be chance."], 0
    step = comparison.differences(slower, faster).iloc[0]
    if step["target"] is not None and step["gap"].total_seconds() > 0:
        cause = (
            "takes longer" if step["takes_longer"] >= step["more_often"] else "is taken more often"
        )
        blocks.append(
            f"The step from {quote_label(step['source'])} to {quote_label(step['target'])} adds "
            f"most to the gap, {format_duration(step['gap'].total_seconds())} for each case, "
            f"mainly because it {cause}."
        )
    return [Finding(text, case_ids, total, impact, method), *blocks]


def _describe_steps(context: ReportContext, arguments: dict[str, Any], name: str) -> list[Block]:
    comparison = compare_logs(
        context.source,
        permutations=_PERMUTATION_COUNT,
        random_state=context.options.random_state,
        show_progress_bar=False,
        **arguments,
    )
    pairs = comparison.pairs.sort_values("excess_low", ascending=False, kind="stable")
    differing = pairs[pairs["adjusted_p_value"] <= SIGNIFICANCE_LEVEL]
    if differing.empty:
        return [Finding(f"The steps and their order do not differ by {name} beyond chance.")]
    clusters = comparison.clusters()
    text = (
        f"By {name}, the steps or their order differ in {len(differing):,} of {len(pairs):,} pairs"
    )
    blocks: list[Block] = []
    if 1 < clusters.nunique() < len(clusters):
        text += f", and the {len(clusters):,} sites fall into {clusters.nunique():,} groups"
        groups = [list_labels(members.index) for _, members in clusters.groupby(clusters)]
        if len(groups) <= _MAX_NAMED_GROUPS:
            blocks.append(f"The groups: {'; '.join(groups)}.")
    # Without a count of cases, this leads only where the user asked for the comparison.
    impact = len(differing) / len(pairs) / 4 * (context.options.site_key is not None)
    blocks.insert(0, Finding(f"{text}.", impact=impact))
    a, b = differing["a"].iloc[0], differing["b"].iloc[0]
    steps = comparison.differences(a, b)
    steps = steps[steps["p_value"] <= SIGNIFICANCE_LEVEL].head(_MAX_LISTED_STEPS)
    columns = [
        Column("After", steps["state"].map(_format_state)),
        Column("Comes", steps["next_block"].map(_format_state)),
        Column(f"At {a}", steps["probability_a"], format_share),
        Column(f"At {b}", steps["probability_b"], format_share),
    ]
    caption = f"Where {quote_label(a)} and {quote_label(b)} differ most clearly"
    return [*blocks, Table("site-steps", caption, columns)]


def _format_state(state: Any) -> str:
    return {"<START>": "the case's start", "<END>": "no further step"}.get(str(state), str(state))
