"""Shrinkage of the reference towards the other cases, with a cross-validated weight."""

import numpy as np

from pm4py_ext.valuation.objective import Objective
from pm4py_ext.valuation.problem import ARCHIVE, POOL, REFERENCE, TRAINING, Problem
from pm4py_ext.valuation.transitions import Floats

_SHARE_GRID_SIZE = 21


def shrink_reference(problem: Problem, added_transitions: float) -> tuple[Objective, float]:
    """The objective to search on, and the share of its weight that is not the reference's."""
    objective = problem.build_objective()
    others = {
        id(problem.logs[role]): problem.compute_mass(role)
        for role in (POOL, ARCHIVE, TRAINING)
        if role in problem.logs and problem.logs[role] is not problem.logs[REFERENCE]
    }
    other_total = sum(total for _, total in others.values())
    if not other_total or problem.traces[REFERENCE].informative_frequencies.sum() < 2:
        return objective, 0.0
    other = np.sum([mass for mass, _ in others.values()], axis=0) / other_total
    # At most, another case weighs as much as one of the reference.
    max_share = other_total / (other_total + problem.compute_mass(REFERENCE)[1])
    shares = np.linspace(0, max_share, _SHARE_GRID_SIZE)
    size = problem.traces[ARCHIVE].transition_count + added_transitions
    share = float(shares[np.argmax(_compute_held_out_scores(problem, other, shares, size))])
    weights = (1 - share) * objective.weights + share * problem.counters.signs * other
    return Objective(weights, objective.smoothed), share


def _compute_held_out_scores(
    problem: Problem, other: Floats, shares: Floats, size: float
) -> list[float]:
    """For each share, the log likelihood of the reference's cases, each left out in turn.

    A search for the mixture approaches the model with `size` transitions in its proportions, so
    that model is scored, and no search has to be run.
    """
    reference = problem.traces[REFERENCE]
    mass, total = problem.compute_mass(REFERENCE)
    entries = reference.counts.tocoo()
    variant, counter = entries.row, entries.col
    weight = reference.compute_transition_weights(problem.options.weighting)[variant]
    own = weight * entries.data
    rest = np.maximum(mass[counter] - own, 0) / (total - weight * reference.transitions[variant])
    scored = own * reference.frequencies[variant] * problem.counters.signs[counter]
    unpooled = problem.counters.compute_prior(problem.options.alpha)[counter] + size * rest
    towards_other = size * (other[counter] - rest)
    return [float(scored @ np.log(unpooled + share * towards_other)) for share in shares]
