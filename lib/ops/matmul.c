// The matrix product, as numpy.matmul defines it.
#include "ops/quantized.h"

#include <inttypes.h>

static Shape batch_of(Shape operand) {
  operand.rank = operand.rank > 2 ? operand.rank - 2 : 0;
  return operand;
}

static MlirType product_type(Node *node, MlirType element) {
  Shape a = node_shape(node, 0), b = node_shape(node, 1);
  if (!a.rank || !b.rank)
    return node_refuse(node, "cannot multiply a scalar; use 'graph.mul'");
  int64_t columns = a.dims[a.rank - 1], rows = b.dims[batch_of(b).rank];
  if (columns != rows)
    return node_refuse(node, "cannot multiply %s by %s: %" PRId64 " columns meet %" PRId64 " rows",
                       shape_text(node->arena, a), shape_text(node->arena, b), columns, rows);
  Shape result = broadcast_shapes(node, batch_of(a), batch_of(b));
  if (a.rank > 1)
    result.dims[result.rank++] = a.dims[a.rank - 2];
  if (b.rank > 1)
    result.dims[result.rank++] = b.dims[b.rank - 1];
  return tensor_type(result, element);
}

static MlirType infer_matmul(Node *node) {
  node_require_same_elements(node, 0);
  return product_type(node, node_element(node, 0));
}

// A zero point is for a row on the left, and for a column on the right.
static Factor factor_of(const Node *node, int operand) {
  int rank = node_shape(node, operand).rank;
  if (rank < 2)
    return (Factor){.operand = operand, .summed = 1};
  return (Factor){operand, rank - 2 + operand, 1U << (rank - 1 - operand)};
}

static MlirType infer_matmul_integer(Node *node) {
  node_check_factor(node, factor_of(node, 0));
  node_check_factor(node, factor_of(node, 1));
  return product_type(node, mlirIntegerTypeGet(node->context, 32));
}

static MlirType infer_matmul_widening(Node *node) {
  return product_type(node, node_widening_sum(node));
}

typedef struct {
  Stage *stage;
  const Index *left_at, *right_at;
} Product;

static Product begin_product(Formula *f) {
  Arena *arena = f->node->arena;
  Shape a = node_shape(f->node, 0), b = node_shape(f->node, 1);
  Shape batch = broadcast_shapes(f->node, batch_of(a), batch_of(b));
  VEC(const char *) names = {0};
  for (int d = 0; d < batch.rank; d++)
    VEC_PUSH(arena, &names, batch.rank == 1 ? "b" : arena_printf(arena, "b%d", d));
  if (a.rank > 1)
    VEC_PUSH(arena, &names, "m");
  if (b.rank > 1)
    VEC_PUSH(arena, &names, "n");
  Reduction reduction = {.reducer = "add"};
  reduction_add_axis(&reduction, "k", a.dims[a.rank - 1]);
  Stage *s = stage_for_result(f, names.items, &reduction);

  IndexList left_at = broadcast_indices(arena, batch_of(a), batch, s->at);
  IndexList right_at = broadcast_indices(arena, batch_of(b), batch, s->at);
  if (a.rank > 1)
    VEC_PUSH(arena, &left_at, s->at[batch.rank]);
  VEC_PUSH(arena, &left_at, reduction.at[0]);
  VEC_PUSH(arena, &right_at, reduction.at[0]);
  if (b.rank > 1)
    VEC_PUSH(arena, &right_at, s->at[s->shape.rank - 1]);
  return (Product){s, left_at.items, right_at.items};
}

static void lower_matmul(Formula *f) {
  formula_widen(f);
  Product p = begin_product(f);
  MlirValue left = stage_read(p.stage, f->operands[0], p.left_at);
  MlirValue right = stage_read(p.stage, f->operands[1], p.right_at);
  stage_finish(p.stage, ir_mul(p.stage->b, left, right));
}

static void lower_matmul_integer(Formula *f) {
  Product p = begin_product(f);
  MlirValue left = stage_read_factor(f, p.stage, factor_of(f->node, 0), p.left_at);
  MlirValue right = stage_read_factor(f, p.stage, factor_of(f->node, 1), p.right_at);
  stage_finish(p.stage, ir_mul(p.stage->b, left, right));
}

static void lower_matmul_widening(Formula *f) {
  (mlirTypeIsAF32(element_of(f->result_type)) ? lower_matmul : lower_matmul_integer)(f);
}

static const GraphOp ops[] = {
    {OPERATOR("matmul",
              .summary = "The matrix product over the last two dimensions; the others broadcast. "
                         "A vector is a row on the left and a column on the right.",
              .example = "%y = graph.matmul %a, %b : tensor<8x4x16xf32>, tensor<16x10xf32>",
              .operands = "a b"),
     .onnx = "MatMul", .fusion = FUSION_COMPLEX, .elements = ELEMENTS_NUMBERS,
     .infer = infer_matmul, .lower = lower_matmul},
    {OPERATOR("matmul_integer",
              .summary = "`graph.matmul` of 8-bit operands less their zero points, summed in i32. "
                         "There may be a zero point for each row of a and each column of b.",
              .example = "%y = graph.matmul_integer %a, %b, %zero\n"
                         "    : tensor<4x16xui8>, tensor<16x10xi8>, tensor<ui8>",
              .operands = "a b a_zero_point? b_zero_point?"),
     .fusion = FUSION_COMPLEX, .elements = ELEMENTS_NUMBERS, .infer = infer_matmul_integer,
     .lower = lower_matmul_integer},
    {OPERATOR("matmul_widening",
              .summary = "`graph.matmul` of operands that have i8, ui8 or i16, summed in i32; or "
                         "f16, bf16 or f32, summed in f32.",
              .example = "%y = graph.matmul_widening %a, %b : tensor<4x16xi16>, tensor<16x8xi8>",
              .operands = "a b"),
     .fusion = FUSION_COMPLEX, .elements = ELEMENTS_NUMBERS, .infer = infer_matmul_widening,
     .lower = lower_matmul_widening},
};

const OpTable matmul_ops = OP_TABLE(ops);
