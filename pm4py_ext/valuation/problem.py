"""The logs of one call, each in its role: encoded once and counted into the same counters."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext.errors import LogError
from pm4py_ext.logs.counting import CountedLog, count_variants
from pm4py_ext.logs.encoding import build_no_cases_error
from pm4py_ext.logs.keys import ColumnKeys, Label, Log, get_label_sort_key
from pm4py_ext.valuation.objective import Objective
from pm4py_ext.valuation.options import ValuationOptions
from pm4py_ext.valuation.transitions import (
    CountedTraces,
    Counters,
    Floats,
    count_transitions,
)

# Roles, under the names that errors give them.
ARCHIVE, POOL, BATCH, TRAINING = "archive", "candidate pool", "batch", "training log"
REFERENCE, OTHER_REFERENCE, TEST = "reference", "other reference", "test reference"


@dataclass(frozen=True, eq=False)
class Problem:
    """Counted logs by role."""

    options: ValuationOptions
    logs: dict[str, CountedLog]
    traces: dict[str, CountedTraces]
    counters: Counters
    #: The role of the log that the model is scored on.
    scored_on: str

    def build_objective(self, role: str | None = None, weighting: str | None = None) -> Objective:
        """The archive's model, scored on the reference or on the log in another role."""
        mass, total = self.compute_mass(role or self.scored_on, weighting)
        smoothed = (
            self.counters.compute_prior(self.options.alpha) + self.traces[ARCHIVE].sum_counts()
        )
        return Objective(self.counters.signs * mass / total, smoothed)

    def compute_mass(self, role: str, weighting: str | None = None) -> tuple[Floats, float]:
        """A log's weight on each counter when it serves as a reference, and its whole weight."""
        traces = self.traces[role]
        weights = traces.compute_transition_weights(weighting or self.options.weighting)
        weights = weights * traces.frequencies
        return weights @ traces.counts, float(weights @ traces.transitions)

    def to_case_series(self, values: NDArray[Any], role: str = POOL) -> pd.Series:
        """Values of variants, as a Series by case id."""
        of_cases = values[self.traces[role].variant_of_case]
        return pd.Series(of_cases, index=self.logs[role].case_ids, name="value")

    def to_case_table(self, columns: dict[str, NDArray[Any]], role: str = POOL) -> pd.DataFrame:
        return pd.DataFrame(
            {name: self.to_case_series(values, role) for name, values in columns.items()}
        )


def build_problem(
    logs: dict[str, Log],
    options: ValuationOptions,
    keys: ColumnKeys,
    scored_on: str = REFERENCE,
    *,
    named: Container[str] = (POOL, TRAINING),
) -> Problem:
    """Check and count the logs. `keys` names the case, activity and time columns.

    Of a Dask frame, single cases are known only if its role is `named`.
    """
    return count_logs(encode_logs(logs, keys, named), options, scored_on)


def encode_logs(
    logs: dict[str, Log], keys: ColumnKeys, named: Container[str]
) -> dict[str, CountedLog]:
    """Encode the log of each role; one that has several roles is encoded only once."""
    cache: dict[int, CountedLog] = {}
    for role, log in logs.items():
        if id(log) not in cache:
            cache[id(log)] = count_variants(
                pd.DataFrame() if log is None and role == ARCHIVE else log,
                keys,
                role=role,
                named=any(other is log and name in named for name, other in logs.items()),
                allow_empty=True,
            )
        if role not in (ARCHIVE, POOL, BATCH) and not len(cache[id(log)].variants):
            raise build_no_cases_error(role)
    return {role: cache[id(log)] for role, log in logs.items()}


def count_logs(
    logs: dict[str, CountedLog], options: ValuationOptions, scored_on: str = REFERENCE
) -> Problem:
    """Count encoded logs over the vocabulary of the archive and the references."""
    distinct = {id(log): log for log in logs.values()}
    occurring = {key: _find_occurring_activities(log) for key, log in distinct.items()}
    activities = {role: occurring[id(log)] for role, log in logs.items()}
    references = [role for role in (scored_on, OTHER_REFERENCE) if role in logs]
    vocabulary = _choose_vocabulary(activities, references, options)
    counters, counted = count_transitions(
        [(log.activities, log.variants) for log in distinct.values()], vocabulary, options
    )
    traces_of = dict(zip(distinct, counted, strict=True))
    traces = {role: traces_of[id(log)] for role, log in logs.items()}
    for role in references:
        if not traces[role].transitions.any():
            raise LogError(
                f"The {role} has no transition: each of its cases is a single event. Check "
                "case_id_key, or pass boundaries=True to count how cases start and end."
            )
    return Problem(options, logs, traces, counters, scored_on)


def _find_occurring_activities(log: CountedLog) -> set[Label]:
    # A selection of cases keeps the activities of the whole log.
    return {log.activities[code] for code in np.flatnonzero(np.bincount(log.variants.codes))}


def _choose_vocabulary(
    activities: dict[str, set[Label]], references: list[str], options: ValuationOptions
) -> list[Label]:
    if options.activities is None:
        known = activities[ARCHIVE].union(*(activities[role] for role in references))
    else:
        known = set(options.activities)
        if known.isdisjoint(activities[references[0]]):
            raise LogError(
                f"activities lists none of the activities of the {references[0]}, such as "
                f"{min(activities[references[0]], key=get_label_sort_key)!r}. Check their spelling."
            )
    for role, labels in activities.items():
        if not options.unknown_label and not labels <= known:
            raise LogError(
                f"The {role} has the activity {min(labels - known, key=get_label_sort_key)!r}, "
                "which is not in the vocabulary. List it in activities, or pass unknown_label=True."
            )
    return sorted(known, key=get_label_sort_key)
