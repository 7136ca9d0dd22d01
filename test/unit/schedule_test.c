#include "npuc/schedule.h"

#include "testing.h"

static const char source[] =
    "func.func @main(%A: tensor<9x20xf32>, %B: tensor<20x30xf32>) -> tensor<9x30xf32> {\n"
    "  %two = arith.constant 2.0 : f32\n"
    "  %C = te.compute \"C\" (%i < 9, %j < 30) reduce add (%k < 20) -> f32 {\n"
    "    %a = te.read %A[%i, %k] : tensor<9x20xf32>\n"
    "    %b = te.read %B[%k, %j] : tensor<20x30xf32>\n"
    "    %product = arith.mulf %a, %b : f32\n"
    "    te.yield %product : f32\n"
    "  }\n"
    "  %D = te.compute \"D\" (%row < 9, %column < 30) -> f32 {\n"
    "    %c = te.read %C[%row, %column] : tensor<9x30xf32>\n"
    "    %sum = arith.addf %c, %two : f32\n"
    "    te.yield %sum : f32\n"
    "  }\n"
    "  return %D : tensor<9x30xf32>\n"
    "}\n";

typedef struct {
  NpucModule *module;
  NpucSchedule *schedule;
} Kernel;

static NpucCompileOptions *with_plugins(void) {
  NpucCompileOptions *options = npuc_compile_options_create();
  npuc_compile_options_add_plugin(options, ARTIFACT_DIR "/libexample_plugin.so");
  npuc_compile_options_add_plugin(options, ARTIFACT_DIR "/libsample_plugin.so");
  return options;
}

static Kernel open_text(const char *text) {
  Kernel kernel;
  NpucCompileOptions *options = with_plugins();
  assert_succeeds(npuc_module_parse(text, strlen(text), options, &kernel.module));
  npuc_compile_options_free(options);
  assert_succeeds(npuc_module_schedule(kernel.module, NULL, &kernel.schedule));
  return kernel;
}

// Either handle may be NULL.
static NpucStep *step_on(const char *kind, const char *first, const char *second) {
  NpucStep *step = npuc_step_create(kind);
  if (first)
    npuc_step_add_input(step, first);
  if (second)
    npuc_step_add_input(step, second);
  return step;
}

static NpucStep *with_text(NpucStep *step, const char *name, const char *text) {
  npuc_step_set_text(step, name, text);
  return step;
}

static NpucStep *with_int(NpucStep *step, const char *name, int64_t value) {
  npuc_step_set_int(step, name, value);
  return step;
}

static NpucStep *split(const char *loop, int64_t factor) {
  NpucStep *step = step_on("split", loop, NULL);
  npuc_step_set_ints(step, "numbers", &factor, 1);
  return step;
}

static const NpucStep *apply(Kernel kernel, NpucStep *step) {
  const NpucStep *applied;
  assert_succeeds(npuc_schedule_apply(kernel.schedule, step, &applied));
  npuc_step_free(step);
  return applied;
}

static Kernel open_with_loops(void) {
  Kernel kernel = open_text(source);
  apply(kernel, step_on("loops", "C", NULL));
  apply(kernel, step_on("loops", "D", NULL));
  return kernel;
}

static char *printed(const NpucModule *module) {
  char *text;
  assert_succeeds(npuc_module_print(module, &text));
  return text;
}

static void assert_same_ir(const NpucModule *a, const NpucModule *b) {
  char *first = printed(a), *second = printed(b);
  assert_string_equal(first, second);
  free(first);
  free(second);
}

static void assert_refuses(Kernel kernel, NpucStep *step, const char *message) {
  char *before = printed(kernel.module);
  int length = npuc_trace_length(kernel.schedule);
  assert_fails(npuc_schedule_apply(kernel.schedule, step, NULL), message);
  char *after = printed(kernel.module);
  assert_string_equal(before, after);
  assert_int_equal(npuc_trace_length(kernel.schedule), length);
  free(before);
  free(after);
  npuc_step_free(step);
}

// The printed trace through the compiler's own passes, the same reopened, and the steps themselves.
static void assert_replays(Kernel kernel) {
  Arena arena = {0};
  char *script, *again;
  assert_succeeds(npuc_trace_print(kernel.schedule, &script));
  const char *scripted = arena_printf(&arena, "%s%s", source, script);
  write_text("scripted.mlir", scripted);
  NpucCompileOptions *options = with_plugins();
  npuc_compile_options_set_emit(options, NPUC_EMIT_LOOP);
  assert_succeeds(npuc_compile("scripted.mlir", "replayed.mlir", options));
  assert_succeeds(npuc_module_compile(kernel.module, "stepped.mlir", NPUC_EMIT_LOOP));
  NpucModule *replayed, *stepped;
  assert_succeeds(npuc_module_open("replayed.mlir", options, &replayed));
  assert_succeeds(npuc_module_open("stepped.mlir", options, &stepped));
  assert_same_ir(stepped, replayed);

  Kernel reopened = open_text(scripted), fresh = open_text(source);
  assert_same_ir(kernel.module, reopened.module);
  assert_succeeds(npuc_trace_print(reopened.schedule, &again));
  assert_string_equal(script, again);
  for (int i = 0; i < npuc_trace_length(kernel.schedule); i++)
    assert_succeeds(npuc_schedule_apply(fresh.schedule, npuc_trace_step(kernel.schedule, i), NULL));
  assert_same_ir(kernel.module, fresh.module);

  NpucModule *modules[] = {replayed, stepped, reopened.module, fresh.module};
  for (int i = 0; i < COUNT_OF(modules); i++)
    npuc_module_free(modules[i]);
  npuc_compile_options_free(options);
  free(script);
  free(again);
  arena_free(&arena);
}

TEST(a_module_shows_its_kernels_stages_and_loops) {
  Kernel kernel = open_with_loops();
  assert_int_equal(npuc_module_kernel_count(kernel.module), 1);
  assert_string_equal(npuc_module_kernel(kernel.module, 0), "main");
  assert_null(npuc_module_kernel(kernel.module, 1));
  NpucSchedule *same;
  assert_succeeds(npuc_module_schedule(kernel.module, "main", &same));
  assert_ptr_equal(same, kernel.schedule);
  assert_fails(npuc_module_schedule(kernel.module, "f", &same), "no kernel 'f'; it has 'main'");
  assert_int_equal(npuc_schedule_stage_count(kernel.schedule), 2);
  assert_string_equal(npuc_schedule_stage(kernel.schedule, 1), "D");
  assert_int_equal(npuc_schedule_loop_extent(kernel.schedule, "j"), 30);
  assert_int_equal(npuc_schedule_loop_extent(kernel.schedule, "none"), -1);
  assert_true(npuc_schedule_loop_reduces(kernel.schedule, "k"));
  assert_false(npuc_schedule_loop_reduces(kernel.schedule, "j"));
  apply(kernel, step_on("parallel", "i", NULL));
  assert_string_equal(npuc_schedule_loop_kind(kernel.schedule, "i"), "parallel");
  npuc_module_free(kernel.module);
}

TEST(the_trace_has_each_accepted_step) {
  Kernel kernel = open_text(source);
  apply(kernel, step_on("loops", "C", NULL));
  NpucStep *step = split("j", 8);
  npuc_step_add_output(step, NULL);
  npuc_step_add_output(step, "lane");
  const NpucStep *applied = apply(kernel, step);
  assert_int_equal(npuc_trace_length(kernel.schedule), 3);
  assert_string_equal(npuc_step_kind(npuc_trace_step(kernel.schedule, 0)), "stage");
  assert_string_equal(npuc_step_text(npuc_trace_step(kernel.schedule, 0), "text"), "C");
  assert_int_equal(npuc_step_output_count(npuc_trace_step(kernel.schedule, 1)), 3);
  assert_ptr_equal(npuc_trace_step(kernel.schedule, 2), applied);
  assert_null(npuc_trace_step(kernel.schedule, 3));
  assert_int_equal(npuc_step_input_count(applied), 1);
  assert_string_equal(npuc_step_input(applied, 0), "j");
  assert_string_equal(npuc_step_output(applied, 1), "lane");
  assert_int_equal(npuc_step_attribute_count(applied), 1);
  int count;
  assert_int_equal(npuc_step_ints(applied, "numbers", &count)[0], 8);
  assert_int_equal(count, 1);
  npuc_module_free(kernel.module);
}

TEST(a_refusal_changes_nothing) {
  Kernel kernel = open_text(source);
  assert_refuses(kernel, split("i", 2), "no earlier step gave loop 'i'");
  assert_refuses(kernel, step_on("compute_inline", "C", NULL), "schedule.compute_inline: ");
  apply(kernel, step_on("loops", "C", NULL));
  assert_refuses(kernel, step_on("parallel", "k", NULL), "loop 'k' cannot be parallel");
  assert_refuses(kernel, step_on("splat", "i", NULL), "did you mean 'split'?");
  assert_refuses(kernel, step_on("script", NULL, NULL), "there is no primitive 'script'");
  assert_refuses(kernel, step_on("split", "i", NULL), "needs the attribute 'numbers'");
  assert_refuses(kernel, with_int(step_on("split", "i", NULL), "numbers", 2), "a list of integers");
  assert_refuses(kernel, with_int(split("i", 2), "size", 2), "has no attribute 'size'");
  assert_refuses(kernel, with_int(split("i", 2), "", 2), "an attribute without a name");
  assert_refuses(kernel, with_int(split("i", 2), "names", 2), "npuc_step_add_output");
  assert_refuses(kernel, step_on("unroll", "i", "j"), "takes 1 handle, but 2 were given");
  assert_refuses(kernel, split("C", 2), "@main has no loop 'C'");
  assert_refuses(kernel, with_text(step_on("transform_layout", "C", NULL), "map", "(i) ->"),
                 "attribute 'map': cannot read");
  apply(kernel, split("i", 2));
  assert_refuses(kernel, split("i", 2), "loop 'i' no longer exists");
  npuc_module_free(kernel.module);
}

TEST(a_plugins_primitive_is_all_or_nothing) {
  Kernel kernel = open_with_loops();
  assert_refuses(kernel, step_on("sample_regret", "i", "j"), "regrets two steps");
  assert_refuses(kernel, with_int(step_on("acme_lanes", "column", NULL), "width", 999),
                 "schedule.acme_lanes: schedule.vectorize: ");
  static const char *const mistakes[][2] = {{"", "left invalid IR"},
                                            {"k", "left two loops called 'k'"},
                                            {"lost", "gave 'nothing' as a result"}};
  for (int i = 0; i < COUNT_OF(mistakes); i++)
    assert_refuses(kernel, with_text(step_on("sample_relabel", "i", NULL), "text", mistakes[i][0]),
                   mistakes[i][1]);
  // The names that the undone steps took are free again, or the replay would differ.
  apply(kernel, split("i", 2));
  apply(kernel, with_text(step_on("sample_relabel", "row", NULL), "text", "line"));
  apply(kernel, split("line", 2));
  assert_replays(kernel);
  npuc_module_free(kernel.module);
}

TEST(a_trace_replays_to_the_same_ir) {
  Kernel kernel = open_text(source);
  assert_replays(kernel);
  apply(kernel, step_on("loops", "C", NULL));
  apply(kernel, with_text(step_on("tensorize", "j", NULL), "text", "acme_axpy"));
  apply(kernel, step_on("loops", "D", NULL));
  apply(kernel, step_on("loops", "D", NULL));
  // MLIR cannot print either as it is: one is a stage's name, and one is no identifier.
  NpucStep *step = split("row", 2);
  npuc_step_add_output(step, "C");
  npuc_step_add_output(step, "2 rows");
  apply(kernel, step);
  apply(kernel, split("2 rows", 2));
  apply(kernel, with_int(step_on("acme_lanes", "column", NULL), "width", 8));
  assert_replays(kernel);
  assert_succeeds(npuc_module_compile(kernel.module, "kernel.so", NPUC_EMIT_SO));
  assert_fails(npuc_module_compile(kernel.module, "te.mlir", NPUC_EMIT_TE), "a level above");
  npuc_module_free(kernel.module);

  kernel = open_with_loops();
  const NpucStep *layout =
      apply(kernel, with_text(step_on("transform_layout", "C", NULL), "map", "(i, j) -> (j, i)"));
  assert_string_equal(npuc_step_text(layout, "map"), "(d0, d1) -> (d1, d0)");
  assert_replays(kernel);
  npuc_module_free(kernel.module);
}

TEST(a_step_carries_named_attributes) {
  Kernel kernel = open_text(source);
  NpucStep *step = with_text(npuc_step_create("sample_copy"), "direction", "in \"here\"");
  with_int(with_int(with_int(step, "bytes", 1), "bytes", 4096), "waits", 1);
  with_text(with_text(with_text(step, "engine", "dma"), "order", "(i) -> (i)"), "type", "i8");
  npuc_step_set_float(step, "scale", 0.1);
  npuc_step_set_ints(step, "strides", (int64_t[]){64, -1}, 2);
  const NpucStep *copy = apply(kernel, step);
  static const struct {
    const char *name;
    NpucAttributeKind kind;
  } expected[] = {{"bytes", NPUC_ATTRIBUTE_INT},     {"direction", NPUC_ATTRIBUTE_STRING},
                  {"engine", NPUC_ATTRIBUTE_SYMBOL}, {"order", NPUC_ATTRIBUTE_MAP},
                  {"scale", NPUC_ATTRIBUTE_FLOAT},   {"strides", NPUC_ATTRIBUTE_INTS},
                  {"type", NPUC_ATTRIBUTE_OTHER},    {"waits", NPUC_ATTRIBUTE_BOOL}};
  assert_int_equal(npuc_step_attribute_count(copy), COUNT_OF(expected));
  for (int i = 0; i < COUNT_OF(expected); i++) {
    assert_string_equal(npuc_step_attribute_name(copy, i), expected[i].name);
    assert_int_equal(npuc_step_attribute_kind(copy, expected[i].name), expected[i].kind);
  }
  int count;
  assert_int_equal(npuc_step_int(copy, "bytes", 0), 4096);
  assert_int_equal(npuc_step_int(copy, "waits", 0), 1);
  assert_int_equal(npuc_step_ints(copy, "strides", &count)[1], -1);
  assert_true(npuc_step_float(copy, "scale", 0) == 0.1);
  assert_string_equal(npuc_step_text(copy, "direction"), "in \"here\"");
  assert_string_equal(npuc_step_text(copy, "engine"), "dma");
  assert_int_equal(npuc_trace_length(kernel.schedule), 1);
  assert_replays(kernel);
  assert_refuses(kernel,
                 with_int(with_text(npuc_step_create("sample_copy"), "direction", ""), "bytes", 0),
                 "schedule.sample_copy: copies nothing");
  npuc_module_free(kernel.module);
}

TEST(a_plugin_belongs_to_the_modules_that_ask_for_it) {
  Kernel with = open_with_loops(), without;
  assert_succeeds(npuc_module_parse(source, strlen(source), NULL, &without.module));
  assert_succeeds(npuc_module_schedule(without.module, NULL, &without.schedule));
  apply(without, step_on("loops", "C", NULL));
  assert_refuses(without, step_on("acme_lanes", "j", NULL), "load the plugin");
  assert_refuses(without, with_text(step_on("tensorize", "j", NULL), "text", "acme_axpy"),
                 "there is no intrinsic @acme_axpy");
  npuc_module_free(with.module);
  npuc_module_free(without.module);
}

TEST(bad_modules_and_scripts_are_errors) {
  Arena arena = {0};
  NpucModule *module;
  NpucSchedule *schedule;
  assert_fails(npuc_module_open("missing.mlir", NULL, &module), "missing.mlir");
  assert_null(module);
  assert_fails(npuc_module_parse("func.func", 9, NULL, &module), "<memory>:1:");
  const char *text = arena_printf(&arena,
                                  "%sschedule.script @main {\n %%C = schedule.stage \"C\"\n"
                                  " %%i, %%j, %%k = schedule.loops %%C\n schedule.parallel %%k\n}",
                                  source);
  assert_succeeds(npuc_module_parse(text, strlen(text), NULL, &module));
  assert_fails(npuc_module_schedule(module, NULL, &schedule), "loop 'k' cannot be parallel");
  assert_null(schedule);
  npuc_module_free(module);
  arena_free(&arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_module_shows_its_kernels_stages_and_loops),
      cmocka_unit_test(the_trace_has_each_accepted_step),
      cmocka_unit_test(a_refusal_changes_nothing),
      IN_DIRECTORY(a_plugins_primitive_is_all_or_nothing),
      IN_DIRECTORY(a_trace_replays_to_the_same_ir),
      IN_DIRECTORY(a_step_carries_named_attributes),
      cmocka_unit_test(a_plugin_belongs_to_the_modules_that_ask_for_it),
      IN_DIRECTORY(bad_modules_and_scripts_are_errors),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
