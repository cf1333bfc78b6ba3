"""Training the two models of each decision point."""

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.discovery.boosting import choose_fold_count, fit_model
from pm4py_ext.discovery.decision_net import DecisionPoint
from pm4py_ext.discovery.descent import Decisions, get_codes
from pm4py_ext.discovery.examples import Examples, assign_blocks, group_classes, sample_evenly
from pm4py_ext.discovery.models import DecisionModel
from pm4py_ext.discovery.options import DecisionOptions
from pm4py_ext.discovery.summaries import DecisionSummary
from pm4py_ext.discovery.weights import DecisionWeights
from pm4py_ext.features.export import Export
from pm4py_ext.features.state import StateSchema, compute_data_state
from pm4py_ext.logs.keys import EOS, Label, get_label_sort_key
from pm4py_ext.logs.sequences import compute_starts
from pm4py_ext.stats.blocks import assign_folds

# CatBoost's time grows with rows times classes. The points of a net share `max_rows` times this
# budget, which bounds the time on any log.
_BUDGET_PER_ROW = 7
_MIN_ROW_LIMIT = 1000
# Prefixes of one case are alike, so a running model needs only this share of the rows.
_PREFIX_SHARE = 0.25
# A point gets a running model if this share of its prefixes come after the decision opened.
_MIN_LATER_PREFIX_SHARE = 0.1
# A model of few rows is cross-validated, which takes four fits, unless the log is large.
_MAX_CROSS_VALIDATED_ROWS, _MAX_CROSS_VALIDATED_DECISIONS = 1500, 30_000
# Coarser blocks would hide categories that last only some weeks, such as budgets, from the models.
_MIN_BLOCK_COUNT = 250


class PointTrainer:
    """Holds what the decision points of one log share. Threads may call `train_point` at once."""

    def __init__(
        self,
        export: Export,
        schema: StateSchema,
        options: DecisionOptions,
        decision_counts: list[int],
    ) -> None:
        self.log, self.schema, self.options = export.log, schema, options
        self.weights = DecisionWeights(export)
        self.budget = _BUDGET_PER_ROW * options.max_rows // max(len(decision_counts), 1)
        self.may_cross_validate = sum(decision_counts) <= _MAX_CROSS_VALIDATED_DECISIONS

    def train_point(
        self, name: str, labels: tuple[Label, ...], decisions: Decisions, summary: DecisionSummary
    ) -> DecisionPoint:
        """`labels` are those that the net lets follow the place `name`."""
        weights = self.weights.compute_weights(decisions)
        decisions, weights = decisions[weights > 0], weights[weights > 0]
        # After a deviation, a label further on in the net can show the outcome.
        codes = np.unique(get_codes(self.log, decisions.outcomes))
        observed = {(*self.log.activities, EOS)[code] for code in codes}
        outcomes = tuple(sorted({*labels, *observed} or {EOS}, key=get_label_sort_key))
        targets = decisions.encode_targets(self.log, outcomes)
        counts = _count_outcomes(targets, weights, len(outcomes))
        group_count = int(group_classes(counts).max()) + 1
        opening_model = running_model = DecisionModel(counts)
        if group_count > 1:
            blocks = assign_blocks(self.log, decisions.cases, targets, _MIN_BLOCK_COUNT)
            min_rows = min(_MIN_ROW_LIMIT, self.options.max_rows)
            affordable = self.budget // (group_count if group_count > 2 else 1)
            row_limit = int(np.clip(affordable, min_rows, self.options.max_rows))

            def fit_sample(
                rows: NDArray[np.intp], events: NDArray[np.int64], counts: NDArray[np.int64]
            ) -> DecisionModel:
                # The seed is the same for every point, because place names may be random.
                rng = np.random.default_rng(self.options.random_state)
                examples = Examples(
                    self.schema.features,
                    compute_data_state(self.schema, self.log, events),
                    targets[rows],
                    blocks[rows],
                    assign_folds(blocks, choose_fold_count(len(rows)), rng)[rows],
                    self.weights.compute_weights(decisions[rows], events),
                )
                is_small = self.may_cross_validate and len(rows) <= _MAX_CROSS_VALIDATED_ROWS
                return fit_model(examples, counts, summary.sums, is_small, int(rng.integers(2**31)))

            rows = sample_evenly(len(decisions), row_limit)
            opening_model = running_model = fit_sample(rows, decisions.cuts[rows], counts)
            # A running case may be seen after any event until its outcome.
            firsts = np.maximum(decisions.cuts, self.log.starts[decisions.cases])
            spans = decisions.find_stops(self.log) - firsts
            if np.maximum(spans - 1, 0).sum() > _MIN_LATER_PREFIX_SHARE * spans.sum():
                starts = compute_starts(spans)
                prefixes = sample_evenly(starts[-1], max(int(row_limit * _PREFIX_SHARE), min_rows))
                rows = np.searchsorted(starts, prefixes, side="right") - 1
                counts = _count_outcomes(targets, weights * spans, len(outcomes))
                running_model = fit_sample(rows, firsts[rows] + prefixes - starts[rows], counts)
        return DecisionPoint(name, labels, outcomes, opening_model, running_model, summary)


def _count_outcomes(
    targets: NDArray[np.intp], weights: NDArray[np.float64], outcome_count: int
) -> NDArray[np.int64]:
    return np.rint(np.bincount(targets, weights, outcome_count)).astype(np.int64)
