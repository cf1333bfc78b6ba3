"""The chart distance of `charts.angles`, compiled for many reweightings of the same words."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pm4py_ext._compiling import compile_kernel

# Reweightings are the innermost axis, a few at a time, so that loops vectorise and stay in cache.
_LANES = 16


class ChartArrays(NamedTuple):
    """The arrays of a `StateSpace` and the flags of `DistanceOptions`."""

    word_starts: NDArray[np.int64]
    steps: NDArray[np.int32]
    sources: NDArray[np.int64]
    ends: NDArray[np.bool_]
    by_visits: bool
    by_support: bool


def compute_reweighted_distances(
    chart: ChartArrays, words: NDArray[np.int64], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """For each `r`, the distance between `words` weighted by `weights[0, r]` and `weights[1, r]`.

    The result is NaN where a side has no weight.
    """
    distances = np.full(weights.shape[1] + _LANES, np.nan)
    _fill_distances(chart, words, weights, np.full(len(chart.sources), -1, np.int32), distances)
    return distances[: weights.shape[1]]


# Plain loops throughout: array expressions would make the first call several seconds longer.
@compile_kernel(error_model="numpy")
def _fill_distances(
    chart: ChartArrays,
    words: NDArray[np.int64],
    weights: NDArray[np.float64],
    slots: NDArray[np.int32],
    distances: NDArray[np.float64],
) -> None:
    for word in words:
        for position in range(chart.word_starts[word], chart.word_starts[word + 1]):
            slots[chart.steps[position]] = 0
    # Only the steps that these words take get a slot. Those of one state stay neighbours.
    bounds = np.empty(chart.sources[-1] + 2, np.int64)
    ends = np.empty(len(slots))
    slot_count, state_count, state = 0, 0, -1
    for step in range(len(slots)):
        if slots[step] == 0:
            if chart.sources[step] != state:
                state, bounds[state_count] = chart.sources[step], slot_count
                state_count += 1
            slots[step], ends[slot_count] = slot_count, chart.ends[step]
            slot_count += 1
    bounds[state_count] = slot_count

    flows, lane_weights = np.empty((slot_count, 2 * _LANES)), np.zeros(2 * _LANES)
    for first in range(0, weights.shape[1], _LANES):
        flows.fill(0.0)
        for index in range(len(words)):
            for lane in range(min(_LANES, weights.shape[1] - first)):
                lane_weights[lane] = weights[0, first + lane, index]
                lane_weights[_LANES + lane] = weights[1, first + lane, index]
            word = words[index]
            for position in range(chart.word_starts[word], chart.word_starts[word + 1]):
                slot = slots[chart.steps[position]]
                for lane in range(flows.shape[1]):
                    flows[slot, lane] += lane_weights[lane]
        _fill_lanes(chart, flows, bounds[: state_count + 1], ends, distances[first:])


@compile_kernel(error_model="numpy")
def _fill_lanes(
    chart: ChartArrays,
    flows: NDArray[np.float64],
    bounds: NDArray[np.int64],
    ends: NDArray[np.float64],
    distances: NDArray[np.float64],
) -> None:
    width = flows.shape[1]
    visits, masses, roots = np.zeros(width), np.zeros(width), np.zeros(width)
    chords, to_end = np.zeros(width), np.zeros(width)
    sums, totals = np.zeros(width), np.zeros(width)
    for state in range(len(bounds) - 1):
        for lane in range(width):
            visits[lane] = masses[lane] = chords[lane] = to_end[lane] = 0.0
        for step in range(bounds[state], bounds[state + 1]):
            for lane in range(width):
                visits[lane] += flows[step, lane]
                if chart.by_support and flows[step, lane] > 0:
                    flows[step, lane] = 1.0
                masses[lane] += flows[step, lane]
        for step in range(bounds[state], bounds[state + 1]):
            for lane in range(width):
                roots[lane] = np.sqrt(flows[step, lane] / max(masses[lane], 1e-300))
            for lane in range(_LANES):
                chords[lane] += (roots[lane] - roots[_LANES + lane]) ** 2
                to_end[lane] += ends[step] * (roots[lane] + roots[_LANES + lane])
        for lane in range(_LANES):
            is_one_sided = (visits[lane] > 0) != (visits[_LANES + lane] > 0)
            square = _compute_squared_angle(2 - 2 * to_end[lane] if is_one_sided else chords[lane])
            for side in (lane, _LANES + lane):
                sums[side] += square * (visits[side] if chart.by_visits else 1.0)
                totals[side] += visits[side]
    for lane in range(_LANES):
        other = _LANES + lane
        if totals[lane] > 0 and totals[other] > 0:
            by_visits = (sums[lane] / totals[lane] + sums[other] / totals[other]) / 2
            uniform = sums[lane] / (chart.sources[-1] + 1)
            distances[lane] = np.sqrt(by_visits if chart.by_visits else uniform)


@compile_kernel(inline="always")
def _compute_squared_angle(squared_chord: float) -> float:
    # Most rows of a real log are equal or disjoint, and the arcsine is slow.
    if squared_chord == 0.0:
        return 0.0
    if squared_chord == 2.0:
        return np.pi**2
    return (4 * np.arcsin(np.sqrt(squared_chord) / 2)) ** 2
