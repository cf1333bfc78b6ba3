"""Scoring a suffix predictor on every prefix of held-out cases."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pm4py_ext._display import DisplayMixin
from pm4py_ext._options import check_count
from pm4py_ext.errors import LogError, ModelError
from pm4py_ext.features.censoring_options import Completed, build_censoring_options
from pm4py_ext.features.export import observe_export
from pm4py_ext.logs.encoding import encode_log
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY, ColumnKeys, Log
from pm4py_ext.prediction.baseline import Baseline
from pm4py_ext.prediction.censoring import flag_followed_cases
from pm4py_ext.prediction.decoding import Decoder
from pm4py_ext.prediction.predictor import SuffixPredictor
from pm4py_ext.prediction.prefixes import Prefixes
from pm4py_ext.prediction.queries import track_batches
from pm4py_ext.prediction.suffixes import compute_paired_dls, find_distinct_suffixes
from pm4py_ext.prediction.tuning import score_suffixes

_RARITIES = {"unseen": 0, "1": 1, "2 to 9": 9, "10 to 99": 99, "100 or more": np.inf}


@dataclass(frozen=True, eq=False, repr=False)
class SuffixEvaluation(DisplayMixin):
    """The result of `evaluate_suffix_prediction`.

    Attributes
    ----------
    prefixes : DataFrame
        A row for each prefix: the case id, `prefix_length`, the `actual` and `predicted` suffix,
        `dls`, `baseline_dls`, and `variant_count`, how many training cases had the case's variant.
    """

    prefixes: pd.DataFrame

    @property
    def dls(self) -> float:
        """The mean Damerau-Levenshtein similarity: 1 if every suffix is right."""
        return float(self.prefixes["dls"].mean())

    @property
    def baseline_dls(self) -> float:
        """The same for the most frequent training suffix after the last three activities."""
        return float(self.prefixes["baseline_dls"].mean())

    @property
    def by_prefix_length(self) -> pd.DataFrame:
        """The number of `prefixes`, `dls` and `baseline_dls` for each length."""
        return self._summarize_groups(self.prefixes["prefix_length"])

    @property
    def by_variant_rarity(self) -> pd.DataFrame:
        """The same by how many training cases had the variant of the prefix's case."""
        counts = self.prefixes["variant_count"]
        return self._summarize_groups(
            pd.cut(counts, [-1, *_RARITIES.values()], labels=list(_RARITIES))
        )

    def _summarize_groups(self, groups: pd.Series) -> pd.DataFrame:
        return self.prefixes.groupby(groups, observed=True).agg(
            prefixes=("dls", "size"), dls=("dls", "mean"), baseline_dls=("baseline_dls", "mean")
        )

    def _get_display_parts(self) -> list[str | pd.DataFrame]:
        return [
            f"The mean DLS over {len(self.prefixes):,} prefixes is {self.dls:.3f}. The most "
            f"frequent suffix after the same three activities gives {self.baseline_dls:.3f}.",
            self.by_prefix_length,
            self.by_variant_rarity,
        ]


def evaluate_suffix_prediction(
    predictor: SuffixPredictor,
    log: Log,
    *,
    decoding: str | None = None,
    guidance: float | None = None,
    completed: Completed = "all",
    max_prefixes: int | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    show_progress_bar: bool | None = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
) -> SuffixEvaluation:
    """Predict every prefix that has a further event, and compare with what followed.

    The measure is the Damerau-Levenshtein similarity (DLS): 1 minus the optimal-string-alignment
    distance over the longer length. With "sample" decoding it is the mean over the samples.

    Parameters
    ----------
    predictor : SuffixPredictor
        The result of `train_suffix_predictor`.
    log : DataFrame or EventLog
        Cases that were not used in training.
    decoding, guidance, n_jobs : optional
        As in `SuffixPredictor.predict`.
    completed : "all", "auto", list of case ids, list of end activities, or idle time
        Score only the finished cases that are old enough for their slow peers to have finished.
    max_prefixes : int, optional
        Score a random sample of at most this many prefixes.
    random_state : int
        Seed of that sample.

    Returns
    -------
    SuffixEvaluation
        `dls` and `baseline_dls`, `by_prefix_length`, `by_variant_rarity` and `prefixes`.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> training, test = px.split_log(px.simulate_procurement_log(300), (0.8, 0.2))
    >>> scores = px.evaluate_suffix_prediction(px.train_suffix_predictor(training), test)
    >>> scores.dls > scores.baseline_dls
    True
    """
    if not isinstance(predictor, SuffixPredictor):
        raise ModelError(
            "The first argument must be the result of train_suffix_predictor; "
            f"got {type(predictor).__name__}."
        )
    decoder = predictor.configure_decoder(decoding, guidance, n_jobs)
    rng = np.random.default_rng(check_count("random_state", random_state, minimum=0))
    encoded = encode_log(log, ColumnKeys(case_id_key, activity_key, timestamp_key))
    export = observe_export(encoded, build_censoring_options(completed=completed))
    prefixes = decoder.read_prefixes(export.log)
    is_scored = ~prefixes.is_whole_case & flag_followed_cases(export)[prefixes.cases]
    if not is_scored.any():
        raise LogError("The log has no finished case of two or more events, so no prefix to score.")
    prefixes = prefixes.select_rows(is_scored)
    if max_prefixes is not None:
        prefixes = prefixes.sample_rows(check_count("max_prefixes", max_prefixes), rng)
    return SuffixEvaluation(
        _score_prefixes(decoder, predictor.baseline, prefixes, show_progress_bar)
    )


def _score_prefixes(
    decoder: Decoder, baseline: Baseline, prefixes: Prefixes, show_progress_bar: bool | None
) -> pd.DataFrame:
    predicted, scores = [], []
    for batch in track_batches(decoder.split_batches(prefixes), len(prefixes), show_progress_bar):
        decoded = decoder.decode_suffixes(batch)
        predicted += decoded.suffixes.to_labels(decoded.find_modes(), decoder.guide.labels)
        scores.append(score_suffixes(decoded, batch))
    log = prefixes.log
    actual, indices = find_distinct_suffixes(log.starts, log.codes, len(log.codes))
    baseline_texts = baseline.predict_suffixes(prefixes).to_texts()
    columns = {
        log.case_id_key: log.case_ids.take(prefixes.cases),
        "prefix_length": prefixes.lengths,
        "actual": actual.to_labels(indices[prefixes.events], log.activities),
        "predicted": predicted,
        "dls": np.concatenate(scores),
        "baseline_dls": compute_paired_dls(baseline_texts, prefixes.actual_suffixes.to_texts()),
        "variant_count": baseline.count_training_cases(prefixes.history)[prefixes.cases],
    }
    return pd.DataFrame(columns)
