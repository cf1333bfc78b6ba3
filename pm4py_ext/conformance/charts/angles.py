"""The stochastic matrix distance: the root mean square of the angles between rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pm4py_ext._options import check_choice
from pm4py_ext.conformance.charts.states import Memory, StateSpace, check_memory


@dataclass(frozen=True)
class DistanceOptions:
    """The options that define the distance between two charts."""

    memory: Memory
    rows: str
    geometry: str

    def __post_init__(self) -> None:
        check_memory(self.memory)
        check_choice("rows", self.rows, ("uniform", "visits"))
        check_choice("geometry", self.geometry, ("angle", "support"))

    @property
    def memory_text(self) -> str:
        return "faithful memory" if self.memory == "faithful" else f"memory {self.memory}"

    def describe_limitations(self, subject: str) -> str:
        """A sentence on what the distance does not measure."""
        ignored = ["durations", "attributes", "concurrency that the input does not record"]
        if self.memory != "faithful":
            context = "block" if self.memory == 1 else f"{self.memory} blocks"
            ignored.append(f"choices that depend on more than the last {context}")
        if self.geometry == "support":
            ignored.append("how often a branch is taken")
        return f"{subject} cannot see {', '.join(ignored[:-1])} or {ignored[-1]}."


def compute_chart_distance(
    space: StateSpace,
    first: NDArray[np.float64],
    second: NDArray[np.float64],
    distance_options: DistanceOptions,
) -> float:
    """The distance between two charts, given as flows over the steps of `space`."""
    visits = space.sum_by_state(first), space.sum_by_state(second)
    if distance_options.geometry == "support":
        first, second = np.sign(first), np.sign(second)
    roots = (
        np.sqrt(space.compute_probabilities(first)),
        np.sqrt(space.compute_probabilities(second)),
    )
    # The squared chord between the rows' square roots. Unlike the arccosine of their product,
    # it stays exact for rows that are nearly equal.
    chords = space.sum_by_state((roots[0] - roots[1]) ** 2)
    # A chart that never visits a state goes from there to END.
    to_end = space.sum_by_state((roots[0] + roots[1]) * space.ends)
    chords = np.where((visits[0] > 0) != (visits[1] > 0), 2 - 2 * to_end, chords)
    squares = (4 * np.arcsin(np.sqrt(chords) / 2)) ** 2
    if distance_options.rows == "uniform":
        return float(np.sqrt(squares.mean()))
    shares = (visits[0] / visits[0].sum() + visits[1] / visits[1].sum()) / 2
    return float(np.sqrt((shares * squares).sum()))
