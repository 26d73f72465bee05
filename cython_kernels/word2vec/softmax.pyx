"""The exact softmax over mini-batches. This file is compiled once for each SIMD level.

A batch goes through `gather`, `score`, `normalise`, `move_outputs` and `move_inputs`. The second
and fourth do the matrix products, for one shard of the vocabulary each, so threads share a batch.

All of a batch's gradients are taken at the same weights, and their sum would overshoot on a
frequent word. So a row's rate is divided by 1 + rate * damping * curvature, where its curvature
adds up (1 + |other row|^2) over the observed and expected pairs that pull at it.
"""
import numpy as np

cimport cython
from libc.float cimport FLT_MAX
from libc.math cimport exp, fabs, log
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport sgemm

from step_tiles cimport DIVERGED
from tiles cimport LANES, add_row, dot_product, squared_length

cdef extern from "softmax_tiles.h" nogil:
    void exponentiate_block(
        float* scores, Py_ssize_t words, Py_ssize_t inputs,
        float* peaks, float* sums, float* scratch, float* powers,
    )
    void find_factors(
        float* peaks, float* log_sums, float* weights, Py_ssize_t inputs, float* factors
    )
    float weigh_row(float* powers, float* factors, float* sizes, Py_ssize_t inputs, float* counts)

MIN_DIM = LANES

cdef enum Visit:  # what to do with each word on one side of a batch
    GATHER_INPUT, GATHER_TARGET, WEIGH_INPUT, MOVE_TARGET, MOVE_INPUT


cdef inline void multiply(
    char* transposes, int rows, int columns, int depth, float* left, float* right, float keep,
    float* out
) noexcept nogil:
    """Set out = keep * out + left @ right, row-major. `transposes` has N or T for each factor."""
    cdef float one = 1
    cdef int left_step = rows if transposes[0] == b"T" else depth
    cdef int right_step = depth if transposes[1] == b"T" else columns
    # BLAS is column-major, so it gets the transposed product.
    sgemm(
        transposes + 1, transposes, &columns, &rows, &depth, &one,
        right, &right_step, left, &left_step, &keep, out, &columns,
    )


@cython.final
cdef class Batch:
    """Works in place on the weights of a `TrainingTask`, which must have been validated."""

    cdef:
        object task
        bint skip_gram, cbow_mean
        float* input_vectors
        float* output_vectors
        const float[::1] locks
        Py_ssize_t vocabulary, dim, block, blocks, shards
        float rate, damping
        # The windows. Input i stands for those from firsts[i] up to firsts[i + 1].
        const uint32_t[::1] words
        const int32_t[::1] centres
        const int32_t[:, ::1] spans
        Py_ssize_t[::1] firsts
        Py_ssize_t count, width  # inputs, and that rounded up to whole vectors
        # For each input
        float[:, ::1] hidden, changes
        float[::1] targets, sizes, pulls, log_sums
        # For each word
        float[::1] input_curvature, output_curvature, output_rates
        # For each block whose powers are kept from `score` to `move_outputs`
        float[:, ::1] powers, block_peaks
        # For each shard
        float[:, ::1] peaks, sums, scratch, counts, output_changes
        float[:, :, ::1] expected

    def __init__(self, task, plan):
        cdef const float[:, ::1] inputs = task.input_vectors, outputs = task.softmax.vectors
        self.vocabulary, self.dim = inputs.shape[0], inputs.shape[1]
        if self.dim < LANES or min(plan.inputs, plan.block, plan.shards) < 1:
            raise ValueError(f"a batch needs positive sizes, and rows of {LANES} values or more")
        self.task, self.locks = task, task.locks
        self.skip_gram, self.cbow_mean = task.skip_gram, task.cbow_mean
        self.input_vectors, self.output_vectors = <float*>&inputs[0, 0], <float*>&outputs[0, 0]
        self.block, self.shards, self.damping = plan.block, plan.shards, plan.damping
        self.blocks = (self.vocabulary + self.block - 1) // self.block
        width = (plan.inputs + LANES - 1) // LANES * LANES
        kept = min(plan.kept_blocks, self.blocks)

        def zeros(*shape):
            return np.zeros(shape, np.float32)

        self.firsts = np.zeros(plan.inputs + 1, np.intp)
        self.hidden, self.changes = zeros(2, width, self.dim)
        self.targets, self.sizes, self.pulls, self.log_sums = zeros(4, width)
        self.input_curvature, self.output_curvature, self.output_rates = zeros(3, self.vocabulary)
        self.powers, self.block_peaks = zeros(kept, self.block * width), zeros(kept, width)
        self.peaks, self.sums, self.scratch = zeros(3, self.shards, width)
        self.counts = zeros(self.shards, self.block * width)
        self.output_changes = zeros(self.shards, self.block * self.dim)
        self.expected = zeros(self.shards, width, self.dim)

    def gather(self, windows, float rate):
        """Take windows from the start of the `Windows` until the batch is full. Return how many.

        In skip-gram, a run of windows around the same word is one input.
        """
        cdef Py_ssize_t i, w = 0
        self.words, self.centres, self.spans = windows.words, windows.centres, windows.spans
        self.rate, self.count = rate, 0
        while w < len(self.centres) and self.count + 1 < len(self.firsts):
            w += 1
            while self.skip_gram and w < len(self.centres) and (
                self.words[self.centres[w]] == self.words[self.centres[w - 1]]
            ):
                w += 1
            self.count += 1
            self.firsts[self.count] = w
        self.width = (self.count + LANES - 1) // LANES * LANES
        memset(&self.hidden[0, 0], 0, self.width * self.dim * sizeof(float))
        memset(&self.changes[0, 0], 0, self.width * self.dim * sizeof(float))
        self.targets[:], self.pulls[:] = 0, 0
        self.input_curvature[:], self.output_curvature[:] = 0, 0
        with nogil:
            for i in range(self.count):
                self.visit(i, GATHER_INPUT)
                self.sizes[i] = 1 + squared_length(&self.hidden[i, 0], self.dim)
                self.visit(i, GATHER_TARGET)
                self.visit(i, WEIGH_INPUT)
        return w

    def score(self, Py_ssize_t shard):
        """Find each input's peak score over a shard, and its sum of exp(score - peak)."""
        cdef Py_ssize_t block
        cdef float* peaks = &self.peaks[shard, 0]
        self.peaks[shard, :], self.sums[shard, :] = -FLT_MAX, 0
        with nogil:
            block = shard
            while block < self.blocks:
                if block < self.powers.shape[0]:
                    self.find_powers(shard, block, &self.powers[block, 0])
                    memcpy(&self.block_peaks[block, 0], peaks, self.width * sizeof(float))
                else:
                    self.find_powers(shard, block, &self.counts[shard, 0])
                block += self.shards

    def normalise(self):
        """Join the shards' sums. Return the number of targets, and their loss."""
        cdef Py_ssize_t i, shard
        cdef double peak, total, examples = 0, loss = 0
        for i in range(self.width):
            peak, total = -FLT_MAX, 0
            for shard in range(self.shards):
                peak = max(peak, self.peaks[shard, i])
            for shard in range(self.shards):
                total += self.sums[shard, i] * exp(self.peaks[shard, i] - peak)
            total = peak + log(total)
            if not (fabs(total) < DIVERGED and self.pulls[i] < FLT_MAX):
                raise FloatingPointError("a score is not finite or has blown up")
            self.log_sums[i] = total
            examples += self.targets[i]
            loss += self.targets[i] * total
            loss -= dot_product(&self.hidden[i, 0], &self.changes[i, 0], self.dim)
        return int(examples), loss

    def move_outputs(self, Py_ssize_t shard):
        """Move a shard's rows away from the inputs that expect them."""
        cdef Py_ssize_t block = shard
        self.expected[shard, :, :] = 0
        with nogil:
            while block < self.blocks:
                self.move_block(shard, block)
                block += self.shards

    def move_inputs(self):
        """Move the targets towards their inputs, and the inputs by observed minus expected."""
        cdef Py_ssize_t i, shard
        with nogil:
            for i in range(self.count):
                for shard in range(self.shards):
                    add_row(&self.expected[shard, i, 0], self.dim, -1, &self.changes[i, 0])
                self.visit(i, MOVE_TARGET)
                self.visit(i, MOVE_INPUT)

    cdef Py_ssize_t block_size(self, Py_ssize_t block) noexcept nogil:
        return min(self.block, self.vocabulary - block * self.block)

    cdef void find_powers(self, Py_ssize_t shard, Py_ssize_t block, float* powers) noexcept nogil:
        cdef float* outputs = self.output_vectors + block * self.block * self.dim
        cdef float* scores = &self.counts[shard, 0]  # in the cache, unlike the kept powers
        cdef Py_ssize_t size = self.block_size(block)
        multiply("NT", size, self.width, self.dim, outputs, &self.hidden[0, 0], 0, scores)
        exponentiate_block(
            scores, size, self.width,
            &self.peaks[shard, 0], &self.sums[shard, 0], &self.scratch[shard, 0], powers,
        )

    cdef void move_block(self, Py_ssize_t shard, Py_ssize_t block) noexcept nogil:
        cdef Py_ssize_t w, first = block * self.block, size = self.block_size(block)
        cdef Py_ssize_t dim = self.dim, width = self.width
        cdef float* outputs = self.output_vectors + first * dim
        cdef float* changes = &self.output_changes[shard, 0]
        cdef float* factors = &self.scratch[shard, 0]
        cdef float* counts = &self.counts[shard, 0]
        cdef float* powers = counts
        cdef float* peaks = &self.peaks[shard, 0]
        cdef float curvature
        if block < self.powers.shape[0]:
            powers, peaks = &self.powers[block, 0], &self.block_peaks[block, 0]
        else:
            self.find_powers(shard, block, powers)
        find_factors(peaks, &self.log_sums[0], &self.targets[0], width, factors)
        for w in range(size):
            curvature = weigh_row(
                powers + w * width, factors, &self.sizes[0], width, counts + w * width
            )
            self.output_rates[first + w] = self.damped(curvature + self.output_curvature[first + w])
        multiply("TN", width, dim, size, counts, outputs, 1, &self.expected[shard, 0, 0])
        multiply("NN", size, dim, width, counts, &self.hidden[0, 0], 0, changes)
        for w in range(size):
            add_row(changes + w * dim, dim, -self.output_rates[first + w], outputs + w * dim)

    cdef float damped(self, float curvature) noexcept nogil:
        return self.rate / (1 + self.rate * self.damping * curvature)

    cdef void visit(self, Py_ssize_t i, Visit visit) noexcept nogil:
        """Go through the words that make up input i, or through its targets."""
        cdef bint is_target = visit == GATHER_TARGET or visit == MOVE_TARGET
        cdef Py_ssize_t w, index, start, stop
        if is_target != self.skip_gram:
            self.touch(i, self.words[self.centres[self.firsts[i]]], 1, visit)
            return
        for w in range(self.firsts[i], self.firsts[i + 1]):
            start, stop = self.spans[w, 0], self.spans[w, 1]
            for index in range(start, stop):
                if index != self.centres[w]:
                    self.touch(i, self.words[index], stop - start - 1, visit)

    cdef void touch(self, Py_ssize_t i, uint32_t word, float among, Visit visit) noexcept nogil:
        cdef float* input_row = self.input_vectors + word * self.dim
        cdef float* output_row = self.output_vectors + word * self.dim
        cdef float rate
        # As in gensim, exactly one of CBOW's two directions divides by the number of neighbours.
        if visit == GATHER_INPUT:
            add_row(input_row, self.dim, 1 / among if self.cbow_mean else 1, &self.hidden[i, 0])
        elif visit == GATHER_TARGET:
            add_row(output_row, self.dim, 1, &self.changes[i, 0])
            self.targets[i] += 1
            self.pulls[i] += 1 + squared_length(output_row, self.dim)
            self.output_curvature[word] += self.sizes[i]
        elif visit == WEIGH_INPUT:
            self.input_curvature[word] += self.pulls[i]
        elif visit == MOVE_TARGET:
            add_row(&self.hidden[i, 0], self.dim, self.output_rates[word], output_row)
        else:
            rate = self.damped(self.input_curvature[word]) / (1 if self.cbow_mean else among)
            if self.locks is not None:
                rate *= self.locks[word % self.locks.shape[0]]
            add_row(&self.changes[i, 0], self.dim, rate, input_row)
