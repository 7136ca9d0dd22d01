// The npu dialect: an accelerator's instructions, in the order of their stream.
//
// A stream is a private function on buffers, which are in DRAM. Its body is flat.
#pragma once

#include "ir/dialect.h"
#include "sim/instruction.h"

extern const DialectDef npu_dialect;

// On a stream's function.
#define STREAM_ATTRIBUTE "npuc.stream"

// An instruction whose addresses count from the start of buffers. It has no tokens: those are ops.
typedef struct {
  Instruction instruction;
  MlirValue buffers[MAX_OPERANDS]; // null for an immediate and for no operand
} NpuWork;

// Builds an npu.load, npu.store, npu.matmul or npu.vector. The buffers give the memories.
MlirOperation npu_build(Builder *b, const NpuWork *work);
// False for any other op.
bool npu_read(MlirOperation op, NpuWork *work);

// A buffer that lives from its first use to its last, in SRAM or in DRAM. `name` may be NULL.
MlirValue npu_alloc(Builder *b, const char *name, Memory memory, int64_t bytes);
// What follows belongs to a layer, whose nodes the builder's location names.
void npu_layer(Builder *b, const char *kernel, int64_t macs);
