// %y = graph.acme_blur %x {radius = 1} : tensor<1x8x16x16xf32>
#include "acme.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>

enum { RANK = 4, LARGEST_RADIUS = 100 };

static int64_t radius_of(const NpucNode *node) {
  return mlirIntegerAttrGetValueInt(npuc_node_attribute(node, "radius"));
}

static NpucError *infer(const NpucNode *node, MlirType *result, void *data) {
  (void)data;
  *result = npuc_node_operand_type(node, 0);
  if (mlirShapedTypeGetRank(*result) != RANK ||
      !mlirTypeIsAF32(mlirShapedTypeGetElementType(*result)))
    return npuc_error_create("takes images of f32, with %d dimensions", RANK);
  if (radius_of(node) < 0 || radius_of(node) > LARGEST_RADIUS)
    return npuc_error_create("needs a radius from 0 to %d", LARGEST_RADIUS);
  return NULL;
}

// sum[n, c, h, w] = the sum over k of x[n, c, h, w + k - radius];  y = sum / taps
static NpucError *define(const NpucNode *node, NpucFormula *formula, void *data) {
  (void)data;
  MlirType type = npuc_node_operand_type(node, 0);
  MlirContext context = mlirTypeGetContext(type);
  const MlirValue zero_outside = {NULL};
  int64_t taps = (2 * radius_of(node)) + 1;
  MlirAffineExpr at[RANK];
  for (int d = 0; d < RANK; d++)
    at[d] = mlirAffineDimExprGet(context, d);
  MlirAffineExpr offset = mlirAffineAddExprGet(
      mlirAffineDimExprGet(context, RANK), mlirAffineConstantExprGet(context, -radius_of(node)));
  at[RANK - 1] = mlirAffineAddExprGet(at[RANK - 1], offset);
  npuc_formula_begin(formula, &(NpucStageDefinition){type, "add", 1, &taps});
  int sum = npuc_formula_end(formula, npuc_formula_read(formula, 0, at, zero_outside));

  npuc_formula_begin(formula, NULL);
  MlirValue operands[2];
  operands[0] = npuc_formula_read(formula, sum, NULL, zero_outside);
  operands[1] = npuc_formula_constant(formula, mlirF32TypeGet(context), (double)taps);
  npuc_formula_end(formula, npuc_formula_op(formula, "arith.divf", 2, operands));
  return NULL;
}

const NpucOperatorDefinition acme_blur = {
    .name = "acme_blur",
    .summary = "The mean of each pixel and its neighbours in the row, with zeros past the ends.",
    .operands = "image",
    .attributes =
        (const NpucAttributeDefinition[]){
            {"radius", NPUC_ATTRIBUTE_INT, false, "The neighbours on each side."}, {0}},
    .fusion = NPUC_FUSION_COMPLEX,
    .keeps_dimensions = true,
    .onnx_op_type = "Blur",
    .onnx_domain = "com.acme",
    .infer = infer,
    .define = define,
};
