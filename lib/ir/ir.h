// Reading and editing MLIR in few words.
#pragma once

#include "bridge/bridge.h"
#include "support/arena.h"
#include "support/map.h"
#include "support/text.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>

#define NO_OP ((MlirOperation){NULL})
#define NO_VALUE ((MlirValue){NULL})
#define NO_TYPE ((MlirType){NULL})
#define NO_ATTRIBUTE ((MlirAttribute){NULL})

typedef VEC(MlirOperation) OpList;
typedef VEC(MlirValue) ValueList;
typedef VEC(MlirType) TypeList;
typedef VEC(int64_t) IntList;

static inline MlirStringRef string_ref(const char *text) {
  return mlirStringRefCreateFromCString(text);
}

//===--- Diagnostics: each returns false, so that a check can end with one ---===//

bool ir_error(MlirLocation location, const char *format, ...) PRINTF_LIKE(2);
// The message follows "'dialect.name' op ".
bool op_error(MlirOperation op, const char *format, ...) PRINTF_LIKE(2);

//===--- Ops ---===//

const char *op_name(MlirOperation op);
// False for a null op.
bool op_is(MlirOperation op, const char *name);
static inline bool op_same(MlirOperation a, MlirOperation b) { return a.ptr == b.ptr; }
static inline int op_operand_count(MlirOperation op) {
  return (int)mlirOperationGetNumOperands(op);
}
static inline int op_result_count(MlirOperation op) { return (int)mlirOperationGetNumResults(op); }
static inline MlirValue op_operand(MlirOperation op, int i) {
  return mlirOperationGetOperand(op, i);
}
static inline MlirValue op_result(MlirOperation op, int i) { return mlirOperationGetResult(op, i); }
static inline MlirOperation op_parent(MlirOperation op) {
  return mlirOperationGetParentOperation(op);
}
static inline MlirOperation op_next(MlirOperation op) {
  return op.ptr ? mlirOperationGetNextInBlock(op) : op;
}
static inline MlirLocation op_location(MlirOperation op) { return mlirOperationGetLocation(op); }
static inline MlirContext op_context(MlirOperation op) { return mlirOperationGetContext(op); }
static inline MlirBlock op_block(MlirOperation op, int region) {
  return mlirRegionGetFirstBlock(mlirOperationGetRegion(op, region));
}
static inline MlirBlock op_body(MlirOperation op) { return op_block(op, 0); }
static inline MlirValue op_argument(MlirOperation op, int i) {
  return mlirBlockGetArgument(op_body(op), i);
}
static inline int op_argument_count(MlirOperation op) {
  return (int)mlirBlockGetNumArguments(op_body(op));
}
static inline MlirOperation op_terminator(MlirOperation op) {
  return mlirBlockGetTerminator(op_body(op));
}
ValueList op_operands(Arena *arena, MlirOperation op);

// Whether `op` is `ancestor` or lies anywhere inside it.
bool op_is_within(MlirOperation op, MlirOperation ancestor);
// The op of `block` that is or holds `op`, or null.
MlirOperation op_ancestor_in(MlirOperation op, MlirBlock block);
// The nearest op called `name` around `op`, or null.
MlirOperation op_enclosing(MlirOperation op, const char *name);
// Whether any result has a use.
bool op_is_used(MlirOperation op);
// The ops inside `root` that are called `name` (all of them for NULL), in the order of the text.
OpList op_collect(Arena *arena, MlirOperation root, const char *name);
// The values from outside `op` that it or anything inside it uses, each once, by first use.
ValueList op_captures(Arena *arena, MlirOperation op);
// Replaces the uses of the only result, and erases the op.
void op_replace(MlirOperation op, MlirValue replacement);
// In `op` and inside it, replaces each operand that is a key of `values` (see value_map_put).
void op_remap_operands(MlirOperation op, const Map *values);
// Erases the unused pure ops inside `root`.
void op_erase_dead_code(MlirOperation root);

// Visits the ops of a block. The visited op may be erased or moved.
#define FOR_EACH_OP(op, block)                                                                     \
  for (MlirOperation op = mlirBlockGetFirstOperation(block), op##_after = op_next(op); (op).ptr;   \
       (op) = op##_after, op##_after = op_next(op))

static inline bool block_is_empty(MlirBlock block) {
  return !mlirBlockGetFirstOperation(block).ptr;
}
// The block's op when it has exactly one, or null.
MlirOperation block_only_op(MlirBlock block);

//===--- Values ---===//

static inline bool value_same(MlirValue a, MlirValue b) { return a.ptr == b.ptr; }
static inline MlirType value_type(MlirValue value) { return mlirValueGetType(value); }
// The op whose result this is; null for a block argument.
MlirOperation value_definition(MlirValue value);
// The op whose result this is, or whose region has it as an argument.
MlirOperation value_owner(MlirValue value);
// One entry for each use, in no stated order.
OpList value_users(Arena *arena, MlirValue value);
static inline bool value_is_used(MlirValue value) { return mlirValueGetFirstUse(value).ptr; }
// The position of `value` in the list, or -1.
int value_position(ValueList values, MlirValue value);

static inline void value_map_put(Arena *arena, Map *map, MlirValue from, MlirValue to) {
  map_put(arena, map, from.ptr, (void *)to.ptr);
}
// What `value` is mapped to, or itself.
static inline MlirValue value_map_get(const Map *map, MlirValue value) {
  const void *mapped = map_get(map, value.ptr);
  return mapped ? (MlirValue){mapped} : value;
}

//===--- Attributes ---===//

static inline MlirAttribute op_attribute(MlirOperation op, const char *name) {
  return mlirOperationGetAttributeByName(op, string_ref(name));
}
MlirAttribute op_attribute_dictionary(Arena *arena, MlirOperation op);
// A null value removes the attribute.
void op_set_attribute(MlirOperation op, const char *name, MlirAttribute value);
int64_t op_int(MlirOperation op, const char *name, int64_t absent);
// The text of a string or symbol attribute, or NULL. It lives as long as the context.
const char *op_string(MlirOperation op, const char *name);
const char *attribute_text(MlirAttribute attribute);
// The items of an array of integers; none for a null attribute.
IntList attribute_ints(Arena *arena, MlirAttribute attribute);

MlirAttribute int_attribute(MlirContext context, int64_t value);
MlirAttribute ints_attribute(MlirContext context, const int64_t *values, int count);
MlirAttribute string_attribute(MlirContext context, const char *text);
MlirAttribute strings_attribute(MlirContext context, const char *const *texts, int count);
MlirAttribute symbol_attribute(MlirContext context, const char *name);

//===--- Text, for messages ---===//

// An MlirStringCallback whose user data is a Text.
void text_append_piece(MlirStringRef piece, void *text);
const char *type_text(Arena *arena, MlirType type);
// The distinct node names in a location, joined by ", "; empty when it has none.
const char *location_names(Arena *arena, MlirLocation location);
