// From the instructions that --npu-legalize leaves to VTA's own. See docs/npu/vta.md.
#pragma once

#include "sim/instruction.h"
#include "support/text.h"

typedef struct {
  Text code; // it ends with a finish that waits for the last store
  Text data; // the micro-ops
  // For each instruction that was given, and for the end: the position of its first in `code`.
  int *starts;
  int failed; // the instruction that a failure is about
} VtaCode;

// Addresses are absolute, and tokens are placed. The data goes to `data_address`, a multiple of 4.
// Returns NULL or the cause.
const char *vta_encode(Arena *arena, const Machine *machine, const Instruction *instructions,
                       int count, int64_t data_address, VtaCode *result);
