// Index expressions to and from the affine maps that hold them in the IR.
#include "ir/index.h"

#include <assert.h>

static bool is_linear(MlirAffineExpr expr) {
  if (!mlirAffineExprIsABinary(expr))
    return true;
  MlirAffineExpr left = mlirAffineBinaryOpExprGetLHS(expr);
  MlirAffineExpr right = mlirAffineBinaryOpExprGetRHS(expr);
  if (mlirAffineExprIsAAdd(expr))
    return is_linear(left) && is_linear(right);
  if (!mlirAffineExprIsAConstant(right))
    return false;
  int64_t constant = mlirAffineConstantExprGetValue(right);
  return is_linear(left) &&
         (mlirAffineExprIsAMul(expr) || (constant > 0 && constant < INDEX_UNBOUNDED));
}

bool affine_map_is_linear(MlirAffineMap map) {
  for (intptr_t i = 0; i < mlirAffineMapGetNumResults(map); i++)
    if (!is_linear(mlirAffineMapGetResult(map, i)))
      return false;
  return true;
}

static Index from_expr(IndexContext *context, MlirAffineExpr expr, const Index *dimensions,
                       const Index *symbols) {
  if (mlirAffineExprIsAConstant(expr))
    return index_offset(context, index_constant(0), mlirAffineConstantExprGetValue(expr));
  if (mlirAffineExprIsADim(expr))
    return dimensions[mlirAffineDimExprGetPosition(expr)];
  if (mlirAffineExprIsASymbol(expr))
    return symbols[mlirAffineSymbolExprGetPosition(expr)];
  Index left = from_expr(context, mlirAffineBinaryOpExprGetLHS(expr), dimensions, symbols);
  Index right = from_expr(context, mlirAffineBinaryOpExprGetRHS(expr), dimensions, symbols);
  if (mlirAffineExprIsAAdd(expr))
    return index_add(context, left, right);
  if (mlirAffineExprIsAMul(expr))
    return index_scale(context, left, right.constant);
  if (mlirAffineExprIsAMod(expr))
    return index_mod(context, left, right.constant);
  if (mlirAffineExprIsACeilDiv(expr))
    left = index_offset(context, left, right.constant - 1);
  return index_floordiv(context, left, right.constant);
}

IndexList indices_from_map(IndexContext *context, MlirAffineMap map, const Index *inputs) {
  IndexList indices = {0};
  static const Index none[1];
  inputs = inputs ? inputs : none;
  const Index *symbols = inputs + mlirAffineMapGetNumDims(map);
  for (intptr_t i = 0; i < mlirAffineMapGetNumResults(map); i++)
    VEC_PUSH(context->arena, &indices,
             from_expr(context, mlirAffineMapGetResult(map, i), inputs, symbols));
  return indices;
}

static MlirAffineExpr to_expr(MlirContext context, Index index, AtomList dimensions);

static MlirAffineExpr atom_to_expr(MlirContext context, const Atom *atom, AtomList dimensions) {
  if (atom->kind == ATOM_VARIABLE) {
    int at = 0;
    while (at < dimensions.count && dimensions.items[at] != atom)
      at++;
    assert(at < dimensions.count);
    return mlirAffineDimExprGet(context, at);
  }
  MlirAffineExpr operand = to_expr(context, atom->operand, dimensions);
  MlirAffineExpr divisor = mlirAffineConstantExprGet(context, atom->divisor);
  return atom->kind == ATOM_MOD ? mlirAffineModExprGet(operand, divisor)
                                : mlirAffineFloorDivExprGet(operand, divisor);
}

static MlirAffineExpr to_expr(MlirContext context, Index index, AtomList dimensions) {
  MlirAffineExpr sum = mlirAffineConstantExprGet(context, 0);
  for (int i = 0; i < index.count; i++) {
    MlirAffineExpr atom = atom_to_expr(context, index.terms[i].atom, dimensions);
    MlirAffineExpr coefficient = mlirAffineConstantExprGet(context, index.terms[i].coefficient);
    sum = mlirAffineAddExprGet(sum, mlirAffineMulExprGet(atom, coefficient));
  }
  return mlirAffineAddExprGet(sum, mlirAffineConstantExprGet(context, index.constant));
}

MlirAffineMap indices_to_map(MlirContext context, Arena *arena, IndexList indices,
                             AtomList dimensions) {
  MlirAffineExpr *results = ARENA_NEW(arena, MlirAffineExpr, indices.count);
  for (int i = 0; i < indices.count; i++)
    results[i] = to_expr(context, indices.items[i], dimensions);
  return mlirAffineMapGet(context, dimensions.count, 0, indices.count, results);
}

IntList op_extents(Arena *arena, MlirOperation op) {
  MlirAffineMap map = mlirAffineMapAttrGetValue(op_attribute(op, "extents"));
  IntList extents = {0};
  for (intptr_t i = 0; i < mlirAffineMapGetNumResults(map); i++) {
    MlirAffineExpr extent = mlirAffineMapGetResult(map, i);
    VEC_PUSH(arena, &extents,
             mlirAffineExprIsAConstant(extent) ? mlirAffineConstantExprGetValue(extent)
                                               : OPEN_EXTENT);
  }
  return extents;
}

MlirAttribute extents_attribute(MlirContext context, const int64_t *extents, int count) {
  Arena arena = {0};
  IndexList constants = {0};
  for (int i = 0; i < count; i++)
    VEC_PUSH(&arena, &constants, index_constant(extents[i]));
  MlirAffineMap map = indices_to_map(context, &arena, constants, (AtomList){0});
  arena_free(&arena);
  return mlirAffineMapAttrGet(map);
}
