// Scalar ops. The plain ones are the constant folder's instructions. Those that a kernel expands
// are defined here anew, the math functions by the C library in double precision.
#include "interp/reference/machine.h"

#include "dialects/te/requantize.h"
#include "ir/arith.h"
#include "support/integer.h"

#include <math.h>
#include <string.h>

static double as_double(Lane lane) {
  double value;
  memcpy(&value, &lane, sizeof value);
  return value;
}

static Lane double_bits(double value) {
  Lane lane;
  memcpy(&lane, &value, sizeof lane);
  return lane;
}

static int type_bits(MlirType type) {
  if (mlirTypeIsAFloat(type))
    return (int)mlirFloatTypeGetWidth(type);
  return mlirTypeIsAIndex(type) ? 64 : (int)mlirIntegerTypeGetWidth(type);
}

static Instruction typed_instruction(Execute *execute, MlirType operand, MlirType result) {
  return (Instruction){.execute = execute,
                       .operand_bits = type_bits(operand),
                       .result_bits = type_bits(result),
                       .operand_is_brain = mlirTypeIsABF16(operand),
                       .result_is_brain = mlirTypeIsABF16(result)};
}

Lane float_lane(MlirType type, double value) {
  Lane wide = double_bits(value), lane = 0;
  Instruction narrow = typed_instruction(scalar_instruction("arith.truncf", 0),
                                         mlirF64TypeGet(mlirTypeGetContext(type)), type);
  narrow.result = &lane;
  narrow.operands[0] = narrow.operands[1] = narrow.operands[2] = &wide;
  narrow.execute(&narrow, 1);
  return lane;
}

Lane attribute_lane(MlirAttribute attribute) {
  MlirType type = mlirAttributeGetType(attribute);
  if (mlirAttributeIsAFloat(attribute))
    return float_lane(type, mlirFloatAttrGetValueDouble(attribute));
  bool is_unsigned = mlirTypeIsAInteger(type) && mlirIntegerTypeIsUnsigned(type);
  Lane bits = is_unsigned ? mlirIntegerAttrGetValueUInt(attribute)
                          : (Lane)mlirIntegerAttrGetValueInt(attribute);
  return bits & (UINT64_MAX >> (64 - type_bits(type)));
}

// Each operand that is not given stands for the first.
static Step *add_operation(Translator *t, StepFunction *run, const Register *operands, int count) {
  int width = 1;
  for (int i = 0; i < count; i++)
    width = (int)max_i64(width, operands[i].width);
  Register wide[MAX_SCALAR_OPERANDS];
  for (int i = 0; i < MAX_SCALAR_OPERANDS; i++)
    wide[i] = i < count ? broadcast(t, operands[i], width) : wide[0];
  Step *step = add_step(t, run, NO_OP);
  memcpy(step->operands, wide, sizeof wide);
  step->width = width;
  step->result = new_register(t, width);
  return step;
}

static Register add_instruction(Translator *t, StepFunction *run, Instruction instruction,
                                const Register *operands, int count) {
  Step *step = add_operation(t, run, operands, count);
  step->instruction = instruction;
  step->instruction.result = step->result.lanes;
  for (int i = 0; i < MAX_SCALAR_OPERANDS; i++)
    step->instruction.operands[i] = step->operands[i].lanes;
  return step->result;
}

Register add_binary(Translator *t, const char *name, MlirType type, Register x, Register y) {
  return add_instruction(t, step_instruction,
                         typed_instruction(scalar_instruction(name, 0), type, type),
                         (Register[]){x, y}, 2);
}

//===--- Rounding divisions and integer powers ---===//

static __int128 extend(Lane lane, int bits, bool is_signed) {
  bool is_negative = is_signed && (lane >> (bits - 1));
  return (__int128)lane - (is_negative ? (__int128)1 << bits : 0);
}

static void divide(const Instruction *instruction, int count, bool is_signed, bool rounds_up) {
  int bits = instruction->operand_bits;
  for (int i = 0; i < count; i++) {
    __int128 x = extend(instruction->operands[0][i], bits, is_signed);
    __int128 y = extend(instruction->operands[1][i], bits, is_signed);
    __int128 quotient = y ? x / y : 0;
    if (y && x % y && ((x < 0) == (y < 0)) == rounds_up)
      quotient += rounds_up ? 1 : -1;
    instruction->result[i] = (Lane)quotient & (UINT64_MAX >> (64 - bits));
  }
}

static void floordivsi(const Instruction *in, int count) { divide(in, count, true, false); }
static void ceildivsi(const Instruction *in, int count) { divide(in, count, true, true); }
static void ceildivui(const Instruction *in, int count) { divide(in, count, false, true); }

static void ipowi(const Instruction *instruction, int count) {
  int bits = instruction->operand_bits;
  for (int i = 0; i < count; i++) {
    Lane base = instruction->operands[0][i], exponent = instruction->operands[1][i];
    __int128 x = extend(base, bits, true);
    Lane power = extend(exponent, bits, true) >= 0 || x == 1 || x == -1;
    for (; exponent; exponent >>= 1, base *= base)
      power *= exponent & 1 ? base : 1;
    instruction->result[i] = power & (UINT64_MAX >> (64 - bits));
  }
}

static Execute *find_instruction(MlirOperation op, int result) {
  if (op_is(op, "math.ipowi"))
    return ipowi;
  if (op_is(op, "arith.floordivsi"))
    return floordivsi;
  if (op_is(op, "arith.ceildivsi"))
    return ceildivsi;
  return op_is(op, "arith.ceildivui") ? ceildivui : scalar_instruction(op_name(op), result);
}

//===--- Requantisation ---===//

// The operands are the biased sum, the multiplier and the shift.
static bool step_requantize(const Step *step) {
  const OutputRange *range = step->data;
  const Register *operands = step->operands;
  for (int i = 0; i < step->width; i++) {
    int64_t product = (int64_t)(int32_t)operands[0].lanes[i] * (int32_t)operands[1].lanes[i];
    int64_t shift = max_i64((int64_t)extend(operands[2].lanes[i], 8, true), 0);
    int64_t divisor = (int64_t)1 << min_i64(shift, REQUANTIZE_MAX_SHIFT);
    int64_t y = floor_div(product, divisor);
    y += 2 * (product - (y * divisor)) >= divisor;
    step->result.lanes[i] =
        (uint8_t)min_i64(max_i64(y + range->zero_point, range->min), range->max);
    if (!step->result.origins)
      continue;
    step->result.origins[i] = NULL;
    for (int k = 0; !step->result.origins[i] && k < MAX_SCALAR_OPERANDS; k++)
      step->result.origins[i] = operands[k].origins[i];
  }
  return true;
}

static void translate_requantize(Translator *t, MlirOperation op) {
  Register x[4];
  for (int i = 0; i < COUNT_OF(x); i++)
    x[i] = register_of(t, op_operand(op, i));
  x[1] = add_binary(t, "arith.addi", value_type(op_operand(op, 0)), x[0], x[1]);
  Step *step = add_operation(t, step_requantize, x + 1, 3);
  OutputRange range = output_range_of(op);
  step->data = arena_copy(t->arena, &range, 1, sizeof range);
  bind_register(t, op_result(op, 0), step->result);
}

//===--- Functions of floats ---===//

static double reciprocal_root(double x) { return 1 / sqrt(x); }
static double test_nan(double x) { return isnan(x) != 0; }
static double test_infinite(double x) { return isinf(x) != 0; }
static double test_finite(double x) { return isfinite(x) != 0; }

typedef struct {
  const char *op;
  double (*unary)(double), (*binary)(double, double);
} Function;

static const Function functions[] = {
    {"math.exp", .unary = exp},
    {"math.exp2", .unary = exp2},
    {"math.expm1", .unary = expm1},
    {"math.log", .unary = log},
    {"math.log2", .unary = log2},
    {"math.log10", .unary = log10},
    {"math.log1p", .unary = log1p},
    {"math.sin", .unary = sin},
    {"math.cos", .unary = cos},
    {"math.tan", .unary = tan},
    {"math.asin", .unary = asin},
    {"math.acos", .unary = acos},
    {"math.atan", .unary = atan},
    {"math.atan2", .binary = atan2},
    {"math.sinh", .unary = sinh},
    {"math.cosh", .unary = cosh},
    {"math.tanh", .unary = tanh},
    {"math.asinh", .unary = asinh},
    {"math.acosh", .unary = acosh},
    {"math.atanh", .unary = atanh},
    {"math.erf", .unary = erf},
    {"math.erfc", .unary = erfc},
    {"math.cbrt", .unary = cbrt},
    {"math.rsqrt", .unary = reciprocal_root},
    {"math.powf", .binary = pow},
    {"math.fpowi", .binary = pow},
    {"math.round", .unary = round},
    {"math.isnan", .unary = test_nan},
    {"math.isinf", .unary = test_infinite},
    {"math.isfinite", .unary = test_finite},
    {"arith.remf", .binary = fmod},
    {"arith.maxnumf", .binary = fmax},
    {"arith.minnumf", .binary = fmin},
};

static bool step_function(const Step *step) {
  const Function *function = step->data;
  const Register *operands = step->operands;
  for (int i = 0; i < step->width; i++) {
    double x = as_double(operands[0].lanes[i]), y = as_double(operands[1].lanes[i]);
    step->result.lanes[i] =
        double_bits(function->unary ? function->unary(x) : function->binary(x, y));
    if (step->result.origins)
      step->result.origins[i] =
          operands[0].origins[i] ? operands[0].origins[i] : operands[1].origins[i];
  }
  return true;
}

static Register convert(Translator *t, const char *name, Register x, MlirType from, MlirType to) {
  return add_instruction(t, step_instruction,
                         typed_instruction(scalar_instruction(name, 0), from, to), &x, 1);
}

static Register add_function(Translator *t, MlirOperation op, const Function *function,
                             Register *operands, int count) {
  MlirType f64 = mlirF64TypeGet(op_context(op)), type = lane_type(value_type(op_result(op, 0)));
  for (int i = 0; i < count; i++)
    operands[i] = convert(t, value_is_float(op_operand(op, i)) ? "arith.extf" : "arith.sitofp",
                          operands[i], lane_type(value_type(op_operand(op, i))), f64);
  Step *step = add_operation(t, step_function, operands, count);
  step->data = (void *)function;
  return convert(t, mlirTypeIsAFloat(type) ? "arith.truncf" : "arith.fptoui", step->result, f64,
                 type);
}

static bool has_known_type(MlirValue value) {
  MlirType type = lane_type(value_type(value));
  return mlirTypeIsAIndex(type) || element_code(type);
}

bool translate_arithmetic(Translator *t, MlirOperation op) {
  if (op_is(op, "te.requantize")) {
    translate_requantize(t, op);
    return true;
  }
  int count = op_operand_count(op);
  if (count < 1 || count > MAX_SCALAR_OPERANDS || !op_result_count(op) ||
      !has_known_type(op_result(op, 0)) || op_attribute(op, "roundingmode").ptr)
    return false;
  Register operands[MAX_SCALAR_OPERANDS];
  for (int i = 0; i < count; i++) {
    if (!has_known_type(op_operand(op, i)))
      return false;
    operands[i] = register_of(t, op_operand(op, i));
  }
  for (int i = 0; i < COUNT_OF(functions); i++)
    if (op_is(op, functions[i].op)) {
      bind_register(t, op_result(op, 0), add_function(t, op, &functions[i], operands, count));
      return true;
    }
  for (int i = 0; i < op_result_count(op); i++) {
    Instruction instruction =
        typed_instruction(find_instruction(op, i), lane_type(value_type(op_operand(op, 0))),
                          lane_type(value_type(op_result(op, i))));
    if (!instruction.execute)
      return false;
    instruction.immediate = op_int(op, "predicate", 0);
    StepFunction *run = op_is(op, "arith.select") ? step_select : step_instruction;
    bind_register(t, op_result(op, i), add_instruction(t, run, instruction, operands, count));
  }
  return true;
}
