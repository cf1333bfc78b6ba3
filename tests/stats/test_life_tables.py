import numpy as np

from pm4py_ext.stats.life_tables import BIN_COUNT, count_at_risk, estimate_hazards


def test_a_certain_event_leaves_a_positive_survival_under_any_chain_of_priors():
    event_counts, hazards = np.zeros((2, 1, BIN_COUNT))
    event_counts[0, 1] = 1e7
    for _ in range(6):
        hazards = estimate_hazards(
            event_counts, count_at_risk(event_counts, 0 * hazards, 0), hazards
        )
    assert 0 < np.prod(1 - hazards) < 1e-6
