// Elementwise operators that the graph dialect does not have as they are.
#include "ir/constant.h"
#include "onnx/compose.h"
#include "onnx/narrow.h"
#include "onnx/operators.h"
#include "onnx/tensor_data.h"

#include <float.h>
#include <math.h>

static MlirValue float_input(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  if (mlirTypeIsAFloat(value_element(x)))
    return x;
  return onnx_fail(node, "it works on floats, not on %s",
                   onnx_type_text(node->arena, value_type(x)));
}

static MlirValue where_negative(OnnxNode *node, MlirValue x, MlirValue replacement) {
  return emit_select(node, emit_with_number(node, "graph.less", x, 0), replacement, x);
}

//===--- Arithmetic ---===//

static MlirValue import_sum(OnnxNode *node) {
  MlirValue sum = onnx_input(node, 0);
  for (int i = 1; i < node->inputs.count; i++)
    sum = emit_binary(node, "graph.add", sum, onnx_input(node, i));
  return sum;
}

static MlirValue import_mean(OnnxNode *node) {
  return emit_with_number(node, "graph.div", import_sum(node), node->inputs.count);
}

// From opset 28 floats may take the divisor's sign too, which graph.mod leaves to integers.
static MlirValue import_mod(OnnxNode *node) {
  MlirValue a = onnx_input(node, 0), b = onnx_input(node, 1);
  if (onnx_int(node, "fmod", 0) || !mlirTypeIsAFloat(value_element(a)))
    return import_directly(node);
  MlirValue rest =
      EMIT(node, "graph.mod", OPERANDS(a, b), ATTRIBUTES({"fmod", optional_flag(node, true)}));
  MlirValue is_negative = emit_with_number(node, "graph.less", b, 0);
  MlirValue signs_differ =
      emit_binary(node, "graph.xor", is_negative, emit_with_number(node, "graph.less", rest, 0));
  MlirValue floored =
      emit_select(node, signs_differ, emit_binary(node, "graph.add", rest, b), rest);
  MlirValue minus_zero = emit_number(node, b, -0.0);
  MlirValue zero = emit_select(node, is_negative, minus_zero, emit_number(node, b, 0));
  return emit_select(node, emit_with_number(node, "graph.equal", rest, 0), zero, floored);
}

static MlirValue import_reciprocal(OnnxNode *node) {
  MlirValue x = float_input(node);
  return emit_binary(node, "graph.div", emit_number(node, x, 1), x);
}

// Zero and NaN are their own signs.
static MlirValue import_sign(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  MlirValue rest =
      type_is_unsigned(value_element(x)) ? x : where_negative(node, x, emit_number(node, x, -1));
  MlirValue one = emit_number(node, x, 1);
  return emit_select(node, emit_with_number(node, "graph.greater", x, 0), one, rest);
}

static MlirValue import_is_nan(OnnxNode *node) {
  MlirValue x = float_input(node);
  return emit_unary(node, "graph.not", emit_binary(node, "graph.equal", x, x));
}

static MlirValue cast_to(OnnxNode *node, int64_t code) {
  MlirValue x = onnx_input(node, 0);
  if (narrow_type(code))
    return emit_narrowed(node, x, narrow_type(code));
  x = emit_cast(node, x, element_from_code(node->b.context, (NpucElementType)code));
  return with_narrow_type(node->importer, &node->b, x, NULL);
}

static MlirValue import_cast(OnnxNode *node) { return cast_to(node, onnx_int(node, "to", 0)); }

static MlirValue import_cast_like(OnnxNode *node) {
  const NarrowType *narrow = narrow_type_of(node->importer, onnx_input(node, 1));
  return cast_to(node,
                 narrow ? narrow->code : (int)element_code(value_element(onnx_input(node, 1))));
}

//===--- Clip ---===//

static MlirValue clip(OnnxNode *node, MlirValue x, MlirAttribute low, MlirAttribute high) {
  if (!low.ptr && !high.ptr)
    return x;
  return EMIT(node, "graph.clip", OPERANDS(x), ATTRIBUTES({"min", low}, {"max", high}));
}

static MlirValue import_clip_with_attributes(OnnxNode *node) {
  return clip(node, float_input(node), float32_attribute(node, onnx_float(node, "min", -FLT_MAX)),
              float32_attribute(node, onnx_float(node, "max", FLT_MAX)));
}

static double largest_finite(MlirType element) {
  if (type_is_half(element))
    return mlirTypeIsAF16(element) ? 0x1.ffcp15 : 0x1.fep127;
  return mlirTypeIsAF64(element) ? DBL_MAX : FLT_MAX;
}

// An omitted bound is the type's largest finite number, so infinities are clipped too. Null for an
// integer type, and for a bound that is not a constant.
static MlirAttribute clip_bound(OnnxNode *node, int position, double sign) {
  MlirValue bound = onnx_input(node, position);
  MlirType element = value_element(onnx_input(node, 0));
  if (!bound.ptr && !mlirTypeIsAFloat(element))
    return NO_ATTRIBUTE;
  if (!bound.ptr)
    return mlirFloatAttrDoubleGet(node->b.context, element, sign * largest_finite(element));
  if (shape_elements(value_shape(bound)) != 1 || !mlirTypeEqual(value_element(bound), element))
    onnx_fail(node, "a bound must be one element of the input's type, not %s",
              onnx_type_text(node->arena, value_type(bound)));
  MlirAttribute elements = constant_of(bound);
  return !node->failed && elements.ptr ? mlirDenseElementsAttrGetSplatValue(elements)
                                       : NO_ATTRIBUTE;
}

static MlirValue import_clip(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0), low_input = onnx_input(node, 1);
  MlirValue high_input = onnx_input(node, 2);
  MlirAttribute low = clip_bound(node, 1, -1), high = clip_bound(node, 2, 1);
  if (low_input.ptr && !low.ptr)
    x = emit_binary(node, "graph.max", x, emit_reshape(node, low_input, (Shape){0}));
  x = clip(node, x, low, high);
  if (high_input.ptr && !high.ptr)
    x = emit_binary(node, "graph.min", x, emit_reshape(node, high_input, (Shape){0}));
  return x;
}

//===--- Activations ---===//

static MlirValue import_hard_swish(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  MlirValue gate = EMIT(node, "graph.hard_sigmoid", OPERANDS(x),
                        ATTRIBUTES({"alpha", float32_attribute(node, 1.0 / 6)}));
  return emit_binary(node, "graph.mul", x, gate);
}

MlirValue emit_swish(OnnxNode *node, MlirValue x, double alpha) {
  return emit_mul(node, x, emit_unary(node, "graph.sigmoid", emit_scale(node, x, alpha)));
}

static MlirValue import_swish(OnnxNode *node) {
  return emit_swish(node, onnx_input(node, 0), onnx_float(node, "alpha", 1));
}

static MlirValue import_prelu(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0), slope = onnx_input(node, 1);
  require_broadcasts_to(node, slope, x, "slope");
  return where_negative(node, x, emit_binary(node, "graph.mul", x, slope));
}

// alpha * (exp(x) - 1)
static MlirValue saturation(OnnxNode *node, MlirValue x, double alpha) {
  return emit_scale(node, emit_unary(node, "graph.expm1", x), alpha);
}

MlirValue emit_elu(OnnxNode *node, MlirValue x, double alpha) {
  return where_negative(node, x, saturation(node, x, alpha));
}

static MlirValue import_elu(OnnxNode *node) {
  return emit_elu(node, onnx_input(node, 0), onnx_float(node, "alpha", 1));
}

static MlirValue import_selu(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  MlirValue below = saturation(node, x, onnx_float(node, "alpha", 1.67326319217681884765625));
  return emit_scale(node, where_negative(node, x, below),
                    onnx_float(node, "gamma", 1.05070102214813232421875));
}

static MlirValue import_celu(OnnxNode *node) {
  MlirValue x = float_input(node);
  double alpha = onnx_float(node, "alpha", 1);
  return where_negative(node, x,
                        saturation(node, emit_with_number(node, "graph.div", x, alpha), alpha));
}

// Written so that NaN stays NaN.
MlirValue emit_thresholded_relu(OnnxNode *node, MlirValue x, double alpha) {
  MlirValue is_low = emit_with_number(node, "graph.less_or_equal", x, alpha);
  return emit_select(node, is_low, emit_number(node, x, 0), x);
}

static MlirValue import_thresholded_relu(OnnxNode *node) {
  return emit_thresholded_relu(node, float_input(node), onnx_float(node, "alpha", 1));
}

// max(x, 0) + log(1 + exp(-|x|)), which cannot overflow.
MlirValue emit_softplus(OnnxNode *node, MlirValue x) {
  MlirValue magnitude = emit_unary(node, "graph.abs", x);
  MlirValue t = emit_unary(node, "graph.exp", emit_unary(node, "graph.neg", magnitude));
  MlirValue tail = emit_unary(node, "graph.log1p", t);
  return emit_binary(node, "graph.add", emit_unary(node, "graph.relu", x), tail);
}

static MlirValue import_softplus(OnnxNode *node) { return emit_softplus(node, float_input(node)); }

static MlirValue import_mish(OnnxNode *node) {
  MlirValue gate = emit_unary(node, "graph.tanh", import_softplus(node));
  return emit_binary(node, "graph.mul", onnx_input(node, 0), gate);
}

MlirValue emit_softsign(OnnxNode *node, MlirValue x) {
  MlirValue magnitude = emit_unary(node, "graph.abs", x);
  return emit_binary(node, "graph.div", x, emit_with_number(node, "graph.add", magnitude, 1));
}

static MlirValue import_softsign(OnnxNode *node) { return emit_softsign(node, float_input(node)); }

static MlirValue tanh_in_place_of_erf(OnnxNode *node, MlirValue x) {
  MlirValue cube = emit_binary(node, "graph.mul", x, emit_binary(node, "graph.mul", x, x));
  MlirValue cubic = emit_binary(node, "graph.add", x, emit_scale(node, cube, 0.044715));
  return emit_unary(node, "graph.tanh", emit_scale(node, cubic, sqrt(M_2_PI)));
}

MlirValue emit_gelu(OnnxNode *node, MlirValue x, bool by_tanh) {
  MlirValue curve = by_tanh ? tanh_in_place_of_erf(node, x)
                            : emit_unary(node, "graph.erf", emit_scale(node, x, M_SQRT1_2));
  MlirValue gate = emit_scale(node, emit_with_number(node, "graph.add", curve, 1), 0.5);
  return emit_binary(node, "graph.mul", x, gate);
}

static MlirValue import_gelu(OnnxNode *node) {
  return emit_gelu(node, float_input(node), onnx_string_is(node, "approximate", "tanh"));
}

#define ALPHA {"alpha", .kind = ONNX_FLOAT}
// These two concern only casts to the 8-bit floats.
#define FLOAT8_RULES                                                                               \
  {"saturate", .kind = ONNX_INT}, {"round_mode", ONNX_STRING, .choices = "up,down,nearest"}

const OnnxOperator onnx_elementwise_operators[] = {
    {"Cast", 1, 1, .import = import_cast,
     ACCEPTS({"to", ONNX_ELEMENT_TYPE, .required = true, .may_be_narrow = true}, FLOAT8_RULES)},
    {"CastLike", 2, 2, .import = import_cast_like, ACCEPTS(FLOAT8_RULES)},
    {"Celu", 1, 1, .import = import_celu, ACCEPTS(ALPHA)},
    {"Clip", 1, 1, .import = import_clip_with_attributes,
     ACCEPTS({"min", .kind = ONNX_FLOAT}, {"max", .kind = ONNX_FLOAT})},
    {"Clip", 1, 3, .import = import_clip, .since = 11},
    {"Elu", 1, 1, .import = import_elu, ACCEPTS(ALPHA)},
    {"Gelu", 1, 1, .import = import_gelu,
     ACCEPTS({"approximate", ONNX_STRING, .choices = "none,tanh"})},
    {"HardSwish", 1, 1, .import = import_hard_swish},
    {"IsNaN", 1, 1, .import = import_is_nan},
    {"Mean", 1, ANY_NUMBER, .import = import_mean},
    {"Mish", 1, 1, .import = import_mish},
    {"Mod", 2, 2, .import = import_mod, .graph_op = "graph.mod", .since = 28,
     ACCEPTS({"fmod", ONNX_INT, .choices = "0,1"})},
    {"PRelu", 2, 2, .import = import_prelu},
    {"Reciprocal", 1, 1, .import = import_reciprocal},
    {"Selu", 1, 1, .import = import_selu, ACCEPTS(ALPHA, {"gamma", .kind = ONNX_FLOAT})},
    {"Sign", 1, 1, .import = import_sign},
    {"Softplus", 1, 1, .import = import_softplus},
    {"Softsign", 1, 1, .import = import_softsign},
    {"Sum", 1, ANY_NUMBER, .import = import_sum},
    {"Swish", 1, 1, .import = import_swish, ACCEPTS(ALPHA)},
    {"ThresholdedRelu", 1, 1, .import = import_thresholded_relu, ACCEPTS(ALPHA)},
    {0},
};
