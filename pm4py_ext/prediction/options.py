"""The validated options of `train_suffix_predictor`."""

from dataclasses import dataclass, replace

from pm4py_ext._options import check_choice, check_count, check_number
from pm4py_ext.errors import OptionError
from pm4py_ext.prediction.lstm.architectures import ARCHITECTURES, Architecture, require_torch

MASKS = ("governed", "paper")
MAX_GUIDANCE, MAX_SUFFIX_LENGTH = 20, 2000


@dataclass(frozen=True)
class TrainingOptions:
    """The limits of training, and how it is run."""

    max_epochs: int
    max_events: int
    max_suffix_length: int
    random_state: int
    n_jobs: int
    show_progress_bar: bool | None


@dataclass(frozen=True)
class GuidanceOptions:
    #: None if it is to be tuned.
    strength: float | None
    mask: str


def build_training_options(
    max_epochs: int,
    max_events: int,
    max_suffix_length: int,
    random_state: int,
    n_jobs: int | None,
    show_progress_bar: bool | None,
) -> TrainingOptions:
    check_number("max_suffix_length", max_suffix_length, low=1, high=MAX_SUFFIX_LENGTH)
    return TrainingOptions(
        check_count("max_epochs", max_epochs),
        check_count("max_events", max_events),
        check_count("max_suffix_length", max_suffix_length),
        check_count("random_state", random_state, minimum=0),
        check_job_count(n_jobs),
        show_progress_bar,
    )


def build_guidance_options(guidance: float | str, mask: str) -> GuidanceOptions:
    check_choice("mask", mask, MASKS)
    if isinstance(guidance, str):
        check_choice("guidance, if not a number,", guidance, ["auto"])
        return GuidanceOptions(None, mask)
    return GuidanceOptions(check_number("guidance", guidance, high=MAX_GUIDANCE), mask)


def build_architecture(
    model: str,
    semantic_weight: float | None,
    hidden_size: int | None,
    layers: int | None,
    learning_rate: float | None,
) -> Architecture | None:
    """The architecture of an LSTM with the user's overrides, or None for the default model."""
    check_choice("model", model, ("auto", *ARCHITECTURES))
    overrides: dict[str, float] = {}
    if semantic_weight is not None:
        overrides["semantic_weight"] = check_number("semantic_weight", semantic_weight)
    if learning_rate is not None:
        overrides["learning_rate"] = check_number(
            "learning_rate", learning_rate, high=1, include_low=False
        )
    for name, count in {"hidden_size": hidden_size, "layers": layers}.items():
        if count is not None:
            overrides[name] = check_count(name, count)
    if model in ARCHITECTURES:
        require_torch(model)
        return replace(ARCHITECTURES[model], **overrides)  # type: ignore[arg-type]
    if names := [name for name, value in overrides.items() if value]:
        raise OptionError(f"{names[0]} applies to the LSTMs only. Pass model as well, or omit it.")
    return None


def check_job_count(n_jobs: int | None) -> int:
    """`n_jobs` for joblib, where -1 means one thread per core."""
    return -1 if n_jobs in (None, -1) else check_count("n_jobs", n_jobs)
