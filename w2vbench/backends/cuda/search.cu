/* The GPU's version of cython_kernels/search/search.pyx. These kernels run before and after one
   matrix product, which gives the cosines of the terms with the rows. */

#define SMALLEST_FLOAT 1.175494351e-38f

/* A warp for each row: scales it to length 1. A zero row stays zero. */
KERNEL scale_rows(float *rows, i64 count, i64 dim) {
    if (warp_number() >= count) return;
    float *row = rows + warp_number() * dim, square = 0;
    for (i64 d = lane(); d < dim; d += LANES) square += row[d] * row[d];
    float scale = 1 / sqrtf(sum_lanes(square) + SMALLEST_FLOAT);
    for (i64 d = lane(); d < dim; d += LANES) row[d] *= scale;
}

/* One of the `Queries` of search/topk.py, over the (terms, rows) cosines. */
struct Query {
    const float *cosines;
    i64 rows;
    const int *members;
    i64 size, positives, multiply;
    const float *bias;

    INLINE float term(i64 t, i64 row) const { return cosines[members[t] * rows + row]; }

    INLINE float score(i64 row) const {
        if (bias) return term(0, row) / (1 + expf(-term(1, row) - *bias));
        float sum = 0, above = 1, beneath = 1;
        for (i64 t = 0; t < size; t++) {
            float cosine = term(t, row);
            if (t < positives) sum += cosine, above *= (1 + cosine) * .5f;
            else sum -= cosine, beneath *= (1 + cosine) * .5f;
        }
        return multiply ? above / (beneath + 1e-6f) : sum;
    }
};

/* A thread for each row: writes its score for the first query. */
KERNEL write_scores(const float *cosines, i64 rows, const int *members, i64 size, i64 positives, i64 multiply,
                    const float *biases, float *scores) {
    i64 row = thread_number();
    if (row < rows) scores[row] = Query{cosines, rows, members, size, positives, multiply, biases}.score(row);
}

/* A query's best hits, as a heap with the worst on top. Of equal scores, the later row is worse. */
struct Heap {
    float *scores;
    i64 *positions;
    i64 size;

    INLINE bool is_worse(i64 index, float score, i64 position) const {
        return scores[index] < score || (scores[index] == score && positions[index] > position);
    }

    INLINE void replace_worst(float score, i64 position) {
        i64 index = 0;
        for (i64 child = 1; child < size; index = child, child = 2 * index + 1) {
            child += child + 1 < size && is_worse(child + 1, scores[child], positions[child]);
            if (!is_worse(child, score, position)) break;
            scores[index] = scores[child], positions[index] = positions[child];
        }
        scores[index] = score, positions[index] = position;
    }
};

/* A warp for each query: adds the best rows to its heap. The lanes score 32 rows at a time, and
   only lane 0 touches the heap. */
KERNEL collect(const float *cosines, i64 rows, const int *members, i64 size, i64 positives, i64 multiply,
               const float *biases, i64 queries, const i64 *excluded, i64 exclusions, const i64 *labels, i64 first,
               float *best_scores, i64 *best_positions, i64 keep) {
    i64 number = warp_number();
    if (number >= queries) return;
    Query query{cosines, rows, members + number * size, size, positives, multiply, biases ? biases + number : nullptr};
    Heap heap{best_scores + number * keep, best_positions + number * keep, keep};
    float threshold = __shfl_sync(ALL_LANES, lane() == 0 ? heap.scores[0] : 0.f, 0);
    for (i64 start = 0; start < rows; start += LANES) {
        i64 row = start + lane();
        float score = row < rows ? query.score(row) : threshold;
        bool is_hit = score > threshold;
        for (i64 e = 0; is_hit && e < exclusions; e++)
            is_hit = excluded[number * exclusions + e] != (labels ? labels[row] : first + row);
        u32 hits = __ballot_sync(ALL_LANES, is_hit);
        if (!hits) continue;
        for (; hits; hits &= hits - 1) {
            int finder = __ffs(hits) - 1;
            float offered = __shfl_sync(ALL_LANES, score, finder);
            if (lane() == 0 && offered > threshold) {
                heap.replace_worst(offered, first + start + finder);
                threshold = heap.scores[0];
            }
        }
        threshold = __shfl_sync(ALL_LANES, threshold, 0);
    }
}
