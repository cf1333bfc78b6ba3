"""Poset models from process trees, POWL models and Petri nets."""

from typing import Any

from pm4py_ext._options import check_count, check_number
from pm4py_ext._progress import create_progress_bar
from pm4py_ext.conformance.posets.model import PosetModel, build_mixture
from pm4py_ext.conformance.posets.nets import StubbornSetNet
from pm4py_ext.conformance.posets.unfolding import Unfolder
from pm4py_ext.errors import ModelError
from pm4py_ext.logs.encoding import EncodedLog, encode_log
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY, ColumnKeys, Log
from pm4py_ext.petri.conversion import encode_model

_MIN_PROBABILITY = 1e-3


def convert_to_poset_model(
    model: Any,
    im: Any = None,
    fm: Any = None,
    *,
    log: Log = None,
    repeat_probability: float = 0.5,
    tail_mass: float = 0.01,
    max_readings: int = 4,
    max_tokens: int = 4,
    max_states: int = 300_000,
    show_progress_bar: bool | None = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
) -> PosetModel:
    """Unfold a pm4py model into its runs, as posets without silent steps.

    Without a log, the alternatives of a choice are equally likely and loops repeat geometrically.
    Use `fit_variant_weights` to take the weights from a log.

    Parameters
    ----------
    model : process tree, POWL model, BPMN model, Petri net, or (net, im, fm)
        A net need not be sound or block-structured. Only runs that end in the final marking count.
    im, fm : Marking, optional
        The markings, if `model` is a bare net.
    log : log, optional
        Keep the runs that generate this log's traces, so that loops unroll to the depths
        it shows. Each case's weight is shared among its runs. Models of real logs need this.
    repeat_probability : float
        Without a log, the probability of going round a loop once more.
    tail_mass : float
        Without a log, the most probability that cutting loops short may leave out in all.
    max_readings : int
        How many runs to keep for a trace that several generate, the shortest first.
    max_tokens : int
        In an unbounded net, runs that put more tokens than this on a place are left out.
    max_states : int
        The limit on the search, for the model or for each trace.
    show_progress_bar : bool, optional
        By default, shown on a terminal or in a notebook.
    case_id_key, activity_key, timestamp_key : str
        The log's columns.

    Returns
    -------
    PosetModel
        Its `note` says what was left out.

    Examples
    --------
    >>> import pm4py
    >>> import pm4py_ext as px
    >>> tree = pm4py.parse_process_tree("->('a', X(+('b', 'c'), tau))")
    >>> px.convert_to_poset_model(tree).to_dict()
    {'a': 0.5, 'a;(b*c)': 0.5}
    """
    check_number(
        "repeat_probability", repeat_probability, low=_MIN_PROBABILITY, high=1 - _MIN_PROBABILITY
    )
    check_number("tail_mass", tail_mass, high=1, include_low=False)
    check_count("max_readings", max_readings)
    unfolder = Unfolder(
        StubbornSetNet(encode_model(model, im, fm)),
        max_states=check_count("max_states", max_states),
        max_tokens=check_count("max_tokens", max_tokens),
    )
    if log is None:
        variants, tail = unfolder.enumerate_runs(repeat_probability, tail_mass)
        weighted: Any = variants.items()
        note = "Its weights are assumed, since the source has none."
        if tail:
            note += f" Cutting loops short left out runs of probability {tail:.2g}."
    else:
        encoded = encode_log(
            log,
            ColumnKeys(case_id_key, activity_key, timestamp_key),
            allow_empty_traces=True,
        )
        weighted, note = _find_runs_in_log(unfolder, encoded, max_readings, show_progress_bar)
    if unfolder.unbounded:
        note += f" The net is unbounded; runs past max_tokens={max_tokens} were left out."
    return build_mixture(weighted, note)


def _find_runs_in_log(
    unfolder: Unfolder, log: EncodedLog, max_readings: int, show_progress_bar: bool | None
) -> tuple[list[Any], str]:
    weighted, fitting = [], 0
    traces = create_progress_bar(
        log.variants.as_tuples(), description="Runs", show=show_progress_bar
    )
    for codes, count in zip(traces, log.variants.counts.tolist(), strict=True):
        readings = unfolder.find_runs(tuple(log.activities[code] for code in codes), max_readings)
        weighted += [(poset, count / len(readings)) for poset in readings]
        fitting += count * bool(readings)
    if not fitting:
        raise ModelError(
            "The model has no run that generates a trace of the log. Check that they use the same "
            "activity names, or omit log."
        )
    return weighted, (
        f"It holds the runs that generate {fitting:,} of the log's {log.case_count:,} cases, "
        "and cannot see other runs."
    )
