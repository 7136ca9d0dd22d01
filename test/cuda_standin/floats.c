// Instructions on floats, and conversions. They compute in double, which is wide enough that a
// second rounding changes no sum, product, quotient or root of a narrower type.
#include "machine.h"

#include <math.h>
#include <string.h>

static inline float single_of(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// A GPU's NaN has every bit set but the sign, so code that rounds by adding to the bits may lose
// it.
static inline uint32_t bits_of_single(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return isnan(value) ? INT32_MAX : bits;
}

static inline double double_of(uint64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline uint64_t bits_of_double(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

double float_value(uint64_t bits, Type type) {
  if (type.bits == 64)
    return double_of(bits);
  if (type.bits == 32 || type.family == BRAIN_FLOAT)
    return single_of(bits << (32 - type.bits));
  uint32_t exponent = bits >> 10 & 31, fraction = bits & 1023;
  float size = exponent == 31 ? (fraction ? NAN : INFINITY)
               : exponent     ? single_of((exponent + 112) << 23 | fraction << 13)
                              : fraction * 0x1p-24F;
  return bits & 0x8000 ? -size : size;
}

uint64_t float_bits(double value, Type type) {
  if (type.bits == 64)
    return bits_of_double(value);
  if (type.bits == 32)
    return bits_of_single((float)value);
  if (isnan(value))
    return INT16_MAX;
  int digits = type.family == FLOAT ? 10 : 7, lowest = type.family == FLOAT ? -14 : -126;
  double size = fmin(fabs(value), ldexp(1, 2 - lowest));
  int exponent = size < ldexp(1, lowest) ? lowest : ilogb(size);
  // A fraction that rounds up carries into the exponent, and from the largest one to infinity.
  uint64_t bits = ((uint64_t)(exponent - lowest) << digits) +
                  (uint64_t)nearbyint(ldexp(size, digits - exponent));
  return (signbit(value) ? 0x8000 : 0) | bits;
}

// For halves, an inexact sum is rounded to odd, which leaves the last rounding the only one.
static double fused(double a, double b, double c, Type type) {
  if (type.bits > 16)
    return type.bits == 64 ? fma(a, b, c) : fmaf((float)a, (float)b, (float)c);
  double product = a * b, sum = product + c, part = sum - product;
  double error = (product - (sum - part)) + (c - part);
  bool nudge = isfinite(sum) && error != 0 && !(bits_of_double(sum) & 1);
  return nudge ? nextafter(sum, copysign(INFINITY, error)) : sum;
}

static double smaller(double a, double b) {
  return isnan(a) || b < a || (b == a && signbit(b)) ? b : a;
}

typedef enum {
  ADD,
  SUBTRACT,
  MULTIPLY,
  DIVIDE,
  FUSED,
  RECIPROCAL,
  ROOT,
  MINIMUM,
  MAXIMUM,
  MINIMUM_OR_NAN,
  MAXIMUM_OR_NAN
} Operation;

static double apply(Operation operation, double a, double b, double c, Type type) {
  switch (operation) {
  case ADD:
    return a + b;
  case SUBTRACT:
    return a - b;
  case MULTIPLY:
    return a * b;
  case DIVIDE:
    return a / b;
  case FUSED:
    return fused(a, b, c, type);
  case RECIPROCAL:
    return 1 / a;
  case ROOT:
    return sqrt(a);
  case MINIMUM:
    return smaller(a, b);
  case MAXIMUM:
    return -smaller(-a, -b);
  case MINIMUM_OR_NAN:
    return isunordered(a, b) ? NAN : smaller(a, b);
  case MAXIMUM_OR_NAN:
    return isunordered(a, b) ? NAN : -smaller(-a, -b);
  }
  return NAN;
}

static uint64_t calculated(Operation operation, uint64_t a, uint64_t b, uint64_t c, Type type) {
  uint64_t result = 0;
  for (int shift = 0; shift <= 16 * type.pair; shift += 16) {
    double value = apply(operation, float_value(a >> shift, type), float_value(b >> shift, type),
                         float_value(c >> shift, type), type);
    result |= float_bits(value, type) << shift;
  }
  return result;
}

static inline int ordering(double a, double b) {
  return a < b ? LESS : a > b ? GREATER : a == b ? EQUAL : UNORDERED;
}

static inline uint64_t signs(Type type) {
  return type.pair ? 0x80008000 : UINT64_C(1) << (type.bits - 1);
}

// A NaN gives zero, or the top bit alone if either type has 64 bits. The rest saturates.
static uint64_t integer_of(double value, Type type, Type source) {
  uint64_t top = UINT64_C(1) << (type.bits - 1);
  bool is_signed = type.family == SIGNED;
  if (isnan(value))
    return type.bits == 64 || source.bits == 64 ? extend(top, type) : 0;
  if (value >= ldexp(1, type.bits - is_signed))
    return is_signed ? top - 1 : top + (top - 1);
  if (value <= (is_signed ? -(double)top : 0))
    return is_signed ? -top : 0;
  return is_signed ? (uint64_t)(int64_t)value : (uint64_t)value;
}

static uint64_t from_integer(uint64_t a, Type type, Type source) {
  a = extend(a, source);
  bool negative = source.family == SIGNED && (int64_t)a < 0;
  uint64_t size = negative ? -a : a;
  if (type.bits < 64 && size >> 53) // keeps the low bits as one, rather than round them first
    size = (size & ~UINT64_C(0x7ff)) | (size & 0x7ff ? 0x800 : 0);
  return float_bits(negative ? -(double)size : (double)size, type);
}

enum { TO_NEAREST, TO_ZERO, DOWN, UP };

static uint64_t made_whole(uint64_t a, int way, Type type, Type source) {
  double value = float_value(a, source);
  value = way == TO_NEAREST ? nearbyint(value)
          : way == TO_ZERO  ? trunc(value)
          : way == DOWN     ? floor(value)
                            : ceil(value);
  return type.family & FLOATS ? float_bits(value, type) : integer_of(value, type, source);
}

static uint64_t converted(uint64_t a, Type type, Type source) {
  return source.family & FLOATS ? float_bits(float_value(a, source), type)
                                : from_integer(a, type, source);
}

DEFINE_COMPUTE(calculate, calculated(variant, a, b, c, type))
DEFINE_COMPUTE(compare, (variant & ordering(float_value(a, type), float_value(b, type))) != 0)
DEFINE_COMPUTE(negate, a ^ signs(type))
DEFINE_COMPUTE(magnitude, a & ~signs(type))
DEFINE_COMPUTE(copy_sign, (a & signs(type)) | (b & ~signs(type)))
DEFINE_COMPUTE(is_infinite, isinf(float_value(a, type)) != 0)
DEFINE_COMPUTE(convert, converted(a, type, source))
DEFINE_COMPUTE(convert_two, converted(a, type, source) << 16 | converted(b, type, source))
DEFINE_COMPUTE(make_whole, made_whole(a, variant, type, source))
DEFINE_COMPUTE(add_singles, bits_of_single(single_of(a) + single_of(b)))
DEFINE_COMPUTE(subtract_singles, bits_of_single(single_of(a) - single_of(b)))
DEFINE_COMPUTE(multiply_singles, bits_of_single(single_of(a) * single_of(b)))
DEFINE_COMPUTE(fuse_singles, bits_of_single(fmaf(single_of(a), single_of(b), single_of(c))))

Compute *float_shortcut(const Instruction *in) {
  static Compute *const shortcuts[MAXIMUM_OR_NAN + 1] = {[ADD] = add_singles,
                                                         [SUBTRACT] = subtract_singles,
                                                         [MULTIPLY] = multiply_singles,
                                                         [FUSED] = fuse_singles};
  bool has_one = in->compute == calculate && in->type.bits == 32 && shortcuts[in->variant];
  return has_one ? shortcuts[in->variant] : in->compute;
}

static void compare_pairs(const Instruction *in, Warp *warp, uint32_t mask) {
  FOR_EACH_LANE (lane, mask) {
    uint64_t a = warp->registers[in->operands[2]][lane], b = warp->registers[in->operands[3]][lane];
    for (int half = 0; half < 2; half++, a >>= 16, b >>= 16)
      warp->registers[in->operands[half]][lane] =
          (in->variant & ordering(float_value(a, in->type), float_value(b, in->type))) != 0;
  }
}

#define COMPARISON(name, outcomes)                                                                 \
  {"setp." name, FLOATS, "rrr", compare, .variant = (outcomes)}, {                                 \
    "setp." name, FLOATS, "2rr", NULL, (outcomes), compare_pairs, EXECUTE                          \
  }

const Form float_forms[] = {
    {"add", FLOATS, "rrr", calculate, .variant = ADD},
    {"sub", FLOATS, "rrr", calculate, .variant = SUBTRACT},
    {"mul", FLOATS, "rrr", calculate, .variant = MULTIPLY},
    {"div", FLOAT, "rrr", calculate, .variant = DIVIDE},
    {"fma", FLOATS, "rrrr", calculate, .variant = FUSED},
    {"rcp", FLOAT, "rr", calculate, .variant = RECIPROCAL},
    {"sqrt", FLOAT, "rr", calculate, .variant = ROOT},
    {"min", FLOATS, "rrr", calculate, .variant = MINIMUM},
    {"max", FLOATS, "rrr", calculate, .variant = MAXIMUM},
    {"min.NaN", FLOATS, "rrr", calculate, .variant = MINIMUM_OR_NAN},
    {"max.NaN", FLOATS, "rrr", calculate, .variant = MAXIMUM_OR_NAN},
    {"neg", FLOATS, "rr", .compute = negate},
    {"abs", FLOATS, "rr", .compute = magnitude},
    {"copysign", FLOAT, "rrr", .compute = copy_sign},
    {"testp.infinite", FLOAT, "rr", .compute = is_infinite},
    {"cvt", INTEGERS | FLOATS, "rr", .compute = convert},
    {"cvt", FLOATS, "rrr", .compute = convert_two},
    {"cvt.rni", INTEGERS | FLOATS, "rr", make_whole, .variant = TO_NEAREST},
    {"cvt.rzi", INTEGERS | FLOATS, "rr", make_whole, .variant = TO_ZERO},
    {"cvt.rmi", INTEGERS | FLOATS, "rr", make_whole, .variant = DOWN},
    {"cvt.rpi", INTEGERS | FLOATS, "rr", make_whole, .variant = UP},
    COMPARISON("eq", EQUAL),
    COMPARISON("ne", LESS | GREATER),
    COMPARISON("lt", LESS),
    COMPARISON("le", LESS | EQUAL),
    COMPARISON("gt", GREATER),
    COMPARISON("ge", GREATER | EQUAL),
    COMPARISON("num", LESS | EQUAL | GREATER),
    COMPARISON("nan", UNORDERED),
    COMPARISON("equ", UNORDERED | EQUAL),
    COMPARISON("neu", UNORDERED | LESS | GREATER),
    COMPARISON("ltu", UNORDERED | LESS),
    COMPARISON("leu", UNORDERED | LESS | EQUAL),
    COMPARISON("gtu", UNORDERED | GREATER),
    COMPARISON("geu", UNORDERED | GREATER | EQUAL),
    {0},
};
