// Gives conv_integer and matmul_integer the operands of a dot-product instruction.
//
// One on bytes cannot subtract a zero point, so the padding is stored, and the zero point times the
// sum of the weights is subtracted afterwards. One on 16 bits takes both operands less theirs.
#include "passes/graph/packed/packer.h"

#include "schedule/intrinsics/dot_products.h"
#include "support/integer.h"

#include <math.h>

enum { INPUT, WEIGHT, INPUT_ZERO, WEIGHT_ZERO };
enum { LARGEST_RANK = 5 }; // of a convolution: a volume

typedef struct {
  Packer *packer;
  Builder *b;
  MlirOperation op;
  const DotProduct *dot;
  bool convolves;
  MlirValue input, weight;
  MlirValue zero;  // that the input still has, as a scalar of its type; null for 0
  int output_axis; // of the weight
} Product;

static MlirValue along_first_axis(Builder *b, MlirValue x, int rank) {
  Shape shape = {rank, {shape_elements(value_shape(x))}};
  for (int d = 1; d < rank; d++)
    shape.dims[d] = 1;
  return graph_reshape(b, x, shape);
}

static MlirValue scalar_of(Builder *b, int64_t value, MlirType element) {
  return numbers_constant(b, numbers_scalar(b->arena, (double)value), element);
}

// `value` may be null.
static MlirValue padded(Builder *b, MlirValue x, const int64_t *pads, MlirValue value) {
  int count = 2 * value_shape(x).rank;
  bool changes = false;
  for (int i = 0; i < count; i++)
    changes |= pads[i] != 0;
  if (!changes)
    return x;
  return GRAPH_VALUE(b, "graph.pad", .operands = (MlirValue[]){x, value},
                     .operand_count = value.ptr ? 2 : 1,
                     ATTRIBUTES({"pads", ints_attribute(b->context, pads, count)}));
}

static int64_t missing_from_multiple(int64_t size, int64_t unit) {
  return (ceil_div(size, unit) * unit) - size;
}

static MlirValue rounded_up(Builder *b, MlirValue x, int axis, int64_t unit) {
  Shape shape = value_shape(x);
  int64_t pads[2 * MAX_RANK] = {0};
  pads[shape.rank + axis] = missing_from_multiple(shape.dims[axis], unit);
  return padded(b, x, pads, NO_VALUE);
}

// Null when it is absent or known to be 0.
static MlirValue zero_point_of(const Packer *p, MlirOperation op, int operand) {
  if (op_operand_count(op) <= operand)
    return NO_VALUE;
  Numbers known = known_numbers(p, op_operand(op, operand));
  return known.values && numbers_all_equal(known, 0) ? NO_VALUE : op_operand(op, operand);
}

// Weights stay bytes if they can: widening one as it is loaded keeps no multiplier busy.
static const DotProduct *choose_dot(const Packer *p, MlirOperation op) {
  const DotProduct *dot = NULL;
  if (!type_is_unsigned(element_of(value_type(op_operand(op, WEIGHT)))) &&
      !zero_point_of(p, op, WEIGHT_ZERO).ptr) {
    dot = dot_product_for(p->target, NPUC_UINT8, NPUC_INT8);
    if (!dot)
      dot = dot_product_for(p->target, NPUC_INT8, NPUC_INT8);
    if (!dot)
      dot = dot_product_for(p->target, NPUC_INT16, NPUC_INT8);
  }
  return dot ? dot : dot_product_for(p->target, NPUC_INT16, NPUC_INT16);
}

//===--- Element types ---===//

static MlirValue widened_less(Builder *b, MlirValue x, MlirValue zero) {
  MlirValue wide = cast_to(b, x, signed_type(b, 16));
  if (!zero.ptr)
    return wide;
  return GRAPH_VALUE(b, "graph.sub", OPERANDS(wide, cast_to(b, zero, signed_type(b, 16))));
}

// All products share it, and it can join the kernel that makes the bytes.
static MlirValue centred_input(Product *product) {
  Packer *p = product->packer;
  MlirValue x = product->input;
  Numbers zero = product->zero.ptr ? known_numbers(p, op_operand(product->op, INPUT_ZERO))
                                   : numbers_scalar(p->arena, 0);
  const Centred *known = map_get(&p->centred, x.ptr);
  if (!zero.values || (known && known->zero_point != (int64_t)*zero.values))
    return widened_less(product->b, x, product->zero);
  if (known)
    return known->value;
  Builder b = value_definition(x).ptr ? builder_after(product->b, value_definition(x))
                                      : builder_at_start(product->b, mlirBlockArgumentGetOwner(x));
  Centred *centred = ARENA_NEW(p->arena, Centred, 1);
  centred->zero_point = (int64_t)*zero.values;
  centred->value = widened_less(
      &b, x,
      centred->zero_point ? scalar_of(&b, centred->zero_point, signed_type(&b, 16)) : NO_VALUE);
  map_put(p->arena, &p->centred, x.ptr, centred);
  return centred->value;
}

// Moves bytes by 128 into the range of the other signedness.
static MlirValue with_other_sign(Builder *b, MlirValue x, MlirType element) {
  MlirValue distance =
      scalar_of(b, type_is_unsigned(element) ? INT8_MIN : -INT8_MIN, signed_type(b, 16));
  return cast_to(b, widened_less(b, x, distance), element);
}

static void convert_operands(Product *product) {
  Builder *b = product->b;
  MlirType own = element_of(value_type(product->input));
  MlirType wanted = element_from_code(b->context, product->dot->left);
  if (product->dot->left == NPUC_INT16) {
    product->input = centred_input(product);
    product->zero = NO_VALUE;
  } else if (!mlirTypeEqual(own, wanted)) {
    product->input = with_other_sign(b, product->input, wanted);
    product->zero =
        with_other_sign(b, product->zero.ptr ? product->zero : scalar_of(b, 0, own), wanted);
    Numbers known = op_operand_count(product->op) > INPUT_ZERO
                        ? known_numbers(product->packer, op_operand(product->op, INPUT_ZERO))
                        : (Numbers){0};
    if (known.values && *known.values == (type_is_unsigned(own) ? -INT8_MIN : INT8_MIN))
      product->zero = NO_VALUE;
  }
  if (product->dot->right != NPUC_INT16)
    return;
  MlirValue zero = zero_point_of(product->packer, product->op, WEIGHT_ZERO);
  if (zero.ptr && product->convolves)
    zero = along_first_axis(b, zero, value_shape(product->weight).rank);
  product->weight = widened_less(b, product->weight, zero);
}

// The zero point times each output's sum of weights.
static MlirValue excess_of(const Product *product) {
  Builder *b = product->b;
  Shape shape = value_shape(product->weight);
  int64_t axes[MAX_RANK];
  for (int d = 0; d < shape.rank - 1; d++)
    axes[d] = d + (d >= product->output_axis);
  MlirValue sums =
      GRAPH_VALUE(b, "graph.reduce_sum", OPERANDS(cast_to(b, product->weight, signed_type(b, 32))),
                  ATTRIBUTES({"axes", ints_attribute(b->context, axes, shape.rank - 1)}));
  sums = along_first_axis(b, sums, shape.rank - 1);
  return GRAPH_VALUE(b, "graph.mul", OPERANDS(sums, cast_to(b, product->zero, signed_type(b, 32))));
}

//===--- Layouts ---===//

static MlirValue with_layout(Builder *b, MlirValue x, const Layout *layout) {
  return IR_VALUE(b, "graph.relayout", OPERANDS(x),
                  RESULT(type_with_layout(value_type(x), layout)));
}

// Panels of one vector of outputs, in which each lane has a group along `grouped`.
static MlirValue packed_weight(const Product *product, int grouped) {
  const DotProduct *dot = product->dot;
  int output = product->output_axis, rank = value_shape(product->weight).rank;
  MlirValue weight = rounded_up(product->b, product->weight, output, dot->lanes);
  weight = rounded_up(product->b, weight, grouped, dot->group);
  Layout layout = {.rank = rank, .storage_rank = 1, .digits = {{output, dot->lanes, 0}}};
  for (int i = 0; i < rank; i++) {
    int d = (i + 2) % rank; // the window comes before the channels
    if (d != output && d != grouped)
      layout.digits[layout.storage_rank++] = (Digit){d, 1, 0};
  }
  layout.digits[layout.storage_rank++] = (Digit){grouped, dot->group, 0};
  layout.digits[layout.storage_rank++] = (Digit){output, 1, dot->lanes};
  layout.digits[layout.storage_rank++] = (Digit){grouped, 1, dot->group};
  return with_layout(product->b, weight, &layout);
}

static MlirValue packed_matmul(const Product *product) {
  Builder *b = product->b;
  MlirValue input =
      rounded_up(b, product->input, value_shape(product->input).rank - 1, product->dot->group);
  // An image would otherwise keep its channels last.
  if (value_shape(input).rank > 3)
    input = IR_VALUE(b, "graph.relayout", OPERANDS(input), RESULT(value_type(input)));
  return GRAPH_VALUE(b, "graph.matmul_widening", OPERANDS(input, packed_weight(product, 0)));
}

// An image of a few channels stays in planes, and a group is a piece of the window's row.
static bool groups_along_rows(const Product *product, const Window *window) {
  WindowAxis row = window->axes[window->rank - 1];
  int64_t channels = value_shape(product->input).dims[1], width = row.size;
  int64_t group = product->dot->group;
  return channels % group && row.dilation == 1 &&
         missing_from_multiple(width, group) * channels <=
             missing_from_multiple(channels, group) * width;
}

static MlirValue packed_conv(const Product *product, const Window *window) {
  Builder *b = product->b;
  MlirOperation op = product->op;
  int64_t group = product->dot->group, pads[2 * MAX_RANK] = {0};
  Shape shape = value_shape(product->input);
  bool is_planar = groups_along_rows(product, window);
  bool stores_padding = is_planar || product->zero.ptr;
  for (int i = 0; stores_padding && i < window->rank; i++) {
    pads[2 + i] = window->axes[i].low;
    pads[shape.rank + 2 + i] = window->axes[i].high;
  }
  int grouped = is_planar ? shape.rank - 1 : 1;
  pads[shape.rank + grouped] +=
      missing_from_multiple(is_planar ? window->axes[window->rank - 1].size : shape.dims[1], group);
  MlirValue input = padded(b, product->input, pads, product->zero);
  if (is_planar)
    input = IR_VALUE(b, "graph.relayout", OPERANDS(input), RESULT(value_type(input)));
  MlirValue weight = packed_weight(product, grouped);
  MlirValue sums =
      GRAPH_VALUE(b, "graph.conv_widening", OPERANDS(input, weight),
                  ATTRIBUTES({"strides", op_attribute(op, "strides")},
                             {"pads", stores_padding ? NO_ATTRIBUTE : op_attribute(op, "pads")},
                             {"dilations", op_attribute(op, "dilations")},
                             {"group", op_attribute(op, "group")}));
  // With a layout of its own, the operator keeps those of its operands.
  Layout channels_last = {.rank = shape.rank, .storage_rank = shape.rank, .digits = {{0, 1, 0}}};
  for (int i = 1; i < shape.rank; i++)
    channels_last.digits[i] = (Digit){i + 1 < shape.rank ? i + 1 : 1, 1, 0};
  if (is_planar)
    mlirValueSetType(sums, type_with_layout(value_type(sums), &channels_last));
  return sums;
}

//===--- Winograd's method ---===//

static double product_cycles(const Product *product, double products) {
  // A dot product of pairs is two instructions, which compete for the vector units.
  static const double share_of_peak = 0.75;
  double per_cycle = (double)(product->dot->lanes * product->dot->group *
                              product->packer->target->vector.fma_units);
  return products / per_cycle / share_of_peak;
}

static double winograd_cycles(const Product *product, const Window *window, int64_t tile) {
  // For each point of a tile and each vector; and for weights, which come from far away.
  static const double input_cycles = 1.5, output_cycles = 4, bytes_per_cycle = 5;
  Shape weight = value_shape(product->weight);
  double inputs = (double)weight.dims[1], outputs = (double)weight.dims[0];
  double tiles = (double)value_shape(product->input).dims[0] *
                 (double)ceil_div(window->axes[0].output, tile) *
                 (double)ceil_div(window->axes[1].output, tile);
  double per_point =
      fmax(product_cycles(product, tiles * inputs * outputs),
           inputs * outputs * sizeof(int16_t) / bytes_per_cycle) +
      (tiles * ((inputs * input_cycles) + (outputs * output_cycles)) / (double)product->dot->lanes);
  return (double)((tile + 2) * (tile + 2)) * per_point;
}

// In bytes.
static int64_t winograd_growth(const Product *product, int64_t tile) {
  Shape weight = value_shape(product->weight);
  return (weight.dims[0] * weight.dims[1] * (tile + 2) * (tile + 2) * (int64_t)sizeof(int16_t)) -
         shape_elements(weight);
}

// The side of the fastest tile for which no sum can be too large, or 0 to convolve directly.
static int64_t choose_winograd_tile(const Product *product, const Window *window) {
  static const struct {
    int64_t side;
    double limit;
  } tiles[] = {{2, 0x1p29}, {4, 0x1p25}};
  static const double least_speedup = 1.15;
  Packer *p = product->packer;
  Shape weight = value_shape(product->weight);
  MlirValue bytes = op_operand(product->op, WEIGHT);
  bool applies = window->rank == 2 && product->dot->left == NPUC_INT16 &&
                 product->dot->right == NPUC_INT8 && op_int(product->op, "group", 1) == 1 &&
                 weight.dims[1] % product->dot->group == 0;
  double products = (double)value_shape(product->input).dims[0] * (double)shape_elements(weight);
  for (int i = 0; i < window->rank; i++) {
    WindowAxis axis = window->axes[i];
    applies &= axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
    products *= (double)axis.output;
  }
  if (!applies)
    return 0;
  Numbers sums = numbers_sum_distances(p->arena, bytes, 0, numbers_scalar(p->arena, 0));
  double bound = sums.values ? UINT8_MAX * numbers_largest_magnitude(sums) : INFINITY;
  double least = product_cycles(product, products) / least_speedup;
  int64_t best = 0;
  for (int i = 0; i < COUNT_OF(tiles); i++) {
    double cycles = winograd_cycles(product, window, tiles[i].side);
    if (bound < tiles[i].limit && cycles < least &&
        winograd_growth(product, tiles[i].side) <= p->spare_bytes) {
      least = cycles;
      best = tiles[i].side;
    }
  }
  return best;
}

static MlirValue winograd_conv(const Product *product, int64_t side) {
  Builder *b = product->b;
  product->packer->spare_bytes -= winograd_growth(product, side);
  int64_t lanes = product->dot->lanes, group = product->dot->group;
  MlirAttribute tile = ints_attribute(b->context, (int64_t[]){side, side}, 2);
  MlirValue weight = rounded_up(b, op_operand(product->op, WEIGHT), 0, lanes);
  weight = GRAPH_VALUE(b, "graph.winograd_weight", OPERANDS(weight), ATTRIBUTES({"tile", tile}));
  Layout panels = {
      .rank = 4,
      .storage_rank = 6,
      .digits = {{2, 1, 0}, {3, 1, 0}, {0, lanes, 0}, {1, group, 0}, {0, 1, lanes}, {1, 1, group}}};
  mlirValueSetType(weight, type_with_layout(value_type(weight), &panels));
  return GRAPH_VALUE(b, "graph.winograd_conv", OPERANDS(product->input, weight),
                     ATTRIBUTES({"tile", tile}, {"pads", op_attribute(product->op, "pads")}));
}

//===--- The whole ---===//

static bool has_packed_form(const Product *product) {
  Shape weight = value_shape(product->weight);
  if (!product->dot || (product->zero.ptr && shape_elements(value_shape(product->zero)) != 1))
    return false;
  int64_t groups = op_int(product->op, "group", 1);
  return groups == 1 || (weight.dims[0] / groups % product->dot->lanes == 0 &&
                         weight.dims[1] % product->dot->group == 0);
}

void pack_product(Packer *p, MlirOperation op) {
  Builder b = builder_before(p->builder, op);
  Product product = {p,
                     &b,
                     op,
                     .convolves = op_is(op, "graph.conv_integer"),
                     .input = op_operand(op, INPUT),
                     .weight = op_operand(op, WEIGHT)};
  Shape weight = value_shape(product.weight), result = value_shape(op_result(op, 0));
  if ((product.convolves ? weight.rank > LARGEST_RANK : weight.rank != 2) ||
      !constant_set_has(&p->constants, product.weight))
    return;
  product.output_axis = !product.convolves;
  int64_t outputs = weight.dims[product.output_axis];
  product.dot = choose_dot(p, op);
  product.zero = zero_point_of(p, op, INPUT_ZERO);
  if (!has_packed_form(&product))
    return;
  if (product.zero.ptr)
    product.zero = graph_reshape(&b, product.zero, (Shape){0});
  convert_operands(&product);

  Node node = node_of(p->arena, op);
  Window window = product.convolves ? sliding_window(&node, weight.dims + 2) : (Window){0};
  int64_t tile = product.convolves ? choose_winograd_tile(&product, &window) : 0;
  MlirValue sums = tile                ? winograd_conv(&product, tile)
                   : product.convolves ? packed_conv(&product, &window)
                                       : packed_matmul(&product);
  int64_t surplus[2 * MAX_RANK] = {0};
  surplus[result.rank + (product.convolves ? 1 : result.rank - 1)] =
      -missing_from_multiple(outputs, product.dot->lanes);
  sums = padded(&b, sums, surplus, NO_VALUE);
  if (product.zero.ptr)
    sums = GRAPH_VALUE(&b, "graph.sub", OPERANDS(sums, excess_of(&product)));
  // What reads the old result may be no operator.
  if (type_has_layout(value_type(sums)))
    sums = GRAPH_VALUE(&b, "graph.cast", OPERANDS(sums),
                       ATTRIBUTES({"to", mlirTypeAttrGet(signed_type(&b, 32))}));
  mlirValueReplaceAllUsesOfWith(op_result(op, 0), sums);
}
