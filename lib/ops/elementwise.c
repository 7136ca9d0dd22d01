// Operators whose formula is one function of their operands' elements, with broadcasting.
#include "ir/approximable.h"
#include "ops/formula.h"
#include "ops/scalar.h"

typedef struct Elements Elements;

// The `variant` of these rows.
typedef struct {
  MlirValue (*apply)(Elements *e);
  const char *primitive; // for apply_primitive
  Comparison comparison; // for apply_comparison
  bool has_steps;        // which 16-bit floats take in f32
} Function;

// One element of each operand.
struct Elements {
  Builder *b;
  const Node *node;
  const Function *function;
  MlirType type; // of the first operand's elements
  const MlirValue *x;
};

//===--- Types ---===//

static Shape broadcast_operands(Node *node) {
  Shape shape = node_shape(node, 0);
  for (int i = 1; i < node->operands.count; i++)
    shape = broadcast_shapes(node, shape, node_shape(node, i));
  return shape;
}

static MlirType infer_same(Node *node) {
  node_require_same_elements(node, 0);
  return tensor_type(broadcast_operands(node), node_element(node, 0));
}

static MlirType infer_comparison(Node *node) {
  node_require_same_elements(node, 0);
  return tensor_type(broadcast_operands(node), mlirIntegerTypeGet(node->context, 1));
}

static MlirType infer_mod(Node *node) {
  if (mlirTypeIsAFloat(node_element(node, 0)) && !node_flag(node, "fmod", false))
    return node_refuse(node, "needs 'fmod = true' on floats");
  return infer_same(node);
}

static MlirType infer_pow(Node *node) {
  if (type_is_bool(node_element(node, 1)))
    return node_refuse(node, "needs a number as its exponent, not i1");
  return tensor_type(broadcast_operands(node), node_element(node, 0));
}

static MlirType infer_where(Node *node) {
  if (!type_is_bool(node_element(node, 0)))
    return node_refuse(node, "needs a condition of bools (i1), not of %s",
                       type_text(node->arena, node_element(node, 0)));
  node_require_same_elements(node, 1);
  return tensor_type(broadcast_operands(node), node_element(node, 1));
}

static MlirType infer_cast(Node *node) {
  MlirAttribute to = node_attribute(node, "to");
  if (!mlirAttributeIsAType(to) || !element_code(mlirTypeAttrGetValue(to)))
    return node_refuse(node, "'to' must be an element type: " ELEMENT_TYPE_NAMES);
  return tensor_type(node_shape(node, 0), mlirTypeAttrGetValue(to));
}

static MlirType infer_bitcast(Node *node) {
  MlirType type = infer_cast(node), from = node_element(node, 0);
  if (type.ptr && (element_bytes(element_of(type)) != element_bytes(from) || type_is_bool(from) ||
                   type_is_bool(element_of(type))))
    return node_refuse(node, "needs numbers of one width, not %s and %s",
                       type_text(node->arena, from), type_text(node->arena, element_of(type)));
  return type;
}

static int64_t integer_bound(MlirAttribute bound) {
  return type_is_unsigned(mlirAttributeGetType(bound)) ? (int64_t)mlirIntegerAttrGetValueUInt(bound)
                                                       : mlirIntegerAttrGetValueInt(bound);
}

// An integer bound has the elements' type, or is a plain integer that they can hold.
static bool bound_fits(MlirAttribute bound, MlirType element) {
  if (mlirAttributeIsAFloat(bound) || !mlirAttributeIsAInteger(bound))
    return mlirAttributeIsAFloat(bound) && mlirTypeIsAFloat(element);
  MlirType type = mlirAttributeGetType(bound);
  if (!mlirTypeEqual(type, mlirIntegerTypeGet(mlirTypeGetContext(type), 64)))
    return mlirTypeEqual(type, element);
  if (mlirTypeIsAFloat(element))
    return true;
  int64_t value = integer_bound(bound);
  int64_t largest = INT64_MAX >> (64 - mlirIntegerTypeGetWidth(element));
  return type_is_unsigned(element) ? value >= 0 && value / 2 <= largest
                                   : value >= -largest - 1 && value <= largest;
}

static MlirType infer_clip(Node *node) {
  static const char *const names[] = {"min", "max"};
  for (int i = 0; i < COUNT_OF(names); i++) {
    MlirAttribute bound = node_attribute(node, names[i]);
    if (bound.ptr && !bound_fits(bound, node_element(node, 0)))
      node_refuse(node, "'%s' must be a number that %s can hold", names[i],
                  type_text(node->arena, node_element(node, 0)));
  }
  return infer_same(node);
}

//===--- Formulas ---===//

static void lower_elementwise(Formula *f) {
  const Function *function = f->node->op->variant;
  MlirType type = node_element(f->node, 0);
  if (function->has_steps) {
    formula_widen(f);
    type = type_widened(type);
  }
  Stage *s = stage_for_result(f, NULL, NULL);
  MlirValue *x = ARENA_NEW(s->b->arena, MlirValue, f->node->operands.count);
  for (int i = 0; i < f->node->operands.count; i++)
    x[i] = stage_read_broadcast(s, f->operands[i]);
  Elements elements = {s->b, f->node, function, type, x};
  stage_finish(s, elements.function->apply(&elements));
}

static MlirValue number(Elements *e, double value) {
  return ir_constant_like(e->b, e->x[0], value);
}

static MlirValue apply_primitive(Elements *e) {
  return e->node->operands.count == 1 ? ir_unary(e->b, e->function->primitive, e->x[0])
                                      : ir_binary(e->b, e->function->primitive, e->x[0], e->x[1]);
}

static MlirValue apply_gelu_curve(Elements *e) {
  return ir_approximable(e->b, e->function->primitive, e->x[0]);
}

static MlirValue apply_comparison(Elements *e) {
  return ir_compare(e->b, e->function->comparison, e->x[0], e->x[1], type_is_unsigned(e->type));
}

static MlirValue apply_add(Elements *e) { return ir_add(e->b, e->x[0], e->x[1]); }
static MlirValue apply_sub(Elements *e) { return ir_sub(e->b, e->x[0], e->x[1]); }
static MlirValue apply_mul(Elements *e) { return ir_mul(e->b, e->x[0], e->x[1]); }
static MlirValue apply_div(Elements *e) { return scalar_divide(e->b, e->type, e->x[0], e->x[1]); }
static MlirValue apply_where(Elements *e) { return ir_select(e->b, e->x[0], e->x[1], e->x[2]); }
static MlirValue apply_not(Elements *e) {
  return ir_binary(e->b, "arith.xori", e->x[0], number(e, 1));
}

static MlirValue apply_mod(Elements *e) {
  return scalar_remainder(e->b, e->type, e->x[0], e->x[1], node_flag(e->node, "fmod", false));
}

static MlirValue apply_pow(Elements *e) {
  return scalar_power(e->b, e->type, e->x[0], type_widened(node_element(e->node, 1)), e->x[1]);
}

static MlirValue apply_cast(Elements *e) {
  return scalar_cast(e->b, e->x[0], e->type, mlirTypeAttrGetValue(node_attribute(e->node, "to")));
}

static MlirValue apply_bitcast(Elements *e) {
  MlirType to = scalar_type(mlirTypeAttrGetValue(node_attribute(e->node, "to")));
  MlirValue bits = type_is_half(e->type) ? ir_half_bits(e->b, e->x[0]) : e->x[0];
  return mlirTypeEqual(value_type(bits), to) ? bits : ir_convert(e->b, "arith.bitcast", bits, to);
}

static MlirValue apply_bitwise_not(Elements *e) {
  return ir_binary(e->b, "arith.xori", e->x[0], ir_integer(e->b, scalar_type(e->type), -1));
}

// A negative distance is a very large one.
static MlirValue apply_shift(Elements *e) {
  MlirValue most = number(e, mlirIntegerTypeGetWidth(e->type) - 1);
  MlirValue distance = ir_min(e->b, e->x[1], most, true);
  if (!e->function->primitive && !type_is_unsigned(e->type))
    return ir_binary(e->b, "arith.shrsi", e->x[0], distance);
  const char *shift = e->function->primitive ? e->function->primitive : "arith.shrui";
  MlirValue shifted = ir_binary(e->b, shift, e->x[0], distance);
  MlirValue is_near = ir_compare(e->b, COMPARE_LE, e->x[1], most, true);
  return ir_select(e->b, is_near, shifted, number(e, 0));
}

static MlirValue extreme(Elements *e, MlirValue (*pick)(Builder *, MlirValue, MlirValue, bool)) {
  MlirValue best = e->x[0];
  for (int i = 1; i < e->node->operands.count; i++)
    best = pick(e->b, best, e->x[i], type_is_unsigned(e->type));
  return best;
}

static MlirValue apply_max(Elements *e) { return extreme(e, ir_max); }
static MlirValue apply_min(Elements *e) { return extreme(e, ir_min); }

static MlirValue apply_neg(Elements *e) {
  return mlirTypeIsAFloat(e->type) ? ir_unary(e->b, "arith.negf", e->x[0])
                                   : ir_sub(e->b, number(e, 0), e->x[0]);
}

static MlirValue apply_abs(Elements *e) {
  if (mlirTypeIsAFloat(e->type))
    return ir_unary(e->b, "math.absf", e->x[0]);
  return type_is_unsigned(e->type) ? e->x[0] : ir_max(e->b, e->x[0], apply_neg(e), false);
}

static MlirValue apply_sigmoid(Elements *e) {
  MlirValue one = number(e, 1);
  MlirValue decay = ir_approximable(e->b, "math.exp", apply_neg(e));
  return scalar_divide(e->b, e->type, one, ir_add(e->b, one, decay));
}

static MlirValue apply_relu(Elements *e) {
  return ir_max(e->b, e->x[0], number(e, 0), type_is_unsigned(e->type));
}

static MlirValue apply_leaky_relu(Elements *e) {
  MlirValue leak = ir_mul(e->b, e->x[0], number(e, node_float(e->node, "alpha", 0.01F)));
  return ir_select(e->b, ir_compare(e->b, COMPARE_LT, e->x[0], number(e, 0), false), leak, e->x[0]);
}

static MlirValue apply_hard_sigmoid(Elements *e) {
  MlirValue y = ir_mul(e->b, e->x[0], number(e, node_float(e->node, "alpha", 0.2F)));
  y = ir_add(e->b, y, number(e, node_float(e->node, "beta", 0.5)));
  y = ir_max(e->b, y, number(e, 0), false);
  return ir_min(e->b, y, number(e, 1), false);
}

static MlirValue bound_value(Elements *e, MlirAttribute bound) {
  if (mlirAttributeIsAFloat(bound))
    return number(e, mlirFloatAttrGetValueDouble(bound));
  return mlirTypeIsAFloat(e->type) ? number(e, (double)integer_bound(bound))
                                   : ir_integer(e->b, scalar_type(e->type), integer_bound(bound));
}

static MlirValue apply_clip(Elements *e) {
  MlirAttribute low = node_attribute(e->node, "min"), high = node_attribute(e->node, "max");
  MlirValue y = e->x[0];
  if (low.ptr)
    y = ir_max(e->b, y, bound_value(e, low), type_is_unsigned(e->type));
  if (high.ptr)
    y = ir_min(e->b, y, bound_value(e, high), type_is_unsigned(e->type));
  return y;
}

//===--- Rows ---===//

#define ELEMENTWISE(onnx_name, element_class, inference, ...)                                      \
  .onnx = (onnx_name), .fusion = FUSION_ELEMENTWISE, .elements = (element_class),                  \
  .keeps_dimensions = true, .infer = (inference), .lower = lower_elementwise,                      \
  .variant = &(const Function) {                                                                   \
    __VA_ARGS__                                                                                    \
  }
#define UNARY(kind, element, text, ...)                                                            \
  OPERATOR(kind, .summary = (text), .operands = "x",                                               \
           .example = "%y = graph." kind " %x : tensor<8x" element ">", __VA_ARGS__)
#define BINARY(kind, element, text, ...)                                                           \
  OPERATOR(kind, .summary = (text), .operands = "a b",                                             \
           .example =                                                                              \
               "%y = graph." kind " %a, %b : tensor<4x8x" element ">, tensor<8x" element ">",      \
           __VA_ARGS__)
#define NO_ATTRIBUTES .attributes = NULL
#define MATH(kind, onnx_name, text)                                                                \
  UNARY(kind, "f32", text, NO_ATTRIBUTES), ELEMENTWISE(onnx_name, ELEMENTS_FLOATS, infer_same,     \
                                                       apply_primitive, .primitive = "math." kind)
#define ARITHMETIC(kind, onnx_name, function, text)                                                \
  BINARY(kind, "f32", text, NO_ATTRIBUTES),                                                        \
      ELEMENTWISE(onnx_name, ELEMENTS_NUMBERS, infer_same, .apply = (function))
#define COMPARISON(kind, onnx_name, element_class, relation, text)                                 \
  BINARY(kind, "f32", text, NO_ATTRIBUTES),                                                        \
      ELEMENTWISE(onnx_name, element_class, infer_comparison, apply_comparison,                    \
                  .comparison = (relation))
#define LOGIC(kind, onnx_name, text)                                                               \
  BINARY(kind, "i1", text, NO_ATTRIBUTES),                                                         \
      ELEMENTWISE(onnx_name, ELEMENTS_BOOLS, infer_same, apply_primitive,                          \
                  .primitive = "arith." kind "i")
#define BITWISE(kind, onnx_name, text)                                                             \
  BINARY("bitwise_" kind, "i32", text, NO_ATTRIBUTES),                                             \
      ELEMENTWISE(onnx_name, ELEMENTS_INTEGERS, infer_same, apply_primitive,                       \
                  .primitive = "arith." kind "i")

static const GraphOp ops[] = {
    {ARITHMETIC("add", "Add", apply_add,
                "a + b, with NumPy's broadcasting, as in all that follow.")},
    {ARITHMETIC("sub", "Sub", apply_sub, "a - b.")},
    {ARITHMETIC("mul", "Mul", apply_mul, "a * b.")},
    {ARITHMETIC("div", "Div", apply_div, "a / b. Integers round towards zero.")},
    {BINARY("mod", "i32", "The remainder of a / b, with the sign of b.",
            ATTRIBUTE_DEFS({"fmod", ATTRIBUTE_BOOL, true,
                            "Take the sign of a instead, as C does. Floats need it."})),
     ELEMENTWISE("Mod", ELEMENTS_NUMBERS, infer_mod, .apply = apply_mod)},
    {BINARY("pow", "f32", "a to the power of b, in the type of a. b may have another type.",
            NO_ATTRIBUTES),
     ELEMENTWISE("Pow", ELEMENTS_NUMBERS, infer_pow, .apply = apply_pow, .has_steps = true)},
    {OPERATOR("max", .summary = "The largest of its operands; NaN if any is.",
              .example = "%y = graph.max %a, %b : tensor<4x8xf32>, tensor<8xf32>",
              .operands = "first others..."),
     ELEMENTWISE("Max", ELEMENTS_NUMBERS, infer_same, .apply = apply_max)},
    {OPERATOR("min", .summary = "The smallest of its operands; NaN if any is.",
              .example = "%y = graph.min %a, %b : tensor<4x8xf32>, tensor<8xf32>",
              .operands = "first others..."),
     ELEMENTWISE("Min", ELEMENTS_NUMBERS, infer_same, .apply = apply_min)},
    {UNARY("neg", "f32", "-x.", NO_ATTRIBUTES),
     ELEMENTWISE("Neg", ELEMENTS_NUMBERS, infer_same, .apply = apply_neg)},
    {UNARY("abs", "f32", "The magnitude of x.", NO_ATTRIBUTES),
     ELEMENTWISE("Abs", ELEMENTS_NUMBERS, infer_same, .apply = apply_abs)},
    {MATH("sqrt", "Sqrt", "The square root.")},
    {MATH("exp", "Exp", "e to the power of x.")},
    {MATH("log", "Log", "The natural logarithm.")},
    {MATH("expm1", "Expm1", "exp(x) - 1, which is accurate for a small x too.")},
    {MATH("log1p", "Log1p", "log(1 + x), which is accurate for a small x too.")},
    {UNARY("erf", "f32", "The error function.", NO_ATTRIBUTES),
     ELEMENTWISE("Erf", ELEMENTS_FLOATS, infer_same, apply_gelu_curve, .primitive = "math.erf")},
    {UNARY("tanh", "f32", "The hyperbolic tangent.", NO_ATTRIBUTES),
     ELEMENTWISE("Tanh", ELEMENTS_FLOATS, infer_same, apply_gelu_curve, .primitive = "math.tanh")},
    {MATH("sin", "Sin", "The sine.")},
    {MATH("cos", "Cos", "The cosine.")},
    {MATH("tan", "Tan", "The tangent.")},
    {MATH("asin", "Asin", "The inverse sine.")},
    {MATH("acos", "Acos", "The inverse cosine.")},
    {MATH("atan", "Atan", "The inverse tangent.")},
    {MATH("sinh", "Sinh", "The hyperbolic sine.")},
    {MATH("cosh", "Cosh", "The hyperbolic cosine.")},
    {MATH("asinh", "Asinh", "The inverse hyperbolic sine.")},
    {MATH("acosh", "Acosh", "The inverse hyperbolic cosine.")},
    {MATH("atanh", "Atanh", "The inverse hyperbolic tangent.")},
    {MATH("roundeven", "Round", "Rounds to the nearest whole number, and a half to the even one.")},
    {MATH("floor", "Floor", "Rounds down.")},
    {MATH("ceil", "Ceil", "Rounds up.")},
    {UNARY("sigmoid", "f32", "1 / (1 + exp(-x)).", NO_ATTRIBUTES),
     ELEMENTWISE("Sigmoid", ELEMENTS_FLOATS, infer_same, .apply = apply_sigmoid,
                 .has_steps = true)},
    {UNARY("relu", "f32", "max(x, 0). NaN stays NaN.", NO_ATTRIBUTES),
     ELEMENTWISE("Relu", ELEMENTS_NUMBERS, infer_same, .apply = apply_relu)},
    {UNARY("leaky_relu", "f32", "alpha * x where x is negative, and otherwise x.",
           ATTRIBUTE_DEFS({"alpha", ATTRIBUTE_FLOAT, true, "0.01 by default."})),
     ELEMENTWISE("LeakyRelu", ELEMENTS_FLOATS, infer_same, .apply = apply_leaky_relu,
                 .has_steps = true)},
    {UNARY("hard_sigmoid", "f32", "alpha * x + beta, clipped to [0, 1].",
           ATTRIBUTE_DEFS({"alpha", ATTRIBUTE_FLOAT, true, "0.2 by default."},
                          {"beta", ATTRIBUTE_FLOAT, true, "0.5 by default."})),
     ELEMENTWISE("HardSigmoid", ELEMENTS_FLOATS, infer_same, .apply = apply_hard_sigmoid,
                 .has_steps = true)},
    {OPERATOR("clip", .summary = "min(max(x, min), max). NaN stays NaN.",
              .example = "%y = graph.clip %x {min = 0.0, max = 6.0} : tensor<8xf32>",
              .operands = "x",
              ATTRIBUTE_DEFS(
                  {"min", ATTRIBUTE_ANY, true, "The lower bound, a number; none by default."},
                  {"max", ATTRIBUTE_ANY, true, "The upper bound, a number; none by default."})),
     ELEMENTWISE(NULL, ELEMENTS_NUMBERS, infer_clip, .apply = apply_clip)},
    {COMPARISON("equal", "Equal", ELEMENTS_ANY, COMPARE_EQ, "a == b. NaN equals nothing.")},
    {COMPARISON("less", "Less", ELEMENTS_NUMBERS, COMPARE_LT, "a < b.")},
    {COMPARISON("less_or_equal", "LessOrEqual", ELEMENTS_NUMBERS, COMPARE_LE, "a <= b.")},
    {COMPARISON("greater", "Greater", ELEMENTS_NUMBERS, COMPARE_GT, "a > b.")},
    {COMPARISON("greater_or_equal", "GreaterOrEqual", ELEMENTS_NUMBERS, COMPARE_GE, "a >= b.")},
    {LOGIC("and", "And", "Whether both are true.")},
    {LOGIC("or", "Or", "Whether either is true.")},
    {LOGIC("xor", "Xor", "Whether exactly one is true.")},
    {UNARY("not", "i1", "Whether x is false.", NO_ATTRIBUTES),
     ELEMENTWISE("Not", ELEMENTS_BOOLS, infer_same, .apply = apply_not)},
    {BITWISE("and", "BitwiseAnd", "The bits that both have.")},
    {BITWISE("or", "BitwiseOr", "The bits that either has.")},
    {BITWISE("xor", "BitwiseXor", "The bits that exactly one has.")},
    {UNARY("bitwise_not", "i32", "The bits that x lacks.", NO_ATTRIBUTES),
     ELEMENTWISE("BitwiseNot", ELEMENTS_INTEGERS, infer_same, .apply = apply_bitwise_not)},
    {BINARY("shift_left", "i32",
            "a shifted left by b bits. All bits leave if b is negative or too large.",
            NO_ATTRIBUTES),
     ELEMENTWISE(NULL, ELEMENTS_INTEGERS, infer_same, apply_shift, .primitive = "arith.shli")},
    {BINARY("shift_right", "i32", "The same to the right. A signed number keeps its sign.",
            NO_ATTRIBUTES),
     ELEMENTWISE(NULL, ELEMENTS_INTEGERS, infer_same, .apply = apply_shift)},
    {OPERATOR("bitcast", .summary = "The same bits, as numbers of another type of that width.",
              .example = "%y = graph.bitcast %x {to = i32} : tensor<8xf32>", .operands = "x",
              ATTRIBUTE_DEFS({"to", ATTRIBUTE_ANY, false, "The element type of the result."})),
     ELEMENTWISE(NULL, ELEMENTS_NUMBERS, infer_bitcast, .apply = apply_bitcast)},
    {OPERATOR("where", .summary = "a where the condition holds, and otherwise b.",
              .example = "%y = graph.where %c, %a, %b : tensor<8xi1>, tensor<8xf32>, tensor<f32>",
              .operands = "condition a b"),
     ELEMENTWISE("Where", ELEMENTS_ANY, infer_where, .apply = apply_where)},
    {OPERATOR("cast",
              .summary = "Converts each element. A float becomes an integer by rounding towards "
                         "zero; it saturates, and NaN gives 0. Integers wrap.",
              .example = "%y = graph.cast %x {to = i32} : tensor<8xf32>", .operands = "x",
              ATTRIBUTE_DEFS({"to", ATTRIBUTE_ANY, false, "The element type of the result."})),
     ELEMENTWISE(NULL, ELEMENTS_ANY, infer_cast, .apply = apply_cast)},
};

const OpTable elementwise_ops = OP_TABLE(ops);
