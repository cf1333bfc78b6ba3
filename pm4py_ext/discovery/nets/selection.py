"""The choice of a net for a log."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pm4py_ext._options import check_count, check_number
from pm4py_ext.discovery.nets.candidates import MAX_LOG_MOVE_SHARE, Candidate, CandidateGenerator
from pm4py_ext.discovery.nets.inductive import mine_inductive_net
from pm4py_ext.discovery.nets.scoring import ScoringOptions
from pm4py_ext.discovery.nets.structure import Net, build_petri_net
from pm4py_ext.discovery.nets.traces import Traces, build_traces
from pm4py_ext.features.censoring_options import Completed, build_censoring_options
from pm4py_ext.features.export import Export, observe_export
from pm4py_ext.logs.encoding import EncodedLog, encode_log
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY, ColumnKeys, Label, Log
from pm4py_ext.logs.timestamps import Moment
from pm4py_ext.petri.conversion import MarkedNet

#: Of the candidates this close to the best F-score, the smallest is chosen.
F_SCORE_TOLERANCE = 0.005
#: The limits of the Inductive Miner when `noise_threshold` asks for it. Its time grows with the
#: events of the variants times the activities.
MAX_INDUCTIVE_ACTIVITIES = 40
MAX_INDUCTIVE_OPERATIONS = 3_000_000
_MAX_LISTED_ACTIVITIES = 10


@dataclass(frozen=True)
class NetOptions:
    #: A number asks for the Inductive Miner's net in place of the best candidate.
    noise_threshold: float | None = None
    max_activities: int | None = None
    random_state: int = 0
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        if self.noise_threshold is not None:
            check_number("noise_threshold", self.noise_threshold, high=1)
        if self.max_activities is not None:
            check_count("max_activities", self.max_activities)
        check_count("random_state", self.random_state, minimum=0)


@dataclass(frozen=True, eq=False)
class SelectedNet:
    model: MarkedNet
    #: The log's activities that label no transition, commonest first.
    missing_activities: tuple[Label, ...]
    #: A sentence for each shortcut taken and each constraint not met.
    notes: tuple[str, ...]
    #: The net's scores, unless `noise_threshold` chose it.
    candidate: Candidate | None


def discover_petri_net(
    log: Log,
    *,
    as_of: Moment | None = None,
    completed: Completed = "all",
    random_state: int = 0,
    n_jobs: int | None = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
) -> MarkedNet:
    """Discover a sound workflow net that is both fitting and precise, measured by alignments.

    It is the candidate of `evaluate_petri_nets` with the highest `f_score` that has at most 5% log
    moves, every activity that 5% of the cases have, and at most three visible transitions for each
    activity of the log. Within 0.005 of that score, the smallest net wins. A warning names the
    activities that are left out, as does `net.properties["missing_activities"]`.

    Parameters
    ----------
    log : DataFrame or EventLog
        The events.
    as_of, completed
        As in `estimate_case_status`, but by default every case is finished. With
        `completed="auto"`, running cases are aligned as prefixes and add no way to end the net.
    random_state : int
        Seed for the sample of cases on which a large log is searched.
    n_jobs : int, optional
        The number of threads. It does not affect the result.
    case_id_key, activity_key, timestamp_key : str
        The log's columns.

    Returns
    -------
    net, im, fm : PetriNet, Marking, Marking

    Examples
    --------
    >>> import pm4py_ext as px
    >>> log = px.simulate_procurement_log(200)
    >>> net, im, fm = px.discover_petri_net(log)
    >>> px.fitness_alignments(log, net, im, fm)["percentage_of_fitting_traces"]
    100.0
    """
    options = NetOptions(random_state=random_state, n_jobs=n_jobs)
    encoded = encode_log(log, ColumnKeys(case_id_key, activity_key, timestamp_key))
    selected = select_net(
        observe_export(encoded, build_censoring_options(as_of, completed)), options
    )
    notes = list(selected.notes)
    if missing := selected.missing_activities:
        listed = ", ".join(map(repr, missing[:_MAX_LISTED_ACTIVITIES]))
        notes.append(
            f"The net leaves out {len(missing)} rare activities: {listed}"
            f"{', ...' if len(missing) > _MAX_LISTED_ACTIVITIES else ''}. "
            "net.properties['missing_activities'] lists them."
        )
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return selected.model


def select_net(export: Export, options: NetOptions) -> SelectedNet:
    """A new pm4py net for an export. The search behind it is memoized on `export.log`."""
    log, notes, candidate = export.log, [], None
    max_activities = options.max_activities
    if options.noise_threshold is not None:
        max_activities = max_activities or MAX_INDUCTIVE_ACTIVITIES
    counts = np.bincount(log.codes, minlength=len(log.activities))
    ranking = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    if max_activities is not None and len(ranking) > max_activities:
        is_kept = np.isin(log.codes, ranking[:max_activities])
        notes.append(
            f"The net has at most the {max_activities} commonest of {len(ranking)} activities, "
            f"which make up {is_kept.mean():.0%} of the events. Raise max_activities for more."
        )
        export = export.select_cases(np.unique(log.case_of_event[is_kept]))
        log = log.select_events(is_kept)

    if options.noise_threshold is None:
        candidate = choose_candidate(list_candidates(log, export.is_running, options))
        net = candidate.net
        if not candidate.is_qualified:
            notes.append(
                f"No candidate net has every common activity and at most {MAX_LOG_MOVE_SHARE:.0%} "
                f"log moves. This one has the fewest log moves, {candidate.log_move_share:.1%}."
            )
    else:
        net = _mine_finished_cases(_build_traces(log, export.is_running), options, notes)
    labels = {transition.label for transition in net}
    missing = tuple(log.activities[code] for code in ranking.tolist() if code not in labels)
    model = build_petri_net(net, log.activities)
    model[0].properties["missing_activities"] = list(missing)
    return SelectedNet(model, missing, tuple(notes), candidate)


def list_candidates(
    log: EncodedLog, is_running: NDArray[np.bool_], options: NetOptions
) -> list[Candidate]:
    """The candidates for a log, memoized."""
    flags = is_running.tobytes()
    return log.compute_once(_generate_candidates, flags, options.random_state, options.n_jobs)


def _generate_candidates(
    log: EncodedLog, is_running: bytes, random_state: int, n_jobs: int | None
) -> list[Candidate]:
    traces = _build_traces(log, np.frombuffer(is_running, dtype=np.bool_))
    generator = CandidateGenerator(traces, random_state, ScoringOptions(n_jobs=n_jobs))
    return generator.generate_candidates()


def choose_candidate(candidates: list[Candidate]) -> Candidate:
    eligible = [candidate for candidate in candidates if candidate.is_qualified]
    if not eligible:
        fewest = min(candidate.log_move_share for candidate in candidates)
        eligible = [candidate for candidate in candidates if candidate.log_move_share == fewest]
    min_f_score = max(candidate.f_score for candidate in eligible) - F_SCORE_TOLERANCE
    close = [candidate for candidate in eligible if candidate.f_score >= min_f_score]
    return min(close, key=lambda candidate: (len(candidate.net), -candidate.f_score))


def _build_traces(log: EncodedLog, is_running: NDArray[np.bool_]) -> Traces:
    """A net needs an end, so if every case is running, all count as finished."""
    running_counts = np.bincount(log.variants.of_case[is_running], minlength=len(log.variants))
    return build_traces(log.variants, log.activities, 0 if is_running.all() else running_counts)


def _mine_finished_cases(traces: Traces, options: NetOptions, notes: list[str]) -> Net:
    finished = build_traces(traces.finished, traces.activities)
    max_event_count = MAX_INDUCTIVE_OPERATIONS // int(np.count_nonzero(finished.event_counts))
    sample = finished.sample_cases(max_event_count, np.random.default_rng(options.random_state))
    if sample is not finished:
        notes.append(
            f"The net was mined from a random {sample.case_counts.sum():,} of "
            f"{finished.case_counts.sum():,} cases, to save time. Pass a net to use another."
        )
    return mine_inductive_net(sample.finished, options.noise_threshold or 0.0)
