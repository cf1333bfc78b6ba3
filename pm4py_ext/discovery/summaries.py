"""A decision's outcome counts and rules, as plain counts of the events that pose its question."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext.discovery.conditions import Condition, Terms, format_conditions, match_conditions
from pm4py_ext.discovery.descent import Decisions, get_codes
from pm4py_ext.discovery.examples import (
    MIN_CLASS_SIZE,
    Examples,
    assign_blocks,
    group_classes,
    sample_evenly,
)
from pm4py_ext.discovery.points import format_outcome
from pm4py_ext.discovery.questions import Question
from pm4py_ext.discovery.rules import (
    MAX_TRAINING_ROWS,
    SegmentCounts,
    count_segment,
    learn_segments,
)
from pm4py_ext.features.export import Export
from pm4py_ext.features.state import StateSchema, compute_data_state, compute_features, read_history
from pm4py_ext.logs.encoding import SECOND, EncodedLog
from pm4py_ext.logs.keys import EOS, Label
from pm4py_ext.stats.blocks import assign_folds
from pm4py_ext.stats.survival import find_follow_up_horizon

_FOLD_COUNT = 4
_MAX_SHOWN_OUTCOMES = 4
# The share of outcomes that may be right-censored in a count, and so the bound on its bias.
_MAX_CENSORED_SHARE = 0.01
# A cutoff must keep this many decisions, and this share of them.
_MIN_KEPT_COUNT, _MIN_KEPT_SHARE = 10, 0.1


@dataclass(frozen=True)
class Rule:
    """Conditions under which an outcome is more frequent than otherwise."""

    next_activity: Label
    conditions: tuple[Condition, ...]
    #: The number of held-out decisions that match, and the share of those with this outcome.
    support: int
    precision: float
    #: Over all the decisions that its summary counts.
    counts: SegmentCounts
    #: The cases with a decision that matches.
    case_ids: tuple[Label, ...] = ()

    @property
    def text(self) -> str:
        return format_conditions(self.conditions)

    @property
    def post_hoc_attributes(self) -> tuple[Label, ...]:
        """The attributes that it tests and that may have been written after the outcome."""
        features = [feature for condition in self.conditions for feature in condition.features]
        return tuple(dict.fromkeys(f.source for f in features if f.post_hoc_evidence))

    def match_states(self, states: NDArray[np.float64]) -> NDArray[np.bool_]:
        return match_conditions(self.conditions, states)


@dataclass(frozen=True, eq=False)
class DecisionSummary:
    """One decision, which several places may share."""

    #: From 1, in the order of the flow.
    number: int
    title: str
    #: The names of its places. The first one stands for it in tables.
    places: tuple[str, ...]
    question: Question
    #: Later events are not counted, because their slow outcomes are right-censored.
    cutoff: pd.Timestamp | None
    #: By outcome, the commonest first.
    counts: dict[Label, int]
    rules: tuple[Rule, ...]
    #: Whether the counts understate slow outcomes, because no cutoff leaves enough decisions.
    is_biased: bool = False
    #: The share of the events that pose the question and fit the net. The models see only those.
    fitting_share: float = 1.0

    @property
    def instances(self) -> int:
        return sum(self.counts.values())

    @property
    def sums(self) -> list[Terms]:
        """The sums and differences of attributes that its rules test."""
        conditions = [condition for rule in self.rules for condition in rule.conditions]
        return sorted({condition.terms for condition in conditions if len(condition.terms) > 1})

    def compute_share(self, outcome: Label) -> float:
        return self.counts.get(outcome, 0) / max(self.instances, 1)

    def compute_gain(self, rule: Rule) -> float:
        """How many more of a rule's decisions have its outcome than the base rate would give."""
        return (rule.counts.rate - self.compute_share(rule.next_activity)) * rule.counts.count

    def rank_rules(self) -> list[Rule]:
        """By decreasing gain; of two complementary rules, first that of the rarer outcome."""
        return sorted(
            self.rules, key=lambda r: (-round(self.compute_gain(r)), self.counts[r.next_activity])
        )

    def format_shares(self) -> list[str]:
        """The commonest outcomes with their shares, such as "Pay 60%"."""
        outcomes = [label for label, count in self.counts.items() if count][:_MAX_SHOWN_OUTCOMES]
        return [f"{format_outcome(x)} {format_share(self.compute_share(x))}" for x in outcomes]


def format_share(share: float) -> str:
    """A whole percentage that is 0% or 100% only if that is exact."""
    text = f"{share:.0%}"
    return text if share in (0, 1) else {"0%": "<1%", "100%": ">99%"}.get(text, text)


def summarize_decision(
    export: Export,
    schema: StateSchema,
    number: int,
    question: Question,
    places: dict[str, tuple[Label, ...]],
    rng: np.random.Generator,
) -> DecisionSummary:
    """Count a question's outcomes and learn its rules. `places` has each place's next labels."""
    log = export.log
    decisions, cutoff, is_biased = _select_uncensored(export, question.list_decisions(log))
    codes = get_codes(log, decisions.outcomes)
    totals = np.bincount(codes)
    ranked = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    labels = [(*log.activities, EOS)[code] for code in ranked]
    counts = dict(zip(labels, totals[ranked].tolist(), strict=True))
    counts = counts or dict.fromkeys(next(iter(places.values())), 0)
    ranks = np.zeros(len(totals), dtype=np.intp)
    ranks[ranked] = np.arange(len(ranked))
    rules = _learn_rules(export, schema, decisions, ranks[codes], labels, rng)
    title = question.format_title(counts)
    return DecisionSummary(number, title, tuple(places), question, cutoff, counts, rules, is_biased)


def _select_uncensored(
    export: Export, decisions: Decisions
) -> tuple[Decisions, pd.Timestamp | None, bool]:
    """The decisions to count, the cutoff if one is needed, and whether they are biased.

    They are selected by age. Dropping only the open ones would favour the quick outcomes.
    """
    log, ages = export.log, export.event_ages
    is_censored = (decisions.outcomes < 0) & export.is_running[decisions.cases]
    if is_censored.sum() <= _MAX_CENSORED_SHARE * len(decisions):
        return decisions[~is_censored], None, False
    if ages is None or export.as_of is None:
        return decisions[~is_censored], None, True
    follow_ups = ages[np.maximum(decisions.openings, log.starts[decisions.cases])]
    waits = np.where(decisions.outcomes < 0, np.nan, follow_ups - ages[decisions.outcomes])
    horizon = find_follow_up_horizon(follow_ups, waits, _MAX_CENSORED_SHARE)
    if (decisions.outcomes[~is_censored] < 0).any():
        horizon = max(horizon, export.model.rule.idle_seconds or 0)
    horizon = int(np.ceil(horizon))
    is_kept = (follow_ups >= horizon) & ~is_censored
    if is_kept.sum() < max(_MIN_KEPT_COUNT, _MIN_KEPT_SHARE * len(decisions)):
        return decisions[~is_censored], None, True
    cutoff = pd.Timestamp(export.as_of - horizon * SECOND, tz=log.timezone)
    return decisions[is_kept], cutoff, False


def _list_case_ids(log: EncodedLog) -> NDArray[np.object_]:
    return log.case_ids.to_numpy(dtype=object)


def _learn_rules(
    export: Export,
    schema: StateSchema,
    decisions: Decisions,
    targets: NDArray[np.intp],
    labels: list[Label],
    rng: np.random.Generator,
) -> tuple[Rule, ...]:
    """`targets` index `labels`, which are sorted by decreasing frequency."""
    log, totals = export.log, np.bincount(targets)
    if totals[1:].sum() < MIN_CLASS_SIZE:
        return ()
    groups = group_classes(totals)
    blocks = assign_blocks(log, decisions.cases, targets)
    folds = assign_folds(blocks, _FOLD_COUNT, rng)
    rows = sample_evenly(len(targets), MAX_TRAINING_ROWS * _FOLD_COUNT // (_FOLD_COUNT - 1))
    states = compute_data_state(schema, log, decisions.cuts[rows])
    examples = Examples(schema.features, states, groups[targets[rows]], blocks[rows], folds[rows])
    # The last group may pool rare outcomes, and its commonest one must then dominate it.
    purities = totals[: groups.max() + 1] / np.bincount(groups, totals)
    segments = [segment for segment in learn_segments(examples) if purities[segment.target] > 0.5]
    if not segments:
        return ()

    if len(rows) < len(targets):
        terms = [term for s in segments for condition in s.conditions for term in condition.terms]
        columns = sorted({column for column, _ in terms})
        # The other columns are never written, so their pages take no memory.
        states = np.empty((len(targets), len(schema.features)), order="F")
        history = read_history(schema, log)
        states[:, columns] = compute_features(schema, history, decisions.cuts, columns)
    case_ids = log.compute_once(_list_case_ids)
    rules = []
    for segment in segments:
        matches, hits = match_conditions(segment.conditions, states), targets == segment.target
        counts, held_out_hits = count_segment(matches, hits, blocks), hits[matches & (folds == 0)]
        precision = float(held_out_hits.mean())
        if min(counts.rate, precision) > hits.mean():
            cases = np.flatnonzero(np.bincount(decisions.cases[matches]))
            label, support = labels[segment.target], len(held_out_hits)
            rules.append(
                Rule(label, segment.conditions, support, precision, counts, tuple(case_ids[cases]))
            )
    return tuple(rules)
