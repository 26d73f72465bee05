/* The steps of an exact-softmax batch around its three matrix products. They follow the update rule
   of cython_kernels/word2vec/softmax.pyx. Constant: SKIP_GRAM.

   A batch is the inputs `base` to `base + count` of a pool. Input i stands for the windows firsts[i]
   up to firsts[i + 1], and `owners` gives each window's input. `width` is `count` rounded up, with
   inputs of zeros. Once stats[FAILED] is set, no weight changes. */

#define EACH_QUAD for (i64 q = lane(); q < quads; q += LANES)
#define ROW(matrix, number) ((float4 *)(matrix) + (i64)(number) * quads)
#define MIN_EXPONENT -30.f /* lower log-probabilities are raised to this */

/* The words on one side of a window: its centre alone, or its neighbours. */
struct Side {
    const u32 *words;
    int start, stop, skipped;
    INLINE int size() const { return stop - start - (skipped >= 0); }
    INLINE u32 operator[](int n) const { return words[start + n + (skipped >= 0 && start + n >= skipped)]; }
};

INLINE Side side_of(const u32 *words, const int *centres, const int *spans, i64 window, bool is_centre) {
    int centre = centres[window];
    if (is_centre) return Side{words, centre, centre + 1, -1};
    return Side{words, spans[2 * window], spans[2 * window + 1], centre};
}

INLINE float damped(float rate, float damping, float curvature) { return rate / (1 + rate * damping * curvature); }

/* A warp for each input: writes its hidden vector h, sets sizes = 1 + |h|^2, and clears its
   totals. */
KERNEL gather_inputs(const u32 *words, const int *centres, const int *spans, const int *firsts, i64 base, i64 count,
                     i64 width, i64 quads, const float *inputs, i64 cbow_mean, float *hidden, float *changes,
                     float *sizes, float *targets, float *pulls) {
    i64 i = warp_number();
    if (i >= width) return;
    Side side = i < count ? side_of(words, centres, spans, firsts[base + i], SKIP_GRAM) : Side{words, 0, 0, -1};
    float share = cbow_mean ? 1.f / max(side.size(), 1) : 1, square = 0;
    EACH_QUAD {
        float4 sum = zero_quad();
        for (int n = 0; n < side.size(); n++) add_times(sum, share, ROW(inputs, side[n])[q]);
        ROW(hidden, i)[q] = sum, ROW(changes, i)[q] = zero_quad();
        square += dot(sum, sum);
    }
    square = sum_lanes(square);
    if (lane() == 0) sizes[i] = 1 + square, targets[i] = pulls[i] = 0;
}

/* A warp for each window, since one input may have thousands. Adds to the input's totals: its
   target rows to `changes`, their number to `targets`, and 1 + |row|^2 for each to `pulls`. */
KERNEL gather_targets(const u32 *words, const int *centres, const int *spans, const int *owners, i64 base, i64 start,
                      i64 stop, i64 quads, const float *outputs, const float *sizes, float *changes, float *targets,
                      float *pulls, float *output_curvature) {
    i64 window = start + warp_number();
    if (window >= stop) return;
    i64 i = owners[window] - base;
    Side side = side_of(words, centres, spans, window, !SKIP_GRAM);
    float squares = 0;
    EACH_QUAD {
        float4 sum = zero_quad();
        for (int n = 0; n < side.size(); n++) {
            float4 quad = ROW(outputs, side[n])[q];
            add_times(sum, 1, quad), squares += dot(quad, quad);
        }
        add_atomically(ROW(changes, i) + q, sum);
    }
    for (int n = lane(); n < side.size(); n += LANES) atomicAdd(output_curvature + side[n], sizes[i]);
    squares = sum_lanes(squares);
    if (lane() == 0) atomicAdd(targets + i, (float)side.size()), atomicAdd(pulls + i, side.size() + squares);
}

/* Adds `weight` * exp(`score`) to a total that is kept as `sum` * exp(`peak`). A NaN reaches the sum. */
INLINE void add_power(float &peak, float &sum, float score, float weight) {
    float fall = __expf(-fabsf(score - peak));
    sum = score > peak ? sum * fall + weight : sum + weight * fall;
    peak = fmaxf(peak, score);
}

/* Finds each input's highest score and sum of exponentials within each shard, which is every
   `shards`-th row of the (vocabulary, width) scores. A thread takes four inputs and one shard, so
   the threads together read the scores in order. */
KERNEL sum_powers(const float *scores, i64 vocabulary, i64 width, i64 shards, float *peaks, float *sums) {
    i64 quads = width / 4, own = thread_number();
    if (own >= shards * quads) return;
    float4 peak = make_float4(-LARGEST_FLOAT, -LARGEST_FLOAT, -LARGEST_FLOAT, -LARGEST_FLOAT), sum = zero_quad();
    _Pragma("unroll 4") for (i64 q = own; q < vocabulary * quads; q += shards * quads) {
        float4 score = ((const float4 *)scores)[q];
        add_power(peak.x, sum.x, score.x, 1), add_power(peak.y, sum.y, score.y, 1);
        add_power(peak.z, sum.z, score.z, 1), add_power(peak.w, sum.w, score.w, 1);
    }
    ((float4 *)peaks)[own] = peak, ((float4 *)sums)[own] = sum;
}

/* A warp for each input: merges the shards' sums, adds to the loss, and adds to the curvature of
   the input's words. */
KERNEL normalise(const u32 *words, const int *centres, const int *spans, const int *firsts, i64 base, i64 count,
                 i64 width, i64 quads, i64 shards, const float *peaks, const float *sums, const float *hidden,
                 const float *changes, const float *targets, const float *pulls, float *log_sums,
                 float *input_curvature, double *stats) {
    i64 i = warp_number();
    if (i >= width) return;
    float peak = -LARGEST_FLOAT, sum = 0, observed = 0;
    _Pragma("unroll 4") for (i64 shard = lane(); shard < shards; shard += LANES)
        add_power(peak, sum, peaks[shard * width + i], sums[shard * width + i]);
    UNROLL for (int step = LANES / 2; step; step /= 2) {
        float other_peak = __shfl_xor_sync(ALL_LANES, peak, step), other_sum = __shfl_xor_sync(ALL_LANES, sum, step);
        add_power(peak, sum, other_peak, other_sum);
    }
    EACH_QUAD observed += dot(ROW(hidden, i)[q], ROW(changes, i)[q]);
    observed = sum_lanes(observed);
    float log_sum = peak + logf(sum);
    if (lane() == 0) log_sums[i] = log_sum;
    if (i >= count) return;
    Side side = side_of(words, centres, spans, firsts[base + i], SKIP_GRAM);
    for (int n = lane(); n < side.size(); n += LANES) atomicAdd(input_curvature + side[n], pulls[i]);
    if (lane() > 0) return;
    if (!(fabsf(log_sum) < DIVERGED && pulls[i] < LARGEST_FLOAT)) stats[FAILED] = 1;
    atomicAdd(stats + EXAMPLES, (double)targets[i]);
    atomicAdd(stats + LOSS, (double)targets[i] * log_sum - observed);
}

INLINE float expected(float targets, float score, float log_sum) {
    return targets * __expf(fmaxf(score - log_sum, MIN_EXPONENT));
}

/* A warp for each word: turns its scores into expected counts, and finds its rate. */
KERNEL weigh_outputs(float *scores, i64 vocabulary, i64 width, const float *log_sums, const float *targets,
                     const float *sizes, const float *output_curvature, double rate, double damping,
                     float *output_rates) {
    i64 word = warp_number(), quads = width / 4;
    if (word >= vocabulary) return;
    float curvature = 0;
    EACH_QUAD {
        float4 score = ROW(scores, word)[q], log_sum = ROW(log_sums, 0)[q], many = ROW(targets, 0)[q];
        float4 counts = make_float4(expected(many.x, score.x, log_sum.x), expected(many.y, score.y, log_sum.y),
                                    expected(many.z, score.z, log_sum.z), expected(many.w, score.w, log_sum.w));
        ROW(scores, word)[q] = counts;
        curvature += dot(counts, ROW(sizes, 0)[q]);
    }
    curvature = sum_lanes(curvature);
    if (lane() == 0) output_rates[word] = damped(rate, damping, curvature + output_curvature[word]);
}

/* A warp for each word: moves it away from the inputs that expect it. */
KERNEL move_outputs(float *outputs, i64 vocabulary, i64 quads, const float *output_changes, const float *output_rates,
                    const double *stats) {
    i64 word = warp_number();
    if (word >= vocabulary || stats[FAILED]) return;
    EACH_QUAD add_times(ROW(outputs, word)[q], -output_rates[word], ROW(output_changes, word)[q]);
}

/* A warp for each window: moves its targets towards its input. */
KERNEL move_targets(const u32 *words, const int *centres, const int *spans, const int *owners, i64 base, i64 start,
                    i64 stop, i64 quads, float *outputs, const float *hidden, const float *output_rates,
                    const double *stats) {
    i64 window = start + warp_number();
    if (window >= stop || stats[FAILED]) return;
    Side side = side_of(words, centres, spans, window, !SKIP_GRAM);
    EACH_QUAD {
        float4 quad = ROW(hidden, owners[window] - base)[q];
        for (int n = 0; n < side.size(); n++)
            add_atomically(ROW(outputs, side[n]) + q, times(output_rates[side[n]], quad));
    }
}

/* A warp for each input: moves its words by observed minus expected. */
KERNEL move_inputs(const u32 *words, const int *centres, const int *spans, const int *firsts, i64 base, i64 count,
                   i64 quads, float *inputs, i64 cbow_mean, const float *changes, const float *input_curvature,
                   const float *locks, i64 lock_count, double rate, double damping,
                   const double *stats) {
    i64 i = warp_number();
    if (i >= count || stats[FAILED]) return;
    Side side = side_of(words, centres, spans, firsts[base + i], SKIP_GRAM);
    for (int n = 0; n < side.size(); n++) {
        u32 word = side[n];
        float size = damped(rate, damping, input_curvature[word]) / (cbow_mean ? 1 : side.size());
        size *= lock_of(locks, lock_count, word);
        if (size != 0) EACH_QUAD add_atomically(ROW(inputs, word) + q, times(size, ROW(changes, i)[q]));
    }
}
