# StarSpace's losses. Each takes one pair's scores, and gives the loss and its slopes, which
# are its derivatives with respect to those scores.
from libc.math cimport expf, logf
from libc.stdint cimport int32_t
from libc.string cimport memset

cdef extern from "bag_tiles.h" nogil:
    float softmax_numerators(
        const float* scores, const float* weights, Py_ssize_t count, float scale, float* top,
        float* numerators,
    )


cdef struct PairScores:
    # One query's scores of its target and of the batch's distinct negatives.
    float target_score
    float* scores
    float* weights      # each negative's weight in the loss; 0 if it equals the target
    Py_ssize_t count
    int32_t* draws      # the negatives as they were drawn, with repeats
    Py_ssize_t draw_count
    float target_slope  # the loss writes this field and those below
    float* slopes
    float* uses         # how many draws of each negative added to the gradient


cdef inline float hinge_loss(
    PairScores* pair_scores, float margin, Py_ssize_t max_violations
) noexcept nogil:
    """Return the sum of the first `max_violations` margin violations, divided by the draws.

    The slopes are those of the mean of these violations.
    """
    cdef float loss = 0, bar = pair_scores.target_score - margin
    cdef float* within = pair_scores.slopes  # 1 or 0, until the slopes overwrite them
    cdef float* uses = pair_scores.uses
    cdef Py_ssize_t i
    cdef int32_t negative, found = 0
    for i in range(pair_scores.count):
        within[i] = (pair_scores.scores[i] > bar) & (pair_scores.weights[i] > 0)
        found |= <int32_t>within[i]
    pair_scores.target_slope = -found
    if not found:  # as for most pairs, late in training
        return 0
    memset(uses, 0, pair_scores.count * sizeof(float))
    found = 0
    for i in range(pair_scores.draw_count):
        negative = pair_scores.draws[i]
        uses[negative] += within[negative]
        loss += within[negative] * (pair_scores.scores[negative] - bar)
        found += <int32_t>within[negative]
        if found == max_violations:
            break
    cdef float share = <float>1 / found
    for i in range(pair_scores.count):
        pair_scores.slopes[i] = uses[i] * share
    return loss / pair_scores.draw_count


cdef inline float softmax_loss(
    PairScores* pair_scores, float temperature, const float* repeats
) noexcept nogil:
    """Return the target's negative log-probability."""
    cdef float scale = 1 / temperature, top = pair_scores.target_score, negligible = 1e-6
    cdef float others = softmax_numerators(
        pair_scores.scores, pair_scores.weights, pair_scores.count, scale, &top, pair_scores.slopes
    )
    cdef float logit = (pair_scores.target_score - top) * scale, total = others + expf(logit)
    cdef float probability, inverse = 1 / total
    cdef Py_ssize_t i
    for i in range(pair_scores.count):
        probability = pair_scores.slopes[i] * inverse
        pair_scores.slopes[i] = probability * scale * (probability > negligible)
        pair_scores.uses[i] = repeats[i] * (probability > negligible)
    pair_scores.target_slope = -others * inverse * scale * (others * inverse > negligible)
    return logf(total) - logit
