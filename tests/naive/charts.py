"""The block chart, its distance and its permutation test, straight from their definitions.

A model is a dict from block word to exact weight.
"""

import math
from collections import Counter, defaultdict
from fractions import Fraction
from itertools import combinations, pairwise

from pm4py_ext import END, START


def compute_continuation_laws(model):
    """For each history, the law of all that follows it."""
    masses = defaultdict(Counter)
    for word, weight in model.items():
        whole = (START, *word, END)
        for cut in range(1, len(whole) + 1):
            masses[whole[:cut]][whole[cut:]] += Fraction(weight)
    return {history: normalize_counts(rests) for history, rests in masses.items()}


def normalize_counts(counts):
    return {key: count / sum(counts.values()) for key, count in counts.items()}


def find_state(history, all_laws, memory):
    for length in range(1, len(history) + 1):
        suffix = history[-length:]
        ending = [[law for h, law in laws.items() if h[-length:] == suffix] for laws in all_laws]
        if length == memory or all(law == laws[0] for laws in ending for law in laws):
            return suffix
    raise AssertionError("A whole history is always safe.")


def count_flows(models, memory):
    """For each model, the weight of each step, by state and next state."""
    all_laws = [compute_continuation_laws(model) for model in models]
    charts = []
    for model in models:
        chart = defaultdict(Counter)
        for word, weight in model.items():
            whole = (START, *word, END)
            path = [find_state(whole[: cut + 1], all_laws, memory) for cut in range(len(whole))]
            for state, following in pairwise([*path, (START,)]):
                chart[state][following] += Fraction(weight)
        charts.append(dict(chart))
    return charts


def get_row(chart, state, geometry="angle"):
    counts = chart.get(state, {(END,): Fraction(1)})
    return normalize_counts(dict.fromkeys(counts, Fraction(1)) if geometry == "support" else counts)


def compute_angle(p, q):
    if p == q:
        return 0.0
    return 2 * math.acos(min(1, sum(math.sqrt(p[key] * q.get(key, 0)) for key in p)))


def compute_distances(models, memory=1, rows="uniform", geometry="angle"):
    charts = count_flows(models, memory)
    states = set().union(*charts)
    visits = [normalize_counts({s: sum(steps.values()) for s, steps in c.items()}) for c in charts]

    def compute_distance(i, j):
        total = 0.0
        for state in states:
            share = (visits[i].get(state, 0) + visits[j].get(state, 0)) / 2
            square = (
                compute_angle(
                    get_row(charts[i], state, geometry), get_row(charts[j], state, geometry)
                )
                ** 2
            )
            total += square * (share if rows == "visits" else 1 / len(states))
        return math.sqrt(total)

    return [[compute_distance(i, j) for j in range(len(models))] for i in range(len(models))]


def run_exact_test(first, second):
    """The noise and the p-value of two lists of words, over every way to deal them."""
    pooled = [*first, *second]

    def compute_distance(chosen):
        sides = [Counter(), Counter()]
        for position, word in enumerate(pooled):
            sides[position not in chosen][tuple(word)] += 1
        return compute_distances(sides, rows="visits")[0][1]

    observed = compute_distance(range(len(first)))
    null = [compute_distance(chosen) for chosen in combinations(range(len(pooled)), len(first))]
    return sum(null) / len(null), sum(value >= observed - 1e-7 for value in null) / len(null)
