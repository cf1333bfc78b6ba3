"""Target leakage: columns that hold information from later events of their case.

This module finds copies of the trace itself, such as its variant, duration or next activity.
outcome_leakage.py finds values that were written once an activity had occurred.
"""

from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext.features.column_names import split_words
from pm4py_ext.features.columns import Column
from pm4py_ext.features.export import Export
from pm4py_ext.features.identifiers import compute_correlation
from pm4py_ext.features.outcome_leakage import Evidence, OutcomeScreen

# With fewer cases than this, a column can match the trace by chance.
_MIN_CASE_COUNT = 20
_SAMPLE_SIZE = 2000
_MIN_MATCH_SHARE = 0.95
# A copy correlates this closely with a measure; less suffices if it is named after the measure.
_MIN_CORRELATION, _MIN_NAMED_CORRELATION = 0.999, 0.95
_MEASURE_WORDS = {"activities", "duration", "events", "length", "remaining", "steps", "time"}


class LeakageScreen:
    """Checks the columns of one export. Event attributes must be checked before case attributes."""

    def __init__(self, export: Export) -> None:
        self.export, self.log = export, export.log
        self._cases = np.arange(0, self.log.case_count, self.log.case_count // _SAMPLE_SIZE + 1)
        #: For `_cases`, the final aggregates of each numeric event attribute checked so far.
        self._aggregates: dict[str, NDArray[np.float64]] = {}

    @cached_property
    def _outcome_screen(self) -> OutcomeScreen:
        return OutcomeScreen(self.export)

    @cached_property
    def _activity_codes(self) -> dict[object, int]:
        return {label: code for code, label in enumerate(self.log.activities)}

    def find_evidence(self, column: Column) -> Evidence | None:
        """The strongest evidence of leakage in a column that has values, or None."""
        if self.log.case_count < _MIN_CASE_COUNT:
            return None
        if column.categories is None:
            evidence = self._match_measures(column) or self._match_aggregates(column)
        else:
            evidence = self._match_later_activities(column)
        if not column.describes_case or (evidence and evidence.is_conclusive):
            return evidence
        return (
            self._match_variants(column) or self._outcome_screen.find_evidence(column) or evidence
        )

    def matches_activities(self, column: Column, offset: int = 0) -> bool:
        """Whether it holds the activity `offset` events later, or the last one if that is -1."""
        events = column.sample_events(_SAMPLE_SIZE)
        last_events = self.log.starts[self.log.case_of_event[events] + 1] - 1
        targets = last_events if offset < 0 else events + offset
        events, targets = events[targets <= last_events], targets[targets <= last_events]
        if column.categories is None or len(events) < _MIN_CASE_COUNT:
            return False
        codes, indices = np.unique(column.values[events].astype(np.intp), return_inverse=True)
        named = np.array([self._activity_codes.get(column.categories[code], -1) for code in codes])
        match_share = np.mean(named[indices] == self.log.codes[targets])
        return bool(np.count_nonzero(named >= 0) >= 2 and match_share > _MIN_MATCH_SHARE)

    def _match_later_activities(self, column: Column) -> Evidence | None:
        if self.matches_activities(column, -1):
            return Evidence("it names the case's last activity")
        return (
            Evidence("it names the next activity") if self.matches_activities(column, 1) else None
        )

    def _match_variants(self, column: Column) -> Evidence | None:
        variants = self.log.variants
        is_named = "variant" in split_words(column.name)
        # A true cause may well select among a few variants, but does not tell many apart.
        if not (2 if is_named else 8) <= len(variants) <= 0.9 * self.log.case_count:
            return None
        codes, distinct = pd.factorize(column.case_values, use_na_sentinel=False)
        if not is_named and len(distinct) != len(variants):
            return None
        pair_count = len(pd.unique(codes * len(variants) + variants.of_case))
        if len(distinct) == pair_count == len(variants):
            return Evidence(f"it has one value for each of the {len(variants):,} variants")
        # Cutting or filtering the log after the variants were numbered breaks the bijection.
        is_finished = ~self.export.is_running
        table = pd.DataFrame({"code": codes, "variant": variants.of_case})[is_finished]
        if is_named and len(distinct) >= 8 and len(table) >= 2 * len(distinct):
            match_count = table.value_counts().groupby("code").max().sum()
            if match_count >= 0.8 * len(table) and table["variant"].nunique() >= len(distinct) / 2:
                return Evidence(f"it determines the variant of {match_count:,} finished cases")
        return None

    def _match_measures(self, column: Column) -> Evidence | None:
        log, events = self.log, column.sample_events(_SAMPLE_SIZE)
        cases, values = log.case_of_event[events], column.values[events]
        first, last = log.starts[cases], log.starts[cases + 1] - 1
        measures = {"the number of events still to come": last - events}
        if (times := log.times) is not None:
            measures["the case's duration"] = times[last] - times[first]
            measures["the time still to come"] = times[last] - times[events]
            next_events = np.minimum(events + 1, last)
            measures["the wait for the next event"] = times[next_events] - times[events]
        length_name, lengths = "the case's length", last - first + 1
        is_named = not _MEASURE_WORDS.isdisjoint(split_words(column.name))
        # A running case may hold its final value, which its events so far cannot match.
        is_running = self.export.is_running[cases]
        for name, measure in (measures | {length_name: lengths}).items():
            correlation = compute_correlation(values[~is_running], measure[~is_running])
            if correlation <= (_MIN_NAMED_CORRELATION if is_named else _MIN_CORRELATION):
                continue
            # An order's number of items also determines its length, and is known beforehand.
            is_conclusive = (
                name != length_name
                or is_named
                or np.array_equal(values[~is_running], lengths[~is_running])
                or compute_correlation(values[is_running], lengths[is_running]) > _MIN_CORRELATION
            )
            if is_conclusive or not is_running.any():
                text = f"it is proportional to {name} (correlation {correlation:.3f})"
                return Evidence(text, is_conclusive)
        return None

    def _match_aggregates(self, column: Column) -> Evidence | None:
        if not column.describes_case:
            self._add_aggregates(column)
            return None
        values = column.case_values[self._cases]
        cases = np.flatnonzero(~np.isnan(values) & (values != 0))
        values, tolerances = values[cases], 1e-9 * np.abs(values[cases])
        for name, aggregates in self._aggregates.items() if len(cases) else ():
            # An invoice amount equals the later payment, but unpaid cases have an amount too.
            if (
                abs(values[0] - aggregates[cases[0]]) <= tolerances[0]
                and np.all(np.abs(values - aggregates[cases]) <= tolerances)
                and compute_correlation(values, aggregates[cases])
            ):
                return Evidence(f"it equals {name}, which later events record")
        return None

    def _add_aggregates(self, column: Column) -> None:
        values = column.values[column.known_events]
        starts = np.searchsorted(column.known_events, column.first_known_events)
        for name, by_known_case in {
            "last value": values[np.append(starts[1:], len(values)) - 1],
            "total": np.add.reduceat(values, starts),
            "maximum": np.maximum.reduceat(values, starts),
        }.items():
            by_case = np.full(self.log.case_count, np.nan)
            by_case[self.log.case_of_event[column.first_known_events]] = by_known_case
            # What the first event already shows is no leak.
            is_later = by_case != column.values[self.log.starts[:-1]]
            if np.count_nonzero(is_later & ~np.isnan(by_case)) >= _MIN_CASE_COUNT:
                self._aggregates[f"the {name} of {column.name}"] = by_case[self._cases]
