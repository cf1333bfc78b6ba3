"""The tables of an outcome explanation. Each count is taken over the whole population."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from pm4py_ext.discovery.conditions import Condition, add_terms, match_conditions
from pm4py_ext.discovery.examples import Examples
from pm4py_ext.discovery.outcomes.factors import Factor
from pm4py_ext.discovery.outcomes.wording import (
    describe_conditions,
    describe_feature,
    describe_level,
    format_condition,
)
from pm4py_ext.discovery.rules import Segment, count_segment

_COUNT_TYPES = {"case_count": int, "outcome_count": int, "rate": float}
_INTERVAL_TYPES = {"lower": float, "upper": float}
_FACTOR_TYPES = (
    {"attribute": object, "name": str, "level": str, "rule": str}
    | (_COUNT_TYPES | _INTERVAL_TYPES)
    | {"adjusted_rate": float, "importance": float, "may_be_post_hoc": bool, "case_ids": object}
)
_RULE_TYPES = (
    {"description": str, "rule": str}
    | (_COUNT_TYPES | {"rate_otherwise": float} | _INTERVAL_TYPES)
    | {"coverage": float, "may_be_post_hoc": bool, "case_ids": object}
)


def tabulate_factors(examples: Examples, case_ids: pd.Index, factors: list[Factor]) -> pd.DataFrame:
    rows = []
    for factor in factors:
        feature = factor.levels.feature
        for condition, rate in zip(factor.levels.conditions, factor.adjusted_rates, strict=True):
            values = add_terms(examples.states, condition.terms)
            description = {
                "attribute": feature.name,
                "name": describe_feature(feature),
                "level": describe_level(condition, values[condition.match_states(examples.states)]),
                "adjusted_rate": rate,
                "importance": factor.importance,
            }
            rows.append(description | _count_cases(examples, case_ids, (condition,)))
    return pd.DataFrame(rows, columns=list(_FACTOR_TYPES)).astype(_FACTOR_TYPES)


def tabulate_rules(examples: Examples, case_ids: pd.Index, segments: list[Segment]) -> pd.DataFrame:
    rows = [
        _count_cases(examples, case_ids, segment.conditions)
        | {"description": describe_conditions(segment.conditions)}
        for segment in segments
    ]
    return pd.DataFrame(rows, columns=list(_RULE_TYPES)).astype(_RULE_TYPES)


def _count_cases(
    examples: Examples, case_ids: pd.Index, conditions: tuple[Condition, ...]
) -> dict[str, Any]:
    matches = match_conditions(conditions, examples.states)
    counts = count_segment(matches, examples.targets == 1, examples.blocks)
    return asdict(counts) | {
        "rule": " and ".join(map(format_condition, conditions)),
        "case_count": counts.count,
        "outcome_count": int(examples.targets[matches].sum()),
        "may_be_post_hoc": any(f.post_hoc_evidence for c in conditions for f in c.features),
        "case_ids": case_ids[matches],
    }
