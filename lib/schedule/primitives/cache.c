// Primitives that put a copy in another scope between a stage and a buffer.
#include "schedule/schedule.h"

#include <inttypes.h>

static MlirValue new_cache(Schedule *schedule, MlirOperation stage, const char *name,
                           MlirValue like, const char *scope) {
  Builder top = builder_at_start(&schedule->builder, op_body(op_scope(stage)));
  top.location = mlirValueGetLocation(like);
  return loop_alloc(&top, name,
                    buffer_type(value_shape(like), element_of(value_type(like)), scope));
}

static bool cache_read(Schedule *schedule, OpList targets, Step *step) {
  MlirOperation stage = targets.items[0];
  Builder b = builder_before(&schedule->builder, root_nest(stage));
  ValueList inputs = stage_inputs(b.arena, stage);
  if (step->numbers.count != 1 || step->numbers.items[0] < 0 ||
      step->numbers.items[0] >= inputs.count)
    return refuse(schedule, "stage '%s' reads %d buffers; give the number of one, from 0",
                  stage_name(stage), inputs.count);
  MlirValue source = inputs.items[step->numbers.items[0]];
  MlirOperation writer = buffer_writer(b.arena, source);
  if (writer.ptr && op_is_within(writer, root_nest(stage)))
    return refuse(schedule, "stage '%s' is computed in the loops of stage '%s'; cache it first",
                  stage_name(writer), stage_name(stage));
  if (writer.ptr && op_is_within(writer, op_scope(stage)) &&
      !op_is_within(value_owner(source), op_scope(stage)))
    return refuse(schedule,
                  "stage '%s' reads what its scan is still writing, which cannot be copied whole",
                  stage_name(stage));
  const char *scope;
  if (!require_scope(schedule, step->text, &scope))
    return false;

  const char *name = step_new_name(
      schedule, step, HANDLE_STAGE,
      arena_printf(b.arena, "%s_in%" PRId64, stage_name(stage), step->numbers.items[0]));
  MlirValue cache = new_cache(schedule, stage, name, source, scope);
  OpList loads = buffer_loads(b.arena, source, stage);
  for (int i = 0; i < loads.count; i++)
    mlirOperationSetOperand(loads.items[i], 0, cache);
  loop_copy_nest(&b, &schedule->loop_names, domain_over(b.arena, name, value_shape(source)), source,
                 cache);
  return true;
}

static bool cache_write(Schedule *schedule, OpList targets, Step *step) {
  MlirOperation stage = targets.items[0], nest = root_nest(stage);
  Builder b = builder_after(&schedule->builder, nest);
  ValueList destinations = stage_outputs(b.arena, stage);
  bool is_placed = output_loads(b.arena, stage, nest).count > 0;
  for (int i = 0; i < destinations.count; i++)
    is_placed |= op_is_within(value_owner(destinations.items[i]), nest);
  if (is_placed)
    return refuse(schedule, "stage '%s' is read in its own loops; cache it before placing stages",
                  stage_name(stage));
  const char *scope;
  if (!require_only_writer(schedule, stage) || !require_own_buffers(schedule, stage) ||
      !require_scope(schedule, step->text, &scope))
    return false;

  Domain domain = stage_domain(b.arena, stage);
  Domain out = {.name = step_new_name(schedule, step, HANDLE_STAGE,
                                      arena_printf(b.arena, "%s_out", domain.name)),
                .spatial_count = domain.spatial_count};
  for (int i = 0; i < domain.spatial_count; i++)
    VEC_PUSH(b.arena, &out.axes,
             (Axis){axis_loop_name(domain.axes.items[i].name), domain.axes.items[i].extent});
  MlirOperation copy = loop_stage_nest(&b, &schedule->loop_names, out, destinations.items[0]);
  Builder body = builder_at_end(&b, op_body(copy));
  Access same_position = {.indices = stage_axes(b.indices, copy)};
  ValueList values = {0};
  for (int i = 0; i < destinations.count; i++) {
    MlirValue cache =
        new_cache(schedule, stage, arena_printf(b.arena, "%s_%s", domain.name, step->text),
                  destinations.items[i], scope);
    mlirOperationSetOperand(stage, i, cache);
    if (i)
      stage_add_output(b.arena, copy, destinations.items[i]);
    VEC_PUSH(b.arena, &values, loop_load(&body, cache, same_position, NO_VALUE));
  }
  loop_yield_all(&body, values);
  return true;
}

static const Primitive rows[] = {
    {{{.name = "schedule.cache_read",
       .summary = "Makes a stage read one of its buffers through a copy, and gives the stage that "
                  "copies. Place that with compute_at.",
       .example = "%B_local = schedule.cache_read %C [1] \"local\"",
       .operands = "stage buffer?",
       .results = "copy?",
       ATTRIBUTE_DEFS(
           STEP_NUMBERS("Which buffer, from 0, in the order of the stage's reads."),
           STEP_TEXT("The copy's scope: `global`, `shared`, `local`, `fragment`, `activation`, "
                     "`weight` or `accumulator`."),
           STEP_NAMES),
       .name_result = step_result_name},
      "s",
      HANDLE_STAGE},
     cache_read},
    {{{.name = "schedule.cache_write",
       .summary = "Makes a stage write a new buffer, and gives the stage that copies it to the "
                  "old one. Place that with reverse_compute_at.",
       .example = "%store = schedule.cache_write %C \"local\"",
       .operands = "stage",
       .results = "copy?",
       ATTRIBUTE_DEFS(STEP_TEXT("The new buffer's scope: `global`, `shared`, `local`, `fragment`, "
                                "`activation`, `weight` or `accumulator`."),
                      STEP_NAMES),
       .name_result = step_result_name},
      "s",
      HANDLE_STAGE},
     cache_write},
};

const OpTable cache_primitives = OP_TABLE(rows);
