// Results of an entry point that the runtime reads and the caller does not see. See docs/shapes.md.
#pragma once

#include "ir/function.h"

// On a tensor<ui64>: the run fails with this message unless the result is 0.
#define CHECK_ATTRIBUTE "npuc.check"
// On a tensor<i64>: the name of the size that it holds.
#define SIZE_ATTRIBUTE "npuc.size"
// On an output: for each dimension, the name of its true size, or "" when it has its type's.
#define SIZES_ATTRIBUTE "npuc.sizes"

// Each of these takes a result's dictionary, which may be null.
// NULL for a result of another kind.
const char *result_check_message(MlirAttribute dictionary);
const char *result_size_name(MlirAttribute dictionary);
// NULL unless the dimension is only an upper bound.
const char *result_bounded_by(MlirAttribute dictionary, int dimension);
static inline bool result_is_hidden(MlirAttribute dictionary) {
  return result_check_message(dictionary) || result_size_name(dictionary);
}

typedef struct {
  MlirType type; // a tensor's
  MlirAttribute dictionary;
} EntryResult;
typedef VEC(EntryResult) EntryResults;

// What a function returns or, on buffers, its arguments that are outputs; hidden ones too.
EntryResults entry_results(Arena *arena, MlirOperation function);
// The position of the result that holds a size, or -1.
int entry_find_size(EntryResults results, const char *name);
// Reports a misuse of the attributes above.
bool verify_hidden_results(Arena *arena, MlirOperation function);
