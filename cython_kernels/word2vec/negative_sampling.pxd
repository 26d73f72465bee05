# Negative sampling (Mikolov et al., 2013): the objective that tells a target from random words.
#
# A random row misses the cache, so draws are used more than once. They sit in a ring that is read
# round and round, and every `reuse`-th slot that passes gets a new draw. The ring's size is coprime
# to `reuse`, so each draw is used exactly that often, once in each cycle of the ring.
from libc.stdint cimport uint32_t, uint64_t

from alias_sampler cimport Sampler, draw, peek
from logistic cimport logistic_step
from step_tiles cimport Step
from tiles cimport queue_prefetch
from weights cimport Table, fetch_row, use_row

cdef enum:
    DRAW_LEAD = 8  # slots between a draw and its first use, which give its row time to arrive


cdef struct NegativeSampling:
    Table* table
    Sampler sampler
    Py_ssize_t negatives
    Py_ssize_t reuse
    Py_ssize_t ring_size   # more than reuse + DRAW_LEAD + the negatives that are taken at once
    float** ring
    uint32_t* ring_words   # the word of each slot
    Py_ssize_t cursor      # the next slot to read
    Py_ssize_t next_drawn  # the next slot to replace
    Py_ssize_t credit      # slots read since the last draw
    float** outputs        # room for 1 + negatives rows


cdef inline void draw_into(NegativeSampling* ns, Py_ssize_t slot) noexcept nogil:
    cdef uint32_t word = draw(&ns.sampler)
    ns.ring_words[slot], ns.ring[slot] = word, use_row(ns.table, word)


cdef inline Py_ssize_t next_slot(const NegativeSampling* ns, Py_ssize_t slot) noexcept nogil:
    return 0 if slot + 1 == ns.ring_size else slot + 1


cdef inline void fill_ring(NegativeSampling* ns, uint64_t seed) noexcept nogil:
    cdef Py_ssize_t slot
    ns.sampler.seed = seed
    ns.sampler.drawn = 0
    for slot in range(ns.ring_size):
        draw_into(ns, slot)
    ns.cursor = ns.credit = 0
    ns.next_drawn = ns.reuse + DRAW_LEAD


cdef inline Py_ssize_t take_negatives(
    NegativeSampling* ns, Py_ssize_t wanted, const float* avoided, float** taken
) noexcept nogil:
    """Write the `wanted` next negatives, less any that is `avoided`, and return how many remain."""
    cdef Py_ssize_t _, count = 0, cursor = ns.cursor
    cdef float* row
    ns.credit += wanted
    while ns.credit >= ns.reuse:
        ns.credit -= ns.reuse
        if ns.table.snapshots:  # a draw copies its row at once
            fetch_row(ns.table, peek(&ns.sampler, 2))
        draw_into(ns, ns.next_drawn)
        queue_prefetch(ns.table.prefetches, ns.ring[ns.next_drawn])
        ns.next_drawn += ns.reuse
        if ns.next_drawn >= ns.ring_size:
            ns.next_drawn -= ns.ring_size
    for _ in range(wanted):
        taken[count] = row = ns.ring[cursor]
        count += row != avoided
        cursor = next_slot(ns, cursor)
    ns.cursor = cursor
    return count


cdef inline bint sample_for_one(NegativeSampling* ns, Step* step, float* target) noexcept nogil:
    """Train inputs that all predict one word."""
    ns.outputs[0] = target
    cdef Py_ssize_t negatives = take_negatives(ns, ns.negatives, ns.outputs[0], ns.outputs + 1)
    return logistic_step(step, ns.outputs, 1 + negatives, 1, NULL)


cdef inline bint sample_for_each(NegativeSampling* ns, Step* step, float** targets) noexcept nogil:
    """Train inputs that each predict their own word, against the same negatives."""
    step.targets = targets
    take_negatives(ns, ns.negatives, NULL, ns.outputs + 1)
    return logistic_step(step, ns.outputs, 1 + ns.negatives, 1, targets)
