// Instructions on integers, bits and predicates.
#include "machine.h"

static inline bool less(uint64_t a, uint64_t b, Type type) {
  uint64_t sign = (uint64_t)(type.family == SIGNED) << (type.bits - 1);
  return zero_extend(a ^ sign, type.bits) < zero_extend(b ^ sign, type.bits);
}

static inline uint64_t high_product(uint64_t a, uint64_t b, Type type) {
  if (type.bits < 64)
    return extend(a, type) * extend(b, type) >> type.bits;
  return type.family == SIGNED ? (uint64_t)((__int128)(int64_t)a * (int64_t)b >> 64)
                               : (uint64_t)((unsigned __int128)a * b >> 64);
}

// Division by zero gives an unspecified value and does not trap.
static inline uint64_t quotient(uint64_t a, uint64_t b, Type type) {
  a = extend(a, type);
  b = extend(b, type);
  if (b == 0)
    return UINT64_MAX;
  if (type.family != SIGNED)
    return a / b;
  return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

static inline uint64_t shifted_right(uint64_t a, uint32_t by, Type type) {
  if (type.family == SIGNED)
    return sign_extend(a, type.bits) >> (by < 64 ? by : 63);
  return by < 64 ? zero_extend(a, type.bits) >> by : 0;
}

static inline uint64_t joined(uint64_t low, uint64_t high) { return high << 32 | (uint32_t)low; }

static inline uint64_t permuted(uint64_t bytes, uint64_t selectors) {
  uint64_t result = 0;
  for (int i = 0; i < 4; i++, selectors >>= 4) {
    uint8_t byte = bytes >> ((selectors & 7) * 8);
    result |= (uint64_t)(selectors & 8 ? (byte >> 7) * 0xff : byte) << (i * 8);
  }
  return result;
}

static inline uint64_t bit_field(uint64_t a, uint8_t start, uint8_t length, Type type) {
  if (length == 0)
    return 0;
  return extend(shifted_right(a, start, type),
                (Type){type.family, length < 64 ? length : 64, false});
}

static inline uint64_t leading_zeros(uint64_t a, int bits) {
  return zero_extend(a, bits) ? __builtin_clzll(a << (64 - bits)) : bits;
}

DEFINE_COMPUTE(move, a)
DEFINE_COMPUTE(select_by, c & 1 ? a : b)
DEFINE_COMPUTE(convert, extend(extend(a, source), type))
DEFINE_COMPUTE(add, a + b)
DEFINE_COMPUTE(subtract, a - b)
DEFINE_COMPUTE(negate, -a)
DEFINE_COMPUTE(magnitude, sign_extend(a, type.bits) < 0 ? -a : a)
DEFINE_COMPUTE(multiply_low, a *b + c)
DEFINE_COMPUTE(multiply_wide, extend(a, type) * extend(b, type) + c)
DEFINE_COMPUTE(multiply_high, high_product(a, b, type) + c)
DEFINE_COMPUTE(divide, quotient(a, b, type))
DEFINE_COMPUTE(remainder_of, a - quotient(a, b, type) * b)
DEFINE_COMPUTE(minimum, less(a, b, type) ? a : b)
DEFINE_COMPUTE(maximum, less(a, b, type) ? b : a)
DEFINE_COMPUTE(compare, (variant & (less(a, b, type)   ? LESS
                                    : less(b, a, type) ? GREATER
                                                       : EQUAL)) != 0)
DEFINE_COMPUTE(bits_and, a &b)
DEFINE_COMPUTE(bits_or, a | b)
DEFINE_COMPUTE(bits_xor, a ^ b)
DEFINE_COMPUTE(bits_not, ~a)
DEFINE_COMPUTE(shift_left, (uint32_t)b < 64 ? a << (uint32_t)b : 0)
DEFINE_COMPUTE(shift_right, shifted_right(a, b, type))
DEFINE_COMPUTE(funnel_left, joined(a, b) << (c & 31) >> 32)
DEFINE_COMPUTE(funnel_right, joined(a, b) >> (c & 31))
DEFINE_COMPUTE(permute, permuted(joined(a, b), c))
DEFINE_COMPUTE(extract, bit_field(a, b, c, type))
DEFINE_COMPUTE(count_ones, __builtin_popcountll(zero_extend(a, type.bits)))
DEFINE_COMPUTE(count_zeros, leading_zeros(a, type.bits))
DEFINE_COMPUTE(reverse, __builtin_bitreverse64(a) >> (64 - type.bits))
DEFINE_COMPUTE(pack, b << (type.bits / 2) | zero_extend(a, type.bits / 2))

static void unpack(const Instruction *in, Warp *warp, uint32_t mask) {
  FOR_EACH_LANE (lane, mask) {
    uint64_t whole = warp->registers[in->operands[2]][lane];
    warp->registers[in->operands[0]][lane] = whole;
    warp->registers[in->operands[1]][lane] = whole >> (in->type.bits / 2);
  }
}

// Operands: result, field, base, start, length.
static void insert(const Instruction *in, Warp *warp, uint32_t mask) {
  Lanes *registers = warp->registers;
  FOR_EACH_LANE (lane, mask) {
    uint8_t start = registers[in->operands[3]][lane], length = registers[in->operands[4]][lane];
    uint64_t result = registers[in->operands[2]][lane];
    if (start < 64 && length) {
      uint64_t place = zero_extend(UINT64_MAX, length < 64 ? length : 64) << start;
      result = (result & ~place) | (registers[in->operands[1]][lane] << start & place);
    }
    registers[in->operands[0]][lane] = result;
  }
}

enum { SUBTRACTS = 1, TAKES_CARRY = 2, GIVES_CARRY = 4 };

static void add_with_carry(const Instruction *in, Warp *warp, uint32_t mask) {
  Lanes *registers = warp->registers;
  FOR_EACH_LANE (lane, mask) {
    unsigned __int128 a = zero_extend(registers[in->operands[1]][lane], in->type.bits);
    unsigned __int128 b = zero_extend(registers[in->operands[2]][lane], in->type.bits);
    b += in->variant & TAKES_CARRY ? registers[CARRY][lane] & 1 : 0;
    unsigned __int128 result = in->variant & SUBTRACTS ? a - b : a + b;
    registers[in->operands[0]][lane] = (uint64_t)result;
    if (in->variant & GIVES_CARRY)
      registers[CARRY][lane] = (uint64_t)(result >> in->type.bits);
  }
}

enum { NUMBERS = UNSIGNED | SIGNED };

// An operand that is left out reads as zero.
const Form integer_forms[] = {
    {"mov", ANY_TYPE, "rr", .compute = move},
    {"mov", BITS, "r2", .compute = pack},
    {"mov", BITS, "2r", .execute = unpack, .action = EXECUTE},
    {"selp", INTEGERS | FLOAT, "rrrr", .compute = select_by},
    {"cvt", NUMBERS, "rr", .compute = convert},
    {"add", NUMBERS, "rrr", .compute = add},
    {"sub", NUMBERS, "rrr", .compute = subtract},
    {"add.cc", NUMBERS, "rrr", NULL, GIVES_CARRY, add_with_carry, EXECUTE},
    {"addc", NUMBERS, "rrr", NULL, TAKES_CARRY, add_with_carry, EXECUTE},
    {"addc.cc", NUMBERS, "rrr", NULL, TAKES_CARRY | GIVES_CARRY, add_with_carry, EXECUTE},
    {"sub.cc", NUMBERS, "rrr", NULL, SUBTRACTS | GIVES_CARRY, add_with_carry, EXECUTE},
    {"subc", NUMBERS, "rrr", NULL, SUBTRACTS | TAKES_CARRY, add_with_carry, EXECUTE},
    {"subc.cc", NUMBERS, "rrr", NULL, SUBTRACTS | TAKES_CARRY | GIVES_CARRY, add_with_carry,
     EXECUTE},
    {"neg", SIGNED, "rr", .compute = negate},
    {"abs", SIGNED, "rr", .compute = magnitude},
    {"mul.lo", NUMBERS, "rrr", .compute = multiply_low},
    {"mad.lo", NUMBERS, "rrrr", .compute = multiply_low},
    {"mul.wide", NUMBERS, "rrr", .compute = multiply_wide},
    {"mad.wide", NUMBERS, "rrrr", .compute = multiply_wide},
    {"mul.hi", NUMBERS, "rrr", .compute = multiply_high},
    {"mad.hi", NUMBERS, "rrrr", .compute = multiply_high},
    {"div", NUMBERS, "rrr", .compute = divide},
    {"rem", NUMBERS, "rrr", .compute = remainder_of},
    {"min", NUMBERS, "rrr", .compute = minimum},
    {"max", NUMBERS, "rrr", .compute = maximum},
    {"setp.eq", INTEGERS, "rrr", compare, .variant = EQUAL},
    {"setp.ne", INTEGERS, "rrr", compare, .variant = LESS | GREATER},
    {"setp.lt", NUMBERS, "rrr", compare, .variant = LESS},
    {"setp.le", NUMBERS, "rrr", compare, .variant = LESS | EQUAL},
    {"setp.gt", NUMBERS, "rrr", compare, .variant = GREATER},
    {"setp.ge", NUMBERS, "rrr", compare, .variant = GREATER | EQUAL},
    {"and", BITS | PREDICATE, "rrr", .compute = bits_and},
    {"or", BITS | PREDICATE, "rrr", .compute = bits_or},
    {"xor", BITS | PREDICATE, "rrr", .compute = bits_xor},
    {"not", BITS | PREDICATE, "rr", .compute = bits_not},
    {"shl", BITS, "rrr", .compute = shift_left},
    {"shr", INTEGERS, "rrr", .compute = shift_right},
    {"shf.l.wrap", BITS, "rrrr", .compute = funnel_left},
    {"shf.r.wrap", BITS, "rrrr", .compute = funnel_right},
    {"prmt", BITS, "rrrr", .compute = permute},
    {"bfe", NUMBERS, "rrrr", .compute = extract},
    {"bfi", BITS, "rrrrr", .execute = insert, .action = EXECUTE},
    {"popc", BITS, "rr", .compute = count_ones},
    {"clz", BITS, "rr", .compute = count_zeros},
    {"brev", BITS, "rr", .compute = reverse},
    {0},
};
