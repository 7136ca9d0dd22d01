// What the C API promises about an NPU beyond what npu-run shows.
#include "testing.h"

#include "npuc/compiler.h"
#include "npuc/runtime.h"

enum { BYTES = 64 };

static const char copy[] =
    "!d = memref<64xi8>\n"
    "!a = memref<64xi8, \"activation\">\n"
    "module attributes {npuc.target = \"npu\"} {\n"
    "  func.func private @copy(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {\n"
    "    npu.layer \"move\" macs 0\n"
    "    %a = npu.alloc : !a\n"
    "    npu.load %a[0], %x[0] width 64 : !a, !d\n"
    "    npu.store %y[0], %a[0] width 64 : !d, !a\n"
    "    return\n"
    "  }\n"
    "  func.func @main(%x: !d, %y: !d {npuc.output}) {\n"
    "    loop.launch @copy(%x, %y) on npu : !d, !d\n"
    "    return\n"
    "  }\n"
    "}\n";

static NpucInstance *create(NpucInstanceOptions options) {
  write_text("copy.mlir", copy);
  NpucModel *model;
  NpucInstance *instance;
  assert_succeeds(npuc_compile("copy.mlir", "copy.so", NULL));
  assert_succeeds(npuc_model_load("copy.so", &model));
  assert_string_equal(npuc_entry_layer(npuc_model_entry(model, 0), 0)->name, "move");
  assert_succeeds(npuc_instance_create(npuc_model_entry(model, 0), &options, &instance));
  npuc_model_unload(model);
  return instance;
}

static NpucError *run(NpucInstance *instance, char value) {
  char input[BYTES], output[BYTES] = {0};
  memset(input, value, BYTES);
  NpucError *error =
      npuc_instance_run(instance, &(NpucInput){input, BYTES}, 1, &(NpucOutput){output, BYTES}, 1);
  if (!error)
    assert_memory_equal(input, output, BYTES);
  return error;
}

TEST(each_run_has_its_own_inputs_counters_and_dump) {
  // A caller's options may end before the NPU's.
  NpucInstance *instance = create((NpucInstanceOptions){
      .struct_size = offsetof(NpucInstanceOptions, driver), .driver = &(NpucDriver){0}});
  assert_null(npuc_instance_counters(instance));
  npuc_instance_dump_streams(instance, ".");
  assert_succeeds(run(instance, 1));
  assert_int_equal(remove("stream_0.after"), 0);
  size_t count;
  assert_null(npuc_instance_instruction_times(instance, 0, &count));

  npuc_instance_set_profiling(instance, true);
  assert_succeeds(run(instance, 2));
  assert_int_equal(remove("stream_0.after"), -1);
  const NpucCounters *counters = npuc_instance_counters(instance);
  assert_int_equal(counters->load_bytes, BYTES);
  assert_memory_equal(counters, npuc_instance_layer_counters(instance, 0), sizeof *counters);
  assert_null(npuc_instance_layer_counters(instance, 1));
  const NpucInstructionTimes *times = npuc_instance_instruction_times(instance, 0, &count);
  assert_int_equal(count, 2);
  assert_int_equal(times[1].retired, counters->cycles);
  npuc_instance_destroy(instance);
}

static const char *never_done(void *device, uint64_t timeout_ms, bool *done) {
  (void)device;
  (void)timeout_ms;
  *done = false;
  return NULL;
}

TEST(a_device_that_timed_out_is_not_used_again) {
  NpucDriver driver = *npuc_simulator_driver();
  driver.wait = never_done;
  NpucInstance *instance =
      create((NpucInstanceOptions){.struct_size = sizeof(NpucInstanceOptions), .driver = &driver});
  assert_fails(run(instance, 1), "within 60000 ms");
  assert_null(npuc_instance_counters(instance));
  assert_fails(run(instance, 1), "failed in an earlier run");
  npuc_instance_destroy(instance);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      IN_DIRECTORY(each_run_has_its_own_inputs_counters_and_dump),
      IN_DIRECTORY(a_device_that_timed_out_is_not_used_again),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
