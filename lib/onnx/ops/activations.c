// Gated activations, those that ONNX Runtime's optimiser writes, and Shrink.
#include "onnx/compose.h"
#include "onnx/operators.h"

static MlirValue gated(OnnxNode *node, MlirValue gate) {
  require_sizes(node, onnx_input(node, 1), value_shape(onnx_input(node, 0)), "second input");
  return emit_mul(node, gate, onnx_input(node, 1));
}

static MlirValue import_swiglu(OnnxNode *node) {
  return gated(node, emit_swish(node, onnx_input(node, 0), onnx_float(node, "alpha", 1)));
}

static MlirValue import_geglu(OnnxNode *node) {
  require_floats(node, onnx_input(node, 0), "input");
  return gated(node,
               emit_gelu(node, onnx_input(node, 0), onnx_string_is(node, "approximate", "tanh")));
}

static MlirValue biased_input(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0), bias = onnx_input(node, 1);
  require_floats(node, x, "input");
  require_broadcasts_to(node, bias, x, "bias");
  return emit_biased(node, x, bias);
}

static MlirValue import_bias_gelu(OnnxNode *node) {
  return emit_gelu(node, biased_input(node), false);
}

static MlirValue import_fast_gelu(OnnxNode *node) {
  return emit_gelu(node, biased_input(node), true);
}

static MlirValue import_quick_gelu(OnnxNode *node) {
  return emit_swish(node, onnx_input(node, 0), onnx_float(node, "alpha", 1.702));
}

// Integers go through float64, since the attributes need not be whole.
static MlirValue import_shrink(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  MlirType element = value_element(x);
  if (!mlirTypeIsAFloat(element))
    x = emit_cast(node, x, mlirF64TypeGet(node->b.context));
  double bias = onnx_float(node, "bias", 0), bound = onnx_float(node, "lambd", 0.5);
  MlirValue is_low = emit_with_number(node, "graph.less", x, -bound);
  MlirValue is_high = emit_with_number(node, "graph.greater", x, bound);
  MlirValue zero = emit_number(node, x, 0);
  MlirValue rest = emit_select(node, is_high, emit_with_number(node, "graph.sub", x, bias), zero);
  return emit_cast(
      node, emit_select(node, is_low, emit_with_number(node, "graph.add", x, bias), rest), element);
}

#define MICROSOFT .domain = "com.microsoft", .accumulates = true

const OnnxOperator onnx_activation_operators[] = {
    {"GeGLU", 2, 2, .import = import_geglu, .accumulates = true,
     ACCEPTS({"approximate", ONNX_STRING, .choices = "none,tanh"})},
    {"Shrink", 1, 1, .import = import_shrink,
     ACCEPTS({"bias", .kind = ONNX_FLOAT}, {"lambd", .kind = ONNX_FLOAT})},
    {"SwiGLU", 2, 2, .import = import_swiglu, .accumulates = true,
     ACCEPTS({"alpha", .kind = ONNX_FLOAT})},
    {"BiasGelu", 2, 2, .import = import_bias_gelu, MICROSOFT},
    {"FastGelu", 1, 2, .import = import_fast_gelu, MICROSOFT},
    {"Gelu", 1, 1, .import = import_bias_gelu, MICROSOFT},
    {"QuickGelu", 1, 1, .import = import_quick_gelu, MICROSOFT,
     ACCEPTS({"alpha", .kind = ONNX_FLOAT})},
    {0},
};
