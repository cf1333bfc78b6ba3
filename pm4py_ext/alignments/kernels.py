"""Decorators and data structures that the compiled alignment code shares.

Compile time grows with slices, nested calls and the arrays passed to each call, so kernels index
flat arrays and stay shallow. numba invalidates a cached kernel only when the kernel's own file
changes: after editing a subroutine that other files call, delete this package's `__pycache__`.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from pm4py_ext._compiling import compile_kernel, njit

Integers: TypeAlias = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])

#: No transition (in a log move), no event (in a model move), or no label (after the last event).
NONE = -1
#: What a kernel returns when its output array is too short.
OVERFLOW = -1

# Without reference counting, code compiles and runs faster but cannot allocate or return arrays.
_OPTIONS: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}
#: numba compiles a function again for each literal and each integer width that it is passed.
cast_int: Callable[[Any], int] = np.int64  # type: ignore[assignment]
#: Compiles a function that Python calls.
compile_entry_point = compile_kernel(nogil=True, **_OPTIONS)


def compile_subroutine(function: _Function) -> _Function:
    """Compile a function that only compiled code calls."""
    return njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


def find_group_starts(sorted_keys: Integers, key_count: int) -> Integers:
    """The index at which each of `key_count` keys begins, and last the end of the array."""
    return sorted_keys.searchsorted(np.arange(key_count + 1))


def allocate_slots(row_count: int) -> Integers:
    """An empty hash table that stays at most half full. Its length is a power of two."""
    return np.zeros(2 << int(row_count).bit_length(), dtype=np.int64)


@compile_subroutine
def intern_row(rows: Integers, count: int, slots: Integers, base: int) -> int:
    """The index of `rows[count]` among the `count` distinct rows before it, or `count` if new.

    Slots up to `base` count as empty, so raising `base` by `count` clears the table.
    """
    code = 0
    for column in range(rows.shape[1]):
        weight = (column + 1) * 0x1E3779B97F4A7C15
        code += rows[count, column] * (weight ^ (weight >> 29))
    slot = (((code ^ (code >> 32)) * 0x3F58476D1CE4E5B9) >> 32) & (slots.size - 1)
    while slots[slot] > base:
        index, difference = slots[slot] - base - 1, 0
        for column in range(rows.shape[1]):
            difference |= rows[index, column] ^ rows[count, column]
        if difference == 0:
            return index
        slot = (slot + 1) & (slots.size - 1)
    slots[slot] = base + count + 1
    return count
