// The commutative operations by which a stage combines its terms.
#pragma once

#include "ir/dialect.h"

// A reducer that is built in, or the name of a te.reducer, which has no functions here.
// `element` is the element type of the stage's output, which tells signed from unsigned.
typedef struct {
  const char *name;
  MlirValue (*identity)(Builder *b, MlirType element);
  MlirValue (*combine)(Builder *b, MlirType element, MlirValue total, MlirValue term);
} Reducer;

// NULL for an unknown name, or for NULL.
const Reducer *reducer_find(const char *name);
// "add, mul, ...", for messages.
const char *reducer_names(Arena *arena);

// The reducer of a te.compute or a loop.stage; NULL when it has none, or an unknown one.
const Reducer *stage_reducer(Arena *arena, MlirOperation stage);
static inline bool stage_reduces(MlirOperation stage) { return op_attribute(stage, "reducer").ptr; }
static inline bool reducer_is_defined(const Reducer *reducer) { return !reducer->combine; }
// The te.reducer that the stage names, or null.
MlirOperation stage_reducer_definition(MlirOperation stage);
// Whether the terms must be combined in row-major order of the reduced axes.
bool stage_is_ordered(MlirOperation stage);

// These emit scalar ops, and take and give one value for each output of the stage.
ValueList stage_identity(Builder *b, MlirOperation stage);
ValueList stage_combine(Builder *b, MlirOperation stage, ValueList totals, ValueList terms);
// The same for a te.reducer.
ValueList definition_identity(Builder *b, MlirOperation definition);
ValueList definition_combine(Builder *b, MlirOperation definition, ValueList totals,
                             ValueList terms);

// Checks that the reducer exists and fits the stage's outputs.
bool verify_stage_reducer(MlirOperation stage, Arena *arena);

extern const OpTable te_reducer_ops;
