// The ops that no formula can express, because where they write depends on data: scatter and
// argsort. Each has a `te` form that gives a tensor, and a `loop` form that writes all of one more
// operand. A schedule leaves them and their buffers alone; they become loops when stages do.
#pragma once

#include "ir/builder.h"
#include "ir/dialect.h"

static inline bool op_is_bulk(MlirOperation op) {
  return op_is(op, "te.scatter") || op_is(op, "loop.scatter") || op_is(op, "te.argsort") ||
         op_is(op, "loop.argsort");
}
static inline bool bulk_scatters(MlirOperation op) {
  return op_is(op, "te.scatter") || op_is(op, "loop.scatter");
}
// The inputs are the first operands.
static inline int bulk_input_count(MlirOperation op) {
  return op_operand_count(op) + op_result_count(op) - 1;
}
static inline MlirValue bulk_output(MlirOperation op) {
  return op_result_count(op) ? op_result(op, 0) : op_operand(op, bulk_input_count(op));
}

// `%input, ... {attributes} : types`, with `into %output` or `-> type`.
void parse_bulk_on_buffers(Parser *parser);
void print_bulk(Printer *printer, MlirOperation op);
// Checks the types and the attributes.
bool verify_bulk(MlirOperation op, Arena *arena);

extern const OpTable te_bulk_ops;

//===--- Scatter ---===//

// The positions have any shape P, the updates the shape P ++ S, and the data the shape D ++ S. A
// position counts the slices of shape S in row-major order.
enum { SCATTER_DATA, SCATTER_POSITIONS, SCATTER_UPDATES, SCATTER_INPUTS };

#define SCATTER_ATTRIBUTE_DEFS                                                                     \
  {"reduction", ATTRIBUTE_STRING, true,                                                            \
   "`add`, `mul`, `max` or `min`: how an update combines with its element, which it otherwise "    \
   "replaces."}

// NULL, or what is wrong, in words that follow the op's name. `reduction` may be NULL.
const char *scatter_problem(Arena *arena, const MlirType *operands, const char *reduction);

// The numbers of elements in D, P and S.
typedef struct {
  int64_t slices, updates, width;
} ScatterSizes;

ScatterSizes scatter_sizes(MlirOperation scatter);

//===--- Argsort ---===//

#define ARGSORT_ATTRIBUTE_DEFS {"axis", ATTRIBUTE_INT, false, "The dimension, from 0."}

// The keys are outer x length x inner, and the output, which must not be empty, is outer x count x
// inner.
typedef struct {
  int64_t outer, length, count, inner;
} SortSizes;

SortSizes sort_sizes(MlirOperation argsort);
