#include "formula.h"

const ElementFacts elements[] = {
    [F32] = {"f32", "f32", 32, false, 0x1p24},
    [I32] = {"i32", "i32", 32, false, 0},
    [I8] = {"i8", "i8", 8, false, 0},
    [U8] = {"ui8", "i8", 8, true, 0},
    [BOOL] = {"i1", "i1", 1, true, 0},
    [I64] = {"i64", "i64", 64, false, 0},
    [F64] = {"f64", "f64", 64, false, 0x1p53},
    [F16] = {"f16", "f16", 16, false, 0x1p11},
    [BF16] = {"bf16", "bf16", 16, false, 0x1p8},
};

const char *formula_line(Formula *formula, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *op = arena_vprintf(formula->text.arena, format, arguments);
  va_end(arguments);
  const char *name = arena_printf(formula->text.arena, "%%v%d", formula->values++);
  text_printf(&formula->text, "    %s = %s\n", name, op);
  return name;
}

Scalar formula_constant(Formula *formula, Element element, int value) {
  return (Scalar){formula_line(formula, "arith.constant %d%s : %s",
                               element == BOOL ? value != 0 : value, is_float(element) ? ".0" : "",
                               elements[element].scalar),
                  element, fabs((double)value)};
}

static Scalar binary(Formula *formula, const char *op, Scalar a, Scalar b, double bound) {
  return (Scalar){
      formula_line(formula, "arith.%s %s, %s : %s", op, a.name, b.name, elements[a.element].scalar),
      a.element, is_float(a.element) ? bound : INFINITY};
}

static Scalar greater(Formula *formula, Scalar a, Scalar b) {
  return (Scalar){binary(formula, is_float(a.element) ? "cmpf ogt," : "cmpi sgt,", a, b, 1).name,
                  BOOL, 1};
}

static Scalar cast(Formula *formula, Scalar value, Element element) {
  const ElementFacts *from = &elements[value.element], *to = &elements[element];
  if (value.element != element && is_float(element) && from->exact && from->bits == to->bits)
    return cast(formula, cast(formula, value, F32), element);
  // A float may be infinite whatever its bound, and then saturates.
  Scalar result = {value.name, element, is_float(element) ? value.bound : INFINITY};
  const char *op = NULL;
  if (is_float(value.element) != is_float(element))
    op = from->exact ? "fptosi" : from->is_unsigned ? "uitofp" : "sitofp";
  else if (from->bits > to->bits)
    op = from->exact ? "truncf" : "trunci";
  else if (from->bits < to->bits)
    op = from->exact ? "extf" : from->is_unsigned ? "extui" : "extsi";
  if (op)
    result.name =
        formula_line(formula, "arith.%s %s : %s to %s", op, value.name, from->scalar, to->scalar);
  return result;
}

Scalar formula_convert(Formula *formula, Scalar value, Element element, double limit) {
  if (element == BOOL && value.element != BOOL)
    return greater(formula, value, formula_constant(formula, value.element, 1));
  if (value.element == BOOL)
    value.bound = 1;
  if (is_float(element) && value.bound > limit) {
    // The low bits still tell most values apart, which a clamp would not.
    int mask = limit >= INPUT_BOUND ? INPUT_BOUND : 1;
    value = cast(formula, value, I32);
    value = binary(formula, "andi", value, formula_constant(formula, I32, mask), 0);
    value.bound = mask;
  }
  return value.element == element ? value : cast(formula, value, element);
}

Scalar formula_multiply(Formula *formula, Scalar a, Scalar b, double limit) {
  if (!is_float(a.element))
    return binary(formula, "muli", a, b, 0);
  return a.bound * b.bound <= limit ? binary(formula, "mulf", a, b, a.bound * b.bound)
                                    : binary(formula, "maximumf", a, b, fmax(a.bound, b.bound));
}

Scalar formula_combine(Formula *formula, Scalar a, Scalar b, double limit) {
  static const char *const integer_ops[] = {"addi", "addi", "subi", "subi", "xori", "maxsi"};
  Random *random = formula->random;
  double larger = fmax(a.bound, b.bound);
  if (random_chance(random, 25))
    return formula_multiply(formula, a, b, limit);
  if (random_chance(random, 10)) {
    Scalar condition = greater(formula, a, b);
    return (Scalar){formula_line(formula, "arith.select %s, %s, %s : %s", condition.name, b.name,
                                 a.name, elements[a.element].scalar),
                    a.element, larger};
  }
  if (!is_float(a.element))
    return binary(formula, RANDOM_ITEM(random, integer_ops), a, b, 0);
  if (a.bound + b.bound > limit)
    return binary(formula, "minimumf", a, b, larger);
  return binary(formula, random_chance(random, 50) ? "addf" : "subf", a, b, a.bound + b.bound);
}
