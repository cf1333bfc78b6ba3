"""What a log's clock and resources say about its concurrency."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext._display import DisplayMixin
from pm4py_ext._options import check_choice
from pm4py_ext.conformance.posets.block_words import CONCURRENCY_RULES, find_tie_starts
from pm4py_ext.conformance.posets.clock import (
    DAY,
    UNITS,
    Tick,
    find_clock_resolution,
    find_interval_stages,
    floor_times,
    get_start_times,
    parse_tick,
)
from pm4py_ext.logs.encoding import EncodedLog, encode_labels, encode_log
from pm4py_ext.logs.keys import (
    ACTIVITY_KEY,
    CASE_ID_KEY,
    RESOURCE_KEY,
    START_TIMESTAMP_KEY,
    TIMESTAMP_KEY,
    ColumnKeys,
    Label,
    Log,
)

_MIN_MIDNIGHT_SHARE = 0.05
_MIN_BATCH_SHARE = 0.9


@dataclass(frozen=True, repr=False)
class ConcurrencyScreen(DisplayMixin):
    """The evidence for concurrency in a log. A tie is two or more events of one case and time.

    Attributes
    ----------
    resolution : pandas.Timedelta
        The coarsest unit, from a day down, that fits every time.
    midnight_share : float
        The share of events stamped midnight, which often means that only the date is known.
        For times converted to UTC, midnight is the hour at which the timestamps peak.
    ties, largest_tie : int
    tied_event_share : float
    concurrent_case_share : float
        The share of cases with unordered events under the chosen rule.
    overlapping_events : int or None
        Events whose interval overlaps another's in their case; None without start times.
    batch_share : float or None
        The share of ties that name at most one resource; None without ties or resources.
    multi_resource_ties : int or None
        Ties that name several resources.
    system_resource : label or None
        The resource, often a system user, without which most of those would name only one.
    multi_resource_ties_without_system : int or None
        How many remain without it.
    """

    resolution: pd.Timedelta
    midnight_share: float
    ties: int
    largest_tie: int
    tied_event_share: float
    concurrent_case_share: float
    overlapping_events: int | None
    batch_share: float | None = None
    multi_resource_ties: int | None = None
    system_resource: Label | None = None
    multi_resource_ties_without_system: int | None = None

    @property
    def findings(self) -> list[str]:
        """The screen in plain sentences."""
        clock = f"The clock ticks in {UNITS[self.resolution.value]}"
        if self.resolution.value < DAY and self.midnight_share >= _MIN_MIDNIGHT_SHARE:
            clock += f", but {self.midnight_share:.1%} of events are stamped midnight"
        coarse = self.resolution.value == DAY or self.midnight_share >= _MIN_MIDNIGHT_SHARE
        found = [clock + (", so ties may be the clock's doing." if coarse and self.ties else ".")]
        if self.ties:
            found.append(
                f"{self.tied_event_share:.1%} of events share their time with another of their "
                f"case, in {self.ties:,} tie(s) of up to {self.largest_tie} events."
            )
        else:
            found.append("No two events of a case share a time.")
        if self.batch_share is not None:
            batched = self.batch_share >= _MIN_BATCH_SHARE and not coarse
            found.append(
                f"{self.batch_share:.1%} of ties name at most one resource"
                + (", which suggests serial work logged in batches." if batched else ".")
            )
        if self.system_resource is not None:
            found.append(
                f"Of the {self.multi_resource_ties:,} with several, "
                f"{self.multi_resource_ties_without_system:,} remain without resource "
                f"{self.system_resource!r}."
            )
        if self.overlapping_events is not None:
            found.append(f"{self.overlapping_events:,} events overlap another of their case.")
        return found

    def _get_display_parts(self) -> list[str | pd.DataFrame]:
        return [*self.findings, "Times cannot show concurrent steps that happened to run apart."]


def screen_concurrency(
    log: Log,
    *,
    concurrency: str = "timestamp",
    tick: Tick = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
    start_timestamp_key: str = START_TIMESTAMP_KEY,
    resource_key: str = RESOURCE_KEY,
) -> ConcurrencyScreen:
    """Check whether a log records concurrency, or only a coarse clock and batched logging.

    Parameters
    ----------
    log : log
    concurrency : {"timestamp", "interval", "none"}
        The rule for `concurrent_case_share`. Overlaps are counted whenever there are start times.
    tick : str or timedelta, optional
        Round times down to this before looking for ties and overlaps.
    case_id_key, activity_key, timestamp_key, start_timestamp_key, resource_key : str
        The log's columns. Under their default names, the last two may be absent.

    Returns
    -------
    ConcurrencyScreen

    Examples
    --------
    >>> import pm4py_ext as px
    >>> px.screen_concurrency(px.simulate_clinic_fleet(1, 20)).largest_tie
    2
    """
    check_choice("concurrency", concurrency, CONCURRENCY_RULES)
    length = parse_tick(tick)
    encoded = encode_log(log, ColumnKeys(case_id_key, activity_key, timestamp_key))
    times = floor_times(encoded.require_times("screen_concurrency"), length, encoded.timezone)
    sizes = np.diff(find_tie_starts(encoded, times), append=len(times))
    tie_sizes = sizes[sizes > 1]
    unordered = {"timestamp": np.repeat(sizes > 1, sizes), "none": np.zeros(len(times), dtype=bool)}
    is_required = concurrency == "interval" or start_timestamp_key != START_TIMESTAMP_KEY
    if is_required or encoded.table.has_column(start_timestamp_key):
        starts = get_start_times(encoded, start_timestamp_key, strict=is_required)
        unordered["interval"] = _find_overlaps(
            encoded, floor_times(starts, length, encoded.timezone), times
        )
    batches: tuple = ()
    if resource_key != RESOURCE_KEY or encoded.table.has_column(resource_key):
        resources = encoded.get_column(resource_key, option="resource_key")
        batches = _count_batches(resources[unordered["timestamp"]], tie_sizes)
    return ConcurrencyScreen(
        *find_clock_resolution(encoded),
        len(tie_sizes),
        int(tie_sizes.max(initial=0)),
        float(tie_sizes.sum() / len(times)),
        float(np.logical_or.reduceat(unordered[concurrency], encoded.starts[:-1]).mean()),
        int(unordered["interval"].sum()) if "interval" in unordered else None,
        *batches,
    )


def _find_overlaps(
    log: EncodedLog, starts: NDArray[np.int64], ends: NDArray[np.int64]
) -> NDArray[np.bool_]:
    first, last = find_interval_stages(log.case_of_event, starts, ends)
    # An event that overlaps no other has one stage, and has it to itself.
    edges = np.bincount(first, minlength=last.max() + 2) - np.bincount(last + 1)
    return np.cumsum(edges)[first] > 1


def _count_batches(resources: pd.Series, tie_sizes: NDArray[np.int64]) -> tuple:
    """The screen's four fields on resources, from those of the tied events."""
    codes, names, _ = encode_labels(resources)
    if not len(names):
        return ()
    ties = np.repeat(np.arange(len(tie_sizes)), tie_sizes)
    tie, resource = np.divmod(pd.unique((ties * len(names) + codes)[codes >= 0]), len(names))
    named = np.bincount(tie)
    several = int((named > 1).sum())
    resolved = np.bincount(resource[named[tie] == 2], minlength=len(names))
    batch_share = 1 - several / len(tie_sizes)
    # Two resources that always act together are partners, and neither stands out.
    if 2 * resolved.max() <= several or (resolved == resolved.max()).sum() > 1:
        return batch_share, several, None, several
    return batch_share, several, names.tolist()[resolved.argmax()], several - int(resolved.max())
