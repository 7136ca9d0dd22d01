#include "dialects/te/reducer.h"

#include "ir/arith.h"

#include <math.h>
#include <string.h>

static MlirValue zero(Builder *b, MlirType element) {
  return ir_constant(b, scalar_type(element), 0);
}

static MlirValue one(Builder *b, MlirType element) {
  return ir_constant(b, scalar_type(element), 1);
}

static int64_t largest_signed(MlirType element) {
  return INT64_MAX >> (64 - mlirIntegerTypeGetWidth(element));
}

static MlirValue lowest(Builder *b, MlirType element) {
  if (mlirTypeIsAFloat(element))
    return ir_constant(b, element, -INFINITY);
  return ir_integer(b, scalar_type(element),
                    type_is_unsigned(element) ? 0 : -largest_signed(element) - 1);
}

static MlirValue highest(Builder *b, MlirType element) {
  if (mlirTypeIsAFloat(element))
    return ir_constant(b, element, INFINITY);
  return ir_integer(b, scalar_type(element),
                    type_is_unsigned(element) ? -1 : largest_signed(element));
}

static MlirValue add(Builder *b, MlirType element, MlirValue total, MlirValue term) {
  (void)element;
  return ir_add(b, total, term);
}

static MlirValue multiply(Builder *b, MlirType element, MlirValue total, MlirValue term) {
  (void)element;
  return ir_mul(b, total, term);
}

static MlirValue larger(Builder *b, MlirType element, MlirValue total, MlirValue term) {
  return ir_max(b, total, term, type_is_unsigned(element));
}

static MlirValue smaller(Builder *b, MlirType element, MlirValue total, MlirValue term) {
  return ir_min(b, total, term, type_is_unsigned(element));
}

static const Reducer reducers[] = {
    {"add", zero, add},
    {"mul", one, multiply},
    {"max", lowest, larger},
    {"min", highest, smaller},
};

const Reducer *reducer_find(const char *name) {
  for (int i = 0; name && i < COUNT_OF(reducers); i++)
    if (strcmp(reducers[i].name, name) == 0)
      return &reducers[i];
  return NULL;
}

const char *reducer_names(Arena *arena) {
  Text text = {.arena = arena};
  for (int i = 0; i < COUNT_OF(reducers); i++)
    text_printf(&text, "%s%s", i ? ", " : "", reducers[i].name);
  return text_string(&text);
}
