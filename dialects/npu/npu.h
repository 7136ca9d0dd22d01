// The npu dialect: an accelerator's instructions, in the order of their stream.
//
// A stream is a private function on buffers, which are in DRAM. Its body is flat.
#pragma once

#include "ir/dialect.h"
#include "sim/instruction.h"

extern const DialectDef npu_dialect;

// On a stream's function.
#define STREAM_ATTRIBUTE "npuc.stream"
// On its arguments: where each is in DRAM.
#define ADDRESS_ATTRIBUTE "npuc.address"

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

// A token that `from` gives once its earlier work has ended, or that `to` waits for.
typedef struct {
  bool is_push;
  Engine from, to;
} NpuToken;

void npu_token(Builder *b, NpuToken token);
// False for any op but an npu.push or npu.pop.
bool npu_read_token(MlirOperation op, NpuToken *token);

// The bytes of a stream file, as the whole body of a stream. They are copied.
void npu_encoded(Builder *b, const void *bytes, int64_t length);
// The tensor of those bytes; null when the stream has not been encoded.
MlirAttribute stream_encoding(MlirOperation function);

static inline bool function_is_stream(MlirOperation function) {
  return op_attribute(function, STREAM_ATTRIBUTE).ptr != NULL;
}

bool stream_has_tokens(MlirOperation stream);
// Checks a stream as a whole and against its machine, once each of its ops has been checked.
bool verify_stream(MlirOperation function, Arena *arena);

// -1 for a buffer that has none yet.
int64_t npu_address(MlirValue buffer);
// MEMORY_COUNT for a buffer whose scope is none of an NPU's.
Memory npu_memory(MlirValue buffer);
// What the addresses of buffers in this memory are multiples of, and their sizes rounded up to.
int64_t npu_granule(const Machine *machine, Memory memory);
// The machine that runs a stream. False when its module names no NPU that can be loaded.
bool stream_machine(MlirOperation function, Machine *machine);
// Such as "%a", or "argument 1".
const char *npu_buffer_label(Arena *arena, MlirValue buffer);
