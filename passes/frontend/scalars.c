// arith and math ops as graph operators. Integers there are signless and the graph's are signed, so
// an op that sees them otherwise becomes a graph.elementwise.
#include "passes/frontend/raiser.h"

#include "ops/generic.h"

#include <math.h>
#include <string.h>

typedef enum { ON_NUMBERS, ON_BOOLS, ON_BOTH } Applies;

static const struct {
  const char *op, *operator;
  int predicate; // -1 for an op that has none
  Applies applies;
} operators[] = {
#define NUMBERS(op, operator) {op, "graph." operator, -1, ON_NUMBERS}
#define MATH(name) NUMBERS("math." name, name)
    NUMBERS("arith.addf", "add"),
    NUMBERS("arith.addi", "add"),
    NUMBERS("arith.subf", "sub"),
    NUMBERS("arith.subi", "sub"),
    NUMBERS("arith.mulf", "mul"),
    NUMBERS("arith.muli", "mul"),
    NUMBERS("arith.divf", "div"),
    NUMBERS("arith.divsi", "div"),
    NUMBERS("arith.maximumf", "max"),
    NUMBERS("arith.maxsi", "max"),
    NUMBERS("arith.minimumf", "min"),
    NUMBERS("arith.minsi", "min"),
    NUMBERS("arith.negf", "neg"),
    NUMBERS("math.absf", "abs"),
    NUMBERS("math.absi", "abs"),
    NUMBERS("math.powf", "pow"),
    MATH("sqrt"),
    MATH("exp"),
    MATH("log"),
    MATH("erf"),
    MATH("tanh"),
    MATH("sin"),
    MATH("cos"),
    MATH("floor"),
    MATH("ceil"),
    MATH("roundeven"),
    {"arith.andi", "graph.and", -1, ON_BOOLS},
    {"arith.ori", "graph.or", -1, ON_BOOLS},
    {"arith.xori", "graph.xor", -1, ON_BOOLS},
    {"arith.select", "graph.where", -1, ON_BOTH},
    {"arith.cmpf", "graph.equal", 1, ON_NUMBERS},
    {"arith.cmpf", "graph.greater", 2, ON_NUMBERS},
    {"arith.cmpf", "graph.greater_or_equal", 3, ON_NUMBERS},
    {"arith.cmpf", "graph.less", 4, ON_NUMBERS},
    {"arith.cmpf", "graph.less_or_equal", 5, ON_NUMBERS},
    {"arith.cmpi", "graph.equal", 0, ON_BOTH},
    {"arith.cmpi", "graph.less", 2, ON_NUMBERS},
    {"arith.cmpi", "graph.less_or_equal", 3, ON_NUMBERS},
    {"arith.cmpi", "graph.greater", 4, ON_NUMBERS},
    {"arith.cmpi", "graph.greater_or_equal", 5, ON_NUMBERS},
};

static bool is_index_cast(MlirOperation op) {
  return op_is(op, "arith.index_cast") || op_is(op, "arith.index_castui");
}

static MlirType own_element(MlirValue value) {
  return mlirTypeIsATensor(value_type(value)) ? value_element(value) : value_type(value);
}

// Upstream's conversions write this between signed, unsigned and signless integers.
static bool only_changes_sign(MlirOperation op) {
  if (!op_is(op, "builtin.unrealized_conversion_cast") || op_operand_count(op) != 1)
    return false;
  MlirValue from = op_operand(op, 0), to = op_result(op, 0);
  return mlirTypeIsATensor(value_type(from)) == mlirTypeIsATensor(value_type(to)) &&
         mlirTypeEqual(scalar_type(own_element(from)), scalar_type(own_element(to)));
}

bool scalar_op_is_raised(MlirOperation op) {
  if (op_result_count(op) != 1 || op_attribute(op, "roundingmode").ptr)
    return false;
  return elementwise_takes(op_name(op)) || is_index_cast(op) || op_is(op, "arith.select") ||
         op_is(op, "arith.extf") || op_is(op, "arith.truncf") || op_is(op, "math.clampf") ||
         op_is(op, "tosa.apply_scale") || only_changes_sign(op);
}

bool op_has_case(Arena *arena, MlirOperation op, const char *attribute, const char *name) {
  Text text = {.arena = arena};
  if (op_attribute(op, attribute).ptr)
    mlirAttributePrint(op_attribute(op, attribute), text_append_piece, &text);
  return strstr(text_string(&text), name) != NULL;
}

static MlirValue apply(Raiser *r, const char *name, ValueList operands, MlirType element,
                       MlirAttribute predicate) {
  bool converts = !mlirTypeEqual(element, value_element(operands.items[0]));
  return RAISE(r, "graph.elementwise", OPERAND_LIST(operands),
               ATTRIBUTES({"op", string_attribute(r->b.context, name)},
                          {"to", converts ? mlirTypeAttrGet(element) : NO_ATTRIBUTE},
                          {"predicate", predicate}));
}

static MlirValue shifted(Raiser *r, const char *name, MlirValue x, MlirValue amount) {
  return apply(r, name, (ValueList){.items = (MlirValue[]){x, amount}, .count = 2},
               value_element(x), NO_ATTRIBUTE);
}

MlirValue raise_scaling(Raiser *r, MlirValue x, MlirValue multiplier, MlirValue shift,
                        bool rounds_twice) {
  MlirType wide = mlirIntegerTypeGet(r->b.context, 64);
  MlirValue zero = raise_number(r, wide, 0), one = raise_number(r, wide, 1);
  x = raise_cast(r, x, wide);
  shift = raise_cast(r, shift, wide);
  MlirValue half = shifted(r, "arith.shrui", shifted(r, "arith.shli", one, shift), one);
  if (rounds_twice) {
    MlirValue limit = raise_number(r, wide, 31), nudge = raise_number(r, wide, 1 << 30);
    MlirValue is_long = RAISE(r, "graph.greater", OPERANDS(shift, limit));
    nudge = RAISE(r, "graph.where", OPERANDS(is_long, nudge, zero));
    MlirValue less = RAISE(r, "graph.sub", OPERANDS(half, nudge));
    MlirValue more = RAISE(r, "graph.add", OPERANDS(half, nudge));
    half = RAISE(r, "graph.where", OPERANDS(RAISE(r, "graph.less", OPERANDS(x, zero)), less, more));
  }
  MlirValue product = RAISE(r, "graph.mul", OPERANDS(x, raise_cast(r, multiplier, wide)));
  return shifted(r, "arith.shrsi", RAISE(r, "graph.add", OPERANDS(product, half)), shift);
}

// Whether graph.cast has the meaning of the op.
static bool is_plain_cast(const char *name, MlirType from, MlirType to) {
  static const char *const casts[] = {"arith.extf",   "arith.truncf", "arith.extsi",
                                      "arith.trunci", "arith.sitofp", "arith.fptosi"};
  if (type_is_bool(from))
    return strcmp(name, "arith.extui") == 0 || strcmp(name, "arith.uitofp") == 0;
  for (int i = 0; !type_is_bool(to) && i < COUNT_OF(casts); i++)
    if (strcmp(name, casts[i]) == 0)
      return true;
  return false;
}

static bool is_scalar_zero(MlirValue x) {
  double number;
  return !value_shape(x).rank && uniform_number(x, &number) && number == 0 && !signbit(number);
}

static MlirValue apply_operator(Raiser *r, const char *name, ValueList x) {
  for (int side = 0; strcmp(name, "graph.max") == 0 && side < 2; side++)
    if (is_scalar_zero(x.items[side]))
      return RAISE(r, "graph.relu", OPERANDS(x.items[!side]));
  return RAISE(r, name, OPERAND_LIST(x));
}

MlirValue raise_scalar_op(Raiser *r, MlirOperation op, ValueList operands) {
  const MlirValue *x = operands.items;
  MlirType from = value_element(x[0]), to = raised_element(r, value_type(op_result(op, 0)));
  const char *name = op_name(op);
  if (op_is(op, "tosa.apply_scale")) {
    bool rounds_twice = op_has_case(r->b.arena, op, "rounding_mode", "DOUBLE_ROUND");
    return raise_cast(r, raise_scaling(r, x[0], x[1], x[2], rounds_twice), to);
  }
  if (op_is(op, "math.clampf"))
    return RAISE(r, "graph.max", OPERANDS(RAISE(r, "graph.min", OPERANDS(x[0], x[2])), x[1]));
  if (is_index_cast(op)) {
    if (mlirTypeEqual(from, to))
      return x[0];
    const char *extension = op_is(op, "arith.index_cast") ? "arith.extsi" : "arith.extui";
    name = element_bytes(to) > element_bytes(from) ? extension : "arith.trunci";
  }
  if (only_changes_sign(op) || is_plain_cast(name, from, to))
    return raise_cast(r, x[0], to);
  for (int i = 0; i < COUNT_OF(operators); i++)
    if (op_is(op, operators[i].op) && op_int(op, "predicate", -1) == operators[i].predicate &&
        operators[i].applies != (type_is_bool(from) ? ON_NUMBERS : ON_BOOLS))
      return apply_operator(r, operators[i].operator, operands);
  return apply(r, name, operands, to, op_attribute(op, "predicate"));
}
