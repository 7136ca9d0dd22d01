// Uses an artifact as a server would, and fails if an answer changes or the process grows.
//
//   soak runs ARTIFACT      10,000 runs of one instance
//   soak cycles ARTIFACT    1,000 times: load, create, run, destroy and unload
//   soak threads ARTIFACT   instances of one model come, run and go at once
#include "holdings.h"

#include "npuc/runtime.h"
#include "runtime/tensor.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { RUNS = 10000, CYCLES = 1000, WARM_UP = 20, CALLERS = 4, ROUNDS = 10, RUNS_IN_A_ROUND = 10 };

// glibc counts the blocks in a thread's cache as in use. The smallest leak in each cycle is more.
enum { CACHED_HEAP_BYTES = 8 << 10 };

static void require(NpucError *error) {
  if (!error)
    return;
  fprintf(stderr, "soak: %s\n", npuc_error_message(error));
  _exit(EXIT_FAILURE);
}

// One caller's buffers, which hold other values than any other caller's.
typedef struct {
  Arena arena;
  const char *path;
  const NpucModel *model;
  NpucInstance *instance;
  VEC(NpucInput) inputs;
  VEC(NpucOutput) outputs;
  VEC(void *) expected;
} Caller;

static NpucInstance *instance_of(const NpucModel *model) {
  NpucInstance *instance;
  NpucInstanceOptions options = {.struct_size = sizeof options, .threads = 2};
  require(npuc_instance_create(npuc_model_entry(model, 0), &options, &instance));
  return instance;
}

static void run(Caller *c, NpucInstance *instance) {
  for (int i = 0; i < c->outputs.count; i++)
    memset(c->outputs.items[i].data, 0, c->outputs.items[i].bytes);
  require(npuc_instance_run(instance, c->inputs.items, (size_t)c->inputs.count, c->outputs.items,
                            (size_t)c->outputs.count));
  for (int i = 0; i < c->expected.count; i++)
    if (memcmp(c->expected.items[i], c->outputs.items[i].data, c->outputs.items[i].bytes) != 0)
      require(error_new("output %d differs from that of the first run", i));
}

static void prepare(Caller *c, const char *path, const NpucModel *model, uint64_t seed) {
  *c = (Caller){.path = path, .model = model, .instance = instance_of(model)};
  const NpucEntry *entry = npuc_model_entry(model, 0);
  for (size_t i = 0; i < npuc_entry_input_count(entry); i++) {
    const NpucTensorInfo *info = npuc_entry_input(entry, i);
    Tensor tensor;
    require(tensor_create(info->type, info->shape, info->rank, &tensor));
    tensor_fill_random(&tensor, seed + (i * CALLERS));
    void *data = arena_copy(&c->arena, tensor.data, tensor.bytes, 1);
    VEC_PUSH(&c->arena, &c->inputs, (NpucInput){data, tensor.bytes});
    tensor_free(&tensor);
  }
  for (size_t i = 0; i < npuc_entry_output_count(entry); i++) {
    size_t bytes = npuc_entry_output(entry, i)->bytes;
    VEC_PUSH(&c->arena, &c->outputs, (NpucOutput){arena_alloc(&c->arena, bytes, 1), bytes});
  }
  run(c, c->instance);
  for (int i = 0; i < c->outputs.count; i++) {
    NpucOutput output = c->outputs.items[i];
    VEC_PUSH(&c->arena, &c->expected, arena_copy(&c->arena, output.data, output.bytes, 1));
  }
}

static void run_again(Caller *c, int number) {
  npuc_instance_set_profiling(c->instance, number % 2);
  run(c, c->instance);
}

static void cycle(Caller *c, int number) {
  NpucModel *model;
  require(npuc_model_load(c->path, &model));
  NpucInstance *instance = instance_of(model);
  // Either may go first.
  if (number % 2)
    npuc_model_unload(model);
  run(c, instance);
  npuc_instance_destroy(instance);
  if (number % 2 == 0)
    npuc_model_unload(model);
}

static void require_within(const char *what, size_t before, size_t after, size_t slack) {
  printf("%s: %zu, then %zu\n", what, before, after);
  if (after > before + slack)
    require(error_new("the %s grew from %zu to %zu", what, before, after));
}

static void repeat(Caller *c, void (*step)(Caller *, int), int count) {
  for (int i = 0; i < WARM_UP; i++)
    step(c, i);
  Holdings before = holdings_now();
  for (int i = 0; i < count; i++)
    step(c, i);
  Holdings after = holdings_now();
  require_within("bytes on the heap", before.heap_bytes, after.heap_bytes, CACHED_HEAP_BYTES);
  require_within("mapped bytes", before.mapped_bytes, after.mapped_bytes, 0);
  require_within("mappings", before.mappings, after.mappings, 0);
  require_within("descriptors", before.descriptors, after.descriptors, 0);
  // One that has been joined may still be listed for a moment.
  require_within("threads", before.threads, after.threads, 1);
}

static void *call_at_once(void *caller) {
  Caller *c = caller;
  for (int round = 0; round < ROUNDS; round++) {
    NpucInstance *instance = instance_of(c->model);
    npuc_instance_set_profiling(instance, round % 2);
    for (int i = 0; i < RUNS_IN_A_ROUND; i++)
      run(c, instance);
    npuc_instance_destroy(instance);
    cycle(c, round);
  }
  // The last of these frees the model.
  npuc_instance_destroy(c->instance);
  c->instance = NULL;
  return NULL;
}

int main(int argc, char **argv) {
  const char *mode = argc == 3 ? argv[1] : "";
  bool is_threaded = strcmp(mode, "threads") == 0, is_of_runs = strcmp(mode, "runs") == 0;
  if (!is_threaded && !is_of_runs && strcmp(mode, "cycles") != 0)
    require(error_new("usage: soak runs|cycles|threads ARTIFACT"));
  NpucModel *model;
  require(npuc_model_load(argv[2], &model));
  Caller callers[CALLERS];
  pthread_t threads[CALLERS];
  int count = is_threaded ? CALLERS : 1;
  for (int i = 0; i < count; i++)
    prepare(&callers[i], argv[2], model, (uint64_t)i);
  npuc_model_unload(model);
  if (!is_threaded)
    repeat(&callers[0], is_of_runs ? run_again : cycle, is_of_runs ? RUNS : CYCLES);
  for (int i = 0; is_threaded && i < count; i++)
    if (pthread_create(&threads[i], NULL, call_at_once, &callers[i]) != 0)
      require(error_new("cannot start a thread"));
  for (int i = 0; is_threaded && i < count; i++)
    pthread_join(threads[i], NULL);
  for (int i = 0; i < count; i++) {
    npuc_instance_destroy(callers[i].instance);
    arena_free(&callers[i].arena);
  }
  return EXIT_SUCCESS;
}
