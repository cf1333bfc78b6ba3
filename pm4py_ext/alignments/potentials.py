"""Lower bounds from the marking equation, for nets with unbounded places.

A potential assigns a value to a token in each place, such that no model move gains more value than
it costs. The value that a marking lacks, less what the remaining events can gain for free, is then
a lower bound. Potentials solve the dual of the marking equation, so one found for a single state
holds for every state of every trace. Places with a reset arc do not obey the equation and get 0.
"""

import numpy as np

from pm4py_ext.alignments.kernels import Integers
from pm4py_ext.alignments.semantics import CostedNet

# A marking that cannot finish has no optimal potential, so an arc's value is capped at this
# multiple of the largest cost.
_MAX_ARC_VALUE = 100
# The solver sees costs of at most _COST_BITS bits, of which _FRACTION_BITS are after the point.
_COST_BITS, _FRACTION_BITS = 30, 16
_INFEASIBLE = 2


def is_marking_equation_feasible(net: CostedNet) -> bool:
    """Whether any firing counts, even fractional ones, turn the initial into the final marking."""
    from scipy.optimize import linprog

    places = ~net.is_reset_place
    change = (net.final - net.initial)[places]
    if len(net.labels) == 0 or not change.any():
        return not change.any()
    result = linprog(np.ones(len(net.labels)), A_eq=net.effect.T[places], b_eq=change)
    return result.status != _INFEASIBLE


def solve_potentials(
    net: CostedNet, move_costs: Integers, markings: Integers, label_counts: Integers
) -> Integers:
    """The optimal potential for each marking, given the count of remaining events by label."""
    from scipy import sparse
    from scipy.optimize import linprog

    place_count, visible = len(net.initial), np.flatnonzero(net.labels < net.label_count)
    largest = int(max(net.costs.model.max(initial=1), net.costs.log.max()))
    shift, scale = max(largest.bit_length() - _COST_BITS, 0), 2**_FRACTION_BITS
    effect = sparse.csr_array(net.effect)
    matches = net.labels[visible, None] == np.arange(net.label_count + 1)
    constraints = sparse.block_array(
        [[effect, None], [effect[visible], sparse.csr_array(matches, dtype=int)]]
    )
    limit = _MAX_ARC_VALUE * (largest >> shift) / scale / np.abs(net.effect).max(initial=1)
    bounds = [(0, 0) if is_reset else (-limit, limit) for is_reset in net.is_reset_place]
    bounds += [(None, cost) for cost in (net.costs.log >> shift) / scale]
    # One call for all the markings is much faster than a call for each.
    result = linprog(
        -np.hstack([net.final - markings, label_counts]).ravel(),
        A_ub=sparse.block_diag([constraints] * len(markings)),
        b_ub=np.tile(np.append((move_costs >> shift) / scale, 0 * visible), len(markings)),
        bounds=bounds * len(markings),
    )
    if not result.success:
        return np.empty((0, place_count), dtype=np.int64)
    values = result.x.reshape(len(markings), -1)[:, :place_count]
    potentials = np.rint(values * scale).astype(np.int64) << shift
    # The check is in integers, so that rounding cannot make a bound inadmissible.
    return potentials[(potentials @ net.effect.T <= move_costs).all(axis=1)]


def compute_event_bounds(net: CostedNet, potentials: Integers) -> Integers:
    """The least that an event adds to each potential's bound, with a row for each label."""
    bounds = np.repeat(np.append(net.costs.log, 0)[:, None], len(potentials), axis=1)
    np.minimum.at(bounds, net.labels, -net.effect @ potentials.T)
    return bounds[:-1]
