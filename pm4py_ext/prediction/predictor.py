"""A trained suffix predictor: what will happen to running cases, and why."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from pm4py_ext._display import DisplayMixin
from pm4py_ext._options import check_choice, check_number
from pm4py_ext.discovery.decision_net import DecisionNet
from pm4py_ext.errors import OptionError
from pm4py_ext.features.censoring import CensoringModel
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY, ColumnKeys, Label, Log
from pm4py_ext.logs.timestamps import Moment
from pm4py_ext.prediction.baseline import Baseline
from pm4py_ext.prediction.decoding import DECODINGS, Decoder
from pm4py_ext.prediction.options import MAX_GUIDANCE, check_job_count
from pm4py_ext.prediction.queries import (
    Query,
    explain_cases,
    predict_next_activities,
    predict_outcome,
    predict_suffixes,
)
from pm4py_ext.prediction.suffixes import Floats


@dataclass(frozen=True, eq=False, repr=False)
class SuffixPredictor(DisplayMixin):
    """The result of `train_suffix_predictor`.

    A case's prediction depends on its own events alone. They need not fit the net, and may have
    new activities or lack attributes. Each method turns a Dask frame into a Dask result.

    Attributes
    ----------
    model : str
        The `model` argument of training.
    notes : tuple of str
        What was assumed or left out.
    """

    model: str
    notes: tuple[str, ...]
    #: The model, with its default decoding and the guidance that training selected.
    decoder: Decoder
    #: For each activity, the slope and intercept that calibrate its log odds of occurring.
    calibration: Floats
    baseline: Baseline
    #: None in a model file of format version 1.
    censoring: CensoringModel | None

    @property
    def guidance(self) -> float:
        """The strength of guidance that training selected."""
        return self.decoder.strength

    @property
    def decision_net(self) -> DecisionNet:
        """The decision net that guides and explains. If not given, it is found on first use."""
        return self.decoder.guide.decision_net

    @property
    def activities(self) -> tuple[Label, ...]:
        """The activities that can be predicted."""
        return self.decoder.guide.schema.activities

    @property
    def excluded_attributes(self) -> dict[Any, str]:
        """The columns that the model does not read, each with the reason."""
        return dict(self.decoder.guide.schema.excluded)

    @property
    def validation_losses(self) -> tuple[float, ...]:
        """An LSTM's next-label loss on validation cases, before training and after each epoch."""
        return self.decoder.model.validation_losses

    def predict(
        self,
        running_cases: Log,
        *,
        decoding: str | None = None,
        guidance: float | None = None,
        as_of: Moment | None = None,
        n_jobs: int | None = None,
        show_progress_bar: bool | None = None,
        case_id_key: str = CASE_ID_KEY,
        activity_key: str = ACTIVITY_KEY,
        timestamp_key: str = TIMESTAMP_KEY,
    ) -> pd.DataFrame:
        """Predict the remaining activities of each case.

        Parameters
        ----------
        running_cases : DataFrame or EventLog
            The cases so far.
        decoding : {"mode", "beam", "sample", "min-risk"}, optional
            By default the model's own. "min-risk" gives the suffix with the highest expected DLS,
            which is empty only if `end_probability` is at least 0.9. "sample" gives the most
            frequent of 100 samples.
        guidance : float, optional
            The strength of guidance, or 0 for none. By default what training selected.
        as_of : str or datetime, optional
            The time up to which the cases have had no further event, such as the export time. By
            default each case's last event has just happened.
        n_jobs : int, optional
            The number of threads for "min-risk" decoding, by default one per core. It does not
            affect the result.

        Returns
        -------
        DataFrame
            By case id: `suffix`, a tuple of activities; `confidence`, its expected DLS;
            `probability`, that of exactly this suffix; `runners_up`, the most probable others as
            (suffix, probability); and `end_probability`, that of no further event. Where the
            suffix is not empty, the middle three are conditional on a further event.
        """
        query = self._build_query(decoding, guidance, as_of, n_jobs, show_progress_bar)
        keys = ColumnKeys(case_id_key, activity_key, timestamp_key)
        return query.apply_function(predict_suffixes, running_cases, keys)

    def predict_next_activity(
        self,
        running_cases: Log,
        *,
        guidance: float | None = None,
        as_of: Moment | None = None,
        show_progress_bar: bool | None = None,
        case_id_key: str = CASE_ID_KEY,
        activity_key: str = ACTIVITY_KEY,
        timestamp_key: str = TIMESTAMP_KEY,
    ) -> pd.DataFrame:
        """Give each case's probability of each next activity, and of no further event.

        Parameters
        ----------
        running_cases : DataFrame or EventLog
            The cases so far. Each may be finished already.
        guidance, as_of : optional
            As in `predict`.

        Returns
        -------
        DataFrame
            By case id, with a column for each of `activities` and one for `EOS`. Rows sum to 1.
        """
        query = self._build_query("mode", guidance, as_of, 1, show_progress_bar)
        keys = ColumnKeys(case_id_key, activity_key, timestamp_key)
        return query.apply_function(predict_next_activities, running_cases, keys)

    def predict_outcome(
        self,
        running_cases: Log,
        activity: Label | Iterable[Label],
        *,
        as_of: Moment | None = None,
        show_progress_bar: bool | None = None,
        case_id_key: str = CASE_ID_KEY,
        activity_key: str = ACTIVITY_KEY,
        timestamp_key: str = TIMESTAMP_KEY,
    ) -> pd.Series:
        """Give each case's calibrated probability that an activity is still to come.

        Parameters
        ----------
        running_cases : DataFrame or EventLog
            The cases so far. Each may be finished already.
        activity : str, int or list
            An activity of the training log, or a list for any of several.
        as_of : str or datetime, optional
            As in `predict`. Pass it for the cases of an export: one that has long been idle has
            other prospects than one whose last event has just happened.

        Returns
        -------
        Series
            The probabilities, by case id.
        """
        function = partial(predict_outcome, self.calibration, self._encode_outcome(activity))
        query = self._build_query("mode", 0.0, as_of, 1, show_progress_bar)
        keys = ColumnKeys(case_id_key, activity_key, timestamp_key)
        return query.apply_function(function, running_cases, keys)

    def explain(
        self,
        running_cases: Log,
        *,
        decoding: str | None = None,
        guidance: float | None = None,
        as_of: Moment | None = None,
        n_jobs: int | None = None,
        show_progress_bar: bool | None = None,
        case_id_key: str = CASE_ID_KEY,
        activity_key: str = ACTIVITY_KEY,
        timestamp_key: str = TIMESTAMP_KEY,
    ) -> pd.DataFrame:
        """Check each decision in each predicted suffix against the decision net.

        The options are those of `predict`.

        Returns
        -------
        DataFrame
            The case id; `step`, the index of `next_activity` in the suffix; `decision_point` and
            its title, `decision`; `activity`, the event before; `next_activity`, or `EOS`;
            `probability`, the decision model's for it; and `conflict`, whether that is below 0.2.
            A step has a row for each condition of the nearest rule for its next activity, with
            `attribute`, `value`, `satisfied` and the `condition`, or one row without them if there
            is a conflict or no rule. After step 0 a value may be a predicted one. The last column
            is the case's whole `suffix`.
        """
        query = self._build_query(decoding, guidance, as_of, n_jobs, show_progress_bar)
        keys = ColumnKeys(case_id_key, activity_key, timestamp_key)
        return replace(query, needs_net=True).apply_function(explain_cases, running_cases, keys)

    def configure_decoder(
        self, decoding: str | None, guidance: float | None, n_jobs: int | None
    ) -> Decoder:
        """Validate a call's options, and return the decoder for them."""
        check_choice("decoding", decoding, (None, *DECODINGS))
        strength = self.guidance if guidance is None else guidance
        return replace(
            self.decoder,
            decoding=decoding or self.decoder.decoding,
            strength=check_number("guidance", strength, high=MAX_GUIDANCE),
            n_jobs=check_job_count(n_jobs),
        )

    def _build_query(
        self,
        decoding: str | None,
        guidance: float | None,
        as_of: Moment | None,
        n_jobs: int | None,
        show_progress_bar: bool | None,
    ) -> Query:
        decoder = self.configure_decoder(decoding, guidance, n_jobs)
        if as_of is not None and not decoder.guide.schema.has_times:
            raise OptionError("as_of needs a predictor that was trained on a log with times.")
        return Query(decoder, self.censoring, as_of, show_progress_bar, decoder.strength > 0)

    def _encode_outcome(self, activity: Label | Iterable[Label]) -> list[int]:
        is_list = isinstance(activity, Iterable) and not isinstance(activity, str)
        labels = list(activity) if is_list else [activity]
        unknown = [label for label in labels if label not in self.activities]
        if unknown or not labels:
            raise OptionError(
                f"activity must be an activity of the training log, or a list of them; got "
                f"{unknown[0] if unknown else labels!r}. "
                f"The activities are: {', '.join(map(repr, self.activities)):.2000}."
            )
        return sorted(set(map(self.activities.index, labels)))

    def _get_display_parts(self) -> list[str | pd.DataFrame]:
        guided = f"guidance {self.guidance:g}" if self.guidance else "no guidance"
        return [
            f'A suffix predictor (model="{self.model}") for {len(self.activities)} activities, '
            f"with {self.decoder.decoding} decoding and {guided}.",
            *self.notes,
        ]
