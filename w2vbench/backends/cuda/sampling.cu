/* Skip-gram and CBOW by negative sampling. Constants: SKIP_GRAM, the QUADS in a row, the output
   rows in a TILE, and whether rows are held IN_REGISTERS.

   Each warp trains a contiguous range of a job's centres, and its lanes divide a row's quads
   (float4s) among them. For each centre it loads a tile of output rows: the target and new
   negatives. Each input sees those rows as updated by the one before, so a single warp does plain
   SGD. Warps bypass the L1 cache and write their changes by atomic adds, so no update is lost. */

#define CHUNKS ((QUADS + LANES - 1) / LANES) /* quads that a lane has of each row */
#define SLOTS 8                              /* rows in the largest tile */
#define SLOT_LANES (LANES / SLOTS)           /* lanes that all work out the same slot's step */
#define HELD_ROWS (2 * TILE + 3)
#define NO_WORD 0xffffffffu
#define SATURATED 6.f /* as in gensim, a score this far from 0 gives no gradient */

#define EACH_SLOT UNROLL for (int k = 0; k < TILE; k++)

/* A lane's part of a row. Rows too long for registers lie in the warp's scratch memory. */
#if IN_REGISTERS
#define EACH_CHUNK UNROLL for (int c = 0; c < CHUNKS; c++)
struct Row {
    float4 quads[CHUNKS];
    INLINE void attach(float4 *&) {}
    INLINE float4 &operator[](int c) { return quads[c]; }
};
#else
#define EACH_CHUNK _Pragma("unroll 2") for (int c = 0; c < CHUNKS; c++)
struct Row {
    float4 *quads;
    INLINE void attach(float4 *&scratch) { quads = scratch + lane(), scratch += CHUNKS * LANES; }
    INLINE float4 &operator[](int c) { return quads[c * LANES]; }
};
#endif

INLINE bool has_quad(int c) { return c * LANES + lane() < QUADS; }
INLINE float4 *quad_at(float4 *table, u32 word, int c) { return table + (i64)word * QUADS + c * LANES + lane(); }

INLINE float4 read_quad(float4 *table, u32 word, int c) {
    return has_quad(c) && word != NO_WORD ? __ldcg(quad_at(table, word, c)) : zero_quad();
}

INLINE void add_to_quad(float4 *table, u32 word, int c, float4 change) {
    if (has_quad(c) && word != NO_WORD) add_atomically(quad_at(table, word, c), change);
}

/* Returns the sum over all lanes of parts[lane / SLOT_LANES]. Each exchange halves the values that
   a lane still holds, so all the sums together take 9 shuffles and not 5 each. */
INLINE float sum_slots(float (&parts)[SLOTS]) {
    UNROLL for (int half = SLOTS / 2; half; half /= 2) {
        bool is_upper = lane() & half * SLOT_LANES;
        UNROLL for (int k = 0; k < SLOTS / 2; k++)
            if (k < half) {
                float kept = is_upper ? parts[k + half] : parts[k], given = is_upper ? parts[k] : parts[k + half];
                parts[k] = kept + __shfl_xor_sync(ALL_LANES, given, half * SLOT_LANES);
            }
    }
    float sum = parts[0];
    UNROLL for (int step = SLOT_LANES / 2; step; step /= 2) sum += __shfl_xor_sync(ALL_LANES, sum, step);
    return sum;
}

/* A draw by the alias method. It is started one centre early, to hide the latency of its read. */
struct Draw {
    u32 column, coin;
    uint2 alias;
    INLINE u32 word() const { return coin < alias.x ? column : alias.y; }
};

struct ThreadState {
    float4 *inputs, *outputs;
    const u32 *words;
    const uint2 *aliases;
    const float *locks;
    u32 vocabulary, lock_count;
    int negatives, group;
    bool cbow_mean;
    u64 seed;
    float rate, loss;
    Row hidden, change, upcoming;
    /* The tile's rows as they were read, and as they are now. Then, for this lane's slot: the word,
       how many times it counts, and 1 for the target or -1 for a negative. */
    Row found[TILE], held[TILE];
    u32 own_word;
    float weight, sign;

    /* Draws the negative of this lane's slot, in the tile that starts at output `first`. A centre's
       output 0 is its target, and the negatives follow. */
    INLINE Draw draw(int centre, int round, int first) const {
        u64 bits = random_at(seed + round, (u64)centre * negatives + first + lane() / SLOT_LANES - 1);
        u32 column = below(bits, vocabulary);
        return Draw{column, (u32)bits, aliases[column]};
    }

    /* Loads the tile's output rows. `drawn` is the negative of this lane's slot. */
    INLINE void open_tile(u32 target, int first, u32 drawn) {
        int slot = lane() / SLOT_LANES;
        bool is_target = first + slot == 0, is_negative = slot < TILE && first + slot <= negatives && drawn != target;
        own_word = is_target ? target : is_negative ? drawn : NO_WORD;
        /* A word that is drawn twice is held once, and counts twice. */
        u32 same_word = __match_any_sync(ALL_LANES, own_word);
        if ((__ffs(same_word) - 1) / SLOT_LANES != slot) own_word = NO_WORD;
        weight = own_word == NO_WORD ? 0 : __popc(same_word) / SLOT_LANES;
        sign = is_target ? 1 : -1;
        EACH_SLOT {
            u32 word = __shfl_sync(ALL_LANES, own_word, k * SLOT_LANES);
            EACH_CHUNK held[k][c] = found[k][c] = read_quad(outputs, word, c);
        }
    }

    /* Adds the changes of the tile's rows to the shared output vectors. */
    INLINE void close_tile() {
        EACH_SLOT {
            u32 word = __shfl_sync(ALL_LANES, own_word, k * SLOT_LANES);
            EACH_CHUNK {
                add_times(held[k][c], -1, found[k][c]);
                add_to_quad(outputs, word, c, held[k][c]);
            }
        }
    }

    /* One SGD step: updates the tile from `hidden`, and adds the update of `hidden` to `change`. On
       divergence, it changes nothing and returns false. */
    INLINE bool step() {
        float parts[SLOTS] = {};
        EACH_SLOT EACH_CHUNK parts[k] += dot(hidden[c], held[k][c]);
        float margin = sign * sum_slots(parts);
        if (__any_sync(ALL_LANES, !(fabsf(margin) < DIVERGED))) return false;
        float odds = __expf(-margin), error = __fdividef(odds, 1 + odds), cost = __logf(1 + odds);
        if (margin >= SATURATED) error = cost = 0;
        /* With tied vectors, a saturated wrong score still gives a gradient. Otherwise they would
           grow until every negative is saturated. */
        if (margin <= -SATURATED) error = inputs == outputs, cost = -margin;
        loss += weight * cost;
        float own_size = weight * sign * rate * error;
        EACH_SLOT {
            float size = __shfl_sync(ALL_LANES, own_size, k * SLOT_LANES);
            EACH_CHUNK {
                add_times(change[c], size, held[k][c]);
                add_times(held[k][c], size, hidden[c]);
            }
        }
        return true;
    }

    /* Returns neighbour `index`, or NO_WORD from `stop` on. Indices run from span.x + 1 to span.y -
       1, and the centre's own index stands for the word at span.x. */
    INLINE u32 neighbour(int centre, int2 span, int index, int stop) const {
        return index < stop ? words[index == centre ? span.x : index] : NO_WORD;
    }

    /* Trains the neighbours from `start` up to `stop` on the open tile. `upcoming` holds the first. */
    INLINE bool train_neighbours(int centre, int2 span, int start, int stop) {
        u32 next = neighbour(centre, span, start, stop);
        for (int index = start; index < stop; index++) {
            u32 word = next;
            next = neighbour(centre, span, index + 1, stop);
            EACH_CHUNK {
                hidden[c] = upcoming[c], change[c] = zero_quad();
                upcoming[c] = read_quad(inputs, next, c); /* arrives during the step */
            }
            if (!step()) return false;
            float lock = lock_of(locks, lock_count, word);
            if (lock != 0) EACH_CHUNK add_to_quad(inputs, word, c, times(lock, change[c]));
            if (next == word) EACH_CHUNK add_times(upcoming[c], lock, change[c]);
        }
        return true;
    }

    /* Trains one centre. Up to `group` neighbours share their negatives. As on the CPU, the last
       two groups are of about equal size. */
    INLINE bool skip_gram(int centre, int2 span, u32 drawn) {
        for (int start = span.x + 1, stop, round = 0; start < span.y; start = stop, round++) {
            int left = span.y - start;
            stop = start + (left <= group ? left : min(group, (left + 1) / 2));
            for (int first = 0; first <= negatives; first += TILE) {
                EACH_CHUNK upcoming[c] = read_quad(inputs, neighbour(centre, span, start, stop), c);
                open_tile(words[centre], first, first || round ? draw(centre, round, first).word() : drawn);
                if (!train_neighbours(centre, span, start, stop)) return false;
                close_tile();
            }
        }
        return true;
    }

    INLINE bool cbow(int centre, int2 span, u32 drawn) {
        /* As in gensim, exactly one of the two directions divides by the number of neighbours. */
        float share = 1.f / (span.y - span.x - 1), inward = cbow_mean ? share : 1, outward = cbow_mean ? 1 : share;
        open_tile(words[centre], 0, drawn);
        EACH_CHUNK hidden[c] = change[c] = zero_quad();
        const int together = CHUNKS == 1 ? 5 : 2; /* reads in flight at once */
        for (int index = span.x + 1; index < span.y; index += together) {
            u32 near[together];
            UNROLL for (int n = 0; n < together; n++)
                near[n] = neighbour(centre, span, index + n, span.y);
            EACH_CHUNK {
                float4 quads[together];
                UNROLL for (int n = 0; n < together; n++) quads[n] = read_quad(inputs, near[n], c);
                UNROLL for (int n = 0; n < together; n++) add_times(hidden[c], inward, quads[n]);
            }
        }
        for (int first = 0; first <= negatives; first += TILE) {
            if (first) open_tile(words[centre], first, draw(centre, 0, first).word());
            if (!step()) return false;
            close_tile();
        }
        for (int index = span.x + 1; index < span.y; index++) {
            u32 word = neighbour(centre, span, index, span.y);
            float lock = lock_of(locks, lock_count, word);
            if (lock != 0) EACH_CHUNK add_to_quad(inputs, word, c, times(lock * outward, change[c]));
        }
        return true;
    }
};

/* Trains one job, in blocks of one warp. Unless IN_REGISTERS, `scratch` has HELD_ROWS rows of
   CHUNKS * LANES quads for each warp. */
KERNEL __launch_bounds__(LANES) train(const u32 *words, const int *spans, const int *bounds, const int *distinct,
                                      i64 distinct_per_warp, float *inputs, float *outputs, const u32 *aliases,
                                      i64 vocabulary, i64 negatives, i64 group, const float *locks, i64 lock_count,
                                      i64 cbow_mean, float *scratch, double start_rate, double end_rate, u64 seed,
                                      i64 position, double *stats) {
    int warps = min((int)gridDim.x, 1 + *distinct / (int)distinct_per_warp);
    if (blockIdx.x >= warps) return;
    ThreadState thread;
    thread.inputs = (float4 *)inputs, thread.outputs = (float4 *)outputs, thread.words = words;
    thread.aliases = (const uint2 *)aliases, thread.vocabulary = vocabulary, thread.negatives = negatives;
    thread.locks = locks, thread.lock_count = lock_count, thread.cbow_mean = cbow_mean;
    thread.seed = stream(seed, NEGATIVES, position), thread.group = group;
    float4 *room = (float4 *)scratch + (IN_REGISTERS ? 0 : (i64)blockIdx.x * HELD_ROWS * CHUNKS * LANES);
    thread.hidden.attach(room), thread.change.attach(room), thread.upcoming.attach(room);
    EACH_SLOT thread.found[k].attach(room), thread.held[k].attach(room);

    i64 centres = bounds[1] - bounds[0], examples = 0;
    int first = bounds[0] + centres * blockIdx.x / warps, last = bounds[0] + centres * (blockIdx.x + 1) / warps;
    /* The warps' ranges run concurrently, so the learning rate decays in full along each. */
    float rate = start_rate, slope = (end_rate - start_rate) / max(last - first, 1);
    double loss = 0;
    Draw ahead = thread.draw(first, 0, 0);
    for (int centre = first; centre < last; centre++) {
        int2 span = ((const int2 *)spans)[centre];
        u32 drawn = ahead.word();
        ahead = thread.draw(centre + 1, 0, 0);
        int neighbours = span.y - span.x - 1;
        if (!neighbours) continue;
        thread.rate = rate + slope * (centre - first), thread.loss = 0;
        if (!(SKIP_GRAM ? thread.skip_gram(centre, span, drawn) : thread.cbow(centre, span, drawn))) {
            stats[FAILED] = 1;
            return;
        }
        examples += SKIP_GRAM ? neighbours : 1, loss += thread.loss;
    }
    float own_loss = sum_lanes((float)loss) / SLOT_LANES;
    if (lane() == 0) {
        atomicAdd(stats + TRAINED_WORDS, (double)(last - first));
        atomicAdd(stats + EXAMPLES, (double)examples);
        atomicAdd(stats + LOSS, (double)own_loss);
    }
}
