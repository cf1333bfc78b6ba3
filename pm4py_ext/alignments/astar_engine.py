"""The engine for a net with too many markings to enumerate."""

import numpy as np

from pm4py_ext.alignments.astar import SearchCosts, Workspace, allocate_workspace, search_traces
from pm4py_ext.alignments.batch import BUDGET_EXCEEDED, Batch, BatchResult, collect_moves
from pm4py_ext.alignments.cost_to_go import (
    CostTable,
    build_cost_table,
    list_shortcuts,
    trim_graph,
)
from pm4py_ext.alignments.costs import ScaledCosts
from pm4py_ext.alignments.decomposition import divide_costs
from pm4py_ext.alignments.graph import TARGET, Graph
from pm4py_ext.alignments.kernels import Integers, allocate_slots, find_group_starts
from pm4py_ext.alignments.potentials import compute_event_bounds, solve_potentials
from pm4py_ext.alignments.semantics import CostedNet
from pm4py_ext.alignments.state_space import build_state_space, decode_markings, find_greedy_labels

_ENTRIES_PER_STATE = 64
_MAX_POTENTIAL_COUNT = 128
_SAMPLED_STATE_COUNT = 12
_PROBE_STATES_PER_EVENT = 100
_MAX_UNIMPROVED_TRACES = 4


class AStarEngine:
    """A* guided by the costs to go of subnets, and by the marking equation.

    `potentials` maps `complete` to the potentials found so far. The engines of a net share it.
    """

    is_exhaustive = False

    def __init__(
        self, net: CostedNet, subnets: list[Graph], potentials: dict[bool, Integers]
    ) -> None:
        shares = divide_costs(net, subnets, net.costs)
        trimmed = [trim_graph(net, g, own.model) for g, own in zip(subnets, shares, strict=True)]
        self._net, self._potentials = net, potentials
        self._subnets = [graph for graph, _ in trimmed]
        self._space = build_state_space(net, self._subnets)
        self._is_greedy = find_greedy_labels(net)
        self._tables = {True: self._build_table(shares, [costs for _, costs in trimmed])}
        self.marking_count = len(self._space.markings)
        self.has_uncovered_places = self._space.endpoints.shape[1] > len(subnets) + 1

    def align_batch(self, batch: Batch) -> BatchResult:
        if self.has_uncovered_places:
            self._learn_potentials(batch)
        return self._search_batch(batch)[0]

    def _build_table(self, shares: list[ScaledCosts], closing_costs: list[Integers]) -> CostTable:
        labels, pieces, offset = [], [], 0
        for graph, own in zip(self._subnets, shares, strict=True):
            starts, shortcuts = list_shortcuts(self._net, graph, own)
            shortcuts[:, : TARGET + 1] += offset
            labels.append(np.repeat(np.arange(len(starts) - 1), np.diff(starts)))
            pieces.append(shortcuts)
            offset += len(graph.markings)
        all_labels = np.concatenate(labels)
        order = all_labels.argsort(kind="stable")
        return build_cost_table(
            find_group_starts(all_labels[order], self._net.label_count + 1),
            np.concatenate(pieces).take(order, axis=0),
            np.concatenate(closing_costs),
            np.sum([own.log for own in shares], axis=0),
        )

    def _get_table(self, complete: bool) -> CostTable:
        if complete not in self._tables:
            net, subnets = self._net, self._subnets
            closing = ScaledCosts(net.costs.log, net.costs.get_closing_costs(False))
            pairs = zip(subnets, divide_costs(net, subnets, closing), strict=True)
            row = np.concatenate([*(trim_graph(net, g, own.model)[1] for g, own in pairs), [0]])
            self._tables[False] = self._tables[True]._replace(last_row=row)
        return self._tables[complete]

    def _search_batch(self, batch: Batch) -> tuple[BatchResult, Workspace]:
        net, space = self._net, self._space
        table, potentials = self._get_table(batch.complete), self._potentials[batch.complete]
        if len(potentials):
            table = table._replace(
                last_row=np.append(table.last_row, potentials @ net.final),
                increments=np.hstack([table.increments, compute_event_bounds(net, potentials)]),
            )
        model_costs = np.array([net.costs.model, net.costs.get_closing_costs(batch.complete)])
        costs = SearchCosts(net.costs.log, model_costs, self._is_greedy, potentials.T.copy())
        # A wide state counts as several, so that the limit on states also limits memory.
        budgets = batch.budgets // (1 + space.endpoints.shape[1] // _ENTRIES_PER_STATE) + 1
        work = allocate_workspace(net, space, table, batch.lengths.max(), budgets.max())
        traces = batch.starts, batch.labels, budgets, batch.complete, batch.costs_only

        def run_search(out: BatchResult) -> int:
            # A repeated run needs an empty hash table.
            fresh = work._replace(slots=allocate_slots(len(work.states)))
            return search_traces(net.arrays, space, table, costs, fresh, *traces, out)

        return collect_moves(net, batch, run_search), work

    def _learn_potentials(self, batch: Batch) -> None:
        """Run short searches and solve for potentials where they fail, while that helps."""
        batch = batch.assign_budgets(_PROBE_STATES_PER_EVENT, batch.budgets.max())
        batch, unimproved_count = batch._replace(costs_only=True), 0
        for trace in range(len(batch.variants)):
            unimproved_count += 1
            while self._add_potentials(batch.select_traces(np.array([trace]))):
                unimproved_count = 0
            if unimproved_count == _MAX_UNIMPROVED_TRACES:
                return

    def _add_potentials(self, single: Batch) -> bool:
        """Search one trace. If that fails, keep potentials that raise its states' bounds."""
        if len(self._potentials[single.complete]) >= _MAX_POTENTIAL_COUNT:
            return False
        result, work = self._search_batch(single)
        if result.costs[0] != BUDGET_EXCEEDED:
            return False
        net, space = self._net, self._space
        sample = np.linspace(0, work.state_count[0] - 1, _SAMPLED_STATE_COUNT).astype(int)
        states = work.states[sample]
        markings, events = decode_markings(space, states), states[:, -1]
        counts = np.array(
            [np.bincount(single.labels[event:], minlength=net.label_count + 1) for event in events]
        )

        def compute_bounds(potentials: Integers) -> Integers:
            remaining = counts @ compute_event_bounds(net, potentials)
            return potentials @ (net.final - markings).T + remaining.T

        subnet_bounds = work.rows[events[:, None], states[:, : space.subnet_count]].sum(axis=1)
        subnet_bounds += work.rows[events, self.marking_count]
        known = self._potentials[single.complete]
        before = np.vstack([subnet_bounds, compute_bounds(known)]).max(axis=0)
        solved = solve_potentials(
            net, net.costs.get_closing_costs(single.complete), markings, counts
        )
        # A gain of a few deviations prunes a state as well as a larger one does.
        all_costs = np.append(net.costs.log, net.costs.model[net.labels < net.label_count])
        deviation_costs = all_costs[all_costs > 0].tolist() or [net.costs.model.max()]
        gains = np.minimum(compute_bounds(solved) - before, 4 * max(deviation_costs))
        best_gains, kept = np.zeros_like(before), []
        for potential, gain in zip(solved, gains, strict=True):
            if (gain - best_gains).max() >= min(deviation_costs) // 2:
                best_gains = np.maximum(best_gains, gain)
                kept.append(potential)
        self._potentials[single.complete] = np.vstack([self._potentials[single.complete], *kept])
        return bool(kept)
