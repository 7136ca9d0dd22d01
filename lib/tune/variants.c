// The model down to unscheduled loops, and where its time goes under the default rules.
#include "tune/tuner.h"

#include "ir/function.h"
#include "passes/pipelines.h"

#include <math.h>

// Even a kernel at the peak may be given a trial when nothing else is left.
static const double least_headroom = 0.03;
// Integers and bf16 can pass the peak, which is that of float32.
static const double unknown_headroom = 0.5;

enum { STREAMED_BYTES = 1 << 20 };

NpucError *variant_lower(Tuner *tuner, Decisions algorithms, Variant *variant) {
  Session *session = &tuner->session;
  MlirModule original = session->module;
  MlirOperation module = mlirOperationClone(mlirModuleGetOperation(original));
  module_decide_algorithms(module, algorithms);
  session->module = mlirModuleFromOperation(module);
  const char *passes = session_pipeline(session, LEVEL_NESTS);
  NpucError *error = NULL;
  while (!error && *passes && !budget_is_cut_off(&tuner->budget)) {
    size_t length = pipeline_first_length(passes);
    error = session_run_passes(session, arena_string(tuner->arena, passes, length));
    passes += length + (passes[length] == ',');
  }
  variant->module = session->module;
  session->module = original;
  if (error || *passes) {
    variant_free(variant);
    return error;
  }
  OpList functions = module_functions(tuner->arena, module);
  for (int i = 0; i < functions.count; i++)
    if (function_is_public(functions.items[i]))
      VEC_PUSH(tuner->arena, &variant->entries, functions.items[i]);
  variant->points = module_algorithm_points(tuner->arena, module);
  tasks_find(tuner, variant);
  return NULL;
}

void variant_free(Variant *variant) {
  for (int i = 0; i < variant->tasks.count; i++)
    task_free(variant->tasks.items[i]);
  for (int i = 0; i < variant->tensors.count; i++)
    tensor_free(&variant->tensors.items[i]);
  npuc_model_unload(variant->artifact);
  if (variant->module.ptr)
    mlirModuleDestroy(variant->module);
  *variant = (Variant){0};
}

// Each operand of an NPU's kernel crosses the DRAM's channel at least once.
static double transfer_cycles(const Machine *machine, const Task *task) {
  int64_t bytes = 0;
  for (int i = 0; i < op_argument_count(task->kernel); i++)
    bytes += shaped_type_bytes(value_type(op_argument(task->kernel, i)));
  return (double)task->launches * (double)bytes / (double)machine->dram.bytes_per_cycle;
}

static void weigh(Arena *arena, const Target *target, const ModelTiming *timing, Task *task) {
  double least_cost = 0;
  for (int i = 0; i < timing->parts.count; i++)
    if (part_is_of_task(&timing->parts.items[i], task)) {
      task->launches++;
      task->work += timing->parts.items[i].work;
      least_cost += timing->parts.items[i].least_cost;
    }
  task->cost = samples_median(timing_sum(arena, timing, part_is_of_task, task));
  if (target->npu)
    least_cost = fmin(fmax(least_cost, transfer_cycles(target->npu, task)), task->cost);
  task->headroom = least_cost > 1.1 * task->cost || task->cost <= 0
                       ? unknown_headroom
                       : fmax(1 - (least_cost / task->cost), least_headroom);
}

// A kernel that streams its weights is far from the peak and yet has little to gain. No machine
// tells its memory's speed, so the fastest of the model's kernels stands for most of it.
static void allow_for_memory(Tasks tasks) {
  const double attained_share = 0.8;
  double fastest = 0;
  for (int pass = 0; pass < 2; pass++)
    for (int i = 0; i < tasks.count; i++) {
      Task *task = tasks.items[i];
      if (task->weight_bytes < STREAMED_BYTES || task->cost <= 0)
        continue;
      double speed = (double)task->weight_bytes * task->launches / task->cost;
      fastest = fmax(fastest, speed);
      if (pass)
        task->headroom = fmin(task->headroom, 1 - (attained_share * speed / fastest));
    }
}

NpucError *variant_adopt(Tuner *tuner, Variant *variant) {
  bool has_inputs;
  NpucError *error = capture_inputs(tuner, variant, &has_inputs);
  if (error || !has_inputs)
    return error;
  Arena arena = {0};
  Race race;
  error = race_models(tuner, &arena, &variant->artifact, 1, verdict_seconds(tuner) / 4, &race);
  if (!error && race.failure)
    error = error_new("%s: %s", tuner->session.model_path, race.failure);
  if (!error && race.timings) {
    tuner->variant = variant;
    tuner->variant_cost = samples_median(race.timings->total);
    for (int i = 0; i < variant->tasks.count; i++) {
      weigh(&arena, tuner->target, race.timings, variant->tasks.items[i]);
      task_resume(tuner, variant->tasks.items[i]);
    }
    allow_for_memory(variant->tasks);
  }
  arena_free(&arena);
  return error;
}
