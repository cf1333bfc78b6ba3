"""The variants that a net is discovered from and scored on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.logs.keys import Label
from pm4py_ext.logs.sequences import Variants, compute_starts, take_sequences

MIN_REQUIRED_CASE_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Traces:
    """Variants of finished cases, and of running ones, which are aligned as prefixes."""

    finished: Variants
    running: Variants
    activities: Sequence[Label]

    @cached_property
    def codes(self) -> NDArray[np.int32]:
        """The events of the finished variants, then those of the running ones."""
        return np.concatenate([self.finished.codes, self.running.codes])

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.concatenate([self.finished.lengths, self.running.lengths])

    @cached_property
    def case_counts(self) -> NDArray[np.int64]:
        return np.concatenate([self.finished.counts, self.running.counts])

    @cached_property
    def variant_of_event(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @cached_property
    def event_counts(self) -> NDArray[np.float64]:
        """For each activity, its number of events."""
        weights = self.case_counts[self.variant_of_event]
        return np.bincount(self.codes, weights, len(self.activities)).astype(float)

    @cached_property
    def required_activities(self) -> frozenset[int]:
        """The activities that are too common to be left out of a net."""
        width = len(self.activities)
        variants, codes = np.divmod(np.unique(self.variant_of_event * width + self.codes), width)
        shares = np.bincount(codes, self.case_counts[variants]) / self.case_counts.sum()
        return frozenset(np.flatnonzero(shares >= MIN_REQUIRED_CASE_SHARE).tolist())

    def sample_cases(self, max_event_count: int, rng: np.random.Generator) -> "Traces":
        """Random cases whose variants have at most `max_event_count` events, or else one case."""
        if len(self.codes) <= max_event_count:
            return self
        cases = rng.permutation(np.repeat(np.arange(len(self.lengths)), self.case_counts))
        # A single very long case must not use up the sample.
        is_long = self.lengths[cases] > max_event_count // 2
        cases = np.concatenate([cases[~is_long], cases[is_long]])
        variants, first_cases = np.unique(cases, return_index=True)
        added = np.zeros(len(cases), dtype=np.int64)
        added[first_cases] = self.lengths[variants]
        case_count = max(1, int(np.searchsorted(added.cumsum(), max_event_count, side="right")))
        counts = np.bincount(cases[:case_count], minlength=len(self.lengths))
        return Traces(
            _select_variants(self.finished, counts[: len(self.finished)]),
            _select_variants(self.running, counts[len(self.finished) :]),
            self.activities,
        )


def select_typical_cases(variants: Variants, share: float) -> Variants:
    """At least `share` of the cases: those whose rarest directly-follows pair is commonest."""
    lengths, width = variants.lengths + 1, int(variants.codes.max(initial=0)) + 2
    sources = np.insert(variants.codes.astype(np.int64) + 1, variants.starts[:-1], 0)
    _, pairs = np.unique(sources * width + np.roll(sources, -1), return_inverse=True)
    pair_counts = np.bincount(pairs, np.repeat(variants.counts, lengths))
    rarest = np.minimum.reduceat(pair_counts[pairs], compute_starts(lengths)[:-1])
    threshold = np.quantile(rarest, 1 - share, weights=variants.counts, method="inverted_cdf")
    return _select_variants(variants, variants.counts * (rarest >= threshold))


def build_traces(
    variants: Variants, activities: Sequence[Label], running_counts: NDArray[np.intp] | int = 0
) -> Traces:
    """Split variants by `running_counts`, the number of running cases of each."""
    finished_counts = variants.counts - running_counts
    return Traces(
        _select_variants(variants, finished_counts),
        _select_variants(variants, variants.counts - finished_counts),
        activities,
    )


def _select_variants(variants: Variants, counts: NDArray[np.int64]) -> Variants:
    """The variants whose new count is positive. `of_case` is left empty."""
    selected = np.flatnonzero(counts)
    starts, events = take_sequences(variants.starts, selected)
    return Variants(starts, variants.codes[events], counts[selected], selected[:0])
