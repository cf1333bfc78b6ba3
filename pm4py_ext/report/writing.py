"""`write_report`: validating its options, running the analyses and writing the files."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pm4py_ext._files import check_output_path, write_atomically
from pm4py_ext._options import check_choice, check_count
from pm4py_ext._progress import create_progress_bar
from pm4py_ext.conformance.comparison.sites import PERIODS
from pm4py_ext.discovery.outcomes.population import Outcome, select_population
from pm4py_ext.errors import InputError, LogError, OptionError
from pm4py_ext.features.censoring_options import Completed
from pm4py_ext.features.options import build_feature_options
from pm4py_ext.features.state import learn_schema
from pm4py_ext.logs.encoding import EncodedLog, encode_log, require_column
from pm4py_ext.logs.keys import (
    ACTIVITY_KEY,
    CASE_ID_KEY,
    LIFECYCLE_KEY,
    TIMESTAMP_KEY,
    ColumnKeys,
    Log,
)
from pm4py_ext.logs.lifecycle import has_lifecycle_pairs, keep_completions
from pm4py_ext.logs.timestamps import Moment
from pm4py_ext.petri.conversion import convert_to_petri_net
from pm4py_ext.prediction.time.deadlines import Deadline, parse_deadline
from pm4py_ext.report.changes import build_changes_section
from pm4py_ext.report.content import Report, Section
from pm4py_ext.report.context import ReportContext, ReportOptions
from pm4py_ext.report.decisions import build_decisions_section
from pm4py_ext.report.delays import build_delays_section
from pm4py_ext.report.deviations import build_deviations_section
from pm4py_ext.report.omissions import build_omissions_section
from pm4py_ext.report.open_cases import build_open_cases_section
from pm4py_ext.report.outcomes import build_outcomes_section
from pm4py_ext.report.overview import (
    describe_log,
    list_key_figures,
    select_headlines,
    tabulate_cases,
)
from pm4py_ext.report.page import render_page
from pm4py_ext.report.process import build_process_section
from pm4py_ext.report.sites import build_sites_section
from pm4py_ext.report.tables import write_tables
from pm4py_ext.report.valuation import build_valuation_section

_STAGES: dict[str, Callable[[ReportContext], Section]] = {
    "The process": build_process_section,
    "Where time is lost": build_delays_section,
    "Why cases go wrong": build_outcomes_section,
    "When it changed": build_changes_section,
    "Who differs": build_sites_section,
    "Deviations": build_deviations_section,
    "Open cases": build_open_cases_section,
    "For the analyst: decisions": build_decisions_section,
    "For the analyst: valuation": build_valuation_section,
}
# The longest stage, and the one that discovers the net which the decisions reuse.
_FIRST_STAGES = "Deviations", "Open cases"
# More threads would mostly add memory.
_THREAD_COUNT = 2
_LAZY_IMPORTS = "catboost", "pm4py"
_OMISSIONS_TITLE = "For the analyst: left out"


def write_report(
    log: Log,
    path: str | os.PathLike[str],
    *,
    outcome: Outcome | None = None,
    site_key: Hashable | None = None,
    deadline: Deadline | None = None,
    site: str | None = None,
    stratify: Hashable | None = None,
    model: Any = None,
    tables: str | os.PathLike[str] | None = None,
    title: str = "Process report",
    as_of: Moment | None = None,
    completed: Completed = "auto",
    attributes: Iterable[Hashable] | None = None,
    exclude: Iterable[Hashable] = (),
    categorical: Iterable[Hashable] = (),
    include: Iterable[Hashable] = (),
    lifecycle: str = "auto",
    max_activities: int | None = None,
    random_state: int = 0,
    show_progress_bar: bool | None = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
) -> pd.DataFrame:
    """Analyse a log, and write the findings as one page that works offline.

    An analysis that cannot run says why in the page, and the others still run.

    Parameters
    ----------
    log : DataFrame or EventLog
        The events.
    path : str or path
        The page, ending in .html. If anything fails, an earlier file stays whole.
    outcome : activity, list, Timedelta or Series, optional
        What to explain, as in `explain_outcome`. By default it is found from the log.
    site_key, site, stratify : optional
        The sites to compare, as in `compare_logs`. By default, a case attribute named like a site.
    deadline : duration, time or Series, optional
        As in `TimePredictor.predict_overdue`. By default, what four in five cases meet.
    model : (net, im, fm), process tree, POWL or BPMN, optional
        The reference for deviations and decisions. By default it is discovered.
    tables : str or path, optional
        A directory in which to write every table as CSV. It is created if needed.
    title : str
        The page's heading.
    as_of, completed
        The export time and the finished cases, as in `estimate_case_status`.
    attributes, exclude, categorical, include : list of column names
        The columns that the models use, as in `discover_decision_net`.
    lifecycle : {"auto", "all"}
        "auto" uses only the completions of a log that also records starts.
    max_activities : int, optional
        Limit the discovered net to this many of the most frequent activities.

    Returns
    -------
    DataFrame
        A row for each finding: `section`, `text`, the `count` of its `case_ids` (missing if it
        counts none), the `total` that they are part of, its `rank` on the first screen, and the
        `method` of counting where the text does not say.
    """
    options = ReportOptions(
        as_of,
        list(completed) if isinstance(completed, Iterator) else completed,
        build_feature_options(attributes, exclude, categorical, include),
        outcome,
        deadline,
        site_key,
        site,
        stratify,
        model,
        max_activities,
        random_state,
    )
    check_choice("lifecycle", lifecycle, ("auto", "all"))
    check_destinations(path, tables)
    encoded = encode_log(log, ColumnKeys(case_id_key, activity_key, timestamp_key))
    encoded, notes = select_completions(encoded) if lifecycle == "auto" else (encoded, [])
    report = build_report(ReportContext(encoded, options), title, notes, show_progress_bar)
    save_report(report, path, tables)
    return report.tabulate_findings()


def check_destinations(path: str | os.PathLike[str], tables: str | os.PathLike[str] | None) -> None:
    """Refuse before the analyses what could not be written after them."""
    if check_output_path(path).suffix.lower() not in (".html", ".htm"):
        raise OptionError(f"The report's path must end in .html; got {os.fspath(path)!r}.")
    if tables is not None:
        Path(tables).expanduser().mkdir(parents=True, exist_ok=True)
        check_output_path(Path(tables, "findings.csv"))


def select_completions(log: EncodedLog) -> tuple[EncodedLog, list[str]]:
    """The log without start events, which would look like rework, and a note if it had any."""
    if not log.table.has_column(LIFECYCLE_KEY):
        return log, []
    transitions = log.get_column(LIFECYCLE_KEY).to_frame(LIFECYCLE_KEY)
    if not has_lifecycle_pairs(transitions):
        return log, []
    is_completion = np.zeros(len(transitions), dtype=np.bool_)
    is_completion[keep_completions(transitions).index] = True
    note = (
        f"The log records starts and completions, so only the {is_completion.sum():,} completions "
        f"of its {len(transitions):,} events are used."
    )
    return log.select_events(is_completion), [note]


def build_report(
    context: ReportContext, title: str, notes: list[str], show_progress_bar: bool | None
) -> Report:
    """`notes` says how the log was read."""
    context = _validate_options(context)
    sections = _run_stages(context, show_progress_bar)
    sections[_OMISSIONS_TITLE] = build_omissions_section(context, notes, sections)
    key_figures = [figure for section in sections.values() for figure in section.key_figures]
    return Report(
        title,
        " ".join([describe_log(context), *notes, *context.export.notes]),
        list_key_figures(context) + key_figures,
        select_headlines(sections),
        sections,
        tabulate_cases(context),
        context.log.variants.as_tuples(),
        context.log.activities,
    )


def save_report(
    report: Report, path: str | os.PathLike[str], tables: str | os.PathLike[str] | None
) -> None:
    page = render_page(report)
    with write_atomically(path) as file:
        file.write(page.encode(errors="replace"))
    if tables is not None:
        write_tables(report, Path(tables).expanduser())


def _validate_options(context: ReportContext) -> ReportContext:
    """Raise now for an option that does not fit the log, rather than in each stage."""
    options, log = context.options, context.source
    for name, column in (("site_key", options.site_key), ("stratify", options.stratify)):
        if column is not None and (name == "site_key" or column not in PERIODS):
            require_column(log.table, column, name)
    check_choice("site", options.site, (None, "first", "last"))
    check_count("random_state", options.random_state, minimum=0)
    if options.max_activities is not None:
        check_count("max_activities", options.max_activities)
    if options.deadline is not None:
        log.require_times("deadline")
        options = replace(options, deadline=parse_deadline(options.deadline))
    if options.model is not None:
        options = replace(options, model=convert_to_petri_net(options.model))
    learn_schema(context.export, options.features)
    if options.outcome is not None:
        # An outcome that is valid but too rare is for its section to report.
        with suppress(LogError):
            select_population(context.export, options.outcome, None)
    return ReportContext(log, options)


def _run_stages(context: ReportContext, show_progress_bar: bool | None) -> dict[str, Section]:
    # Libraries inspect sys.modules, where they must not meet another thread's half-done import.
    for module in _LAZY_IMPORTS:
        import_module(module)
    names = [*_FIRST_STAGES, *(name for name in _STAGES if name not in _FIRST_STAGES)]
    bar = create_progress_bar(names, description="Report", show=show_progress_bar)
    with ThreadPool(_THREAD_COUNT) as pool, bar:
        results = {name: pool.apply_async(_run_stage, (_STAGES[name], context)) for name in names}
        for name in bar:
            bar.set_description(name)
            results[name].wait()
    return {name: results[name].get() for name in _STAGES}


def _run_stage(
    build_section: Callable[[ReportContext], Section], context: ReportContext
) -> Section:
    try:
        return build_section(context)
    except InputError as error:
        return Section(failure=str(error))
    except Exception as error:
        # The work of the other stages should not be lost to a fault in this one.
        return Section(failure=f"Unexpected {type(error).__name__}: {error}")
