"""The command: options in, report out."""

import argparse
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pm4py_ext._garbage import pause_garbage_collection
from pm4py_ext.errors import InputError, LogError, ModelError, OptionError
from pm4py_ext.report.arguments import READING_FLAGS, build_parser, format_flag, rewrite_options

# The libraries are imported late, so that --help and a bad flag answer at once.
if TYPE_CHECKING:
    import pandas as pd

    from pm4py_ext.report.content import Report


def main(arguments: Sequence[str] | None = None) -> int:
    flags = build_parser().parse_args(arguments)
    try:
        with pause_garbage_collection():
            from pm4py_ext.report.text import render_text
            from pm4py_ext.report.writing import check_destinations, save_report

        check_destinations(flags.output, flags.tables)
        with warnings.catch_warnings():
            # The report states these itself.
            warnings.simplefilter("ignore", UserWarning)
            report = _build_report(flags)
        for title, section in report.sections.items():
            if section.failure:
                report.sections[title] = replace(section, failure=rewrite_options(section.failure))
        save_report(report, flags.output, flags.tables)
    except (InputError, OSError) as error:
        print("error:", rewrite_options(str(error)), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. No page was written.", file=sys.stderr)
        return 130
    _print_output(f"{render_text(report)}\n\nThe full report is in {flags.output}")
    return 0


def run_command() -> None:
    """The process's entry point."""
    status = main()
    # This spares the interpreter's final collection, which takes a second.
    gc.freeze()
    sys.exit(status)


def _print_output(text: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A console may lack a label's characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        print(text, flush=True)
    except BrokenPipeError:
        # Otherwise the interpreter fails again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _build_report(flags: argparse.Namespace) -> "Report":
    from pm4py_ext.features.options import build_feature_options
    from pm4py_ext.logs.encoding import encode_log
    from pm4py_ext.report.context import ReportContext, ReportOptions
    from pm4py_ext.report.writing import build_report, select_completions

    model = None if flags.model is None else _read_model(Path(flags.model).expanduser())
    frame, notes = _read_log(flags)
    exclude, include = (
        [_match_column(frame, name, option) for name in vars(flags)[option] or ()]
        for option in ("exclude", "include")
    )
    options = ReportOptions(
        flags.as_of,
        _unwrap_single(flags.completed or ["auto"]),
        build_feature_options(exclude=exclude, include=include),
        flags.outcome and _unwrap_single(flags.outcome),
        flags.deadline,
        flags.site_key and _match_column(frame, flags.site_key, "site_key"),
        flags.site,
        flags.stratify and _match_column(frame, flags.stratify, "stratify"),
        model,
        flags.max_activities,
    )
    log = encode_log(frame)
    if flags.lifecycle is None:
        log, lifecycle_notes = select_completions(log)
        notes += [f"{note} --lifecycle all keeps the rest." for note in lifecycle_notes]
    title = "Purchase orders (simulated)" if flags.log is None else Path(flags.log).name
    return build_report(ReportContext(log, options), title, notes, None)


def _unwrap_single(values: list[str]) -> Any:
    return values[0] if len(values) == 1 else values


def _read_log(flags: argparse.Namespace) -> tuple["pd.DataFrame", list[str]]:
    """The log, and what a reader of the report should know about how it was read."""
    import pyarrow

    from pm4py_ext.logs.demo import simulate_demo_log
    from pm4py_ext.logs.reading import read_log

    settings = {name: vars(flags)[name] for name in READING_FLAGS}
    if flags.log is None:
        if given := [name for name, value in settings.items() if value is not None]:
            raise OptionError(f"{format_flag(given[0])} needs a LOG.")
        return simulate_demo_log(), []
    if sys.stderr.isatty():
        print(f"Reading {flags.log}", file=sys.stderr, flush=True)
    if flags.lifecycle == "all":
        settings["lifecycle"] = None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        frame = read_log(flags.log, **settings)
    pyarrow.default_memory_pool().release_unused()
    return frame, [rewrite_options(str(x.message)) for x in caught if x.category is UserWarning]


def _read_model(path: Path) -> Any:
    import pm4py

    readers = {".pnml": pm4py.read_pnml, ".bpmn": pm4py.read_bpmn}
    if path.suffix.lower() not in readers or not path.is_file():
        raise OptionError(f"--model must be an existing .pnml or .bpmn file; got {str(path)!r}.")
    try:
        return readers[path.suffix.lower()](str(path))
    except Exception as error:
        # pm4py raises whatever its XML parser does.
        raise ModelError(f"Cannot read the model in {str(path)!r}: {error}") from None


def _match_column(frame: "pd.DataFrame", name: str, option: str) -> str:
    from pm4py_ext.conformance.comparison.sites import PERIODS
    from pm4py_ext.logs.files.columns import match_columns
    from pm4py_ext.logs.keys import CASE_PREFIX

    names = list(frame.columns)
    for prefix in ("", CASE_PREFIX, "org:"):
        if len(found := match_columns(names, prefix + name)) == 1:
            return found[0]
    if option == "stratify" and name in PERIODS:
        return name
    raise LogError(
        f"The log has no column {name!r}. Pass one of {sorted(names)} as {format_flag(option)}."
    )


if __name__ == "__main__":
    run_command()
