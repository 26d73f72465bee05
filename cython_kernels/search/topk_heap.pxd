# A binary heap of the best search results (hits) so far, with the worst of them at the root.
from libc.stdint cimport int64_t


cdef struct Hit:
    float score
    int64_t position


cdef inline bint is_worse(Hit a, Hit b) noexcept nogil:
    """Return whether `a` ranks below `b`. Of equal scores, the later position does."""
    return (a.score < b.score) | (a.score == b.score) & (a.position > b.position)


cdef inline void replace_worst(Hit* heap, Py_ssize_t size, Hit hit) noexcept nogil:
    """Replace the root of the heap by `hit`, and sift it down."""
    cdef Py_ssize_t child, index = 0
    while 2 * index + 1 < size:
        child = 2 * index + 1
        child += child + 1 < size and is_worse(heap[child + 1], heap[child])
        if not is_worse(heap[child], hit):
            break
        heap[index] = heap[child]
        index = child
    heap[index] = hit


cdef inline void sort_heap(Hit* heap, Py_ssize_t size) noexcept nogil:
    """Sort the heap in place, best first."""
    cdef Hit worst
    while size > 1:
        size -= 1
        worst = heap[0]
        replace_worst(heap, size, heap[size])
        heap[size] = worst
