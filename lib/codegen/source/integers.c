#include "codegen/source/scalars.h"

#include "support/integer.h"

#include <string.h>

static const Range unbounded = {-INDEX_UNBOUNDED, INDEX_UNBOUNDED};

static bool range_fits(Range range, CType type) {
  return range.low >= c_range(type).low && range.high <= c_range(type).high;
}

bool c_fits(const Node *x, CType type) {
  return range_fits(x->range, type) &&
         (type != C_I64 || x->type != C_U64 || x->range.high < INDEX_UNBOUNDED);
}

static Node *operation(Code *code, const char *format, Binding binding, CType type, Range range,
                       Node *x, Node *y) {
  if (range.low == range.high)
    return c_literal(code, type, (uint64_t)range.low);
  return CODE(code, NODE_VALUE, .format = format, .binding = binding, .type = type, .range = range,
              NODES(x, y));
}

Node *c_convert(Code *code, Node *x, CType type) {
  if (x->type == type)
    return x;
  bool is_integer = !c_is_float(x->type) && !c_is_float(type);
  if (is_integer && x->is_literal)
    return c_literal(code, type, x->bits);
  if (is_integer && x->is_conversion && !x->index &&
      (c_bytes(type) <= c_bytes(x->type) || c_fits(x->operands.items[0], x->type)))
    return c_convert(code, x->operands.items[0], type);
  if (type == C_BOOL) {
    Node *lowest = c_fits(x, C_BOOL) ? x : c_bitwise(code, '&', x, c_integer(code, 1), 32);
    return c_compare(code, COMPARE_NE, lowest, c_integer(code, 0));
  }
  return CODE(code, NODE_VALUE, .binding = BINDS_UNARY, .type = type, NODES(x),
              .format = arena_printf(code->arena, "(%s)$0", code->language->types[type]),
              .range = is_integer && c_fits(x, type) ? x->range : c_range(type),
              .is_conversion = is_integer);
}

// For an operator, which itself makes an int of anything narrower.
static Node *promoted(Code *code, Node *x, CType type) {
  return type == C_I32 && c_bytes(x->type) < 4 && !x->is_literal ? x : c_convert(code, x, type);
}

static CType type_of_bits(int bits, bool is_signed) {
  CType type = bits <= 8 ? C_I8 : bits <= 16 ? C_I16 : bits <= 32 ? C_I32 : C_I64;
  return is_signed ? type : (CType)(type + 1);
}

Node *c_signed(Code *code, Node *x, int bits) {
  if (bits == 1)
    return c_arithmetic(code, '-', c_integer(code, 0), c_convert(code, x, C_BOOL), 32);
  CType type = type_of_bits(bits, true);
  return c_fits(x, type) ? x : c_convert(code, x, type);
}

Node *c_unsigned(Code *code, Node *x, int bits) {
  CType type = bits == 1 ? C_BOOL : type_of_bits(bits, false);
  return c_fits(x, type) ? x : c_convert(code, x, type);
}

CType c_common_type(const Node *x, const Node *y) {
  // A literal changes its type without a cast.
  const Node *lead = x->is_literal ? y : x, *other = x->is_literal ? x : y;
  if (c_bytes(lead->type) == 4 && c_fits(other, lead->type))
    return lead->type;
  CType type = C_I32;
  while (type < C_U64 && !(c_fits(x, type) && c_fits(y, type)))
    type++;
  return type;
}

// For an op of which only the low bits count.
static CType carrier_type(const Node *x, const Node *y, int bits) {
  CType type = c_common_type(x, y);
  return bits <= 32 && c_bytes(type) == 8 ? C_U32 : type;
}

static Range result_range(char symbol, Range x, Range y) {
  if (!range_is_bounded(x) || !range_is_bounded(y))
    return unbounded;
  if (symbol != '*')
    return symbol == '+' ? (Range){x.low + y.low, x.high + y.high}
                         : (Range){x.low - y.high, x.high - y.low};
  Range range = {INT64_MAX, INT64_MIN};
  for (int corner = 0; corner < 4; corner++) {
    int64_t product;
    if (!checked_mul(corner & 1 ? x.high : x.low, corner & 2 ? y.high : y.low, &product))
      return unbounded;
    range = (Range){min_i64(range.low, product), max_i64(range.high, product)};
  }
  return range;
}

static bool is_number(const Node *x, uint64_t value) { return x->is_literal && x->bits == value; }

Node *c_arithmetic(Code *code, char symbol, Node *x, Node *y, int bits) {
  if (is_number(y, symbol == '*'))
    return x;
  if (symbol != '-' && is_number(x, symbol == '*'))
    return y;
  if (symbol == '+' && y->is_literal && y->range.high < 0 && y->range.low > INT32_MIN)
    return c_arithmetic(code, '-', x, c_integer(code, -y->range.low), bits);
  Range range = result_range(symbol, x->range, y->range);
  CType type = C_I32;
  if (!range_fits(range, C_I32) || !c_fits(x, C_I32) || !c_fits(y, C_I32))
    type = bits <= 32 ? C_U32 : range_is_bounded(range) ? C_I64 : C_U64;
  if (type == C_U32 || type == C_U64)
    range = c_range(type);
  x = promoted(code, x, type);
  y = promoted(code, y, type);
  if (symbol == '-' && is_number(x, 0) && c_range(type).low < 0)
    return operation(code, "-^1", BINDS_UNARY, type, range, x, y);
  return operation(code, arena_printf(code->arena, "$0 %c ^1", symbol),
                   symbol == '*' ? BINDS_PRODUCT : BINDS_SUM, type, range, x, y);
}

static Node *logical(Code *code, char symbol, Node *x, Node *y) {
  Range any = c_range(C_BOOL);
  if (x->is_literal && !y->is_literal)
    return logical(code, symbol, y, x);
  if (symbol == '^' && (x->is_literal || x == y))
    return c_truth(code, x->bits != y->bits);
  if (symbol == '^' && y->is_literal)
    return y->bits ? operation(code, "!$0", BINDS_UNARY, C_BOOL, any, x, y) : x;
  if (symbol == '^')
    return operation(code, "@0 != @1", BINDS_COMPARISON, C_BOOL, any, x, y);
  if (y->is_literal || x == y)
    return y->bits == (symbol == '|') ? y : x;
  return symbol == '&' ? operation(code, "$0 && ^1", BINDS_AND, C_BOOL, any, x, y)
                       : operation(code, "@0 || @1", BINDS_OR, C_BOOL, any, x, y);
}

Node *c_bitwise(Code *code, char symbol, Node *x, Node *y, int bits) {
  if (bits == 1)
    return logical(code, symbol, x, y);
  if (symbol != '&' && (is_number(x, 0) || is_number(y, 0)))
    return is_number(x, 0) ? y : x;
  CType type = carrier_type(x, y, bits);
  x = promoted(code, x, type);
  y = promoted(code, y, type);
  if (x->is_literal && y->is_literal)
    return c_literal(code, type,
                     symbol == '&'   ? x->bits & y->bits
                     : symbol == '|' ? x->bits | y->bits
                                     : x->bits ^ y->bits);
  Range range = c_range(type);
  for (int i = 0; symbol == '&' && i < 2; i++) {
    Range mask = (i ? y : x)->range;
    range = mask.low >= 0 ? (Range){0, min_i64(range.high, mask.high)} : range;
  }
  return operation(code, arena_printf(code->arena, "@0 %c @1", symbol), BINDS_BITS, type, range, x,
                   y);
}

static Node *shift_amount(Code *code, Node *amount) {
  return amount->is_literal ? c_convert(code, amount, C_I32) : amount;
}

Node *c_shift_left(Code *code, Node *x, Node *amount, int bits) {
  if (is_number(amount, 0))
    return x;
  CType type = bits <= 32 ? C_U32 : C_U64;
  x = c_convert(code, x, type);
  return operation(code, "@0 << @1", BINDS_BITS, type, c_range(type), x,
                   shift_amount(code, amount));
}

Node *c_shift_right(Code *code, Node *x, Node *amount, int bits) {
  if (is_number(amount, 0))
    return x;
  CType type = c_common_type(x, x);
  if (bits > 32 && amount->range.high >= 32)
    type = c_fits(x, C_I64) ? C_I64 : C_U64;
  Range range = {min_i64(x->range.low, 0), max_i64(x->range.high, 0)};
  if (amount->is_literal && amount->bits < 64 && range_is_bounded(range))
    range = (Range){x->range.low >> amount->bits, x->range.high >> amount->bits};
  x = promoted(code, x, type);
  return operation(code, "@0 >> @1", BINDS_BITS, type, range, x, shift_amount(code, amount));
}

Node *c_divide(Code *code, char symbol, Node *x, Node *y, int bits) {
  CType type = c_common_type(x, y);
  // The least int by minus one needs a wider result.
  if (bits > 32 && y->range.low < 0)
    type = C_I64;
  Range range = c_range(type);
  if (x->range.low >= 0 && y->range.low > 0) {
    range = (Range){0, x->range.high};
    if (symbol == '%' && range_is_bounded(y->range))
      range.high = min_i64(range.high, y->range.high - 1);
    else if (symbol == '/' && range_is_bounded(range))
      range.high /= y->range.low;
  }
  x = promoted(code, x, type);
  return operation(code, symbol == '/' ? "$0 / ^1" : "$0 % ^1", BINDS_PRODUCT, type, range, x,
                   promoted(code, y, type));
}

// Two reads of one place count, if nothing was written since the first. Compilers warn of such
// operands too.
static bool are_same(const Code *code, const Node *x, const Node *y) {
  if (x == y)
    return true;
  if (x->kind != y->kind || x->type != y->type || x->operands.count != y->operands.count)
    return false;
  if (x->is_conversion && y->is_conversion && x->operands.count == 1)
    return strcmp(x->format, y->format) == 0 &&
           are_same(code, x->operands.items[0], y->operands.items[0]);
  if (x->kind != NODE_READ || x->needs_name || strcmp(x->format, y->format) != 0)
    return false;
  for (int i = 0; i < x->operands.count; i++)
    if (x->operands.items[i] != y->operands.items[i])
      return false;
  int found = 0;
  for (int i = code->block->nodes.count - 1; i >= 0 && found < 2; i--) {
    const Node *node = code->block->nodes.items[i];
    if (found &&
        (node->kind == NODE_STORE || node->kind == NODE_EFFECT || node->kind == NODE_CONTROL))
      return false;
    found += node == x || node == y;
  }
  return found == 2;
}

Node *c_compare(Code *code, Comparison comparison, Node *x, Node *y) {
  static const struct {
    const char *format;
    bool if_less, if_equal, if_greater;
  } rows[] = {[COMPARE_EQ] = {"^0 == ^1", false, true, false},
              [COMPARE_NE] = {"^0 != ^1", true, false, true},
              [COMPARE_LT] = {"^0 < ^1", true, false, false},
              [COMPARE_LE] = {"^0 <= ^1", true, true, false},
              [COMPARE_GT] = {"^0 > ^1", false, false, true},
              [COMPARE_GE] = {"^0 >= ^1", false, true, true}};
  bool may_give[2] = {false, false}, may_differ = !are_same(code, x, y);
  may_give[rows[comparison].if_less] |= may_differ && x->range.low < y->range.high;
  may_give[rows[comparison].if_greater] |= may_differ && x->range.high > y->range.low;
  may_give[rows[comparison].if_equal] |=
      x->range.low <= y->range.high && y->range.low <= x->range.high;
  CType type = c_common_type(x, y);
  x = promoted(code, x, type);
  return operation(code, rows[comparison].format, BINDS_COMPARISON, C_BOOL,
                   (Range){!may_give[false], may_give[true]}, x, promoted(code, y, type));
}

Node *c_extreme(Code *code, bool greatest, Node *x, Node *y) {
  if (are_same(code, x, y))
    return x;
  if (x->range.high <= y->range.low || y->range.high <= x->range.low)
    return (x->range.high <= y->range.low) == greatest ? y : x;
  int64_t (*pick)(int64_t, int64_t) = greatest ? max_i64 : min_i64;
  Range range = {pick(x->range.low, y->range.low), pick(x->range.high, y->range.high)};
  CType type = c_common_type(x, y);
  x = c_convert(code, x, type);
  return operation(code, greatest ? code->language->max : code->language->min, BINDS_UNARY, type,
                   range, x, c_convert(code, y, type));
}

Node *c_high_product(Code *code, Node *x, Node *y, int bits, bool is_signed) {
  x = (is_signed ? c_signed : c_unsigned)(code, x, bits);
  y = (is_signed ? c_signed : c_unsigned)(code, y, bits);
  if (bits <= 32) {
    Node *product = c_arithmetic(code, '*', x, y, 64);
    return c_shift_right(code, product, c_integer(code, bits), 64);
  }
  Node *left = c_convert(code, x, C_U64), *right = c_convert(code, y, C_U64);
  Node *high = operation(code, code->language->high_product, BINDS_UNARY, C_U64, c_range(C_U64),
                         left, right);
  Node *zero = c_integer(code, 0);
  for (int i = 0; is_signed && i < 2; i++) {
    Node *is_negative = c_compare(code, COMPARE_LT, i ? y : x, zero);
    high = c_arithmetic(code, '-', high, c_choose(code, is_negative, i ? x : y, zero, 64), 64);
  }
  return high;
}

Node *c_choose(Code *code, Node *condition, Node *x, Node *y, int bits) {
  if (condition->is_literal || x == y)
    return condition->bits ? x : y;
  CType type = c_is_float(x->type) || bits == 1 ? x->type : carrier_type(x, y, bits);
  x = c_convert(code, x, type);
  y = promoted(code, y, type);
  return CODE(code, NODE_VALUE, .format = "^0 ? ^1 : ^2", .binding = BINDS_CHOICE, .type = type,
              .range = {min_i64(x->range.low, y->range.low), max_i64(x->range.high, y->range.high)},
              NODES(condition, x, y));
}

Node *c_to_bits(Code *code, Node *x) {
  if (!c_is_float(x->type))
    return x;
  CType type = x->type == C_F32 ? C_U32 : C_U64;
  BySize formats = code->language->float_to_bits;
  return x->is_literal ? c_literal(code, type, x->bits)
                       : CODE(code, NODE_VALUE, .binding = BINDS_UNARY, .type = type, NODES(x),
                              .format = type == C_U32 ? formats.narrow : formats.wide);
}

Node *c_from_bits(Code *code, Node *bits, CType type) {
  if (!c_is_float(type))
    return bits;
  BySize formats = code->language->bits_to_float;
  bits = c_convert(code, bits, type == C_F32 ? C_U32 : C_U64);
  return CODE(code, NODE_VALUE, .binding = BINDS_PRIMARY, .type = type, NODES(bits),
              .format = type == C_F32 ? formats.narrow : formats.wide);
}

Node *c_call_helper(Code *code, const char *name, const char *result, Node *a, Node *b) {
  const char *type = code->language->types[a->type];
  name = arena_printf(code->arena, "npuc_%s%d", name, 8 * c_bytes(a->type));
  return CODE(code, NODE_VALUE, .binding = BINDS_PRIMARY, .type = a->type, NODES(a, b),
              .format = arena_printf(code->arena, "%s(#0, #1)", name),
              .helper = arena_printf(code->arena, "%s %s %s(%s a, %s b) {\n  return %s;\n}",
                                     code->language->helper, type, name, type, type, result));
}
