"""A binary heap of rows, keyed by their last column. numba's heapq needs lists, which allocate."""

from pm4py_ext.alignments.kernels import Integers, compile_subroutine

ROW_WIDTH = 4
_KEY = ROW_WIDTH - 1


@compile_subroutine
def push_heap(heap: Integers, size: int, key: int) -> int:
    """Free the row in which a new key belongs, and return its index."""
    while size:
        parent = (size - 1) >> 1
        if heap[parent, _KEY] <= key:
            break
        for column in range(ROW_WIDTH):
            heap[size, column] = heap[parent, column]
        size = parent
    return size


@compile_subroutine
def pop_heap(heap: Integers, size: int) -> None:
    """Remove the first row."""
    last, index = size - 1, 0
    while index < last:
        child = 2 * index + 1
        if child + 1 < last:
            child += heap[child + 1, _KEY] < heap[child, _KEY]
        if child >= last or heap[child, _KEY] >= heap[last, _KEY]:
            child = last
        for column in range(ROW_WIDTH):
            heap[index, column] = heap[child, column]
        index = child
