#include "ir/ir.h"

#include "support/printable.h"

#include <mlir-c/Diagnostics.h>
#include <string.h>

bool ir_error(MlirLocation location, const char *format, ...) {
  Arena arena = {0};
  va_list arguments;
  va_start(arguments, format);
  // In npu-opt it is MLIR that prints this, as it is.
  mlirEmitError(location, printable_lines(&arena, arena_vprintf(&arena, format, arguments)));
  va_end(arguments);
  arena_free(&arena);
  return false;
}

bool op_error(MlirOperation op, const char *format, ...) {
  Arena arena = {0};
  va_list arguments;
  va_start(arguments, format);
  ir_error(op_location(op), "'%s' op %s", op_name(op), arena_vprintf(&arena, format, arguments));
  va_end(arguments);
  arena_free(&arena);
  return false;
}

// MLIR keeps a NUL after every string attribute's bytes, and op names are such attributes.
const char *op_name(MlirOperation op) { return mlirIdentifierStr(mlirOperationGetName(op)).data; }

bool op_is(MlirOperation op, const char *name) { return op.ptr && strcmp(op_name(op), name) == 0; }

ValueList op_operands(Arena *arena, MlirOperation op) {
  ValueList operands = {0};
  for (int i = 0; i < op_operand_count(op); i++)
    VEC_PUSH(arena, &operands, op_operand(op, i));
  return operands;
}

bool op_is_within(MlirOperation op, MlirOperation ancestor) {
  while (op.ptr && !op_same(op, ancestor))
    op = op_parent(op);
  return op.ptr != NULL;
}

MlirOperation op_ancestor_in(MlirOperation op, MlirBlock block) {
  while (op.ptr && !mlirBlockEqual(mlirOperationGetBlock(op), block))
    op = op_parent(op);
  return op;
}

MlirOperation op_enclosing(MlirOperation op, const char *name) {
  do
    op = op_parent(op);
  while (op.ptr && !op_is(op, name));
  return op;
}

bool op_is_used(MlirOperation op) {
  for (int i = 0; i < op_result_count(op); i++)
    if (value_is_used(op_result(op, i)))
      return true;
  return false;
}

typedef struct {
  Arena *arena;
  MlirOperation root;
  const char *name;
  OpList found;
} Collector;

static MlirWalkResult collect(MlirOperation op, void *data) {
  Collector *collector = data;
  if (!op_same(op, collector->root) && (!collector->name || op_is(op, collector->name)))
    VEC_PUSH(collector->arena, &collector->found, op);
  return MlirWalkResultAdvance;
}

OpList op_collect(Arena *arena, MlirOperation root, const char *name) {
  Collector collector = {.arena = arena, .root = root, .name = name};
  mlirOperationWalk(root, collect, &collector, MlirWalkPreOrder);
  return collector.found;
}

ValueList op_captures(Arena *arena, MlirOperation op) {
  ValueList captures = {0};
  Map seen = {0};
  OpList inside = op_collect(arena, op, NULL);
  for (int i = -1; i < inside.count; i++) {
    MlirOperation user = i < 0 ? op : inside.items[i];
    for (int k = 0; k < op_operand_count(user); k++) {
      MlirValue value = op_operand(user, k);
      if (map_get(&seen, value.ptr) || op_is_within(value_owner(value), op))
        continue;
      value_map_put(arena, &seen, value, value);
      VEC_PUSH(arena, &captures, value);
    }
  }
  return captures;
}

void op_replace(MlirOperation op, MlirValue replacement) {
  mlirValueReplaceAllUsesOfWith(op_result(op, 0), replacement);
  mlirOperationDestroy(op);
}

static MlirWalkResult remap(MlirOperation op, void *values) {
  for (int i = 0; i < op_operand_count(op); i++)
    mlirOperationSetOperand(op, i, value_map_get(values, op_operand(op, i)));
  return MlirWalkResultAdvance;
}

void op_remap_operands(MlirOperation op, const Map *values) {
  mlirOperationWalk(op, remap, (void *)values, MlirWalkPreOrder);
}

void op_erase_dead_code(MlirOperation root) {
  Arena arena = {0};
  OpList ops = op_collect(&arena, root, NULL);
  // Backwards, so that users go before what they use and inner ops before their holders.
  for (int i = ops.count - 1; i >= 0; i--) {
    MlirOperation op = ops.items[i];
    if (op_result_count(op) > 0 && !op_is_used(op) && bridge_op_is_pure(op))
      mlirOperationDestroy(op);
  }
  arena_free(&arena);
}

MlirOperation block_only_op(MlirBlock block) {
  MlirOperation first = mlirBlockGetFirstOperation(block);
  return op_next(first).ptr ? NO_OP : first;
}

MlirOperation value_definition(MlirValue value) {
  return mlirValueIsAOpResult(value) ? mlirOpResultGetOwner(value) : NO_OP;
}

MlirOperation value_owner(MlirValue value) {
  if (mlirValueIsAOpResult(value))
    return mlirOpResultGetOwner(value);
  return mlirBlockGetParentOperation(mlirBlockArgumentGetOwner(value));
}

OpList value_users(Arena *arena, MlirValue value) {
  OpList users = {0};
  for (MlirOpOperand use = mlirValueGetFirstUse(value); use.ptr; use = mlirOpOperandGetNextUse(use))
    VEC_PUSH(arena, &users, mlirOpOperandGetOwner(use));
  return users;
}

int value_position(ValueList values, MlirValue value) {
  for (int i = 0; i < values.count; i++)
    if (value_same(values.items[i], value))
      return i;
  return -1;
}

MlirAttribute op_attribute_dictionary(Arena *arena, MlirOperation op) {
  intptr_t count = mlirOperationGetNumAttributes(op);
  MlirNamedAttribute *entries = ARENA_NEW(arena, MlirNamedAttribute, count);
  for (intptr_t i = 0; i < count; i++)
    entries[i] = mlirOperationGetAttribute(op, i);
  return mlirDictionaryAttrGet(op_context(op), count, entries);
}

void op_set_attribute(MlirOperation op, const char *name, MlirAttribute value) {
  if (value.ptr)
    mlirOperationSetAttributeByName(op, string_ref(name), value);
  else
    mlirOperationRemoveAttributeByName(op, string_ref(name));
}

int64_t op_int(MlirOperation op, const char *name, int64_t absent) {
  MlirAttribute value = op_attribute(op, name);
  return value.ptr && mlirAttributeIsAInteger(value) ? mlirIntegerAttrGetValueInt(value) : absent;
}

const char *attribute_text(MlirAttribute attribute) {
  MlirStringRef text;
  if (attribute.ptr && mlirAttributeIsAString(attribute))
    text = mlirStringAttrGetValue(attribute);
  else if (attribute.ptr && mlirAttributeIsAFlatSymbolRef(attribute))
    text = mlirFlatSymbolRefAttrGetValue(attribute);
  else
    return NULL;
  return text.length ? text.data : "";
}

const char *op_string(MlirOperation op, const char *name) {
  return attribute_text(op_attribute(op, name));
}

IntList attribute_ints(Arena *arena, MlirAttribute attribute) {
  IntList values = {0};
  for (intptr_t i = 0; attribute.ptr && i < mlirArrayAttrGetNumElements(attribute); i++)
    VEC_PUSH(arena, &values, mlirIntegerAttrGetValueInt(mlirArrayAttrGetElement(attribute, i)));
  return values;
}

MlirAttribute int_attribute(MlirContext context, int64_t value) {
  return mlirIntegerAttrGet(mlirIntegerTypeGet(context, 64), value);
}

MlirAttribute ints_attribute(MlirContext context, const int64_t *values, int count) {
  Arena arena = {0};
  MlirAttribute *items = ARENA_NEW(&arena, MlirAttribute, count);
  for (int i = 0; i < count; i++)
    items[i] = int_attribute(context, values[i]);
  MlirAttribute array = mlirArrayAttrGet(context, count, items);
  arena_free(&arena);
  return array;
}

MlirAttribute string_attribute(MlirContext context, const char *text) {
  return mlirStringAttrGet(context, string_ref(text));
}

MlirAttribute strings_attribute(MlirContext context, const char *const *texts, int count) {
  Arena arena = {0};
  MlirAttribute *items = ARENA_NEW(&arena, MlirAttribute, count);
  for (int i = 0; i < count; i++)
    items[i] = string_attribute(context, texts[i]);
  MlirAttribute array = mlirArrayAttrGet(context, count, items);
  arena_free(&arena);
  return array;
}

MlirAttribute symbol_attribute(MlirContext context, const char *name) {
  return mlirFlatSymbolRefAttrGet(context, string_ref(name));
}

void text_append_piece(MlirStringRef piece, void *text) {
  text_append(text, piece.data, piece.length);
}

const char *type_text(Arena *arena, MlirType type) {
  Text text = {.arena = arena};
  mlirTypePrint(type, text_append_piece, &text);
  return text_string(&text);
}

static void append_names(Text *text, Map *seen, MlirLocation location) {
  if (mlirLocationIsAName(location)) {
    MlirStringRef name = mlirIdentifierStr(mlirLocationNameGetName(location));
    if (name.length == 0 || map_get(seen, name.data))
      return;
    map_put(text->arena, seen, name.data, text);
    text_printf(text, "%s%s", text->length ? ", " : "", name.data);
  } else if (mlirLocationIsAFused(location)) {
    unsigned count = mlirLocationFusedGetNumLocations(location);
    MlirLocation *parts = ARENA_NEW(text->arena, MlirLocation, count);
    mlirLocationFusedGetLocations(location, parts);
    for (unsigned i = 0; i < count; i++)
      append_names(text, seen, parts[i]);
  }
}

const char *location_names(Arena *arena, MlirLocation location) {
  Text text = {.arena = arena};
  Map seen = {0};
  append_names(&text, &seen, location);
  return text_string(&text);
}
