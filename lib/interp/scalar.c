// The instructions for the scalar ops that math_expand leaves. Each is defined in C for all inputs.
#include "interp/program.h"
#include "support/half.h"

#include <math.h>
#include <string.h>

static inline float to_float(Lane lane) {
  uint32_t bits = (uint32_t)lane;
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline double to_double(Lane lane) {
  double value;
  memcpy(&value, &lane, sizeof value);
  return value;
}

static inline Lane from_float(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline Lane from_double(double value) {
  Lane bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline double widen(Lane lane, const Instruction *instruction) {
  if (instruction->operand_bits == 16)
    return half_decode((uint16_t)lane, instruction->operand_is_brain);
  return instruction->operand_bits == 32 ? (double)to_float(lane) : to_double(lane);
}

static inline Lane sign_bit(int bits) { return (Lane)1 << (bits - 1); }

static inline int64_t to_signed(Lane lane, int bits) {
  return (int64_t)((lane ^ sign_bit(bits)) - sign_bit(bits));
}

static Lane quotient(int64_t x, int64_t y) {
  if (y == 0)
    return 0;
  return y == -1 ? -(Lane)x : (Lane)(x / y);
}

static int64_t rest(int64_t x, int64_t y) { return y == 0 || y == -1 ? 0 : x % y; }

static Lane saturate_signed(double x, int bits) {
  double limit = (double)sign_bit(bits);
  if (x >= limit)
    return sign_bit(bits) - 1;
  if (x <= -limit)
    return sign_bit(bits);
  return isnan(x) ? 0 : (Lane)(int64_t)x;
}

static Lane saturate_unsigned(double x, int bits) {
  if (x >= 2 * (double)sign_bit(bits))
    return UINT64_MAX;
  return x > 0 ? (Lane)x : 0;
}

// Minus zero is less than plus zero.
static bool precedes(double x, double y) { return x < y || (x == y && signbit(x)); }

static double larger(double x, double y) { return isnan(y) || precedes(x, y) ? y : x; }
static double smaller(double x, double y) { return isnan(y) || precedes(y, x) ? y : x; }

enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8, ORDERED = 7, FIRST_UNSIGNED = 6 };

// `predicate` is a value of arith's CmpIPredicate.
static bool compare_integers(int64_t predicate, Lane x, Lane y, int bits) {
  static const unsigned char accepted[] = {EQUAL,   LESS | GREATER,  LESS, LESS | EQUAL,
                                           GREATER, GREATER | EQUAL, LESS, LESS | EQUAL,
                                           GREATER, GREATER | EQUAL};
  Lane flip = predicate < FIRST_UNSIGNED ? sign_bit(bits) : 0;
  x ^= flip, y ^= flip;
  return accepted[predicate] & (((x < y) * LESS) | ((x == y) * EQUAL) | ((x > y) * GREATER));
}

// `predicate` is a value of arith's CmpFPredicate.
static bool compare_floats(int64_t predicate, double x, double y) {
  static const unsigned char accepted[] = {0,
                                           EQUAL,
                                           GREATER,
                                           GREATER | EQUAL,
                                           LESS,
                                           LESS | EQUAL,
                                           LESS | GREATER,
                                           ORDERED,
                                           UNORDERED | EQUAL,
                                           UNORDERED | GREATER,
                                           UNORDERED | GREATER | EQUAL,
                                           UNORDERED | LESS,
                                           UNORDERED | LESS | EQUAL,
                                           UNORDERED | LESS | GREATER,
                                           UNORDERED,
                                           UNORDERED | ORDERED};
  int outcome = ((x < y) * LESS) | ((x == y) * EQUAL) | ((x > y) * GREATER);
  return accepted[predicate] & (outcome ? outcome : UNORDERED);
}

// A formula sees the operands' bits as x, y and z, their signed values as sx and sy, and their
// float values as FX and FY. A double holds the sum, product, quotient or root of floats so closely
// that rounding it to float gives the correctly rounded result.
#define UNUSED __attribute__((unused))
#define INSTRUCTION(name, formula)                                                                 \
  static void name(const Instruction *instruction, int count) {                                    \
    Lane *restrict result = instruction->result;                                                   \
    const Lane *const *operands = instruction->operands;                                           \
    int bits = instruction->operand_bits, result_bits = instruction->result_bits;                  \
    for (int i = 0; i < count; i++) {                                                              \
      UNUSED Lane x = operands[0][i], y = operands[1][i], z = operands[2][i];                      \
      UNUSED int64_t sx = to_signed(x, bits), sy = to_signed(y, bits);                             \
      result[i] = (Lane)(formula) & (UINT64_MAX >> (64 - result_bits));                            \
    }                                                                                              \
  }
#define FX widen(x, instruction)
#define FY widen(y, instruction)
#define ROUNDED(value)                                                                             \
  (result_bits == 16   ? half_encode((long double)(value), instruction->result_is_brain)           \
   : result_bits == 32 ? from_float((float)(value))                                                \
                       : from_double((double)(value)))

// X(function, op, result, formula)
// clang-format off
#define FOR_EACH_INSTRUCTION(X) \
  X(addi, "arith.addi", 0, x + y) \
  X(subi, "arith.subi", 0, x - y) \
  X(muli, "arith.muli", 0, x * y) \
  X(divsi, "arith.divsi", 0, quotient(sx, sy)) \
  X(divui, "arith.divui", 0, y ? x / y : 0) \
  X(remsi, "arith.remsi", 0, rest(sx, sy)) \
  X(remui, "arith.remui", 0, y ? x % y : 0) \
  X(andi, "arith.andi", 0, x & y) \
  X(ori, "arith.ori", 0, x | y) \
  X(xori, "arith.xori", 0, x ^ y) \
  X(shli, "arith.shli", 0, y < (Lane)bits ? x << y : 0) \
  X(shrui, "arith.shrui", 0, y < (Lane)bits ? x >> y : 0) \
  X(shrsi, "arith.shrsi", 0, sx >> (y < 63 ? y : 63)) \
  X(maxsi, "arith.maxsi", 0, sx > sy ? x : y) \
  X(minsi, "arith.minsi", 0, sx < sy ? x : y) \
  X(maxui, "arith.maxui", 0, x > y ? x : y) \
  X(minui, "arith.minui", 0, x < y ? x : y) \
  X(sum_low, "arith.addui_extended", 0, x + y) \
  X(sum_carry, "arith.addui_extended", 1, (((unsigned __int128)x + y) >> bits)) \
  X(signed_low, "arith.mulsi_extended", 0, x * y) \
  X(signed_high, "arith.mulsi_extended", 1, ((__int128)sx * sy) >> bits) \
  X(unsigned_low, "arith.mului_extended", 0, x * y) \
  X(unsigned_high, "arith.mului_extended", 1, ((unsigned __int128)x * y) >> bits) \
  X(absi, "math.absi", 0, sx < 0 ? -x : x) \
  X(ctpop, "math.ctpop", 0, __builtin_popcountll(x)) \
  X(ctlz, "math.ctlz", 0, x ? __builtin_clzll(x) - (64 - bits) : bits) \
  X(cttz, "math.cttz", 0, x ? __builtin_ctzll(x) : bits) \
  X(cmpi, "arith.cmpi", 0, compare_integers(instruction->immediate, x, y, bits)) \
  X(cmpf, "arith.cmpf", 0, compare_floats(instruction->immediate, FX, FY)) \
  X(choose, "arith.select", 0, x ? y : z) \
  X(extsi, "arith.extsi", 0, sx) \
  X(extui, "arith.extui", 0, x) \
  X(trunci, "arith.trunci", 0, x) \
  X(index_cast, "arith.index_cast", 0, sx) \
  X(index_castui, "arith.index_castui", 0, x) \
  X(bitcast, "arith.bitcast", 0, x) \
  X(extf, "arith.extf", 0, ROUNDED(FX)) \
  X(narrowf, "arith.truncf", 0, ROUNDED(FX)) \
  X(sitofp, "arith.sitofp", 0, ROUNDED(sx)) \
  X(uitofp, "arith.uitofp", 0, ROUNDED(x)) \
  X(fptosi, "arith.fptosi", 0, saturate_signed(FX, result_bits)) \
  X(fptoui, "arith.fptoui", 0, saturate_unsigned(FX, result_bits)) \
  X(addf, "arith.addf", 0, ROUNDED(FX + FY)) \
  X(subf, "arith.subf", 0, ROUNDED(FX - FY)) \
  X(mulf, "arith.mulf", 0, ROUNDED(FX * FY)) \
  X(divf, "arith.divf", 0, ROUNDED(FX / FY)) \
  X(negf, "arith.negf", 0, x ^ sign_bit(bits)) \
  X(maximumf, "arith.maximumf", 0, ROUNDED(larger(FX, FY))) \
  X(minimumf, "arith.minimumf", 0, ROUNDED(smaller(FX, FY))) \
  X(absf, "math.absf", 0, x & ~sign_bit(bits)) \
  X(copy_sign, "math.copysign", 0, (x & ~sign_bit(bits)) | (y & sign_bit(bits))) \
  X(root, "math.sqrt", 0, ROUNDED(sqrt(FX))) \
  X(round_down, "math.floor", 0, ROUNDED(floor(FX))) \
  X(round_upward, "math.ceil", 0, ROUNDED(ceil(FX))) \
  X(round_even, "math.roundeven", 0, ROUNDED(nearbyint(FX))) \
  X(round_inward, "math.trunc", 0, ROUNDED(trunc(FX))) \
  X(fused, "math.fma", 0, bits == 32 ? from_float(fmaf(to_float(x), to_float(y), to_float(z))) \
                                     : ROUNDED(fma(FX, FY, widen(z, instruction))))
// clang-format on

#define DEFINE(function, op, result, formula) INSTRUCTION(function, formula)
FOR_EACH_INSTRUCTION(DEFINE)

Execute *scalar_instruction(const char *op_name, int result) {
#define ROW(function, op, result, formula) {op, result, function},
  static const struct {
    const char *op;
    int result;
    Execute *execute;
  } rows[] = {FOR_EACH_INSTRUCTION(ROW)};
  for (int i = 0; i < COUNT_OF(rows); i++)
    if (rows[i].result == result && strcmp(rows[i].op, op_name) == 0)
      return rows[i].execute;
  return NULL;
}
