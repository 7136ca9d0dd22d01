// --loop-tile applies schedule.tile to the outermost loops of a stage.
//
//   --loop-tile='stage=C sizes=8,16':   i, j, k   ->   i_o, j_o, i_i < 8, j_i < 16, k
#include "passes/passes.h"
#include "schedule/schedule.h"

#include <string.h>

typedef struct {
  const char *stage;
  IntList sizes;
  bool found;
} Request;

static bool tile_stage(Builder *b, MlirOperation kernel, MlirOperation stage, IntList sizes) {
  Schedule schedule;
  if (!schedule_open(&schedule, b, kernel))
    return ir_error(op_location(stage), "loop-tile: %s", schedule.refusal);
  OpList loops = loops_around(b->arena, stage);
  if (sizes.count > loops.count)
    return ir_error(op_location(stage), "loop-tile: has %d sizes, but stage '%s' has %d loops",
                    sizes.count, stage_name(stage), loops.count);
  Step step = {0};
  for (int i = 0; i < sizes.count; i++) {
    if (!sizes.items[i])
      continue;
    VEC_PUSH(b->arena, &step.handles, loop_name(loops.items[i]));
    VEC_PUSH(b->arena, &step.numbers, sizes.items[i]);
  }
  // A step that is undone leaves other ops than it found.
  MlirLocation location = op_location(stage);
  return !step.handles.count || schedule_apply(&schedule, primitive_find(b, "tile"), &step) ||
         ir_error(location, "loop-tile: %s", schedule.refusal);
}

static bool visit(Builder *b, MlirOperation kernel, void *data) {
  Request *request = data;
  OpList stages = stages_within(b->arena, kernel);
  for (int i = 0; i < stages.count; i++)
    if (strcmp(stage_name(stages.items[i]), request->stage) == 0) {
      request->found = true;
      return tile_stage(b, kernel, stages.items[i], request->sizes);
    }
  return true;
}

static bool run(PassRun *run) {
  Request request = {.stage = pass_option(run, "stage")};
  if (!pass_option_ints(run, "sizes", &request.sizes))
    return false;
  if (!*request.stage || !request.sizes.count)
    return ir_error(op_location(run->module),
                    "loop-tile: needs a stage and sizes, as in --loop-tile='stage=C sizes=8,16'");
  if (!pass_each_function(run, visit, &request))
    return false;
  return request.found || ir_error(op_location(run->module),
                                   "loop-tile: no loop.stage is called '%s'", request.stage);
}

const PassDef tile_pass = {
    .name = "loop-tile",
    .summary = "Applies `schedule.tile` to the outermost loops of a stage.",
    PASS_OPTIONS({"stage", "The stage's name, in every kernel that has it.", NULL},
                 {"sizes", "One for each loop from the outermost; 0 leaves a loop alone.", NULL}),
    .run = run,
};
