// What te.scatter, loop.scatter and graph.scatter have in common: writes at positions from data.
//
// The positions have any shape P, the updates the shape P ++ S, and the data the shape D ++ S. A
// position counts the slices of shape S in row-major order.
#pragma once

#include "ir/builder.h"
#include "ir/dialect.h"

// The operands. Only loop.scatter has the last.
enum { SCATTER_DATA, SCATTER_POSITIONS, SCATTER_UPDATES, SCATTER_OUTPUT };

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

// Gives the operands' types.
TypeList parse_scatter(Parser *parser, bool has_output);
void print_scatter(Printer *printer, MlirOperation scatter);
bool verify_scatter(MlirOperation scatter, Arena *arena, MlirValue output, bool is_buffer);

extern const OpTable te_scatter_ops;
