// Finds the 8-bit tensors behind float ones: a dequantize, and what only selects from that.
#include "passes/graph/quantized/rewriter.h"
#include "support/integer.h"

#include <math.h>

MlirValue integer_constant(Builder *b, MlirType element, int64_t value) {
  return numbers_constant(b, numbers_scalar(b->arena, (double)value), element);
}

bool quantization_of(const Rewriter *r, MlirOperation op, Quantization *quantization) {
  if (!op_is(op, "graph.quantize") && !op_is(op, "graph.dequantize"))
    return false;
  Numbers scale = constant_numbers(r, op_operand(op, 1));
  Numbers zero = constant_numbers(r, op_operand(op, 2));
  if (!numbers_are_scalar(scale) || !numbers_are_scalar(zero) || !isfinite(*scale.values) ||
      *scale.values <= 0)
    return false;
  *quantization = (Quantization){element_of(value_type(op_operand(op, 2))), *scale.values,
                                 (int64_t)*zero.values};
  return true;
}

Numbers pool_taps(Arena *arena, MlirOperation pool, bool counts_padding) {
  Node node = node_of(arena, pool);
  Window window = sliding_window(&node, node_ints(&node, "kernel_shape").items);
  Numbers taps = numbers_scalar(arena, 1);
  for (int d = 0; d < window.rank; d++) {
    WindowAxis axis = window.axes[d];
    Shape along = {window.rank - d, {axis.output}};
    for (int i = 1; i < along.rank; i++)
      along.dims[i] = 1;
    Numbers counts = numbers_new(arena, along);
    int64_t start = counts_padding ? -axis.low : 0;
    int64_t end = axis.input + (counts_padding ? axis.high : 0);
    for (int64_t p = 0; p < axis.output; p++) {
      int64_t first = (p * axis.stride) - axis.low;
      int64_t from = max_i64(ceil_div(start - first, axis.dilation), 0);
      int64_t to = min_i64(ceil_div(end - first, axis.dilation), axis.size);
      counts.values[p] = (double)max_i64(to - from, 0);
    }
    taps = numbers_mul(arena, taps, numbers_compact(arena, counts));
  }
  return taps;
}

// The largest of no floats is minus infinity, which no integer stands for.
static bool has_empty_window(Arena *arena, MlirOperation pool) {
  Numbers taps = pool_taps(arena, pool, false);
  for (int64_t i = 0, count = numbers_count(taps); i < count; i++)
    if (taps.values[i] == 0)
      return true;
  return false;
}

bool op_gathers(MlirOperation op) {
  return op_is(op, "graph.gather") || op_is(op, "graph.gather_elements");
}

// Beyond the data a gather gives 0, and not the zero point.
static bool gathers_within(const Rewriter *r, MlirOperation op) {
  Shape data = value_shape(op_operand(op, 0));
  double size = (double)data.dims[floor_mod(op_int(op, "axis", 0), data.rank)];
  double least = op_is(op, "graph.gather") ? -size : 0;
  Numbers indices = constant_numbers(r, op_operand(op, 1));
  for (int64_t i = 0; indices.values && i < numbers_count(indices); i++)
    if (indices.values[i] < least || indices.values[i] >= size)
      return false;
  return indices.values && shape_elements(data);
}

bool op_only_selects(Rewriter *r, MlirOperation op) {
  if (op_gathers(op))
    return gathers_within(r, op);
  static const char *const names[] = {"graph.reshape",    "graph.transpose", "graph.slice",
                                      "graph.broadcast",  "graph.pad",       "graph.reduce_max",
                                      "graph.reduce_min", "graph.max_pool",  "graph.upsample",
                                      "graph.interleave"};
  for (int i = 0; i < COUNT_OF(names); i++)
    if (op_is(op, names[i]))
      return shape_elements(value_shape(op_operand(op, 0))) &&
             shape_elements(value_shape(op_result(op, 0))) &&
             !(op_is(op, "graph.max_pool") && has_empty_window(r->arena, op));
  return false;
}

MlirValue rebuild(Builder *b, MlirOperation op, const MlirValue *operands, int count) {
  MlirType type = tensor_type(value_shape(op_result(op, 0)), element_of(value_type(operands[0])));
  ValueList list = {.items = (MlirValue *)operands, .count = count};
  return op_result(ir_op_like(b, op, list, (TypeList){.items = &type, .count = 1}), 0);
}

Numbers pad_value(const Rewriter *r, MlirOperation pad) {
  return op_operand_count(pad) > 1 ? constant_numbers(r, op_operand(pad, 1))
                                   : numbers_scalar(r->arena, 0);
}

static Source dequantized_source(const Rewriter *r, MlirOperation op) {
  Source source = {.stored = op_operand(op, 0)};
  bool fits = quantization_of(r, op, &source.quantization) &&
              type_is_byte(source.quantization.element) &&
              !type_has_layout(value_type(source.stored));
  return fits ? source : (Source){0};
}

static Source joined_source(Rewriter *r, Builder *b, MlirOperation concat) {
  Source first = source_of(r, op_operand(concat, 0));
  ValueList parts = op_operands(r->arena, concat);
  for (int i = 0; i < parts.count; i++) {
    Source part = source_of(r, parts.items[i]);
    if (!part.stored.ptr || !quantization_equal(part.quantization, first.quantization))
      return (Source){0};
    parts.items[i] = part.stored;
  }
  return (Source){rebuild(b, concat, parts.items, parts.count), first.quantization};
}

static Source find_source(Rewriter *r, MlirOperation op) {
  Builder b = builder_before(r->builder, op);
  if (op_is(op, "graph.dequantize"))
    return dequantized_source(r, op);
  if (op_is(op, "graph.concat"))
    return joined_source(r, &b, op);
  bool pads = op_is(op, "graph.pad"), rectifies = op_is(op, "graph.relu");
  if (!rectifies && !op_only_selects(r, op))
    return (Source){0};
  Source source = source_of(r, op_operand(op, 0));
  Numbers border = pads ? pad_value(r, op) : numbers_scalar(r->arena, 0);
  if (!source.stored.ptr || !border.values || *border.values != 0)
    return (Source){0};
  MlirValue operands[] = {source.stored, integer_constant(&b, source.quantization.element,
                                                          source.quantization.zero_point)};
  if (op_gathers(op))
    operands[1] = op_operand(op, 1);
  source.stored = rectifies ? GRAPH_VALUE(&b, "graph.max", OPERANDS(operands[0], operands[1]))
                            : rebuild(&b, op, operands, 1 + (pads || op_gathers(op)));
  return source;
}

Source source_of(Rewriter *r, MlirValue real) {
  const Source *known = map_get(&r->sources, real.ptr);
  if (known)
    return *known;
  Source source = {0};
  if (graph_op(value_definition(real)) && mlirTypeIsAF32(element_of(value_type(real))) &&
      shape_elements(value_shape(real)) && r->depth < MAX_DEPTH) {
    r->depth++;
    source = find_source(r, value_definition(real));
    r->depth--;
  }
  map_put(r->arena, &r->sources, real.ptr, arena_copy(r->arena, &source, 1, sizeof source));
  return source;
}
