"""A report as one self-contained page."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pm4py_ext.report.content import Drawing, Finding, Report
from pm4py_ext.report.payload import Payload
from pm4py_ext.vis._figures import render_figure


def render_page(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader("pm4py_ext.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"svg": _render_svg, "type_name": lambda block: type(block).__name__}
    numbers = {finding: number for number, finding in enumerate(report.iterate_blocks(Finding), 1)}
    template = environment.get_template("page.html")
    return template.render(report=report, payload=Payload(report), finding_numbers=numbers)


def _render_svg(drawing: Drawing) -> Markup:
    # matplotlib has escaped the text. HTML needs neither the XML prologue nor its namespaces, and
    # the generated ids of groups would repeat between drawings.
    svg = render_figure(drawing.figure, "svg").decode()
    svg = re.sub(r' xmlns(:xlink)?="[^"]*"', "", svg[svg.index("<svg") :], count=2)
    svg = re.sub(r'(?<=<g) id="[\w.]+_\d+"', "", svg)
    return Markup(re.sub(r">\s*\n\s*<", "><", svg))
