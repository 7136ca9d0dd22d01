// Moving a kernel's work into SRAM, before any tile size is known.
#include "schedule/rules/npu/npu.h"

#include "analysis/vector_ops.h"
#include "schedule/rules/stages.h"

static MlirOperation extended_load(MlirValue value) {
  MlirOperation op = value_definition(value);
  op = op_is(op, "arith.extsi") ? value_definition(op_operand(op, 0)) : NO_OP;
  return op_is(op, "loop.load") && element_bytes(value_type(op_result(op, 0))) == 1 ? op : NO_OP;
}

bool is_contraction(Builder *b, MlirOperation stage, MlirOperation *activation,
                    MlirOperation *weight) {
  MlirOperation product = value_definition(stage_term(stage));
  int spatial = value_shape(stage_output(stage)).rank;
  if (!stage_reduces(stage) || !spatial || !op_is(product, "arith.muli"))
    return false;
  MlirValue lane = op_argument(stage, spatial - 1);
  for (int side = 0; side < 2; side++) {
    *activation = extended_load(op_operand(product, side));
    *weight = extended_load(op_operand(product, 1 - side));
    if (activation->ptr && weight->ptr &&
        !indices_use(access_of(b->indices, *activation).indices, lane) &&
        indices_use(access_of(b->indices, *weight).indices, lane))
      return true;
  }
  return false;
}

static bool is_in_dram(MlirValue buffer) { return !op_is(value_definition(buffer), "loop.alloc"); }

// A copy, a pad or a concat of the kernel's operands.
static bool only_moves_data(MlirOperation stage) {
  bool loads = false;
  FOR_EACH_OP (op, op_body(stage)) {
    if (op_is(op, "loop.load") ? !is_in_dram(accessed_buffer(op))
                               : !op_is(op, "arith.constant") && !op_is(op, "loop.yield"))
      return false;
    loads |= op_is(op, "loop.load");
  }
  return loads && !stage_reduces(stage);
}

static bool only_extends(Builder *b, const Machine *machine, MlirOperation stage) {
  VectorSteps steps;
  VectorFormula formula = {
      .machine = machine, .value = stage_term(stage), .destination = stage_output(stage)};
  return !vector_steps(b->arena, formula, &steps) && steps.count == 1 &&
         (steps.items[0].op == VECTOR_COPY || steps.items[0].op == VECTOR_FILL) &&
         !op_is(value_definition(formula.value), "arith.trunci");
}

// Inlining saves a buffer wherever the reader's own can hold the intermediate values.
static bool is_worth_inlining(Builder *b, const Machine *machine, MlirOperation stage,
                              MlirOperation kernel) {
  OpList loads = output_loads(b->arena, stage, kernel);
  if (stage_reduces(stage) || !loads.count)
    return false;
  if (only_extends(b, machine, stage))
    return true;
  MlirOperation reader = op_parent(loads.items[0]);
  VectorSteps steps;
  VectorFormula formula = {machine, stage_term(reader), stage_output(reader), stage_output(stage),
                           stage_term(stage)};
  return loads.count == 1 && !stage_reduces(reader) &&
         load_is_pointwise(b->indices, loads.items[0]) && !vector_steps(b->arena, formula, &steps);
}

static bool is_small_operand(MlirOperation stage, MlirValue buffer) {
  return element_bytes(element_of(value_type(buffer))) > 1 ||
         shape_elements(value_shape(buffer)) < shape_elements(value_shape(stage_output(stage)));
}

static Memory operand_memory(Builder *b, const Machine *machine, MlirOperation reader,
                             MlirValue buffer) {
  MlirOperation activation, weight;
  if (is_contraction(b, reader, &activation, &weight))
    return value_same(accessed_buffer(weight), buffer) ? MEMORY_WEIGHT : MEMORY_ACTIVATION;
  if (machine->isa == ISA_VTA)
    return MEMORY_ACCUMULATOR;
  return !stage_reduces(reader) && is_small_operand(reader, buffer) ? MEMORY_WEIGHT
                                                                    : MEMORY_ACTIVATION;
}

static Memory result_memory(Builder *b, const Machine *machine, MlirOperation stage) {
  MlirValue output = stage_output(stage);
  OpList loads = output_loads(b->arena, stage, op_enclosing(stage, "func.func"));
  if (loads.count && only_moves_data(stage))
    return operand_memory(b, machine, op_parent(loads.items[0]), output);
  return machine->isa == ISA_VTA || element_bytes(element_of(value_type(output))) > 1
             ? MEMORY_ACCUMULATOR
             : MEMORY_ACTIVATION;
}

static bool place_stage(Recorder *recorder, const Machine *machine, const char *name) {
  Schedule *schedule = &recorder->schedule;
  Builder *b = &schedule->builder;
  MlirOperation stage = schedule_find_stage(schedule, name);
  bool is_load = only_moves_data(stage);
  Step own = {.handles = NAMES(name), .text = memory_name(result_memory(b, machine, stage))};
  if (!recorder_try(recorder, is_in_dram(stage_output(stage)) ? "cache_write" : "set_scope", &own))
    return false;
  for (int i = 0; !is_load; i++) {
    stage = schedule_find_stage(schedule, name);
    ValueList inputs = stage_inputs(b->arena, stage);
    if (i == inputs.count)
      break;
    Step copy = {.handles = NAMES(name),
                 .numbers = NUMBERS(i),
                 .text = memory_name(operand_memory(b, machine, stage, inputs.items[i]))};
    if (is_in_dram(inputs.items[i]) && !recorder_try(recorder, "cache_read", &copy))
      return false;
  }
  return true;
}

static const char *check_stages(Builder *b, MlirOperation kernel) {
  OpList stages = stages_within(b->arena, kernel);
  if (op_collect(b->arena, kernel, "loop.scan").count)
    return "it has a scan";
  for (int i = 0; i < stages.count; i++) {
    MlirOperation stage = stages.items[i];
    bool is_result = is_in_dram(stage_output(stage)), is_last = i == stages.count - 1;
    const char *problem = NULL;
    if (!stage_is_untouched(b, stage))
      problem = "is already scheduled in part";
    else if (stage_outputs(b->arena, stage).count != 1)
      problem = "has several results";
    else if (!value_shape(stage_output(stage)).rank || !stage_points(b->arena, stage))
      problem = "has no axis, or no elements";
    else if (is_result && !is_last)
      problem = "writes a result, which only the last stage may";
    else if (!is_result && (is_last || !output_loads(b->arena, stage, kernel).count))
      problem = "is never read";
    if (problem)
      return arena_printf(b->arena, "stage '%s' %s", stage_name(stage), problem);
  }
  return NULL;
}

const char *stage_in_sram(Recorder *recorder, const Machine *machine) {
  Schedule *schedule = &recorder->schedule;
  Builder *b = &schedule->builder;
  const char *problem = check_stages(b, schedule->kernel);
  if (problem)
    return problem;
  NameList names = stage_names(b->arena, schedule->kernel);
  // Readers first, so that each stage is judged by the readers that will remain.
  for (int i = names.count - 1; i >= 0; i--)
    if (is_worth_inlining(b, machine, schedule_find_stage(schedule, names.items[i]),
                          schedule->kernel))
      recorder_try(recorder, "compute_inline", &(Step){.handles = NAMES(names.items[i])});
  names = stage_names(b->arena, schedule->kernel);
  for (int i = 0; i < names.count; i++)
    if (!place_stage(recorder, machine, names.items[i]))
      return schedule->refusal;
  return NULL;
}
