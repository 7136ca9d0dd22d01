#include "schedule/schedule.h"

#include "dialects/te/bulk.h"
#include "ir/function.h"

#include <string.h>

const DialectDef schedule_dialect = {
    .name = "schedule",
    .summary = "Scripts that say in what order, and where, a kernel's stages are computed.",
    .tables =
        (const OpTable *const[]){&schedule_script_ops, &schedule_sampling_ops, &handle_primitives,
                                 &loop_primitives, &mark_primitives, &placement_primitives,
                                 &inline_primitives, &cache_primitives, &tensorize_primitives,
                                 &memory_primitives, &layout_primitives, &reduction_primitives,
                                 &matmul_primitives, &explicit_primitives, NULL},
    .types = schedule_types,
    .verify = verify_step,
    .parse = parse_step,
    .print = print_step,
};

bool row_is_primitive(const OpDef *row) {
  for (int i = 0; i < schedule_sampling_ops.count; i++)
    if (row == op_table_row(&schedule_sampling_ops, i))
      return false;
  return row != op_table_row(&schedule_script_ops, 0);
}

const Primitive *primitive_find(const Builder *builder, const char *name) {
  const OpDef *row = dialect_find(dialect_in(builder->context, &schedule_dialect),
                                  arena_printf(builder->arena, "schedule.%s", name));
  return row && row_is_primitive(row) ? (const Primitive *)row : NULL;
}

bool refuse(Schedule *schedule, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  schedule->refusal = arena_vprintf(schedule->builder.arena, format, arguments);
  va_end(arguments);
  return false;
}

static bool holds_nests(MlirOperation op) {
  return op_is(op, "loop.for") || op_is(op, "loop.scan");
}

static bool check_structure(Schedule *schedule, MlirOperation parent) {
  static const char *const allowed[] = {"loop.for",       "loop.scan",     "loop.stage",
                                        "loop.alloc",     "loop.constant", "loop.launch",
                                        "arith.constant", "func.return"};
  FOR_EACH_OP (op, op_body(parent)) {
    int at = 0;
    while (at < COUNT_OF(allowed) && !op_is(op, allowed[at]))
      at++;
    if (at == COUNT_OF(allowed) && !op_is_bulk(op) && !op_in_dialect(op, "npu"))
      return refuse(schedule, "only loops and stages can be scheduled, but @%s has a '%s'",
                    function_name(schedule->kernel), op_name(op));
    if (holds_nests(op) && !check_structure(schedule, op))
      return false;
  }
  return true;
}

// Whether the two are a reduction as decompose_reduction leaves it.
static bool is_start_of(Arena *arena, MlirOperation start, MlirOperation stage) {
  ValueList started = stage_outputs(arena, start), continued = stage_outputs(arena, stage);
  bool matches = stage_continues(stage) && !stage_reduces(start) &&
                 !stage_inputs(arena, start).count && op_same(op_scope(start), op_scope(stage)) &&
                 started.count == continued.count;
  for (int i = 0; matches && i < started.count; i++)
    matches = value_same(started.items[i], continued.items[i]);
  return matches;
}

static bool check_stages(Schedule *schedule, OpList stages) {
  Arena *arena = schedule->builder.arena;
  Map writers = {0};
  for (int i = 0; i < stages.count; i++) {
    MlirOperation stage = stages.items[i];
    const char *name = stage_name(stage);
    if (map_get_string(&schedule->stage_names, name))
      return refuse(schedule, "two stages of @%s are called '%s'", function_name(schedule->kernel),
                    name);
    unique_name(arena, &schedule->stage_names, name);
    ValueList outputs = stage_outputs(arena, stage);
    for (int k = 0; k < outputs.count; k++) {
      MlirOperation earlier = {map_get(&writers, outputs.items[k].ptr)};
      if (earlier.ptr && !is_start_of(arena, earlier, stage))
        return refuse(schedule, "stages '%s' and '%s' write the same buffer", stage_name(earlier),
                      name);
      map_put(arena, &writers, outputs.items[k].ptr, stage.ptr);
    }
  }
  return true;
}

static void put_buffers_first(const Builder *b, MlirOperation scope) {
  Builder top = builder_at_start(b, op_body(scope));
  FOR_EACH_OP (op, op_body(scope))
    if (op_is(op, "loop.alloc") || op_is(op, "loop.constant"))
      ir_move(&top, op);
    else if (op_is(op, "loop.scan"))
      put_buffers_first(b, op);
}

// Afterwards a stage can move to any place in the function and still see all that it uses.
static void free_stages_to_move(Schedule *schedule, OpList stages) {
  Builder *b = &schedule->builder;
  for (int i = 0; i < stages.count; i++) {
    ValueList captures = op_captures(b->arena, stages.items[i]);
    Builder inside = builder_at_start(b, op_body(stages.items[i]));
    Map copies = {0};
    for (int k = 0; k < captures.count; k++)
      if (op_is(value_definition(captures.items[k]), "arith.constant"))
        ir_clone(&inside, value_definition(captures.items[k]), &copies);
    op_remap_operands(stages.items[i], &copies);
  }
  op_erase_dead_code(schedule->kernel);
  put_buffers_first(b, schedule->kernel);
}

bool schedule_open(Schedule *schedule, const Builder *builder, MlirOperation kernel) {
  *schedule = (Schedule){.builder = *builder, .kernel = kernel, .module = op_parent(kernel)};
  OpList stages = stages_within(builder->arena, kernel);
  if (!check_structure(schedule, kernel) || !check_stages(schedule, stages))
    return false;
  free_stages_to_move(schedule, stages);
  OpList loops = op_collect(builder->arena, kernel, "loop.for");
  for (int i = 0; i < loops.count; i++)
    loop_set_name(loops.items[i],
                  unique_name(builder->arena, &schedule->loop_names, loop_name(loops.items[i])));
  return true;
}

// Does not look inside stages, whose bodies are most of a kernel.
static MlirOperation find(MlirOperation parent, HandleKind kind, const char *name) {
  FOR_EACH_OP (op, op_body(parent)) {
    if (kind == HANDLE_STAGE && op_is(op, "loop.stage") && strcmp(stage_name(op), name) == 0)
      return op;
    if (!holds_nests(op))
      continue;
    MlirOperation found =
        kind == HANDLE_LOOP && op_is(op, "loop.for") && strcmp(loop_name(op), name) == 0
            ? op
            : find(op, kind, name);
    if (found.ptr)
      return found;
  }
  return NO_OP;
}

MlirOperation schedule_find_stage(const Schedule *schedule, const char *name) {
  return find(schedule->kernel, HANDLE_STAGE, name);
}

MlirOperation schedule_find_loop(const Schedule *schedule, const char *name) {
  return find(schedule->kernel, HANDLE_LOOP, name);
}

bool schedule_apply(Schedule *schedule, const Primitive *primitive, Step *step) {
  OpList targets = {0};
  for (int i = 0; i < step->handles.count; i++) {
    HandleKind kind = step_handle_kind(&primitive->step, i);
    MlirOperation target = find(schedule->kernel, kind, step->handles.items[i]);
    if (!target.ptr)
      return refuse(schedule, "%s '%s' no longer exists; an earlier step replaced it",
                    kind == HANDLE_LOOP ? "loop" : "stage", step->handles.items[i]);
    VEC_PUSH(schedule->builder.arena, &targets, target);
  }
  step->primitive = primitive;
  return apply_keeping_requests(schedule, primitive, targets, step);
}

const char *step_new_name(Schedule *schedule, Step *step, HandleKind kind, const char *fallback) {
  int position = step->results.count;
  const char *wanted =
      position < step->wanted_names.count ? step->wanted_names.items[position] : NULL;
  const char *name = unique_name(
      schedule->builder.arena, kind == HANDLE_LOOP ? &schedule->loop_names : &schedule->stage_names,
      wanted ? wanted : fallback);
  VEC_PUSH(schedule->builder.arena, &step->results, name);
  return name;
}
