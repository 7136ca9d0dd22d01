// Random grids must give, with barriers and with reused shared memory, what they gave in lockstep.
// The reference interpreter stops at a race, and at a barrier that some thread misses.
#include "dialects/loop/gpu.h"
#include "driver/session.h"
#include "interp/reference.h"

#include "testing.h"

enum { THREADS = 8, BLOCKS = 2, ROW = 16, CASES = 150, DEEPEST = 3 };

#define LATER_PASSES "loop-flatten-buffers,loop-specialize"

typedef struct {
  Text text;
  uint64_t random;
  int next_name;
} Generator;

// The names that an op may use.
typedef struct {
  int loops[DEEPEST], loop_count;
  int buffers[2], buffer_count;
  int value; // negative: none
  int depth;
} Scope;

static int draw(Generator *g, int count) {
  g->random = (g->random * 6364136223846793005U) + 1442695040888963407U;
  return (int)((g->random >> 33) % (uint64_t)count);
}

static const char *draw_counter(Generator *g, Scope scope) {
  if (scope.loop_count && draw(g, 3))
    return arena_printf(g->text.arena, "%%k%d", scope.loops[draw(g, scope.loop_count)]);
  return draw(g, 2) ? "%b" : "1";
}

// No two threads have the same.
static const char *draw_position(Generator *g, Scope scope) {
  static const char *const threads[] = {"%y * 4 + %x", "%y * 4 + %x", "%x * 2 + %y",
                                        "7 - %y * 4 - %x"};
  const char *thread = threads[draw(g, COUNT_OF(threads))], *counter = draw_counter(g, scope);
  switch (draw(g, 4)) {
  case 0:
    return arena_printf(g->text.arena, "%s + %s mod 2 * 8", thread, counter);
  case 1:
    return arena_printf(g->text.arena, "(%s + %s * 3) mod 16", thread, counter);
  default:
    return thread;
  }
}

// Such as `%s1[%x] : type`.
static const char *draw_element(Generator *g, Scope scope) {
  const char *position = draw_position(g, scope);
  if (!scope.buffer_count || !draw(g, 5))
    return arena_printf(g->text.arena, "%%G[%%b, %s] : memref<2x16xi32>", position);
  return arena_printf(g->text.arena, "%%s%d[%s] : memref<40xi32, \"shared\">",
                      scope.buffers[draw(g, scope.buffer_count)], position);
}

static void add_block(Generator *g, Scope scope, bool is_divergent);

static void add_branch(Generator *g, Scope scope, bool is_divergent) {
  static const char *const by_thread[] = {"%x < 3", "%y >= 1", "%x >= 1, %y < 1", "%x + %b < 2"};
  bool diverges = draw(g, 3);
  if (diverges)
    text_printf(&g->text, "loop.if %s {\n", by_thread[draw(g, COUNT_OF(by_thread))]);
  else
    text_printf(&g->text, "loop.if %s < 1 {\n", draw_counter(g, scope));
  add_block(g, scope, is_divergent || diverges);
  text_printf(&g->text, "} else {\n");
  if (draw(g, 2))
    add_block(g, scope, is_divergent || diverges);
  text_printf(&g->text, "}\n");
}

static void add_loop(Generator *g, Scope scope, bool is_divergent) {
  int name = scope.loops[scope.loop_count++] = g->next_name++, extent = 1 + draw(g, 4);
  text_printf(&g->text, "loop.for %%k%d < %d %s {\n", name, extent, draw(g, 4) ? "" : "unrolled");
  add_block(g, scope, is_divergent);
  text_printf(&g->text, "}\n");
}

// It is too large to be kept from reuse. It takes the place of the older one, which is then dead
// unless an outer block goes on with it.
static void add_buffer(Generator *g, Scope *scope) {
  int name = g->next_name++;
  scope->buffers[1] = scope->buffers[0];
  scope->buffers[0] = name;
  scope->buffer_count += scope->buffer_count < 2;
  text_printf(&g->text, "%%s%d = loop.alloc : memref<40xi32, \"shared\">\n", name);
  for (int half = 0; half < ROW; half += THREADS)
    text_printf(&g->text,
                "loop.store %%own, %%s%d[%%y * 4 + %%x + %d] : memref<40xi32, \"shared\">\n", name,
                half);
}

// Each thread keeps a hash of all that it has read.
static void add_load(Generator *g, Scope *scope) {
  int n = scope->value = g->next_name++;
  text_printf(&g->text,
              "%%r%d = loop.load %s\n %%h%d = loop.load %%hash[] : memref<i32>\n"
              "%%m%d = arith.muli %%h%d, %%prime : i32\n %%v%d = arith.addi %%m%d, %%r%d : i32\n"
              "loop.store %%v%d, %%hash[] : memref<i32>\n",
              n, draw_element(g, *scope), n, n, n, n, n, n, n);
}

static void add_block(Generator *g, Scope scope, bool is_divergent) {
  scope.depth++;
  for (int count = (scope.depth == 1 ? 4 : 1) + draw(g, 4); count; count--) {
    int kind = draw(g, scope.depth > DEEPEST ? 6 : 9);
    if (kind == 0 && !is_divergent)
      add_buffer(g, &scope);
    else if (kind < 3 || (kind < 6 && scope.value < 0))
      add_load(g, &scope);
    else if (kind < 6)
      text_printf(&g->text, "loop.store %%v%d, %s\n", scope.value, draw_element(g, scope));
    else if (kind < 8)
      add_loop(g, scope, is_divergent);
    else
      add_branch(g, scope, is_divergent);
  }
}

static const char *random_grid(Arena *arena, int seed) {
  Generator g = {.text.arena = arena, .random = (uint64_t)seed};
  text_printf(
      &g.text, "%s",
      "func.func @main(%A: memref<16xi32>, %G: memref<2x16xi32> {npuc.output},\n"
      "                %H: memref<16xi32> {npuc.output}) {\n"
      "loop.grid lockstep blocks (%b < 2, %by < 1, %bz < 1) threads (%x < 4, %y < 2, %z < 1) {\n"
      "%prime = arith.constant 31 : i32\n"
      "%own = loop.load %A[%b * 8 + %y * 4 + %x] : memref<16xi32>\n"
      "%hash = loop.alloc : memref<i32>\n"
      "loop.store %own, %hash[] : memref<i32>\n"
      "loop.store %own, %G[%b, %y * 4 + %x] : memref<2x16xi32>\n"
      "loop.store %own, %G[%b, %y * 4 + %x + 8] : memref<2x16xi32>\n");
  Scope scope = {.value = -1};
  add_buffer(&g, &scope);
  add_block(&g, scope, false);
  text_printf(&g.text, "%s",
              "%last = loop.load %hash[] : memref<i32>\n"
              "loop.store %last, %H[%b * 8 + %y * 4 + %x] : memref<16xi32>\n}\nreturn\n}\n");
  return text_string(&g.text);
}

typedef struct {
  int32_t global[BLOCKS * ROW], hashes[BLOCKS * THREADS];
} Outcome;

static Outcome interpret(Session *session, const char *text) {
  int32_t input[BLOCKS * THREADS];
  for (int i = 0; i < COUNT_OF(input); i++)
    input[i] = i + 1;
  InterpTensor outputs[2];
  bool succeeded = reference_run(block_only_op(mlirModuleGetBody(session->module)),
                                 &(InterpTensor){.data = input}, outputs);
  if (!succeeded)
    (void)fputs(text, stderr);
  assert_succeeds(session_result(session, succeeded));
  Outcome outcome;
  memcpy(outcome.global, outputs[0].data, sizeof outcome.global);
  memcpy(outcome.hashes, outputs[1].data, sizeof outcome.hashes);
  interp_free(outputs[0]);
  interp_free(outputs[1]);
  return outcome;
}

TEST(barriers_keep_the_meaning_of_lockstep) {
  Session session;
  assert_succeeds(session_open(&session, "grid.mlir", &(NpucCompileOptions){0}));
  int with_reuse = 0;
  for (int seed = 0; seed < CASES; seed++) {
    const char *text = random_grid(&session.arena, seed);
    session.module = bridge_parse_module(session.context, string_ref(text), session.model_path);
    assert_succeeds(session_result(&session, session.module.ptr));
    Outcome expected = interpret(&session, text);
    assert_succeeds(session_run_passes(&session, "gpu-plan-memory,loop-insert-barriers"));
    Outcome actual = interpret(&session, text);
    assert_memory_equal(&actual, &expected, sizeof actual);

    MlirOperation module = mlirModuleGetOperation(session.module);
    OpList allocs = op_collect(&session.arena, module, "loop.alloc");
    int at_start = 0;
    for (int i = 0; i < allocs.count; i++)
      at_start += op_int(allocs.items[i], "offset", -1) == 0;
    with_reuse += at_start > 1;

    assert_succeeds(session_run_passes(&session, LATER_PASSES));
    actual = interpret(&session, text);
    assert_memory_equal(&actual, &expected, sizeof actual);
    mlirModuleDestroy(session.module);
    session.module.ptr = NULL;
  }
  assert_true(with_reuse > CASES / 20);
  session_close(&session);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(barriers_keep_the_meaning_of_lockstep)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
