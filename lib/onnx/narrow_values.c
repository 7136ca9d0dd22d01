// Tensors of narrow types between the nodes of a graph.
#include "onnx/indices.h"
#include "onnx/narrow.h"
#include "onnx/operators.h"
#include "onnx/subgraph.h"
#include "onnx/tensor_data.h"

#include <math.h>

enum { FLOAT32_EXPONENT_BITS = 0x7F800000 };

const NarrowType *narrow_type_of(const Importer *importer, MlirValue x) {
  return x.ptr ? map_get(&importer->narrow_types, x.ptr) : NULL;
}

MlirValue with_narrow_type(Importer *importer, Builder *b, MlirValue x, const NarrowType *type) {
  if (!x.ptr || narrow_type_of(importer, x) == type)
    return x;
  // A value of its own, since x keeps its type.
  Shape shape = value_shape(x);
  x = IR_VALUE(b, "graph.reshape", OPERANDS(x), RESULT(value_type(x)),
               ATTRIBUTES({"shape", ints_attribute(b->context, shape.dims, shape.rank)}));
  map_put(importer->arena, &importer->narrow_types, x.ptr, (void *)type);
  return x;
}

static MlirValue reinterpreted(OnnxNode *node, MlirValue x, MlirType element) {
  return EMIT(node, "graph.bitcast", OPERANDS(x), ATTRIBUTES({"to", mlirTypeAttrGet(element)}));
}

// The power of two that is not above |x|, and not below `least`.
static MlirValue binade(OnnxNode *node, MlirValue x, double least) {
  MlirValue bits = reinterpreted(node, x, mlirIntegerTypeGet(node->b.context, 32));
  bits = emit_with_number(node, "graph.bitwise_and", bits, FLOAT32_EXPONENT_BITS);
  return emit_with_number(node, "graph.max",
                          reinterpreted(node, bits, mlirF32TypeGet(node->b.context)), least);
}

static MlirValue nan_where(OnnxNode *node, MlirValue condition, MlirValue x) {
  return emit_select(node, condition, emit_number(node, x, NAN), x);
}

static MlirValue to_power_of_two(OnnxNode *node, MlirValue x, const NarrowType *type) {
  double least = 1 / type->largest;
  MlirValue inside = emit_clamp(node, x, least, type->largest), y = binade(node, inside, least);
  MlirValue ratio = emit_div(node, inside, y);
  if (!onnx_string_is(node, "round_mode", "down")) {
    MlirValue rises = onnx_string_is(node, "round_mode", "nearest")
                          ? emit_with_number(node, "graph.greater_or_equal", ratio, 1.5)
                          : emit_with_number(node, "graph.greater", ratio, 1);
    y = emit_select(node, rises, emit_scale(node, y, 2), y);
  }
  MlirValue is_kept =
      emit_binary(node, "graph.equal", x, onnx_int(node, "saturate", 1) ? x : inside);
  return nan_where(node, emit_unary(node, "graph.not", is_kept), y);
}

static MlirValue to_small_float(OnnxNode *node, MlirValue x, const NarrowType *type) {
  bool saturates = onnx_int(node, "saturate", 1) || type->kind == NARROW_FINITE;
  double limit = (saturates ? 1 : 2) * type->largest;
  MlirValue y = emit_clamp(node, x, -limit, limit);
  MlirValue step =
      emit_scale(node, binade(node, y, ldexp(1, 1 - type->bias)), ldexp(1, -type->mantissa_bits));
  y = emit_mul(node, emit_unary(node, "graph.roundeven", emit_div(node, y, step)), step);
  if (!saturates) {
    MlirValue overflows =
        emit_with_number(node, "graph.greater", emit_unary(node, "graph.abs", y), type->largest);
    y = type->kind == NARROW_IEEE ? emit_select(node, overflows, emit_scale(node, y, INFINITY), y)
                                  : nan_where(node, overflows, y);
  }
  if (type->kind != NARROW_NAN_AT_ZERO)
    return y;
  if (node->opset < 24) // in which infinity begins to saturate
    y = nan_where(
        node, emit_with_number(node, "graph.equal", emit_unary(node, "graph.abs", x), INFINITY), y);
  return emit_select(node, emit_with_number(node, "graph.equal", y, 0), emit_number(node, y, 0), y);
}

// The low bits, as between other integers.
static MlirValue to_small_integer(OnnxNode *node, MlirValue x, const NarrowType *type) {
  x = emit_cast(node, emit_as_int64(node, x), narrow_holder(node->b.context, type));
  x = emit_with_number(node, "graph.shift_left", x, 8 - type->bits);
  return emit_with_number(node, "graph.shift_right", x, 8 - type->bits);
}

MlirValue emit_narrowed(OnnxNode *node, MlirValue x, const NarrowType *type) {
  if (narrow_is_float(type)) {
    x = emit_cast(node, x, narrow_holder(node->b.context, type));
    x = (type->kind == NARROW_POWER_OF_TWO ? to_power_of_two : to_small_float)(node, x, type);
  } else {
    x = to_small_integer(node, x, type);
  }
  return with_narrow_type(node->importer, &node->b, x, type);
}

static bool only_moves(const OnnxNode *node) {
  return node_is_one_of(node,
                        " Flatten Gather Identity Reshape Slice Squeeze Transpose Unsqueeze ");
}

void check_narrow_inputs(OnnxNode *node) {
  for (int i = 0; i < node->inputs.count; i++) {
    const NarrowType *type = narrow_type_of(node->importer, node->inputs.items[i]);
    if (type && node->op->import != import_call && !(i == 0 && only_moves(node)) &&
        !node_is_one_of(node, " Cast CastLike DequantizeLinear QuantizeLinear Shape Size "))
      onnx_fail(node,
                "its input %d is %s, which only Cast, DequantizeLinear and operators that move "
                "elements can read",
                i, onnx_data_type_name(type->code));
  }
}

void keep_narrow_type(OnnxNode *node) {
  const NarrowType *type = narrow_type_of(node->importer, onnx_input(node, 0));
  if (type && only_moves(node))
    node->outputs[0] = with_narrow_type(node->importer, &node->b, node->outputs[0], type);
}
