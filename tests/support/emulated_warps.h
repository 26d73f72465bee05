/* Just enough of CUDA to run the package's kernels on one CPU thread.

   Each GPU thread is a fibre, which runs until its next exchange with the rest of its warp. Several
   warps are interleaved, so they see each other's unfinished updates. Two errors are reported:
   lanes of a warp that reach different exchanges, and an argument of the wrong type. */
#define _XOPEN_SOURCE 700
#undef _FORTIFY_SOURCE /* which would refuse to jump between stacks */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)

struct alignas(16) float4 { float x, y, z, w; };
struct alignas(8) int2 { int x, y; };
struct alignas(8) uint2 { unsigned x, y; };
static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;

static float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a > b ? a : b; }
template <class T> T __ldcg(const T *address) { return *address; }
template <class T> void atomicAdd(T *address, T value) { *address += value; }
extern "C" float expf(float), logf(float), sqrtf(float), fabsf(float), fmaxf(float, float); /* math.h is slow to compile */
static int atomicExch(int *address, int value) {
    return __atomic_exchange_n(address, value, __ATOMIC_RELAXED);
}
#define __expf expf
#define __logf logf
#define __fdividef(a, b) ((a) / (b))
#define __ffs __builtin_ffs
#define __popc __builtin_popcount

namespace emulation {

const int WARP = 32, MAX_WARPS = 16, STACK_BYTES = 1 << 16;

struct Offer { unsigned bits, line; unsigned long sequence; };
struct Fibre { jmp_buf context; bool is_done; unsigned long exchanges; };
static Fibre fibres[WARP * MAX_WARPS];
/* Double-buffered, since a lane writes its next value before all have read its last. */
static Offer offers[2][WARP * MAX_WARPS];
static jmp_buf scheduler;
static int current, made;
static void (*body)();
static char error[100];

static void pause() { if (!_setjmp(fibres[current].context)) _longjmp(scheduler, 1); }
static void resume() { if (!_setjmp(scheduler)) _longjmp(fibres[current].context, 1); }

static void serve() {
    for (;;) pause(), body(), fibres[current].is_done = true;
}

static void make_fibre() {
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = malloc(STACK_BYTES), context.uc_stack.ss_size = STACK_BYTES;
    makecontext(&context, serve, 0);
    current = made++;
    if (!_setjmp(scheduler)) setcontext(&context);
}

/* Returns what each lane of the warp has offered. */
template <class T> const Offer *exchange(unsigned mask, T value, unsigned line) {
    static_assert(sizeof(T) == sizeof(unsigned), "only 32-bit values are exchanged");
    unsigned long sequence = ++fibres[current].exchanges;
    Offer &own = offers[sequence & 1][current];
    memcpy(&own.bits, &value, sizeof value), own.line = line, own.sequence = sequence;
    pause();
    const Offer *all = offers[sequence & 1] + current / WARP * WARP;
    const Offer &next = all[(current + 1) % WARP];
    if (mask != ~0u || next.line != line || next.sequence != sequence)
        snprintf(error, sizeof error, "lanes diverge at line %u", line);
    return all;
}

template <class T> T shuffle(unsigned mask, T value, int lane, unsigned line) {
    memcpy(&value, &exchange(mask, value, line)[lane].bits, sizeof value);
    return value;
}

static unsigned lanes_with(unsigned wanted, const Offer *all) {
    unsigned lanes = 0;
    for (int lane = 0; lane < WARP; lane++) lanes |= unsigned(all[lane].bits == wanted) << lane;
    return lanes;
}

static void run(unsigned blocks, unsigned threads) {
    gridDim.x = blocks, blockDim.x = threads;
    for (long first = 0, total = (long)blocks * threads; first < total && !*error; first += WARP * MAX_WARPS) {
        int count = min<long>(total - first, WARP * MAX_WARPS), left = count;
        while (made < count) make_fibre();
        for (int i = 0; i < count; i++) {
            fibres[i].is_done = false;
            fibres[i].exchanges = offers[0][i].sequence = offers[1][i].sequence = 0;
        }
        while (left)
            for (current = 0; current < count; current++)
                if (!fibres[current].is_done) {
                    blockIdx.x = (first + current) / threads, threadIdx.x = (first + current) % threads;
                    resume();
                    left -= fibres[current].is_done;
                }
    }
}

/* NumPy's names for the types, with a star for an array. */
template <class T> extern const char *const name;
#define NAME(T, text) \
    template <> const char *const name<T> = text; \
    template <> const char *const name<T *> = "*" text; \
    template <> const char *const name<const T *> = "*" text;
NAME(int, "int32") NAME(unsigned, "uint32") NAME(long long, "int64") NAME(unsigned long long, "uint64")
NAME(float, "float32") NAME(double, "float64")

struct Argument { const char *type; unsigned long long bits; };
static const Argument *arguments;

template <class... Taken> void call(void (*kernel)(Taken...)) {
    const Argument *next = arguments;
    auto take = [&](auto value) { return memcpy(&value, &next++->bits, sizeof value), value; };
    struct InOrder { InOrder(void (*kernel)(Taken...), Taken... values) { kernel(values...); } };
    InOrder{kernel, take(Taken{})...};
}

template <class... Taken> void check(void (*)(Taken...), int count) {
    const char *types[] = {name<Taken>...};
    if (count != sizeof...(Taken)) snprintf(error, sizeof error, "%d arguments, not %zu", count, sizeof...(Taken));
    for (int i = 0; i < count && !*error; i++) {
        bool is_null = *types[i] == '*' && !strcmp(arguments[i].type, "uint64") && !arguments[i].bits;
        if (strcmp(arguments[i].type, types[i]) && !is_null)
            snprintf(error, sizeof error, "argument %d is %s, not %s", i, arguments[i].type, types[i]);
    }
}

} // namespace emulation

#define __shfl_sync(mask, value, lane) emulation::shuffle(mask, value, lane, __LINE__)
#define __shfl_xor_sync(mask, value, step) emulation::shuffle(mask, value, threadIdx.x % 32 ^ (step), __LINE__)
#define __match_any_sync(mask, value) emulation::lanes_with(value, emulation::exchange(mask, value, __LINE__))
#define __ballot_sync(mask, is_true) emulation::lanes_with(1, emulation::exchange(mask, int(bool(is_true)), __LINE__))
#define __any_sync(mask, is_true) (__ballot_sync(mask, is_true) != 0)

/* Defines launch_<kernel>, which returns what went wrong, if anything. */
#define EXPORT(kernel) \
    extern "C" const char *launch_##kernel(unsigned blocks, unsigned threads, const emulation::Argument *given, int count) { \
        emulation::arguments = given, emulation::error[0] = 0, emulation::body = [] { emulation::call(kernel); }; \
        emulation::check(kernel, count); \
        emulation::run(blocks, threads); \
        return emulation::error; \
    }
