// Bodies that no graph operators stand for, as te stages. Each is a kernel of its own.
#include "passes/frontend/structured.h"

#include "dialects/te/te.h"
#include "ir/arith.h"
#include "ir/function.h"

// A stage that is being built, in the raiser's function.
typedef struct {
  Structured *s;
  MlirOperation compute;
  Builder b;
  Index loops[MAX_RANK];
  Map values;  // from the body's to the stage's
  Map indices; // the Index of those that are linear in the loops
} Writer;

static const char *fresh_symbol(Raiser *r, const char *wanted) {
  return unique_name(r->symbol_arena, r->symbols, wanted);
}

// The stage has an axis for each of `kept`, and reduces over the other loops if it has a reducer.
static void begin(Writer *w, Structured *s, IntList kept, const Reducer *reducer,
                  TypeList elements) {
  Raiser *r = s->r;
  Arena *arena = r->b.arena;
  IntList loops = loops_joined(s, kept, (IntList){0});
  LoopSet taken = 0;
  for (int i = 0; i < kept.count; i++)
    taken |= loop_bit(kept.items[i]);
  for (int loop = 0; reducer && loop < s->extents.rank; loop++)
    if (!(taken & loop_bit(loop)))
      VEC_PUSH(arena, &loops, loop);
  Domain domain = {.name = "generic", .spatial_count = kept.count, .reducer = reducer};
  for (int i = 0; i < loops.count; i++)
    VEC_PUSH(
        arena, &domain.axes,
        (Axis){arena_printf(arena, "d%d", (int)loops.items[i]), s->extents.dims[loops.items[i]]});
  TypeList types = {0};
  for (int i = 0; i < elements.count; i++)
    VEC_PUSH(arena, &types, tensor_type(loops_shape(s, kept), elements.items[i]));
  *w = (Writer){.s = s, .compute = IR_OP(&r->b, "te.compute", RESULT_LIST(types), .regions = 1)};
  stage_set_domain(arena, w->compute, domain);
  w->b = builder_at_end(&r->b, op_body(w->compute));
  IndexList axes = stage_axes(r->b.indices, w->compute);
  for (int i = 0; i < loops.count; i++)
    w->loops[loops.items[i]] = axes.items[i];
}

static MlirValue as_stored(Builder *b, MlirValue x) {
  return mlirTypeIsAIndex(value_type(x))
             ? ir_convert(b, "arith.index_cast", x, mlirIntegerTypeGet(b->context, 64))
             : x;
}

// Undoes as_stored for a value like `original`.
static MlirValue as_used(Builder *b, MlirValue x, MlirValue original) {
  MlirType type = value_type(original);
  return mlirTypeIsAIndex(type) ? ir_convert(b, "arith.index_cast", x, type) : x;
}

static MlirValue read_element(Writer *w, MlirValue tensor, Access access) {
  MlirType element = value_scalar_type(tensor);
  if (!shape_elements(value_shape(tensor)) || conditions_impossible(access.guard))
    return ir_constant(&w->b, element, 0);
  MlirAttribute uniform = uniform_value(tensor);
  if (uniform.ptr && mlirTypeEqual(mlirAttributeGetType(uniform), element))
    return IR_VALUE(&w->b, "arith.constant", RESULT(element), ATTRIBUTES({"value", uniform}));
  return te_read(&w->b, tensor, access, NO_VALUE);
}

// NULL unless the value is known to be linear in the loops.
static const Index *linear_index(Structured *s, IndexContext *context, const Index *loops,
                                 const Map *indices, MlirValue value) {
  if (loop_of(s, value) != NO_LOOP)
    return &loops[loop_of(s, value)];
  if (map_get(indices, value.ptr) || !mlirTypeIsAIndex(value_type(value)))
    return map_get(indices, value.ptr);
  double number;
  bool is_outer = !is_in_body(s, value) || map_get(&s->r->tensors, value.ptr);
  if ((!is_outer && !constant_of(value).ptr) || !uniform_number(raised(s->r, value), &number) ||
      number <= -(double)MAX_ELEMENTS || number >= (double)MAX_ELEMENTS)
    return NULL;
  Index constant = index_constant((int64_t)number);
  return arena_copy(context->arena, &constant, 1, sizeof constant);
}

// Enters the op's result if it is linear in the loops.
static void note_linear(Structured *s, IndexContext *context, const Index *loops, Map *indices,
                        MlirOperation op) {
  Index *x = ARENA_NEW(context->arena, Index, op_operand_count(op) + 1), result;
  for (int i = 0; i < op_operand_count(op); i++) {
    const Index *known = linear_index(s, context, loops, indices, op_operand(op, i));
    if (!known)
      return;
    x[i] = *known;
  }
  if (op_is(op, "arith.addi") || op_is(op, "arith.subi"))
    result = index_scale_add(context, x[1], op_is(op, "arith.addi") ? 1 : -1, x[0]);
  else if (op_is(op, "arith.muli") && (index_is_constant(x[0]) || index_is_constant(x[1])))
    result = index_is_constant(x[0]) ? index_scale(context, x[1], x[0].constant)
                                     : index_scale(context, x[0], x[1].constant);
  else if (op_is(op, "affine.apply"))
    result =
        indices_from_map(context, mlirAffineMapAttrGetValue(op_attribute(op, "map")), x).items[0];
  else
    return;
  map_put(context->arena, indices, op_result(op, 0).ptr,
          arena_copy(context->arena, &result, 1, sizeof result));
}

bool index_is_within(Structured *s, MlirValue index, int64_t size) {
  IndexContext context = {.arena = s->r->b.arena};
  Index loops[MAX_RANK];
  for (int loop = 0; loop < s->extents.rank; loop++)
    loops[loop] = index_placeholder(&context, (Range){0, s->extents.dims[loop] - 1});
  Map indices = {0};
  OpList ops = body_slice(s, (ValueList){.items = &index, .count = 1});
  for (int i = 0; i < ops.count; i++)
    note_linear(s, &context, loops, &indices, ops.items[i]);
  const Index *known = linear_index(s, &context, loops, &indices, index);
  return known && !context.overflowed && index_range(*known).low >= 0 &&
         index_range(*known).high < size;
}

static MlirValue written(Writer *w, MlirValue value) {
  Structured *s = w->s;
  if (map_get(&w->values, value.ptr))
    return value_map_get(&w->values, value);
  const Operand *operand = operand_of(s, value);
  MlirValue x;
  if (loop_of(s, value) != NO_LOOP) {
    x = ir_index_value(&w->b, w->loops[loop_of(s, value)]);
  } else {
    // What the stage reads must come before it.
    Builder after = s->r->b;
    s->r->b.before = w->compute;
    MlirValue tensor = operand ? operand->tensor : raised(s->r, value);
    s->r->b = after;
    Access access = {0};
    if (operand)
      access.indices = indices_from_map(w->b.indices, operand->map, w->loops);
    x = as_used(&w->b, read_element(w, tensor, access), value);
  }
  value_map_put(w->b.arena, &w->values, value, x);
  return x;
}

// The read is guarded; prepare_body has seen to the error.
static MlirValue write_extraction(Writer *w, MlirOperation op) {
  IndexContext *context = w->b.indices;
  MlirValue tensor = raised(w->s->r, op_operand(op, 0));
  Access access = {0};
  for (int d = 0; d + 1 < op_operand_count(op); d++) {
    MlirValue position = op_operand(op, d + 1);
    const Index *known = linear_index(w->s, context, w->loops, &w->indices, position);
    Index at = known ? *known : index_of_value(context, written(w, position));
    VEC_PUSH(context->arena, &access.indices, at);
    conditions_add(context, &access.guard, at);
    conditions_add(context, &access.guard, index_below(context, at, value_shape(tensor).dims[d]));
  }
  return as_used(&w->b, read_element(w, tensor, access), op_result(op, 0));
}

// Copies scalar arithmetic whose operands are in `values`.
static void copy_op(Raiser *r, Builder *b, MlirOperation op, Map *values) {
  if (op_is(op, "builtin.unrealized_conversion_cast"))
    value_map_put(b->arena, values, op_result(op, 0), value_map_get(values, op_operand(op, 0)));
  else if (op_is_scalar_arithmetic(op))
    ir_clone(b, op, values);
  else
    raise_error(r, "has a '%s' in a body that needs a formula, which cannot hold it", op_name(op));
}

static void write_ops(Writer *w, OpList ops) {
  for (int i = 0; !w->s->r->failed && i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (op_is(op, "linalg.index") || op_is(op, "tensor.dim"))
      continue;
    if (op_is(op, "tensor.extract")) {
      value_map_put(w->b.arena, &w->values, op_result(op, 0), write_extraction(w, op));
      continue;
    }
    for (int k = 0; k < op_operand_count(op); k++)
      written(w, op_operand(op, k));
    note_linear(w->s, w->b.indices, w->loops, &w->indices, op);
    copy_op(w->s->r, &w->b, op, &w->values);
  }
}

// Ends the stage, and moves it into a kernel unless its function is one.
static ValueList finish(Writer *w, ValueList terms) {
  Raiser *r = w->s->r;
  Arena *arena = r->b.arena;
  MlirOperation holder = op_parent(r->op), user = w->compute;
  IR_OP(&w->b, "te.yield", OPERAND_LIST(terms));
  op_erase_dead_code(w->compute);
  ValueList results = {0};
  for (int i = 0; i < op_result_count(w->compute); i++)
    VEC_PUSH(arena, &results, op_result(w->compute, i));
  const char *name = fresh_symbol(r, "generic");
  if (!function_is_public(holder) || r->failed) {
    op_set_attribute(user, "name", string_attribute(r->b.context, name));
    return results;
  }
  ValueList inputs = op_captures(arena, w->compute);
  TypeList types = {0};
  for (int i = 0; i < inputs.count; i++)
    VEC_PUSH(arena, &types, value_type(inputs.items[i]));
  Builder b = builder_before(&r->b, holder);
  b.location = r->b.location;
  MlirOperation kernel = ir_function(&b, name, types, false);
  Map arguments = {0};
  for (int i = 0; i < inputs.count; i++)
    value_map_put(arena, &arguments, inputs.items[i], op_argument(kernel, i));
  b = builder_at_end(&b, op_body(kernel));
  ir_move(&b, w->compute);
  op_remap_operands(w->compute, &arguments);
  ir_return(&b, results);
  user = ir_call(&r->b, kernel, inputs);
  for (int i = 0; i < results.count; i++)
    results.items[i] = op_result(user, i);
  return results;
}

static MlirValue single_stage(Structured *s, MlirValue value, IntList loops, const Reducer *reducer,
                              MlirType element) {
  Writer w;
  begin(&w, s, loops, reducer, (TypeList){.items = &element, .count = 1});
  write_ops(&w, body_slice(s, (ValueList){.items = &value, .count = 1}));
  MlirValue term = as_stored(&w.b, written(&w, value));
  return finish(&w, (ValueList){.items = &term, .count = 1}).items[0];
}

MlirValue stage_of_value(Structured *s, MlirValue value, IntList loops) {
  return single_stage(s, value, loops, NULL, raised_element(s->r, value_type(value)));
}

MlirValue stage_of_fold(Structured *s, const Fold *fold) {
  MlirType element = value_element(fold->output->tensor);
  if (fold->is_unsigned && !type_is_bool(element))
    element = mlirIntegerTypeUnsignedGet(s->r->b.context, mlirIntegerTypeGetWidth(element));
  return single_stage(s, fold->term, loops_in_order(s, fold->output, all_loops(s)),
                      reducer_find(fold->reducer), element);
}

//===--- Any reduction ---===//

// An ordered reducer takes a tuple for each step: the outputs' first values, what the step needs
// of the inputs, and a flag that tells the first step from the others.
static void write_reducer(Structured *s, const char *name, OpList ops, ValueList carried,
                          TypeList types) {
  Raiser *r = s->r;
  int count = types.count, outputs = s->operands.count - s->input_count;
  MlirAttribute *zeros = ARENA_NEW(r->b.arena, MlirAttribute, count);
  for (int i = 0; i < count; i++) {
    MlirType type = scalar_type(types.items[i]);
    zeros[i] = mlirTypeIsAFloat(type) ? mlirFloatAttrDoubleGet(r->b.context, type, 0)
                                      : mlirIntegerAttrGet(type, 0);
  }
  Builder b = builder_before(&r->b, op_parent(r->op));
  b.location = r->b.location;
  MlirOperation reducer = IR_OP(&b, "te.reducer", .regions = 1,
                                ATTRIBUTES({"sym_name", string_attribute(b.context, name)},
                                           {"identity", mlirArrayAttrGet(b.context, count, zeros)},
                                           {"ordered", mlirUnitAttrGet(b.context)}));
  for (int i = 0; i < 2 * count; i++)
    mlirBlockAddArgument(op_body(reducer), scalar_type(types.items[i % count]), b.location);
  b = builder_at_end(&b, op_body(reducer));
  Map values = {0};
  ValueList totals = {.items = ARENA_NEW(b.arena, MlirValue, count), .count = count};
  for (int i = 0; i < count; i++) {
    MlirValue x = totals.items[i] = op_argument(reducer, count + i);
    if (i < outputs)
      x = ir_select(&b, op_argument(reducer, count - 1), op_argument(reducer, i), x);
    if (i < carried.count && carried.items[i].ptr)
      value_map_put(b.arena, &values, carried.items[i], as_used(&b, x, carried.items[i]));
  }
  for (int i = 0; i < ops.count; i++)
    copy_op(r, &b, ops.items[i], &values);
  for (int i = 0; i < outputs; i++)
    totals.items[i] =
        as_stored(&b, value_map_get(&values, op_operand(mlirBlockGetTerminator(s->body), i)));
  IR_OP(&b, "te.yield", OPERAND_LIST(totals));
}

ValueList stage_of_body(Structured *s) {
  Raiser *r = s->r;
  Arena *arena = r->b.arena;
  const Operand *outputs = &s->operands.items[s->input_count];
  ValueList yielded = op_operands(arena, mlirBlockGetTerminator(s->body)), carried = {0};
  TypeList types = {0};
  for (int i = 0; i < yielded.count; i++) {
    if (outputs[i].loops != outputs[0].loops)
      raise_error(r, "reduces its outputs together, but over different loops");
    VEC_PUSH(arena, &carried, mlirBlockGetArgument(s->body, s->input_count + i));
    VEC_PUSH(arena, &types, value_element(outputs[i].tensor));
  }
  OpList ops = body_slice(s, yielded), steps = {0}, terms = {0};
  ValueList used = op_operands(arena, mlirBlockGetTerminator(s->body));
  for (int i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    bool is_step = op_is(op, "arith.constant") || dependence_of(s, op_result(op, 0)).uses_total;
    if (is_step)
      VEC_PUSH(arena, &steps, op);
    if (!dependence_of(s, op_result(op, 0)).uses_total)
      VEC_PUSH(arena, &terms, op);
    for (int k = 0; is_step && k < op_operand_count(op); k++)
      VEC_PUSH(arena, &used, op_operand(op, k));
  }
  for (int i = 0; i < used.count; i++) {
    MlirValue value = used.items[i];
    if (dependence_of(s, value).uses_total || value_position(carried, value) >= 0 ||
        (is_in_body(s, value) && constant_of(value).ptr))
      continue;
    VEC_PUSH(arena, &carried, value);
    VEC_PUSH(arena, &types, raised_element(r, value_type(value)));
  }
  VEC_PUSH(arena, &types, mlirIntegerTypeGet(r->b.context, 1));
  if (r->failed)
    return carried;
  Reducer reducer = {.name = fresh_symbol(r, "generic_step")};
  write_reducer(s, reducer.name, steps, carried, types);

  Writer w;
  begin(&w, s, loops_in_order(s, outputs, all_loops(s)), &reducer, types);
  write_ops(&w, terms);
  ValueList tuple = {0};
  for (int i = 0; i < carried.count; i++)
    VEC_PUSH(arena, &tuple, as_stored(&w.b, written(&w, carried.items[i])));
  VEC_PUSH(arena, &tuple, ir_integer(&w.b, types.items[carried.count], 1));
  return finish(&w, tuple);
}
