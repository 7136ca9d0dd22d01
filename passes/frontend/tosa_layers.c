// The TOSA ops that take more than one graph operator. Images are NHWC there and NCHW here, so each
// layer stands between two transposes, which cancel against those of its neighbours.
#include "passes/frontend/raiser.h"

#include <math.h>

static MlirType result_element(Raiser *r) {
  return raised_element(r, value_type(op_result(r->op, 0)));
}

static MlirType integer_type(const Raiser *r, unsigned bits) {
  return mlirIntegerTypeGet(r->b.context, bits);
}

static bool has_flag(const Raiser *r, const char *name) {
  return mlirBoolAttrGetValue(op_attribute(r->op, name));
}

static bool is_zero(MlirValue x) {
  double number;
  return uniform_number(x, &number) && number == 0;
}

// For moving the last dimension to be the second, or else the second to be the last.
static int source_dimension(int d, int rank, bool to_front) {
  if (!d)
    return 0;
  if (to_front)
    return d == 1 ? rank - 1 : d - 1;
  return d == rank - 1 ? 1 : d + 1;
}

static MlirValue move_channels(Raiser *r, MlirValue x, bool to_front) {
  IntList order = {0};
  for (int d = 0, rank = value_shape(x).rank; d < rank; d++)
    VEC_PUSH(r->b.arena, &order, source_dimension(d, rank, to_front));
  return raise_transpose(r, x, order);
}

static MlirValue channels_first(Raiser *r, MlirValue x) { return move_channels(r, x, true); }
static MlirValue channels_last(Raiser *r, MlirValue x) { return move_channels(r, x, false); }

// TOSA has the two sides of each dimension together.
static IntList graph_pads(Raiser *r, IntList pairs, int64_t sign) {
  IntList pads = {0};
  for (int side = 0; side < 2; side++)
    for (int i = side; i < pairs.count; i += 2)
      VEC_PUSH(r->b.arena, &pads, pairs.items[i] == INT64_MIN ? INT64_MIN : sign * pairs.items[i]);
  return pads;
}

static MlirAttribute list_of(Raiser *r, const char *name) {
  return raise_list(r, raised_array(r, name));
}

static MlirValue scalar_operand(Raiser *r, int operand) {
  return raise_reshape(r, raised_operand(r, operand), (Shape){0});
}

static MlirValue less_zero_point(Raiser *r, MlirValue x, MlirValue zero, MlirType element) {
  x = raise_cast(r, x, element);
  return is_zero(zero) ? x : RAISE(r, "graph.sub", OPERANDS(x, raise_cast(r, zero, element)));
}

//===--- Products ---===//

// The zero points are the op's last two operands. `spec` has the name and the attributes.
static MlirValue product(Raiser *r, OpSpec spec, MlirValue x, MlirValue w) {
  int count = op_operand_count(r->op);
  MlirValue operands[] = {x, w, scalar_operand(r, count - 2), scalar_operand(r, count - 1)};
  MlirType element = result_element(r);
  const char *integer_name = arena_printf(r->b.arena, "%s_integer", spec.name);
  spec.operands = operands;
  spec.operand_count = 2;
  if (element_bytes(value_element(x)) == 1 && element_bytes(value_element(w)) == 1 &&
      element_code(element) == NPUC_INT32 && graph_op_named(integer_name)) {
    spec.name = integer_name;
    spec.operand_count = is_zero(operands[3]) ? 2 + !is_zero(operands[2]) : 4;
  } else {
    for (int i = 0; i < 2; i++)
      operands[i] = less_zero_point(r, operands[i], operands[2 + i], element);
  }
  return raise_operator(r, spec);
}

static MlirValue with_bias(Raiser *r, MlirValue y) {
  MlirValue bias = raise_cast(r, raised_operand(r, 2), result_element(r));
  y = channels_last(r, y);
  return is_zero(bias) ? y : RAISE(r, "graph.add", OPERANDS(y, bias));
}

static MlirValue convolve(Raiser *r, MlirValue w, int64_t groups) {
  MlirAttribute pads = raise_list(r, graph_pads(r, raised_array(r, "pad"), 1));
  OpSpec spec = {"graph.conv", ATTRIBUTES({"strides", list_of(r, "stride")},
                                          {"dilations", list_of(r, "dilation")}, {"pads", pads},
                                          {"group", int_attribute(r->b.context, groups)})};
  return with_bias(r, product(r, spec, channels_first(r, raised_operand(r, 0)), w));
}

static MlirValue conv(Raiser *r) { return convolve(r, channels_first(r, raised_operand(r, 1)), 1); }

static MlirValue depthwise_conv(Raiser *r) {
  MlirValue w = raise_transpose(r, raised_operand(r, 1), INT_LIST(2, 3, 0, 1));
  Shape own = value_shape(w),
        filter = {4, {own.dims[0] * own.dims[1], 1, own.dims[2], own.dims[3]}};
  return convolve(r, raise_reshape(r, w, filter), own.dims[0]);
}

static MlirValue transpose_conv(Raiser *r) {
  MlirValue w = raise_transpose(r, raised_operand(r, 1), INT_LIST(3, 0, 1, 2));
  MlirAttribute pads = raise_list(r, graph_pads(r, raised_array(r, "out_pad"), -1));
  OpSpec spec = {"graph.conv_transpose",
                 ATTRIBUTES({"strides", list_of(r, "stride")}, {"pads", pads})};
  return with_bias(r, product(r, spec, channels_first(r, raised_operand(r, 0)), w));
}

static MlirValue matmul(Raiser *r) {
  MlirValue a = raised_operand(r, 0), b = raised_operand(r, 1);
  Shape shape = value_shape(b);
  // One matrix is how TOSA writes a weight.
  if (shape.dims[0] == 1)
    b = raise_reshape(r, b, (Shape){2, {shape.dims[1], shape.dims[2]}});
  return product(r, (OpSpec){.name = "graph.matmul"}, a, b);
}

//===--- Scaling ---===//

typedef struct {
  MlirValue x, bias, multiplier, shift, zero; // x and the bias are i32
  bool rounds_twice;
  MlirType element;
} Scaling;

// A tensor that broadcasts to an NHWC image, as one that broadcasts to the NCHW image.
static MlirValue parameter_first(Raiser *r, MlirValue x, int rank) {
  Shape own = value_shape(x), shape = {.rank = rank};
  for (int d = 0; d < rank; d++)
    shape.dims[d] = d < rank - own.rank ? 1 : own.dims[d - (rank - own.rank)];
  return own.rank ? channels_first(r, raise_reshape(r, x, shape)) : x;
}

// Null unless `x` is what channels_last gave.
static MlirValue layer_result(Raiser *r, MlirValue x) {
  MlirOperation op = value_definition(x);
  if (!op_is(op, "graph.transpose"))
    return NO_VALUE;
  IntList order = attribute_ints(r->b.arena, op_attribute(op, "perm"));
  for (int d = 0; d < order.count; d++)
    if (order.items[d] != source_dimension(d, order.count, false))
      return NO_VALUE;
  return order.count > 2 ? op_operand(op, 0) : NO_VALUE;
}

static MlirValue scaled(Raiser *r, Scaling s) {
  MlirContext context = r->b.context;
  // No transpose may come between a layer and its scaling, since i32 cannot leave an NPU.
  MlirValue layer = r->failed ? NO_VALUE : layer_result(r, s.x);
  if (layer.ptr) {
    s.x = layer;
    s.bias = parameter_first(r, s.bias, value_shape(layer).rank);
    s.multiplier = parameter_first(r, s.multiplier, value_shape(layer).rank);
    s.shift = parameter_first(r, s.shift, value_shape(layer).rank);
    return channels_last(r, scaled(r, s));
  }
  IntList zero;
  if (element_bytes(s.element) == 1 && raised_known(r, s.zero, &zero))
    return RAISE(
        r, "graph.requantize",
        OPERANDS(s.x, s.bias, raise_cast(r, s.multiplier, integer_type(r, 32)), s.shift),
        ATTRIBUTES({"to", mlirTypeAttrGet(s.element)},
                   {"zero_point", int_attribute(context, zero.items[0])},
                   {"double_round", s.rounds_twice ? mlirBoolAttrGet(context, 1) : NO_ATTRIBUTE}));
  MlirValue y = is_zero(s.bias) ? s.x : RAISE(r, "graph.add", OPERANDS(s.x, s.bias));
  y = raise_scaling(r, y, s.multiplier, s.shift, s.rounds_twice);
  y = RAISE(r, "graph.add", OPERANDS(y, raise_cast(r, s.zero, value_element(y))));
  int64_t bits = 8 * element_bytes(s.element);
  if (bits > 32)
    return raise_error(r, "scales to %s; it takes integers of up to 32 bits",
                       type_text(r->b.arena, s.element));
  int64_t least = type_is_unsigned(s.element) ? 0 : -((int64_t)1 << (bits - 1));
  y = RAISE(r, "graph.clip", OPERANDS(y),
            ATTRIBUTES({"min", int_attribute(context, least)},
                       {"max", int_attribute(context, least + ((int64_t)1 << bits) - 1)}));
  return raise_cast(r, y, s.element);
}

static bool shifts_beyond_31(Raiser *r, MlirValue shift) {
  IntList known;
  if (!raised_known(r, shift, &known))
    return true;
  for (int i = 0; i < known.count; i++)
    if (known.items[i] > 31)
      return true;
  return false;
}

// The flags say whether the integers are unsigned, whatever their type.
static MlirValue with_sign(Raiser *r, MlirValue x, const char *flag) {
  return has_flag(r, flag) ? raise_unsigned(r, x) : raise_cast(r, x, value_scalar_type(x));
}

static MlirValue rescale(Raiser *r) {
  MlirType i32 = integer_type(r, 32);
  MlirValue x = with_sign(r, raised_operand(r, 0), "input_unsigned");
  MlirValue zero = with_sign(r, scalar_operand(r, 3), "input_unsigned");
  if (element_bytes(value_element(x)) > 4 || mlirTypeIsAFloat(value_element(x)))
    return raise_error(r, "scales %s; it takes integers of up to 32 bits",
                       type_text(r->b.arena, value_element(x)));
  Scaling s = {.x = raise_cast(r, x, i32), .bias = raise_number(r, i32, 0)};
  MlirOperation sum = value_definition(s.x);
  if (!is_zero(raised_operand(r, 3))) {
    s.bias = RAISE(r, "graph.neg", OPERANDS(raise_cast(r, zero, i32)));
  } else if (op_is(sum, "graph.add") && constant_of(op_operand(sum, 1)).ptr &&
             shape_equal(value_shape(op_operand(sum, 0)), value_shape(x))) {
    s.x = op_operand(sum, 0);
    s.bias = op_operand(sum, 1);
  }
  s.multiplier = has_flag(r, "per_channel") ? raised_operand(r, 1) : scalar_operand(r, 1);
  s.shift = has_flag(r, "per_channel") ? raised_operand(r, 2) : scalar_operand(r, 2);
  s.zero = with_sign(r, scalar_operand(r, 4), "output_unsigned");
  s.element = value_element(s.zero);
  s.rounds_twice = has_flag(r, "scale32") && shifts_beyond_31(r, s.shift) &&
                   op_has_case(r->b.arena, r->op, "rounding_mode", "DOUBLE_ROUND");
  return raise_cast(r, scaled(r, s), result_element(r));
}

static bool ignores_nan(Raiser *r) {
  return mlirTypeIsAFloat(result_element(r)) &&
         op_has_case(r->b.arena, r->op, "nan_mode", "IGNORE");
}

static int64_t bound_of(MlirAttribute bound) {
  return type_is_unsigned(mlirAttributeGetType(bound)) ? (int64_t)mlirIntegerAttrGetValueUInt(bound)
                                                       : mlirIntegerAttrGetValueInt(bound);
}

static MlirValue clamp(Raiser *r) {
  MlirValue x = raised_operand(r, 0);
  MlirAttribute low = op_attribute(r->op, "min_val"), high = op_attribute(r->op, "max_val");
  MlirValue unmoved = layer_result(r, x).ptr ? layer_result(r, x) : x;
  MlirOperation source = value_definition(unmoved);
  if (op_is(source, "graph.requantize") && !op_attribute(source, "min").ptr &&
      !op_attribute(source, "max").ptr && value_users(r->b.arena, x).count == 1 &&
      value_users(r->b.arena, unmoved).count == 1 &&
      mlirTypeEqual(mlirAttributeGetType(low), value_element(x)) &&
      bound_of(low) <= bound_of(high)) {
    op_set_attribute(source, "min", int_attribute(r->b.context, bound_of(low)));
    op_set_attribute(source, "max", int_attribute(r->b.context, bound_of(high)));
    return x;
  }
  MlirValue y = RAISE(r, "graph.clip", OPERANDS(x), ATTRIBUTES({"min", low}, {"max", high}));
  if (!ignores_nan(r))
    return y;
  MlirValue is_number = RAISE(r, "graph.equal", OPERANDS(x, x));
  return RAISE(r, "graph.where", OPERANDS(is_number, y, raise_constant(r, low)));
}

static MlirValue table(Raiser *r) {
  enum { HALF = 128 };
  MlirValue x = raised_operand(r, 0), entries = raised_operand(r, 1);
  if (element_bytes(value_element(x)) != 1)
    return NO_VALUE;
  // TOSA's table starts at -128, and the graph's at 0.
  MlirValue negative = raise_slice(r, entries, (int64_t[]){0}, (Shape){1, {HALF}}, NULL);
  MlirValue others = raise_slice(r, entries, (int64_t[]){HALF}, (Shape){1, {HALF}}, NULL);
  entries = RAISE(r, "graph.concat", OPERANDS(others, negative),
                  ATTRIBUTES({"axis", int_attribute(r->b.context, 0)}));
  return RAISE(r, "graph.lookup", OPERANDS(x, entries));
}

//===--- Pools ---===//

static MlirValue pooled(Raiser *r, const char *name, MlirValue x) {
  MlirAttribute pads = raise_list(r, graph_pads(r, raised_array(r, "pad"), 1));
  return channels_last(r, RAISE(r, name, OPERANDS(channels_first(r, x)),
                                ATTRIBUTES({"kernel_shape", list_of(r, "kernel")},
                                           {"strides", list_of(r, "stride")}, {"pads", pads})));
}

static MlirValue max_pool(Raiser *r) {
  MlirValue x = raised_operand(r, 0);
  if (!ignores_nan(r))
    return pooled(r, "graph.max_pool", x);
  MlirType element = value_element(x);
  MlirValue is_number = RAISE(r, "graph.equal", OPERANDS(x, x));
  MlirValue numbers =
      RAISE(r, "graph.where", OPERANDS(is_number, x, raise_number(r, element, -INFINITY)));
  MlirValue y = pooled(r, "graph.max_pool", numbers);
  MlirValue any = pooled(r, "graph.max_pool", raise_cast(r, is_number, element));
  any = raise_cast(r, any, value_element(is_number));
  return RAISE(r, "graph.where", OPERANDS(any, y, raise_number(r, element, NAN)));
}

// How many taps of the window at `place` lie in the input, along a spatial dimension.
static int64_t taps_inside(Raiser *r, int64_t size, int axis, int64_t place) {
  int64_t first = (place * mlirDenseI64ArrayGetElement(op_attribute(r->op, "stride"), axis)) -
                  mlirDenseI64ArrayGetElement(op_attribute(r->op, "pad"), (intptr_t)2 * axis);
  int64_t end = first + mlirDenseI64ArrayGetElement(op_attribute(r->op, "kernel"), axis);
  return (end < size ? end : size) - (first > 0 ? first : 0);
}

// Of integers. Each has a divisor of its own, in a table.
enum { MOST_PADDED_WINDOWS = 1 << 24 };

static MlirValue average_pool(Raiser *r) {
  MlirValue x = raised_operand(r, 0), zero = scalar_operand(r, 1);
  MlirType i32 = integer_type(r, 32), element = value_element(x);
  if (mlirTypeIsAFloat(element))
    return pooled(r, "graph.average_pool", x);
  MlirValue sums =
      pooled(r, "graph.sum_pool", element_bytes(element) == 1 ? x : raise_cast(r, x, i32));
  if (r->failed)
    return sums;
  Shape input = value_shape(x), shape = {0};
  IntList pads = raised_array(r, "pad"), counts = {0}, multipliers = {0}, shifts = {0};
  for (int i = 0; i < pads.count; i++)
    if (pads.items[i])
      shape = (Shape){3, {value_shape(sums).dims[1], value_shape(sums).dims[2], 1}};
  if (shape_elements(shape) > MOST_PADDED_WINDOWS)
    return raise_error(r, "has pads and more than %d windows, which is the limit",
                       MOST_PADDED_WINDOWS);
  for (int64_t i = 0, width = shape.rank ? shape.dims[1] : 1; i < shape_elements(shape); i++) {
    int64_t rows = taps_inside(r, input.dims[1], 0, i / width);
    int64_t columns = taps_inside(r, input.dims[2], 1, i % width);
    if (rows < 1 || columns < 1 || rows * columns > INT32_MAX)
      return raise_error(r, "has a window with no elements, or with more than 2^31");
    // The specification's reciprocal_scale.
    int bits = 0;
    while ((int64_t)1 << bits < rows * columns)
      bits++;
    VEC_PUSH(r->b.arena, &counts, -rows * columns);
    VEC_PUSH(r->b.arena, &multipliers, ((((int64_t)1 << 30) + 1) << bits) / (rows * columns));
    VEC_PUSH(r->b.arena, &shifts, 30 + bits);
  }
  MlirValue less_counts = raise_integers(r, shape, i32, counts.items);
  Scaling s = {.x = sums, .element = element};
  s.bias = RAISE(r, "graph.mul", OPERANDS(less_counts, raise_cast(r, zero, i32)));
  s.multiplier = raise_integers(r, shape, i32, multipliers.items);
  s.shift = raise_integers(r, shape, integer_type(r, 8), shifts.items);
  s.zero = scalar_operand(r, 2);
  return scaled(r, s);
}

//===--- Moving data ---===//

static IntList shape_operand(Raiser *r, int operand) {
  MlirOperation source = value_definition(op_operand(r->op, operand));
  IntList values = {.items = ARENA_NEW(r->b.arena, int64_t, 1)};
  if (!op_is(source, "tosa.const_shape") ||
      !raised_known(r, raise_constant(r, op_attribute(source, "values")), &values))
    raise_error(r, "needs a 'tosa.const_shape' as operand %d", operand);
  return values;
}

static MlirValue constant(Raiser *r) {
  return raise_cast(r, raise_constant(r, op_attribute(r->op, "values")), result_element(r));
}

static MlirValue identity(Raiser *r) { return raised_operand(r, 0); }

static MlirValue reshape(Raiser *r) {
  return raise_reshape(r, raised_operand(r, 0), value_shape(op_result(r->op, 0)));
}

static MlirValue transpose(Raiser *r) {
  return raise_transpose(r, raised_operand(r, 0), raised_array(r, "perms"));
}

static MlirValue slice(Raiser *r) {
  IntList starts = shape_operand(r, 1);
  Shape sizes = value_shape(op_result(r->op, 0));
  if (starts.count != sizes.rank)
    return raise_error(r, "needs a start for each dimension");
  return raise_slice(r, raised_operand(r, 0), starts.items, sizes, NULL);
}

static MlirValue reverse(Raiser *r) {
  MlirValue x = raised_operand(r, 0);
  Shape shape = value_shape(x);
  int64_t starts[MAX_RANK] = {0}, steps[MAX_RANK];
  for (int d = 0; d < shape.rank; d++) {
    steps[d] = d == op_int(r->op, "axis", 0) ? -1 : 1;
    starts[d] = steps[d] < 0 ? shape.dims[d] - 1 : 0;
  }
  return raise_slice(r, x, starts, shape, steps);
}

static MlirValue pad(Raiser *r) {
  IntList pads = graph_pads(r, shape_operand(r, 1), 1);
  return raise_pad(r, raised_operand(r, 0), pads, raised_operand(r, 2));
}

static MlirValue concat(Raiser *r) {
  ValueList parts = op_operands(r->b.arena, r->op);
  return RAISE(r, "graph.concat", OPERAND_LIST(parts),
               ATTRIBUTES({"axis", int_attribute(r->b.context, op_int(r->op, "axis", 0))}));
}

// The indices of a gather or a scatter, counted through the rows of all batches.
static MlirValue row_positions(Raiser *r, Shape data) {
  MlirValue rows = raised_operand(r, 1);
  raise_check(r, rows, 0, data.dims[1] - 1, NULL);
  MlirValue offsets = raise_reshape(r, raise_positions(r, data.dims[0], data.dims[1]),
                                    (Shape){2, {data.dims[0], 1}});
  return RAISE(r, "graph.add", OPERANDS(raise_cast(r, rows, integer_type(r, 64)), offsets));
}

static MlirValue gather(Raiser *r) {
  MlirValue data = raised_operand(r, 0);
  Shape shape = value_shape(data);
  MlirValue positions = row_positions(r, shape);
  data = raise_reshape(r, data, (Shape){2, {shape.dims[0] * shape.dims[1], shape.dims[2]}});
  return RAISE(r, "graph.gather", OPERANDS(data, positions));
}

static MlirValue scatter(Raiser *r) {
  MlirValue data = raised_operand(r, 0), positions = row_positions(r, value_shape(data));
  return RAISE(r, "graph.scatter", OPERANDS(data, positions, raised_operand(r, 2)));
}

//===--- Elementwise ops with attributes ---===//

static MlirValue mul(Raiser *r) {
  if (!is_zero(raised_operand(r, 2)))
    return NO_VALUE;
  MlirValue a = raise_cast(r, raised_operand(r, 0), result_element(r));
  return RAISE(r, "graph.mul", OPERANDS(a, raise_cast(r, raised_operand(r, 1), result_element(r))));
}

static MlirValue extreme(Raiser *r) {
  ValueList operands = op_operands(r->b.arena, r->op);
  return ignores_nan(r) ? NO_VALUE
                        : RAISE(r, op_is(r->op, "tosa.maximum") ? "graph.max" : "graph.min",
                                OPERAND_LIST(operands));
}

static MlirValue cast(Raiser *r) {
  MlirValue x = raised_operand(r, 0);
  MlirType element = result_element(r);
  if (mlirTypeIsAFloat(value_element(x)) && !mlirTypeIsAFloat(element) && !type_is_bool(element))
    x = RAISE(r, "graph.roundeven", OPERANDS(x));
  return raise_cast(r, x, element);
}

const RaiseRow tosa_layer_rows[] = {
    {"tosa.avg_pool2d", average_pool},
    {"tosa.cast", cast},
    {"tosa.clamp", clamp},
    {"tosa.concat", concat},
    {"tosa.const", constant},
    {"tosa.conv2d", conv},
    {"tosa.conv3d", conv},
    {"tosa.depthwise_conv2d", depthwise_conv},
    {"tosa.gather", gather},
    {"tosa.identity", identity},
    {"tosa.matmul", matmul},
    {"tosa.max_pool2d", max_pool},
    {"tosa.maximum", extreme},
    {"tosa.minimum", extreme},
    {"tosa.mul", mul},
    {"tosa.pad", pad},
    {"tosa.rescale", rescale},
    {"tosa.reshape", reshape},
    {"tosa.reverse", reverse},
    {"tosa.scatter", scatter},
    {"tosa.slice", slice},
    {"tosa.table", table},
    {"tosa.transpose", transpose},
    {"tosa.transpose_conv2d", transpose_conv},
    {0},
};
