// Evaluates te.compute stages on data in memory, with the arithmetic that a kernel has.
//
// The IR must verify, and is left as it was. A tensor that an arith.constant defines is read from
// its attribute. Each function that returns false has reported an error, and leaves no result to be
// freed.
#pragma once

#include "ir/ir.h"

// Row-major and little-endian, with one byte for a bool. The data need not be aligned.
typedef struct {
  MlirType type;
  const void *data;
  bool is_splat; // `data` is one element that stands for all; never so in a result
} InterpTensor;

// Whether the function holds only constants, stages and a return, and takes and gives only tensors.
bool interp_supports(MlirOperation function);

// Whether the op is a te.compute with one result, fixed extents and no defined reducer.
bool interp_supports_stage(MlirOperation op);

// The tensors that a stage or a call reads.
ValueList interp_inputs(Arena *arena, MlirOperation op);

// Takes one tensor for each argument of a supported function, and gives one for each result.
bool interp_function(MlirOperation function, const InterpTensor *arguments, InterpTensor *results);

// Gives one tensor for each of `wanted`. `ops` are stages and calls of supported functions, each
// after those that it reads; they read only each other and constants. Those that nothing wanted
// depends on are skipped, and an intermediate is freed after its last reader. `symbols` comes from
// module_symbols, and may be NULL when there are no calls.
bool interp_chain(OpList ops, const Map *symbols, ValueList wanted, InterpTensor *results);

// Runs a scatter or an argsort, of either dialect, on its inputs.
bool interp_bulk(MlirOperation op, const InterpTensor *inputs, void *output);

// The caller owns a result, and passes it to one of these two.
void interp_free(InterpTensor result);
MlirAttribute interp_into_attribute(InterpTensor result, const char *resource_name);
