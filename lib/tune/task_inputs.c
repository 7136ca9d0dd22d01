// A kernel is tried on what it reads in the model: its own weights, and the tensors that one run of
// the model gives it. Random values could be no valid indices, or could make every result a NaN.
#include "tune/tuner.h"

#include "dialects/loop/loop.h"
#include "ir/constant.h"
#include "ir/function.h"

#include <string.h>

static const char *capturing_name(Arena *arena, int entry) {
  return arena_printf(arena, "npuc_capture_%d", entry);
}

// The constant that the task's argument is in the model, or null.
static MlirAttribute weight_of(const Task *task, int argument) {
  if (!task->launch.ptr)
    return NO_ATTRIBUTE;
  MlirOperation definition = value_definition(op_operand(task->launch, argument));
  return op_is(definition, "loop.constant") ? op_attribute(definition, "value") : NO_ATTRIBUTE;
}

static bool is_captured(const Task *task, int argument) {
  return task->launch.ptr && !argument_is_output(task->kernel, argument) &&
         !weight_of(task, argument).ptr &&
         shape_elements(value_shape(op_argument(task->kernel, argument)));
}

// `names` holds the kernels that have been made, by type.
static const char *copying_kernel(Builder b, Map *names, MlirType type) {
  const char *name = map_get(names, type.ptr);
  if (name)
    return name;
  name = arena_printf(b.arena, "npuc_copy_%zu", names->count);
  map_put(b.arena, names, type.ptr, (void *)name);
  MlirOperation kernel = ir_function(&b, name, (TypeList){0}, false);
  MlirValue source = kernel_add_argument(b.arena, kernel, type, false);
  MlirValue destination = kernel_add_argument(b.arena, kernel, type, true);
  Builder body = builder_at_end(&b, op_body(kernel));
  loop_copy_nest(&body, &(Map){0}, domain_over(b.arena, "copy", shape_of(type)), source,
                 destination);
  ir_return(&body, (ValueList){0});
  return name;
}

static bool captures_in(const Variant *variant, int entry) {
  for (int i = 0; i < variant->tasks.count; i++)
    if (variant->tasks.items[i]->launch.ptr && variant->tasks.items[i]->entry == entry)
      return true;
  return false;
}

static void add_capturing_entry(const Builder *builder, const Variant *variant, int index,
                                Map *copiers) {
  Arena *arena = builder->arena;
  MlirOperation original = variant->entries.items[index];
  Builder b = builder_at_end(builder, mlirModuleGetBody(variant->module));
  b.location = op_location(original);
  MlirOperation entry = ir_clone(&b, original, NULL);
  op_set_attribute(entry, "sym_name", string_attribute(b.context, capturing_name(arena, index)));
  Map twins = {0};
  MlirOperation twin = mlirBlockGetFirstOperation(op_body(entry));
  FOR_EACH_OP (op, op_body(original)) {
    map_put(arena, &twins, op.ptr, twin.ptr);
    twin = op_next(twin);
  }
  for (int i = 0; i < variant->tasks.count; i++) {
    const Task *task = variant->tasks.items[i];
    for (int k = 0; task->entry == index && k < op_argument_count(task->kernel); k++) {
      if (!is_captured(task, k))
        continue;
      MlirOperation launch = {map_get(&twins, task->launch.ptr)};
      MlirType type = value_type(op_operand(launch, k));
      MlirValue buffers[] = {op_operand(launch, k), kernel_add_argument(arena, entry, type, true)};
      Builder host = builder_before(&b, launch);
      loop_launch(&host, copying_kernel(builder_before(&b, entry), copiers, type),
                  (ValueList){.items = buffers, .count = COUNT_OF(buffers)});
    }
  }
}

void add_capturing_entries(Arena *arena, const Variant *variant) {
  Builder b = builder_new(arena, mlirModuleGetContext(variant->module));
  Map copiers = {0};
  for (int i = 0; i < variant->entries.count; i++)
    if (captures_in(variant, i))
      add_capturing_entry(&b, variant, i, &copiers);
}

//===--- Running ---===//

typedef struct {
  const Tuner *tuner;
  Arena arena;
  JobSubject subject;
  JobResult result;
  const char *failure;
  bool is_done;
  bool may_be_the_inputs; // it has failed, but loads
} Capture;

static bool run_capture(Device *device, void *item) {
  Capture *capture = item;
  Job job = {&capture->subject, 1, tuner_job_options(capture->tuner)};
  capture->is_done =
      device_run(device, &capture->arena, &job, &capture->result, &capture->failure) != RPC_LOST;
  if (!capture->is_done || !capture->failure)
    return capture->is_done;
  job.options.only_loads = true;
  const char *failure;
  RpcOutcome outcome = device_run(device, &capture->arena, &job, &capture->result, &failure);
  capture->may_be_the_inputs = outcome == RPC_DONE;
  return true;
}

static NpucError *create_kept(Tuner *tuner, Variant *variant, MlirType type, Tensor *tensor) {
  Shape shape = shape_of(type);
  NpucError *error =
      tensor_create(element_code(element_of(type)), shape.dims, (size_t)shape.rank, tensor);
  if (!error)
    VEC_PUSH(tuner->arena, &variant->tensors, *tensor);
  return error;
}

static NpucError *read_constant(Tuner *tuner, Variant *variant, MlirAttribute constant,
                                MlirValue argument, NpucInput *input) {
  MlirStringRef bytes;
  if (!constant_bytes(tuner->arena, constant, mlirValueGetLocation(argument), &bytes))
    return session_result(&tuner->session, false);
  *input = (NpucInput){bytes.data, bytes.length};
  if (!constant_is_splat(constant))
    return NULL;
  Tensor tensor;
  NpucError *error = create_kept(tuner, variant, value_type(argument), &tensor);
  for (size_t at = 0; !error && at < tensor.bytes; at += bytes.length)
    memcpy((char *)tensor.data + at, bytes.data, bytes.length);
  *input = (NpucInput){tensor.data, tensor.bytes};
  return error;
}

typedef VEC(NpucOutput) Outputs;

// Leaves room in `captured` for what the run will give.
static NpucError *gather(Tuner *tuner, Variant *variant, Task *task, Outputs *captured) {
  int count = op_argument_count(task->kernel);
  task->inputs = ARENA_NEW(tuner->arena, NpucInput, count);
  task->is_weight = ARENA_NEW(tuner->arena, bool, count);
  bool is_entry = !task->launch.ptr && task->entry >= 0;
  NpucError *error = NULL;
  for (int i = 0, position = 0; !error && i < count; i++) {
    if (argument_is_output(task->kernel, i))
      continue;
    MlirValue argument = op_argument(task->kernel, i);
    NpucInput *input = &task->inputs[position];
    if (is_entry)
      *input = tuner->feeds.items[task->entry].inputs[position];
    MlirAttribute constant =
        is_entry && !input->data
            ? function_attribute(task->kernel, "arg_attrs", i, DEFAULT_ATTRIBUTE)
            : weight_of(task, i);
    task->is_weight[position++] = constant.ptr != NULL;
    if (constant.ptr) {
      error = read_constant(tuner, variant, constant, argument, input);
      task->weight_bytes += input->bytes;
    } else if (!is_entry) {
      Tensor tensor;
      error = create_kept(tuner, variant, value_type(argument), &tensor);
      *input = (NpucInput){tensor.data, tensor.bytes};
      if (is_captured(task, i))
        VEC_PUSH(tuner->arena, captured, (NpucOutput){tensor.data, tensor.bytes});
      else if (!error)
        tensor_fill_random(&tensor, (uint64_t)i);
    }
  }
  return error;
}

// The user's files serve each entry point that they fit, and must fit one.
static NpucError *create_feeds(Tuner *tuner, const Variant *variant) {
  NpucError *misfit = NULL, *error = NULL;
  bool fits = false;
  for (int i = 0; !error && i < variant->entries.count; i++) {
    VEC_PUSH(tuner->arena, &tuner->feeds, (Feed){0});
    Feed *feed = &tuner->feeds.items[i];
    FeedRequest request = {.arguments = tuner->options.inputs,
                           .argument_count = (int)tuner->options.input_count,
                           .entry_name = function_name(variant->entries.items[i]),
                           .random = true};
    npuc_error_free(misfit);
    misfit = feed_create(variant->artifact, &request, feed);
    // Those of the first entry point that fits, or else of the one whose error is given.
    bool is_told = !fits && (!misfit || i == variant->entries.count - 1);
    for (int k = 0; is_told && k < feed->store.warnings.count; k++)
      tuner_warn(tuner, "%s", feed->store.warnings.items[k]);
    fits |= !misfit;
    if (!misfit)
      continue;
    feed_free(feed);
    request.argument_count = 0;
    error = feed_create(variant->artifact, &request, feed);
  }
  if (!error && !fits)
    return misfit;
  npuc_error_free(misfit);
  return error;
}

static NpucError *capture_entry(Tuner *tuner, Variant *variant, int index, bool *is_done) {
  const Feed *feed = &tuner->feeds.items[index];
  Outputs outputs = {0};
  for (size_t i = 0; i < npuc_entry_output_count(feed->entry); i++)
    VEC_PUSH(tuner->arena, &outputs, feed->outputs[i]);
  NpucError *error = NULL;
  for (int i = 0; !error && i < variant->tasks.count; i++)
    if (variant->tasks.items[i]->entry == index)
      error = gather(tuner, variant, variant->tasks.items[i], &outputs);
  if (error)
    return error;
  const char *name = captures_in(variant, index) ? capturing_name(tuner->arena, index)
                                                 : npuc_entry_name(feed->entry);
  Capture capture = {.tuner = tuner,
                     .subject = {.entry = npuc_model_find_entry(variant->artifact, name),
                                 .inputs = feed->inputs,
                                 .outputs = outputs.items}};
  devices_start(&tuner->devices, run_capture, (void *[]){&capture}, 1);
  error = devices_finish(&tuner->devices);
  *is_done = capture.is_done;
  if (!error && capture.is_done && capture.failure)
    error = error_new("%s does not run under the default rules: %s%s", tuner->session.model_path,
                      capture.failure,
                      capture.may_be_the_inputs && !tuner->options.input_count
                          ? "; if it cannot take random values, give it inputs with --input"
                          : "");
  if (!error && capture.is_done && variant == &tuner->baseline)
    tuner->run_seconds += capture.result.times.min_ms / 1e3;
  arena_free(&capture.arena);
  return error;
}

NpucError *capture_inputs(Tuner *tuner, Variant *variant, bool *is_done) {
  *is_done = true;
  NpucError *error = tuner->feeds.count ? NULL : create_feeds(tuner, variant);
  for (int i = 0; !error && i < variant->tasks.count; i++)
    if (variant->tasks.items[i]->entry < 0)
      error = gather(tuner, variant, variant->tasks.items[i], &(Outputs){0});
  for (int i = 0; !error && *is_done && i < variant->entries.count; i++)
    error = capture_entry(tuner, variant, i, is_done);
  return error;
}
