"""Logs and models as words of integer blocks, the form that charts and languages compute on."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pm4py_ext._garbage import pause_garbage_collection
from pm4py_ext._options import check_choice
from pm4py_ext.conformance.posets.clock import (
    Tick,
    find_interval_stages,
    floor_times,
    get_start_times,
    parse_tick,
)
from pm4py_ext.conformance.posets.decomposition import decompose_order
from pm4py_ext.conformance.posets.executions import count_executions
from pm4py_ext.conformance.posets.model import PosetModel, build_mixture
from pm4py_ext.conformance.posets.object_graph import ObjectGraph, is_ocel
from pm4py_ext.conformance.posets.poset import Kind, Poset, compose_series, create_leaf
from pm4py_ext.errors import OptionError
from pm4py_ext.logs.encoding import EncodedLog, encode_log
from pm4py_ext.logs.keys import (
    ACTIVITY_KEY,
    CASE_ID_KEY,
    START_TIMESTAMP_KEY,
    TIMESTAMP_KEY,
    ColumnKeys,
    Log,
    get_label_sort_key,
)
from pm4py_ext.logs.sequences import Variants, compute_starts, find_variants, invert_permutation

CONCURRENCY_RULES = ("timestamp", "interval", "none")

#: Distinct blocks, the event at which each block of the log begins, and which block it is.
_Tiling = tuple[list[Poset], NDArray[np.int64], NDArray[np.integer]]


@dataclass(frozen=True, eq=False)
class BlockWords:
    """Distinct block words with their probabilities. Codes are positions in `blocks`."""

    blocks: tuple[Poset, ...]
    variants: Variants
    weights: NDArray[np.float64]
    #: The log whose cases `variants.of_case` numbers, or None for a model or a Dask frame.
    log: EncodedLog | None

    def list_posets(self) -> list[Poset]:
        """Each variant as a poset."""
        return [
            compose_series(map(self.blocks.__getitem__, word)) for word in self.variants.as_tuples()
        ]

    def build_model(self, note: str = "") -> PosetModel:
        with pause_garbage_collection():
            return build_mixture(zip(self.list_posets(), self.weights.tolist(), strict=True), note)


def compute_block_words(
    source: Log | PosetModel,
    *,
    concurrency: str = "timestamp",
    tick: Tick = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
    start_timestamp_key: str = START_TIMESTAMP_KEY,
    role: str = "log",
) -> BlockWords:
    """Tile every case of a log, or every variant of a model that has weight."""
    length = check_concurrency_options(concurrency, tick)
    if is_ocel(source):
        if concurrency != "timestamp":
            raise OptionError(
                f"concurrency={concurrency!r} needs cases. Pass concurrency='timestamp' for an "
                "OCEL, or its model from discover_poset_model."
            )
        source = count_executions(ObjectGraph(source, tick, None)).build_model()
    if isinstance(source, PosetModel):
        return _tile_model(source)
    log = encode_log(
        source,
        ColumnKeys(case_id_key, activity_key, timestamp_key),
        role=role,
        allow_empty_traces=True,
    )
    events = [create_leaf(label) for label in log.activities]
    if concurrency == "interval":
        starts = floor_times(get_start_times(log, start_timestamp_key), length, log.timezone)
        ends = floor_times(log.require_times("concurrency='interval'"), length, log.timezone)
        blocks, block_starts, codes = _tile_intervals(log, events, starts, ends)
    elif concurrency == "none" or (log.times is None and length is None):
        blocks, block_starts, codes = events, np.arange(len(log.codes)), log.codes
    else:
        times = floor_times(log.require_times("tick"), length, log.timezone)
        blocks, block_starts, codes = _tile_ties(log, events, times)
    used = sorted(
        np.flatnonzero(np.bincount(codes)).tolist(), key=lambda c: get_block_sort_key(blocks[c])
    )
    renumbered = np.empty(len(blocks), dtype=np.int32)
    renumbered[used] = np.arange(len(used))
    variants = find_variants(np.searchsorted(block_starts, log.starts), renumbered[codes])
    kept = tuple(map(blocks.__getitem__, used))
    return BlockWords(kept, variants, variants.counts / log.case_count, log)


def check_concurrency_options(concurrency: str, tick: Tick) -> int | None:
    """Check how a log is to be read, and return the tick in nanoseconds."""
    check_choice("concurrency", concurrency, CONCURRENCY_RULES)
    length = parse_tick(tick)
    if length is not None and concurrency == "none":
        raise OptionError(
            "tick has no effect with concurrency='none'. Pass concurrency='timestamp'."
        )
    return length


def get_block_sort_key(block: Poset) -> tuple[bool, Any]:
    """The order in which a log's blocks are numbered, whichever part of it they were found in."""
    return (False, get_label_sort_key(block.label)) if block.size == 1 else (True, block.notation)


def find_tie_starts(log: EncodedLog, times: NDArray[np.int64]) -> NDArray[np.int64]:
    """The events that come first among those of their case and time."""
    opens = np.ones(len(times) + 1, dtype=bool)
    opens[1:-1] = times[1:] != times[:-1]
    opens[log.starts] = True
    return np.flatnonzero(opens[:-1])


def _tile_model(model: PosetModel) -> BlockWords:
    support = model.support()
    code_of: dict[Poset, int] = {}
    codes = [code_of.setdefault(block, len(code_of)) for v in support for block in v.blocks]
    lengths = np.array([len(variant.blocks) for variant in support])
    variants = find_variants(compute_starts(lengths), np.array(codes, dtype=np.int32))
    weights = np.bincount(variants.of_case, list(support.values())).astype(np.float64)
    return BlockWords(tuple(code_of), variants, weights, None)


def _tile_ties(log: EncodedLog, events: list[Poset], times: NDArray[np.int64]) -> _Tiling:
    block_starts = find_tie_starts(log, times)
    sizes = np.diff(block_starts, append=len(times))
    is_tie = sizes > 1
    codes = log.codes[block_starts]
    if not is_tie.any():
        return events, block_starts, codes
    # With each tie sorted by notation, equal ties are equal sequences in canonical order.
    ordered = sorted(range(len(events)), key=lambda code: events[code].notation)
    offsets = np.repeat(np.arange(is_tie.sum()) * len(events), sizes[is_tie])
    ranks = invert_permutation(np.array(ordered))[log.codes[np.repeat(is_tie, sizes)]]
    ties = find_variants(compute_starts(sizes[is_tie]), np.sort(offsets + ranks) - offsets)
    codes[is_tie] = len(events) + ties.of_case

    # This is `compose_parallel` without its sorting, which would run once per distinct tie.
    parts = np.fromiter(events, dtype=object)[ordered][ties.codes].tolist()
    names = [part.notation for part in parts]
    kind = Kind.PARALLEL
    blocks = [
        Poset(kind, "*".join(names[start:stop]), stop - start, tuple(parts[start:stop]))
        for start, stop in pairwise(ties.starts.tolist())
    ]
    return events + blocks, block_starts, codes


def _tile_intervals(
    log: EncodedLog, events: list[Poset], starts: NDArray[np.int64], ends: NDArray[np.int64]
) -> _Tiling:
    first, last = find_interval_stages(log.case_of_event, starts, ends)
    order = np.lexsort((log.codes, last, first))
    first, last = first[order], last[order]
    block_starts = np.flatnonzero(first > np.append(-1, np.maximum.accumulate(last))[:-1])
    bounds = np.append(block_starts, len(order))
    origin = np.repeat(first[block_starts], np.diff(bounds))
    # Stages are canonical, so blocks are isomorphic only if these triples agree.
    triples = np.column_stack([log.codes[order], first - origin, last - origin])
    distinct = find_variants(3 * bounds, triples.ravel())
    blocks = [
        _build_interval_order([events[code] for code in flat[::3]], flat[1::3], flat[2::3])
        for flat in distinct.as_tuples()
    ]
    return blocks, block_starts, distinct.of_case


def _build_interval_order(
    events: list[Poset], first: tuple[int, ...], last: tuple[int, ...]
) -> Poset:
    stage_count = max(last) + 1
    ended, not_started = [0] * (stage_count + 1), [0] * (stage_count + 1)
    for event, (opening, closing) in enumerate(zip(first, last, strict=True)):
        ended[closing + 1] |= 1 << event
        not_started[opening] |= 1 << event
    for stage in range(stage_count):
        ended[stage + 1] |= ended[stage]
        not_started[-stage - 2] |= not_started[-stage - 1]
    return decompose_order(events, [ended[s] for s in first], [not_started[s + 1] for s in last])
