# CBOW: the context in which the mean, or the sum, of the neighbours predicts the centre.
#
# Centres go in batches of group * spacing, or fewer where words repeat. All their hidden vectors
# are formed first. Those that are `spacing` apart then share their negatives. Last, each input row
# takes the changes of all the windows that it is in, so it is written once and not once for each
# window. Both ends work by running sums along the batch.
from libc.stdint cimport uint32_t
from libc.string cimport memset

from inputs cimport add_sum_to_input
from objectives cimport predict_each, reads_inputs_once
from step_tiles cimport TILE_INPUTS, Step, add_between, extend_sum, sum_between
from thread_state cimport SPARE_ROWS, ThreadState, limit_repeats, prefetch_pair, word_near
from tiles cimport add_row, clear_rows
from windows cimport Span, Words, neighbours, window_around

cdef enum:
    LARGEST_BATCH = SPARE_ROWS // 2


cdef struct Batch:
    Py_ssize_t first  # the index of its first centre
    Py_ssize_t size
    Span covered      # by its windows
    Span[LARGEST_BATCH] windows
    float** hidden
    float** changes


cdef inline bint train_cbow(ThreadState* thread, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Train the centres first..stop-1. Return False on divergence."""
    cdef Py_ssize_t offset, size = thread.group * thread.spacing
    cdef Batch batch
    batch.hidden = batch.changes = thread.spare
    if not reads_inputs_once(&thread.objectives):
        batch.changes = thread.spare + size
    batch.first = first
    while batch.first < stop and not thread.stopped:
        batch.size = limit_repeats(
            thread, thread.words.numbers + batch.first, min(size, stop - batch.first),
            min(batch.first, thread.repeat_lookback),
        )
        form_hidden(thread, &batch)
        for offset in range(min(thread.spacing, batch.size)):
            fetch_ahead(thread, &batch, offset)
            if not predict_centres(thread, &batch, offset):
                return False
        if thread.step.learns:  # or else the rows may be read-only
            move_inputs(thread, &batch)
        batch.first += batch.size
    return True


cdef inline void fetch_ahead(
    ThreadState* thread, const Batch* batch, Py_ssize_t offset
) noexcept nogil:
    """Ask for the targets of the next group, and for a share of the next batch's inputs."""
    cdef Py_ssize_t i, following = batch.first + batch.size
    cdef Py_ssize_t target = batch.first + offset + 1 if offset + 1 < thread.spacing else following
    cdef Py_ssize_t first_input = following + thread.words.reach + offset * thread.group
    for i in range(thread.group):
        prefetch_pair(thread, first_input + i, target + i * thread.spacing)


cdef inline float* sum_at(const ThreadState* thread, Py_ssize_t index) noexcept nogil:
    return thread.sums + (index & (thread.sum_count - 1)) * thread.inputs.table.stride


cdef inline void clear_sum(const ThreadState* thread, Py_ssize_t index) noexcept nogil:
    memset(sum_at(thread, index), 0, thread.inputs.table.stride * sizeof(float))


cdef inline void form_hidden(ThreadState* thread, Batch* batch) noexcept nogil:
    """Form the batch's hidden vectors. The running sum at an index is of the rows before it."""
    cdef Words* words = &thread.words
    cdef Py_ssize_t b, centre, index, dim = thread.step.dim, last = batch.first + batch.size - 1
    cdef Span window
    for b in range(batch.size):
        batch.windows[b] = window_around(words, batch.first + b)
    batch.covered = Span(
        max(words.sentences[batch.first].start, batch.first - words.reach),
        min(words.sentences[last].stop, last + words.reach + 1),
    )
    index = batch.covered.start
    clear_sum(thread, index)
    for b in range(batch.size):
        centre, window = batch.first + b, batch.windows[b]
        while index < min(centre + words.reach + 1, batch.covered.stop):
            extend_sum(sum_at(thread, index), words.rows[index], dim, sum_at(thread, index + 1))
            index += 1
        if neighbours(window):
            sum_between(
                sum_at(thread, window.start), sum_at(thread, window.stop), words.rows[centre],
                dim, <float>1 / neighbours(window) if thread.cbow_mean else 1, batch.hidden[b],
            )
        else:
            clear_rows(batch.changes + b, 1, dim)


cdef inline bint predict_centres(
    ThreadState* thread, Batch* batch, Py_ssize_t offset
) noexcept nogil:
    """Find the changes for the centres `offset`, `offset + spacing` and so on."""
    cdef float* hidden[TILE_INPUTS]
    cdef float* changes[TILE_INPUTS]
    cdef float* targets[TILE_INPUTS]
    cdef uint32_t[TILE_INPUTS] words
    cdef float[TILE_INPUTS] sizes
    cdef Step* step = &thread.step
    cdef Py_ssize_t i, count = 0, b = offset
    while b < batch.size:
        hidden[count], changes[count] = batch.hidden[b], batch.changes[b]
        words[count] = thread.words.numbers[batch.first + b]
        targets[count] = thread.words.targets[batch.first + b]
        sizes[count] = neighbours(batch.windows[b])
        count += neighbours(batch.windows[b]) > 0
        b += thread.spacing

    thread.examples += count
    step.inputs, step.changes, step.count = hidden, changes, count
    if not predict_each(
        &thread.objectives, step, words, targets, word_near(thread, batch.first + offset + 1)
    ):
        return False
    # As in gensim, exactly one of the two directions divides by the number of neighbours.
    for i in range(0 if thread.cbow_mean else count):
        add_row(changes[i], step.dim, 1 / sizes[i] - 1, changes[i])
    return True


cdef inline void move_inputs(ThreadState* thread, const Batch* batch) noexcept nogil:
    """Update the input vectors. The running sum at an index is of its windows' changes."""
    cdef Py_ssize_t b, index = batch.covered.start, reach = thread.words.reach
    cdef Span window
    for b in range(min(thread.sum_count, batch.covered.stop + 1 - index)):
        clear_sum(thread, index + b)
    for b in range(batch.size):
        window = batch.windows[b]
        add_between(
            sum_at(thread, window.start), sum_at(thread, window.stop), batch.changes[b],
            thread.step.dim,
        )
        # No later window reaches back to these.
        while index < (batch.first + b + 1 - reach if b + 1 < batch.size else batch.covered.stop):
            move_input(thread, batch, index)
            index += 1


cdef inline void move_input(
    ThreadState* thread, const Batch* batch, Py_ssize_t index
) noexcept nogil:
    cdef Span sentence = thread.words.sentences[index]
    cdef const float* own = thread.sums + thread.sum_count * thread.inputs.table.stride
    if 0 <= index - batch.first < batch.size:
        own = batch.changes[index - batch.first]
    # What rounding leaves in the sum must not move a word that has no neighbours.
    add_sum_to_input(
        &thread.inputs, &thread.words, index, sum_at(thread, index), own, neighbours(sentence) > 0,
        sum_at(thread, index + 1),
    )
