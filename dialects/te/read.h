// What te.read and loop.load have in common:
// `%source[indices] if conditions else %fallback : type`.
#pragma once

#include "ir/dialect.h"

#define READ_ATTRIBUTE_DEFS                                                                        \
  {"indices", ATTRIBUTE_MAP, true, "The position of the element."},                                \
      {"guard", ATTRIBUTE_MAP, true, "The conditions without which the fallback is the result."}

// Null when the op has none.
MlirValue read_fallback(MlirOperation read);
// Makes the op called `name`. A null `fallback` stands for zero; without a guard it is not used.
MlirValue build_read(Builder *b, const char *name, MlirValue source, Access access,
                     MlirValue fallback);
void parse_read(Parser *parser);
void print_read(Printer *printer, MlirOperation read);
// Checks the operands, the number of indices and the result's type.
bool verify_read(MlirOperation read, Arena *arena);
// Checks that the type is a tensor, or a buffer, that npuc supports. `role` is such as "result".
bool verify_shaped_type(MlirOperation op, Arena *arena, const char *role, MlirType type,
                        bool is_buffer);
// Whether this is a tensor with a symbolic extent.
bool type_is_open(MlirType type);
// Checks a tensor as above, but allows symbolic extents.
bool verify_te_tensor(MlirOperation op, Arena *arena, const char *role, MlirType type);
// Reports that an index can leave [0, extent).
bool report_out_of_bounds(MlirOperation op, int dimension, Index index, int64_t extent,
                          const char *remedy);
