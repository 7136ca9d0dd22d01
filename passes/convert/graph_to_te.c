// --convert-graph-to-te makes a kernel of each group and of each lone operator.
//
//   %y = graph.fused {                 func.func private @conv_relu(%x, %w) {
//     %0 = graph.conv %x, %w             %conv = te.compute "conv" ...
//     %1 = graph.relu %0        ->       %relu = te.compute "relu" ...
//     graph.yield %1                     return %relu
//   }                                  }
//                                      %y = call @conv_relu(%x, %w)
//
// A private function that is not inlined becomes a kernel itself.
#include "ir/function.h"
#include "ops/ops.h"
#include "passes/graph/inline_calls.h"
#include "passes/passes.h"
#include "support/integer.h"

enum { MOST_OPERATORS_IN_NAME = 6 };

typedef struct {
  PassRun *run;
  Map names;   // of the module's symbols
  Map storage; // from the values of graph ops to the results of the calls
} Converter;

static const char *kernel_name(Converter *converter, Arena *arena, OpList members) {
  Text name = {.arena = arena};
  for (int i = 0; i < members.count && i < MOST_OPERATORS_IN_NAME; i++)
    text_printf(&name, "%s%s", i ? "_" : "", op_name(members.items[i]) + sizeof "graph." - 1);
  return unique_name(converter->run->arena, &converter->names, text_string(&name));
}

// A scan is lowered as a whole.
static OpList members_of(Arena *arena, MlirOperation op) {
  OpList members = group_members(arena, op);
  if (op_is_graph_scan(op))
    VEC_PUSH(arena, &members, op);
  return members;
}

// The values that the results of a group or an operator stand for.
static ValueList outputs_of(Arena *arena, MlirOperation op) {
  if (op_is_group(op))
    return op_operands(arena, op_terminator(op));
  ValueList outputs = {0};
  for (int i = 0; i < op_result_count(op); i++)
    VEC_PUSH(arena, &outputs, op_result(op, i));
  return outputs;
}

static ValueList kernel_inputs(Arena *arena, MlirOperation op) {
  OpList users = op_collect(arena, op, NULL);
  ValueList inputs = {0};
  Map seen = {0};
  for (int m = -1; m < users.count; m++) {
    MlirOperation member = m < 0 ? op : users.items[m];
    if (op_is(member, "graph.yield"))
      continue;
    for (int i = 0; i < op_operand_count(member); i++) {
      MlirValue operand = op_operand(member, i);
      if ((graph_op(member) && operand_is_inlined(member, i)) ||
          op_is_within(value_owner(operand), op) || map_get(&seen, operand.ptr))
        continue;
      value_map_put(arena, &seen, operand, operand);
      VEC_PUSH(arena, &inputs, operand);
    }
  }
  return inputs;
}

static bool lower_members(Lowering *lowering, OpList members) {
  for (int i = 0; i < members.count; i++)
    if (!lower_operator_or_scan(lowering, members.items[i]))
      return false;
  return true;
}

// Null when no member has a count.
static MlirAttribute total_macs(OpList members) {
  int64_t total = 0;
  for (int i = 0; i < members.count; i++)
    if (!checked_add(total, op_int(members.items[i], MACS_ATTRIBUTE, 0), &total))
      total = INT64_MAX;
  return total ? int_attribute(op_context(members.items[0]), total) : NO_ATTRIBUTE;
}

// Builds the kernel and its call, and enters what the call gives for each of `results`.
static bool outline(Converter *converter, Arena *arena, MlirOperation op, ValueList results) {
  OpList members = members_of(arena, op);
  ValueList inputs = kernel_inputs(arena, op), arguments = {0}, returned = {0};
  TypeList types = {0};
  for (int i = 0; i < inputs.count; i++) {
    VEC_PUSH(arena, &types, storage_type(value_type(inputs.items[i])));
    VEC_PUSH(arena, &arguments, value_map_get(&converter->storage, inputs.items[i]));
  }
  Builder fresh = builder_new(arena, converter->run->context);
  Builder b = builder_before(&fresh, op_parent(op));
  MlirLocation location = b.location = group_location(arena, members);
  MlirOperation kernel = ir_function(&b, kernel_name(converter, arena, members), types, false);
  op_set_attribute(kernel, DEVICE_ATTRIBUTE, op_attribute(op, DEVICE_ATTRIBUTE));
  b = builder_at_end(&b, op_body(kernel));
  Lowering lowering = {.b = &b};
  for (int i = 0; i < inputs.count; i++)
    value_map_put(arena, &lowering.storage, inputs.items[i], op_argument(kernel, i));
  if (!lower_members(&lowering, members))
    return false;
  for (int i = 0; i < results.count; i++)
    VEC_PUSH(arena, &returned, value_map_get(&lowering.storage, results.items[i]));
  ir_return(&b, returned);
  op_erase_dead_code(kernel);

  b = builder_before(&b, op);
  b.location = location;
  MlirOperation call = ir_call(&b, kernel, arguments);
  op_set_attribute(call, DEVICE_ATTRIBUTE, op_attribute(op, DEVICE_ATTRIBUTE));
  op_set_attribute(call, MACS_ATTRIBUTE, total_macs(members));
  for (int i = 0; i < results.count; i++)
    value_map_put(converter->run->arena, &converter->storage, results.items[i], op_result(call, i));
  return true;
}

static bool is_padded(const Layout *layout) {
  for (int d = 0; d < layout->rank; d++)
    if (layout->low[d] || layout->high[d])
      return true;
  return false;
}

// Where layouts undo a transpose, so that its kernel would only copy: what it would copy. Else
// null.
static MlirValue stored_alike(Arena *arena, MlirOperation op) {
  ValueList outputs = outputs_of(arena, op);
  if (outputs.count != 1 || op_attribute(op, DEVICE_ATTRIBUTE).ptr)
    return NO_VALUE;
  MlirValue source = outputs.items[0];
  Layout ours = layout_of(value_type(source));
  bool transposes = false;
  while (op_is_within(value_owner(source), op)) {
    MlirOperation step = value_owner(source);
    if (op_is(step, "graph.transpose")) {
      IntList order = attribute_ints(arena, op_attribute(step, "perm"));
      for (int i = 0; i < ours.storage_rank; i++) {
        int *d = &ours.digits[i].dimension;
        *d = order.count ? (int)(order.items[*d] + ours.rank) % ours.rank : ours.rank - 1 - *d;
      }
      transposes = true;
    } else if (!op_is(step, "graph.relayout")) {
      return NO_VALUE;
    }
    source = op_operand(step, 0);
  }
  Layout theirs = layout_of(value_type(source));
  // A constant would be erased with the operator.
  bool is_alike = transposes && !op_is(value_definition(source), "arith.constant") &&
                  ours.storage_rank == ours.rank && theirs.storage_rank == ours.rank &&
                  !is_padded(&ours) && !is_padded(&theirs);
  for (int i = 0; is_alike && i < ours.rank; i++)
    is_alike = ours.digits[i].dimension == theirs.digits[i].dimension;
  return is_alike ? source : NO_VALUE;
}

static bool convert_to_call(Converter *converter, MlirOperation op) {
  Arena arena = {0};
  MlirValue same = stored_alike(&arena, op);
  if (same.ptr) {
    value_map_put(converter->run->arena, &converter->storage, op_result(op, 0),
                  value_map_get(&converter->storage, same));
    arena_free(&arena);
    return true;
  }
  // A group may give a value twice, or pass on one from outside.
  ValueList outputs = outputs_of(&arena, op), results = {0};
  for (int i = 0; i < outputs.count; i++)
    if (op_is_within(value_owner(outputs.items[i]), op) &&
        value_position(results, outputs.items[i]) < 0)
      VEC_PUSH(&arena, &results, outputs.items[i]);
  bool succeeded = !results.count || outline(converter, &arena, op, results);
  for (int i = 0; i < outputs.count; i++)
    value_map_put(converter->run->arena, &converter->storage, op_result(op, i),
                  value_map_get(&converter->storage, outputs.items[i]));
  arena_free(&arena);
  return succeeded;
}

static bool convert_to_stages(Lowering *lowering, MlirOperation op) {
  Arena *arena = lowering->b->arena;
  *lowering->b = builder_before(lowering->b, op);
  if (!lower_members(lowering, members_of(arena, op)))
    return false;
  ValueList outputs = outputs_of(arena, op);
  for (int i = 0; i < outputs.count; i++)
    value_map_put(arena, &lowering->storage, op_result(op, i),
                  value_map_get(&lowering->storage, outputs.items[i]));
  return true;
}

static bool refuse_layout(MlirOperation op, MlirValue value) {
  return !type_has_layout(value_type(value)) ||
         op_error(op, "takes or gives a tensor with a layout, which only graph ops and inlined "
                      "functions can; convert it with 'graph.relayout'");
}

static bool check_layouts(Arena *arena, MlirOperation function) {
  for (int i = 0; i < op_argument_count(function); i++)
    if (!refuse_layout(function, op_argument(function, i)))
      return false;
  OpList ops = op_collect(arena, function, NULL);
  for (int k = 0; k < ops.count; k++) {
    MlirOperation op = ops.items[k];
    int operands = op_operand_count(op), count = operands + op_result_count(op);
    for (int i = 0; i < count && !op_in_dialect(op, "graph"); i++)
      if (!refuse_layout(op, i < operands ? op_operand(op, i) : op_result(op, i - operands)))
        return false;
  }
  return true;
}

static bool convert_function(Builder *b, MlirOperation function, void *data) {
  Converter *converter = data;
  if (!check_layouts(b->arena, function))
    return false;
  Lowering lowering = {.b = b};
  OpList ops = {0};
  FOR_EACH_OP (op, op_body(function)) {
    if (op_in_dialect(op, "graph"))
      VEC_PUSH(b->arena, &ops, op);
    else if (op_is(op, "te.compute"))
      unique_name(b->arena, &lowering.stage_names, op_string(op, "name"));
  }
  bool is_entry = function_is_public(function);
  converter->storage = (Map){0};
  for (int i = 0; i < ops.count; i++)
    if (!(is_entry ? convert_to_call(converter, ops.items[i])
                   : convert_to_stages(&lowering, ops.items[i])))
      return false;
  const Map *storage = is_entry ? &converter->storage : &lowering.storage;
  for (int i = ops.count - 1; i >= 0; i--) {
    for (int k = 0; k < op_result_count(ops.items[i]); k++) {
      MlirValue result = op_result(ops.items[i], k);
      mlirValueReplaceAllUsesOfWith(result, value_map_get(storage, result));
    }
    erase_with_constants(b->arena, ops.items[i]);
  }
  return true;
}

static bool run(PassRun *run) {
  if (!inline_graph_functions(run))
    return false;
  Converter converter = {.run = run, .names = module_symbols(run->arena, run->module)};
  return pass_each_function(run, convert_function, &converter);
}

const PassDef convert_graph_to_te_pass = {
    .name = "convert-graph-to-te",
    .summary = "Inlines the functions of graph ops, then makes each group and each lone operator a "
               "private kernel function of te stages, and a call of it.",
    .run = run,
};
