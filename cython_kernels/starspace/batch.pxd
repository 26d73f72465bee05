# One step of StarSpace: a batch of pairs against the negatives that they share.
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from alias_sampler cimport Sampler, draw
from entities cimport (
    QUERY, SIDES, TARGET, Bags, Entity, Features, Optimizer, Similarity, View, descend,
    embed_entity, list_entity, list_row, reserve, weighted_sum,
)
from pairs cimport ARTICLE, CLASSIFICATION, Pair, Side, Span, features_of, label_pair
from ranking_losses cimport Contest, hinge_loss, softmax_loss
from rng cimport random_at
from tiles cimport dot_product, prefetch

cdef extern from "bag_tiles.h" nogil:
    void score_rows(
        const float* query, const float* rows, Py_ssize_t count, Py_ssize_t width, float* scores
    )


cdef struct Lesson:
    # One task's examples, and where its negatives come from.
    int kind
    Bags bags
    const int64_t* label_starts
    const int64_t* usable       # the examples that have a pair
    Py_ssize_t usable_count
    const uint32_t* noise_rows  # to draw from; if NULL, targets of examples are drawn
    Sampler sampler
    const float* noise_weights  # how much one draw of each stands for
    bint takes_all              # each row of the noise once, in place of draws


cdef struct Batch:
    View[SIDES] views
    Similarity similarity
    Optimizer optimizer
    bint is_softmax
    float margin, temperature
    Py_ssize_t max_violations, negatives
    Py_ssize_t width, room  # of a vector and of a list of negatives, in whole SIMD vectors

    Features features
    Py_ssize_t count
    Entity* queries
    Entity* targets
    float* pair_weights
    float* query_vectors
    float* query_squares
    float** query_rows      # the address of each of the vectors
    float* slopes           # (pairs, 1 + room): the target's, then the negatives'

    Contest contest
    Entity* rivals          # the distinct negatives
    uint32_t* rival_keys
    float* rival_weights
    float* repeats
    float* rival_squares    # what Adagrad adds for each
    float* rival_vectors
    float* target_vector
    float** target_rows     # the addresses of that, then of the rivals' vectors
    int32_t* places         # among the rivals, of each row of the noise; stale ones are harmless

    float* gradients        # (pairs + 1, width)
    float* gradient_squares
    float* factors


cdef inline int add_pair(
    Batch* batch, const Lesson* lesson, const Pair* pair, float weight
) except -1 nogil:
    """Take a pair of feature spans, unless one side is empty."""
    cdef Py_ssize_t i = batch.count, listed = batch.features.count
    list_entity(&batch.features, &batch.views[QUERY], &lesson.bags, &pair.query, batch.queries + i)
    list_entity(
        &batch.features, &batch.views[TARGET], &lesson.bags, &pair.target, batch.targets + i
    )
    if batch.queries[i].count and batch.targets[i].count and weight:
        batch.pair_weights[i] = weight
        batch.count += 1
    else:
        batch.features.count = listed
    return 0


cdef inline Side random_target(Lesson* lesson) noexcept nogil:
    cdef uint64_t bits = random_at(lesson.sampler.seed, lesson.sampler.drawn)
    lesson.sampler.drawn += 1
    cdef int64_t example = lesson.usable[bits % lesson.usable_count]
    cdef Span labels = Span(lesson.label_starts[example], lesson.label_starts[example + 1])
    cdef Pair pair = label_pair(
        ARTICLE if lesson.kind == ARTICLE else CLASSIFICATION, example, labels,
        random_at(bits, 1) % (labels.stop - labels.start),
    )
    return features_of(pair.target, lesson.bags.starts)


cdef inline int draw_targets(Batch* batch, Lesson* lesson) except -1 nogil:
    cdef Py_ssize_t i
    cdef Side side
    batch.contest.count = batch.contest.draw_count = batch.negatives
    for i in range(batch.negatives):
        side = random_target(lesson)
        list_entity(&batch.features, &batch.views[TARGET], &lesson.bags, &side, batch.rivals + i)
        batch.contest.draws[i] = i
        batch.repeats[i] = batch.rival_weights[i] = 1
    return 0


cdef inline int draw_rows(Batch* batch, Lesson* lesson) except -1 nogil:
    """A row that is drawn again is counted again, but embedded and moved only once."""
    cdef Sampler sampler = lesson.sampler
    cdef Py_ssize_t total = sampler.size if lesson.takes_all else batch.negatives
    cdef Py_ssize_t i, place, count = 0
    cdef int32_t* draws = batch.contest.draws
    cdef uint32_t number, row
    # Two loops, so that no branch waits for the reads of a draw.
    for i in range(total):
        draws[i] = number = i if lesson.takes_all else draw(&sampler)
        prefetch(batch.places + number)
        prefetch(lesson.noise_rows + number)
        prefetch(lesson.noise_weights + number)
    reserve(&batch.features, total)
    for i in range(total):
        number = draws[i]
        place, row = batch.places[number], lesson.noise_rows[number]
        if (place >= count) | (batch.rivals[place].key != row + 1):
            place = batch.places[number] = count
            count += 1
            list_row(&batch.features, &batch.views[TARGET], row, batch.rivals + place)
            batch.repeats[place] = batch.rival_weights[place] = 0
        draws[i] = place
        batch.repeats[place] += 1
        batch.rival_weights[place] += lesson.noise_weights[number]
    lesson.sampler, batch.contest.count, batch.contest.draw_count = sampler, count, total
    return 0


cdef inline float* slopes_of(const Batch* batch, Py_ssize_t pair) noexcept nogil:
    return batch.slopes + pair * (1 + batch.room)


cdef inline float judge_pair(Batch* batch, Py_ssize_t i) noexcept nogil:
    """Return a pair's loss, and keep its slopes and its query's gradient."""
    cdef Contest* contest = &batch.contest
    cdef Py_ssize_t k, width = batch.width
    cdef float* query = batch.query_vectors + i * width
    cdef float* slopes = slopes_of(batch, i)
    cdef uint32_t key = batch.targets[i].key
    cdef float loss
    cdef float squares = embed_entity(&batch.similarity, &batch.features, batch.queries + i, query)
    batch.query_squares[i] = squares
    embed_entity(&batch.similarity, &batch.features, batch.targets + i, batch.target_vector)
    contest.target_score = dot_product(query, batch.target_vector, width)
    score_rows(query, batch.rival_vectors, contest.count, width, contest.scores)
    for k in range(contest.count):
        contest.weights[k] = batch.rival_weights[k] * (batch.rival_keys[k] != key)
    contest.slopes = slopes + 1
    if batch.is_softmax:
        loss = softmax_loss(contest, batch.temperature, batch.repeats)
    else:
        loss = hinge_loss(contest, batch.margin, batch.max_violations)
    slopes[0] = contest.target_slope
    if contest.target_slope:
        for k in range(contest.count):
            batch.rival_squares[k] += contest.uses[k] * squares
        # Leaving out the slopes of 0 would cost more than multiplying by them.
        batch.gradient_squares[i] = weighted_sum(
            batch.target_rows, slopes, 1 + contest.count, batch.similarity.dim,
            batch.gradients + i * width,
        )
    return loss + 0 * contest.target_score  # so that a score that is not finite shows


cdef inline double judge_batch(Batch* batch, Lesson* lesson) except? -1 nogil:
    """Draw the negatives, score all pairs, and return their weighted loss."""
    cdef Py_ssize_t i
    cdef double loss = 0
    if lesson.noise_rows:
        draw_rows(batch, lesson)
    else:
        draw_targets(batch, lesson)
    for i in range(batch.contest.count):
        batch.rival_keys[i], batch.rival_squares[i] = batch.rivals[i].key, 0
        batch.rival_weights[i] *= batch.rivals[i].count > 0
        embed_entity(
            &batch.similarity, &batch.features, batch.rivals + i,
            batch.rival_vectors + i * batch.width,
        )
    for i in range(batch.contest.count, batch.room):
        batch.contest.weights[i] = 0
    for i in range(batch.count):
        loss += batch.pair_weights[i] * judge_pair(batch, i)
    return loss


cdef inline void learn_from_batch(Batch* batch, float rate) noexcept nogil:
    cdef Py_ssize_t i, k, width = batch.width
    cdef float* gradient = batch.gradients + batch.count * width
    for i in range(batch.count):
        if slopes_of(batch, i)[0]:
            descend(
                &batch.optimizer, &batch.features, batch.queries + i, QUERY,
                batch.gradients + i * width, rate * batch.pair_weights[i],
                batch.gradient_squares[i],
            )
            descend(
                &batch.optimizer, &batch.features, batch.targets + i, TARGET,
                batch.query_vectors + i * width,
                rate * batch.pair_weights[i] * slopes_of(batch, i)[0], batch.query_squares[i],
            )
    for k in range(batch.contest.count):
        if not batch.rival_squares[k]:
            continue
        for i in range(batch.count):
            batch.factors[i] = slopes_of(batch, i)[1 + k] * batch.pair_weights[i]
        weighted_sum(batch.query_rows, batch.factors, batch.count, batch.similarity.dim, gradient)
        descend(
            &batch.optimizer, &batch.features, batch.rivals + k, TARGET, gradient, rate,
            batch.rival_squares[k],
        )
