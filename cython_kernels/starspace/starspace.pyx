"""Trains, embeds and ranks for StarSpace. This file is compiled once for each SIMD level."""
import numpy as np

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from alias_sampler cimport Alias, Sampler
from aligned cimport allocate
from batch cimport Batch, TrainingSet, add_pair, score_batch, learn_from_batch
from entities cimport (
    QUERY, SIDES, TARGET, Bags, Entity, Features, Optimizer, Similarity, View, embed_entity,
    list_entity,
)
from pairs cimport (
    PARTS, WORDS, Pair, Side, Span, features_of, label_pair, pair_count, word_pair
)
from rank_counts cimport (
    BLOCK_ROWS, PANEL_ROWS, SCORE_BLOCK_QUERIES, TILE_TERMS, ScoreBlock, count_higher_than,
    fill_scores, hide, score_at,
)
from rng cimport random_at
from tiles cimport LANES, prefetch

# For `count_higher`, rows are padded to a multiple of the first number, and transposed in groups
# of the second.
CANDIDATE_LAYOUT = BLOCK_ROWS, PANEL_ROWS
QUERY_LAYOUT = SCORE_BLOCK_QUERIES, TILE_TERMS

cdef enum:
    EXAMPLES_AHEAD = 5  # the prefetch distance of each stage in `example_at`
    PAIR_STEP = 1000003  # a prime, so that the epochs go through all of an example's pairs

cdef enum:  # independent streams of random numbers
    NEGATIVES, DROPOUT


cdef inline Py_ssize_t round_up_to_lanes(Py_ssize_t size) noexcept nogil:
    return (size + LANES - 1) & -LANES


cdef View view_of(const float[:, ::1] table, Py_ssize_t dim, double dropout) except *:
    if not 0 < dim <= table.shape[1] - SIDES or table.shape[1] % LANES or not 0 <= dropout < 1:
        raise ValueError(f"the table has no room for {dim} values a row")
    return View(<float*>&table[0, 0], table.shape[1], <uint32_t>(dropout * 4294967296.))


cdef Bags bags_of(bags) except *:
    cdef const uint32_t[::1] ids = bags.ids
    cdef const float[::1] weights = bags.weights
    cdef const int64_t[::1] starts = bags.starts
    cdef const float* first_weight = &weights[0] if weights is not None else NULL
    return Bags(&ids[0], first_weight, &starts[0])


cdef Similarity similarity_of(settings) except *:
    return Similarity(settings.dim, settings.similarity == "cosine", settings.length_power)


cdef check_spans(const Span* spans, Py_ssize_t count, Py_ssize_t size):
    cdef Py_ssize_t i
    for i in range(count):
        if not 0 <= spans[i].start <= spans[i].stop <= size:
            raise IndexError("a span is out of range")


@cython.final
cdef class Trainer:
    """One thread's trainer for one `TrainingSet`, which must be valid for the tables."""

    cdef:
        list buffers
        Batch batch
        TrainingSet data
        const float* example_weights
        Py_ssize_t batch_size, window, last_batch_size
        double loss, weight
        bint stopped

    def __init__(self, data, tables, settings):
        cdef Batch* batch = &self.batch
        cdef Py_ssize_t dim = settings.dim
        self.buffers = [data, tables]
        self.batch_size, self.window = settings.batch_size, settings.window
        batch.views[QUERY] = view_of(tables[QUERY], dim, settings.query_dropout)
        batch.views[TARGET] = view_of(tables[TARGET], dim, settings.target_dropout)
        batch.similarity = similarity_of(settings)
        batch.optimizer = Optimizer(dim, settings.adagrad, settings.max_norm or INFINITY)
        batch.is_softmax = settings.loss == "softmax"
        batch.margin, batch.temperature = settings.margin, settings.temperature
        batch.negative_count, batch.max_violations = settings.negatives, settings.max_violations
        batch.width = round_up_to_lanes(dim)
        batch.max_negatives = round_up_to_lanes(batch.negative_count)
        self.open_training_set(data)
        self.allocate_batch(self.batch_size, batch.max_negatives, batch.width)

    def __dealloc__(self):
        free(self.batch.features.rows)
        free(self.batch.features.weights)

    cdef open_training_set(self, data):
        cdef const int64_t[::1] label_starts = data.examples.label_starts, usable = data.usable
        cdef const float[::1] weights = data.examples.weights, noise_weights
        cdef const uint32_t[:, ::1] aliases
        cdef const uint32_t[::1] rows
        self.data.kind = data.kind
        self.data.bags = bags_of(data.examples.bags)
        self.data.label_starts = &label_starts[0]
        self.data.usable, self.data.usable_count = &usable[0], len(usable)
        self.example_weights = &weights[0] if weights is not None else NULL
        if data.noise is not None:
            rows, aliases = data.noise.rows, data.noise.aliases
            noise_weights = data.noise.weights
            self.data.noise_rows = &rows[0]
            self.data.sampler = Sampler(<const Alias*>&aliases[0, 0], len(aliases), 0, 0)
            self.data.noise_weights = &noise_weights[0]
            self.data.takes_all = data.noise.takes_all and len(aliases) <= self.batch.negative_count
            self.batch.negative_indices = <int32_t*>self.zeros(len(aliases), sizeof(int32_t))

    cdef void* zeros(self, Py_ssize_t count, Py_ssize_t size) except NULL:
        return memset(allocate(self.buffers, count * size), 0, count * size)

    cdef float* floats(self, Py_ssize_t count) except NULL:
        return <float*>self.zeros(count, sizeof(float))

    cdef allocate_batch(self, Py_ssize_t pairs, Py_ssize_t negatives, Py_ssize_t width):
        cdef Batch* batch = &self.batch
        batch.queries = <Entity*>self.zeros(2 * pairs + negatives, sizeof(Entity))
        batch.targets, batch.negatives = batch.queries + pairs, batch.queries + 2 * pairs
        batch.pair_weights, batch.factors = self.floats(pairs), self.floats(pairs)
        batch.query_vectors, batch.query_squares = self.floats(pairs * width), self.floats(pairs)
        batch.slopes = self.floats(pairs * (1 + negatives))
        batch.pair_scores.uses = self.floats(negatives)
        batch.pair_scores.scores = self.floats(negatives)
        batch.pair_scores.weights = self.floats(negatives)
        batch.pair_scores.draws = <int32_t*>self.zeros(negatives, sizeof(int32_t))
        batch.negative_squares = self.floats(negatives)
        batch.negative_keys = <uint32_t*>self.zeros(negatives, sizeof(uint32_t))
        batch.negative_weights, batch.repeats = self.floats(negatives), self.floats(negatives)
        batch.target_vector = self.floats((1 + negatives) * width)
        batch.negative_vectors = batch.target_vector + width
        batch.gradients = self.floats((pairs + 1) * width)
        batch.gradient_squares = self.floats(pairs)
        batch.query_rows = self.addresses(batch.query_vectors, pairs, width)
        batch.target_rows = self.addresses(batch.target_vector, 1 + negatives, width)

    cdef float** addresses(self, float* first, Py_ssize_t count, Py_ssize_t width) except NULL:
        cdef float** rows = <float**>self.zeros(count, sizeof(float*))
        cdef Py_ssize_t i
        for i in range(count):
            rows[i] = first + i * width
        return rows

    def stop(self):
        """Make `train` return early, now and from now on. Any thread may call this."""
        self.stopped = True

    def train(self, job):
        """Train one `Job`. Return the weighted loss and the summed weight of its pairs."""
        cdef const int64_t[::1] picks = job.picks
        cdef double rate = job.start_rate, fall = job.start_rate - job.end_rate
        cdef uint64_t seed = job.seed, pair_seed = job.pair_seed, pass_number = job.turn
        cdef Py_ssize_t i, count = picks.shape[0]
        cdef TrainingSet* data = &self.data
        cdef int64_t example
        for i in range(count):
            if not 0 <= picks[i] < data.usable_count:
                raise IndexError("a job names an example that is not there")
        data.sampler.seed, data.sampler.drawn = random_at(seed, NEGATIVES), 0
        self.batch.features.seed, self.batch.features.drawn = random_at(seed, DROPOUT), 0
        self.loss = self.weight = self.batch.count = self.batch.features.count = 0
        with nogil:
            for i in range(count):
                if self.stopped:
                    break
                example = self.example_at(&picks[i], count - i)
                self.take_example(
                    example, (random_at(pair_seed, example) >> 1) + pass_number * PAIR_STEP,
                    rate - fall * i / count,
                )
            self.finish_batch(rate - fall * (count - 1) / count)
        return self.loss, self.weight

    cdef inline int64_t example_at(self, const int64_t* picks, Py_ssize_t left) noexcept nogil:
        """Return the example of `picks[0]`, and prefetch for later ones. `left` picks remain.

        Picks are shuffled, and reaching an example's ids takes four dependent reads. Each of four
        later examples is therefore prefetched one read further.
        """
        cdef TrainingSet* data = &self.data
        cdef const int64_t* starts = data.bags.starts
        cdef int64_t example
        if left > 4 * EXAMPLES_AHEAD:
            prefetch(data.usable + picks[4 * EXAMPLES_AHEAD])
            example = data.usable[picks[3 * EXAMPLES_AHEAD]]
            prefetch(starts + example)
            prefetch(data.label_starts + example)
            example = data.usable[picks[2 * EXAMPLES_AHEAD]]
            prefetch(data.bags.ids + starts[example])
            prefetch(starts + data.label_starts[example])
            example = data.usable[picks[EXAMPLES_AHEAD]]
            prefetch(data.bags.ids + starts[data.label_starts[example]])
        return data.usable[picks[0]]

    cdef int take_example(self, int64_t example, uint64_t choice, float rate) except -1 nogil:
        """Add pair `choice` (modulo their number) of an example, or a pair for each word."""
        cdef TrainingSet* data = &self.data
        cdef const int64_t* starts = data.bags.starts
        cdef Span labels = Span(data.label_starts[example], data.label_starts[example + 1])
        cdef float weight = self.example_weights[example] if self.example_weights else 1
        cdef int64_t position
        cdef Pair pair
        if data.kind == WORDS:
            for position in range(starts[example], starts[example + 1]):
                pair = word_pair(Span(starts[example], starts[example + 1]), position, self.window)
                self.take_pair(&pair, weight, rate)
            return 0
        choice %= pair_count(data.kind, labels.stop - labels.start)
        pair = label_pair(data.kind, example, labels, choice)
        pair.query, pair.target = features_of(pair.query, starts), features_of(pair.target, starts)
        return self.take_pair(&pair, weight, rate)

    cdef int take_pair(self, const Pair* pair, float weight, float rate) except -1 nogil:
        add_pair(&self.batch, &self.data, pair, weight)
        return self.finish_batch(rate) if self.batch.count == self.batch_size else 0

    cdef int finish_batch(self, float rate) except -1 nogil:
        """Score the batch, update the rows unless `rate` is 0, and empty the batch."""
        cdef Py_ssize_t i
        if self.batch.count:
            self.loss += score_batch(&self.batch, &self.data)
            for i in range(self.batch.count):
                self.weight += self.batch.pair_weights[i]
            if rate > 0:
                learn_from_batch(&self.batch, rate)
            self.last_batch_size = self.batch.count
            self.batch.count = self.batch.features.count = 0
        return 0

    def last_batch(self):
        """Return the queries, targets and drawn negatives of the last batch, for tests.

        Each is a list of (row, weight). The last job must have had only one batch.
        """
        cdef Batch* batch = &self.batch
        return (
            [self.describe(batch.queries + i, QUERY) for i in range(self.last_batch_size)],
            [self.describe(batch.targets + i, TARGET) for i in range(self.last_batch_size)],
            [
                self.describe(batch.negatives + batch.pair_scores.draws[i], TARGET)
                for i in range(batch.pair_scores.draw_count)
            ],
        )

    cdef list describe(self, const Entity* entity, int side):
        cdef Features* features = &self.batch.features
        cdef View* view = &self.batch.views[side]
        return [
            ((features.rows[i] - view.rows) // view.stride, features.weights[i])
            for i in range(entity.first, entity.first + entity.count)
        ]


def embed(
    const float[:, ::1] table, settings, bags, const int64_t[:, :, ::1] sides, float[:, ::1] out
):
    """Write the vector of each side. `sides` is (n, PARTS, 2) spans of `bags`.

    The caller must have checked that the bags' ids are rows of `table`.
    """
    cdef Similarity similarity = similarity_of(settings)
    cdef View view = view_of(table, similarity.dim, 0)
    cdef Bags source = bags_of(bags)
    cdef Py_ssize_t i, count = sides.shape[0]
    if (sides.shape[1], sides.shape[2], len(out), out.shape[1]) != (PARTS, 2, count, settings.dim):
        raise ValueError("the sides and the result do not fit each other")
    check_spans(<const Span*>&sides[0, 0, 0], count * PARTS, len(bags.starts) - 1)
    cdef list buffers = []
    cdef float* vector = <float*>allocate(buffers, view.stride * sizeof(float))
    cdef Features features = Features(NULL, NULL, 0, 0, 0, 0)
    cdef Entity entity
    cdef Side side
    try:
        with nogil:
            for i in range(count):
                features.count = 0
                side = features_of((<const Side*>&sides[i, 0, 0])[0], source.starts)
                list_entity(&features, &view, &source, &side, &entity)
                embed_entity(&similarity, &features, &entity, vector)
                memcpy(&out[i, 0], vector, similarity.dim * sizeof(float))
    finally:
        free(features.rows)
        free(features.weights)


def count_higher(
    const float[:, :, ::1] panels, Py_ssize_t candidates, const float[:, ::1] outsiders,
    const float[:, :, ::1] tiles, const int64_t[::1] pair_starts, const int64_t[::1] targets,
    const int64_t[::1] hidden, const int64_t[:, :, ::1] spans, Py_ssize_t always_hidden,
    int32_t[:, ::1] out,
):
    """Write for each pair how many candidates beat and tie with its target, raw and filtered.

    `panels` and `tiles` hold the candidates and the queries, in CANDIDATE_LAYOUT and QUERY_LAYOUT.
    Query q has the pairs `pair_starts[q]:pair_starts[q + 1]`. A target is a candidate's index, or
    `candidates` plus an index into `outsiders`, the vectors of targets that are not candidates.

    `spans[q]` are the slices of `hidden` that list the candidates to leave out of the filtered
    counts. The first `always_hidden` slices are left out of the raw counts too.
    """
    cdef Py_ssize_t first, q, pair, d, dim = panels.shape[1], queries = spans.shape[0]
    cdef ScoreBlock scored = ScoreBlock(
        NULL, panels.shape[0] * PANEL_ROWS // BLOCK_ROWS, candidates, dim
    )
    if not (
        0 <= candidates <= scored.blocks * BLOCK_ROWS and panels.shape[2] == PANEL_ROWS
        and (tiles.shape[1], tiles.shape[2], outsiders.shape[1]) == (dim, TILE_TERMS, dim)
        and queries <= tiles.shape[0] * TILE_TERMS // SCORE_BLOCK_QUERIES * SCORE_BLOCK_QUERIES
        and (len(pair_starts), len(out), out.shape[1]) == (queries + 1, len(targets), 4)
        and spans.shape[2] == 2 and 0 <= always_hidden <= spans.shape[1]
    ):
        raise ValueError("the candidates, the queries and the result do not fit each other")
    check_spans(<const Span*>&spans[0, 0, 0], queries * spans.shape[1], len(hidden))
    for q in range(queries):
        check_spans(<const Span*>&pair_starts[q], 1, len(targets))
        for pair in range(pair_starts[q], pair_starts[q + 1]):
            if not 0 <= targets[pair] < candidates + outsiders.shape[0]:
                raise IndexError("a target is not there")

    cdef list buffers = []
    scored.scores = <float*>allocate(buffers, scored.blocks * SCORE_BLOCK_QUERIES * BLOCK_ROWS * 4)
    cdef float[::1] scores = np.empty(len(targets), np.float32)
    cdef const Span* own
    cdef float score
    with nogil:
        for q in range(queries):
            first = q // SCORE_BLOCK_QUERIES * SCORE_BLOCK_QUERIES
            if q == first:
                fill_scores(&scored, &panels[0, 0, 0], &tiles[q // TILE_TERMS, 0, 0])
            for pair in range(pair_starts[q], pair_starts[q + 1]):
                if targets[pair] < candidates:
                    score = score_at(&scored, q - first, targets[pair])[0]
                else:
                    score = 0
                    for d in range(dim):
                        score += (
                            tiles[q // TILE_TERMS, d, q % TILE_TERMS]
                            * outsiders[targets[pair] - candidates, d]
                        )
                scores[pair] = score
            own = <const Span*>&spans[q, 0, 0]
            hide(&scored, q - first, &hidden[0], own, always_hidden)
            for pair in range(pair_starts[q], pair_starts[q + 1]):
                count_higher_than(&scored, q - first, targets[pair], scores[pair], &out[pair, 0])
            hide(&scored, q - first, &hidden[0], own, spans.shape[1])
            for pair in range(pair_starts[q], pair_starts[q + 1]):
                count_higher_than(&scored, q - first, targets[pair], scores[pair], &out[pair, 2])
