"""The sequence with the highest expected DLS against weighted others (minimum Bayes risk).

The search starts from the best of the most probable sequences, and applies edits while they help.
Distance tables from both ends score every possible edit in one pass, which no library offers.

Sequences are laid side by side in blocks of `_LANES`, position by position, so that the inner
loops compile to vector instructions. Shorter ones are padded with a symbol that is free to skip.
"""

import numpy as np
from numpy.typing import NDArray

from pm4py_ext._compiling import compile_kernel

Shorts = NDArray[np.int16]
Codes = NDArray[np.int32]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

MAX_EDIT_COUNT = 12
_INITIAL_CANDIDATE_COUNT = 6
_LANES = 32
# The same as an unsigned offset: checks for negative indices would stop the vectorising.
_LANE_OFFSET = np.uint64(_LANES)
_PADDING = -1
_INFINITE_COST = 2**14
_TOLERANCE = 1e-9
# Edits insert only the most probable labels, so that a set of them fits in one integer.
_EDIT_LABEL_COUNT = 16
# Bounds the time for very long suffixes, which get fewer edits.
_MAX_CELL_COUNT = 3 * 10**7
_REPLACE, _INSERT, _DELETE = range(3)


@compile_kernel(nogil=True)
def find_consensus(
    codes: Codes,
    starts: Integers,
    lengths: Integers,
    weights: Floats,
    label_weights: Floats,
    best: Codes,
) -> int:
    """Write the consensus of slices of `codes`, shortest first, to `best`. Returns its length.

    `label_weights` is scratch space with an item for each label.
    """
    blocks = (len(starts) - 1) // _LANES + 1
    # The sequences, and the same read backwards after their padding.
    symbols = np.full((2, blocks, (lengths[-1] + 1) * _LANES), _PADDING, np.int16)
    shares, sizes = np.zeros((blocks, _LANES)), np.zeros((blocks, _LANES), np.int64)
    widths = np.zeros(blocks, np.int64)
    label_weights[:] = 0
    for member in range(len(starts)):
        block, lane = divmod(member, _LANES)
        widths[block] = lengths[min((block + 1) * _LANES, len(starts)) - 1]
        shares[block, lane], sizes[block, lane] = weights[member], lengths[member]
        for position in range(lengths[member]):
            code = codes[starts[member] + position]
            symbols[0, block, (position + 1) * _LANES + lane] = code
            symbols[1, block, (widths[block] - position) * _LANES + lane] = code
            label_weights[code] += weights[member]
    labels = _pop_largest(label_weights, _EDIT_LABEL_COUNT)
    bits = np.zeros(symbols.shape[1:], np.uint16)
    for slot, label in enumerate(labels):
        for block in range(blocks):
            for cell in range((widths[block] + 1) * _LANES):
                bits[block, cell] |= (symbols[0, block, cell] == label) << slot

    tables = np.empty((2, lengths[-1] + MAX_EDIT_COUNT + 1, symbols.shape[2]), np.int16)
    score, length = -1.0, 0
    for member in _pop_largest(weights.copy(), _INITIAL_CANDIDATE_COUNT):
        candidate = codes[starts[member] : starts[member] + lengths[member]]
        total = 0.0
        for block in range(blocks):
            _fill_distances(candidate, symbols[0, block], widths[block], tables[0])
            for lane in range(_LANES):
                distance = tables[0, len(candidate), widths[block] * _LANES + lane]
                longer = max(len(candidate), sizes[block, lane], 1)
                total += shares[block, lane] * (1 - distance / longer)
        if total > score + _TOLERANCE:
            score, length = total, len(candidate)
            for position in range(length):
                best[position] = candidate[position]

    for _ in range(
        min(MAX_EDIT_COUNT, _MAX_CELL_COUNT // (length * lengths[-1] * blocks * _LANES + 1))
    ):
        scores = np.zeros((3, length + 1, _EDIT_LABEL_COUNT + 1))
        backwards = best[:length][::-1].copy()
        for block in range(blocks):
            _fill_distances(best[:length], symbols[0, block], widths[block], tables[0])
            _fill_distances(backwards, symbols[1, block], widths[block], tables[1])
            _score_edits(tables, widths[block], bits[block], shares[block], sizes[block], scores)
        score, length, changed = _apply_best_edit(scores, labels, score, best)
        if not changed:
            break
    return length


@compile_kernel(nogil=True)
def _pop_largest(weights: Floats, max_count: int) -> Integers:
    """The positions of the largest positive weights, which are set to zero."""
    chosen = np.zeros(max_count, np.int64)
    for rank in range(max_count):
        for position in range(len(weights)):
            if weights[position] > weights[chosen[rank]]:
                chosen[rank] = position
        if weights[chosen[rank]] == 0:
            return chosen[:rank]
        weights[chosen[rank]] = 0
    return chosen


@compile_kernel(nogil=True)
def _fill_distances(candidate: Codes, symbols: Shorts, width: int, table: Shorts) -> None:
    """Optimal-string-alignment distances between all prefixes of the candidate and of a block."""
    cells = np.uint64((width + 1) * _LANES)
    row = table[0]
    row[:_LANES] = 0
    for cell in range(_LANE_OFFSET, cells):
        row[cell] = row[cell - _LANE_OFFSET] + (symbols[cell] != _PADDING)
    for i in range(len(candidate)):
        earlier, above, row = table[max(i - 1, 0)], table[i], table[i + 1]
        code, before = np.int16(candidate[i]), np.int16(candidate[i - 1] if i else -2)
        row[:_LANES] = i + 1
        for cell in range(_LANE_OFFSET, cells):
            paired = np.int16(above[cell - _LANE_OFFSET] + (symbols[cell] != code))
            row[cell] = min(paired, np.int16(above[cell] + 1))
        later, former, target = symbols[2 * _LANES :], symbols[_LANES:], row[2 * _LANES :]
        for cell in range((width - 1) * _LANES):
            differs = (later[cell] != before) | (former[cell] != code)
            target[cell] = min(target[cell], np.int16(earlier[cell] + 1 + _INFINITE_COST * differs))
        for cell in range(_LANE_OFFSET, cells):
            skipped = np.int16(row[cell - _LANE_OFFSET] + (symbols[cell] != _PADDING))
            row[cell] = min(row[cell], skipped)


@compile_kernel(nogil=True, error_model="numpy", fastmath={"reassoc"})
def _score_edits(
    tables: Shorts,
    width: int,
    bits: NDArray[np.uint16],
    shares: Floats,
    sizes: Integers,
    scores: Floats,
) -> None:
    """Add a block's similarity to each edit: last for any label, before that a label's bonus.

    A swap across the edit is ignored, so no score is above the true one.
    """
    length, cells = scores.shape[1] - 1, np.uint64((width + 1) * _LANES)
    rest = np.empty(cells, np.int16)
    joined, paired = np.empty(cells, np.int16), np.empty(cells, np.int16)
    matched, bonuses, last = np.zeros(cells, np.uint16), np.empty(_LANES), width * _LANES
    for kept in range(length + 1):
        backward = tables[1, kept]
        for column in range(width + 1):
            source, target = backward[(width - column) * _LANES :], rest[column * _LANES :]
            for lane in range(_LANES):
                target[lane] = source[lane]
        for kind in range(2):
            edit_index = length - kept - (kind == _REPLACE)
            if edit_index < 0:
                continue
            forward = tables[0, edit_index]
            for lane in range(_LANES):
                joined[lane] = paired[lane] = forward[lane] + rest[lane]
            # Running minima: the distance with nothing at the edit, or with a matching label.
            for cell in range(_LANE_OFFSET, cells):
                joined[cell] = min(
                    joined[cell - _LANE_OFFSET], np.int16(forward[cell] + rest[cell])
                )
            for cell in range(_LANE_OFFSET, cells):
                current, minimum = (
                    np.int16(forward[cell - _LANE_OFFSET] + rest[cell]),
                    paired[cell - _LANE_OFFSET],
                )
                retained = matched[cell - _LANE_OFFSET] * (minimum <= current)
                matched[cell] = retained | bits[cell] * (current <= minimum)
                paired[cell] = min(minimum, current)
            unmatched, matched_cost, labels = joined[last:], paired[last:], matched[last:]
            changed, deleted = 0.0, 0.0
            for lane in range(_LANES):
                unit = shares[lane] / max(edit_index + kept + 1, sizes[lane])
                changed += shares[lane] - unit * (min(unmatched[lane], matched_cost[lane]) + 1)
                deleted += shares[lane] * (1 - unmatched[lane] / max(length - 1, sizes[lane], 1))
                bonuses[lane] = unit * (matched_cost[lane] <= unmatched[lane])
            scores[kind, edit_index, -1] += changed
            if kind == _REPLACE and length > 1:
                scores[_DELETE, edit_index, -1] += deleted
            for slot in range(_EDIT_LABEL_COUNT):
                bonus = 0.0
                for lane in range(_LANES):
                    bonus += bonuses[lane] * ((labels[lane] >> slot) & 1)
                scores[kind, edit_index, slot] += bonus


@compile_kernel(nogil=True)
def _apply_best_edit(
    scores: Floats, labels: Integers, score: float, best: Codes
) -> tuple[float, int, bool]:
    length = scores.shape[1] - 1
    chosen = (-1, 0, 0)
    for kind in range(3):
        for edit_index in range(length + 1):
            for slot in range(len(labels)):
                total = scores[kind, edit_index, -1] + scores[kind, edit_index, slot]
                if total > score + _TOLERANCE:
                    score, chosen = total, (kind, edit_index, slot)
    kind, edit_index, slot = chosen
    if kind == _DELETE:
        length -= 1
        for position in range(edit_index, length):
            best[position] = best[position + 1]
    elif kind == _INSERT:
        for position in range(length, edit_index, -1):
            best[position] = best[position - 1]
        length += 1
    if kind in (_REPLACE, _INSERT):
        best[edit_index] = labels[slot]
    return score, length, kind >= 0
