"""Fitting a model to an export, then its calibration and guidance to validation cases."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from pm4py_ext.discovery.decision_net import DecisionNet
from pm4py_ext.discovery.fitting import fit_decision_net
from pm4py_ext.discovery.options import DecisionOptions
from pm4py_ext.features.export import Export
from pm4py_ext.features.state import StateSchema
from pm4py_ext.logs.tables import EventTable
from pm4py_ext.prediction.calibration import fit_calibration
from pm4py_ext.prediction.censoring import flag_followed_cases
from pm4py_ext.prediction.decoding import Decoder
from pm4py_ext.prediction.forest.fitting import fit_forest
from pm4py_ext.prediction.guidance import MAX_ALIGNED_LENGTH, Guide, LazyDecisionNet
from pm4py_ext.prediction.lstm.architectures import Architecture
from pm4py_ext.prediction.options import GuidanceOptions, TrainingOptions
from pm4py_ext.prediction.prefixes import read_prefixes
from pm4py_ext.prediction.protocols import SuffixModel
from pm4py_ext.prediction.suffixes import Flags, Floats
from pm4py_ext.prediction.tuning import tune_guidance
from pm4py_ext.stats.blocks import assign_folds, find_time_blocks

# One fold is held out.
_FOLD_COUNT, _MIN_CASES_TO_HOLD_OUT = 7, 30
_BLOCK_ACTIVITY_COUNT = 20
# The number of validation prefixes. It is lower where each needs a hundred samples.
_TUNING_PREFIXES, _CALIBRATION_PREFIXES, _SAMPLED_PREFIXES = 1000, 3000, 300


@dataclass(frozen=True, eq=False)
class TrainingData:
    """An export, and either the cases of it that are held out or separate validation cases."""

    export: Export
    schema: StateSchema
    is_held_out: Flags
    validation: Export
    #: Which validation cases have a fully observed future.
    is_followed: Flags

    @property
    def training(self) -> Export:
        return self.export.select_cases(np.flatnonzero(~self.is_held_out))


def split_export(
    export: Export, schema: StateSchema, validation: Export | None, rng: np.random.Generator
) -> TrainingData:
    """Without `validation`, hold out a seventh of `export`, in blocks of correlated cases."""
    log, is_held_out = export.log, np.zeros(export.log.case_count, dtype=np.bool_)
    if validation is not None:
        return TrainingData(
            export, schema, is_held_out, validation, flag_followed_cases(validation)
        )
    if np.sum(~export.is_running) >= _MIN_CASES_TO_HOLD_OUT:
        frequent = np.argsort(-np.bincount(log.codes), kind="stable")[:_BLOCK_ACTIVITY_COUNT]
        occurs = np.logical_or.reduceat(log.codes[:, None] == frequent, log.starts[:-1])
        start_times = None if log.times is None else log.times[log.starts[:-1]]
        blocks = find_time_blocks(start_times, np.where(export.is_running[:, None], np.nan, occurs))
        is_held_out = assign_folds(blocks, _FOLD_COUNT, rng) == 0
    held_out = export.select_cases(np.flatnonzero(is_held_out))
    is_followed = flag_followed_cases(export)[is_held_out]
    return TrainingData(export, schema, is_held_out, held_out, is_followed)


def fit_decoder(
    data: TrainingData,
    architecture: Architecture | None,
    decision_net: DecisionNet | None,
    guidance: GuidanceOptions,
    rng: np.random.Generator,
    options: TrainingOptions,
) -> tuple[Decoder, Floats]:
    """The decoder of an LSTM with `architecture`, or else of the forest, and its calibration."""
    lazy_net = LazyDecisionNet(decision_net or _defer_discovery(data, options))
    guide = Guide(lazy_net, data.schema, guidance.mask, options.random_state % 2**63)
    model: SuffixModel
    validated: SuffixModel
    strength = guidance.strength
    if architecture is None:
        model = forest = fit_forest(data.export, data.schema, data.is_held_out, rng, options)
        validated = forest.drop_neighbors(np.flatnonzero(data.is_held_out))
        if strength is None and decision_net is None:
            # A net from the same cases has no evidence that the forest lacks.
            strength = 0.0
    else:
        from pm4py_ext.prediction.lstm.fitting import fit_lstm

        validation = data.validation if data.validation.log.case_count else data.export
        model = validated = fit_lstm(architecture, guide, data.training, validation, rng, options)

    decoder = Decoder(validated, guide, model.default_decoding, n_jobs=options.n_jobs)
    prefixes = read_prefixes(data.validation.log, data.schema)
    prefixes = prefixes.select_rows(
        data.is_followed[prefixes.cases] & (prefixes.lengths <= MAX_ALIGNED_LENGTH)
    )
    count = _SAMPLED_PREFIXES if model.is_sampled else _CALIBRATION_PREFIXES
    calibration = fit_calibration(decoder, prefixes.sample_rows(count, rng))
    if strength is None:
        count = _SAMPLED_PREFIXES if decoder.decoding == "sample" else _TUNING_PREFIXES
        unfinished = prefixes.select_rows(~prefixes.is_whole_case)
        strength = tune_guidance(decoder, unfinished.sample_rows(count, rng))
    return replace(decoder, model=model, strength=strength), calibration


def _defer_discovery(data: TrainingData, options: TrainingOptions) -> partial[DecisionNet]:
    """The discovery of a decision net, on a copy of the columns, which the user may alter."""
    export = data.training
    log = export.log
    columns = [name for name in data.schema.columns if log.table.has_column(name)]
    frame = pd.DataFrame({index: log.get_column(name) for index, name in enumerate(columns)})
    table = EventTable(frame.set_axis(pd.Index(columns, tupleize_cols=False), axis="columns"))
    return partial(
        fit_decision_net,
        replace(export, log=replace(log, table=table, rows=np.arange(len(log.codes)))),
        data.schema,
        DecisionOptions(
            random_state=options.random_state,
            n_jobs=options.n_jobs,
            show_progress_bar=options.show_progress_bar,
        ),
    )
