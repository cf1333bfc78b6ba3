"""Feature selection and encoding for the trees of one decision model."""

import numpy as np
from numpy.typing import NDArray

from pm4py_ext.discovery.conditions import Terms
from pm4py_ext.discovery.examples import Examples, find_varying_columns, sample_evenly
from pm4py_ext.discovery.models import Input, find_levels, read_inputs
from pm4py_ext.features.target_encoding import (
    encode_levels,
    encode_out_of_fold,
    fit_target_encoding,
)

MAX_INPUT_COUNT = 48
# A category's commonest levels get indicators. With more levels, it is also target encoded for its
# commonest classes.
_MAX_INDICATORS, _MAX_ENCODED_CLASSES = 8, 4
_SCREENING_BIN_COUNT, _MAX_SCREENING_ROWS = 8, 4000
# A number whose distinct values have this many rows on average is also encoded as a category.
_MIN_ROWS_PER_VALUE = 100


def select_inputs(
    examples: Examples, sums: list[Terms]
) -> tuple[tuple[Input, ...], NDArray[np.float32]]:
    """The inputs most associated with the targets, and a row of training values for each.

    Target encodings are out of fold. CatBoost's own would let a row learn from its case's others.
    """
    states, targets = examples.states, examples.targets
    class_count = int(targets.max()) + 1
    indicators = targets[:, None] == np.arange(
        min(_MAX_ENCODED_CLASSES, class_count - (class_count == 2))
    )
    inputs = [Input(terms) for terms in sums]
    encoded_inputs: list[Input] = []
    encoded_values = [np.empty((0, len(targets)), dtype=np.float32)]
    for column in find_varying_columns(states):
        terms, feature = ((column, 1),), examples.features[column]
        values, levels = states[:, column], None
        if feature.categories is None:
            inputs.append(Input(terms))
            levels = _find_recurring_values(values) if feature.is_recorded else None
            if levels is None:
                continue
            values = find_levels(levels, values)
        category_count = len((feature.categories or ()) if levels is None else levels)
        codes, size = encode_levels(values, category_count), category_count + 2
        counts = np.bincount(codes, minlength=size)
        used_count = np.count_nonzero(counts)
        if levels is None:
            indicator_count = min(used_count - (used_count == 2), _MAX_INDICATORS)
            for code in np.argsort(-counts, kind="stable")[:indicator_count]:
                inputs.append(Input(terms, (np.arange(size) == code).astype(np.float32)))
        if used_count > _MAX_INDICATORS:
            tables = fit_target_encoding(codes, size, indicators).T.astype(np.float32, order="C")
            encoded_inputs += [Input(terms, table, levels) for table in tables]
            encoded = encode_out_of_fold(codes, size, indicators, examples.folds)
            encoded_values.append(encoded.T.astype(np.float32))

    matrix = np.vstack([read_inputs(tuple(inputs), states), *encoded_values])
    inputs += encoded_inputs
    selected = _screen_inputs(matrix, targets)
    return tuple(inputs[index] for index in selected), matrix[selected]


def _find_recurring_values(values: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """The distinct values, if they are few enough to be prices or article numbers.

    Adjacent ones can have unrelated outcomes, which thresholds separate slowly.
    """
    known = values[~np.isnan(values)]
    levels = np.unique(known)
    return levels if 0 < len(levels) * _MIN_ROWS_PER_VALUE <= len(known) else None


def _screen_inputs(matrix: NDArray[np.float32], targets: NDArray[np.intp]) -> NDArray[np.intp]:
    """The indices of the best distinct rows of `matrix`, in ascending order."""
    first_indices = {row.tobytes(): index for index, row in reversed(list(enumerate(matrix)))}
    indices = np.array(sorted(first_indices.values()), dtype=np.intp)
    # CatBoost refuses a table in which nothing varies at its own precision.
    indices = indices[find_varying_columns(matrix[indices].T)]
    if len(indices) <= MAX_INPUT_COUNT:
        return indices
    rows = sample_evenly(len(targets), _MAX_SCREENING_ROWS)
    scores = _score_associations(matrix[indices][:, rows], targets[rows])
    return np.sort(indices[np.argsort(-scores, kind="stable")[:MAX_INPUT_COUNT]])


def _score_associations(
    matrix: NDArray[np.float32], targets: NDArray[np.intp]
) -> NDArray[np.float64]:
    """Pearson's chi-squared between each binned row and `targets`, less its degrees of freedom."""
    edges = np.sort(matrix, axis=1)[:, :: len(targets) // _SCREENING_BIN_COUNT + 1]
    bins = (~np.isnan(matrix)).astype(np.uint8)
    for edge in edges.T:
        bins += matrix > edge[:, None]
    shape = len(matrix), _SCREENING_BIN_COUNT + 2, int(targets.max()) + 1
    cells = (np.arange(shape[0])[:, None] * shape[1] + bins) * shape[2] + targets
    table = np.bincount(cells.ravel(), minlength=np.prod(shape)).reshape(shape)
    sizes, totals = table.sum(axis=2, keepdims=True), table.sum(axis=1, keepdims=True)
    expected = sizes * totals / len(targets)
    statistics = ((table - expected) ** 2 / np.maximum(expected, 1e-9)).sum(axis=(1, 2))
    return statistics - (np.count_nonzero(sizes, axis=(1, 2)) - 1) * (shape[2] - 1)
