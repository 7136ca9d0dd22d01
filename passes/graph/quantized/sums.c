// Computes float tensors as sums of integers that cannot overflow 32 bits. Scales and offsets are
// only noted here; rescale.c applies them, and so rounds once.
#include "passes/graph/quantized/rewriter.h"

#include <math.h>

// Each term of an addition stays below this, which leaves as much again for the offset.
#define LARGEST_TERM 0x1p29
// Up to here it is not worth reading a weight for a closer bound.
#define SMALL_BOUND 0x1p21

static Sum sum_of(Rewriter *r, MlirValue real);

static MlirType i32_type(const Builder *b) { return mlirIntegerTypeGet(b->context, 32); }

static MlirValue widened(Builder *b, MlirValue x) {
  return GRAPH_VALUE(b, "graph.cast", OPERANDS(x),
                     ATTRIBUTES({"to", mlirTypeAttrGet(i32_type(b))}));
}

MlirValue multiplied(Builder *b, MlirValue x, Numbers factors) {
  if (numbers_all_equal(factors, 1))
    return x;
  MlirValue constant = numbers_constant(b, numbers_compact(b->arena, factors), i32_type(b));
  return GRAPH_VALUE(b, "graph.mul", OPERANDS(x, constant));
}

static Sum new_sum(const Builder *b, MlirValue integers, Numbers scale, double bound) {
  return (Sum){.integers = integers,
               .scale = scale,
               .offset = numbers_scalar(b->arena, 0),
               .bound = numbers_scalar(b->arena, bound),
               .location = b->location};
}

// The sum of `terms` stored elements, over `divisor`.
static Sum sum_of_stored(const Builder *b, MlirValue integers, Quantization q, Numbers terms,
                         Numbers divisor) {
  Numbers scale = numbers_new(b->arena, divisor.shape);
  for (int64_t i = 0, count = numbers_count(scale); i < count; i++)
    scale.values[i] = q.scale / divisor.values[i];
  Sum sum = new_sum(b, integers, scale, UINT8_MAX * numbers_largest_magnitude(terms));
  sum.offset = numbers_mul(b->arena, numbers_scaled(b->arena, terms, (double)-q.zero_point), scale);
  return sum;
}

//===--- Convolutions and matrix products ---===//

// An operand whose parameters may differ along one dimension.
typedef struct {
  MlirValue stored;
  Numbers scale, zero_point;
} Operand;

// The dimension along which the numbers vary when they broadcast to `rank`: -1 for none, and `rank`
// for several.
static int varying_axis(Numbers x, int rank) {
  if (!x.shape.rank)
    return -1;
  return x.shape.dims[0] == numbers_count(x) ? rank - x.shape.rank : rank;
}

static Numbers along_axis(Numbers x, int axis, int rank) {
  if (!x.shape.rank)
    return x;
  x.shape = (Shape){rank - axis, {numbers_count(x)}};
  for (int d = 1; d < x.shape.rank; d++)
    x.shape.dims[d] = 1;
  return x;
}

static bool varies_only_along(Numbers x, int axis, int rank) {
  return x.values && (!x.shape.rank || varying_axis(x, rank) == axis);
}

// `axis` is the dimension along which the parameters may vary, or -1.
static Operand operand_of(Rewriter *r, MlirValue real, int axis) {
  Source source = source_of(r, real);
  if (source.stored.ptr)
    return (Operand){source.stored, numbers_scalar(r->arena, source.quantization.scale),
                     numbers_scalar(r->arena, (double)source.quantization.zero_point)};
  MlirOperation transpose = value_definition(real), op = transpose;
  int rank = value_shape(real).rank, stored_axis = axis;
  if (axis >= 0 && op_is(transpose, "graph.transpose")) {
    IntList order = attribute_ints(r->arena, op_attribute(transpose, "perm"));
    stored_axis = order.count ? (int)(order.items[axis] + rank) % rank : rank - 1 - axis;
    op = value_definition(op_operand(transpose, 0));
  }
  if (!op_is(op, "graph.dequantize") || !shape_elements(value_shape(real)))
    return (Operand){0};
  Operand x = {op_operand(op, 0), constant_numbers(r, op_operand(op, 1)),
               constant_numbers(r, op_operand(op, 2))};
  if (!type_is_byte(element_of(value_type(x.stored))) ||
      !varies_only_along(x.scale, stored_axis, rank) ||
      !varies_only_along(x.zero_point, stored_axis, rank))
    return (Operand){0};
  if (!op_same(op, transpose)) {
    Builder b = builder_before(r->builder, transpose);
    x.stored = rebuild(&b, transpose, &x.stored, 1);
  }
  return (Operand){x.stored, along_axis(x.scale, axis, rank), along_axis(x.zero_point, axis, rank)};
}

// How far an element can be from its zero point.
static double reach(Arena *arena, Operand x) {
  double low = lowest_byte(element_of(value_type(x.stored)));
  Numbers centred = numbers_add(arena, x.zero_point, numbers_scalar(arena, -low - 127.5));
  return numbers_largest_magnitude(centred) + 127.5;
}

static MlirValue zero_point_constant(Builder *b, Operand x) {
  Numbers zero = along_axis(x.zero_point, 0, 1);
  return numbers_constant(b, zero, element_of(value_type(x.stored)));
}

static MlirValue integer_product(Builder *b, MlirOperation op, Operand x, Operand w) {
  ValueList operands = {0};
  VEC_PUSH(b->arena, &operands, x.stored);
  VEC_PUSH(b->arena, &operands, w.stored);
  bool is_asymmetric = !numbers_all_equal(w.zero_point, 0);
  if (is_asymmetric || !numbers_all_equal(x.zero_point, 0))
    VEC_PUSH(b->arena, &operands, zero_point_constant(b, x));
  if (is_asymmetric)
    VEC_PUSH(b->arena, &operands, zero_point_constant(b, w));
  if (op_is(op, "graph.matmul"))
    return GRAPH_VALUE(b, "graph.matmul_integer", OPERAND_LIST(operands));
  return GRAPH_VALUE(b, "graph.conv_integer", OPERAND_LIST(operands),
                     ATTRIBUTES({"strides", op_attribute(op, "strides")},
                                {"pads", op_attribute(op, "pads")},
                                {"dilations", op_attribute(op, "dilations")},
                                {"group", op_attribute(op, "group")}));
}

static Sum product_sum(Rewriter *r, Builder *b, MlirOperation op) {
  Shape left = value_shape(op_operand(op, 0)), right = value_shape(op_operand(op, 1));
  int rank = value_shape(op_result(op, 0)).rank;
  bool convolves = op_is(op, "graph.conv"), has_columns = convolves || right.rank > 1;
  int row_axis = !convolves && has_columns ? left.rank - 2 : -1;
  int weight_axis = convolves ? 0 : has_columns ? right.rank - 1 : -1;
  Operand x = operand_of(r, op_operand(op, 0), row_axis);
  Operand w = operand_of(r, op_operand(op, 1), weight_axis);
  if (!x.stored.ptr || !w.stored.ptr)
    return (Sum){0};
  int channel_axis = convolves ? 1 : rank - 1;
  int64_t terms = convolves ? shape_elements(right) / right.dims[0] : left.dims[left.rank - 1];
  Sum sum = new_sum(b, integer_product(b, op, x, w),
                    numbers_mul(r->arena, x.scale, along_axis(w.scale, channel_axis, rank)),
                    (double)terms * reach(r->arena, x) * reach(r->arena, w));
  if (*sum.bound.values > SMALL_BOUND && has_columns && is_constant(r, op_operand(op, 1))) {
    Numbers weights = numbers_sum_distances(r->arena, w.stored, weight_axis, w.zero_point);
    if (weights.values)
      sum.bound =
          numbers_scaled(r->arena, along_axis(weights, channel_axis, rank), reach(r->arena, x));
  }
  return sum;
}

static Sum transposed_sum(Rewriter *r, Builder *b, MlirOperation op) {
  Source source = source_of(r, op_operand(op, 0));
  Operand w = operand_of(r, op_operand(op, 1), 1);
  if (!source.stored.ptr || !w.stored.ptr || !is_constant(r, op_operand(op, 1)))
    return (Sum){0};
  Shape weight = value_shape(w.stored), result = value_shape(op_result(op, 0));
  Numbers scale = numbers_new(r->arena, (Shape){1, {result.dims[1]}});
  for (int64_t i = 0; i < result.dims[1]; i++)
    scale.values[i] = source.quantization.scale * w.scale.values[i % numbers_count(w.scale)];
  double terms = (double)shape_elements(weight) / (double)result.dims[1];
  return new_sum(b, convolve_phases(b, op, source, w.stored, w.zero_point),
                 numbers_compact(r->arena, along_axis(scale, 1, result.rank)),
                 terms * reach(r->arena, operand_of(r, op_operand(op, 0), -1)) *
                     reach(r->arena, w));
}

//===--- Means ---===//

static Sum pool_sum(Rewriter *r, Builder *b, MlirOperation op) {
  Source x = source_of(r, op_operand(op, 0));
  if (!x.stored.ptr)
    return (Sum){0};
  MlirValue sums = GRAPH_VALUE(b, "graph.sum_pool", OPERANDS(x.stored),
                               ATTRIBUTES({"kernel_shape", op_attribute(op, "kernel_shape")},
                                          {"strides", op_attribute(op, "strides")},
                                          {"pads", op_attribute(op, "pads")},
                                          {"dilations", op_attribute(op, "dilations")},
                                          {"ceil_mode", op_attribute(op, "ceil_mode")}));
  Node node = node_of(r->arena, op);
  return sum_of_stored(b, sums, x.quantization, pool_taps(r->arena, op, false),
                       pool_taps(r->arena, op, node_flag(&node, "count_include_pad", false)));
}

// A reduction over spatial dimensions alone is a pool.
static MlirValue reduced_integers(Builder *b, MlirOperation op, MlirValue stored) {
  Node node = node_of(b->arena, op);
  Shape input = value_shape(stored), result = value_shape(op_result(op, 0));
  IntList axes = node_axes(&node, "axes", input.rank, input.rank);
  int64_t window[MAX_RANK];
  for (int d = 0; d < input.rank; d++)
    window[d] = 1;
  for (int i = 0; i < axes.count; i++)
    window[axes.items[i]] = input.dims[axes.items[i]];
  if (input.rank < 3 || window[0] > 1 || window[1] > 1)
    return GRAPH_VALUE(
        b, "graph.reduce_sum", OPERANDS(widened(b, stored)),
        ATTRIBUTES({"axes", op_attribute(op, "axes")}, {"keepdims", op_attribute(op, "keepdims")}));
  MlirValue sums = GRAPH_VALUE(
      b, "graph.sum_pool", OPERANDS(stored),
      ATTRIBUTES({"kernel_shape", ints_attribute(b->context, window + 2, input.rank - 2)}));
  return result.rank == input.rank ? sums : graph_reshape(b, sums, result);
}

static Sum reduction_sum(Rewriter *r, Builder *b, MlirOperation op) {
  Source x = source_of(r, op_operand(op, 0));
  if (!x.stored.ptr)
    return (Sum){0};
  int64_t count =
      shape_elements(value_shape(x.stored)) / shape_elements(value_shape(op_result(op, 0)));
  Numbers terms = numbers_scalar(r->arena, (double)count);
  return sum_of_stored(b, reduced_integers(b, op, x.stored), x.quantization, terms,
                       op_is(op, "graph.reduce_mean") ? terms : numbers_scalar(r->arena, 1));
}

//===--- With constants ---===//

// sum * factor + addend, where the op keeps the shape of the sum.
static Sum transformed(const Builder *b, MlirOperation op, Sum sum, Numbers factor,
                       Numbers addend) {
  if (!sum.integers.ptr || !factor.values || !addend.values ||
      !shape_equal(value_shape(sum.integers), value_shape(op_result(op, 0))))
    return (Sum){0};
  sum.scale = numbers_mul(b->arena, sum.scale, factor);
  sum.offset = numbers_add(b->arena, numbers_mul(b->arena, sum.offset, factor), addend);
  sum.error *= numbers_largest_magnitude(factor);
  sum.location = location_fuse(sum.location, b->location);
  return sum;
}

Sum operand_sum(Rewriter *r, Builder *b, MlirValue real) {
  Source x = source_of(r, real);
  if (!x.stored.ptr)
    return sum_of(r, real);
  Numbers one = numbers_scalar(r->arena, 1);
  return sum_of_stored(b, widened(b, x.stored), x.quantization, one, one);
}

static Sum sum_with_constant(Rewriter *r, Builder *b, MlirOperation op, int constant_side) {
  Sum sum = operand_sum(r, b, op_operand(op, 1 - constant_side));
  Numbers c = sum.integers.ptr ? numbers_of(r->arena, op_operand(op, constant_side)) : (Numbers){0};
  if (!c.values || (op_is(op, "graph.div") && !constant_side))
    return (Sum){0};
  if (op_is(op, "graph.add"))
    return transformed(b, op, sum, numbers_scalar(r->arena, 1), c);
  if (op_is(op, "graph.sub")) {
    double sign = constant_side ? 1 : -1;
    return transformed(b, op, sum, numbers_scalar(r->arena, sign),
                       numbers_scaled(r->arena, c, -sign));
  }
  for (int64_t i = 0; op_is(op, "graph.div") && i < numbers_count(c); i++)
    c.values[i] = 1 / c.values[i];
  return transformed(b, op, sum, c, numbers_scalar(r->arena, 0));
}

static Sum normalized_sum(Rewriter *r, Builder *b, MlirOperation op) {
  enum { SCALE = 1, BIAS, MEAN, VARIANCE, END };
  Sum sum = operand_sum(r, b, op_operand(op, 0));
  Numbers x[END];
  for (int i = SCALE; i < END; i++) {
    x[i] = sum.integers.ptr ? constant_numbers(r, op_operand(op, i)) : (Numbers){0};
    if (!x[i].values)
      return (Sum){0};
  }
  Node node = node_of(r->arena, op);
  Shape channels = value_shape(op_operand(op, SCALE));
  Numbers factor = numbers_new(r->arena, channels), addend = numbers_new(r->arena, channels);
  for (int64_t c = 0; c < channels.dims[0]; c++) {
    double variance =
        numbers_at(x[VARIANCE], channels, c) + node_float(&node, "epsilon", DEFAULT_EPSILON);
    factor.values[c] = numbers_at(x[SCALE], channels, c) / sqrt(variance);
    addend.values[c] =
        numbers_at(x[BIAS], channels, c) - (numbers_at(x[MEAN], channels, c) * factor.values[c]);
  }
  int rank = node_shape(&node, 0).rank;
  return transformed(b, op, sum, along_axis(factor, 1, rank), along_axis(addend, 1, rank));
}

//===--- Of two tensors ---===//

static MlirValue centred(Builder *b, Source x) {
  MlirValue wide = widened(b, x.stored);
  if (!x.quantization.zero_point)
    return wide;
  return GRAPH_VALUE(b, "graph.add",
                     OPERANDS(wide, integer_constant(b, i32_type(b), -x.quantization.zero_point)));
}

static Sum elementwise_product(Rewriter *r, Builder *b, MlirOperation op) {
  Source x = source_of(r, op_operand(op, 0)), y = source_of(r, op_operand(op, 1));
  if (!x.stored.ptr || !y.stored.ptr)
    return (Sum){0};
  MlirValue left = centred(b, x), right = centred(b, y);
  return new_sum(b, GRAPH_VALUE(b, "graph.mul", OPERANDS(left, right)),
                 numbers_scalar(r->arena, x.quantization.scale * y.quantization.scale),
                 UINT8_MAX * UINT8_MAX);
}

// Writes two scales as whole multiples of one unit, which it returns. The unit is the scale of the
// larger term over a power of two, so that scales which are powers of two give only such factors.
static double common_unit(const double *scales, const double *bounds, double *factors) {
  int larger = fabs(scales[1]) * bounds[1] > fabs(scales[0]) * bounds[0];
  int room = ilogb(fmax(LARGEST_TERM / fmax(bounds[larger], 1), 1));
  double unit = scales[larger] == 0 ? 1 : ldexp(fabs(scales[larger]), -room);
  for (int i = 0; i < 2; i++)
    factors[i] = bounds[i] == 0 ? 0 : round(scales[i] / unit);
  for (; room && fmod(factors[0], 2) == 0 && fmod(factors[1], 2) == 0; room--) {
    factors[0] /= 2;
    factors[1] /= 2;
    unit *= 2;
  }
  return unit;
}

static Sum added(Builder *b, const Sum *terms, bool subtracts) {
  Shape shape = joint_shape(joint_shape(terms[0].scale.shape, terms[0].bound.shape),
                            joint_shape(terms[1].scale.shape, terms[1].bound.shape));
  Numbers factors[] = {numbers_new(b->arena, shape), numbers_new(b->arena, shape)};
  Sum sum = {.scale = numbers_new(b->arena, shape),
             .offset = numbers_add(b->arena, terms[0].offset,
                                   numbers_scaled(b->arena, terms[1].offset, subtracts ? -1 : 1)),
             .bound = numbers_new(b->arena, shape),
             .location = b->location};
  for (int64_t at = 0, count = shape_elements(shape); at < count; at++) {
    double scales[2], bounds[2], whole[2], error = terms[0].error + terms[1].error;
    for (int i = 0; i < 2; i++) {
      scales[i] = numbers_at(terms[i].scale, shape, at);
      bounds[i] = numbers_at(terms[i].bound, shape, at);
    }
    double unit = sum.scale.values[at] = common_unit(scales, bounds, whole);
    for (int i = 0; i < 2; i++) {
      factors[i].values[at] = whole[i];
      sum.bound.values[at] += fabs(whole[i]) * bounds[i];
      error += fabs((whole[i] * unit) - scales[i]) * bounds[i];
    }
    if (!(sum.bound.values[at] <= INT32_MAX))
      return (Sum){.overflows = true};
    sum.error = fmax(sum.error, error);
  }
  MlirValue left = multiplied(b, terms[0].integers, factors[0]);
  MlirValue right = multiplied(b, terms[1].integers, factors[1]);
  sum.integers = GRAPH_VALUE(b, subtracts ? "graph.sub" : "graph.add", OPERANDS(left, right));
  return sum;
}

static Sum arithmetic_sum(Rewriter *r, Builder *b, MlirOperation op) {
  for (int side = 1; side >= 0; side--)
    if (is_constant(r, op_operand(op, side)))
      return sum_with_constant(r, b, op, side);
  if (op_is(op, "graph.mul"))
    return elementwise_product(r, b, op);
  Sum terms[2];
  for (int i = 0; i < COUNT_OF(terms); i++) {
    terms[i] = operand_sum(r, b, op_operand(op, i));
    if (!terms[i].integers.ptr)
      return (Sum){0};
  }
  return op_is(op, "graph.div") ? (Sum){0} : added(b, terms, op_is(op, "graph.sub"));
}

static const struct {
  const char *op;
  Sum (*find)(Rewriter *r, Builder *b, MlirOperation op);
} finders[] = {
    {"graph.conv", product_sum},
    {"graph.matmul", product_sum},
    {"graph.average_pool", pool_sum},
    {"graph.reduce_mean", reduction_sum},
    {"graph.reduce_sum", reduction_sum},
    {"graph.add", arithmetic_sum},
    {"graph.sub", arithmetic_sum},
    {"graph.mul", arithmetic_sum},
    {"graph.div", arithmetic_sum},
    {"graph.batch_norm", normalized_sum},
    {"graph.conv_transpose", transposed_sum},
};

bool op_may_be_sum(MlirOperation op) {
  for (int i = 0; i < COUNT_OF(finders); i++)
    if (op_is(op, finders[i].op))
      return true;
  return false;
}

static Sum find_sum(Rewriter *r, MlirOperation op) {
  Builder b = builder_before(r->builder, op);
  for (int i = 0; i < COUNT_OF(finders); i++)
    if (op_is(op, finders[i].op))
      return finders[i].find(r, &b, op);
  return (Sum){0};
}

static bool is_sound(Sum sum) {
  return sum.integers.ptr && numbers_largest_magnitude(sum.bound) <= INT32_MAX &&
         isfinite(numbers_largest_magnitude(sum.scale)) &&
         isfinite(numbers_largest_magnitude(sum.offset));
}

static Sum sum_of(Rewriter *r, MlirValue real) {
  const Sum *known = map_get(&r->sums, real.ptr);
  if (known)
    return *known;
  Sum sum = {0};
  if (shape_elements(value_shape(real)) && graph_op(value_definition(real)) &&
      r->depth < MAX_DEPTH) {
    r->depth++;
    sum = find_sum(r, value_definition(real));
    r->depth--;
  }
  if (!is_sound(sum))
    sum = (Sum){.overflows = sum.overflows || sum.integers.ptr};
  map_put(r->arena, &r->sums, real.ptr, arena_copy(r->arena, &sum, 1, sizeof sum));
  return sum;
}
