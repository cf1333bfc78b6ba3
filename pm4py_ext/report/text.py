"""A report's findings as text for a terminal."""

import textwrap

from pm4py_ext.report.content import Report
from pm4py_ext.vis._figures import format_label

_TEXT_WIDTH = 100


def render_text(report: Report) -> str:
    figures = "; ".join(f"{figure.value} {figure.label}" for figure in report.key_figures)
    lines = [format_label(report.title), _wrap_text(report.description), _wrap_text(f"{figures}.")]
    if report.headlines:
        lines += ["", "Main findings"]
        lines += [_wrap_text(x.text, f"{rank}. ") for rank, x in enumerate(report.headlines, 1)]
    for title, section in report.sections.items():
        texts = [finding.text for finding in section.findings if finding not in report.headlines]
        if section.failure:
            texts.append(f"Not answered. {section.failure}")
        if texts:
            lines += ["", title, *(_wrap_text(text, "- ") for text in texts)]
    return "\n".join(lines)


def _wrap_text(text: str, prefix: str = "") -> str:
    return textwrap.fill(
        format_label(text),
        _TEXT_WIDTH,
        initial_indent=prefix,
        subsequent_indent=" " * len(prefix),
        break_long_words=False,
        break_on_hyphens=False,
    )
