"""Case fields that were written after an outcome, although the export shows them from the start.

A cause and a copy can both determine an outcome. Running cases tell them apart: a cause is present
while its outcome is still pending, and a copy is not.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from pm4py_ext.features.column_names import suggests_outcome, suggests_progress, suggests_status
from pm4py_ext.features.columns import Column
from pm4py_ext.features.export import Export
from pm4py_ext.features.level_table import MIN_CASE_COUNT, MISSING, PRESENT, LevelTable, find_levels
from pm4py_ext.logs.encoding import SECOND

_MAX_SAMPLED_EVENTS, _MIN_SAMPLED_CASES = 200_000, 5000
# A level determines an activity that this share of its finished cases have, and few others.
_MIN_DETERMINED_RATE, _MAX_OTHER_RATE = 0.97, 0.6
# The correlation at which a column restates an activity almost exactly, and the weaker one that
# confirms a name such as `case_status`.
_MIN_COPY_CORRELATION, _MIN_PROGRESS_CORRELATION = 0.85, 0.3
_MIN_RUNNING_COVERAGE = 0.6
# A combination is absent if at most this share of its expected count occurs. With 9 expected,
# the Poisson probability of none is about 1e-4.
_MAX_OBSERVED_SHARE, _MIN_EXPECTED_COUNT = 0.1, 9
# This many pending cases, and this share of the expected count, show that a value came first.
_MIN_PENDING_COUNT, _MIN_PENDING_SHARE = 5, 0.2
# A level that determines an outcome is suspect if none is pending where this many are expected.
_MIN_SUSPICIOUS_COUNT = 1.5


class Evidence(NamedTuple):
    """Why a column leaks. If inconclusive, the column is kept and its rules are marked."""

    text: str
    is_conclusive: bool = True


class _Outcome(NamedTuple):
    """An activity, or the end of the case."""

    text: str
    #: The cases that have had it, and the seconds from their start to its first occurrence.
    cases: NDArray[np.intp]
    waits: NDArray[np.float64]


class OutcomeScreen:
    """The outcomes of a sample of an export's cases, which are in order of increasing age."""

    def __init__(self, export: Export) -> None:
        log = export.log
        all_ages = export.follow_up_seconds
        all_ages = np.zeros(log.case_count) if all_ages is None else all_ages
        step = min(len(log.codes) // _MAX_SAMPLED_EVENTS, log.case_count // _MIN_SAMPLED_CASES) + 1
        self.cases = np.argsort(all_ages, kind="stable")[::step]
        self.ages, self.is_running = all_ages[self.cases], export.is_running[self.cases]
        log = log.select_cases(self.cases)
        times = np.zeros(len(log.codes), dtype=np.int64) if log.times is None else log.times
        seconds = (times - times[log.starts[:-1]][log.case_of_event]) / SECOND
        pairs = log.codes.astype(np.int64) * log.case_count + log.case_of_event
        events = np.unique(pairs, return_index=True)[1]
        by_activity = np.split(events, np.flatnonzero(np.diff(log.codes[events])) + 1)
        by_activity = [group for group in by_activity if len(group) >= MIN_CASE_COUNT]
        self.activities = [log.activities[log.codes[group[0]]] for group in by_activity]
        self.outcomes = [
            _Outcome(repr(activity), log.case_of_event[group], seconds[group])
            for activity, group in zip(self.activities, by_activity, strict=True)
        ]
        self._last_codes = log.codes[log.starts[1:] - 1]
        finished = np.flatnonzero(~self.is_running)
        self.outcomes.append(_Outcome("their end", finished, seconds[log.starts[finished + 1] - 1]))
        self._pair_cases = np.concatenate([outcome.cases for outcome in self.outcomes])
        sizes = [len(outcome.cases) for outcome in self.outcomes]
        self._pair_outcomes = np.repeat(np.arange(len(sizes)), sizes)
        #: By outcome: the finished and the running cases that have had it.
        self.totals = self._count_outcomes(self.is_running.astype(np.intp), 2)

    def find_evidence(self, column: Column) -> Evidence | None:
        """Evidence that a column, which is constant in each case, depends on the case's outcome."""
        table = self._tabulate_levels(column)
        if text := (
            self._find_restated_outcome(column, table)
            or self._find_value_after_outcome(table)
            or self._find_value_while_running(table)
            or self._find_progress_marker(table)
        ):
            return Evidence(text)
        evidence, determined = None, list(self._find_determined_outcomes(table))
        # A field's default value is always there beforehand, so it must not vouch for the others.
        for level, outcome in determined:
            observed, expected = self._count_pending(table.flag_cases(level), outcome)
            if level != PRESENT and not observed and expected >= _MIN_SUSPICIOUS_COUNT:
                text = f"{table.describe_rates(level, outcome)}, and no running case awaits it"
                return Evidence(text, is_conclusive=expected >= _MIN_PENDING_COUNT)
        for level, outcome in determined:
            if self._is_known_beforehand(table, level, outcome):
                return None
            rates = table.describe_rates(level, outcome)
            text = f"{rates}, and running cases do not show that it is there beforehand"
            if level == PRESENT:
                return Evidence(text)
            evidence = evidence or Evidence(text, is_conclusive=False)
        if evidence is None:
            return None
        # A rare level has too few pending cases, but the column's strongest association may not.
        strongest = np.unravel_index(table.correlations.argmax(), table.correlations.shape)
        return None if self._is_known_beforehand(table, *map(int, strongest)) else evidence

    def _is_known_beforehand(self, table: LevelTable, level: int, outcome: int) -> bool:
        observed, expected = self._count_pending(table.flag_cases(level), outcome)
        return observed >= max(_MIN_PENDING_COUNT, _MIN_PENDING_SHARE * expected)

    def _count_outcomes(self, groups: NDArray[np.intp], group_count: int) -> NDArray[np.intp]:
        outcome_count = len(self.outcomes)
        cells = groups[self._pair_cases] * outcome_count + self._pair_outcomes
        return np.bincount(cells, minlength=group_count * outcome_count).reshape(group_count, -1)

    def _tabulate_levels(self, column: Column) -> LevelTable:
        values = column.case_values[self.cases]
        codes, texts, distinct_count = find_levels(column, values)
        # The levels: having a value, then each code.
        members = np.eye(len(texts) + 1, len(texts), k=-1, dtype=np.intp)
        members[PRESENT, 1:] = 1
        groups, group_count = 2 * codes + self.is_running, 2 * len(texts)
        sizes = members @ np.bincount(groups, minlength=group_count).reshape(-1, 2)
        counts = self._count_outcomes(groups, group_count)
        return LevelTable(
            ["a value", *texts],
            codes,
            distinct_count <= 2,
            sizes[:, :1],
            sizes[:, 1:],
            members @ counts[::2],
            members @ counts[1::2],
            self.totals[0],
            self.activities,
        )

    def _find_restated_outcome(self, column: Column, table: LevelTable) -> str | None:
        """The name and the data together: it is named like a status, or after what it restates."""
        name, strengths = column.name, np.abs(table.correlations)
        threshold = _MIN_PROGRESS_CORRELATION if suggests_progress(name) else _MIN_COPY_CORRELATION
        pairs = np.argwhere((strengths >= threshold) & table.is_significant).tolist()
        is_status = suggests_status(name, table.is_flag)
        for level, outcome in sorted(pairs, key=lambda pair: -strengths[pair[0], pair[1]]):
            if is_status or suggests_outcome(name, table.is_flag, self.activities[outcome]):
                rates = table.describe_rates(level, outcome)
                return f"it is named like a status or an outcome, and {rates}"
        return None

    def _find_progress_marker(self, table: LevelTable) -> str | None:
        """A field that shows where a case stopped, and is cleared when the case is closed."""
        is_absent = (table.rates <= 1 - _MIN_DETERMINED_RATE)[:, :-1] & table.is_significant
        is_absent &= table.correlations < 0
        # The cases with such a value lack an activity, and have none of their own in its place.
        is_truncated = is_absent & (table.other_rates >= _MAX_OTHER_RATE)[:, :-1]
        is_truncated[(table.correlations > 0.5).any(axis=1)] = False
        is_truncated[: MISSING + 1] = False
        if not (is_absent[PRESENT].any() and is_truncated.any()):
            return None
        closing = int(np.argmin(table.correlations[PRESENT] * is_absent[PRESENT]))
        usual_ends = self._compute_end_shares(table.flag_cases(MISSING))
        for level in np.flatnonzero(is_truncated.any(axis=1)).tolist():
            # Cases that a cause spares a step end as usual, or all at the step before it.
            ends = self._compute_end_shares(table.flag_cases(level))
            if max(ends.max(), np.minimum(ends, usual_ends).sum()) <= _MAX_OTHER_RATE:
                rates = table.describe_rates(PRESENT, closing)
                return f"cases with {table.texts[level]} stop midway, and {rates}"
        return None

    def _compute_end_shares(self, is_selected: NDArray[np.bool_]) -> NDArray[np.float64]:
        """By activity code: the share of the selected finished cases that end with it."""
        codes = self._last_codes[is_selected & ~self.is_running]
        return np.bincount(codes, minlength=self._last_codes.max() + 1) / max(len(codes), 1)

    def _find_value_after_outcome(self, table: LevelTable) -> str | None:
        """A value that no running case has until an outcome has occurred."""
        all_pending = self.is_running.sum() - self.totals[1]
        pending = table.running_sizes - table.running_counts
        shares = table.finished_sizes / max(table.finished_total, 1)
        # An upper bound on the expected count, which spares most pairs the exact estimate.
        bounds = np.minimum(2 * shares, 1) * all_pending
        # Where other finished cases have the outcome too, a level may just have become faster.
        is_specific = (table.other_rates <= _MAX_OTHER_RATE) | (shares >= 0.8)
        bounds *= (table.rates >= _MIN_DETERMINED_RATE) & is_specific
        bounds *= pending <= _MAX_OBSERVED_SHARE * bounds
        for level, level_bounds in enumerate(bounds):
            for outcome in np.argsort(-level_bounds, kind="stable")[:3]:
                if level_bounds[outcome] < _MIN_EXPECTED_COUNT:
                    break
                observed, expected = self._count_pending(table.flag_cases(level), outcome)
                if _is_absent(observed, min(expected, level_bounds[outcome])):
                    return (
                        f"{observed:,} running cases have {table.texts[level]} before "
                        f"{self.outcomes[outcome].text}, where {expected:,.0f} would if it were "
                        "known from the start"
                    )
        return None

    def _find_value_while_running(self, table: LevelTable) -> str | None:
        """Values, such as "Open", that most running cases have and finished ones do not."""
        levels = np.flatnonzero(table.finished_sizes < table.running_sizes / 2)
        levels = levels[levels != PRESENT]
        running_count = table.running_sizes[levels].sum()
        if running_count < max(_MIN_RUNNING_COVERAGE * self.is_running.sum(), MIN_CASE_COUNT):
            return None
        has_level = np.isin(table.codes, levels - 1)
        # A kind of case that never finishes also occurs among the oldest cases.
        if has_level[-len(has_level) // 5 :].mean() > has_level.mean() / 4:
            return None
        # A new kind of case finishes as often as others of its age.
        finished_shares = uniform_filter1d(1.0 - self.is_running, 4 * MIN_CASE_COUNT + 1)
        observed, expected = table.finished_sizes[levels].sum(), finished_shares[has_level].sum()
        if not _is_absent(observed, expected):
            return None
        return (
            f"{running_count:,} running and {observed:,} finished cases have "
            f"{' or '.join(table.texts[level] for level in levels)}, where by their ages "
            f"{expected:,.0f} would be finished"
        )

    def _find_determined_outcomes(self, table: LevelTable) -> Iterator[tuple[int, int]]:
        """Each level that determines an activity, with the earliest such one. Presence is first."""
        is_determined = (
            (table.rates >= _MIN_DETERMINED_RATE)[:, :-1]
            & (table.other_rates <= _MAX_OTHER_RATE)[:, :-1]
            & table.is_significant
        )
        for level in np.flatnonzero(is_determined.any(axis=1)).tolist():
            has_level = table.flag_cases(level)
            # A field and an activity that were introduced together do not depend on each other.
            youngest, oldest = np.quantile(self.ages[has_level], [0.05, 0.95])
            is_peer = (
                ~has_level & ~self.is_running & (self.ages >= youngest) & (self.ages <= oldest)
            )
            peer_count = is_peer.sum()
            waits = {
                outcome: np.median(self.outcomes[outcome].waits[has_level[cases]])
                for outcome in np.flatnonzero(is_determined[level]).tolist()
                if is_peer[cases := self.outcomes[outcome].cases].sum()
                <= _MAX_OTHER_RATE * peer_count
            }
            if waits and peer_count >= MIN_CASE_COUNT:
                yield level, min(waits, key=waits.__getitem__)

    def _count_pending(self, has_level: NDArray[np.bool_], outcome: int) -> tuple[int, float]:
        """The cases with a level that await its outcome: observed, and expected of a cause."""
        _, cases, waits = self.outcomes[outcome]
        is_pending = self.is_running.copy()
        is_pending[cases] = False
        cases, waits = cases[has_level[cases]], np.sort(waits[has_level[cases]])
        # By case: the probability that the outcome would have occurred by now, given the level.
        elapsed = np.searchsorted(waits, self.ages, side="right") / len(waits)
        share = len(cases) / elapsed.sum()
        # A level that has gone out of use is missing from the youngest cases with the outcome too.
        recent_count = np.searchsorted(np.cumsum(share * elapsed), 2 * _MIN_PENDING_COUNT)
        share *= min(np.count_nonzero(cases <= recent_count) / _MIN_PENDING_COUNT, 1)
        expected = min(share * (1 - elapsed).sum(), np.count_nonzero(is_pending & (elapsed < 1)))
        return int(np.count_nonzero(is_pending & has_level)), float(expected)


def _is_absent(observed: float, expected: float) -> bool:
    return (
        observed <= _MAX_OBSERVED_SHARE * expected
        and expected >= _MIN_EXPECTED_COUNT + 5 * observed
    )
