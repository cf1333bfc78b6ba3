"""The prefix tree of a set of traces, on which precision is counted."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.alignments.precision_language import NetLanguage
from pm4py_ext.logs.sequences import Variants


@dataclass(frozen=True, eq=False)
class PrefixTree:
    """Node 0 is the empty prefix. The arrays describe the edges: edge `e` leads to node `e + 1`."""

    parents: NDArray[np.int64]
    labels: NDArray[np.int32]
    case_counts: NDArray[np.float64]
    #: For each event of the variants, its edge.
    edge_of_event: NDArray[np.int64]

    def count_continuing_cases(self) -> NDArray[np.float64]:
        """For each node, the cases of which it is a proper prefix."""
        return np.bincount(self.parents, self.case_counts, len(self.parents) + 1).astype(float)

    def replay_prefixes(
        self, language: NetLanguage, labels: NDArray[np.integer]
    ) -> NDArray[np.int64]:
        """Each node's state in `language`, given the index that it has for each edge's label."""
        read_label, states = cache(language.read_label), [0]
        for parent, label in zip(self.parents.tolist(), labels.tolist(), strict=True):
            states.append(read_label(states[parent], label))
        return np.array(states)


def build_prefix_tree(variants: Variants, case_counts: NDArray[np.number]) -> PrefixTree:
    """Merge the common prefixes of variants, which are neighbours in their sorted order."""
    codes, lengths = variants.codes, variants.lengths
    events = np.arange(len(codes))
    firsts = np.repeat(variants.starts[:-1], lengths)
    depths = events - firsts
    previous_lengths = np.repeat(np.append(0, lengths)[:-1], lengths)
    differs = (depths >= previous_lengths) | (codes != codes[events - previous_lengths])
    is_new = np.maximum.accumulate(np.where(differs, events, -1)) >= firsts
    # In order of depth, an event that is not new shares the edge of the one before it.
    order = depths.astype(np.min_scalar_type(lengths.max(initial=0))).argsort(kind="stable")
    edges = np.empty(len(codes), dtype=np.int64)
    edges[order] = is_new[order].cumsum() - 1
    new_events = order[is_new[order]]
    return PrefixTree(
        parents=np.where(depths[new_events] > 0, edges[new_events - 1] + 1, 0),
        labels=codes[new_events],
        case_counts=np.bincount(edges, np.repeat(case_counts, lengths)).astype(float),
        edge_of_event=edges,
    )
