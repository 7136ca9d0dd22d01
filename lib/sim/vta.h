// The instruction set of Apache VTA 0.0.2, in its default configuration. See docs/npu/vta.md.
// A function that returns a string returns NULL or the cause.
#pragma once

#include "sim/isa.h"

enum {
  VTA_INSTRUCTION_BYTES = 16,
  VTA_MICRO_OP_BYTES = 4,
  VTA_LANES = 16,
  VTA_ACCUMULATOR_BYTES = 4 * VTA_LANES,
  VTA_WEIGHT_BYTES = VTA_LANES * VTA_LANES,
  VTA_MAX_TILES = 2048, // in any buffer that a micro-op addresses
  VTA_MAX_PAD = 15,
  VTA_MAX_STRIDE = 65535,
  VTA_MAX_ITERATIONS = 16383,
  // The HLS design reads a shift as 5 signed bits.
  VTA_MAX_SHIFT = 15,
  VTA_MAX_LEFT_SHIFT = 16,
  // Two writes to one accumulator are at least this many micro-ops apart.
  VTA_WRITE_DISTANCE = 3,
};

typedef enum { VTA_LOAD, VTA_STORE, VTA_GEMM, VTA_FINISH, VTA_ALU, VTA_OPCODE_COUNT } VtaOpcode;

typedef enum {
  VTA_MICRO_OPS,
  VTA_WEIGHTS,
  VTA_INPUTS,
  VTA_ACCUMULATORS,
  VTA_OUTPUTS, // the low bytes of what GEMM and ALU last wrote to the accumulators
  VTA_BUFFER_COUNT,
} VtaBuffer;

typedef enum { VTA_MIN, VTA_MAX, VTA_ADD, VTA_SHIFT, VTA_ALU_OP_COUNT } VtaAluOp;

// The indices in a micro-op. A source is an input for GEMM and an accumulator for ALU.
enum { VTA_DESTINATION, VTA_SOURCE, VTA_WEIGHT, VTA_INDEX_COUNT };

// Addresses, sizes and factors count tiles. Fields that the opcode lacks are 0.
typedef struct {
  VtaOpcode opcode;
  unsigned pops, pushes; // a bit for each Engine

  int64_t buffer; // a VtaBuffer
  int64_t sram, dram, rows, columns, stride;
  int64_t row_pads[2], column_pads[2]; // before and after

  int64_t is_reset;
  int64_t begin, end;                  // of the micro-ops
  int64_t loops[2];                    // around them: the outer, then the inner
  int64_t factors[VTA_INDEX_COUNT][2]; // for each of the loops

  int64_t alu_op; // a VtaAluOp
  int64_t has_immediate, immediate;
} VtaInstruction;

Engine vta_engine(const VtaInstruction *instruction);
const char *vta_mnemonic(const VtaInstruction *instruction);
Memory vta_memory(VtaBuffer buffer);
// Of a tile, in DRAM. An output's accumulator is four times as large.
int64_t vta_tile_bytes(VtaBuffer buffer);

// Writes VTA_INSTRUCTION_BYTES.
const char *vta_pack(const VtaInstruction *instruction, uint8_t *bytes);
const char *vta_unpack(const uint8_t *bytes, VtaInstruction *instruction);

void vta_print(const VtaInstruction *instruction, Text *text);
// Leaves the tokens 0.
void vta_parse(Words *words, VtaInstruction *instruction);

typedef struct {
  int64_t indices[VTA_INDEX_COUNT];
} VtaMicroOp;

void vta_append_micro_op(Text *text, VtaMicroOp micro_op);

static inline VtaMicroOp vta_micro_op(const uint8_t *sequence, int64_t position) {
  const uint8_t *bytes = sequence + (position * VTA_MICRO_OP_BYTES);
  uint32_t word = bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
  return (VtaMicroOp){{word & 0x7ff, word >> 11 & 0x7ff, word >> 22}};
}

// An Operation's detail.
typedef struct {
  VtaInstruction instruction;
  const uint8_t *micro_ops; // those from `begin` to `end`
} VtaWork;

void vta_execute(const Machine *machine, const Operation *operation, const Memories *memories,
                 int64_t first, int64_t end);
