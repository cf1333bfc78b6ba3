"""pyDVL on our utility. It needs NumPy 1, so benchmarks/valuation.py runs this in another Python.

Arguments: an .npz file with `counts` (case, activity, next activity) and `reference` (activity,
next activity), and a number of permutations, 0 for leave-one-out. Prints JSON.
"""

import json
import sys
import time

import numpy as np
from pydvl.valuation import Dataset, LOOValuation, MinUpdates, PermutationSampler, ShapleyValuation
from pydvl.valuation.utility.base import UtilityBase


class MarkovUtility(UtilityBase):
    """Retraining at its cheapest: the cases are counted beforehand, and only added up here."""

    def __init__(self, counts, reference):
        self.counts, self.reference = counts, reference
        self.untrained = self.score_cases([])

    def score_cases(self, cases):
        smoothed = self.counts[cases].sum(axis=0) + 0.5
        return (self.reference * np.log(smoothed / smoothed.sum(axis=1, keepdims=True))).sum()

    def __call__(self, sample):
        if sample is None or not len(sample.subset):
            return 0.0
        return self.score_cases(sample.subset) - self.untrained


def main():
    data, permutations = np.load(sys.argv[1]), int(sys.argv[2])
    utility = MarkovUtility(data["counts"], data["reference"])
    if permutations:
        valuation = ShapleyValuation(utility, PermutationSampler(seed=0), MinUpdates(permutations))
    else:
        valuation = LOOValuation(utility)
    cases = np.arange(len(utility.counts))
    start = time.perf_counter()
    result = valuation.fit(Dataset(cases[:, None], cases)).result
    seconds = time.perf_counter() - start
    values = result.values[np.argsort(result.indices)]
    print(json.dumps({"seconds": seconds, "values": values.tolist()}))


if __name__ == "__main__":
    main()
