// Chooses which rule takes each stage.
#include "schedule/rules/rules.h"

#include "analysis/region.h"
#include "schedule/rules/dot_product.h"
#include "schedule/rules/stages.h"
#include "schedule/rules/transformed_product.h"

// How many elements the stage's own loops write.
static int64_t elements_in_loops(Arena *arena, MlirOperation stage) {
  OpList loops = loops_around(arena, stage);
  int64_t elements = 1;
  for (int i = 0; i < value_shape(stage_output(stage)).rank; i++)
    elements *= loop_extent(loops.items[i]);
  return elements;
}

// They come first, since they may take in the stages before them.
static void schedule_windows(Recorder *recorder, const Target *target) {
  Builder *b = &recorder->schedule.builder;
  NameList names = stage_names(b->arena, recorder->schedule.kernel);
  for (int i = 0; i < names.count; i++) {
    MlirOperation stage = schedule_find_stage(&recorder->schedule, names.items[i]);
    if (!stage_reduces(stage) || !stage_is_untouched(b, stage) || !stage_points(b->arena, stage))
      continue;
    StageFacts facts = stage_facts(recorder, target, stage);
    schedule_window(&facts);
  }
}

void schedule_by_rules(Recorder *recorder, const Target *target) {
  Schedule *schedule = &recorder->schedule;
  Builder *b = &schedule->builder;
  inline_cheap_stages(recorder);
  schedule_transformed_products(recorder, target);
  schedule_rows(recorder, target);
  sample_tiled_stages(recorder, target);
  schedule_windows(recorder, target);
  NameList names = stage_names(b->arena, schedule->kernel);
  for (int i = 0; i < names.count; i++) {
    MlirOperation stage = schedule_find_stage(schedule, names.items[i]);
    if (!stage_is_untouched(b, stage) || !stage_points(b->arena, stage))
      continue;
    bool is_one_element = elements_in_loops(b->arena, stage) <= 1;
    if (is_one_element && !stage_reduces(stage))
      continue;
    StageFacts facts = stage_facts(recorder, target, stage);
    if (!op_enclosing(stage, "loop.scan").ptr)
      factor_column_reduction(&facts);
    stage = schedule_find_stage(schedule, names.items[i]);
    record_loops(&facts);
    if (schedule_dot_product(&facts))
      continue;
    if (outputs_live_within(b->arena, stage, op_scope(stage)) && is_row_reduction(&facts))
      schedule_row_reduction(&facts);
    else if (is_one_element)
      continue;
    else if (facts.domain.reducer)
      schedule_reduction(&facts);
    else
      schedule_elementwise(&facts);
  }
}
