"""Trace valuation by its definitions: count, retrain and score again. A log is a list of traces."""

from collections import Counter
from itertools import pairwise, permutations, product
from math import factorial, log

UNKNOWN, START, END = ("unknown",), ("start",), ("end",)


class MarkovModel:
    """The smoothed model over a fixed vocabulary."""

    def __init__(
        self, vocabulary, weighting="case", alpha=0.5, order=1, unknown_label=True, boundaries=False
    ):
        self.vocabulary, self.weighting, self.alpha = set(vocabulary), weighting, alpha
        self.order, self.boundaries = order, boundaries
        self.outcomes = [*self.vocabulary, *[UNKNOWN] * unknown_label, *[END] * boundaries]

    @classmethod
    def from_logs(cls, *logs, **options):
        return cls({a for traces in logs for trace in traces for a in trace}, **options)

    def list_transitions(self, trace):
        events = [a if a in self.vocabulary else UNKNOWN for a in trace]
        if self.boundaries:
            events = [START, *events, END]
        return [
            (tuple(events[max(0, i - self.order) : i]), events[i]) for i in range(1, len(events))
        ]

    def count_transitions(self, traces):
        return Counter(step for trace in traces for step in self.list_transitions(trace))

    def build_predictor(self, counts):
        def predict_probability(context, following):
            row = sum(counts[context, outcome] + self.alpha for outcome in self.outcomes)
            return (counts[context, following] + self.alpha) / row

        return predict_probability

    def compute_mass(self, reference):
        mass = Counter()
        for steps in map(self.list_transitions, reference):
            for step in steps:
                mass[step] += 1 / len(steps) if self.weighting == "case" else 1
        return {step: weight / mass.total() for step, weight in mass.items()}

    def score_counts(self, counts, reference):
        predict_probability = self.build_predictor(counts)
        return sum(
            weight * log(predict_probability(*step))
            for step, weight in self.compute_mass(reference).items()
        )

    def compute_utility(self, archive, reference):
        return self.score_counts(self.count_transitions(archive), reference)

    def compute_gain(self, batch, archive, reference):
        return self.compute_utility([*archive, *batch], reference) - self.compute_utility(
            archive, reference
        )

    def compute_conditionals(self, reference):
        mass = self.compute_mass(reference)
        return {
            step: weight / sum(other for (context, _), other in mass.items() if context == step[0])
            for step, weight in mass.items()
        }

    def compute_entropy(self, reference):
        mass = self.compute_mass(reference)
        return -sum(mass[step] * log(p) for step, p in self.compute_conditionals(reference).items())

    def compute_ceiling(self, archive, reference):
        mass, predict_probability = (
            self.compute_mass(reference),
            self.build_predictor(self.count_transitions(archive)),
        )
        conditionals = self.compute_conditionals(reference)
        return sum(
            mass[step] * log(p / predict_probability(*step)) for step, p in conditionals.items()
        )

    def score_with_fractions(self, archive, reference, *scaled_traces):
        """The utility after adding real multiples of traces, for finite differences."""
        counts = self.count_transitions(archive)
        for scale, trace in scaled_traces:
            for step in self.list_transitions(trace):
                counts[step] += scale
        return self.score_counts(counts, reference)

    def compute_pair_bound(self, first, second, archive, reference):
        mass = self.compute_mass(reference)
        old, a, b = (
            self.count_transitions(archive),
            self.count_transitions([first]),
            self.count_transitions([second]),
        )

        def compute_row(counts, context):
            return sum(counts[context, outcome] for outcome in self.outcomes)

        prior = self.alpha * len(self.outcomes)
        return sum(
            weight * a[x, y] * b[x, y] / (old[x, y] + self.alpha) ** 2
            + weight * compute_row(a, x) * compute_row(b, x) / (compute_row(old, x) + prior) ** 2
            for (x, y), weight in mass.items()
        )

    def compute_oscillation(self, first, second, archive):
        """The range, over all cells, of the log ratio of the models with two batches."""
        a, b = (
            self.count_transitions([*archive, *first]),
            self.count_transitions([*archive, *second]),
        )
        p, q = self.build_predictor(a), self.build_predictor(b)
        cells = product({context for context, _ in [*a, *b]}, self.outcomes)
        ratios = [0, *(log(p(*cell) / q(*cell)) for cell in cells)]
        return max(ratios) - min(ratios)

    def compute_shapley_values(self, archive, reference):
        values = [0.0] * len(archive)
        for arrival in permutations(range(len(archive))):
            for index, case in enumerate(arrival):
                earlier = [archive[other] for other in arrival[:index]]
                values[case] += self.compute_gain([archive[case]], earlier, reference)
        return [value / factorial(len(archive)) for value in values]

    def select_sequentially(self, candidates, archive, reference, costs, budget, fill):
        """The positions of the candidates taken, in order."""
        taken, gains, spent = [], [0.0], 0
        while not (fill and spent >= budget):
            selected = [candidates[case] for case in taken]
            increments = {
                case: self.compute_gain([trace], [*archive, *selected], reference)
                for case, trace in enumerate(candidates)
                if case not in taken and (fill or spent + costs[case] <= budget)
            }
            if not increments:
                break
            best = max(increments, key=lambda case: round(increments[case] / costs[case], 13))
            taken.append(best)
            gains.append(gains[-1] + increments[best])
            spent += costs[best]
        return taken if fill else taken[: gains.index(max(gains))]


def compute_descriptors(trace):
    length, distinct = len(trace), len(set(trace))
    shares = [count / length for count in Counter(trace).values()]
    return [
        log(1 + length),
        log(1 + distinct),
        -sum(share * log(share) for share in shares),
        sum(a == b for a, b in pairwise(trace)) / max(length - 1, 1),
        (length - distinct) / length,
        len(set(pairwise(trace))) / distinct,
        max(shares),
    ]
