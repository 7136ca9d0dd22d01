// A loop's iterations are cut into units, and each thread gets a contiguous share of them. A thread
// takes shrinking chunks from the front of its own share, then from the back of the others'.
//
// Nobody joins or leaves a loop: it is over when its units are done. So the caller never waits for
// a worker that is asleep or descheduled, unless that worker has claimed a chunk. A worker reads
// the job only after a claim, which keeps the job alive; it does not matter if the claim belongs
// to a later loop than the one that woke it.
#include "runtime/thread_pool.h"

#include "support/clock.h"
#include "support/cpu.h"
#include "support/integer.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
  SEPARATION = 128, // two cache lines, since prefetchers fetch pairs
  UNITS_PER_THREAD = 64,
  CHUNK_DIVISOR = 3,         // a chunk is this fraction of what is left of a share
  SPINS_BEFORE_YIELD = 1024, // tens of microseconds
  CROWDED_SPINS_BEFORE_YIELD = 16,
};

// Units [first, end).
typedef struct {
  uint32_t first, end;
} Units;

typedef struct {
  alignas(SEPARATION) _Atomic uint64_t share; // packed Units
  alignas(SEPARATION) ThreadPool *pool;
  void *scratch;
  pthread_t thread;
} Worker;

typedef struct {
  ArtifactTaskFunction *task;
  void *closure;
  int64_t count, unit_iterations;
  uint32_t unit_count;
} Job;

struct ThreadPool {
  ArtifactHost host; // first, so that a kernel's pointer to it is a pointer to the pool
  size_t thread_count, started_count;
  unsigned spins_before_yield;

  alignas(SEPARATION) _Atomic uint32_t generation; // counts jobs; sleepers wait on it
  atomic_bool active, stopping, has_sleepers;
  atomic_size_t running_workers;
  Job job;

  alignas(SEPARATION) _Atomic uint32_t unfinished_units;
  Worker workers[];
};

static uint64_t pack(Units units) { return ((uint64_t)units.end << 32) | units.first; }

static bool claim(Worker *owner, bool from_front, Units *chunk) {
  uint64_t share = atomic_load_explicit(&owner->share, memory_order_relaxed);
  for (;;) {
    Units rest = {(uint32_t)share, (uint32_t)(share >> 32)};
    if (rest.first == rest.end)
      return false;
    uint32_t size = (uint32_t)ceil_div(rest.end - rest.first, CHUNK_DIVISOR);
    *chunk = rest;
    if (from_front)
      chunk->end = rest.first += size;
    else
      chunk->first = rest.end -= size;
    if (atomic_compare_exchange_weak_explicit(&owner->share, &share, pack(rest),
                                              memory_order_acquire, memory_order_relaxed))
      return true;
  }
}

static int64_t first_iteration(const Job *job, uint32_t unit) {
  return unit == job->unit_count ? job->count : unit * job->unit_iterations;
}

static void work(ThreadPool *pool, Worker *self) {
  size_t index = (size_t)(self - pool->workers);
  for (size_t visited = 0; visited < pool->thread_count; visited++) {
    Worker *owner = &pool->workers[(index + visited) % pool->thread_count];
    uint32_t finished = 0;
    for (Units chunk; claim(owner, owner == self, &chunk); finished += chunk.end - chunk.first) {
      const Job *job = &pool->job;
      job->task(job->closure, first_iteration(job, chunk.first), first_iteration(job, chunk.end),
                self->scratch);
    }
    if (finished)
      atomic_fetch_sub_explicit(&pool->unfinished_units, finished, memory_order_release);
  }
}

// One step of waiting. After a while it offers the core to whichever thread is being waited for,
// and returns true.
static bool relax(const ThreadPool *pool, unsigned *spins) {
  if (*spins >= pool->spins_before_yield) {
    sched_yield();
    return true;
  }
  ++*spins;
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
  return false;
}

static uint32_t await_next_generation(ThreadPool *pool, uint32_t seen) {
  uint64_t idle_since = 0;
  for (unsigned spins = 0;;) {
    uint32_t generation = atomic_load(&pool->generation);
    if (generation != seen)
      return generation;
    if (!relax(pool, &spins) || atomic_load(&pool->active)) {
      idle_since = 0;
    } else if (!idle_since) {
      idle_since = clock_nanoseconds();
    } else if (clock_nanoseconds() - idle_since > THREAD_POOL_GRACE_NANOSECONDS) {
      // Either the next job sees this flag, or the kernel sees the next generation.
      atomic_store(&pool->has_sleepers, true);
      syscall(SYS_futex, &pool->generation, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
    }
  }
}

static void wake_sleepers(ThreadPool *pool) {
  syscall(SYS_futex, &pool->generation, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static void *worker_main(void *argument) {
  Worker *self = argument;
  ThreadPool *pool = self->pool;
  atomic_fetch_add(&pool->running_workers, 1);
  for (uint32_t seen = 0;;) {
    seen = await_next_generation(pool, seen);
    if (atomic_load(&pool->stopping))
      return NULL;
    work(pool, self);
  }
}

static void publish(ThreadPool *pool, ArtifactTaskFunction *task, void *closure, int64_t count) {
  int64_t threads = (int64_t)pool->thread_count;
  int64_t unit_iterations = ceil_div(count, threads * UNITS_PER_THREAD);
  int64_t unit_count = ceil_div(count, unit_iterations);
  pool->job = (Job){task, closure, count, unit_iterations, (uint32_t)unit_count};
  atomic_store_explicit(&pool->unfinished_units, (uint32_t)unit_count, memory_order_relaxed);
  for (int64_t i = 0; i < threads; i++) {
    Units share = {(uint32_t)ceil_div(i * unit_count, threads),
                   (uint32_t)ceil_div((i + 1) * unit_count, threads)};
    atomic_store_explicit(&pool->workers[i].share, pack(share), memory_order_release);
  }
  atomic_fetch_add(&pool->generation, 1);
  if (atomic_load(&pool->has_sleepers) && atomic_exchange(&pool->has_sleepers, false))
    wake_sleepers(pool);
}

static void parallel_for(const ArtifactHost *host, ArtifactTaskFunction *task, void *closure,
                         int64_t count) {
  ThreadPool *pool = (ThreadPool *)host;
  if (count <= 0)
    return;
  if (count == 1 || pool->thread_count == 1) {
    task(closure, 0, count, pool->workers[0].scratch);
    return;
  }
  publish(pool, task, closure, count);
  work(pool, &pool->workers[0]);
  for (unsigned spins = 0; atomic_load_explicit(&pool->unfinished_units, memory_order_acquire);)
    relax(pool, &spins);
}

// The host program's signals go to its own threads. A fault still reaches its handler.
static int start_workers(ThreadPool *pool) {
  sigset_t blocked, previous;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGSEGV);
  sigdelset(&blocked, SIGBUS);
  sigdelset(&blocked, SIGILL);
  sigdelset(&blocked, SIGFPE);
  pthread_sigmask(SIG_BLOCK, &blocked, &previous);
  int code = 0;
  while (!code && pool->started_count < pool->thread_count) {
    Worker *worker = &pool->workers[pool->started_count];
    code = pthread_create(&worker->thread, NULL, worker_main, worker);
    pool->started_count += !code;
  }
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  // A thread may allocate while it starts, which must not fall into the first run.
  for (unsigned spins = 0; atomic_load(&pool->running_workers) + 1 < pool->started_count;)
    relax(pool, &spins);
  return code;
}

NpucError *thread_pool_create(size_t threads, ThreadPool **pool) {
  *pool = NULL;
  size_t bytes = sizeof(ThreadPool) + (threads * sizeof(Worker));
  ThreadPool *created = aligned_alloc(alignof(ThreadPool), bytes);
  if (!created)
    return error_new("out of memory");
  memset(created, 0, bytes);
  created->host = (ArtifactHost){.version = ARTIFACT_VERSION, .parallel_for = parallel_for};
  created->thread_count = threads;
  created->started_count = 1;
  bool crowded = threads > 1 && threads > (size_t)cpu_usable_cores();
  created->spins_before_yield = crowded ? CROWDED_SPINS_BEFORE_YIELD : SPINS_BEFORE_YIELD;
  for (size_t i = 0; i < threads; i++)
    created->workers[i].pool = created;
  int code = start_workers(created);
  if (code) {
    thread_pool_destroy(created);
    return error_new("cannot start %zu threads: %s; ask for fewer", threads, strerror(code));
  }
  *pool = created;
  return NULL;
}

void thread_pool_destroy(ThreadPool *pool) {
  if (!pool)
    return;
  atomic_store(&pool->stopping, true);
  atomic_fetch_add(&pool->generation, 1);
  wake_sleepers(pool);
  for (size_t i = 1; i < pool->started_count; i++)
    pthread_join(pool->workers[i].thread, NULL);
  free(pool);
}

void thread_pool_set_scratch(ThreadPool *pool, char *scratch, size_t stride) {
  for (size_t i = 0; i < pool->thread_count; i++)
    pool->workers[i].scratch = scratch + (i * stride);
}

void thread_pool_set_active(ThreadPool *pool, bool active) { atomic_store(&pool->active, active); }

const ArtifactHost *thread_pool_host(const ThreadPool *pool) { return &pool->host; }
