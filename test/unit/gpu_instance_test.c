// A GPU's manifest, and what the runtime asks of an OpenCL driver.
#include "artifact_copy.h"
#include "fake_opencl.h"

#include "npuc/compiler.h"
#include "runtime/gpu/opencl_api.h"

#include <sys/wait.h>

enum { ELEMENTS = 64, BYTES = ELEMENTS * sizeof(float), LAUNCHES = 6 };

// The code means nothing to the fake driver.
static const char program[] =
    "!m = memref<64xf32>\n"
    "module attributes {npuc.target = \"opencl\", npuc.gpu_code = \"source\"} {\n"
    "  func.func private @steps(%x: !m, %y: !m {npuc.output}) attributes {npuc.device = \"gpu\"} "
    "{\n"
    "    loop.for %t < 5 {\n"
    "      loop.if %t mod 2 < 1 {\n"
    "        loop.dispatch @even(%x, %y, %t) blocks [1, 1, 1] threads [64, 1, 1] shared 2048\n"
    "            : !m, !m, index\n"
    "      } else {\n"
    "        loop.dispatch @odd(%y, %t) blocks [2, 1, 1] threads [8, 4, 1] : !m, index\n"
    "      }\n"
    "    }\n"
    "    return\n"
    "  }\n"
    "  func.func private @add(%a: !m, %b: !m, %y: !m {npuc.output})\n"
    "      attributes {npuc.device = \"gpu\"} {\n"
    "    loop.dispatch @sum(%a, %b, %y) blocks [1, 1, 1] threads [64, 1, 1] : !m, !m, !m\n"
    "    return\n"
    "  }\n"
    "  func.func @main(%x: !m {npuc.default = dense<1.0> : tensor<64xf32>}, %y: !m {npuc.output}) "
    "{\n"
    "    %w = loop.constant dense<2.0> : tensor<64xf32>\n"
    "    %h = loop.alloc : !m\n"
    "    loop.launch @steps(%x, %h) on gpu : !m, !m\n"
    "    loop.launch @add(%h, %w, %y) on gpu : !m, !m, !m\n"
    "    return\n"
    "  }\n"
    "}\n";

static int compile_in_new_directory(void **state) {
  if (enter_new_directory(state))
    return -1;
  write_text("gpu.mlir", program);
  assert_succeeds(npuc_compile("gpu.mlir", "gpu.so", NULL));
  return 0;
}

static NpucModel *load(void) {
  fake_opencl_reset();
  NpucModel *model;
  assert_succeeds(npuc_model_load("gpu.so", &model));
  return model;
}

static NpucError *create(const NpucModel *model, const char *device, NpucInstance **instance) {
  NpucInstanceOptions options = {.struct_size = sizeof options, .device = device};
  return npuc_instance_create(npuc_model_entry(model, 0), &options, instance);
}

static NpucError *run(NpucInstance *instance, bool takes_default) {
  float input[ELEMENTS] = {0}, output[ELEMENTS];
  return npuc_instance_run(instance, &(NpucInput){takes_default ? NULL : input, BYTES}, 1,
                           &(NpucOutput){output, BYTES}, 1);
}

static void unload(NpucModel *model) {
  npuc_model_unload(model);
  assert_int_equal(fake.objects, 0);
}

static void assert_chooses(const NpucModel *model, const char *device, const char *name) {
  NpucInstance *instance;
  assert_succeeds(create(model, device, &instance));
  assert_string_equal(npuc_instance_device_name(instance), name);
  npuc_instance_destroy(instance);
}

TEST(a_gpu_comes_before_other_devices) {
  NpucModel *model = load();
  assert_int_equal(fake.calls, 0);
  assert_chooses(model, NULL, "Fake \"GPU\"");
  assert_chooses(model, "0", "Fake CPU 2000");
  assert_chooses(model, "cpu", "Fake CPU 2000");
  NpucInstance *instance;
  assert_fails(create(model, "2", &instance), "no OpenCL device '2'; the devices are 0 (Fake CPU");
  assert_fails(create(model, "other", &instance), "no OpenCL device 'other'");
  unload(model);

  model = load();
  fake.has_no_gpu = true;
  assert_chooses(model, NULL, "Fake CPU 2000");
  unload(model);
}

TEST(instances_share_the_code_and_the_weights_of_their_device) {
  NpucModel *model = load();
  NpucInstance *first, *second, *elsewhere;
  assert_succeeds(create(model, NULL, &first));
  assert_succeeds(create(model, NULL, &second));
  assert_int_equal(fake.builds, 1);
  assert_int_equal(fake.uploaded_bytes, 2 * BYTES);
  assert_succeeds(create(model, "cpu", &elsewhere));
  assert_int_equal(fake.uploaded_bytes, 4 * BYTES);
  npuc_model_unload(model);
  npuc_instance_destroy(first);
  npuc_instance_destroy(elsewhere);
  assert_succeeds(run(second, false));
  npuc_instance_destroy(second);
  assert_int_equal(fake.objects, 0);
}

TEST(a_run_sets_only_counters_and_copies_a_default_once) {
  NpucModel *model = load();
  NpucInstance *instance;
  assert_succeeds(create(model, NULL, &instance));
  fake.arguments_set = 0;
  assert_succeeds(run(instance, true));
  assert_int_equal(fake.launches, LAUNCHES);
  assert_int_equal(fake.arguments_set, 5);
  assert_memory_equal(fake.last_arguments, ((int64_t[]){0, 1, 2, 3, 4}), 5 * sizeof(int64_t));
  assert_succeeds(run(instance, true));
  assert_int_equal(fake.writes, 1);
  assert_succeeds(run(instance, false));
  assert_succeeds(run(instance, true));
  assert_int_equal(fake.writes, 3);
  npuc_instance_destroy(instance);
  unload(model);
}

TEST(times_are_the_devices) {
  NpucModel *model = load();
  NpucInstance *instance;
  assert_succeeds(create(model, NULL, &instance));
  assert_succeeds(run(instance, false));
  assert_int_equal(npuc_instance_device_time_ns(instance), LAUNCHES * FAKE_LAUNCH_NS);
  assert_null(npuc_instance_step_time(instance, 0));
  npuc_instance_set_profiling(instance, true);
  assert_succeeds(run(instance, false));
  assert_int_equal(npuc_instance_device_time_ns(instance), LAUNCHES * FAKE_LAUNCH_NS);
  assert_int_equal(npuc_instance_step_time(instance, 0)->duration_ns, 5 * FAKE_LAUNCH_NS);
  assert_int_equal(npuc_instance_step_time(instance, 1)->start_ns, 5 * FAKE_LAUNCH_NS);
  assert_int_equal(npuc_instance_step_time(instance, 1)->duration_ns, FAKE_LAUNCH_NS);
  npuc_instance_destroy(instance);
  unload(model);
}

TEST(division_is_rounded_correctly_where_it_can_be) {
  for (int can = 0; can < 2; can++) {
    NpucModel *model = load();
    fake.rounds_correctly = can;
    assert_chooses(model, "0", "Fake CPU 2000");
    assert_int_equal(strstr(fake.options, "-cl-fp32-correctly-rounded-divide-sqrt") != NULL, can);
    unload(model);
  }
}

#define ASSERT_DEVICE_REFUSED(field, value, message)                                               \
  do {                                                                                             \
    NpucModel *model = load();                                                                     \
    NpucInstance *instance;                                                                        \
    fake.field = (value);                                                                          \
    assert_fails(create(model, NULL, &instance), message);                                         \
    unload(model);                                                                                 \
  } while (0)

TEST(a_lesser_device_is_refused_with_the_way_out) {
  ASSERT_DEVICE_REFUSED(threads, 32,
                        "'steps' needs 64 threads in a block, and the device allows 32; compile "
                        "with --set threads.per_block=32");
  ASSERT_DEVICE_REFUSED(kernel_threads, 16, "has the registers for 16");
  ASSERT_DEVICE_REFUSED(shared_bytes, 1024, "--set memory.shared_bytes=1024");
  ASSERT_DEVICE_REFUSED(shared_bytes, 1023, "no target has less than 1024");
  ASSERT_DEVICE_REFUSED(memory_bytes, 1279, "'main' needs 1280 bytes, and it has 1279");
  ASSERT_DEVICE_REFUSED(largest_buffer_bytes, 511, "512 bytes are needed for the weights");
  ASSERT_DEVICE_REFUSED(rejects_source, true, "its log is:\nline 7: double is not supported");
}

// False when there are fewer calls than that.
static bool survives_failure_of(int call) {
  NpucModel *model = load();
  fake.has_no_gpu = true;
  fake.failing_call = call;
  fake.failure = CL_MEM_OBJECT_ALLOCATION_FAILURE;
  NpucInstance *instance;
  NpucError *error = create(model, NULL, &instance);
  for (int profiles = 0; !error && profiles < 2; profiles++) {
    npuc_instance_set_profiling(instance, profiles);
    error = run(instance, true);
  }
  const char *failed = fake.failed;
  fake.failing_call = 0;
  assert_false(fake.is_busy);
  if (failed) {
    REQUIRE(error, "the failure of %s, call %d, went unnoticed", failed, call);
    assert_contains(npuc_error_message(error), failed);
    assert_fails(error, "the device has too little memory");
    if (!instance)
      assert_succeeds(create(model, NULL, &instance));
    error = run(instance, true);
  }
  assert_succeeds(error);
  npuc_instance_destroy(instance);
  unload(model);
  return failed;
}

TEST(each_call_may_fail) {
  int call = 1;
  while (survives_failure_of(call))
    call++;
  assert_true(call > 80);
}

static bool blames_the_fork(const NpucError *error) {
  return error && strstr(npuc_error_message(error), "after a fork");
}

TEST(a_child_process_is_refused) {
  NpucModel *model = load();
  assert_chooses(model, "0", "Fake CPU 2000");
  NpucInstance *inherited;
  assert_succeeds(create(model, NULL, &inherited));
  pid_t child = fork();
  if (!child) {
    NpucInstance *instance;
    float y[64];
    NpucInput input = {0};
    NpucOutput output = {y, sizeof y};
    bool is_refused = blames_the_fork(npuc_instance_run(inherited, &input, 1, &output, 1)) &&
                      blames_the_fork(create(model, NULL, &instance)) &&
                      blames_the_fork(create(load(), NULL, &instance));
    _exit(is_refused ? 0 : 1);
  }
  int status = -1;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
  npuc_instance_destroy(inherited);
  unload(model);
}

TEST(each_fault_in_a_manifest_is_named) {
  Arena arena = {0};
  NpucModel *model;
  Copy copy = copy_of(&arena, "gpu.so");
  ArtifactHeader *header = copy.header;
  ArtifactKernel *kernel = table(copy, header->kernels);
  ArtifactDispatch *dispatch = table(copy, kernel->dispatches);
  ArtifactEntry *entry = table(copy, header->entries);
  ArtifactArena *memory = table(copy, entry->arenas);
  ArtifactStep *step = table(copy, entry->steps);
  ArtifactBuffer *argument = table(copy, step->arguments);
  uint64_t *buffers = table(copy, dispatch->buffers);
  int64_t *sequence = table(copy, kernel->sequence);
  assert_int_equal(header->features.count, 0);
  assert_int_equal(kernel->sequence.count, 10);
  assert_memory_equal(sequence, ((int64_t[]){0, 0, 1, 1, 0, 2, 1, 3, 0, 4}), 10 * sizeof(int64_t));
  ASSERT_REFUSED_WITH(header->gpu.api, 3, "GPU is of an unknown kind");
  ASSERT_REFUSED_WITH(header->gpu.api, ARTIFACT_GPU_NONE, "unknown device");
  ASSERT_REFUSED_WITH(header->gpu.code.count, 0, "no code for the GPU");
  ASSERT_REFUSED_WITH(header->gpu.code.count, 3, "not terminated");
  ASSERT_REFUSED_WITH(kernel->device, ARTIFACT_DEVICE_CPU, "not on its GPU");
  ASSERT_REFUSED_WITH(kernel->dispatches.count, UINT64_C(1) << 60, "outside the manifest");
  ASSERT_REFUSED_WITH(kernel->sequence.count, 9, "lacks counters");
  ASSERT_REFUSED_WITH(sequence[2], -1, "unknown dispatch");
  ASSERT_REFUSED_WITH(dispatch->blocks[2], 0, "impossible grid");
  ASSERT_REFUSED_WITH(dispatch->threads[1], 1 << 30, "impossible grid");
  ASSERT_REFUSED_WITH(dispatch->counter_count, UINT64_MAX, "too many counters");
  ASSERT_REFUSED_WITH(buffers[1], 2, "an argument that its step lacks");
  ASSERT_REFUSED_WITH(memory->device, ARTIFACT_DEVICE_CPU, "an arena has an unknown device");
  argument->bytes -= 4;
  ASSERT_REFUSED_WITH(argument->offset, 4, "buffer is misaligned");
  arena_free(&arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_gpu_comes_before_other_devices),
      cmocka_unit_test(instances_share_the_code_and_the_weights_of_their_device),
      cmocka_unit_test(a_run_sets_only_counters_and_copies_a_default_once),
      cmocka_unit_test(times_are_the_devices),
      cmocka_unit_test(division_is_rounded_correctly_where_it_can_be),
      cmocka_unit_test(a_lesser_device_is_refused_with_the_way_out),
      cmocka_unit_test(each_call_may_fail),
      cmocka_unit_test(a_child_process_is_refused),
      cmocka_unit_test(each_fault_in_a_manifest_is_named),
  };
  return cmocka_run_group_tests(tests, compile_in_new_directory, remove_directory);
}
