// Applies the stages after a reduction to its totals while those are in registers.
#include "schedule/rules/rules.h"

// Moves into the loop every later stage that can follow this one.
static void attach_epilogue(const StageFacts *facts, const char *loop) {
  Schedule *schedule = &facts->recorder->schedule;
  OpList stages = stages_within(facts->arena, schedule->kernel);
  // A step that is undone replaces every op, so only names last.
  NameList names = {0};
  for (int i = 0; i < stages.count; i++)
    VEC_PUSH(facts->arena, &names, stage_name(stages.items[i]));
  for (int i = 0; i < names.count; i++)
    recorder_try(facts->recorder, "reverse_compute_at",
                 &(Step){.handles = NAMES(names.items[i], loop)});
}

// Whether the result will have to be stored whole, because not all of its readers can follow it.
static bool needs_cache(const StageFacts *facts) {
  Schedule *schedule = &facts->recorder->schedule;
  MlirOperation stage = schedule_find_stage(schedule, facts->domain.name);
  OpList loads = output_loads(facts->arena, stage, schedule->kernel);
  if (!outputs_are_internal(facts->arena, stage))
    return true;
  for (int i = 0; i < loads.count; i++)
    if (op_string(op_parent(loads.items[i]), "reducer") ||
        !load_is_pointwise(schedule->builder.indices, loads.items[i]))
      return true;
  return false;
}

void finish_in_tile(const StageFacts *facts, const char *loop) {
  if (needs_cache(facts))
    recorder_try(facts->recorder, "cache_write",
                 &(Step){.handles = NAMES(facts->domain.name), .text = "local"});
  attach_epilogue(facts, loop);
}
