#include "codegen/source/scalars.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// From here on, an unsigned number is more likely a pattern of bits than a count.
enum { LEAST_HEXADECIMAL = 1 << 16 };

static Node *literal(Code *code, CType type, const char *text, uint64_t bits, Range range) {
  return CODE(code, NODE_WORD, .format = text, .type = type, .is_literal = true, .bits = bits,
              .range = range, .binding = strchr("-(", *text) ? BINDS_UNARY : BINDS_PRIMARY);
}

static const char *integer_text(const Code *code, CType type, uint64_t bits) {
  const char *suffix = c_bytes(type) == 8 ? code->language->long_suffix : "";
  if (type == C_BOOL)
    return bits ? "true" : "false";
  if (type == C_U32 || type == C_U64)
    return arena_printf(code->arena, bits < LEAST_HEXADECIMAL ? "%lluu%s" : "0x%llxu%s",
                        (unsigned long long)bits, suffix);
  long long value = (long long)bits;
  // Without its sign, the least number is too large for its type.
  if (value == (type == C_I64 ? INT64_MIN : INT32_MIN))
    return arena_printf(code->arena, "(%lld%s - 1)", value + 1, suffix);
  if (c_bytes(type) < 4)
    return arena_printf(code->arena, "(%s)%lld", code->language->types[type], value);
  return arena_printf(code->arena, "%lld%s", value, suffix);
}

Node *c_literal(Code *code, CType type, uint64_t bits) {
  bool is_signed = c_range(type).low < 0;
  int unused = type == C_BOOL ? 63 : 64 - (8 * c_bytes(type));
  bits = is_signed ? (uint64_t)((int64_t)(bits << unused) >> unused) : bits << unused >> unused;
  int64_t value = (int64_t)bits;
  Range range = {value, value};
  if (is_signed && value <= -INDEX_UNBOUNDED)
    range = (Range){-INDEX_UNBOUNDED, 1 - INDEX_UNBOUNDED};
  else if (value >= INDEX_UNBOUNDED || (!is_signed && value < 0))
    range = (Range){INDEX_UNBOUNDED - 1, INDEX_UNBOUNDED};
  return literal(code, type, integer_text(code, type, bits), bits, range);
}

Node *c_integer(Code *code, int64_t value) {
  return c_literal(code, value >= INT32_MIN && value <= INT32_MAX ? C_I32 : C_I64, (uint64_t)value);
}

const char *c_decimal_text(Arena *arena, double value, bool is_f32) {
  // The host program's locale may have a decimal comma.
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), earlier = uselocale(plain);
  const char *text = NULL;
  for (int digits = is_f32 ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
    text = arena_printf(arena, "%.*g", digits, value);
    if ((is_f32 ? strtof(text, NULL) : strtod(text, NULL)) == value)
      break;
  }
  uselocale(earlier);
  if (plain)
    freelocale(plain);
  return arena_printf(arena, "%s%s%s", text, strpbrk(text, ".e") ? "" : ".0", is_f32 ? "f" : "");
}

void c_append_hexadecimal(Text *text, double value, bool is_f32) {
  int exponent, digits = (DBL_MANT_DIG - 1) / 4;
  uint64_t fraction = (uint64_t)ldexp(frexp(fabs(value), &exponent), DBL_MANT_DIG);
  for (; digits && fraction % 16 == 0; digits--)
    fraction /= 16;
  uint64_t whole = fraction >> (4 * digits);
  text_printf(text, "%s0x%d%s%.*llxp%d%s", signbit(value) ? "-" : "", (int)whole, digits ? "." : "",
              digits, (unsigned long long)(fraction - (whole << (4 * digits))),
              whole ? exponent - 1 : 0, is_f32 ? "f" : "");
}

// Such as 6 or 0.125, whose shortest decimal is its very value.
static bool is_round(double value) { return fabs(value) < 1000 && floor(value * 8) == value * 8; }

Node *c_float(Code *code, CType type, uint64_t bits) {
  const Language *language = code->language;
  bool is_f32 = type == C_F32;
  uint32_t low = (uint32_t)bits;
  float narrow;
  double value;
  memcpy(&narrow, &low, sizeof narrow);
  memcpy(&value, &bits, sizeof value);
  value = is_f32 ? narrow : value;
  const char *text;
  if (isinf(value) && is_f32 && language->infinity) {
    text = arena_printf(code->arena, "%s%s", value < 0 ? "-" : "", language->infinity);
  } else if (language->has_excess_precision && isfinite(value) && !is_round(value)) {
    Text exact = {.arena = code->arena};
    c_append_hexadecimal(&exact, value, is_f32);
    text = text_string(&exact);
  } else if (value == 0 || (is_f32 ? isnormal(narrow) : isnormal(value))) {
    text = c_decimal_text(code->arena, value, is_f32);
  } else {
    return c_from_bits(code, c_literal(code, is_f32 ? C_U32 : C_U64, bits), type);
  }
  return literal(code, type, text, bits, (Range){0});
}
