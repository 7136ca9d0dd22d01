// What the reference interpreter makes of a loop.grid.
#include "driver/session.h"
#include "interp/reference.h"

#include "testing.h"

enum { COUNT = 8 };

#define SHARED(name, place)                                                                        \
  "%" name " = loop.alloc \"" name "\" " place " : memref<4xi32, \"shared\">\n"
#define PUT(value, name, index)                                                                    \
  "loop.store " value ", %" name "[" index "] : memref<4xi32, \"shared\">\n"
#define GET(value, name, index)                                                                    \
  value " = loop.load %" name "[" index "] : memref<4xi32, \"shared\">\n"
#define GIVE(value, index) "loop.store " value ", %B[" index "] : memref<8xi32>\n"
#define OWN "%b * 4 + %t"
#define BARRIER "loop.barrier\n"
#define REVERSE(between)                                                                           \
  SHARED("s", "") PUT("%a", "s", "%t") between GET("%r", "s", "3 - %t") GIVE("%r", OWN)
// Each round passes the running sums on to the next thread.
#define ROTATE(first, second)                                                                      \
  "%sum = loop.alloc : memref<i32>\n loop.store %a, %sum[] : memref<i32>\n"                        \
  "loop.for %k < 2 {\n" SHARED("s", "in shared at 0") "%x = loop.load %sum[] : memref<i32>\n" PUT( \
      "%x", "s", "%t")                                                                             \
      first GET("%y", "s", "(%t + 1) mod 4") "%z = arith.addi %y, %a : i32\n loop.store %z, "      \
                                             "%sum[] : memref<i32>\n" second "}\n"                 \
                                             "%r = loop.load %sum[] : memref<i32>\n" GIVE("%r",    \
                                                                                          OWN)

// Two blocks of four threads, each of which starts with its own %a of 1 to 8. The body starts in
// line 4.
static NpucError *run(const char *mark, const char *body, int32_t *result) {
  static const int32_t input[COUNT] = {1, 2, 3, 4, 5, 6, 7, 8};
  Session session;
  assert_succeeds(session_open(&session, "grid.mlir", &(NpucCompileOptions){0}));
  const char *text = arena_printf(
      &session.arena,
      "func.func @main(%%A: memref<8xi32>, %%B: memref<8xi32> {npuc.output}) {\n"
      "loop.grid %s blocks (%%b < 2, %%by < 1, %%bz < 1) threads (%%t < 4, %%ty < 1, %%tz < 1) {\n"
      "%%a = loop.load %%A[%%b * 4 + %%t] : memref<8xi32>\n%s}\nreturn\n}",
      mark, body);
  session.module = bridge_parse_module(session.context, string_ref(text), session.model_path);
  assert_succeeds(session_result(&session, session.module.ptr));
  InterpTensor output;
  bool succeeded = reference_run(block_only_op(mlirModuleGetBody(session.module)),
                                 &(InterpTensor){.data = input}, &output);
  if (succeeded) {
    memcpy(result, output.data, sizeof input);
    interp_free(output);
  }
  NpucError *error = session_result(&session, succeeded);
  session_close(&session);
  return error;
}

static void assert_gives(const char *mark, const char *body, const int32_t *expected) {
  int32_t result[COUNT];
  assert_succeeds(run(mark, body, result));
  assert_memory_equal(result, expected, sizeof result);
}

static void assert_stops(const char *mark, const char *body, const char *message) {
  assert_fails(run(mark, body, (int32_t[COUNT]){0}), message);
}

static const int32_t reversed[] = {4, 3, 2, 1, 8, 7, 6, 5};
static const int32_t rotated[] = {6, 9, 8, 7, 18, 21, 20, 19};

TEST(barriers_order_threads) {
  assert_gives("", REVERSE(BARRIER), reversed);
  assert_gives("", ROTATE(BARRIER, BARRIER), rotated);
}

TEST(lockstep_needs_no_barriers) {
  assert_gives("lockstep", REVERSE(""), reversed);
  assert_gives("lockstep", ROTATE("", ""), rotated);
  assert_gives("lockstep",
               SHARED("s", "") "loop.if %t >= 2 {\n" PUT("%a", "s", "%t") "} else {\n" PUT(
                   "%a", "s", "%t") "}\n" GET("%r", "s", "3 - %t") GIVE("%r", OWN),
               reversed);
}

TEST(a_read_races_with_a_write) {
  assert_stops(
      "", REVERSE(""),
      "grid.mlir:5:1: 'loop.store' op has a race: thread (2, 0, 0) writes element "
      "[2] of buffer 's', and thread (1, 0, 0) reads it at line 6, with no barrier between");
  assert_stops("", ROTATE(BARRIER, ""),
               "thread (0, 0, 0) writes element [0] of buffer 's', and thread (3, 0, 0) reads it");
  // The writer is the first of the readers.
  assert_stops("",
               SHARED("s", "") PUT("%a", "s", "%t") BARRIER GET("%r", "s", "0")
                   GIVE("%r", OWN) "%y = loop.shuffle %r xor 1 : i32\n" PUT("%y", "s", "%t"),
               "thread (0, 0, 0) writes element [0] of buffer 's', and thread (3, 0, 0) reads it");
}

TEST(writes_race_even_in_lockstep) {
  assert_stops("lockstep", GIVE("%a", "%b * 4"),
               "thread (1, 0, 0) writes element [0] of output 0, and thread (0, 0, 0) writes it");
}

TEST(no_barrier_orders_blocks) {
  assert_stops("", GIVE("%a", OWN) BARRIER "%r = loop.load %B[%t] : memref<8xi32>\n",
               "block (1, 0, 0) reads element [0] of output 0, and block (0, 0, 0) writes it at "
               "line 4, but blocks run in any order");
  assert_stops("", GIVE("%a", OWN) BARRIER "%r = loop.load %B[%t + 4] : memref<8xi32>\n",
               "block (1, 0, 0) writes element [4] of output 0, and block (0, 0, 0) reads it");
}

#define REUSE(between, last)                                                                       \
  SHARED("s", "in shared at 0")                                                                    \
  SHARED("u", "in shared at 0")                                                                    \
  PUT("%a", "s", "%t")                                                                             \
  BARRIER GET("%x", "s", "3 - %t") between PUT("%x", "u", "%t") GET("%r", last, "%t")              \
      GIVE("%r", OWN)

TEST(shared_buffers_alias_by_their_offsets) {
  assert_gives("", REUSE(BARRIER, "u"), reversed);
  assert_stops("", REUSE("", "u"),
               "of buffer 's', and thread (1, 0, 0) writes buffer 'u' in the same place");
  assert_stops("", REUSE(BARRIER, "s"),
               "of buffer 's', whose place in shared memory has since been given to buffer 'u'");
}

TEST(each_block_and_each_thread_starts_with_nothing) {
  assert_stops("",
               SHARED("s", "") "loop.if %b < 1 {\n" PUT("%a", "s", "%t") "}\n" GET("%r", "s", "%t")
                   GIVE("%r", OWN),
               "reads element [0] of buffer 's', which nothing has written");
  assert_stops("",
               "%p = loop.alloc \"p\" : memref<i32>\n"
               "loop.if %t < 1 {\n loop.store %a, %p[] : memref<i32>\n}\n" BARRIER
               "%r = loop.load %p[] : memref<i32>\n" GIVE("%r", OWN),
               "reads element [] of buffer 'p', which nothing has written");
}

TEST(a_shuffle_reads_the_partner) {
  assert_gives("", "%r = loop.shuffle %a xor 3 : i32\n" GIVE("%r", OWN), reversed);
  assert_stops("", "%r = loop.shuffle %a xor 4 : i32\n", "4 threads do not include its partner");
  assert_stops(
      "", "loop.if %t < 3 {\n%r = loop.shuffle %a xor 1 : i32\n}\n",
      "is divergent: in block (0, 0, 0), thread (2, 0, 0) reaches it, and thread (3, 0, 0) "
      "does not");
}

TEST(a_barrier_is_for_all_threads_or_none) {
  assert_gives("", REVERSE("loop.if %b < 1 {\n" BARRIER "} else {\n" BARRIER "}\n"), reversed);
  assert_stops("", "%i = arith.index_cast %a : i32 to index\nloop.if %i < 7 {\n" BARRIER "}\n",
               "'loop.barrier' op is divergent: in block (1, 0, 0), thread (1, 0, 0) reaches it, "
               "and thread (2, 0, 0) does not");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(barriers_order_threads),
      cmocka_unit_test(lockstep_needs_no_barriers),
      cmocka_unit_test(a_read_races_with_a_write),
      cmocka_unit_test(writes_race_even_in_lockstep),
      cmocka_unit_test(no_barrier_orders_blocks),
      cmocka_unit_test(shared_buffers_alias_by_their_offsets),
      cmocka_unit_test(each_block_and_each_thread_starts_with_nothing),
      cmocka_unit_test(a_shuffle_reads_the_partner),
      cmocka_unit_test(a_barrier_is_for_all_threads_or_none),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
