"""Fitting a model's weights to a log, and testing what is left over."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from pm4py_ext._display import DisplayMixin
from pm4py_ext._options import check_count
from pm4py_ext._progress import create_progress_bar
from pm4py_ext.conformance.languages.extensions import Trace
from pm4py_ext.conformance.languages.ideals import MAX_STATES
from pm4py_ext.conformance.languages.language import MAX_TRACES, TraceEnumerator, build_chains
from pm4py_ext.conformance.languages.likelihood import Likelihoods
from pm4py_ext.conformance.posets.block_words import BlockWords
from pm4py_ext.conformance.posets.clock import Tick
from pm4py_ext.conformance.posets.discovery import PosetOptions
from pm4py_ext.conformance.posets.model import PosetModel, build_mixture, format_variant_table
from pm4py_ext.conformance.posets.object_graph import is_ocel
from pm4py_ext.conformance.posets.poset import Poset
from pm4py_ext.errors import LogError, ModelError
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, START_TIMESTAMP_KEY, TIMESTAMP_KEY, Log

_TOLERANCE = 1e-12
_BOOTSTRAP_TOLERANCE = 1e-6
#: Residuals this close count as equal.
_RESIDUAL_TOLERANCE = 1e-7
#: About how many events of distinct simulated traces are held at once.
_MAX_BATCH_EVENT_COUNT = 3_000_000
#: NumPy's hypergeometric sampler takes fewer than a billion items.
_MAX_BATCH_CASE_COUNT = 10**9 - 1
_MAX_SHUFFLED_CASE_COUNT = 200


@dataclass(frozen=True, repr=False)
class WeightFit(DisplayMixin):
    """A model's weights as a log determines them, and how well they fit.

    Attributes
    ----------
    model : PosetModel
        The variants with their new weights, joined by a chain for each trace that none generates.
    residual : float
        The trace distance between the log and the fitted model without those chains.
    p_value : float
        The probability of so large a residual under that model; NaN without a bootstrap.
    unexplained_share : float
        The share of cases that no variant generates.
    null_residuals : tuple of float
        The residuals of the simulated logs.
    """

    model: PosetModel
    residual: float
    p_value: float
    unexplained_share: float
    null_residuals: tuple[float, ...]

    def _get_display_parts(self) -> list[str | pd.DataFrame]:
        test = ""
        if self.null_residuals:
            typical = np.median(self.null_residuals)
            test = f", against {typical:.3g} from sampling alone (p = {self.p_value:.3g})"
        return [
            f"The log is at trace distance {self.residual:.3g} from the fitted model{test}. "
            f"No variant generates {self.unexplained_share:.1%} of the cases.",
            "A fit to traces cannot tell concurrency from a choice between its orders; where "
            "estimability is 0, other weights fit equally well.",
            *format_variant_table(self.model.variants, self.model.weights, "weight"),
        ]


def fit_variant_weights(
    log: Log,
    model: PosetModel,
    *,
    bootstrap: int = 199,
    random_state: int = 0,
    max_states: int = MAX_STATES,
    show_progress_bar: bool | None = None,
    concurrency: str = "timestamp",
    tick: Tick = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
    start_timestamp_key: str = START_TIMESTAMP_KEY,
) -> WeightFit:
    """Give a model's variants the weights under which a log's traces are likeliest.

    The weights come from counting where no two variants generate the same trace, and from
    expectation-maximisation otherwise. The model's own weights are ignored.

    Parameters
    ----------
    log : log
    model : PosetModel
    bootstrap : int
        The number of logs to simulate and refit for the p-value; 0 skips it. Each keeps the
        log's number of cases for every group of variants that compete for a trace.
    random_state : int
        The seed.
    max_states : int
        The maximum number of partial executions to follow within one block.
    show_progress_bar : bool, optional
        By default, shown on a terminal or in a notebook.
    concurrency : {"timestamp", "interval", "none"}
        A case whose poset under this rule is a variant of the model gets one of its orders at
        random, so that the order of tied rows is not mistaken for a misfit. Other cases, and all
        with "none", keep their recorded order.
    tick, case_id_key, activity_key, timestamp_key, start_timestamp_key
        How to read the log, as in `discover_poset_model`.

    Returns
    -------
    WeightFit

    Examples
    --------
    >>> import pm4py_ext as px
    >>> import pandas as pd
    >>> log = pd.DataFrame({"case:concept:name": list("11223344")})
    >>> log["concept:name"] = list("bcbcbccb")
    >>> fit = px.fit_variant_weights(log, px.poset_model(["b*c", "b;c"]))
    >>> [round(weight, 6) for weight in fit.model.weights]
    [0.5, 0.5]
    """
    bootstrap = check_count("bootstrap", bootstrap, minimum=0)
    if not isinstance(model, PosetModel):
        raise ModelError(
            f"model must be a PosetModel; got {type(model).__name__}. "
            "Make one with poset_model or convert_to_poset_model."
        )
    if isinstance(log, PosetModel) or is_ocel(log):
        raise LogError("Weights are fitted to a log of cases. pm4py.ocel_flattening makes one.")
    enumerator = TraceEnumerator(MAX_TRACES, max_states, random_state=random_state)
    keys = case_id_key, activity_key, timestamp_key, start_timestamp_key
    traces = _count_log_traces(
        PosetOptions(concurrency, tick, *keys).compute_block_words(log), model, enumerator
    )
    counts, cases = np.array(list(traces.values())), traces.total()
    likelihoods = Likelihoods.from_traces(list(traces), model.variants, enumerator)
    unexplained = {
        t: traces[t] for t, n in zip(traces, likelihoods.variant_counts, strict=True) if not n
    }
    explained = cases - sum(unexplained.values())

    if explained:
        weights = likelihoods.fit_weights(counts, _TOLERANCE)
        families = [
            ({model.variants[column]: weights[column] for column in columns.tolist()}, size)
            for columns, size in likelihoods.group_variants(counts, weights)
        ]
    else:
        weights, families = np.array(model.weights), [(model.support(), cases)]
    residual = likelihoods.compute_residual(counts, weights)
    fitted = dict(zip(model.variants, weights.tolist(), strict=True))
    batch = max(
        min(_MAX_BATCH_EVENT_COUNT // (sum(map(len, traces)) + 1), _MAX_BATCH_CASE_COUNT // cases),
        1,
    )
    simulated = _simulate_logs(families, model, bootstrap, batch, enumerator)
    bar = create_progress_bar(
        simulated, description="Bootstrap", show=show_progress_bar, total=bootstrap
    )
    null = [
        own.compute_residual(drawn, own.fit_weights(drawn, _BOOTSTRAP_TOLERANCE))
        for own, drawn in bar
    ]
    as_large = sum(value >= residual - _RESIDUAL_TOLERANCE for value in null)
    weighted = [(variant, weight * explained) for variant, weight in fitted.items()]
    weighted += zip(build_chains(unexplained), unexplained.values(), strict=True)
    return WeightFit(
        build_mixture(
            weighted, f"Its weights are fitted to {cases:,} traces, which hide concurrency."
        ),
        residual,
        (as_large + 1) / (bootstrap + 1) if bootstrap else math.nan,
        (cases - explained) / cases,
        tuple(null),
    )


def _count_log_traces(
    words: BlockWords, model: PosetModel, enumerator: TraceEnumerator
) -> Counter[Trace]:
    """The log's traces, drawn afresh for the cases whose concurrency the model shares."""
    log, concurrent = words.log, {variant for variant in model.variants if not variant.is_chain}
    assert log is not None
    seen = dict(zip(words.list_posets(), words.variants.counts.tolist(), strict=True))
    traces = enumerator.sample_traces(
        {variant: n for variant, n in seen.items() if variant in concurrent}
    )
    as_recorded = np.array([variant not in concurrent for variant in seen])[words.variants.of_case]
    counts = np.bincount(log.variants.of_case[as_recorded], minlength=len(log.variants))
    for codes, count in zip(log.variants.as_tuples(), counts.tolist(), strict=True):
        if count:
            traces[tuple(log.activities[code] for code in codes)] += count
    return traces


def _simulate_logs(
    families: list[tuple[dict[Poset, float], int]],
    model: PosetModel,
    bootstrap: int,
    batch: int,
    enumerator: TraceEnumerator,
) -> Iterator[tuple[Likelihoods, NDArray[np.int64]]]:
    """Logs from the fitted model, as the likelihoods and counts of their distinct traces.

    Each family of competing variants keeps its number of cases. Redrawing that too would lose
    many rare variants, and make a log look like a misfit to the very model counted from it.
    """
    for done in range(0, bootstrap, batch):
        logs = min(batch, bootstrap - done)
        # Logs are partitioned from one pool, so that a trace that recurs is scored once.
        row_of: dict[Trace, int] = {}
        parts = []
        for weights, cases in families:
            pool = enumerator.sample_mixture(weights, cases * logs)
            rows = np.array([row_of.setdefault(trace, len(row_of)) for trace in pool])
            log, item, count = _partition_items(np.array(list(pool.values())), logs, enumerator.rng)
            parts.append((log, rows[item], count))
        log, row, count = map(np.concatenate, zip(*parts, strict=True))
        table = sparse.csr_array((count, (log, row)))
        likelihoods = Likelihoods.from_traces(list(row_of), model.variants, enumerator)
        for start, stop in pairwise(table.indptr):
            yield likelihoods.select_traces(table.indices[start:stop]), table.data[start:stop]


def _partition_items(
    counts: NDArray[np.int64], part_count: int, rng: np.random.Generator
) -> tuple[NDArray[np.int64], ...]:
    """Split the items' copies at random into equal parts, as part index, item and count."""
    size = int(counts.sum()) // part_count
    if size <= _MAX_SHUFFLED_CASE_COUNT:
        items = rng.permutation(np.repeat(np.arange(len(counts)), counts))
        return np.repeat(np.arange(part_count), size), items, np.ones_like(items)
    parts = []
    for part_index in range(part_count):
        taken = rng.multivariate_hypergeometric(counts, size)
        counts, items = counts - taken, np.flatnonzero(taken)
        parts.append((np.full(len(items), part_index), items, taken[items]))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))
