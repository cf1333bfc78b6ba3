"""Training a network, with early stopping on validation cases."""

import copy
import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pm4py_ext._progress import create_progress_bar
from pm4py_ext.features.export import Export
from pm4py_ext.features.state import read_history
from pm4py_ext.prediction.guidance import MAX_ALIGNED_LENGTH, Guide
from pm4py_ext.prediction.lstm.architectures import DECODER_STEP_COUNT, Architecture
from pm4py_ext.prediction.lstm.columns import learn_column_map
from pm4py_ext.prediction.lstm.examples import BatchOutputs, Examples
from pm4py_ext.prediction.lstm.losses import (
    compute_base_loss,
    compute_discriminator_loss,
    compute_log_probabilities,
    compute_semantic_loss,
    select_targets,
)
from pm4py_ext.prediction.lstm.model import Lstm
from pm4py_ext.prediction.lstm.networks import Discriminator, Network, select_device
from pm4py_ext.prediction.options import TrainingOptions
from pm4py_ext.prediction.prefixes import Prefixes
from pm4py_ext.prediction.suffixes import Flags

_WINDOW_QUANTILE = 0.985
_VALIDATION_BATCH_SIZE, _LABELING_BATCH_SIZE = 1024, 20_000
# After this many epochs without a better validation loss, the learning rate is halved; and
# training stops.
_DECAY_EPOCH_COUNT, _STOP_EPOCH_COUNT, _MIN_IMPROVEMENT = 2, 5, 2e-3
_FORCING_DECAY, _MIN_FORCING_RATIO = 0.97, 0.5
_TEMPERATURE_DECAY, _MIN_TEMPERATURE = 0.95, 0.1
_MAX_GRADIENT_NORM = 1.0
# The discriminator sees every so many suffixes of a batch.
_DISCRIMINATOR_STRIDE = 3


class Adversary:
    """A discriminator that is trained beside the generator, and the generator's loss under it."""

    def __init__(self, network: Network) -> None:
        columns = network.columns
        self.numeric_heads = np.flatnonzero(columns.category_counts[columns.heads] == 0).tolist()
        input_size = int(columns.category_counts[0]) + len(self.numeric_heads)
        self.discriminator = Discriminator(input_size, network.architecture).to(network.device)
        self.optimizer = _build_optimizer(self.discriminator, network.architecture)

    def train_batch(self, batch: BatchOutputs, epoch: int) -> Tensor:
        """Update the discriminator, and return the generator's loss -log(D / (1 - D))."""
        temperature = max(_TEMPERATURE_DECAY**epoch, _MIN_TEMPERATURE)
        logits, labels = batch.outputs[0], batch.targets[:, :1].nan_to_num(1).long() - 1
        # True labels are relaxed in the same way, or their sharpness would identify them.
        true_logits = torch.zeros_like(logits).scatter(1, labels, 10.0)
        real, generated = (
            torch.cat([functional.gumbel_softmax(own, temperature), *numbers], dim=1)
            for own, numbers in [
                (true_logits, [batch.targets[:, head, None] for head in self.numeric_heads]),
                (logits, [batch.outputs[head] for head in self.numeric_heads]),
            ]
        )
        is_unknown = real.isnan() | (batch.weights[:, None] < 0.5)
        shape = (-1, DECODER_STEP_COUNT, real.shape[1])
        real, generated = (
            own.masked_fill(is_unknown, 0).view(shape)[::_DISCRIMINATOR_STRIDE]
            for own in (real, generated)
        )
        log_odds = self.discriminator(torch.cat([real, generated.detach()]))
        loss = compute_discriminator_loss(*log_odds.chunk(2))
        _update_weights(self.discriminator, self.optimizer, loss)
        self.discriminator.requires_grad_(False)
        loss = -self.discriminator(generated).mean()
        self.discriminator.requires_grad_(True)
        return loss


class Trainer:
    """The optimizer and the losses of one network."""

    def __init__(self, examples: Examples, guide: Guide, rng: np.random.Generator) -> None:
        self.examples, self.network, self.rng = examples, examples.network, rng
        self.architecture = architecture = self.network.architecture
        self.optimizer = _build_optimizer(self.network, architecture)
        self.adversary = Adversary(self.network) if architecture.adversarial_weight else None
        self.admissible = (
            label_offline(guide, examples.prefixes) if architecture.semantic_weight else None
        )

    def train_epoch(self, epoch: int) -> None:
        network, architecture = self.network.train(), self.architecture
        forcing_ratio = max(_FORCING_DECAY**epoch, _MIN_FORCING_RATIO)
        for events in self.examples.iterate_batches(architecture.batch_size, self.rng):
            batch = self.examples.predict_batch(events, forcing_ratio, self.rng)
            loss = compute_base_loss(network, batch)
            if self.admissible is not None:
                loss = loss + architecture.semantic_weight * compute_semantic_loss(
                    compute_log_probabilities(network, batch.outputs[0]),
                    network.to_tensor(self.admissible[batch.events] & batch.is_forced[:, None]),
                    batch.targets[:, 0],
                    batch.weights,
                )
            if self.adversary is not None:
                adversarial_loss = self.adversary.train_batch(batch, epoch)
                loss = loss + architecture.adversarial_weight * adversarial_loss
            _update_weights(network, self.optimizer, loss)

    def halve_learning_rate(self) -> None:
        for optimizer in [self.optimizer, *([self.adversary.optimizer] if self.adversary else [])]:
            optimizer.param_groups[0]["lr"] /= 2


def fit_lstm(
    architecture: Architecture,
    guide: Guide,
    training: Export,
    validation: Export,
    rng: np.random.Generator,
    options: TrainingOptions,
) -> Lstm:
    """Train on every prefix, and keep the epoch with the lowest validation loss."""
    window = math.ceil(np.quantile(training.log.lengths, _WINDOW_QUANTILE)) + DECODER_STEP_COUNT
    history = read_history(guide.schema, training.log)
    columns = learn_column_map(guide.schema, history, architecture.is_uncertainty_aware)
    seed = int(rng.integers(2**31))
    with torch.random.fork_rng(), torch.enable_grad():
        torch.manual_seed(seed)
        network = Network(columns, architecture).to(select_device())
        trainer = Trainer(Examples(network, training, window), guide, rng)
        losses = _train_epochs(trainer, Examples(network, validation, window), options)
    network.zero_grad()
    return Lstm(network.cpu(), window, min(window, options.max_suffix_length), seed, losses)


def label_offline(guide: Guide, prefixes: Prefixes) -> Flags:
    """The admissible next labels after each prefix."""
    admissible = np.zeros((len(prefixes), len(guide.labels)), dtype=np.bool_)
    is_labeled = prefixes.lengths <= MAX_ALIGNED_LENGTH
    labeled = guide.add_net_history(prefixes).select_rows(is_labeled)
    batches = map(guide.start_states, labeled.split_batches(_LABELING_BATCH_SIZE))
    admissible[is_labeled] = np.vstack([states.find_admissible_labels() for states in batches])
    return admissible


def _train_epochs(
    trainer: Trainer, validation: Examples, options: TrainingOptions
) -> tuple[float, ...]:
    """Leave the network at its best epoch, and return the validation losses."""
    losses, best_epoch, best_weights = [_compute_label_loss(validation)], 0, {}
    epochs = create_progress_bar(
        range(options.max_epochs), description="Epochs", show=options.show_progress_bar
    )
    for epoch in epochs:
        trainer.train_epoch(epoch)
        losses.append(_compute_label_loss(validation))
        epochs.set_postfix(validation_loss=losses[-1], refresh=False)
        if not epoch or losses[-1] < losses[best_epoch + 1] * (1 - _MIN_IMPROVEMENT):
            best_epoch, best_weights = epoch, copy.deepcopy(trainer.network.state_dict())
        elif epoch - best_epoch >= _STOP_EPOCH_COUNT:
            break
        elif (epoch - best_epoch) % _DECAY_EPOCH_COUNT == 0:
            trainer.halve_learning_rate()
    trainer.network.load_state_dict(best_weights)
    return tuple(losses)


@torch.no_grad()
def _compute_label_loss(examples: Examples) -> float:
    """The mean cross-entropy of the labels, with teacher forcing."""
    network, rng = examples.network.eval(), np.random.default_rng(0)
    total = total_weight = 0.0
    for events in examples.iterate_batches(_VALIDATION_BATCH_SIZE, rng):
        batch = examples.predict_batch(events, 1.0, rng)
        log_probabilities = network.split_output(batch.outputs[0])[0].log_softmax(dim=-1)
        total -= float(select_targets(log_probabilities, batch.targets[:, 0]) @ batch.weights)
        total_weight += float(batch.weights.sum())
    return total / max(total_weight, 1)


def _build_optimizer(module: torch.nn.Module, architecture: Architecture) -> torch.optim.Optimizer:
    if architecture.adversarial_weight:
        return torch.optim.RMSprop(module.parameters(), architecture.learning_rate, foreach=True)
    return torch.optim.Adam(module.parameters(), architecture.learning_rate, fused=True)


def _update_weights(
    module: torch.nn.Module, optimizer: torch.optim.Optimizer, loss: Tensor
) -> None:
    optimizer.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(module.parameters(), _MAX_GRADIENT_NORM, foreach=True)
    optimizer.step()
