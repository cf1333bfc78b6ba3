"""The section on why cases go wrong."""

from typing import Any

import pandas as pd

from pm4py_ext.discovery.outcomes.explanation import explain_outcome
from pm4py_ext.discovery.outcomes.result import OutcomeExplanation
from pm4py_ext.discovery.summaries import format_share
from pm4py_ext.errors import LogError
from pm4py_ext.report.content import (
    Block,
    Column,
    Drawing,
    Finding,
    Heading,
    KeyFigure,
    Omission,
    Section,
    Table,
)
from pm4py_ext.report.context import ReportContext
from pm4py_ext.report.outcome_selection import ReportedOutcome, select_outcomes
from pm4py_ext.report.wording import format_count, format_fraction, list_labels, quote_label
from pm4py_ext.vis.outcome_explanation import draw_outcome_explanation

_MAX_RULE_FINDINGS, _MAX_DRAWN_FACTORS = 3, 4
# The count of the slowest fifth is no news, but a rule for them may be.
_QUANTILE_WEIGHT = 0.25
_POST_HOC_WARNING = "This may have been recorded after the outcome, so it may not be a cause."


def build_outcomes_section(context: ReportContext) -> Section:
    outcomes = context.compute_once(select_outcomes)
    if not outcomes:
        return Section(["No rejection, cancellation or rework stands out."])
    section = Section()
    for number, outcome in enumerate(outcomes, 1):
        _add_outcome(context, section, outcome, number)
    return section


def _add_outcome(
    context: ReportContext, section: Section, outcome: ReportedOutcome, number: int
) -> None:
    log, impact = context.log, context.compute_impact(outcome.is_affected)
    case_ids = log.case_ids[outcome.is_affected]
    predicate = outcome.predicate + (" so far" if context.export.is_running.any() else "")
    if outcome.is_quantile:
        impact *= _QUANTILE_WEIGHT
    else:
        share = format_share(outcome.is_affected.mean())
        section.key_figures.append(KeyFigure(share, f"of cases {predicate}", case_ids))
    try:
        explanation = explain_outcome(
            context.source,
            outcome.outcome,
            after=outcome.after,
            random_state=context.options.random_state,
            **context.learning_arguments,
        )
    except LogError as error:
        blocks: list[Block] = [str(error)]
    else:
        blocks = _describe_explanation(outcome, explanation, impact, number)
        section.omissions.extend(_list_omissions(outcome, explanation))
    has_headline = any(isinstance(block, Finding) and block.impact for block in blocks)
    count = Finding(
        f"{format_fraction(len(case_ids), log.case_count)} {predicate}.",
        case_ids,
        log.case_count,
        0 if has_headline or outcome.is_quantile else impact / 2,
        f"That is any of {list_labels(outcome.activities)}." if outcome.activities[1:] else "",
    )
    section.blocks.extend([Heading(outcome.name), count, *blocks])


def _describe_explanation(
    outcome: ReportedOutcome, explanation: OutcomeExplanation, impact: float, number: int
) -> list[Block]:
    moment = "the first event" if outcome.after is None else quote_label(outcome.after)
    rules, factors = explanation.rules, explanation.factors
    if rules.empty and factors.empty:
        return [f"Nothing that is recorded up to {moment} tells these cases from the others."]
    method = (
        f"Among the {len(explanation.case_ids):,} cases that could be judged, as they stood at "
        f"{moment}."
    )
    gaps = rules["rate"] - rules["rate_otherwise"]
    rules = rules.assign(excess=rules["case_count"] * gaps)
    rules = rules[gaps > 0] if (gaps > 0).any() else rules[gaps == gaps.min()]
    blocks: list[Block] = []
    for _, rule in rules.nlargest(_MAX_RULE_FINDINGS, "excess").iterrows():
        # The time since the previous step mostly restates which step that was.
        is_telling = not rule["may_be_post_hoc"] and "time_since_previous" not in rule["rule"]
        is_headline = is_telling and rule["excess"] > 0
        blocks.append(_describe_rule(outcome, explanation, rule, impact * is_headline, method))
        impact *= not is_headline
    blocks.append(
        f"What is recorded up to {moment} leaves {format_share(explanation.unexplained_share)} of "
        "the variation unexplained. These patterns held on cases that were set aside for testing, "
        "but need not be causes."
    )
    if factors.empty:
        return blocks
    if number == 1:
        figure = draw_outcome_explanation(explanation, max_factors=_MAX_DRAWN_FACTORS)
        blocks.append(
            Drawing("A line shows the range in which the true rate probably lies.", figure)
        )
    return [*blocks, _tabulate_factors(factors, outcome, number)]


def _describe_rule(
    outcome: ReportedOutcome, explanation: OutcomeExplanation, rule: Any, impact: float, method: str
) -> Finding:
    affected = explanation.outcome_case_ids
    case_ids = affected[affected.isin(rule["case_ids"])]
    opening = "Where" if outcome.after is None else f"At {quote_label(outcome.after)}, where"
    text = (
        f"{opening} {rule['description']}, {format_fraction(len(case_ids), rule['case_count'])} "
        f"{outcome.predicate}, against {format_share(rule['rate_otherwise'])} of the others."
    )
    if rule["may_be_post_hoc"]:
        method = f"{_POST_HOC_WARNING} {method}"
    return Finding(text, case_ids, rule["case_count"], impact, method)


def _tabulate_factors(factors: pd.DataFrame, outcome: ReportedOutcome, number: int) -> Table:
    columns = [
        Column("Factor", factors["name"]),
        Column("Value", factors["level"]),
        Column("Cases", factors["case_count"], format_count),
        Column("With the outcome", factors["outcome_count"], format_count),
        Column("Rate", factors["rate"], format_share),
    ]
    caption = f"Cases that {outcome.predicate}, by factor"
    return Table(f"factors-{number}", caption, columns, factors["case_ids"].tolist(), page_size=5)


def _list_omissions(outcome: ReportedOutcome, explanation: OutcomeExplanation) -> list[Omission]:
    return [
        Omission(f"{len(case_ids):,} cases", f"For {outcome.name}: they {reason}.", case_ids)
        for reason, case_ids in explanation.omitted_case_ids.items()
    ] + [Omission("Note", note) for note in explanation.notes]
