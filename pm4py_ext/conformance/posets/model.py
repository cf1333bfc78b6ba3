"""A model as a distribution over poset variants."""

import math
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import pandas as pd

from pm4py_ext._display import DisplayMixin
from pm4py_ext._options import check_count
from pm4py_ext.conformance.posets.decomposition import build_poset
from pm4py_ext.conformance.posets.notation import MAX_DEPTH, format_abridged, parse_poset
from pm4py_ext.conformance.posets.poset import Poset, create_leaf
from pm4py_ext.errors import ModelError
from pm4py_ext.logs.keys import ACTIVITY_KEY, Label, get_label_sort_key

_MAX_DISPLAYED_VARIANTS = 10
_MAX_DISPLAYED_LENGTH = 100


@dataclass(frozen=True, repr=False)
class PosetModel(DisplayMixin):
    """A probability distribution over poset variants.

    Attributes
    ----------
    variants : tuple of Poset
        Distinct, the likeliest first.
    weights : tuple of float
        The probability of each variant. One of weight 0 is only a candidate for fitting.
    note : str
        How the model was made, and what that could not see.
    """

    variants: tuple[Poset, ...]
    weights: tuple[float, ...]
    note: str = field(default="", compare=False)

    @property
    def activities(self) -> tuple[Label, ...]:
        """The distinct labels, sorted."""
        blocks = dict.fromkeys(block for variant in self.variants for block in variant.blocks)
        labels = {label for block in blocks for label in block.activities}
        return tuple(sorted(labels, key=get_label_sort_key))

    @property
    def concurrent_share(self) -> float:
        """The probability that an execution has unordered events."""
        return math.fsum(weight for v, weight in self.support().items() if not v.is_chain)

    def support(self) -> dict[Poset, float]:
        """The variants that have weight, with their weights."""
        return {v: weight for v, weight in zip(self.variants, self.weights, strict=True) if weight}

    def to_dict(self) -> dict[str, float]:
        """Notation to weight, as `poset_model` takes it."""
        return dict(zip(map(str, self.variants), self.weights, strict=True))

    def _get_display_parts(self) -> list[str | pd.DataFrame]:
        count = len(self.variants)
        summary = (
            f"Poset model of {count:,} variant{'s' * (count != 1)}; "
            f"{self.concurrent_share:.1%} of its executions have concurrent events. {self.note}"
        )
        return [summary.strip(), *format_variant_table(self.variants, self.weights, "weight")]


def format_variant_table(
    variants: tuple[Poset | str, ...], values: tuple[float, ...], name: str
) -> list[str | pd.DataFrame]:
    """The first few variants beside their values, for printing."""
    texts = [
        text if len(text) <= _MAX_DISPLAYED_LENGTH else text[: _MAX_DISPLAYED_LENGTH - 1] + "…"
        for text in map(str, variants[:_MAX_DISPLAYED_VARIANTS])
    ]
    table = pd.DataFrame({name: values[:_MAX_DISPLAYED_VARIANTS], "variant": texts})
    hidden = len(variants) - len(texts)
    return [table, f"… and {hidden:,} more."] if hidden else [table]


def build_mixture(weighted: Iterable[tuple[Poset, float]], note: str = "") -> PosetModel:
    """The model of these variants. Equal ones add up, and the weights are scaled to sum to 1."""
    shares: dict[Poset, list[float]] = {}
    for variant, weight in weighted:
        shares.setdefault(variant, []).append(weight)
    sums = {variant: math.fsum(values) for variant, values in shares.items()}
    total = math.fsum(sums.values())
    # Weights that sum to 1 already are kept bit for bit.
    scale = 1.0 if math.isclose(total, 1.0, rel_tol=1e-14) else total
    variants = sorted(sums, key=lambda variant: (-sums[variant] / scale, variant.notation))
    return PosetModel(tuple(variants), tuple(sums[variant] / scale for variant in variants), note)


def poset_model(variants: Any, *, max_depth: int = MAX_DEPTH) -> PosetModel:
    """Make a poset model from variants and their weights.

    Parameters
    ----------
    variants : dict, list or one variant
        Variant to weight; a list means equal weights. Weights are scaled to sum to 1.
        A variant is a `Poset`, a networkx DAG or text in the notation. There `;` is sequence,
        `*` or `⊗` is parallel and binds more tightly, quotes allow any label, bare whole numbers
        are integer labels, and `{a, b, c, d | 1<3, 2<3, 2<4}` orders its items by position.
        A DAG's node is labelled by its attribute `label` or `concept:name`, else by itself.
    max_depth : int
        The deepest nesting of brackets.

    Returns
    -------
    PosetModel

    Examples
    --------
    >>> import pm4py_ext as px
    >>> px.poset_model({"a;(c*b)": 3, "a;b;c": 1}).to_dict()
    {'a;(b*c)': 0.75, 'a;b;c': 0.25}
    """
    max_depth = check_count("max_depth", max_depth)
    if isinstance(variants, PosetModel):
        return variants
    if isinstance(variants, Mapping | pd.Series):
        weighted = list(variants.items())
    else:
        several = isinstance(variants, list | tuple | set | frozenset)
        weighted = [(variant, 1) for variant in (variants if several else [variants])]
    for variant, weight in weighted:
        if not isinstance(weight, Real) or not 0 <= weight <= 1e300:  # type: ignore[operator]
            raise ModelError(
                f"The weight of {format_abridged(variant)} must be a finite number of at least 0; "
                f"got {format_abridged(weight)}."
            )
    if not any(float(weight) for _, weight in weighted):
        raise ModelError("A poset model needs a variant of positive weight.")
    return build_mixture(
        (as_poset(variant, max_depth), float(weight)) for variant, weight in weighted
    )


def as_poset(variant: Any, max_depth: int = MAX_DEPTH) -> Poset:
    """A `Poset` from itself, from the notation or from a networkx DAG."""
    if isinstance(variant, Poset):
        return variant
    if isinstance(variant, str):
        return parse_poset(variant, max_depth)
    networkx = sys.modules.get("networkx")
    if networkx is None or not isinstance(variant, networkx.DiGraph):
        raise ModelError(
            "A variant must be text such as 'a;(b*c)', a Poset or a networkx DiGraph; "
            f"got {type(variant).__name__}. For a log, call discover_poset_model."
        )
    position = {node: index for index, node in enumerate(variant)}
    events = [
        create_leaf(attributes.get("label", attributes.get(ACTIVITY_KEY, node)))
        for node, attributes in variant.nodes(data=True)
    ]
    return build_poset(events, [(position[u], position[v]) for u, v in variant.edges()])
