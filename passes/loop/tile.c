// --loop-tile applies schedule.tile to the outermost loops of a stage.
//
//   --loop-tile='stage=C sizes=8,16':   i, j, k   ->   i_o, j_o, i_i < 8, j_i < 16, k
#include "passes/loop/named_stage.h"
#include "passes/passes.h"

static bool tile_stage(Schedule *schedule, const char *stage, NameList loops, const void *data) {
  const IntList *sizes = data;
  Builder *b = &schedule->builder;
  if (sizes->count > loops.count)
    return refuse(schedule, "has %d sizes, but stage '%s' has %d loops", sizes->count, stage,
                  loops.count);
  Step step = {0};
  for (int i = 0; i < sizes->count; i++) {
    if (!sizes->items[i])
      continue;
    VEC_PUSH(b->arena, &step.handles, loops.items[i]);
    VEC_PUSH(b->arena, &step.numbers, sizes->items[i]);
  }
  return !step.handles.count || schedule_apply(schedule, primitive_find(b, "tile"), &step);
}

static bool run(PassRun *run) {
  const char *stage = pass_option(run, "stage");
  IntList sizes;
  if (!pass_option_ints(run, "sizes", &sizes))
    return false;
  if (!*stage || !sizes.count)
    return ir_error(op_location(run->module),
                    "loop-tile: needs a stage and sizes, as in --loop-tile='stage=C sizes=8,16'");
  return apply_to_named_stage(run, stage, tile_stage, &sizes);
}

const PassDef tile_pass = {
    .name = "loop-tile",
    .summary = "Applies `schedule.tile` to the outermost loops of a stage.",
    PASS_OPTIONS({"stage", "The stage's name, in every kernel that has it.", NULL},
                 {"sizes", "One for each loop from the outermost; 0 leaves a loop alone.", NULL}),
    .run = run,
};
