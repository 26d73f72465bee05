"""One thread's word2vec trainer. This file is compiled once for each SIMD level."""
import numpy as np

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t

from aligned cimport allocate
from cbow cimport LARGEST_BATCH, train_cbow
from hierarchical_softmax cimport HierarchicalSoftmax
from learner cimport Learner, Span, Words, choose_group
from negative_sampling cimport DRAW_LEAD, NegativeSampling, fill_ring, take_negatives
from noise cimport Alias
from rng cimport random_at
from skip_gram cimport train_skip_gram
from table cimport Table, release_rows
from tiles cimport CACHE_LINE_FLOATS, LANES, TILE_INPUTS, Likelihood, reset_likelihood, total_loss
from token_ids cimport FIRST_WORD, ID_MASK, SENTENCE_START

MIN_DIM = LANES

cdef enum:
    CENTRES_PER_GROUP_SIZE = 1024

cdef enum:  # independent streams of random numbers
    SUBSAMPLING, RADII, NEGATIVES


cdef struct Sieve:
    # Turns a job's ids into the words that are trained.
    const uint32_t* ids
    const int32_t* word_numbers  # NULL if the ids count in rows
    uint32_t id_limit
    const uint32_t* keep_thresholds
    uint32_t vocabulary_size
    uint64_t seed
    uint64_t origin              # the place of ids[0] in the corpus
    int32_t sentence_start


cdef Py_ssize_t sift(Sieve* sieve, Py_ssize_t start, Py_ssize_t stop, Words* words) noexcept nogil:
    """Append the known words that survive subsampling, and return the new count.

    Its place in the corpus alone decides a word's fate, so jobs agree about a shared margin.
    """
    cdef Sieve own = sieve[0]
    cdef Py_ssize_t i, count = words.count
    cdef uint32_t word, luck
    cdef int32_t is_start
    cdef bint known
    for i in range(start, stop):
        is_start = -(own.ids[i] >= SENTENCE_START)
        own.sentence_start = count & is_start | own.sentence_start & ~is_start
        word = (own.ids[i] & ID_MASK) - FIRST_WORD
        if own.word_numbers and word < own.id_limit:
            word = own.word_numbers[word]
        elif own.word_numbers:
            continue
        known = word < own.vocabulary_size
        word &= -known
        words.numbers[count] = word
        words.sentences[count].start = own.sentence_start
        luck = <uint32_t>random_at(own.seed, own.origin + i)
        count += known & (luck <= own.keep_thresholds[word])
    words.count, sieve.sentence_start = count, own.sentence_start
    return count


cdef void find_sentence_ends(Words* words) noexcept nogil:
    cdef int32_t i, stop = words.count
    for i in range(words.count - 1, -1, -1):
        words.sentences[i].stop = stop
        stop = i if words.sentences[i].start == i else stop


@cython.final
cdef class Worker:
    """Trains jobs in place on the weights of a `TrainingTask`, which must have been validated."""

    cdef:
        object task
        list buffers
        Learner learner
        NegativeSampling ns
        HierarchicalSoftmax hs
        Likelihood likelihood
        Py_ssize_t capacity, rate_step
        bint skip_gram

    def __init__(self, task, shortcuts):
        cdef const float[::1] locks = task.locks
        cdef Learner* learner = &self.learner
        cdef Py_ssize_t i, dim = task.input_vectors.shape[1]
        if dim < LANES or task.noise is task.tree is None:
            raise ValueError(f"a task needs an objective, and rows of {LANES} values or more")
        self.task = task
        self.buffers = []
        self.rate_step = task.rate_step
        self.skip_gram = task.skip_gram
        self.open_table(&learner.inputs, task.input_vectors, shortcuts.private_inputs, False)
        learner.step.dim = dim
        learner.step.likelihood = &self.likelihood if task.compute_loss else NULL
        learner.window = task.window
        learner.shrink_windows = task.shrink_windows
        learner.cbow_mean = task.cbow_mean
        learner.largest_group = learner.group = max(1, min(shortcuts.group, TILE_INPUTS))
        learner.steepness = shortcuts.steepness
        learner.spacing = max(1, min(shortcuts.spacing, LARGEST_BATCH // learner.group))
        spares = learner.group if self.skip_gram else 2 * learner.group * learner.spacing
        cdef float* spare = self.rows(spares, learner.inputs.stride)
        for i in range(spares):
            learner.spare[i] = spare + i * learner.inputs.stride
        if locks is not None:
            learner.locks = &locks[0]
            learner.lock_count = len(locks)
        if task.tree is not None:
            self.open_tree(task.tree, shortcuts)
        if task.noise is not None:
            self.open_noise(task.noise, shortcuts)

    cdef float* rows(self, Py_ssize_t count, Py_ssize_t stride) except NULL:
        return <float*>allocate(self.buffers, count * stride * sizeof(float))

    cdef reserve_words(self, Py_ssize_t count):
        cdef Words* words = &self.learner.words
        if count > self.capacity:
            self.capacity = count = 2 * count
            words.numbers = <uint32_t*>allocate(self.buffers, count * sizeof(uint32_t))
            words.sentences = <Span*>allocate(self.buffers, count * sizeof(Span))
            words.marks = <uint64_t*>allocate(self.buffers, (count + 1) * sizeof(uint64_t))
            words.rows = <float**>allocate(self.buffers, count * sizeof(float*))

    cdef open_table(self, Table* table, float[:, ::1] weights, private, bint frequent_last):
        cdef Py_ssize_t copy, count = min(private.count, weights.shape[0])
        table.shared = &weights[0, 0]
        table.dim = weights.shape[1]
        table.first_private = weights.shape[0] - count if frequent_last else 0
        table.private_count = count
        table.fold_after = max(1, min(private.fold_after, 255))
        table.stride = (table.dim + CACHE_LINE_FLOATS - 1) & -CACHE_LINE_FLOATS
        table.own = self.rows(count, table.stride)
        table.base = self.rows(count, table.stride)
        table.uses_left = <uint8_t*>allocate(self.buffers, count + 1)
        for copy in range(count):
            table.uses_left[copy] = 0
        table.uses_left[count] = 255

    cdef open_tree(self, tree, shortcuts):
        cdef const int64_t[::1] path_starts = tree.path_starts
        cdef const uint32_t[::1] nodes = tree.nodes
        cdef const uint8_t[::1] turns = tree.turns
        self.open_table(&self.hs.table, tree.vectors, shortcuts.private_nodes, True)
        self.hs.path_starts = &path_starts[0]
        self.hs.nodes = &nodes[0]
        self.hs.turns = &turns[0]
        self.learner.hs = &self.hs

    cdef open_noise(self, noise, shortcuts):
        cdef const uint32_t[:, ::1] aliases = noise.aliases
        cdef NegativeSampling* ns = &self.ns
        self.open_table(&ns.table, noise.vectors, shortcuts.private_outputs, False)
        ns.sampler.columns = <const Alias*>&aliases[0, 0]
        ns.sampler.size = aliases.shape[0]
        ns.negatives = noise.negatives
        ns.reuse = max(1, shortcuts.reuse)
        turn = max(shortcuts.ring_size, ns.negatives + ns.reuse + DRAW_LEAD)
        ns.ring_size = (turn + ns.reuse - 1) // ns.reuse * ns.reuse + 1
        ns.ring = <float**>allocate(self.buffers, ns.ring_size * sizeof(float*))
        ns.outputs = <float**>allocate(self.buffers, (1 + ns.negatives) * sizeof(float*))
        self.learner.ns = ns

    def stop(self):
        """Make `train` return early, now and from now on. Any thread may call this."""
        self.learner.stopped = True

    def negatives(self, job, Py_ssize_t steps):
        """Return the (steps, negatives) words that `train` draws for a job."""
        cdef int64_t[:, ::1] drawn = np.empty((steps, self.ns.negatives), np.int64)
        cdef Py_ssize_t step, k
        if not self.learner.ns or self.ns.table.private_count:
            raise ValueError("only a worker with noise and no private rows can list its draws")
        fill_ring(&self.ns, stream(job, NEGATIVES))
        for step in range(steps):
            for k in range(take_negatives(&self.ns, NULL, self.ns.outputs)):
                drawn[step, k] = (self.ns.outputs[k] - self.ns.table.shared) // self.ns.table.dim
        return np.asarray(drawn)

    def train(self, job):
        """Train one `Job`. Return the number of words trained and their loss."""
        cdef const uint32_t[::1] ids = job.ids, thresholds = self.task.keep_thresholds
        cdef const int32_t[::1] numbers = job.word_numbers
        cdef Py_ssize_t first, last, first_id = job.first, last_id = job.last
        if not 0 <= first_id < last_id <= len(ids) < INT32_MAX:
            raise ValueError("the job's centres are not among its ids")
        self.reserve_words(len(ids))
        cdef Words* words = &self.learner.words
        cdef Sieve sieve = Sieve(
            &ids[0], NULL, 0, &thresholds[0], len(thresholds),
            random_at(job.seed, SUBSAMPLING), job.position - first_id, 0,
        )
        if numbers is not None:
            sieve.word_numbers, sieve.id_limit = &numbers[0], len(numbers)
        cdef uint64_t noise_seed = stream(job, NEGATIVES)
        cdef double start_rate = job.start_rate, end_rate = job.end_rate
        cdef bint is_sound
        words.radius_seed = stream(job, RADII)

        with nogil:
            words.count = 0
            first = sift(&sieve, 0, first_id, words)
            last = sift(&sieve, first_id, last_id, words)
            sift(&sieve, last_id, ids.shape[0], words)
            find_sentence_ends(words)
            if self.learner.ns:
                fill_ring(&self.ns, noise_seed)
            reset_likelihood(&self.likelihood, 0)
            is_sound = self.train_words(first, last, last_id - first_id, start_rate, end_rate)
            release_rows(&self.learner.inputs)
            release_rows(&self.ns.table)
            release_rows(&self.hs.table)
        if not is_sound:
            raise FloatingPointError("a score is not finite or has blown up")
        return last - first, total_loss(&self.likelihood)

    cdef bint train_words(
        self, Py_ssize_t first, Py_ssize_t last, Py_ssize_t tokens, double rate, double end_rate
    ) noexcept nogil:
        """Train the centres first..last-1, which are what is left of so many `tokens`."""
        cdef Learner* learner = &self.learner
        cdef Py_ssize_t stop, stepped, start = first
        cdef Py_ssize_t step = max(1, (self.rate_step * (last - first) + tokens - 1) // tokens)
        learner.words.inputs_claimed = max(0, first - learner.window)
        learner.words.targets_claimed = first
        while start < last and not learner.stopped:
            stepped = (start - first) // step * step
            stop = min(first + stepped + step, start + CENTRES_PER_GROUP_SIZE, last)
            learner.step.rate = rate + (end_rate - rate) * stepped / (last - first)
            choose_group(learner, start)
            learner.step.targets = NULL
            if not (
                train_skip_gram(learner, start, stop) if self.skip_gram
                else train_cbow(learner, start, stop)
            ):
                return False
            start = stop
        return True


cdef uint64_t stream(job, int purpose):
    return random_at(random_at(job.seed, purpose), job.position)
