// Prefixes and sorting along one dimension.
#include "ops/formula.h"
#include "support/integer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static int ordered_axis(Node *node) {
  return normalise_axis(node, node_int(node, "axis", -1), node_shape(node, 0).rank);
}

static int64_t length_along(Tensor tensor, int axis) { return shape_of(tensor.type).dims[axis]; }

// A stage with the first operand's shape, but for its length along the axis.
static Stage *stage_of_length(Formula *f, const char *role, int64_t length, MlirType element) {
  Shape shape = node_shape(f->node, 0);
  shape.dims[ordered_axis(f->node)] = length;
  return stage_for_step(f, role, tensor_type(shape, element), NULL, NULL);
}

// The element at `position` of the stage's own row, if the row has one and `condition` holds.
static MlirValue read_along(Stage *s, Tensor tensor, int axis, Index position, Index condition,
                            MlirValue fallback) {
  Index *at = indices_copy(s, s->at, s->shape.rank);
  at[axis] = position;
  IndexList conditions = {0};
  conditions_add(s->indices, &conditions, condition);
  conditions_add_range(s->indices, &conditions, position, length_along(tensor, axis));
  return stage_read_if(s, tensor, at, conditions, fallback);
}

#define ALWAYS index_constant(0)

//===--- Prefixes ---===//

enum { BLOCK = 4 };

typedef struct {
  const char *name;
  double identity;
  MlirValue (*combine)(Builder *b, MlirValue total, MlirValue term);
} Accumulation;

// Equal infinities have no difference.
static MlirValue log_add_exp(Builder *b, MlirValue x, MlirValue y) {
  MlirValue high = ir_max(b, x, y, false), gap = ir_sub(b, ir_min(b, x, y, false), high);
  MlirValue are_equal = ir_compare(b, COMPARE_EQ, x, y, false);
  gap = ir_select(b, are_equal, ir_constant_like(b, x, 0), gap);
  return ir_add(b, high, ir_unary(b, "math.log1p", ir_unary(b, "math.exp", gap)));
}

static const Accumulation *accumulation_of(Node *node) {
  static const Accumulation rows[] = {
      {"add", -0.0, ir_add}, {"mul", 1, ir_mul}, {"log_add_exp", -INFINITY, log_add_exp}};
  const char *name = attribute_text(node_attribute(node, "reduction"));
  for (int i = 0; i < COUNT_OF(rows); i++)
    if (!name || strcmp(name, rows[i].name) == 0)
      return &rows[i];
  node_refuse(node, "has the unknown reduction '%s'; there are add, mul and log_add_exp", name);
  return rows;
}

static MlirType infer_cumulative(Node *node) {
  ordered_axis(node);
  if (isinf(accumulation_of(node)->identity) && !mlirTypeIsAFloat(node_element(node, 0)))
    return node_refuse(node, "needs floats for log_add_exp");
  return type_without_layout(node->operands.items[0]);
}

// Each block goes on from the total of those before it, which is a prefix again. So there is a
// logarithmic number of stages, whose elements are independent: vectors and threads share them.
static Tensor prefixes(Formula *f, Tensor terms, bool is_result) {
  const Accumulation *how = accumulation_of(f->node);
  int axis = ordered_axis(f->node);
  int64_t length = length_along(terms, axis);
  MlirType element = element_of(f->result_type);
  Tensor carried = {0};
  if (length > BLOCK) {
    Stage *s = stage_of_length(f, "blocks", ceil_div(length, BLOCK), element);
    MlirValue identity = ir_constant(s->b, scalar_type(element), how->identity), total = NO_VALUE;
    for (int k = 0; k < BLOCK; k++) {
      Index at = index_scale_add(s->indices, s->at[axis], BLOCK, index_constant(k - BLOCK));
      MlirValue term = read_along(s, terms, axis, at, ALWAYS, identity);
      total = k ? how->combine(s->b, total, term) : term;
    }
    carried = prefixes(f, stage_finish(s, total), false);
  }
  Stage *s =
      is_result ? stage_for_result(f, NULL, NULL) : stage_of_length(f, "carried", length, element);
  IndexContext *context = s->indices;
  MlirValue identity = ir_constant(s->b, scalar_type(element), how->identity), total = NO_VALUE;
  if (carried.storage.ptr)
    total =
        read_along(s, carried, axis, index_floordiv(context, s->at[axis], BLOCK), ALWAYS, identity);
  for (int64_t back = min_i64(length, BLOCK) - 1; back >= 0; back--) {
    Index in_block = index_at_least(context, index_mod(context, s->at[axis], BLOCK), back);
    MlirValue term =
        read_along(s, terms, axis, index_offset(context, s->at[axis], -back), in_block, identity);
    total = total.ptr ? how->combine(s->b, total, term) : term;
  }
  return stage_finish(s, total);
}

static void lower_cumulative(Formula *f) {
  Tensor terms = f->operands[0];
  if (type_is_half(element_of(terms.type))) {
    formula_widen(f);
    Stage *s = stage_for_step(f, "wide", f->result_type, NULL, NULL);
    terms = stage_finish(s, stage_read(s, terms, s->at));
  }
  prefixes(f, terms, true);
}

//===--- Sorting ---===//

static MlirType infer_argsort(Node *node) {
  Shape shape = node_shape(node, 0);
  int axis = ordered_axis(node);
  int64_t count = node_int(node, "count", shape.dims[axis]);
  if (count < 0 || count > shape.dims[axis])
    return node_refuse(node, "cannot take %" PRId64 " elements from a dimension of %" PRId64, count,
                       shape.dims[axis]);
  shape.dims[axis] = count;
  return tensor_type(shape, mlirIntegerTypeGet(node->context, 64));
}

// A signed integer that is ordered as x is. The two zeros are equal, and so are all NaNs.
static MlirValue sort_key(Builder *b, MlirValue x, MlirType element, MlirType key) {
  MlirValue largest = ir_integer(b, key, INT64_MAX >> (64 - mlirIntegerTypeGetWidth(key)));
  MlirValue zero = ir_integer(b, key, 0);
  if (!mlirTypeIsAFloat(element)) {
    bool is_unsigned = type_is_unsigned(element);
    if (!mlirTypeEqual(value_type(x), key))
      return ir_convert(b, is_unsigned ? "arith.extui" : "arith.extsi", x, key);
    return is_unsigned ? ir_add(b, x, ir_add(b, largest, ir_integer(b, key, 1))) : x;
  }
  if (type_is_half(element))
    x = ir_convert(b, "arith.extf", x, type_widened(element));
  MlirValue bits = ir_convert(b, "arith.bitcast", x, key);
  MlirValue magnitude = ir_binary(b, "arith.andi", bits, largest);
  MlirValue is_negative = ir_compare(b, COMPARE_LT, bits, zero, false);
  MlirValue number = ir_select(b, is_negative, ir_sub(b, zero, magnitude), magnitude);
  return ir_select(b, ir_compare(b, COMPARE_NE, x, x, false), largest, number);
}

static void lower_argsort(Formula *f) {
  MlirContext context = f->node->context;
  MlirType element = node_element(f->node, 0);
  MlirType key = mlirIntegerTypeGet(context, element_bytes(element) == 8 ? 64 : 32);
  Stage *s = stage_for_step(f, "keys", tensor_type(node_shape(f->node, 0), key), NULL, NULL);
  MlirValue number = sort_key(s->b, stage_read(s, f->operands[0], s->at), element, key);
  if (node_flag(f->node, "descending", false))
    number = ir_binary(s->b, "arith.xori", number, ir_integer(s->b, key, -1));
  MlirValue keys = stage_finish(s, number).storage;
  formula_finish_with(
      f, IR_VALUE(f->lowering->b, "te.argsort", OPERANDS(keys),
                  RESULT(type_without_layout(f->result_type)),
                  ATTRIBUTES({"axis", int_attribute(context, ordered_axis(f->node))})));
}

#define AXIS_DEF {"axis", ATTRIBUTE_INT, true, "The dimension; the last by default."}

static const GraphOp ops[] = {
    {OPERATOR("cumulative",
              .summary = "Reduces each element with all before it along one dimension, in linear "
                         "time. Floats are combined in blocks, not from left to right.",
              .example = "%y = graph.cumulative %x {axis = 1} : tensor<4x100xf32>", .operands = "x",
              ATTRIBUTE_DEFS(AXIS_DEF, {"reduction", ATTRIBUTE_STRING, true,
                                        "`add` (the default), `mul` or `log_add_exp`."})),
     .fusion = FUSION_OPAQUE, .elements = ELEMENTS_NUMBERS, .infer = infer_cumulative,
     .lower = lower_cumulative},
    {OPERATOR(
         "argsort",
         .summary = "The positions, as i64, of the elements along one dimension in sorted "
                    "order. Equal ones keep their order, and NaN is the largest. A row of n "
                    "takes at most n log(count) steps.",
         .example = "%at = graph.argsort %x {descending = true, count = 5} : tensor<4x100xf32>",
         .operands = "x",
         ATTRIBUTE_DEFS(AXIS_DEF, {"descending", ATTRIBUTE_BOOL, true, "Put the largest first."},
                        {"count", ATTRIBUTE_INT, true, "How many to give; all by default."})),
     .fusion = FUSION_OPAQUE, .infer = infer_argsort, .lower = lower_argsort},
};

const OpTable ordering_ops = OP_TABLE(ops);
