# The words of a job that survive subsampling, and the windows around them.
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t, uint64_t

from aligned cimport allocate
from rng cimport below, random_at
from tiles cimport prefetch
from token_ids cimport FIRST_WORD, ID_MASK, SENTENCE_START

cdef enum:  # independent streams of random numbers
    SUBSAMPLING, RADII, NEGATIVES

cdef enum:
    IDS_AT_ONCE = 512


cdef struct Span:
    int32_t start
    int32_t stop


cdef struct Words:
    Py_ssize_t count, capacity
    uint32_t* numbers
    Span* sentences      # the sentence that each is in
    float** rows         # each one's input row, if the job's windows reach it
    float** targets      # each target's output row, for negative sampling
    Py_ssize_t window
    Py_ssize_t reach     # the window, or less if the job's sentences are all shorter
    bint shrink_windows
    uint64_t radius_seed


cdef struct Subsampler:
    const uint32_t* ids
    const int32_t* word_numbers  # NULL if the ids count in rows
    uint32_t id_limit
    const uint32_t* keep_thresholds
    uint32_t vocabulary_size
    uint64_t seed
    uint64_t origin              # the position of ids[0] in the corpus
    int32_t sentence_start


cdef inline uint64_t stream(job, int purpose):
    return random_at(random_at(job.seed, purpose), job.position)


cdef inline read_job(
    Words* words, list buffers, job, const uint32_t[::1] thresholds, int64_t[::1] indices
):
    """Fill `words`, and turn the rising `indices` among the job's ids into indices among them."""
    cdef const uint32_t[::1] ids = job.ids
    cdef const int32_t[::1] numbers = job.word_numbers
    cdef Py_ssize_t i, start = 0, stop
    if not (0 <= job.first < job.last <= len(ids) < INT32_MAX and len(thresholds)):
        raise ValueError("the job's centres are not among its ids")
    reserve_words(words, buffers, len(ids))
    cdef Subsampler subsampler = Subsampler(
        &ids[0], NULL, 0, &thresholds[0], len(thresholds),
        random_at(job.seed, SUBSAMPLING), job.position - job.first, 0,
    )
    if numbers is not None:
        subsampler.word_numbers, subsampler.id_limit = &numbers[0], len(numbers)
    words.radius_seed = stream(job, RADII)
    words.count = 0
    with nogil:
        for i in range(indices.shape[0]):
            stop = min(max(indices[i], start), ids.shape[0])
            subsample(&subsampler, start, stop, words)
            start, indices[i] = stop, words.count
        subsample(&subsampler, start, ids.shape[0], words)
        find_sentence_ends(words)


cdef inline reserve_words(Words* words, list buffers, Py_ssize_t count):
    if count > words.capacity:
        count *= 2
        words.numbers = <uint32_t*>allocate(buffers, count * sizeof(uint32_t))
        words.sentences = <Span*>allocate(buffers, count * sizeof(Span))
        words.targets = <float**>allocate(buffers, count * sizeof(float*))
        words.rows = <float**>allocate(buffers, count * sizeof(float*))
        words.capacity = count


cdef inline void subsample(
    Subsampler* subsampler, Py_ssize_t start, Py_ssize_t stop, Words* words
) noexcept nogil:
    """Append the known words that survive subsampling.

    Whether a word is kept depends only on its position, so jobs agree about a shared halo.
    Each look-up has a loop of its own, in which many cache misses overlap.
    """
    cdef Subsampler own = subsampler[0]
    cdef uint32_t[IDS_AT_ONCE] numbers, thresholds, is_kept
    cdef uint32_t* kept = words.numbers
    cdef Span* sentences = words.sentences
    cdef Py_ssize_t i, size, count = words.count
    cdef uint32_t drawn
    cdef int32_t is_start
    while start < stop:
        size = min(stop - start, IDS_AT_ONCE)
        for i in range(size):
            numbers[i] = (own.ids[start + i] & ID_MASK) - FIRST_WORD
        for i in range(size if own.word_numbers else 0):
            numbers[i] = own.word_numbers[numbers[i]] if numbers[i] < own.id_limit else -1
        for i in range(size):
            thresholds[i] = own.keep_thresholds[min(numbers[i], own.vocabulary_size - 1)]
        for i in range(size):
            drawn = <uint32_t>random_at(own.seed, own.origin + start + i)
            is_kept[i] = (numbers[i] < own.vocabulary_size) & (drawn <= thresholds[i])
        for i in range(size):
            is_start = -(own.ids[start + i] >= SENTENCE_START)
            own.sentence_start = count & is_start | own.sentence_start & ~is_start
            kept[count], sentences[count].start = numbers[i], own.sentence_start
            count += is_kept[i]
        start += size
    words.count, subsampler.sentence_start = count, own.sentence_start


cdef inline void find_sentence_ends(Words* words) noexcept nogil:
    cdef int32_t i, longest = 1, stop = words.count
    for i in range(words.count - 1, -1, -1):
        words.sentences[i].stop = stop
        longest = max(longest, stop - i)
        stop = i if words.sentences[i].start == i else stop
    words.reach = min(words.window, longest)


cdef inline void prefetch_words(const Words* words, Py_ssize_t index) noexcept nogil:
    """Prefetch the arrays at an index. They are read too slowly for the processor to do that."""
    prefetch(words.numbers + index)
    prefetch(words.sentences + index)
    prefetch(words.rows + index)
    prefetch(words.targets + index)


cdef inline Py_ssize_t radius_at(const Words* words, Py_ssize_t index) noexcept nogil:
    if words.shrink_windows:
        return 1 + below(random_at(words.radius_seed, index), words.window)
    return words.window


cdef inline Span window_around(const Words* words, Py_ssize_t centre) noexcept nogil:
    """Return the indices of the centre and its neighbours."""
    cdef Py_ssize_t radius = radius_at(words, centre)
    cdef Span sentence = words.sentences[centre]
    return Span(max(sentence.start, centre - radius), min(sentence.stop, centre + radius + 1))


cdef inline Py_ssize_t neighbours(Span window) noexcept nogil:
    return window.stop - window.start - 1


cdef inline void swap_centre(Words* words, Span window, Py_ssize_t centre) noexcept nogil:
    """Swap the centre with the window's first word, so that the neighbours form one run."""
    cdef Py_ssize_t first = window.start
    words.rows[centre], words.rows[first] = words.rows[first], words.rows[centre]
    words.numbers[centre], words.numbers[first] = words.numbers[first], words.numbers[centre]
