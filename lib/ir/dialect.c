#include "ir/dialect.h"

#include <limits.h>
#include <string.h>

static bool is_int(MlirAttribute attribute) {
  return mlirAttributeIsAInteger(attribute) &&
         mlirTypeIsAInteger(mlirAttributeGetType(attribute)) &&
         mlirIntegerTypeGetWidth(mlirAttributeGetType(attribute)) == 64;
}

static bool is_array_of(MlirAttribute attribute, bool (*is_item)(MlirAttribute)) {
  if (!mlirAttributeIsAArray(attribute))
    return false;
  for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(attribute); i++)
    if (!is_item(mlirArrayAttrGetElement(attribute, i)))
      return false;
  return true;
}

static bool is_ints(MlirAttribute attribute) { return is_array_of(attribute, is_int); }
static bool is_strings(MlirAttribute attribute) {
  return is_array_of(attribute, mlirAttributeIsAString);
}
static bool is_anything(MlirAttribute attribute) { return attribute.ptr != NULL; }

static const struct {
  bool (*matches)(MlirAttribute);
  const char *description;
} attribute_kinds[] = {
    [ATTRIBUTE_INT] = {is_int, "a 64-bit integer"},
    [ATTRIBUTE_INTS] = {is_ints, "a list of integers"},
    [ATTRIBUTE_FLOAT] = {mlirAttributeIsAFloat, "a float"},
    [ATTRIBUTE_BOOL] = {mlirAttributeIsABool, "true or false"},
    [ATTRIBUTE_STRING] = {mlirAttributeIsAString, "a string"},
    [ATTRIBUTE_STRINGS] = {is_strings, "a list of strings"},
    [ATTRIBUTE_SYMBOL] = {mlirAttributeIsAFlatSymbolRef, "a symbol"},
    [ATTRIBUTE_MAP] = {mlirAttributeIsAAffineMap, "an affine map"},
    [ATTRIBUTE_ANY] = {is_anything, "an attribute"},
};

bool attribute_has_kind(MlirAttribute attribute, AttributeKind kind) {
  return attribute_kinds[kind].matches(attribute);
}

const char *attribute_kind_description(AttributeKind kind) {
  return attribute_kinds[kind].description;
}

static const char *unknown_attribute_problem(Arena *arena, const OpDef *def, const char *name) {
  Text known = {.arena = arena};
  for (const AttributeDef *attribute = def->attributes; attribute && attribute->name; attribute++)
    text_printf(&known, "%s'%s'", known.length ? ", " : "", attribute->name);
  return arena_printf(arena, "has no attribute '%s'; it takes %s", name,
                      known.length ? text_string(&known) : "none");
}

const char *attributes_problem(Arena *arena, const OpDef *def, MlirAttribute dictionary) {
  for (intptr_t i = 0; i < mlirDictionaryAttrGetNumElements(dictionary); i++) {
    MlirNamedAttribute given = mlirDictionaryAttrGetElement(dictionary, i);
    const char *name = mlirIdentifierStr(given.name).data;
    const AttributeDef *attribute = def->attributes;
    while (attribute && attribute->name && strcmp(attribute->name, name) != 0)
      attribute++;
    if (!attribute || !attribute->name) {
      if (!strchr(name, '.'))
        return unknown_attribute_problem(arena, def, name);
    } else if (!attribute_kinds[attribute->kind].matches(given.attribute)) {
      return arena_printf(arena, "attribute '%s' must be %s", name,
                          attribute_kinds[attribute->kind].description);
    } else if ((attribute->kind == ATTRIBUTE_SYMBOL || strcmp(name, "sym_name") == 0) &&
               !*attribute_text(given.attribute)) {
      return arena_printf(arena, "attribute '%s' must not be empty", name);
    }
  }
  for (const AttributeDef *attribute = def->attributes; attribute && attribute->name; attribute++)
    if (!attribute->optional &&
        !mlirDictionaryAttrGetElementByName(dictionary, string_ref(attribute->name)).ptr)
      return arena_printf(arena, "needs the attribute '%s'", attribute->name);
  return NULL;
}

static const char *count_problem(Arena *arena, const char *names, const char *noun, int count) {
  int least = 0, most = 0;
  for (const char *word = names; word && *word; word += strspn(word, " ")) {
    word += strcspn(word, " ");
    least += word[-1] != '?' && word[-1] != '.';
    most = word[-1] == '.' || most == INT_MAX ? INT_MAX : most + 1;
  }
  if (count >= least && count <= most)
    return NULL;
  if (!most)
    return arena_printf(arena, "has no %s, but %d were given", noun, count);
  return arena_printf(arena, "has the %s (%s), but %d were given", noun, names, count);
}

const char *operand_count_problem(Arena *arena, const OpDef *def, int count) {
  return count_problem(arena, def->operands, "operands", count);
}

static const char *structure_problem(Arena *arena, const OpDef *def, MlirOperation op) {
  const char *problem = operand_count_problem(arena, def, op_operand_count(op));
  if (!problem)
    problem = count_problem(arena, def->results, "results", op_result_count(op));
  if (problem)
    return problem;
  if (mlirOperationGetNumSuccessors(op))
    return "has no successors";
  if (mlirOperationGetNumRegions(op) != def->regions)
    return arena_printf(arena, "must have %d regions", def->regions);
  for (int i = 0; i < def->regions; i++)
    if (!op_block(op, i).ptr || mlirBlockGetNextInRegion(op_block(op, i)).ptr)
      return "must have exactly one block in each region";
  if (def->parent && !op_is(op_parent(op), def->parent))
    return arena_printf(arena, "must be directly inside '%s'", def->parent);
  return attributes_problem(arena, def, op_attribute_dictionary(arena, op));
}

// Passes take it that a value is defined before its uses, in the order of the text. MLIR promises
// that neither among several blocks nor in a module's body.
static bool verify_surroundings(MlirOperation op) {
  for (MlirOperation inner = op, outer = op_parent(op); outer.ptr && !bridge_op_data(outer);
       inner = outer, outer = op_parent(outer)) {
    MlirRegion region = mlirBlockGetParentRegion(mlirOperationGetBlock(inner));
    if (mlirBlockGetNextInRegion(mlirRegionGetFirstBlock(region)).ptr)
      return op_error(outer, "must have one block, since it holds '%s'", op_name(op));
    if (op_is(inner, "builtin.module") && !op_is(outer, "builtin.module"))
      return op_error(op, "cannot be in a module that stands inside '%s'", op_name(outer));
  }
  return true;
}

// Constant folding builds stages in a block of no op, from which they read a function's values.
static bool is_in_scratch_block(MlirOperation op) {
  while (op_parent(op).ptr)
    op = op_parent(op);
  return mlirOperationGetBlock(op).ptr != NULL;
}

// MLIR checks this only after all verifiers have run, but ours follow operands to their
// definitions, which must have been verified and must lead to no cycle.
static bool verify_dominance(MlirOperation op) {
  for (int i = 0; i < op_operand_count(op); i++) {
    MlirValue operand = op_operand(op, i);
    MlirOperation definition = value_definition(operand);
    MlirOperation user = op_ancestor_in(op, definition.ptr ? mlirOperationGetBlock(definition)
                                                           : mlirBlockArgumentGetOwner(operand));
    if (user.ptr ? definition.ptr && !mlirOperationIsBeforeInBlock(definition, user)
                 : !is_in_scratch_block(op))
      return ir_error(op_location(op), "operand #%d does not dominate this use", i);
  }
  return true;
}

static bool verify(const void *op_data, const void *dialect_data, MlirOperation op) {
  const OpDef *def = op_data;
  const DialectDef *dialect = dialect_data;
  bool (*check)(MlirOperation, Arena *) = def->verify ? def->verify : dialect->verify;
  Arena arena = {0};
  const char *problem = structure_problem(&arena, def, op);
  bool valid =
      problem ? op_error(op, "%s", problem)
              : verify_surroundings(op) && verify_dominance(op) && (!check || check(op, &arena));
  arena_free(&arena);
  return valid;
}

static bool verify_regions(const void *op_data, MlirOperation op) {
  const OpDef *def = op_data;
  Arena arena = {0};
  bool valid = !def->verify_regions || def->verify_regions(op, &arena);
  arena_free(&arena);
  return valid;
}

static bool parse(const void *op_data, const void *dialect_data, BridgeParser *bridge) {
  const OpDef *def = op_data;
  Arena arena = {0};
  Parser parser = parser_new(&arena, bridge);
  parser.row = def;
  (def->parse ? def->parse : ((const DialectDef *)dialect_data)->parse)(&parser);
  arena_free(&arena);
  return !parser.failed;
}

static void print(const void *op_data, const void *dialect_data, BridgePrinter *bridge,
                  MlirOperation op) {
  const OpDef *def = op_data;
  Arena arena = {0};
  Printer printer = printer_new(&arena, bridge);
  (def->print ? def->print : ((const DialectDef *)dialect_data)->print)(&printer, op);
  arena_free(&arena);
}

// Block arguments take their names from the attribute `axes`. The op may not have been verified.
static MlirStringRef name_value(const void *op_data, MlirOperation op, MlirValue value) {
  const OpDef *def = op_data;
  const char *name = NULL;
  if (mlirValueIsABlockArgument(value) && def->name_argument) {
    name = def->name_argument(op, value);
  } else if (mlirValueIsABlockArgument(value)) {
    MlirAttribute axes = op_attribute(op, "axes");
    intptr_t position = mlirBlockArgumentGetArgNumber(value);
    if (axes.ptr && mlirAttributeIsAArray(axes) && position < mlirArrayAttrGetNumElements(axes))
      name = attribute_text(mlirArrayAttrGetElement(axes, position));
  } else if (def->name_result) {
    name = def->name_result(op, (int)mlirOpResultGetResultNumber(value));
  }
  return string_ref(name ? name : "");
}

static void populate(MlirDialect loaded, const void *data) {
  const DialectDef *dialect = data;
  for (const OpTable *const *table = dialect->tables; *table; table++)
    for (int row = 0; row < (*table)->count; row++) {
      const OpDef *def = op_table_row(*table, row);
      bridge_dialect_add_op(loaded, &(BridgeOp){def->name, def->traits, def, dialect, verify,
                                                verify_regions, parse, print, name_value});
    }
  for (const char *const *type = dialect->types; type && *type; type++)
    bridge_dialect_add_type(loaded, *type);
  for (const BridgeAttribute *attribute = dialect->attributes; attribute && attribute->name;
       attribute++)
    bridge_dialect_add_attribute(loaded, attribute);
}

void dialect_register(MlirDialectRegistry registry, const DialectDef *dialect) {
  bridge_registry_add_dialect(registry, dialect->name, populate, dialect);
}

const OpDef *dialect_find(const DialectDef *dialect, const char *op_name) {
  for (const OpTable *const *table = dialect->tables; *table; table++)
    for (int row = 0; row < (*table)->count; row++)
      if (strcmp(op_table_row(*table, row)->name, op_name) == 0)
        return op_table_row(*table, row);
  return NULL;
}

bool op_in_dialect(MlirOperation op, const char *dialect) {
  size_t length = strlen(dialect);
  return op.ptr && strncmp(op_name(op), dialect, length) == 0 && op_name(op)[length] == '.';
}
