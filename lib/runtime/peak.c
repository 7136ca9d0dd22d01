#include "runtime/peak.h"

#include "runtime/model.h"
#include "runtime/thread_pool.h"
#include "support/clock.h"
#include "support/cpu.h"
#include "target/written.h"

#include <math.h>
#include <string.h>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

enum {
  SUMS = 12, // enough to fill two pipelines of six stages, and few enough for 16 registers
  STEPS = 200000,
  // The best of many short trials is the one that nothing else has disturbed.
  TRIALS_NANOSECONDS = 30000000,
};

#ifdef __riscv
typedef float Baseline;
#else
typedef float Baseline __attribute__((vector_size(16)));
#endif

#define FOR_EACH_SUM _Pragma("GCC unroll 12") for (int i = 0; i < SUMS; i++)

// The sums stay far from denormals. The volatile keeps the compiler from knowing that.
// clang-format off
#define DEFINE_LOOP(name, attributes, Vector, multiply_add)                                        \
  __attribute__(attributes)                                                                        \
  static void name(void *closure, int64_t begin, int64_t end, void *scratch) {                     \
    (void)closure;                                                                                 \
    (void)scratch;                                                                                 \
    volatile float unknown = 0.5F;                                                                 \
    Vector half = (Vector){0} + unknown, one = half + half, sums[SUMS];                            \
    FOR_EACH_SUM                                                                                   \
      sums[i] = half * (float)i;                                                                   \
    for (int64_t step = begin * STEPS; step < end * STEPS; step++)                                 \
      FOR_EACH_SUM                                                                                 \
        sums[i] = multiply_add(sums[i], half, one);                                                \
    FOR_EACH_SUM                                                                                   \
      one += sums[i];                                                                              \
    volatile Vector kept = one;                                                                    \
    (void)kept;                                                                                    \
  }
// clang-format on

#ifdef __aarch64__
#define MULTIPLY_ADD(sum, x, y) vfmaq_f32(sum, x, y)
#elif defined(__riscv)
#define MULTIPLY_ADD(sum, x, y) __builtin_fmaf(sum, x, y)
#else
#define MULTIPLY_ADD(sum, x, y) (((sum) * (x)) + (y))
#endif

DEFINE_LOOP(baseline_loop, (), Baseline, MULTIPLY_ADD)

#ifdef __x86_64__
DEFINE_LOOP(fma_128_loop, (target("fma")), __m128, _mm_fmadd_ps)
DEFINE_LOOP(avx_loop, (target("avx")), __m256, MULTIPLY_ADD)
DEFINE_LOOP(fma_256_loop, (target("fma")), __m256, _mm256_fmadd_ps)
DEFINE_LOOP(fma_512_loop, (target("avx512f")), __m512, _mm512_fmadd_ps)
#endif

#if defined(__riscv) && defined(__clang__)
typedef float Floats4 __attribute__((vector_size(16)));
typedef float Floats8 __attribute__((vector_size(32)));
DEFINE_LOOP(v_128_loop, (target("arch=+v")), Floats4, __builtin_elementwise_fma)
DEFINE_LOOP(v_256_loop, (target("arch=+v,+zvl256b")), Floats8, __builtin_elementwise_fma)
#endif

typedef struct {
  const char *feature;
  int64_t bytes;
  ArtifactTaskFunction *loop;
} PeakLoop;

// The fastest first.
static const PeakLoop loops[] = {
#ifdef __x86_64__
    {"avx512f", 64, fma_512_loop},
    {"fma", 32, fma_256_loop},
    {"avx", 32, avx_loop},
    {"fma", 16, fma_128_loop},
#elif defined(__riscv) && defined(__clang__)
    {"zvl256b", 32, v_256_loop},
    {"v", 16, v_128_loop},
#endif
    {NULL, sizeof(Baseline), baseline_loop},
};

static const PeakLoop *choose_loop(const NpucModel *model) {
  // A description that this release cannot read leaves the choice to the features.
  int64_t bytes;
  if (!written_integer(model->target, "vector.bytes", &bytes) &&
      !written_integer(model->target, "host.vector.bytes", &bytes))
    bytes = INT64_MAX;
  Arena arena = {0};
  const char *features = arena_printf(&arena, ",%s,", model->features);
  const PeakLoop *loop = loops;
  while (loop->feature &&
         (loop->bytes > bytes || !strstr(features, arena_printf(&arena, ",%s,", loop->feature))))
    loop++;
  arena_free(&arena);
  return loop;
}

static double best_gflops(const PeakLoop *loop, ThreadPool *pool, size_t threads) {
  const ArtifactHost *host = thread_pool_host(pool);
  double flops = 2.0 * SUMS * STEPS * (double)threads * (double)loop->bytes / sizeof(float);
  double best = 0;
  thread_pool_set_active(pool, true);
  for (uint64_t first = clock_nanoseconds(), start = first; start - first < TRIALS_NANOSECONDS;) {
    host->parallel_for(host, loop->loop, NULL, (int64_t)threads);
    uint64_t end = clock_nanoseconds();
    best = end > start ? fmax(best, flops / (double)(end - start)) : best;
    start = end;
  }
  thread_pool_set_active(pool, false);
  return best;
}

NpucError *measure_peak(const NpucModel *model, size_t threads, double *gflops) {
  size_t cores = (size_t)cpu_usable_cores();
  threads = threads < cores ? threads : cores;
  ThreadPool *pool = NULL;
  NpucError *error = thread_pool_create(threads, &pool);
  if (!error)
    *gflops = best_gflops(choose_loop(model), pool, threads);
  thread_pool_destroy(pool);
  return error;
}
