#include "ir/index_size.h"

#include "support/input_limits.h"

#include <mlir-c/AffineExpr.h>

// Counts the operators in `operators`, and how often the expression names each input in `uses`.
static void survey(MlirAffineExpr expression, int dimensions, int64_t *operators, int64_t *uses) {
  if (mlirAffineExprIsADim(expression))
    uses[mlirAffineDimExprGetPosition(expression)]++;
  if (mlirAffineExprIsASymbol(expression))
    uses[dimensions + mlirAffineSymbolExprGetPosition(expression)]++;
  if (!mlirAffineExprIsABinary(expression) || ++*operators > MOST_APPLIED_OPERATORS)
    return;
  survey(mlirAffineBinaryOpExprGetLHS(expression), dimensions, operators, uses);
  survey(mlirAffineBinaryOpExprGetRHS(expression), dimensions, operators, uses);
}

// The op may not have been verified yet.
static bool fits(Arena *arena, MlirValue value, int depth, int64_t *operators) {
  MlirOperation op = value_definition(value);
  MlirAttribute attribute = op_is(op, "affine.apply") ? op_attribute(op, "map") : NO_ATTRIBUTE;
  if (!attribute.ptr)
    return true;
  MlirAffineMap map = mlirAffineMapAttrGetValue(attribute);
  int inputs = (int)mlirAffineMapGetNumInputs(map);
  if (inputs != op_operand_count(op) || mlirAffineMapGetNumResults(map) != 1)
    return true;
  int64_t *uses = ARENA_NEW(arena, int64_t, inputs);
  survey(mlirAffineMapGetResult(map, 0), (int)mlirAffineMapGetNumDims(map), operators, uses);
  if (depth == DEEPEST_INDEX || ++*operators > MOST_APPLIED_OPERATORS)
    return false;
  // An input that is not named is still read once.
  for (int i = 0; i < inputs; i++)
    do {
      if (!fits(arena, op_operand(op, i), depth + 1, operators))
        return false;
    } while (--uses[i] > 0);
  return true;
}

static bool is_on_another_apply(MlirOperation apply) {
  for (int i = 0; i < op_operand_count(apply); i++)
    if (op_is(value_definition(op_operand(apply, i)), "affine.apply"))
      return true;
  return false;
}

bool index_value_is_small(MlirValue value) {
  MlirOperation op = value_definition(value);
  if (!op_is(op, "affine.apply") || !is_on_another_apply(op))
    return true;
  Arena arena = {0};
  bool is_small = fits(&arena, value, 0, &(int64_t){0});
  arena_free(&arena);
  return is_small;
}
