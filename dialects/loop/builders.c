// Making the loop dialect's ops and reading their attributes.
#include "dialects/loop/loop.h"

#include "dialects/loop/dispatch.h"
#include "ir/function.h"

#include <string.h>

const DialectDef loop_dialect = {
    .name = "loop",
    .summary = "Loop nests over buffers, with the stages that a schedule arranges.",
    .tables = (const OpTable *const[]){&loop_nest_ops, &loop_buffer_ops, &loop_call_ops,
                                       &loop_bulk_ops, &loop_gpu_ops, &loop_dispatch_ops, NULL},
};

#define BOUND_TO "bound to "

static const char *const kind_names[] = {
    [LOOP_SERIAL] = "serial",
    [LOOP_PARALLEL] = "parallel",
    [LOOP_VECTORIZED] = "vectorized",
    [LOOP_UNROLLED] = "unrolled",
    [LOOP_BLOCK_X] = BOUND_TO "block.x",
    [LOOP_BLOCK_Y] = BOUND_TO "block.y",
    [LOOP_BLOCK_Z] = BOUND_TO "block.z",
    [LOOP_THREAD_X] = BOUND_TO "thread.x",
    [LOOP_THREAD_Y] = BOUND_TO "thread.y",
    [LOOP_THREAD_Z] = BOUND_TO "thread.z",
    [LOOP_VTHREAD] = BOUND_TO "vthread",
};

const char *loop_kind_name(LoopKind kind) { return kind_names[kind]; }

LoopKind loop_kind_bound_to(const char *thread_axis) {
  for (LoopKind kind = LOOP_BLOCK_X; kind <= LOOP_VTHREAD; kind++)
    if (strcmp(thread_axis, kind_names[kind] + strlen(BOUND_TO)) == 0)
      return kind;
  return LOOP_SERIAL;
}

LoopKind loop_kind(MlirOperation loop) {
  const char *name = op_string(loop, "kind");
  for (LoopKind kind = LOOP_PARALLEL; name && kind <= LOOP_VTHREAD; kind++)
    if (strcmp(name, kind_names[kind]) == 0)
      return kind;
  return LOOP_SERIAL;
}

void loop_set_kind(MlirOperation loop, LoopKind kind) {
  op_set_attribute(loop, "kind",
                   kind == LOOP_SERIAL ? NO_ATTRIBUTE
                                       : string_attribute(op_context(loop), kind_names[kind]));
}

const char *loop_name(MlirOperation loop) {
  return attribute_text(mlirArrayAttrGetElement(op_attribute(loop, "axes"), 0));
}

void loop_set_name(MlirOperation loop, const char *name) {
  op_set_attribute(loop, "axes", strings_attribute(op_context(loop), &name, 1));
}

void loop_set_intrinsic(MlirOperation loop, const char *name) {
  op_set_attribute(loop, "intrinsic",
                   name ? symbol_attribute(op_context(loop), name) : NO_ATTRIBUTE);
}

OpList tensorized_loops(Arena *arena, MlirOperation root) {
  OpList loops = op_collect(arena, root, "loop.for"), marked = {0};
  for (int i = 0; i < loops.count; i++)
    if (loop_intrinsic(loops.items[i]))
      VEC_PUSH(arena, &marked, loops.items[i]);
  return marked;
}

int64_t loop_extent(MlirOperation loop) {
  return mlirAffineMapGetSingleConstantResult(
      mlirAffineMapAttrGetValue(op_attribute(loop, "extents")));
}

static MlirOperation counted_op(Builder *b, const char *op_name, const char *name, int64_t extent) {
  MlirOperation op = IR_OP(b, op_name, .regions = 1,
                           ATTRIBUTES({"extents", extents_attribute(b->context, &extent, 1)}));
  mlirBlockAddArgument(op_body(op), mlirIndexTypeGet(b->context), b->location);
  loop_set_name(op, name);
  return op;
}

MlirOperation loop_for(Builder *b, const char *name, int64_t extent, LoopKind kind) {
  MlirOperation loop = counted_op(b, "loop.for", name, extent);
  loop_set_kind(loop, kind);
  return loop;
}

MlirOperation loop_scan(Builder *b, const char *name, int64_t steps) {
  return counted_op(b, "loop.scan", name, steps);
}

MlirOperation op_scope(MlirOperation op) {
  MlirOperation scan = op_enclosing(op, "loop.scan");
  return scan.ptr ? scan : op_enclosing(op, "func.func");
}

Index loop_enter(Builder *b, const char *name, int64_t extent, LoopKind kind) {
  MlirOperation loop = loop_for(b, name, extent, kind);
  *b = builder_at_end(b, op_body(loop));
  return index_of_value(b->indices, loop_variable(loop));
}

OpList loops_around(Arena *arena, MlirOperation op) {
  MlirOperation loop = op_enclosing(op, "loop.for");
  if (!loop.ptr)
    return (OpList){0};
  OpList loops = loops_around(arena, loop);
  VEC_PUSH(arena, &loops, loop);
  return loops;
}

MlirOperation loop_if(Builder *b, IndexList conditions) {
  MlirOperation branch = IR_OP(b, "loop.if", .regions = 2);
  access_set(b->indices, branch, (Access){.guard = conditions});
  return branch;
}

MlirOperation loop_stage(Builder *b, Domain domain, MlirValue output, Access placement) {
  MlirOperation stage = IR_OP(b, "loop.stage", OPERANDS(output), .regions = 1);
  stage_set_domain(b->arena, stage, domain);
  access_set(b->indices, stage, placement);
  return stage;
}

bool stage_continues(MlirOperation stage) {
  MlirAttribute mark = op_attribute(stage, "continuing");
  return mark.ptr && mlirBoolAttrGetValue(mark);
}

void stage_add_output(Arena *arena, MlirOperation stage, MlirValue buffer) {
  ValueList operands = stage_outputs(arena, stage);
  VEC_PUSH(arena, &operands, buffer);
  for (int i = access_leading_operands(stage); i < op_operand_count(stage); i++)
    VEC_PUSH(arena, &operands, op_operand(stage, i));
  mlirOperationSetOperands(stage, operands.count, operands.items);
}

const char *axis_loop_name(const char *axis_name) {
  return axis_name[0] == 'v' && axis_name[1] ? axis_name + 1 : axis_name;
}

MlirOperation loop_stage_nest(Builder *b, Map *loop_names, Domain domain, MlirValue output) {
  Builder inside = *b;
  Access placement = {0};
  AxisList axes = {0};
  for (int i = 0; i < domain.axes.count; i++) {
    Axis axis = domain.axes.items[i];
    const char *name = unique_name(b->arena, loop_names, axis.name);
    VEC_PUSH(b->arena, &placement.indices, loop_enter(&inside, name, axis.extent, LOOP_SERIAL));
    VEC_PUSH(b->arena, &axes, (Axis){arena_printf(b->arena, "v%s", axis.name), axis.extent});
  }
  domain.axes = axes;
  return loop_stage(&inside, domain, output, placement);
}

MlirOperation loop_copy_nest(Builder *b, Map *loop_names, Domain domain, MlirValue source,
                             MlirValue destination) {
  MlirOperation stage = loop_stage_nest(b, loop_names, domain, destination);
  Builder body = builder_at_end(b, op_body(stage));
  Access same_position = {.indices = stage_axes(b->indices, stage)};
  loop_yield(&body, loop_load(&body, source, same_position, NO_VALUE));
  return stage;
}

MlirValue loop_load(Builder *b, MlirValue buffer, Access access, MlirValue fallback) {
  return build_read(b, "loop.load", buffer, access, fallback);
}

void loop_store(Builder *b, MlirValue value, MlirValue buffer, IndexList indices) {
  access_set(b->indices, IR_OP(b, "loop.store", OPERANDS(buffer, value)),
             (Access){.indices = indices});
}

void loop_prefetch(Builder *b, MlirValue buffer, IndexList indices) {
  access_set(b->indices, IR_OP(b, "loop.prefetch", OPERANDS(buffer)), (Access){.indices = indices});
}

bool op_touches_element(MlirOperation op) {
  return op_is(op, "loop.load") || op_is(op, "loop.store") || op_is(op, "loop.prefetch");
}

void loop_yield(Builder *b, MlirValue term) { IR_OP(b, "loop.yield", OPERANDS(term)); }

void loop_yield_all(Builder *b, ValueList terms) { IR_OP(b, "loop.yield", OPERAND_LIST(terms)); }

MlirValue loop_alloc(Builder *b, const char *name, MlirType type) {
  return IR_VALUE(b, "loop.alloc", RESULT(type),
                  ATTRIBUTES({"name", name ? string_attribute(b->context, name) : NO_ATTRIBUTE}));
}

MlirValue loop_constant(Builder *b, MlirAttribute elements) {
  MlirType tensor = mlirAttributeGetType(elements);
  return IR_VALUE(b, "loop.constant",
                  RESULT(buffer_type(shape_of(tensor), element_of(tensor), NULL)),
                  ATTRIBUTES({"value", elements}));
}

MlirType view_type(MlirType buffer) {
  MlirType element = scalar_type(element_of(buffer));
  if (type_is_bool(element) || type_is_half(element))
    element = mlirIntegerTypeGet(mlirTypeGetContext(buffer), 8 * (unsigned)element_bytes(element));
  return buffer_type((Shape){1, {shape_elements(shape_of(buffer))}}, element, NULL);
}

MlirOperation loop_launch(Builder *b, const char *kernel, ValueList arguments) {
  return IR_OP(b, "loop.launch", OPERAND_LIST(arguments),
               ATTRIBUTES({"kernel", symbol_attribute(b->context, kernel)},
                          {"device", string_attribute(b->context, "cpu")}));
}

bool argument_is_output(MlirOperation function, int position) {
  return function_attribute(function, "arg_attrs", position, OUTPUT_ATTRIBUTE).ptr != NULL;
}

bool buffer_is_writable(MlirValue buffer) {
  MlirOperation owner = value_owner(buffer);
  if (op_is(owner, "loop.view"))
    return buffer_is_writable(op_operand(owner, 0));
  return op_is(owner, "loop.alloc") || op_is(owner, "npu.alloc") ||
         (op_is(owner, "func.func") &&
          argument_is_output(owner, (int)mlirBlockArgumentGetArgNumber(buffer)));
}

MlirValue kernel_add_argument(Arena *arena, MlirOperation kernel, MlirType type, bool is_output) {
  MlirValue argument = function_add_argument(kernel, type);
  if (!is_output)
    return argument;
  int count = op_argument_count(kernel);
  MlirAttribute *dictionaries = ARENA_NEW(arena, MlirAttribute, count);
  for (int i = 0; i < count - 1; i++)
    dictionaries[i] = function_dictionary(kernel, "arg_attrs", i);
  MlirContext context = op_context(kernel);
  dictionaries[count - 1] =
      dictionary_with(context, NO_ATTRIBUTE, OUTPUT_ATTRIBUTE, mlirUnitAttrGet(context));
  function_set_dictionaries(kernel, "arg_attrs", dictionaries, count);
  return argument;
}

bool function_is_on_buffers(MlirOperation function) {
  MlirType type = mlirTypeAttrGetValue(op_attribute(function, "function_type"));
  for (intptr_t i = 0; i < mlirFunctionTypeGetNumInputs(type); i++)
    if (!mlirTypeIsAMemRef(mlirFunctionTypeGetInput(type, i)))
      return false;
  return mlirFunctionTypeGetNumResults(type) == 0;
}

bool buffer_has_shared_scope(MlirValue buffer) {
  const char *scope = buffer_scope(value_type(buffer));
  return scope && strcmp(scope, "shared") == 0;
}
