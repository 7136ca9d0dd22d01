#include "testing.h"

#include "runtime/thread_pool.h"

#include <sched.h>
#include <stdatomic.h>

enum { MOST_THREADS = 7, MOST_ITERATIONS = 5000 };

typedef struct {
  ThreadPool *pool;
  int64_t scratch[MOST_THREADS]; // each thread's count of iterations
} Fixture;

static void start(Fixture *fixture, size_t threads) {
  *fixture = (Fixture){0};
  assert_succeeds(thread_pool_create(threads, &fixture->pool));
  thread_pool_set_scratch(fixture->pool, (char *)fixture->scratch, sizeof(int64_t));
}

static void run(Fixture *fixture, ArtifactTaskFunction *task, void *closure, int64_t count) {
  const ArtifactHost *host = thread_pool_host(fixture->pool);
  thread_pool_set_active(fixture->pool, true);
  host->parallel_for(host, task, closure, count);
  thread_pool_set_active(fixture->pool, false);
}

static int64_t iterations_done(const Fixture *fixture) {
  int64_t total = 0;
  for (int i = 0; i < MOST_THREADS; i++)
    total += fixture->scratch[i];
  return total;
}

// Plain writes, so that ThreadSanitizer checks the pool's ordering.
static void visit(void *visits, int64_t begin, int64_t end, void *scratch) {
  for (int64_t i = begin; visits && i < end; i++)
    ((int *)visits)[i]++;
  *(int64_t *)scratch += end - begin;
}

TEST(each_iteration_runs_once) {
  const int64_t counts[] = {0, 1, 2, 3, 7, 127, 128, 129, 449, MOST_ITERATIONS};
  for (size_t threads = 1; threads <= MOST_THREADS; threads++) {
    Fixture fixture;
    start(&fixture, threads);
    int64_t total = 0;
    for (int round = 0; round < 100 * COUNT_OF(counts); round++) {
      int visits[MOST_ITERATIONS + 1] = {0};
      int64_t count = counts[round % COUNT_OF(counts)];
      run(&fixture, visit, visits, count);
      total += count;
      for (int64_t i = 0; i <= count; i++)
        REQUIRE(visits[i] == (i < count), "iteration %d ran %d times", (int)i, visits[i]);
    }
    assert_int_equal(iterations_done(&fixture), total);
    thread_pool_destroy(fixture.pool);
  }
}

TEST(the_largest_count_does_not_overflow) {
  Fixture fixture;
  start(&fixture, 3);
  run(&fixture, visit, NULL, INT64_MAX);
  assert_int_equal(iterations_done(&fixture), INT64_MAX);
  thread_pool_destroy(fixture.pool);
}

static void count_calls(void *closure, int64_t begin, int64_t end, void *scratch) {
  (void)closure, (void)begin, (void)end;
  ++*(int64_t *)scratch;
}

TEST(one_thread_makes_one_call) {
  Fixture fixture;
  start(&fixture, 1);
  run(&fixture, count_calls, NULL, MOST_ITERATIONS);
  assert_int_equal(fixture.scratch[0], 1);
  thread_pool_destroy(fixture.pool);
}

// Ends only if every thread takes part.
static void meet(void *arrived, int64_t begin, int64_t end, void *scratch) {
  visit(NULL, begin, end, scratch);
  atomic_fetch_add((atomic_int *)arrived, 1);
  while (atomic_load((atomic_int *)arrived) < MOST_THREADS)
    sched_yield();
}

TEST(sleeping_workers_wake) {
  Fixture fixture;
  start(&fixture, MOST_THREADS);
  for (int round = 1; round <= 20; round++) {
    usleep(200 * (unsigned)round);
    atomic_int arrived = 0;
    run(&fixture, meet, &arrived, MOST_THREADS);
    for (int i = 0; i < MOST_THREADS; i++)
      assert_int_equal(fixture.scratch[i], round);
  }
  thread_pool_destroy(fixture.pool);
}

// The first chunk ends only once all other iterations have run, its owner's too.
static void hold_first(void *done, int64_t begin, int64_t end, void *scratch) {
  visit(NULL, begin, end, scratch);
  atomic_fetch_add((atomic_long *)done, end - begin);
  while (begin == 0 && atomic_load((atomic_long *)done) < MOST_ITERATIONS)
    sched_yield();
}

TEST(a_stalled_thread_is_robbed) {
  Fixture fixture;
  start(&fixture, 2);
  atomic_long done = 0;
  run(&fixture, hold_first, &done, MOST_ITERATIONS);
  assert_int_equal(iterations_done(&fixture), MOST_ITERATIONS);
  assert_true(fixture.scratch[0] != fixture.scratch[1]);
  thread_pool_destroy(fixture.pool);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_iteration_runs_once),
      cmocka_unit_test(the_largest_count_does_not_overflow),
      cmocka_unit_test(one_thread_makes_one_call),
      cmocka_unit_test(sleeping_workers_wake),
      cmocka_unit_test(a_stalled_thread_is_robbed),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
