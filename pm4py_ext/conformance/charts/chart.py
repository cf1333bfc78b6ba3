"""The block chart of a log or model, and the distance between two of them."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from pm4py_ext._display import DisplayMixin
from pm4py_ext.conformance.charts.angles import DistanceOptions, compute_chart_distance
from pm4py_ext.conformance.charts.partitioned import read_block_words
from pm4py_ext.conformance.charts.states import Memory, State, StateSpace, check_memory, find_states
from pm4py_ext.conformance.charts.words import END_CODE, pool_words
from pm4py_ext.conformance.posets.clock import Tick
from pm4py_ext.conformance.posets.discovery import PosetOptions
from pm4py_ext.conformance.posets.model import PosetModel
from pm4py_ext.errors import LimitError
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, START_TIMESTAMP_KEY, TIMESTAMP_KEY, Log
from pm4py_ext.logs.sequences import invert_permutation

#: A dense matrix over this many states takes 800 MB.
MAX_MATRIX_STATES = 10_000
_MAX_DISPLAYED_STEP_COUNT = 12


@dataclass(frozen=True, eq=False, repr=False)
class BlockChart(DisplayMixin):
    """A Markov chain whose states are the last few blocks of an execution.

    Attributes
    ----------
    states : tuple
        Each state as a tuple of blocks, in the order that executions tend to reach them. The
        first is `(START,)` and the last `(END,)`.
    visits : Series
        The mean number of visits in one execution. Its index names `states` in the notation.
    transitions : DataFrame
        A row for each possible step: `state`, `next_state`, `probability`, and its mean number
        `per_case`. END leads back to START.
    matrix : DataFrame
        The same probabilities, state by state.
    memory : int or "faithful"
        The memory asked for.
    longest_state : int
        The memory used. For the faithful chart this is k*.
    """

    states: tuple[State, ...]
    visits: pd.Series
    transitions: pd.DataFrame
    memory: Memory

    @property
    def longest_state(self) -> int:
        return max(map(len, self.states))

    @cached_property
    def matrix(self) -> pd.DataFrame:
        names, steps = self.visits.index, self.transitions
        if len(names) > MAX_MATRIX_STATES:
            raise LimitError(
                f"A dense matrix is built for at most {MAX_MATRIX_STATES:,} states, and this chart "
                f"has {len(names):,}. Use .transitions, which lists the same probabilities."
            )
        values = np.zeros((len(names), len(names)))
        cells = names.get_indexer(steps["state"]), names.get_indexer(steps["next_state"])
        values[cells] = steps["probability"]
        return pd.DataFrame(values, names, names.rename("next_state"), copy=False)

    def _get_display_parts(self) -> list[str | pd.DataFrame]:
        options, steps = DistanceOptions(self.memory, "uniform", "angle"), self.transitions
        depth = f" (k* = {self.longest_state})" if self.memory == "faithful" else ""
        displayed = (
            steps.nlargest(_MAX_DISPLAYED_STEP_COUNT, "per_case")
            .sort_index()
            .reset_index(drop=True)
        )
        limitations = options.describe_limitations("It")
        return [
            f"Block chart at {options.memory_text}{depth}: {len(self.states):,} states and "
            f"{len(steps):,} steps. {limitations}",
            *(
                [f"The {len(displayed)} most frequent steps:"]
                if len(displayed) < len(steps)
                else []
            ),
            displayed,
        ]


def block_chart(
    x: Log | PosetModel,
    *,
    memory: Memory = 1,
    concurrency: str = "timestamp",
    tick: Tick = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
    start_timestamp_key: str = START_TIMESTAMP_KEY,
) -> BlockChart:
    """Chart how likely each block is to follow the blocks before it.

    A block is one activity, or a group of events that no point in time divides. Unlike a
    directly-follows graph, the chart therefore tells `b*c` from `b;c` mixed with `c;b`.

    Parameters
    ----------
    x : log or PosetModel
    memory : int or "faithful"
        The most blocks that a state may hold. A state holds fewer where that determines all that
        follows. "faithful" sets no limit, and the chart then determines the model.
    concurrency : {"timestamp", "interval", "none"}
        Which events of a log are concurrent: those that share a time, those that overlap, or none.
    tick : str or timedelta, optional
        Times are floored to this, as in "1min", before they are compared.
    case_id_key, activity_key, timestamp_key, start_timestamp_key : str
        The log's columns. Only `concurrency="interval"` reads the last.

    Returns
    -------
    BlockChart

    Examples
    --------
    >>> import pm4py_ext as px
    >>> chart = px.block_chart(px.poset_model({"a;(b*c)": 0.75, "a;b": 0.25}))
    >>> float(chart.matrix.loc["a", "b*c"])
    0.75
    """
    check_memory(memory)
    keys = case_id_key, activity_key, timestamp_key, start_timestamp_key
    words = read_block_words(PosetOptions(concurrency, tick, *keys), x)
    return _build_chart(find_states(pool_words([words]), memory), memory)


def block_chart_distance(
    x: Log | PosetModel,
    y: Log | PosetModel,
    *,
    memory: Memory = 1,
    rows: str = "uniform",
    geometry: str = "angle",
    concurrency: str = "timestamp",
    tick: Tick = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
    start_timestamp_key: str = START_TIMESTAMP_KEY,
) -> float:
    """Measure how far apart two block charts are, from 0 to π.

    This is the root mean square, over the states of both, of the Fisher-Rao angle between their
    rows. A chart goes to END from a state that it never visits.

    Two samples of one real process can be far apart, because each misses rare states. To tell a
    difference from that noise, use `compare_logs`.

    Parameters
    ----------
    x, y : log or PosetModel
    memory : int or "faithful"
        The most blocks that a state may hold. At "faithful", only equal models are at distance 0.
    rows : {"uniform", "visits"}
        Whether states count equally, which gives the stochastic matrix distance (SMD), or by
        their share of visits.
    geometry : {"angle", "support"}
        "support" compares only which steps are possible.
    concurrency, tick, case_id_key, activity_key, timestamp_key, start_timestamp_key
        How logs are read, as in `block_chart`.

    Returns
    -------
    float

    Examples
    --------
    >>> import pm4py_ext as px
    >>> together = px.poset_model("a;(b*c)")
    >>> in_turn = px.poset_model({"a;b;c": 0.5, "a;c;b": 0.5})
    >>> round(px.block_chart_distance(together, in_turn), 4)
    1.5708
    """
    distance_options = DistanceOptions(memory, rows, geometry)
    keys = case_id_key, activity_key, timestamp_key, start_timestamp_key
    read = partial(read_block_words, PosetOptions(concurrency, tick, *keys))
    words = pool_words([read(x, role="first log"), read(y, role="second log")])
    space = find_states(words, memory)
    return compute_chart_distance(
        space, space.count_model_flows(0), space.count_model_flows(1), distance_options
    )


def _build_chart(space: StateSpace, memory: Memory) -> BlockChart:
    words, flows = space.words, space.count_model_flows(0)
    visits = space.sum_by_state(flows)
    depths = np.arange(len(words.codes)) - np.repeat(words.starts[:-1], words.lengths)
    weighted = depths * np.repeat(words.weights, words.lengths)
    mean_depths = np.bincount(space.sources[space.steps], weighted) / visits
    mean_depths[END_CODE] = np.inf
    order = np.argsort(mean_depths.round(9), kind="stable")
    names = pd.Index(
        [space.format_state(state) for state in range(space.state_count)], name="state"
    )
    ranks = invert_permutation(order)
    transitions = pd.DataFrame(
        {
            "state": names[space.sources],
            "next_state": names[space.targets],
            "probability": space.compute_probabilities(flows),
            "per_case": flows,
        }
    ).take(np.lexsort((ranks[space.targets], ranks[space.sources])))
    return BlockChart(
        states=tuple(map(space.get_state, order.tolist())),
        visits=pd.Series(visits, names, name="visits").take(order),
        transitions=transitions.reset_index(drop=True),
        memory=memory,
    )
