// Choosing the block of a reduction's result that is accumulated in registers.
#pragma once

#include "schedule/recorder.h"
#include "target/target.h"

// A block is some rows of some vectors. For each step of the reduction, a load is repeated for
// each row if it varies with the row, and for each vector if it varies with the column.
typedef struct {
  int64_t rows, vectors;      // of the whole result
  int outputs;                // each has its own accumulators
  int loads[2][2];            // how many loads vary with [the row][the column]
  int64_t reserved_registers; // needed for something else
  int64_t most_vectors;       // in a block; 0 for no limit
} TileProblem;

typedef struct {
  int64_t rows, vectors;
} RegisterTile;

// The block that fits the registers and covers the result in the fewest estimated cycles.
RegisterTile choose_register_tile(const Target *target, TileProblem problem);
// Lets a tuner choose another block, which may even take a few more registers than are free.
RegisterTile sample_register_tile(Recorder *recorder, const char *stage, const Target *target,
                                  TileProblem problem, RegisterTile usual);
