// Steps that find stages and loops, and change nothing.
#include "schedule/schedule.h"

#include "ir/function.h"

static bool find_stage(Schedule *schedule, OpList targets, Step *step) {
  (void)targets;
  Arena *arena = schedule->builder.arena;
  if (schedule_find_stage(schedule, step->text).ptr) {
    VEC_PUSH(arena, &step->results, step->text);
    return true;
  }
  OpList stages = stages_within(arena, schedule->kernel);
  Text known = {.arena = arena};
  for (int i = 0; i < stages.count; i++)
    text_printf(&known, "%s'%s'", i ? ", " : "", stage_name(stages.items[i]));
  return refuse(schedule, "@%s has no stage '%s'; it has %s", function_name(schedule->kernel),
                step->text, stages.count ? text_string(&known) : "none");
}

static bool find_loops(Schedule *schedule, OpList targets, Step *step) {
  OpList loops = loops_around(schedule->builder.arena, targets.items[0]);
  for (int i = 0; i < loops.count; i++)
    VEC_PUSH(schedule->builder.arena, &step->results, loop_name(loops.items[i]));
  return true;
}

static const Primitive rows[] = {
    {{{.name = "schedule.stage",
       .summary = "Finds a stage by its name.",
       .example = "%C = schedule.stage \"C\"",
       .results = "stage?",
       ATTRIBUTE_DEFS(STEP_TEXT("The stage's name."), STEP_NAMES),
       .name_result = step_result_name},
      "",
      HANDLE_STAGE},
     find_stage},
    {{{.name = "schedule.loops",
       .summary = "Gives all the loops around a stage, outermost first.",
       .example = "%i, %j, %k = schedule.loops %C",
       .operands = "stage",
       .results = "loops...",
       ATTRIBUTE_DEFS(STEP_NAMES),
       .name_result = step_result_name},
      "s",
      HANDLE_LOOP},
     find_loops},
};

const OpTable handle_primitives = OP_TABLE(rows);
