// What an accelerator has and how long it takes. See docs/npu/machines.md.
#pragma once

#include "support/error.h"

#include <stdbool.h>
#include <stdint.h>

enum { MAX_SRAM_BYTES = 1 << 24 };

typedef enum { ISA_NPU, ISA_VTA } Isa;

typedef enum {
  MEMORY_DRAM,
  MEMORY_ACTIVATION, // VTA's input buffer
  MEMORY_WEIGHT,     // weights and parameters
  MEMORY_ACCUMULATOR,
  MEMORY_MICRO_OP, // only VTA has one
  MEMORY_COUNT,
} Memory;

// Each computes in 32 bits, wraps, and keeps the low bits that its destination holds.
typedef enum {
  VECTOR_FILL,       // a, which is an immediate
  VECTOR_COPY,       // a
  VECTOR_ADD,        // a + b
  VECTOR_SUBTRACT,   // a - b
  VECTOR_MULTIPLY,   // a * b
  VECTOR_MAC,        // destination + a * b
  VECTOR_MIN,        // min(a, b)
  VECTOR_MAX,        // max(a, b)
  VECTOR_SHIFT,      // a >> b, arithmetic; a << -b where b is negative
  VECTOR_LOOKUP,     // the byte at (a & 255) in the table b, whose strides are 0
  VECTOR_REQUANTIZE, // of a value, a bias, a multiplier and a shift, as te.requantize
  VECTOR_OP_COUNT,
} VectorOp;

typedef struct {
  Isa isa;
  struct {
    int64_t instructions, tokens;
  } queues;
  struct {
    int64_t size, rows, fill_cycles;
  } matrix;
  struct {
    int64_t lanes, cycles_per_op, fill_cycles;
    unsigned ops; // a bit for each VectorOp that it has
  } vector;
  int64_t sram_bytes[MEMORY_COUNT]; // 0 for DRAM
  struct {
    int64_t pad_bytes_per_cycle;
  } dma;
  struct {
    int64_t bytes_per_cycle, burst_bytes, latency_cycles;
  } dram;
} Machine;

// "dram", "activation", "weight", "accumulator" and "micro_op": also the scopes of buffers.
const char *memory_name(Memory memory);
// MEMORY_COUNT when there is none of that name.
Memory memory_named(const char *name);
// "fill", "copy", "add", "subtract", "multiply", "mac", "min", "max", "shift", "lookup" and
// "requantize".
const char *vector_op_name(VectorOp op);
// VECTOR_OP_COUNT when there is none of that name.
VectorOp vector_op_named(const char *name);
int vector_op_source_count(VectorOp op);

bool machine_equal(const Machine *a, const Machine *b);

// Refuses a machine that cannot exist, naming the key at fault. A loaded machine has passed it.
NPUC_MUST_USE NpucError *machine_check(const Machine *machine);
