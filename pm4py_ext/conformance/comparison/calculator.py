"""The chart distance of a pair of samples, under many weightings."""

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.conformance.charts.angles import DistanceOptions, compute_chart_distance
from pm4py_ext.conformance.charts.states import StateSpace


class DistanceCalculator:
    """Uses the compiled kernel, or NumPy for a few distances, since the kernel is slow to load."""

    def __init__(self, space: StateSpace, options: DistanceOptions, *, is_compiled: bool) -> None:
        self._space, self._options, self._is_compiled = space, options, is_compiled

    def compute_distances(
        self, words: NDArray[np.int64], weights: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """The distance in each replicate of `weights`, or NaN where a side is empty."""
        if not self._is_compiled:
            return np.array([self._compute_distance(words, x) for x in weights.swapaxes(0, 1)])
        from pm4py_ext.conformance.comparison import kernel

        space, options = self._space, self._options
        arrays = space.words.starts, space.steps, space.sources, space.ends
        chart = kernel.ChartArrays(*arrays, options.rows == "visits", options.geometry == "support")
        return kernel.compute_reweighted_distances(chart, words, weights)

    def _compute_distance(self, words: NDArray[np.int64], sides: NDArray[np.float64]) -> float:
        if not sides.any(axis=1).all():
            return np.nan
        first, second = (self._space.count_flows(words[x > 0], x[x > 0]) for x in sides)
        return compute_chart_distance(self._space, first, second, self._options)
