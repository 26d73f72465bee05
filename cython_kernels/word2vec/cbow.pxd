# The context in which the mean, or the sum, of the neighbours predicts the centre.
#
# Centres go in batches of group * spacing, or fewer where words repeat. All their hidden vectors
# are formed first. Those that are `spacing` apart then share their negatives. Last, each input row
# takes the changes of all the windows that it is in, so it is written once and not once for each
# window. Both ends work by running sums along the batch.
from libc.stdint cimport uint32_t
from libc.string cimport memset

from hierarchical_softmax cimport fetch_nodes, train_along_path
from negative_sampling cimport sample_for_each
from step_tiles cimport (
    TILE_INPUTS, TILE_OUTPUTS, Step, add_between, extend_sum, pass_sum_on, sum_between,
)
from thread_state cimport SPARE_ROWS, Learner, clear_rows, limit_repeats, lock_at, prepare, word_near
from tiles cimport add_row
from windows cimport Span, Words, neighbours, window_around

cdef enum:
    LARGEST_BATCH = SPARE_ROWS // 2


cdef struct Batch:
    Py_ssize_t first  # the place of its first centre
    Py_ssize_t size
    Span covered      # by its windows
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
        batch.size = limit_repeats(
            learner, learner.words.numbers + batch.first, min(size, stop - batch.first),
            min(batch.first, learner.repeat_lookback),
        )
        form_hidden(learner, &batch)
        for offset in range(min(learner.spacing, batch.size)):
            fetch_ahead(learner, &batch, offset)
            if not predict_centres(learner, &batch, offset):
                return False
        if learner.step.learns:  # or else the rows may be read-only
            move_inputs(learner, &batch)
        batch.first += batch.size
    return True


cdef inline void fetch_ahead(
    Learner* learner, const Batch* batch, Py_ssize_t offset
) noexcept nogil:
    """Ask for the targets of the next group, and for a share of the next batch's inputs."""
    cdef Py_ssize_t i, following = batch.first + batch.size
    cdef Py_ssize_t target = batch.first + offset + 1 if offset + 1 < learner.spacing else following
    cdef Py_ssize_t first_input = following + learner.words.reach + offset * learner.group
    for i in range(learner.group):
        prepare(learner, first_input + i, target + i * learner.spacing)


cdef inline float* sum_at(const Learner* learner, Py_ssize_t place) noexcept nogil:
    return learner.sums + (place & (learner.sum_count - 1)) * learner.inputs.stride


cdef inline void clear_sum(const Learner* learner, Py_ssize_t place) noexcept nogil:
    memset(sum_at(learner, place), 0, learner.inputs.stride * sizeof(float))


cdef inline void form_hidden(Learner* learner, Batch* batch) noexcept nogil:
    """The sum at each place is that of the rows before it."""
    cdef Words* words = &learner.words
    cdef Py_ssize_t b, centre, place, dim = learner.step.dim, last = batch.first + batch.size - 1
    cdef Span window
    for b in range(batch.size):
        batch.windows[b] = window_around(words, batch.first + b)
    batch.covered = Span(
        max(words.sentences[batch.first].start, batch.first - words.reach),
        min(words.sentences[last].stop, last + words.reach + 1),
    )
    place = batch.covered.start
    clear_sum(learner, place)
    for b in range(batch.size):
        centre, window = batch.first + b, batch.windows[b]
        while place < min(centre + words.reach + 1, batch.covered.stop):
            extend_sum(sum_at(learner, place), words.rows[place], dim, sum_at(learner, place + 1))
            place += 1
        if neighbours(window):
            sum_between(
                sum_at(learner, window.start), sum_at(learner, window.stop), words.rows[centre],
                dim, <float>1 / neighbours(window) if learner.cbow_mean else 1, batch.hidden[b],
            )
        else:
            clear_rows(batch.changes + b, 1, dim)


cdef inline bint predict_centres(Learner* learner, Batch* batch, Py_ssize_t offset) noexcept nogil:
    """Find the changes for the centres `offset`, `offset + spacing` and so on."""
    cdef float* hidden[TILE_INPUTS]
    cdef float* changes[TILE_INPUTS]
    cdef float* targets[TILE_INPUTS]
    cdef uint32_t[TILE_INPUTS] words
    cdef float[TILE_INPUTS] sizes
    cdef Step* step = &learner.step
    cdef Py_ssize_t i, count = 0, b = offset
    while b < batch.size:
        hidden[count], changes[count] = batch.hidden[b], batch.changes[b]
        words[count] = learner.words.numbers[batch.first + b]
        targets[count] = learner.words.targets[batch.first + b]
        sizes[count] = neighbours(batch.windows[b])
        count += neighbours(batch.windows[b]) > 0
        b += learner.spacing

    learner.examples += count
    step.carry = 0
    if learner.hs:
        clear_rows(changes, count, step.dim)
        step.count, step.carry = 1, -1
        for i in range(count):
            fetch_nodes(
                learner.hs,
                words[i + 1] if i + 1 < count else word_near(learner, batch.first + offset + 1),
            )
            step.inputs, step.moved = &hidden[i], &changes[i]
            if not train_along_path(learner.hs, step, words[i]):
                return False
    step.inputs, step.moved, step.count = hidden, changes, count
    if learner.ns != NULL and count > 0 and not sample_for_each(learner.ns, step, targets):
        return False
    # As in gensim, exactly one of the two directions divides by the number of neighbours.
    for i in range(0 if learner.cbow_mean else count):
        add_row(changes[i], step.dim, 1 / sizes[i] - 1, changes[i])
    return True


cdef inline void move_inputs(Learner* learner, const Batch* batch) noexcept nogil:
    """The sum at each place is that of the changes of the windows that it is in."""
    cdef Py_ssize_t b, place = batch.covered.start, reach = learner.words.reach
    cdef Span window
    for b in range(min(learner.sum_count, batch.covered.stop + 1 - place)):
        clear_sum(learner, place + b)
    for b in range(batch.size):
        window = batch.windows[b]
        add_between(
            sum_at(learner, window.start), sum_at(learner, window.stop), batch.changes[b],
            learner.step.dim,
        )
        # No later window reaches back to these.
        while place < (batch.first + b + 1 - reach if b + 1 < batch.size else batch.covered.stop):
            move_input(learner, batch, place)
            place += 1


cdef inline void move_input(Learner* learner, const Batch* batch, Py_ssize_t place) noexcept nogil:
    cdef Span sentence = learner.words.sentences[place]
    cdef const float* own = learner.sums + learner.sum_count * learner.inputs.stride
    if 0 <= place - batch.first < batch.size:
        own = batch.changes[place - batch.first]
    pass_sum_on(
        sum_at(learner, place), sum_at(learner, place + 1), own, learner.step.dim,
        # What rounding leaves in the sum must not move a word that stands alone.
        lock_at(learner, place) if neighbours(sentence) else 0, learner.words.rows[place],
    )
