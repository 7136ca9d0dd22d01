// Running the ops of a script, with its sampling points decided on the way.
#include "schedule/schedule.h"

#include "support/integer.h"

typedef struct {
  Schedule *schedule;
  Arena *arena;
  bool (*apply)(void *data, const Primitive *primitive, Step *step);
  void *data;
  Map names; // as step_read takes them
} Run;

static int64_t number_of(const Map *names, MlirValue value) {
  const int64_t *sampled = map_get(names, value.ptr);
  return sampled ? *sampled : op_int(value_definition(value), "value", 0);
}

Step step_read(Arena *arena, const Map *names, MlirOperation op) {
  Step step = {.text = op_string(op, "text"),
               .map = op_attribute(op, "map"),
               .attributes = op_attribute_dictionary(arena, op)};
  int operand = step_handle_count(op);
  for (int i = 0; i < operand; i++)
    VEC_PUSH(arena, &step.handles, map_get(names, op_operand(op, i).ptr));
  MlirAttribute numbers = step_numbers(op);
  for (intptr_t i = 0; numbers.ptr && i < mlirArrayAttrGetNumElements(numbers); i++) {
    MlirAttribute number = mlirArrayAttrGetElement(numbers, i);
    VEC_PUSH(arena, &step.numbers,
             mlirAttributeIsAUnit(number) ? number_of(names, op_operand(op, operand++))
                                          : mlirIntegerAttrGetValueInt(number));
  }
  for (int i = 0; i < op_result_count(op); i++)
    VEC_PUSH(arena, &step.wanted_names, step_result_name(op, i));
  return step;
}

static bool run_step(Run *run, MlirOperation op) {
  Schedule *schedule = run->schedule;
  Step step = step_read(run->arena, &run->names, op);
  MlirLocation location = schedule->builder.location;
  if (primitive_constructs(op_def(op)))
    schedule->builder.location = op_location(op);
  bool applied = run->apply(run->data, (const Primitive *)op_def(op), &step);
  schedule->builder.location = location;
  if (!applied)
    return op_error(op, "%s", schedule->refusal);
  if (op_result_count(op) && op_result_count(op) != step.results.count)
    return op_error(op, "gives %d results here, but the script names %d", step.results.count,
                    op_result_count(op));
  for (int i = 0; i < op_result_count(op); i++)
    map_put(run->arena, &run->names, op_result(op, i).ptr, (void *)step.results.items[i]);
  return true;
}

// A number that no step uses is no point.
static int64_t decide_number(Run *run, MlirValue result, const char *name, int64_t usual,
                             IntList others) {
  Sampler *sampler = value_is_used(result) ? run->schedule->sampler : NULL;
  int64_t chosen = sampler_choose(sampler, run->arena, name, usual, others);
  map_put(run->arena, &run->names, result.ptr, arena_copy(run->arena, &chosen, 1, sizeof chosen));
  return chosen;
}

static bool run_sample(Run *run, MlirOperation op) {
  IntList values = attribute_ints(run->arena, step_numbers(op));
  if (op_result_count(op))
    decide_number(run, op_result(op, 0), op_string(op, "text"), values.items[0], values);
  return true;
}

static bool run_sample_tile(Run *run, MlirOperation op) {
  const char *name = map_get(&run->names, op_operand(op, 0).ptr);
  MlirOperation loop = schedule_find_loop(run->schedule, name);
  if (!loop.ptr)
    return op_error(op, "loop '%s' no longer exists; an earlier step replaced it", name);
  IntList usual = attribute_ints(run->arena, step_numbers(op));
  IntList most = attribute_ints(run->arena, op_attribute(op, "most"));
  int64_t left = loop_extent(loop);
  for (int i = usual.count - 1; i >= 0; i--) {
    const char *point = arena_printf(run->arena, "%s.%d", op_string(op, "text"), i);
    IntList sizes = part_sizes(run->arena, left, most.count ? most.items[i] : left);
    left = ceil_div(left, decide_number(run, op_result(op, i), point, usual.items[i], sizes));
  }
  return true;
}

static bool run_body(Run *run, MlirOperation parent);

static bool run_choose(Run *run, MlirOperation op) {
  IntList positions = {0};
  for (MlirOperation at = mlirBlockGetFirstOperation(op_body(op)); at.ptr; at = op_next(at)) {
    int position = positions.count;
    VEC_PUSH(run->arena, &positions, position);
  }
  int64_t position =
      sampler_choose(run->schedule->sampler, run->arena, op_string(op, "text"), 0, positions);
  MlirOperation chosen = mlirBlockGetFirstOperation(op_body(op));
  while (position--)
    chosen = op_next(chosen);
  if (!run_body(run, chosen))
    return false;
  for (int i = 0; i < op_result_count(op); i++)
    map_put(run->arena, &run->names, op_result(op, i).ptr,
            map_get(&run->names, op_operand(case_yield(chosen), i).ptr));
  return true;
}

static bool run_body(Run *run, MlirOperation parent) {
  FOR_EACH_OP (op, op_body(parent)) {
    if (op_is(op, "arith.constant") || op_is(op, "schedule.yield"))
      continue;
    bool succeeded = op_is(op, "schedule.sample")        ? run_sample(run, op)
                     : op_is(op, "schedule.sample_tile") ? run_sample_tile(run, op)
                     : op_is(op, "schedule.choose")      ? run_choose(run, op)
                                                         : run_step(run, op);
    if (!succeeded)
      return false;
  }
  return true;
}

bool schedule_run_steps(Schedule *schedule, MlirOperation script,
                        bool (*apply)(void *data, const Primitive *primitive, Step *step),
                        void *data) {
  return run_body(&(Run){schedule, schedule->builder.arena, apply, data, {0}}, script);
}

static bool apply_plainly(void *schedule, const Primitive *primitive, Step *step) {
  return schedule_apply(schedule, primitive, step);
}

bool schedule_run_script(const Builder *builder, MlirOperation kernel, MlirOperation script) {
  Schedule schedule;
  // An empty script suits any kernel, and leaves it as an empty trace does.
  if (!schedule_open(&schedule, builder, kernel))
    return block_is_empty(op_body(script)) || op_error(script, "%s", schedule.refusal);
  return schedule_run_steps(&schedule, script, apply_plainly, &schedule);
}
