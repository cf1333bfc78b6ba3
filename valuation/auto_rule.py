"""How far "auto" leads "sequential" on unseen cases. Run: python -m valuation.auto_rule

The pool always comes from a log's earlier period. The references come from the same period, from
the later one, or from the longer half of the later one, which is plainly another population.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd

import pm4py_ext as px
from benchmarks.public_data import load_public_log
from valuation.allocations import allocate_roles, split_periods

LOGS = {
    "bpic2012": "complete",
    "sepsis": None,
    "helpdesk": None,
    "bpic2020_domestic": None,
    "bpic2015_2": None,
    "road_traffic": None,
}
# Seeds that played no part in designing the rule.
FIRST_SEED = 1000


def select_longer_half(log):
    return log.select_cases(np.argsort(log.lengths, kind="stable")[log.case_count // 2 :])


def measure_efficiencies(log, allocations):
    earlier, later = split_periods(log)
    populations = {
        "same": ("earlier", later),
        "later": ("later", later),
        "later, long": ("later", select_longer_half(later)),
    }
    for (name, (period, others)), seed in product(populations.items(), range(allocations)):
        roles = allocate_roles(
            earlier, others, FIRST_SEED + seed, min(128, earlier.case_count // 20)
        )
        for weighting in ("case", "transition"):
            table = px.compare_acquisition_rules(
                roles.candidates,
                roles.archive,
                roles.calibration[period],
                roles.test[period],
                rules=["sequential", "auto", "oracle"],
                weighting=weighting,
                random_batches=1,
            )
            yield {"reference": name, "weighting": weighting, **100 * table["efficiency"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--allocations", type=int, default=30)
    allocations = parser.parse_args().allocations
    for name, lifecycle in LOGS.items():
        runs = pd.DataFrame(measure_efficiencies(load_public_log(name, lifecycle), allocations))
        runs["lead"] = runs["auto"] - runs["sequential"]
        groups = runs.groupby(["reference", "weighting"], sort=False)
        table = groups.mean().assign(standard_error=groups["lead"].sem())
        print(f"\n{name}: mean share of the ceiling (%) over {allocations} allocations")
        print(table.round(2).to_string(), flush=True)


if __name__ == "__main__":
    main()
