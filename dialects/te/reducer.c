#include "dialects/te/reducer.h"

#include "dialects/te/stage.h"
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

const Reducer *stage_reducer(Arena *arena, MlirOperation stage) {
  MlirAttribute attribute = op_attribute(stage, "reducer");
  if (!attribute.ptr || !mlirAttributeIsAFlatSymbolRef(attribute))
    return reducer_find(attribute_text(attribute));
  return arena_copy(arena, &(Reducer){.name = attribute_text(attribute)}, 1, sizeof(Reducer));
}

MlirOperation stage_reducer_definition(MlirOperation stage) {
  MlirAttribute attribute = op_attribute(stage, "reducer");
  MlirOperation module = op_enclosing(stage, "builtin.module");
  if (!attribute.ptr || !mlirAttributeIsAFlatSymbolRef(attribute) || !module.ptr)
    return NO_OP;
  FOR_EACH_OP (op, op_body(module)) {
    const char *name = op_is(op, "te.reducer") ? op_string(op, "sym_name") : NULL;
    if (name && strcmp(name, attribute_text(attribute)) == 0)
      return op;
  }
  return NO_OP;
}

bool stage_is_ordered(MlirOperation stage) {
  MlirOperation definition = stage_reducer_definition(stage);
  return definition.ptr && op_attribute(definition, "ordered").ptr;
}

ValueList stage_identity(Builder *b, MlirOperation stage) {
  const Reducer *reducer = stage_reducer(b->arena, stage);
  if (reducer_is_defined(reducer))
    return definition_identity(b, stage_reducer_definition(stage));
  ValueList values = stage_outputs(b->arena, stage);
  for (int i = 0; i < values.count; i++)
    values.items[i] = reducer->identity(b, element_of(value_type(values.items[i])));
  return values;
}

ValueList stage_combine(Builder *b, MlirOperation stage, ValueList totals, ValueList terms) {
  const Reducer *reducer = stage_reducer(b->arena, stage);
  if (reducer_is_defined(reducer))
    return definition_combine(b, stage_reducer_definition(stage), totals, terms);
  ValueList values = stage_outputs(b->arena, stage);
  for (int i = 0; i < values.count; i++)
    values.items[i] = reducer->combine(b, element_of(value_type(values.items[i])), totals.items[i],
                                       terms.items[i]);
  return values;
}

bool verify_stage_reducer(MlirOperation stage, Arena *arena) {
  const char *name = op_string(stage, "reducer");
  const Reducer *reducer = stage_reducer(arena, stage);
  if (!reducer)
    return op_error(stage,
                    "has the unknown reducer '%s'; there are %s, or the @name of a te.reducer",
                    name ? name : "", reducer_names(arena));
  if (!reducer_is_defined(reducer))
    return true;
  MlirOperation definition = stage_reducer_definition(stage);
  if (!definition.ptr)
    return op_error(stage, "reduces with @%s, which is no te.reducer of this module", name);
  // The definition may not have been verified yet.
  ValueList outputs = stage_outputs(arena, stage);
  bool fits = mlirOperationGetNumRegions(definition) == 1 && op_body(definition).ptr &&
              op_argument_count(definition) == 2 * outputs.count;
  for (int i = 0; fits && i < outputs.count; i++)
    fits =
        mlirTypeEqual(value_type(op_argument(definition, i)), value_scalar_type(outputs.items[i]));
  return fits || op_error(stage, "its outputs' types are not those that @%s combines", name);
}
