// Between a public step and the one that a primitive takes.
#include "plugin/step.h"

#include "ir/capture.h"
#include "ir/module_parse.h"

#include <string.h>

static StepAttribute publish_attribute(Arena *arena, const char *name, MlirAttribute value) {
  StepAttribute result = {.name = name};
  Text text = {.arena = arena};
  if (attribute_has_kind(value, ATTRIBUTE_BOOL)) {
    result.kind = NPUC_ATTRIBUTE_BOOL;
    result.integer = mlirBoolAttrGetValue(value);
  } else if (attribute_has_kind(value, ATTRIBUTE_INT)) {
    result.kind = NPUC_ATTRIBUTE_INT;
    result.integer = mlirIntegerAttrGetValueInt(value);
  } else if (attribute_has_kind(value, ATTRIBUTE_INTS)) {
    result.kind = NPUC_ATTRIBUTE_INTS;
    result.integers = attribute_ints(arena, value);
  } else if (attribute_has_kind(value, ATTRIBUTE_FLOAT)) {
    result.kind = NPUC_ATTRIBUTE_FLOAT;
    result.real = mlirFloatAttrGetValueDouble(value);
  } else if (mlirAttributeIsAString(value) || attribute_has_kind(value, ATTRIBUTE_SYMBOL)) {
    result.kind = mlirAttributeIsAString(value) ? NPUC_ATTRIBUTE_STRING : NPUC_ATTRIBUTE_SYMBOL;
    result.text = attribute_text(value);
  } else if (attribute_has_kind(value, ATTRIBUTE_MAP)) {
    result.kind = NPUC_ATTRIBUTE_MAP;
    mlirAffineMapPrint(mlirAffineMapAttrGetValue(value), text_append_piece, &text);
    result.text = text_string(&text);
  } else {
    result.kind = NPUC_ATTRIBUTE_OTHER;
    mlirAttributePrint(value, text_append_piece, &text);
    result.text = text_string(&text);
  }
  return result;
}

const NpucStep *step_publish(Arena *arena, const Primitive *primitive, const Step *step,
                             NameList outputs) {
  NpucStep *result = ARENA_NEW(arena, NpucStep, 1);
  *result =
      (NpucStep){.kind = primitive_name(primitive), .inputs = step->handles, .outputs = outputs};
  for (intptr_t i = 0; i < mlirDictionaryAttrGetNumElements(step->attributes); i++) {
    MlirNamedAttribute entry = mlirDictionaryAttrGetElement(step->attributes, i);
    const char *name = mlirIdentifierStr(entry.name).data;
    // A script may give a number as an SSA value, which the step has looked up.
    if (strcmp(name, "numbers") == 0)
      VEC_PUSH(arena, &result->attributes,
               (StepAttribute){name, NPUC_ATTRIBUTE_INTS, .integers = step->numbers});
    else if (strcmp(name, "names") != 0)
      VEC_PUSH(arena, &result->attributes, publish_attribute(arena, name, entry.attribute));
  }
  return result;
}

// mlirAttributeParseGet would print its errors, so the text is parsed as part of a module.
static MlirAttribute parse_text(Schedule *schedule, const char *name, const char *text) {
  Builder *b = &schedule->builder;
  const char *source = arena_printf(b->arena, "module attributes {npuc.value = %s} {}", text);
  Capture capture;
  capture_begin(&capture, b->arena, b->context);
  MlirModule module = module_parse(b->context, string_ref(source), name);
  const char *problem = capture_end(&capture);
  MlirAttribute value = NO_ATTRIBUTE;
  if (module.ptr) {
    value = op_attribute(mlirModuleGetOperation(module), "npuc.value");
    mlirModuleDestroy(module);
  }
  if (!value.ptr)
    refuse(schedule, "attribute '%s': cannot read '%s': %s", name, text, problem);
  return value;
}

// An integer or a text stands for whichever such kind the primitive wants.
static NpucAttributeKind intended_kind(const OpDef *def, const StepAttribute *given) {
  const AttributeDef *wanted = def->attributes;
  while (wanted && wanted->name && strcmp(wanted->name, given->name) != 0)
    wanted++;
  if (!wanted || !wanted->name)
    return given->kind;
  if (given->kind == NPUC_ATTRIBUTE_INT && wanted->kind == ATTRIBUTE_BOOL)
    return given->integer == 0 || given->integer == 1 ? NPUC_ATTRIBUTE_BOOL : given->kind;
  if (given->kind != NPUC_ATTRIBUTE_STRING || strcmp(given->name, "numbers") == 0)
    return given->kind;
  return wanted->kind == ATTRIBUTE_SYMBOL ? NPUC_ATTRIBUTE_SYMBOL
         : wanted->kind == ATTRIBUTE_MAP  ? NPUC_ATTRIBUTE_MAP
         : wanted->kind == ATTRIBUTE_ANY  ? NPUC_ATTRIBUTE_OTHER
                                          : given->kind;
}

// Null after a refusal.
static MlirAttribute convert_attribute(Schedule *schedule, const OpDef *def,
                                       const StepAttribute *given) {
  MlirContext context = schedule->builder.context;
  switch (intended_kind(def, given)) {
  case NPUC_ATTRIBUTE_INT:
    return int_attribute(context, given->integer);
  case NPUC_ATTRIBUTE_INTS:
    return ints_attribute(context, given->integers.items, given->integers.count);
  case NPUC_ATTRIBUTE_FLOAT:
    return mlirFloatAttrDoubleGet(context, mlirF64TypeGet(context), given->real);
  case NPUC_ATTRIBUTE_BOOL:
    return mlirBoolAttrGet(context, given->integer != 0);
  case NPUC_ATTRIBUTE_STRING:
    return string_attribute(context, given->text);
  case NPUC_ATTRIBUTE_SYMBOL:
    return symbol_attribute(context, given->text);
  case NPUC_ATTRIBUTE_MAP:
    return parse_text(schedule, given->name,
                      arena_printf(schedule->builder.arena, "affine_map<%s>", given->text));
  default:
    return parse_text(schedule, given->name, given->text);
  }
}

static bool set_attributes(Schedule *schedule, const OpDef *def, const NpucStep *given,
                           MlirOperation op) {
  for (int i = 0; i < given->attributes.count; i++) {
    const StepAttribute *attribute = &given->attributes.items[i];
    if (!*attribute->name)
      return refuse(schedule, "has an attribute without a name");
    if (strcmp(attribute->name, "names") == 0)
      return refuse(schedule, "takes the names of its outputs from npuc_step_add_output");
    MlirAttribute value = convert_attribute(schedule, def, attribute);
    if (!value.ptr)
      return false;
    op_set_attribute(op, attribute->name, value);
  }
  Arena *arena = schedule->builder.arena;
  const char *problem = attributes_problem(arena, def, op_attribute_dictionary(arena, op));
  if (problem)
    return refuse(schedule, "%s", problem);
  return !step_numbers(op).ptr || attribute_has_kind(step_numbers(op), ATTRIBUTE_INTS) ||
         refuse(schedule, "attribute 'numbers' must be a list of integers");
}

static NameList copy_names(Arena *arena, NameList names) {
  NameList copy = {0};
  for (int i = 0; i < names.count; i++)
    VEC_PUSH(arena, &copy, names.items[i] ? arena_printf(arena, "%s", names.items[i]) : NULL);
  return copy;
}

// Goes through an op, so that a step means here exactly what it means in a script.
bool step_convert(Schedule *schedule, const Primitive *primitive, const NpucStep *given,
                  Step *step) {
  Arena *arena = schedule->builder.arena;
  const char *problem = step_handles_problem(arena, &primitive->step, given->inputs.count);
  if (problem)
    return refuse(schedule, "%s", problem);
  MlirBlock holder = mlirBlockCreate(0, NULL, NULL);
  Builder b = builder_at_end(&schedule->builder, holder);
  b.location = op_location(schedule->kernel);
  MlirOperation op = ir_op(&b, (OpSpec){.name = primitive->step.op.name});
  bool fits = set_attributes(schedule, &primitive->step.op, given, op);
  if (fits) {
    *step = step_read(arena, &(Map){0}, op);
    step->handles = copy_names(arena, given->inputs);
    step->wanted_names = copy_names(arena, given->outputs);
  }
  mlirBlockDestroy(holder);
  return fits;
}
