"""The analyst's section on which cases are worth having."""

import numpy as np

from pm4py_ext.discovery.summaries import format_share
from pm4py_ext.report.content import Column, Finding, Section, Table
from pm4py_ext.report.context import ReportContext
from pm4py_ext.report.wording import format_count
from pm4py_ext.valuation.acquisition import acquire_traces
from pm4py_ext.valuation.comparison import compare_acquisition_rules

_MIN_CASE_COUNT, _MAX_CASE_COUNT, _MAX_ARCHIVE_SIZE = 20, 20_000, 128
_RULES = {
    "Chosen by value": "auto",
    "Random": "random",
    "Longest cases": "longest",
    "Shortest cases": "shortest",
    "All candidates": "whole-pool",
}


def build_valuation_section(context: ReportContext) -> Section:
    log, random_state = context.log, context.options.random_state
    finished = np.flatnonzero(~context.export.is_running)
    if len(finished) < _MIN_CASE_COUNT:
        return Section([f"Valuing cases needs {_MIN_CASE_COUNT} finished ones or more."])
    cases = np.random.default_rng(random_state).permutation(finished)[:_MAX_CASE_COUNT]
    sizes = [min(_MAX_ARCHIVE_SIZE, len(cases) // 20), len(cases) // 5, len(cases) // 5]
    archive, reference, test, pool = (
        log.select_cases(np.sort(part)) for part in np.split(cases, np.cumsum(sizes))
    )
    scores = compare_acquisition_rules(
        pool, archive, reference, test, rules=_RULES, unit="cases", random_state=random_state
    )
    if scores["efficiency"].hasnans:
        return Section(["A few cases show every step of this process. More would teach nothing."])
    case_ids = acquire_traces(pool, archive, reference, unit="cases").cases
    text = (
        f"{len(case_ids):,} of {pool.case_count:,} candidate cases, chosen by value, bring "
        f"{scores.loc['Chosen by value', 'efficiency']:.1%} of the attainable gain on test cases, "
        f"against {scores.loc['Random', 'efficiency']:.1%} for a random fifth."
    )
    method = (
        f"A model of which activity follows which starts from {archive.case_count:,} random "
        "finished cases and may add a fifth of the candidates. They are chosen to fit "
        f"{reference.case_count:,} reference cases, and judged on {test.case_count:,} test cases. "
        "The attainable gain is the most that any data could lower the model's log loss. The "
        "chosen cases are not a representative sample: sample_log gives one."
    )
    columns = [
        Column("Cases added", scores.index),
        Column("Cases", scores["cases"], format_count),
        Column("Share of the attainable gain", scores["efficiency"], "{:.1%}".format),
        Column("Random batches that gain as much", scores["p_value"], format_share),
    ]
    table = Table("valuation", "Ways to choose, judged on the test cases", columns)
    return Section([Finding(text, case_ids, pool.case_count, method=method), table])
