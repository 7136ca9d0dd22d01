// The iterations of a perfect nest that remain once its outer loops have values.
#pragma once

#include "dialects/npu/npu.h"

enum { DEEPEST_NEST = 16 };

// The values of loop variables, by the numbers of their atoms.
typedef struct {
  int64_t *values;
  int *free_loop; // one more than the variable's position in the box; 0 once it has a value
  // A free variable is start + period * the box's own variable.
  int64_t starts[DEEPEST_NEST], periods[DEEPEST_NEST];
} Environment;

// constant + the sum of steps[i] * (variable i)
typedef struct {
  int64_t constant, steps[DEEPEST_NEST];
} Linear;

// Variable i runs over [low[i], end[i]).
typedef struct {
  int count;
  int64_t low[DEEPEST_NEST], end[DEEPEST_NEST];
} Box;

// False when a free variable stands in a floordiv or a mod, and moves by no multiple of its
// divisor.
bool linear_of(const Environment *environment, Index index, Linear *linear);
int64_t linear_at_corner(const Linear *linear, const Box *box);

// Narrows the box to where the conditions hold. False when that is no box.
bool box_clip(const Environment *environment, IndexList conditions, Box *box);
int64_t box_volume(const Box *box);
bool boxes_meet(const Box *a, const Box *b);
// Whether no two of its points give addresses less than `bytes` apart.
bool box_is_injective(const Box *box, const Linear *address, int64_t bytes);

// A loop of an instruction that is being put together.
typedef struct {
  int64_t extent, before, after;
  int64_t strides[MAX_OPERANDS];
} StridedLoop;

typedef struct {
  int count;
  StridedLoop items[DEEPEST_NEST];
} StridedLoops;

// Drops the loops of one step, and joins neighbours that every operand walks as one.
void strided_loops_simplify(StridedLoops *loops);
// False when they are too many, or a stride is negative.
bool strided_loops_assign(const StridedLoops *loops, int most, Instruction *instruction);
