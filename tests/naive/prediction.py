"""Slow, literal versions of the suffix predictor's fast paths."""

import math
from collections import Counter


def compute_dls(left, right):
    """One less the optimal-string-alignment distance over the longer length."""
    table = {}
    for i in range(len(left) + 1):
        for j in range(len(right) + 1):
            if not i or not j:
                table[i, j] = i + j
                continue
            replaced = table[i - 1, j - 1] + (left[i - 1] != right[j - 1])
            table[i, j] = min(replaced, table[i - 1, j] + 1, table[i, j - 1] + 1)
            if i > 1 and j > 1 and (left[i - 1], left[i - 2]) == (right[j - 2], right[j - 1]):
                table[i, j] = min(table[i, j], table[i - 2, j - 2] + 1)
    return 1 - table[len(left), len(right)] / max(len(left), len(right), 1)


def compute_expected_dls(candidate, weighted):
    return sum(w * compute_dls(candidate, other) for other, w in weighted.items()) / sum(
        weighted.values()
    )


def iterate_single_edits(sequence, labels):
    for place in range(len(sequence) + 1):
        before, after = sequence[:place], sequence[place:]
        yield before + after[1:]
        for label in labels:
            yield (*before, label, *after)
            yield (*before, label, *after[1:])


def apply_paper_mask(probabilities, decision, strength, step):
    """The guided distribution, for dicts from label to probability."""
    power = strength * math.exp(-0.1 * step)
    weights = {
        a: p * (0.001 + 0.999 * decision.get(a, 0)) ** power for a, p in probabilities.items()
    }
    return {label: weight / sum(weights.values()) for label, weight in weights.items()}


def compute_semantic_loss(probabilities, decisions, truths):
    terms = []
    for predicted, decision, truth in zip(probabilities, decisions, truths, strict=True):
        admissible = [label for label, probability in enumerate(decision) if probability >= 0.2]
        if truth in admissible:
            terms.append(-math.log(sum(predicted[label] for label in admissible)))
    return sum(terms) / len(terms)


def search_beams(predict_next, width, end, max_suffix_length):
    """`predict_next(generated)` lists the probability of each label."""
    beams = [((), 1.0)]
    for _ in range(max_suffix_length):
        extended = []
        for generated, probability in beams:
            if generated[-1:] == (end,):
                extended.append((generated, probability))
            else:
                following = enumerate(predict_next(generated))
                extended += [((*generated, label), probability * p) for label, p in following if p]
        beams = sorted(extended, key=lambda beam: -beam[1])[:width]
    return tuple(label for label in beams[0][0] if label != end)


def find_most_frequent_suffixes(traces, prefix):
    """The suffixes that tie for most frequent after the longest known context."""
    for memory in (3, 2, 1, 0):

        def get_context(events, memory=memory):
            return (None, None, *events)[::-1][:memory]

        seen = Counter(
            tuple(trace[cut:])
            for trace in traces
            for cut in range(1, len(trace))
            if get_context(trace[:cut]) == get_context(prefix)
        )
        if seen:
            return {suffix for suffix, count in seen.items() if count == max(seen.values())}
    return {()}


def compute_split_gain(targets, is_left):
    """What a split removes from the squared error, up to a constant."""
    return sum(
        (side.sum(axis=0) ** 2).sum() / len(side) for side in (targets[is_left], targets[~is_left])
    )


def find_best_gain(rows, targets, min_leaf_size):
    """The highest gain of any split of any column."""
    splits = (column <= value for column in rows.T for value in set(column))
    return max(
        compute_split_gain(targets, is_left)
        for is_left in splits
        if min_leaf_size <= is_left.sum() <= len(rows) - min_leaf_size
    )


def find_leaf(trees, node, row):
    while trees.children[node, 0] >= 0:
        node = trees.children[node, int(row[trees.columns[node]] > trees.thresholds[node])]
    return node
