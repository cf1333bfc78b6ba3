"""Distances between stochastic languages."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pm4py_ext._options import check_count
from pm4py_ext.conformance.languages.ideals import MAX_STATES
from pm4py_ext.conformance.languages.language import (
    MAX_TRACES,
    Language,
    TraceEnumerator,
    build_chains,
)
from pm4py_ext.conformance.languages.shapes import find_differing_segments, group_by_shape
from pm4py_ext.conformance.languages.ties import compute_region_shares, has_only_ties
from pm4py_ext.conformance.posets.block_words import BlockWords
from pm4py_ext.conformance.posets.clock import Tick
from pm4py_ext.conformance.posets.discovery import PosetOptions
from pm4py_ext.conformance.posets.model import PosetModel, poset_model
from pm4py_ext.conformance.posets.object_graph import is_ocel
from pm4py_ext.conformance.posets.poset import Poset, compose_series
from pm4py_ext.errors import LimitError
from pm4py_ext.logs.keys import (
    ACTIVITY_KEY,
    CASE_ID_KEY,
    START_TIMESTAMP_KEY,
    TIMESTAMP_KEY,
    Label,
    Log,
)

Source: TypeAlias = Log | PosetModel | Language
_Weights: TypeAlias = dict[Poset, float]

#: Angles, and relative differences of probabilities, below this are rounding errors.
ROUNDING_TOLERANCE = 1e-13
_MAX_REGION_COUNT = 5000


def trace_distance(
    x: Source,
    y: Source,
    *,
    samples: int | None = None,
    random_state: int = 0,
    max_traces: int = MAX_TRACES,
    max_states: int = MAX_STATES,
    concurrency: str | None = None,
    tick: Tick = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
    start_timestamp_key: str = START_TIMESTAMP_KEY,
) -> float:
    """The Bhattacharyya angle between two stochastic languages, from 0 to pi.

    It cannot tell concurrency from a choice between its orders, nor see that two different
    traces are alike. Traces are listed only for variants with the same activities on both sides,
    and only where no formula applies, so most large models get an exact answer.

    Parameters
    ----------
    x, y : log, PosetModel or dict
        A dict is a stochastic language.
    samples, random_state, max_traces, max_states
        As in `stochastic_language`.
    concurrency : {"none", "timestamp", "interval"}, optional
        By default a log means its recorded sequences, or "timestamp" if `tick` is given.
    tick, case_id_key, activity_key, timestamp_key, start_timestamp_key
        How to read a log, as in `discover_poset_model`.

    Returns
    -------
    float

    Examples
    --------
    >>> import pm4py_ext as px
    >>> px.trace_distance(px.poset_model("b*c"), px.poset_model(["b;c", "c;b"]))
    0.0
    """
    enumerator = TraceEnumerator(max_traces, max_states, samples, random_state)
    keys = case_id_key, activity_key, timestamp_key, start_timestamp_key
    sides = _read_pair(x, y, concurrency, tick, keys)
    if all(map(_is_sequential, sides)):
        alphabet = _Alphabet()
        first, second = (alphabet.encode_words(words) for words in sides)
        traces = first | second
        p, q = (np.array([side.get(trace, 0.0) for trace in traces]) for side in (first, second))
        return compute_angle(p, q)
    return compute_language_angle(_get_weights(sides[0]), _get_weights(sides[1]), enumerator)


def earth_movers_distance(
    x: Source,
    y: Source,
    *,
    samples: int | None = None,
    random_state: int = 0,
    max_pairs: int = 25_000_000,
    max_traces: int = MAX_TRACES,
    max_states: int = MAX_STATES,
    n_jobs: int | None = None,
    concurrency: str | None = None,
    tick: Tick = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
    start_timestamp_key: str = START_TIMESTAMP_KEY,
) -> float:
    """The least cost of turning one stochastic language into another, from 0 to 1.

    Moving probability between two traces costs their edit distance over the longer one's length,
    as in `pm4py.compute_emd`. It cannot tell concurrency from a choice between its orders.

    Parameters
    ----------
    x, y : log, PosetModel or dict
        A dict is a stochastic language.
    samples, random_state, max_traces, max_states
        As in `stochastic_language`.
    max_pairs : int
        The maximum number of pairs of traces to compare. Each takes about 50 bytes.
    n_jobs : int, optional
        Threads for the edit distances; by default one for each core.
    concurrency : {"none", "timestamp", "interval"}, optional
        By default a log means its recorded sequences, or "timestamp" if `tick` is given.
    tick, case_id_key, activity_key, timestamp_key, start_timestamp_key
        How to read a log, as in `discover_poset_model`.

    Returns
    -------
    float

    Examples
    --------
    >>> import pm4py_ext as px
    >>> px.earth_movers_distance(px.poset_model("a;b"), px.poset_model(["a;b", "a;c"]))
    0.25
    """
    max_pairs = check_count("max_pairs", max_pairs)
    workers = -1 if n_jobs in (None, -1) else check_count("n_jobs", n_jobs)
    enumerator = TraceEnumerator(max_traces, max_states, samples, random_state)
    keys = case_id_key, activity_key, timestamp_key, start_timestamp_key
    sides = _read_pair(x, y, concurrency, tick, keys)
    if not all(map(_is_sequential, sides)) and _get_weights(sides[0]) == _get_weights(sides[1]):
        return 0.0
    alphabet = _Alphabet()
    first, second = (
        alphabet.encode_words(words)
        if _is_sequential(words)
        else alphabet.encode_language(enumerator.compute_language(_get_weights(words)))
        for words in sides
    )
    if first == second:
        return 0.0
    if len(first) * len(second) > max_pairs:
        raise LimitError(
            f"Comparing {len(first):,} traces with {len(second):,} takes more than "
            f"max_pairs={max_pairs:,}. Raise max_pairs, or compare samples of the cases."
        )
    return _solve_transport(first, second, workers)


def compute_angle(p: NDArray[np.float64], q: NDArray[np.float64]) -> float:
    """Twice the arc cosine of the Bhattacharyya coefficient of two aligned distributions."""
    return convert_overlap_to_angle(*compute_overlap(p, q))


def compute_overlap(p: NDArray[np.float64], q: NDArray[np.float64]) -> tuple[float, float]:
    """The Bhattacharyya coefficient, and the squared distance between the square roots."""
    roots, other_roots = np.sqrt(p), np.sqrt(q)
    return float((roots * other_roots).sum()), float(np.square(roots - other_roots).sum())


def convert_overlap_to_angle(coefficient: float, squared_distance: float) -> float:
    """The angle from whichever of the two is the more precise."""
    if coefficient < 0.5:
        return 2 * math.acos(coefficient)
    result = 4 * math.asin(math.sqrt(squared_distance) / 2)
    return result if result > ROUNDING_TOLERANCE else 0.0


def compute_language_angle(first: _Weights, second: _Weights, enumerator: TraceEnumerator) -> float:
    """The angle between the languages of two mixtures, shape by shape."""
    overlaps, listings = [], []
    for variants in group_by_shape(first | second).values():
        sides = [{v: side[v] for v in variants if v in side} for side in (first, second)]
        if not all(sides) or len(variants) == 1 or sides[0] == sides[1]:
            overlaps.append(
                compute_overlap(*(np.array([math.fsum(side.values())]) for side in sides))
            )
            continue
        segments = zip(*find_differing_segments(variants), strict=True)
        core = dict(zip(variants, map(compose_series, segments), strict=True))
        sides = [{core[variant]: weight for variant, weight in side.items()} for side in sides]
        sizes = [sum(map(enumerator.compute_trace_upper_bound, side)) for side in sides]
        cores = list(core.values())
        if has_only_ties(cores) and (
            regions := compute_region_shares(cores, min(*sizes, _MAX_REGION_COUNT))
        ):
            shares = np.array(regions)
            overlaps.append(
                compute_overlap(*(shares @ [side.get(v, 0) for v in cores] for side in sides))
            )
        else:
            listings.append(sides if sizes[0] <= sizes[1] else sides[::-1])
    if enumerator.samples is None:
        enumerator.check_limit(variant for listed, _ in listings for variant in listed)
    overlaps += [_compute_listed_overlap(listed, other, enumerator) for listed, other in listings]
    coefficients, squared_distances = zip(*overlaps, strict=True)
    return convert_overlap_to_angle(math.fsum(coefficients), math.fsum(squared_distances))


def _compute_listed_overlap(
    listed: _Weights, other: _Weights, enumerator: TraceEnumerator
) -> tuple[float, float]:
    """`compute_overlap` within one shape, from the traces of one side only."""

    def compute_probabilities(side: _Weights) -> NDArray[np.float64]:
        rows, columns, values = enumerator.score_traces(list(side), list(language))
        weights = np.array(list(side.values()))
        return np.bincount(rows, weights[columns] * np.exp(values), len(language)).astype(float)

    language = enumerator.compute_language(listed)
    shares, q = np.array(list(language.values())), compute_probabilities(other)
    mass = math.fsum(other.values())
    if enumerator.estimated:
        # The coefficient is the mean of sqrt(q / p) over draws from p, so this has no bias.
        coefficient = float(shares @ np.sqrt(q / compute_probabilities(listed)))
        return coefficient, max(mass + shares.sum() - 2 * coefficient, 0.0)
    coefficient, squared_distance = compute_overlap(shares, q)
    elsewhere = mass - q.sum()
    return coefficient, squared_distance + elsewhere * (elsewhere > ROUNDING_TOLERANCE * mass)


def _read_pair(
    x: Source, y: Source, concurrency: str | None, tick: Tick, keys: tuple[str, str, str, str]
) -> list[BlockWords]:
    def read_source(source: Any, role: str) -> BlockWords:
        if isinstance(source, Mapping) and all(isinstance(trace, tuple) for trace in source):
            source = poset_model(dict(zip(build_chains(source), source.values(), strict=True)))
        default = "none" if tick is None and not is_ocel(source) else "timestamp"
        rule = default if concurrency is None else concurrency
        return PosetOptions(rule, tick, *keys).compute_block_words(source, role)

    return [read_source(x, "first log"), read_source(y, "second log")]


def _is_sequential(words: BlockWords) -> bool:
    return all(block.size == 1 for block in words.blocks)


def _get_weights(words: BlockWords) -> _Weights:
    return dict(zip(words.list_posets(), words.weights.tolist(), strict=True))


class _Alphabet(dict[Label, str]):
    """Gives each activity a character, since text is quick to hash and to edit."""

    def __missing__(self, label: Label) -> str:
        return self.setdefault(label, chr(len(self)))

    def encode_language(self, language: Language) -> dict[str, float]:
        return {"".join(map(self.__getitem__, t)): weight for t, weight in language.items()}

    def encode_words(self, words: BlockWords) -> dict[str, float]:
        points = np.array([ord(self[block.label]) for block in words.blocks], dtype="<u4")
        text = points[words.variants.codes].tobytes().decode("utf-32-le", "surrogatepass")
        traces = (text[start:stop] for start, stop in pairwise(words.variants.starts.tolist()))
        return dict(zip(traces, words.weights.tolist(), strict=True))


def _solve_transport(first: dict[str, float], second: dict[str, float], workers: int) -> float:
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cdist

    scorer: Any = Levenshtein.normalized_distance
    costs = cdist(list(first), list(second), scorer=scorer, dtype=np.float64, workers=workers)
    p, q = np.array(list(first.values())), np.array(list(second.values()))
    if 1 in costs.shape:
        return float(p @ costs @ q)
    # Deferred because POT imports scikit-learn and any installed deep learning framework.
    from ot import emd2

    # By default the solver gives up early, with a wrong value, on a few thousand traces.
    return float(emd2(p, q, costs, numItermax=2**31 - 1))
