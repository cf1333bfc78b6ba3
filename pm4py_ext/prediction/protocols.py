"""The interface of a suffix model. Its labels are the activities' codes, followed by EOS."""

from typing import Protocol

from pm4py_ext.prediction.distributions import SuffixDistribution
from pm4py_ext.prediction.prefixes import Prefixes
from pm4py_ext.prediction.suffixes import Floats, Indices

#: The number of suffixes that Monte Carlo decoding draws for a prefix.
SAMPLE_COUNT = 100


class Rollouts(Protocol):
    """Suffixes that are being generated, one event at a time."""

    def predict_probabilities(self) -> Floats:
        """For each suffix, the distribution of its next label."""

    def append_events(self, parents: Indices, labels: Indices) -> tuple["Rollouts", Floats, Floats]:
        """Extend each suffix in `parents` by a label.

        Also returns the new events' attribute values (NaN for none) and the seconds before them.
        """


class SuffixModel(Protocol):
    """What decoding, guidance and explanation need of a model."""

    @property
    def max_suffix_length(self) -> int:
        """The maximum number of events in a suffix."""

    @property
    def default_decoding(self) -> str:
        """The `decoding` that None stands for."""

    @property
    def validation_losses(self) -> tuple[float, ...]:
        """The validation loss before training and after each epoch, if it trains in epochs."""

    @property
    def is_sampled(self) -> bool:
        """Whether its distribution over suffixes has to be estimated from sampled rollouts."""

    def predict_distribution(self, prefixes: Prefixes) -> SuffixDistribution | None:
        """The exact, unguided distribution over suffixes, or None if `is_sampled`."""

    def start_rollouts(
        self, prefixes: Prefixes, rows: Indices, sample_indices: Indices | None = None
    ) -> Rollouts:
        """An empty suffix for each prefix in `rows`. `sample_indices` select a model's noise."""
