// Translates what formulas are made of: registers, affine maps, reads and vector ops.
#include "interp/reference/machine.h"

#include "dialects/te/read.h"
#include "ir/arith.h"
#include "support/integer.h"

#include <stdlib.h>

Step *add_step(Translator *t, StepFunction *run, MlirOperation op) {
  Step *step = ARENA_NEW(t->arena, Step, 1);
  *step = (Step){.run = run, .op = op, .width = 1};
  VEC_PUSH(t->arena, t->steps, step);
  return step;
}

void refuse_op(Translator *t, MlirOperation op) {
  if (!t->failed)
    op_error(op, REFERENCE_CANNOT_RUN);
  t->failed = true;
}

void *owned_memory(Translator *t, MlirOperation op, int64_t count, size_t size) {
  if (t->failed)
    return NULL;
  void *memory = calloc((size_t)max_i64(count, 1), size ? size : 1);
  VEC_PUSH(t->arena, &t->owned, memory);
  t->failed = !memory && !op_error(op, "is too large for the interpreter: out of memory");
  return memory;
}

//===--- Registers ---===//

Register new_register(Translator *t, int width) {
  return (Register){ARENA_NEW(t->arena, Lane, width), width,
                    t->defers_reports ? ARENA_NEW(t->arena, const void *, width) : NULL};
}

Register constant_register(Translator *t, Lane value) {
  Register result = new_register(t, 1);
  result.lanes[0] = value;
  return result;
}

void bind_register(Translator *t, MlirValue value, Register contents) {
  map_put(t->arena, &t->registers, value.ptr, arena_copy(t->arena, &contents, 1, sizeof contents));
}

void add_copy(Translator *t, Register from, Register to, const Lane *mask) {
  Step *step = add_step(t, step_copy, NO_OP);
  step->operands[0] = from;
  step->result = to;
  step->mask = mask;
}

Register broadcast(Translator *t, Register source, int width) {
  if (source.width == width)
    return source;
  Register wide = new_register(t, width);
  add_copy(t, source, wide, NULL);
  return wide;
}

// 0 for a vector that the interpreter does not take.
static int type_width(MlirType type) {
  if (!mlirTypeIsAVector(type))
    return 1;
  bool is_plain = mlirShapedTypeGetRank(type) == 1 && !mlirVectorTypeIsScalable(type) &&
                  mlirShapedTypeGetDimSize(type, 0) <= UINT16_MAX;
  return is_plain ? (int)mlirShapedTypeGetDimSize(type, 0) : 0;
}

static Register translate_constant(Translator *t, MlirOperation op) {
  MlirAttribute value = op_attribute(op, "value");
  if (mlirAttributeIsAInteger(value) || mlirAttributeIsAFloat(value))
    return constant_register(t, attribute_lane(value));
  int width = type_width(value_type(op_result(op, 0)));
  Register result = new_register(t, width ? width : 1);
  if (!width || !mlirAttributeIsADenseElements(value) || !mlirDenseElementsAttrIsSplat(value)) {
    refuse_op(t, op);
    return result;
  }
  for (int i = 0; i < width; i++)
    result.lanes[i] = attribute_lane(mlirDenseElementsAttrGetSplatValue(value));
  return result;
}

static Register index_register(Translator *t, StepFunction *run, Form form, int64_t divisor) {
  FormList forms = {0};
  VEC_PUSH(t->arena, &forms, form);
  Step *step = add_step(t, run, NO_OP);
  step->indices = forms;
  step->number = divisor;
  step->width = forms_width(t, forms);
  return step->result = new_register(t, step->width);
}

// Constants and affine.apply are translated where they are used.
Register register_of(Translator *t, MlirValue value) {
  const Register *known = map_get(&t->registers, value.ptr);
  if (known)
    return *known;
  MlirOperation op = value_owner(value);
  if (op_is(op, "affine.apply"))
    return index_register(t, step_index, form_of_value(t, value), 0);
  if (!op_is(op, "arith.constant")) {
    refuse_op(t, op);
    return constant_register(t, 0);
  }
  Register constant = translate_constant(t, op);
  bind_register(t, value, constant);
  return constant;
}

//===--- Affine maps ---===//

typedef struct {
  MlirOperation op;
  MlirAffineMap map;
  const MlirValue *inputs;
} MapUse;

static MapUse use_of_apply(Arena *arena, MlirOperation apply) {
  return (MapUse){apply, mlirAffineMapAttrGetValue(op_attribute(apply, "map")),
                  op_operands(arena, apply).items};
}

// Null for anything but a dimension or a symbol.
static MlirValue input_of(MapUse use, MlirAffineExpr expr) {
  if (!use.inputs)
    return NO_VALUE;
  if (mlirAffineExprIsADim(expr))
    return use.inputs[mlirAffineDimExprGetPosition(expr)];
  if (mlirAffineExprIsASymbol(expr))
    return use.inputs[mlirAffineMapGetNumDims(use.map) + mlirAffineSymbolExprGetPosition(expr)];
  return NO_VALUE;
}

static void add_register(Translator *t, Form *form, Register term, Lane factor) {
  if (term.width == 1)
    VEC_PUSH(t->arena, &form->uniform, (LaneTerm){term.lanes, factor});
  else
    VEC_PUSH(t->arena, &form->varying, (LaneTerm){term.lanes, factor});
}

static void add_expression(Translator *t, Form *form, MapUse use, MlirAffineExpr expr, Lane factor);

static void add_value(Translator *t, Form *form, MlirValue value, Lane factor) {
  MlirOperation definition = value_definition(value);
  if (op_is(definition, "affine.apply")) {
    MapUse use = use_of_apply(t->arena, definition);
    add_expression(t, form, use, mlirAffineMapGetResult(use.map, 0), factor);
  } else if (value_same(value, t->lane_axis)) {
    VEC_PUSH(t->arena, &form->uniform, (LaneTerm){register_of(t, value).lanes, factor});
    form->stride = (int64_t)((Lane)form->stride + factor);
  } else {
    add_register(t, form, register_of(t, value), factor);
  }
}

static void add_expression(Translator *t, Form *form, MapUse use, MlirAffineExpr expr,
                           Lane factor) {
  if (mlirAffineExprIsAConstant(expr)) {
    form->constant =
        (int64_t)((Lane)form->constant + (factor * (Lane)mlirAffineConstantExprGetValue(expr)));
    return;
  }
  if (!mlirAffineExprIsABinary(expr)) {
    add_value(t, form, input_of(use, expr), factor);
    return;
  }
  MlirAffineExpr left = mlirAffineBinaryOpExprGetLHS(expr);
  MlirAffineExpr right = mlirAffineBinaryOpExprGetRHS(expr);
  int64_t constant = mlirAffineExprIsAConstant(right) ? mlirAffineConstantExprGetValue(right) : 0;
  if (mlirAffineExprIsAAdd(expr)) {
    add_expression(t, form, use, left, factor);
    add_expression(t, form, use, right, factor);
  } else if (mlirAffineExprIsAMul(expr) && mlirAffineExprIsAConstant(right)) {
    add_expression(t, form, use, left, factor * (Lane)constant);
  } else if (constant > 0) {
    Form dividend = {.constant = mlirAffineExprIsACeilDiv(expr) ? constant - 1 : 0};
    add_expression(t, &dividend, use, left, 1);
    StepFunction *run = mlirAffineExprIsAMod(expr) ? step_mod : step_floordiv;
    add_register(t, form, index_register(t, run, dividend, constant), factor);
  } else {
    refuse_op(t, use.op);
  }
}

Form form_of_value(Translator *t, MlirValue value) {
  Form form = {0};
  add_value(t, &form, value, 1);
  return form;
}

FormList forms_of_map(Translator *t, MlirOperation op, const char *name, const MlirValue *inputs) {
  FormList forms = {0};
  MlirAttribute attribute = op_attribute(op, name);
  if (!attribute.ptr)
    return forms;
  MapUse use = {op, mlirAffineMapAttrGetValue(attribute), inputs};
  for (intptr_t i = 0; i < mlirAffineMapGetNumResults(use.map); i++) {
    Form form = {0};
    add_expression(t, &form, use, mlirAffineMapGetResult(use.map, i), 1);
    VEC_PUSH(t->arena, &forms, form);
  }
  return forms;
}

const MlirValue *access_inputs(Arena *arena, MlirOperation op) {
  ValueList operands = op_operands(arena, op);
  return operands.count ? operands.items + access_leading_operands(op) : NULL;
}

FormList forms_of_access(Translator *t, MlirOperation op, const char *name) {
  return forms_of_map(t, op, name, access_inputs(t->arena, op));
}

int forms_width(Translator *t, FormList forms) {
  for (int i = 0; t->lane_axis.ptr && i < forms.count; i++)
    if (forms.items[i].stride || forms.items[i].varying.count)
      return register_of(t, t->lane_axis).width;
  return 1;
}

static bool expression_uses(Arena *arena, MapUse use, MlirAffineExpr expr, MlirValue variable) {
  if (mlirAffineExprIsABinary(expr))
    return expression_uses(arena, use, mlirAffineBinaryOpExprGetLHS(expr), variable) ||
           expression_uses(arena, use, mlirAffineBinaryOpExprGetRHS(expr), variable);
  MlirValue input = input_of(use, expr);
  if (!input.ptr || !op_is(value_definition(input), "affine.apply"))
    return value_same(input, variable);
  use = use_of_apply(arena, value_definition(input));
  return expression_uses(arena, use, mlirAffineMapGetResult(use.map, 0), variable);
}

int first_result_using(Arena *arena, MlirOperation op, const char *name, const MlirValue *inputs,
                       MlirValue variable) {
  MlirAttribute attribute = op_attribute(op, name);
  if (!attribute.ptr)
    return -1;
  MapUse use = {op, mlirAffineMapAttrGetValue(attribute), inputs};
  for (int i = 0; i < mlirAffineMapGetNumResults(use.map); i++)
    if (expression_uses(arena, use, mlirAffineMapGetResult(use.map, i), variable))
      return i;
  return -1;
}

//===--- Reads, and vector ops ---===//

Step *add_access(Translator *t, StepFunction *run, MlirOperation op, MlirValue buffer,
                 FormList indices, Register value) {
  Step *step = add_step(t, run, op);
  step->buffer = map_get(&t->buffers, buffer.ptr);
  if (!step->buffer || step->buffer->shape.rank != indices.count)
    refuse_op(t, op);
  step->number = type_is_bool(element_of(value_type(buffer)));
  step->indices = indices;
  step->width = value.width;
  if (run == step_load)
    step->result = value;
  else
    step->operands[0] = value;
  return step;
}

static void translate_read(Translator *t, MlirOperation read) {
  FormList indices = forms_of_access(t, read, "indices"), guard = forms_of_access(t, read, "guard");
  int width = (int)max_i64(forms_width(t, indices), forms_width(t, guard));
  Register fallback = {0};
  if (read_fallback(read).ptr) {
    fallback = register_of(t, read_fallback(read));
    width = (int)max_i64(width, fallback.width);
    fallback = broadcast(t, fallback, width);
  }
  Step *step = add_access(t, step_load, read, op_operand(read, 0), indices, new_register(t, width));
  step->guard = guard;
  step->operands[0] = fallback;
  step->mask = width > 1 ? t->mask : NULL;
  bind_register(t, op_result(read, 0), step->result);
}

// The positions of the operands; -1 for those that the op lacks. The index follows the buffer.
typedef struct {
  const char *name;
  StepFunction *run;
  int buffer, offsets, mask, value, count;
} VectorAccess;

static const VectorAccess vector_accesses[] = {
    {"vector.load", step_load, 0, -1, -1, -1, 2},
    {"vector.maskedload", step_load, 0, -1, 2, 3, 4},
    {"vector.gather", step_load, 0, 2, 3, 4, 5},
    {"vector.store", step_store, 1, -1, -1, 0, 3},
    {"vector.maskedstore", step_store, 0, -1, 2, 3, 4},
    {"vector.scatter", step_store, 0, 2, 3, 4, 5},
};

static void translate_vector_access(Translator *t, MlirOperation op, const VectorAccess *kind) {
  Form position = form_of_value(t, op_operand(op, kind->buffer + 1));
  if (kind->offsets < 0)
    position.stride = 1;
  else
    add_register(t, &position, register_of(t, op_operand(op, kind->offsets)), 1);
  FormList indices = {0};
  VEC_PUSH(t->arena, &indices, position);
  Register value = kind->value < 0 ? (Register){0} : register_of(t, op_operand(op, kind->value));
  const Lane *mask = kind->mask < 0 ? NULL : register_of(t, op_operand(op, kind->mask)).lanes;
  Register moved = value;
  if (kind->run == step_load) {
    moved = new_register(t, type_width(value_type(op_result(op, 0))));
    bind_register(t, op_result(op, 0), moved);
  }
  Step *step = add_access(t, kind->run, op, op_operand(op, kind->buffer), indices, moved);
  step->operands[0] = value;
  step->mask = mask;
}

// A view that shares the lane with `whole`.
static Register lane_of(Register whole, int lane) {
  return (Register){whole.lanes + lane, 1, whole.origins ? whole.origins + lane : NULL};
}

static bool translate_vector_op(Translator *t, MlirOperation op) {
  for (int i = 0; i < COUNT_OF(vector_accesses); i++)
    if (op_is(op, vector_accesses[i].name) && op_operand_count(op) == vector_accesses[i].count) {
      translate_vector_access(t, op, &vector_accesses[i]);
      return true;
    }
  bool is_step = op_is(op, "vector.step"), is_broadcast = op_is(op, "vector.broadcast");
  if (!is_step && !is_broadcast && !op_is(op, "vector.from_elements"))
    return false;
  Register result = new_register(t, type_width(value_type(op_result(op, 0))));
  for (int i = 0; is_step && i < result.width; i++)
    result.lanes[i] = (Lane)i;
  for (int i = 0; i < op_operand_count(op); i++)
    add_copy(t, register_of(t, op_operand(op, i)), is_broadcast ? result : lane_of(result, i),
             NULL);
  bind_register(t, op_result(op, 0), result);
  return true;
}

void translate_formula_op(Translator *t, MlirOperation op) {
  if (op_is(op, "arith.constant") || op_is(op, "affine.apply"))
    return;
  if (op_is(op, "te.read") || op_is(op, "loop.load"))
    translate_read(t, op);
  else if ((op_result_count(op) && !type_width(value_type(op_result(op, 0)))) ||
           !(translate_vector_op(t, op) || translate_arithmetic(t, op)))
    refuse_op(t, op);
}
