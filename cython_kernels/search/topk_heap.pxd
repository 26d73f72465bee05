# A heap of the best hits so far, with the worst of them on top.
from libc.stdint cimport int64_t


cdef struct Hit:
    float score
    int64_t position


cdef inline bint is_worse(Hit a, Hit b) noexcept nogil:
    return (a.score < b.score) | (a.score == b.score) & (a.position > b.position)


cdef inline void replace_worst(Hit* heap, Py_ssize_t size, Hit hit) noexcept nogil:
    cdef Py_ssize_t child, place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += child + 1 < size and is_worse(heap[child + 1], heap[child])
        if not is_worse(heap[child], hit):
            break
        heap[place] = heap[child]
        place = child
    heap[place] = hit


cdef inline void sort_heap(Hit* heap, Py_ssize_t size) noexcept nogil:
    """Put the best first."""
    cdef Hit worst
    while size > 1:
        size -= 1
        worst = heap[0]
        replace_worst(heap, size, heap[size])
        heap[size] = worst
