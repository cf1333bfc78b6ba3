"""The normal form of an alignment: each model move as late as the net allows."""

import numpy as np

from pm4py_ext.alignments.kernels import (
    NONE,
    Integers,
    cast_int,
    compile_entry_point,
    compile_subroutine,
)
from pm4py_ext.alignments.semantics import DELTA, PLACE, CostedNet, find_blocking_place


def postpone_model_moves(net: CostedNet, lengths: Integers, moves: Integers) -> None:
    """Reorder in place: a model move passes events and, if it is silent, visible model moves.

    `moves` holds alignments of these lengths, with a transition and an event in each row.
    """
    # The kernel undoes firings, and a reset cannot be undone.
    if len(moves) and not net.is_reset_place.any():
        arc_starts, arcs = net.arrays[:2]
        is_visible = net.labels < net.label_count
        _postpone_moves(arc_starts, arcs, is_visible, lengths, moves, np.array([net.initial]))


@compile_subroutine
def _add_effect(
    arc_starts: Integers, arcs: Integers, marking: Integers, transition: int, sign: int
) -> None:
    if transition != NONE:
        for arc in range(arc_starts[transition], arc_starts[transition + 1]):
            marking[0, arcs[arc, PLACE]] += sign * arcs[arc, DELTA]


@compile_entry_point
def _postpone_moves(
    arc_starts: Integers,
    arcs: Integers,
    is_visible: Integers,
    lengths: Integers,
    moves: Integers,
    marking: Integers,
) -> None:
    """Sweep each alignment backwards until nothing moves. A sweep ends in the initial marking."""
    row, forward, backward = cast_int(0), cast_int(1), cast_int(-1)
    stop = 0
    for trace in range(lengths.size):
        start, stop = stop, stop + lengths[trace]
        is_changed = True
        while is_changed:
            is_changed = False
            position = start
            while position < stop:
                _add_effect(arc_starts, arcs, marking, cast_int(moves[position, 0]), forward)
                position += 1
            while position > start:
                position -= 1
                waiting, latest, passed = cast_int(moves[position, 0]), position, position
                _add_effect(arc_starts, arcs, marking, waiting, backward)
                while (moves[position, 1] == NONE) & (passed + 1 < stop):
                    other = cast_int(moves[passed + 1, 0])
                    if (
                        other != NONE
                        and find_blocking_place(arc_starts, arcs, marking, row, other) != NONE
                    ):
                        break
                    passed += 1
                    _add_effect(arc_starts, arcs, marking, other, forward)
                    if find_blocking_place(arc_starts, arcs, marking, row, waiting) != NONE:
                        break
                    if (moves[passed, 1] != NONE) | (is_visible[other] > is_visible[waiting]):
                        latest = passed
                for later in range(position + 1, passed + 1):
                    _add_effect(arc_starts, arcs, marking, cast_int(moves[later, 0]), backward)
                    if later <= latest:
                        moves[later - 1, 0], moves[later - 1, 1] = moves[later, 0], moves[later, 1]
                        moves[later, 0], moves[later, 1] = waiting, NONE
                        is_changed = True
