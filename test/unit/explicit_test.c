#include "npuc/schedule.h"

#include "testing.h"

static const char source[] =
    "func.func @main(%A: memref<64x64xi8>, %B: memref<64x64xi8>,\n"
    "                %C: memref<16x64xi32> {npuc.output}) attributes {npuc.stream} {\n"
    "  %a = npu.alloc \"a\" : memref<64x64xi8, \"activation\">\n"
    "  %b = npu.alloc \"b\" : memref<64x64xi8, \"weight\">\n"
    "  %c = npu.alloc \"c\" : memref<64x64xi32, \"accumulator\">\n"
    "  return\n"
    "}\n";

enum { DRAM_A, DRAM_B, DRAM_C, SRAM_A, SRAM_B, SRAM_C };

static NpucSchedule *open_text(const char *text, NpucModule **module) {
  NpucCompileOptions *options = npuc_compile_options_create();
  npuc_compile_options_set_target(options, "npu");
  assert_succeeds(npuc_module_parse(text, strlen(text), options, module));
  npuc_compile_options_free(options);
  NpucSchedule *schedule;
  assert_succeeds(npuc_module_schedule(*module, NULL, &schedule));
  return schedule;
}

static NpucError *apply(NpucSchedule *schedule, NpucStep *step) {
  NpucError *error = npuc_schedule_apply(schedule, step, NULL);
  npuc_step_free(step);
  return error;
}

static NpucError *copy(NpucSchedule *schedule, const char *direction, int from, int to,
                       int64_t bytes) {
  NpucStep *step = npuc_step_create("npu_copy");
  npuc_step_set_text(step, "direction", direction);
  npuc_step_set_int(step, "source", from);
  npuc_step_set_int(step, "destination", to);
  npuc_step_set_int(step, "bytes", bytes);
  return apply(schedule, step);
}

static NpucError *matmul(NpucSchedule *schedule, int64_t m, int64_t n, int64_t k) {
  NpucStep *step = npuc_step_create("npu_matmul");
  npuc_step_set_int(step, "a", SRAM_A);
  npuc_step_set_int(step, "b", SRAM_B);
  npuc_step_set_int(step, "c", SRAM_C);
  npuc_step_set_int(step, "m", m);
  npuc_step_set_int(step, "n", n);
  npuc_step_set_int(step, "k", k);
  return apply(schedule, step);
}

static void assert_is_copy(const NpucStep *step, const char *direction, int from, int to) {
  assert_string_equal(npuc_step_kind(step), "npu_copy");
  assert_int_equal(npuc_step_attribute_count(step), 4);
  assert_string_equal(npuc_step_text(step, "direction"), direction);
  assert_int_equal(npuc_step_int(step, "source", -1), from);
  assert_int_equal(npuc_step_int(step, "destination", -1), to);
  assert_int_equal(npuc_step_int(step, "bytes", -1), 4096);
}

static void the_trace_has_every_attribute_as_given(void **state) {
  (void)state;
  NpucModule *module;
  NpucSchedule *schedule = open_text(source, &module);
  assert_succeeds(copy(schedule, "dram_to_sram", DRAM_A, SRAM_A, 4096));
  assert_succeeds(matmul(schedule, 64, 64, 64));
  assert_succeeds(copy(schedule, "sram_to_dram", SRAM_C, DRAM_C, 4096));

  assert_int_equal(npuc_trace_length(schedule), 3);
  assert_is_copy(npuc_trace_step(schedule, 0), "dram_to_sram", DRAM_A, SRAM_A);
  const NpucStep *step = npuc_trace_step(schedule, 1);
  assert_string_equal(npuc_step_kind(step), "npu_matmul");
  assert_int_equal(npuc_step_attribute_count(step), 6);
  assert_int_equal(npuc_step_int(step, "a", -1), SRAM_A);
  assert_int_equal(npuc_step_int(step, "b", -1), SRAM_B);
  assert_int_equal(npuc_step_int(step, "c", -1), SRAM_C);
  assert_int_equal(npuc_step_int(step, "m", -1), 64);
  assert_int_equal(npuc_step_int(step, "n", -1), 64);
  assert_int_equal(npuc_step_int(step, "k", -1), 64);
  assert_is_copy(npuc_trace_step(schedule, 2), "sram_to_dram", SRAM_C, DRAM_C);

  assert_fails(npuc_module_compile(module, "incomplete.so", NPUC_EMIT_SO),
               "reads bytes 0 to 4095 of 'b', which nothing has written");
  npuc_module_free(module);
}

static void a_complete_program_compiles_and_its_trace_replays(void **state) {
  (void)state;
  NpucModule *module, *replayed;
  NpucSchedule *schedule = open_text(source, &module);
  assert_succeeds(copy(schedule, "dram_to_sram", DRAM_A, SRAM_A, 1024));
  assert_fails(copy(schedule, "dram_to_sram", DRAM_B, SRAM_B, 4097), "needs 4097 bytes");
  assert_succeeds(copy(schedule, "dram_to_sram", DRAM_B, SRAM_B, 4096));
  assert_fails(matmul(schedule, 16, 60, 64), "multiples of the machine's matrix.size");
  assert_succeeds(matmul(schedule, 16, 64, 64));
  assert_succeeds(copy(schedule, "sram_to_dram", SRAM_C, DRAM_C, 4096));
  assert_int_equal(npuc_trace_length(schedule), 4);
  assert_succeeds(npuc_module_compile(module, "complete.so", NPUC_EMIT_SO));

  Arena arena = {0};
  char *script, *first, *second;
  assert_succeeds(npuc_trace_print(schedule, &script));
  open_text(arena_printf(&arena, "%s%s", source, script), &replayed);
  assert_succeeds(npuc_module_print(module, &first));
  assert_succeeds(npuc_module_print(replayed, &second));
  assert_string_equal(first, second);
  free(script);
  free(first);
  free(second);
  arena_free(&arena);
  npuc_module_free(replayed);
  npuc_module_free(module);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      IN_DIRECTORY(the_trace_has_every_attribute_as_given),
      IN_DIRECTORY(a_complete_program_compiles_and_its_trace_replays),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
