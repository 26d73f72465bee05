# An entity is a bag of weighted rows, its features. This file lists them, embeds and updates them.
from libc.math cimport powf, sqrtf
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdlib cimport realloc

from pairs cimport PARTS, Side
from rng cimport random_at

cdef extern from "bag_tiles.h" nogil:
    float weighted_sum(
        float** rows, const float* weights, Py_ssize_t count, Py_ssize_t dim, float* sum
    )
    void prefetch_lines(const float* row, Py_ssize_t size)
    void scale_row(float* row, Py_ssize_t dim, float scale)
    float move_row(float* row, const float* direction, Py_ssize_t dim, float step)

cdef enum:  # the sides of a pair; a row's Adagrad sum for a side is at row[dim + side]
    QUERY, TARGET, SIDES


cdef struct Bags:
    const uint32_t* ids
    const float* weights  # NULL if all are 1
    const int64_t* starts


cdef struct View:
    # The embedding table and the dropout of one side of a pair.
    float* rows
    Py_ssize_t stride
    uint32_t dropout  # the probability times 2**32


cdef struct Features:
    # A growing list of the rows and weights of several entities, one entity after another.
    float** rows
    float* weights
    Py_ssize_t count, capacity
    uint64_t seed, drawn


cdef struct Entity:
    Py_ssize_t first, count  # among the features
    uint32_t key             # a hash of its ids before dropout; for a single id, that plus 1


cdef struct Similarity:
    Py_ssize_t dim
    bint is_cosine
    float length_power


cdef struct Optimizer:
    Py_ssize_t dim
    bint is_adagrad
    float max_norm


cdef inline int reserve(Features* features, Py_ssize_t more) except -1 nogil:
    """Make room for `more` features."""
    if features.count + more <= features.capacity:
        return 0
    cdef Py_ssize_t capacity = 2 * (features.count + more)
    cdef float** rows = <float**>realloc(features.rows, capacity * sizeof(float*))
    if rows:
        features.rows = rows
    cdef float* weights = <float*>realloc(features.weights, capacity * sizeof(float))
    if weights:
        features.weights = weights
    if not (rows and weights):
        raise MemoryError
    features.capacity = capacity
    return 0


cdef inline bint survives(Features* features, const View* view) noexcept nogil:
    """Draw whether a feature survives dropout."""
    if not view.dropout:
        return True
    features.drawn += 1
    return <uint32_t>random_at(features.seed, features.drawn) >= view.dropout


cdef inline void list_row(
    Features* features, const View* view, uint32_t row, Entity* entity
) noexcept nogil:
    """Like `list_entity`, for an entity of one row. The caller must have reserved room for it."""
    cdef Py_ssize_t first = features.count, count = survives(features, view)
    features.rows[first], features.weights[first] = view.rows + row * view.stride, 1
    prefetch_lines(features.rows[first], view.stride)
    entity[0] = Entity(first, count, row + 1)
    features.count = first + count


cdef inline int list_entity(
    Features* features, const View* view, const Bags* bags, const Side* side, Entity* entity
) except -1 nogil:
    """Append the features in a side's spans that survive dropout, and prefetch their rows."""
    cdef Py_ssize_t part, first = features.count, count = first
    cdef int64_t i
    cdef uint32_t key = 0
    for part in range(PARTS):
        reserve(features, count - first + side.parts[part].stop - side.parts[part].start)
        for i in range(side.parts[part].start, side.parts[part].stop):
            key = key * 0x9E3779B1U + bags.ids[i] + 1
            features.rows[count] = view.rows + bags.ids[i] * view.stride
            features.weights[count] = bags.weights[i] if bags.weights else 1
            count += survives(features, view)
    for i in range(first, count):
        prefetch_lines(features.rows[i], view.stride)
    entity[0] = Entity(first, count - first, key)
    features.count = count
    return 0


cdef inline float embed_entity(
    const Similarity* similarity, const Features* features, const Entity* entity, float* vector
) noexcept nogil:
    """Write an entity's vector, and return its squared length.

    The vector is scaled so that dot products are the model's similarities.
    """
    cdef float scale, squares = weighted_sum(
        features.rows + entity.first, features.weights + entity.first, entity.count,
        similarity.dim, vector,
    )
    if similarity.is_cosine:
        scale = 1 / sqrtf(squares) if squares else 0
    elif entity.count > 1:
        scale = powf(entity.count, -similarity.length_power)
    else:
        return squares
    scale_row(vector, similarity.dim, scale)
    return squares * scale * scale


cdef inline void descend(
    const Optimizer* optimizer, const Features* features, const Entity* entity, int side,
    const float* gradient, float rate, float squares,
) noexcept nogil:
    """Take a gradient step on an entity's rows. Adagrad adds `squares` / dim to their sums."""
    cdef Py_ssize_t i, dim = optimizer.dim
    cdef float step, length, total = 0, limit = optimizer.max_norm, mean_square = squares / dim
    cdef bint is_adagrad = optimizer.is_adagrad
    cdef float* row
    for i in range(entity.first, entity.first + entity.count):
        row = features.rows[i]
        step = -rate * features.weights[i]
        if is_adagrad:
            total = row[dim + side] + mean_square
            step /= sqrtf(total + <float>1e-6)
        length = move_row(row, gradient, dim, step)
        if length > limit * limit:
            scale_row(row, dim, limit / sqrtf(length))
        if is_adagrad:
            row[dim + side] = total
