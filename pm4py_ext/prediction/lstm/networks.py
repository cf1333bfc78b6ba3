"""The layers of FS-LSTM and of the encoder-decoders, and the GAN's discriminator."""

from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from pm4py_ext.prediction.lstm.architectures import Architecture
from pm4py_ext.prediction.lstm.columns import ColumnMap
from pm4py_ext.prediction.lstm.windows import Windows

#: For each layer, its hidden and cell state with a row for each sequence.
State: TypeAlias = list[tuple[Tensor, Tensor]]

_MAX_EMBEDDING_SIZE = 32
# Without a lower bound, an attribute that is easy to predict would dominate the gradient.
_LOG_VARIANCE_RANGE = (-2, 4)


def select_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Network(nn.Module):
    """Reads rows of a `ColumnMap`. Each head gives a mean or logits, and their log variance.

    The names of its submodules are the keys of the weights in a model file.
    """

    numeric_columns: Tensor
    head_columns: Tensor
    is_recorded: Tensor

    def __init__(self, columns: ColumnMap, architecture: Architecture) -> None:
        super().__init__()
        self.columns, self.architecture = columns, architecture
        counts, hidden_size = columns.category_counts.tolist(), architecture.hidden_size
        self.categorical_columns = [column for column, count in enumerate(counts) if count]
        numeric_columns = np.flatnonzero(columns.category_counts == 0)
        for name, array in {
            "numeric_columns": numeric_columns,
            "head_columns": columns.heads,
            "is_recorded": columns.is_recorded,
        }.items():
            self.register_buffer(name, torch.from_numpy(array.copy()), persistent=False)
        sizes = [counts[0], *(round(1.6 * counts[c] ** 0.56) for c in self.categorical_columns[1:])]
        sizes = [min(size, _MAX_EMBEDDING_SIZE) for size in sizes]
        self.embeddings = nn.ModuleList(
            nn.Embedding(counts[column] + 1, size, padding_idx=0)
            for column, size in zip(self.categorical_columns, sizes, strict=True)
        )
        stack = [sum(sizes) + len(numeric_columns)] + [hidden_size] * (architecture.layers - 1)
        branches = [] if architecture.is_encoder_decoder else [hidden_size] * len(columns.heads)
        self.encoder = _build_layers([] if branches else stack, hidden_size)
        self.trunk = _build_layers(stack, hidden_size)
        self.branches = _build_layers(branches, hidden_size)
        self.heads = nn.ModuleList(
            nn.Linear(hidden_size, max(counts[column], 1) * (1 + architecture.is_uncertainty_aware))
            for column in columns.heads
        )

    @property
    def device(self) -> torch.device:
        return self.head_columns.device

    def to_tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values).to(self.device, non_blocking=True)

    def draw_dropout_masks(self, count: int, generator: torch.Generator | None = None) -> Tensor:
        """For each of `count` sequences and each layer, one mask for all its steps."""
        layer_count = len(self.encoder) + len(self.trunk) + len(self.branches)
        draws = torch.rand(count, layer_count, self.architecture.hidden_size, generator=generator)
        dropout = self.architecture.dropout
        return (draws.to(self.device, non_blocking=True) >= dropout) / (1 - dropout)

    def read_windows(
        self, inputs: Tensor, windows: Windows, masks: Tensor | None
    ) -> tuple[list[Tensor], State]:
        """The outputs and the state after each of `windows.events`. `masks` are by window."""
        values = self.embed_rows(inputs[self.to_tensor(windows.packed_events)])
        selected = self.to_tensor(windows.selected)
        masks = None if masks is None else masks[self.to_tensor(windows.packed_windows)]
        stack, outputs, state = self.encoder or self.trunk, [], []
        for depth, layer in enumerate([*stack, *self.branches]):
            hidden, cell = _run_packed(layer, values, windows.batch_sizes)
            state.append((hidden[selected], cell[selected]))
            outputs.append(hidden if masks is None else hidden * masks[:, depth])
            values = outputs[-1] if depth < len(stack) else values
        if self.branches:
            return self._apply_heads([output[selected] for output in outputs[len(stack) :]]), state
        # The decoder starts from the encoder's state, and reads the last event once more.
        rows = inputs[self.to_tensor(windows.events)]
        return self.read_events(rows, state, None if masks is None else masks[selected])

    def read_events(
        self, rows: Tensor, state: State, masks: Tensor | None
    ) -> tuple[list[Tensor], State]:
        """Read one more event of each sequence."""
        values, outputs, new_state = self.embed_rows(rows), [], []
        for depth, layer in enumerate([*self.trunk, *self.branches]):
            new_state.append(torch.lstm_cell(values, state[depth], *layer.parameters()))
            hidden = new_state[-1][0]
            outputs.append(
                hidden if masks is None else hidden * masks[:, len(self.encoder) + depth]
            )
            values = outputs[-1] if depth < len(self.trunk) else values
        return self._apply_heads(outputs[len(self.trunk) :] or [values]), new_state

    def read_padded(self, inputs: Tensor, windows: Windows, masks: Tensor | None) -> list[Tensor]:
        """FS-LSTM's outputs as in `read_windows`. Without states, the fused kernel applies."""
        times, columns = (self.to_tensor(own) for own in (windows.times, windows.packed_windows))
        embedded = self.embed_rows(inputs[self.to_tensor(windows.packed_events)])
        shape = (len(windows.batch_sizes), windows.batch_sizes[0], embedded.shape[1])
        values, outputs = embedded.new_zeros(shape).index_put((times, columns), embedded), []
        for depth, layer in enumerate([*self.trunk, *self.branches]):
            outputs.append(
                layer(values)[0] if masks is None else layer(values)[0] * masks[:, depth]
            )
            values = outputs[-1] if depth < len(self.trunk) else values
        selected = self.to_tensor(windows.selected)
        cells = times[selected], columns[selected]
        return self._apply_heads([output[cells] for output in outputs[len(self.trunk) :]])

    def split_output(self, output: Tensor) -> tuple[Tensor, Tensor | None]:
        """A head's mean or logits, and their standard deviation if the network learns it."""
        if not self.architecture.is_uncertainty_aware:
            return output, None
        means, log_variances = output.chunk(2, dim=-1)
        return means, (log_variances.clamp(*_LOG_VARIANCE_RANGE) / 2).exp()

    def select_values(self, outputs: list[Tensor]) -> Tensor:
        """For each sequence and head, the most probable category or the mean, as an input value."""
        counts = self.columns.category_counts[self.columns.heads]
        values = [
            output[:, :count].argmax(dim=-1) + 1.0 if count else output[:, 0]
            for output, count in zip(outputs, counts.tolist(), strict=True)
        ]
        return torch.stack(values, dim=1).detach()

    def build_next_rows(self, rows: Tensor, values: Tensor) -> Tensor:
        """The rows of generated events. What their activity does not record is carried forward."""
        is_recorded = self.is_recorded[values[:, 0].long() - 1]
        merged = torch.where(is_recorded, values, rows[:, self.head_columns])
        return rows.index_copy(1, self.head_columns, merged)

    def embed_rows(self, rows: Tensor) -> Tensor:
        codes = rows.long()
        pairs = zip(self.embeddings, self.categorical_columns, strict=True)
        parts = [embedding(codes[:, column]) for embedding, column in pairs]
        return torch.cat([*parts, rows[:, self.numeric_columns]], dim=-1)

    def _apply_heads(self, hidden: list[Tensor]) -> list[Tensor]:
        hidden = hidden if self.branches else hidden * len(self.heads)
        return [head(own) for head, own in zip(self.heads, hidden, strict=True)]


class Discriminator(nn.Module):
    """Tells real suffixes from generated ones, by their labels and numbers."""

    def __init__(self, input_size: int, architecture: Architecture) -> None:
        super().__init__()
        hidden_size = architecture.hidden_size
        self.lstm = nn.LSTM(input_size, hidden_size, batch_first=True)
        self.head = nn.Linear(hidden_size, 1)

    def forward(self, suffixes: Tensor) -> Tensor:
        """The log odds that each suffix is real."""
        return self.head(self.lstm(suffixes)[0]).mean(dim=(1, 2))


def select_state(state: State, rows: Tensor) -> State:
    return [(hidden[rows], cell[rows]) for hidden, cell in state]


def _run_packed(layer: nn.Module, values: Tensor, batch_sizes: list[int]) -> tuple[Tensor, Tensor]:
    """The hidden and cell states of every step. `nn.LSTM` returns only the last cell state."""
    parameters = list(layer.parameters())
    hidden = cell = values.new_zeros(batch_sizes[0], parameters[1].shape[1])
    states = []
    for step in values.split(batch_sizes):
        if len(step) < len(hidden):
            hidden, cell = hidden[: len(step)], cell[: len(step)]
        hidden, cell = torch.lstm_cell(step, (hidden, cell), *parameters)
        states.append((hidden, cell))
    hidden_states, cell_states = zip(*states, strict=True)
    return torch.cat(hidden_states), torch.cat(cell_states)


def _build_layers(input_sizes: list[int], hidden_size: int) -> nn.ModuleList:
    """Xavier weights and open forget gates, or the signal would vanish in a deep stack."""
    layers = [nn.LSTM(size, hidden_size) for size in input_sizes]
    for layer in layers:
        input_weights, _, input_bias, _ = layer.parameters()
        for gate_weights in input_weights.chunk(4):
            nn.init.xavier_uniform_(gate_weights, gain=2)
        nn.init.ones_(input_bias[hidden_size : 2 * hidden_size])
    return nn.ModuleList(layers)
