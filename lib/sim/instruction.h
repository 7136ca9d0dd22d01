// An accelerator's instruction, decoded. See docs/npu/streams.md.
#pragma once

#include "target/machine.h"

#include <stdbool.h>

// VTA has no vector engine: its compute engine is the matrix engine.
typedef enum { ENGINE_LOAD, ENGINE_MATRIX, ENGINE_VECTOR, ENGINE_STORE, ENGINE_COUNT } Engine;

typedef enum {
  OPCODE_SYNC,   // only pops and pushes
  OPCODE_LOAD,   // SRAM <- DRAM
  OPCODE_STORE,  // DRAM <- SRAM
  OPCODE_MATMUL, // accumulator += activation x weight
  OPCODE_VECTOR,
} Opcode;

enum { MAX_LOOPS = 6, MAX_DMA_LOOPS = 2, MAX_OPERANDS = 5 };

typedef enum { OPERAND_NONE, OPERAND_I8, OPERAND_I32, OPERAND_IMMEDIATE } OperandKind;

typedef struct {
  OperandKind kind; // a DMA moves bytes, which are OPERAND_I8
  Memory memory;
  bool is_broadcast; // one element goes to every lane
  int32_t immediate;
  int64_t address;            // in bytes, at the first step
  int64_t strides[MAX_LOOPS]; // in bytes, for each loop; never negative
} InstructionOperand;

// The loops run in order, the first outermost. Each step reads all of its sources, then writes.
typedef struct {
  Opcode opcode;
  Engine engine;
  // A bit for each other engine: tokens are taken before the work starts, and given after it ends.
  unsigned pops, pushes;
  int loop_count;
  int64_t extents[MAX_LOOPS];
  // What one step covers: the contiguous bytes of a DMA, or the contiguous elements of a vector op.
  // Those take ceil(width / lanes) vectors.
  int64_t width;
  InstructionOperand operands[MAX_OPERANDS]; // the destination first

  // Of a load: steps around each loop's own, and then bytes around the width, that write `value`
  // and read nothing. The SRAM address is that of the padded box; extents count what is read,
  // and may be 0. The width's padding is at the index `loop_count`.
  struct {
    int64_t before[MAX_DMA_LOOPS + 1], after[MAX_DMA_LOOPS + 1];
    int8_t value;
  } padding;

  // One step multiplies a row of `size` activations by a tile of size x size weights. The last loop
  // takes `rows` steps in a cycle where its weight stride is 0 and its accumulator stride is not.
  struct {
    // The steps in which every loop of accumulator stride 0 is at its start do not accumulate.
    bool overwrites;
    // A row of the tile holds one input's weights or, if transposed, one output's.
    bool is_transposed;
    int64_t row_stride;
  } matrix;

  struct {
    VectorOp op;
    int32_t zero_point, min, max; // of a requantize
  } vector;
} Instruction;
