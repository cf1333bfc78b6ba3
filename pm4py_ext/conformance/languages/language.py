"""The stochastic language of a model: the probability of each trace."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

import numpy as np

from pm4py_ext._options import check_count, check_number
from pm4py_ext.conformance.languages.extensions import LinearExtensions, Trace
from pm4py_ext.conformance.languages.ideals import MAX_STATES
from pm4py_ext.conformance.posets.clock import Tick
from pm4py_ext.conformance.posets.discovery import PosetOptions
from pm4py_ext.conformance.posets.model import PosetModel, build_mixture
from pm4py_ext.conformance.posets.notation import format_abridged
from pm4py_ext.conformance.posets.poset import Poset, compose_chain, create_leaf
from pm4py_ext.errors import LimitError, OptionError
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, START_TIMESTAMP_KEY, TIMESTAMP_KEY, Log

MAX_TRACES = 500_000

Language: TypeAlias = dict[Trace, float]
Energy: TypeAlias = Callable[[Poset, Trace], float]

# Listing a trace costs about as much as drawing this many.
_DRAWS_PER_TRACE = 2
_ADVICE = "pass samples for an estimate, or concurrency='none' for a log's recorded order"


def stochastic_language(
    x: Log | PosetModel,
    *,
    energy: Energy | None = None,
    tilt: float = 1.0,
    samples: int | None = None,
    random_state: int = 0,
    max_traces: int = MAX_TRACES,
    max_states: int = MAX_STATES,
    concurrency: str = "timestamp",
    tick: Tick = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
    start_timestamp_key: str = START_TIMESTAMP_KEY,
) -> Language:
    """The probability of each trace, when concurrent events fall in a random order.

    A language cannot tell concurrency from a choice between its orders.

    Parameters
    ----------
    x : log or PosetModel
    energy : callable, optional
        `energy(variant, trace)` gives a number. Each order of a variant then has a weight of
        `exp(-tilt * energy)`; by default all are equally likely.
    tilt : float
        The strength of that preference.
    samples : int, optional
        Past `max_traces`, estimate the language from this many executions instead of refusing.
    random_state : int
        The seed of that estimate.
    max_traces : int
        The maximum number of traces to list for the variants that have concurrency.
    max_states : int
        The maximum number of partial executions to follow within one block.
    concurrency, tick, case_id_key, activity_key, timestamp_key, start_timestamp_key
        How to read a log, as in `discover_poset_model`.

    Returns
    -------
    dict
        Tuple of activities to probability, the likeliest first.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> px.stochastic_language(px.poset_model("a;(b*c)"))
    {('a', 'b', 'c'): 0.5, ('a', 'c', 'b'): 0.5}
    """
    keys = case_id_key, activity_key, timestamp_key, start_timestamp_key
    enumerator = TraceEnumerator(max_traces, max_states, samples, random_state, energy, tilt)
    language = enumerator.compute_language(
        PosetOptions(concurrency, tick, *keys).build_model(x).support()
    )
    return dict(sorted(language.items(), key=lambda item: -item[1]))


def sequentialise(
    x: Log | PosetModel,
    *,
    energy: Energy | None = None,
    tilt: float = 1.0,
    samples: int | None = None,
    random_state: int = 0,
    max_traces: int = MAX_TRACES,
    max_states: int = MAX_STATES,
    concurrency: str = "timestamp",
    tick: Tick = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
    start_timestamp_key: str = START_TIMESTAMP_KEY,
) -> PosetModel:
    """The model without concurrency that has the same stochastic language.

    The parameters are those of `stochastic_language`. Pass the result to any other function to
    compute under a tilted law, or from an estimate.

    Returns
    -------
    PosetModel

    Examples
    --------
    >>> import pm4py_ext as px
    >>> px.sequentialise(px.poset_model("a;(b*c)")).to_dict()
    {'a;b;c': 0.5, 'a;c;b': 0.5}
    """
    keys = case_id_key, activity_key, timestamp_key, start_timestamp_key
    enumerator = TraceEnumerator(max_traces, max_states, samples, random_state, energy, tilt)
    language = enumerator.compute_language(
        PosetOptions(concurrency, tick, *keys).build_model(x).support()
    )
    note = "No comparison of traces can tell it from the model that it was made of."
    if enumerator.estimated:
        note = f"It is estimated from {samples:,} executions, and cannot see concurrency."
    return build_mixture(zip(build_chains(language), language.values(), strict=True), note)


def build_chains(traces: Iterable[Trace]) -> list[Poset]:
    """The variant without concurrency that generates each trace."""
    listed = list(traces)
    events = {label: create_leaf(label) for label in set().union(*listed)}
    return [compose_chain(map(events.__getitem__, trace)) for trace in listed]


class TraceEnumerator(LinearExtensions):
    """Lists or samples the traces of weighted variants, under one law and within limits."""

    def __init__(
        self,
        max_traces: int,
        max_states: int,
        samples: int | None = None,
        random_state: int = 0,
        energy: Energy | None = None,
        tilt: float = 1.0,
    ) -> None:
        super().__init__(max_states)
        self.max_traces = check_count("max_traces", max_traces)
        self.samples = None if samples is None else check_count("samples", samples)
        self.rng = np.random.default_rng(check_count("random_state", random_state, minimum=0))
        self.tilt = check_number("tilt", tilt, low=-math.inf)
        if not callable(energy) and (energy is not None or tilt != 1):
            raise OptionError(f"A tilt needs a function energy(variant, trace); got {energy!r}.")
        if energy is not None and samples is not None:
            raise OptionError("samples draws from the uniform law. Omit samples or energy.")
        self.energy = energy
        self.estimated = False

    def find_variant_past_limit(self, variants: Iterable[Poset]) -> Poset | None:
        """The variant at which listing these would pass `max_traces`, if any."""
        concurrent = [variant for variant in variants if not variant.is_chain]
        # Quick lower bounds settle most refusals before anything is counted exactly.
        for count in (
            (lambda variant, _: self.compute_trace_lower_bound(variant)),
            self.count_traces,
        ):
            left = self.max_traces
            for variant in concurrent:
                left -= count(variant, left)
                if left < 0:
                    return variant
        return None

    def check_limit(self, variants: Iterable[Poset], advice: str = _ADVICE) -> None:
        if (variant := self.find_variant_past_limit(variants)) is not None:
            raise LimitError(
                f"There are more than max_traces={self.max_traces:,} traces to list, counting up "
                f"to the variant {format_abridged(variant)}. Raise max_traces, or {advice}."
            )

    def compute_language(self, weights: Mapping[Poset, float]) -> Language:
        """The mixture of the variants' languages. Sets `estimated`."""
        if self.samples is None:
            self.check_limit(weights)
        elif self.find_variant_past_limit(weights) is not None:
            self.estimated = True
            total = math.fsum(weights.values())
            drawn = self.sample_mixture(weights, self.samples)
            return {trace: count / self.samples * total for trace, count in drawn.items()}
        self.estimated = False
        language: Language = {}
        for variant, weight in weights.items():
            for trace, probability in self.compute_variant_language(variant).items():
                language[trace] = language.get(trace, 0.0) + weight * probability
        return language

    def compute_variant_language(self, variant: Poset) -> Language:
        """P(trace | variant) for each trace."""
        counts = self.list_traces(variant)
        total = sum(counts.values())
        uniform = {trace: count / total for trace, count in counts.items()}
        if self.energy is None:
            return uniform
        name = "The value of energy"
        energies = [check_number(name, self.energy(variant, t), low=-math.inf) for t in uniform]
        exponents = -self.tilt * np.array(energies)
        weights = np.exp(exponents - exponents.max()) * list(uniform.values())
        tilted = zip(uniform, (weights / weights.sum()).tolist(), strict=True)
        return {trace: probability for trace, probability in tilted if probability}

    def sample_mixture(self, weights: Mapping[Poset, float], count: int) -> Counter[Trace]:
        """The traces of independent executions, under the uniform law."""
        shares = np.array(list(weights.values()))
        counts = self.rng.multinomial(count, shares / shares.sum()).tolist()
        return self.sample_traces(dict(zip(weights, counts, strict=True)))

    def sample_traces(self, counts: Mapping[Poset, int]) -> Counter[Trace]:
        """The traces of so many executions of each variant."""
        drawn: Counter[Trace] = Counter()
        for variant, count in counts.items():
            if not count:
                continue
            if variant.is_chain:
                drawn[variant.activities] += count
            elif self.compute_trace_upper_bound(variant) * _DRAWS_PER_TRACE <= count:
                language = self.compute_variant_language(variant)
                times = self.rng.multinomial(count, list(language.values())).tolist()
                drawn.update({trace: n for trace, n in zip(language, times, strict=True) if n})
            else:
                labels = np.fromiter(variant.activities, dtype=object)
                drawn.update(
                    map(tuple, labels[self.sample_extensions(variant, count, self.rng)].tolist())
                )
        return drawn
