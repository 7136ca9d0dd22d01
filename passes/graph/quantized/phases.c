// A transposed convolution is an ordinary one with an output channel for each phase of the stride,
// whose results are interleaved.
#include "passes/graph/quantized/rewriter.h"

#include "ir/function.h"
#include "passes/partition/operators.h"
#include "support/integer.h"

enum { MAX_WEIGHTS = 1 << 26 };

// Tap k belongs to phase k * dilation mod stride, and reaches k * dilation / stride inputs back.
static Numbers phase_weights(Arena *arena, const Window *window, Numbers given, Shape from,
                             Numbers zeros, Shape to) {
  Numbers weights = numbers_new(arena, to);
  int64_t outputs = from.dims[1], inputs = to.dims[1], groups = from.dims[0] / inputs;
  int64_t phases = to.dims[0] / outputs / groups, taps = shape_strides(from).dims[1];
  Shape strides = shape_strides(to);
  for (int64_t i = 0, count = numbers_count(weights); i < count; i++)
    weights.values[i] = zeros.values[i / strides.dims[0]];
  for (int64_t i = 0, count = shape_elements(from); i < count; i++) {
    int64_t input = i / taps / outputs, output = (input / inputs * outputs) + (i / taps % outputs);
    int64_t at = (output * phases * strides.dims[0]) + (input % inputs * strides.dims[1]);
    for (int64_t d = 0, pitch = phases, run = taps; d < window->rank; d++) {
      WindowAxis axis = window->axes[d];
      pitch /= axis.stride;
      run /= axis.size;
      int64_t reach = i / run % axis.size * axis.dilation;
      at += (reach % axis.stride * pitch * strides.dims[0]) +
            ((to.dims[2 + d] - 1 - (reach / axis.stride)) * strides.dims[2 + d]);
    }
    weights.values[at] = numbers_at(given, from, i);
  }
  return weights;
}

MlirValue convolve_phases(Builder *b, MlirOperation op, Source x, MlirValue weight,
                          Numbers weight_zero_point) {
  Node node = node_of(b->arena, op);
  Shape from = value_shape(weight), to = from;
  Window window = transposed_window(&node, from.dims + 2);
  int64_t factors[MAX_RANK], pads[2 * MAX_RANK], crops[2 * MAX_RANK];
  int64_t groups = node_int(&node, "group", 1), phases = 1;
  double count = (double)from.dims[0] * (double)from.dims[1];
  for (int d = 0; d < window.rank; d++) {
    WindowAxis axis = window.axes[d];
    int64_t back = (axis.size - 1) * axis.dilation / axis.stride;
    int64_t skipped = min_i64(floor_div(axis.low, axis.stride), back);
    count *= (double)(back + 1) * (double)axis.stride;
    if (count > MAX_WEIGHTS)
      return NO_VALUE;
    phases *= factors[d] = axis.stride;
    to.dims[2 + d] = back + 1;
    pads[d] = back - skipped;
    crops[d] = axis.low - (skipped * axis.stride);
    int64_t unpadded = axis.input - skipped;
    int64_t positions = max_i64(ceil_div(crops[d] + axis.output, axis.stride), unpadded);
    pads[window.rank + d] = positions - unpadded;
    crops[window.rank + d] = (positions * axis.stride) - crops[d] - axis.output;
  }
  to.dims[0] = from.dims[1] * groups * phases;
  to.dims[1] = from.dims[0] / groups;
  Numbers given = numbers_of(b->arena, weight),
          zeros = numbers_new(b->arena, (Shape){1, {to.dims[0]}});
  if (!given.values)
    return NO_VALUE;
  for (int64_t i = 0; i < to.dims[0]; i++)
    zeros.values[i] = weight_zero_point.values[i / phases % numbers_count(weight_zero_point)];
  MlirType element = element_of(value_type(weight));
  MlirValue operands[4] = {x.stored};
  operands[1] =
      numbers_constant(b, phase_weights(b->arena, &window, given, from, zeros, to), element);
  operands[2] = integer_constant(b, x.quantization.element, x.quantization.zero_point);
  operands[3] = numbers_constant(b, numbers_compact(b->arena, zeros), element);
  MlirValue sums =
      GRAPH_VALUE(b, "graph.conv_integer", .operands = operands,
                  .operand_count = numbers_all_equal(zeros, 0) ? 3 : 4,
                  ATTRIBUTES({"pads", ints_attribute(b->context, pads, 2 * window.rank)},
                             {"group", op_attribute(op, "group")}));
  op_set_attribute(value_definition(sums), MACS_ATTRIBUTE,
                   int_attribute(b->context, operator_macs(op)));
  if (shape_equal(value_shape(sums), value_shape(op_result(op, 0))) && phases == 1)
    return sums;
  return GRAPH_VALUE(b, "graph.interleave", OPERANDS(sums),
                     ATTRIBUTES({"factors", ints_attribute(b->context, factors, window.rank)},
                                {"crops", ints_attribute(b->context, crops, 2 * window.rank)}));
}

Numbers numbers_before_interleave(Arena *arena, Numbers x, MlirOperation interleave) {
  Shape before = value_shape(op_operand(interleave, 0));
  x = numbers_compact(arena, x);
  if (!x.shape.rank)
    return x;
  int64_t channels = numbers_count(x);
  if (x.shape.rank != before.rank - 1 || x.shape.dims[0] != channels)
    return (Numbers){0};
  Shape shape = x.shape;
  shape.dims[0] = before.dims[1];
  Numbers repeated = numbers_new(arena, shape);
  for (int64_t i = 0; i < before.dims[1]; i++)
    repeated.values[i] = x.values[i / (before.dims[1] / channels)];
  return repeated;
}
