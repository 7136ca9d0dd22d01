#include "testing.h"

#include "npuc/runtime.h"

#include <pthread.h>

typedef struct {
  float x[6], y[6], sum[6];
  NpucInput inputs[2];
  NpucOutput outputs[2];
} Call;

static void prepare(Call *call) {
  *call = (Call){.x = {1, 2, 3, 4, 5, 6},
                 .inputs = {{0}, {call->x, sizeof call->x}},
                 .outputs = {{call->y, sizeof call->y}, {call->sum, sizeof call->sum}}};
}

static NpucError *run(NpucInstance *instance, const Call *call) {
  return npuc_instance_run(instance, call->inputs, 2, call->outputs, 2);
}

// The model is unloaded at once: the instance keeps it alive.
static NpucInstance *instance_of(const char *entry, size_t threads) {
  NpucModel *model;
  NpucInstance *instance;
  NpucInstanceOptions options = {.struct_size = sizeof options, .threads = threads};
  assert_succeeds(npuc_model_load(ARTIFACT_DIR "/sample.so", &model));
  assert_succeeds(npuc_instance_create(npuc_model_find_entry(model, entry), &options, &instance));
  npuc_model_unload(model);
  return instance;
}

TEST(a_default_applies_only_when_the_input_is_null) {
  NpucInstance *instance = instance_of("affine", 3);
  assert_int_equal(npuc_instance_thread_count(instance), 3);
  Call call;
  prepare(&call);
  call.inputs[0] = (NpucInput){call.x, 3 * sizeof(float)}; // inputs may overlap
  assert_succeeds(run(instance, &call));
  assert_memory_equal(call.y, ((float[]){4, 8, 12, 10, 14, 18}), sizeof call.y);
  prepare(&call);
  assert_succeeds(run(instance, &call));
  assert_memory_equal(call.y, ((float[]){22, 44, 66, 28, 50, 72}), sizeof call.y);
  npuc_instance_destroy(instance);
}

#define ASSERT_REFUSED_WITH(field, value, message)                                                 \
  do {                                                                                             \
    prepare(&call);                                                                                \
    call.field = (value);                                                                          \
    assert_fails(run(instance, &call), message);                                                   \
    assert_true(call.y[0] == 0 && call.sum[0] == 0);                                               \
  } while (0)

TEST(bad_buffers_are_refused) {
  NpucInstance *instance = instance_of("affine", 1);
  Call call;
  ASSERT_REFUSED_WITH(inputs[1].data, NULL, "input 'x' is NULL");
  ASSERT_REFUSED_WITH(inputs[1].bytes, 28, "input 'x' must have 24 bytes, but has 28");
  ASSERT_REFUSED_WITH(inputs[1].data, (char *)call.x + 2, "aligned to 4 bytes");
  ASSERT_REFUSED_WITH(outputs[0].data, NULL, "output 'y' is NULL");
  ASSERT_REFUSED_WITH(outputs[0].bytes, 20, "output 'y' must have 24 bytes");
  ASSERT_REFUSED_WITH(outputs[0].data, call.x + 5, "output 'y' overlaps input 'x'");
  ASSERT_REFUSED_WITH(outputs[1].data, call.y + 5, "overlaps output 'y'");
  assert_fails(npuc_instance_run(instance, call.inputs, 1, call.outputs, 2), "has 2 inputs");
  assert_fails(npuc_instance_run(instance, NULL, 2, call.outputs, 2), "is NULL");
  npuc_instance_destroy(instance);
}

TEST(an_empty_tensor_needs_no_memory) {
  NpucInstance *instance = instance_of("edges", 0);
  int32_t in = 7, out = 0;
  assert_succeeds(npuc_instance_run(instance, (NpucInput[]){{&in, sizeof in}, {0}}, 2,
                                    (NpucOutput[]){{&out, sizeof out}, {0}}, 2));
  assert_int_equal(out, 7);
  npuc_instance_destroy(instance);
}

TEST(options_are_checked) {
  NpucModel *model;
  NpucInstance *instance;
  assert_succeeds(npuc_model_load(ARTIFACT_DIR "/sample.so", &model));
  const NpucEntry *entry = npuc_model_entry(model, 0);
  struct {
    NpucInstanceOptions known;
    size_t later;
  } options = {0};
  assert_fails(npuc_instance_create(NULL, NULL, &instance), "entry point is NULL");
  assert_fails(npuc_instance_create(entry, &options.known, &instance), "struct_size");
  options.known.struct_size = sizeof options;
  assert_succeeds(npuc_instance_create(entry, &options.known, &instance));
  npuc_instance_destroy(instance);
  options.known.threads = NPUC_MAX_THREADS + 1;
  assert_fails(npuc_instance_create(entry, &options.known, &instance), "the most is");
  options.later = 1;
  assert_fails(npuc_instance_create(entry, &options.known, &instance), "newer release");
  npuc_model_unload(model);
}

TEST(only_a_profiled_run_has_times) {
  NpucInstance *instance = instance_of("affine", 1);
  Call call;
  prepare(&call);
  npuc_instance_set_profiling(instance, true);
  assert_null(npuc_instance_step_time(instance, 0));
  assert_succeeds(run(instance, &call));
  const NpucStepTime *second = npuc_instance_step_time(instance, 1);
  assert_int_equal(npuc_instance_step_time(instance, 2)->start_ns,
                   second->start_ns + second->duration_ns);
  assert_null(npuc_instance_step_time(instance, 3));
  npuc_instance_set_profiling(instance, false);
  assert_succeeds(run(instance, &call));
  assert_null(npuc_instance_step_time(instance, 0));
  npuc_instance_destroy(instance);
}

// Returns NULL if every answer was right.
static void *run_many_times(void *instance) {
  Call call;
  prepare(&call);
  for (int i = 0; i < 2000; i++) {
    call.x[5] = (float)i;
    if (run(instance, &call) || call.y[5] != (float)(2 * (i + 30)))
      return instance;
  }
  return NULL;
}

TEST(instances_run_at_once) {
  NpucInstance *instances[3];
  pthread_t threads[COUNT_OF(instances)];
  for (int i = 0; i < COUNT_OF(instances); i++) {
    instances[i] = instance_of("affine", 2);
    assert_int_equal(pthread_create(&threads[i], NULL, run_many_times, instances[i]), 0);
  }
  for (int i = 0; i < COUNT_OF(instances); i++) {
    void *wrong;
    pthread_join(threads[i], &wrong);
    assert_null(wrong);
    npuc_instance_destroy(instances[i]);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_default_applies_only_when_the_input_is_null),
      cmocka_unit_test(bad_buffers_are_refused),
      cmocka_unit_test(an_empty_tensor_needs_no_memory),
      cmocka_unit_test(options_are_checked),
      cmocka_unit_test(only_a_profiled_run_has_times),
      cmocka_unit_test(instances_run_at_once),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
