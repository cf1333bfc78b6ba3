"""Optimal alignments of variants, each by the cheapest engine that can finish it."""

from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import repeat
from threading import Semaphore
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from pm4py_ext._garbage import pause_garbage_collection
from pm4py_ext._options import check_count
from pm4py_ext._progress import create_progress_bar
from pm4py_ext.alignments.batch import (
    BUDGET_EXCEEDED,
    UNREACHABLE,
    Batch,
    BatchResult,
    concatenate_results,
)
from pm4py_ext.alignments.costs import COST_SCALE, CustomCosts, scale_default_costs
from pm4py_ext.alignments.costs import DEVIATION_COST as DEVIATION_COST
from pm4py_ext.alignments.engines import EngineCache, get_states_per_event, is_last_round
from pm4py_ext.alignments.semantics import build_costed_net
from pm4py_ext.errors import LimitError
from pm4py_ext.logs.keys import Label
from pm4py_ext.logs.sequences import Variants, compute_starts
from pm4py_ext.petri.net import EncodedNet

#: The maximum number of states that the search for one variant may queue.
MAX_STATES = 5_000_000
#: The costs to go and queued states of one batch. Python handles Ctrl-C between batches.
_BATCH_SIZE = 2**21
#: The time of one move, in costs to go.
_MOVE_SIZE = 64
_SAMPLE_SIZE = 16
_MAX_LISTED_ACTIVITIES = 8
#: Later rounds can take a gigabyte a thread, so only this many threads are in them at once.
_MAX_LATE_ROUND_THREADS = 4

_engine_caches: WeakKeyDictionary[EncodedNet, EngineCache] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Alignments:
    """One alignment for each variant. Variant `v` has the moves `starts[v]:starts[v + 1]`."""

    starts: NDArray[np.int64]
    #: Each move's transition, or -1 for a log move.
    transitions: NDArray[np.int32]
    #: Each move's position within its trace, or -1 for a model move.
    events: NDArray[np.int32]
    #: Integers, unless a custom cost is fractional.
    costs: NDArray[Any]
    #: The cost of the complete alignment of a trace without events.
    empty_trace_cost: Any
    has_custom_costs: bool = False

    @property
    def deviation_costs(self) -> NDArray[Any]:
        """`costs` without the part of the silent moves."""
        return self.costs if self.has_custom_costs else self.costs - self.costs % DEVIATION_COST


# Collections during compilation would add a fifth to the time of the first call.
@pause_garbage_collection()
def align_variants(
    net: EncodedNet,
    variants: Variants,
    activities: Sequence[Label],
    *,
    complete: bool = True,
    costs_only: bool = False,
    custom_costs: CustomCosts | None = None,
    max_states: int = MAX_STATES,
    n_jobs: int | None = None,
    show_progress_bar: bool | None = None,
) -> Alignments:
    """Align each variant, whose codes are indices into `activities`.

    With `complete=False` the variants are prefixes: an alignment stops at the last event, in a
    marking from which the final one is reachable. `costs_only` may omit the moves.
    With default costs, the engines are cached while `net` lives.
    """
    max_states = check_count("max_states", max_states)
    if n_jobs not in (None, -1):
        check_count("n_jobs", n_jobs)
    if custom_costs:
        scaled = custom_costs.scale_costs(net, activities, int(variants.lengths.max(initial=0)))
        engines = EngineCache(build_costed_net(net, scaled))
    elif not (engines := _engine_caches.get(net)):  # type: ignore[assignment]
        engines = _engine_caches[net] = EngineCache(build_costed_net(net, scale_default_costs(net)))
    costs_only = bool(costs_only) and not custom_costs
    scheduler = _Scheduler(engines, variants, activities, max_states)
    # The empty trace comes first, because it shows soonest that the final marking is unreachable.
    engines.empty_result = empty = engines.empty_result or scheduler.align_empty_trace(
        not custom_costs
    )
    indices = np.arange(len(variants))
    labels = net.match_activities(activities)[variants.codes]
    starts = np.array(variants.starts, dtype=np.int64)
    batch = Batch(starts, labels, indices, indices, bool(complete), costs_only)
    result = scheduler.align_in_threads(batch, n_jobs, show_progress_bar)
    transitions, events = result.moves.T.copy()
    if custom_costs:
        costs = custom_costs.sum_deviations(result.lengths, transitions, events, variants.codes)
        empty_trace_cost = custom_costs.model[empty.moves[:, 0]].sum().item()
    else:
        costs, empty_trace_cost = result.costs // COST_SCALE, int(empty.costs[0]) // COST_SCALE
    move_starts = compute_starts(result.lengths)
    return Alignments(move_starts, transitions, events, costs, empty_trace_cost, bool(custom_costs))


class _Scheduler:
    """Splits variants into batches, and retries unfinished traces in later rounds."""

    def __init__(
        self, engines: EngineCache, variants: Variants, activities: Sequence[Label], max_states: int
    ) -> None:
        self._engines, self._variants, self._activities = engines, variants, activities
        self._max_states, self._is_cancelled = max_states, False
        self._late_round_slots = Semaphore(_MAX_LATE_ROUND_THREADS)

    def align_empty_trace(self, costs_only: bool) -> BatchResult:
        zeros = np.zeros(2, dtype=np.int64)
        return self._align_serially(
            Batch(zeros, zeros[:0], zeros[:1], zeros[:1], True, costs_only), 0
        )

    def align_in_threads(self, batch: Batch, n_jobs: int | None, show: bool | None) -> BatchResult:
        round_index = self._select_first_round(batch)
        batches = self._split_batch(batch, round_index)
        if len(batches) <= 1 and not show:
            return concatenate_results([self._align_batch(part, round_index) for part in batches])

        from joblib import effective_n_jobs

        results, total = [], len(batch.variants)
        with (
            ThreadPoolExecutor(effective_n_jobs(n_jobs or -1)) as threads,
            create_progress_bar(description="Aligning variants", show=show, total=total) as bar,
        ):
            try:
                for result in threads.map(self._align_batch, batches, repeat(round_index)):
                    results.append(result)
                    bar.update(len(result.costs))
            finally:
                self._is_cancelled = True
        return concatenate_results(results)

    def _select_first_round(self, batch: Batch) -> int:
        """Round 0, or round 1 if round 0 fails on most of a sample."""
        engine = self._engines.select_engine(0, 0, self._max_states)
        if engine.is_exhaustive or len(batch.variants) < 8 * _SAMPLE_SIZE:
            return 0
        sample = batch.select_traces(batch.variants[:: len(batch.variants) // _SAMPLE_SIZE])
        results = [engine.align_batch(part) for part in self._split_batch(sample, 0)]
        return int(np.mean(concatenate_results(results).costs == BUDGET_EXCEEDED) > 0.5)

    def _align_serially(self, batch: Batch, round_index: int) -> BatchResult:
        batches = self._split_batch(batch, round_index)
        return concatenate_results([self._align_batch(part, round_index) for part in batches])

    def _split_batch(self, batch: Batch, round_index: int) -> list[Batch]:
        batch = batch.assign_budgets(get_states_per_event(round_index), self._max_states)
        if len(batch.variants) <= 1:
            return [batch] * len(batch.variants)
        engine = self._engines.select_engine(round_index, 0, self._max_states)
        sizes = (batch.lengths + 1) * (engine.marking_count + _MOVE_SIZE)
        groups = (sizes if engine.is_exhaustive else sizes + batch.budgets).cumsum() // _BATCH_SIZE
        if groups[0] == groups[-1]:
            return [batch]
        boundaries = np.flatnonzero(np.diff(groups)) + 1
        return [batch.select_traces(part) for part in np.split(np.arange(len(groups)), boundaries)]

    def _align_batch(self, batch: Batch, round_index: int) -> BatchResult:
        with self._late_round_slots if round_index > 1 else nullcontext():
            if self._is_cancelled:
                raise CancelledError
            engine = self._engines.select_engine(round_index, batch.lengths.max(), self._max_states)
            result = engine.align_batch(batch)
        if result.costs.min() >= 0:
            return result
        if UNREACHABLE in result.costs:
            raise self._engines.net.build_unreachable_error()
        unfinished = np.flatnonzero(result.costs == BUDGET_EXCEEDED)
        longest = unfinished[batch.budgets[unfinished].argmax()]
        if is_last_round(round_index) and batch.budgets[longest] == self._max_states:
            raise self._build_limit_error(batch.variants[longest])
        retried = self._align_serially(batch.select_traces(unfinished), round_index + 1)
        return result.replace_traces(unfinished, retried)

    def _build_limit_error(self, variant: int) -> LimitError:
        advice = (
            f"took more than max_states={self._max_states:,} states. Raise max_states, or use a "
            "bounded net with less concurrency."
        )
        if self._engines.empty_result is None:
            final = self._engines.net.format_tokens(self._engines.net.final)
            return LimitError(
                f"The net may have no route to its final marking {final}: finding one {advice}"
            )
        start, stop = self._variants.starts[variant : variant + 2]
        codes = self._variants.codes[start:stop]
        listed = ", ".join(repr(self._activities[code]) for code in codes[:_MAX_LISTED_ACTIVITIES])
        return LimitError(
            f"Aligning the variant of {len(codes)} events that begins {listed} {advice}"
        )
