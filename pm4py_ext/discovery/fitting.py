"""From a log to a decision net."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from pm4py_ext._progress import create_progress_bar
from pm4py_ext.alignments.search import MAX_STATES
from pm4py_ext.discovery.decision_net import DecisionNet, DecisionPoint
from pm4py_ext.discovery.descent import Replay
from pm4py_ext.discovery.guards import find_writers
from pm4py_ext.discovery.nets.selection import select_net
from pm4py_ext.discovery.options import MAX_ROWS, DecisionOptions
from pm4py_ext.discovery.points import find_next_labels
from pm4py_ext.discovery.questions import Question, find_questions
from pm4py_ext.discovery.summaries import summarize_decision
from pm4py_ext.discovery.tracking import MarkingTracker
from pm4py_ext.discovery.training import PointTrainer
from pm4py_ext.errors import ModelError
from pm4py_ext.features.censoring_options import Completed, build_censoring_options
from pm4py_ext.features.export import Export, observe_export
from pm4py_ext.features.options import build_feature_options
from pm4py_ext.features.state import StateSchema, learn_schema, read_history
from pm4py_ext.logs.encoding import encode_log
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY, ColumnKeys, Label, Log
from pm4py_ext.logs.timestamps import Moment
from pm4py_ext.petri.conversion import MarkedNet, convert_to_petri_net
from pm4py_ext.petri.net import encode_net
from pm4py_ext.petri.serialization import deserialize_net, serialize_net

_MIN_NOTED_LOG_MOVE_SHARE = 0.05
_MIN_NOTED_INSTANCES = 20
_MAX_NOTED_ACTIVITIES = 5


def discover_decision_net(
    log: Log,
    net: Any = None,
    im: Any = None,
    fm: Any = None,
    *,
    noise_threshold: float | None = None,
    as_of: Moment | None = None,
    completed: Completed = "auto",
    state: str = "opened",
    attributes: Iterable[Hashable] | None = None,
    exclude: Iterable[Hashable] = (),
    categorical: Iterable[Hashable] = (),
    include: Iterable[Hashable] = (),
    max_activities: int | None = None,
    max_rows: int = MAX_ROWS,
    max_states: int = MAX_STATES,
    random_state: int = 0,
    n_jobs: int | None = None,
    show_progress_bar: bool | None = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
) -> DecisionNet:
    """Find out why cases go one way or another at each choice of a process.

    Each decision point gets a calibrated CatBoost model, or the outcomes' frequencies where
    held-out cases show that the data does not help. Each decision gets short rules, whose figures
    are plain counts of the log's events.

    Parameters
    ----------
    log : DataFrame or EventLog
        The events.
    net, im, fm : PetriNet, Marking, Marking, optional
        The net with its markings, or as `net` alone a process tree, POWL or BPMN model.
        By default `discover_petri_net` chooses one.
    noise_threshold : float, optional
        Mine the net with the Inductive Miner at this threshold, from 0 to 1.
    as_of : time, optional
        The time of the export. By default it is inferred from the events.
    completed : "auto", "all", list of case ids, list of end activities, or idle time
        Which cases are finished. "auto" estimates it from the log's own waiting times. The open
        decisions of the others are right-censored.
    state : {"opened", "fired"}
        The cut for the models and for `evaluate`; see `discover_decision_datasets`.
    attributes : list of column names, optional
        Use only these. By default all but identifiers, dates and what reveals the future.
    exclude : list of column names
        Leave these out.
    categorical : list of column names
        Numbers that are codes.
    include : list of column names
        Use these despite a leakage check.
    max_activities : int, optional
        A mined net has at most this many activities, the commonest.
    max_rows : int
        Each model learns from an even sample of at most this many decisions, and from fewer where
        the net has many points or outcomes. Frequencies count all decisions.
    max_states : int
        The most search states for one alignment.
    random_state : int
        Seed for the held-out cases and the models.
    n_jobs : int, optional
        The number of threads, by default one a core. It does not affect the result.

    Returns
    -------
    DecisionNet
        The net with its `rules`, ready to `predict` and `evaluate`.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> rules = px.discover_decision_net(px.simulate_procurement_log(500)).rules
    >>> rules.loc[rules["next_activity"] == "Run Tender", "rule"].tolist()
    ['amount > 5000']
    """
    options = DecisionOptions(
        state=state,
        noise_threshold=noise_threshold,
        max_activities=max_activities,
        max_rows=max_rows,
        max_states=max_states,
        random_state=random_state,
        n_jobs=n_jobs,
        show_progress_bar=show_progress_bar,
    )
    feature_options = build_feature_options(attributes, exclude, categorical, include)
    model = None
    if net is not None or im is not None or fm is not None:
        model = convert_to_petri_net(net, im, fm)
        if any(marking is None for marking in model[1:]):
            raise ModelError("Pass a PetriNet together with both its markings, im and fm.")
    encoded = encode_log(log, ColumnKeys(case_id_key, activity_key, timestamp_key))
    export = observe_export(encoded, build_censoring_options(as_of, completed))
    return fit_decision_net(export, learn_schema(export, feature_options), options, model)


def fit_decision_net(
    export: Export, schema: StateSchema, options: DecisionOptions, model: MarkedNet | None = None
) -> DecisionNet:
    """`discover_decision_net` for validated arguments. Without `model`, a net is discovered."""
    log, notes = export.log, list(export.notes)
    if model is None:
        selected = select_net(export, options.build_net_options())
        model = selected.model
        notes += selected.notes
    net, im, fm = _match_labels(model, log.activities)
    tracker = MarkingTracker(encode_net(net, im, fm), options.max_states)
    replay = Replay(tracker, log, options, export.is_running)
    points = _train_points(export, schema, options, tracker, replay, (im, fm))
    rules = [rule for point in points for rule in point.rules]
    decision_net = DecisionNet(
        net,
        im,
        fm,
        points=points,
        schema=schema,
        censoring=export.model,
        unfinished_cases=log.case_ids[export.is_running],
        writers=find_writers(rules, schema, log),
        notes=(),
        state=options.state,
        max_states=options.max_states,
    )
    return replace(decision_net, notes=(*notes, *_write_notes(decision_net, export, replay)))


def _match_labels(model: MarkedNet, activities: tuple[Label, ...]) -> MarkedNet:
    """The model itself, or a copy with the log's integer activities in place of their digits."""
    net = encode_net(*model)
    labels = list(net.label_indices)
    matches = zip(net.match_activities(activities).tolist(), activities, strict=True)
    replacements = {labels[index]: activity for index, activity in matches if index < len(labels)}
    if not replacements:
        raise ModelError(
            "No transition of the net is labelled with an activity of the log. "
            "Check the net and activity_key."
        )
    if all(label == activity for label, activity in replacements.items()):
        return model
    content = serialize_net(net, model[0].name)
    transitions = [(name, replacements.get(label, label)) for name, label in content["transitions"]]
    return deserialize_net(content | {"transitions": transitions})


def _train_points(
    export: Export,
    schema: StateSchema,
    options: DecisionOptions,
    tracker: MarkingTracker,
    replay: Replay,
    markings: tuple[Any, Any],
) -> tuple[DecisionPoint, ...]:
    """The points in the tracker's order, each with its models and its decision's summary."""
    places = [tracker.net.places[place] for place in tracker.places]
    labels = [tuple(find_next_labels([place], markings[1])) for place in places]
    decisions = [replay.list_decisions(point) for point in range(len(places))]
    is_synchronous = replay.flag_synchronous_events()
    questions = find_questions(export.log, places, decisions, is_synchronous, markings[0])
    trainer = PointTrainer(export, schema, options, list(map(len, decisions)))
    # It is memoized, so the threads must not be the first to ask for it.
    read_history(schema, export.log)

    def train_decision(
        number: int, question: Question, points: tuple[int, ...]
    ) -> dict[int, DecisionPoint]:
        rng = np.random.default_rng(options.random_state)
        own_labels = {places[point].name: labels[point] for point in points}
        summary = summarize_decision(export, schema, number, question, own_labels, rng)
        openings = question.list_decisions(export.log).openings
        if len(openings):
            is_fitting = (openings < 0) | is_synchronous[np.maximum(openings, 0)]
            summary = replace(summary, fitting_share=float(is_fitting.mean()))
        return {
            point: trainer.train_point(places[point].name, labels[point], decisions[point], summary)
            for point in points
        }

    results = Parallel(n_jobs=options.n_jobs or -1, prefer="threads", return_as="generator")(
        delayed(train_decision)(number, *item) for number, item in enumerate(questions, 1)
    )
    bar = create_progress_bar(
        results, description="Decisions", show=options.show_progress_bar, total=len(questions)
    )
    trained: dict[int, DecisionPoint] = {}
    title_counts: Counter[str] = Counter()
    for group in bar:
        summary = next(iter(group.values())).summary
        title_counts[summary.title] += 1
        if (count := title_counts[summary.title]) > 1:
            summary = replace(summary, title=f"{summary.title} ({count})")
        trained |= {index: replace(point, summary=summary) for index, point in group.items()}
    return tuple(trained[index] for index in range(len(places)))


def _write_notes(decision_net: DecisionNet, export: Export, replay: Replay) -> list[str]:
    notes, log = [], export.log
    if missing := decision_net.missing_activities:
        counts = dict(zip(log.activities, np.bincount(log.codes).tolist(), strict=False))
        names = sorted(missing, key=lambda label: -counts.get(label, 0))[:_MAX_NOTED_ACTIVITIES]
        more = f" and {len(missing) - len(names)} more (missing_activities)"
        listed = ", ".join(map(str, names)) + more * (len(missing) > len(names))
        notes.append(f"Activities that are not in the net: {listed}.")
    if (share := 1 - replay.flag_synchronous_events().mean()) >= _MIN_NOTED_LOG_MOVE_SHARE:
        notes.append(f"{share:.0%} of the events do not fit the net. Shares and rules count them.")
    if running_count := int(export.is_running.sum()):
        notes.append(
            f"{running_count:,} of {log.case_count:,} cases may still be running, and count for "
            'what they have shown. Pass completed="all" to count every case as finished.'
        )
    summaries = decision_net.summaries
    if biased := [
        s.number for s in summaries if s.is_biased and s.instances >= _MIN_NOTED_INSTANCES
    ]:
        notes.append(
            "The log is too short to show the slow outcomes of decision "
            f"{', '.join(map(str, biased))}, so their shares may be too low."
        )
    return notes
