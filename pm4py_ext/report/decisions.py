"""The analyst's section on the decision net and its rules."""

from pm4py_ext.discovery.decision_net import DecisionNet
from pm4py_ext.discovery.fitting import discover_decision_net
from pm4py_ext.discovery.summaries import format_share
from pm4py_ext.report.content import Block, Column, Drawing, Omission, Section, Table
from pm4py_ext.report.context import ReportContext
from pm4py_ext.report.wording import format_count, format_date, list_labels
from pm4py_ext.vis.decision_net import draw_decision_net

# The drawing gives each decision's badge this id, followed by its number.
_BADGE_PREFIX = "decision-"


def build_decisions_section(context: ReportContext) -> Section:
    net = _fit_decision_net(context)
    omissions = [Omission("Note", note) for note in net.notes]
    caption = "The process as a Petri net. Select a numbered decision to see its rules."
    if missing := net.missing_activities:
        caption += f" Not in the net: {list_labels(missing)}."
        reason = "Not in the net: " + "; ".join(map(str, missing))
        omissions.append(Omission(f"{len(missing):,} activities", reason))
    blocks: list[Block] = [Drawing(caption, draw_decision_net(net, rules=False))]
    if not net.summaries:
        return Section([*blocks, "The process has no choice to explain."], omissions)
    return Section([*blocks, _tabulate_decisions(net), _tabulate_rules(net)], omissions)


def _fit_decision_net(context: ReportContext) -> DecisionNet:
    options = context.options
    return discover_decision_net(
        context.source,
        *(options.model or ()),
        max_activities=options.max_activities,
        # The report shows counts and rules, which do not depend on the predictive models.
        max_rows=1,
        n_jobs=1,
        random_state=options.random_state,
        show_progress_bar=False,
        **context.learning_arguments,
    )


def _tabulate_decisions(net: DecisionNet) -> Table:
    summaries = net.summaries
    columns = [
        Column("No.", [x.number for x in summaries], format_count, link_prefix=_BADGE_PREFIX),
        Column("Decision", [x.title for x in summaries]),
        Column("Most frequent outcomes", ["; ".join(x.format_shares()) for x in summaries]),
        Column("Times taken", [x.instances for x in summaries], format_count),
        Column("Rules", [len(x.rules) for x in summaries], format_count),
    ]
    if any(x.cutoff is not None for x in summaries):
        columns.append(Column("Counted up to", [x.cutoff for x in summaries], format_date))
    return Table("decisions", "Decisions, in the order of the flow", columns)


def _tabulate_rules(net: DecisionNet) -> Table:
    rules = net.rules.assign(
        number=[x.number for x in net.summaries for _ in x.rules],
        gain=[x.compute_gain(rule) for x in net.summaries for rule in x.rules],
    ).sort_values("gain", ascending=False, kind="stable")
    texts = [
        f"{rule.rule} (may be post hoc)" if rule.may_be_post_hoc else rule.rule
        for rule in rules.itertuples()
    ]
    intervals = [f"{format_share(x.lower)} to {format_share(x.upper)}" for x in rules.itertuples()]
    columns = [
        Column("No.", rules["number"], format_count, link_prefix=_BADGE_PREFIX),
        Column("Decision", rules["decision"]),
        Column("Rule", texts),
        Column("Outcome", rules["next_activity"]),
        Column("Times met", rules["instances"], format_count),
        Column("Rate", rules["rate"], format_share),
        Column("95% interval", intervals),
        Column("Without the rule", rules["rate_otherwise"], format_share),
        Column("Coverage", rules["coverage"], format_share),
    ]
    caption = (
        "Rules, each confirmed on held-out cases. The rate is the share of the decisions meeting "
        "the rule that had the outcome; coverage is the share of the outcome that they make up."
    )
    return Table("rules", caption, columns, rules["case_ids"].tolist())
