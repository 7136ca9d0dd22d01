// Dialects as tables.
#pragma once

#include "ir/syntax.h"

typedef enum {
  ATTRIBUTE_INT,     // 64 bits
  ATTRIBUTE_INTS,    // [1, 2]
  ATTRIBUTE_FLOAT,   // any float type
  ATTRIBUTE_BOOL,    // true, false
  ATTRIBUTE_STRING,  // "text"
  ATTRIBUTE_STRINGS, // ["a", "b"]
  ATTRIBUTE_SYMBOL,  // @name
  ATTRIBUTE_MAP,     // affine_map<...>
  ATTRIBUTE_ANY,     // the op's verifier checks it
} AttributeKind;

typedef struct {
  const char *name;
  AttributeKind kind;
  bool optional;
  const char *summary;
} AttributeDef;

bool attribute_has_kind(MlirAttribute attribute, AttributeKind kind);
// Such as "a list of integers".
const char *attribute_kind_description(AttributeKind kind);

// The `attributes` field of an OpDef.
#define ATTRIBUTE_DEFS(...)                                                                        \
  .attributes = (const AttributeDef[]) { __VA_ARGS__, {0} }

typedef struct {
  const char *name; // with its dialect
  const char *summary;
  const char *example; // of its syntax, for the reference
  // Names separated by spaces. "name?" may be left out, and "name..." stands for any number.
  const char *operands, *results;
  // Any other attribute is refused, unless its name has a dialect prefix.
  const AttributeDef *attributes;
  int regions;        // each has one block
  unsigned traits;    // of BridgeTrait
  const char *parent; // the op that it must be directly in, if any
  // Runs once the counts and the attributes' kinds are known to be right.
  bool (*verify)(MlirOperation op, Arena *arena);
  // Runs once the ops inside have been verified.
  bool (*verify_regions)(MlirOperation op, Arena *arena);
  void (*parse)(Parser *parser);
  void (*print)(Printer *printer, MlirOperation op);
  // The name that a result has in printed text; may return NULL.
  const char *(*name_result)(MlirOperation op, int position);
  // Likewise for an argument of a region. Without it, those are named by the attribute `axes`.
  const char *(*name_argument)(MlirOperation op, MlirValue argument);
} OpDef;

// Rows of any type that begins with an OpDef, so that a dialect can keep more in each.
typedef struct {
  const void *rows;
  int count;
  size_t stride;
} OpTable;

#define OP_TABLE(array) {array, COUNT_OF(array), sizeof((array)[0])}

static inline const OpDef *op_table_row(const OpTable *table, int row) {
  return (const OpDef *)((const char *)table->rows + ((size_t)row * table->stride));
}

// All of it must outlive every context that uses it.
typedef struct {
  const char *name, *summary;
  const OpTable *const *tables;      // ends with NULL
  const char *const *types;          // without the dialect; ends with NULL; may be NULL
  const BridgeAttribute *attributes; // ends with a NULL name; may be NULL
  // For the rows that have none of their own.
  bool (*verify)(MlirOperation op, Arena *arena);
  void (*parse)(Parser *parser);
  void (*print)(Printer *printer, MlirOperation op);
  const void *extension; // what plugins add besides rows; its meaning is the dialect's
} DialectDef;

void dialect_register(MlirDialectRegistry registry, const DialectDef *dialect);
// One of our dialects as a context has it, with what plugins have added.
static inline const DialectDef *dialect_in(MlirContext context, const DialectDef *dialect) {
  return bridge_dialect_data(context, op_table_row(dialect->tables[0], 0)->name);
}
// NULL when the dialect has no op of that name.
const OpDef *dialect_find(const DialectDef *dialect, const char *op_name);

// The row of one of our ops, or NULL.
static inline const OpDef *op_def(MlirOperation op) { return bridge_op_data(op); }
bool op_in_dialect(MlirOperation op, const char *dialect);
// NULL, or what is wrong with the attributes of an op of this kind, in words that follow its name.
const char *attributes_problem(Arena *arena, const OpDef *def, MlirAttribute dictionary);
// Likewise for the number of its operands.
const char *operand_count_problem(Arena *arena, const OpDef *def, int count);
