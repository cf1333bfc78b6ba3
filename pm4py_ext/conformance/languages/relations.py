"""Linearisation relations: the differences between models that no trace can show."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from operator import neg
from typing import Any

import pandas as pd

from pm4py_ext._display import DisplayMixin
from pm4py_ext.conformance.languages.dfg import compute_dfg
from pm4py_ext.conformance.languages.distances import ROUNDING_TOLERANCE, compute_language_angle
from pm4py_ext.conformance.languages.ideals import MAX_STATES
from pm4py_ext.conformance.languages.language import (
    MAX_TRACES,
    Energy,
    TraceEnumerator,
    build_chains,
)
from pm4py_ext.conformance.languages.shapes import group_by_shape
from pm4py_ext.conformance.posets.block_words import compute_block_words
from pm4py_ext.conformance.posets.clock import Tick
from pm4py_ext.conformance.posets.discovery import PosetOptions
from pm4py_ext.conformance.posets.model import (
    PosetModel,
    as_poset,
    build_mixture,
    format_variant_table,
)
from pm4py_ext.conformance.posets.notation import format_abridged
from pm4py_ext.conformance.posets.poset import Poset
from pm4py_ext.errors import InputError
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, START_TIMESTAMP_KEY, TIMESTAMP_KEY, Log

#: Languages and graphs that agree this closely are the same, up to rounding in the weights.
_TOLERANCE = 1e-11
_MAX_DISPLAYED_RELATIONS = 10
_MAX_DISPLAYED_TERMS = 6


class LinearisationRelations(DisplayMixin, Mapping[str, dict[str, Fraction | float]]):
    """Maps each concurrent variant to its relation, written out when it is looked up.

    A relation maps variants to coefficients: 1 for the variant itself, and minus its probability
    for each of its traces. Under the uniform law these are exact fractions.
    """

    def __init__(self, variants: list[Poset], enumerator: TraceEnumerator) -> None:
        self._variants = {variant.notation: variant for variant in variants}
        self._speller = enumerator

    def __len__(self) -> int:
        return len(self._variants)

    def __iter__(self) -> Iterator[str]:
        return iter(self._variants)

    def __contains__(self, key: object) -> bool:
        return self._find_variant(key) is not None

    def __getitem__(self, key: str | Poset) -> dict[str, Fraction | float]:
        variant, enumerator = self._find_variant(key), self._speller
        if variant is None:
            raise KeyError(key)
        enumerator.check_limit([variant], "look up a smaller variant")
        shares: Mapping[tuple, Any]
        if enumerator.energy is None:
            counts = enumerator.list_traces(variant)
            total = sum(counts.values())
            shares = {trace: Fraction(count, total) for trace, count in counts.items()}
        else:
            shares = enumerator.compute_variant_language(variant)
        terms = zip(map(str, build_chains(shares)), map(neg, shares.values()), strict=True)
        return {str(variant): Fraction(1), **dict(terms)}

    def _find_variant(self, key: object) -> Poset | None:
        try:
            return self._variants.get(str(key)) or self._variants.get(as_poset(key).notation)
        except InputError:
            return None

    def _get_display_parts(self) -> list[str | pd.DataFrame]:
        return [
            f"{len(self):,} linearisation relation(s). No comparison of traces can see a multiple "
            "of one added to a model.",
            *map(
                self._describe_relation, islice(self._variants.values(), _MAX_DISPLAYED_RELATIONS)
            ),
            *["…"] * (len(self) > _MAX_DISPLAYED_RELATIONS),
        ]

    def _describe_relation(self, variant: Poset) -> str:
        if (
            variant.size > _MAX_DISPLAYED_TERMS
            or self._speller.compute_trace_upper_bound(variant) > _MAX_DISPLAYED_TERMS
        ):
            return f"{format_abridged(variant)} − the mixture of its traces"
        _, *terms = self[variant].items()
        return " − ".join(
            [str(variant), *(f"{float(-share):.3g} {chain}" for chain, share in terms)]
        )


@dataclass(frozen=True, repr=False)
class LinearisationCheck(DisplayMixin):
    """The finest view in which two models agree.

    Attributes
    ----------
    same_model, same_language, same_dfg : bool
        Each implies the next.
    relations : dict
        If the languages agree, the first model minus the second is the sum of these concurrent
        variants' linearisation relations, with these coefficients. Otherwise it is empty.
    """

    same_model: bool
    same_language: bool
    same_dfg: bool
    relations: dict[str, float]

    def _get_display_parts(self) -> list[str | pd.DataFrame]:
        if self.same_model:
            return ["The models are the same. Posets cannot see durations, resources or data."]
        if self.same_language:
            return [
                "The models differ only in whether steps are concurrent or run in a chosen order, "
                "which no comparison of traces or directly-follows graphs can see.",
                *format_variant_table(
                    tuple(self.relations), tuple(self.relations.values()), "coefficient"
                ),
            ]
        if self.same_dfg:
            return ["The models' traces differ, in a way that a directly-follows graph cannot see."]
        return [
            "The models differ even in their directly-follows graphs. Those cannot see whether "
            "the models also differ in concurrency."
        ]


def linearisation_relations(
    x: Log | PosetModel,
    *,
    energy: Energy | None = None,
    tilt: float = 1.0,
    max_traces: int = MAX_TRACES,
    max_states: int = MAX_STATES,
    concurrency: str = "timestamp",
    tick: Tick = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
    start_timestamp_key: str = START_TIMESTAMP_KEY,
) -> LinearisationRelations:
    """Each concurrent variant minus the mixture of its traces: a basis of what traces cannot see.

    The parameters are those of `stochastic_language`; the limits apply to each relation.

    Returns
    -------
    LinearisationRelations

    Examples
    --------
    >>> import pm4py_ext as px
    >>> px.linearisation_relations(px.poset_model(["b*c", "a"]))["b*c"]
    {'b*c': Fraction(1, 1), 'b;c': Fraction(-1, 2), 'c;b': Fraction(-1, 2)}
    """
    enumerator = TraceEnumerator(max_traces, max_states, energy=energy, tilt=tilt)
    keys = case_id_key, activity_key, timestamp_key, start_timestamp_key
    variants = PosetOptions(concurrency, tick, *keys).build_model(x).variants
    return LinearisationRelations([v for v in variants if not v.is_chain], enumerator)


def check_linearisation(
    x: Log | PosetModel,
    y: Log | PosetModel,
    *,
    max_traces: int = MAX_TRACES,
    max_states: int = MAX_STATES,
    concurrency: str = "timestamp",
    tick: Tick = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
    start_timestamp_key: str = START_TIMESTAMP_KEY,
) -> LinearisationCheck:
    """Find whether two models are equal as posets, as languages and as directly-follows graphs.

    This is equality up to rounding. To allow for sampling noise in logs, use `compare_logs`.

    Parameters
    ----------
    x, y : log or PosetModel
    max_traces, max_states
        As in `stochastic_language`.
    concurrency, tick, case_id_key, activity_key, timestamp_key, start_timestamp_key
        How to read a log, as in `discover_poset_model`.

    Returns
    -------
    LinearisationCheck

    Examples
    --------
    >>> import pm4py_ext as px
    >>> check = px.check_linearisation(px.poset_model("b*c"), px.poset_model(["b;c", "c;b"]))
    >>> check.same_model, check.same_language, check.relations
    (False, True, {'b*c': 1.0})
    """
    enumerator = TraceEnumerator(max_traces, max_states)
    keys = case_id_key, activity_key, timestamp_key, start_timestamp_key
    options = PosetOptions(concurrency, tick, *keys)
    first, second = (
        options.build_model(x, "first log").support(),
        options.build_model(y, "second log").support(),
    )
    difference = {
        variant: first.get(variant, 0.0) - second.get(variant, 0.0)
        for variant in first | second
        if not math.isclose(
            first.get(variant, 0), second.get(variant, 0), rel_tol=ROUNDING_TOLERANCE
        )
    }
    if not difference:
        return LinearisationCheck(True, True, True, {})
    # Cheap necessary conditions come first, so that few pairs of models need traces listed.
    graphs = [
        compute_dfg(compute_block_words(build_mixture(side.items())), enumerator.max_states)
        for side in (first, second)
    ]
    same_dfg = graphs[0].keys() == graphs[1].keys() and all(
        math.isclose(value, graphs[1][pair], rel_tol=_TOLERANCE)
        for pair, value in graphs[0].items()
    )
    same_language = (
        same_dfg
        and all(
            abs(math.fsum(difference[variant] for variant in shape)) <= _TOLERANCE
            for shape in group_by_shape(difference).values()
        )
        and compute_language_angle(first, second, enumerator) <= _TOLERANCE
    )
    relations = {str(v): value for v, value in difference.items() if not v.is_chain}
    return LinearisationCheck(False, same_language, same_dfg, relations if same_language else {})
