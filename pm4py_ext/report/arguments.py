"""The command's flags, and the library's option names rewritten as those flags."""

import argparse
import re
from typing import Any

_EXAMPLES = """examples:
  pm4py-ext                        try it on a simulated log
  pm4py-ext orders.xes.gz --outcome Rejected --deadline '30 days'
  pm4py-ext visits.csv --site-key hospital --timestamp-format '%d/%m/%Y %H:%M'
"""
_ANALYSIS_FLAGS: dict[str, dict[str, Any]] = {
    "outcome": {
        "metavar": "ACTIVITY",
        "action": "append",
        "help": "what to explain: an activity, which may be repeated, or a duration such as "
        "'30 days' (default: found from the log)",
    },
    "deadline": {"metavar": "LIMIT", "help": "a duration from a case's start, or a date"},
    "as_of": {"metavar": "TIME", "help": "the time of the export (default: the last event)"},
    "completed": {
        "metavar": "RULE",
        "action": "append",
        "help": "which cases are finished: all, an idle time such as '30 days', or an end "
        "activity, which may be repeated (default: estimated from the log)",
    },
    "site_key": {
        "metavar": "COLUMN",
        "help": "compare its values (default: one named like a site)",
    },
    "site": {"choices": ["first", "last"], "help": "which site counts for a case that has several"},
    "stratify": {
        "metavar": "COLUMN",
        "help": "compare sites within each of its values, or each year, month or week",
    },
    "model": {"metavar": "FILE", "help": "a PNML or BPMN reference (default: a discovered net)"},
    "exclude": {"metavar": "COLUMN", "action": "append", "help": "hide from the models"},
    "include": {"metavar": "COLUMN", "action": "append", "help": "use despite a leakage check"},
    "max_activities": {
        "type": int,
        "metavar": "N",
        "help": "limit the discovered net to the N most frequent activities",
    },
}
#: The options of `read_log`.
READING_FLAGS: dict[str, dict[str, Any]] = {
    "case_id_key": {"metavar": "COLUMN", "help": "the column of case ids"},
    "activity_key": {
        "metavar": "COLUMN",
        "action": "append",
        "help": "the column of activities; repeat it to join several",
    },
    "timestamp_key": {
        "metavar": "COLUMN",
        "action": "append",
        "help": "the column of times; repeat it for a date and a time column",
    },
    "start_timestamp_key": {"metavar": "COLUMN", "help": "the column of start times"},
    "lifecycle_key": {"metavar": "COLUMN", "help": "the column of lifecycle transitions"},
    "timestamp_format": {"metavar": "FORMAT", "help": "a strptime pattern, excel, unix or unix_ms"},
    "timezone": {"metavar": "ZONE", "help": "of times without an offset (default: UTC)"},
    "encoding": {"help": "of the text, such as cp1252"},
    "decimal": {"choices": [".", ","], "metavar": "MARK", "help": "the decimal mark, . or ,"},
    "sheet": {"help": "of a workbook that holds several logs"},
    "lifecycle": {
        "choices": ["complete", "intervals", "all"],
        "help": "which events to keep (default: the completions, if starts are logged too)",
    },
}

_NAMES = "|".join(sorted(_ANALYSIS_FLAGS | READING_FLAGS, key=len, reverse=True))
# Quoted text is the user's. Elsewhere, a name is an option only where it cannot be a plain word.
_MESSAGE_PART = re.compile(
    rf"""(?P<quoted>“[^”]*”|(?<![\w=])(?:'[^']*'|"[^"]*"))"""
    rf"""|\b(?P<assigned>{_NAMES})=(?:["'](?P<value>[^"']*)["'])?"""
    rf"""|\b(?P<bare>(?=[a-z]+_)(?:{_NAMES})|(?<=\b[Pp]ass )(?:{_NAMES}))\b(?!=)"""
)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pm4py-ext",
        description="Find where a process loses time, why its cases go wrong, when it changed and\n"
        "how its open cases will end. Prints the findings and writes one offline page.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add_argument = parser.add_argument
    add_argument("log", nargs="?", metavar="LOG", help="an XES, CSV, TSV, Parquet or xlsx file")
    add_argument(
        "-o", "--output", default="report.html", metavar="FILE", help="default: report.html"
    )
    add_argument("--tables", metavar="DIRECTORY", help="also write every table as CSV")
    for title, flags in (
        ("analyses", _ANALYSIS_FLAGS),
        ("reading the log (found from the file unless given)", READING_FLAGS),
    ):
        group = parser.add_argument_group(title)
        for name, settings in flags.items():
            group.add_argument(format_flag(name), **settings)
    return parser


def format_flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def rewrite_options(message: str) -> str:
    """The message on one line, with the library's options called by their flags."""

    def rewrite_part(match: re.Match[str]) -> str:
        if match["assigned"]:
            return f"{format_flag(match['assigned'])} {match['value'] or ''}"
        return match["quoted"] or format_flag(match["bare"])

    return " ".join(_MESSAGE_PART.sub(rewrite_part, message).split())
