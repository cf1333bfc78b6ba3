"""The design of the paper's study: two periods, and random roles for their cases."""

from dataclasses import dataclass

import numpy as np

from pm4py_ext.logs.encoding import EncodedLog, encode_log

# Where the base pool, the training cases, the candidates and the calibration reference end.
_ROLE_ENDS = (0.2, 0.5, 0.8, 0.9)


def split_periods(log):
    """The cases that end before the 60th percentile of start times, and those that start after."""
    log = encode_log(log)
    first, last = log.times[log.starts[:-1]], log.times[log.starts[1:] - 1]
    cut = np.quantile(first, 0.6)
    return tuple(log.select_cases(np.flatnonzero(side)) for side in (last < cut, first >= cut))


@dataclass
class Allocation:
    """Logs are kept encoded, so that the many calls on them do not encode them again."""

    vocabulary: list
    archive: EncodedLog
    training: EncodedLog
    candidates: EncodedLog
    #: By period, "earlier" or "later".
    calibration: dict
    test: dict


def allocate_roles(earlier, later, seed, archive_size=128):
    rng = np.random.default_rng(seed)
    ends = (np.array(_ROLE_ENDS) * earlier.case_count).astype(int)
    parts = np.split(rng.permutation(earlier.case_count), ends)
    base, training, candidates, calibration, test = map(earlier.select_cases, parts)
    halves = np.split(rng.permutation(later.case_count), [later.case_count // 2])
    later_calibration, later_test = map(later.select_cases, halves)
    return Allocation(
        vocabulary=[base.activities[code] for code in np.unique(base.codes)],
        archive=base.select_cases(np.arange(archive_size)),
        training=training,
        candidates=candidates,
        calibration={"earlier": calibration, "later": later_calibration},
        test={"earlier": test, "later": later_test},
    )
