# The objective that takes the turns from the root of a binary tree to the target.
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from logistic cimport logistic_step
from table cimport Table, claim_row
from tiles cimport Step

cdef enum:
    PATH_PIECE = 60  # nodes whose labels fit one word


cdef struct HierarchicalSoftmax:
    Table table
    const int64_t* path_starts  # word w has the nodes path_starts[w] .. path_starts[w + 1] - 1
    const uint32_t* nodes
    const uint8_t* turns


cdef inline bint train_along_path(
    HierarchicalSoftmax* hs, Step* step, uint32_t word
) noexcept nogil:
    cdef float* outputs[PATH_PIECE]
    cdef int64_t k, count, start = hs.path_starts[word]
    cdef uint64_t labels
    while start < hs.path_starts[word + 1]:
        count = min(hs.path_starts[word + 1] - start, PATH_PIECE)
        labels = 0
        for k in range(count):
            outputs[k] = claim_row(&hs.table, hs.nodes[start + k])
            labels |= <uint64_t>(hs.turns[start + k] == 0) << k
        if not logistic_step(step, outputs, count, labels, NULL):
            return False
        start += count
    return True
