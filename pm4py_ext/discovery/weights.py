"""Inverse-probability-of-censoring weights for decisions.

A running case counts for every outcome that it has shown. Its open decision is right-censored: the
probability that the case goes on passes to the slow outcomes observed after the same activity,
and the rest to the cases that ended there.
"""

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.discovery.descent import Decisions
from pm4py_ext.features.export import Export
from pm4py_ext.stats.survival import compute_censoring_weights

_MAX_WEIGHT = 20.0
# A case is an example of ending if its probability of having ended is this close to the highest.
_MIN_RELATIVE_CERTAINTY = 0.9


class DecisionWeights:
    """The weight of each wait between two events and of each ending, multiplied along a case."""

    def __init__(self, export: Export) -> None:
        self.log = log = export.log
        self._end_weights = 1.0 - export.is_running
        wait_weights = np.ones(len(log.codes))
        if (ages := export.event_ages) is not None and export.is_running.any():
            last_events = log.starts[1:] - 1
            has_successor = np.ones(len(log.codes), dtype=np.bool_)
            has_successor[last_events] = False
            for code in np.unique(log.codes[last_events[export.is_running]]):
                cases = np.flatnonzero(log.codes[last_events] == code)
                running = export.running_probability[cases]
                self._end_weights[cases] = _weigh_endings(1 - running, export.is_running[cases])
                events = np.flatnonzero(log.codes == code)
                observed = events[has_successor[events]]
                waits = ages[observed] - ages[observed + 1]
                excess = compute_censoring_weights(waits, ages[events]) - 1
                # Scaled, because in a log of mostly finished cases few waits are in fact censored.
                wait_weights[observed] += excess * running.sum() / max(excess.sum(), 1e-9)
        self._cumulative_logs = np.append(0, np.cumsum(np.log(wait_weights)))

    def compute_weights(
        self, decisions: Decisions, events: NDArray[np.int64] | None = None
    ) -> NDArray[np.float64]:
        """The weight of each outcome as seen from `events`, by default the cuts; 0 if censored."""
        firsts = np.maximum(
            decisions.cuts if events is None else events, self.log.starts[decisions.cases]
        )
        logs = self._cumulative_logs[decisions.find_stops(self.log)] - self._cumulative_logs[firsts]
        endings = self._end_weights[decisions.cases] * ~decisions.is_pending
        weights = np.exp(np.minimum(logs, np.log(_MAX_WEIGHT)))
        return np.minimum(weights * np.where(decisions.outcomes < 0, endings, 1), _MAX_WEIGHT)


def _weigh_endings(
    end_probabilities: NDArray[np.float64], is_running: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Spread the expected number of endings over the cases that have most surely ended."""
    is_example = ~is_running
    is_example &= end_probabilities >= _MIN_RELATIVE_CERTAINTY * end_probabilities.max()
    return is_example * end_probabilities.sum() / max(is_example.sum(), 1)
