// Chooses the stages that are computed where they are read, and never stored.
#include "analysis/region.h"
#include "schedule/rules/rules.h"
#include "schedule/rules/stages.h"
#include "schedule/rules/transformed_product.h"
#include "schedule/rules/views.h"

// Beyond these, a tuner need not try.
enum { MOST_INLINED_READS = 9, MOST_INLINED_REREADS = 32 };

// Whether inlining would compute some element of the buffer many times over.
static bool is_reread(Builder *b, MlirOperation load) {
  MlirOperation reader = op_parent(load);
  if (access_of(b->indices, load).guard.count && !op_string(reader, "reducer"))
    return false;
  return stage_points(b->arena, reader) / 2 > shape_elements(value_shape(accessed_buffer(load)));
}

static bool is_worth_inlining(Builder *b, MlirOperation stage, MlirOperation kernel) {
  if (is_free_view(b, stage, kernel))
    return true;
  OpList loads = output_loads(b->arena, stage, kernel);
  bool is_pointwise = true;
  for (int i = 0; i < loads.count; i++) {
    if (is_reread(b, loads.items[i]))
      return false;
    is_pointwise &= load_is_pointwise(b->indices, loads.items[i]);
  }
  // Reads at several positions, as in a chain of stencils, would multiply at each step.
  return is_pointwise || loads.count == 1;
}

// Whether both inlining the stage and storing it could be the faster.
static bool is_inlining_doubtful(Builder *b, MlirOperation stage, MlirOperation kernel) {
  OpList loads = output_loads(b->arena, stage, kernel);
  if (stage_reduces(stage) || !outputs_are_internal(b->arena, stage) || !loads.count ||
      loads.count > MOST_INLINED_READS)
    return false;
  int64_t elements = shape_elements(value_shape(stage_output(stage)));
  for (int i = 0; i < loads.count; i++)
    if (stage_points(b->arena, op_parent(loads.items[i])) / MOST_INLINED_REREADS > elements)
      return false;
  return loads.count > 1 || !load_is_pointwise(b->indices, loads.items[0]);
}

static bool has_transformed_product(Builder *b, MlirOperation kernel) {
  OpList stages = stages_within(b->arena, kernel);
  for (int i = 0; i < stages.count; i++)
    if (ends_transformed_product(b, kernel, stages.items[i]))
      return true;
  return false;
}

void inline_cheap_stages(Recorder *recorder) {
  Schedule *schedule = &recorder->schedule;
  Builder *b = &schedule->builder;
  NameList names = stage_names(b->arena, schedule->kernel);
  bool samples = is_sampling(recorder) && !has_transformed_product(b, schedule->kernel);
  // Readers first, so that each stage is judged by the readers that will remain.
  for (int i = names.count - 1; i >= 0; i--) {
    MlirOperation stage = schedule_find_stage(schedule, names.items[i]);
    if (!stage_is_untouched(b, stage))
      continue;
    bool inlines = is_worth_inlining(b, stage, schedule->kernel) &&
                   !ends_transformed_product(b, schedule->kernel, stage);
    if (samples && is_inlining_doubtful(b, stage, schedule->kernel))
      inlines = sample_flag(recorder, names.items[i], "inline", inlines);
    if (inlines)
      recorder_try(recorder, "compute_inline", &(Step){.handles = NAMES(names.items[i])});
  }
}
