"""The clearest difference in case duration between sites, which block charts do not measure."""

from dataclasses import dataclass

import numpy as np

from pm4py_ext.stats.log_rank import CensoredDurations, compute_log_rank_tests

_MAX_SITE_COUNT = 30


@dataclass(frozen=True)
class DurationDifference:
    """The slower and the faster site's index, and their medians in seconds (NaN if not reached)."""

    sites: tuple[int, int]
    medians: tuple[float, float]
    is_significant: bool


def find_duration_difference(data: CensoredDurations) -> DurationDifference | None:
    """The strongest pair in the log-rank tests among the largest sites."""
    largest = np.sort(np.argsort(-np.bincount(data.groups), kind="stable")[:_MAX_SITE_COUNT])
    cases = np.isin(data.groups, largest)
    arrays = {name: values[cases] for name, values in vars(data).items()}
    arrays["groups"] = np.searchsorted(largest, arrays["groups"])
    tests = compute_log_rank_tests(CensoredDurations(**arrays))
    significant = tests.list_significant_pairs()
    if not (pairs := significant or tests.list_tentative_pairs()):
        return None
    slower, faster = largest[list(pairs[0])].tolist()
    first, second = (
        data.estimate_survival(np.flatnonzero(data.groups == site)).find_quantile(0.5)
        for site in (slower, faster)
    )
    return DurationDifference((slower, faster), (first, second), bool(significant))
