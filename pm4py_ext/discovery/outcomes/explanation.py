"""The public function that explains an outcome."""

import math
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from pm4py_ext._options import check_count
from pm4py_ext.discovery.conditions import Range
from pm4py_ext.discovery.examples import Examples, find_varying_columns, sample_evenly
from pm4py_ext.discovery.outcomes.dataset import (
    build_examples,
    find_duplicates,
    mask_features,
    refine_blocks,
)
from pm4py_ext.discovery.outcomes.factors import find_period_proxies, select_factors
from pm4py_ext.discovery.outcomes.levels import Levels, build_levels
from pm4py_ext.discovery.outcomes.population import Outcome, Population, select_population
from pm4py_ext.discovery.outcomes.result import OutcomeExplanation
from pm4py_ext.discovery.outcomes.scoring import score_held_out
from pm4py_ext.discovery.outcomes.segments import (
    find_factor_segments,
    find_segments,
    is_supported,
    list_segment_features,
    select_segments,
)
from pm4py_ext.discovery.outcomes.tables import tabulate_factors, tabulate_rules
from pm4py_ext.discovery.outcomes.wording import describe_feature
from pm4py_ext.discovery.rules import Segment
from pm4py_ext.features.censoring_options import Completed, build_censoring_options
from pm4py_ext.features.export import Export, observe_export
from pm4py_ext.features.options import FeatureOptions, build_feature_options
from pm4py_ext.features.state import Feature, FeatureKind, learn_schema
from pm4py_ext.logs.encoding import encode_log
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY, ColumnKeys, Label, Log
from pm4py_ext.logs.timestamps import Moment

# The models are fitted to an even sample of this size. The tables count all cases.
MAX_FITTED_CASE_COUNT = 60_000
_MAX_LISTED_PROXIES = 4
# With fewer cases of the rarer class, only a very strong effect is detectable.
_MIN_POWERFUL_CLASS_COUNT = 50


def explain_outcome(
    log: Log,
    outcome: Outcome,
    *,
    after: Label | Iterable[Label] | None = None,
    as_of: Moment | None = None,
    completed: Completed = "auto",
    attributes: Iterable[Hashable] | None = None,
    exclude: Iterable[Hashable] = (),
    categorical: Iterable[Hashable] = (),
    include: Iterable[Hashable] = (),
    random_state: int = 0,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
) -> OutcomeExplanation:
    """Find the attributes and the segments of cases with which an outcome's rate varies.

    Factors and rules must hold on held-out cases, so noise gives none. They are associations,
    which need not be causes.

    Parameters
    ----------
    log : DataFrame or EventLog
        The events.
    outcome : activity, list, Timedelta or Series
        An activity; a list, for any of its activities; a duration such as "30 days", for the cases
        that take longer; or a Boolean Series by case id.
    after : activity or list, optional
        The features are what was known at its first occurrence, by default at the case's first
        event. Cases that never reach it, or have the outcome before it, are left out. If it is
        also the outcome, that is its repetition.
    as_of, completed
        The export time and the finished cases, as in `estimate_case_status`. Cases that are too
        young to show the outcome are left out, whether or not they already have it.
    attributes, exclude : list of column names, optional
        Use only these columns, or all but these. Excluding `timestamp_key` removes the period.
    categorical : list of column names
        Numbers that are codes.
    include : list of column names
        Use these despite a leakage check.
    random_state : int
        The seed of the split into training and held-out cases.

    Returns
    -------
    OutcomeExplanation

    Raises
    ------
    OptionError
        If `outcome` or `after` names an unknown activity or case.
    LogError
        If all or none of the cases have the outcome, or too few to tell.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> explanation = px.explain_outcome(px.simulate_procurement_log(), "Run Tender")
    >>> explanation.rules["description"][0]
    'amount is above 5,000'
    """
    options = build_feature_options(attributes, exclude, categorical, include)
    rng = np.random.default_rng(check_count("random_state", random_state, minimum=0))
    encoded = encode_log(log, ColumnKeys(case_id_key, activity_key, timestamp_key))
    export = observe_export(encoded, build_censoring_options(as_of, completed))
    return _explain_population(export, select_population(export, outcome, after), options, rng)


def _explain_population(
    export: Export, population: Population, options: FeatureOptions, rng: np.random.Generator
) -> OutcomeExplanation:
    log, schema = export.log, learn_schema(export, options)
    use_period = log.timestamp_key not in options.exclude
    examples = build_examples(log, schema, population, use_period, rng)
    rows = sample_evenly(len(examples), MAX_FITTED_CASE_COUNT)
    sample = examples.select_rows(rows)
    duplicates = find_duplicates(sample)
    unreadable = [
        f for f in sample.features if f.kind in (FeatureKind.CALENDAR, FeatureKind.LENGTH)
    ]
    readable = mask_features(sample, {*duplicates, *unreadable})
    proxies = find_period_proxies(readable)
    readable = mask_features(readable, set(proxies))

    segments = find_segments(readable)
    factors, scores = select_factors(readable, _build_candidates(readable, segments))
    sums = sorted({c.terms for segment in segments for c in segment.conditions if len(c.terms) > 1})
    times = None if log.times is None else log.times[population.events[rows]]
    auc, unexplained_share = score_held_out(
        refine_blocks(sample, times, rng), scores, sums, int(rng.integers(2**31))
    )
    if unexplained_share >= 1 and not segments:
        factors = []
    selected = [factor.levels.feature for factor in factors]
    segments = [segment for segment in segments if is_supported(readable, segment, selected)]
    segments = select_segments(readable, segments + find_factor_segments(readable, selected))

    if all(feature.kind != FeatureKind.PERIOD for feature in selected):
        proxies = []

    case_ids = log.case_ids[population.cases]
    used = selected + list_segment_features(segments)
    return OutcomeExplanation(
        outcome=population.outcome_text,
        after=population.after_text,
        case_ids=case_ids,
        outcome_case_ids=case_ids[population.has_outcome],
        factors=tabulate_factors(examples, case_ids, factors),
        rules=tabulate_rules(examples, case_ids, segments),
        auc=auc,
        unexplained_share=unexplained_share,
        period_proxies=tuple(feature.name for feature in proxies),
        omitted_case_ids=population.omitted_case_ids,
        excluded_attributes=schema.excluded
        | {
            f.name: f"nearly a copy of {first.name}"
            for f, first in duplicates.items()
            if f.is_recorded
        },
        notes=(*export.notes, *_write_notes(population, proxies, used)),
    )


def _build_candidates(examples: Examples, segments: list[Segment]) -> list[Levels]:
    """Each feature's levels. Ranges end at the rules' thresholds, so that both tables agree."""
    bounds: dict[int, set[float]] = {
        column: set() for column in find_varying_columns(examples.states)
    }
    for condition in (condition for segment in segments for condition in segment.conditions):
        if isinstance(condition, Range) and len(condition.terms) == 1:
            bounds[condition.terms[0][0]] |= set(
                filter(math.isfinite, (condition.low, condition.high))
            )
    return [build_levels(examples, column, sorted(values)) for column, values in bounds.items()]


def _write_notes(population: Population, proxies: list[Feature], used: list[Feature]) -> list[str]:
    notes = []
    if proxies:
        names = [describe_feature(feature) for feature in proxies]
        if len(names) > _MAX_LISTED_PROXIES:
            names[_MAX_LISTED_PROXIES - 1 :] = [f"and {len(names) - _MAX_LISTED_PROXIES + 1} more"]
        notes.append(
            "What only stands in for the period, and makes no difference among cases of the same "
            f"time: {'; '.join(names)}."
        )
    evidence: dict[Any, str] = {f.source: f.post_hoc_evidence for f in used if f.post_hoc_evidence}
    notes += [
        f"{name} may have been recorded after the outcome: {text}."
        for name, text in evidence.items()
    ]
    if (count := np.bincount(population.has_outcome).min()) < _MIN_POWERFUL_CLASS_COUNT:
        notes.append(
            f"Only {count} cases differ from the rest in this outcome: too few to detect any but "
            "a very strong factor."
        )
    return notes
