"""The section on deviations from the given or discovered model."""

import pandas as pd

from pm4py_ext._display import format_duration
from pm4py_ext.alignments.deviations import summarize_deviations
from pm4py_ext.discovery.nets.selection import NetOptions, select_net
from pm4py_ext.discovery.summaries import format_share
from pm4py_ext.petri.conversion import MarkedNet
from pm4py_ext.report.content import Block, Column, Drawing, Finding, Section, Table
from pm4py_ext.report.context import ReportContext
from pm4py_ext.report.wording import format_count, format_fraction, quote_label
from pm4py_ext.vis.deviations import draw_deviations

_MAX_FINDINGS, _MAX_LISTED_DEVIATIONS = 3, 100
_VERBS = {"skipped": "skip", "inserted": "have an extra", "out of order": "have a misplaced"}


def build_deviations_section(context: ReportContext) -> Section:
    log, is_given = context.log, context.options.model is not None
    net = _select_model(context)
    table = summarize_deviations(
        context.source, *net, show_progress_bar=False, **context.censoring_arguments
    ).sort_values("case_count", ascending=False, kind="stable")
    model = "the given model" if is_given else "the model that was discovered from this log"
    if table.empty:
        return Section([Finding(f"Every case follows {model}.")])
    case_ids = log.case_ids[log.case_ids.isin(table["case_ids"].explode())]
    text = f"{format_fraction(len(case_ids), log.case_count)} depart from {model}."
    method = "" if is_given else "These cases are unusual, and need not break a rule."
    blocks: list[Block] = [Finding(text, case_ids, log.case_count, method=method)]
    for rank, row in enumerate(table.head(_MAX_FINDINGS).itertuples()):
        text = (
            f"{format_fraction(row.case_count, log.case_count)} {_VERBS[row.kind]} "
            f"{quote_label(row.activity)}, compared with the model."
        )
        impact = row.case_share if is_given and not rank else 0
        blocks.append(Finding(text, row.case_ids, log.case_count, impact))
    if is_given:
        blocks.append(Drawing("The deviations on the model", draw_deviations(table)))
    return Section([*blocks, _tabulate_deviations(table.head(_MAX_LISTED_DEVIATIONS))])


def _select_model(context: ReportContext) -> MarkedNet:
    """The given model, or else the discovered one."""
    if context.options.model is not None:
        return context.options.model
    # These equal the decision net's, so that both share one search.
    options = NetOptions(
        max_activities=context.options.max_activities,
        random_state=context.options.random_state,
        n_jobs=1,
    )
    return select_net(context.export, options).model


def _tabulate_deviations(table: pd.DataFrame) -> Table:
    extra_times = table["extra_duration"].where(table["lower"] > pd.Timedelta(0))
    columns = [
        Column("Activity", table["activity"]),
        Column("Deviation", table["kind"]),
        Column("Times", table["event_count"], format_count),
        Column("Share of cases", table["case_share"], format_share),
        Column("Extra time, where beyond chance", extra_times.dt.total_seconds(), format_duration),
    ]
    return Table("deviations", "The most frequent deviations", columns, table["case_ids"].tolist())
