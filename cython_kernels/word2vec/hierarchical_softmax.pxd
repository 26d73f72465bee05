# Hierarchical softmax (Morin and Bengio, 2005): predicts each bit of the target's Huffman code.
#
# The nodes at the top are on nearly every path, and learn far more often than they need to. As
# subsampling does for frequent words, most steps use their gradient for the inputs but do not
# update them.
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from logistic cimport logistic_step
from step_tiles cimport TILE_OUTPUTS, Step, logistic_tile
from tiles cimport prefetch
from weights cimport Table, fetch_row, row_address, use_row

cdef enum:
    TOP_DEPTH = TILE_OUTPUTS
    PATH_PIECE = 60  # nodes whose labels fit one word


cdef struct HierarchicalSoftmax:
    Table* table
    const int64_t* path_starts  # word w has the nodes path_starts[w] .. path_starts[w + 1] - 1
    const uint32_t* nodes
    const uint8_t* codes
    Py_ssize_t top_skips        # steps that leave the top alone, after each that moves it
    Py_ssize_t skips_left


cdef inline void fetch_path(const HierarchicalSoftmax* hs, uint32_t word) noexcept nogil:
    prefetch(hs.nodes + hs.path_starts[word])
    prefetch(hs.nodes + hs.path_starts[word + 1])
    prefetch(hs.codes + hs.path_starts[word])


cdef inline void fetch_nodes(const HierarchicalSoftmax* hs, uint32_t word) noexcept nogil:
    cdef int64_t k
    for k in range(hs.path_starts[word] + TOP_DEPTH, hs.path_starts[word + 1]):
        fetch_row(hs.table, hs.nodes[k])


cdef inline bint train_along_path(
    HierarchicalSoftmax* hs, Step* step, uint32_t word
) noexcept nogil:
    cdef float* outputs[PATH_PIECE]
    cdef int64_t k, count, start = hs.path_starts[word], stop = hs.path_starts[word + 1]
    cdef uint64_t labels
    if hs.skips_left and start < stop:
        hs.skips_left -= 1
        count = min(stop - start, TOP_DEPTH)
        if not learn_from_top(hs, step, start, count):
            return False
        start += count
    else:
        hs.skips_left = hs.top_skips
    while start < stop:
        count, labels = min(stop - start, PATH_PIECE), 0
        for k in range(count):
            outputs[k] = use_row(hs.table, hs.nodes[start + k])
            labels |= label_bit(hs, start, k)
        if not logistic_step(step, outputs, count, labels, NULL):
            return False
        start += count
    return True


cdef inline bint learn_from_top(
    const HierarchicalSoftmax* hs, Step* step, int64_t start, int64_t count
) noexcept nogil:
    cdef float* outputs[TOP_DEPTH]
    cdef uint64_t labels = 0
    cdef int64_t k
    for k in range(count):
        outputs[k] = row_address(hs.table, hs.nodes[start + k])
        labels |= label_bit(hs, start, k)
    step.freezes_outputs = True
    cdef bint is_finite = logistic_tile(step, outputs, count, labels, NULL)
    step.freezes_outputs = False
    return is_finite


cdef inline uint64_t label_bit(
    const HierarchicalSoftmax* hs, int64_t start, int64_t k
) noexcept nogil:
    return <uint64_t>(hs.codes[start + k] == 0) << k
