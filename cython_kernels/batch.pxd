# One step of StarSpace: a batch of pairs against the negatives that they share.
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from entities cimport (
    QUERY, SIDES, TARGET, Bags, Entity, Features, Optimizer, Similarity, View, descend,
    embed_entity, list_entity, weighted_sum,
)
from noise cimport Sampler, draw
from pairs cimport (
    ARTICLE, CLASSIFICATION, Pair, Side, Span, features_of, label_pair, side_of
)
from ranking_losses cimport Contest, hinge_loss, softmax_loss
from rng cimport random_at

cdef extern from "bag_tiles.h" nogil:
    float dot_product(const float* a, const float* b, Py_ssize_t width)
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
    Bags noise                  # single rows to draw; without them, targets of examples are drawn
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
    float* target_slopes
    float* slopes           # (pairs, room)
    float* uses             # likewise

    Contest contest
    Entity* rivals          # the distinct negatives
    uint32_t* rival_keys
    float* rival_weights
    float* repeats
    float* rival_vectors
    float* target_vector
    int32_t* places         # among the rivals, of each row of the noise; stale ones are harmless

    float* gradients        # (pairs + 1, width)
    float* gradient_squares
    float** terms
    float* factors
    int32_t* violators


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


cdef inline int add_rival(Batch* batch, const Bags* bags, Side side) except -1 nogil:
    cdef Py_ssize_t place = batch.contest.count
    list_entity(&batch.features, &batch.views[TARGET], bags, &side, batch.rivals + place)
    batch.rival_keys[place] = batch.rivals[place].key
    batch.repeats[place] = batch.rival_weights[place] = 0
    batch.contest.count += 1
    return place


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


cdef inline int draw_negatives(Batch* batch, Lesson* lesson) except -1 nogil:
    """A row that is drawn again is counted again, but embedded and moved only once."""
    cdef Contest* contest = &batch.contest
    cdef Span none = Span(0, 0)
    cdef Py_ssize_t i, place
    cdef uint32_t number
    cdef float weight = 1
    contest.count = 0
    contest.draw_count = lesson.sampler.size if lesson.takes_all else batch.negatives
    for i in range(contest.draw_count):
        if lesson.noise.ids:
            number = i if lesson.takes_all else draw(&lesson.sampler)
            place, weight = batch.places[number], lesson.noise_weights[number]
            if place >= contest.count or batch.rival_keys[place] != lesson.noise.ids[number] + 1:
                place = batch.places[number] = add_rival(
                    batch, &lesson.noise, side_of(Span(number, number + 1), none, none)
                )
        else:
            place = add_rival(batch, &lesson.bags, random_target(lesson))
        contest.draws[i] = place
        batch.repeats[place] += 1
        batch.rival_weights[place] += weight if batch.rivals[place].count else 0
    return 0


cdef inline Py_ssize_t add_term(
    Batch* batch, Py_ssize_t count, float* vector, float factor
) noexcept nogil:
    batch.terms[count], batch.factors[count] = vector, factor
    return count + (factor != 0)


cdef inline float judge_pair(Batch* batch, Py_ssize_t i) noexcept nogil:
    """Return a pair's loss, and keep its slopes and its query's gradient."""
    cdef Contest* contest = &batch.contest
    cdef Py_ssize_t k, terms, width = batch.width
    cdef float* query = batch.query_vectors + i * width
    cdef uint32_t key = batch.targets[i].key
    cdef float loss
    batch.query_squares[i] = embed_entity(
        &batch.similarity, &batch.features, batch.queries + i, query
    )
    embed_entity(&batch.similarity, &batch.features, batch.targets + i, batch.target_vector)
    contest.target_score = dot_product(query, batch.target_vector, width)
    score_rows(query, batch.rival_vectors, contest.count, width, contest.scores)
    for k in range(contest.count):
        contest.weights[k] = batch.rival_weights[k] * (batch.rival_keys[k] != key)
    contest.slopes, contest.uses = batch.slopes + i * batch.room, batch.uses + i * batch.room
    if batch.is_softmax:
        loss = softmax_loss(contest, batch.temperature, batch.repeats)
    else:
        loss = hinge_loss(contest, batch.margin, batch.max_violations, batch.violators)
    batch.target_slopes[i] = contest.target_slope
    if contest.target_slope:
        terms = add_term(batch, 0, batch.target_vector, contest.target_slope)
        for k in range(contest.count):
            terms = add_term(batch, terms, batch.rival_vectors + k * width, contest.slopes[k])
        batch.gradient_squares[i] = weighted_sum(
            batch.terms, batch.factors, terms, batch.similarity.dim, batch.gradients + i * width
        )
    return loss + 0 * contest.target_score  # so that a score that is not finite shows


cdef inline double judge_batch(Batch* batch, Lesson* lesson) except? -1 nogil:
    """Draw the negatives, score all pairs, and return their weighted loss."""
    cdef Py_ssize_t i
    cdef double loss = 0
    draw_negatives(batch, lesson)
    for i in range(batch.contest.count):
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
    cdef Py_ssize_t i, k, terms, width = batch.width
    cdef float* gradient = batch.gradients + batch.count * width
    cdef float squares
    for i in range(batch.count):
        if batch.target_slopes[i]:
            descend(
                &batch.optimizer, &batch.features, batch.queries + i, QUERY,
                batch.gradients + i * width, rate * batch.pair_weights[i],
                batch.gradient_squares[i],
            )
            descend(
                &batch.optimizer, &batch.features, batch.targets + i, TARGET,
                batch.query_vectors + i * width,
                rate * batch.pair_weights[i] * batch.target_slopes[i], batch.query_squares[i],
            )
    for k in range(batch.contest.count):
        terms, squares = 0, 0
        for i in range(batch.count):
            squares += batch.uses[i * batch.room + k] * batch.query_squares[i]
            terms = add_term(
                batch, terms, batch.query_vectors + i * width,
                batch.slopes[i * batch.room + k] * batch.pair_weights[i],
            )
        if terms:
            weighted_sum(batch.terms, batch.factors, terms, batch.similarity.dim, gradient)
            descend(
                &batch.optimizer, &batch.features, batch.rivals + k, TARGET, gradient, rate, squares
            )
