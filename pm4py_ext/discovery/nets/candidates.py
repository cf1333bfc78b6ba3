"""The nets from which `discover_petri_net` chooses."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from pm4py_ext.discovery.nets.directly_follows import mine_directly_follows_net
from pm4py_ext.discovery.nets.inductive import mine_inductive_net
from pm4py_ext.discovery.nets.refinement import Constraints, Refinement
from pm4py_ext.discovery.nets.scoring import ScoringOptions, score_net
from pm4py_ext.discovery.nets.structure import Net, build_petri_net, share_transitions
from pm4py_ext.discovery.nets.traces import Traces, build_traces, select_typical_cases
from pm4py_ext.errors import LimitError
from pm4py_ext.petri.net import encode_net

MAX_LOG_MOVE_SHARE = 0.05
MAX_TRANSITIONS_PER_ACTIVITY = 3

#: The search keeps a margin, because other optimal alignments can have more log moves. The
#: second is for a net so dense that its transitions will be shared, which favours log moves.
_SEARCH_MARGINS = (0.95, 0.83)
_MAX_REPAIR_COUNT = 3
#: The search sees variants with at most this many events, or this many for each activity.
_SAMPLE_EVENT_COUNT, _SAMPLE_EVENTS_PER_ACTIVITY = 25_000, 200
#: Its budget, in `Refinement`'s operations: the larger of these two, in the same way.
_OPERATION_COUNT, _OPERATIONS_PER_ACTIVITY = 2_000_000, 5_000
_MAX_ACTIVITY_FACTOR = 600
#: The Inductive Miner's time grows with the events of the variants times the activities.
_MAX_MINER_OPERATIONS = 150_000
_MAX_MINER_ACTIVITIES = 60
#: The miner's noise threshold, and the share of the cases that it sees. The first `_PROBE_COUNT`
#: show whether it comes within `_MAX_MINER_LAG` of the best F-score. Only then are more tried.
_MINER_SETTINGS = ((0.2, 1.0), (0.0, 0.4), (0.0, 0.8), (0.05, 1.0), (0.0, 1.0))
_PROBE_COUNT = 2
_MAX_MINER_LAG = 0.06
#: A candidate whose state space passes these limits is dropped.
_MAX_CANDIDATE_STATES, _MAX_CANDIDATE_TOKENS = 100_000, 150_000


@dataclass(frozen=True)
class Candidate:
    """A net with its scores on all traces."""

    name: str
    net: Net
    fitness: float
    precision: float
    f_score: float
    log_move_share: float
    is_qualified: bool


class CandidateGenerator:
    def __init__(self, traces: Traces, random_state: int, options: ScoringOptions) -> None:
        self._traces, self._options = traces, options
        self._rng = np.random.default_rng(random_state)
        self._activity_count = int(np.count_nonzero(traces.event_counts))
        self._state_machine = mine_directly_follows_net(traces)
        max_visible_count = MAX_TRANSITIONS_PER_ACTIVITY * self._activity_count
        margin = _SEARCH_MARGINS[len(self._state_machine) > 2 * max_visible_count]
        self._constraints = Constraints(
            max_log_move_share=margin * MAX_LOG_MOVE_SHARE,
            max_visible_count=max_visible_count,
            required_activities=traces.required_activities & {t.label for t in self._state_machine},
        )
        factor = min(self._activity_count, _MAX_ACTIVITY_FACTOR)
        self._max_operations = max(_OPERATION_COUNT, _OPERATIONS_PER_ACTIVITY * factor)
        event_count = max(_SAMPLE_EVENT_COUNT, _SAMPLE_EVENTS_PER_ACTIVITY * factor)
        is_large = len(traces.codes) > 1.5 * event_count
        self._sample = traces.sample_cases(event_count, self._rng) if is_large else traces

    def generate_candidates(self) -> list[Candidate]:
        """The refined state machine, the Inductive Miner's nets and, if none qualifies, more."""
        name, options = "directly-follows", self._options
        initial = self._state_machine
        if self._sample is not self._traces:
            initial = mine_directly_follows_net(self._sample) or initial
        search = Refinement(initial, self._sample, self._constraints, options)
        refined = self._refine_net(f"{name}, refined", search, self._max_operations, options)
        candidates = [refined, *self._mine_inductive_nets(refined.f_score - _MAX_MINER_LAG)]
        if not refined.is_qualified:
            # A sample can lack too much. This search starts from a net that fits every case.
            stricter = replace(self._constraints, max_log_move_share=MAX_LOG_MOVE_SHARE / 2)
            search = Refinement(self._state_machine, self._traces, stricter, options)
            candidates.append(
                self._refine_net(f"{name}, pruned", search, self._max_operations, options)
            )
        if not any(candidate.is_qualified for candidate in candidates):
            candidates.append(self._score_net(name, self._state_machine, options))
        return candidates

    def _mine_inductive_nets(self, min_f_score: float) -> list[Candidate]:
        if self._activity_count > _MAX_MINER_ACTIVITIES:
            return []
        options = replace(
            self._options, max_states=_MAX_CANDIDATE_STATES, max_tokens=_MAX_CANDIDATE_TOKENS
        )
        mined: dict[Net, Candidate] = {}
        best_score, best = min_f_score, None
        for index, (threshold, share) in enumerate(_MINER_SETTINGS):
            if best is None and index >= _PROBE_COUNT:
                break
            net = self._mine_typical_cases(threshold, share)
            name = f"inductive {threshold:g}" + f" on {share:.0%} of cases" * (share < 1)
            if net and net not in mined:
                with suppress(LimitError):
                    candidate = mined[net] = self._score_net(name, net, options)
                    excess = max(candidate.log_move_share - MAX_LOG_MOVE_SHARE, 0)
                    if candidate.f_score - excess > best_score:
                        best_score, best = candidate.f_score - excess, candidate
        candidates = list(mined.values())
        if best:
            with suppress(LimitError):
                search = Refinement(best.net, self._sample, self._constraints, options)
                name = f"{best.name}, refined"
                candidates.append(
                    self._refine_net(name, search, self._max_operations // 3, options)
                )
        return candidates

    def _mine_typical_cases(self, noise_threshold: float, share: float) -> Net:
        """The Inductive Miner's net, or no transitions if even one case is too long for it."""
        max_event_count = _MAX_MINER_OPERATIONS // self._activity_count
        typical = build_traces(
            select_typical_cases(self._traces.finished, share), self._traces.activities
        )
        sample = typical.sample_cases(max_event_count, self._rng).finished
        if len(sample.codes) > max_event_count:
            return ()
        return mine_inductive_net(sample, noise_threshold)

    def _refine_net(
        self, name: str, search: Refinement, max_operations: int, options: ScoringOptions
    ) -> Candidate:
        candidate = self._score_net(name, search.improve_net(max_operations), options)
        # The cases outside the sample, and the ties that shared transitions break in another way,
        # can add log moves.
        if candidate.log_move_share > MAX_LOG_MOVE_SHARE and self._sample is not self._traces:
            search = Refinement(search.net, self._traces, self._constraints, options)
        for _ in range(_MAX_REPAIR_COUNT):
            if candidate.log_move_share > MAX_LOG_MOVE_SHARE:
                factor = _SEARCH_MARGINS[0] * MAX_LOG_MOVE_SHARE / candidate.log_move_share
                candidate = self._score_net(name, search.reduce_log_moves(factor), options)
        return candidate

    def _score_net(self, name: str, net: Net, options: ScoringOptions) -> Candidate:
        """Score the net as users get it, because its node order breaks ties between alignments."""
        net = share_transitions(net, self._constraints.max_visible_count)
        encoded = encode_net(*build_petri_net(net, self._traces.activities))
        score = score_net(encoded, self._traces, options)
        is_qualified = (
            score.log_move_share <= MAX_LOG_MOVE_SHARE
            and self._constraints.required_activities <= {t.label for t in net}
            and len(net) - encoded.labels.count(None) <= self._constraints.max_visible_count
        )
        return Candidate(
            name,
            net,
            score.fitness,
            score.precision,
            score.f_score,
            score.log_move_share,
            is_qualified,
        )
