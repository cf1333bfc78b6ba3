"""Training prefixes in batches, and a network's outputs for them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pm4py_ext.features.export import Export
from pm4py_ext.prediction.censoring import compute_step_weights
from pm4py_ext.prediction.lstm.architectures import DECODER_STEP_COUNT
from pm4py_ext.prediction.lstm.networks import Network
from pm4py_ext.prediction.lstm.windows import Windows, pack_windows
from pm4py_ext.prediction.prefixes import read_prefixes
from pm4py_ext.prediction.suffixes import Flags, Indices


@dataclass(frozen=True, eq=False)
class BatchOutputs:
    """A row for each step of a batch."""

    outputs: list[Tensor]
    targets: Tensor
    #: The censoring weight of each step, or 0 if its label is unknown.
    weights: Tensor
    #: For each step, the event whose successor is its target.
    events: Indices
    #: Whether the step's input was that event, which then has a decision label.
    is_forced: Flags


class Examples:
    """Every prefix of an export: an input row for each event, and one more for EOS."""

    def __init__(self, network: Network, export: Export, window: int) -> None:
        columns = network.columns
        self.network, self.window = network, window
        self.prefixes = read_prefixes(export.log, columns.schema)
        inputs = np.pad(columns.encode_inputs(self.prefixes.history), ((0, 1), (0, 0)))
        inputs[-1, 0] = columns.category_counts[0]
        targets = columns.encode_targets(self.prefixes.history)
        weights = (compute_step_weights(export) * ~np.isnan(targets[:, 0])).astype(np.float32)
        self.inputs, self.targets, self.weights = map(network.to_tensor, (inputs, targets, weights))

    def iterate_batches(self, size: int, rng: np.random.Generator) -> Iterator[Indices]:
        """The last events of windows that hold about `size` prefixes.

        One pass over a case serves all its prefixes that fit the window. Windows of similar length
        share a batch, which saves sequential steps.
        """
        lengths = self.prefixes.lengths
        events = np.flatnonzero(self.prefixes.is_whole_case | (lengths >= self.window))
        jittered = np.minimum(lengths[events], self.window) * rng.uniform(1, 3, len(events))
        events = events[np.argsort(jittered, kind="stable")]
        counts = np.where(lengths[events] > self.window, 1 + self.window // 8, lengths[events])
        batches = np.split(events, np.flatnonzero(np.diff((np.cumsum(counts) - 1) // size)) + 1)
        return (batches[index] for index in rng.permutation(len(batches)))

    def predict_batch(
        self, events: Indices, forcing_ratio: float, rng: np.random.Generator
    ) -> BatchOutputs:
        network, lengths = self.network, self.prefixes.lengths[events]
        masks = network.draw_dropout_masks(len(events)) if network.training else None
        windows = pack_windows(events, np.minimum(lengths, self.window), lengths <= self.window)
        if network.architecture.is_encoder_decoder:
            is_forced = rng.random((len(windows.selected), DECODER_STEP_COUNT)) < forcing_ratio
            return self._predict_sequences(windows, masks, is_forced)
        outputs = network.read_padded(self.inputs, windows, masks)
        return self._attach_targets(outputs, windows.events, np.ones(len(windows.selected), bool))

    def _predict_sequences(
        self, windows: Windows, masks: Tensor | None, is_forced: Flags
    ) -> BatchOutputs:
        """Each step reads the true event where `is_forced`, and else the network's own."""
        network, prefixes, events = self.network, self.prefixes, windows.events
        steps = events[:, None] + np.arange(DECODER_STEP_COUNT)
        last_events = prefixes.log.starts[prefixes.cases[events] + 1, None] - 1
        is_forced[:, 0] = True
        # Past the end of a case, the input is EOS and the target is that of its last event.
        true_rows = self.inputs[network.to_tensor(np.where(steps > last_events, -1, steps))]
        forced, rows = network.to_tensor(is_forced), true_rows[:, 0]
        outputs, state = network.read_windows(self.inputs, windows, masks)
        if masks is not None:
            masks = masks[network.to_tensor(windows.packed_windows[windows.selected])]
        by_step = [outputs]
        for step in range(1, DECODER_STEP_COUNT):
            generated = network.build_next_rows(rows, network.select_values(outputs))
            rows = torch.where(forced[:, step, None], true_rows[:, step], generated)
            outputs, state = network.read_events(rows, state, masks)
            by_step.append(outputs)
        return self._attach_targets(
            [torch.stack(head, dim=1).flatten(0, 1) for head in zip(*by_step, strict=True)],
            np.minimum(steps, last_events).ravel(),
            (is_forced & (steps <= last_events)).ravel(),
        )

    def _attach_targets(
        self, outputs: list[Tensor], events: Indices, is_forced: Flags
    ) -> BatchOutputs:
        rows = self.network.to_tensor(events)
        return BatchOutputs(outputs, self.targets[rows], self.weights[rows], events, is_forced)
