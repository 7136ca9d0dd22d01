// Chooses what to inline and which of the GPU's rules takes each remaining stage.
#include "schedule/rules/gpu/rules.h"

#include "schedule/rules/stages.h"

static bool only_moves_data(MlirOperation stage) {
  FOR_EACH_OP (op, op_body(stage))
    if (!op_is(op, "loop.load") && !op_is(op, "loop.yield") && !op_is(op, "arith.constant"))
      return false;
  return true;
}

// A stage of its own costs a dispatch, which is more than finding an element many times does.
static void inline_into_one_reader(Recorder *recorder, const Target *target) {
  Schedule *schedule = &recorder->schedule;
  Builder *b = &schedule->builder;
  NameList names = stage_names(b->arena, schedule->kernel);
  for (int i = names.count - 1; i >= 0; i--) {
    MlirOperation stage = schedule_find_stage(schedule, names.items[i]);
    OpList loads = output_loads(b->arena, stage, schedule->kernel);
    if (loads.count != 1 || !stage_is_untouched(b, stage) ||
        !stage_is_untouched(b, op_parent(loads.items[0])))
      continue;
    // What a scan's step stores is read just once.
    if (only_moves_data(stage) || stage_facts(recorder, target, op_parent(loads.items[0])).points <=
                                      stage_points(b->arena, stage))
      recorder_try(recorder, "compute_inline", &(Step){.handles = NAMES(names.items[i])});
  }
}

static bool needs_threads(Builder *b, MlirOperation stage) {
  return stage.ptr && stage_is_untouched(b, stage) &&
         shape_elements(value_shape(stage_output(stage))) > 0;
}

static void schedule_stage(StageFacts *facts) {
  if (facts->domain.reducer) {
    if (!gpu_schedule_tensor_cores(facts) && !gpu_schedule_contraction(facts))
      gpu_schedule_reduction(facts);
  } else if (!gpu_schedule_transpose(facts)) {
    ElementLoops loops =
        gpu_spread_elements(facts, gpu_sample_element_sizes(facts, gpu_element_sizes(facts)));
    if (loops.thread)
      gpu_attach_readers(facts, facts->domain.name, loops.thread);
  }
}

// The first stage that has no threads yet. A rule may have added it, or have given it other loops.
static MlirOperation next_stage(Schedule *schedule, Map *visited) {
  Builder *b = &schedule->builder;
  OpList stages = stages_within(b->arena, schedule->kernel);
  for (int i = 0; i < stages.count; i++) {
    OpList loops = loops_around(b->arena, stages.items[i]);
    const char *innermost = loops.count ? loop_name(loops.items[loops.count - 1]) : NULL;
    if (!innermost || map_get_string(visited, innermost) || !needs_threads(b, stages.items[i]))
      continue;
    map_put_string(b->arena, visited, innermost, schedule);
    return stages.items[i];
  }
  return NO_OP;
}

void schedule_for_gpu(Recorder *recorder, const Target *target) {
  Schedule *schedule = &recorder->schedule;
  Builder *b = &schedule->builder;
  inline_cheap_stages(recorder);
  inline_into_one_reader(recorder, target);
  // Readers first, since they take in the stages before them.
  NameList names = stage_names(b->arena, schedule->kernel);
  for (int i = names.count - 1; i >= 0; i--) {
    MlirOperation stage = schedule_find_stage(schedule, names.items[i]);
    if (!needs_threads(b, stage) || stage_reduces(stage))
      continue;
    StageFacts facts = stage_facts(recorder, target, stage);
    gpu_schedule_rows(&facts);
  }
  Map visited = {0};
  for (MlirOperation stage; (stage = next_stage(schedule, &visited)).ptr;) {
    StageFacts facts = stage_facts(recorder, target, stage);
    schedule_stage(&facts);
  }
}
