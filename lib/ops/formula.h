// Writing an operator as te stages, in logical coordinates. Layouts are applied here: a stage's
// axes run over the storage of its output, and each read is mapped to the storage of its source.
//
//   Stage *s = stage_for_result(f, NULL, NULL);
//   stage_finish(s, ir_unary(s->b, "math.exp", stage_read(s, f->operands[0], s->at)));
#pragma once

#include "dialects/graph/geometry.h"
#include "ir/arith.h"
#include "ops/ops.h"

// An operand, or what an earlier stage gave.
typedef struct {
  MlirType type; // logical, with its layout
  MlirValue storage;
  MlirAttribute uniform; // instead of storage: the value of every element
} Tensor;

struct Formula {
  Node *node;
  const Tensor *operands;
  MlirType result_type; // never empty
  Lowering *lowering;
  MlirValue result;
  MlirType stored_type; // of the result, once formula_widen has been called
};

// From here on the formula sees f16 and bf16 as f32, in what it reads and in `result_type`. Its
// result is rounded once, at the end.
void formula_widen(Formula *f);

typedef struct {
  Builder *b; // in the body
  IndexContext *indices;
  Shape shape;     // logical
  const Index *at; // the logical position of the element
} Stage;

// What a stage reduces over. Start with `Reduction reduction = {.reducer = "add"}`.
typedef struct {
  const char *reducer;
  int count;
  const char *names[MAX_RANK];
  int64_t extents[MAX_RANK];
  Index at[MAX_RANK]; // set when the stage begins
} Reduction;

void reduction_add_axis(Reduction *reduction, const char *name, int64_t extent);

// Begins the last stage, which is named after the operator. `names` has one name for each logical
// dimension, or is NULL for the usual ones. `reduction` may be NULL.
Stage *stage_for_result(Formula *f, const char *const *names, Reduction *reduction);
// Begins an earlier stage. Its name ends with `role`, and its padding holds nothing in particular.
Stage *stage_for_step(Formula *f, const char *role, MlirType type, const char *const *names,
                      Reduction *reduction);
// Leaves out the terms of the reduction where the condition fails. Call it before any read.
void stage_skip_unless(Stage *s, Index condition);
// `at` must lie in the tensor wherever the stage's own position and terms count.
MlirValue stage_read(Stage *s, Tensor tensor, const Index *at);
// Gives `fallback` where one of the conditions fails. A null fallback stands for zero.
MlirValue stage_read_if(Stage *s, Tensor tensor, const Index *at, IndexList conditions,
                        MlirValue fallback);
// Reads a tensor that broadcasts to the stage's shape.
MlirValue stage_read_broadcast(Stage *s, Tensor tensor);
Tensor stage_finish(Stage *s, MlirValue term);
// Ends a formula whose result no stage gives, but another op, in row-major order.
void formula_finish_with(Formula *f, MlirValue tensor);

// Adds the conditions 0 <= index < size.
void conditions_add_range(IndexContext *context, IndexList *conditions, Index index, int64_t size);
// A copy of `count` indices that may be changed.
Index *indices_copy(Stage *s, const Index *at, int count);
// n, c and the spatial dimensions: w; h, w; d, h, w; or x0, x1, ...
const char *const *image_axis_names(Arena *arena, int rank);
// The names that a stage of this rank has unless it gives its own.
const char *const *usual_axis_names(Arena *arena, int rank);

// Adds an axis for each dimension of a window: kh, kw and the like.
void reduction_add_window(Arena *arena, Reduction *reduction, const Window *window);
// Where in the input the taps lie, whose axes come first in the reduction: the stage's own position
// with its spatial indices replaced. Taps in the padding are skipped.
Index *stage_window_taps(Stage *s, const Window *window, const Reduction *reduction);
