// A target's preferred layouts, parsed and checked.
#pragma once

#include "dialects/graph/graph.h"
#include "passes/graph/constant_set.h"
#include "target/target.h"

typedef struct {
  const GraphOp *op;
  const TargetLayout *source;
  MlirAffineMap *operands, result; // null: no preference
} LayoutRow;

typedef struct {
  const Target *target;
  LayoutRow *rows;
  int count;
  int64_t npu_lanes; // 0 for the rows of a CPU
} LayoutRows;

// Reports a malformed row at the module, and returns false.
bool layout_rows_load(Arena *arena, MlirOperation module, const Target *target, LayoutRows *rows);
// The same for the rows of the target's NPU.
bool layout_rows_load_npu(Arena *arena, MlirOperation module, const Target *target,
                          LayoutRows *rows);
// The first row for this operator whose ranks and conditions it meets, or NULL.
const LayoutRow *layout_rows_find(const LayoutRows *rows, MlirOperation op,
                                  const ConstantSet *constants);
// The layout that one of a row's maps gives a tensor. False when the map is null.
bool layout_rows_apply(const LayoutRows *rows, MlirAffineMap map, MlirType tensor, Layout *layout);
