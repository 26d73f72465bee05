"""One thread's word2vec trainer. This file is compiled once for each SIMD level."""
import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from alias_sampler cimport Alias
from aligned cimport allocate
from cbow cimport LARGEST_BATCH, train_cbow
from hierarchical_softmax cimport HierarchicalSoftmax
from merged_negatives cimport MergedNegatives
from negative_sampling cimport DRAW_LEAD, NegativeSampling, fill_ring, take_negatives
from objectives cimport begin_objectives
from row_snapshots cimport MAX_REPLICAS, RowSnapshots, merge_snapshots
from skip_gram cimport train_skip_gram
from skip_gram_blocks cimport train_skip_gram_blocks
from step_tiles cimport BLOCK_NEGATIVES, TILE_INPUTS, reset_likelihood, total_loss
from thread_state cimport ThreadState, choose_group, find_job_rows
from tiles cimport LANES
from weights cimport Table, begin_job, end_job, open_snapshots, open_table
from windows cimport NEGATIVES, Span, Words, read_job, stream, window_around

MIN_DIM = LANES
REPLICA_LIMIT = MAX_REPLICAS

cdef enum:
    GROUP_CHECK_INTERVAL = 1024
    MAX_TABLES = 3


def list_windows(job, keep_thresholds, Py_ssize_t window, bint shrink_windows):
    """Return a job's words, the indices of its centres among them, and each centre's window."""
    cdef Words words
    cdef list buffers = []
    cdef int64_t[::1] indices = np.array([job.first, job.last], np.int64)
    cdef Py_ssize_t i
    words.capacity, words.window, words.shrink_windows = 0, max(window, 1), shrink_windows
    read_job(&words, buffers, job, keep_thresholds, indices)
    cdef uint32_t[::1] numbers = np.empty(words.count, np.uint32)
    cdef int32_t[:, ::1] spans = np.empty((indices[1] - indices[0], 2), np.int32)
    for i in range(words.count):
        numbers[i] = words.numbers[i]
    for i in range(len(spans)):
        (<Span*>&spans[i, 0])[0] = window_around(&words, indices[0] + i)
    return np.asarray(numbers), np.arange(indices[0], indices[1], dtype=np.int32), np.asarray(spans)


@cython.final
cdef class Worker:
    """Trains jobs in place on the weights of a `TrainingTask`, which must have been validated."""

    cdef:
        object task
        list buffers
        ThreadState thread
        NegativeSampling ns
        MergedNegatives merged
        HierarchicalSoftmax hs
        Table[MAX_TABLES] tables
        Py_ssize_t table_count, rate_step
        float summed_uses
        bint skip_gram

    def __init__(self, task, approximations):
        cdef const float[::1] locks = task.locks if task.learns else np.zeros(1, np.float32)
        cdef ThreadState* thread = &self.thread
        cdef Py_ssize_t i, dim = task.input_vectors.shape[1]
        if dim < LANES or task.noise is task.tree is None:
            raise ValueError(f"a task needs an objective, and rows of {LANES} values or more")
        self.task = task
        self.buffers = [locks]
        self.rate_step = task.rate_step
        self.skip_gram = task.skip_gram
        self.summed_uses = approximations.summed_uses
        thread.inputs.table = self.add_table(task.input_vectors, approximations.cached_inputs, 0)
        thread.step.dim = dim
        thread.step.learns = task.learns
        thread.words.window = task.window
        thread.words.shrink_windows = task.shrink_windows
        thread.cbow_mean = task.cbow_mean
        thread.largest_group = thread.group = max(1, min(approximations.group, TILE_INPUTS))
        thread.max_step_gain = approximations.max_step_gain
        thread.max_mean_gain = approximations.max_mean_gain
        thread.free_repeats = approximations.free_repeats
        thread.repeat_share = approximations.repeat_share
        thread.repeat_lookback = min(max(0, approximations.repeat_lookback), LARGEST_BATCH)
        thread.spacing = max(1, min(approximations.spacing, LARGEST_BATCH // thread.group))
        spares = thread.group if self.skip_gram else 2 * thread.group * thread.spacing
        cdef Py_ssize_t stride = thread.inputs.table.stride
        cdef float* spare = <float*>allocate(self.buffers, spares * stride * sizeof(float))
        for i in range(spares):
            thread.spare[i] = spare + i * stride
        if locks is not None:
            thread.inputs.locks = &locks[0]
            thread.inputs.lock_count = len(locks)
        if task.tree is not None:
            self.open_tree(task.tree, approximations)
        if task.noise is not None:
            self.open_noise(task.noise, approximations)
        if approximations.merging is not None:
            self.open_merging(approximations.merging)

    cdef Table* add_table(self, weights, cached, Py_ssize_t busiest) except NULL:
        """Open a weight matrix. Its cached rows end at the `busiest`, or start at row 0."""
        cdef Table* table = &self.tables[self.table_count]
        count = min(cached.count, len(weights))
        first = max(busiest + 1 - max(count, 1), 0)
        open_table(table, self.buffers, weights, first, count, cached.flush_after)
        table.prefetches = &self.thread.step.prefetches
        if self.summed_uses:
            open_snapshots(table, self.buffers, len(weights))
        self.table_count += 1
        return table

    cdef open_tree(self, tree, approximations):
        cdef const int64_t[::1] path_starts = tree.paths.starts
        cdef const uint32_t[::1] nodes = tree.paths.nodes
        cdef const uint8_t[::1] codes = tree.paths.codes
        root = nodes[0] if len(nodes) else 0
        self.hs.table = self.add_table(tree.vectors, approximations.cached_nodes, root)
        self.hs.path_starts = &path_starts[0]
        self.hs.nodes = &nodes[0]
        self.hs.codes = &codes[0]
        self.hs.top_skips = max(0, approximations.top_skips)
        self.thread.objectives.hs = &self.hs

    cdef open_noise(self, noise, approximations):
        cdef const uint32_t[:, ::1] aliases = noise.aliases
        cdef NegativeSampling* ns = &self.ns
        self.thread.step.tied = noise.vectors is self.task.input_vectors
        if self.thread.step.tied:
            ns.table = self.thread.inputs.table
        else:
            ns.table = self.add_table(noise.vectors, approximations.cached_outputs, 0)
        ns.sampler.columns = <const Alias*>&aliases[0, 0]
        ns.sampler.size = aliases.shape[0]
        ns.negatives = noise.negatives
        ns.reuse = max(1, approximations.reuse)
        at_once = ns.negatives if approximations.merging is None else BLOCK_NEGATIVES + 3
        cycle = max(approximations.ring_size, at_once + ns.reuse + DRAW_LEAD)
        ns.ring_size = (cycle + ns.reuse - 1) // ns.reuse * ns.reuse + 1
        ns.ring = <float**>allocate(self.buffers, ns.ring_size * sizeof(float*))
        ns.ring_words = <uint32_t*>allocate(self.buffers, ns.ring_size * sizeof(uint32_t))
        ns.outputs = <float**>allocate(self.buffers, (1 + ns.negatives) * sizeof(float*))
        self.thread.objectives.ns = ns

    cdef open_merging(self, merging):
        cdef const float[::1] priors = merging.priors
        cdef Py_ssize_t size = self.thread.inputs.table.stride * sizeof(float)
        if not self.task.can_merge_negatives or len(priors) != self.ns.sampler.size:
            raise ValueError("this task's negatives cannot be merged, or the priors do not fit it")
        self.buffers.append(priors)
        self.merged.priors = &priors[0]
        self.merged.span = merging.span
        self.merged.mean_input = <float*>allocate(self.buffers, size)
        self.merged.mean_negative = <float*>allocate(self.buffers, size)
        self.thread.largest_group = self.thread.group = max(1, merging.group)
        self.thread.objectives.merged = &self.merged

    cdef reserve_sums(self, Py_ssize_t count):
        cdef Py_ssize_t size, row_size = self.thread.inputs.table.stride * sizeof(float)
        if count > self.thread.sum_count:
            count = 1 << int(count - 1).bit_length()
            size = (count + 1) * row_size
            self.thread.sums = <float*>memset(allocate(self.buffers, size), 0, size)
            self.thread.sum_count = count

    def stop(self):
        """Make `train` return early, now and from now on. Any thread may call this."""
        self.thread.stopped = True

    def negatives(self, job, Py_ssize_t steps):
        """Return the (steps, negatives) words that `train` draws for a job."""
        cdef int64_t[:, ::1] drawn = np.empty((steps, self.ns.negatives), np.int64)
        cdef Py_ssize_t step, k
        if not self.thread.objectives.ns or self.ns.table.cached_count or self.summed_uses:
            raise ValueError("only a worker with noise and no copied rows can list its draws")
        begin_job(self.ns.table)
        fill_ring(&self.ns, stream(job, NEGATIVES))
        for step in range(steps):
            for k in range(self.ns.negatives):
                take_negatives(&self.ns, 1, NULL, self.ns.outputs)
                drawn[step, k] = (self.ns.outputs[0] - self.ns.table.shared) // self.ns.table.dim
        return np.asarray(drawn)

    def train(self, job):
        """Train one `Job`, and return the fields of its `JobResult`."""
        cdef int64_t[::1] indices = np.array([job.first, *job.loss_boundaries, job.last], np.int64)
        cdef double[::1] losses = np.empty(len(indices) - 1)
        cdef ThreadState* thread = &self.thread
        read_job(&thread.words, self.buffers, job, self.task.keep_thresholds, indices)
        if not self.skip_gram:
            self.reserve_sums(2 * thread.words.reach + 2)
        cdef Py_ssize_t i, tokens = job.last - job.first
        cdef uint64_t noise_seed = stream(job, NEGATIVES)
        cdef double start_rate = job.start_rate, end_rate = job.end_rate
        cdef bint is_finite = True

        with nogil:
            for i in range(self.table_count):
                begin_job(&self.tables[i])
            begin_objectives(&thread.objectives, noise_seed)
            find_job_rows(thread, indices[0], indices[losses.shape[0]])
            thread.examples = 0
            for i in range(losses.shape[0]):
                reset_likelihood(&thread.step.likelihood, 0)
                is_finite = self.train_words(
                    indices[i], indices[i + 1], tokens, start_rate, end_rate
                )
                if not is_finite:
                    break
                losses[i] = total_loss(&thread.step.likelihood)
            for i in range(self.table_count):
                end_job(&self.tables[i])
        if not is_finite:
            raise FloatingPointError("a score is not finite or has blown up")
        return indices[len(losses)] - indices[0], round(thread.examples), np.asarray(losses)

    def merge(self, list workers):
        """Merge this worker's share of the rows that `workers`, itself among them, have changed."""
        cdef RowSnapshots* replicas[MAX_REPLICAS]
        cdef Py_ssize_t i, replica, count = len(workers)
        if not (self.summed_uses and self in workers and count <= MAX_REPLICAS):
            raise ValueError(
                f"only a worker with snapshots can merge, with up to {MAX_REPLICAS} replicas"
            )
        for i in range(self.table_count):
            for replica in range(count):
                replicas[replica] = (<Worker?>workers[replica]).tables[i].snapshots
            with nogil:
                merge_snapshots(self.tables[i].snapshots, replicas, count, self.summed_uses)

    cdef bint train_words(
        self, Py_ssize_t first, Py_ssize_t last, Py_ssize_t tokens, double rate, double end_rate
    ) noexcept nogil:
        """Train the centres first..last-1. `tokens` is the job's length before subsampling."""
        cdef ThreadState* thread = &self.thread
        cdef Py_ssize_t stop, done, start = first
        cdef Py_ssize_t interval = max(1, (self.rate_step * (last - first) + tokens - 1) // tokens)
        while start < last and not thread.stopped:
            stop = min(start + GROUP_CHECK_INTERVAL, last)
            if thread.step.learns:
                done = (start - first) // interval * interval
                stop = min(stop, first + done + interval)
                thread.step.rate = rate + (end_rate - rate) * done / (last - first)
                choose_group(thread, start)
            thread.step.targets = NULL
            if not self.train_context(start, stop):
                return False
            start = stop
        return True

    cdef bint train_context(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        if self.thread.objectives.merged:
            return train_skip_gram_blocks(&self.thread, start, stop)
        if self.skip_gram:
            return train_skip_gram(&self.thread, start, stop)
        return train_cbow(&self.thread, start, stop)
