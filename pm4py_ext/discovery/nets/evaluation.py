"""A table of fitness and precision for several nets."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pm4py_ext.alignments.search import MAX_STATES
from pm4py_ext.discovery.nets.scoring import ScoringOptions, score_net
from pm4py_ext.discovery.nets.selection import NetOptions, list_candidates
from pm4py_ext.discovery.nets.traces import build_traces
from pm4py_ext.errors import LimitError, ModelError, OptionError
from pm4py_ext.logs.encoding import encode_log
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY, ColumnKeys, Log
from pm4py_ext.petri.conversion import encode_model

_SCORES = ("fitness", "precision", "f_score", "log_move_share")


def evaluate_petri_nets(
    log: Log,
    nets: Mapping[Hashable, Any] | None = None,
    *,
    max_states: int = MAX_STATES,
    random_state: int = 0,
    n_jobs: int | None = None,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
) -> pd.DataFrame:
    """Measure how well each net describes a log, by optimal alignments of all its cases.

    For precision each case is replaced by the visible labels of its aligned run. Over the proper
    prefixes of those runs, weighted by cases, it is the number of labels that follow the prefix in
    some run over the number that the net allows after it. So unlike `precision_alignments`, it
    also counts the cases that do not fit.

    Parameters
    ----------
    log : DataFrame or EventLog
        The events. Every case is taken as finished.
    nets : dict, optional
        By name, `(net, im, fm)`, a process tree, a POWL model or a BPMN model. By default the
        candidates of `discover_petri_net`.
    max_states : int
        The most search states for one alignment.
    random_state : int
        As in `discover_petri_net`.
    n_jobs : int, optional
        The number of threads. It does not affect the result.
    case_id_key, activity_key, timestamp_key : str
        The log's columns.

    Returns
    -------
    DataFrame
        By name: `fitness` (the mean over cases), `precision`, `f_score` (their harmonic mean),
        `log_move_share` (of the events) and `transition_count` (silent ones too).

    Examples
    --------
    >>> import pandas as pd, pm4py, pm4py_ext as px
    >>> log = pd.DataFrame({"case:concept:name": 1, "concept:name": ["a", "b"]})
    >>> tree = pm4py.parse_process_tree("+('a', 'b')")
    >>> px.evaluate_petri_nets(log, {"parallel": tree}).round(2)[["fitness", "precision"]]
              fitness  precision
    parallel      1.0       0.67
    """
    if nets is not None and not isinstance(nets, Mapping):
        raise OptionError(
            f"nets must be a dict of name -> (net, im, fm); got {type(nets).__name__}."
        )
    keys = ColumnKeys(case_id_key, activity_key, timestamp_key)
    encoded = encode_log(log, keys, allow_empty_traces=nets is not None, allow_duplicate_ids=True)
    rows: dict[Hashable, list[float]] = {}
    if nets is None:
        options = NetOptions(random_state=random_state, n_jobs=n_jobs)
        for candidate in list_candidates(encoded, np.zeros(encoded.case_count, bool), options):
            rows[candidate.name] = [*(getattr(candidate, s) for s in _SCORES), len(candidate.net)]
    traces = build_traces(encoded.variants, encoded.activities)
    for name, model in (nets or {}).items():
        try:
            net = encode_model(model)
            score = score_net(net, traces, ScoringOptions(max_states, n_jobs))
        except (ModelError, LimitError) as error:
            raise type(error)(f"nets[{name!r}]: {error}") from None
        rows[name] = [*(getattr(score, column) for column in _SCORES), len(net.labels)]
    index = pd.Index(list(rows), tupleize_cols=False)
    return pd.DataFrame(list(rows.values()), index, [*_SCORES, "transition_count"])
