# The context in which the mean, or the sum, of the neighbours predicts the centre.
#
# Centres go in batches of group * spacing. All their hidden vectors are formed first. Those that
# are `spacing` apart then share their negatives. Last, each input row takes the changes of all
# the windows that it is in, so it is written once and not once for each window.
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from hierarchical_softmax cimport train_along_path
from learner cimport SPARE_ROWS, Learner, claim_words, clear_rows, lock_at
from negative_sampling cimport sample_for_each
from tiles cimport TILE_INPUTS, TILE_OUTPUTS, Step, add_rows, sum_rows
from words cimport Span, Words, neighbours, swap_centre, window_around

cdef extern from * nogil:
    int __builtin_ctzll(unsigned long long value)

cdef enum:
    LARGEST_BATCH = SPARE_ROWS // 2


cdef struct Batch:
    Py_ssize_t first  # the place of its first centre
    Py_ssize_t size
    Span[LARGEST_BATCH] windows
    float** hidden
    float** changes


cdef inline bint train_cbow(Learner* learner, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Train the centres first..stop-1. Return False on divergence."""
    cdef Py_ssize_t offset, size = learner.group * learner.spacing
    cdef Batch batch
    batch.hidden = batch.changes = learner.spare
    # A hidden vector that only one tile reads can make room for its own change.
    if learner.hs or learner.ns.negatives >= TILE_OUTPUTS:
        batch.changes = learner.spare + size
    batch.first = first
    while batch.first < stop and not learner.stopped:
        batch.size = min(size, stop - batch.first)
        claim_words(learner, batch.first + batch.size)
        form_hidden(learner, &batch)
        for offset in range(min(learner.spacing, batch.size)):
            claim_words(learner, batch.first + batch.size + (offset + 1) * learner.group)
            if not predict_centres(learner, &batch, offset):
                return False
        move_inputs(learner, &batch)
        batch.first += batch.size
    return True


cdef inline void form_hidden(Learner* learner, Batch* batch) noexcept nogil:
    cdef Py_ssize_t b
    cdef Span window
    for b in range(batch.size):
        batch.windows[b] = window_around(&learner.words, batch.first + b)
    for b in range(batch.size):
        window = batch.windows[b]
        if neighbours(window):
            swap_centre(&learner.words, window, batch.first + b)
            sum_rows(
                learner.words.rows + window.start + 1, neighbours(window), learner.step.dim,
                <float>1 / neighbours(window) if learner.cbow_mean else 1, batch.hidden[b],
            )
            swap_centre(&learner.words, window, batch.first + b)


cdef inline bint predict_centres(Learner* learner, Batch* batch, Py_ssize_t offset) noexcept nogil:
    """Find the changes for the centres `offset`, `offset + spacing` and so on."""
    cdef float* hidden[TILE_INPUTS]
    cdef float* changes[TILE_INPUTS]
    cdef uint32_t[TILE_INPUTS] words
    cdef float[TILE_INPUTS] sizes
    cdef Step* step = &learner.step
    cdef Py_ssize_t i, count = 0, b = offset
    while b < batch.size:
        hidden[count], changes[count] = batch.hidden[b], batch.changes[b]
        words[count] = learner.words.numbers[batch.first + b]
        sizes[count] = neighbours(batch.windows[b])
        count += neighbours(batch.windows[b]) > 0
        b += learner.spacing

    learner.examples += count
    step.carry = 0
    if learner.hs:
        clear_rows(changes, count, step.dim)
        step.count, step.carry = 1, -1
        for i in range(count):
            step.inputs, step.moved = &hidden[i], &changes[i]
            if not train_along_path(learner.hs, step, words[i]):
                return False
    step.inputs, step.moved, step.count = hidden, changes, count
    if learner.ns != NULL and count > 0 and not sample_for_each(learner.ns, step, words):
        return False
    # As in gensim, exactly one of the two directions divides by the number of neighbours.
    for i in range(0 if learner.cbow_mean else count):
        add_rows(&changes[i], 1, step.dim, 1 / sizes[i] - 1, changes[i])
    return True


cdef inline void move_inputs(Learner* learner, const Batch* batch) noexcept nogil:
    cdef float* changes[LARGEST_BATCH]
    cdef Words* words = &learner.words
    cdef Py_ssize_t b, count, place, last = batch.first + batch.size - 1
    cdef Py_ssize_t start = max(words.sentences[batch.first].start, batch.first - words.window)
    cdef Py_ssize_t stop = min(words.sentences[last].stop, last + words.window + 1)
    cdef uint64_t bit, left, windows = 0
    cdef float lock
    # Bit b is flipped where the neighbours of centre b begin, and again where they end.
    cdef uint64_t* flips = <uint64_t*>memset(words.marks, 0, (stop - start + 1) * sizeof(uint64_t))
    for b in range(batch.size):
        bit = <uint64_t>1 << b
        flips[batch.windows[b].start - start] ^= bit
        flips[batch.first + b - start] ^= bit
        flips[batch.first + b + 1 - start] ^= bit
        flips[batch.windows[b].stop - start] ^= bit
    for place in range(start, stop):
        windows ^= flips[place - start]
        left, count = windows, 0
        while left:
            changes[count] = batch.changes[__builtin_ctzll(left)]
            left &= left - 1
            count += 1
        lock = lock_at(learner, place)
        if count and lock:
            add_rows(changes, count, learner.step.dim, lock, words.rows[place])
