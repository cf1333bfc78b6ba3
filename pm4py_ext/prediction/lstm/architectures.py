"""The sizes and training settings of the paper's three networks."""

from dataclasses import dataclass
from importlib import import_module

#: The number of events that an encoder-decoder generates in training (the paper's S).
DECODER_STEP_COUNT = 5


@dataclass(frozen=True)
class Architecture:
    hidden_size: int
    layers: int
    dropout: float
    learning_rate: float
    semantic_weight: float
    decoding: str
    #: The approximate number of prefixes in a training batch. The paper does not state it.
    batch_size: int = 256
    #: If false, it is a shared LSTM followed by one LSTM for each output.
    is_encoder_decoder: bool = False
    #: The weight of a discriminator's loss, or 0 for none.
    adversarial_weight: float = 0.0
    #: Whether it learns variances, samples with dropout, and reads the case attributes.
    is_uncertainty_aware: bool = False


# The paper's encoder-decoders have 5 layers of 200 and 4 of 128, with learning rates of 5e-5 and
# 1e-5. They need hours on a CPU, and do not converge in 100 epochs.
ARCHITECTURES = {
    "fs-lstm": Architecture(50, 1, 0.1, 3e-3, 0.5, "mode"),
    "gan-lstm": Architecture(
        64, 2, 0.2, 3e-3, 0.3, "beam", is_encoder_decoder=True, adversarial_weight=0.1
    ),
    "u-ed-lstm": Architecture(
        64, 2, 0.1, 1e-2, 0.3, "sample", is_encoder_decoder=True, is_uncertainty_aware=True
    ),
}


def require_torch(model: str) -> None:
    try:
        import_module("torch")
    except ImportError as error:
        raise ImportError(
            f"model={model!r} needs PyTorch. Install it with: pip install 'pm4py_ext[torch]'. "
            'The default, model="auto", works without it.'
        ) from error
