"""Alignment-based precision, with pm4py's values."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from pm4py_ext.alignments.precision_language import REJECTED, SILENT, Marking, NetLanguage
from pm4py_ext.alignments.precision_prefixes import build_prefix_tree
from pm4py_ext.alignments.search import MAX_STATES, align_variants
from pm4py_ext.logs.counting import count_variants
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY, ColumnKeys, Label, Log
from pm4py_ext.logs.sequences import Variants, find_variants
from pm4py_ext.petri.conversion import encode_model_arguments
from pm4py_ext.petri.net import EncodedNet


def precision_alignments(
    log: Log,
    net: Any = None,
    im: Any = None,
    fm: Any = None,
    *,
    max_states: int = MAX_STATES,
    case_id_key: str = CASE_ID_KEY,
    activity_key: str = ACTIVITY_KEY,
    timestamp_key: str = TIMESTAMP_KEY,
    petri_net: Any = None,
    initial_marking: Any = None,
    final_marking: Any = None,
    multi_processing: bool = False,
) -> float:
    """How little a net allows beyond what a log shows. A stand-in for pm4py's function.

    Over the proper prefixes of the cases, it is the number of allowed labels that follow the prefix
    in the log, over the number of allowed labels (Align-ETConformance).

    Three properties of pm4py's measure are kept. A prefix that does not fit the net is ignored.
    Only the markings that a prefix reaches with the fewest silent firings count. And the search
    for allowed labels can miss some that lie behind silent transitions in parallel branches,
    depending on the transitions' names. `evaluate_petri_nets` has none of these.

    Parameters
    ----------
    log : DataFrame or EventLog
        The events of a case are taken in order of time.
    net, im, fm : PetriNet, Marking, Marking
        The net with its markings, or alone a process tree, a POWL model or a BPMN model.
    max_states : int, default 5,000,000
        The most states of the search that checks that the final marking can be reached.
    case_id_key, activity_key, timestamp_key : str
        The log's columns.
    petri_net, initial_marking, final_marking, multi_processing
        pm4py's names for `net`, `im` and `fm`, and an option of it that is ignored.

    Returns
    -------
    float
        From 0 to 1. It is 1 if the net allows nothing or the log is empty.

    Raises
    ------
    ModelError
        If the net has no route to its final marking.
    LimitError
        If silent transitions reach too many markings.

    Examples
    --------
    >>> import pandas as pd, pm4py, pm4py_ext as px
    >>> log = pd.DataFrame({"case:concept:name": "1", "concept:name": ["a", "b"]})
    >>> px.precision_alignments(log, pm4py.parse_process_tree("->('a', X('b', 'c', 'd'))"))
    0.5
    """
    model = encode_model_arguments((net, im, fm), (petri_net, initial_marking, final_marking))
    keys = ColumnKeys(case_id_key, activity_key, timestamp_key)
    counted = count_variants(
        log, keys, allow_empty=True, allow_empty_traces=True, allow_duplicate_ids=True
    )
    # Aligning the empty trace raises the error for a final marking that cannot be reached.
    empty = find_variants(np.zeros(2, dtype=np.int64), np.zeros(0, dtype=np.int32))
    align_variants(model, empty, (), costs_only=True, max_states=max_states)
    return _compute_precision(model, counted.variants, counted.activities)


def _compute_precision(net: EncodedNet, variants: Variants, activities: Sequence[Label]) -> float:
    tree = build_prefix_tree(variants, variants.counts)
    labels = net.match_activities(activities)[tree.labels]
    language = NetLanguage(net, silent_cost=1)
    states = tree.replay_prefixes(language, labels)
    weights = tree.count_continuing_cases()
    # The empty prefix counts for empty traces too.
    weights[0] = variants.counts.sum()
    is_counted = (states != REJECTED) & (weights > 0)

    search = _AllowedLabelSearch(net, language)
    is_allowed = np.zeros((len(language.states), len(net.label_indices) + 1), dtype=np.bool_)
    for state in np.unique(states[is_counted]).tolist():
        for marking, extra_cost in language.states[state].items():
            if extra_cost == 0:
                is_allowed[state, search.find_labels(marking)] = True
    allowed_count = (weights * is_counted) @ is_allowed.sum(axis=1)[states]
    observed_count = (weights * is_counted)[tree.parents] @ is_allowed[states[tree.parents], labels]
    return float(1 - (allowed_count - observed_count) / allowed_count) if allowed_count else 1.0


class _AllowedLabelSearch:
    """The labels that pm4py finds behind silent transitions.

    Its queue holds transitions in order of name, and it remembers for each transition only the
    marking from which it was queued last. So some markings are never expanded.
    """

    def __init__(self, net: EncodedNet, language: NetLanguage) -> None:
        self._language = language
        self._names = [str(transition.name) for transition in net.transitions]
        self._markings: list[Marking] = []
        self._indices: dict[Marking, int] = {}
        self._list_enabled = cache(self._list_enabled)  # type: ignore[method-assign]
        self._fire_transition = cache(self._fire_transition)  # type: ignore[method-assign]
        self.find_labels = cache(self.find_labels)  # type: ignore[method-assign]

    def find_labels(self, marking: Marking) -> list[int]:
        start = self._get_index(marking)
        labels, silent = self._list_enabled(start)
        found, queue = set(labels), list(silent)
        latest, expanded = dict.fromkeys(silent, start), set()
        for transition in queue:
            step = latest[transition], transition
            if step not in expanded:
                expanded.add(step)
                target = self._fire_transition(*step)
                labels, silent = self._list_enabled(target)
                found |= labels
                queue += silent
                latest.update(dict.fromkeys(silent, target))
        return list(found)

    def _get_index(self, marking: Marking) -> int:
        if marking not in self._indices:
            self._indices[marking] = len(self._markings)
            self._markings.append(marking)
        return self._indices[marking]

    def _fire_transition(self, index: int, transition: int) -> int:
        return self._get_index(self._language.fire_transition(self._markings[index], transition))

    def _list_enabled(self, index: int) -> tuple[set[int], list[int]]:
        """The enabled labels, and the enabled silent transitions in order of name."""
        enabled, labels = self._language.find_enabled(self._markings[index]), self._language.labels
        silent = sorted(transition for transition in enabled if labels[transition] == SILENT)
        return {labels[t] for t in enabled} - {SILENT}, sorted(silent, key=self._names.__getitem__)
