/* What all kernels share. A warp is the unit of work: none uses shared memory or waits for another.
   `source` in device.py puts each file's constants and this header before the file. */

typedef unsigned int u32;
typedef long long i64;
typedef unsigned long long u64;

#define KERNEL extern "C" __global__ void
#define INLINE __device__ __forceinline__
#define UNROLL _Pragma("unroll")

#define LANES 32
#define ALL_LANES 0xffffffffu
#define LARGEST_FLOAT 3.402823466e38f
#define DIVERGED 1e8f

enum JobStat { TRAINED_WORDS, EXAMPLES, LOSS, FAILED }; /* indices into a job's `stats` */

INLINE int lane() { return threadIdx.x % LANES; }
INLINE i64 thread_number() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }
INLINE i64 warp_number() { return thread_number() / LANES; }

INLINE float sum_lanes(float value) {
    UNROLL for (int step = LANES / 2; step; step /= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
    return value;
}

/* The generator of cython_kernels/common/rng.pxd. */
INLINE u64 random_at(u64 seed, u64 position) {
    u64 z = seed + position * 0x9E3779B97F4A7C15ULL;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL;
    return z ^ (z >> 31);
}

INLINE u32 below(u64 bits, u32 bound) { return (u32)(((bits >> 32) * bound) >> 32); }

enum Purpose { SUBSAMPLING, RADII, NEGATIVES }; /* the streams of cython_kernels/word2vec/windows.pxd */

INLINE u64 stream(u64 seed, Purpose purpose, i64 position) { return random_at(random_at(seed, purpose), position); }

/* Rows are read and written in quads of four floats. */
INLINE float4 zero_quad() { return make_float4(0, 0, 0, 0); }
INLINE float4 times(float scale, float4 a) { return make_float4(scale * a.x, scale * a.y, scale * a.z, scale * a.w); }
INLINE float dot(float4 a, float4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }

INLINE void add_times(float4 &sum, float scale, float4 a) {
    sum.x += scale * a.x, sum.y += scale * a.y, sum.z += scale * a.z, sum.w += scale * a.w;
}

INLINE void add_atomically(float4 *sum, float4 a) {
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201
    atomicAdd(sum, a);
#else
    atomicAdd(&sum->x, a.x), atomicAdd(&sum->y, a.y), atomicAdd(&sum->z, a.z), atomicAdd(&sum->w, a.w);
#endif
}

/* Returns the factor on a word's input updates: gensim's `vectors_lockf`. */
INLINE float lock_of(const float *locks, u32 count, u32 word) { return locks ? locks[word % count] : 1.f; }
