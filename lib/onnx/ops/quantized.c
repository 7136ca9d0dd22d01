// Quantised operators. A QLinear one becomes dequantize, its float operator and quantize, which
// --graph-lower-quantized later turns into integer arithmetic.
#include "onnx/compose.h"
#include "onnx/narrow.h"
#include "onnx/operators.h"
#include "onnx/tensor_data.h"
#include "support/integer.h"

#include <inttypes.h>

static MlirType element_type(const OnnxNode *node, int64_t code) {
  return element_from_code(node->b.context, (NpucElementType)code);
}

static MlirValue required_input(OnnxNode *node, int position) {
  MlirValue x = onnx_input(node, position);
  return x.ptr ? x : onnx_fail(node, "input %d is required, and is missing", position);
}

static MlirValue emit_zero(OnnxNode *node, MlirType element) {
  static const uint64_t zero = 0;
  return emit_constant(node, tensor_type((Shape){0}, element), &zero);
}

//===--- Scales and zero points ---===//

static MlirValue repeat_blocks(OnnxNode *node, MlirValue parameter, Shape shape, int axis,
                               const char *role) {
  int64_t block = onnx_int(node, "block_size", 0), size = shape.dims[axis];
  if (block < 1 || block > MAX_ELEMENTS)
    return onnx_fail(node, "block_size=%" PRId64 " is out of range", block);
  Shape blocks = shape;
  blocks.dims[axis] = ceil_div(size, block);
  if (!shape_equal(value_shape(parameter), blocks))
    return onnx_fail(node, "blocks of %" PRId64 " need a %s of %s, not %s", block, role,
                     shape_text(node->arena, blocks),
                     shape_text(node->arena, value_shape(parameter)));
  // Each value gets a dimension of its own to be repeated along.
  IntList dims = int_repeated(node->arena, 1, blocks.rank + 1);
  for (int d = 0; d < blocks.rank; d++)
    dims.items[d + (d > axis)] = blocks.dims[d];
  parameter = emit_reshape(node, parameter, onnx_shape(node, dims));
  dims.items[axis + 1] = min_i64(block, size);
  blocks.dims[axis] *= dims.items[axis + 1];
  parameter = emit_reshape(node, emit_broadcast(node, parameter, dims), blocks);
  MlirContext context = node->b.context;
  return EMIT(node, "graph.slice", OPERANDS(parameter),
              ATTRIBUTES({"starts", ints_attribute(context, &(int64_t){0}, 1)},
                         {"ends", ints_attribute(context, &size, 1)},
                         {"axes", ints_attribute(context, &(int64_t){axis}, 1)}));
}

// Shapes a scale or a zero point so that it broadcasts to x. A vector lies along `axis`.
static MlirValue shaped_parameter(OnnxNode *node, MlirValue parameter, MlirValue x, int64_t axis,
                                  const char *role) {
  if (node->failed)
    return NO_VALUE;
  Shape own = value_shape(parameter), shape = value_shape(x);
  if (shape_elements(own) == 1)
    return emit_reshape(node, parameter, (Shape){0});
  int along = onnx_axis(node, axis, shape.rank);
  if (!node->failed && onnx_int(node, "block_size", 0))
    return repeat_blocks(node, parameter, shape, along, role);
  if (own.rank != 1) {
    require_broadcasts_to(node, parameter, x, role);
    return parameter;
  }
  if (own.dims[0] != shape.dims[along])
    return onnx_fail(node, "the %s has %" PRId64 " values, but axis %d of %s has %" PRId64, role,
                     own.dims[0], along, shape_text(node->arena, shape), shape.dims[along]);
  while (own.rank < shape.rank - along)
    own.dims[own.rank++] = 1;
  return emit_reshape(node, parameter, own);
}

typedef struct {
  int scale;     // its position among the inputs; the zero point follows it
  int64_t axis;  // of parameters that are vectors
  MlirType real; // the floats that are computed with
} Conversion;

typedef struct {
  MlirValue scale, zero;
} Parameters;

// `stored` is the type of an omitted zero point.
static Parameters parameters_for(OnnxNode *node, MlirValue x, Conversion conversion,
                                 MlirType stored) {
  MlirValue scale = required_input(node, conversion.scale);
  if (!node->failed && !mlirTypeIsAFloat(value_element(scale)) &&
      element_code(value_element(scale)) != NPUC_INT32)
    onnx_fail(node, "a scale must be a float, not %s",
              onnx_type_text(node->arena, value_type(scale)));
  scale = emit_cast(node, scale, conversion.real);
  scale = shaped_parameter(node, scale, x, conversion.axis, "scale");
  MlirValue zero = onnx_input(node, conversion.scale + 1);
  zero = zero.ptr ? shaped_parameter(node, zero, x, conversion.axis, "zero point")
                  : emit_zero(node, stored);
  return (Parameters){scale, zero};
}

static MlirValue convert(OnnxNode *node, const char *name, MlirValue x, Conversion conversion,
                         MlirType stored) {
  Parameters parameters = parameters_for(node, x, conversion, stored);
  return EMIT(node, name, OPERANDS(x, parameters.scale, parameters.zero));
}

//===--- QuantizeLinear and its kin ---===//

// The type that an attribute names, or else that of the scale.
static Conversion own_conversion(OnnxNode *node, const char *attribute) {
  MlirType real = value_element(onnx_input(node, 1));
  if (element_code(real) == NPUC_INT32)
    real = element_type(node, NPUC_FLOAT64);
  int64_t code = onnx_int(node, attribute, 0);
  const char *problem = code ? onnx_element_type(node->arena, node->b.context, code, &real) : NULL;
  if (problem || (code && !mlirTypeIsAFloat(real)))
    onnx_fail(node, "%s: %s", attribute, problem ? problem : "it must be a float type");
  return (Conversion){1, onnx_int(node, "axis", 1), real};
}

static MlirValue quantize_to_narrow(OnnxNode *node, Conversion conversion, const NarrowType *type) {
  MlirValue x = emit_cast(node, onnx_input(node, 0), conversion.real);
  MlirType holder = narrow_holder(node->b.context, type);
  if (narrow_is_float(type)) {
    Parameters parameters = parameters_for(node, x, conversion, holder);
    x = emit_cast(node, emit_div(node, x, parameters.scale), holder);
    return emit_narrowed(node, emit_add(node, x, parameters.zero), type);
  }
  x = emit_with_number(node, "graph.min", convert(node, "graph.quantize", x, conversion, holder),
                       type->largest);
  if (type->kind == NARROW_SIGNED)
    x = emit_with_number(node, "graph.max", x, -type->largest - 1);
  return with_narrow_type(node->importer, &node->b, x, type);
}

static MlirValue import_quantize(OnnxNode *node) {
  Conversion conversion = own_conversion(node, "precision");
  MlirValue zero = onnx_input(node, 2);
  const NarrowType *narrow = narrow_type_of(node->importer, zero);
  int64_t usual = zero.ptr ? (int64_t)element_code(value_element(zero)) : NPUC_UINT8;
  usual = narrow ? narrow->code : usual;
  int64_t code = onnx_int(node, "output_dtype", 0) ? onnx_int(node, "output_dtype", 0) : usual;
  if (zero.ptr && code != usual)
    return onnx_fail(node, "output_dtype is not the type of the zero point, %s",
                     onnx_data_type_name(usual));
  if (narrow_type(code))
    return quantize_to_narrow(node, conversion, narrow_type(code));
  MlirType stored;
  const char *problem = onnx_element_type(node->arena, node->b.context, code, &stored);
  if (problem)
    return onnx_fail(node, "output_dtype: %s", problem);
  MlirValue x = emit_cast(node, onnx_input(node, 0), conversion.real);
  return convert(node, "graph.quantize", x, conversion, stored);
}

static MlirValue import_dequantize(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  Conversion conversion = own_conversion(node, "output_dtype");
  const NarrowType *narrow = narrow_type_of(node->importer, x);
  if (!narrow || !narrow_is_float(narrow))
    return convert(node, "graph.dequantize", x, conversion, value_element(x));
  Parameters parameters = parameters_for(node, x, conversion, value_element(x));
  return emit_mul(node, emit_cast(node, emit_sub(node, x, parameters.zero), conversion.real),
                  parameters.scale);
}

static MlirValue import_dynamic_quantize(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  IntList axes = int_range(node->arena, 0, value_shape(x).rank);
  MlirValue low = emit_reduce(node, "graph.reduce_min", x, axes, false);
  MlirValue high = emit_reduce(node, "graph.reduce_max", x, axes, false);
  low = emit_with_number(node, "graph.min", low, 0);
  MlirValue range = emit_binary(node, "graph.sub", emit_unary(node, "graph.relu", high), low);
  MlirValue is_empty = emit_with_number(node, "graph.equal", range, 0);
  MlirValue step = emit_with_number(node, "graph.div", range, UINT8_MAX);
  MlirValue scale = EMIT(node, "graph.where", OPERANDS(is_empty, emit_number(node, x, 1), step));
  MlirValue depth = emit_unary(node, "graph.neg", low);
  MlirValue zero = EMIT(node, "graph.quantize",
                        OPERANDS(depth, scale, emit_zero(node, element_type(node, NPUC_UINT8))));
  const MlirValue parameters[] = {scale, zero};
  for (int i = 0; i < COUNT_OF(parameters) && i + 1 < (int)node->proto->n_output; i++)
    node->outputs[i + 1] = parameters[i];
  return EMIT(node, "graph.quantize", OPERANDS(x, scale, zero));
}

//===--- Integer products ---===//

ValueList integer_product_operands(OnnxNode *node) {
  ValueList operands = {0};
  int count = onnx_input(node, 3).ptr ? 4 : onnx_input(node, 2).ptr ? 3 : 2;
  for (int i = 0; i < count; i++) {
    MlirValue x = onnx_input(node, i);
    VEC_PUSH(node->arena, &operands,
             x.ptr ? x : emit_zero(node, value_element(onnx_input(node, 0))));
  }
  return operands;
}

static MlirValue import_matmul_integer(OnnxNode *node) {
  ValueList operands = integer_product_operands(node);
  return EMIT(node, "graph.matmul_integer", OPERAND_LIST(operands));
}

//===--- QLinear operators ---===//

// The input at `position`, whose scale and zero point follow it.
static MlirValue dequantized(OnnxNode *node, int position, int64_t axis) {
  MlirValue x = required_input(node, position);
  if (node->failed)
    return NO_VALUE;
  return convert(node, "graph.dequantize", x,
                 (Conversion){position + 1, axis, element_type(node, NPUC_FLOAT32)},
                 value_element(x));
}

// An omitted zero point has the type of the input at `like`.
static MlirValue quantized(OnnxNode *node, MlirValue y, int scale, int like) {
  if (node->failed)
    return NO_VALUE;
  return convert(node, "graph.quantize", y, (Conversion){scale, -1, value_element(y)},
                 value_element(onnx_input(node, like)));
}

// What the float operator makes of these operands and the node's attributes. The row's `graph_op`
// is used when there is no `op_type`.
static MlirValue in_floats(OnnxNode *node, const char *op_type, const MlirValue *operands,
                           int count) {
  if (node->failed)
    return NO_VALUE;
  OnnxNode inner = *node;
  inner.inputs = (ValueList){0};
  for (int i = 0; i < count; i++)
    VEC_PUSH(node->arena, &inner.inputs, operands[i]);
  MlirValue y = op_type ? import_as(&inner, op_type) : import_directly(&inner);
  node->failed = inner.failed;
  return y;
}

static MlirValue unary_as(OnnxNode *node, const char *op_type) {
  MlirValue x = dequantized(node, 0, 1);
  return quantized(node, in_floats(node, op_type, &x, 1), 3, 0);
}

static MlirValue import_unary(OnnxNode *node) { return unary_as(node, NULL); }
static MlirValue import_average_pool(OnnxNode *node) { return unary_as(node, "AveragePool"); }
static MlirValue import_global_pool(OnnxNode *node) { return unary_as(node, "GlobalAveragePool"); }

static MlirValue import_softmax(OnnxNode *node) {
  node->opset = max_i64(onnx_int(node, "opset", 0), OLDEST_OPSET);
  return unary_as(node, "Softmax");
}

// Also the matrix product, which may have parameters for each row on the left and each column on
// the right.
static MlirValue import_binary(OnnxNode *node) {
  MlirValue x[2];
  for (int i = 0; i < COUNT_OF(x); i++)
    x[i] = dequantized(node, 3 * i, i - 2);
  return quantized(node, in_floats(node, NULL, x, 2), 6, 0);
}

static MlirValue import_where(OnnxNode *node) {
  MlirValue x[3] = {onnx_input(node, 0)};
  x[1] = dequantized(node, 1, 1);
  x[2] = dequantized(node, 4, 1);
  return quantized(node, in_floats(node, NULL, x, 3), 7, 1);
}

static MlirValue import_concat(OnnxNode *node) {
  if (node->inputs.count < 5 || node->inputs.count % 3 != 2)
    return onnx_fail(node, "it needs a scale and a zero point, and then each tensor with its own");
  ValueList parts = {0};
  for (int i = 2; i < node->inputs.count; i += 3)
    VEC_PUSH(node->arena, &parts, dequantized(node, i, 1));
  return quantized(node, in_floats(node, NULL, parts.items, parts.count), 0, 2);
}

// An int32 bias counts in the product of the two scales. Null when it is omitted.
static MlirValue real_bias(OnnxNode *node, int position) {
  MlirValue bias = onnx_input(node, position);
  if (!bias.ptr || node->failed)
    return NO_VALUE;
  if (element_code(value_element(bias)) != NPUC_INT32)
    return onnx_fail(node, "the bias must be int32, not %s",
                     onnx_type_text(node->arena, value_type(bias)));
  MlirType real = element_type(node, NPUC_FLOAT32);
  MlirValue left = emit_reshape(node, emit_cast(node, onnx_input(node, 1), real), (Shape){0});
  MlirValue unit = emit_binary(node, "graph.mul", left, emit_cast(node, onnx_input(node, 4), real));
  unit = emit_scale(node, unit, onnx_float(node, "alpha", 1));
  return emit_binary(node, "graph.mul", emit_cast(node, bias, real), unit);
}

static MlirValue import_conv(OnnxNode *node) {
  MlirValue x[3];
  x[0] = dequantized(node, 0, 1);
  x[1] = dequantized(node, 3, 0);
  x[2] = real_bias(node, 8);
  return quantized(node, in_floats(node, "Conv", x, 3), 6, 0);
}

// Without a scale for it, the result is float.
static MlirValue import_gemm(OnnxNode *node) {
  MlirValue x[3];
  x[0] = dequantized(node, 0, 0);
  x[1] = dequantized(node, 3, onnx_int(node, "transB", 0) ? 0 : 1);
  x[2] = real_bias(node, 6);
  MlirValue y = in_floats(node, "Gemm", x, 3);
  return onnx_input(node, 7).ptr ? quantized(node, y, 7, 0) : y;
}

#define INTEGER(name) {name, .kind = ONNX_INT}
#define CHANNELS_FIRST {"channels_last", ONNX_INT, .choices = "0"}
#define MICROSOFT .domain = "com.microsoft"

const OnnxOperator onnx_quantized_operators[] = {
    {"DequantizeLinear", 2, 3, .import = import_dequantize,
     ACCEPTS(INTEGER("axis"), INTEGER("block_size"), INTEGER("output_dtype"))},
    {"DynamicQuantizeLinear", 1, 1, .import = import_dynamic_quantize, .further_outputs = 2},
    {"MatMulInteger", 2, 4, .import = import_matmul_integer},
    {"QLinearConv", 8, 9, .import = import_conv, ACCEPTS(CONV_RULES)},
    {"QLinearMatMul", 8, 8, .import = import_binary, .graph_op = "graph.matmul"},
    {"QuantizeLinear", 2, 3, .import = import_quantize,
     ACCEPTS(INTEGER("axis"), INTEGER("block_size"), INTEGER("output_dtype"), INTEGER("precision"),
             INTEGER("saturate"))},

    {"DequantizeLinear", 2, 3, .import = import_dequantize, MICROSOFT, ACCEPTS(INTEGER("axis"))},
    {"QGemm", 6, 9, .import = import_gemm, MICROSOFT,
     ACCEPTS({"alpha", .kind = ONNX_FLOAT}, INTEGER("transA"), INTEGER("transB"))},
    {"QLinearAdd", 2, 8, .import = import_binary, .graph_op = "graph.add", MICROSOFT},
    {"QLinearAveragePool", 2, 5, .import = import_average_pool, MICROSOFT,
     ACCEPTS(POOL_RULES, INTEGER("count_include_pad"), CHANNELS_FIRST)},
    {"QLinearConcat", 2, ANY_NUMBER, .import = import_concat, .graph_op = "graph.concat", MICROSOFT,
     ACCEPTS({"axis", ONNX_INT, .required = true})},
    {"QLinearGlobalAveragePool", 5, 5, .import = import_global_pool, MICROSOFT,
     ACCEPTS(CHANNELS_FIRST)},
    {"QLinearLeakyRelu", 2, 5, .import = import_unary, .graph_op = "graph.leaky_relu", MICROSOFT,
     ACCEPTS({"alpha", .kind = ONNX_FLOAT})},
    {"QLinearMul", 2, 8, .import = import_binary, .graph_op = "graph.mul", MICROSOFT},
    {"QLinearSigmoid", 2, 5, .import = import_unary, .graph_op = "graph.sigmoid", MICROSOFT},
    {"QLinearSoftmax", 2, 5, .import = import_softmax, MICROSOFT,
     ACCEPTS(INTEGER("axis"), {"opset", ONNX_INT, .required = true})},
    {"QLinearWhere", 9, 9, .import = import_where, .graph_op = "graph.where", MICROSOFT},
    {"QuantizeLinear", 2, 3, .import = import_quantize, MICROSOFT, ACCEPTS(INTEGER("axis"))},
    {0},
};
