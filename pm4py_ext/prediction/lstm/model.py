"""A trained network as a suffix model."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pm4py_ext.errors import OptionError
from pm4py_ext.prediction.lstm.networks import Network, State, select_device, select_state
from pm4py_ext.prediction.lstm.windows import pack_windows
from pm4py_ext.prediction.prefixes import Prefixes
from pm4py_ext.prediction.protocols import SAMPLE_COUNT
from pm4py_ext.prediction.suffixes import Floats, Indices


@dataclass(frozen=True, eq=False)
class Lstm:
    network: Network
    #: The maximum number of a prefix's events that the network reads.
    window: int
    max_suffix_length: int
    seed: int
    validation_losses: tuple[float, ...]

    is_sampled = True

    @property
    def default_decoding(self) -> str:
        return self.network.architecture.decoding

    def predict_distribution(self, prefixes: Prefixes) -> None:
        return None

    @torch.no_grad()
    def start_rollouts(
        self, prefixes: Prefixes, rows: Indices, sample_indices: Indices | None = None
    ) -> "_NetworkRollouts":
        if prefixes.idle_seconds is not None and prefixes.idle_likelihoods is None:
            raise OptionError("as_of needs an LSTM trained with release 0.2.0 or later.")
        network = self.network.to(select_device())
        inputs = network.to_tensor(network.columns.encode_inputs(prefixes.history))
        events, lengths = prefixes.events, np.minimum(prefixes.lengths, self.window)
        masks = samples = None
        if sample_indices is None or not network.architecture.is_uncertainty_aware:
            outputs, state = network.read_windows(
                inputs, pack_windows(events, lengths, False), None
            )
            selected = network.to_tensor(rows)
            outputs, state = [output[selected] for output in outputs], select_state(state, selected)
        else:
            # Sample n of every prefix has the same dropout mask, whatever the batch.
            samples, generator = network.to_tensor(sample_indices), torch.Generator()
            masks = network.draw_dropout_masks(SAMPLE_COUNT, generator.manual_seed(self.seed))
            masks = masks[samples]
            windows = pack_windows(events[rows], lengths[rows], False)
            outputs, state = network.read_windows(inputs, windows, masks)
        factors = 1.0 if prefixes.idle_likelihoods is None else prefixes.idle_likelihoods[rows]
        last_rows = inputs[network.to_tensor(events[rows])]
        return _NetworkRollouts(self, last_rows, outputs, state, masks, samples, 0, factors)


@dataclass(frozen=True, eq=False)
class _NetworkRollouts:
    model: Lstm
    last_rows: Tensor
    outputs: list[Tensor]
    state: State
    masks: Tensor | None
    samples: Tensor | None
    step: int
    #: Conditions the first step on the idle time.
    label_factors: Floats | float = 1.0

    def predict_probabilities(self) -> Floats:
        weights = self._sample_head(0).double().softmax(dim=-1).cpu().numpy() * self.label_factors
        return weights / weights.sum(axis=1, keepdims=True)

    @torch.no_grad()
    def append_events(
        self, parents: Indices, labels: Indices
    ) -> tuple["_NetworkRollouts", Floats, Floats]:
        network = self.model.network
        selected = network.to_tensor(parents)
        values = network.select_values(list(map(self._sample_head, range(len(self.outputs)))))
        values = values[selected]
        values[:, 0] = network.to_tensor(labels + 1)
        rows = network.build_next_rows(self.last_rows[selected], values)
        masks, samples = (None if t is None else t[selected] for t in (self.masks, self.samples))
        outputs, state = network.read_events(rows, select_state(self.state, selected), masks)
        rollouts = _NetworkRollouts(self.model, rows, outputs, state, masks, samples, self.step + 1)
        return rollouts, *network.columns.decode_outputs(labels, values.double().cpu().numpy())

    def _sample_head(self, head: int) -> Tensor:
        """A head's mean or logits, with its learned noise added when sampling."""
        means, deviations = self.model.network.split_output(self.outputs[head])
        if self.samples is None or deviations is None:
            return means
        rng = np.random.default_rng([self.model.seed, self.step, head])
        noise = torch.as_tensor(rng.standard_normal((SAMPLE_COUNT, means.shape[1]))).to(means)
        return means + deviations * noise[self.samples]
