"""The decomposition of a gap in restricted mean duration into steps.

The area under a Kaplan-Meier curve is the time that cases are at risk, with each moment weighted
by the survival over the size of the risk set. Each such moment belongs to one step.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext.logs.encoding import SECOND
from pm4py_ext.performance.steps import CaseSteps, convert_to_timedeltas
from pm4py_ext.stats.log_rank import CensoredDurations
from pm4py_ext.stats.survival import Floats

# The share of a site's cases whose follow-up reaches the horizon.
_MIN_FOLLOWED_SHARE = 0.1
_MIN_GAP_SECONDS = 5e-4


def weight_cases(data: CensoredDurations, first: int, second: int) -> Floats:
    """For each of two groups, case weights that give both the same mix of their shared strata."""
    is_member = data.groups == np.array([[first], [second]])
    counts = np.stack([np.bincount(data.strata, members) for members in is_member])
    mix = counts.prod(axis=0) / np.maximum(counts.sum(axis=0), 1)
    return is_member * (mix / np.maximum(counts, 1))[:, data.strata]


def find_common_horizon(data: CensoredDurations, weights: Floats) -> float:
    """The longest duration, in seconds, up to which both groups' survival curves are known."""
    limits, ends = [], []
    for cases in map(np.flatnonzero, weights):
        running, follow_ups = data.running_probabilities[cases], data.follow_ups[cases]
        ends.append(np.where(running > 0.5, follow_ups, data.durations[cases]).max())
        if running.sum() > 0.5:
            limits.append(min(np.quantile(follow_ups, 1 - _MIN_FOLLOWED_SHARE), ends[-1]))
    return float(min([*limits, max(ends)]))


def decompose_gap(
    steps: CaseSteps, data: CensoredDurations, weights: Floats, horizon: float
) -> pd.DataFrame:
    """The result of `DurationComparison.differences`."""
    rows, table = steps.group_steps()
    sources = np.zeros(len(table), dtype=np.int64)
    sources[rows] = steps.sources
    # One further row for each block holds the open waits that have no observed target.
    blocks = np.fromiter(steps.blocks, dtype=object)
    table = pd.concat([table, pd.DataFrame({"source": blocks, "target": None})], ignore_index=True)
    counts, times = np.stack(
        [_measure_steps(steps, rows, sources, data, group, horizon) for group in weights], axis=1
    )
    means = times / np.where(counts > 0, counts, np.nan)
    # A step that only one group takes differs in frequency alone.
    reference = np.nan_to_num(np.where(np.isnan(means), means[::-1], means))
    more_often = (counts[0] - counts[1]) * reference.mean(axis=0)
    takes_longer = (reference[0] - reference[1]) * counts.mean(axis=0)
    more_often, takes_longer = convert_to_timedeltas(np.stack([more_often, takes_longer]))
    table = table.assign(
        gap=more_often + takes_longer,
        more_often=more_often,
        takes_longer=takes_longer,
        frequency_a=counts[0],
        frequency_b=counts[1],
        mean_wait_a=convert_to_timedeltas(means[0].round(3)),
        mean_wait_b=convert_to_timedeltas(means[1].round(3)),
    )
    order = np.argsort(-np.abs(times[0] - times[1]), kind="stable")
    return table.take(order[times.max(axis=0)[order] > _MIN_GAP_SECONDS]).reset_index(drop=True)


def _measure_steps(
    steps: CaseSteps,
    rows: NDArray[np.intp],
    sources: NDArray[np.int64],
    data: CensoredDurations,
    weights: Floats,
    horizon: float,
) -> Floats:
    """By step, and then by block for unassigned open waits: the count and the time per case."""
    cases = np.flatnonzero(weights)
    durations, follow_ups = data.durations[cases], data.follow_ups[cases]
    running = weights[cases] * data.running_probabilities[cases]
    knots, indices = np.unique(
        np.minimum(np.concatenate([durations, follow_ups, [0, horizon]]), horizon),
        return_inverse=True,
    )
    exits = np.bincount(indices, np.concatenate([weights[cases] - running, running, [0, 0]]))
    at_risk = np.cumsum(exits[:0:-1])[::-1]
    survival = data.estimate_survival(cases, weights[cases]).evaluate(knots[:-1])
    densities = np.append(survival / np.where(at_risk > 0, at_risk, np.inf), 0)
    areas = np.append(0, np.cumsum(densities[:-1] * np.diff(knots)))

    def sum_intervals(
        begins: Floats, ends: Floats, masses: Floats, keys: NDArray[np.integer], key_count: int
    ) -> Floats:
        counts = densities[np.searchsorted(knots, begins, side="right") - 1]
        times = np.interp(ends, knots, areas) - np.interp(begins, knots, areas)
        return np.stack([np.bincount(keys, masses * part, key_count) for part in (counts, times)])

    instances = np.flatnonzero(weights[steps.cases])
    ends = steps.end_offsets[instances]
    begins, masses = ends - steps.waits[instances], weights[steps.cases[instances]]
    closed = sum_intervals(begins / SECOND, ends / SECOND, masses, rows[instances], len(sources))
    block_count = len(steps.blocks)
    pending = sum_intervals(durations, follow_ups, running, steps.last_blocks[cases], block_count)
    # A running case's open wait is divided among the steps observed from its last block.
    totals = np.stack([np.bincount(sources, values, block_count) for values in closed])
    is_observed = (totals > 0).all(axis=0)
    scales = 1 + pending / np.where(is_observed, totals, np.inf)
    return np.hstack([closed * scales[:, sources], pending * ~is_observed])
