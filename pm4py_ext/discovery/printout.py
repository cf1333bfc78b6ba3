"""The printout of a decision net, which fits one screen."""

import textwrap
from typing import Any

from pm4py_ext.discovery.points import format_outcome
from pm4py_ext.discovery.summaries import DecisionSummary, Rule, format_share

MAX_WIDTH, MAX_LINE_COUNT = 100, 40
_MAX_NOTE_LINES, _MAX_RULES_PER_DECISION = 10, 3
_INDENT = "    "


def format_printout(
    summaries: tuple[DecisionSummary, ...],
    helped_count: int,
    notes: tuple[str, ...],
    excluded: dict[Any, str],
) -> list[str]:
    """Paragraphs: the rules with the greatest gain, under their decisions, and then the notes."""
    header = (
        f"A net with {len(summaries)} decision{'s' * (len(summaries) != 1)}. "
        f"The data helps to predict {helped_count}."
    )
    footer = [_wrap_text(note, max_lines=3) for note in notes]
    if excluded:
        names = ", ".join(map(str, excluded))
        footer.append(_wrap_text(f"Columns left out (see .excluded_attributes): {names}.", 0, 2))
    while _count_lines(footer) > _MAX_NOTE_LINES:
        footer[-2:] = ["More is in .notes and .excluded_attributes."]

    # Each decision's best rule comes before any decision's second.
    candidates = [
        (rank, -summary.compute_gain(rule), summary, rule)
        for summary in summaries
        for rank, rule in enumerate(summary.rank_rules()[:_MAX_RULES_PER_DECISION])
    ]
    shown: dict[int, list[str]] = {}
    free_lines, rule_count = MAX_LINE_COUNT - 2 - _count_lines(footer), 0
    for _, _, summary, rule in sorted(candidates, key=lambda candidate: candidate[:2]):
        added = [_wrap_text(format_rule(rule), 1)]
        if summary.number not in shown:
            added.insert(0, _wrap_text(f"{summary.number}. {format_heading(summary)}"))
        if _count_lines(added) <= free_lines:
            shown.setdefault(summary.number, []).extend(added)
            free_lines, rule_count = free_lines - _count_lines(added), rule_count + 1
    body = [paragraph for number in sorted(shown) for paragraph in shown[number]]
    if (total := sum(len(summary.rules) for summary in summaries)) > rule_count:
        body.append(f"These are {rule_count} of the {total} rules in .rules.")
    return [header, *body, *footer]


def format_heading(summary: DecisionSummary) -> str:
    until = "" if summary.cutoff is None else f" to {summary.cutoff:%Y-%m-%d}"
    return f"{summary.title} ({summary.instances:,} times{until})"


def format_rule(rule: Rule) -> str:
    counts, mark = rule.counts, " [may be post hoc]" * bool(rule.post_hoc_attributes)
    figures = (
        f"{format_share(counts.rate)} of {counts.count:,}, "
        f"otherwise {format_share(counts.rate_otherwise)}"
    )
    return f"{format_outcome(rule.next_activity)} ({figures}) if {rule.text}{mark}"


def _wrap_text(text: str, depth: int = 0, max_lines: int | None = None) -> str:
    return textwrap.fill(
        text,
        MAX_WIDTH,
        initial_indent=_INDENT * depth,
        subsequent_indent=_INDENT * depth + "  ",
        break_on_hyphens=False,
        max_lines=max_lines,
        placeholder=" ...",
    )


def _count_lines(paragraphs: list[str]) -> int:
    return sum(paragraph.count("\n") + 1 for paragraph in paragraphs)
