"""Shapley values of an archive's cases: exactly, by integration, and by sampling orders."""

import numpy as np
import pandas as pd
from scipy import sparse

from pm4py_ext._progress import create_progress_bar
from pm4py_ext.logs.sequences import find_variants
from pm4py_ext.valuation.objective import Objective
from pm4py_ext.valuation.transitions import CountedTraces, Floats, find_terms

# The trapezoid rule on these smooth integrands is then good to about 1e-10.
_STEP = 0.3
_TAIL = 3.6


def integrate_shapley(empty: Objective, archive: CountedTraces) -> Floats:
    """The Shapley value of a case of each variant. `empty` is the objective without an archive.

    The utility is a weighted sum of `log(prior + S)`, where S adds up the cases' counts of one
    counter, so each counter is a game of its own. A case with count c adds

        log(1 + c / (prior + S)) = integral of exp(-t (prior + S)) (1 - exp(-t c)) / t over t > 0.

    Its Shapley value is the mean of this when each other case is present with one probability p,
    uniform on (0, 1) (Owen, "Multilinear Extensions of Games"). Given p the cases are independent,
    and the mean of exp(-t S) is a product over them. Two integrals are left, over p and t.
    """
    relevant = np.flatnonzero(empty.weights)
    terms = find_terms(archive.counts[:, relevant])
    counts, count_of_term = np.unique(terms.count, return_inverse=True)
    case_counts = sparse.csr_array(
        (archive.frequencies @ terms.of_variant, (terms.counter, count_of_term)),
        shape=(len(relevant), len(counts)),
    )
    # Counters with the same prior and the same numbers of cases by count are the same game. In a
    # log with many rare transitions nearly all are.
    prior = empty.smoothed[relevant]
    kinds = 2 * (case_counts.data.astype(np.int64) * len(counts) + case_counts.indices)
    kinds += np.repeat(prior > prior.min(), np.diff(case_counts.indptr))
    game = find_variants(case_counts.indptr.astype(np.int64), pd.factorize(kinds)[0]).of_case
    examples = np.unique(game, return_index=True)[1]
    shares = _solve_games(prior[examples], case_counts[examples], counts)
    weights = empty.weights[relevant][terms.counter]
    return terms.of_variant @ (weights * shares[game[terms.counter], count_of_term])


def _solve_games(prior: Floats, case_counts: sparse.csr_array, counts: Floats) -> Floats:
    """The share of a case in each game (row), by its count (column)."""
    largest = (prior + case_counts @ counts).max()
    log_times, time_weights = _compute_quadrature_nodes(
        -np.log(largest) - 1, np.log(30 / prior.min())
    )
    times = np.exp(log_times)
    exposure, decay = np.outer(counts, times), np.outer(prior, times)
    own = -np.expm1(-exposure) * time_weights

    shares = np.zeros(case_counts.shape)
    for log_odds, weight in zip(
        *_compute_quadrature_nodes(-np.log1p(case_counts.sum(axis=1).max()) - 2, 3), strict=True
    ):
        log_present, log_absent = -np.logaddexp(0, -log_odds), -np.logaddexp(0, log_odds)
        log_factors = np.logaddexp(log_absent, log_present - exposure)
        product = np.exp(case_counts @ log_factors - decay)
        # The case's own factor is taken out of the product again.
        shares += product @ (weight * own * np.exp(log_present + log_absent - log_factors)).T
    return shares


def _compute_quadrature_nodes(low: float, high: float) -> tuple[Floats, Floats]:
    """Points and weights for integrating over all reals: even within the bounds, then sparse."""
    even = np.arange(low - _TAIL, high + _TAIL, _STEP)
    below, above = np.exp(low - even), np.exp(even - high)
    return even - below + above, _STEP * (1 + below + above)


def sample_shapley(
    empty: Objective,
    archive: CountedTraces,
    permutations: int,
    seed: int,
    show_progress_bar: bool | None,
) -> tuple[Floats, Floats]:
    """For each variant, the mean increment over random orders, and its standard error."""
    rng = np.random.default_rng(seed)
    mean, squares = np.zeros((2, len(archive.frequencies)))
    for index in create_progress_bar(
        range(permutations), description="Orders", show=show_progress_bar
    ):
        arrivals = rng.permutation(archive.variant_of_case)
        increments = empty.compute_sequential_increments(archive.counts[arrivals])
        # Equal cases have equal values, so each order gives one average for all of them.
        draw = np.bincount(arrivals, increments, minlength=len(mean)) / archive.frequencies
        deviation = draw - mean
        mean += deviation / (index + 1)
        squares += deviation * (draw - mean)
    return mean, np.sqrt(squares / (permutations - 1) / permutations)
