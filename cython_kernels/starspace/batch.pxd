# One StarSpace mini-batch: scores its pairs against shared negatives, and updates the rows.
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from alias_sampler cimport Sampler, draw
from entities cimport (
    QUERY, SIDES, TARGET, Bags, Entity, Features, Optimizer, Similarity, View, descend,
    embed_entity, list_entity, list_row, reserve, weighted_sum,
)
from pairs cimport ARTICLE, CLASSIFICATION, Pair, Side, Span, features_of, label_pair
from ranking_losses cimport PairScores, hinge_loss, softmax_loss
from rng cimport random_at
from tiles cimport dot_product, prefetch

cdef extern from "bag_tiles.h" nogil:
    void score_rows(
        const float* query, const float* rows, Py_ssize_t count, Py_ssize_t width, float* scores
    )


cdef struct TrainingSet:
    # One task's examples, and where its negatives come from.
    int kind
    Bags bags
    const int64_t* label_starts
    const int64_t* usable       # the examples that have a pair
    Py_ssize_t usable_count
    const uint32_t* noise_rows  # negatives to draw from; if NULL, examples' targets are drawn
    Sampler sampler
    const float* noise_weights  # the weight in the softmax of one draw of each
    bint takes_all              # use every noise row once, instead of drawing


cdef struct Batch:
    View[SIDES] views
    Similarity similarity
    Optimizer optimizer
    bint is_softmax
    float margin, temperature
    Py_ssize_t max_violations, negative_count
    Py_ssize_t width, max_negatives  # `dim` and `negative_count`, rounded up to LANES

    Features features
    Py_ssize_t count
    Entity* queries
    Entity* targets
    float* pair_weights
    float* query_vectors
    float* query_squares
    float** query_rows      # the address of each of the vectors
    float* slopes           # (pairs, 1 + max_negatives): the target's, then the negatives'

    PairScores pair_scores
    Entity* negatives          # the distinct negatives
    uint32_t* negative_keys
    float* negative_weights
    float* repeats             # how often each was drawn
    float* negative_squares    # what Adagrad adds for each
    float* negative_vectors
    float* target_vector
    float** target_rows     # the addresses of `target_vector`, then of the negatives' vectors
    # Each noise row's index in `negatives`. It is checked on use, and so is never cleared.
    int32_t* negative_indices

    float* gradients        # (pairs + 1, width)
    float* gradient_squares
    float* factors


cdef inline int add_pair(
    Batch* batch, const TrainingSet* data, const Pair* pair, float weight
) except -1 nogil:
    """Add a pair of feature spans to the batch, unless a side is empty or the weight is 0."""
    cdef Py_ssize_t i = batch.count, listed = batch.features.count
    list_entity(&batch.features, &batch.views[QUERY], &data.bags, &pair.query, batch.queries + i)
    list_entity(
        &batch.features, &batch.views[TARGET], &data.bags, &pair.target, batch.targets + i
    )
    if batch.queries[i].count and batch.targets[i].count and weight:
        batch.pair_weights[i] = weight
        batch.count += 1
    else:
        batch.features.count = listed
    return 0


cdef inline Side random_target(TrainingSet* data) noexcept nogil:
    """Return the target of a random pair of a random example, as spans of features."""
    cdef uint64_t bits = random_at(data.sampler.seed, data.sampler.drawn)
    data.sampler.drawn += 1
    cdef int64_t example = data.usable[bits % data.usable_count]
    cdef Span labels = Span(data.label_starts[example], data.label_starts[example + 1])
    cdef Pair pair = label_pair(
        ARTICLE if data.kind == ARTICLE else CLASSIFICATION, example, labels,
        random_at(bits, 1) % (labels.stop - labels.start),
    )
    return features_of(pair.target, data.bags.starts)


cdef inline int draw_targets(Batch* batch, TrainingSet* data) except -1 nogil:
    """Draw the batch's negatives from the targets of random examples."""
    cdef Py_ssize_t i
    cdef Side side
    batch.pair_scores.count = batch.pair_scores.draw_count = batch.negative_count
    for i in range(batch.negative_count):
        side = random_target(data)
        list_entity(&batch.features, &batch.views[TARGET], &data.bags, &side, batch.negatives + i)
        batch.pair_scores.draws[i] = i
        batch.repeats[i] = batch.negative_weights[i] = 1
    return 0


cdef inline int draw_rows(Batch* batch, TrainingSet* data) except -1 nogil:
    """Draw the batch's negatives from the noise rows.

    A row that is drawn again is counted again, but is embedded and updated only once.
    """
    cdef Sampler sampler = data.sampler
    cdef Py_ssize_t total = sampler.size if data.takes_all else batch.negative_count
    cdef Py_ssize_t i, index, count = 0
    cdef int32_t* draws = batch.pair_scores.draws
    cdef uint32_t number, row
    # The first loop prefetches, so that the branch in the second does not wait for memory.
    for i in range(total):
        draws[i] = number = i if data.takes_all else draw(&sampler)
        prefetch(batch.negative_indices + number)
        prefetch(data.noise_rows + number)
        prefetch(data.noise_weights + number)
    reserve(&batch.features, total)
    for i in range(total):
        number = draws[i]
        index, row = batch.negative_indices[number], data.noise_rows[number]
        if (index >= count) | (batch.negatives[index].key != row + 1):
            index = batch.negative_indices[number] = count
            count += 1
            list_row(&batch.features, &batch.views[TARGET], row, batch.negatives + index)
            batch.repeats[index] = batch.negative_weights[index] = 0
        draws[i] = index
        batch.repeats[index] += 1
        batch.negative_weights[index] += data.noise_weights[number]
    data.sampler, batch.pair_scores.count, batch.pair_scores.draw_count = sampler, count, total
    return 0


cdef inline float* slopes_of(const Batch* batch, Py_ssize_t pair) noexcept nogil:
    return batch.slopes + pair * (1 + batch.max_negatives)


cdef inline float score_pair(Batch* batch, Py_ssize_t i) noexcept nogil:
    """Return a pair's loss, and keep its slopes and its query's gradient."""
    cdef PairScores* pair_scores = &batch.pair_scores
    cdef Py_ssize_t k, width = batch.width
    cdef float* query = batch.query_vectors + i * width
    cdef float* slopes = slopes_of(batch, i)
    cdef uint32_t key = batch.targets[i].key
    cdef float loss
    cdef float squares = embed_entity(&batch.similarity, &batch.features, batch.queries + i, query)
    batch.query_squares[i] = squares
    embed_entity(&batch.similarity, &batch.features, batch.targets + i, batch.target_vector)
    pair_scores.target_score = dot_product(query, batch.target_vector, width)
    score_rows(query, batch.negative_vectors, pair_scores.count, width, pair_scores.scores)
    for k in range(pair_scores.count):
        pair_scores.weights[k] = batch.negative_weights[k] * (batch.negative_keys[k] != key)
    pair_scores.slopes = slopes + 1
    if batch.is_softmax:
        loss = softmax_loss(pair_scores, batch.temperature, batch.repeats)
    else:
        loss = hinge_loss(pair_scores, batch.margin, batch.max_violations)
    slopes[0] = pair_scores.target_slope
    if pair_scores.target_slope:
        for k in range(pair_scores.count):
            batch.negative_squares[k] += pair_scores.uses[k] * squares
        # Leaving out the slopes of 0 would cost more than multiplying by them.
        batch.gradient_squares[i] = weighted_sum(
            batch.target_rows, slopes, 1 + pair_scores.count, batch.similarity.dim,
            batch.gradients + i * width,
        )
    return loss + 0 * pair_scores.target_score  # NaN if the target's score is not finite


cdef inline double score_batch(Batch* batch, TrainingSet* data) except? -1 nogil:
    """Draw the negatives, score all pairs, and return their weighted loss."""
    cdef Py_ssize_t i
    cdef double loss = 0
    if data.noise_rows:
        draw_rows(batch, data)
    else:
        draw_targets(batch, data)
    for i in range(batch.pair_scores.count):
        batch.negative_keys[i], batch.negative_squares[i] = batch.negatives[i].key, 0
        batch.negative_weights[i] *= batch.negatives[i].count > 0
        embed_entity(
            &batch.similarity, &batch.features, batch.negatives + i,
            batch.negative_vectors + i * batch.width,
        )
    for i in range(batch.pair_scores.count, batch.max_negatives):
        batch.pair_scores.weights[i] = 0
    for i in range(batch.count):
        loss += batch.pair_weights[i] * score_pair(batch, i)
    return loss


cdef inline void learn_from_batch(Batch* batch, float rate) noexcept nogil:
    """Update the queries, targets and negatives by the gradients that `score_batch` kept."""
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
    for k in range(batch.pair_scores.count):
        if not batch.negative_squares[k]:
            continue
        for i in range(batch.count):
            batch.factors[i] = slopes_of(batch, i)[1 + k] * batch.pair_weights[i]
        weighted_sum(batch.query_rows, batch.factors, batch.count, batch.similarity.dim, gradient)
        descend(
            &batch.optimizer, &batch.features, batch.negatives + k, TARGET, gradient, rate,
            batch.negative_squares[k],
        )
