"""Generating suffixes with any model: mode, beam, Monte Carlo and minimum-risk decoding."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.logs.encoding import EncodedLog
from pm4py_ext.prediction.distributions import SuffixDistribution
from pm4py_ext.prediction.guidance import Guide
from pm4py_ext.prediction.prefixes import Prefixes, hash_pairs, read_prefixes
from pm4py_ext.prediction.protocols import SAMPLE_COUNT, SuffixModel
from pm4py_ext.prediction.suffixes import Floats, Indices

DECODINGS = ("mode", "beam", "sample", "min-risk")
_WIDTHS = {"mode": 1, "beam": 3, "sample": SAMPLE_COUNT}
_SUFFIXES_PER_BATCH = 1500


@dataclass(frozen=True, eq=False)
class Decoder:
    """A model with a decoding and a strength of guidance. At strength 0 no net is read."""

    model: SuffixModel
    guide: Guide
    decoding: str
    strength: float = 0.0
    n_jobs: int = 1

    @property
    def end_code(self) -> int:
        return len(self.guide.schema.activities)

    def read_prefixes(self, log: EncodedLog) -> Prefixes:
        prefixes = read_prefixes(log, self.guide.schema)
        return self.guide.add_net_history(prefixes) if self.strength else prefixes

    def split_batches(
        self, prefixes: Prefixes, with_distribution: bool = False
    ) -> Iterator[Prefixes]:
        """Batches that bound the memory of `decode_suffixes`, and of `predict_distribution` too."""
        width = _WIDTHS.get(self.decoding, 1)
        if self.model.is_sampled and (with_distribution or self.decoding == "min-risk"):
            width = SAMPLE_COUNT
        return prefixes.split_batches(max(_SUFFIXES_PER_BATCH // width, 1))

    def predict_next_labels(self, prefixes: Prefixes) -> Floats:
        """The guided distribution of each prefix's next label."""
        rollouts = self.model.start_rollouts(prefixes, np.arange(len(prefixes)))
        return self._guide_first_step(prefixes, rollouts.predict_probabilities())

    def predict_distribution(self, prefixes: Prefixes) -> SuffixDistribution:
        """The guided distribution over whole suffixes."""
        exact = self.model.predict_distribution(prefixes)
        if exact is None:
            return self._sample_suffixes(prefixes)
        if not self.strength:
            return exact
        # Only the first step is guided. Later data states would be those of the training cases
        # that are being weighted, whose choices would then count twice.
        cells = exact.rows, exact.suffixes.get_codes_at(exact.indices, 0, self.end_code)
        probabilities = np.zeros((len(exact), self.end_code + 1))
        np.add.at(probabilities, cells, exact.probabilities)
        guided = self._guide_first_step(prefixes, probabilities)
        return exact.reweight_entries(guided[cells] / probabilities[cells])

    def decode_suffixes(
        self, prefixes: Prefixes, distribution: SuffixDistribution | None = None
    ) -> SuffixDistribution:
        """Each prefix's suffix, or all its samples. A given `distribution` is not recomputed."""
        if self.decoding == "min-risk":
            distribution = distribution or self.predict_distribution(prefixes)
            return distribution.minimize_risk(self.end_code, self.n_jobs)
        if self.decoding == "sample":
            samples = distribution if self.model.is_sampled else None
            return samples or self._sample_suffixes(prefixes)
        width = _WIDTHS[self.decoding]
        beams = self._generate_suffixes(prefixes, width, sampling=False)
        return SuffixDistribution.from_samples(beams[::width], self.end_code)

    def _guide_first_step(self, prefixes: Prefixes, probabilities: Floats) -> Floats:
        if not self.strength:
            return probabilities
        return self.guide.start_states(prefixes).apply_mask(probabilities, self.strength)

    def _sample_suffixes(self, prefixes: Prefixes) -> SuffixDistribution:
        samples = self._generate_suffixes(prefixes, SAMPLE_COUNT, sampling=True)
        return SuffixDistribution.from_samples(samples, self.end_code, SAMPLE_COUNT)

    def _generate_suffixes(self, prefixes: Prefixes, width: int, *, sampling: bool) -> Indices:
        """`width` padded rows for each prefix. Beams are sorted by descending probability."""
        slots: Indices = np.arange(len(prefixes) * width)
        active = slots if sampling else slots[::width]
        rollouts = self.model.start_rollouts(
            prefixes, active // width, active % width if sampling else None
        )
        states = self.guide.start_states(prefixes, active // width) if self.strength else None
        hashes = hash_pairs(prefixes.compute_hashes(self.guide.seed)[slots // width], slots % width)
        scores = np.full(len(slots), -np.inf)
        scores[active] = 0
        padded = np.empty((len(slots), 0), dtype=np.int32)
        for step in range(self.model.max_suffix_length):
            probabilities = rollouts.predict_probabilities()
            if states is not None:
                probabilities = states.apply_mask(probabilities, self.strength)
            if sampling:
                parents, labels = slots, np.full(len(slots), self.end_code)
                labels[active] = _draw_labels(probabilities, hash_pairs(hashes[active], step))
            else:
                parents, labels, scores = _extend_beams(scores, active, probabilities, width)
            padded = np.column_stack([padded[parents], labels])
            unfinished = np.flatnonzero((labels != self.end_code) & (scores > -np.inf))
            if not len(unfinished):
                break
            rows, active = np.searchsorted(active, parents[unfinished]), unfinished
            rollouts, values, seconds = rollouts.append_events(rows, labels[active])
            if states is not None:
                states = states.append_events(rows, labels[active], values, seconds)
        return padded


def _draw_labels(probabilities: Floats, hashes: NDArray[np.uint64]) -> Indices:
    totals = np.cumsum(probabilities, axis=1)
    points = (hashes >> np.uint64(12)) / 2.0**52 * totals[:, -1]
    return (totals <= points[:, None]).sum(axis=1)


def _extend_beams(
    scores: Floats, active: Indices, probabilities: Floats, width: int
) -> tuple[Indices, Indices, Floats]:
    """Each prefix's best beams after one more label, as parents, labels and log probabilities."""
    label_count = probabilities.shape[1]
    table = np.full((len(scores), label_count), -np.inf)
    # A finished beam remains a candidate with its score.
    table[:, -1] = scores
    with np.errstate(divide="ignore"):
        table[active] = scores[active, None] + np.log(probabilities)
    table = table.reshape(-1, width * label_count)
    rows = np.arange(len(table))
    cells, best = np.empty((len(rows), width), dtype=np.int64), np.empty((len(rows), width))
    for rank in range(width):
        cells[:, rank] = table.argmax(axis=1)
        best[:, rank] = table[rows, cells[:, rank]]
        table[rows, cells[:, rank]] = -np.inf
    parents = cells // label_count + rows[:, None] * width
    return parents.ravel(), (cells % label_count).ravel(), best.ravel()
