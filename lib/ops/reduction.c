// Reductions, and the operators that normalise.
#include "ir/approximable.h"
#include "ops/formula.h"
#include "ops/scalar.h"

#include <inttypes.h>

// Which dimensions of a tensor are reduced.
typedef struct {
  Shape input;
  bool reduced[MAX_RANK];
  bool keeps; // the reduced dimensions, with size 1
} Selection;

static Selection selected_axes(Node *node) {
  Selection selection = {.input = node_shape(node, 0), .keeps = node_flag(node, "keepdims", true)};
  IntList axes = node_axes(node, "axes", selection.input.rank, selection.input.rank);
  for (int i = 0; i < axes.count; i++)
    selection.reduced[axes.items[i]] = true;
  return selection;
}

static Shape reduced_shape(const Selection *selection) {
  Shape shape = {0};
  for (int d = 0; d < selection->input.rank; d++)
    if (!selection->reduced[d] || selection->keeps)
      shape.dims[shape.rank++] = selection->reduced[d] ? 1 : selection->input.dims[d];
  return shape;
}

static MlirType infer_reduction(Node *node) {
  Selection selection = selected_axes(node);
  return tensor_type(reduced_shape(&selection), node_element(node, 0));
}

// One stage that reduces `input`. Without a role, it is the result.
static Tensor reduce(Formula *f, const char *role, MlirType type, const char *reducer, Tensor input,
                     const Selection *selection) {
  Arena *arena = f->node->arena;
  int rank = selection->input.rank;
  const char *const *input_names = usual_axis_names(arena, rank);
  VEC(const char *) names = {0};
  Reduction reduction = {.reducer = reducer};
  for (int d = 0; d < rank; d++) {
    if (selection->reduced[d])
      reduction_add_axis(&reduction, arena_printf(arena, "r%s", input_names[d]),
                         selection->input.dims[d]);
    if (!selection->reduced[d] || selection->keeps)
      VEC_PUSH(arena, &names, input_names[d]);
  }
  // Without axes the stage only copies.
  Reduction *over = reduction.count ? &reduction : NULL;
  Stage *s = role ? stage_for_step(f, role, type, names.items, over)
                  : stage_for_result(f, names.items, over);
  Index at[MAX_RANK];
  for (int d = 0, kept = 0, summed = 0; d < rank; d++) {
    at[d] = selection->reduced[d] ? reduction.at[summed++] : s->at[kept];
    kept += !selection->reduced[d] || selection->keeps;
  }
  return stage_finish(s, stage_read(s, input, at));
}

static void lower_reduction(Formula *f) {
  Selection selection = selected_axes(f->node);
  reduce(f, NULL, f->result_type, f->node->op->variant, f->operands[0], &selection);
}

static void lower_accumulation(Formula *f) {
  formula_widen(f);
  lower_reduction(f);
}

static void lower_mean(Formula *f) {
  formula_widen(f);
  Selection selection = selected_axes(f->node);
  Tensor sums = reduce(f, "sum", f->result_type, "add", f->operands[0], &selection);
  Stage *s = stage_for_result(f, NULL, NULL);
  int64_t count = shape_elements(selection.input) / shape_elements(s->shape);
  MlirType element = element_of(f->result_type);
  // The count need not fit in a narrow integer.
  MlirType wide = mlirTypeIsAFloat(element) || element_bytes(element) == 8
                      ? element
                      : mlirIntegerTypeGet(s->b->context, 64);
  MlirValue sum = scalar_cast(s->b, stage_read(s, sums, s->at), element, wide);
  MlirValue mean = scalar_divide(s->b, wide, sum, ir_constant_like(s->b, sum, (double)count));
  stage_finish(s, scalar_cast(s->b, mean, wide, element));
}

static Selection softmax_axis(Node *node) {
  Selection selection = {.input = node_shape(node, 0), .keeps = true};
  selection.reduced[normalise_axis(node, node_int(node, "axis", -1), selection.input.rank)] = true;
  return selection;
}

static MlirType infer_softmax(Node *node) {
  return tensor_type(softmax_axis(node).input, node_element(node, 0));
}

// The largest element is subtracted first, so that no exponential overflows.
static void lower_softmax(Formula *f) {
  formula_widen(f);
  Selection selection = softmax_axis(f->node);
  MlirType element = element_of(f->result_type);
  MlirType rows = tensor_type(reduced_shape(&selection), element);
  Tensor peaks = reduce(f, "max", rows, "max", f->operands[0], &selection);

  Stage *s = stage_for_step(f, "exp", f->result_type, NULL, NULL);
  MlirValue x = stage_read(s, f->operands[0], s->at);
  MlirValue shifted = ir_sub(s->b, x, stage_read_broadcast(s, peaks));
  Tensor weights = stage_finish(s, ir_approximable(s->b, "math.exp", shifted));
  Tensor sums = reduce(f, "sum", rows, "add", weights, &selection);

  s = stage_for_result(f, NULL, NULL);
  MlirValue weight = stage_read(s, weights, s->at);
  // The sum is at least 1, and its reciprocal leaves the loop over the row.
  MlirValue sum = stage_read_broadcast(s, sums);
  MlirValue share = scalar_divide(s->b, element, ir_constant_like(s->b, sum, 1), sum);
  stage_finish(s, ir_mul(s->b, weight, share));
}

static MlirType infer_batch_norm(Node *node) {
  static const char *const names[] = {"input", "scale", "bias", "mean", "variance"};
  Shape input = node_shape(node, 0);
  node_require_same_elements(node, 0);
  if (input.rank < 2)
    return node_refuse(node, "needs an input with a batch and channels, not %s",
                       shape_text(node->arena, input));
  for (int i = 1; i < COUNT_OF(names); i++)
    if (!shape_equal(node_shape(node, i), (Shape){1, {input.dims[1]}}))
      node_refuse(node, "has %" PRId64 " channels, but its %s has the shape %s", input.dims[1],
                  names[i], shape_text(node->arena, node_shape(node, i)));
  return tensor_type(input, node_element(node, 0));
}

static void lower_batch_norm(Formula *f) {
  formula_widen(f);
  Stage *s = stage_for_result(f, NULL, NULL);
  Builder *b = s->b;
  MlirValue x = stage_read(s, f->operands[0], s->at);
  MlirValue scale = stage_read(s, f->operands[1], &s->at[1]);
  MlirValue bias = stage_read(s, f->operands[2], &s->at[1]);
  MlirValue mean = stage_read(s, f->operands[3], &s->at[1]);
  MlirValue variance = stage_read(s, f->operands[4], &s->at[1]);
  MlirValue epsilon = ir_constant_like(b, x, node_float(f->node, "epsilon", DEFAULT_EPSILON));
  MlirValue deviation = ir_unary(b, "math.sqrt", ir_add(b, variance, epsilon));
  MlirValue factor = ir_binary(b, "arith.divf", scale, deviation);
  stage_finish(s, ir_add(b, ir_mul(b, ir_sub(b, x, mean), factor), bias));
}

#define REDUCTION(kind, element_class, text)                                                       \
  OPERATOR(kind, .summary = (text), .operands = "x",                                               \
           .example = "%y = graph." kind " %x {axes = [1]} : tensor<4x8xf32>",                     \
           ATTRIBUTE_DEFS({"axes", ATTRIBUTE_INTS, true,                                           \
                           "The dimensions to reduce; all of them by default."},                   \
                          {"keepdims", ATTRIBUTE_BOOL, true,                                       \
                           "Whether they stay, with size 1; true by default."})),                  \
      .fusion = FUSION_REDUCTION, .elements = (element_class), .keeps_dimensions = true,           \
      .infer = infer_reduction

static const GraphOp ops[] = {
    {REDUCTION("reduce_sum", ELEMENTS_NUMBERS, "The sum along some dimensions."),
     .lower = lower_accumulation, .variant = "add"},
    {REDUCTION("reduce_prod", ELEMENTS_NUMBERS, "The product along some dimensions."),
     .lower = lower_accumulation, .variant = "mul"},
    {REDUCTION("reduce_max", ELEMENTS_ANY, "The largest along some dimensions; NaN if any is."),
     .lower = lower_reduction, .variant = "max"},
    {REDUCTION("reduce_min", ELEMENTS_ANY, "The smallest along some dimensions; NaN if any is."),
     .lower = lower_reduction, .variant = "min"},
    {REDUCTION("reduce_mean", ELEMENTS_NUMBERS, "The mean along some dimensions."),
     .lower = lower_mean},
    {OPERATOR("softmax", .summary = "exp(x) divided by its sum along one dimension.",
              .example = "%y = graph.softmax %x : tensor<4x10xf32>", .operands = "x",
              ATTRIBUTE_DEFS({"axis", ATTRIBUTE_INT, true, "The dimension; the last by default."})),
     .fusion = FUSION_OPAQUE, .elements = ELEMENTS_FLOATS, .keeps_dimensions = true,
     .infer = infer_softmax, .lower = lower_softmax},
    {OPERATOR("batch_norm",
              .summary = "(input - mean) / sqrt(variance + epsilon) * scale + bias, with one of "
                         "each parameter for each channel, which is dimension 1.",
              .example = "%y = graph.batch_norm %x, %scale, %bias, %mean, %variance\n"
                         "    : tensor<1x8x4x4xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, "
                         "tensor<8xf32>",
              .operands = "input scale bias mean variance",
              ATTRIBUTE_DEFS({"epsilon", ATTRIBUTE_FLOAT, true, "1e-5 by default."})),
     .fusion = FUSION_ELEMENTWISE, .elements = ELEMENTS_FLOATS, .keeps_dimensions = true,
     .infer = infer_batch_norm, .lower = lower_batch_norm},
};

const OpTable reduction_ops = OP_TABLE(ops);
