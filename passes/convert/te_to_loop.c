// --convert-te-to-loop gives tensors buffers, and each te.compute a nest with a loop for each axis.
// A function's results become arguments marked as outputs, and calls become launches.
//
//   %B = te.compute "B" (%i < 8) -> f32 {        loop.for %i < 8 {
//     %a = te.read %A[%i] : tensor<8xf32>          loop.stage "B" (%vi < 8 = %i) into %B ... {
//     te.yield %a : f32                     ->       %a = loop.load %A[%vi] : memref<8xf32>
//   }                                                loop.yield %a : f32
//   return %B                                    }}
#include "dialects/loop/loop.h"
#include "dialects/te/bulk.h"
#include "dialects/te/te.h"
#include "ir/constant.h"
#include "ir/function.h"
#include "passes/partition/placement.h"
#include "passes/passes.h"

#include <string.h>

typedef struct {
  Builder b;
  MlirOperation function;
  Map values; // tensor -> buffer, and the scalars that were copied
  Map loop_names, stage_names;
  const Map *npu_kernels; // by name
} Conversion;

static MlirType buffer_for(MlirType tensor) {
  return buffer_type(shape_of(tensor), element_of(tensor), NULL);
}

#define FIX_DIMS_FIRST "run --te-fix-dims first"

static bool check_tensor(Arena *arena, MlirOperation op, const char *role, MlirValue value) {
  if (type_is_open(value_type(value)))
    return op_error(op, "its %s, %s, has an open dimension; " FIX_DIMS_FIRST, role,
                    type_text(arena, value_type(value)));
  return verify_shaped_type(op, arena, role, value_type(value), false);
}

static bool check_scope(Arena *arena, MlirOperation scope) {
  FOR_EACH_OP (op, op_body(scope)) {
    if (op_is(op, "te.dim") || (op_in_dialect(op, "te") && op_is_symbolic(arena, op)))
      return op_error(op, "has a symbolic extent; " FIX_DIMS_FIRST);
    if (op_is(op, "te.requantize"))
      return op_error(op, "must be inside a formula");
    if (op_is(op, "te.scan") && !check_scope(arena, op))
      return false;
    bool is_constant = op_is(op, "arith.constant");
    if (op_in_dialect(op, "te") ||
        (is_constant && !mlirTypeIsAShaped(value_type(op_result(op, 0)))))
      continue;
    if (!is_constant && !op_is(op, "func.call") && !op_is(op, "func.return"))
      return op_error(
          op, "cannot be lowered to loops; %s",
          op_in_dialect(op, "graph")
              ? "run --convert-graph-to-te first"
              : "a function on tensors may hold graph ops, te ops, constants and calls");
    for (int i = 0; i < op_operand_count(op); i++)
      if (!check_tensor(arena, op, "operand", op_operand(op, i)))
        return false;
    for (int i = 0; i < op_result_count(op); i++)
      if (!check_tensor(arena, op, "result", op_result(op, i)))
        return false;
    MlirStringRef bytes;
    if (is_constant && !constant_bytes(arena, op_attribute(op, "value"), op_location(op), &bytes))
      return false;
  }
  return true;
}

static bool check_function(Arena *arena, MlirOperation function) {
  if (mlirBlockGetNextInRegion(op_body(function)).ptr)
    return op_error(function, "must have one block");
  for (int i = 0; i < op_argument_count(function); i++)
    if (!check_tensor(arena, function, "argument", op_argument(function, i)))
      return false;
  return check_scope(arena, function);
}

// The output that the tensor was assigned to, or else a new buffer.
static MlirValue destination(Conversion *c, MlirValue tensor, const char *name) {
  if (!map_get(&c->values, tensor.ptr))
    value_map_put(c->b.arena, &c->values, tensor,
                  loop_alloc(&c->b, name, buffer_for(value_type(tensor))));
  return value_map_get(&c->values, tensor);
}

static IndexList without_first(IndexList indices) {
  return (IndexList){indices.items + 1, indices.count - 1, indices.count - 1};
}

static void convert_compute(Conversion *c, MlirOperation compute) {
  Domain domain = stage_domain(c->b.arena, compute);
  domain.name = unique_name(c->b.arena, &c->stage_names, domain.name);
  ValueList outputs = stage_outputs(c->b.arena, compute);
  for (int i = 0; i < outputs.count; i++)
    outputs.items[i] = destination(c, outputs.items[i], domain.name);
  MlirOperation stage = loop_stage_nest(&c->b, &c->loop_names, domain, outputs.items[0]);
  for (int i = 1; i < outputs.count; i++)
    stage_add_output(c->b.arena, stage, outputs.items[i]);
  op_set_attribute(stage, "where", op_attribute(compute, "where"));
  for (int i = 0; i < domain.axes.count; i++)
    value_map_put(c->b.arena, &c->values, op_argument(compute, i), op_argument(stage, i));

  Builder body = builder_at_end(&c->b, op_body(stage));
  FOR_EACH_OP (op, op_body(compute)) {
    body.location = op_location(op);
    if (op_is(op, "te.yield")) {
      loop_yield_all(&body, op_operands(body.arena, op));
      op_remap_operands(op_terminator(stage), &c->values);
      continue;
    }
    MlirOperation copy = ir_clone(&body, op, &c->values);
    if (op_is(op, "te.read")) {
      Access access = access_of(body.indices, copy);
      if (access.indices.count > value_shape(op_operand(copy, 0)).rank) // a state kept in place
        access.indices = without_first(access.indices);
      MlirValue load = loop_load(&body, op_operand(copy, 0), access, read_fallback(copy));
      value_map_put(body.arena, &c->values, op_result(op, 0), load);
      mlirOperationDestroy(copy);
    }
  }
}

static const char *new_stage_name(Conversion *c, const char *state, const char *suffix) {
  return unique_name(c->b.arena, &c->stage_names, arena_printf(c->b.arena, "%s%s", state, suffix));
}

// The stage that gives a step its state: the initial one, or what the step before stored.
static MlirValue fetch_state(Conversion *c, const char *state, Index step, MlirValue initial,
                             MlirValue stacked) {
  const char *name = new_stage_name(c, state, "");
  MlirValue buffer = loop_alloc(&c->b, name, buffer_for(value_type(initial)));
  MlirOperation stage = loop_stage_nest(
      &c->b, &c->loop_names, domain_over(c->b.arena, name, value_shape(initial)), buffer);
  Builder body = builder_at_end(&c->b, op_body(stage));
  IndexList axes = stage_axes(body.indices, stage);
  Index earlier = index_offset(body.indices, step, -1);
  Access access = {.guard = {&earlier, 1, 1}};
  if (value_shape(stacked).rank > axes.count)
    VEC_PUSH(body.arena, &access.indices, earlier);
  for (int i = 0; i < axes.count; i++)
    VEC_PUSH(body.arena, &access.indices, axes.items[i]);
  MlirValue first = loop_load(&body, initial, (Access){.indices = axes}, NO_VALUE);
  loop_yield(&body, loop_load(&body, stacked, access, first));
  return buffer;
}

// Its first loop has one iteration, so that it has a loop for each axis as every stage does.
static void store_state(Conversion *c, const char *state, Index step, MlirValue next,
                        MlirValue stacked) {
  Builder *b = &c->b;
  Domain domain = domain_over(b->arena, new_stage_name(c, state, "_store"), value_shape(stacked));
  if (domain.axes.count == value_shape(next).rank) {
    loop_copy_nest(b, &c->loop_names, domain, next, stacked);
    return;
  }
  Builder inside = *b;
  Access placement = {0};
  for (int i = 0; i < domain.axes.count; i++) {
    Axis *axis = &domain.axes.items[i];
    Index variable = loop_enter(&inside, unique_name(b->arena, &c->loop_names, axis->name),
                                i ? axis->extent : 1, LOOP_SERIAL);
    VEC_PUSH(b->arena, &placement.indices, i ? variable : index_add(b->indices, step, variable));
    axis->name = arena_printf(b->arena, "v%s", axis->name);
  }
  MlirOperation stage = loop_stage(&inside, domain, stacked, placement);
  Builder body = builder_at_end(b, op_body(stage));
  IndexList axes = stage_axes(b->indices, stage);
  Access within_step = {.indices = without_first(axes)};
  loop_yield(&body, loop_load(&body, next, within_step, NO_VALUE));
}

static bool only_last_row_is_read(Builder *b, MlirValue stack) {
  OpList users = value_users(b->arena, stack);
  Index last = index_constant(value_shape(stack).dims[0] - 1);
  for (int i = 0; i < users.count; i++)
    if (!op_is(users.items[i], "te.read") ||
        !index_equal(access_of(b->indices, users.items[i]).indices.items[0], last))
      return false;
  return true;
}

static MlirValue state_storage(Conversion *c, MlirOperation scan, int state) {
  MlirValue stack = op_result(scan, state);
  if (op_attribute(scan, IN_PLACE_ATTRIBUTE).ptr && only_last_row_is_read(&c->b, stack))
    value_map_put(c->b.arena, &c->values, stack,
                  loop_alloc(&c->b, NULL, buffer_for(value_type(op_operand(scan, state)))));
  return destination(c, stack, NULL);
}

static void convert_scope(Conversion *c, MlirOperation scope);

static void convert_scan(Conversion *c, MlirOperation scan) {
  Arena *arena = c->b.arena;
  int states = scan_state_count(scan);
  const char **names = ARENA_NEW(arena, const char *, states + 1);
  for (int i = 0; i <= states; i++)
    names[i] = attribute_text(mlirArrayAttrGetElement(op_attribute(scan, "axes"), i));
  ValueList stacked = {0};
  for (int i = 0; i < states; i++)
    VEC_PUSH(arena, &stacked, state_storage(c, scan, i));
  MlirOperation steps = loop_scan(&c->b, names[0], op_extents(arena, scan).items[0]);
  value_map_put(arena, &c->values, op_argument(scan, 0), loop_variable(steps));
  Index step = index_of_value(c->b.indices, loop_variable(steps));

  // The stages that the user named keep their names.
  OpList stages = op_collect(arena, scan, "te.compute");
  for (int i = 0; i < states; i++)
    for (int k = 0; k < stages.count; k++)
      if (strcmp(stage_name(stages.items[k]), names[i + 1]) == 0)
        names[i + 1] = arena_printf(arena, "%s_state", names[i + 1]);

  Builder outside = c->b;
  c->b = builder_at_end(&outside, op_body(steps));
  for (int i = 0; i < states; i++)
    value_map_put(arena, &c->values, op_argument(scan, i + 1),
                  fetch_state(c, names[i + 1], step, value_map_get(&c->values, op_operand(scan, i)),
                              stacked.items[i]));
  convert_scope(c, scan);
  for (int i = 0; i < states; i++)
    store_state(c, names[i + 1], step,
                value_map_get(&c->values, op_operand(op_terminator(scan), i)), stacked.items[i]);
  c->b = outside;
}

static void convert_bulk(Conversion *c, MlirOperation op) {
  ValueList buffers = op_operands(c->b.arena, op);
  for (int i = 0; i < buffers.count; i++)
    buffers.items[i] = value_map_get(&c->values, buffers.items[i]);
  VEC_PUSH(c->b.arena, &buffers, destination(c, op_result(op, 0), NULL));
  IR_OP(
      &c->b, bulk_scatters(op) ? "loop.scatter" : "loop.argsort", OPERAND_LIST(buffers),
      ATTRIBUTES({"reduction", op_attribute(op, "reduction")}, {"axis", op_attribute(op, "axis")}));
}

static void convert_call(Conversion *c, MlirOperation call) {
  ValueList buffers = {0};
  for (int i = 0; i < op_operand_count(call); i++)
    VEC_PUSH(c->b.arena, &buffers, value_map_get(&c->values, op_operand(call, i)));
  for (int i = 0; i < op_result_count(call); i++)
    VEC_PUSH(c->b.arena, &buffers, destination(c, op_result(call, i), NULL));
  MlirOperation launch = loop_launch(&c->b, op_string(call, "callee"), buffers);
  if (map_get_string(c->npu_kernels, op_string(call, "callee")))
    op_set_attribute(launch, "device", string_attribute(c->b.context, "npu"));
  op_set_attribute(launch, MACS_ATTRIBUTE, op_attribute(call, MACS_ATTRIBUTE));
}

// An input, a constant or a tensor that is returned twice was not computed in its output.
static void convert_return(Conversion *c, MlirOperation end, MlirOperation function) {
  int first = op_argument_count(function) - op_operand_count(end);
  for (int i = 0; i < op_operand_count(end); i++) {
    MlirValue source = value_map_get(&c->values, op_operand(end, i));
    MlirValue output = op_argument(function, first + i);
    if (value_same(source, output))
      continue;
    const char *name = unique_name(c->b.arena, &c->stage_names, "copy");
    loop_copy_nest(&c->b, &c->loop_names, domain_over(c->b.arena, name, value_shape(source)),
                   source, output);
  }
  ir_return(&c->b, (ValueList){0});
}

// A constant in a scan goes in front of it.
static void convert_constant(Conversion *c, MlirOperation constant) {
  MlirOperation scan =
      op_ancestor_in(mlirBlockGetParentOperation(c->b.block), op_body(c->function));
  Builder b = scan.ptr ? builder_before(&c->b, scan) : c->b;
  value_map_put(b.arena, &c->values, op_result(constant, 0),
                loop_constant(&b, op_attribute(constant, "value")));
}

static void convert_scope(Conversion *c, MlirOperation scope) {
  FOR_EACH_OP (op, op_body(scope)) {
    c->b.location = op_location(op);
    if (op_is(op, "te.compute"))
      convert_compute(c, op);
    else if (op_is(op, "te.scan"))
      convert_scan(c, op);
    else if (op_is_bulk(op))
      convert_bulk(c, op);
    else if (op_is(op, "func.call"))
      convert_call(c, op);
    else if (op_is(op, "func.return"))
      convert_return(c, op, c->function);
    else if (op_is(op, "arith.constant") && mlirTypeIsATensor(value_type(op_result(op, 0))))
      convert_constant(c, op);
    else if (op_is(op, "arith.constant"))
      ir_clone(&c->b, op, &c->values);
  }
}

static MlirOperation declare(Conversion *c, MlirOperation old) {
  Builder *b = &c->b;
  MlirOperation end = op_terminator(old);
  TypeList types = {0};
  VEC(MlirAttribute) dictionaries = {0};
  for (int i = 0; i < op_argument_count(old); i++) {
    VEC_PUSH(b->arena, &types, buffer_for(value_type(op_argument(old, i))));
    VEC_PUSH(b->arena, &dictionaries, function_dictionary(old, "arg_attrs", i));
  }
  for (int i = 0; i < op_operand_count(end); i++) {
    VEC_PUSH(b->arena, &types, buffer_for(value_type(op_operand(end, i))));
    VEC_PUSH(b->arena, &dictionaries,
             dictionary_with(b->context, function_dictionary(old, "res_attrs", i), OUTPUT_ATTRIBUTE,
                             mlirUnitAttrGet(b->context)));
  }
  MlirOperation function = ir_function(b, function_name(old), types, function_is_public(old));
  function_set_dictionaries(function, "arg_attrs", dictionaries.items, dictionaries.count);
  op_set_attribute(function, DEVICE_ATTRIBUTE, op_attribute(old, DEVICE_ATTRIBUTE));

  for (int i = 0; i < op_argument_count(old); i++)
    value_map_put(b->arena, &c->values, op_argument(old, i), op_argument(function, i));
  for (int i = 0; i < op_operand_count(end); i++) {
    MlirValue result = op_operand(end, i);
    if (!map_get(&c->values, result.ptr) && !constant_of(result).ptr)
      value_map_put(b->arena, &c->values, result,
                    op_argument(function, op_argument_count(old) + i));
  }
  return function;
}

static bool is_on_tensors(MlirOperation function) {
  bool has_tensor = !function_is_on_buffers(function);
  FOR_EACH_OP (op, op_body(function))
    has_tensor |= op_result_count(op) && mlirTypeIsATensor(value_type(op_result(op, 0)));
  return has_tensor;
}

static bool convert_function(Builder *b, MlirOperation old, void *data) {
  if (!is_on_tensors(old) || op_attribute(old, LOWERED_ATTRIBUTE).ptr)
    return true;
  if (!check_function(b->arena, old))
    return false;
  Conversion c = {.b = builder_before(b, old), .npu_kernels = data};
  c.function = declare(&c, old);
  c.b = builder_at_end(b, op_body(c.function));
  convert_scope(&c, old);
  mlirOperationDestroy(old);
  return true;
}

static bool run(PassRun *run) {
  Map npu_kernels = {0};
  FOR_EACH_OP (op, op_body(run->module)) {
    if (!op_is(op, "func.func"))
      continue;
    if (!op_body(op).ptr)
      return op_error(op, "@%s has no body; an artifact cannot call out", function_name(op));
    const char *device = op_string(op, DEVICE_ATTRIBUTE);
    if (op_is_on_npu(op))
      map_put_string(run->arena, &npu_kernels, function_name(op), run);
    else if (device && strcmp(device, "gpu") == 0 && function_is_on_buffers(op))
      continue; // it has been through --gpu-map-threads
    else if (op_attribute(op, DEVICE_ATTRIBUTE).ptr && (!device || strcmp(device, "cpu") != 0))
      return op_error(op, "'" DEVICE_ATTRIBUTE "' must be \"cpu\" or \"npu\"");
  }
  return pass_each_function(run, convert_function, &npu_kernels);
}

const PassDef te_to_loop_pass = {
    .name = "convert-te-to-loop",
    .summary = "Gives tensors buffers, and each formula a nest with one loop for each axis.",
    .run = run,
};
