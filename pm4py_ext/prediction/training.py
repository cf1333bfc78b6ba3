"""From a log to a suffix predictor."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

import numpy as np

from pm4py_ext.discovery.decision_net import DecisionNet
from pm4py_ext.errors import LogError, ModelError
from pm4py_ext.features.censoring_options import Completed, build_censoring_options
from pm4py_ext.features.export import Export, apply_censoring, observe_export
from pm4py_ext.features.options import FeatureOptions, build_feature_options
from pm4py_ext.features.state import StateSchema, learn_schema
from pm4py_ext.logs.encoding import EncodedLog, encode_log
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY, ColumnKeys, Log
from pm4py_ext.logs.timestamps import Moment
from pm4py_ext.prediction.baseline import Baseline
from pm4py_ext.prediction.fitting import TrainingData, fit_decoder, split_export
from pm4py_ext.prediction.options import (
    TrainingOptions,
    build_architecture,
    build_guidance_options,
    build_training_options,
)
from pm4py_ext.prediction.predictor import SuffixPredictor


def train_suffix_predictor(
    log: Log,
    *,
    validation: Log | None = None,
    model: str = "auto",
    decision_net: DecisionNet | None = None,
    semantic_weight: float | None = None,
    guidance: float | str = "auto",
    mask: str = "governed",
    as_of: Moment | None = None,
    completed: Completed = "auto",
    attributes: Iterable[Hashable] | None = None,
    exclude: Iterable[Hashable] = (),
    categorical: Iterable[Hashable] = (),
    include: Iterable[Hashable] = (),
    hidden_size: int | None = None,
    layers: int | None = None,
    learning_rate: float | None = None,
    max_epochs: int = 100,
    max_events: int = 200_000,
    max_suffix_length: int = 500,
    random_state: int = 0,
    n_jobs: int | None = None,
    show_progress_bar: bool | None = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
) -> SuffixPredictor:
    """Learn how running cases continue.

    The default model weights the suffixes of training cases by the similarity of their prefixes
    to a running case, and returns the suffix with the highest expected similarity to the truth.

    Parameters
    ----------
    log : DataFrame or EventLog
        The training cases. Running ones are right-censored observations.
    validation : DataFrame or EventLog, optional
        Other cases, on which to stop training, tune guidance and calibrate. By default a seventh
        of `log` is held out; the default model uses those cases too afterwards.
    model : {"auto", "fs-lstm", "gan-lstm", "u-ed-lstm"}
        The LSTMs of "Decision-Aware Suffix Prediction and Reasoning of Business Processes" need
        the `torch` extra, and use a GPU if there is one.
    decision_net : DecisionNet, optional
        Guides and explains the predictions. By default one is discovered from `log` when first
        needed: for guidance, the semantic loss, `explain`, `decision_net` or `write_model`.
    semantic_weight : float, optional
        The weight of an LSTM's semantic loss, or 0 for none. By default the paper's.
    guidance : float or "auto"
        How strongly the decision net steers decoding, or 0 for not at all. "auto" selects a
        strength only if validation cases gain significantly; for the default model without a
        given `decision_net` it is 0.
    mask : {"governed", "paper"}
        "governed" lets every open decision move probability among its own labels. "paper" lets
        one decision weight all labels, which suppresses parallel branches.
    as_of, completed : optional
        The export time and the finished cases, as in `estimate_case_status`.
    attributes, exclude, categorical, include : list of column names
        As in `discover_decision_net`. If none is given, a given `decision_net`'s choice is kept.
    hidden_size, layers, learning_rate : optional
        Override an LSTM's defaults.
    max_epochs : int
        An LSTM trains for at most this many epochs.
    max_events : int
        From a larger log, a random sample of cases with about this many events is used.
    max_suffix_length : int
        Longer suffixes are truncated to this many events.
    random_state : int
        The seed for training and for later predictions.
    n_jobs : int, optional
        The number of threads of the default model and of the net's discovery, by default one per
        core. It does not affect the result.

    Returns
    -------
    SuffixPredictor
        With `predict`, `predict_next_activity`, `predict_outcome` and `explain`.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> log = px.simulate_procurement_log(300)
    >>> predictor = px.train_suffix_predictor(log)
    >>> predictor.predict(log.head(1))["suffix"].iloc[0][-1] == log["concept:name"].iloc[-1]
    True
    """
    architecture = build_architecture(model, semantic_weight, hidden_size, layers, learning_rate)
    guidance_options = build_guidance_options(guidance, mask)
    feature_options = build_feature_options(attributes, exclude, categorical, include)
    options = build_training_options(
        max_epochs, max_events, max_suffix_length, random_state, n_jobs, show_progress_bar
    )
    keys = ColumnKeys(case_id_key, activity_key, timestamp_key)
    export = observe_export(encode_log(log, keys), build_censoring_options(as_of, completed))
    held_out = None if validation is None else encode_log(validation, keys, role="validation log")

    schema = _select_schema(export, decision_net, feature_options)
    rng = np.random.default_rng(options.random_state)
    data, notes = _prepare_data(export, schema, held_out, rng, options)
    fitted = fit_decoder(data, architecture, decision_net, guidance_options, rng, options)
    variants = data.export.log.variants
    baseline = Baseline(variants.starts, variants.codes, variants.counts)
    return SuffixPredictor(model, notes, *fitted, baseline, export.model)


def _select_schema(
    export: Export, decision_net: DecisionNet | None, options: FeatureOptions
) -> StateSchema:
    if decision_net is not None and not isinstance(decision_net, DecisionNet):
        raise ModelError(
            "decision_net must be the result of discover_decision_net; "
            f"got {type(decision_net).__name__}."
        )
    if decision_net is None or options != FeatureOptions():
        return learn_schema(export, options)
    net_schema = decision_net.schema
    if set(net_schema.activities).isdisjoint(export.log.activities):
        raise ModelError("decision_net shares no activity with the log. Check activity_key.")
    schema = learn_schema(export, FeatureOptions(attributes=()))
    return replace(schema, attributes=net_schema.attributes, excluded=net_schema.excluded)


def _prepare_data(
    export: Export,
    schema: StateSchema,
    validation_log: EncodedLog | None,
    rng: np.random.Generator,
    options: TrainingOptions,
) -> tuple[TrainingData, tuple[str, ...]]:
    """Sample and split the cases. Also returns the predictor's notes."""
    log, notes = export.log, list(export.notes)
    if export.is_running.all():
        raise LogError('No case of the log counts as finished. Check completed, or pass "all".')
    if running_count := export.is_running.sum():
        notes.append(
            f"{running_count:,} of {log.case_count:,} training cases may still be running, and "
            'count as right-censored. Pass completed="all" if every case is finished.'
        )
    if log.lengths.max() > options.max_suffix_length + 1:
        notes.append(f"Suffixes are truncated at max_suffix_length={options.max_suffix_length}.")
    sample = _sample_cases(export, options.max_events, rng)
    if sample is not export:
        notes.append(
            f"It was trained on a sample of {sample.log.case_count:,} cases "
            f"(max_events={options.max_events:,})."
        )
    validation = None
    if validation_log is not None:
        validation = apply_censoring(export.model, validation_log)
        validation = _sample_cases(validation, options.max_events // 4, rng)
        if validation.is_running.all():
            notes.append("No validation case counts as finished, so training cases were held out.")
            validation = None
    return split_export(sample, schema, validation, rng), tuple(notes)


def _sample_cases(export: Export, max_events: int, rng: np.random.Generator) -> Export:
    order = rng.permutation(export.log.case_count)
    count = np.searchsorted(np.cumsum(export.log.lengths[order]), max_events) + 1
    return export if count >= len(order) else export.select_cases(np.sort(order[:count]))
