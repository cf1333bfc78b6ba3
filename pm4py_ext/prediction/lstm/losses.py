"""The paper's training losses. Unknown targets are masked by weights, which needs no GPU sync."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from pm4py_ext.prediction.lstm.examples import BatchOutputs
from pm4py_ext.prediction.lstm.networks import Network

_NOISE_SAMPLE_COUNT = 4
_MASKED_LOG_PROBABILITY = -1e4


def compute_log_probabilities(network: Network, output: Tensor) -> Tensor:
    """A categorical head's log distribution, averaged over its learned noise if it has any."""
    logits, deviations = network.split_output(output)
    if deviations is None:
        return logits.log_softmax(dim=-1)
    noise = torch.randn(_NOISE_SAMPLE_COUNT, *logits.shape, device=logits.device)
    samples = (logits + deviations * noise).log_softmax(dim=-1)
    return samples.logsumexp(dim=0) - math.log(_NOISE_SAMPLE_COUNT)


def compute_base_loss(network: Network, batch: BatchOutputs) -> Tensor:
    """The sum over the heads of the mean loss where the head's target is known."""
    losses, columns = [], network.columns
    targets = batch.targets.nan_to_num(1).T
    for output, target, column in zip(batch.outputs, targets, columns.heads, strict=True):
        if columns.category_counts[column]:
            log_probabilities = compute_log_probabilities(network, output)
            losses.append(-select_targets(log_probabilities, target))
            continue
        means, deviations = network.split_output(output)
        errors = means[:, 0] - target
        if deviations is None:
            losses.append(errors.abs())
        else:
            losses.append((errors / deviations[:, 0]) ** 2 / 2 + deviations[:, 0].log())
    weights = batch.weights[:, None] * ~batch.targets.isnan()
    return _average_rows(torch.stack(losses, dim=1), weights).sum()


def compute_semantic_loss(
    log_probabilities: Tensor, admissible: Tensor, labels: Tensor, weights: Tensor
) -> Tensor:
    """The mean negative log mass of the admissible labels, where the true one is among them."""
    masses = log_probabilities.masked_fill(~admissible, _MASKED_LOG_PROBABILITY).logsumexp(dim=1)
    return -_average_rows(masses, weights * select_targets(admissible, labels))


def compute_discriminator_loss(real: Tensor, generated: Tensor) -> Tensor:
    """The cross-entropy, from the log odds given to real and to generated suffixes."""
    return functional.softplus(-real).mean() + functional.softplus(generated).mean()


def select_targets(table: Tensor, labels: Tensor) -> Tensor:
    """Each row's item for its label. `labels` count from 1; NaN selects the first column."""
    return table.gather(1, labels.nan_to_num(1).long()[:, None] - 1)[:, 0]


def _average_rows(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum(dim=0) / weights.sum(dim=0).clamp(min=1)
