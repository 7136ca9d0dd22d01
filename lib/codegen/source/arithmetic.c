// The ops of `arith` and `math`, lane by lane, or on the language's vectors where they are at hand.
#include "codegen/source/translator.h"

#include <assert.h>
#include <string.h>

enum { MOST_OPERANDS = 3 };

typedef struct Rule Rule;

// One lane of one result.
typedef struct {
  Code *code;
  const Rule *rule;
  Node *x[MOST_OPERANDS];
  int count;
  int bits, result_bits; // of the last operand, and of the result
  CType type;            // of the result
  int result;
  int64_t predicate;
} Lane;

struct Rule {
  const char *op;
  Node *(*build)(const Lane *lane);
  const char *text; // an operator, a format or a function's name
  bool is_signed, takes_vectors;
};

static Node *number(const Lane *l, int operand) {
  return (l->rule->is_signed ? c_signed : c_unsigned)(l->code, l->x[operand], l->bits);
}

static Node *formatted(const Lane *l, const char *format, Binding binding) {
  return CODE(l->code, NODE_VALUE, .format = format, .binding = binding, .type = l->type,
              .lanes = l->x[0]->lanes, .operands = {.items = (Node **)l->x, .count = l->count});
}

//===--- Floats ---===//

static Node *float_operator(const Lane *l) {
  char symbol = *l->rule->text;
  BySize unfused = l->code->language->unfused_product;
  if (symbol == '*' && unfused.narrow)
    return formatted(l, l->type == C_F32 ? unfused.narrow : unfused.wide, BINDS_PRIMARY);
  Node *result = formatted(l, arena_printf(l->code->arena, "$0 %c ^1", symbol),
                           strchr("+-", symbol) ? BINDS_SUM : BINDS_PRODUCT);
  // The assignment rounds it, and keeps a product out of the expression of a sum.
  result->needs_name |= l->code->language->has_excess_precision;
  return result;
}

static Node *negation(const Lane *l) { return formatted(l, "-^0", BINDS_UNARY); }

static const char *library_name(const Lane *l, const char *function) {
  const Language *language = l->code->language;
  return arena_printf(l->code->arena, "%s%s%s", language->math_prefix ? language->math_prefix : "",
                      function, l->type == C_F32 ? language->f32_suffix : "");
}

static Node *library_call(const Lane *l) {
  static const char *const arguments[] = {"", "#0", "#0, #1", "#0, #1, #2"};
  const char *name = library_name(l, l->rule->text);
  return formatted(l, arena_printf(l->code->arena, "%s(%s)", name, arguments[l->count]),
                   BINDS_PRIMARY);
}

// Where there is no fma, --npuc-expand-math has left only those that may round twice.
static Node *multiply_add(const Lane *l) {
  const char *format = l->code->language->multiply_add;
  if (!format)
    return library_call(l);
  Node *result = formatted(l, format, BINDS_SUM);
  result->needs_name = true;
  return result;
}

// Unlike fmax and fmin, these keep a NaN and tell the zeros apart.
static Node *float_extreme(const Lane *l) {
  bool greatest = *l->rule->text == '>';
  const char *sign = l->code->language->math_prefix ? library_name(l, "signbit") : "signbit";
  const char *result =
      arena_printf(l->code->arena, "(a %s b || a != a || (a == b && %s(%s))) ? a : b",
                   l->rule->text, sign, greatest ? "b" : "a");
  return c_call_helper(l->code, greatest ? "maximum" : "minimum", result, l->x[0], l->x[1]);
}

static Node *float_comparison(const Lane *l) {
  // By arith's numbers for the predicates. The first and the last hold never and always.
  static const struct {
    const char *format;
    Binding binding;
  } rows[] = {{0},
              {"^0 == ^1", BINDS_COMPARISON},
              {"^0 > ^1", BINDS_COMPARISON},
              {"^0 >= ^1", BINDS_COMPARISON},
              {"^0 < ^1", BINDS_COMPARISON},
              {"^0 <= ^1", BINDS_COMPARISON},
              {"@0 < @1 || @0 > @1", BINDS_OR},
              {"@0 == @0 && @1 == @1", BINDS_AND},
              {"!(@0 < @1 || @0 > @1)", BINDS_UNARY},
              {"!(@0 <= @1)", BINDS_UNARY},
              {"!(@0 < @1)", BINDS_UNARY},
              {"!(@0 >= @1)", BINDS_UNARY},
              {"!(@0 > @1)", BINDS_UNARY},
              {"^0 != ^1", BINDS_COMPARISON},
              {"@0 != @0 || @1 != @1", BINDS_OR},
              {0}};
  const char *format = rows[l->predicate].format;
  return format ? formatted(l, format, rows[l->predicate].binding)
                : c_truth(l->code, l->predicate != 0);
}

static Node *float_conversion(const Lane *l) { return c_convert(l->code, l->x[0], l->type); }
static Node *to_float(const Lane *l) { return c_convert(l->code, number(l, 0), l->type); }

// --npuc-expand-math has seen to it that the value fits.
static Node *from_float(const Lane *l) {
  CType type = l->result_bits > 32 ? C_I64 : C_I32;
  return c_convert(l->code, l->x[0], l->rule->is_signed ? type : (CType)(type + 1));
}

static Node *bitcast(const Lane *l) {
  return l->x[0]->type == l->type ? l->x[0]
                                  : c_from_bits(l->code, c_to_bits(l->code, l->x[0]), l->type);
}

//===--- Integers ---===//

// Sums of loop variables go through the simplifier, so that a lane's address is one expression.
static bool are_indices(const Lane *l, Index *x, Index *y) {
  return l->bits == 64 && c_known_index(l->x[0], x) && c_known_index(l->x[1], y);
}

static Node *integer_operator(const Lane *l) {
  IndexContext *context = &l->code->indices;
  char symbol = *l->rule->text;
  Node *plain = c_arithmetic(l->code, symbol, l->x[0], l->x[1], l->bits);
  Index x, y;
  if (!are_indices(l, &x, &y) || !range_is_bounded(plain->range) ||
      (symbol == '*' && !index_is_constant(y)))
    return plain;
  return c_index(l->code, symbol == '*' ? index_scale(context, x, y.constant)
                                        : index_scale_add(context, y, symbol == '+' ? 1 : -1, x));
}

static Node *division(const Lane *l) {
  char symbol = *l->rule->text;
  Index x, y;
  if (are_indices(l, &x, &y) && index_range(x).low >= 0 && index_is_constant(y) && y.constant > 0)
    return c_index(l->code,
                   (symbol == '/' ? index_floordiv : index_mod)(&l->code->indices, x, y.constant));
  Node *dividend = number(l, 0);
  return c_divide(l->code, symbol, dividend, number(l, 1), l->bits);
}

static Node *bitwise(const Lane *l) {
  return c_bitwise(l->code, *l->rule->text, l->x[0], l->x[1], l->bits);
}

static Node *shift(const Lane *l) {
  Node *amount = c_unsigned(l->code, l->x[1], l->bits);
  return *l->rule->text == '<' ? c_shift_left(l->code, l->x[0], amount, l->bits)
                               : c_shift_right(l->code, number(l, 0), amount, l->bits);
}

static Node *extreme(const Lane *l) {
  Node *x = number(l, 0);
  return c_extreme(l->code, *l->rule->text == '>', x, number(l, 1));
}

static Node *integer_comparison(const Lane *l) {
  enum { FIRST_SIGNED = 2, FIRST_UNSIGNED = 6 };
  Code *code = l->code;
  bool is_unsigned = l->predicate >= FIRST_UNSIGNED;
  Comparison comparison = (Comparison)(l->predicate - (is_unsigned ? 4 : 0));
  Index x, y;
  if (!is_unsigned && l->predicate >= FIRST_SIGNED && are_indices(l, &x, &y)) {
    bool is_less = comparison == COMPARE_LT || comparison == COMPARE_LE;
    Index excess = index_sub(&code->indices, is_less ? y : x, is_less ? x : y);
    return c_condition(code, index_offset(&code->indices, excess,
                                          -(comparison == COMPARE_LT || comparison == COMPARE_GT)));
  }
  // Equality holds in either reading, so it takes the one that needs no cast.
  if (l->predicate < FIRST_SIGNED)
    is_unsigned = c_unsigned(code, l->x[0], l->bits) == l->x[0];
  Node *(*read)(Code *, Node *, int) = is_unsigned ? c_unsigned : c_signed;
  Node *left = read(code, l->x[0], l->bits);
  return c_compare(code, comparison, left, read(code, l->x[1], l->bits));
}

static Node *resize(const Lane *l) { return l->result_bits > l->bits ? number(l, 0) : l->x[0]; }

static Node *choice(const Lane *l) { return c_choose(l->code, l->x[0], l->x[1], l->x[2], l->bits); }

static Node *absolute(const Lane *l) {
  Node *x = number(l, 0), *zero = c_integer(l->code, 0);
  Node *is_negative = c_compare(l->code, COMPARE_LT, x, zero);
  int bits = l->bits == 1 ? 32 : l->bits;
  return c_choose(l->code, is_negative, c_arithmetic(l->code, '-', zero, x, bits), x, bits);
}

static Node *count_bits(const Lane *l, BySize formats, Node *x) {
  bool is_wide = l->bits > 32;
  x = c_convert(l->code, c_unsigned(l->code, x, l->bits), is_wide ? C_U64 : C_U32);
  const char *format = arena_printf(l->code->arena, "(%s)%s", l->code->language->types[C_I32],
                                    is_wide ? formats.wide : formats.narrow);
  return CODE(l->code, NODE_VALUE, .format = format, .binding = BINDS_UNARY, .type = C_I32,
              .range = {0, is_wide ? 64 : 32}, NODES(x));
}

static Node *count_ones(const Lane *l) {
  return count_bits(l, l->code->language->count_ones, l->x[0]);
}

static Node *leading_zeros(const Lane *l) {
  Node *count = count_bits(l, l->code->language->leading_zeros, l->x[0]);
  return c_arithmetic(l->code, '-', count, c_integer(l->code, l->bits < 32 ? 32 - l->bits : 0), 32);
}

static Node *trailing_zeros(const Lane *l) {
  int bits = l->bits == 1 ? 32 : l->bits;
  Node *below = c_arithmetic(l->code, '-', l->x[0], c_integer(l->code, 1), bits);
  Node *flipped = c_bitwise(l->code, '^', l->x[0], c_integer(l->code, -1), bits);
  return count_bits(l, l->code->language->count_ones,
                    c_bitwise(l->code, '&', below, flipped, bits));
}

static Node *extended_product(const Lane *l) {
  return l->result ? c_high_product(l->code, l->x[0], l->x[1], l->bits, l->rule->is_signed)
                   : c_arithmetic(l->code, '*', l->x[0], l->x[1], l->bits);
}

static Node *extended_sum(const Lane *l) {
  Node *sum = c_unsigned(l->code, c_arithmetic(l->code, '+', l->x[0], l->x[1], l->bits), l->bits);
  return l->result ? c_compare(l->code, COMPARE_LT, sum, number(l, 0)) : sum;
}

#define SIGNED .is_signed = true
#define ON_VECTORS .takes_vectors = true

static const Rule rules[] = {
    {"arith.addf", float_operator, "+", ON_VECTORS},
    {"arith.subf", float_operator, "-", ON_VECTORS},
    {"arith.mulf", float_operator, "*", ON_VECTORS},
    {"arith.divf", float_operator, "/", ON_VECTORS},
    {"arith.negf", negation, ON_VECTORS},
    {"math.fma", multiply_add, "fma", ON_VECTORS},
    {"vector.fma", multiply_add, "fma", ON_VECTORS},
    {"math.sqrt", library_call, "sqrt", ON_VECTORS},
    {"math.absf", library_call, "fabs", ON_VECTORS},
    {"math.floor", library_call, "floor", ON_VECTORS},
    {"math.ceil", library_call, "ceil", ON_VECTORS},
    {"math.roundeven", library_call, "rint", ON_VECTORS},
    {"math.trunc", library_call, "trunc", ON_VECTORS},
    {"math.copysign", library_call, "copysign", ON_VECTORS},
    {"arith.maximumf", float_extreme, .text = ">"},
    {"arith.minimumf", float_extreme, .text = "<"},
    {"arith.cmpf", .build = float_comparison},
    {"arith.extf", .build = float_conversion},
    {"arith.truncf", .build = float_conversion},
    {"arith.sitofp", to_float, SIGNED},
    {"arith.uitofp", .build = to_float},
    {"arith.fptosi", from_float, SIGNED},
    {"arith.fptoui", .build = from_float},
    {"arith.bitcast", .build = bitcast},
    {"arith.select", .build = choice},
    // Their expansions need f64, so they are left as they are for a target that lacks it.
    {"math.sin", library_call, "sin", ON_VECTORS},
    {"math.cos", library_call, "cos", ON_VECTORS},
    {"math.tan", library_call, "tan", ON_VECTORS},
    {"math.asin", library_call, "asin", ON_VECTORS},
    {"math.acos", library_call, "acos", ON_VECTORS},
    {"math.atan", library_call, "atan", ON_VECTORS},
    {"math.atan2", library_call, "atan2", ON_VECTORS},
    {"math.sinh", library_call, "sinh", ON_VECTORS},
    {"math.cosh", library_call, "cosh", ON_VECTORS},
    {"math.asinh", library_call, "asinh", ON_VECTORS},
    {"math.acosh", library_call, "acosh", ON_VECTORS},
    {"math.atanh", library_call, "atanh", ON_VECTORS},
    {"math.log10", library_call, "log10", ON_VECTORS},
    {"math.powf", library_call, "pow", ON_VECTORS},
    {"arith.remf", library_call, "fmod", ON_VECTORS},

    {"arith.addi", integer_operator, .text = "+"},
    {"arith.subi", integer_operator, .text = "-"},
    {"arith.muli", integer_operator, .text = "*"},
    {"arith.divsi", division, "/", SIGNED},
    {"arith.divui", division, .text = "/"},
    {"arith.remsi", division, "%", SIGNED},
    {"arith.remui", division, .text = "%"},
    {"arith.andi", bitwise, .text = "&"},
    {"arith.ori", bitwise, .text = "|"},
    {"arith.xori", bitwise, .text = "^"},
    {"arith.shli", shift, .text = "<"},
    {"arith.shrsi", shift, ">", SIGNED},
    {"arith.shrui", shift, .text = ">"},
    {"arith.maxsi", extreme, ">", SIGNED},
    {"arith.maxui", extreme, .text = ">"},
    {"arith.minsi", extreme, "<", SIGNED},
    {"arith.minui", extreme, .text = "<"},
    {"arith.cmpi", .build = integer_comparison},
    {"arith.extsi", resize, SIGNED},
    {"arith.extui", .build = resize},
    {"arith.trunci", .build = resize},
    {"arith.index_cast", resize, SIGNED},
    {"arith.index_castui", .build = resize},
    {"arith.mulsi_extended", extended_product, SIGNED},
    {"arith.mului_extended", .build = extended_product},
    {"arith.addui_extended", .build = extended_sum},
    {"math.absi", absolute, SIGNED},
    {"math.ctpop", .build = count_ones},
    {"math.ctlz", .build = leading_zeros},
    {"math.cttz", .build = trailing_zeros},
};

static const Rule *find_rule(const char *name) {
  for (int i = 0; i < COUNT_OF(rules); i++)
    if (strcmp(rules[i].op, name) == 0)
      return &rules[i];
  return NULL;
}

bool is_elementwise(MlirOperation op) { return find_rule(op_name(op)) != NULL; }

Node *combine_lanes(Translator *t, const char *name, MlirType type, Node *x, Node *y) {
  Lane lane = {&t->code,           find_rule(name),        {x, y}, 2, bits_in_lane(type),
               bits_in_lane(type), .type = c_type_of(type)};
  Node *result = lane.rule ? lane.rule->build(&lane) : NULL;
  return result && lane.bits == 1 ? c_convert(&t->code, result, C_BOOL) : result;
}

// The number of lanes from `first` on that all operands have as one vector or one value; else 0.
static int native_lanes(const Lane *l, const NodeList *operands, int first) {
  int count = 0;
  for (int i = 0; i < l->count; i++)
    if (operands[i].items[first]->kind == NODE_LANE && !count)
      count = operands[i].items[first]->operands.items[0]->lanes;
  if (!l->rule->takes_vectors || !l->code->language->vectors.has_arithmetic || !count ||
      first + count > operands[0].count)
    return 0;
  for (int i = 0; i < l->count; i++)
    if (!c_whole_vector(operands[i].items + first, count) &&
        !c_all_same(operands[i].items + first, count))
      return 0;
  return count;
}

static NodeList build_lanes(Lane l, const NodeList *operands) {
  for (int i = 0; i < l.count; i++)
    assert(operands[i].items);
  NodeList lanes = {0};
  while (lanes.count < operands[0].count) {
    int first = lanes.count, count = native_lanes(&l, operands, first);
    for (int i = 0; i < l.count; i++)
      l.x[i] = count ? c_vector(l.code, l.type, operands[i].items + first, count)
                     : operands[i].items[first];
    Node *result = l.rule->build(&l);
    for (int i = 0; i < (count ? count : 1); i++)
      VEC_PUSH(l.code->arena, &lanes, count ? c_lane(l.code, result, i) : result);
  }
  return lanes;
}

static bool may_contract(const Translator *t, MlirOperation op) {
  const char *flags = printed_attribute(t, op, "fastmath");
  return strstr(flags, "contract") || strstr(flags, "<fast>");
}

// Turns a sum with a product into one fma, where both allow it. No compiler is left to choose.
static void contract(const Translator *t, MlirOperation sum, Lane *lane, NodeList *operands) {
  bool subtracts = op_is(sum, "arith.subf");
  for (int side = 0; side < 2 && (subtracts || op_is(sum, "arith.addf")); side++) {
    MlirOperation product = value_definition(op_operand(sum, side));
    if (!op_is(product, "arith.mulf") || !may_contract(t, sum) || !may_contract(t, product) ||
        value_users(t->code.arena, op_result(product, 0)).count > 1)
      continue;
    operands[2] = operands[1 - side];
    operands[0] = lanes_of(t, op_operand(product, 0));
    operands[1] = lanes_of(t, op_operand(product, 1));
    NodeList *negated = &operands[side ? 0 : 2];
    if (subtracts)
      *negated = build_lanes(
          (Lane){lane->code, find_rule("arith.negf"), .count = 1, .type = lane->type}, negated);
    lane->rule = find_rule("math.fma");
    lane->count = 3;
    return;
  }
}

bool translate_elementwise(Translator *t, MlirOperation op) {
  int count = op_operand_count(op);
  MlirType from = value_type(op_operand(op, count - 1)), to = value_type(op_result(op, 0));
  if (mlirTypeIsAMemRef(to))
    return refuse_to_write(t, op, "it works on memory");
  Lane lane = {&t->code, find_rule(op_name(op)), .count = count, .bits = bits_in_lane(from),
               .predicate = op_int(op, "predicate", 0)};
  if ((type_is_half(lane_type(from)) || type_is_half(lane_type(to))) &&
      lane.rule->build != bitcast && lane.rule->build != choice)
    return refuse_to_write(t, op, "run --npuc-expand-math first");
  NodeList operands[MOST_OPERANDS] = {0};
  for (int i = 0; i < count; i++) {
    operands[i] = lanes_of(t, op_operand(op, i));
    if (operands[i].count < lanes_in(to))
      operands[i] = repeated_lane(t, operands[i].items[0], lanes_in(to));
  }
  lane.type = c_type_of(to);
  lane.result_bits = bits_in_lane(to);
  contract(t, op, &lane, operands);
  for (; lane.result < op_result_count(op); lane.result++)
    define_lanes(t, op_result(op, lane.result), build_lanes(lane, operands));
  return true;
}
