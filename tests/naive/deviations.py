"""Deviations recounted case by case from the public alignments."""

from collections import Counter, defaultdict


def count_deviations(alignments):
    """For each (activity, kind), the number of deviations by case id."""
    counts = defaultdict(dict)
    for case in alignments:
        log_moves = Counter(event for event, label in case["alignment"] if label == ">>")
        model_moves = Counter(
            label for event, label in case["alignment"] if event == ">>" and label is not None
        )
        by_kind = {
            "out of order": log_moves & model_moves,
            "inserted": log_moves - model_moves,
            "skipped": model_moves - log_moves,
        }
        for kind, activities in by_kind.items():
            for activity, count in activities.items():
                counts[activity, kind][case["case_id"]] = count
    return dict(counts)
