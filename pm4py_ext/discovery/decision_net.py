"""A net together with what the data says about each of its choices."""

from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext._display import DisplayMixin
from pm4py_ext._pickling import deserialize, serialize
from pm4py_ext.discovery.descent import Replay
from pm4py_ext.discovery.guards import build_data_petri_net, name_variables
from pm4py_ext.discovery.models import SMOOTHING, DecisionModel
from pm4py_ext.discovery.options import DecisionOptions
from pm4py_ext.discovery.printout import format_printout
from pm4py_ext.discovery.summaries import DecisionSummary, Rule
from pm4py_ext.discovery.tracking import MarkingTracker
from pm4py_ext.discovery.weights import DecisionWeights
from pm4py_ext.errors import OptionError
from pm4py_ext.features.censoring import CensoringModel
from pm4py_ext.features.censoring_options import Completed, build_censoring_options
from pm4py_ext.features.export import apply_censoring, observe_export
from pm4py_ext.features.state import StateSchema, compute_data_state
from pm4py_ext.logs.encoding import encode_log
from pm4py_ext.logs.keys import (
    ACTIVITY_KEY,
    CASE_ID_KEY,
    START,
    TIMESTAMP_KEY,
    ColumnKeys,
    Label,
    Log,
)
from pm4py_ext.logs.partitioned import PartitionedLog
from pm4py_ext.logs.tables import is_partitioned
from pm4py_ext.petri.conversion import MarkedNet
from pm4py_ext.petri.net import encode_net

_SCORES = ["accuracy", "baseline_accuracy", "log_loss", "baseline_log_loss"]


@dataclass(frozen=True, eq=False)
class DecisionPoint:
    """The models of one place, and the summary of the decision that it belongs to."""

    name: str
    #: The labels that the net lets follow the place.
    labels: tuple[Label, ...]
    #: The columns of a distribution: `labels`, and any other outcome seen in training.
    outcomes: tuple[Label, ...]
    #: For the moment when the decision opens.
    opening_model: DecisionModel
    #: For any prefix during which it is open.
    running_model: DecisionModel
    summary: DecisionSummary

    @property
    def title(self) -> str:
        return self.summary.title

    @property
    def rules(self) -> tuple[Rule, ...]:
        """The decision's rules for the outcomes of this place."""
        return tuple(rule for rule in self.summary.rules if rule.next_activity in self.outcomes)

    def predict_probabilities(self, states: NDArray[np.float64]) -> NDArray[np.float64]:
        """The probability of each outcome, for running cases that have this decision open."""
        return self.running_model.predict_probabilities(states)


@dataclass(frozen=True, eq=False, repr=False)
class DecisionNet(DisplayMixin):
    """The result of `discover_decision_net`.

    Attributes
    ----------
    net, initial_marking, final_marking : PetriNet, Marking, Marking
        The pm4py net.
    unfinished_cases : Index
        The training cases that may still have been running.
    notes : tuple of str
        What was assumed or left out.
    """

    net: Any
    initial_marking: Any
    final_marking: Any
    points: tuple[DecisionPoint, ...]
    schema: StateSchema
    censoring: CensoringModel
    unfinished_cases: pd.Index
    #: For each feature in a rule that only some activities change, those activities.
    writers: dict[Any, tuple[Label, ...]]
    notes: tuple[str, ...]
    state: str
    max_states: int

    def __getstate__(self) -> dict[str, Any]:
        # Plain pickle recurses along the net's arcs, and overflows the stack on a long net.
        state = dict(vars(self))
        marked_net = {name: state.pop(name) for name in ("net", "initial_marking", "final_marking")}
        return state | {"marked_net": serialize(marked_net)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(deserialize(state.pop("marked_net")), **state)

    @cached_property
    def tracker(self) -> MarkingTracker:
        encoded = encode_net(self.net, self.initial_marking, self.final_marking)
        return MarkingTracker(encoded, self.max_states)

    @cached_property
    def summaries(self) -> tuple[DecisionSummary, ...]:
        """The decisions in the order of their numbers."""
        by_number = {point.summary.number: point.summary for point in self.points}
        return tuple(by_number[number] for number in sorted(by_number))

    @property
    def excluded_attributes(self) -> dict[Any, str]:
        """The columns that no model sees, each with the reason."""
        return dict(self.schema.excluded)

    @property
    def missing_activities(self) -> tuple[Label, ...]:
        """The training log's activities that label no transition of the net."""
        labels = {transition.label for transition in self.net.transitions}
        return tuple(activity for activity in self.schema.activities if activity not in labels)

    @property
    def decisions(self) -> pd.DataFrame:
        """A row for each decision, by `number` along the flow. Several `places` may share one.

        `instances` counts the events of the activities in `after`, and the cases' starts if
        `at_start`, up to the time `cutoff`. Each one's outcome is its case's next activity that is
        not in `ignored`. It is not counted if that outcome is in `unless`, or if there is none and
        the case is unfinished.

        `improvement` is the share of the frequencies' log loss that the model of `decision_point`
        removed on held-out cases. `data_helps` if it is positive, or the decision has a rule.
        The models learn only from the `fitting_share` of the events that fit the net.
        """
        improvements = {point.name: point.opening_model.improvement for point in self.points}
        rows = []
        for summary in self.summaries:
            improvement = improvements[summary.places[0]]
            data_helps = bool(improvement or summary.rules)
            after, ignored, unless = astuple(summary.question)
            activities = tuple(label for label in after if label is not START)
            scope = (
                summary.fitting_share,
                START in after,
                summary.places,
                activities,
                ignored,
                unless,
                summary.cutoff,
            )
            figures = summary.number, summary.instances, data_helps, improvement
            rows.append((summary.places[0], summary.title, *figures, *scope))
        return _build_table(
            rows,
            {"number": int, "instances": int, "data_helps": bool, "improvement": float}
            | {"fitting_share": float, "at_start": bool}
            | dict.fromkeys(["places", "after", "ignored", "unless", "cutoff"], object),
        )

    @property
    def branches(self) -> pd.DataFrame:
        """Each outcome of each decision, with its `instances` and `share` in the training log."""
        rows = [
            (summary.places[0], summary.title, label, count, summary.compute_share(label))
            for summary in self.summaries
            for label, count in summary.counts.items()
        ]
        return _build_table(rows, {"next_activity": object, "instances": int, "share": float})

    @property
    def rules(self) -> pd.DataFrame:
        """Conditions under which an outcome is more frequent than its `base_rate`.

        In held-out cases, `support` decisions met the rule and a share `precision` of them had the
        outcome. In the whole log, `instances` met it, in the cases `case_ids`. A share `rate` of
        them had the outcome (95% confidence interval `lower` to `upper`), against `rate_otherwise`
        of the rest, and they are a share `coverage` of all that had it. A rule `may_be_post_hoc`
        if it tests an attribute that may have been written after the outcome.
        """
        rows = [
            (
                *(summary.places[0], summary.title, rule.next_activity, rule.text),
                *(rule.support, rule.precision, summary.compute_share(rule.next_activity)),
                *astuple(rule.counts),
                *(bool(rule.post_hoc_attributes), rule.case_ids),
            )
            for summary in self.summaries
            for rule in summary.rules
        ]
        return _build_table(
            rows,
            {"next_activity": object, "rule": str, "support": int, "precision": float}
            | {"base_rate": float, "instances": int}
            | dict.fromkeys(["rate", "rate_otherwise", "coverage", "lower", "upper"], float)
            | {"may_be_post_hoc": bool, "case_ids": object},
        )

    @property
    def guard_variables(self) -> dict[Any, str]:
        """For each column of the data state, its name in the guards of `to_data_petri_net`."""
        return name_variables(self.schema.names)

    def to_data_petri_net(self) -> MarkedNet:
        """A copy of the net and its markings, with the rules as guards on the transitions.

        A guard holds when a rule for an activity that its transition leads to does. It uses the
        names of `guard_variables`, in the syntax that pm4py and ProM share, and survives PNML.
        """
        rules = {point.name: point.rules for point in self.points}
        return build_data_petri_net(
            self.tracker.net, self.net.name, rules, self.guard_variables, self.writers
        )

    def predict(
        self,
        running_cases: Log,
        *,
        case_id_key: str = CASE_ID_KEY,
        activity_key: str = ACTIVITY_KEY,
        timestamp_key: str = TIMESTAMP_KEY,
    ) -> pd.DataFrame:
        """Give the outcome probabilities of each case's open decisions, from its events so far.

        Parameters
        ----------
        running_cases : DataFrame or EventLog
            The cases so far. They need not fit the net or have every attribute. A Dask frame
            gives a Dask frame.

        Returns
        -------
        DataFrame
            The case id, `decision_point`, `decision`, `next_activity` and `probability`, likeliest
            first. A case with no decision open has no rows.
        """
        keys = ColumnKeys(case_id_key, activity_key, timestamp_key)
        if is_partitioned(running_cases):
            partitioned = PartitionedLog(running_cases, keys)
            return partitioned.map_partitions(self.predict, self.schema.columns)
        log = encode_log(running_cases, keys, allow_empty=True)
        # Columns of (case, point, outcome), with outcomes indexed through all points.
        cells, probabilities = [np.empty((3, 0), dtype=np.intp)], [np.empty(0)]
        labels: list[Label] = []
        if log.case_count:
            last_events = log.starts[1:] - 1
            is_open = self.tracker.find_open_decisions(self.tracker.find_markings(log, last_events))
            states = compute_data_state(self.schema, log, last_events)
            for index in np.flatnonzero(is_open.any(axis=0)):
                cases, point = np.flatnonzero(is_open[:, index]), self.points[index]
                outcomes = len(labels) + np.arange(len(point.outcomes))
                grid = np.broadcast_arrays(cases[:, None], index, outcomes)
                cells.append(np.reshape(grid, (3, -1)))
                probabilities.append(point.predict_probabilities(states[cases]).ravel())
                labels += point.outcomes
        (cases, points, outcomes), probability = np.hstack(cells), np.concatenate(probabilities)
        order = np.lexsort((-probability, points, cases))
        return pd.DataFrame(
            {
                log.case_id_key: log.case_ids.take(cases[order]),
                "decision_point": pd.Index([p.name for p in self.points]).take(points[order]),
                "decision": pd.Index([p.title for p in self.points]).take(points[order]),
                "next_activity": pd.Index(labels, dtype=object).take(outcomes[order]),
                "probability": probability[order],
            }
        )

    def evaluate(
        self,
        log: Log,
        *,
        completed: Completed | None = None,
        show_progress_bar: bool | None = None,
        case_id_key: str = CASE_ID_KEY,
        activity_key: str = ACTIVITY_KEY,
        timestamp_key: str = TIMESTAMP_KEY,
    ) -> pd.DataFrame:
        """Score each decision of a log as it opens, beside the smoothed training frequencies.

        Parameters
        ----------
        log : DataFrame or EventLog
            Cases that were not used in training.
        completed : optional
            As in `discover_decision_net`; by default the rule used in training. Right-censored
            decisions count for neither model nor baseline, and weights make up for them.

        Returns
        -------
        DataFrame
            By `decision_point`: `decision`, `instances`, `accuracy`, `baseline_accuracy`,
            `log_loss` and `baseline_log_loss`. Points that the log never passes are left out.
        """
        encoded = encode_log(log, ColumnKeys(case_id_key, activity_key, timestamp_key))
        if completed is None:
            export = apply_censoring(self.censoring, encoded)
        else:
            export = observe_export(encoded, build_censoring_options(completed=completed))
        if export.model.rule.case_ids is not None and export.is_running.all():
            raise OptionError(
                "Training listed the finished cases by id, and none of them is in this log. "
                'Pass completed="all", or the ids of its finished cases.'
            )
        options = DecisionOptions(self.state, show_progress_bar=show_progress_bar)
        replay = Replay(self.tracker, export.log, options, export.is_running)
        all_weights, rows = DecisionWeights(export), []
        for index, point in enumerate(self.points):
            decisions = replay.list_decisions(index)
            weights = all_weights.compute_weights(decisions)
            if len(decisions := decisions[weights > 0]):
                targets = decisions.encode_targets(export.log, point.outcomes)
                states = compute_data_state(self.schema, export.log, decisions.cuts)
                scores = _score_model(point.opening_model, states, targets, weights[weights > 0])
                rows.append((point.name, point.title, len(targets), *scores))
        table = _build_table(rows, {"instances": int} | dict.fromkeys(_SCORES, float))
        return table.set_index("decision_point")

    def _get_display_parts(self) -> list[str | pd.DataFrame]:
        helped_count = int(self.decisions["data_helps"].sum())
        return [*format_printout(self.summaries, helped_count, self.notes, self.schema.excluded)]


def _build_table(rows: list[Any], columns: dict[str, type]) -> pd.DataFrame:
    """A table from rows that begin with a place's name and its decision's title."""
    table = pd.DataFrame(rows, columns=["decision_point", "decision", *columns], dtype=object)
    return table.astype({"decision": str, **columns}).assign(
        decision_point=table["decision_point"].infer_objects()
    )


def _score_model(
    model: DecisionModel,
    states: NDArray[np.float64],
    targets: NDArray[np.intp],
    weights: NDArray[np.float64],
) -> tuple[float, ...]:
    """The figures in `_SCORES`. An outcome that the model does not know has the target -1."""
    unknown_probability = SMOOTHING / (model.counts + SMOOTHING).sum()
    accuracies, losses = [], []
    for scored in (model, DecisionModel(model.counts)):
        probabilities = scored.predict_probabilities(states)
        accuracies.append(np.average(probabilities.argmax(axis=1) == targets, weights=weights))
        likelihoods = probabilities[np.arange(len(targets)), targets]
        likelihoods[targets < 0] = unknown_probability
        losses.append(np.average(-np.log(likelihoods), weights=weights))
    return (*accuracies, *losses)
